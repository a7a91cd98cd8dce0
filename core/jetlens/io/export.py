"""Tables out: Parquet, CSV that is safe in a spreadsheet, and ROOT TTrees, each with its provenance."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing

FORMAT_VERSION = 1
TREE = "jets"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|(nov|dec)(ember)?)"
)
_NOT_LEFT_ALONE = (
    r"(?i)^\s*[=+\-@]|^[\t\r\n]|^[\s$(.]*\d[\d\s.,/:e+%)\-]*$|^(true|false)$"
    rf"|^\d+[ ./-]?{_MONTH}[\d ,./-]*$|^{_MONTH}[ ./-]?\d[\d ,./-]*$"
)


def export_table(
    path: Path, frames: Iterable[pd.DataFrame], provenance: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write one or more frames end to end, in the format that the suffix names."""
    writers = {".parquet": _parquet, ".pq": _parquet, ".csv": _csv, ".root": _root}
    suffix = path.suffix.lower()
    if suffix not in writers:
        raise JetlensError(
            f"{path}: cannot tell the format from the name. End it in .parquet, .csv or .root."
        )
    if not path.parent.is_dir():
        raise JetlensError(f"{path}: there is no folder {path.parent}. Make it first.")
    beside = path.with_name(f"{path.name}.json")
    for target in (path, beside) if suffix == ".csv" else (path,):
        refuse_existing(target, overwrite)
    note = json.dumps({"format_version": FORMAT_VERSION, **provenance}, indent=1)
    with replacing(path) as temporary:
        writers[suffix](temporary, map(_to_arrow, frames), note)
    if suffix == ".csv":  # A comment line in the file would break most programs that open it.
        with replacing(beside) as temporary:
            temporary.write_text(note + "\n", encoding="utf-8")


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    def column(values: pd.Series) -> pa.Array:
        if not pd.api.types.is_numeric_dtype(values):
            return pa.array(values.astype(object), pa.string())
        return pa.array(values) if values.dtype == "boolean" else pa.array(values.to_numpy())

    return pa.table({name: column(frame[name]) for name in frame.columns})


def _parquet(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    first = next(tables)
    with pq.ParquetWriter(path, first.schema.with_metadata({"jetlens": note}), compression="zstd") as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _csv(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    def cells(values: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_string(values.type):
            return _as_text(values)
        if pa.types.is_floating(values.type):
            return pc.if_else(values.is_nan(), None, values)
        return values.cast(pa.int8()) if pa.types.is_boolean(values.type) else values

    with path.open("wb") as file:
        for number, table in enumerate(tables):
            names = _as_text(pa.array(table.column_names)).to_pylist()
            safe = pa.table([cells(values) for values in table.columns], names=names)
            pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=number == 0))


def _as_text(values: pa.Array) -> pa.Array:
    """
    >>> _as_text(pa.array(["=1+1", "3-4", "Oct-24", "2p170"])).to_pylist()
    ["'=1+1", "'3-4", "'Oct-24", '2p170']
    """
    risky = pc.match_substring_regex(values, _NOT_LEFT_ALONE)
    return pc.if_else(risky, pc.binary_join_element_wise("'", values, ""), values)


def _root(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    import awkward as ak
    import uproot

    def branch(values: pa.ChunkedArray) -> Any:
        if pa.types.is_string(values.type):
            return ak.enforce_type(ak.from_arrow(values.combine_chunks()), "string")
        if pa.types.is_boolean(values.type):  # ROOT has no missing value, so unlabelled is -1.
            return values.cast(pa.int32()).fill_null(-1).to_numpy()
        array = values.to_numpy()
        return array.astype(np.int32) if array.itemsize == 1 else array  # ROOT takes one byte for a letter.

    first = next(tables)
    names = _branch_names(first.column_names)
    types = [
        "string" if pa.types.is_string(values.type) else branch(values).dtype for values in first.columns
    ]
    with uproot.recreate(path) as file:
        tree = file.mktree(TREE, dict(zip(names, types, strict=True)))
        for table in filter(len, itertools.chain([first], tables)):
            tree.extend(dict(zip(names, map(branch, table.columns), strict=True)))
        file["provenance"] = note


def _branch_names(names: list[str]) -> list[str]:
    """ROOT reads marks such as / [ : in a branch's name as part of its type.

    >>> _branch_names(["m/pt", "m_pt"])
    ['m_pt_', 'm_pt']
    """
    chosen: list[str] = []
    for name in names:
        safe = re.sub(r"\W", "_", name, flags=re.ASCII)
        while safe != name and (safe in names or safe in chosen):
            safe += "_"
        chosen.append(safe)
    return chosen
