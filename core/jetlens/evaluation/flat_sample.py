"""The jets on which scores are made flat: all of a fit that does not depend on the score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jetlens.arrays import as_booleans, as_floats, as_groups, as_weights
from jetlens.errors import JetlensError
from jetlens.evaluation.flat_steps import Placed, TrendFitter
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.knots import Axes

MAX_VARIABLES = 4
MAX_FOLDS = 20
# Of more background than this, a random part is fitted.
MOST_FITTED = 2_000_000
# A jet is fitted once for every fold but its own. By default there are only as many folds as this allows.
_FITTED_COPIES = 300_000
_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False)
class Lots:
    """What chance has dealt to each jet: a fold, a uniform draw that orders ties, and normal noise."""

    fold: np.ndarray
    draws: np.ndarray
    noise: np.ndarray

    @classmethod
    def drawn(cls, events: np.ndarray | int, folds: int, rng: np.random.Generator) -> "Lots":
        fold = deal_folds(events, folds, rng)
        return cls(fold, rng.random(len(fold)), rng.standard_normal(len(fold), np.float32))

    def __getitem__(self, rows: np.ndarray) -> "Lots":
        return Lots(self.fold[rows], self.draws[rows], self.noise[rows])


# Some rows, their places on the grids, and their lots.
Chunk = tuple[np.ndarray, Placed, Lots]


class FlatSample:
    """`n` jets, with the other arguments of `decorrelate`. Any number of scores can be fitted on them."""

    def __init__(
        self,
        n: int,
        against: Any,
        is_background: Any,
        weights: Any = None,
        events: Any = None,
        folds: int | None = None,
        random_state: int | None = 0,
    ):
        self.variables, self._weights = as_variables(against, n, "against"), as_weights(weights, n)
        self._known = np.logical_and.reduce([np.isfinite(column) for column in self.variables.T])
        self.background = as_booleans(is_background, "is_background", n) & self._known & (self._weights != 0)
        self.events = np.arange(n) if events is None else as_groups(events, "events", n)
        if folds is None:
            folds = int(np.clip(1 + _FITTED_COPIES // max(self.background.sum(), 1), 2, 5))
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= MAX_FOLDS:
            raise JetlensError(
                f"folds must be a whole number, at least 2 and at most {MAX_FOLDS}, not {folds!r}."
            )

        # Entropy of its own, lest a user's scores or sample come from the same stream of random numbers.
        rng = np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(0xF1A7,)))
        self.folds, self.lots = int(folds), Lots.drawn(n if events is None else self.events, folds, rng)
        self.seed_of_others = int(rng.integers(2**62))
        self.fitted = np.flatnonzero(self.background)
        if len(self.fitted) > MOST_FITTED:
            self.fitted = np.sort(rng.choice(self.fitted, MOST_FITTED, replace=False))

    @cached_property
    def fitted_jets(self) -> "FittedJets":
        weights, lots = self._weights[self.fitted].astype(float), self.lots[self.fitted]
        by_fold = np.bincount(lots.fold, weights, self.folds)
        if not (by_fold.sum() - by_fold > 0).all():
            raise JetlensError("The background jets' weights do not add up to more than zero in every fold.")
        relative = weights / np.abs(weights).mean()
        return FittedJets(self.variables[self.fitted], relative, self.events[self.fitted], lots, self.folds)

    def others(self) -> Iterator[Chunk]:
        """The jets with all the variables that are not fitted. Unless many, they are placed only once."""
        return iter(self._kept_others) if len(self.events) <= MOST_FITTED else self._placed_others()

    @cached_property
    def _kept_others(self) -> list[Chunk]:
        return list(self._placed_others())

    def _placed_others(self) -> Iterator[Chunk]:
        others = self._known.copy()
        others[self.fitted] = False
        return in_chunks(np.flatnonzero(others), self.variables, self.lots, self.fitted_jets.axes, self.folds)


class FittedJets:
    """The background on its grids. `copies` has each jet, from `rows`, once for every fold but its own."""

    def __init__(
        self, variables: np.ndarray, weights: np.ndarray, events: np.ndarray, lots: Lots, folds: int
    ):
        self.variables, self.weights, self.events, self.lots = variables, weights, events, lots
        self.sizes = np.abs(weights)
        self.axes = Axes.fit(variables)
        self.placed = Placed(self.axes.grids(variables), lots.fold, folds)
        self.rows, self.copies = self.placed.for_fitting()
        self.trends = TrendFitter(self.placed, self.sizes, self.axes.knots)

    def size_with_copies(self, values: np.ndarray) -> np.ndarray:
        """For each jet, the weight of all those that have its value and its variables."""
        alike = originals(values, self.variables)
        return np.bincount(alike, self.sizes)[alike]

    @cached_property
    def size_in_event(self) -> np.ndarray:
        return self.size_with_copies(self.events)


def in_chunks(rows: np.ndarray, variables: np.ndarray, lots: Lots, axes: Axes, folds: int) -> Iterator[Chunk]:
    for start in range(0, len(rows), _CHUNK):
        part = rows[start : start + _CHUNK]
        yield part, Placed(axes.grids(variables[part]), lots.fold[part], folds), lots[part]


def originals(values: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """A number for each jet, which those with the same value and variables share."""
    table = pd.DataFrame(variables).assign(value=values)
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def as_variables(against: Any, n: int, name: str) -> np.ndarray:
    variables = as_floats(against, name).astype(float)
    variables = variables[:, None] if variables.ndim == 1 else variables
    if variables.ndim != 2 or len(variables) != n or not 1 <= variables.shape[1] <= MAX_VARIABLES:
        raise JetlensError(
            f"{name} has the shape {variables.shape}. Give a row for each of the {n:,} jets and a column "
            f"for each of at most {MAX_VARIABLES} variables, as np.column_stack([mass, pt]) does."
        )
    return variables
