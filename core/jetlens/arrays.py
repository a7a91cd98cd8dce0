"""The one door through which a user's per-jet arrays enter jetlens.

Lists, NumPy, pandas, Awkward, Arrow, Polars, xarray and torch are all read here, by two rules.

A gap stays a gap. A masked value, None, an Arrow null, `pd.NA` and NaN all say that a jet has no value.
A missing score becomes NaN, and a missing label, weight or mask entry is refused.

A pandas index is followed or refused, so that no value lands on another jet. Call `in_row_order` or
`aligned` first, because the `as_...` functions go by position.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError

_BY_POSITION = "If the order is already right, pass its .to_numpy()."


def in_row_order(values: Any, rows: int | np.ndarray | pd.Index, name: str) -> Any:
    """Put a Series or DataFrame in the order of an atlas's rows. Values with no index are left alone.

    `rows` is the number of jets in the atlas, or the row numbers that the values are for.

    >>> in_row_order(pd.Series([20, 0, 10], index=[2, 0, 1]), 3, "mass").tolist()
    [0, 10, 20]
    """
    if isinstance(values, Mapping):
        return {key: in_row_order(column, rows, str(key)) for key, column in values.items()}
    values = _xarray_as_pandas(values)
    wanted = pd.RangeIndex(rows) if isinstance(rows, int | np.integer) else pd.Index(rows)
    if not _has_index(values) or values.index.equals(wanted):
        return values
    if len(values) != len(wanted):
        raise JetlensError(f"{name} has {len(values):,} rows, but there are {len(wanted):,} jets.")
    # An index of event numbers can hold the same integers as the rows, and mean something else.
    order = _order(values.index, wanted) if values.index.names in ([None], ["row"], ["index"]) else None
    if order is None:
        raise JetlensError(
            f"The pandas index of {name} is not the jets' row numbers, so its values cannot be matched to "
            f"jets. Index it as atlas.to_pandas() does. {_BY_POSITION}"
        )
    return values.iloc[order]


def returned_in_order(values: Any, rows: int | pd.Index, name: str) -> Any:
    """What a user's function returned for a table of these rows, put in the order of that table.

    A Series made from a plain array counts from 0 whatever the rows were, and so goes by position.

    >>> returned_in_order(pd.Series([8, 7], index=[8, 7]), pd.Index([7, 8]), "score").tolist()
    [7, 8]
    """
    if (
        _has_index(values)
        and values.index.names == [None]
        and values.index.equals(pd.RangeIndex(len(values)))
    ):
        return values
    return in_row_order(values, rows, name)


def aligned(**arguments: Any) -> tuple[Any, ...]:
    """The arguments of one call, with those that have a pandas index put in the order of the first.

    An argument with no index goes by position. That is safe only while all the indexes agree.

    >>> scores, labels = aligned(scores=pd.Series([5, 7], ["a", "b"]), labels=pd.Series([1, 0], ["b", "a"]))
    >>> labels.tolist()
    [0, 1]
    """
    given = {name: _xarray_as_pandas(values) for name, values in arguments.items()}
    indexed = [name for name, values in given.items() if _has_index(values)]
    plain = [name for name, values in given.items() if values is not None and name not in indexed]
    for name in indexed[1:]:
        index, wanted = given[name].index, given[indexed[0]].index
        if index.equals(wanted):
            continue
        order = _order(index, wanted)
        if order is None or (None not in (*index.names, *wanted.names) and index.names != wanted.names):
            raise JetlensError(
                f"{indexed[0]} and {name} have different pandas indexes, so they may describe different "
                f"jets. Give them the same index. {_BY_POSITION}"
            )
        if plain:
            raise JetlensError(
                f"The pandas indexes of {indexed[0]} and {name} are in different orders, and {plain[0]} has "
                "no index to say which it follows. Put them all in one order."
            )
        given[name] = given[name].iloc[order]
    return tuple(given.values())


def as_scores(values: Any, name: str = "scores", n: int | None = None) -> np.ndarray:
    """One float for each jet, with NaN for a gap.

    Single precision stays single, so that a cut means what `values >= cut` means in NumPy.

    >>> as_scores([[0.5], [None]])
    array([0.5, nan])
    """
    return _floats(*_one_per_jet(values, name, n), name)


def as_floats(values: Any, name: str) -> np.ndarray:
    """Floats of any shape, such as map points or a table of features, with NaN for a gap."""
    return _floats(*_read(values, name), name)


def as_padded(values: Any, name: str) -> np.ndarray:
    """Particles along the last axis but one. One whose first value is masked or None is padding, all zeros.

    Any other gap becomes NaN.

    >>> as_padded([[5, 0.1, None], [None, None, None]], "cloud")
    array([[5. , 0.1, nan],
           [0. , 0. , 0. ]])
    """
    data, gaps = _read(values, name)
    floats = _floats(data, gaps, name)
    if not (gaps.any() and gaps.ndim):
        return floats
    # NaN is a failed calculation, and not a way to pad.
    return np.where(gaps[..., :1] & ~_is_nan(values, data)[..., :1], 0, floats)


def as_weights(values: Any, n: int, name: str = "weights") -> np.ndarray:
    """One finite weight for each of n jets. None gives every jet a weight of 1."""
    if values is None:
        return np.broadcast_to(1.0, n)
    weights = as_scores(values, name, n)
    _refuse_gaps(np.isnan(weights), name)
    if not np.isfinite(weights).all():
        raise JetlensError(f"{name} must be {n:,} finite numbers, one per jet.")
    return weights


def as_booleans(values: Any, name: str, n: int | None = None) -> np.ndarray:
    """True or false for each jet, as labels and masks are. 1 and 0 serve too."""
    data, gaps = _one_per_jet(values, name, n)
    _refuse_gaps(gaps, name)
    if data.dtype != bool and (data.dtype.kind not in "iufO" or not ((data == 0) | (data == 1)).all()):
        raise JetlensError(f"{name} must be true or false (1 or 0). Leave out the jets that are neither.")
    return data.astype(bool, copy=False)


def as_column(values: Any, name: str, n: int | None = None) -> pd.Series:
    """One value of any type for each jet, as a Series with the default index.

    Integers and booleans with gaps get pandas' nullable types, so ids stay exact. Bytes become text.

    >>> as_column([2**60 + 1, None], "event").tolist()
    [1152921504606846977, <NA>]
    """
    data, gaps = _one_per_jet(values, name, n)
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        categories = pd.Categorical(values)
        return pd.Series(categories.rename_categories(as_column(categories.categories, name).tolist()))
    if data.dtype.kind == "f":
        return pd.Series(np.where(gaps, np.nan, data))
    if data.dtype.kind in "iub" and not gaps.any():
        return pd.Series(data)
    if data.dtype.kind in "mM":
        return pd.Series(data).mask(gaps)
    try:
        items = [item.decode() if isinstance(item, bytes) else item for item in data[~gaps].tolist()]
    except UnicodeDecodeError:
        raise JetlensError(f"{name} holds bytes that are not UTF-8 text. Decode them first.") from None
    present = pd.Series(items)
    if gaps.any() and present.dtype.kind in "iub":
        present = present.convert_dtypes()
    return present.set_axis(np.flatnonzero(~gaps)).reindex(pd.RangeIndex(len(data)))


def as_groups(values: Any, name: str, n: int | None = None) -> np.ndarray:
    """Number the distinct ids from 0, in order of appearance, to tell which jets share an event.

    A DataFrame or a two-dimensional array holds one part of the id in each column, such as run and event.

    >>> as_groups(pd.DataFrame({"run": [1, 1, 2], "event": ["a", "a", "a"]}), "events")
    array([0, 0, 1])
    """
    if isinstance(values, pd.DataFrame):
        parts = [part for _, part in values.items()]
    else:
        data, gaps = _read(values, name)
        parts = list(np.ma.array(data, mask=gaps).T) if data.ndim == 2 else [values]
    if not parts:
        raise JetlensError(f"{name} has no columns. Give one id per jet.")
    groups = None
    for part in parts:
        codes = id_codes(as_column(part, name, n))
        _refuse_gaps(codes < 0, name)
        groups = codes if groups is None else id_codes(groups * (codes.max(initial=0) + 1) + codes)
    return np.asarray(groups)


def id_codes(ids: Any, gaps_count: bool = False) -> np.ndarray:
    """The codes of `pd.factorize`. Whole numbers that never fall, as most ids are, need no hashing for that.

    A missing id gets -1, unless `gaps_count` as one more id.

    >>> id_codes(np.array([4, 4, 9])).tolist(), id_codes(np.array([9, 4, 9])).tolist()
    ([0, 0, 1], [0, 1, 0])
    """
    if isinstance(ids.dtype, np.dtype) and ids.dtype.kind in "iu" and len(ids):
        values = np.asarray(ids)
        if (values[1:] >= values[:-1]).all():
            return np.append(0, np.cumsum(values[1:] != values[:-1]))
    return pd.factorize(ids, use_na_sentinel=not gaps_count)[0]


def _has_index(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


def _is_nan(values: Any, data: np.ndarray) -> np.ndarray:
    """Where a NaN stands that no mask hides."""
    nan = np.vectorize(lambda item: isinstance(item, float) and item != item, [bool])
    return (nan(data) if data.dtype == object else data != data) & ~np.ma.getmaskarray(_to_numpy(values))


def _library(values: Any) -> set[str]:
    """The packages that define the type and its bases, so that none has to be imported to recognise it."""
    return {base.__module__.partition(".")[0] for base in type(values).__mro__}


def _xarray_as_pandas(values: Any) -> Any:
    indexed = "xarray" in _library(values) and values.ndim in (1, 2) and values.dims[0] in values.indexes
    return values.to_pandas() if indexed else values


def _order(index: pd.Index, wanted: pd.Index) -> np.ndarray | None:
    """Where each wanted label stands in the index, or None unless one is a reordering of the other."""
    if len(index) != len(wanted) or index.nlevels != wanted.nlevels:
        return None
    if not (index.is_unique and wanted.is_unique):
        return None
    order = index.get_indexer(wanted)
    return order if (order >= 0).all() else None


def _read(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The values as a NumPy array, and where the gaps are. What lies under a gap means nothing."""
    try:
        array = _to_numpy(values)
    except (ValueError, TypeError) as error:
        raise JetlensError(f"{name} is not a regular array. Give each jet as many values.") from error
    if array.dtype.names:
        raise JetlensError(f"{name} has the fields {', '.join(array.dtype.names)}. Choose one of them.")
    data = np.asarray(np.ma.getdata(array))
    return data, np.ma.getmaskarray(array) | pd.isna(data)


def _to_numpy(values: Any) -> np.ndarray:
    library = _library(values)
    if "torch" in library:
        tensor = values.detach().cpu()
        # NumPy has no bfloat16.
        return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
    if "polars" in library:
        return _to_numpy(values.to_arrow())
    if "pyarrow" in library and hasattr(values, "columns"):
        return np.ma.column_stack([_to_numpy(column) for column in values.columns])
    if library & {"awkward", "pyarrow"}:
        import awkward as ak

        return ak.to_numpy(ak.from_arrow(values) if "pyarrow" in library else values, allow_missing=True)
    if isinstance(values, pd.DataFrame) and values.shape[1]:
        return np.ma.column_stack([_to_numpy(column) for _, column in values.items()])
    if "pandas" in library and not isinstance(dtype := getattr(values, "dtype", None), np.dtype | None):
        plain = getattr(dtype, "numpy_dtype", np.dtype(object))
        if plain.kind in "iufb":
            return np.ma.array(values.to_numpy(plain, na_value=plain.type(0)), mask=np.asarray(values.isna()))
        return np.asarray(values.astype(object))
    if isinstance(values, list | tuple):
        types = set(map(type, values))
        if any(issubclass(each, np.ma.MaskedArray) for each in types):
            return np.ma.stack([np.ma.asarray(item) for item in values])
        if len(types) > 1 or (types == {int} and max(values) >= 2**63):
            # NumPy would turn NaN among text into "nan", and round large ids.
            return np.asarray(values, object)
    return np.asanyarray(values)


def _one_per_jet(values: Any, name: str, n: int | None) -> tuple[np.ndarray, np.ndarray]:
    data, gaps = _read(values, name)
    if data.ndim == 2 and data.shape[1] == 1:
        data, gaps = data[:, 0], gaps[:, 0]
    if data.ndim != 1:
        raise JetlensError(f"{name} has shape {data.shape}. Give one value per jet.")
    if n is not None and len(data) != n:
        raise JetlensError(f"{name} has {len(data):,} values, but there are {n:,} jets. Give one per jet.")
    return data, gaps


def _floats(data: np.ndarray, gaps: np.ndarray, name: str) -> np.ndarray:
    refusal = JetlensError(f"{name} must be real numbers, one or one row of them per jet.")
    if data.dtype.kind in "cmM":
        raise refusal
    if gaps.any():
        data = np.where(gaps, np.nan, data.astype(object) if data.dtype.kind in "SUT" else data)
    try:
        return data if data.dtype == np.float32 else np.asarray(data, np.float64)
    except (ValueError, TypeError):
        raise refusal from None


def _refuse_gaps(gaps: np.ndarray, name: str) -> None:
    if gaps.any():
        raise JetlensError(
            f"{name} is missing (masked, None or NaN) for {gaps.sum():,} of {len(gaps):,} jets, first at "
            f"position {gaps.argmax():,}. Fill the gaps, or leave those jets out."
        )
