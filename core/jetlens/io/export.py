"""Tables and jets written as Parquet, ROOT, HDF5, or CSV that is safe in a spreadsheet, with provenance."""

import itertools
import json
import os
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
from jetlens.io.containers.base import listing
from jetlens.io.containers.spreadsheet import guarded
from jetlens.jets.container import Jets

FORMAT_VERSION = 1
TREE = "jets"
_PARTICLE_PREFIX = "part_"
_HDF5_CHUNK = (512, 32)  # jets, particles


def export_table(
    path: Path,
    frames: Iterable[pd.DataFrame | Jets],
    provenance: Mapping[str, Any],
    overwrite: bool = False,
) -> None:
    """Write one or more DataFrames, or sets of jets, end to end, in the format that the suffix names.

    Jets give a row each: their columns, `jet_radius`, and lists named `part_pt`, `part_eta`, `part_phi`,
    `part_mass` and `part_<field>` for their particles. HDF5 pads the lists with zeros. CSV cannot hold them.
    """
    writers = {".parquet": _parquet, ".pq": _parquet, ".csv": _csv, ".root": _root}
    writers |= dict.fromkeys((".h5", ".hdf5"), _hdf5)
    suffix = path.suffix.lower()
    if suffix not in writers:
        raise JetlensError(
            f"{path}: cannot tell the format from the name. End it in .parquet, .csv, .root or .h5."
        )
    if not path.parent.is_dir():
        raise JetlensError(f"{path}: there is no folder {path.parent}. Make it first.")
    beside = path.with_name(f"{path.name}.json")
    for target in (path, beside) if suffix == ".csv" else (path,):
        refuse_existing(target, overwrite)

    parts = iter(frames)
    first = next(parts)
    if suffix == ".csv" and isinstance(first, Jets):
        raise JetlensError(f"{path}: CSV cannot hold constituents. End the name in .parquet, .root or .h5.")
    names = _to_arrow(first[:0]).column_names
    taken = [*names, *(("part", "npart") if suffix == ".root" and isinstance(first, Jets) else ())]
    if repeated := {name for name in names if taken.count(name) > 1}:
        raise JetlensError(
            f"{path}: the constituents need the name {listing(repeated)}. Leave that column out."
        )
    stored = names if writers[suffix] in (_parquet, _csv) else _plain_names(names, suffix == ".root")
    note = {"format_version": FORMAT_VERSION, **provenance}
    if isinstance(first, Jets):
        note["particle_fields"] = {key: stored[names.index(_PARTICLE_PREFIX + key)] for key in first.fields}
    text = json.dumps(note, indent=1, default=_plain_json)
    tables = (_to_arrow(part) for part in itertools.chain([first], parts))
    with replacing(path) as temporary:
        writers[suffix](temporary, (_like(table, names).rename_columns(stored) for table in tables), text)
    if suffix == ".csv":  # A comment line in the file would break most programs that open it.
        with replacing(beside) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")


def _plain_json(value: Any) -> Any:
    """What `json` writes in place of NumPy and pandas values, paths and sets."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if value is pd.NA:
        return None
    raise JetlensError(f"The provenance holds a {type(value).__name__}. Give numbers, text, lists and dicts.")


def _to_arrow(part: pd.DataFrame | Jets) -> pa.Table:
    def column(values: pd.Series) -> pa.Array:
        if not pd.api.types.is_numeric_dtype(values):
            return pa.array(values.astype(object), pa.string())
        return pa.array(values.to_numpy() if isinstance(values.dtype, np.dtype) else values)

    if isinstance(part, pd.DataFrame):
        return pa.table({str(name): column(part[name]) for name in part.columns})
    table = part.columns.assign(jet_radius=part.radius) if "jet_radius" not in part.columns else part.columns
    arrays = [column(table[name]) for name in table]
    particles = dict(zip(("pt", "eta", "phi", "mass"), part.particles.T, strict=True)) | dict(part.fields)
    arrays += [pa.ListArray.from_arrays(part.offsets, pa.array(values)) for values in particles.values()]
    return pa.table(arrays, [*map(str, table), *(_PARTICLE_PREFIX + key for key in particles)])


def _like(table: pa.Table, names: list[str]) -> pa.Table:
    if differing := set(names) ^ set(table.column_names):
        raise JetlensError(f"Only some of the rows have {listing(sorted(differing))}. Export them apart.")
    return table.select(names)


def _plain_names(names: list[str], root: bool) -> list[str]:
    """ROOT reads marks such as / [ : in a branch's name as part of its type, and HDF5 reads / as a group.

    >>> _plain_names(["m/pt", "m_pt", "τ₂₁"], root=True)
    ['m_pt_', 'm_pt', 'τ₂₁']
    """
    chosen: list[str] = []
    for name in names:
        safe = re.sub(r"[^\w\x80-\U0010ffff]|\s" if root else r"/|^\.$", "_", name)
        while safe != name and (safe in names or safe in chosen):
            safe += "_"
        chosen.append(safe)
    return chosen


def _parquet(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    first = next(tables)
    with pq.ParquetWriter(path, first.schema.with_metadata({"jetlens": note}), compression="zstd") as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _csv(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    def cells(values: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_string(values.type):
            return guarded(values)
        if pa.types.is_floating(values.type):
            return pc.if_else(values.is_nan(), None, values)
        return values.cast(pa.int8()) if pa.types.is_boolean(values.type) else values

    with path.open("wb") as file:
        for number, table in enumerate(tables):
            names = guarded(pa.array(table.column_names)).to_pylist()
            safe = pa.table([cells(values) for values in table.columns], names=names)
            pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=number == 0))


def _without_nulls(tables: Iterator[pa.Table]) -> Iterator[dict[str, pa.Array]]:
    """ROOT and HDF5 have no missing value. Missing text is empty, a label -1, and a number NaN."""
    kinds: dict[str, pa.DataType] = {}

    def filled(name: str, values: pa.Array) -> pa.Array:
        if pa.types.is_string(values.type):
            return values.fill_null("")
        if pa.types.is_boolean(values.type):
            return values.cast(pa.int32()).fill_null(-1)
        if pa.types.is_list(values.type):
            return values
        gaps = values.null_count and pa.types.is_integer(values.type)
        one_byte = values.type.bit_width == 8  # which ROOT takes for a letter
        kind = kinds.setdefault(name, pa.float64() if gaps else pa.int32() if one_byte else values.type)
        try:
            return values.cast(kind).fill_null(np.nan) if values.null_count else values.cast(kind)
        except pa.ArrowInvalid:
            raise JetlensError(
                f"{name} holds integers with gaps, which this format cannot keep. Export to .parquet."
            ) from None

    for table in tables:
        yield {name: filled(name, table[name].combine_chunks()) for name in table.column_names}


def _root(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    import awkward as ak
    import uproot

    def branches(columns: dict[str, pa.Array]) -> dict[str, ak.Array]:
        arrays, particles = {}, {}
        for name, values in columns.items():
            if pa.types.is_list(values.type):
                lists = ak.unflatten(values.flatten().to_numpy(), values.value_lengths().to_numpy())
                particles[name.removeprefix(_PARTICLE_PREFIX)] = lists
            elif pa.types.is_string(values.type):
                arrays[name] = ak.enforce_type(ak.from_arrow(values), "string")
            else:
                arrays[name] = ak.Array(values.to_numpy())
        return arrays | {"part": ak.zip(particles)} if particles else arrays  # counted by one branch, npart

    parts = map(branches, _without_nulls(tables))
    first = next(parts)
    types = {name: values.type.content for name, values in first.items()}
    with uproot.recreate(path) as file:
        tree = file.mktree(TREE, {name: "string" if str(t) == "string" else t for name, t in types.items()})
        for part in itertools.chain([first], parts):
            if len(next(iter(part.values()))):
                tree.extend(part)
        file["provenance"] = note


def _hdf5(path: Path, tables: Iterator[pa.Table], note: str) -> None:
    import h5py

    with h5py.File(path, "w", track_order=True, locking=False) as file:
        file.attrs["jetlens"] = note
        for columns in _without_nulls(tables):
            for name, column in columns.items():
                values = _padded(column) if pa.types.is_list(column.type) else np.asarray(column)
                if name not in file:
                    file.create_dataset(
                        name,
                        (0,) * values.ndim,
                        h5py.string_dtype() if values.dtype == object else values.dtype,
                        maxshape=(None,) * values.ndim,
                        chunks=_HDF5_CHUNK if values.ndim > 1 else (4096,),
                        compression="gzip",
                        compression_opts=1,
                        shuffle=values.dtype != object,
                    )
                stored, start = file[name], len(file[name])
                stored.resize((start + len(values), *map(max, stored.shape[1:], values.shape[1:])))
                stored[(slice(start, None), *map(slice, values.shape[1:]))] = values


def _padded(lists: pa.ListArray) -> np.ndarray:
    counts, values = lists.value_lengths().to_numpy(), lists.flatten().to_numpy()
    padded = np.zeros((len(counts), counts.max(initial=2)), values.dtype)  # one slot would not read as a list
    padded[np.arange(padded.shape[1]) < counts[:, None]] = values
    return padded
