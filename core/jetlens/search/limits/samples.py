"""The data and the simulated signal of a limit, from the inputs that a hunt takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jetlens.errors import JetlensError
from jetlens.search.counting import unweighted
from jetlens.search.events import Events
from jetlens.search.inputs import Input, read_input


@dataclass(frozen=True, eq=False)
class Samples:
    """`kept` is the share of the signal that passes the cuts on the jets."""

    data: Events
    signal: Events
    kept: float


def read_samples(
    source: Any,
    signal: Any,
    mass: str | None,
    features: Sequence[str] | None,
    samples: Sequence[str],
    where: Sequence[str],
    inject: int,
    seed: int,
) -> Samples:
    """With no `signal`, it is the events of `source` that are labelled so, but for `inject` of them."""
    has_own = signal is not None
    if has_own and inject:
        raise JetlensError("With --signal, all of the input is the data. Leave out --inject.")
    given = read_input(source, mass, features, samples=samples, cuts=where)
    data = given.events
    if not samples:
        _refuse_a_mixture(given, with_signal=not has_own)

    def all_signal(cuts: Sequence[str]) -> Events:
        if has_own:
            return _signal_of(read_input(signal, mass, list(data.features), cuts=cuts).events, data)
        found = read_input(source, mass, list(data.features), samples=samples, cuts=cuts).events
        return found[found.labels == 1]

    if not has_own and not (data.labels == 1).any():
        raise JetlensError("No event is labelled as signal. Give the simulated signal with --signal FILE.")
    kept = float(all_signal(where).weights.sum() / all_signal(()).weights.sum()) if where else 1.0
    if has_own:
        simulated = all_signal(where)
    else:
        is_data = data.rows_with_signal(inject, seed)
        data, simulated = data[is_data], data[~is_data]
    if data.is_weighted:
        raise JetlensError("The data have uneven weights, and a limit counts events. Give unweighted data.")
    if simulated.is_weighted:
        simulated = simulated[unweighted(simulated.weights, simulated.masses, None, seed)]
    return Samples(data, simulated, kept)


def _refuse_a_mixture(given: Input, with_signal: bool) -> None:
    """An atlas may hold data beside simulated background, or several signals, which must not be added up."""
    if given.atlas is None:
        return
    data, background, signals = (
        given.atlas.samples_of(given.events[given.events.labels == label]) for label in (-1, 0, 1)
    )
    if (data and background) or len(signals) > with_signal:
        names = ", ".join(dict.fromkeys(data + background + signals))
        raise JetlensError(
            f"{given.atlas.store.name} holds the samples {names}. "
            "Name those of the data, and the signal if it is among them, each with --sample."
        )


def _signal_of(events: Events, data: Events) -> Events:
    if events.unit and data.unit and events.unit != data.unit:
        raise JetlensError(f"The data are in {data.unit}, and the signal is in {events.unit}. Convert one.")
    if (events.labels == 0).all():
        raise JetlensError("Every event of --signal is labelled as background. Give simulated signal.")
    return events[events.labels != 0]
