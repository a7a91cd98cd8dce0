"""Selections as they are typed on the command line."""

import operator
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.tables import read_table
from jetlens.store.columns import find, numbers
from jetlens.store.store import Store

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {"<": operator.lt, ">": operator.gt, "=": operator.eq}
_CUT = re.compile(rf"(.+?)({'|'.join(_COMPARISONS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


def passing(store: Store, samples: Sequence[str], cuts: Sequence[str]) -> np.ndarray:
    """The jets of any of `samples`, if given, that pass all `cuts`, such as "mass>100". NaN passes none."""
    mask = np.ones(len(store), bool)
    if samples:
        codes = [
            store.samples.index(find(name, store.samples, str(store.path), "sample")) for name in samples
        ]
        mask &= np.isin(store.sample_codes, codes)
    for cut in cuts:
        if not (parts := _CUT.fullmatch(cut)):
            raise JetlensError(
                f"Cannot read the cut {cut!r}. Write COLUMN>NUMBER, with one of < <= > >= == !=."
            )
        column = find(parts[1].strip(), store.columns, str(store.path))
        values = store.labels if column == "is_signal" else store.column(column)
        if values.dtype == object:
            raise JetlensError(
                f"The column {column!r} holds text, not numbers. Choose samples with --sample."
            )
        exact = values.dtype.kind in "iu" and parts[3].lstrip("+-").isdecimal()  # Ids may exceed 2^53.
        bound = int(parts[3]) if exact else np.float64(parts[3])
        mask &= _COMPARISONS[parts[2]](values, bound) & ~np.isnan(values)
    return mask


def read_polygon(path: Path) -> np.ndarray:
    table = read_table(path)
    named = {name.lower(): name for name in table.columns}
    chosen = [named["x"], named["y"]] if {"x", "y"} <= named.keys() else list(table.columns)
    if len(chosen) != 2 or len(table) < 3:
        raise JetlensError(f"{path}: a polygon is a table of two columns, x and y, with three rows or more.")
    return np.column_stack([numbers(table[name]) for name in chosen])
