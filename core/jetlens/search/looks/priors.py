"""What a prior can guess about one jet, and how much likelier each guess makes that jet than QCD does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from jetlens.search.features import SIDES, of_side
from jetlens.search.looks import prongs

PRONGS = "prongs"
PRIORS = (PRONGS, "wide", "emd_radiation")

# These are in the logarithm of the mass.
_SPAN = 3.5  # from the lightest mass that is tried to the heaviest
_STEP = 0.1
_NARROW, _BROAD = 0.07, 0.3  # the widths of peaks in the groomed mass
_TRAINED_SPAN = 3.8  # of the masses from which `prongs` learned
_CELL = 0.025
_MARGIN = 1.0

_HEAVIEST = 0.9995  # as a quantile of the jets
_OFF_PEAK = 0.1  # the share of a signal's jets that have lost or gained a prong
_ORDINARY = 0.05  # and the share that look like QCD
_MOST_SCORE = 4.5  # Beyond it lie single odd jets, which must not outweigh the other jet and the masses.
_MOST_RATIO = 15
_SHIFT = 2.0  # of a detector's score among a signal's jets, in the background's standard deviations


class Guess(NamedTuple):
    """`ratios` gives the logarithm of the likelihood ratio, from what the prior `read` of some jets."""

    description: str
    ratios: Callable[[np.ndarray], np.ndarray]


_AN_ORDINARY_JET = Guess("an ordinary jet", lambda seen: np.zeros_like(seen[0]))


def columns_of(prior: str) -> list[str]:
    """The features of an event that a prior reads."""
    return [of_side(name, side) for name in _of_a_jet(prior) for side in SIDES]


def read(prior: str, events: pd.DataFrame) -> np.ndarray:
    """What the guesses need to know, by value, jet and event. The first value is the log of the mass."""
    sides = []
    for side in SIDES:
        jets = pd.DataFrame({name: events[of_side(name, side)] for name in _of_a_jet(prior)})
        if prior == PRONGS:
            odds, log_mass, width = prongs.verdicts(jets)
            sides.append([log_mass, np.hypot(width, _STEP / 12**0.5), *odds.T])
        else:
            mass, score = jets.to_numpy().T
            sides.append([np.log(mass.clip(1e-3)), _SHIFT * score.clip(max=_MOST_SCORE) - _SHIFT**2 / 2])
    return np.stack(sides, axis=1).astype(np.float32)


def guesses(prior: str, seen: np.ndarray) -> list[Guess]:
    """All that the prior tries on these jets. The first is an ordinary jet."""
    heaviest = float(np.quantile(seen[0], _HEAVIEST))
    masses = np.arange(heaviest - _SPAN, heaviest, _STEP)
    if prior == PRONGS:
        found = [_decay(name) for name in prongs.DECAYS]
        found += [
            _decay(name, mass) for name in prongs.DECAYS if name != prongs.WITHOUT_MASS for mass in masses
        ]
        return [_AN_ORDINARY_JET, *found]
    edges = np.arange(masses[0] - _MARGIN, heaviest + _MARGIN, _CELL)
    counts = gaussian_filter1d(np.histogram(seen[0].clip(edges[0], edges[-1]), edges)[0] + 1.0, 2)
    density = edges[:-1] + _CELL / 2, counts / counts.sum() / _CELL
    found = [Guess("an unusual jet", lambda seen: _hedged(seen[1]))]
    found += [_groomed(mass, _NARROW, *density) for mass in masses]
    found += [_groomed(mass, _BROAD, *density) for mass in masses[:: round(_BROAD / _NARROW)]]
    return [_AN_ORDINARY_JET, *found]


def telling_masses(seen: np.ndarray) -> np.ndarray:
    """The jets' log masses. Those too light for any guess to tell apart, such as a groomed mass of 0, tie."""
    return seen[0].clip(np.quantile(seen[0], _HEAVIEST) - _SPAN - _MARGIN)


def best_odds(prior: str, seen: np.ndarray) -> np.ndarray:
    """Those of the decay that suits each jet best, whatever its mass."""
    return seen[2:].max(axis=0) if prior == PRONGS else seen[1]


def _of_a_jet(prior: str) -> tuple[str, ...]:
    return prongs.INPUTS if prior == PRONGS else ("softdrop_mass", f"prior_{prior}")


def _decay(name: str, log_mass: float | None = None) -> Guess:
    odds = 2 + list(prongs.DECAYS).index(name)
    if log_mass is None:
        return Guess(prongs.DECAYS[name], lambda seen: _hedged(seen[odds]))

    def ratios(seen: np.ndarray) -> np.ndarray:
        return _hedged(seen[odds] + np.log(_OFF_PEAK + _TRAINED_SPAN * _peak(seen[0], log_mass, seen[1])))

    return Guess(f"{prongs.DECAYS[name]} near {_in_gev(log_mass)}", ratios)


def _groomed(log_mass: float, width: float, places: np.ndarray, background: np.ndarray) -> Guess:
    by_mass = np.log(_OFF_PEAK + _peak(places, log_mass, width) / background).astype(np.float32)

    def ratios(seen: np.ndarray) -> np.ndarray:
        cells = np.rint((seen[0] - places[0]) / _CELL).clip(0, len(places) - 1).astype(int)
        return by_mass[cells] + _hedged(seen[1])

    return Guess(f"an unusual jet {'near' if width == _NARROW else 'of roughly'} {_in_gev(log_mass)}", ratios)


def _peak(values: np.ndarray, centre: float, width: np.ndarray | float) -> np.ndarray:
    return np.exp(-0.5 * ((values - float(centre)) / width) ** 2) / (width * (2 * np.pi) ** 0.5)


def _hedged(ratios: np.ndarray) -> np.ndarray:
    return np.log(_ORDINARY + np.exp(ratios.clip(-_MOST_RATIO, _MOST_RATIO)))


def _in_gev(log_mass: float) -> str:
    return f"{float(f'{np.exp(log_mass):.2g}'):g} GeV"
