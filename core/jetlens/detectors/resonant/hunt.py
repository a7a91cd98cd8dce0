"""A bump hunt: train a method in each window, cut on its out-of-fold score, and fit what is left.

Its significances hold only if the background's features do not depend on the mass. Nothing here removes such
a dependence, and a slight one is enough to fake a discovery.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri_exp
from sklearn.base import clone

from jetlens.detectors.features import as_table
from jetlens.detectors.resonant.anode import TreeANODE
from jetlens.detectors.resonant.bump import Bump, fit_bump
from jetlens.detectors.resonant.regions import LEAST_EVENTS, as_masses, as_window, find_regions
from jetlens.errors import JetlensError, JetlensWarning

EFFICIENCIES = (0.1, 0.01, 0.001)
MOST_WINDOWS = 200
MOST_DEGREE = 3
_SIDEBAND_BINS = 4
_REGION_BINS = 8
LEAST_PASSING = 10
_MOST_REPEATED = 0.05

Window = tuple[float, float]


@dataclass(frozen=True, eq=False)
class CutSpectrum:
    """The spectrum of the `efficiency` most anomalous events. Efficiency 1 is the spectrum with no cut."""

    efficiency: float
    counts: np.ndarray
    bump: Bump

    @property
    def significance(self) -> float:
        """The local significance: that of the counts, over sqrt(2) if a trained model chose them.

        Each fold is cut by a model of the others, so a fluctuation that two folds share is counted in both.
        That doubles the variance at most, so the correction is on the safe side.
        """
        return self.bump.significance / (1.0 if self.efficiency == 1 else 2**0.5)


@dataclass(frozen=True, eq=False)
class Search:
    window: Window
    edges: np.ndarray
    cuts: list[CutSpectrum]
    importances: np.ndarray | None

    @property
    def inside(self) -> np.ndarray:
        return (self.edges[:-1] >= self.window[0]) & (self.edges[1:] <= self.window[1])

    def tilt(self, cut: CutSpectrum) -> float:
        """The pass rate of the upper sideband over that of the lower."""
        lower, upper = self.edges[1:] <= self.window[0], self.edges[:-1] >= self.window[1]
        below, above = (cut.counts[side].sum() / self.cuts[0].counts[side].sum() for side in (lower, upper))
        return float(above / below) if below else np.nan


@dataclass(frozen=True, eq=False)
class Hunt:
    searches: list[Search]

    @property
    def n_tests(self) -> int:
        return sum(len(search.cuts) for search in self.searches)

    @property
    def best(self) -> tuple[Search, CutSpectrum]:
        pairs = [(search, cut) for search in self.searches for cut in search.cuts]
        return max(pairs, key=lambda pair: pair[1].significance)

    @property
    def global_significance(self) -> float:
        """The best local significance, as if all the tests were independent, which understates it."""
        local = self.best[1].significance
        if local > 30:  # 1 - p rounds to 1
            return float(-ndtri_exp(np.log(self.n_tests) + log_ndtr(-local)))
        return float(ndtri_exp(self.n_tests * log_ndtr(local)))


def hunt(
    X: ArrayLike,
    m: ArrayLike,
    detector: Any,
    windows: Sequence[Window],
    efficiencies: Sequence[float] = EFFICIENCIES,
    sideband_width: float | None = None,
    degree: int = 1,
    seed: int = 0,
    advance: Callable[[], Any] = lambda: None,
) -> Hunt:
    """Search each window with a copy of an unfitted `detector`.

    After a cut, the background is the spectrum before it times a pass rate, exp(polynomial of `degree` in
    the mass), fitted in the sidebands. With no cut, the spectrum itself is fitted, with two degrees more.
    A cut that would leave fewer than ten events is not made.
    """
    table = as_table(X)
    masses = as_masses(m, len(table))
    if detector.n_folds < 2:
        raise JetlensError(
            "A hunt needs at least 2 folds, or it would find the noise that it was trained on."
        )
    if bad := [each for each in efficiencies if not 0 < each <= 1]:
        raise JetlensError(
            f"A cut is the share of events kept, above 0 and up to 1, such as 0.01; not {bad[0]:g}."
        )
    if not 0 <= degree <= MOST_DEGREE:
        raise JetlensError(f"The degree of the fit must be from 0 to {MOST_DEGREE}, not {degree}.")
    windows = [as_window(window) for window in windows]
    widths = [(high - low) / 2 if sideband_width is None else sideband_width for low, high in windows]
    for window, width in zip(windows, widths, strict=True):
        find_regions(masses, window, width)
    _warn_of_copies(table, masses)

    searches = []
    for window, width in zip(windows, widths, strict=True):
        model = clone(detector).set_params(signal_region=window, random_state=seed)
        if "sideband_width" in model.get_params():
            model.set_params(sideband_width=width)
        model.fit(X, masses)
        # A score that used each event's own mass would carve a peak out of any spectrum.
        scores = (
            model.score_samples(X, masses, at_centre=True)
            if isinstance(model, TreeANODE)
            else model.score_samples(X)
        )
        edges = _edges(masses, window, width)
        near = (masses >= edges[0]) & (masses <= edges[-1])
        ranks = _ranks_in_fold(scores[near], model.folds_[near], np.random.default_rng(seed))
        cuts = _cuts(masses[near], ranks, edges, window, efficiencies, degree)
        searches.append(Search(window, edges, cuts, getattr(model, "feature_importances_", None)))
        advance()
    return Hunt(searches)


def scan(
    masses: np.ndarray, width: float, step: float | None = None, sideband_width: float | None = None
) -> list[Window]:
    """Windows `step` apart (default: half their width) that have events in both whole sidebands."""
    step = width / 2 if step is None else step
    side = width / 2 if sideband_width is None else sideband_width
    if not all(0 < each < np.inf for each in (width, step, side)):
        raise JetlensError("The width, step and sideband width of a scan must be positive.")
    ordered = np.sort(as_masses(masses, len(masses)))
    if not len(ordered):
        raise JetlensError("There are no events to search.")
    # Starts are multiples of the step, and a sideband may miss a sliver of the range.
    first = np.ceil((ordered[0] + 0.98 * side) / step)
    top = min(ordered[-1] - 0.98 * side, ordered[-min(LEAST_EVENTS, len(ordered))])
    count = np.floor((top - width) / step) - first + 1
    span = f"the masses run from {ordered[0]:g} to {ordered[-1]:g}"
    if count > MOST_WINDOWS:
        raise JetlensError(
            f"The scan has {count:,.0f} windows, over the limit of {MOST_WINDOWS}: {span}. "
            "Give the width in the same units, or a larger step."
        )
    windows = []
    for start in (first + np.arange(max(count, 0))) * step:
        filled = np.diff(np.searchsorted(ordered, [start - side, start, start + width, start + width + side]))
        if filled.min() >= LEAST_EVENTS:
            windows.append((float(f"{start:.12g}"), float(f"{start + width:.12g}")))
    if not windows:
        raise JetlensError(
            f"No window of width {width:g} has {LEAST_EVENTS} events in it and in each sideband: {span}. "
            "Give the width in the same units, or change the width or the step."
        )
    return windows


def _warn_of_copies(table: np.ndarray, masses: np.ndarray) -> None:
    """Discrete values repeat by chance, so the events are compared with the same at shuffled masses."""
    rows = pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
    repeated, by_chance = (
        pd.DataFrame({"row": rows, "mass": each}).duplicated().sum()
        for each in (masses, np.random.default_rng(0).permutation(masses))
    )
    if repeated - by_chance > _MOST_REPEATED * len(masses):
        message = (
            f"{repeated:,} of the {len(masses):,} events repeat an earlier one, which inflates every "
            "significance. Give each event once."
        )
        warnings.warn(message, JetlensWarning, stacklevel=3)


def _edges(masses: np.ndarray, window: Window, width: float) -> np.ndarray:
    low, high = window
    values = np.unique(masses)
    least, most = values[0], values[-1]
    # If the range was cut before the masses were rounded, its first and last values are only partly filled.
    if _is_rounded(values, masses) and values[1] < low and values[-2] > high:
        least, most = values[1], values[-2]
    lower = np.linspace(max(low - width, least), low, _SIDEBAND_BINS + 1)
    upper = np.linspace(high, min(high + width, most), _SIDEBAND_BINS + 1)
    return np.concatenate([lower[:-1], np.linspace(low, high, _REGION_BINS + 1), upper[1:]])


def _is_rounded(distinct: np.ndarray, masses: np.ndarray) -> bool:
    return len(distinct) < len(masses) / 2


def _effective_edges(masses: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Where the bins really part. Between rounded masses that is midway, or a bin would seem over-full."""
    values = np.unique(masses)
    if not _is_rounded(values, masses):
        return edges
    gaps = np.diff(values)
    parts = np.concatenate([values[:1] - gaps[0] / 2, values[:-1] + gaps / 2, values[-1:] + gaps[-1] / 2])
    moved = parts[[*np.searchsorted(values, edges[:-1]), len(values)]]
    # A wider gap is an empty stretch of the spectrum, and no effect of rounding.
    step = np.median(gaps)
    return np.clip(moved, edges - step, edges + step)


def _ranks_in_fold(scores: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of an event's fold that outranks it, since each fold's model has its own scale.

    Ties are broken at random: trees give many, and a file may be sorted by mass.
    """
    ranks = np.empty(len(scores))
    for fold in np.unique(folds):
        rows = rng.permutation(np.flatnonzero(folds == fold))
        ranks[rows[np.argsort(-scores[rows], kind="stable")]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return ranks


def _cuts(
    masses: np.ndarray,
    ranks: np.ndarray,
    edges: np.ndarray,
    window: Window,
    efficiencies: Sequence[float],
    degree: int,
) -> list[CutSpectrum]:
    inside = (edges[:-1] >= window[0]) & (edges[1:] <= window[1])
    effective = _effective_edges(masses, edges)
    centres = (effective[:-1] + effective[1:]) / 2
    before = np.histogram(masses, edges)[0]
    cuts = [CutSpectrum(1.0, before, fit_bump(before, np.diff(effective), centres, inside, degree + 2))]
    for efficiency in sorted({*efficiencies} - {1}, reverse=True):
        if efficiency * len(masses) >= LEAST_PASSING:
            counts = np.histogram(masses[ranks < efficiency], edges)[0]
            cuts.append(CutSpectrum(efficiency, counts, fit_bump(counts, before, centres, inside, degree)))
    return cuts
