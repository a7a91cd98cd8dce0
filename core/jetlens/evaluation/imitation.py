"""How well cuts on observables imitate a detector's cut on the background.

A cut is always fitted on some events and judged on others, so none gains from its freedom. It is made to keep
as much background as the detector does, and the two are compared by Cohen's kappa, which is 0 for cuts that
have nothing to do with each other and 1 for the same cut.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.pulls import Labelled
from jetlens.evaluation.ranks import background_ranks

MOST_TOGETHER = 4
_WINDOW_FOLDS = 6  # an even number, so that they pair up into the halves of the trees
# An observable counts if it adds this much agreement, and this many standard errors.
_LEAST_GAIN, _SURE = 0.02, 3.0
_TRAINING_JETS = {True: 3000, False: 7000}  # for those that pass, and those that fail
_PLAIN_BONUS = 0.02
_BINS, _COARSE_BINS = 250, 10


@dataclass(frozen=True)
class Window:
    """The cut `low <= value < high`, or with `outside` all other values. A NaN never passes."""

    low: float
    high: float
    outside: bool = False

    def passing(self, values: np.ndarray) -> np.ndarray:
        inside = (values >= self.low) & ((values < self.high) | (self.high == np.inf))
        return ~inside & ~np.isnan(values) if self.outside else inside


@dataclass(frozen=True, eq=False)
class Imitation:
    """A cut on some `observables`. `kept` says how much passes of each jet, which the fit has not seen."""

    observables: tuple[str, ...]
    kept: np.ndarray
    agreement: float
    pulls: np.ndarray
    window: Window | None = None  # fitted on all the events, if the cut is one


def agreement(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
    """Cohen's kappa of two cuts, given how much of each jet they keep, and each jet's pull on it.

    If both keep 10%, and 55% of what one keeps passes the other too, that is halfway from chance to all:

    >>> shares = np.array([0.055, 0.045, 0.045, 0.855])
    >>> round(agreement(np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0]), shares)[0], 6)
    0.5
    """
    p, q, both = shares @ first, shares @ second, shares @ (first * second)
    room = (p + q) / 2 - p * q
    if not room > 0:
        return 0.0, np.zeros(len(shares))
    kappa = (both - p * q) / room
    by_chance = q * (first - p) + p * (second - q)
    of_room = (first - p + second - q) / 2 - by_chance
    return float(kappa), shares * (first * second - both - by_chance - kappa * of_room) / room


class Imitator:
    """Fits cuts to a detector's, of which `passing` says how much it keeps of each jet.

    Only the background is fitted. The signal is cut too, so that its efficiency can be compared.
    """

    def __init__(self, observables: dict[str, np.ndarray], passing: np.ndarray, jets: Labelled) -> None:
        self.observables, self.passing, self.jets = observables, passing, jets
        self._shares = jets.shares(~jets.signal)
        self._folds = deal_folds(jets.events, _WINDOW_FOLDS, 0)

    def judged(self, names: tuple[str, ...], kept: np.ndarray, window: Window | None = None) -> Imitation:
        return Imitation(names, kept, *agreement(self.passing, kept, self._shares), window)

    def improves(self, new: Imitation, old: Imitation | None = None) -> bool:
        """Whether one is surely better than another, or than chance."""
        gain, pulls = new.agreement, new.pulls
        if old:
            gain, pulls = gain - old.agreement, pulls - old.pulls
        return gain > max(_LEAST_GAIN, _SURE * self.jets.error(pulls))

    def window(self, name: str) -> Imitation:
        values, sizes = self.observables[name], np.abs(self._shares)
        background = np.flatnonzero(sizes)
        order = background[np.argsort(values[background])]

        def fitted(rows: np.ndarray) -> Window:
            return best_window(values[rows], self.passing[rows], sizes[rows])

        kept = np.zeros(len(values))
        for fold in range(_WINDOW_FOLDS):
            held_out = self._folds == fold
            kept[held_out] = fitted(order[~held_out[order]]).passing(values[held_out])
        return self.judged((name,), kept, fitted(order))

    def together(self, best_alone: Imitation) -> list[Imitation]:
        """Cuts on more and more observables, for as long as one more helps. There may be none."""
        steps = [best_alone] if self.improves(best_alone) and self._keeps_as_much(best_alone) else []
        # One observable may give more than any one window on it does, as with two peaks.
        nothing = np.zeros(len(self.passing))
        trial, odds = self.trees((self._most_promising((), nothing),))
        if self.improves(trial, steps[0] if steps else None):
            steps = [trial]
        elif steps and trial.observables != best_alone.observables:
            odds = self.trees(best_alone.observables)[1]
        while steps and len(steps) < min(MOST_TOGETHER, len(self.observables)):
            if steps[-1].agreement > 1 - _LEAST_GAIN:
                break
            names = steps[-1].observables
            trial, odds = self.trees((*names, self._most_promising(names, odds)))
            if not self.improves(trial, steps[-1]):
                break
            steps.append(trial)
        return steps

    def _keeps_as_much(self, found: Imitation) -> bool:
        """A window on a few whole numbers cannot, and its signal efficiency would not be comparable."""
        return bool(np.isclose(self._shares @ found.kept, self._shares @ self.passing, rtol=0.1, atol=0))

    def trees(self, names: tuple[str, ...]) -> tuple[Imitation, np.ndarray]:
        """A cut of any shape, from boosted trees, and their log odds that each jet passes the detector."""
        from sklearn.ensemble import HistGradientBoostingClassifier
        from threadpoolctl import threadpool_limits

        codes = np.column_stack([self._codes[name] for name in names])
        rows, passes, weights = self._training
        odds, kept = np.zeros(len(codes)), np.zeros(len(codes))
        for half in (0, 1):
            held_out = self._folds % 2 == half
            own = ~held_out[rows]
            if len(np.unique(passes[own])) == 2:
                model = HistGradientBoostingClassifier(
                    learning_rate=0.3,
                    max_iter=10 + 10 * min(len(names), 5),
                    max_leaf_nodes=12,
                    min_samples_leaf=10,
                    l2_regularization=1.0,
                    early_stopping=False,
                )
                with threadpool_limits(1, "openmp"):  # a server may be on a machine that many share
                    model.fit(codes[rows[own]], passes[own], weights[own])
                    odds[held_out] = model.decision_function(codes[held_out])
            kept[held_out] = self._as_tight(odds, held_out)
        return self.judged(names, kept), odds

    def _as_tight(self, odds: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The cut on the odds that has the detector's background efficiency among these jets."""
        ranks = background_ranks(odds[among], ~self.jets.signal[among], self.jets.weights[among], seed=0)
        return ranks > 1 - self._shares @ self.passing

    def _most_promising(self, taken: tuple[str, ...], odds: np.ndarray) -> str:
        """The observable whose bins say most about which jets pass, among jets that have the same odds."""
        rows, passes, weights = self._training
        levels = _binned(odds[rows], odds[rows], _COARSE_BINS)

        def explained(name: str) -> float:
            cells = levels * (_COARSE_BINS + 1) + self._codes[name][rows] * _COARSE_BINS // _BINS
            total, passing = np.bincount(cells, weights), np.bincount(cells, weights * passes)
            return float(np.sum(passing[total > 0] ** 2 / total[total > 0]))

        return max((name for name in self.observables if name not in taken), key=explained)

    @cached_property
    def _training(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some background rows, whether each passes, and weights. The few that pass get a larger part."""
        rng = np.random.default_rng(0)
        passes, sizes = rng.random(len(self.passing)) < self.passing, np.abs(self._shares)
        weights = np.zeros(len(sizes))
        for side, most in _TRAINING_JETS.items():
            own = np.flatnonzero((passes == side) & (sizes > 0))
            drawn, factors = thinned(sizes[own], rng.random(len(own)), 2 * most)
            stand_for = sizes[own[drawn]] * factors
            weights[own[drawn]] = stand_for * len(drawn) / stand_for.sum() if len(drawn) else 0
        rows = np.flatnonzero(weights)
        return rows, passes[rows], weights[rows]

    @cached_property
    def _codes(self) -> dict[str, np.ndarray]:
        rows = self._training[0]
        return {name: _binned(values, values[rows], _BINS) for name, values in self.observables.items()}


def best_window(values: np.ndarray, passing: np.ndarray, weights: np.ndarray) -> Window:
    """Of the windows that keep as much as `passing` does, or all but that much, the one that is most like it.

    The values are sorted, with any NaN last, and the weights are positive.

    >>> best_window(np.arange(6.0), np.array([0, 0, 1, 1, 0, 0]), np.ones(6))
    Window(low=1.5, high=3.5, outside=False)
    """
    known = np.count_nonzero(~np.isnan(values))
    if not (known and weights @ passing > 0):
        return Window(0.0, 0.0)
    shares, values = weights / weights.sum(), values[:known].astype(float)
    wanted = shares @ passing
    starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [known]])
    kept, shared = (np.append(0, np.cumsum(each[:known]))[starts] for each in (shares, shares * passing))
    # Going round the values twice makes the outside of a window one run of them too.
    n = len(starts) - 1
    kept, shared = (np.append(each, each[-1] + each[1:]) for each in (kept, shared))
    first = np.arange(n)
    reaching = np.searchsorted(kept, kept[:n] + wanted)
    ends = np.stack([reaching - 1, reaching]).clip(first + 1, first + n)
    own = kept[ends] - kept[:n]
    kappa = (shared[ends] - shared[:n] - wanted * own) / np.fmax((wanted + own) / 2 - wanted * own, 1e-300)
    # A second edge must earn its place, or chance would give one to every plain cut.
    is_plain = (first == 0) | (ends == n)
    kappa = np.where(is_plain, kappa + _PLAIN_BONUS * (1 - kappa), kappa)
    choice, start = divmod(int(kappa.argmax()), n)

    def edge(place: int) -> float:
        if place in (0, n):
            return np.inf if place else -np.inf
        below, above = values[starts[place] - 1 : starts[place] + 1]
        return _roundest(below, above)

    end = ends[choice, start]
    return Window(edge(start), edge(end)) if end <= n else Window(edge(end - n), edge(start), outside=True)


def _roundest(below: float, above: float) -> float:
    """A number of few digits in the middle half between two neighbouring values."""
    if not np.isfinite(above - below):
        return float(above if np.isfinite(above) else np.finfo(float).max)
    middle = (below + above) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(each for each in rounded if abs(each - middle) <= (above - below) / 4)


def thinned(sizes: np.ndarray, lots: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of up to about `most` jets, and the factors on their weights that make up for the others.

    A heavy jet is likelier to stay than a light one. `lots` are uniform random numbers.
    """
    if len(sizes) <= most or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    chances = np.minimum(1, most / 2 * (sizes / sizes.sum() + 1 / len(sizes)))
    places = np.flatnonzero(lots < chances)
    return places, 1 / chances[places]


def _binned(values: np.ndarray, typical: np.ndarray, bins: int) -> np.ndarray:
    """Bins that hold equally many of the typical values. NaN has the bin after the last."""
    known = np.sort(typical[~np.isnan(typical)])
    edges = known[len(known) * np.arange(1, bins) // bins] if len(known) else known
    return np.where(np.isnan(values), bins, np.searchsorted(edges, values, "right"))
