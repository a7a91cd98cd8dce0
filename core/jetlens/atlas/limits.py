"""`jl.limit` and `jl.injection_scan`: upper limits on a signal, with a result that can be drawn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jetlens.atlas.hunting import source_of
from jetlens.detectors.resonant.regions import as_masses, as_window
from jetlens.errors import JetlensError
from jetlens.search.limits import scan
from jetlens.search.limits.folder import read_limits
from jetlens.search.limits.injection import Injection
from jetlens.search.limits.result import Limits
from jetlens.search.limits.samples import read_samples
from jetlens.search.methods import untrained
from jetlens.search.result import DECADES
from jetlens.search.settings import Plan, as_list, check_whole
from jetlens.signatures import shown_without_types

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


class InjectionScan(Limits):
    """The result of `jl.limit` and `jl.injection_scan`. Sizes and limits count signal events before the cut.

    limits             The 95% CLs upper limits, by the names "observed", "expected", and "expected_-2" to
                       "expected_+2" for the edges of the bands. A limit is None where it cannot be quoted.
    reasons            Why, for each limit that is None.
    cross_sections     The limits in fb, if a luminosity was given.
    significance       The global significance of the hunt in the data alone, or None if its checks fail.
    table              A row for each injected size. It has the hunt's global `significance`, the share of the
                       signal that passes the cut in the window (`efficiency`), each limit with that size's
                       classifier, and how many repeats `failed` a check.
    failures           What each of those failed checks said.
    workspace          The pyhf workspace of the first size above the observed limit. mu = 1 is that size.
    version, settings  The release of jetlens, and the arguments of `jl.injection_scan`.
    events, features   How many events the data have, and the names of their features.
    copies             How many further events of the data were left out as copies of others.
    input_hash         A hash of the data's masses and features. `signal_hash` is the same for the signal.
    signal_region      The window (low, high).
    statistic          The version of the test statistic. `is_older` says whether it is an earlier one.

    >>> import jetlens as jl, numpy as np, tempfile
    >>> rng = np.random.default_rng(0)
    >>> data = rng.normal(0, 1, 8000), 3000 + rng.exponential(500, 8000)
    >>> signal = rng.normal(3, 1, 500), rng.normal(3500, 60, 500)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"detector": None, "sizes": [10, 200], "repeats": 1, "cut": 0.05}
    ...     scan = jl.injection_scan(*data, *signal, (3300, 3700), folder, **options)
    >>> scan.table.index.tolist(), 10 < scan.limits["observed"] < 200
    ([10, 200], True)
    """

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> InjectionScan:
        """Read a finished scan, of this release or an earlier one, without its events.

        folder  The scan's folder.

        Returns the `InjectionScan`.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> data = rng.normal(0, 1, 8000), 3000 + rng.exponential(500, 8000)
        >>> signal = rng.normal(3, 1, 500), rng.normal(3500, 60, 500)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     options = {"detector": None, "sizes": [10, 200], "repeats": 1, "cut": 0.05}
        ...     scan = jl.injection_scan(*data, *signal, (3300, 3700), folder, **options)
        ...     jl.InjectionScan.open(folder).input_hash == scan.input_hash
        True
        """
        return cls(**vars(read_limits(Path(folder).expanduser())))

    def figure(self) -> Figure:
        """Draw the significance and the limits against the injected size.

        Returns the Matplotlib figure that the folder holds as `limits.pdf`.

        >>> import jetlens as jl, numpy as np, tempfile
        >>> rng = np.random.default_rng(0)
        >>> data = rng.normal(0, 1, 8000), 3000 + rng.exponential(500, 8000)
        >>> signal = rng.normal(3, 1, 500), rng.normal(3500, 60, 500)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     options = {"detector": None, "sizes": [10, 200], "repeats": 1, "cut": 0.05}
        ...     scan = jl.injection_scan(*data, *signal, (3300, 3700), folder, **options)
        ...     scan.figure().savefig(f"{folder}/mine.svg")
        """
        from jetlens.plot.resonance.limits import scan_figure

        if self.table.empty:
            raise JetlensError(f"There is no scan to draw. {self.reasons['observed']}")
        title = "Window {:g} to {:g}".format(*self.signal_region) + ", by the older statistic" * self.is_older
        return scan_figure(self.table, self.limits, title, f"{100 * self.cut:g}% of the data kept")


@shown_without_types
def injection_scan(
    X: ArrayLike,
    m: ArrayLike,
    signal_X: ArrayLike,
    signal_m: ArrayLike,
    signal_region: tuple[float, float],
    folder: str | PathLike[str],
    *,
    detector: Any = "cwola",
    sizes: Sequence[int] | None = None,
    repeats: int = 3,
    cut: float = 0.01,
    signal_uncertainty: float = 0.0,
    luminosity: float | None = None,
    acceptance: float = 1.0,
    sideband_width: float | None = None,
    peak_width: float | None = None,
    degree: int = 1,
    remove_dependence: bool = True,
    seed: int = 0,
    workers: int = 1,
    scheduler: Any = None,
    overwrite: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> InjectionScan:
    """Set 95% CLs upper limits on a signal, by hunting in the data with more and more of it added.

    A classifier that learns from the data finds a large signal more efficiently than a small one. So it is
    trained again at each size, and the limit is where the injected size crosses the size that the data
    exclude with that classifier.

    X, m                The features and the resonant mass of the data.
    signal_X, signal_m  The same for simulated signal events, from which the injections are drawn.
    signal_region       The window (low, high), in the units of `m`.
    folder              Where the hunts, results, figure and workspaces go. Finished hunts are not run again.
    detector            A method of `jl.hunt` by name, or an unfitted one such as `jl.detectors.CWoLa()`. With
                        None, the one column of X is a fixed score.
    sizes               The numbers of events to inject. By default S / sqrt(B) runs from 0.5 to 8.
    repeats             How many hunts are run at each size, each with other events and another seed.
    cut                 The share of the data that is kept. Choose it without looking at observed limits.
    signal_uncertainty  The relative systematic uncertainty of the signal's efficiency, such as 0.2.
    luminosity          In inverse fb. It turns the limits into cross sections.
    acceptance          The share of all signal events that `signal_X` stands for, for the cross sections.
    sideband_width      As `sideband` in `jl.hunt`.
    peak_width, degree  As in `jl.hunt`, and so are `remove_dependence` and `seed`.
    workers, scheduler  Local worker processes, or a Dask cluster, as in `jl.build`.
    overwrite           Discard the hunts that are in `folder`.
    on_progress         Called with the numbers of finished steps and of all steps.

    Returns an `InjectionScan`.

    >>> import jetlens as jl, numpy as np, tempfile
    >>> rng = np.random.default_rng(0)
    >>> data = rng.normal(0, 1, 8000), 3000 + rng.exponential(500, 8000)
    >>> signal = rng.normal(3, 1, 500), rng.normal(3500, 60, 500)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"detector": None, "sizes": [10, 200], "repeats": 1, "cut": 0.05}
    ...     scan = jl.injection_scan(*data, *signal, (3300, 3700), folder, **options)
    ...     again = jl.InjectionScan.open(folder)
    >>> 10 < scan.limits["observed"] < 200, again.input_hash == scan.input_hash
    (True, True)
    """
    request = scan.Request(sizes, repeats, cut, signal_uncertainty, luminosity, acceptance)
    plan = Plan(
        untrained(detector) if isinstance(detector, str) else detector,
        tuple(sorted({*DECADES, float(cut)})),
        None if sideband_width is None else float(sideband_width),
        degree,
        remove_dependence,
        seed,
        None if peak_width is None else float(peak_width),
    )
    features, signal_features = scan.matching_tables(X, signal_X)
    masses, signal_masses = as_masses(m, len(features)), as_masses(signal_m, len(signal_features))
    found = scan.scan(
        Injection(features, masses, signal_features, signal_masses, as_window(signal_region), plan),
        request,
        Path(folder).expanduser(),
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
        on_progress=on_progress,
        draw=_draw,
    )
    return InjectionScan(**vars(found))


@shown_without_types
def limit(
    events: Any,
    signal_region: tuple[float, float],
    folder: str | PathLike[str],
    *,
    signal: Any = None,
    method: Any = "cwola",
    folds: int = 5,
    mass: str | None = None,
    features: Sequence[str] | None = None,
    samples: Sequence[str] | None = None,
    where: Sequence[str] | None = None,
    inject: int = 0,
    sideband: float | None = None,
    luminosity: float | None = None,
    acceptance: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> InjectionScan:
    """Set upper limits on a signal in an atlas, `Jets`, files or a table, as `jetlens limit` does.

    events, signal_region  The data and the window, as for `jl.hunt`.
    folder                 Where the scan is kept. The same call resumes it.
    signal                 Simulated signal, in any form that `events` takes. By default it is the events
                           that are labelled as signal.
    inject                 Leave this many of the events that are labelled as signal in the data.
    method, folds          As for `jl.hunt`. So are `mass`, `features`, `samples`, `sideband` and `seed`.
    where                  Cuts on both jets of an atlas. The cross sections allow for the signal that fails.
    luminosity, acceptance  As for `jl.injection_scan`.
    options                Its other options, such as `sizes`, `repeats`, `cut` and `workers`.

    Returns an `InjectionScan`.

    >>> import jetlens as jl, numpy as np, tempfile
    >>> rng = np.random.default_rng(0)
    >>> data = {"mjj": 3000 + rng.exponential(500, 4000), "a": rng.normal(0, 1, 4000)}
    >>> signal = {"mjj": rng.normal(3500, 60, 500), "a": rng.normal(3, 0.3, 500)}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     options = {"method": "cwola-plain", "folds": 2, "sizes": [5, 300], "repeats": 1, "cut": 0.05}
    ...     scan = jl.limit(data, (3300, 3700), folder, signal=signal, **options)
    >>> scan.table.index.tolist()
    [5, 300]
    """
    check_whole("The number of events to inject", inject, 0, 10**12)
    check_whole("The number of repeats", options.get("repeats", 1), 1, scan.MOST_REPEATS)
    detector = untrained(method, n_folds=folds) if isinstance(method, str) else method
    chosen = as_list(features), as_list(samples) or (), as_list(where) or ()
    given = read_samples(source_of(events), source_of(signal), mass, *chosen, inject, seed)
    return injection_scan(
        given.data.features,
        given.data.masses,
        given.signal.features,
        given.signal.masses,
        signal_region,
        folder,
        detector=detector,
        sideband_width=sideband,
        luminosity=luminosity,
        acceptance=acceptance if luminosity is None else acceptance * given.kept,
        seed=seed,
        **options,
    )


def _draw(limits: Limits, path: Path) -> None:
    InjectionScan(**vars(limits)).figure().savefig(path, dpi=90)
