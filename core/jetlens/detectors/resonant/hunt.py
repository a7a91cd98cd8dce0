"""A bump hunt: train a method in each window, cut on its out-of-fold score, and fit what is left.

A feature that follows the mass would let the cut carve a bump out of smooth background. So the hunt first
removes that dependence, and gives no global significance if too much of it is left.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import clone

from jetlens.detectors.features import as_table, column_names, named
from jetlens.detectors.resonant.anode import TreeANODE
from jetlens.detectors.resonant.bump import Bump, among_many, bend_gain, fit_bump
from jetlens.detectors.resonant.dependence import without_dependence
from jetlens.detectors.resonant.leftover import Leftover, leftover
from jetlens.detectors.resonant.regions import (
    LEAST_EVENTS,
    as_masses,
    as_window,
    find_regions,
    refuse_the_mass,
)
from jetlens.errors import JetlensError, JetlensWarning

EFFICIENCIES = (0.1, 0.01, 0.001)
MOST_WINDOWS = 200
MOST_DEGREE = 3
_SIDEBAND_BINS = 4
_REGION_BINS = 8
LEAST_PASSING = 10
_MOST_REPEATED = 0.05
# A check fails above this significance. A large signal spills into the sidebands and into the low scores, so
# the limit is a share of the excess's own significance where that is more.
_CHECK_LIMIT = 3.0
_SPILL_INTO_LOW_SCORES = 0.25
_SPILL_INTO_SIDEBANDS = 0.3
# A broad peak that stands well above its background has the shape of a bend too, so only an excess of up to
# this share of the background is ever put down to one.
_MOST_BEND = 0.25
_BEND_LIMIT = 4.0  # in deviance

Window = tuple[float, float]


@dataclass(frozen=True, eq=False)
class CutSpectrum:
    """The spectrum of the `efficiency` most anomalous events. Efficiency 1 is the spectrum with no cut.

    `bend` is the `bend_gain` of a slight excess, and -inf for a large one or none.
    """

    efficiency: float
    counts: np.ndarray
    bump: Bump
    trained: bool = False
    bend: float = -np.inf

    @classmethod
    def fitted(
        cls,
        efficiency: float,
        counts: np.ndarray,
        exposure: np.ndarray,
        centres: np.ndarray,
        inside: np.ndarray,
        degree: int,
        trained: bool = False,
    ) -> "CutSpectrum":
        fit = counts, exposure, centres, inside, degree
        bump = fit_bump(*fit)
        is_slight = bump.significance > _CHECK_LIMIT and bump.observed < (1 + _MOST_BEND) * bump.expected
        return cls(efficiency, counts, bump, trained, bend_gain(*fit) if is_slight else -np.inf)

    @property
    def significance(self) -> float:
        """The local significance: that of the counts, over sqrt(2) if a trained model chose them.

        Each fold is cut by a model of the others, so a fluctuation that two folds share is counted in both.
        That doubles the variance at most, so the correction is on the safe side.
        """
        return self.bump.significance / (2**0.5 if self.trained else 1.0)


@dataclass(frozen=True, eq=False)
class Search:
    """The tests in one window.

    `scores` and `ranks` have a value for each event, which is NaN beyond the sidebands. A rank is the share
    of the event's fold that outscores it. `moved` says which features had a dependence on the mass removed.
    """

    window: Window
    edges: np.ndarray
    cuts: list[CutSpectrum]
    importances: np.ndarray | None
    scores: np.ndarray
    ranks: np.ndarray
    moved: np.ndarray
    leftover: Leftover

    @property
    def inside(self) -> np.ndarray:
        return (self.edges[:-1] >= self.window[0]) & (self.edges[1:] <= self.window[1])

    def tilt(self, cut: CutSpectrum) -> float:
        """The pass rate of the upper sideband over that of the lower."""
        lower, upper = self.edges[1:] <= self.window[0], self.edges[:-1] >= self.window[1]
        below, above = (cut.counts[side].sum() / self.cuts[0].counts[side].sum() for side in (lower, upper))
        return float(above / below) if below else np.nan

    @property
    def refusals(self) -> list[str]:
        """Why this window's significances cannot be believed, and what to try. Empty if they can."""
        excess, reasons = max(cut.bump.significance for cut in self.cuts), []
        where = "In {:g}-{:g}".format(*self.window)
        if self.leftover.significance > max(_CHECK_LIMIT, _SPILL_INTO_LOW_SCORES * excess):
            reasons.append(
                f"{where}, {self.leftover.subject} depends on the mass among events that are not signal-like "
                f"({self.leftover.significance:.1f} sigma), which can fake a bump. Try a narrower window and "
                "sidebands, or leave out the features that follow the mass."
            )
        worst = min(self.cuts, key=lambda cut: np.nan_to_num(cut.bump.fit_p_value, nan=1))
        misfit = among_many(-ndtri(worst.bump.fit_p_value), len(self.cuts))
        if misfit > max(_CHECK_LIMIT, _SPILL_INTO_SIDEBANDS * excess):
            reasons.append(
                f"{where}, the background fit with {100 * worst.efficiency:g}% kept does not describe the "
                f"sidebands (p = {worst.bump.fit_p_value:.1g}). Try a higher degree, narrower sidebands that "
                "avoid any threshold or other peak, or a wider window if the excess spills out of it."
            )
        # Chance can make a true peak look like a bend after one cut, but then another favours the bump.
        bends = [cut.bend for cut in self.cuts if cut.bump.significance > _CHECK_LIMIT]
        if bends and max(bends) > _BEND_LIMIT and min(bends) > 0:
            reasons.append(
                f"{where}, a background that bends with the mass explains the excess better than a bump "
                "does. Try a higher degree, or a wider window if you expect a broad resonance."
            )
        return reasons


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
    def refusals(self) -> list[str]:
        return self.best[0].refusals

    @property
    def global_significance(self) -> float | None:
        """The best local significance, as if all the tests were independent, which understates it.

        It is None if that window fails a check, and `refusals` says why.
        """
        return None if self.refusals else among_many(self.best[1].significance, self.n_tests)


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
    *,
    remove_dependence: bool = True,
) -> Hunt:
    """Search each window with a copy of an unfitted `detector`. With None, the one column of X is the score.

    After a cut, the background is the spectrum before it times a pass rate, exp(polynomial of `degree` in
    the mass), fitted in the sidebands. With no cut, the spectrum itself is fitted, with two degrees more.
    A cut that would leave fewer than ten events is not made.
    """
    X = named(X)
    table = as_table(X)
    masses, names = as_masses(m, len(table)), column_names(X, table.shape[1])
    if detector is None and table.shape[1] != 1:
        raise JetlensError(f"With no detector, X must be one column of scores, not {table.shape[1]}.")
    if detector is not None and detector.n_folds < 2:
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
    refuse_the_mass(table, masses, names)
    _warn_of_copies(table, masses)

    searches = []
    for window, width in zip(windows, widths, strict=True):
        rng, edges = np.random.default_rng(seed), _edges(masses, window, width)
        near = (masses >= edges[0]) & (masses <= edges[-1])
        features = table[near]
        if remove_dependence:
            features = without_dependence(features, masses[near], window, rng)
        scores, ranks = np.full((2, len(masses)), np.nan)
        if detector is None:
            model, scores[near], folds = None, features[:, 0], np.zeros(len(features))
        else:
            model = clone(detector).set_params(signal_region=window, random_state=seed)
            if "sideband_width" in model.get_params():
                model.set_params(sideband_width=width)
            # A removal holds only where it was learned, and a method with no sidebands would look further.
            used = near | (not remove_dependence or "sideband_width" in model.get_params())
            given = pd.DataFrame(table, columns=getattr(X, "columns", None), copy=True)
            given.loc[near] = features
            given = given[used] if isinstance(X, pd.DataFrame) else given.to_numpy()[used]
            scores[near] = _out_of_fold(model, given, masses[used])[near[used]]
            folds = model.folds_[near[used]]
        ranks[near] = _ranks_in_fold(scores[near], folds, rng)
        searches.append(
            Search(
                window,
                edges,
                _cuts(masses[near], ranks[near], edges, window, efficiencies, degree, model is not None),
                getattr(model, "feature_importances_", None),
                scores,
                ranks,
                (features != table[near]).any(axis=0),
                leftover(features, names, masses[near], ranks[near], window, rng),
            )
        )
        advance()
    return Hunt(searches)


def _out_of_fold(model: Any, X: Any, masses: np.ndarray) -> np.ndarray:
    model.fit(X, masses)
    # A score that used each event's own mass would carve a peak out of any spectrum.
    if isinstance(model, TreeANODE):
        return model.score_samples(X, masses, at_centre=True)
    return model.score_samples(X)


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
    trained: bool,
) -> list[CutSpectrum]:
    inside = (edges[:-1] >= window[0]) & (edges[1:] <= window[1])
    effective = _effective_edges(masses, edges)
    centres = (effective[:-1] + effective[1:]) / 2
    before = np.histogram(masses, edges)[0]
    cuts = [CutSpectrum.fitted(1.0, before, np.diff(effective), centres, inside, degree + 2)]
    for efficiency in sorted({*efficiencies} - {1}, reverse=True):
        if efficiency * len(masses) >= LEAST_PASSING:
            counts = np.histogram(masses[ranks < efficiency], edges)[0]
            cuts.append(CutSpectrum.fitted(efficiency, counts, before, centres, inside, degree, trained))
    return cuts
