"""Scores whose background efficiency is flat in the mass, or in any other variables, at every threshold.

A jet's flat score is its quantile among background jets like it. The score and the variables are put on a
normal scale, the background's trend and spread are divided out, and what dependence remains is removed from
the whole distribution, band by band. The result is then checked, on jets that had no part in their own fit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d
from scipy.special import log_ndtr, ndtr

from jetlens.arrays import aligned, as_booleans, as_floats, as_groups, as_scores, as_weights
from jetlens.errors import JetlensError
from jetlens.evaluation.flat_steps import Hazards, Placed, Spread, Trend, real_share
from jetlens.evaluation.flatness import SLICES, Unevenness, find_unevenness, slices_of
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.knots import Axes
from jetlens.evaluation.scales import NormalScale

MAX_VARIABLES = 4
MIN_BACKGROUND = 100
MAX_FOLDS = 20
# Of more background than this, a random part is fitted.
_MOST_FITTED = 2_000_000
# A jet is fitted once for every fold but its own. By default there are only as many folds as this allows.
_FITTED_COPIES = 300_000
_NEIGHBOURS = 40_000
_CHUNK = 1 << 18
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


@dataclass(frozen=True, eq=False)
class _Lots:
    """What chance has dealt to each jet: a fold, a uniform draw that orders ties, and normal noise."""

    fold: np.ndarray
    draws: np.ndarray
    noise: np.ndarray

    @classmethod
    def drawn(cls, events: np.ndarray | int, folds: int, rng: np.random.Generator) -> "_Lots":
        fold = deal_folds(events, folds, rng)
        return cls(fold, rng.random(len(fold)), rng.standard_normal(len(fold), np.float32))

    def __getitem__(self, rows: np.ndarray) -> "_Lots":
        return _Lots(self.fold[rows], self.draws[rows], self.noise[rows])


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
        n = len(values)
        variables, weight = as_variables(against, n, "against"), as_weights(weights, n).astype(float)
        known = np.isfinite(variables).all(axis=1)
        background = as_booleans(is_background, "is_background", n) & known & (weight != 0)
        groups = np.arange(n) if events is None else as_groups(events, "events", n)
        if folds is None:
            folds = int(np.clip(1 + _FITTED_COPIES // max(background.sum(), 1), 2, 5))
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= MAX_FOLDS:
            raise JetlensError(
                f"folds must be a whole number, at least 2 and at most {MAX_FOLDS}, not {folds!r}."
            )
        n_events = np.count_nonzero(np.bincount(groups[background & ~np.isnan(values)]))
        if n_events < MIN_BACKGROUND:
            raise JetlensError(
                f"Decorrelation needs at least {MIN_BACKGROUND} background events with a score and a value "
                f"for every variable, and there are {n_events}."
            )

        # Entropy of its own, lest a user's scores or sample come from the same stream of random numbers.
        rng = np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(0xF1A7,)))
        self._folds, self._lots = int(folds), _Lots.drawn(n if events is None else groups, folds, rng)
        self._seed_of_others = int(rng.integers(2**62))
        fitted = np.flatnonzero(background)
        if len(fitted) > _MOST_FITTED:
            fitted = np.sort(rng.choice(fitted, _MOST_FITTED, replace=False))
        by_fold = np.bincount(self._lots.fold[fitted], weight[fitted], folds)
        if not (by_fold.sum() - by_fold > 0).all():
            raise JetlensError("The background jets' weights do not add up to more than zero in every fold.")

        flat = np.full(n, np.nan)
        relative = weight[fitted] / np.abs(weight[fitted]).mean()
        flat[fitted] = self._fit(
            values[fitted], variables[fitted], relative, groups[fitted], self._lots[fitted]
        )
        known[fitted] = False
        self._fill(flat, np.flatnonzero(known), values, variables, self._lots)
        flat[np.isnan(values)] = np.nan
        self.scores = _knowing(flat, variables)

    def apply(self, scores: ArrayLike, against: ArrayLike, rows: np.ndarray | None = None) -> np.ndarray:
        """The flat scores of other jets.

        If they are changed copies of the jets that were given, `rows` says of which. Each then keeps its fold
        and its lot among ties, so that an unchanged jet gets the same score again.
        """
        scores, against = aligned(scores=scores, against=against)
        values = as_scores(scores)
        variables, flat = as_variables(against, len(values), "against"), np.full(len(values), np.nan)
        if rows is None:
            lots = _Lots.drawn(len(values), self._folds, np.random.default_rng(self._seed_of_others))
        else:
            lots = self._lots[rows]
        known = np.isfinite(variables).all(axis=1) & ~np.isnan(values)
        self._fill(flat, np.flatnonzero(known), values, variables, lots)
        return flat

    def _fit(
        self, scores: np.ndarray, variables: np.ndarray, weights: np.ndarray, events: np.ndarray, lots: _Lots
    ) -> np.ndarray:
        # Background with no score fails every cut, which the efficiency has to allow for.
        scores, sizes = np.where(np.isnan(scores), -np.inf, scores), np.abs(weights)
        self._axes = Axes.fit(variables)
        jets = Placed(self._axes.grids(variables), lots.fold, self._folds)
        self._scale = NormalScale.fit(scores, sizes, spread_ties=True)
        normal = self._scale(scores, lots.draws)
        self._trend = Trend.fit(jets, normal, sizes, self._axes.knots)
        rows, copies = jets.for_fitting()
        self._spread = Spread.fit(copies, normal[rows] - self._trend(copies), sizes[rows])
        some = _without_copies(lots.draws <= _NEIGHBOURS / len(normal), scores, events, variables)
        self._real = real_share(jets[some], normal[some] - self._trend(jets[some]), self._spread(jets[some]))
        # A jump is mended where it is. A hard edge, such as the groomed mass's at the mass, runs all along.
        for everywhere in (0, 1):
            self._mends = np.zeros((len(jets.grids), SLICES), np.intp)
            self._mends[0] = everywhere
            for _ in range(_MENDS):
                unmended = self._unmended(jets)
                if np.average(1 - unmended**2, weights=sizes) > _MOST_NOISE:
                    break
                kept = unmended * self._real_at(jets)
                self.blurred = round(float(np.average(1 - kept**2, weights=sizes)), 6)
                self._fit_shape(copies, normal[rows], lots.noise[rows], weights[rows])
                surprise = self._surprise(jets, normal, lots.noise)
                # The noise of the fits widens the tails. A last step, the same for all jets, undoes that.
                self._last_scale = NormalScale.fit(surprise, weights)
                flat = _quantile(self._last_scale(surprise))
                if not self._real.any():
                    # Pure noise is flat. The check could only find a chance unevenness, which nothing mends.
                    return flat
                uneven = find_unevenness(flat, jets.grids, weights, weights**2)
                if uneven:
                    # Or is it only that copies of a jet pass and fail together?
                    alike = (_originals(each, variables) for each in (normal, events))
                    squares = sizes * np.max([np.bincount(each, sizes)[each] for each in alike], axis=0)
                    uneven = find_unevenness(flat, jets.grids, weights, squares)
                if uneven is None:
                    return flat
                self._mends[uneven.grid] += np.digitize(maximum_filter1d(uneven.gaps, 3), [1e-9, 0.5, 0.9])
                reason = _why_not_flat(uneven, len(jets.grids))
        raise JetlensError(reason)

    def _real_at(self, jets: Placed) -> np.ndarray:
        """How much of each jet's score is more than a function of the variables."""
        return jets.grids[0].read(self._real, np.zeros(len(jets.fold)))

    def _unmended(self, jets: Placed) -> np.ndarray:
        """How much of each jet's score the mends keep."""
        mends = np.zeros(len(jets.fold), np.intp)
        for grid, of_slices in zip(jets.grids, self._mends, strict=True):
            if of_slices.any():
                mends += of_slices[slices_of(grid)]
        return _KEPT.take(mends, mode="clip")

    def _fit_shape(self, copies: Placed, normal: np.ndarray, noise: np.ndarray, weights: np.ndarray) -> None:
        standard = self._standard(copies, normal, noise)
        self._standard_scale = NormalScale.fit(standard, weights)
        surprise, self._hazards = _as_surprise(self._standard_scale(standard)), []
        for grid in range(len(copies.grids)):
            self._hazards.append(Hazards.fit(copies, grid, surprise, weights))
            if grid < len(copies.grids) - 1:
                surprise = self._hazards[-1](copies, surprise)

    def _standard(self, jets: Placed, normal: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The residuals in units of their spread, with noise in place of whatever cannot be trusted."""
        spread, real = self._spread(jets), self._real_at(jets)
        kept = real * self._unmended(jets) / np.sqrt(1 + (self._trend.guessed(jets) / spread) ** 2)
        kept[kept > 1 - 1e-9] = 1
        return kept * (normal - self._trend(jets)) / spread + np.sqrt(1 - kept**2) * noise

    def _surprise(self, jets: Placed, normal: np.ndarray, noise: np.ndarray) -> np.ndarray:
        surprise = _as_surprise(self._standard_scale(self._standard(jets, normal, noise)))
        for hazards in self._hazards:
            surprise = hazards(jets, surprise)
        return surprise

    def _fill(
        self, flat: np.ndarray, rows: np.ndarray, scores: np.ndarray, variables: np.ndarray, lots: _Lots
    ) -> None:
        rows = rows[~np.isnan(scores[rows])]
        for start in range(0, len(rows), _CHUNK):
            part = rows[start : start + _CHUNK]
            jets = Placed(self._axes.grids(variables[part]), lots.fold[part], self._folds)
            surprise = self._surprise(jets, self._scale(scores[part], lots.draws[part]), lots.noise[part])
            flat[part] = _quantile(self._last_scale(surprise))


def as_variables(against: Any, n: int, name: str) -> np.ndarray:
    variables = as_floats(against, name).astype(float)
    variables = variables[:, None] if variables.ndim == 1 else variables
    if variables.ndim != 2 or len(variables) != n or not 1 <= variables.shape[1] <= MAX_VARIABLES:
        raise JetlensError(
            f"{name} has the shape {variables.shape}. Give a row for each of the {n:,} jets and a column "
            f"for each of at most {MAX_VARIABLES} variables, as np.column_stack([mass, pt]) does."
        )
    return variables


def _without_copies(
    chosen: np.ndarray, scores: np.ndarray, events: np.ndarray, variables: np.ndarray
) -> np.ndarray:
    """Rows of the chosen jets, to compare with their neighbours. Copies would pass for a lack of scatter."""
    rows = np.flatnonzero(chosen)
    for values in (scores, events):
        distinct = rows[np.unique(_originals(values[rows], variables[rows]), return_index=True)[1]]
        # Jets whose score and variables take only a few values are alike without being copies.
        rows = distinct if len(distinct) >= MIN_BACKGROUND else rows
    return rows


def _originals(values: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """A number for each jet, which those with the same value and variables share."""
    table = pd.DataFrame(variables).assign(value=values)
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def _creeping(normal: np.ndarray) -> np.ndarray:
    """Far out, the scale only creeps on, which keeps the order of quantiles within double precision."""
    far = np.flatnonzero(np.abs(normal) > 5)
    normal[far] = np.sign(normal[far]) * (6.5 - 1.5 / (1 + (np.abs(normal[far]) - 5) / 1.5))
    return normal


def _as_surprise(normal: np.ndarray) -> np.ndarray:
    return -log_ndtr(-_creeping(normal))


def _quantile(normal: np.ndarray) -> np.ndarray:
    return ndtr(_creeping(normal))


def _why_not_flat(uneven: Unevenness, n_grids: int) -> str:
    variable = (
        "the variable" if n_grids == 1 else f"variable {uneven.grid}" if uneven.grid else "the variables"
    )
    return (
        f"The score follows {variable} too sharply to be made flat: a cut that should keep "
        f"{100 * uneven.efficiency:g}% of the background keeps {100 * uneven.kept:.2g}% in one range. Use "
        "fewer variables, or leave out the range in which the score jumps."
    )
