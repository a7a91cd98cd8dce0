"""A whole hunt: read the events, search each window, allow for every look, and keep the result."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from jetlens.detectors.features import as_table
from jetlens.detectors.resonant.regions import LEAST_EVENTS, as_masses, find_regions, refuse_the_mass
from jetlens.errors import JetlensError
from jetlens.scoring.cluster import HERE, Cluster
from jetlens.search.atlas_events import AtlasEvents
from jetlens.search.counting import first_copies, refuse_rows_of_jets, unweighted
from jetlens.search.events import Events, fingerprint
from jetlens.search.features import LHCO, PARTICLES, in_words, readable
from jetlens.search.inputs import Input, read_input
from jetlens.search.looks.choice import Looked, look_at, look_names
from jetlens.search.looks.look import Data
from jetlens.search.peak import among_many
from jetlens.search.result import STATISTIC, Best, HuntResult, Window, tests_for
from jetlens.search.settings import Plan, Settings
from jetlens.search.stored import hunt_names
from jetlens.search.toys import ToyHunts, toy_p_value
from jetlens.search.validation_result import ValidationResult, read_validation
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.folder import is_shipped
from jetlens.store.store import Progress
from jetlens.view.filters import Filter

MOST_WINDOWS = 200
_NOT_VALIDATED = ("inject", "toys", "seed", "samples", "hold_back")


@dataclass(frozen=True, eq=False)
class Prepared:
    """A hunt that is ready to run. `rows` is a mask of the input's events that are searched.

    It leaves out the `copies` of earlier events, and those that were `thinned` away to undo the weights.
    """

    settings: Settings
    plan: Plan
    given: Input
    rows: np.ndarray
    copies: int
    thinned: int
    events: Events
    windows: list[Window]
    store: str | None
    overwrite: bool
    validation: ValidationResult | None

    def describe(self) -> str:
        labels, score = self.events.labels, self.given.score
        labelled = f", {np.count_nonzero(labels == 1):,} labelled as signal" if (labels >= 0).any() else ""
        used = f"Score: {score}" if score else f"Features: {in_words(list(self.events.features))}"
        lines = [f"{len(labels):,} events{labelled}. Mass: {self.events.mass_title}. {used}."]
        if self.settings.hold_back:
            lines.append(f"{self.settings.hold_back:.0%} of the events are held back, to confirm an excess.")
        if self.copies:
            lines.append(f"{self.copies:,} further events repeat an earlier one, and count only once.")
        if self.thinned:
            lines.append(
                f"The weights are uneven, so each event was kept in proportion to its weight. That left out "
                f"{self.thinned:,}."
            )
        return "\n".join(lines)


def prepare(
    source: Any, settings: Settings, store: str | None = None, overwrite: bool = False, validation: Any = None
) -> Prepared:
    """Read the events, and refuse now whatever would otherwise fail after hours of training."""
    plan = settings.plan()
    if validation is not None and not isinstance(validation, ValidationResult):
        validation = read_validation(Path(validation).expanduser())
    given = read_for(source, settings)
    if validation is not None:
        _check_validated(validation, settings, list(given.searched(given.events)))
    if store is not None:
        _check_room(given.atlas, store, overwrite)
    rows = np.ones(len(given.events), bool)
    if settings.inject is not None:
        rows = given.events.rows_with_signal(settings.inject, settings.seed)
    rows[rows], copies, thinned = countable(given.events[rows], given.numbers[rows], settings)
    events = given.events[rows]
    windows = _windows(settings, events.masses)
    return Prepared(
        settings, plan, given, rows, copies, thinned, events, windows, store, overwrite, validation
    )


def read_for(source: Any, settings: Settings) -> Input:
    given = read_input(
        source,
        settings.mass,
        settings.features,
        score=settings.score,
        jet=settings.jet,
        samples=settings.samples or (),
        cuts=settings.where or (),
        of_jets=PARTICLES if settings.is_default else LHCO,
    )
    events, subject = given.events, given.names[0] if len(given.names) == 1 else "the events"
    as_table(given.searched(events).assign(**{events.mass_name: events.masses}), subject)
    return given


def countable(events: Events, ids: np.ndarray, settings: Settings) -> tuple[np.ndarray, int, int]:
    """A mask of the events that a hunt counts, and how many it leaves out as copies and to undo weights."""
    rows = first_copies(events.features, events.masses, ids)
    refuse_rows_of_jets(events.masses[rows], ids[rows])
    n_distinct, distinct = int(np.count_nonzero(rows)), events[rows]
    if distinct.is_weighted:
        windows = _windows(settings, distinct.masses)
        find_regions(distinct.masses, windows[0])
        rows[rows] = unweighted(distinct.weights, distinct.masses, windows, settings.seed)
    return rows, len(rows) - n_distinct, n_distinct - int(np.count_nonzero(rows))


def _windows(settings: Settings, masses: np.ndarray) -> list[Window]:
    if settings.signal_region is not None:
        return [settings.signal_region]
    return scan(masses, settings.scan or 0, settings.step, settings.sideband)


def run(job: Prepared, on_progress: Progress | None = None, cluster: Cluster = HERE) -> HuntResult:
    settings, given, events = job.settings, job.given, job.events
    steps = itertools.count(1)

    def advance() -> None:
        if on_progress:
            on_progress(next(steps), len(job.windows) + settings.toys)

    held = np.random.default_rng([settings.seed, 8]).random(len(events)) < settings.hold_back
    data = Data.of(given.searched(events), events.masses, events.features[readable(events.features)], held)
    found = search(data, job.windows, job.plan, advance, cluster, explains=True)
    if not found.is_refused:
        found = with_toys(found, data, job.plan, settings.toys, advance, cluster)
    scores = np.full(len(job.rows), np.nan)
    scores[job.rows] = found.scores
    found = found.but(
        version=version("jetlens"),
        settings=settings.to_dict(),
        inputs=given.names,
        input_hash=fingerprint(given.searched(given.events), given.events.masses, given.events.weights),
        copies=job.copies,
        thinned=job.thinned,
        mass=events.mass_title,
        method=settings.method_name,
        score=given.score,
        scores=scores,
        ids=given.numbers,
        validation=job.validation and dict(job.validation),
    )
    if job.store is not None and given.atlas:
        found = found.but(name=job.store, column=given.atlas.mass, jets=given.atlas.rows.shape[1])
        _store(found, given.atlas, given.events, job.overwrite)
    return found


def search(
    data: Data,
    windows: Sequence[Window],
    plan: Plan,
    advance: Callable[[], Any] = lambda: None,
    cluster: Cluster = HERE,
    explains: bool = False,
) -> HuntResult:
    """Search each window of these events.

    The global significance treats all the tests as independent, which understates it. The scores are those of
    the best window. Each fold's model has its own scale, so a score is the share of its fold that an event
    outranks.
    """
    check_events(data.features[~data.held], data.masses[~data.held], windows, plan)
    n_looks, searched, best = len(look_names(list(data.features), plan)), [], None

    def strength(looked: Looked) -> tuple[float, float]:
        """A window that is refused competes too, or a hunt would say nothing of its highest excess."""
        found, look = looked.found, looked.found.best_look
        local = found.best_cut.significance
        value = -np.inf if local is None else among_many(local, look.choices if look else 1)
        return value, -found.window[0]

    for looked in cluster.run(_look_at, (data, plan, explains), windows):
        best = looked if best is None else max(best, looked, key=strength)
        searched.append(looked.found)
        advance()
    assert best is not None
    found, cut = best.found, best.found.best_cut
    n_tests = tests_for(found.look, searched, n_looks)
    is_sound = not found.refusals and cut.significance is not None
    return HuntResult(
        statistic=STATISTIC,
        events=int(np.count_nonzero(~data.held)),
        features=tuple(data.features.columns),
        described=() if data.described is None else tuple(map(str, data.described.columns)),
        n_windows=len(searched),
        n_looks=n_looks,
        n_tests=max(n_tests, 1),
        best=Best(window=found.window, efficiency=cut.efficiency, significance=cut.significance),
        global_significance=among_many(cut.significance or 0.0, n_tests) if is_sound else None,
        refusals=found.refusals,
        confirmation=best.confirmation,
        windows=tuple(sorted(searched, key=lambda each: each.window)),
        scores=1 - best.ranks,
    )


def _look_at(job: tuple[Data, Plan, bool], window: Window) -> Looked:
    data, plan, explains = job
    return look_at(data, window, plan, explains)


def check_events(features: pd.DataFrame, masses: np.ndarray, windows: Sequence[Window], plan: Plan) -> None:
    table = as_table(features)
    as_masses(masses, len(table))
    if plan.detector is None and table.shape[1] != 1:
        raise JetlensError(f"With no detector, X must be one column of scores, not {table.shape[1]}.")
    for window in windows:
        find_regions(masses, window, plan.sideband_of(window))
        plan.peak_share(window)
    refuse_the_mass(table, masses, [repr(name) for name in features.columns])
    if plan.detector is None and np.ptp(table) == 0:
        raise JetlensError(f"The score is constant (always {table[0, 0]:g}), so it selects nothing.")


def with_toys(
    found: HuntResult,
    data: Data,
    plan: Plan,
    count: int,
    advance: Callable[[], Any] = lambda: None,
    cluster: Cluster = HERE,
) -> HuntResult:
    """Repeat the search on toys. One that fails the check counts too, which can only raise the p-value.

    Toys do not bend as the data may, so they can weaken the p-value of the fit, but never strengthen it.
    """
    if not count:
        return found
    span = min(each.edges[0] for each in found.windows), max(each.edges[-1] for each in found.windows)
    windows, searched = [each.window for each in found.windows], ~data.held
    toys = ToyHunts.of(data.features[searched], data.masses[searched], span, found.best.window, windows, plan)
    best = [0.0] * count
    for number, local, n_tests in cluster.run(_hunt_in_toy, toys, range(count)):
        # A toy's best look may have made more tests than the data's, or fewer.
        best[number] = among_many(local, n_tests / found.n_tests)
        advance()
    p_value = toy_p_value(found.best.significance or 0.0, best)
    if found.global_significance is not None:
        p_value = max(p_value, float(ndtr(-found.global_significance)))
    return found.but(toy_best=best, toy_p_value=p_value)


def _hunt_in_toy(toys: ToyHunts, number: int) -> tuple[int, float, int]:
    features, masses, windows = toys.draw(number)
    found = search(Data.of(features, masses), windows, toys.plan)
    return number, found.best.significance or 0.0, found.n_tests


def scan(
    masses: np.ndarray, width: float, step: float | None = None, sideband_width: float | None = None
) -> list[Window]:
    """Windows `step` apart (default: half their width) that have events in both whole sidebands."""
    step = width / 2 if step is None else step
    side = width / 2 if sideband_width is None else sideband_width
    ordered = np.sort(as_masses(masses, len(masses)))
    if not len(ordered):
        raise JetlensError("There are no events to search.")
    top = min(ordered[-1] - 0.98 * side, ordered[-min(LEAST_EVENTS, len(ordered))])
    # Starts are multiples of the step, and a sideband may miss a sliver of the range.
    with np.errstate(all="ignore"):
        first = np.ceil((ordered[0] + 0.98 * side) / step)
        count = np.floor((top - width) / step) - first + 1
    span = f"the masses run from {ordered[0]:g} to {ordered[-1]:g}"
    if not count <= MOST_WINDOWS:
        raise JetlensError(
            f"With a step of {step:g}, the scan's windows are over the limit of {MOST_WINDOWS}: {span}. "
            "Give the width in the same units, or a larger step."
        )
    windows = []
    for start in (first + np.arange(max(count, 0))) * step:
        filled = np.diff(np.searchsorted(ordered, [start - side, start, start + width, start + width + side]))
        if filled.min() >= LEAST_EVENTS:
            windows.append((float(f"{start:.12g}"), float(f"{start + width:.12g}")))
    if not windows:
        raise JetlensError(
            f"No window of width {width:g} has {LEAST_EVENTS} events in it and in each sideband: {span}. "
            "Give the width in the same units, or change the width or the step."
        )
    return windows


def _check_validated(validation: ValidationResult, settings: Settings, features: list[str]) -> None:
    """A validation may have been made on other events, but it speaks only for the search that it tested."""
    own, theirs = (
        settings.to_dict() | {"features": features},
        validation.settings | {"features": [*validation.features]},
    )
    if validation.control_cut:  # The hunt leaves that region out by a further cut.
        columns, shared = set(Filter.parse(validation.control_cut).columns), theirs.get("where") or []
        others = (
            cut for cut in own["where"] or [] if cut in shared or set(Filter.parse(cut).columns) - columns
        )
        own["where"] = list(others) or None
    differing = [name for name in own if name not in _NOT_VALIDATED and own[name] != theirs.get(name)]
    if validation.statistic != STATISTIC:
        differing.append("statistic")
    if differing:
        raise JetlensError(
            f"The validation is of a search that differs in its {', '.join(differing)}. "
            "Give both the same options."
        )


def _check_room(atlas: AtlasEvents | None, name: str, overwrite: bool) -> None:
    if atlas is None:
        raise JetlensError("--store needs an atlas as the input. Make one with `jetlens build`.")
    store, column = atlas.store, SCORE_PREFIX + name
    if is_shipped(store.path):
        raise JetlensError(f"{store.name} ships with jetlens and is never changed. Hunt in a copy of it.")
    check_free(store, [column], overwrite)
    if name in store.detectors and name not in hunt_names(store):
        raise JetlensError(
            f"{column} is a detector's score, which a hunt never replaces. Choose another name."
        )
    if not os.access(store.path, os.W_OK):
        raise JetlensError(f"Cannot write to {store.path}. Hunt in a copy of it, or leave out --store.")


def _store(found: HuntResult, atlas: AtlasEvents, events: Events, overwrite: bool) -> None:
    """Add the scores to the atlas, with the hunt as their origin, and the columns that its maps need."""
    scores = np.full(len(atlas.rows), np.nan)
    scores[events.ids] = found.scores
    columns = {SCORE_PREFIX + found.name: atlas.for_jets(scores), **atlas.missing_columns()}
    origin = f"hunt in {atlas.mass} from {found.best_window.describe()}"
    add_columns(atlas.store, columns, overwrite, {found.name: {"origin": origin, "hunt": found.to_dict()}})
