"""Finding the smallest signal that a search discovers, with few hunts."""

from collections.abc import Callable

import numpy as np

from jetlens.search.validation_result import DISCOVERY, Injected

_WEAKEST, _STRONGEST = 0.1, 30.0
_MOST_STEP, _LEAST_STEP = 1.8, 1.2
_NARROW = 1.4  # the ratio of two strengths between which a line is good enough
_MOST_HUNTS = 12


def smallest_discovery(
    inject: Callable[[float], Injected], start: float, most: float
) -> tuple[float | None, list[Injected]]:
    """The strength at which `inject` crosses 5 sigma, and the hunts that it took. `most` is all the signal.

    It is None if they do not cross. A hunt that is refused has found nothing.

    >>> def inject(strength):
    ...     return Injected(events=0, strength=strength, significance=2 * strength)
    >>> round(smallest_discovery(inject, 1.0, 100.0)[0], 6)
    2.5
    """
    most, tried = min(most, _STRONGEST), list[Injected]()
    below = above = None
    strength = min(start, most)
    for _ in range(_MOST_HUNTS):
        found = inject(strength)
        tried.append(found)
        if _value(found) >= DISCOVERY:
            above = found
        else:
            below = found
        if below and above:
            if above.strength <= _NARROW * below.strength:
                break
            strength = (above.strength * below.strength) ** 0.5
        elif (below and strength >= most) or (above and strength <= _WEAKEST):
            break
        else:
            ratio = DISCOVERY / max(_value(found), 1.0)
            step = np.clip(max(ratio, 1 / ratio), _LEAST_STEP, _MOST_STEP)
            strength = float(np.clip(strength * step if below else strength / step, _WEAKEST, most))
    tried.sort(key=lambda each: each.strength)
    if not (below and above):
        return None, tried
    return float(
        np.interp(DISCOVERY, [_value(below), _value(above)], [below.strength, above.strength])
    ), tried


def _value(found: Injected) -> float:
    return max(found.significance or 0.0, 0.0)
