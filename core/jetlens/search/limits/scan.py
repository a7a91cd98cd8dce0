"""An injection scan: the significance of a signal against its size, and the upper limit on that size."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.detectors.features import as_table, named
from jetlens.detectors.resonant.regions import find_regions
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.scoring import cluster
from jetlens.search.counting import first_copies
from jetlens.search.hunting import check_events
from jetlens.search.limits import exclusion, injection
from jetlens.search.limits.cls import CURVES, self_consistent
from jetlens.search.limits.exclusion import Exclusion
from jetlens.search.limits.folder import ScanFolder, claimed, older_limits
from jetlens.search.limits.injection import Injection, Point
from jetlens.search.limits.result import Limits
from jetlens.search.result import OLDER, STATISTIC
from jetlens.search.settings import check_whole, described
from jetlens.store.store import Progress
from jetlens.stored_results import Result

MOST_REPEATS = 100
MOST_SIZES = 100
# The default sizes, as S / sqrt(B) in the window before any cut.
_STRENGTHS = 0.5 * 2 ** (np.arange(9) / 2)


@dataclass(frozen=True)
class Request:
    """The arguments of `jl.injection_scan` that can change while the finished hunts stay valid."""

    sizes: Sequence[int] | None
    repeats: int
    cut: float
    signal_uncertainty: float
    luminosity: float | None
    acceptance: float

    def __post_init__(self) -> None:
        check_whole("The number of repeats", self.repeats, 1, MOST_REPEATS)
        if not 0 < self.cut < 1:
            raise JetlensError(f"The cut is the share kept, between 0 and 1, such as 0.01; not {self.cut:g}.")
        if not 0 <= self.signal_uncertainty <= 1:
            raise JetlensError(
                f"The signal's uncertainty is a share, such as 0.2; not {self.signal_uncertainty:g}."
            )
        if not 0 < self.acceptance <= 1:
            raise JetlensError(f"The acceptance is a share, above 0 and up to 1; not {self.acceptance:g}.")
        if self.luminosity is None and self.acceptance != 1:
            raise JetlensError(
                "The acceptance only turns events into a cross section. Give the luminosity too."
            )
        if self.luminosity is not None and not 0 < self.luminosity < np.inf:
            raise JetlensError(f"The luminosity must be positive, in inverse fb; not {self.luminosity:g}.")


def scan(
    job: Injection,
    request: Request,
    path: Path,
    *,
    workers: int,
    scheduler: Any,
    overwrite: bool,
    on_progress: Progress | None,
    draw: Callable[[Limits, Path], None],
) -> Limits:
    """Run the hunts that the folder lacks, and write the results there. `draw` writes their figure."""
    cluster.check_cluster(workers, scheduler)
    first = first_copies(job.features, job.masses)
    job = replace(job, features=job.features[first], masses=job.masses[first])
    check_events(job.features, job.masses, [job.window], job.plan)
    request = replace(request, sizes=_sizes(job, request.sizes, request.cut))
    older = None if overwrite else older_limits(path, job.settings())
    if older and _answers(older, request):
        message = f"{path} holds this scan already. {OLDER} Pass --overwrite for that."
        warnings.warn(message, JetlensWarning, stacklevel=3)
        return older
    points = list(itertools.product(request.sizes or (), range(request.repeats)))
    steps = itertools.count(1)

    def advance() -> None:
        if on_progress:
            on_progress(next(steps), 1 + 2 * len(points))

    def hunted(folder: ScanFolder, wanted: list[Point]) -> list[Result]:
        missing = [point for point in wanted if not folder.has(point)]
        for _ in range(len(wanted) - len(missing)):
            advance()
        for found in cluster.run(injection.hunt_at, job, missing, workers, scheduler):
            folder.keep(found)
            advance()
        return [folder.hunt(point) for point in wanted]

    with claimed(path, job.settings(), overwrite) as folder:
        folder.clear_results()
        # The data come first, so that no time is spent on a search whose checks fail.
        (alone,) = hunted(folder, [(0, 0)])
        exclusions = []
        for found in [] if alone["refusals"] else hunted(folder, points):
            exclusions.append(
                exclusion.exclusion(found, request.cut, job.plan.degree, request.signal_uncertainty)
            )
            advance()
        limits = replace(_concluded(job, request, alone, exclusions), copies=int((~first).sum()))
        workspaces = {(each.hunt["size"], each.hunt["repeat"]): each.workspace for each in exclusions}
        folder.save(limits, workspaces, draw)
    return limits


def _answers(limits: Limits, request: Request) -> bool:
    given = limits.settings | {"cut": limits.cut, "sizes": limits.table.index.tolist()}
    return all(given.get(name) == value for name, value in asdict(request).items())


def matching_tables(X: Any, signal_X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The data's features and the signal's, in the same columns. Named columns are matched by name."""
    X, signal_X = named(X), named(signal_X)
    if isinstance(X, pd.DataFrame) and isinstance(signal_X, pd.DataFrame):
        missing = [name for name in X.columns if name not in signal_X.columns]
        if missing:
            raise JetlensError(f"The signal lacks the features {missing}, which the data have.")
        signal_X = signal_X[X.columns]
    data, signal = as_table(X), as_table(signal_X, "the signal")
    if data.shape[1] != signal.shape[1]:
        raise JetlensError(f"The data have {data.shape[1]} features, and the signal has {signal.shape[1]}.")
    columns = X.columns if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(data, columns=columns), pd.DataFrame(signal, columns=columns)


def _sizes(job: Injection, sizes: Sequence[int] | None, cut: float) -> list[int]:
    (low, high), available = job.window, len(job.signal_masses)
    background = find_regions(job.masses, job.window).inside.sum()
    if cut * background < exclusion.LEAST_BACKGROUND:
        raise JetlensError(
            f"A cut at {100 * cut:g}% keeps about {cut * background:.1f} of the window's {background:,} "
            f"events, and a limit needs {exclusion.LEAST_BACKGROUND}. Choose a looser cut."
        )
    inside = np.count_nonzero((job.signal_masses >= low) & (job.signal_masses <= high))
    if not inside:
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
    if len(set(sizes)) > MOST_SIZES:
        raise JetlensError(f"Give at most {MOST_SIZES} sizes, not {len(set(sizes)):,}. Each is a whole hunt.")
    if max(sizes) > available:
        raise JetlensError(f"Cannot inject {max(sizes):,} signal events: there are only {available:,}.")
    return sorted({int(size) for size in sizes})


def _concluded(job: Injection, request: Request, alone: Result, exclusions: list[Exclusion]) -> Limits:
    settings = job.settings()
    reason = " ".join(["The hunt in the data alone fails its checks.", *alone["refusals"]])
    refused = Limits(
        job.window,
        request.cut,
        alone["significance"],
        dict.fromkeys(CURVES),
        dict.fromkeys(CURVES, reason),
        version=version("jetlens"),
        statistic=STATISTIC,
        settings=asdict(request) | _hunt_settings(job),
        features=tuple(map(str, job.features.columns)),
        events=len(job.masses),
        input_hash=settings["data"],
        signal_hash=settings["signal"],
    )
    if alone["refusals"]:
        return refused
    table = exclusion.by_size(exclusions)
    crossings = {name: self_consistent(table.index.to_numpy(), table[name].to_numpy()) for name in CURVES}
    limits = {name: limit for name, (limit, _) in crossings.items()}
    workspace = cross_sections = None
    if limits["observed"] is not None:
        size = table.index[table.index >= limits["observed"]][0]
        median = size, table["observed"][size]
        workspace = next(
            each.workspace for each in exclusions if (each.hunt["size"], each.excluded[0]) == median
        )
    if request.luminosity is not None:
        per_fb = request.luminosity * request.acceptance
        cross_sections = {name: limit and limit / per_fb for name, limit in limits.items()}
    return replace(
        refused,
        limits=limits,
        reasons={name: reason for name, (_, reason) in crossings.items() if reason},
        cross_sections=cross_sections,
        table=table,
        failures=[
            f"With {each.hunt['size']:,} injected: {why}" for each in exclusions for why in each.refusals
        ],
        workspace=workspace,
    )


def _hunt_settings(job: Injection) -> dict[str, Any]:
    plan = job.plan
    return {
        "signal_region": job.window,
        "detector": plan.detector and described(plan.detector),
        "sideband_width": plan.sideband,
        "peak_width": plan.peak_width,
        "degree": plan.degree,
        "remove_dependence": plan.remove_dependence,
        "seed": plan.seed,
    }
