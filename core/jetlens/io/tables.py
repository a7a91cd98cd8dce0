"""The one place that reads users' flat tables: scores, embeddings and per-event features."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.opening import opened
from jetlens.io.identity import plain
from jetlens.io.vocabulary import RESERVED, conventional, is_score

_ALL_ROWS = 1 << 62


def read_table(
    path: str | Path, columns: Sequence[str] | None = None, tree: str | None = None
) -> pd.DataFrame:
    """A CSV, Parquet, NumPy, HDF5 or flat ROOT file as a DataFrame, whatever the file is called.

    `columns` are matched in any letter case, and come back spelt as they were asked for. Without them
    every column with one value a row is read, and `sample`, `is_signal`, `weight`, `event`, `jet` and the
    prefix `score_` are put in lower case. Columns without names are `column_0`, `column_1`, ...; those of
    a named 2-D array `X` are `X_0`, `X_1`, ... A saved pandas index is left out unless it has a name.
    """
    with opened(Path(path).expanduser(), tree, jets=False) as file:
        available = _flat_columns(file)
        if columns is not None:
            chosen = {name: available.get(name) or file.require(name) for name in columns}
            if nested := [name for name, stored in chosen.items() if file.shape(stored)]:
                raise JetlensError(f"{listing(nested)} holds several values a row. Choose a flat column.")
        else:
            file.refuse_pickled(RESERVED)
            _refuse_listed_scores(file)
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
        arrays = file.read(stored, 0, _ALL_ROWS if file.kind == "CSV" else file.length(stored[0]))
        table = pd.DataFrame({name: _flat(arrays[stored]) for name, stored in chosen.items()})
        if table.empty:
            raise JetlensError("the table has no rows. Copy or write it again.")
    if file.pickled and columns is None:
        message = (
            f"{path}: left out {listing(file.pickled)}, stored as Python pickles. Parquet would keep them."
        )
        warnings.warn(message, JetlensWarning, stacklevel=2)
    return table


def _flat_columns(file: Container) -> dict[str, str]:
    """The name of each column of the table, and what to ask the file for."""
    widths = {
        name: shape[0] for name, shape in file.shapes.items() if len(shape) == 1 and shape[0] is not None
    }
    scalars = [name for name, shape in file.shapes.items() if not shape]
    if len(scalars) + sum(widths.values()) > limits.TABLE_COLUMNS:
        raise JetlensError(f"it has over {limits.TABLE_COLUMNS:,} columns. Write one row per entry.")
    columns = {"column_0" if name == "array" else name: name for name in scalars}
    for name, width in widths.items():
        prefix = "column" if name == "array" else name
        columns |= {
            name if width == 1 and name != "array" else f"{prefix}_{i}": f"{name}[{i}]" for i in range(width)
        }
    return columns


def _refuse_listed_scores(file: Container) -> None:
    """Lists are no columns of a table. Without its scores, another column would be taken for them."""
    for name, shape in file.shapes.items():
        if None in shape and (conventional(name) == "score" or is_score(name)):
            raise JetlensError(
                f"{name} holds a list in each row. Write one row per jet, with the columns event and jet."
            )


def _flat(values: Any) -> Any:
    return plain(values if isinstance(values, pd.api.extensions.ExtensionArray) else np.asarray(values))
