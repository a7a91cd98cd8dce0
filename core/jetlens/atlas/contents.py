"""What an atlas holds, as users read it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from jetlens.store import exports
from jetlens.store.manifest import EmbeddingInfo
from jetlens.store.store import Rows, Store

if TYPE_CHECKING:
    import hist

    from jetlens.embedding.embedder import Embedder
    from jetlens.jets.container import Jets


class Contents:
    """The part of `Atlas` that reads its columns and jets."""

    def __init__(self, store: Store):
        self.store = store

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Open an atlas. Only its manifest is read now.

        path  The atlas's folder, or a shipped name: "jets", "probes", "dijets" or "toy".

        Returns the `Atlas`.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").name
        'toy'
        """
        return cls(Store.open(path))

    def __len__(self) -> int:
        return len(self.store)

    def __repr__(self) -> str:
        return f"<Atlas {self.name!r}: {len(self):,} jets, maps {self.maps}, detectors {self.detectors}>"

    @property
    def path(self) -> Path:
        """The atlas's folder."""
        return self.store.path

    @property
    def manifest(self) -> dict[str, Any]:
        """The contents of `manifest.json`: what the atlas holds, and where it came from."""
        return self.store.manifest.to_dict()

    def reload(self) -> None:
        """Catch up with what another process, such as `jetlens score`, has done to the atlas.

        Returns nothing. Afterwards this object shows the folder as it is now.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.reload()
        >>> atlas.has_changed
        False
        """
        self.store.reload()

    @property
    def has_changed(self) -> bool:
        """Whether the atlas on disk differs from the one that is open."""
        return self.store.has_changed

    @property
    def embeddings(self) -> dict[str, EmbeddingInfo]:
        """The geometry, columns and measured distortion of each embedding, by name."""
        return self.store.embeddings

    @property
    def name(self) -> str:
        """The name of the atlas's folder, without ".atlas"."""
        return self.store.name

    @property
    def samples(self) -> tuple[str, ...]:
        """The names of the samples, in the order in which they first appear."""
        return self.store.samples

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the columns that describe the jets, such as "mass" and "tau21"."""
        return self.store.observables

    @property
    def detectors(self) -> tuple[str, ...]:
        """The names of the detectors. The scores of each are in the column `score_<name>`."""
        return self.store.detectors

    @property
    def maps(self) -> tuple[str, ...]:
        """The names of the embeddings that have two dimensions, and so can be drawn."""
        return self.store.maps

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of `to_pandas()`, which omits embeddings of over two dimensions."""
        return self.store.columns

    @property
    def has_constituents(self) -> bool:
        """Whether the jets' particles are stored. An atlas that was built from a table has none."""
        return self.store.has_constituents

    @property
    def particle_fields(self) -> tuple[str, ...]:
        """What is stored of each particle besides its momentum, such as `charge` and `type`."""
        return self.store.particle_fields

    @property
    def truncation(self) -> int | None:
        """The number of constituents at which jets were cut short, or None if every jet is whole."""
        return self.store.truncation

    @property
    def sample_codes(self) -> np.ndarray:
        """For each jet, the position of its sample's name in `samples`."""
        return self.store.sample_codes

    @property
    def labels(self) -> np.ndarray:
        """For each jet, 1 if it is signal, 0 if it is background and -1 if it is unlabelled."""
        return self.store.labels

    def events(self, *, across_samples: bool = False) -> np.ndarray:
        """Number the events, for example to keep an event's jets in one fold.

        across_samples  Whether jets of different samples that have the same ids are of one event.

        Returns an integer for each jet, counted from 0. Events are told apart by their whole key: file,
        run, luminosity block and number.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> events = atlas.events()
        >>> len(events) == len(atlas), int(events.min())
        (True, 0)
        """
        return self.store.events(across_samples=across_samples)

    def column(self, name: str) -> np.ndarray:
        """Read one column.

        name  One of `columns`, such as "mass" or "score_autoencoder".

        Returns a NumPy array with a value for each jet. `is_signal` is False for unlabelled jets as well as
        for background; `labels` tells the two apart.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.column("mass").shape == (len(atlas),)
        True
        """
        return self.store.column(name)

    def points(self, embedding: str) -> np.ndarray:
        """Read the jets' coordinates in an embedding.

        embedding  One of `embeddings`, such as "euclidean".

        Returns an array with a row for each jet, and a column for each dimension.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.points(atlas.maps[0]).shape == (len(atlas), 2)
        True
        """
        return self.store.points(embedding)

    def to_pandas(self, columns: Sequence[str] | None = None, rows: Rows = None) -> pd.DataFrame:
        """Read the atlas, or part of it, as a table.

        columns  The names of the columns. Default: all of `columns`.
        rows     Row numbers, a slice or a boolean mask. Default: all.

        Returns a DataFrame whose index is the row number.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> table = atlas.to_pandas(["mass", "tau21"], rows=[3, 7])
        >>> table.index.tolist(), table.columns.tolist()
        ([3, 7], ['mass', 'tau21'])
        """
        return self.store.to_pandas(columns, rows)

    def jets(
        self, rows: Rows = None, columns: Sequence[str] | None = None, *, fields: Sequence[str] | None = None
    ) -> Jets:
        """Read jets with their constituents.

        rows     Row numbers, a slice or a boolean mask. Default: all.
        columns  The per-jet columns to attach. Default: the labels and ids.
        fields   The particle fields to read. Default: all that the atlas has.

        Returns the `Jets`, in the order of `rows`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.jets([3, 7], columns=["mass"], fields=[])
        <Jets: 2 jets, columns ['mass']>
        """
        return self.store.jets(rows, columns, fields=fields)

    def embedder(self, embedding: str) -> Embedder:
        """Load the model that made a map, to place more jets on it.

        embedding  One of `embeddings`. A map that came as bare coordinates has no model.

        Returns the `Embedder`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.embedder(atlas.maps[0]).embed(atlas.jets([3, 7])).shape
        (2, 2)
        """
        return self.store.embedder(embedding)

    def slices(self, size: int = 32_768) -> Iterator[slice]:
        """Go through the jets a piece at a time, to bound the memory that they take.

        size  The most jets in a piece.

        Returns an iterator of slices that cover all the rows, in order.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> next(atlas.slices(100))
        slice(0, 100, None)
        """
        return self.store.slices(size)

    def export(
        self,
        path: str | PathLike[str],
        rows: Rows = None,
        provenance: Mapping[str, Any] | None = None,
        *,
        columns: Sequence[str] | None = None,
        constituents: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write jets to a file, with their ids and the atlas's provenance.

        path          A name that ends in .parquet, .csv, .root or .h5.
        rows          Row numbers, a slice or a boolean mask. Default: all.
        provenance    Notes of your own, to record beside the atlas's.
        columns       The columns to write besides the ids. Default: all.
        constituents  Whether to add each jet's particles, for `jetlens.read` or a detector elsewhere.
        overwrite     Whether to replace a file that exists.

        Returns nothing. The file appears only once it is complete.

        >>> import tempfile
        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas.export(f"{folder}/picked.parquet", rows=[3, 7], columns=["mass"])
        ...     pd.read_parquet(f"{folder}/picked.parquet")["row"].tolist()
        [3, 7]
        """
        exports.export(
            self.store, Path(path).expanduser(), rows, provenance, columns, overwrite, constituents
        )

    def histogram(
        self,
        column: str,
        bins: int | Sequence[float] = 50,
        range: tuple[float, float] | None = None,
        rows: Rows = None,
        *,
        weighted: bool = True,
    ) -> hist.Hist:
        """Fill a histogram of a column for each sample, to fit or to draw yourself.

        column    The name of a numeric column.
        bins      The number of equal bins, or their ascending edges.
        range     The (low, high) that equal bins cover. Default: that of the whole atlas.
        rows      Row numbers, a slice or a boolean mask. Default: all.
        weighted  Whether each jet counts with its weight, or once.

        Returns a `hist.Hist` with the axes "samples" and "value", errors and overflow bins. A NaN falls in
        no bin.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.histogram("mass", bins=20, rows=slice(100), weighted=False).sum().value
        100.0
        """
        return exports.histogram(self.store, column, bins, range, rows, weighted)
