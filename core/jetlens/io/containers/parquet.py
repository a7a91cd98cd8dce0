"""Parquet files. Fields of structs are named with dots, as in `particles.pt`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jetlens.io.containers.base import Container, Shape
from jetlens.io.containers.cursor import batches_between

_BATCH_ROWS = 4096
_UNNAMED = "__index_level_"


class Parquet(Container):
    kind = "Parquet"

    def __init__(self, path: Path):
        super().__init__()
        self.path = path
        with pq.ParquetFile(path) as file:
            self.metadata, self.schema = file.metadata, file.schema_arrow
        self.provenance = (self.schema.metadata or {}).get(b"jetlens")
        self.routes, shapes = {}, {}
        for field in self.schema:
            for route, shape in _leaves(field.type, (field.name,), ()):
                name = ".".join(route if route[0] else route[1:])  # Awkward gives a bare list no name
                self.routes[name], shapes[name] = route, shape
        # pandas keeps an index of evenly spaced numbers in the metadata alone.
        self.ranges = {}
        for index in (self.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict):
                name = f"{_UNNAMED}0__" if index["name"] is None else str(index["name"])
                numbers = range(index["start"], index["stop"], index["step"])
                if name not in shapes and len(numbers) == self.metadata.num_rows:
                    self.ranges[name], shapes[name] = numbers, ()
        self.index_levels = [name for name in shapes if name.startswith(_UNNAMED)]
        # Only Awkward's own description of the file tells a momentum from a position.
        described = json.loads((self.schema.metadata or {}).get(b"awkward_array_metadata", "{}"))
        records = [name for top, node in described.items() for name in _momenta(node, top)]
        self._declare({name: shapes[name] for name in shapes if name not in self.index_levels}, records)
        self._renamed |= {f".{name}": self._renamed.get(name, name) for name in shapes if "" in described}

    def _length(self, name: str) -> int:
        return self.metadata.num_rows

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        stored = list(dict.fromkeys(self.routes[name][0] for name in names if name in self.routes))
        groups = range(self.metadata.num_row_groups)
        origins = np.cumsum([0] + [self.metadata.row_group(group).num_rows for group in groups])
        first = int(np.searchsorted(origins, start, side="right")) - 1

        def begin() -> Iterator[pa.RecordBatch]:
            with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
                for group in groups[first:]:
                    yield from file.iter_batches(_BATCH_ROWS, [group], stored, use_threads=False)

        batches = list(batches_between(self.path, tuple(stored), begin, start, stop, int(origins[first])))
        table = pa.Table.from_batches(batches) if batches else self.schema.empty_table()
        return {
            name: np.asarray(self.ranges[name][start:stop])
            if name in self.ranges
            else self._leaf(table, name)
            for name in names
        }

    def _leaf(self, table: pa.Table, name: str) -> Any:
        top, *inner = self.routes[name]
        column = table[top].combine_chunks()
        column.validate(full=True)
        if not pa.types.is_nested(getattr(column.type, "storage_type", column.type)):
            return getattr(column, "storage", column)
        array = ak.from_arrow(column)
        for field in inner:
            array = array[field]
        return array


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
