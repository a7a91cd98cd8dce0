"""Reading an atlas's folder: its columns, its rows and the constituents of its jets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.store.columns import IDS, LABELS, find
from jetlens.store.constituents import read_constituents
from jetlens.store.folder import staging_folder
from jetlens.store.manifest import FILE_NAME, EmbeddingInfo, files_under, inside, read_manifest
from jetlens.store.parquet import ParquetRows

if TYPE_CHECKING:
    from jetlens.embedding.embedder import Embedder

Rows = ArrayLike | slice | None
Progress = Callable[[int, int], None]


class Store:
    """What an atlas holds. Columns are read from disk each time they are asked for.

    Wherever a method takes `rows`, they are row numbers, a slice or a boolean mask.
    """

    def __init__(self, path: Path):
        self.path = path
        self.cache: dict[Any, Any] = {}

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Open a folder, or one of the shipped atlases by name."""
        folder, shipped = Path(path).expanduser(), pretrained.names(pretrained.ATLASES)
        if not (folder / FILE_NAME).exists():
            if str(path) in shipped:
                folder = pretrained.ATLASES / str(path)
            elif not folder.exists() and staging_folder(folder).is_dir():
                raise JetlensError(
                    f"{path} is not finished. If its build has stopped, run it again to resume."
                )
            elif not folder.exists():
                others = f", or name a shipped one: {', '.join(shipped)}" if shipped else ""
                raise JetlensError(f"There is no atlas at {path}. Make one with `jetlens build`{others}.")
        atlas = cls(folder.resolve())
        atlas.reload()
        return atlas

    def reload(self) -> None:
        """Catch up with what has been added to the folder since it was opened."""
        manifest = read_manifest(self.path)
        names: dict[str, list[str]] = {}
        for name, entry in manifest["columns"].items():
            names.setdefault(entry["file"], []).append(name)
        files = {}
        for file, held in names.items():
            files[file] = self._file(file, manifest["n_jets"], keep_footer=True)
            files[file].check(held)
        parts = manifest["constituents"]["files"] if manifest["constituents"] else []
        self._parts = [self._file(part["file"], part["n_jets"], keep_footer=False) for part in parts]
        self._files = {name: files[entry["file"]] for name, entry in manifest["columns"].items()}
        self.manifest = manifest
        self.embeddings = {
            name: EmbeddingInfo.from_dict(entry) for name, entry in manifest["embeddings"].items()
        }
        self.cache.clear()

    def __len__(self) -> int:
        return self.manifest["n_jets"]

    def __repr__(self) -> str:
        held = f"{len(self):,} jets, maps {self.maps}, detectors {self.detectors}"
        return f"<{type(self).__name__} {self.name!r}: {held}>"

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".atlas")

    @property
    def samples(self) -> tuple[str, ...]:
        return tuple(entry["name"] for entry in self.manifest["samples"])

    @property
    def observables(self) -> tuple[str, ...]:
        return tuple(
            name for name, entry in self.manifest["columns"].items() if entry["role"] == "observable"
        )

    @property
    def detectors(self) -> tuple[str, ...]:
        return tuple(self.manifest["detectors"])

    @property
    def maps(self) -> tuple[str, ...]:
        """The embeddings that have two dimensions."""
        return tuple(name for name, info in self.embeddings.items() if info.dim == 2)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `to_pandas()`: all but the coordinates in more than two dimensions."""
        hidden = {name for info in self.embeddings.values() if info.dim != 2 for name in info.columns}
        return tuple(name for name in self._files if name not in hidden)

    @property
    def has_constituents(self) -> bool:
        return self.manifest["constituents"] is not None

    @property
    def sample_codes(self) -> np.ndarray:
        """Each jet's place in `samples`."""
        return self._whole("sample")

    @property
    def labels(self) -> np.ndarray:
        """1 for signal, 0 for background and -1 for unlabelled jets."""
        return self._whole("is_signal")

    def column(self, name: str) -> np.ndarray:
        """One whole column. `is_signal` is False for unlabelled jets too; `labels` tells them apart."""
        name = self._spelt(name)
        values = self._whole(name)
        if name == "sample":
            return np.array(self.samples, dtype=object)[values]
        return values == 1 if name == "is_signal" else values

    def points(self, embedding: str) -> np.ndarray:
        """(n, dim) coordinates."""
        return np.column_stack([self._whole(name) for name in self._embedding(embedding).columns])

    def to_pandas(self, columns: Sequence[str] | None = None, rows: Rows = None) -> pd.DataFrame:
        """A table whose index is the atlas's row numbers."""
        names = list(dict.fromkeys(self.columns if columns is None else map(self._spelt, columns)))
        values: dict[str, Any]
        if rows is None:
            index, values = pd.RangeIndex(len(self)), {name: self._whole(name) for name in names}
        else:
            index = pd.Index(self.row_numbers(rows))
            ascending, order = np.unique(index, return_inverse=True)
            values = dict.fromkeys(names)
            for file in {self._files[name] for name in names}:
                table = file.take([name for name in names if self._files[name] is file], ascending)
                values |= {name: self._decode(name, table[name])[order] for name in table.column_names}
        if "sample" in values:
            values["sample"] = pd.Categorical.from_codes(values["sample"], self.samples)
        if "is_signal" in values:
            values["is_signal"] = pd.arrays.BooleanArray(values["is_signal"] == 1, values["is_signal"] < 0)
        return pd.DataFrame(values, index=index, copy=False)

    def jets(self, rows: Rows = None, columns: Sequence[str] | None = None) -> Jets:
        """The jets' constituents, with their labels and ids or the `columns` named."""
        if not self.has_constituents:
            raise JetlensError(
                f"{self.path} has no constituents, as it was made from a table. Build it from jet files."
            )
        wanted = self.row_numbers(rows)
        ascending, order = np.unique(wanted, return_inverse=True)
        jets = read_constituents(self._parts, ascending)
        jets = jets if np.array_equal(ascending, wanted) else jets[order]
        columns = [name for name in (*LABELS, *IDS) if name in self._files] if columns is None else columns
        return Jets(jets.particles, jets.offsets, self.to_pandas(columns, wanted))

    def embedder(self, embedding: str) -> Embedder:
        """The model that gave an embedding's coordinates, to place more jets on the same map."""
        from jetlens.embedding.embedder import Embedder

        model = self._embedding(embedding).model
        if model is None:
            raise JetlensError(
                f"The embedding {embedding!r} of {self.path} came as coordinates, with no model."
            )
        files_under(self.path, model)
        return Embedder.load(inside(self.path, model))

    def slices(self, size: int = 32_768) -> Iterator[slice]:
        """All rows, in pieces whose constituents fit in memory."""
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))

    def row_numbers(self, rows: Rows) -> np.ndarray:
        if rows is None or isinstance(rows, slice):
            return np.arange(*(rows or slice(None)).indices(len(self)))
        given = np.atleast_1d(np.asarray(rows))
        if given.dtype == bool and given.shape == (len(self),):
            return np.flatnonzero(given)
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise JetlensError(
                f"Rows must be whole numbers, or a mask of {len(self):,} booleans, "
                f"not {given.dtype} values of shape {given.shape}."
            )
        if (outside := given[(given < -len(self)) | (given >= len(self))]).size:
            raise JetlensError(f"There is no row {outside[0]}: {self.path} has {len(self):,} jets.")
        return given.astype(np.int64) % len(self)

    def _file(self, relative: str, n_rows: int, keep_footer: bool) -> ParquetRows:
        path = inside(self.path, relative)
        if not path.is_file():
            raise JetlensError(f"{self.path} lacks its file {relative}. Copy or build the atlas again.")
        return ParquetRows(path, n_rows, path.stat(), keep_footer)

    def _spelt(self, column: str) -> str:
        return column if column in self._files else find(column, self.columns, str(self.path))

    def _embedding(self, name: str) -> EmbeddingInfo:
        return self.embeddings[find(name, list(self.embeddings), str(self.path), "embedding")]

    def _whole(self, name: str) -> np.ndarray:
        whole, start = np.empty(0), 0
        for block in self._files[name].blocks([name]):
            values = self._decode(name, block[name])
            if start == 0:
                whole = np.empty(len(self), values.dtype)
            whole[start : start + len(values)] = values
            start += len(values)
        return whole

    def _decode(self, name: str, values: pa.ChunkedArray) -> np.ndarray:
        if name == "is_signal":
            return values.cast(pa.int8()).fill_null(-1).to_numpy()
        if name != "sample":
            return values.to_numpy()
        codes = {sample: code for code, sample in enumerate(self.samples)}
        dtype = np.int8 if len(codes) < 128 else np.int16
        pieces = [np.empty(0, dtype)]
        for chunk in values.chunks:
            if chunk.null_count or not codes.keys() >= set(names := chunk.dictionary.to_pylist()):
                raise JetlensError(
                    f"{self.path} has samples that its manifest does not list. Build it again."
                )
            pieces.append(np.array([codes[sample] for sample in names], dtype)[chunk.indices.to_numpy()])
        return np.concatenate(pieces)
