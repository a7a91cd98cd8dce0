"""Checks on the tables of features, with a row for each event, that the resonant methods are given."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from jetlens.errors import JetlensError


class TableEstimator(BaseEstimator):
    """An estimator of (events, features) tables. Columns of a DataFrame are matched by name."""

    _fitted = False

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def _training_table(self, X: ArrayLike, least_rows: int = 2) -> np.ndarray:
        self._fitted = False
        self.__dict__.pop("feature_names_in_", None)
        X = named(X)
        table = as_table(X)
        if len(table) < least_rows:
            raise JetlensError(f"X has {len(table)} rows, and {type(self).__name__} needs {least_rows}.")
        names = column_names(X, table.shape[1])
        for j in np.flatnonzero(table.min(axis=0) == table.max(axis=0)):
            raise JetlensError(f"Feature {names[j]} is constant (always {table[0, j]:g}). Leave it out.")
        if isinstance(X, pd.DataFrame):
            if X.columns.has_duplicates:
                raise JetlensError(
                    f"X has two features named {X.columns[X.columns.duplicated()][0]!r}. Rename one."
                )
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.n_features_in_ = table.shape[1]
        return table

    def _test_table(self, X: ArrayLike, what: str = "X") -> np.ndarray:
        self._require_fitted()
        return self._matching_table(X, what)

    def _matching_table(self, X: Any, what: str) -> np.ndarray:
        X = named(X)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            missing = [name for name in self.feature_names_in_ if name not in X.columns]
            if missing:
                raise JetlensError(f"{what} lacks the features {missing}, which the fit had.")
            X = X[self.feature_names_in_]
        table = as_table(X, what)
        if table.shape[1] != self.n_features_in_:
            hint = " Give one event as [[...]]." if np.ndim(X) == 1 else ""
            raise JetlensError(
                f"{what} has {table.shape[1]} features, but the fit had {self.n_features_in_}.{hint}"
            )
        return table

    def _feature_name(self, index: int) -> str:
        return repr(self.feature_names_in_[index]) if hasattr(self, "feature_names_in_") else str(index)

    def _require_fitted(self) -> None:
        if not self._fitted:
            raise JetlensError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _require_at_least(self, **least: float) -> None:
        """A setting whose limit is an int must be one too."""
        for name, limit in least.items():
            value, is_count = getattr(self, name), isinstance(limit, int)
            if not isinstance(value, Integral if is_count else Real):
                raise JetlensError(
                    f"{name} must be {'an integer' if is_count else 'a number'}, not {value!r}."
                )
            if not float(value) >= limit:
                raise JetlensError(f"{name} must be at least {limit:g}, not {value}.")


def column_names(X: Any, count: int) -> list[str]:
    return [repr(name) for name in (X.columns if isinstance(X, pd.DataFrame) else range(count))]


def named(X: Any, what: str = "X") -> Any:
    """A DataFrame in place of the other tables with named columns, as uproot and h5py give them."""
    if isinstance(X, pd.DataFrame):
        return X
    fields = getattr(X, "fields", None) or getattr(getattr(X, "dtype", None), "names", None)
    if not fields and not isinstance(X, Mapping):
        return X
    try:
        return pd.DataFrame({name: _unmasked(np.asanyarray(X[name])) for name in fields or X})
    except (TypeError, ValueError):
        raise JetlensError(f"Each column of {what} must hold one number for each event.") from None


def _unmasked(values: Any) -> Any:
    return values.astype(np.float64).filled(np.nan) if np.ma.is_masked(values) else values


def as_table(X: Any, what: str = "X") -> np.ndarray:
    """X as finite float64 of shape (events, features). A 1-D array is one feature."""
    X = _unmasked(named(X, what)) if not hasattr(X, "iloc") else X
    if isinstance(X, pd.DataFrame):
        for name, dtype in X.dtypes.items():
            if not pd.api.types.is_numeric_dtype(dtype):
                raise JetlensError(f"Feature {name!r} of {what} is not numeric ({dtype}). Leave it out.")
    try:
        table = X.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise JetlensError(f"{what} must hold numbers: {error}") from None
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or table.shape[1] == 0:
        raise JetlensError(f"{what} must have shape (events, features), not {table.shape}.")
    bad = ~np.isfinite(table)
    for j in np.flatnonzero(bad.any(axis=0)):
        where = f"Feature {column_names(X, table.shape[1])[j]} of {what}" if table.shape[1] > 1 else what
        raise JetlensError(
            f"{where} is not finite (NaN or inf) in {bad[:, j].sum():,} of {len(table):,} rows, first in row "
            f"{bad[:, j].argmax()}. Drop those rows or fill them."
        )
    return table
