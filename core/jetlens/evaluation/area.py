"""The area-adjusted ROC curve of arXiv:2208.05484, section 5.

A cell is covered when more than `min_count` of its jets pass. That happens exactly when the cell's
(min_count + 1)-th highest score passes, so one score per cell and class gives the whole curve. Where jets are
tied on that score and pass in proportion, the cell counts by the chance that enough of them do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from jetlens.arrays import aligned, as_booleans, as_floats, as_scores
from jetlens.compiled import compiled
from jetlens.embedding.geometry import Euclidean, Geometry
from jetlens.errors import JetlensError
from jetlens.evaluation.curve import Curve, ScoreCurve, from_nothing, rate
from jetlens.evaluation.grids import Grid, grid_for
from jetlens.evaluation.working_point import WorkingPoint

MAX_MIN_COUNT = 1000
# A step among tied jets that is smaller than this, in both rates, is drawn straight.
_STRAIGHT_STEP = 0.01


@dataclass(frozen=True, eq=False)
class _Deciding:
    """For the cells that one class can cover: the deciding scores, rising, and the jets that are on them.

    A cell is covered when more than `spare` of its `tied` jets pass.
    """

    scores: np.ndarray
    spare: np.ndarray
    tied: np.ndarray
    n_cells: int

    def coverage(self, threshold: float, shares: np.ndarray) -> np.ndarray:
        """The share of the cells that is covered on average, for each share of the tied jets that passes."""
        start, stop = (np.searchsorted(self.scores, threshold, side) for side in ("left", "right"))
        cases = np.column_stack([self.spare[start:stop], self.tied[start:stop]])
        cases, cells = np.unique(cases, axis=0, return_counts=True)
        chances = bdtrc(cases[:, :1], cases[:, 1:], shares)
        return rate(len(self.scores) - stop + cells @ chances, self.n_cells)


@dataclass(frozen=True, eq=False, kw_only=True)
class AreaRoc(ScoreCurve):
    """An area-adjusted ROC curve, which counts the cells of a map that a detector covers.

    `tpr` is the number of cells that the signal covers after each of the `thresholds`, divided by the number
    that it covers with no cut. `fpr` is the same for the background. `signal_counts` and `background_counts`
    are the numbers of jets in those cells, and `grid` describes the cells. A threshold on which many jets
    are tied comes several times, as more and more of them pass.

    >>> points = [[0, 0], [0, 0], [1, 1], [1, 0]]
    >>> curve = area_roc(points, [0.9, 0.8, 0.1, 0.5], [1, 1, 1, 0], bins=2, min_count=0)
    >>> curve.n_signal_cells, curve.n_background_cells
    (2, 1)
    """

    grid: Grid
    min_count: int
    background_counts: np.ndarray
    signal_counts: np.ndarray
    _deciding: tuple[_Deciding, ...] = field(repr=False)

    @property
    def n_background_cells(self) -> int:
        """The number of cells that the background covers with no cut."""
        return len(self.background_counts)

    @property
    def n_signal_cells(self) -> int:
        """The number of cells that the signal covers with no cut."""
        return len(self.signal_counts)

    @cached_property
    def baseline(self) -> Curve:
        """The curve that a random score gives on average. Judge by it, since it is not the diagonal."""
        passing = _shares(max(self.background_counts.max(initial=1), self.signal_counts.max(initial=1)))
        return Curve(
            fpr=random_coverage(self.background_counts, self.min_count, passing),
            tpr=random_coverage(self.signal_counts, self.min_count, passing),
            reason=self.reason,
        )

    def _among_ties(self, above: int, through: int, cut: WorkingPoint) -> tuple[float, float]:
        shares = np.array([cut.tied_share])
        fpr, tpr = (each.coverage(self.thresholds[through], shares)[0] for each in self._deciding)
        return float(fpr), float(tpr)


def _shares(fullest: int) -> np.ndarray:
    """Chances to pass from 0 to 1, which trace the coverage of cells with up to this many jets."""
    odds = np.geomspace(0.01 / fullest, 100, 98)
    return np.concatenate([[0], odds / (1 + odds), [1]])


def random_coverage(counts: np.ndarray, min_count: int, passing: np.ndarray) -> np.ndarray:
    """The mean over cells of P(Binomial(count, p) > min_count), for each probability p of passing."""
    sizes, cells = np.unique(counts, return_counts=True)
    return rate(_binomial_tails(sizes.astype(np.int64), cells, min_count, passing), len(counts))


@compiled()
def _binomial_tails(sizes: np.ndarray, cells: np.ndarray, most: int, passing: np.ndarray) -> np.ndarray:
    covered = np.zeros(len(passing))
    for i, p in enumerate(passing):
        if p <= 0 or p >= 1:
            covered[i] = cells.sum() * (p >= 1)
            continue
        log_miss, odds = np.log1p(-p), p / (1 - p)
        for j, n in enumerate(sizes):
            if n * p > 2 * most + 100:
                covered[i] += cells[j:].sum()
                break
            # Terms are kept relative to a scale, since (1 - p)^n alone can underflow.
            log_scale, term, below = n * log_miss, 1.0, 1.0
            for k in range(most):
                term *= odds * (n - k) / (k + 1)
                below += term
                if below > 1e200:
                    log_scale, term, below = log_scale + np.log(below), term / below, 1.0
            covered[i] += cells[j] * max(0.0, 1 - np.exp(log_scale + np.log(below)))
    return covered


@compiled()
def keep_highest(best: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> None:
    """Merge scores into `best`, (cells, depth): each cell's highest scores, falling, padded with NaN."""
    last = best.shape[1] - 1
    for i in range(len(cells)):
        cell, score = cells[i], scores[i]
        if score <= best[cell, last] or np.isnan(score):
            continue
        place = last
        while place > 0 and not best[cell, place - 1] >= score:
            best[cell, place] = best[cell, place - 1]
            place -= 1
        best[cell, place] = score


@compiled()
def count_ties(ties: np.ndarray, deciding: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> None:
    """Add to `ties`, (cells, 2), the jets of each cell that are above its deciding score, and on it."""
    for i in range(len(cells)):
        ties[cells[i], 0] += scores[i] > deciding[cells[i]]
        ties[cells[i], 1] += scores[i] == deciding[cells[i]]


def area_curve(
    counts: np.ndarray, deciding: np.ndarray, grid: Grid, min_count: int, ties: np.ndarray | None = None
) -> AreaRoc:
    """From (class, cell) arrays, background first: the jets in each cell, and its deciding score.

    `ties`, (class, cell, 2), is from `count_ties`. Without it no two jets of a cell have the same score.
    """
    reachable = counts[:2] > min_count
    if ties is None:
        ties = np.broadcast_to([min_count, 1], (*counts.shape, 2))
    classes = []
    for label in (0, 1):
        cells = np.flatnonzero(reachable[label] & ~np.isnan(deciding[label]))
        cells = cells[np.argsort(deciding[label][cells])]
        above, tied = ties[label][cells].astype(np.int64).T
        classes.append(
            _Deciding(deciding[label][cells], min_count - above, tied, int(reachable[label].sum()))
        )
    thresholds = np.unique(np.concatenate([each.scores for each in classes]))[::-1]
    covered = (
        np.insert(len(each.scores) - np.searchsorted(each.scores, thresholds), 0, 0) for each in classes
    )
    rates = np.array([rate(cells, each.n_cells) for cells, each in zip(covered, classes, strict=True)])
    thresholds, (fpr, tpr) = _through_ties(thresholds, rates, classes)
    return AreaRoc(
        fpr=fpr,
        tpr=tpr,
        thresholds=from_nothing(thresholds),
        _deciding=tuple(classes),
        grid=grid,
        min_count=min_count,
        background_counts=counts[0][reachable[0]],
        signal_counts=counts[1][reachable[1]],
        reason=_why_undefined(counts[:2], min_count),
    )


def _through_ties(
    thresholds: np.ndarray, rates: np.ndarray, classes: list[_Deciding]
) -> tuple[np.ndarray, np.ndarray]:
    """Add the points along each large step at which some of the tied jets pass. Such a step is bent."""
    steps = np.diff(rates, axis=1)
    # A step that moves only one of the rates has no bend.
    bent = np.flatnonzero((steps > 0).all(axis=0) & (steps > _STRAIGHT_STEP).any(axis=0))
    if not len(bent):
        return thresholds, rates
    shares = _shares(max(each.tied.max() for each in classes))[1:-1]
    between = np.hstack([[each.coverage(thresholds[step], shares) for each in classes] for step in bent])
    places = np.repeat(bent, len(shares))
    return np.insert(thresholds, places, thresholds[places]), np.insert(rates, places + 1, between, axis=1)


def _why_undefined(counts: np.ndarray, min_count: int) -> str:
    if not counts.any():
        return "There are no jets labelled as signal or background on the map."
    for label, name in ((1, "signal"), (0, "background")):
        if not counts[label].any():
            return f"There are no {name} jets on the map."
        if counts[label].max() <= min_count:
            return f"No cell holds more than {min_count} {name} jets. Use fewer cells or a lower minimum."
    return ""


def area_roc(
    points: ArrayLike,
    scores: ArrayLike,
    is_signal: ArrayLike,
    bins: int = 64,
    extent: Sequence[float] | None = None,
    min_count: int = 3,
    *,
    geometry: Geometry | None = None,
) -> AreaRoc:
    """The area-adjusted ROC curve, which shows over how much of a map a detector keeps jets.

    points     Each jet's place on the map. Three dimensions give the volume-adjusted curve. A point that is
               NaN or outside the grid is left out.
    scores     One for each jet. A NaN never passes.
    is_signal  True for a signal jet and False for a background jet. Each counts once, whatever its weight.
    bins       The number of cells across the grid.
    extent     (x0, x1, y0, y1), with z0 and z1 in three dimensions. Default: the smallest square or cube
               around the points, less any far outliers, which a warning names.
    min_count  A class covers a cell when more than this many of its jets there pass.
    geometry   With a `Poincare` geometry the cells have equal hyperbolic area.

    Returns an `AreaRoc`. Its TPR (Eq. 5.1 of arXiv:2208.05484) is the number of cells that the signal covers,
    divided by that number with no cut, and its FPR is the same for the background. Tied jets pass in
    proportion along the curve, so a constant score gives the `baseline`.

    >>> points = [[0, 0], [0, 0], [1, 1], [1, 0]]
    >>> curve = area_roc(points, [0.9, 0.8, 0.1, 0.5], [1, 1, 1, 0], bins=2, min_count=0)
    >>> curve.at(0.7)  # two signal jets of three, but one signal cell of two
    (0.0, 0.5)
    """
    points, scores, is_signal = aligned(points=points, scores=scores, is_signal=is_signal)
    values, places = as_scores(scores), as_floats(points, "points")
    signal = as_booleans(is_signal, "is_signal", len(values))
    if places.shape not in ((len(values), 2), (len(values), 3)):
        raise JetlensError(f"points has shape {places.shape}. Give 2 or 3 coordinates for each score.")
    if not isinstance(min_count, int | np.integer) or not 0 <= min_count <= MAX_MIN_COUNT:
        raise JetlensError(f"min_count must be a whole number from 0 to {MAX_MIN_COUNT}, not {min_count}.")
    grid = grid_for(places, geometry or Euclidean(), bins, extent)
    return curve_in_cells(grid, grid.locate(places), values, signal, int(min_count))


def curve_in_cells(
    grid: Grid, cells: np.ndarray, scores: np.ndarray, signal: np.ndarray, min_count: int
) -> AreaRoc:
    """The curve of jets whose cells on a grid are known."""
    inside = cells >= 0
    occupied, slots = np.unique(cells[inside], return_inverse=True)
    slots += signal[inside] * len(occupied)
    counts = np.bincount(slots, minlength=2 * len(occupied))
    deciding = _deciding_scores(counts, slots, scores[inside], min_count)
    ties = np.zeros((len(counts), 2), np.int64)
    count_ties(ties, deciding, slots, scores[inside])
    shape = 2, len(occupied)
    return area_curve(
        counts.reshape(shape), deciding.reshape(shape), grid, min_count, ties.reshape(*shape, 2)
    )


def _deciding_scores(counts: np.ndarray, cells: np.ndarray, scores: np.ndarray, min_count: int) -> np.ndarray:
    """Each cell's (min_count + 1)-th highest score, or NaN if it has none."""
    # Cells too empty to be covered share one spare row, so memory never exceeds the scores' own.
    reachable = counts > min_count
    row = np.cumsum(reachable) * reachable
    best = np.full((reachable.sum() + 1, min_count + 1), np.nan, scores.dtype)
    keep_highest(best, row[cells], scores)
    return np.where(reachable, best[row, -1], np.nan)
