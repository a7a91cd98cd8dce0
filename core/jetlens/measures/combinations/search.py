"""The search for the best set of detectors, whatever is to be maximised.

A set keeps a jet when any member does. The share of the background that it may keep is its budget. Every
member cuts at the same background efficiency, which is the loosest, in steps of 1/250 of the budget, at which
the set stays within the budget. Each member settles its own tied jets, in proportion.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping

import numpy as np

from jetlens.evaluation.roc import running_sums
from jetlens.evaluation.working_point import ROUNDING, WorkingPoint

MAX_MEMBERS = 6
_LEVELS = 250
# Only this many of the best sets of one size grow to the next: all of them, for six detectors.
_BEAM = 20

# The members of a set, each with its cut.
Members = Mapping[str, WorkingPoint]


class Ranked:
    """Some jets in the order of each detector's score, so that a cut touches only those that it keeps."""

    def __init__(self, scores: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        self.scores, self.weights = scores, weights
        self.orders = {name: np.argsort(-values) for name, values in scores.items()}
        self._negated = {name: -scores[name][order] for name, order in self.orders.items()}

    def passing(self, members: Members) -> np.ndarray:
        """How much of each jet the set keeps, from 0 to 1."""
        missed = np.ones(len(self.weights))
        for name, point in members.items():
            order, negated = self.orders[name], self._negated[name]
            at = negated.dtype.type(-point.threshold)
            above, through = negated.searchsorted(at, "left"), negated.searchsorted(at, "right")
            missed[order[:above]] = 0
            missed[order[above:through]] *= 1 - point.tied_share
        return 1 - missed

    def weight(self, members: Members) -> float:
        return float(self.passing(members) @ self.weights)


def search(
    background: Ranked, budget: float, merit: Callable[[Members], float]
) -> list[tuple[Members, float]]:
    """Each set that is tried, with its merit. The best is first and, of equals, the smallest.

    `budget` is a weight. The `background` need hold only the jets that some detector keeps within it.
    """
    names = list(background.scores)
    ladders = {name: _ladder(background, name, budget) for name in names}

    def within_budget(chosen: tuple[int, ...]) -> Members:
        def at(level: int) -> Members:
            return {names[member]: ladders[names[member]][level] for member in chosen}

        def weight_at(level: int) -> float:
            return background.weight(at(level))

        return at(bisect_right(range(_LEVELS + 1), budget * (1 + ROUNDING), lo=1, key=weight_at) - 1)

    tried: list[tuple[Members, float]] = []
    best: list[tuple[int, ...]] = [()]
    for _ in range(MAX_MEMBERS):
        grown = {tuple(sorted({*old, new})) for old in best for new in range(len(names)) if new not in old}
        sets = {chosen: within_budget(chosen) for chosen in sorted(grown)}
        merits = {chosen: merit(members) for chosen, members in sets.items()}
        tried += zip(sets.values(), merits.values(), strict=True)
        best = sorted(merits, key=merits.__getitem__, reverse=True)[:_BEAM]
    return sorted(tried, key=lambda each: -each[1])


def _ladder(background: Ranked, name: str, budget: float) -> list[WorkingPoint]:
    """A detector's cuts, from the one that keeps nothing to the one that keeps the whole budget."""
    scores, (passing,) = running_sums(
        background.scores[name], background.weights, order=background.orders[name]
    )
    wanted = budget * np.arange(1, _LEVELS + 1) / _LEVELS
    # Negative weights can take the passing weight backwards.
    steps = np.searchsorted(np.maximum.accumulate(passing), wanted).clip(1, len(scores))
    nothing = WorkingPoint(np.inf, 0.0)
    if not len(scores):
        return [nothing] * (_LEVELS + 1)
    return [nothing] + [
        WorkingPoint.reaching(weight, scores[step - 1], passing[step - 1], passing[step])
        for weight, step in zip(wanted, steps, strict=True)
    ]
