"""The atlas, as users meet it. It holds a store, and hands its work to the packages below."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jetlens.atlas.additions import Additions
from jetlens.atlas.hunting import Hunting
from jetlens.atlas.tables import Tables
from jetlens.store.additions import copying
from jetlens.store.constituents import Precision
from jetlens.store.store import Progress

if TYPE_CHECKING:
    from jetlens.embedding.geometry import Geometry
    from jetlens.plot.methods import Plots


class Atlas(Tables, Additions, Hunting):
    """A folder of jets, with their labels, observables, places on the maps, scores and constituents.

    Make one with `jetlens.build` and open it with `Atlas.open`. Columns are read from disk each time they
    are asked for. Wherever a method takes `rows`, they are row numbers, a slice or a boolean mask.
    """

    @property
    def plot(self) -> Plots:
        """The plots, as HoloViews objects: `atlas.plot.map()`, `.roc()`, `.histogram("mass")` and more."""
        from jetlens.plot.methods import Plots

        return Plots(self.store)

    def copy(self, path: str | PathLike[str], *, overwrite: bool = False) -> Atlas:
        """Copy the atlas to a new folder and open the copy. A shipped atlas must be copied to add to it."""
        folder = Path(path).expanduser().resolve()
        with copying(self.store, folder, overwrite):
            pass
        return Atlas.open(folder)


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
