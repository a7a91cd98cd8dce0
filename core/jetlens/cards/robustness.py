"""Whether a detector survives a change: its flat cut, as it was set, on varied copies of some of the jets.

Only a few thousand jets are run again. Those near the cut decide most, so they are taken most often, and
weighted down for it. Each is run unchanged as well, and the ratio of what passes scales the card's own value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr

from jetlens.cards.measurement import Score
from jetlens.cards.probes import Probes
from jetlens.cards.results import Estimate, Variation
from jetlens.cards.running import CannotRun, Training
from jetlens.cards.subsets import stratified
from jetlens.errors import JetlensError
from jetlens.evaluation.flat import FlatFit
from jetlens.evaluation.pulls import efficiency_interval
from jetlens.jets.container import Jets
from jetlens.jets.observables import OBSERVABLES, observables
from jetlens.jets.variations import vary
from jetlens.view.settings import CONFIDENCE

Changes = Mapping[str, Mapping[str, float]]
STANDARD: Changes = {
    "energy scale +3%": {"energy_scale": 1.03},
    "5% of tracks lost": {"lost_tracks": 0.05},
    "angles smeared by 0.01": {"angular_smearing": 0.01},
    "10 pileup particles": {"pileup": 10},
}
_SETTINGS = ("energy_scale", "lost_tracks", "angular_smearing", "pileup")
_MOST_CHANGES = 8
_BACKGROUND_JETS, _SIGNAL_JETS = 2_400, 1_600
# The strata end where a cut keeps these multiples of the working point's background.
_STRATA = np.array([30, 10, 3, 1])
# Stored constituents are rounded, so a detector that runs again may order the jets a little differently.
_LEAST_AGREEMENT = 0.97


def checked(variations: bool | Changes | None, quick: bool) -> Changes:
    if variations is None or isinstance(variations, bool):
        return STANDARD if variations or (variations is None and not quick) else {}
    example = "such as {'busy': {'pileup': 30}}"
    if not isinstance(variations, Mapping) or len(variations) > _MOST_CHANGES:
        raise JetlensError(f"Give at most {_MOST_CHANGES} variations, as a dictionary {example}.")
    for name, settings in variations.items():
        if not isinstance(settings, Mapping) or not settings.keys() <= set(_SETTINGS):
            raise JetlensError(f"The variation {name!r} must set some of {', '.join(_SETTINGS)}, {example}.")
        vary(Jets.from_padded([[[1, 0, 0]]]), **settings)  # type: ignore[arg-type]
    return variations


@dataclass(frozen=True, eq=False)
class Robustness:
    """One training of a detector, at the headline's group and working point."""

    probes: Probes
    training: Training
    fit: FlatFit
    flat: Score
    group: str
    rate: float

    def under(self, changes: Changes, on_step: Callable[[int, int], None]) -> list[Variation]:
        """Raises `CannotRun` if the detector cannot be run on changed jets."""
        self._check()
        jets, kinds = self.probes.jets, self.probes.signal_kinds[self.group]
        in_breadth = np.zeros(len(jets.signal))
        in_breadth[kinds.rows] = kinds.shares / kinds.n_kinds
        strata = np.searchsorted(1 - _STRATA * self.rate, np.nan_to_num(self.flat.values))
        sides = {"background_efficiency": jets.shares(~jets.signal), "breadth": in_breadth}
        weights = {key: np.zeros(len(strata)) for key in sides}
        for (key, shares), count in zip(sides.items(), (_BACKGROUND_JETS, _SIGNAL_JETS), strict=True):
            taken, chances = stratified(strata, np.abs(shares), count)
            weights[key][taken] = shares[taken] / chances
        places = np.flatnonzero(sum(np.abs(each) for each in weights.values()))

        unchanged = self.probes.store.jets(self.probes.rows[places], ())
        scores, before = self._run(unchanged, places)
        _check_agreement(scores, self.training.scores[places])
        passing = self.flat.cut(self.rate).passing(self.flat.values)
        found: list[Variation] = []
        for name, settings in changes.items():
            on_step(len(found) + 1, len(changes) + 1)
            after = self._run(vary(unchanged, **settings), places)[1]  # type: ignore[arg-type]
            moved = {
                key: self._scaled(float(shares @ passing), weights[key][places], before, after, places)
                for key, shares in sides.items()
            }
            found.append(Variation(name=str(name), settings=dict(settings), **moved))
        on_step(len(changes) + 1, len(changes) + 1)
        return found

    def _check(self) -> None:
        store = self.probes.store
        if self.training.run is None:
            raise CannotRun(self.training.why_not_run)
        if not store.has_constituents or store.truncation:
            raise CannotRun(f"{store.name} does not keep every constituent of its jets.")
        for name in self.probes.flat_in:
            if name not in OBSERVABLES:
                raise CannotRun(f"The score is flat in {name}, which cannot be measured on changed jets.")

    def _run(self, jets: Jets, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The raw scores, and how much of each jet passes the flat cut."""
        assert self.training.run is not None
        table = observables(jets)
        scores = self.training.run(jets.with_columns(table))
        flat = self.fit.apply(scores, table[list(self.probes.flat_in)].to_numpy(float), rows=places)
        return scores, self.flat.cut(self.rate).passing(np.asarray(flat))

    def _scaled(
        self, whole: float, weights: np.ndarray, before: np.ndarray, after: np.ndarray, places: np.ndarray
    ) -> Estimate:
        """The efficiency after the change. Its error is that of the change, and not of the value before."""
        was, now = weights @ before, weights @ after
        factor, ratio = (whole / was, now / was) if was > 0 and whole > 0 else (1.0, 0.0)
        pulls = np.zeros(len(self.probes.rows))
        pulls[places] = factor * weights * (after - ratio * before)
        value, error = float(np.clip(factor * now, 0, 1)), self.probes.jets.error(pulls)
        if error > 1e-12 or not 0 < value < 1:
            count = weights.sum() ** 2 / np.square(weights).sum()
            interval = efficiency_interval(value, error, count, CONFIDENCE)
        else:
            interval = (value, value)
        return Estimate(value=value, error=error, interval=list(interval))


def _check_agreement(again: np.ndarray, first: np.ndarray) -> None:
    """A function may look its scores up by row, or draw them, and would then seem to change with the jets."""
    if np.allclose(again, first, equal_nan=True):
        return
    known = ~np.isnan(again) & ~np.isnan(first)
    varies = known.any() and all(len(np.unique(each[known])) > 1 for each in (again, first))
    if not varies or spearmanr(again[known], first[known]).statistic < _LEAST_AGREEMENT:
        raise CannotRun("The detector gives other scores when it is run again on the same particles.")
