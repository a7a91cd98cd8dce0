"""Parquet files of scalar columns, laid out so that one column, or a few rows, can be read alone."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.store.watched import WatchedFile

ROW_GROUP = 16_384
FLOAT32_BITS = 23


def rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """Float32 with only `bits` bits of mantissa, so that the rest compresses away.

    With all of them, rounding is towards zero, which keeps points near the disk's rim inside it.

    >>> rounded(np.array([1.2, -1000.0, np.nan]), 2).tolist()
    [1.25, -1024.0, nan]
    """
    mantissa, exponent = np.frexp(values)
    whole = (np.trunc if bits == FLOAT32_BITS else np.rint)(mantissa * 2 ** (bits + 1))
    with np.errstate(over="ignore"):
        return np.ldexp(whole, exponent - bits - 1).astype(np.float32)


def write_columns(path: Path, tables: Iterable[pa.Table], schema: pa.Schema, bits: Mapping[str, int]) -> None:
    """Write `tables` end to end after a `row` column. How they were cut up leaves no trace in the file.

    `bits` names the columns to round, and how far.
    """
    fields = [field.with_type(pa.float32()) if field.name in bits else field for field in schema]
    stored = pa.schema([("row", pa.int64()), *fields])
    # Full-precision floats hardly compress, and read several times faster left alone.
    floats = {field.name for field in schema if pa.types.is_floating(field.type)}
    plain = floats - {"weight", *bits}
    encodings = {field.name: "DELTA_BINARY_PACKED" for field in stored if pa.types.is_integer(field.type)}
    options = {
        "compression": {name: "none" if name in plain else "zstd" for name in stored.names},
        "use_dictionary": [field.name for field in stored if pa.types.is_string(field.type)],
        "column_encoding": encodings | dict.fromkeys(bits, "BYTE_STREAM_SPLIT"),
        "write_statistics": ["row"],
        "write_page_checksum": True,
    }
    start = 0
    with replacing(path) as temporary, pq.ParquetWriter(temporary, stored, **options) as writer:
        for table in _regroup(tables):
            arrays = {"row": np.arange(start, start + len(table))}
            for name in schema.names:
                arrays[name] = rounded(table[name].to_numpy(), bits[name]) if name in bits else table[name]
            writer.write_table(pa.table(arrays, schema=stored))
            start += len(table)


def _regroup(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= ROW_GROUP:
            yield held[:ROW_GROUP].combine_chunks()
            held = held[ROW_GROUP:]
    if held is not None and len(held):
        yield held.combine_chunks()


class ParquetRows(WatchedFile):
    """One file of an atlas. It keeps the file's footer at most, and any thread may read through it."""

    def __init__(self, path: Path, n_rows: int, found: os.stat_result, keep_footer: bool = True):
        super().__init__(path, found)
        self.n_rows = n_rows
        self._keep_footer = keep_footer
        self._footer: pq.FileMetaData | None = None

    def blocks(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """All rows, a few row groups at a time, so that Arrow's allocator is left holding little."""
        with self._open(columns) as file:
            groups = range(file.num_row_groups)
            for start in groups[::8]:
                block = file.read_row_groups(groups[start : start + 8], columns, use_threads=False)
                self.check_unchanged()
                yield block

    def take(self, columns: Sequence[str], rows: np.ndarray, optional: Sequence[str] = ()) -> pa.Table:
        """The given rows, which ascend, with the columns and those of the optional ones that the file has."""
        with self._open(columns) as file:
            columns = [*columns, *(name for name in optional if name in file.schema_arrow.names)]
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            pieces = [
                file.read_row_group(group, columns, use_threads=False).take(within)
                for group, within in locate(rows, sizes)
            ]
            return pa.concat_tables(pieces) if pieces else file.schema_arrow.empty_table().select(columns)

    def check(self, columns: Sequence[str]) -> None:
        with self._open(columns):
            pass

    @contextmanager
    def _open(self, columns: Sequence[str]) -> Iterator[pq.ParquetFile]:
        self.check_unchanged()
        try:
            with pq.ParquetFile(
                self.path,
                metadata=self._footer,
                read_dictionary=["sample"] if "sample" in columns else None,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file:
                if file.metadata.num_rows != self.n_rows:
                    raise OSError(f"it has {file.metadata.num_rows:,} rows, not {self.n_rows:,}")
                missing = set(columns) - set(file.schema_arrow.names)
                if missing:
                    raise OSError(f"it lacks the column {min(missing)!r}")
                if self._keep_footer:
                    self._footer = file.metadata
                yield file
        except PermissionError:
            raise
        except (pa.ArrowException, OSError, KeyError) as error:
            self.check_unchanged()
            cause = " ".join(str(error).split()).rstrip(".")
            raise JetlensError(f"{self.path} is damaged: {cause}. Copy or build the atlas again.") from error
        self.check_unchanged()  # a copy may have begun during the read


def locate(rows: np.ndarray, sizes: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For ascending rows, each piece of the given sizes that holds some, and their places within it.

    >>> [(piece, within.tolist()) for piece, within in locate(np.array([1, 7, 8]), [3, 4, 2])]
    [(0, [1]), (2, [0, 1])]
    """
    starts = np.concatenate([[0], np.cumsum(sizes)])
    cuts = np.searchsorted(rows, starts)
    for piece in np.flatnonzero(np.diff(cuts)):
        yield int(piece), rows[cuts[piece] : cuts[piece + 1]] - starts[piece]
