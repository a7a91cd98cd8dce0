"""A stored table that makes a detector's score flat in the jet's masses and pT.

`jetlens.decorrelate` needs the whole background at once. A detector sees its jets in batches, so it keeps
the quantiles that its training background had along each variable, and reads every new jet off those.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

FLAT_IN = ("mass", "pt", "softdrop_mass", "mass")
"""A score is flattened along each in turn. The groomed mass disturbs the plain one, which so comes again."""

_LEVELS = np.linspace(-2.5, 2.5, 21)  # the tabulated quantiles, in standard deviations
_JETS_PER_KNOT = 1500


def fit_flattening(scores: np.ndarray, against: np.ndarray, name: str = "flat") -> dict[str, np.ndarray]:
    """The table for background jets with these scores, and a column of `against` for each turn."""
    table: dict[str, np.ndarray] = {}
    for turn, values in enumerate(against.T):
        knots, quantiles = _fit(scores, values)
        table |= dict(zip(_keys(name, turn), (knots, quantiles), strict=True))
        scores = _read_off(scores, values, knots, quantiles)
    return table


def flatten(
    scores: np.ndarray, against: np.ndarray, table: Mapping[str, np.ndarray], name: str = "flat"
) -> np.ndarray:
    """How many standard deviations each score lies above the median of the background that is like it.

    It takes as many turns as the table has.
    """
    for turn, values in enumerate(against.T):
        knots, quantiles = _keys(name, turn)
        if knots in table:
            scores = _read_off(scores, values, table[knots], table[quantiles])
    return scores


def _keys(name: str, turn: int) -> tuple[str, str]:
    return f"{name}{turn or ''}_masses", f"{name}{turn or ''}_quantiles"


def _fit(scores: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots along the variable, and the quantiles of the scores at each."""
    # On a normal scale, even knots follow the background into its tails.
    scale = ndtri((np.argsort(np.argsort(values)) + 0.5) / len(values))
    reach = -ndtri(min(_JETS_PER_KNOT / 10 / len(values), 0.25))
    centres = np.linspace(-reach, reach, 2 + min(len(values) // _JETS_PER_KNOT, 20))
    order = np.argsort(scores)
    weights = np.exp(-0.5 * ((scale[order] - centres[:, None]) / (0.5 * (centres[1] - centres[0]))) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    quantiles = [np.interp(ndtr(_LEVELS), np.cumsum(each), scores[order]) for each in weights]
    # The ramp keeps each row rising where scores tie.
    return weights @ values[order], np.array(quantiles) + 1e-6 * _LEVELS


def _read_off(scores: np.ndarray, values: np.ndarray, knots: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    own = np.column_stack([np.interp(values, knots, level) for level in quantiles.T])
    above = (own < scores[:, None]).sum(axis=1).clip(1, len(_LEVELS) - 1)
    low, high = (own[np.arange(len(own)), at] for at in (above - 1, above))
    inside = scores.clip(own[:, 0], own[:, -1])
    levels = _LEVELS[above - 1] + (inside - low) / (high - low) * (_LEVELS[1] - _LEVELS[0])
    # Beyond the table the scale goes on at its mean slope, so that no order is lost.
    return levels + (scores - inside) * np.ptp(_LEVELS) / (own[:, -1] - own[:, 0])
