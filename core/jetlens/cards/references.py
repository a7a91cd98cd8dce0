"""What stands beside a detector: chance, the best plain cut, the best detector without signal, and wide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jetlens.cards.measurement import Measured, Score
from jetlens.cards.probes import Probes
from jetlens.cards.results import VERSIONS, CardBreadth, Curve, ObservableCut, Point, Result
from jetlens.detectors.jet import registry
from jetlens.index.flat_scores import jet_masses
from jetlens.jets.observables import OBSERVABLES
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Store

WIDE = "wide"
# This shipped detector is a plain cut, and has learned nothing.
_MASS_CUT = "mass"


@dataclass(frozen=True, eq=False)
class References:
    """The score that each reference is in each group, and how every plain cut did."""

    chosen: dict[str, dict[str, Measured]] = field(default_factory=dict)
    cuts: list[ObservableCut] = field(default_factory=list)

    @classmethod
    def on(cls, probes: Probes, rate: float) -> "References":
        """The best are those with the highest flat breadth at the headline's working point."""
        store, found = probes.store, cls()
        if is_shipped(store, WIDE):
            found.chosen["reference"] = dict.fromkeys(probes.groups, _stored(probes, WIDE))
        unsupervised = _Best(probes, rate)
        for name in store.detectors:
            if _never_saw_signal(store, name):
                unsupervised.offer(_stored(probes, name))
        plain, mass = _Best(probes, rate), jet_masses(store)[0]
        for name in OBSERVABLES:
            if name not in store.observables:
                continue
            raw, flat = probes.column(name), probes.flat_column(name)
            # A quantile that is flat from above is flat from below, so one fit serves both directions.
            high = Measured.of(f"high {name}", probes, [raw], [flat])
            low = Measured.of(f"low {name}", probes, [-raw], [1 - flat])
            found.cuts.append(ObservableCut(observable=name, keeps="high", breadth=plain.offer(high)))
            found.cuts.append(ObservableCut(observable=name, keeps="low", breadth=plain.offer(low)))
            if name == mass:
                found.chosen["mass_cut"] = dict.fromkeys(probes.groups, high)
        for key, best in (("best_unsupervised", unsupervised), ("best_cut", plain)):
            if len(best.holders) == len(probes.groups):
                found.chosen[key] = {group: best.holders[group] for group in probes.groups}
        return found

    def results(self, probes: Probes, rates: Sequence[float]) -> dict[str, dict[str, Result]]:
        found = {
            key: {group: measured.result(group, rates) for group, measured in by_group.items()}
            for key, by_group in self.chosen.items()
        }
        chance = {group: _random(rates, kinds.n_kinds) for group, kinds in probes.signal_kinds.items()}
        return found | {"random_score": chance}


class _Best:
    """Of the scores on offer, keeps the best in each group and lets the others go."""

    def __init__(self, probes: Probes, rate: float):
        self.rate = rate
        self.records = dict.fromkeys(probes.groups, -np.inf)
        self.holders: dict[str, Measured] = {}

    def offer(self, measured: Measured) -> dict[str, float]:
        score: Score = measured.scores["flat"][0]
        values = {group: score.value(group, self.rate) for group in self.records}
        for group, value in values.items():
            if value > self.records[group]:
                self.records[group], self.holders[group] = value, measured
        return values


def is_shipped(store: Store, name: str) -> bool:
    """Whether a stored score is the shipped detector's. A user's own may bear the same name."""
    entry = store.manifest.detectors.get(name)
    if entry is None or entry.negated or entry.folds or name not in registry.CLASSES:
        return False
    return entry.origin in (f"shipped detector {name}", f"jetlens {registry.CLASSES[name].split(':')[1]}")


def _never_saw_signal(store: Store, name: str) -> bool:
    if is_shipped(store, name):
        return name != _MASS_CUT and not registry.untrained(name).supervised
    # Other people's detectors, whose scores ship with the probes, say so in the manifest.
    return store.manifest.detectors[name].supervised is False


def _stored(probes: Probes, name: str) -> Measured:
    column = SCORE_PREFIX + name
    return Measured.of(name, probes, [probes.column(column)], [probes.flat_column(column)])


def _random(rates: Sequence[float], kinds: int) -> Result:
    """It keeps every kind at the background's rate, so there is nothing to measure."""
    points = []
    for rate in rates:
        exact = CardBreadth(
            value=rate,
            error=0,
            interval=[rate, rate],
            background_efficiency=rate,
            gain=rate**0.5,
            kinds=kinds,
            kinds_gaining=0,
        )
        points.append(Point(background_efficiency=rate, flat=exact, raw=exact))
    line = np.geomspace(1e-5, 1, 41).tolist()
    diagonal = Curve(background_efficiency=line, breadth=line)
    return Result(name="random score", points=points, curves=dict.fromkeys(VERSIONS, diagonal))
