"""Reading an atlas's folder: its columns, its rows and the constituents of its jets."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

import jetlens_pretrained as pretrained
from jetlens.embedding.embedder import Embedder
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.identity import event_codes
from jetlens.io.vocabulary import event_key
from jetlens.jets.container import Jets
from jetlens.store.columns import IDS, LABELS, find
from jetlens.store.constituents import read_constituents
from jetlens.store.index_folder import IndexFolder
from jetlens.store.location import check_atlas
from jetlens.store.manifest import FILE_NAME, EmbeddingInfo, Manifest, inside, read_manifest
from jetlens.store.parquet import ParquetRows
from jetlens.store.publishing import recover
from jetlens.store.rows import in_row_order, row_numbers

Rows = ArrayLike | slice | None
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class _Snapshot:
    """The atlas as one manifest describes it. It is replaced whole, so no answer mixes old and new."""

    manifest: Manifest
    files: dict[str, ParquetRows]  # by column
    parts: list[ParquetRows]
    index_folder: IndexFolder
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path) -> "_Snapshot":
        manifest = read_manifest(folder)

        def file(relative: str, n_rows: int, keep_footer: bool) -> ParquetRows:
            path = inside(folder, relative)
            if not path.is_file():
                raise JetlensError(f"{folder} lacks its file {relative}. Copy or build the atlas again.")
            return ParquetRows(path, n_rows, path.stat(), keep_footer)

        held: dict[str, list[str]] = {}
        for name, entry in manifest.columns.items():
            held.setdefault(entry.file, []).append(name)
        files = {relative: file(relative, manifest.n_jets, True) for relative in held}
        for relative, names in held.items():
            files[relative].check(names)
        return cls(
            manifest,
            {name: files[entry.file] for name, entry in manifest.columns.items()},
            [file(part.file, part.n_jets, False) for part in manifest.parts],
            IndexFolder(folder),
        )

    def whole(self, name: str) -> np.ndarray:
        whole = np.empty(0)
        for rows, values in self.blocks(name):
            if rows.start == 0:
                whole = np.empty(self.manifest.n_jets, values.dtype)
            whole[rows] = values
        return whole

    def blocks(self, name: str) -> Iterator[tuple[slice, np.ndarray]]:
        start = 0
        for block in self.files[name].blocks([name]):
            yield slice(start, start + len(block)), self.decode(name, block[name])
            start += len(block)

    def decode(self, name: str, values: pa.ChunkedArray) -> np.ndarray:
        if name == "is_signal":
            return values.cast(pa.int8()).fill_null(-1).to_numpy()
        if name != "sample":
            return values.to_numpy()
        codes = {entry.name: code for code, entry in enumerate(self.manifest.samples)}
        dtype = np.int8 if len(codes) < 128 else np.int16
        pieces = [np.empty(0, dtype)]
        for chunk in values.chunks:
            names = chunk.dictionary.to_pylist()
            if chunk.null_count or not codes.keys() >= set(names):
                raise JetlensError(
                    f"{self.files[name].path} has samples that its manifest does not list. Build it again."
                )
            pieces.append(np.array([codes[sample] for sample in names], dtype)[chunk.indices.to_numpy()])
        return np.concatenate(pieces)


def find_atlas(path: str | PathLike[str]) -> Path | None:
    """The folder of the atlas with this path or shipped name, or None if there is no such atlas."""
    folder = Path(path).expanduser()
    recover(folder)
    if (folder / FILE_NAME).exists():
        return folder.resolve()
    shipped = str(path) in pretrained.names(pretrained.ATLASES)
    return (pretrained.ATLASES / str(path)).resolve() if shipped else None


class Store:
    """What an atlas holds. Columns are read from disk each time they are asked for.

    It shows the atlas as it was when it was opened, with its own additions. `has_changed` says whether
    another process has added to it since, and `reload` catches up.

    Wherever a method takes `rows`, they are row numbers, a slice or a boolean mask.
    """

    _snapshot: _Snapshot

    def __init__(self, path: Path):
        self.path = path

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Open the atlas in a folder, or a shipped one by its name, such as "jets"."""
        check_atlas(path)
        folder = find_atlas(path) or Path(path).expanduser().resolve()
        if not folder.exists():
            raise JetlensError(f"{path} is not finished. If its build has stopped, run it again to resume.")
        store = cls(folder)
        store.reload()
        return store

    def reload(self) -> None:
        """Catch up with what another process, such as `jetlens score`, has done to the atlas."""
        recover(self.path)
        self._snapshot = _Snapshot.of(self.path)

    @property
    def has_changed(self) -> bool:
        """Whether the atlas on disk differs from the one that is open."""
        try:
            for file in set(self._snapshot.files.values()):  # a copy made over it may have the same manifest
                file.check_unchanged()
            return read_manifest(self.path) != self.manifest
        except JetlensError:
            return True

    def __len__(self) -> int:
        return self.manifest.n_jets

    @property
    def manifest(self) -> Manifest:
        """The contents of `manifest.json`: what the atlas holds, and where it came from."""
        return self._snapshot.manifest

    @property
    def embeddings(self) -> dict[str, EmbeddingInfo]:
        """The geometry, columns and measured distortion of each embedding, by name."""
        return self.manifest.embeddings

    @property
    def cache(self) -> dict[Any, Any]:
        """The place where tables and plots keep their results for reuse. A reload empties it."""
        return self._snapshot.cache

    @property
    def index_folder(self) -> IndexFolder:
        """The place on disk where the query index is kept."""
        return self._snapshot.index_folder

    @property
    def name(self) -> str:
        """The name of the atlas's folder, without ".atlas"."""
        return self.path.name.removesuffix(".atlas")

    @property
    def samples(self) -> tuple[str, ...]:
        """The names of the samples, in the order in which they first appear."""
        return tuple(entry.name for entry in self.manifest.samples)

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the columns that describe the jets, such as "mass" and "tau21"."""
        return tuple(name for name, entry in self.manifest.columns.items() if entry.role == "observable")

    @property
    def detectors(self) -> tuple[str, ...]:
        """The names of the detectors. The scores of each are in the column `score_<name>`."""
        return tuple(self.manifest.detectors)

    @property
    def maps(self) -> tuple[str, ...]:
        """The names of the embeddings that have two dimensions, and so can be drawn."""
        return tuple(name for name, info in self.embeddings.items() if info.dim == 2)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of `to_pandas()`, which omits embeddings of over two dimensions."""
        hidden = {name for info in self.embeddings.values() if info.dim != 2 for name in info.columns}
        return tuple(name for name in self.manifest.columns if name not in hidden)

    @property
    def has_constituents(self) -> bool:
        """Whether the jets' particles are stored. An atlas that was built from a table has none."""
        return self.manifest.constituents is not None

    @property
    def particle_fields(self) -> tuple[str, ...]:
        """What is stored of each particle besides its momentum, such as `charge` and `type`."""
        return tuple(self.manifest.constituents.fields if self.manifest.constituents else ())

    @property
    def truncation(self) -> int | None:
        """The number of constituents at which jets were cut short, or None if every jet is whole."""
        entry = self.manifest.constituents
        return entry.max_per_jet if entry and entry.n_truncated != 0 else None

    @property
    def sample_codes(self) -> np.ndarray:
        """For each jet, the position of its sample's name in `samples`."""
        return self._snapshot.whole("sample")

    @property
    def labels(self) -> np.ndarray:
        """For each jet, 1 if it is signal, 0 if it is background and -1 if it is unlabelled."""
        return self._snapshot.whole("is_signal")

    def events(self, *, across_samples: bool = False) -> np.ndarray:
        """For each jet, the number of its event, counted from 0. Use it to keep an event's jets together.

        Events are told apart by their whole key: file, run, luminosity block and number. Two samples that use
        the same ids are taken to hold different events, unless `across_samples` is set.
        """
        others = [] if across_samples else [name for name in ("sample", "jet") if name in self.columns]
        return event_codes(self.to_pandas([*event_key(self.columns), *others]))

    def column(self, name: str) -> np.ndarray:
        """One column as a NumPy array, with a value for each jet.

        `is_signal` is False for unlabelled jets as well as for background. `labels` tells the two apart.
        """
        name = self._spelt(name)
        values = self._snapshot.whole(name)
        if name == "sample":
            return np.array(self.samples, dtype=object)[values]
        return values == 1 if name == "is_signal" else values

    def blocks(self, name: str) -> Iterator[tuple[slice, np.ndarray]]:
        """One column a piece at a time, each with its rows. Samples and labels come as their codes."""
        return self._snapshot.blocks(self._spelt(name))

    def stamp(self, columns: Sequence[str]) -> list[tuple[int, ...]]:
        """A value that changes whenever the file of one of these columns does."""
        snapshot = self._snapshot
        return [snapshot.files[self._spelt(name)].stamp(snapshot.index_folder) for name in columns]

    def points(self, embedding: str) -> np.ndarray:
        """The jets' coordinates in an embedding, with one row for each jet."""
        snapshot = self._snapshot
        return np.column_stack([snapshot.whole(name) for name in self._embedding(embedding).columns])

    def to_pandas(self, columns: Sequence[str] | None = None, rows: Rows = None) -> pd.DataFrame:
        """The atlas as a DataFrame, or some of its `columns` and `rows`. The index is the row number."""
        snapshot = self._snapshot
        names = list(dict.fromkeys(self.columns if columns is None else map(self._spelt, columns)))
        values: dict[str, Any]
        if rows is None:
            index, values = pd.RangeIndex(len(self)), {name: snapshot.whole(name) for name in names}
        else:
            index = pd.Index(self.row_numbers(rows))
            ascending, order = np.unique(index, return_inverse=True)
            values = dict.fromkeys(names)
            for file in {snapshot.files[name] for name in names}:
                table = file.take([name for name in names if snapshot.files[name] is file], ascending)
                values |= {name: snapshot.decode(name, table[name])[order] for name in table.column_names}
        if "sample" in values:
            values["sample"] = pd.Categorical.from_codes(values["sample"], self.samples)
        if "is_signal" in values:
            values["is_signal"] = pd.arrays.BooleanArray(values["is_signal"] == 1, values["is_signal"] < 0)
        return pd.DataFrame(values, index=index, copy=False)

    def jets(
        self, rows: Rows = None, columns: Sequence[str] | None = None, *, fields: Sequence[str] | None = None
    ) -> Jets:
        """The jets in `rows` with their constituents, as `Jets`.

        `columns` names the per-jet columns to attach, which are otherwise the labels and ids. `fields` names
        the particle fields to read, which are otherwise all that the atlas has.
        """
        if not self.has_constituents:
            raise JetlensError(
                f"{self.path} has no constituents, as it was made from a table. Build it from jet files."
            )
        stored = self.particle_fields
        fields = stored if fields is None else [self.find(name, stored, "particle field") for name in fields]
        wanted = self.row_numbers(rows)
        ascending, order = np.unique(wanted, return_inverse=True)
        jets = read_constituents(self._snapshot.parts, ascending, fields)
        jets = jets if np.array_equal(ascending, wanted) else jets[order]
        columns = [name for name in (*LABELS, *IDS) if name in self.columns] if columns is None else columns
        jets = jets.with_columns(self.to_pandas(columns, wanted))
        return jets.with_truncation(self._is_truncated(jets, wanted)) if self.truncation else jets

    def warn_if_truncated(self, consequence: str, needed: int | None = None) -> None:
        """Warn if jets were cut short at fewer than the `needed` constituents. None stands for all."""
        if self.truncation and (needed is None or needed > self.truncation):
            count = self.manifest.constituents and self.manifest.constituents.n_truncated
            share = f", which cuts {count:,} of its {len(self):,} jets short" if count else ""
            message = (
                f"{self.name!r} keeps only the {self.truncation} hardest constituents of a jet{share}, so "
                f"{consequence}. Build an atlas without --compact to use whole jets."
            )
            warnings.warn(message, JetlensWarning, stacklevel=3)

    def embedder(self, embedding: str) -> Embedder:
        """The model that gave an embedding's coordinates, to place more jets on the same map."""
        info = self._embedding(embedding)
        if info.model is None:
            raise JetlensError(
                f"The embedding {embedding!r} of {self.path} came as coordinates, with no model."
            )
        for name in self.manifest.own_files:
            if name.startswith(f"{info.model}/"):
                inside(self.path, name)
        try:
            return Embedder.load(inside(self.path, info.model))
        finally:  # a rebuilt atlas has another model under the same name
            self._snapshot.files[info.columns[0]].check_unchanged()

    def check_unchanged(self) -> None:
        """Refuse to go on if any file of the open atlas has since been replaced."""
        for file in {*self._snapshot.files.values(), *self._snapshot.parts}:
            file.check_unchanged()

    def slices(self, size: int = 32_768) -> Iterator[slice]:
        """Slices that cover all the rows, so that you can go through the jets a piece at a time."""
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))

    def row_numbers(self, rows: Rows) -> np.ndarray:
        """Turn row numbers, a slice or a boolean mask into an array of row numbers."""
        return row_numbers(self.manifest, rows, str(self.path))

    def in_row_order(self, values: Any, name: str) -> Any:
        """Put one value for each jet into the atlas's order, going by its pandas index if it has one."""
        if isinstance(values, Mapping):
            return {key: self.in_row_order(column, str(key)) for key, column in values.items()}
        return in_row_order(self.manifest, values, name)

    def find(self, name: str, available: Sequence[str], what: str = "column") -> str:
        """Return `name` as the atlas spells it, or raise an error that lists what is `available`."""
        try:
            return find(name, available, str(self.path), what)
        except JetlensError as error:
            hint = " It has changed since it was opened: call its reload()." if self.has_changed else ""
            raise JetlensError(f"{error}{hint}") from None

    def _is_truncated(self, jets: Jets, rows: np.ndarray) -> np.ndarray:
        full = jets.counts == self.truncation
        if "n_constituents" not in self.observables:
            return full
        return full & (self.to_pandas(["n_constituents"], rows)["n_constituents"].to_numpy() != jets.counts)

    def _spelt(self, column: str) -> str:
        return column if column in self._snapshot.files else self.find(column, self.columns)

    def _embedding(self, name: str) -> EmbeddingInfo:
        return self.embeddings[self.find(name, list(self.embeddings), "embedding")]
