"""`jl.validate`: the tests that a search must pass before it looks at its data, with their report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from jetlens.atlas.hunting import source_of
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.search.validation import tables
from jetlens.search.validation_result import ValidationResult, read_validation, write_validation
from jetlens.signatures import shown_without_types

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT = "report.html"
_OF_A_HUNT = (
    *("sideband", "peak_width", "method", "mass", "features", "score", "jet", "samples", "where", "cuts"),
    *("degree", "folds", "remove_dependence", "seed"),
)


class Validation(ValidationResult):
    """What `jl.validate` found.

    passes, verdict    Whether the hunt passes its null tests, and a sentence that says so.
    nulls              For each search and each sample with no signal, the global `significances`.
    sigma_min          A DataFrame of the smallest S / sqrt(B) that gives 5 sigma global, by signal and
                       search. It is NaN where the injections did not cross 5 sigma.
    reaches            The same, with every injection that was `tried`.
    background         What the signals were added to. It has so many `events`, and so many `in_window`.
    control_cut        The cut that named the control region, if one did.
    skipped            The searches that these events do not allow for, and why.
    version, settings  The release of jetlens, and the hunt's options.

    >>> import jetlens as jl, numpy as np, tempfile
    >>> rng = np.random.default_rng(0)
    >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = jl.validate(events, (3300, 3700), folder, score="mine", searches=["hunt"], toys=2)
    >>> found.verdict
    'The hunt passes its null tests in toys.'
    """

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Validation:
        """Read a finished validation.

        folder  Its folder.

        Returns the `Validation`.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found = jl.validate(events, (3300, 3700), folder, score="mine", searches=["hunt"], toys=1)
        ...     jl.Validation.open(folder) == found
        True
        """
        return cls(**dict(read_validation(Path(folder).expanduser())))

    @property
    def passes(self) -> bool:
        """Whether the hunt was tested with no signal, and was neither fooled nor mostly refused."""
        return tables.verdict(self)[0]

    @property
    def verdict(self) -> str:
        """A sentence on the hunt's null tests."""
        return tables.verdict(self)[1]

    @property
    def sigma_min(self) -> pd.DataFrame:
        """The smallest S / sqrt(B) that gives 5 sigma global, with a row for each signal."""
        values = [[self.reach[search, name].sigma_min for search in self.searches] for name in self.signals]
        return pd.DataFrame(values, pd.Index(self.signals, name="signal"), self.searches, dtype=float)

    def figure(self) -> Figure:
        """Draw each search's significance against the strength of each signal.

        Returns the Matplotlib figure that the report holds.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
        >>> signal = {"mjj": rng.normal(3500, 80, 400), "mine": rng.normal(3, 1, 400)}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     options = {"signals": {"wide": signal}, "score": "mine", "searches": ["hunt"], "toys": 0}
        ...     len(jl.validate(events, (3300, 3700), folder, **options).figure().axes)
        1
        """
        from jetlens.plot.resonance.validation import reach_figure

        if not self.reaches:
            raise JetlensError("No signal was injected, so there is nothing to draw. Give `signals`.")
        return reach_figure(self)


@shown_without_types
def validate(
    events: Any,
    signal_region: tuple[float, float],
    folder: str | PathLike[str],
    *,
    signals: Any = None,
    control: Any = None,
    simulated: bool = False,
    toys: int = 20,
    searches: Sequence[str] | None = None,
    workers: int = 1,
    scheduler: Any = None,
    overwrite: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Validation:
    """Test a hunt on samples with no signal and with injected ones, as `jetlens validate` does.

    Unless they are `simulated`, it never searches the events outside the control region, so data stay blind.

    events, signal_region  The events and the window, as for `jl.hunt`.
    folder                 Where `report.html` and the numbers go. The same call resumes in it.
    signals                Simulated signals: a dictionary of any inputs by their names, or a list of files.
                           By default they are the events that are labelled as signal.
    control                A control region: other events, or a cut on these such as "delta_eta > 1.3".
    simulated              The events are a simulation. They get a null test, and the signals are added to
                           them. Otherwise the signals are added to a toy of them.
    toys                   How many made-up backgrounds each search is tried on.
    searches               Any of "hunt", "inclusive", "two-prong", "three-prong" and "supervised". By
                           default all are run.
    workers, scheduler     Local worker processes, or a Dask cluster, as in `jl.build`.
    overwrite              Discard what the folder holds.
    on_progress            Called with the numbers of finished parts and of all parts.
    options                Those of `jl.hunt` that decide the search: `sideband`, `peak_width`, `method`,
                           `mass`, `features`, `score`, `jet`, `samples`, `where`, `cuts`, `degree`, `folds`,
                           `remove_dependence` and `seed`.

    Returns a `Validation`.

    >>> import jetlens as jl, numpy as np, tempfile
    >>> rng = np.random.default_rng(0)
    >>> events = {"mjj": 3000 + rng.exponential(500, 5000), "mine": rng.normal(size=5000)}
    >>> signal = {"mjj": rng.normal(3500, 80, 600), "mine": rng.normal(3, 1, 600)}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"score": "mine", "searches": ["hunt", "inclusive"], "toys": 1}
    ...     found = jl.validate(events, (3300, 3700), folder, signals={"mine": signal}, **options)
    >>> bool(found.sigma_min.loc["mine", "hunt"] < 3)
    True
    """
    from jetlens.plot.resonance.validation import report
    from jetlens.scoring.cluster import Cluster
    from jetlens.search.settings import Settings, as_list
    from jetlens.search.validation import running
    from jetlens.search.validation.samples import read_samples

    for name in options.keys() - set(_OF_A_HUNT):
        raise JetlensError(
            f"A validation takes no option {name!r}. Of a hunt's, it takes {', '.join(_OF_A_HUNT)}."
        )
    settings, cluster, path = (
        Settings(signal_region, **options),
        Cluster(workers, scheduler),
        Path(folder).expanduser(),
    )
    request = running.Request(as_list(searches), toys, overwrite)
    if isinstance(signals, dict):
        signals = {name: source_of(each) for name, each in signals.items()}
    samples = read_samples(source_of(events), source_of(signals), source_of(control), settings, simulated)
    found = running.validate(samples, settings, request, path, cluster, on_progress)
    with replacing(path / REPORT) as temporary:
        temporary.write_text(report(found), encoding="utf-8")
    write_validation(found, path)
    return Validation.open(path)
