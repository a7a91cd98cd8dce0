"""Matching a user's row numbers, masks and pandas indexes to the rows of an atlas.

An index normally holds the atlas's row numbers. But an atlas may have been built from a table with an index
of its own, such as one left by a shuffle or a filter. The manifest then keeps a digest of that index, so
that more columns of the same table are recognised.
"""

import hashlib
import warnings
from typing import Any

import numpy as np
import pandas as pd

from jetlens import arrays
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.store.manifest import Manifest


def index_record(index: pd.Index) -> dict[str, Any]:
    """What the manifest's provenance keeps of the index of the table that an atlas is built from."""
    rows = pd.RangeIndex(len(index))
    if index.equals(rows):
        return {}
    return {
        "index": _digest(index),
        "shuffled": index.dtype.kind in "iu" and index.sort_values().equals(rows),
    }


def warn_if_unshuffled(manifest: Manifest, values: Any, name: str) -> None:
    """A column of a table from before its shuffle has the same index as one of the atlas built after it."""
    has_index = isinstance(values, pd.Series | pd.DataFrame)
    if has_index and manifest.provenance.shuffled and not index_record(values.index):
        message = (
            f"The atlas was built from a shuffled table. The index of {name} counts up from 0, so it is "
            "taken to be in the atlas's order, which is wrong for a column of the table from before the "
            "shuffle. If the order is right, pass its .to_numpy()."
        )
        warnings.warn(message, JetlensWarning, stacklevel=5)


def is_input_index(manifest: Manifest, index: pd.Index) -> bool:
    """Whether this is the index of the table that the atlas was built from, in the same order."""
    return manifest.provenance.index == _digest(index)


def in_row_order(manifest: Manifest, values: Any, name: str) -> Any:
    if manifest.provenance.index and isinstance(values, pd.Series | pd.DataFrame):
        if is_input_index(manifest, values.index):
            return values.reset_index(drop=True)
        if index_record(values.index):
            raise JetlensError(
                f"The atlas was built from a table with a pandas index of its own, so the index of {name} "
                "may hold either that or the atlas's row numbers. Keep it in the order of that table or "
                "of atlas.to_pandas()."
            )
    warn_if_unshuffled(manifest, values, name)
    return arrays.in_row_order(values, manifest.n_jets, name)


def row_numbers(manifest: Manifest, rows: Any, holder: str) -> np.ndarray:
    n_jets = manifest.n_jets
    if rows is None or isinstance(rows, slice):
        return np.arange(*(rows or slice(None)).indices(n_jets))
    if type(rows) is not np.ndarray or rows.dtype == object:
        column = arrays.as_column([rows] if np.isscalar(rows) else rows, "rows")
        if column.dtype.kind == "b" and len(column) == n_jets:
            return np.flatnonzero(arrays.as_booleans(in_row_order(manifest, rows, "the mask"), "The mask"))
        if column.hasnans:
            raise JetlensError("Some of the rows are missing (masked, None or NaN). Leave those out.")
    given = np.atleast_1d(np.asarray(rows))
    if given.dtype == bool and given.shape == (n_jets,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise JetlensError(
            f"Rows must be whole numbers, or a mask of {n_jets:,} booleans, "
            f"not {given.dtype} values of shape {given.shape}."
        )
    outside = given[(given < -n_jets) | (given >= n_jets)]
    if outside.size:
        raise JetlensError(f"There is no row {outside[0]}: {holder} has {n_jets:,} jets.")
    return given.astype(np.int64) % n_jets


def _digest(index: pd.Index) -> str:
    return hashlib.sha256(pd.util.hash_pandas_object(index).to_numpy().tobytes()).hexdigest()[:32]
