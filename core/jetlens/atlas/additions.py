"""Adding scores, maps and columns to an atlas."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from jetlens.atlas.contents import Contents
from jetlens.index.flat_scores import flat_scores
from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.combinations.score import combined_name, combined_score
from jetlens.measures.distances.distortion import local_distortion
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import DISTORTION_PREFIX, SCORE_PREFIX
from jetlens.store.store import Progress

if TYPE_CHECKING:
    from jetlens.embedding.embedder import Embedder
    from jetlens.embedding.geometry import Geometry


class Additions(Contents):
    """The part of `Atlas` that adds to it."""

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
        """Add scores that were computed elsewhere.

        scores              An array, a Series, a DataFrame, a dictionary of arrays, or the path of a file.
        name                What to call the detector. By default it is named after its column or its file.
        columns             The columns that hold scores. By default they are `score` and `score_*`, or else
                            the only numeric column that is not an id.
        on                  The ids that match rows to jets: a list, or a mapping from the atlas's columns to
                            the table's. "order" matches by position. By default the ids that both sides have
                            are used, if `event` or `row` is among them, and otherwise the position.
        per                 "event" gives all the jets of an event one score. Ids without `jet` imply this.
        lower_is_anomalous  Negate the scores, as a likelihood or a p-value needs.
        allow_missing       Give NaN, which passes no cut, to the jets that the table lacks.
        tree                The ROOT tree or HDF5 group to read, if the file has several.
        overwrite           Replace a score of the same name.

        Returns the names of the new detectors.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.Atlas.open("toy").copy(f"{folder}/my.atlas")
        ...     atlas.add_scores(atlas.column("tau21"), "prongs", lower_is_anomalous=True)
        ('prongs',)
        """
        from jetlens.scoring.scores import add_scores

        return add_scores(
            self.store, scores, name, columns, on, per, lower_is_anomalous, allow_missing, tree, overwrite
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
        weighted: bool = True,
        lower_is_anomalous: bool = False,
        device: str | None = None,
        workers: int = 1,
        scheduler: Any = None,
        overwrite: bool = False,
        on_progress: Progress | None = None,
    ) -> str:
        """Run a detector over every jet, and add its scores. An interrupted run resumes when it is repeated.

        detector            A shipped name, a folder, a `Network`, a scikit-learn estimator or a function. The
                            scores of scikit-learn's outlier detectors and densities are negated for you.
        name                What to call the score. By default it is named after the detector.
        features            The columns that an estimator or function gets as a DataFrame, or "jets" for Jets.
        train               Train a copy for each fold of events on the background of the other folds, so that
                            no model scores a jet that it has seen. A classifier gets signal too.
        folds               The number of those folds.
        max_train           The most jets that each copy is trained on.
        seed                The seed of the folds and of the training.
        weighted            Follow the jets' weights in the training.
        lower_is_anomalous  Negate the scores.
        device              Where a `Network` runs, such as "cuda".
        workers             The number of local worker processes. With one, the scoring runs in this process.
        scheduler           A Dask scheduler's address, cluster or client, in place of `workers`.
        overwrite           Replace a score of the same name.
        on_progress         Called with the work done and its total. By default a long run shows a bar, or
                            writes lines with the time left if its output goes to a log.

        Returns the name of the new score, or of the first if a network gives several.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.Atlas.open("toy").copy(f"{folder}/my.atlas")
        ...     atlas.score(lambda table: table["mass"] / table["pt"], "boost")
        'boost'
        """
        from jetlens.scoring.detectors import score
        from jetlens.scoring.training import Training

        return score(
            self.store,
            detector,
            name,
            features=features,
            training=Training(folds, max_train, seed, weighted) if train else None,
            lower_is_anomalous=lower_is_anomalous,
            device=device,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            on_progress=on_progress,
        )

    def decorrelate(
        self,
        detector: str,
        against: str | Sequence[str] | bool = True,
        name: str | None = None,
        *,
        where: str | Sequence[str] | None = None,
        jet: str | None = None,
        overwrite: bool = False,
    ) -> str:
        """Add a detector's score made flat in the jet mass, or in other columns.

        detector   The name of one of the atlas's scores.
        against    The column or columns to be flat in. True stands for the same as `flat=True` in `view`.
        name       What to call the new score. By default it is the detector's name followed by `_flat`.
        where      Cuts that choose the background which is fitted, as in `view`.
        jet        Which jets of two-jet events are fitted, as in `view`.
        overwrite  Replace a score of the same name.

        Returns the name of the new score. It lies between 0 and 1, and a cut at 0.9 keeps 10% of the
        background at every mass.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.Atlas.open("toy").copy(f"{folder}/my.atlas")
        ...     name = atlas.add_scores(atlas.column("tau21"), "prongs")[0]
        ...     atlas.decorrelate(name, against="pt")
        'prongs_flat'
        """
        from jetlens.scoring.scores import store_scores

        resolved = resolve_view(self.store, detectors=[detector], flat=against or True, where=where, jet=jet)
        source, flattening = resolved.detectors[0], resolved.flattening
        assert flattening is not None
        name = f"{source}_flat" if name is None else name.removeprefix(SCORE_PREFIX)
        fitted = resolved.describe(resolved.scope)
        origin = {"origin": f"{source} made {flattening.describe()} for the background of {fitted}"}
        store_scores(
            self.store, {name: flat_scores(self.store, source, flattening)[0].copy()}, origin, overwrite
        )
        return name

    def combine(
        self,
        detectors: Sequence[str],
        name: str | None = None,
        *,
        view: ViewSource = None,
        flat: str | Sequence[str] | bool | None = None,
        where: str | Sequence[str] | None = None,
        jet: str | None = None,
        overwrite: bool = False,
    ) -> str:
        """Add a score that keeps a jet when any of several detectors does, as a row of `combinations` does.

        detectors  The names of two or more of the atlas's scores.
        name       What to call the new score. By default it is their names, joined by `_or_`.
        view       A view, a saved view's file or a link. Its samples and filters choose the background.
        flat       Make each score flat first, as in `view`.
        where      Cuts that choose the background, as in `view`.
        jet        Which jets of two-jet events are that background, as in `view`.
        overwrite  Replace a score of the same name.

        Returns the name of the new score. It is a jet's highest rank among the background, from 0 to 1, so a
        cut at 0.99 keeps what any of the detectors keeps at a background efficiency of 1%.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.Atlas.open("toy").copy(f"{folder}/my.atlas")
        ...     atlas.combine(["autoencoder", "isolation_forest"])
        'autoencoder_or_isolation_forest'
        """
        from jetlens.scoring.scores import store_scores

        resolved = resolve_view(self.store, view, detectors=detectors, flat=flat, where=where, jet=jet)
        usual = combined_name(resolved)
        name = usual if name is None else name.removeprefix(SCORE_PREFIX)
        check_free(self.store, [SCORE_PREFIX + name], overwrite)
        scores, origin = combined_score(resolved)
        store_scores(self.store, {name: scores}, {"origin": origin}, overwrite)
        return name

    def add_embedding(
        self,
        name: str,
        embedder: Embedder | str | PathLike[str] | ArrayLike,
        *,
        geometry: Geometry | None = None,
        overwrite: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> None:
        """Add another map, from a trained embedder or from coordinates of your own.

        name         What to call the map. Its columns are `<name>_x` and `<name>_y`.
        embedder     An `Embedder`, a shipped name or a folder, of which the atlas keeps a copy. It may also
                     be an array with a row of coordinates for each jet.
        geometry     The geometry of such coordinates. By default they are Euclidean.
        overwrite    Replace a map of the same name.
        on_progress  Called with the number of jets done and their total.

        Returns nothing. The map is then among `maps`.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jets = jl.Atlas.open("probes").jets(range(20), columns=[])
        ...     atlas = jl.build(jets, f"{folder}/my.atlas", ["euclidean"], detectors=[])
        ...     atlas.add_embedding("shapes", atlas.to_pandas(["tau1", "tau2"]))
        ...     atlas.maps
        ('euclidean', 'shapes')
        """
        from jetlens.scoring.embeddings import add_embedding

        add_embedding(self.store, name, embedder, geometry, overwrite, on_progress)

    def add_columns(self, columns: Mapping[str, Any] | pd.DataFrame, *, overwrite: bool = False) -> None:
        """Add observables of your own.

        columns    A DataFrame or a dictionary, with a value for each jet in each column.
        overwrite  Replace columns of the same names.

        Returns nothing. The columns can then be cut on and drawn like any other.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.Atlas.open("toy").copy(f"{folder}/my.atlas")
        ...     atlas.add_columns({"boost": atlas.column("pt") / atlas.column("mass")})
        ...     "boost" in atlas.observables
        True
        """
        add_columns(self.store, columns, overwrite, {})

    def add_kinds(self, *, overwrite: bool = False, on_progress: Progress = lambda done, total: None) -> None:
        """Add the column `kind`, which breadth is measured over, to an atlas that was built without it.

        overwrite    Assign the kinds again if the atlas has them.
        on_progress  Called with the number of jets done and their total.

        Returns nothing. It warns if the standard kinds do not suit the jets.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jets = jl.Atlas.open("probes").jets(range(20), columns=[])
        ...     atlas = jl.build(jets, f"{folder}/my.atlas", ["euclidean"], detectors=[])
        ...     atlas.add_kinds(overwrite=True)
        ...     atlas.column("kind").shape
        (20,)
        """
        from jetlens.scoring.kinds import add_kinds

        add_kinds(self.store, overwrite, on_progress)

    def add_distortion(
        self,
        references: int = 32,
        *,
        seed: int = 0,
        threads: int = 1,
        overwrite: bool = False,
        on_progress: Callable[[int], None] = lambda done: None,
    ) -> pd.DataFrame:
        """Add, for each map, a column that says how badly each jet is placed on it.

        references   How many reference jets every jet is compared with. The column is the mean relative error
                     of a jet's distances to them.
        seed         The seed by which they are drawn.
        threads      The number of threads that solve the exact EMDs.
        overwrite    Replace the columns if they are there.
        on_progress  Called with the number of jets that each step has finished.

        Returns the new columns as a DataFrame.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jets = jl.Atlas.open("probes").jets(range(20), columns=[])
        ...     atlas = jl.build(jets, f"{folder}/my.atlas", ["euclidean"], detectors=[])
        ...     list(atlas.add_distortion(references=4))
        ['distortion_euclidean']
        """
        check_free(self.store, [DISTORTION_PREFIX + name for name in self.maps], overwrite)
        columns = local_distortion(self.store, references, seed, threads, on_progress)
        self.add_columns(columns, overwrite=overwrite)
        return columns
