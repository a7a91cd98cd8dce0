"""`injection_scan`: the significance of a signal against its size, and the upper limit on that size."""

import itertools
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.detectors.features import as_table, named
from jetlens.detectors.resonant.hunt import EFFICIENCIES, Window
from jetlens.detectors.resonant.methods import untrained
from jetlens.detectors.resonant.regions import as_masses, as_window, find_regions
from jetlens.errors import JetlensError
from jetlens.evaluation.limits import CURVES, Workspace, self_consistent
from jetlens.files import replacing
from jetlens.scoring.cluster import check_cluster
from jetlens.studies import stored
from jetlens.studies.resonant import exclusion, injection
from jetlens.studies.resonant.exclusion import Exclusion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The default sizes, as S / sqrt(B) in the window before any cut.
_STRENGTHS = 0.5 * 2 ** (np.arange(9) / 2)
_RESULTS = ("limits.json", "limits.pdf", "workspace.json", "workspaces/*.json")


@dataclass(frozen=True, eq=False)
class InjectionScan:
    """The result of `jl.injection_scan`. Sizes and limits count signal events before the classifier's cut.

    Attributes
    ----------
    limits : the 95% CLs upper limits, by the names "observed", "expected", and "expected_-2" to "expected_+2"
        for the edges of the bands. A limit is None where it cannot be quoted.
    reasons : why, for each limit that is None.
    cross_sections : the limits in fb, if a luminosity was given.
    significance : the global significance of the hunt in the data alone, or None if its checks fail.
    table : a row for each injected size. It has the hunt's global `significance`, the share of the signal
        that passes the cut in the window (`efficiency`), each limit with that size's classifier, and how
        many repeats `failed` a check.
    failures : what each of those failed checks said.
    workspace : the pyhf workspace of the first size above the observed limit. In it, mu = 1 is that size.
    """

    signal_region: Window
    cut: float
    significance: float | None
    limits: dict[str, float | None]
    reasons: dict[str, str]
    cross_sections: dict[str, float | None] | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    failures: list[str] = field(default_factory=list, repr=False)
    workspace: Workspace | None = field(default=None, repr=False)

    def figure(self) -> "Figure":
        """A Matplotlib figure of the significance and the limits against the injected size."""
        from jetlens.plot.limits import scan_figure

        if self.table.empty:
            raise JetlensError(f"There is no scan to draw. {self.reasons['observed']}")
        title = "Window {:g} to {:g}".format(*self.signal_region)
        return scan_figure(self.table, self.limits, title, f"{100 * self.cut:g}% of the data kept")


def injection_scan(
    X: ArrayLike,
    m: ArrayLike,
    signal_X: ArrayLike,
    signal_m: ArrayLike,
    signal_region: tuple[float, float],
    folder: str | os.PathLike[str],
    *,
    detector: Any = "cwola",
    sizes: Sequence[int] | None = None,
    repeats: int = 3,
    cut: float = 0.01,
    signal_uncertainty: float = 0.0,
    luminosity: float | None = None,
    acceptance: float = 1.0,
    sideband_width: float | None = None,
    degree: int = 1,
    remove_dependence: bool = True,
    seed: int = 0,
    workers: int = 1,
    scheduler: Any = None,
    overwrite: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> InjectionScan:
    """Set 95% CLs upper limits on a signal, by hunting in the data with more and more of it added.

    A classifier that learns from the data finds a large signal more efficiently than a small one. So it is
    trained again at each size, and the limit is where the injected size crosses the size that the data
    exclude with that classifier.

    Parameters
    ----------
    X, m : the features and the resonant mass of the data.
    signal_X, signal_m : the same for simulated signal events, from which the injections are drawn.
    signal_region : the window (low, high), in the units of `m`.
    folder : where the hunts, results, figure and workspaces go. Its finished hunts are not run again.
    detector : a method of `jetlens hunt` by name, or an unfitted one such as `jl.detectors.CWoLa()`. With
        None, the one column of X is a fixed score.
    sizes : the numbers of events to inject. By default S / sqrt(B) in the window runs from 0.5 to 8.
    repeats : how many hunts are run at each size, each with other events and another seed.
    cut : the share of the data that is kept for the limit. Choose it without looking at observed limits.
    signal_uncertainty : the relative systematic uncertainty of the signal's efficiency, such as 0.2.
    luminosity, acceptance : in inverse fb, and the share of all signal events that `signal_X` stands for.
        They turn the limits into cross sections.
    sideband_width, degree, remove_dependence, seed : as in the hunt.
    workers, scheduler : local Dask workers, or a Dask cluster, as in `jl.build`.
    overwrite : discard the hunts that are in `folder`.
    on_progress : is called with the numbers of finished steps and of all steps.
    """
    check_cluster(workers, scheduler)
    _check_settings(repeats, cut, signal_uncertainty, luminosity, acceptance)
    features, signal_features = _tables(X, signal_X)
    job = injection.Injection(
        features,
        as_masses(m, len(features)),
        signal_features,
        as_masses(signal_m, len(signal_features)),
        untrained(detector) if isinstance(detector, str) else detector,
        as_window(signal_region),
        tuple(sorted({*EFFICIENCIES, float(cut)})),
        None if sideband_width is None else float(sideband_width),
        degree,
        remove_dependence,
        seed,
    )
    points = list(itertools.product(_sizes(job, sizes, cut), range(repeats)))
    folder, steps = Path(folder).expanduser(), itertools.count(1)
    injection.claim(folder, job, overwrite)
    # Results that an interrupted scan left in place would pass for its own.
    for path in [path for pattern in _RESULTS for path in folder.glob(pattern)]:
        path.unlink()

    def advance() -> None:
        on_progress(next(steps), 1 + 2 * len(points))

    # The data come first, so that no time is spent on a search whose checks fail.
    (alone,) = injection.hunted(job, [(0, 0)], folder, workers, scheduler, advance)
    exclusions = []
    if alone["refusals"]:
        reason = " ".join(["The hunt in the data alone fails its checks.", *alone["refusals"]])
        scan = InjectionScan(job.window, cut, None, dict.fromkeys(CURVES), dict.fromkeys(CURVES, reason))
    else:
        for hunt in injection.hunted(job, points, folder, workers, scheduler, advance):
            exclusions.append(exclusion.exclusion(hunt, cut, degree, signal_uncertainty))
            advance()
        per_fb = None if luminosity is None else luminosity * acceptance
        scan = _concluded(job.window, cut, alone["significance"], exclusions, per_fb)
    given = {"repeats": repeats, "signal_uncertainty": signal_uncertainty, "luminosity": luminosity}
    _save(scan, exclusions, folder, given | {"acceptance": acceptance})
    return scan


def _check_settings(
    repeats: int, cut: float, signal_uncertainty: float, luminosity: float | None, acceptance: float
) -> None:
    if repeats < 1:
        raise JetlensError(f"Each size needs at least 1 repeat, not {repeats}.")
    if not 0 < cut < 1:
        raise JetlensError(f"The cut is the share kept, between 0 and 1, such as 0.01; not {cut:g}.")
    if not 0 <= signal_uncertainty <= 1:
        raise JetlensError(f"The signal's uncertainty is a share, such as 0.2; not {signal_uncertainty:g}.")
    if not 0 < acceptance <= 1:
        raise JetlensError(f"The acceptance is a share, above 0 and up to 1; not {acceptance:g}.")
    if luminosity is None and acceptance != 1:
        raise JetlensError("The acceptance only turns events into a cross section. Give the luminosity too.")
    if luminosity is not None and not 0 < luminosity < np.inf:
        raise JetlensError(f"The luminosity must be positive, in inverse fb; not {luminosity:g}.")


def _tables(X: Any, signal_X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The data's features and the signal's, in the same columns. Named columns are matched by name."""
    X, signal_X = named(X), named(signal_X)
    if isinstance(X, pd.DataFrame) and isinstance(signal_X, pd.DataFrame):
        if missing := [name for name in X.columns if name not in signal_X.columns]:
            raise JetlensError(f"The signal lacks the features {missing}, which the data have.")
        signal_X = signal_X[X.columns]
    data, signal = as_table(X), as_table(signal_X, "the signal")
    if data.shape[1] != signal.shape[1]:
        raise JetlensError(f"The data have {data.shape[1]} features, and the signal has {signal.shape[1]}.")
    columns = X.columns if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(data, columns=columns), pd.DataFrame(signal, columns=columns)


def _sizes(job: injection.Injection, sizes: Sequence[int] | None, cut: float) -> list[int]:
    (low, high), available = job.window, len(job.signal_masses)
    background = find_regions(job.masses, job.window).inside.sum()
    if cut * background < exclusion.LEAST_BACKGROUND:
        raise JetlensError(
            f"A cut at {100 * cut:g}% keeps about {cut * background:.1f} of the window's {background:,} "
            f"events, and a limit needs {exclusion.LEAST_BACKGROUND}. Choose a looser cut."
        )
    if not (inside := np.count_nonzero((job.signal_masses >= low) & (job.signal_masses <= high))):
        raise JetlensError(
            f"None of the {available:,} signal events lies between {low:g} and {high:g}. Give the signal's "
            "masses in the data's units, and a window around its peak."
        )
    if sizes is None:
        usual = sorted(
            {
                max(round(float(f"{each:.2g}")), 1)
                for each in _STRENGTHS * background**0.5 * available / inside
            }
        )
        if usual[2] > available:
            raise JetlensError(
                f"The scan needs at least {usual[2]:,} signal events, and there are {available:,}. "
                "Give more, or choose the sizes."
            )
        return [size for size in usual if size <= available]
    if len(set(sizes)) < 2 or not all(size >= 1 and float(size).is_integer() for size in sizes):
        raise JetlensError(
            f"The sizes must be two or more whole numbers of events above 0, not {list(sizes)}."
        )
    if max(sizes) > available:
        raise JetlensError(f"Cannot inject {max(sizes):,} signal events: there are only {available:,}.")
    return sorted({int(size) for size in sizes})


def _concluded(
    window: Window, cut: float, significance: float, exclusions: list[Exclusion], per_fb: float | None
) -> InjectionScan:
    table = exclusion.by_size(exclusions)
    crossings = {name: self_consistent(table.index.to_numpy(), table[name].to_numpy()) for name in CURVES}
    limits = {name: limit for name, (limit, _) in crossings.items()}
    workspace = None
    if (observed := limits["observed"]) is not None:
        size = table.index[table.index >= observed][0]
        median = size, table["observed"][size]
        workspace = next(
            each.workspace for each in exclusions if (each.hunt["size"], each.excluded[0]) == median
        )
    return InjectionScan(
        window,
        cut,
        significance,
        limits,
        {name: reason for name, (_, reason) in crossings.items() if reason},
        {name: limit and limit / per_fb for name, limit in limits.items()} if per_fb else None,
        table,
        [f"With {each.hunt['size']:,} injected: {reason}" for each in exclusions for reason in each.refusals],
        workspace,
    )


def _save(scan: InjectionScan, exclusions: list[Exclusion], folder: Path, given: dict[str, Any]) -> None:
    workspaces = {
        "workspaces/{size}-{repeat}.json".format(**each.hunt): each.workspace for each in exclusions
    }
    for name, workspace in (workspaces | {"workspace.json": scan.workspace}).items():
        if workspace is not None:
            (folder / name).parent.mkdir(exist_ok=True)
            with replacing(folder / name) as temporary:
                temporary.write_text(json.dumps(workspace, indent=1) + "\n", encoding="utf-8")
    results = {name: value for name, value in vars(scan).items() if name != "workspace"}
    stored.write(
        folder / "limits.json", given | results | {"table": scan.table.reset_index().to_dict("records")}
    )
    if exclusions:
        stored.save_figure(scan.figure(), folder / "limits.pdf")
