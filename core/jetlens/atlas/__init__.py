"""The atlas, as users meet it. It holds a store, and hands its work to the packages below."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jetlens.atlas.additions import Additions
from jetlens.atlas.hunting import Hunting
from jetlens.atlas.tables import Tables
from jetlens.signatures import shown_without_types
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

    >>> atlas = Atlas.open("toy")
    >>> atlas.to_pandas(["mass", "tau21"], rows=[3, 7]).shape
    (2, 2)
    """

    @property
    def plot(self) -> Plots:
        """The plots, as HoloViews objects: `atlas.plot.map()`, `.roc()`, `.histogram("mass")` and more."""
        from jetlens.plot.methods import Plots

        return Plots(self.store)

    def copy(self, path: str | PathLike[str], *, overwrite: bool = False) -> Atlas:
        """Copy the atlas. A shipped atlas must be copied before anything can be added to it.

        path       The new folder.
        overwrite  Whether to replace an atlas that is there.

        Returns the copy, opened.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Atlas.open("toy").copy(f"{folder}/mine.atlas").name
        'mine'
        """
        folder = Path(path).expanduser().resolve()
        with copying(self.store, folder, overwrite):
            pass
        return Atlas.open(folder)


@shown_without_types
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

    inputs       Whatever `read` takes, `Jets`, or a list of them.
    output       The folder of the new atlas.
    embeddings   Shipped names or folders, or a mapping from a name to either or to an `Embedder`. A
                 mapping to column names, as in {"mine": ("x", "y")}, makes the inputs flat tables or
                 DataFrames.
    detectors    Shipped names or folders, or a mapping from a name to anything that `Atlas.score` takes.
                 The default is the shipped set for jets, and none for tables.
    geometries   For a table's maps that are not Euclidean, their geometry by name.
    workers      The number of local worker processes. With one, the build runs in this process.
    scheduler    A Dask scheduler's address, cluster or client, in place of `workers`.
    chunk_jets   The number of jets that are read and worked on at a time.
    compact      Keep only this many constituents of each jet, and round what is stored.
    rounded      Round as `compact` does, but keep every constituent.
    kind         What a row is: "jets", "events" (for two jets each) or "images".
    description  A line that `jetlens info` and the dashboard show.
    overwrite    Whether to replace an atlas that is there, once the new one is complete.
    on_progress  Called with the number of chunks done and their total.
    options      The keywords of `read`, such as `sample` and `role`.

    Returns the `Atlas`, opened. The build warns if the jets are too soft or too full of pileup for the
    standard kinds and the shipped detectors, and marks those in the atlas as not standard.

    >>> import tempfile
    >>> import pandas as pd
    >>> table = pd.DataFrame({"u": [0.1, 0.7], "v": [0.4, 0.2], "is_signal": [0, 1], "score_mine": [1, 9]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     build(table, f"{folder}/my.atlas", embeddings={"plane": ("u", "v")})
    <Atlas 'my': 2 jets, maps ('plane',), detectors ('mine',)>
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
