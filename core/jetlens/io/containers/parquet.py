"""Parquet data sets, of one file or many. Fields of structs are named with dots, as in `particles.pt`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, Shape, listing
from jetlens.io.containers.cursor import batches_between
from jetlens.io.containers.parts import partition_values, stored_columns

_BATCH_ROWS = 4096
_UNNAMED = "__index_level_"
_DASK_UNNAMED = "__null_dask_index__"


@dataclass(frozen=True)
class _Part:
    """A file's footer. `origins` are the rows at which its row groups start, and then its length."""

    path: Path
    schema: pa.Schema
    origins: np.ndarray

    def __len__(self) -> int:
        return int(self.origins[-1])

    def ranges(self) -> dict[str, range]:
        """pandas keeps an index of evenly spaced numbers in the metadata alone."""
        found = {}
        try:
            for index in (self.schema.pandas_metadata or {}).get("index_columns", []):
                if isinstance(index, dict):
                    name = f"{_UNNAMED}0__" if index["name"] is None else str(index["name"])
                    found[name] = range(index["start"], index["stop"], index["step"])
        except (KeyError, TypeError) as error:
            raise EOFError("pandas' note on its index is broken") from error
        return {
            name: each
            for name, each in found.items()
            if name not in self.schema.names and len(each) == len(self)
        }

    def read(self, columns: list[str], start: int, stop: int) -> dict[str, pa.ChunkedArray]:
        ranges = self.ranges()
        stored = [name for name in columns if name not in ranges]
        first = int(np.searchsorted(self.origins, start, side="right")) - 1

        def begin() -> Iterator[pa.RecordBatch]:
            with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
                for group in range(first, len(self.origins) - 1):
                    yield from file.iter_batches(_BATCH_ROWS, [group], stored, use_threads=False)

        arrays = {
            name: pa.chunked_array([np.asarray(ranges[name][start:stop])]) for name in {*columns} & {*ranges}
        }
        if stored:
            origin = int(self.origins[first])
            batches = list(batches_between(self.path, tuple(stored), begin, start, stop, origin))
            if sum(map(len, batches)) != stop - start:
                raise EOFError("it has fewer rows than its footer says")
            table = pa.Table.from_batches(batches)
            arrays |= {name: table[name] for name in stored}
        return arrays


@lru_cache(maxsize=2)
def _footers(states: tuple[tuple[Path, tuple[int, ...]], ...]) -> list[_Part]:
    """A data set is opened anew for each chunk, so its footers are kept while its files stay the same."""
    parts = []
    for path, _ in states:
        try:
            with pq.ParquetFile(path) as file:
                sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
                parts.append(_Part(path, file.schema_arrow, np.cumsum([0, *sizes])))
        except pa.ArrowInvalid as error:
            if len(states) == 1:
                raise
            raise EOFError(f"its part {path.name} is no whole Parquet file") from error
    return parts


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Parquet(Container):
    """The parts end to end. The keys of their Hive partitions are columns too."""

    kind = "Parquet"

    def __init__(self, paths: Sequence[Path]):
        super().__init__()
        parts = _footers(tuple((path.absolute(), _state(path)) for path in paths))
        # A part with no rows often has no types either.
        self.parts = [part for part in parts if len(part)] or parts[:1]
        self.origins = np.cumsum([0, *map(len, self.parts)])
        self.schema = _common_schema(self.parts)
        found = partition_values([part.path for part in self.parts])
        self.partitions = {key: values for key, values in found.items() if key not in self.schema.names}
        self.partition_keys = list(found)

        notes = self.parts[0].schema.metadata or {}
        self.provenance = notes.get(b"jetlens")
        self.routes, shapes = {}, {}
        for field in [*self.schema, *(pa.field(key, values.type) for key, values in self.partitions.items())]:
            for route, shape in _leaves(field.type, (field.name,), ()):
                name = ".".join(route if route[0] else route[1:])  # Awkward gives a bare list no name
                self.routes[name], shapes[name] = route, shape
        self.index_levels = [name for name in shapes if name.startswith((_UNNAMED, _DASK_UNNAMED))]
        # Only Awkward's own description of the file tells a momentum from a position.
        described = json.loads(notes.get(b"awkward_array_metadata", "{}"))
        records = [name for top, node in described.items() for name in _momenta(node, top)]
        self._declare({name: shapes[name] for name in shapes if name not in self.index_levels}, records)
        self._renamed |= {f".{name}": self._renamed.get(name, name) for name in shapes if "" in described}

    def _length(self, name: str) -> int:
        return int(self.origins[-1])

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        tops = list(dict.fromkeys(self.routes[name][0] for name in names))
        stored = [name for name in tops if name not in self.partitions]
        edges = np.clip(self.origins, start, min(stop, int(self.origins[-1])))
        chunks: dict[str, list[pa.Array]] = {name: [] for name in stored}
        for at in np.flatnonzero(np.diff(edges) > 0):
            first, last = (int(edge - self.origins[at]) for edge in edges[at : at + 2])
            for name, column in self.parts[at].read(stored, first, last).items():
                chunks[name] += _as_common(column, self.schema.field(name), self.parts[at]).chunks
        columns = {name: pa.chunked_array(chunks[name], self.schema.field(name).type) for name in stored}
        owners = np.repeat(np.arange(len(self.parts)), np.diff(edges))
        for key in self.partitions.keys() & tops:
            columns[key] = pa.chunked_array([self.partitions[key].take(owners)])
        return {name: self._leaf(columns, name) for name in names}

    def _leaf(self, columns: dict[str, pa.ChunkedArray], name: str) -> Any:
        top, *inner = self.routes[name]
        column = columns[top].combine_chunks()
        column.validate(full=True)
        if not pa.types.is_nested(getattr(column.type, "storage_type", column.type)):
            return getattr(column, "storage", column)
        array = ak.from_arrow(column)
        for field in inner:
            array = array[field]
        return array


def _as_common(column: pa.ChunkedArray, field: pa.Field, part: _Part) -> pa.ChunkedArray:
    try:
        return column if column.type == field.type else column.cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise JetlensError(
            f"its parts give the column {listing([field.name])} different types, and the {column.type} "
            f"values of {part.path.name} do not fit into {field.type}. Write them alike."
        ) from None


def _common_schema(parts: Sequence[_Part]) -> pa.Schema:
    """The types that hold the values of every part. An index counts only if all the parts have it."""
    first = set(stored_columns(parts[0].schema))
    schemas = []
    for part in parts:
        if twice := [name for name, count in Counter(part.schema.names).items() if count > 1]:
            raise JetlensError(f"several columns are named {listing(twice)}. Rename all but one.")
        if differing := first ^ set(stored_columns(part.schema)):
            raise JetlensError(
                f"its parts {parts[0].path.name} and {part.path.name} differ in the columns "
                f"{listing(sorted(differing))}, so they are not one table. Give them separately."
            )
        schemas.append(pa.schema([*part.schema, *(pa.field(name, pa.int64()) for name in part.ranges())]))
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    shared = set.intersection(*(set(schema.names) for schema in schemas))
    # Parts number the categories of a column each in their own way, or store them as plain text.
    plain = [
        pa.schema([(f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in schema])
        for schema in schemas
    ]
    try:
        return pa.unify_schemas(
            [pa.schema([field for field in schema if field.name in shared]) for schema in plain],
            promote_options="permissive",
        )
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise JetlensError(
            f"its parts give one column different types ({error}). Write them alike."
        ) from None


def _momenta(node: dict[str, Any] | None, name: str) -> Iterator[str]:
    """The names of the records that the vector library made, from Awkward's description of a column."""
    node = node or {}
    if str((node.get("node_parameters") or {}).get("__record__")).startswith("Momentum"):
        yield name
    for inner in filter(None, node.get("subfield_metadata") or ()):
        named = node.get("node_type") == "RecordArray"
        yield from _momenta(inner, f"{name}.{inner.get('field_name')}".lstrip(".") if named else name)


def _leaves(kind: pa.DataType, route: tuple[str, ...], shape: Shape) -> Iterator[tuple[tuple, Shape]]:
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*route, field.name), shape)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        yield from _leaves(kind.value_type, route, (*shape, getattr(kind, "list_size", None)))
    elif not pa.types.is_nested(kind):
        yield route, shape
