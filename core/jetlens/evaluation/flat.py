"""Scores whose background efficiency is flat in the mass, or in any other variables, at every threshold.

A jet's flat score is its quantile among background jets like it. That is found in three steps. The score
and the variables are put on a normal scale, so that their units and tails do not matter. The background's
trend and spread are divided out. What dependence remains is removed by the distribution of the residual
around each knot of a grid. Every step is linear between the knots, so there are no bin edges.
"""

import itertools
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import ndtr, ndtri

from jetlens.arrays import aligned, as_booleans, as_floats, as_groups, as_scores, as_weights
from jetlens.errors import JetlensError

MAX_VARIABLES = 4
MIN_BACKGROUND = 100
# The outermost knots leave this many background jets beyond them.
_BEYOND = 20
# How many jets it takes to bend the trend or the spread at a knot.
_STIFFNESS = 30.0
# A score that scatters less than this at fixed variables, in standard deviations, is a function of them.
_LEAST_SCATTER = 0.02
# The residuals, in standard deviations, at which each knot tabulates its distribution.
_LEVELS = np.linspace(-6, 6, 121)
# Each knot has this many imaginary jets from the whole background, which carry its tail on past its own.
_BORROWED = 3.0


def decorrelate(
    scores: ArrayLike,
    against: ArrayLike,
    is_background: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    events: Any = None,
    folds: int = 5,
    random_state: int | None = 0,
) -> np.ndarray:
    """Scores on which any cut keeps the same share of the background at every value of `against`.

    `against` is one variable, such as the mass, or a table with a column for each of up to four. The result
    lies between 0 and 1, and `result >= 0.9` keeps 10% of the background's weight. Among jets with the same
    variables the order of the scores is kept.

    The jets are dealt into `folds`, and each is transformed by a fit to the background of the other folds.
    Give `events`, an id for each jet, to keep the jets of an event together. A jet whose score or variable
    is NaN gets NaN. Tied scores are put in random order, since no cut on them could be flat, and a score
    that is only a function of `against` becomes a random one.

    >>> rng = np.random.default_rng(1)
    >>> mass = rng.exponential(100, 20_000)
    >>> flat = decorrelate(mass + rng.normal(0, 50, 20_000), mass, np.ones(20_000, bool))
    >>> [round(float(np.mean(flat[part] >= 0.9)), 1) for part in (mass < 30, mass > 200)]
    [0.1, 0.1]
    """
    scores, against, is_background, weights, events = aligned(
        scores=scores, against=against, is_background=is_background, weights=weights, events=events
    )
    values = as_scores(scores).astype(float)
    n = len(values)
    variables, weight = as_variables(against, n, "against"), as_weights(weights, n).astype(float)
    known = np.isfinite(variables).all(axis=1)
    background = as_booleans(is_background, "is_background", n) & known & (weight != 0)
    groups = np.arange(n) if events is None else as_groups(events, "events", n)
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise JetlensError(f"folds must be a whole number of at least 2, not {folds!r}.")
    n_events = len(pd.unique(groups[background & ~np.isnan(values)]))
    if n_events < max(MIN_BACKGROUND, folds):
        raise JetlensError(
            f"Decorrelation needs at least {max(MIN_BACKGROUND, folds)} background events with a score and "
            f"a value for every variable, and there are {n_events}."
        )

    # Entropy of its own, lest a user's scores or sample come from the same stream of random numbers.
    rng = np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(0xF1A7,)))
    fold_of = (rng.permutation(groups.max() + 1) % folds)[groups][known]
    background, weight = background[known], weight[known]
    # Background with no score fails every cut, which the efficiency has to allow for.
    ranked = np.where(np.isnan(values), -np.inf, values)[known]
    score = _normal_scale(ranked, ranked[background], rng.random(len(ranked)))
    position = np.column_stack([_normal_scale(each, each[background]) for each in variables[known].T])
    noise, flat = rng.standard_normal(len(score)), np.empty(len(score))
    for fold in range(folds):
        held = fold_of == fold
        fitted = background & ~held
        if not weight[fitted].sum() > 0:
            raise JetlensError("The background jets' weights do not add up to more than zero in every fold.")
        rows = np.concatenate([np.flatnonzero(fitted), np.flatnonzero(held)])
        flat[held] = _flatten(score[rows], position[rows], noise[rows], weight[fitted])

    # The noise of the fits widens the tails a little. One last step, the same for all jets, takes that out.
    rows = np.concatenate([np.flatnonzero(background), np.arange(len(flat))])
    above = _share_above(
        _normal_scale(flat, flat[background])[rows], np.zeros((len(rows), 1)), weight[background]
    )
    result = np.full(n, np.nan)
    result[known] = 1 - above[-len(flat) :]
    return np.where(np.isnan(values), np.nan, result)


def as_variables(against: Any, n: int, name: str) -> np.ndarray:
    variables = as_floats(against, name).astype(float)
    variables = variables[:, None] if variables.ndim == 1 else variables
    if variables.ndim != 2 or len(variables) != n or not 1 <= variables.shape[1] <= MAX_VARIABLES:
        raise JetlensError(
            f"{name} has the shape {variables.shape}. Give a row for each of the {n:,} jets and a column "
            f"for each of at most {MAX_VARIABLES} variables, as np.column_stack([mass, pt]) does."
        )
    return variables


def _flatten(score: np.ndarray, position: np.ndarray, noise: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit the first jets, one for each weight, and return the others' flat scores on a normal scale."""
    n = len(weights)
    residual = _residual(score, position, noise, n)
    # Knots that are even on the normal scale serve the tails. Each variable then gets knots of its own that
    # are even in quantile, and so closer where most of the jets are.
    for variables in [position, *(6 * ndtr(position.T[:, :, None]) - 3)]:
        residual = -ndtri(_share_above(_normal_scale(residual, residual[:n]), variables, weights))
    return residual[n:]


def _normal_scale(values: np.ndarray, sample: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
    """A rising function of the values that makes the sample normal. Uniform `draws` spread out its ties."""
    # This tames infinities, and changes no order.
    values, sample = np.arcsinh(values).clip(-1e3, 1e3), np.arcsinh(sample).clip(-1e3, 1e3)
    distinct, counts = np.unique(sample, return_counts=True)
    last = np.cumsum(counts, dtype=float)
    first = last - counts + 1
    right = np.searchsorted(distinct, values).clip(0, len(distinct) - 1)
    left = np.maximum(right - 1, 0)
    gap = distinct[right] - distinct[left]
    along = ((values - distinct[left]) / np.where(gap > 0, gap, np.inf)).clip(0, 1)
    ranks = np.where(values < distinct[0], 1, last[left] + along * (first[right] - last[left]))
    tied = first[right] + (0.5 if draws is None else draws) * (counts[right] - 1)
    ranks = np.where(values == distinct[right], tied, np.where(values > distinct[-1], last[-1], ranks))
    normal = ndtri(ranks / (len(sample) + 1))
    # Past the sample's ends the scale goes on ever more slowly, so that no order is lost.
    reach = min(_BEYOND, len(distinct) - 1)
    for sign, end, inner in ((1, distinct[-1], distinct[-1 - reach]), (-1, distinct[0], distinct[reach])):
        past = sign * (values - end) > 0
        normal[past] += sign * np.log1p(np.abs(values[past] - end) / max(abs(end - inner), 1e-300))
    return normal


class _Knots:
    """A grid over the variables, as fine as `count` jets allow."""

    def __init__(self, count: float, n_variables: int, fineness: float = 1):
        self.n_variables = n_variables
        self.side = int(
            np.clip(fineness * count ** (1 / (n_variables + 2)), 3, min(256, 4096 ** (1 / n_variables)))
        )
        self.reach = -ndtri(min(_BEYOND / count, 0.1))

    def shares(self, position: np.ndarray, extend: bool = False) -> sparse.csr_array:
        """(jets, knots): what each knot counts for a jet. Past the grid, hold its edge or `extend` it."""
        steps = (position + self.reach) / (2 * self.reach) * (self.side - 1)
        cell = np.floor(steps).clip(0, self.side - 2).astype(np.intp)
        along = steps - cell if extend else (steps - cell).clip(0, 1)
        corners = np.array(list(itertools.product([0, 1], repeat=self.n_variables)))
        shares = np.where(corners, along[:, None], 1 - along[:, None]).prod(axis=2)
        knots = (cell[:, None] + corners) @ self.side ** np.arange(self.n_variables)
        starts = np.arange(len(position) + 1) * len(corners)
        shape = len(position), self.side**self.n_variables
        return sparse.csr_array((shares.ravel(), knots.ravel(), starts), shape)

    def smooth(self, shares: sparse.csr_array, values: np.ndarray) -> np.ndarray:
        """The least-squares fit to the values of the first jets, for all jets. Bends are penalised."""
        bends = sparse.csr_array(np.diff(np.eye(self.side), 2, axis=0))
        penalty = reduce(sparse.kronsum, [bends.T @ bends] * self.n_variables)
        fitted = shares[: len(values)]
        normal = fitted.T @ fitted + _STIFFNESS * penalty + 1e-6 * sparse.eye_array(shares.shape[1])
        return shares @ splu(sparse.csc_array(normal)).solve(fitted.T @ values)


def _residual(score: np.ndarray, position: np.ndarray, noise: np.ndarray, n: int) -> np.ndarray:
    """The score's distance from the trend of the first n jets, in units of their spread."""
    # A mean needs fewer jets than a whole distribution, so it can have twice the knots.
    knots = _Knots(n, position.shape[1], 2 ** (1 / position.shape[1]))
    residual = score - knots.smooth(knots.shares(position, extend=True), score[:n])
    shares = knots.shares(position)

    def typical(distances: np.ndarray) -> np.ndarray:
        return np.exp(knots.smooth(shares, np.log(distances + distances.mean() / 10 + 1e-9)))

    spread = scatter = typical(np.abs(residual[:n]))
    # All that is left of a mere function of the variables is the ripples of the fit, which are not flat.
    # Neighbours then have the same residual, and noise takes its place.
    for variable in position[:n].T:
        order, steps = np.lexsort([noise[:n], variable]), np.empty(n)
        steps[order] = np.abs(np.diff(residual[order], prepend=residual[order[1]]))
        scatter = np.minimum(scatter, typical(steps))
    real = np.minimum(scatter / _LEAST_SCATTER, 1) ** 2
    return real * residual / spread + np.sqrt(1 - real**2) * noise


def _share_above(residual: np.ndarray, position: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each jet, the share of the weight near its position that has a higher residual."""
    n = len(weights)
    count = max(weights.sum() ** 2 / np.square(weights).sum(), n / 10)
    shares = _Knots(count, position.shape[1]).shares(position)
    steps = (residual - _LEVELS[0]) / (_LEVELS[1] - _LEVELS[0])
    level = np.floor(steps).clip(0, len(_LEVELS) - 2).astype(np.intp)
    at_level = sparse.csr_array((weights, level[:n], np.arange(n + 1)), (n, len(_LEVELS)))
    fitted = shares[:n].T
    above = np.cumsum((fitted @ at_level).toarray()[:, ::-1], axis=1)[:, ::-1]
    above = np.minimum.accumulate(above.clip(0), axis=1)

    # The table is built from the chance to outlast each level, which is where the borrowed jets enter.
    typical = np.square(weights).mean() / np.abs(weights).mean()
    jet = (fitted @ np.square(weights) + typical**2 / 1e6) / (fitted @ np.abs(weights) + typical / 1e6)
    borrowed, normal = _BORROWED * jet[:, None], ndtr(-_LEVELS)
    outlast = (above[:, 1:] + borrowed * normal[1:] / normal[:-1]) / (above[:, :-1] + borrowed)
    table = np.cumprod(np.column_stack([np.full(len(above), normal[0]), outlast]), axis=1)

    knots, parts = shares.indices.reshape(len(level), -1), shares.data.reshape(len(level), -1)
    start, end = ((parts * table[knots, level[:, None] + side]).sum(axis=1) for side in (0, 1))
    along = steps - level
    share = start + along.clip(0, 1) * (end - start)
    # Past the last levels the share only creeps on, which keeps the order within double precision.
    share = np.where(along < 0, 1 - (1 - start) / (1 - np.minimum(along, 0)), share / np.maximum(along, 1))
    return share.clip(1e-300, 1 - 1e-16)
