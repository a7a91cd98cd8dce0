"""The one place that reads users' flat tables: scores, embeddings and per-event features."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits
from jetlens.io.containers.base import PICKLED, Container, listing, look_alikes
from jetlens.io.containers.flat import flat
from jetlens.io.containers.opening import opened
from jetlens.io.vocabulary import RESERVED, conventional, is_score, is_weight_list

_ALL_ROWS = 1 << 62
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|(sum|mean|average):?", re.I)


def read_table(
    path: str | Path, columns: Sequence[str] | None = None, tree: str | None = None
) -> pd.DataFrame:
    """A CSV, Parquet, NumPy, HDF5 or flat ROOT file as a DataFrame, whatever the file is called.

    A folder or glob of Parquet parts is one table. `attrs["partitions"]` names the columns by which its
    writer has grouped the rows, which are then no longer in the order that they were given in.

    `columns` are matched in any letter case, and come back spelt as they were asked for. Without them
    every column with one value a row is read, and `sample`, `is_signal`, `weight`, `event`, `jet` and the
    prefix `score_` are put in lower case. Columns without names are `column_0`, `column_1`, ...; those of
    a named 2-D array `X` are `X_0`, `X_1`, ...

    A saved pandas index that has a name is a column. One with no name is the DataFrame's index, since it may
    show that the rows were sorted or filtered: follow it, or refuse it.
    """
    with opened(Path(path).expanduser(), tree, jets=False) as file:
        available = _flat_columns(file)
        if columns is not None:
            chosen = {name: available.get(name) or file.require(name) for name in columns}
            if nested := [name for name, stored in chosen.items() if file.shape(stored) not in ((), (None,))]:
                raise JetlensError(f"{listing(nested)} holds several values a row. Choose a flat column.")
        else:
            file.refuse_unreadable(RESERVED)
            chosen = {conventional(name): stored for name, stored in available.items()}
            if len(chosen) < len(available):
                raise JetlensError(
                    f"some columns differ only in letter case: {listing(available)}. Rename one."
                )
        if not chosen:
            raise JetlensError("it has no column with one value a row. Give a flat table.")
        stored = list(chosen.values())
        if uneven := [name for name in stored if not file.shares_entries(name, stored[0])]:
            lengths = listing(f"{name} {file.length(name):,}" for name in [stored[0], *uneven])
            raise JetlensError(f"its arrays differ in length ({lengths}). Save only those of one table.")
        length = _ALL_ROWS if file.kind == "CSV" else file.entries(stored[0])
        arrays = file.read([*stored, *file.index_levels], 0, length)
        table = pd.DataFrame({name: _one_a_row(arrays[stored], stored) for name, stored in chosen.items()})
        if table.empty:
            raise JetlensError("the table has no rows. Copy or write it again.")
        table.index = _index([arrays[level] for level in file.index_levels], len(table), file.kind)
        _refuse_totals(table)
        table.attrs["partitions"] = file.partition_keys
    doubts = list(file.doubts)
    if pickled := [name for name, why in file.unreadable.items() if why == PICKLED and columns is None]:
        doubts.append(
            f"{path}: left out {listing(pickled)}, stored as Python pickles. Parquet would keep them."
        )
    if "sample" in table and (alike := look_alikes(map(str, table["sample"].dropna().unique()))):
        doubts.append(f"{path}: the samples {alike}, but are kept apart. If they are one, spell it one way.")
    for message in doubts:
        warnings.warn(message, JetlensWarning, stacklevel=2)
    return table


def _flat_columns(file: Container) -> dict[str, str]:
    """The name of each column of the table, and what to ask the file for."""
    widths = {
        name: shape[0] for name, shape in file.shapes.items() if len(shape) == 1 and shape[0] is not None
    }
    # Lists are no columns of a table. But without its scores, another column would be taken for them.
    scalars = [
        name
        for name, shape in file.shapes.items()
        if not shape or (None in shape and (conventional(name) == "score" or is_score(name)))
    ]
    if len(scalars) + sum(widths.values()) > limits.TABLE_COLUMNS:
        raise JetlensError(f"it has over {limits.TABLE_COLUMNS:,} columns. Write one row per entry.")
    columns = {"column_0" if name == "array" else name: name for name in scalars}
    for name, width in widths.items():
        prefix = "column" if name == "array" else name
        columns |= {
            name if width == 1 and name != "array" else f"{prefix}_{i}": f"{name}[{i}]" for i in range(width)
        }
    for name, shape in file.shapes.items():
        if shape == (None,) and is_weight_list(name):
            columns[f"{name}_0"] = f"{name}[0]"
            columns.pop(f"n{name}", None)  # ROOT's count of the list
    return columns


def _one_a_row(values: Any, name: str) -> Any:
    """A network's output of shape (n, 1) is often saved as lists of one value."""
    if values.ndim == 1:
        return values.astype(np.float32) if values.dtype == np.float16 else values
    if values.ndim > 2 or not ak.all(ak.num(values) == 1):
        raise JetlensError(
            f"{name} holds a list in each row. Write one row per jet, with the columns event and jet."
        )
    return flat(ak.firsts(values))


def _index(levels: list[Any], length: int, kind: str) -> pd.Index:
    """Without the levels that are empty or only count the rows, which R and spreadsheets do from 1."""
    counts = [pd.RangeIndex(first, first + length) for first in ((0, 1) if kind == "CSV" else (0,))]
    kept = [level for level in map(pd.Index, levels) if level.notna().any()]
    kept = [level for level in kept if not any(map(level.equals, counts))]
    return pd.MultiIndex.from_arrays(kept) if len(kept) > 1 else next(iter(kept), counts[0])


def _refuse_totals(table: pd.DataFrame) -> None:
    """A spreadsheet's row of sums would pass for one more jet."""
    for values in (table.index, *(table[name].array for name in table)):
        for back, label in enumerate(values[:-4:-1]):
            if isinstance(label, str) and _TOTAL.fullmatch(label) and (values == label).sum() == 1:
                raise JetlensError(
                    f"row {len(table) - back:,}, at the end of the table, is labelled {label!r}, so it "
                    "seems to sum up the others. Remove that row."
                )
