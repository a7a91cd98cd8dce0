"""`jl.hunt` and `atlas.hunt`: the search for a resonance, with a result that can be drawn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from jetlens.atlas.contents import Contents
from jetlens.files import refuse_existing
from jetlens.search.result import HuntResult, read_result, write_result
from jetlens.signatures import shown_without_types

FIGURES = (".png", ".pdf", ".svg")


class Hunt(HuntResult):
    """What a hunt found, and all that a colleague needs to repeat it. `jl.hunt` returns it.

    global_significance  The best test's, allowing for every window, look, cut and peak. None if refused.
    refusals             Why it was refused, and what to try.
    best                 The `window`, `efficiency` and local `significance` of the best test.
    windows              Each window's bin `edges`, and for each of its `cuts` the counts and the fit.
                         It also has each of the `looks`, and in `shuffled` which features matter.
    confirmation         The test of the events that were held back, with its `significance`, or None.
    validation           The validation that was given, or None.
    scores               Each event's score in the best window, as the share of the events that it outranks.
                         So 0.99 is the cut at 1%. It is NaN for an event that was not used.
    ids                  The event number of each score. A table's events keep the order of its rows.
    copies, thinned      How many events were left out as copies of others, and to undo uneven weights.
    toy_p_value          The global p-value from toys, if there were any.
    version, settings    The release of jetlens, and the arguments of `jl.hunt`.
    input_hash           A hash of the masses, features and weights that were given.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
    >>> found = jl.hunt(events, signal_region=(3300, 3700), score="mine")
    >>> jl.hunt(events, **found.settings) == found
    True
    """

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Hunt:
        """Read a hunt that `save` or `jetlens hunt -o` wrote, in this release or an earlier one.

        path  The JSON file.

        Returns the `Hunt`. One from before `jl.hunt` existed has no scores.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jl.hunt(events, signal_region=(3300, 3700), score="mine").save(f"{folder}/hunt.json")
        ...     jl.Hunt.open(f"{folder}/hunt.json").settings["signal_region"]
        [3300.0, 3700.0]
        """
        return cls(**dict(read_result(Path(path).expanduser())))

    def plot(self) -> Any:
        """Draw the best window's spectra and fits, the pass rates, and the local significance of each test.

        Returns a HoloViews layout, which shows itself in a notebook.

        >>> import jetlens as jl, numpy as np
        >>> rng = np.random.default_rng(0)
        >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
        >>> type(jl.hunt(events, signal_region=(3300, 3700), score="mine").plot()).__name__
        'Layout'
        """
        from jetlens.plot import elements
        from jetlens.plot.resonance.hunt import hunt_charts

        return elements.layout(hunt_charts(self))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write every number and the events' scores as JSON, or write the figure.

        path       A file. If its name ends in .png, .pdf or .svg, it gets the figure of `plot`.
        overwrite  Replace a file that is already there.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
        >>> found = jl.hunt(events, signal_region=(3300, 3700), score="mine")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found.save(f"{folder}/hunt.json")
        ...     jl.Hunt.open(f"{folder}/hunt.json") == found
        True
        """
        path = Path(path).expanduser()
        refuse_existing(path, overwrite)
        if path.suffix.lower() in FIGURES:
            from jetlens.plot.methods import Plots

            path.parent.mkdir(parents=True, exist_ok=True)
            Plots.save(self.plot(), path, overwrite=overwrite)
        else:
            write_result(self, path)


@shown_without_types
def hunt(
    events: Any,
    signal_region: tuple[float, float] | None = None,
    *,
    scan: float | None = None,
    step: float | None = None,
    sideband: float | None = None,
    peak_width: float | None = None,
    method: Any = None,
    mass: str | None = None,
    features: Sequence[str] | None = None,
    score: str | None = None,
    jet: str | None = None,
    samples: Sequence[str] | None = None,
    where: Sequence[str] | None = None,
    cuts: Sequence[float] | None = None,
    degree: int = 1,
    folds: int = 5,
    inject: int | None = None,
    toys: int = 0,
    hold_back: float = 0.0,
    remove_dependence: bool = True,
    seed: int = 0,
    validation: Any = None,
    workers: int = 1,
    scheduler: Any = None,
    store: str | None = None,
    overwrite: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> Hunt:
    """Search a mass spectrum for a resonance, with no truth labels, as `jetlens hunt` does.

    events             An atlas, `Jets`, files, or a table such as a DataFrame with a row for each event.
    signal_region      One window (low, high), in the units of the mass.
    scan, step         The width of a window that slides over the whole range, in place of `signal_region`,
                       and the distance between two windows. By default that is half the width.
    sideband           The width of each sideband. By default the method learns from half the window's
                       width on each side, and the fit reaches out to twice the window's width, if it can.
    peak_width         The standard deviation of the signal's mass. By default it is a quarter of the window.
    method             One method by its name, or an estimator such as `jl.detectors.CWoLa()`. By default the
                       hunt takes every look that the features allow for, and pays for their number.
    mass               The resonant column. By default it is `mjj`, which two jets give if it is missing.
    features           The columns to learn from. By default they are all but labels, weights and ids. Jets
                       give the set "particles", or with a `method` the four of the set "lhco".
    score              A column or detector of your own to cut on. Nothing is trained then.
    jet                Whose `score` counts in an atlas: "either", "both", "heavier" or "lighter".
    samples, where     The samples of an atlas to search, and cuts such as "delta_eta < 1.3". In an atlas, a
                       cut such as "pt > 500" is on both jets.
    cuts               The shares of the events to keep. By default 0.1, and steps from 0.01 to 0.0001.
    degree             The degree of the polynomial that the logarithm of the pass rate is fitted by.
    folds              Each of this many folds is scored by a model of the others. An estimator has its own.
    inject             Keep only this many of the events that are labelled as signal.
    toys               Repeat the hunt on this many made-up backgrounds, for a second global p-value.
    hold_back          The share of the events that is left out of the search, and then tests its best cut.
    remove_dependence  Take out how the features follow the mass, before the training.
    seed               Decides the folds, the training and the toys.
    validation         A `Validation` of this search, or its folder. The result keeps it.
    workers, scheduler  Local worker processes, or a Dask cluster, for the windows and the toys.
    store, overwrite   Keep the hunt and its scores in the atlas under this name, and replace an earlier one.
    on_progress        Called with the number of windows and toys that are done, and their total.

    Returns a `Hunt`. Its `global_significance` is None if it was refused, and `refusals` then says why.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> mjj = np.append(3000 + rng.exponential(500, 10_000), rng.normal(3500, 80, 150))
    >>> mine = np.append(rng.normal(0, 1, 10_000), rng.normal(3, 1, 150))
    >>> found = jl.hunt({"mjj": mjj, "mine": mine}, signal_region=(3300, 3700), score="mine")
    >>> found.global_significance > 5, len(found.scores)
    (True, 10150)
    """
    from jetlens.scoring.cluster import Cluster
    from jetlens.search import hunting
    from jetlens.search.settings import Settings

    settings = Settings(
        signal_region=signal_region,
        scan=scan,
        step=step,
        sideband=sideband,
        peak_width=peak_width,
        method=method,
        mass=mass,
        features=features,
        score=score,
        jet=jet,
        samples=samples,
        where=where,
        cuts=cuts,
        degree=degree,
        folds=folds,
        inject=inject,
        toys=toys,
        hold_back=hold_back,
        remove_dependence=remove_dependence,
        seed=seed,
    )
    cluster = Cluster(workers, scheduler)
    job = hunting.prepare(source_of(events), settings, store, overwrite, validation)
    return Hunt(**dict(hunting.run(job, on_progress, cluster)))


def source_of(events: Any) -> Any:
    """What `search` reads: an atlas's store in place of the atlas."""
    return events.store if isinstance(events, Contents) else events


class Hunting(Contents):
    """The part of `Atlas` that searches it for a resonance."""

    def hunt(self, signal_region: tuple[float, float] | None = None, **options: Any) -> Hunt:
        """Search the atlas's events for a resonance. An event is its two hardest jets.

        signal_region  One window (low, high), in the units of the mass. Give `scan` for many.
        options        Those of `jl.hunt`, such as `scan`, `mass`, `features`, `score`, `samples` and `where`.
                       With `store="name"` the atlas keeps the hunt, and the dashboard shows its jets.

        Returns a `Hunt`.

        >>> import jetlens as jl, numpy as np, pandas as pd, tempfile
        >>> rng = np.random.default_rng(0)
        >>> table = pd.DataFrame(rng.random((4000, 3)), columns=["u", "v", "score_mine"])
        >>> table["mjj"] = 3000 + rng.exponential(500, 4000)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas = jl.build(table, f"{folder}/my.atlas", {"plane": ("u", "v")})
        ...     found = atlas.hunt((3300, 3700), score="mine", store="bump")
        >>> found.global_significance < 3, atlas.detectors
        (True, ('mine', 'bump'))
        """
        return hunt(self, signal_region, **options)

    def add_features(
        self, *, overwrite: bool = False, on_progress: Callable[[int, int], None] = lambda done, total: None
    ) -> None:
        """Store the features that a hunt makes of each jet, so that later hunts and the dashboard have them.

        overwrite    Make them again if the atlas has them.
        on_progress  Called with the number of jets done and their total.

        Returns nothing.

        >>> import jetlens as jl, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jets = jl.Atlas.open("probes").jets(range(20), columns=[])
        ...     atlas = jl.build(jets, f"{folder}/my.atlas", ["euclidean"], detectors=[])
        ...     atlas.add_features()
        ...     atlas.column("d2").shape
        (20,)
        """
        from jetlens.search.features import add_features

        add_features(self.store, overwrite, on_progress)
