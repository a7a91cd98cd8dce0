"""The searches that a hunt is compared with. All go through the hunt's own fit."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jetlens.detectors.resonant.classifiers import Supervised
from jetlens.search.features import SIDES, of_side
from jetlens.search.hunting import search
from jetlens.search.looks.look import Data
from jetlens.search.result import Window
from jetlens.search.settings import Plan
from jetlens.search.validation_result import HUNT

INCLUSIVE, SUPERVISED = "inclusive", "supervised"
PRONG_CUTS = {"two-prong": "tau21", "three-prong": "tau32"}
SEARCHES = (HUNT, INCLUSIVE, *PRONG_CUTS, SUPERVISED)

_LEAST_JET_MASS = 50.0  # in GeV
_SUPERVISED_FOLDS = 3
_SUPERVISED_TREES = {
    "n_estimators": 60,
    "max_depth": 5,
    "max_bin": 64,
    "colsample_bytree": 0.5,
    "binning_rows": 10_000,
}


class Sample(NamedTuple):
    features: pd.DataFrame
    masses: np.ndarray

    def where(self, rows: np.ndarray) -> "Sample":
        return Sample(self.features.iloc[rows], self.masses[rows])

    def joined(self, other: "Sample") -> "Sample":
        features = pd.concat([self.features, other.features], ignore_index=True)
        return Sample(features, np.concatenate([self.masses, other.masses]))


@dataclass(frozen=True, eq=False)
class Search:
    """One of `SEARCHES`, in the window of a hunt. `plan` and `features` are the hunt's own."""

    name: str
    window: Window
    plan: Plan
    features: list[str]

    def inputs(self, background: Sample, signal: Sample | None = None) -> tuple[Sample, Sample]:
        """The background and the signal, with only the columns that the search reads."""
        both = background if signal is None else background.joined(signal)
        is_signal = np.arange(len(both.masses)) >= len(background.masses)
        if self.name == HUNT:
            table = both.features[self.features]
        elif self.name == INCLUSIVE:  # It makes no cut, so any score will do.
            table = pd.DataFrame({self.name: np.random.default_rng(0).random(len(both.masses))})
        elif self.name == SUPERVISED:
            model = Supervised(
                params=_SUPERVISED_TREES, n_folds=_SUPERVISED_FOLDS, random_state=self.plan.seed
            )
            table = both.features[self.features]
            table = pd.DataFrame({self.name: model.fit(table, is_signal).score_samples(table)})
        else:
            table = pd.DataFrame({self.name: _prongs(both.features, PRONG_CUTS[self.name])})
        scored = Sample(table, both.masses)
        return scored.where(~is_signal), scored.where(is_signal)

    def significance(self, events: Sample) -> tuple[float | None, str]:
        """The global significance in some `inputs`, or None if that is refused, and the look that gave it."""
        plan = self.plan
        if self.name != HUNT:
            cuts = (1.0,) if self.name == INCLUSIVE else plan.cuts
            plan = replace(plan, detector=None, every_look=False, cuts=cuts)
        found = search(Data.of(*events), [self.window], plan)
        return found.global_significance, found.best_window.look if plan.every_look else ""


def missing_for(name: str, features: pd.DataFrame) -> list[str]:
    """The columns that a search needs and these events lack."""
    needed = ["m_light", *(of_side(PRONG_CUTS[name], side) for side in SIDES)] if name in PRONG_CUTS else []
    return [column for column in needed if column not in features]


def _prongs(features: pd.DataFrame, ratio: str) -> np.ndarray:
    """Both jets must have a low ratio. Events with a light jet rank below all others."""
    mass = features["m_light"].to_numpy()
    is_in_tev = np.median(mass) < 1
    worse = features[[of_side(ratio, side) for side in SIDES]].max(axis=1).to_numpy()
    return -worse - (mass * (1000 if is_in_tev else 1) < _LEAST_JET_MASS)
