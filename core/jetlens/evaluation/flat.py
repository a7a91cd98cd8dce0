"""Scores whose background efficiency is flat in the mass, or in any other variables, at every threshold.

A jet's flat score is its quantile among background jets like it. The score and the variables are put on a
normal scale, the background's trend and spread are divided out, and what dependence remains is removed from
the whole distribution, band by band. The result is then checked, on jets that had no part in their own fit.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from jetlens.arrays import aligned, as_scores
from jetlens.errors import JetlensError
from jetlens.evaluation.flat_sample import (
    Chunk,
    FittedJets,
    FlatSample,
    Lots,
    as_variables,
    in_chunks,
    originals,
)
from jetlens.evaluation.flat_steps import Hazards, Placed, Spread, real_share
from jetlens.evaluation.flatness import SLICES, Unevenness, find_unevenness, slices_of
from jetlens.evaluation.scales import NormalScale

MIN_BACKGROUND = 100
_NEIGHBOURS = 40_000
_CREEPS_FROM = 5.0  # standard deviations
# Where the result is not flat, only this much of the score is kept, and then less. The rest is noise.
_KEPT = np.array([1.0, 0.95, 0.7, 0.0])
_MENDS = 8
# A mend that turns more of the background's variance than this into noise would hide the score.
_MOST_NOISE = 0.25


class FlatScores(np.ndarray):
    """An array that knows the variables that it is flat in, `flat_in`, so that errors can include the fit.

    A selection of its jets knows them too. Whatever is computed from it does not.
    """

    flat_in: np.ndarray | None = None

    def __getitem__(self, key: Any) -> Any:
        part = self.view(np.ndarray)[key]
        if self.flat_in is None or np.ndim(part) != 1 or isinstance(key, tuple):
            return part
        return _knowing(part, self.flat_in[key])

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def _knowing(scores: np.ndarray, variables: np.ndarray) -> FlatScores:
    known = scores.view(FlatScores)
    known.flat_in = variables
    return known


def decorrelate(
    scores: ArrayLike,
    against: ArrayLike,
    is_background: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    events: Any = None,
    folds: int | None = None,
    random_state: int | None = 0,
) -> np.ndarray:
    """Scores on which any cut keeps the same share of the background at every value of `against`.

    scores         One for each jet.
    against        One variable, such as the mass, or a table with a column for each of up to four.
    is_background  True for the jets that are fitted.
    weights        One for each jet. It is the weighted efficiency that is made flat.
    events         An id for each jet, which keeps the jets of an event in one fold.
    folds          Each jet is transformed by a fit to the background of the other folds. Default: five, and
                   as few as two for a large background.
    random_state   The seed of the folds, and of the order in which tied scores are put.

    Returns a score from 0 to 1 for each jet, so that `result >= 0.9` keeps 10% of the background, or NaN if
    its score or a variable is NaN. A constant score becomes a random one, and so does a mere function of
    `against`. The result is checked. In any range where the score follows the variables more sharply than
    the fit can, noise is mixed into it. If that does not make it flat, a `JetlensError` says so.

    >>> rng = np.random.default_rng(1)
    >>> mass = rng.exponential(100, 20_000)
    >>> flat = decorrelate(mass + rng.normal(0, 50, 20_000), mass, np.ones(20_000, bool))
    >>> [round(float(np.mean(flat[part] >= 0.9)), 1) for part in (mass < 30, mass > 200)]
    [0.1, 0.1]
    """
    fit = FlatFit(
        scores, against, is_background, weights, events=events, folds=folds, random_state=random_state
    )
    return fit.scores


class _Residuals(NamedTuple):
    """What the trend leaves of some jets' scores, in units of its spread, and how far that can be trusted."""

    jets: Placed
    values: np.ndarray
    trusted: np.ndarray
    noise: np.ndarray


class FlatFit:
    """The fit behind `decorrelate`, which takes the same arguments. It can be applied to other jets.

    `scores` are the flat scores of the jets that were given. `blurred` is the share of the score's variance
    that was replaced by noise, to mend it or for being a mere function of the variables.
    """

    def __init__(
        self,
        scores: ArrayLike,
        against: ArrayLike,
        is_background: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        events: Any = None,
        folds: int | None = None,
        random_state: int | None = 0,
    ):
        scores, against, is_background, weights, events = aligned(
            scores=scores, against=against, is_background=is_background, weights=weights, events=events
        )
        values = as_scores(scores)
        self._fit_all(
            values, FlatSample(len(values), against, is_background, weights, events, folds, random_state)
        )

    @classmethod
    def of(cls, scores: np.ndarray, sample: FlatSample) -> Self:
        """The same fit, for one of several scores of the same jets."""
        fit = cls.__new__(cls)
        fit._fit_all(as_scores(scores, "scores", len(sample.events)), sample)
        return fit

    def _fit_all(self, scores: np.ndarray, sample: FlatSample) -> None:
        is_missing = np.isnan(scores)
        n_events = np.count_nonzero(np.bincount(sample.events[sample.background & ~is_missing]))
        if n_events < MIN_BACKGROUND:
            raise JetlensError(
                f"Decorrelation needs at least {MIN_BACKGROUND} background events with a score and a value "
                f"for every variable, and there are {n_events}."
            )
        self._folds, self._lots, self._seed_of_others = sample.folds, sample.lots, sample.seed_of_others
        self._axes = sample.fitted_jets.axes
        # Background with no score fails every cut, which the efficiency has to allow for.
        flat, scores = np.full(len(scores), np.nan), np.where(is_missing, -np.inf, scores)
        flat[sample.fitted] = self._fit(scores[sample.fitted], sample.fitted_jets)
        self._fill(flat, scores, sample.others())
        flat[is_missing] = np.nan
        self.scores = _knowing(flat, sample.variables)

    def apply(self, scores: ArrayLike, against: ArrayLike, rows: np.ndarray | None = None) -> np.ndarray:
        """The flat scores of other jets.

        If they are changed copies of the jets that were given, `rows` says of which. Each then keeps its fold
        and its lot among ties, so that an unchanged jet gets the same score again.
        """
        scores, against = aligned(scores=scores, against=against)
        values = as_scores(scores)
        variables, flat = as_variables(against, len(values), "against"), np.full(len(values), np.nan)
        if rows is None:
            lots = Lots.drawn(len(values), self._folds, np.random.default_rng(self._seed_of_others))
        else:
            lots = self._lots[rows]
        known = np.isfinite(variables).all(axis=1) & ~np.isnan(values)
        self._fill(flat, values, in_chunks(np.flatnonzero(known), variables, lots, self._axes, self._folds))
        return flat

    def _fit(self, scores: np.ndarray, fitted: FittedJets) -> np.ndarray:
        jets, lots, rows, weights, sizes = (
            fitted.placed,
            fitted.lots,
            fitted.rows,
            fitted.weights,
            fitted.sizes,
        )
        self._scale = NormalScale.fit(scores, sizes, spread_ties=True)
        normal = self._scale(scores, lots.draws)
        self._trend = fitted.trends.fit(normal)
        left = normal[rows] - self._trend(fitted.copies)
        self._spread = Spread.fit(fitted.copies, left, sizes[rows])
        some = _without_copies(
            lots.draws <= _NEIGHBOURS / len(normal), scores, fitted.events, fitted.variables
        )
        self._real = real_share(jets[some], normal[some] - self._trend(jets[some]), self._spread(jets[some]))
        own = self._residuals(jets, normal - self._trend(jets), lots.noise)
        copies, real, squares = (
            self._residuals(fitted.copies, left, lots.noise[rows]),
            self._real_at(jets),
            None,
        )
        # A jump is mended where it is. A hard edge, such as the groomed mass's at the mass, runs all along.
        for everywhere in (0, 1):
            self._mends = np.zeros((len(jets.grids), SLICES), np.intp)
            self._mends[0] = everywhere
            for _ in range(_MENDS):
                unmended = self._unmended(jets)
                if np.average(1 - unmended**2, weights=sizes) > _MOST_NOISE:
                    break
                self.blurred = round(float(np.average(1 - (unmended * real) ** 2, weights=sizes)), 6)
                self._fit_shape(copies, weights[rows])
                surprise = self._surprise(own)
                # The noise of the fits widens the tails. A last step, the same for all jets, undoes that.
                self._last_scale = NormalScale.fit(surprise, weights)
                flat = _quantile(self._last_scale, surprise)
                if not self._real.any():
                    # Pure noise is flat. The check could only find a chance unevenness, which nothing mends.
                    return flat
                uneven = find_unevenness(flat, jets.grids, weights, weights**2)
                if uneven:
                    # Or is it only that copies of a jet pass and fail together?
                    if squares is None:
                        squares = sizes * np.maximum(fitted.size_with_copies(normal), fitted.size_in_event)
                    uneven = find_unevenness(flat, jets.grids, weights, squares)
                if uneven is None:
                    return flat
                around = sliding_window_view(np.pad(uneven.gaps, 1), 3).max(axis=1)
                self._mends[uneven.grid] += np.digitize(around, [1e-9, 0.5, 0.9])
                reason = _why_not_flat(uneven, len(jets.grids))
        raise JetlensError(reason)

    def _real_at(self, jets: Placed) -> np.ndarray:
        """How much of each jet's score is more than a function of the variables."""
        return jets.grids[0].read(self._real, np.zeros_like(jets.fold))

    def _unmended(self, jets: Placed) -> np.ndarray:
        """How much of each jet's score the mends keep."""
        mends = np.zeros(len(jets.fold), np.intp)
        for grid, of_slices in zip(jets.grids, self._mends, strict=True):
            if of_slices.any():
                mends += of_slices[slices_of(grid)]
        return _KEPT.take(mends, mode="clip")

    def _residuals(self, jets: Placed, left: np.ndarray, noise: np.ndarray) -> _Residuals:
        spread, trusted = self._spread(jets), self._real_at(jets)
        past, guesses = self._trend.guessed(jets)
        trusted[past] /= np.sqrt(1 + (guesses / spread[past]) ** 2)
        return _Residuals(jets, left / spread, trusted, noise)

    def _fit_shape(self, copies: _Residuals, weights: np.ndarray) -> None:
        standard = self._standard(copies)
        self._standard_scale = NormalScale.fit(standard, weights)
        surprise, self._hazards = _as_surprise(self._standard_scale, standard), []
        for grid in range(len(copies.jets.grids)):
            self._hazards.append(Hazards.fit(copies.jets, grid, surprise, weights))
            if grid < len(copies.jets.grids) - 1:
                surprise = self._hazards[-1](copies.jets, surprise)

    def _standard(self, residuals: _Residuals) -> np.ndarray:
        """The residuals, with noise in place of whatever cannot be trusted."""
        kept = residuals.trusted * self._unmended(residuals.jets) if self._mends.any() else residuals.trusted
        standard, mixed = residuals.values.copy(), np.flatnonzero(kept <= 1 - 1e-9)
        kept = kept[mixed]
        standard[mixed] = kept * standard[mixed] + np.sqrt(1 - kept**2) * residuals.noise[mixed]
        return standard

    def _surprise(self, residuals: _Residuals) -> np.ndarray:
        surprise = _as_surprise(self._standard_scale, self._standard(residuals))
        for hazards in self._hazards:
            surprise = hazards(residuals.jets, surprise)
        return surprise

    def _fill(self, flat: np.ndarray, scores: np.ndarray, chunks: Iterable[Chunk]) -> None:
        for rows, jets, lots in chunks:
            left = self._scale(scores[rows], lots.draws) - self._trend(jets)
            flat[rows] = _quantile(self._last_scale, self._surprise(self._residuals(jets, left, lots.noise)))


def _without_copies(
    chosen: np.ndarray, scores: np.ndarray, events: np.ndarray, variables: np.ndarray
) -> np.ndarray:
    """Rows of the chosen jets, to compare with their neighbours. Copies would pass for a lack of scatter."""
    rows = np.flatnonzero(chosen)
    for values in (scores, events):
        distinct = rows[np.unique(originals(values[rows], variables[rows]), return_index=True)[1]]
        # Jets whose score and variables take only a few values are alike without being copies.
        rows = distinct if len(distinct) >= MIN_BACKGROUND else rows
    return rows


def _creeping(normal: np.ndarray) -> np.ndarray:
    """Far out, the scale only creeps on, which keeps the order of quantiles within double precision."""
    far = np.flatnonzero(np.abs(normal) > _CREEPS_FROM)
    normal[far] = np.sign(normal[far]) * (
        _CREEPS_FROM + 1.5 - 1.5 / (1 + (np.abs(normal[far]) - _CREEPS_FROM) / 1.5)
    )
    return normal


def _ranks(scale: NormalScale, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values' ranks. Those say it all but for the outermost, whose rows and normal values come too."""
    ranks = scale.ranks(values)
    low, high = max(scale.first[0], ndtr(-_CREEPS_FROM)), min(scale.last[-1], ndtr(_CREEPS_FROM))
    far = np.flatnonzero((ranks <= low) | (ranks >= high))
    return ranks, far, _creeping(scale(values[far]))


def _as_surprise(scale: NormalScale, values: np.ndarray) -> np.ndarray:
    ranks, far, normal = _ranks(scale, values)
    surprise = -np.log(1 - ranks)
    surprise[far] = -log_ndtr(-normal)
    return surprise


def _quantile(scale: NormalScale, values: np.ndarray) -> np.ndarray:
    ranks, far, normal = _ranks(scale, values)
    ranks[far] = ndtr(normal)
    return ranks


def _why_not_flat(uneven: Unevenness, n_grids: int) -> str:
    variable = (
        "the variable" if n_grids == 1 else f"variable {uneven.grid}" if uneven.grid else "the variables"
    )
    return (
        f"The score follows {variable} too sharply to be made flat: a cut that should keep "
        f"{100 * uneven.efficiency:g}% of the background keeps {100 * uneven.kept:.2g}% in one range. Use "
        "fewer variables, or leave out the range in which the score jumps."
    )
