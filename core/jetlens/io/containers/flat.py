"""Columns with one value an entry, in one form whatever held them. A gap stays a gap.

Floats have NaN for a gap, integers and booleans pandas' NA, so that ids stay exact, and text has None.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Formats with no missing value leave text empty, and pandas and NumPy spell a missing one out.
_NO_TEXT = ("", "nan")


def flat(values: Any) -> Any:
    """A one-dimensional Awkward, Arrow, NumPy or pandas array as a NumPy or pandas one.

    >>> import awkward as ak
    >>> flat(np.array([b"QCD", b"nan"])).tolist(), flat(ak.Array([2**62 + 1, None])).tolist()
    (['QCD', None], [4611686018427387905, <NA>])
    """
    if any(kind.__module__.startswith("awkward") for kind in type(values).__mro__):
        import awkward as ak  # it is slow to import, and looking at an atlas does without it

        values = ak.to_arrow(ak.to_packed(values), extensionarray=False)
    if isinstance(values, pa.Array):
        values = _from_arrow(values)
    if values.dtype.kind not in "OSU":
        return values
    codes, found = pd.factorize(np.asarray(values, object))
    names = [each.decode() if isinstance(each, bytes) else each for each in found]
    return np.array([*(None if name in _NO_TEXT else name for name in names), None], object)[codes]


def with_gaps(values: np.ndarray, gaps: np.ndarray) -> Any:
    """The values, without those of the entries that `gaps` marks."""
    if values.ndim == 1:
        return flat(pa.array(values, mask=gaps))
    values = values.astype(np.float64 if values.dtype.kind in "biu" else values.dtype)
    values[gaps] = np.nan
    return values


def _from_arrow(column: pa.Array) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    if column.null_count and pa.types.is_integer(column.type):
        exact = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: exact).array
    if column.null_count and pa.types.is_boolean(column.type):
        return column.to_pandas(types_mapper=lambda _: pd.BooleanDtype()).array
    return column.to_numpy(zero_copy_only=False)
