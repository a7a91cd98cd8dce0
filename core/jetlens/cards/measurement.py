"""The breadth of one score, or of several trainings as one, in every group and at every working point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jetlens.cards import trainings
from jetlens.cards.probes import Probes
from jetlens.cards.results import (
    VERSIONS,
    CardBreadth,
    Curve,
    Estimate,
    Kind,
    Point,
    Result,
    Version,
)
from jetlens.evaluation.breadth import USEFUL_GAIN, Breadth
from jetlens.evaluation.pulls import efficiency_interval
from jetlens.evaluation.roc import Roc, roc_of, significance_improvement
from jetlens.evaluation.working_point import WorkingPoint
from jetlens.measures.breadth.by_kind import THIN_JETS
from jetlens.view.settings import CONFIDENCE

_WORST = 5
_CURVE_RATES = np.geomspace(1e-5, 1, 41)


class Score:
    """One training's raw or flat score, sorted once."""

    def __init__(self, probes: Probes, values: np.ndarray, version: Version):
        self.probes, self.values = probes, values
        self._jets = probes.flat_jets if version == "flat" else probes.jets
        self._order = np.argsort(-values)
        self._curves: dict[str, Roc] = {}

    @cached_property
    def roc(self) -> Roc:
        return roc_of(self.values, self._jets.signal, self._jets.weights, self._order)

    def cut(self, rate: float) -> WorkingPoint:
        return self.roc.working_point(background_efficiency=rate)

    def curve(self, group: str) -> Roc:
        if group not in self._curves:
            self._curves[group] = self.probes.signal_kinds[group].curve(self.values, self._order)
        return self._curves[group]

    def value(self, group: str, rate: float) -> float:
        """The breadth alone, which is far quicker than with its error."""
        curve = self.curve(group)
        if curve.why_not_at(rate):
            return np.nan
        return curve.at(curve.working_point(background_efficiency=rate))[1]

    def breadth(self, group: str, rate: float) -> tuple[Breadth, np.ndarray]:
        kinds = self.probes.signal_kinds[group].of(self._jets)
        return kinds.measure(self.values, rate, CONFIDENCE, curve=self.curve(group))


@dataclass(frozen=True, eq=False)
class Measured:
    """A detector or a reference, with a raw and a flat score for each of its trainings."""

    name: str
    probes: Probes
    scores: dict[Version, list[Score]]

    @classmethod
    def of(
        cls, name: str, probes: Probes, raw: Sequence[np.ndarray], flat: Sequence[np.ndarray]
    ) -> "Measured":
        given: dict[Version, Sequence[np.ndarray]] = {"flat": flat, "raw": raw}
        return cls(name, probes, {key: [Score(probes, each, key) for each in given[key]] for key in VERSIONS})

    @property
    def trainings(self) -> int:
        return len(self.scores["flat"])

    def why_not_at(self, rate: float) -> str:
        """Why its flat breadth cannot be quoted there, going by the training that supports the least."""
        curves = [score.roc for score in self.scores["flat"]]
        return curves[int(np.argmax([each.tightest_efficiency for each in curves]))].why_not_at(rate)

    def passing(self, version: Version, rate: float) -> np.ndarray:
        """(trainings, jets): how much of each jet passes. It is NaN if too few jets support the cut."""
        rows = [
            np.full(len(score.values), np.nan)
            if score.roc.why_not_at(rate)
            else score.cut(rate).passing(score.values)
            for score in self.scores[version]
        ]
        return np.array(rows)

    def result(self, group: str, rates: Sequence[float], kinds_at: float | None = None) -> Result:
        """With the efficiency in each kind at the working point `kinds_at`, if that is given."""
        points, kinds = [], []
        for rate in rates:
            found = {key: [score.breadth(group, rate) for score in self.scores[key]] for key in VERSIONS}
            pooled = {str(key): self._pooled(found[key], rate) for key in VERSIONS}
            points.append(Point(background_efficiency=rate, **pooled))
            if rate == kinds_at:
                kinds = self._by_kind({key: [each for each, _ in found[key]] for key in VERSIONS})
        curves = {key: self._curve(key, group) for key in VERSIONS}
        return Result(name=self.name, points=points, curves=curves, kinds=kinds, worst_kinds=_worst(kinds))

    def minus(self, other: "Measured", group: str, rate: float) -> Estimate:
        """The difference in flat breadth, paired jet by jet."""
        values, pulls = [], []
        for side in (self, other):
            found = [score.breadth(group, rate) for score in side.scores["flat"]]
            values.append([each.value for each, _ in found])
            pulls.append(np.mean([each for _, each in found], axis=0))
        return trainings.difference(values[0], values[1], self.probes.flat_jets.error(pulls[0] - pulls[1]))

    def _pooled(self, found: list[tuple[Breadth, np.ndarray]], rate: float) -> CardBreadth:
        breadths = [each for each, _ in found]
        first = breadths[0]
        reason = next((each.reason for each in breadths if each.reason), "")
        if reason:
            return CardBreadth(background_efficiency=rate, kinds=first.n_kinds, reason=reason)
        values = [each.value for each in breadths]
        error, interval = first.error, first.interval
        if len(set(values)) > 1:
            error = self.probes.jets.error(np.mean([pulls for _, pulls in found], axis=0))
            interval = efficiency_interval(float(np.mean(values)), error, len(self.probes.rows), CONFIDENCE)
        mean = trainings.mean_efficiency(values, error, interval)
        reached = float(np.mean([each.background_efficiency for each in breadths]))
        by_kind = np.mean([each.table["efficiency"] for each in breadths], axis=0)
        return CardBreadth(
            **mean.model_dump(),
            background_efficiency=reached,
            gain=float(significance_improvement(reached, mean.value)),
            kinds=first.n_kinds,
            kinds_gaining=int(np.count_nonzero(significance_improvement(reached, by_kind) > USEFUL_GAIN)),
            threshold=first.threshold,
            trainings=values,
            spread=trainings.spread(values),
        )

    def _curve(self, version: Version, group: str) -> Curve:
        curves = [score.curve(group) for score in self.scores[version]]
        tightest = np.max([each.tightest_efficiency for each in curves])
        loosest = min(each.fpr[-1] for each in curves)
        rates = _CURVE_RATES[np.searchsorted(_CURVE_RATES, tightest) :]
        rates = rates[rates <= loosest + 1e-9]
        # Negative weights can take the background efficiency backwards.
        values = np.mean([np.interp(rates, np.maximum.accumulate(each.fpr), each.tpr) for each in curves], 0)
        return Curve(background_efficiency=rates.tolist(), breadth=values.tolist())

    def _by_kind(self, found: dict[Version, list[Breadth]]) -> list[Kind]:
        table = self.probes.kinds.table[["label", "row", "column"]].copy()

        def stacked(version: Version, name: str) -> np.ndarray:
            return np.array([each.table[name].reindex(table.index) for each in found[version]], float)

        table["jets"] = np.nan_to_num(stacked("flat", "jets")[0]).astype(int)
        table["thin"] = table["jets"].between(1, THIN_JETS - 1)
        for version in VERSIONS:
            values = stacked(version, "efficiency")
            low, high = (stacked(version, end).mean(axis=0) for end in ("low", "high"))
            table[version] = values.mean(axis=0)
            table[f"{version}_low"], table[f"{version}_high"] = trainings.widened(values, low, high)
        return [Kind.model_validate(each) for each in table.reset_index().to_dict("records")]


def _worst(kinds: list[Kind]) -> list[Kind]:
    """Those that are most surely missed both raw and flat, and of each shape only the worst."""
    filled = [kind for kind in kinds if not np.isnan(kind.flat)]
    tops = [np.fmax(kind.flat_high, kind.raw_high) for kind in filled]
    worst: dict[int, Kind] = {}
    for place in np.argsort(tops, kind="stable"):
        worst.setdefault(filled[place].row, filled[place])
    return list(worst.values())[:_WORST]
