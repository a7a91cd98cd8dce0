"""Removing the dependence of the features on the mass, as the sidebands show it.

Each feature's own drift goes first, and then any change in the correlation of two features. A feature with no
significant dependence is left exactly as it is.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import chi2, chi2_contingency

from jetlens.search.drift import DEGREE, Drift, MassModes

_TERMS = 10  # about this many independent ones are tried for each feature and mode
_MOST_PAIR_STEPS = 40
_TIED = 0.002
# A moved feature is blurred by this share of the move, or a classifier would find the mass in what is left of
# a sharp edge.
_BLUR = 0.25
_MOST_BLUR = 0.1  # of the feature's own spread
_SMOOTHING = 0.2  # of the feature's spread, where its drift is too sharp to follow
# Where even that fails, the feature has a kink that moves. Left sharp, it fakes a bump that the checks miss.
_LAST_SMOOTHING = 0.6
_PAIR_DEGREE = 4
_CELLS = ndtri([0.003, 0.01, 0.03, *np.arange(1, 20) / 20, 0.97, 0.99, 0.997])
_SLICES = ndtri([0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97])
_LEAST_IN_SLICE = 500
_GOOD_FIT = 0.01  # as a p-value, for up to four features. With more, chance must not smooth more of them.
# Real features and their correlations all drift a little. A steady drift this small, as a root mean square in
# standard deviations, only tilts the pass rate, which the fit allows for.
HARMLESS_DRIFT = 0.04


class _Column(NamedTuple):
    """A feature before and after its own drift is removed, and the latter's normal scores."""

    drifting: np.ndarray
    flat: np.ndarray
    normal: np.ndarray


_Pair = tuple[_Column, _Column]


def without_dependence(
    table: np.ndarray,
    masses: np.ndarray,
    window: tuple[float, float],
    rng: np.random.Generator,
    may_teach: np.ndarray | bool = True,
) -> np.ndarray:
    """The features of a window and its sidebands, mapped so that they no longer follow the mass."""
    sidebands = ((masses < window[0]) | (masses > window[1])) & may_teach
    return _Removal(MassModes(masses, sidebands, sum(window) / 2), table.shape[1], rng).of(table)


def price_of_a_term(n_features: int) -> float:
    """The chi-squared that a useless term gains in only a few hunts of a hundred."""
    return 2 * np.log(n_features * DEGREE * _TERMS) + 6


def normal_scores(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The ranks of the values as those of a standard normal. Ties are broken at random."""
    shuffled, scores = rng.permutation(len(values)), np.empty(len(values))
    scores[shuffled[np.argsort(values[shuffled])]] = ndtri((np.arange(len(values)) + 0.5) / len(values))
    return scores


def smooth_shapes(normal: np.ndarray) -> np.ndarray:
    """Two rows that see a shift and a widening. They are bounded, so their sums are soon Gaussian."""
    held = np.clip(normal, -2.5, 2.5).astype(np.float32)
    shapes = np.array([held, held**2])
    return shapes - shapes.mean(axis=1, keepdims=True)


def beyond_harmless(pulls: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """The pulls of steady drifts among `count` events, less what `HARMLESS_DRIFT` gives."""
    return np.maximum(np.abs(pulls) - HARMLESS_DRIFT * np.sqrt(count), 0)


def has_ties(values: np.ndarray) -> bool:
    return np.unique(values, return_counts=True)[1].max() > max(_TIED * len(values), 3)


class _Removal:
    def __init__(self, modes: MassModes, n_features: int, rng: np.random.Generator):
        self.modes, self.rng, self.price = modes, rng, price_of_a_term(n_features)
        self.basis = modes.of_events[modes.learn]
        self.good_fit = _GOOD_FIT * min(4 / n_features, 1)

    def of(self, table: np.ndarray) -> np.ndarray:
        columns = [self._flattened(np.ascontiguousarray(values)) for values in table.T]
        settled = np.eye(len(columns), dtype=bool)
        for _ in range(_MOST_PAIR_STEPS):
            shapes = np.concatenate([smooth_shapes(column.normal[self.modes.learn]) for column in columns])
            gains = self._gains_of_products(shapes, shapes).reshape(-1, len(columns), 2, len(columns), 2)
            gains[0] = beyond_harmless(np.sqrt(gains[0]), len(self.basis)) ** 2
            gains = np.where(settled, 0, gains.max(axis=(2, 4)))
            if gains.max() <= self.price + 2 * np.log(len(columns) / 2):
                break
            mode, i, j = np.unravel_index(gains.argmax(), gains.shape)
            pair = columns[i], columns[j]
            others = np.delete(shapes, [2 * i, 2 * i + 1, 2 * j, 2 * j + 1], axis=0)
            best = self._best_move(pair, others, int(mode))
            settled[i, j] = settled[j, i] = best is pair
            columns[i], columns[j] = best
        return np.column_stack([column.flat for column in columns])

    def _flattened(self, values: np.ndarray) -> _Column:
        """Remove the drift in the feature's own units, where it is usually simple, or else in its ranks."""
        is_tied = has_ties(values)
        drift = None if is_tied else Drift.fit(values, self.modes, self.price)
        if is_tied:
            column = self._in_ranks(values, values)
        elif drift:
            flat = drift.removed(values, self.modes.of_events)
            column = self._in_ranks(values, self._blurred(flat, drift.reach(flat)))
        else:
            return _Column(values, values, normal_scores(values, self.rng))
        if self._is_flat(column):
            return column
        noise = self._spread(column.flat) * self.rng.standard_normal(len(values))
        smoothed = self._in_ranks(values, values + _SMOOTHING * noise)
        if self._is_flat(smoothed):
            return smoothed
        return self._in_ranks(values, column.flat + _LAST_SMOOTHING * noise)

    def _in_ranks(self, drifting: np.ndarray, values: np.ndarray) -> _Column:
        normal = normal_scores(values, self.rng)
        moved = self._without_drift(normal, self.modes)
        return _Column(drifting, values if moved is normal else _in_units(moved, values, normal), moved)

    def _is_flat(self, column: _Column) -> bool:
        """Whether the feature has the same histogram in every bin of the sidebands."""
        cells = np.searchsorted(_CELLS, column.normal)
        counts = np.array([np.bincount(cells[rows], minlength=len(_CELLS) + 1) for rows in self.modes.bins])
        counts = counts[:, counts.mean(axis=0) >= 5]
        if counts.shape[1] < 2:
            return True
        # A bin is empty if all its events lie in the far tails, which is as uneven as can be.
        return bool(counts.any(axis=1).all() and chi2_contingency(counts).pvalue > self.good_fit)

    def _without_drift(self, values: np.ndarray, modes: MassModes) -> np.ndarray:
        drift = Drift.fit(values, modes, self.price)
        return drift.removed(values, modes.of_events) if drift else values

    def _spread(self, values: np.ndarray) -> float:
        return float(np.ptp(np.quantile(values[self.modes.learn], [0.16, 0.84])) / 2)

    def _blurred(self, values: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
        width = np.minimum(_BLUR * reach, _MOST_BLUR * self._spread(values))
        return values + width * self.rng.standard_normal(len(values))

    def _gains_of_products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For each mode and each pair of rows, the chi-squared of the trend of their product."""
        count = left.shape[1]
        variance = left**2 @ (right**2).T / count - (left @ right.T / count) ** 2
        trends = [(left * (mode - mode.mean()).astype(left.dtype)) @ right.T for mode in self.basis.T]
        return np.square(trends) / (count * np.maximum(variance, 1e-9))

    def _misfit(self, first: _Column, second: _Column) -> float:
        """How much the whole shape of two features' joint distribution still follows the mass."""
        shapes = (
            np.polynomial.legendre.legvander(2 * ndtr(column.normal[self.modes.learn]) - 1, _PAIR_DEGREE).T[
                1:
            ]
            for column in (first, second)
        )
        return float(self._gains_of_products(*shapes).sum())

    def _best_move(self, pair: _Pair, others: np.ndarray, mode: int) -> _Pair:
        """A move of the wrong feature can mend the pair too, but it spoils that feature's other pairs."""

        def misfits(move: _Pair) -> tuple[float, float]:
            shapes = np.concatenate([smooth_shapes(each.normal[self.modes.learn]) for each in move])
            return self._misfit(*move), float(self._gains_of_products(shapes, others).sum())

        best, (own, theirs) = pair, misfits(pair)
        least = own + theirs
        for move in self._moves(*pair, mode):
            own, spoiled = misfits(move)
            if own + spoiled < least - self.price / 2:
                best, least = move, own + spoiled
                if (
                    spoiled < theirs + self.price
                    and chi2.sf(own, _PAIR_DEGREE**2 * self.basis.shape[1]) > 0.05
                ):
                    break
        return best

    def _moves(self, first: _Column, second: _Column, mode: int) -> Iterator[_Pair]:
        """Ways to steady the joint distribution of two features, the gentlest first."""
        plus, minus = (
            self._without_drift(first.normal + sign * second.normal, self.modes) for sign in (1, -1)
        )
        yield self._with_scores(first, (plus + minus) / 2), self._with_scores(second, (plus - minus) / 2)
        for move in (partial(self._sheared, mode=mode), self._sliced):
            yield move(first, second), second
            yield first, move(second, first)

    def _with_scores(self, column: _Column, normal: np.ndarray) -> _Column:
        return self._flattened(_in_units(normal, column.flat, column.normal))

    def _sheared(self, column: _Column, other: _Column, mode: int) -> _Column:
        """Take from one feature a share of the other that changes with the mass."""
        learn = self.modes.learn
        own, theirs = (each.flat - each.flat[learn].mean() for each in (column, other))
        product = (own * other.normal)[learn]
        share = np.mean(self.basis[:, mode] * (product - product.mean())) / np.mean(
            (theirs * other.normal)[learn]
        )
        moved = column.drifting - share * self.modes.of_events[:, mode] * theirs
        return self._flattened(self._blurred(moved, abs(share) * np.hypot(theirs, theirs[learn].std())))

    def _sliced(self, column: _Column, other: _Column) -> _Column:
        """Remove one feature's drift apart in each slice of the other."""
        normal, slices = column.normal.copy(), np.searchsorted(_SLICES, other.normal)
        below = self.modes.masses < self.modes.middle
        for rows in (slices == each for each in range(len(_SLICES) + 1)):
            if min((rows & self.modes.learn & side).sum() for side in (below, ~below)) >= _LEAST_IN_SLICE:
                normal[rows] = self._without_drift(normal[rows], self.modes.among(rows))
        return self._with_scores(column, normal)


def _in_units(scores: np.ndarray, values: np.ndarray, their_scores: np.ndarray) -> np.ndarray:
    return np.interp(scores, np.sort(their_scores), np.sort(values))
