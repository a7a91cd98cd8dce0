"""Whether cuts on a flat score do keep the same share of the background everywhere, and where they do not."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc, rel_entr

from jetlens.evaluation.knots import Grid

SLICES = 1200
_EFFICIENCIES = (0.5, 0.1, 0.01, 0.001)
_BINS = (400, 100, 25, 6)
# A bin is judged only if this many effective jets are expected to pass in it.
_EXPECTED = 5
# A cut is uneven if chance would make it so this rarely, and if the gaps are large enough to matter.
_CHANCE = 1e-4
_TOLERATED_SCATTER, _TOLERATED_GAP = 0.1, 0.25
_SLICES_OF: WeakKeyDictionary[Grid, np.ndarray] = WeakKeyDictionary()  # every check and mend needs them


@dataclass(frozen=True, eq=False)
class Unevenness:
    """On one `grid`, a cut that should keep the `efficiency` has a bin in which it keeps the share `kept`.

    For each of the grid's slices, `gaps` has by what share of itself an efficiency is off, or 0 if none is.
    """

    grid: int
    efficiency: float
    kept: float
    gaps: np.ndarray


def slices_of(grid: Grid) -> np.ndarray:
    """Which of a grid's thin slices each jet is in. They are numbered so that a run of them is compact."""
    if grid not in _SLICES_OF:
        _SLICES_OF[grid] = _slices(grid)
    return _SLICES_OF[grid]


def _slices(grid: Grid) -> np.ndarray:
    dimensions = len(grid.shape)
    strips = round(25 ** (1 / dimensions))
    counts = [strips] * (dimensions - 1) + [SLICES // strips ** (dimensions - 1)]
    slices = np.zeros(len(grid.steps), np.intp)
    for steps, count in zip(grid.steps.T, counts, strict=True):
        slices = slices * count + (steps * (count / (grid.side - 1))).clip(0, count - 1).astype(np.int32)
    return slices


def find_unevenness(
    flat: np.ndarray, grids: list[Grid], weights: np.ndarray, squares: np.ndarray
) -> Unevenness | None:
    """The narrowest sign that these background jets' flat scores, from 0 to 1, follow the variables.

    `squares` is what each jet adds to the variance of a sum of weights.
    """
    levels = sum((flat >= 1 - efficiency).view(np.int8) for efficiency in _EFFICIENCIES)
    n_levels, passing = len(_EFFICIENCIES) + 1, []
    for grid in grids:
        slots = slices_of(grid) * n_levels + levels
        sums = np.array([np.bincount(slots, each, SLICES * n_levels) for each in (weights, squares)])
        # (cuts, weights or squares, slices). The first cut keeps every jet.
        passing.append(np.cumsum(sums.reshape(2, SLICES, n_levels).transpose(2, 0, 1)[::-1], axis=0)[::-1])
    for n_bins in _BINS:
        # A jump in one variable shows on the joint grid too, but there it is not pinned down.
        for grid_number in reversed(range(len(grids))):
            every, *cuts = passing[grid_number]
            gaps = np.array([_gaps(every, *cut, n_bins) for cut in zip(cuts, _EFFICIENCIES, strict=True)])
            if gaps.any():
                cut, place = np.unravel_index(np.abs(gaps).argmax(), gaps.shape)
                efficiency = _EFFICIENCIES[cut]
                kept = efficiency * (1 + gaps[cut, place])
                return Unevenness(grid_number, efficiency, float(kept), np.abs(gaps).max(axis=0))
    return None


def _gaps(every: np.ndarray, passing: np.ndarray, efficiency: float, n_bins: int) -> np.ndarray:
    """For each slice, the relative gap of its bin if that is off. Sums are (weights or squares, slices)."""
    jets = every[0].clip(0) ** 2 / every[1].clip(1e-100)
    bins = (n_bins * (np.cumsum(jets) - jets / 2) / jets.sum()).astype(np.intp)
    weight, squares, passed, passed_squares = (np.bincount(bins, each) for each in (*every, *passing))
    # The jets that pass can be lighter or heavier than the rest, and a bin's own may be light by chance.
    usual = passed_squares.sum() / max(passed.sum(), 1e-100)
    one_jet = np.maximum(
        np.where(passed > 0, passed_squares / passed.clip(1e-100), squares / weight.clip(1e-100)), usual
    )
    judged = np.flatnonzero(weight * efficiency > _EXPECTED * one_jet)
    if len(judged) < 2:
        return np.zeros(SLICES)
    weight, squares, passed, one_jet = (each[judged] for each in (weight, squares, passed, one_jet))
    count = (1 - efficiency) * weight**2 / ((1 - 2 * efficiency) * weight * one_jet + efficiency * squares)
    kept = (passed / weight).clip(0, 1)
    # The binomial likelihood ratio, which stays close to a chi-squared when few jets pass.
    chi2 = 2 * count * (rel_entr(kept, efficiency) + rel_entr(1 - kept, 1 - efficiency))
    relative = kept / efficiency - 1
    off = (chdtrc(1, chi2) < _CHANCE / len(chi2)) & (np.abs(relative) > _TOLERATED_GAP)
    scatter = np.mean(relative**2 - (1 - efficiency) / (efficiency * count))
    if chdtrc(len(chi2), chi2.sum()) < _CHANCE and scatter > _TOLERATED_SCATTER**2:
        off |= (chi2 > 4) & (np.abs(relative) > _TOLERATED_SCATTER)
    gaps = np.zeros(bins.max() + 1)
    gaps[judged] = relative * off
    return gaps[bins]
