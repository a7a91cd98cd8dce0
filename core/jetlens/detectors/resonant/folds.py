"""Training one model for each fold of the events, so that none scores an event that it has seen."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from jetlens.detectors.features import TableEstimator
from jetlens.detectors.resonant.regions import as_masses, refuse_the_mass
from jetlens.errors import JetlensWarning
from jetlens.evaluation.folds import deal_folds

# Copies of one event must share a fold. A row with more copies than this is a value of discrete features,
# so its copies are dealt out at random, or no model that scores it could learn about it.
_COPIES = 10


class CrossFitted(TableEstimator):
    """Fits one model per fold, on the other folds.

    A row given to `fit` is recognised by its values and scored by the model that did not see it. Any other
    row gets the mean of all the models. Equal rows are told apart by their order.

    With `n_folds=1` there is one model, which has seen every row.
    """

    n_folds: int
    random_state: int | None

    def _training_events(self, X: Any, m: Any) -> tuple[np.ndarray, np.ndarray]:
        table = self._training_table(X)
        masses = as_masses(m, len(table))
        refuse_the_mass(table, masses, [self._feature_name(j) for j in range(table.shape[1])])
        return table, masses

    def _fit_folds(self, table: np.ndarray, fit: Callable[[np.ndarray, int], Any]) -> None:
        """Call `fit(mask of the training rows, seed)` for each fold."""
        self._require_at_least(n_folds=1)
        rng = np.random.default_rng(self.random_state)
        keys = _row_keys(table)
        _, which, copies = np.unique(keys, return_inverse=True, return_counts=True)
        self.folds_ = deal_folds(len(copies), self.n_folds, rng)[which]
        common = copies[which] > _COPIES
        self.folds_[common] = rng.integers(self.n_folds, size=common.sum())
        self._remember(keys)
        self.models_ = [
            fit((self.folds_ != fold) | (self.n_folds == 1), int(rng.integers(2**31)))
            for fold in range(self.n_folds)
        ]
        self._fitted = True

    def for_changed(self, X: Any) -> Self:
        """A copy that takes the rows of X for those that were given to `fit`, and so scores them out of fold.

        X  Those rows in their order, with other values in some of the features.

        >>> import jetlens as jl, numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X, m = rng.normal(size=(400, 2)), rng.uniform(3.1, 3.9, 400)
        >>> model = jl.detectors.CWoLa(n_folds=2, random_state=0).fit(X, m)
        >>> model.for_changed(X * [1, 0]).score_samples(X * [1, 0]).shape
        (400,)
        """
        changed = copy.copy(self)
        changed._remember(_row_keys(self._test_table(X)))
        return changed

    def _remember(self, keys: np.ndarray) -> None:
        order = np.argsort(keys, kind="stable")
        self._keys, self._key_folds = keys[order], self.folds_[order]

    def _score_folds(self, table: np.ndarray, score: Callable[[Any, np.ndarray], np.ndarray]) -> np.ndarray:
        """Combine `score(model, mask of the rows)` over the models that may score each row."""
        keys = _row_keys(table)
        first, last = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, side="right")
        seen = last > first
        place = pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()
        at = np.where(seen, first + place % np.maximum(last - first, 1), 0)
        if len(self.models_) == 1 and len(table) and seen.mean() > 0.5:
            message = "With n_folds=1, scores of the training events are not out of fold. Use n_folds=5."
            warnings.warn(message, JetlensWarning, stacklevel=3)
        total = np.zeros(len(table))
        for fold, model in enumerate(self.models_):
            rows = ~seen | (self._key_folds[at] == fold)
            if rows.any():
                total[rows] += score(model, rows)
        return np.where(seen, total, total / len(self.models_))


def _row_keys(table: np.ndarray) -> np.ndarray:
    # In single precision, so that a row is still known after a cast or a trip through a text file.
    with np.errstate(over="ignore"):
        single = table.astype(np.float32) + np.float32(0)
    return pd.util.hash_pandas_object(pd.DataFrame(single), index=False).to_numpy()
