"""From scored detectors to the results of their card."""

import itertools
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from jetlens.cards import wording
from jetlens.cards.measurement import Measured
from jetlens.cards.own_background import Background
from jetlens.cards.probes import Probes
from jetlens.cards.profiles import Profiles
from jetlens.cards.references import References
from jetlens.cards.results import (
    VERSIONS,
    Catalogue,
    Comparison,
    Detector,
    Result,
    Results,
    YourBackground,
)
from jetlens.cards.robustness import Changes, Robustness
from jetlens.cards.running import CannotRun, Training
from jetlens.errors import JetlensError
from jetlens.evaluation.flat import FlatFit
from jetlens.store.store import Progress

HEADLINE = 0.01
EFFICIENCIES = (0.1, HEADLINE, 0.001)
_COMPARED_WITH = ("best_cut", "best_unsupervised", "reference")
# Fewer ties than this share of what passes are mere rounding.
_NOTABLE_TIES = 0.05
_NOTABLE_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class Scored:
    """A detector with all its trainings. Only the first is ever run on other jets."""

    trainings: list[Training]
    first_fit: FlatFit
    measured: Measured

    @classmethod
    def of(cls, name: str, trainings: list[Training], probes: Probes) -> "Scored":
        raw = [each.scores for each in trainings]
        for first, second in itertools.combinations(raw, 2):
            if np.array_equal(first, second, equal_nan=True):
                raise JetlensError(
                    f"Two trainings of {name!r} have the same scores, and would hide the spread between "
                    "seeds. Give each model once."
                )
        try:
            fits = [probes.flatten(each) for each in raw]
        except JetlensError as error:
            raise JetlensError(f"No card can be made of {name!r} on {probes.store.name}. {error}") from None
        return cls(
            trainings, fits[0], Measured.of(name, probes, raw, [np.asarray(fit.scores) for fit in fits])
        )

    @property
    def truth(self) -> list[str]:
        """The columns of truth that any of its trainings was given."""
        return sorted({name for each in self.trainings for name in each.origin.get("truth", ())})


@dataclass(frozen=True, eq=False)
class Assembly:
    """What a card was asked for. `asked` is the working point, or None for the usual one."""

    probes: Probes
    asked: float | None
    versus: tuple[str, ...]
    changes: Changes
    quick: bool
    own: Background | None
    distance: YourBackground | None
    on_progress: Progress

    @property
    def group(self) -> str:
        return next(iter(self.probes.groups))

    def results(self, title: str, scored: list[Scored]) -> Results:
        rate, notes = self._working_point(scored)
        usual = [each for each in EFFICIENCIES if not np.isclose(each, rate, rtol=1e-6, atol=0)]
        rates = sorted([rate, *usual], reverse=True)
        detectors = [self._detector(each, rate, rates) for each in scored]
        references = References.on(self.probes, rate)
        beside = references.results(self.probes, rates)
        kinds, probes = self.probes.kinds, self.probes.description
        notes += [*self._notes(), *(note for each in scored for note in _remarks(each, rate))]
        is_fair = not any(each.truth for each in scored)
        return Results(
            name=title,
            jetlens=version("jetlens"),
            standard=probes.standard and kinds.is_standard and not self.probes.signal_where and is_fair,
            quick=self.quick and self.probes.left_out > 0,
            catalogue=Catalogue(
                name=kinds.name,
                standard=kinds.is_standard,
                pt=kinds.pt,
                rows=list(kinds.row_names),
                columns=list(kinds.column_names),
                column_title=kinds.column_title,
            ),
            probes=probes,
            group=self.group,
            background_efficiency=rate,
            flat_in=list(self.probes.flat_in),
            signal_where=list(self.probes.signal_where),
            groups={group: list(samples) for group, samples in self.probes.groups.items()},
            breadth={
                key: _flat_and_raw(by_group[self.group], rate)
                for key, by_group in {"detector": detectors[0].groups, **beside}.items()
            },
            notes=notes,
            comparisons=self._comparisons([each.measured for each in scored], references, rate),
            background=self._background(detectors[0], rate),
            detectors=detectors,
            references=beside,
            observables=references.cuts,
        )

    def _working_point(self, scored: list[Scored]) -> tuple[float, list[str]]:
        """One that was asked for is used or refused. On a small sample the usual one gives way to 10%."""
        notes: list[str] = []
        for rate in (HEADLINE, EFFICIENCIES[0]) if self.asked is None else (self.asked,):
            reason = next(filter(None, (each.measured.why_not_at(rate) for each in scored)), "")
            if not reason:
                return rate, notes
            notes.append(f"The headline is at {wording.percent(EFFICIENCIES[0])}. {reason}")
        raise JetlensError(f"No card can be made on {self.probes.store.name}. {reason}")

    def _detector(self, scored: Scored, rate: float, rates: list[float]) -> Detector:
        measured, first = scored.measured, scored.trainings[0]
        groups = {group: measured.result(group, rates, kinds_at=rate) for group in self.probes.groups}
        profiles = Profiles(measured, rate)
        elsewhere: dict[str, Any] = {}
        try:
            if not self.changes:
                raise CannotRun("A quick card leaves them out." if self.quick else "They were turned off.")
            flat = measured.scores["flat"][0]
            robustness = Robustness(self.probes, first, scored.first_fit, flat, self.group, rate)
            elsewhere["variations"] = robustness.under(self.changes, self.on_progress)
        except CannotRun as error:
            elsewhere["why_no_variations"] = str(error)
        try:
            if self.own:
                raw = measured.scores["raw"][0]
                elsewhere["your_background"] = self.own.passing(measured.name, first, raw, rates)
        except CannotRun as error:
            elsewhere["why_not_your_background"] = str(error)
        return Detector(
            name=measured.name,
            origins=[each.origin for each in scored.trainings],
            filled_in={
                key: how for each in scored.trainings for key, how in each.origin.get("filled", {}).items()
            },
            groups=groups,
            samples=profiles.samples(),
            sculpting=profiles.sculpting(),
            versus={column: profiles.versus(column) for column in self.versus},
            **elsewhere,
        )

    def _comparisons(
        self, detectors: list[Measured], references: References, rate: float
    ) -> list[Comparison]:
        pairs: list[tuple[Measured, Measured, str | None]]
        pairs = [(first, second, None) for first, second in itertools.combinations(detectors, 2)]
        for detector, role in itertools.product(detectors, _COMPARED_WITH):
            if role in references.chosen:
                pairs.append((detector, references.chosen[role][self.group], role))
        found = []
        for first, second, key in pairs:
            ours, theirs = (each.scores["raw"][0].values for each in (first, second))
            is_itself = key is not None and np.array_equal(ours, theirs, equal_nan=True)
            difference = first.minus(second, self.group, rate)
            if is_itself or np.isnan(difference.value):
                continue
            is_cut = key == "best_cut"
            counts = (first.trainings, 0 if is_cut else second.trainings)
            other = f"a cut on {second.name}" if is_cut else second.name
            found.append(
                Comparison(
                    **difference.model_dump(),
                    first=first.name,
                    second=second.name,
                    reference=key,
                    trainings=list(counts),
                    verdict=wording.verdict(first.name, other, difference, counts),
                )
            )
        return found

    def _background(self, first: Detector, rate: float) -> YourBackground | None:
        for each in first.your_background:
            if self.distance and each.background_efficiency == rate:
                passing = {"efficiency": each.yours.value, "efficiency_error": each.yours.error}
                return self.distance.model_copy(update=passing)
        return self.distance

    def _notes(self) -> list[str]:
        probes = self.probes
        notes = [probes.kinds.note] if probes.kinds.note else []
        if probes.signal_where:
            notes.append(
                f"Only signal with {' and '.join(probes.signal_where)} counts, which is not standard."
            )
        if probes.left_out and not self.quick:
            notes.append(
                f"A stratified {len(probes.rows):,} of {len(probes.rows) + probes.left_out:,} jets are used."
            )
        unassigned = np.count_nonzero(probes.jets.signal & (probes.kinds.codes[probes.rows] < 0))
        if unassigned:
            notes.append(f"{unassigned:,} signal jets have no kind, and are left out.")
        return notes


def _flat_and_raw(result: Result, rate: float) -> dict[Any, Any]:
    point = result.at(rate)
    return {key: getattr(point, key) for key in VERSIONS}


def _remarks(scored: Scored, rate: float) -> list[str]:
    measured = scored.measured
    raw, jets, remarks = measured.scores["raw"][0], measured.probes.jets, []
    if scored.truth:
        remarks.append(
            f"{measured.name} was given the truth ({', '.join(scored.truth)}), which is not standard."
        )
    on_the_cut = (raw.values == raw.cut(rate).threshold) & ~jets.signal
    tied = jets.shares(~jets.signal) @ on_the_cut
    if np.count_nonzero(on_the_cut) > 1 and tied > _NOTABLE_TIES * rate:
        remarks.append(
            f"{measured.name} gives {wording.percent(tied)} of the background the very score at which it "
            "cuts. Tied jets pass in proportion."
        )
    noise = scored.first_fit.blurred
    if noise > _NOTABLE_NOISE:
        remarks.append(f"To make {measured.name} flat, noise had to replace {noise:.0%} of its variance.")
    unscored = max(each.roc.n_unscored for each in measured.scores["raw"])
    if unscored:
        remarks.append(f"{unscored:,} jets have no score from {measured.name}, and never pass.")
    return remarks
