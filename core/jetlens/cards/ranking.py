"""Cards in the order of their headlines, if they were measured alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jetlens.cards import wording
from jetlens.cards.results import Point, Results
from jetlens.errors import JetlensError


def rank(cards: Sequence[Results], group: str | None, background_efficiency: float | None) -> pd.DataFrame:
    """See `Card.rank`."""
    if not cards:
        raise JetlensError("Give at least one card to rank.")
    first = cards[0]
    for other in cards[1:]:
        _check_same_jets(first, other)
    group = first.group if group is None else group
    rate = first.background_efficiency if background_efficiency is None else background_efficiency
    rows = []
    for card in cards:
        for detector in card.detectors:
            if any("truth" in origin for origin in detector.origins):
                raise JetlensError(f"{detector.name!r} was given the truth, so it cannot be ranked.")
            found = point_of(card, detector.name, group, rate).flat
            if set(card.groups[group]) != set(first.groups[group]):
                raise JetlensError(
                    f"{first.name!r} and {card.name!r} have other samples in the group {group!r}."
                )
            rows.append(
                {
                    "detector": detector.name,
                    "breadth": found.value,
                    "error": found.error,
                    "low": found.interval[0],
                    "high": found.interval[1],
                    "gain": found.gain,
                    "kinds_gaining": found.kinds_gaining,
                    "trainings": len(detector.origins),
                    "quick": card.quick,
                    "reason": found.reason,
                }
            )
    table = pd.DataFrame(rows).astype({"kinds_gaining": "Int64"})
    table = table.sort_values("breadth", ascending=False, kind="stable", ignore_index=True)
    # The scores are gone, so nothing can be paired. Detectors rise and fall with the same jets, which makes
    # the unpaired test a cautious one.
    below = table.shift(-1)
    reach = np.hypot(table["breadth"] - table["low"], below["high"] - below["breadth"])
    table.insert(7, "ahead_of_next", table["breadth"] - below["breadth"] > reach)
    table.index = pd.RangeIndex(1, len(table) + 1, name="rank")
    table.attrs = {"group": group, "background_efficiency": rate, "probes": wording.jets_name(first)}
    return table


def point_of(card: Results, detector: str | None, group: str, rate: float) -> Point:
    """A detector by its name, or a reference by its key. What the card lacks is refused."""
    scores = card.references | {each.name: each.groups for each in card.detectors}
    name = card.detectors[0].name if detector is None else detector
    if name not in scores:
        raise JetlensError(f"The card {card.name!r} has no {name!r}. Choose from {', '.join(scores)}.")
    if group not in card.groups:
        raise JetlensError(f"The card {card.name!r} has no group {group!r}. It has {', '.join(card.groups)}.")
    point = scores[name][group].at(rate)
    if point is None:
        held = ", ".join(f"{each:g}" for each in card.efficiencies)
        raise JetlensError(
            f"The card {card.name!r} has the background efficiencies {held}, and not {rate:g}. "
            "Make it with that as its background_efficiency."
        )
    return point


def _check_same_jets(first: Results, other: Results) -> None:
    both = f"{first.name!r} and {other.name!r} cannot be ranked together"
    if first.probes.sha256 != other.probes.sha256:
        names = [f"{wording.jets_name(each)} (SHA-256 {each.probes.sha256[:8]})" for each in (first, other)]
        raise JetlensError(f"{both}: they are of different probes, {names[0]} and {names[1]}.")
    if first.catalogue.name != other.catalogue.name:
        raise JetlensError(f"{both}: their kinds are {first.catalogue.name} and {other.catalogue.name}.")
    if set(first.signal_where) != set(other.signal_where):
        raise JetlensError(f"{both}: they have different cuts on the signal.")
    if set(first.flat_in) != set(other.flat_in):
        raise JetlensError(
            f"{both}: one is {wording.flat_name(first)}, the other {wording.flat_name(other)}."
        )
