"""The atlas, as users meet it. Each method hands its work to one of the packages below."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.store import exports
from jetlens.store.additions import add_columns, check_free, copying
from jetlens.store.columns import DISTORTION_PREFIX
from jetlens.store.constituents import Precision
from jetlens.store.store import Progress, Rows, Store

if TYPE_CHECKING:
    import hist

    from jetlens.embedding.embedder import Embedder
    from jetlens.embedding.geometry import Geometry


class Atlas(Store):
    """Jets with their labels, observables, map coordinates, detector scores and constituents.

    Make one with `jetlens.build` and open it with `Atlas.open`. Columns are read from disk each time they
    are asked for. Wherever a method takes `rows`, they are row numbers, a slice or a boolean mask.
    """

    def select(self, polygon: ArrayLike, embedding: str = "euclidean") -> np.ndarray:
        """Which jets lie inside (m, 2) vertices on a map, as a boolean mask."""
        from jetlens.query.select import select

        return select(self, polygon, embedding)

    def neighbours(self, row: int, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the `k` jets nearest to one, and their exact EMDs, nearest first."""
        from jetlens.query.neighbours import neighbours

        return neighbours(self, row, k)

    def add_scores(
        self,
        scores: Any,
        name: str | None = None,
        *,
        columns: str | Sequence[str] | None = None,
        on: str | Sequence[str] | Mapping[str, str] | None = None,
        per: str | None = None,
        lower_is_anomalous: bool = False,
        allow_missing: bool = False,
        tree: str | None = None,
        overwrite: bool = False,
    ) -> tuple[str, ...]:
        """Add scores from an array, Series, DataFrame, dict of arrays or file. Returns their names.

        columns        Those that hold scores. Default: `score` and `score_*`, or else the only candidate.
        on             The ids to join on, as a list or as {the atlas's column: the table's}, or "order".
                       Default: the ids that both have, if `event` or `row` is among them; else the order.
        per            "event" gives all jets of an event one score. Ids without `jet` imply it.
        allow_missing  Score jets that the table lacks as NaN, which passes no cut.
        """
        from jetlens.scoring.scores import add_scores

        return add_scores(
            self, scores, name, columns, on, per, lower_is_anomalous, allow_missing, tree, overwrite
        )

    def score(
        self,
        detector: Any,
        name: str | None = None,
        *,
        features: Sequence[str] | str | None = None,
        train: bool = False,
        folds: int = 5,
        max_train: int = 100_000,
        seed: int = 0,
        lower_is_anomalous: bool = False,
        overwrite: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> str:
        """Score every jet with a shipped name, a folder, an estimator or a function. Returns the name.

        features  The columns that an estimator or function gets as a DataFrame, or "jets" for Jets.
        train     Train a copy for each of `folds` folds of events, on at most `max_train` background jets of
                  the other folds (a classifier: signal too), so that no model scores a jet that it has seen.

        The scores of scikit-learn's outlier detectors and densities are negated for you.
        """
        from jetlens.scoring.detectors import score

        return score(
            self,
            detector,
            name,
            features,
            train,
            folds,
            max_train,
            seed,
            lower_is_anomalous,
            overwrite,
            on_progress,
        )

    def add_embedding(
        self,
        name: str,
        embedder: Embedder | str | PathLike[str] | ArrayLike,
        *,
        geometry: Geometry | None = None,
        overwrite: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> None:
        """Add a map from an embedder, which is copied in, or from (n, dim) points in `geometry`."""
        from jetlens.scoring.embeddings import add_embedding

        add_embedding(self, name, embedder, geometry, overwrite, on_progress)

    def add_columns(self, columns: Mapping[str, Any] | pd.DataFrame, *, overwrite: bool = False) -> None:
        """Add observables, with one value for each jet in the atlas's order."""
        add_columns(self, columns, overwrite, {})

    def add_kinds(self, *, overwrite: bool = False, on_progress: Progress = lambda done, total: None) -> None:
        """Add the column `kind`, which breadth is measured over, to an atlas that was built without it."""
        from jetlens.scoring.kinds import add_kinds

        add_kinds(self, overwrite, on_progress)

    def add_distortion(
        self,
        references: int = 32,
        *,
        seed: int = 0,
        threads: int = 1,
        overwrite: bool = False,
        on_progress: Callable[[int], None] = lambda done: None,
    ) -> pd.DataFrame:
        """Add, for each map, a column that says how badly each jet is placed on it, and return them.

        The column is the mean relative error of the jet's distances to the same few reference jets.
        """
        from jetlens.query.map_errors import local_distortion

        check_free(self, [DISTORTION_PREFIX + name for name in self.maps], overwrite)
        columns = local_distortion(self, references, seed, threads, on_progress)
        self.add_columns(columns, overwrite=overwrite)
        return columns

    def copy(self, path: str | PathLike[str], *, overwrite: bool = False) -> Atlas:
        """A copy to add to, as the shipped atlases are never changed."""
        folder = Path(path).expanduser().resolve()
        with copying(self, folder, overwrite):
            pass
        return Atlas.open(folder)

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
        exports.export(self, Path(path).expanduser(), rows, provenance, columns, overwrite, constituents)

    def histogram(
        self,
        column: str,
        bins: int | Sequence[float] = 50,
        range: tuple[float, float] | None = None,
        rows: Rows = None,
        *,
        weighted: bool = True,
    ) -> hist.Hist:
        """A histogram with the axes "samples" and "value", errors and overflow. NaN is in no bin."""
        return exports.histogram(self, column, bins, range, rows, weighted)


def build(
    inputs: Any,
    output: str | PathLike[str],
    embeddings: Sequence[str] | Mapping[str, Any] = ("euclidean", "poincare"),
    detectors: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    geometries: Mapping[str, Geometry] | None = None,
    workers: int = 1,
    scheduler: Any = None,
    chunk_jets: int = 10_000,
    compact: int | None = None,
    rounded: bool = False,
    kind: str = "jets",
    description: str = "",
    overwrite: bool = False,
    on_progress: Progress = lambda done, total: None,
    **options: Any,
) -> Atlas:
    """Measure, embed and score jets, and store them as an atlas. An interrupted build resumes when rerun.

    inputs       Whatever `read` takes, `Jets`, or a list of them. `options` are those of `read`.
    embeddings   Shipped names or folders, or a mapping from a name to either or to an `Embedder`. A
                 mapping to column names, as in {"mine": ("x", "y")}, makes the inputs flat tables or
                 DataFrames; `geometries` then says which maps are not Euclidean.
    detectors    Shipped names or folders, or a mapping from a name to anything that `Atlas.score` takes.
                 The default is the shipped set for jets, and none for tables.
    workers      The number of local Dask workers. With one, the build runs in this process.
    scheduler    A Dask scheduler's address, cluster or client, in place of `workers`.
    compact      Keep only this many constituents of each jet, and round what is stored.
    rounded      Round as `compact` does, but keep every constituent.
    on_progress  Called with the number of chunks done and their total.
    """
    from jetlens.building.build import build
    from jetlens.building.settings import Settings, by_name

    settings = Settings(
        embeddings=by_name(embeddings, "map"),
        detectors=None if detectors is None else by_name(detectors, "detector"),
        geometries=geometries or {},
        precision=Precision.of(compact, rounded),
        kind=kind,
        description=description,
        workers=workers,
        scheduler=scheduler,
        chunk_jets=chunk_jets,
        overwrite=overwrite,
    )
    folder = Path(output).expanduser()
    build(inputs, folder, settings, options, on_progress)
    return Atlas.open(folder)
