"""A whole validation: null tests and injections, for the hunt and for the searches beside it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jetlens import stored_results
from jetlens.errors import JetlensError
from jetlens.scoring.cluster import Cluster
from jetlens.search.bins import REACH
from jetlens.search.events import fingerprint
from jetlens.search.hunting import check_events
from jetlens.search.result import STATISTIC, Window
from jetlens.search.settings import MOST_TOYS, Settings, check_whole
from jetlens.search.toys import ToyHunts
from jetlens.search.validation.reach import smallest_discovery
from jetlens.search.validation.samples import Samples
from jetlens.search.validation.searches import (
    INCLUSIVE,
    SEARCHES,
    SUPERVISED,
    Sample,
    Search,
    missing_for,
)
from jetlens.search.validation_result import FILE_NAME, HUNT, Injected, NullTest, Reach, ValidationResult
from jetlens.store.folder import locked
from jetlens.store.store import Progress
from jetlens.stored_results import Result
from jetlens.view.validation import one_of

CONTROL, SIMULATION, TOYS = "the control region", "the simulated background", "toys"
_PARTS = "parts"
_FIRST_STRENGTHS = {HUNT: 1.2, SUPERVISED: 0.7, INCLUSIVE: 10.0}


@dataclass(frozen=True)
class Request:
    """The arguments of `jl.validate` that can change while the finished parts stay valid."""

    searches: Sequence[str] | None
    toys: int
    overwrite: bool

    def __post_init__(self) -> None:
        check_whole("The number of toys", self.toys, 0, MOST_TOYS)
        for name in self.searches or ():
            one_of(name, SEARCHES, "search")


class Task(NamedTuple):
    """An injection of the `signal` into a search, or else its null test in a `sample`."""

    search: str
    signal: str | None = None
    sample: str = ""
    toy: int = 0


@dataclass(frozen=True, eq=False)
class Job:
    samples: Samples
    settings: Settings
    window: Window
    toys: ToyHunts

    def background(self, name: str, toy: int = 0) -> Sample:
        if name == TOYS:
            return Sample(*self.toys.draw(toy)[:2])
        control = self.samples.control
        return control if name == CONTROL and control is not None else self.samples.searched

    @property
    def injected_into(self) -> str:
        """Data may hold a signal, which must neither be seen nor add to an injection."""
        return SIMULATION if self.samples.is_simulated else TOYS

    def in_window(self, masses: np.ndarray) -> np.ndarray:
        return (masses >= self.window[0]) & (masses < self.window[1])


def validate(
    samples: Samples,
    settings: Settings,
    request: Request,
    folder: Path,
    cluster: Cluster,
    on_progress: Progress | None,
) -> ValidationResult:
    """Run the parts that the folder lacks. Each is kept under a hash of all that decides it."""
    searches, overwrite = list(dict.fromkeys(request.searches or SEARCHES)), request.overwrite
    job = _job(samples, settings)
    lacking = {name: missing_for(name, samples.searched.features) for name in searches}
    tasks = _tasks(job, [name for name in searches if not lacking[name]], request.toys)
    paths = _paths(job, tasks, folder)
    _check_folder(folder, set(paths.values()), overwrite)
    with locked(folder, 0):
        missing = [task for task in tasks if overwrite or not paths[task].exists()]
        for done, (task, found) in enumerate(cluster.run(_run, job, missing), len(tasks) - len(missing) + 1):
            stored_results.write(paths[task], found)
            if on_progress:
                on_progress(done, len(tasks))
        parts = {task: stored_results.read(path) for task, path in paths.items()}
    events, background = samples.given.events, job.background(job.injected_into)
    return ValidationResult(
        version=version("jetlens"),
        statistic=STATISTIC,
        settings=settings.to_dict(),
        input_hash=fingerprint(samples.given.searched(events), events.masses, events.weights),
        mass=events.mass_title,
        features=tuple(samples.features),
        control_cut=samples.control_cut,
        background=job.injected_into,
        events=len(background.masses),
        in_window=int(job.in_window(background.masses).sum()),
        nulls=tuple(_nulls(parts)),
        reaches=tuple(
            Reach.model_validate(found) for task, found in parts.items() if task.signal is not None
        ),
        skipped={name: f"The events lack {', '.join(names)}." for name, names in lacking.items() if names},
    )


def _job(samples: Samples, settings: Settings) -> Job:
    assert settings.signal_region is not None
    (low, high), plan, searched = settings.signal_region, settings.plan(), samples.searched
    for each in filter(None, (searched, samples.control)):
        check_events(each.features[samples.features], each.masses, [(low, high)], plan)
    for name, signal in samples.signals.items():
        if not ((signal.masses >= low) & (signal.masses < high)).any():
            raise JetlensError(
                f"No event of the signal {name} lies between {low:g} and {high:g}. Check its units."
            )
    reach = REACH * (high - low)
    span = max(low - reach, searched.masses.min()), min(high + reach, searched.masses.max())
    toys = ToyHunts.of(searched.features, searched.masses, span, (low, high), [(low, high)], plan)
    return Job(samples, settings, (low, high), toys)


def _tasks(job: Job, searches: list[str], n_toys: int) -> list[Task]:
    real = [CONTROL] * (job.samples.control is not None) + [SIMULATION] * job.samples.is_simulated
    tasks = []
    for name in searches:
        if name != SUPERVISED:
            tasks += [Task(name, sample=sample) for sample in real]
            tasks += [Task(name, sample=TOYS, toy=number) for number in range(n_toys)]
        tasks += [Task(name, signal) for signal in job.samples.signals]
    if not tasks:
        raise JetlensError(
            "There is nothing to test. Give a --signal, a --control region, --toys or --simulated."
        )
    return tasks


def _paths(job: Job, tasks: list[Task], folder: Path) -> dict[Task, Path]:
    samples = job.samples
    shared = [
        version("jetlens"),
        STATISTIC,
        job.settings.to_dict(),
        fingerprint(*samples.searched),
        job.injected_into,
    ]
    own = {name: fingerprint(*signal) for name, signal in samples.signals.items()}
    control = samples.control and fingerprint(*samples.control)

    def path(task: Task) -> Path:
        decides = [shared, task, own.get(task.signal or ""), control if task.sample == CONTROL else None]
        return folder / _PARTS / f"{hashlib.sha256(json.dumps(decides).encode()).hexdigest()[:16]}.json"

    return {task: path(task) for task in tasks}


def _check_folder(folder: Path, wanted: set[Path], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise JetlensError(f"{folder} is a file. Name a folder for the validation.")
    if not (folder / _PARTS).is_dir() and any(not each.name.startswith(".") for each in folder.glob("*")):
        raise JetlensError(f"{folder} holds other files than a validation's. Choose a new or empty folder.")
    if (
        (folder / FILE_NAME).exists()
        and not overwrite
        and not set((folder / _PARTS).glob("*.json")) <= wanted
    ):
        raise JetlensError(
            f"{folder} holds a validation of other events or settings. "
            "Choose another folder, or pass --overwrite."
        )
    (folder / _PARTS).mkdir(parents=True, exist_ok=True)
    for path in set((folder / _PARTS).glob("*.json")) - wanted if overwrite else ():
        path.unlink()


def _run(job: Job, task: Task) -> tuple[Task, Result]:
    search = Search(task.search, job.window, job.settings.plan(), job.samples.features)
    if task.signal is None:
        events, _ = search.inputs(job.background(task.sample, task.toy))
        return task, {"events": len(events.masses), "significance": search.significance(events)[0]}
    return task, _reach(job, search, task.signal).model_dump()


def _reach(job: Job, search: Search, name: str) -> Reach:
    background, signal = job.background(job.injected_into), job.samples.signals[name]
    # An event beyond the background's range would move the sidebands.
    is_within = (signal.masses >= background.masses.min()) & (signal.masses <= background.masses.max())
    # Each size holds the events of the smaller ones, which keeps the curve smooth.
    order = np.random.default_rng([job.settings.seed, 3]).permutation(np.flatnonzero(is_within))
    background, signal = search.inputs(background, signal.where(order))
    strengths = np.cumsum(job.in_window(signal.masses)) / np.sqrt(job.in_window(background.masses).sum())

    def inject(strength: float) -> Injected:
        count = min(int(np.searchsorted(strengths, strength)) + 1, len(strengths))
        value, look = search.significance(background.joined(signal.where(np.arange(count))))
        return Injected(events=count, strength=strengths[count - 1], significance=value, look=look)

    sigma_min, tried = smallest_discovery(inject, _FIRST_STRENGTHS.get(search.name, 4.0), strengths[-1])
    return Reach(search=search.name, signal=name, sigma_min=sigma_min, tried=tuple(tried))


def _nulls(parts: dict[Task, Result]) -> list[NullTest]:
    grouped: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for task, found in parts.items():
        if task.signal is None:
            grouped.setdefault((task.search, task.sample), []).append(found)
    return [
        NullTest(
            search=search,
            sample=sample,
            events=found[0]["events"],
            significances=tuple(each["significance"] for each in found),
        )
        for (search, sample), found in grouped.items()
    ]
