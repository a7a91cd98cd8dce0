"""Parquet files. Fields of structs are named with dots, as in `particles.pt`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jetlens.io.containers.base import Container, Shape
from jetlens.io.containers.cursor import batches_between

_BATCH_ROWS = 4096


class Parquet(Container):
    kind = "Parquet"

    def __init__(self, path: Path):
        self.path = path
        with pq.ParquetFile(path) as file:
            self.metadata, self.schema = file.metadata, file.schema_arrow
        self.routes, self.shapes = {}, {}
        for field in self.schema:
            if not field.name.startswith("__index_level_"):
                for route, shape in _leaves(field.type, (field.name,), ()):
                    self.routes[".".join(route)], self.shapes[".".join(route)] = route, shape
        # pandas keeps a named index of evenly spaced ids in the metadata alone.
        indexes = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in indexes
            if isinstance(index, dict) and index["name"] is not None and index["name"] not in self.shapes
        }
        self.ranges = {name: ids for name, ids in self.ranges.items() if len(ids) == self.metadata.num_rows}
        self.shapes |= dict.fromkeys(self.ranges, ())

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
        if not inner and not self.shapes[name]:
            return flat_from_arrow(column)
        array = ak.from_arrow(column)
        for field in inner:
            array = array[field]
        return array if self.shapes[name] else flat_from_awkward(array)


def flat_from_awkward(array: ak.Array) -> Any:
    return flat_from_arrow(ak.to_arrow(ak.to_packed(array), extensionarray=False))


def flat_from_arrow(column: pa.Array) -> Any:
    """One value per entry. Integers with gaps stay exact."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if column.null_count and pa.types.is_integer(column.type):
        exact = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: exact).array
    if column.null_count and pa.types.is_boolean(column.type):
        return column.to_pandas(types_mapper=lambda _: pd.BooleanDtype()).array
    return column.to_numpy(zero_copy_only=False)


def _leaves(kind: pa.DataType, route: tuple[str, ...], shape: Shape) -> Iterator[tuple[tuple, Shape]]:
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*route, field.name), shape)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        yield from _leaves(kind.value_type, route, (*shape, getattr(kind, "list_size", None)))
    elif not pa.types.is_nested(kind):
        yield route, shape
