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
        """Open the atlas in a folder, or a shipped one by its name, such as "jets"."""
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
        """Catch up with what another process, such as `jetlens score`, has done to the atlas."""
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
        """For each jet, the number of its event, counted from 0. Use it to keep an event's jets together.

        Events are told apart by their whole key: file, run, luminosity block and number. Two samples that use
        the same ids are taken to hold different events, unless `across_samples` is set.
        """
        return self.store.events(across_samples=across_samples)

    def column(self, name: str) -> np.ndarray:
        """One column as a NumPy array, with a value for each jet.

        `is_signal` is False for unlabelled jets as well as for background. `labels` tells the two apart.
        """
        return self.store.column(name)

    def points(self, embedding: str) -> np.ndarray:
        """The jets' coordinates in an embedding, with one row for each jet."""
        return self.store.points(embedding)

    def to_pandas(self, columns: Sequence[str] | None = None, rows: Rows = None) -> pd.DataFrame:
        """The atlas as a DataFrame, or some of its `columns` and `rows`. The index is the row number."""
        return self.store.to_pandas(columns, rows)

    def jets(
        self, rows: Rows = None, columns: Sequence[str] | None = None, *, fields: Sequence[str] | None = None
    ) -> Jets:
        """The jets in `rows` with their constituents, as `Jets`.

        `columns` names the per-jet columns to attach, which are otherwise the labels and ids. `fields` names
        the particle fields to read, which are otherwise all that the atlas has.
        """
        return self.store.jets(rows, columns, fields=fields)

    def embedder(self, embedding: str) -> Embedder:
        """The model that gave an embedding's coordinates, to place more jets on the same map."""
        return self.store.embedder(embedding)

    def slices(self, size: int = 32_768) -> Iterator[slice]:
        """Slices that cover all the rows, so that you can go through the jets a piece at a time."""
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
        """Write rows to a .parquet, .csv, .root or .h5 file, with their ids and the atlas's provenance.

        `provenance` holds notes of your own to record beside that. With `constituents` the file also holds
        each jet's particles and their fields, for a detector that runs elsewhere or for `jetlens.read`.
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
        """The weighted histogram of a column as a `hist.Hist`, to fit or to draw yourself.

        Its axes are "samples" and "value", and it has errors and overflow bins. A NaN falls in no bin.
        """
        return exports.histogram(self.store, column, bins, range, rows, weighted)
