"""The events of a validation: a background with no peak in it, a control region, and signals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.errors import JetlensError
from jetlens.search.counting import unweighted
from jetlens.search.events import Events, file_names, one_column, passing
from jetlens.search.hunting import countable, read_for
from jetlens.search.inputs import Input
from jetlens.search.settings import Settings
from jetlens.search.validation.searches import Sample
from jetlens.view.filters import AnyFilter, Filter

_COMPARISONS = "<>="


@dataclass(frozen=True, eq=False)
class Samples:
    """`given` is the input as a hunt reads it. `searched` are its events outside any control region."""

    given: Input
    features: list[str]
    searched: Sample
    is_simulated: bool
    control_cut: str
    control: Sample | None
    signals: dict[str, Sample]


def read_samples(source: Any, signals: Any, control: Any, settings: Settings, simulated: bool) -> Samples:
    """Only the user can say that the events are `simulated`, since data too are often given the label 0."""
    given = read_for(source, settings)
    events, in_control = given.events, None
    features = list(given.searched(events))
    cut = Filter.parse(control) if _is_a_cut(control) else None
    if cut is not None:
        passes = _passing(cut, source, settings, features)
        events, in_control = events[~passes], events[passes]
    elif control is not None:
        in_control = _like(control, given, replace(settings, samples=None))
    if signals is None:
        found = _labelled_signals(given, events)
    else:
        found = _own_signals(signals, given, settings, cut)
    events = events[events.labels != 1]
    if simulated and (events.labels < 0).any() and (events.labels == 0).any():
        raise JetlensError(
            "Some events are labelled as background and others are not, so they may be data. Give only the "
            "simulation, or leave out --simulated."
        )
    if not len(events) or (in_control is not None and not (in_control.labels != 1).any()):
        raise JetlensError(
            f"No background event is left {'in' if len(events) else 'outside'} the control region."
        )
    return Samples(
        given,
        features,
        _countable(events, settings),
        simulated,
        "" if cut is None else control,
        None if in_control is None else _countable(in_control[in_control.labels != 1], settings),
        {name: _unweighted(each, settings.seed) for name, each in found.items()},
    )


def _is_a_cut(control: Any) -> bool:
    return (
        isinstance(control, str)
        and any(each in control for each in _COMPARISONS)
        and not Path(control).exists()
    )


def _passing(cut: AnyFilter, source: Any, settings: Settings, features: list[str]) -> np.ndarray:
    def values(column: str) -> np.ndarray:
        alone = replace(settings, features=[column], score=None, jet=None)
        found = one_column(read_for(source, alone).events, column)
        if found.name in features:
            raise JetlensError(
                f"{column} names the control region, so it cannot be a feature too. Name the others with "
                "--feature."
            )
        return found.to_numpy()

    return passing(cut, values)


def _like(source: Any, given: Input, settings: Settings) -> Events:
    """Other events, with the columns of the input."""
    data = given.events
    names = [name for name in data.features if name != given.score]
    events = read_for(source, replace(settings, features=names)).events
    if events.unit and data.unit and events.unit != data.unit:
        raise JetlensError(
            f"The events are in {data.unit}, and another sample is in {events.unit}. Convert one."
        )
    if given.score is None or given.score in events.features:
        return events
    (score,) = set(events.features) - set(names)  # spelt in another way
    return replace(events, features=events.features.rename(columns={score: given.score}))


def _labelled_signals(given: Input, events: Events) -> dict[str, Events]:
    signal = events[events.labels == 1]
    if given.atlas is None or not len(signal):
        return {"signal": signal} if len(signal) else {}
    store = given.atlas.store
    codes = store.sample_codes[given.atlas.rows[signal.ids, 0]]
    return {store.samples[code]: signal[codes == code] for code in np.unique(codes)}


def _own_signals(
    signals: Any, given: Input, settings: Settings, control: AnyFilter | None
) -> dict[str, Events]:
    """Like the background, they lose what falls into a `control` region."""
    # A table may be a dictionary too, but of columns.
    if not isinstance(signals, Mapping) or any(isinstance(each, np.ndarray) for each in signals.values()):
        paths = file_names(signals)
        names = [Path(path).name.partition(".")[0].strip("*-_") or path for path in paths]
        names = names if len(set(names)) == len(names) else paths
        signals = dict(zip(names, paths, strict=True)) if paths else {"signal": signals}
    found, settings = {}, replace(settings, samples=None)
    for name, source in signals.items():
        events = _like(source, given, settings)
        if (events.labels == 0).all():
            raise JetlensError(f"Every event of the signal {name} is labelled as background.")
        if control is not None:
            events = events[~_passing(control, source, settings, [])]
        found[str(name)] = events[events.labels != 0]
    return found


def _countable(events: Events, settings: Settings) -> Sample:
    kept = events[countable(events, events.ids, settings)[0]]
    return Sample(kept.features, kept.masses)


def _unweighted(events: Events, seed: int) -> Sample:
    kept = events[unweighted(events.weights, events.masses, None, seed)] if events.is_weighted else events
    return Sample(kept.features, kept.masses)
