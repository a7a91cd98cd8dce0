"""One way to score the events: a method that is trained on some features, or a score that is fixed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from jetlens.detectors.resonant.anode import TreeANODE
from jetlens.evaluation.folds import deal_folds
from jetlens.search.bins import Bins
from jetlens.search.dependence import without_dependence
from jetlens.search.looks.templates import Template
from jetlens.search.settings import Plan

PRESELECTED = 0.1
_HELD_BACK = -1  # as a fold


@dataclass(frozen=True, eq=False)
class Data:
    """The events of a search. Those that are `held` back get scores, but have no part in any choice.

    Of the `described` columns, each cut keeps the quantiles.
    """

    features: pd.DataFrame
    masses: np.ndarray
    described: pd.DataFrame | None
    held: np.ndarray

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        masses: np.ndarray,
        described: pd.DataFrame | None = None,
        held: np.ndarray | None = None,
    ) -> "Data":
        features = features.rename(columns=str).reset_index(drop=True).astype(np.float64)
        return cls(features, masses, described, np.zeros(len(masses), bool) if held is None else held)


@dataclass(frozen=True, eq=False)
class Look:
    """An unfitted `detector` learns from the `features`, among the events that any `prior` ranks highest.

    With no detector, the score is that of a `template`, or else the one feature itself.
    """

    name: str
    features: pd.DataFrame
    detector: Any = None
    prior: np.ndarray | None = None
    template: Template | None = None
    description: str = ""

    def plan(self, hunts: Plan) -> Plan:
        """A template can keep almost pure signal, whose shape then matters, and hardly feels more tests."""
        return replace(
            hunts, detector=self.detector, broad_too=bool(self.template) and hunts.peak_width is None
        )

    @property
    def choices(self) -> int:
        """How many scores were tried to find this one."""
        return self.template.among if self.template else 1


@dataclass(frozen=True, eq=False)
class Scored:
    """`table` is what was scored, indexed by event. `rescore` scores a changed one with the same model.

    `folds` is NaN for an event outside the fitted range. An event within it that is not in `table` ranks
    below those that are, by its `prior`.
    """

    table: pd.DataFrame
    scores: np.ndarray
    folds: np.ndarray
    prior: np.ndarray | None
    importances: dict[str, float] | None
    rescore: Callable[[pd.DataFrame], np.ndarray]
    seed: int

    def ranks(self, scores: np.ndarray | None = None, among: pd.Index | None = None) -> np.ndarray:
        """The share of an event's fold that outranks it, since each fold's model has its own scale.

        Ties are broken at random: trees give many, and a file may be sorted by mass.
        """
        every, rng = self._of_all(self.scores if scores is None else scores), np.random.default_rng(self.seed)
        ranked = np.flatnonzero(~np.isnan(self.folds)) if among is None else among.to_numpy()
        ranks = np.full(len(every), np.nan)
        for fold in np.unique(self.folds[ranked]):
            rows = rng.permutation(ranked[self.folds[ranked] == fold])
            ranks[rows[np.argsort(-every[rows], kind="stable")]] = (np.arange(len(rows)) + 0.5) / len(rows)
        return ranks

    def tied(self, passes: np.ndarray) -> float:
        """The share of the passing events whose score an event that fails has too."""
        every, count = self._of_all(self.scores), 0
        for fold in np.unique(self.folds[passes]):
            kept, lost = every[(self.folds == fold) & passes], every[(self.folds == fold) & ~passes]
            count += int(np.count_nonzero(kept == lost.max(initial=-np.inf)))
        return count / max(int(passes.sum()), 1)

    def _of_all(self, scores: np.ndarray) -> np.ndarray:
        every = np.zeros(len(self.folds))
        if self.prior is not None:
            every = self.prior - self.prior.max() + scores.min() - 1
        every[self.table.index] = scores
        return every


def flattened(data: Data, look: Look, bins: Bins, plan: Plan) -> tuple[pd.DataFrame, list[str]]:
    """What the look reads of its events, without the dependence on the mass, and the columns that moved."""
    rows = bins.holds(data.masses)
    if look.prior is not None:
        rows &= look.prior >= np.quantile(look.prior[rows & ~data.held], 1 - PRESELECTED)
    given = look.features[rows]
    if plan.every_look and look.detector is not None:
        # A made feature is constant if the jets are cut to a few particles, and any may be so after a prior.
        varies = (given.to_numpy() != given.to_numpy()[:1]).any(axis=0)
        given = given.loc[:, varies] if varies.any() else given
    if look.template or not plan.remove_dependence:
        return given, []
    rng = np.random.default_rng(plan.seed)
    table = without_dependence(given.to_numpy(), data.masses[rows], bins.window, rng, ~data.held[rows])
    moved = list(given.columns[(table != given.to_numpy()).any(axis=0)])
    return pd.DataFrame(table, given.index, given.columns), moved


def scored(data: Data, look: Look, table: pd.DataFrame, bins: Bins, plan: Plan) -> Scored:
    """Score the `flattened` events. No model scores an event that it was trained on."""
    near, folds = bins.holds(data.masses), np.full(len(data.masses), np.nan)
    if look.detector is None:
        folds[near] = np.where(data.held[near], _HELD_BACK, 0)

        def fixed(changed: pd.DataFrame) -> np.ndarray:
            if look.template:
                return look.template.score(changed, data.masses[changed.index])
            return changed.iloc[:, 0].to_numpy()

        return Scored(table, fixed(table), folds, None, None, fixed, plan.seed)

    model = clone(look.detector).set_params(signal_region=bins.window, random_state=plan.seed)
    has_sidebands = "sideband_width" in model.get_params()
    if has_sidebands:
        model.set_params(sideband_width=plan.sideband_of(bins.window))
    # A removal holds only where it was learned, and a method with no sidebands would look further.
    further = look.features.loc[~near & (not plan.remove_dependence and not has_sidebands), table.columns]

    def training(changed: pd.DataFrame) -> pd.DataFrame:
        whole = pd.concat([changed, further]).sort_index() if len(further) else changed
        return whole[~data.held[whole.index]]

    def rescore(changed: pd.DataFrame) -> np.ndarray:
        known, masses = model.for_changed(training(changed)), data.masses[changed.index]
        # A score that used each event's own mass would carve a peak out of any spectrum.
        if isinstance(model, TreeANODE):
            return known.score_samples(changed, masses, at_centre=True)
        return known.score_samples(changed)

    learned = training(table)
    model.fit(learned, data.masses[learned.index])
    folds[near] = deal_folds(int(near.sum()), model.n_folds, plan.seed)
    folds[learned.index] = model.folds_
    folds = np.where(near, np.where(data.held, _HELD_BACK, folds), np.nan)
    shares = getattr(model, "feature_importances_", None)
    importances = None if shares is None else dict(zip(table.columns, shares.tolist(), strict=True))
    return Scored(table, rescore(table), folds, look.prior, importances, rescore, plan.seed)
