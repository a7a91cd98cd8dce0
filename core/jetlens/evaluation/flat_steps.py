"""The steps that make a score flat. Each is fitted once for every fold, to the background of the others.

A step must see what the fold's own earlier steps made of those jets. Were it given their out-of-fold values,
a jet would come back into its own fit by way of theirs, and the background would be flattered against signal.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cho_factor, cho_solve

from jetlens.compiled import loop
from jetlens.evaluation.knots import Grid, smooth_ratio

# The doubt, in `smooth_ratio`, of the spread, and of the hazards on the joint and on a fine grid. These gave
# the least error against a known truth. The fine grids have the most knots, and would add the most noise.
_SPREAD_DOUBT, _JOINT_DOUBT, _FINE_DOUBT = 80.0, 60.0, 200.0
_BANDS_ACROSS = 2.0
# How many jets it takes to bend the trend at a knot. The folds choose among these.
_STIFFNESSES = (1.0, 10.0, 100.0, 1000.0)
# A score that scatters less than this at fixed variables, in standard deviations, is a function of them.
_LEAST_SCATTER = 0.02
# So is one whose residual differs between neighbours by less than the first of these shares of its spread.
_SCATTER_SHARES = (0.35, 0.6)
# The edges of the bands of the surprise, which is -log(the share of the background with a higher score).
_BAND = 0.1
_EDGES = (_BAND * np.arange(36)) ** 2
# The mean of the square root of a standard normal number's size.
_MEAN_ROOT = 0.822
_CHUNK = 1 << 15


@dataclass(frozen=True, eq=False)
class Placed:
    """Jets on the grids of some `Axes`, each with its fold."""

    grids: list[Grid]
    fold: np.ndarray
    n_folds: int

    def __getitem__(self, rows: np.ndarray | slice) -> "Placed":
        return Placed([grid[rows] for grid in self.grids], self.fold[rows], self.n_folds)

    @cached_property
    def slots(self) -> np.ndarray:
        """The folds, as `Grid.read` takes them."""
        return self.fold.astype(float)

    def for_fitting(self) -> tuple[np.ndarray, "Placed"]:
        """Every jet once for each fold that it is not in, and the rows of those copies."""
        folds, rows = np.nonzero(self.fold != np.arange(self.n_folds)[:, None])
        return rows, Placed(self[rows].grids, folds.astype(self.fold.dtype), self.n_folds)

    def local_means(self, grid: Grid, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each fold, a table of the mean of positive values around each knot."""
        mean = max(np.average(values, weights=weights), 1e-100)
        amounts = np.array([weights * values / mean, weights, weights**2])
        observed, expected, squared = grid.sums(amounts, self.fold, self.n_folds)[:, :, None]
        return mean * smooth_ratio(observed, expected, squared, _SPREAD_DOUBT)


@dataclass(frozen=True, eq=False)
class Trend:
    """The mean score, as the sum of a function on each grid."""

    tables: list[np.ndarray]

    def __call__(self, jets: Placed, extend: bool = True) -> np.ndarray:
        parts = zip(jets.grids, self.tables, strict=True)
        return reduce(np.add, (grid.read(table, jets.slots, extend) for grid, table in parts))

    def guessed(self, jets: Placed) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the jets that lie past the background, and how much of their trend is a guess."""
        rows = np.unique(np.concatenate([grid.past_the_edge for grid in jets.grids]))
        return rows, np.abs(self(jets[rows]) - self(jets[rows], extend=False))


class TrendFitter:
    """Fits the `Trend` of any score of these jets, by penalised least squares."""

    def __init__(self, jets: Placed, weights: np.ndarray, knots: list[list[np.ndarray]]):
        self._jets, self._weights = jets, _in_jets(jets, weights)
        self._starts = np.cumsum([0, *(np.prod(grid.shape) for grid in jets.grids)])
        self._normal = _normal_matrices(jets, self._weights, self._starts)
        self._bends = block_diag(*map(_bends, knots))

    def fit(self, scores: np.ndarray) -> Trend:
        jets, normal, bends, amounts = self._jets, self._normal, self._bends, (self._weights * scores)[None]
        sums = (grid.sums(amounts, jets.fold, jets.n_folds, extend=True) for grid in jets.grids)
        moments = np.hstack([each.reshape(jets.n_folds, -1) for each in sums])
        # The grids can all hold a constant or a slope. A slight pull to zero shares those out.
        others = normal.sum(axis=0) - normal + 1e-4 * np.eye(len(bends))
        other_moments = moments.sum(axis=0) - moments
        best, least = np.zeros(moments.shape), np.inf
        for stiffness in _STIFFNESSES[::-1]:
            factors = (cho_factor(each + stiffness * bends, check_finite=False) for each in others)
            fits = np.array([cho_solve(*pair) for pair in zip(factors, other_moments, strict=True)])
            misfit = np.vdot(fits, (normal @ fits[..., None])[..., 0] - 2 * moments)
            if misfit >= least:
                break
            best, least = fits, misfit
        return Trend(np.split(best, self._starts[1:-1], axis=1))


def _in_jets(jets: Placed, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that around every knot they add up to the effective number of jets."""
    if np.ptp(weights) == 0:
        return np.ones(len(weights))
    grid, everywhere = jets.grids[0], np.zeros(len(weights), np.int32)
    mean = np.average(weights, weights=weights)
    sums = grid.sums(np.array([weights**2 / mean, weights]), everywhere, 1)[:, None]
    typical = mean * smooth_ratio(sums[0], sums[1], sums[0] * mean, 3.0)
    return weights / grid.read(typical, everywhere)


def _normal_matrices(jets: Placed, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    normal = np.zeros((jets.n_folds, starts[-1], starts[-1]))
    for start in range(0, len(weights), _CHUNK):
        rows = slice(start, start + _CHUNK)
        knots, shares = zip(*(grid[rows].corners(extend=True) for grid in jets.grids), strict=True)
        numbers = np.hstack([each + first for each, first in zip(knots, starts, strict=False)])
        _add_products(normal, jets.fold[rows], numbers, np.hstack(shares), weights[rows])
    return normal + normal.transpose(0, 2, 1)


@loop()
def _add_products(
    half_normal: np.ndarray, folds: np.ndarray, knots: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> None:
    for jet, fold in enumerate(folds):
        for a in range(knots.shape[1]):
            knot, part = knots[jet, a], weights[jet] * shares[jet, a]
            half_normal[fold, knot, knot] += part * shares[jet, a] / 2
            for b in range(a):
                half_normal[fold, knot, knots[jet, b]] += part * shares[jet, b]


def _bends(knots: list[np.ndarray]) -> np.ndarray:
    """The quadratic form of a function's squared changes of slope, along every axis of a grid."""
    along_axes = []
    for places in knots[::-1]:
        gaps = np.diff(places)[:, None]
        bends = np.diff(np.diff(np.eye(len(places)), axis=0) / gaps, axis=0) * (gaps[1:] + gaps[:-1]) / 2
        along_axes.append(sparse.csr_array(bends.T @ bends))
    return reduce(sparse.kronsum, along_axes).toarray()


@dataclass(frozen=True, eq=False)
class Spread:
    """The typical size of the residual, as the product of a function on each grid."""

    roots: list[np.ndarray]

    @classmethod
    def fit(cls, jets: Placed, residuals: np.ndarray, weights: np.ndarray) -> Self:
        # Square roots are steadier than squares, and more precise than logarithms.
        sizes, roots = np.sqrt(np.abs(residuals)) / _MEAN_ROOT + 1e-6, []
        for grid in jets.grids:
            roots.append(jets.local_means(grid, sizes, weights))
            sizes = sizes / grid.read(roots[-1], jets.slots)
        return cls(roots)

    def __call__(self, jets: Placed) -> np.ndarray:
        parts = zip(jets.grids, self.roots, strict=True)
        return reduce(np.multiply, (grid.read(table, jets.slots) for grid, table in parts)) ** 2


def real_share(jets: Placed, residuals: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """At each knot of the first grid, from 0 if the score is a function of the variables to 1 if it scatters.

    All that is left of a mere function is the ripples of the fit, which are not flat. Then neighbours have
    the same residual, which is how it is told from real scatter.
    """
    jets = Placed(jets.grids, np.zeros_like(jets.fold), 1)
    joint, scaled, even = jets.grids[0], residuals / spread, np.ones(len(residuals))
    whole, shares = jets.local_means(joint, np.sqrt(np.abs(scaled)) + 1e-6, even), []
    for grid in jets.grids:
        order = _neighbours_in_turn(grid)
        steps, pairs = np.sqrt(np.abs(np.diff(scaled[order])) / np.sqrt(2)), jets[order[1:]]
        shares.append((pairs.local_means(pairs.grids[0], steps + 1e-9, even[1:]) / whole) ** 2)
    share, (low, high) = np.min(shares, axis=0), _SCATTER_SHARES
    scatter = share * jets.local_means(joint, np.sqrt(spread), even) ** 2
    real = np.minimum((share - low) / (high - low), (scatter / _LEAST_SCATTER) ** 2).clip(0, 1)
    # Where jets are sparse, neighbours lie far apart and even ripples look like scatter. The rest decide.
    return real * (joint.read(real, jets.fold).mean() > 0.25)


def _neighbours_in_turn(grid: Grid) -> np.ndarray:
    """An order in which each jet lies near the one before: along the last axis, in narrow strips."""
    n, dimensions = grid.steps.shape
    strips = np.floor(grid.steps[:, :-1] / grid.side * n ** (1 / dimensions)).clip(-(2**15), 2**15 - 1)
    # Ties must not stay in the order of the rows. If those are sorted by score, no scatter would show.
    shuffled = np.argsort(np.random.default_rng(0).random(n))
    return shuffled[np.lexsort([grid.steps[shuffled, -1], *strips[shuffled].T.astype(np.int16)])]


@dataclass(frozen=True, eq=False)
class Hazards:
    """What dependence is left in the whole distribution, on one of the grids.

    If a score is flat, the same share of the background drops out in each band of the surprise, wherever it
    is on the grid. The ratio of the jets that do to those that should stretches that band. `table`, (folds,
    edges, *shape), has the surprise to which each edge moves.
    """

    grid: int
    table: np.ndarray

    @classmethod
    def fit(cls, jets: Placed, grid: int, surprise: np.ndarray, weights: np.ndarray) -> Self:
        bands = np.minimum(np.sqrt(surprise) / _BAND, len(_EDGES) - 1).astype(np.int32)
        amounts = np.empty((3, len(weights)))
        amounts[0] = weights
        np.multiply(weights, weights, out=amounts[1])
        np.multiply(weights, surprise - _EDGES.take(bands), out=amounts[2])
        slots, shape = jets.fold.astype(np.int32) * len(_EDGES) + bands, jets.grids[grid].shape
        sums = jets.grids[grid].sums(amounts, slots, jets.n_folds * len(_EDGES))
        sums = sums.reshape(3, jets.n_folds, len(_EDGES), *shape)
        widths = np.diff(_EDGES).reshape(-1, *[1] * len(shape))
        weight_above, squares_above = np.cumsum(sums[:2, :, :0:-1], axis=2)[:, :, ::-1]
        dropped, squares, partway = sums[:, :, :-1]
        expected, squared = weight_above * widths + partway, (squares_above + squares / 2) * widths
        doubt = _JOINT_DOUBT if len(shape) > 1 else _FINE_DOUBT
        ratio = smooth_ratio(dropped, expected, squared, doubt, _BANDS_ACROSS)
        return cls(grid, np.insert(np.cumsum(ratio * widths, axis=1), 0, 0, axis=1))

    def __call__(self, jets: Placed, surprise: np.ndarray) -> np.ndarray:
        slots = np.empty(len(surprise))
        _fill_slots(surprise, jets.slots, slots)
        moved = jets.grids[self.grid].read(self.table, slots)
        beyond = np.flatnonzero(surprise > _EDGES[-1])
        moved[beyond] += surprise[beyond] - _EDGES[-1]
        return moved


@loop()
def _fill_slots(surprise: np.ndarray, folds: np.ndarray, slots: np.ndarray) -> None:
    """Each jet's place among the edges of its own fold's bands. In units of the first, those are squares."""
    last = len(_EDGES) - 1.0
    for jet in range(len(surprise)):
        inside = surprise[jet] * _BAND**-2
        inside = inside if inside < last * last else last * last
        band = np.floor(np.sqrt(inside))
        band = band if band < last - 1 else last - 1
        slots[jet] = folds[jet] * (last + 1) + band + (inside - band * band) / (2 * band + 1)
