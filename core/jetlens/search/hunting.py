"""A whole hunt: read the events, search each window, allow for every look, and keep the result."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from jetlens.detectors.features import as_table
from jetlens.detectors.resonant.regions import LEAST_EVENTS, as_masses, find_regions, refuse_the_mass
from jetlens.errors import JetlensError
from jetlens.search.atlas_events import AtlasEvents
from jetlens.search.counting import first_copies, unweighted
from jetlens.search.events import Events, fingerprint
from jetlens.search.inputs import Input, read_input
from jetlens.search.peak import among_many
from jetlens.search.result import STATISTIC, Best, HuntCut, HuntResult, HuntWindow, Window
from jetlens.search.settings import Plan, Settings
from jetlens.search.stored import hunt_names
from jetlens.search.toys import toy_p_value, toy_samples
from jetlens.search.windows import bins_to_try, count_tests, search_window
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.folder import is_shipped
from jetlens.store.store import Progress

MOST_WINDOWS = 200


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

    def describe(self) -> str:
        labels, score = self.events.labels, self.given.score
        labelled = f", {np.count_nonzero(labels == 1):,} labelled as signal" if (labels >= 0).any() else ""
        used = f"Score: {score}" if score else f"Features: {', '.join(self.events.features)}"
        lines = [f"{len(labels):,} events{labelled}. Mass: {self.events.mass_title}. {used}."]
        if self.copies:
            lines.append(f"{self.copies:,} further events repeat an earlier one, and count only once.")
        if self.thinned:
            lines.append(
                f"The weights are uneven, so each event was kept in proportion to its weight. That left out "
                f"{self.thinned:,}."
            )
        return "\n".join(lines)


def prepare(source: Any, settings: Settings, store: str | None = None, overwrite: bool = False) -> Prepared:
    """Read the events, and refuse now whatever would otherwise fail after hours of training."""
    plan = settings.plan()
    chosen = {"samples": settings.samples or (), "cuts": settings.where or ()}
    given = read_input(
        source, settings.mass, settings.features, score=settings.score, jet=settings.jet, **chosen
    )
    if store is not None:
        _check_room(given.atlas, store, overwrite)
    events = given.events
    subject = given.names[0] if len(given.names) == 1 else "the events"
    as_table(given.searched(events).assign(**{events.mass_name: events.masses}), subject)
    rows = np.ones(len(events), bool)
    if settings.inject is not None:
        rows = events.rows_with_signal(settings.inject, settings.seed)
    n_given, ids = np.count_nonzero(rows), given.numbers[rows]
    rows[rows] = first_copies(events.features[rows], events.masses[rows], ids)
    n_distinct, events = np.count_nonzero(rows), events[rows]
    if events.is_weighted:
        windows = _windows(settings, events.masses)
        find_regions(events.masses, windows[0])
        rows[rows] = unweighted(events.weights, events.masses, windows, settings.seed)
        events = given.events[rows]
    left_out = int(n_given - n_distinct), int(n_distinct - len(events))
    return Prepared(
        settings, plan, given, rows, *left_out, events, _windows(settings, events.masses), store, overwrite
    )


def _windows(settings: Settings, masses: np.ndarray) -> list[Window]:
    if settings.signal_region is not None:
        return [settings.signal_region]
    return scan(masses, settings.scan or 0, settings.step, settings.sideband)


def run(job: Prepared, on_progress: Progress | None = None) -> HuntResult:
    settings, given, events = job.settings, job.given, job.events
    steps = itertools.count(1)

    def advance() -> None:
        if on_progress:
            on_progress(next(steps), len(job.windows) * (1 + settings.toys))

    searched = given.searched(events)
    found = search(searched, events.masses, job.windows, job.plan, events.features, advance)
    if not found.is_refused:
        found = with_toys(found, searched, events.masses, job.plan, settings.toys, advance)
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
    )
    if job.store is not None and given.atlas:
        found = found.but(name=job.store, column=given.atlas.mass, jets=given.atlas.rows.shape[1])
        _store(found, given.atlas, given.events, job.overwrite)
    return found


def search(
    features: pd.DataFrame,
    masses: np.ndarray,
    windows: Sequence[Window],
    plan: Plan,
    described: pd.DataFrame | None = None,
    advance: Callable[[], Any] = lambda: None,
) -> HuntResult:
    """Search each window of these events. Of the `described` columns, each cut keeps the quantiles.

    The global significance treats all the tests as independent, which understates it. The scores are those of
    the best window. Each fold's model has its own scale, so a score is the share of its fold that an event
    outranks.
    """
    check_events(features, masses, windows, plan)
    searched: list[HuntWindow] = []
    highest, n_tests = -np.inf, 0
    for window in windows:
        found, ranks, _ = search_window(features, masses, bins_to_try(masses, window, plan), plan, described)
        n_tests += count_tests(found.cuts, plan, window)
        cut = max(found.cuts, key=_strength)
        if not searched or _strength(cut) > highest:
            highest, refusals, scores = _strength(cut), found.refusals, 1 - ranks
            best = Best(window=window, efficiency=cut.efficiency, significance=cut.significance)
        searched.append(found)
        advance()
    return HuntResult(
        statistic=STATISTIC,
        events=len(masses),
        features=tuple(map(str, features.columns)),
        described=() if described is None else tuple(map(str, described.columns)),
        n_windows=len(searched),
        n_tests=max(n_tests, 1),
        best=best,
        global_significance=None if refusals else among_many(highest, n_tests),
        refusals=refusals,
        windows=tuple(searched),
        scores=scores,
    )


def _strength(cut: HuntCut) -> float:
    return -np.inf if cut.significance is None else cut.significance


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
    features: pd.DataFrame,
    masses: np.ndarray,
    plan: Plan,
    count: int,
    advance: Callable[[], Any] = lambda: None,
) -> HuntResult:
    """Repeat the search on toys. One that fails the check counts too, which can only raise the p-value.

    Toys do not bend as the data may, so they can weaken the p-value of the fit, but never strengthen it.
    """
    if not count:
        return found
    best = []
    for table, drawn, windows in toy_samples(found, features, masses, plan, count):
        best.append(search(table, drawn, windows, plan, advance=advance).best.significance or 0.0)
    p_value = toy_p_value(found.best.significance or 0.0, best)
    if found.global_significance is not None:
        p_value = max(p_value, float(ndtr(-found.global_significance)))
    return found.but(toy_best=best, toy_p_value=p_value)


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
