"""Breadth: the signal efficiency of a detector when every kind of jet counts the same."""

import copy
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.arrays import aligned, as_column, as_scores
from jetlens.errors import JetlensWarning
from jetlens.evaluation.pulls import Labelled, efficiency_interval, wilson
from jetlens.evaluation.roc import Roc, roc_of, significance_improvement
from jetlens.evaluation.working_point import WorkingPoint

# Weights of both signs that cancel to within this fraction add up to zero.
_CANCELLED = 1e-9
# A cut that does not double the significance is hardly worth a search.
USEFUL_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Breadth:
    """The mean signal efficiency over the kinds that hold signal, as `breadth` returns it.

    value, error, interval  The breadth, its standard error and its interval.
    n_kinds                 How many kinds hold signal.
    working_point           The cut: its `threshold`, and the `tied_share` of the jets on it that passes.
    background_efficiency   What the cut keeps. Only NaN scores can make it less than was asked for.
    tightest_efficiency     The lowest background efficiency that the sample supports, for this score.
    n_unscored              How many jets have a NaN score.
    n_unassigned            How many signal jets have no kind.
    reason                  Why the value is NaN, if it is.
    table                   For each kind its `jets`, `weight` and `efficiency`, from `low` to `high`.
    curve                   The breadth, `tpr`, against the background efficiency, `fpr`.

    >>> result = breadth([0] * 100 + [1, 2], [*range(100), 99, 0], [False] * 100 + [True] * 2)
    >>> result.value, round(result.gain, 2), result.n_gaining
    (0.5, 1.58, 1)
    """

    value: float
    error: float
    interval: tuple[float, float]
    n_kinds: int
    working_point: WorkingPoint
    background_efficiency: float
    tightest_efficiency: float
    n_unscored: int
    n_unassigned: int
    reason: str
    table: pd.DataFrame = field(repr=False)
    curve: Roc = field(repr=False)

    @property
    def threshold(self) -> float:
        """The score at which the cut lies."""
        return self.working_point.threshold

    @property
    def gain(self) -> float:
        """The gain in significance: the breadth over the square root of the background efficiency."""
        return float(significance_improvement(self.background_efficiency, self.value))

    @property
    def n_gaining(self) -> int:
        """The number of kinds in which the gain in significance is over 2. It is 0 if there is no value."""
        gains = significance_improvement(self.background_efficiency, self.table["efficiency"])
        return int(np.count_nonzero(gains > USEFUL_GAIN))


def breadth(
    kinds: ArrayLike,
    scores: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    background_efficiency: float = 0.1,
    *,
    events: Any = None,
    flat_in: Any = None,
    confidence: float = 0.68,
) -> Breadth:
    """How wide a net a detector casts: its signal efficiency, averaged over the kinds that hold signal.

    kinds                  A label for each jet, from `Kinds.assign` or of your own. Background needs none.
    scores                 One for each jet. Tied jets pass in proportion, and a NaN never passes.
    is_signal              True for a signal jet and False for a background jet.
    weights                One for each jet. Default: all equal.
    background_efficiency  The share of the background's weight that the cut keeps.
    events                 An id for each jet, if an event has several jets.
    flat_in                The variables that the scores were made flat in, so that the error includes that
                           fit. The array that `decorrelate` returns brings them along by itself.
    confidence             How often the interval should hold the true value.

    Returns a `Breadth`. A random or a constant score gets the background efficiency, and a detector that
    keeps every kind gets 1. If fewer than ten background jets pass, counted by effective weight, the value is
    NaN and `reason` names the tightest cut that the sample supports.

    >>> kinds = [None] * 100 + ["top"] * 4 + ["W"]
    >>> result = breadth(kinds, [*range(100), 95, 95, 95, 95, 0], [False] * 100 + [True] * 5)
    >>> result.value, result.n_kinds, result.table["efficiency"].to_dict()
    (0.5, 2, {'W': 0.0, 'top': 1.0})
    """
    scores, kinds, is_signal, weights, events, flat_in = aligned(
        scores=scores, kinds=kinds, is_signal=is_signal, weights=weights, events=events, flat_in=flat_in
    )
    values = as_scores(scores)
    jets = Labelled.read(len(values), is_signal, weights, events).scored_by(scores, flat_in)
    return SignalKinds(kinds, jets).measure(values, background_efficiency, confidence)[0]


class SignalKinds:
    """The signal jets, sorted into kinds once for any number of detectors.

    With the mask `among`, only those of the signal jets count, such as one group of samples.
    """

    def __init__(self, kinds: Any, jets: Labelled, among: np.ndarray | None = None):
        self.jets = jets
        signal = jets.signal if among is None else jets.signal & among
        codes, labels = pd.factorize(as_column(kinds, "kinds", len(signal))[signal], sort=True)
        self.labels = pd.Index(labels, name="kind")
        self.n_unassigned = int((codes < 0).sum())
        self.rows, self.codes = np.flatnonzero(signal)[codes >= 0], codes[codes >= 0]
        weights = jets.weights[self.rows]
        self.totals = self._by_kind(weights)
        self.filled = self.totals > _CANCELLED * self._by_kind(np.abs(weights))
        self.n_kinds = int(self.filled.sum())
        self.shares = weights / np.where(self.filled, self.totals, np.inf)[self.codes]
        # The jackknife leaves out at once all the jets that one event has in one kind.
        self.groups = pd.factorize(jets.events[self.rows].astype(np.int64) * len(labels) + self.codes)[0]
        self.group_shares = np.bincount(self.groups, self.shares)[self.groups]
        if self.n_unassigned:
            message = f"{self.n_unassigned:,} signal jets have no kind, and are left out of the breadth."
            warnings.warn(message, JetlensWarning, stacklevel=3)

    @property
    def held_bytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))

    def of(self, jets: Labelled) -> "SignalKinds":
        """The same kinds for `jets.made_flat(...)`, or for the raw jets again."""
        other = copy.copy(self)
        other.jets = jets
        return other

    def measure(
        self,
        scores: np.ndarray,
        background_efficiency: float,
        confidence: float,
        threshold: float | WorkingPoint | None = None,
        *,
        curve: Roc | None = None,
    ) -> tuple[Breadth, np.ndarray]:
        """The breadth, and each jet's pull on it.

        Give the `threshold` if it was set elsewhere. The `curve` of an earlier result for the same scores
        saves sorting them again.
        """
        curve = self.curve(scores) if curve is None else curve
        if threshold is None:
            threshold = curve.working_point(background_efficiency=background_efficiency)
        cut = WorkingPoint.of(threshold)
        reached, passes = curve.at(cut)[0], cut.passing(scores[self.rows])
        reason = curve.why_not_at(reached)
        defined = self.filled & (not reason)
        kept = np.where(defined, self._by_kind(self.shares * passes), np.nan)
        efficiency = kept.clip(0, 1)
        counts = 1 / np.where(defined, self._by_kind(self.shares * self.group_shares), np.nan)
        low, high = wilson(efficiency, counts, confidence)
        table = {"jets": self._by_kind(None), "weight": self.totals, "efficiency": efficiency}

        value, error, interval, pulls = np.nan, np.nan, (np.nan, np.nan), np.full(len(scores), np.nan)
        if not reason:
            value = float(efficiency[defined].mean())
            shares = np.zeros(len(scores))
            shares[self.rows] = self.shares / self.n_kinds
            pulls = self.jets.threshold_pulls(scores, curve, cut, shares)
            pulls[self.rows] = self._pulls(passes, kept, value)
            error = self.jets.error(pulls)
            count = self.n_kinds**2 / np.nansum(1 / counts)
            interval = efficiency_interval(value, error, count, confidence)
        result = Breadth(
            value=value,
            error=error,
            interval=interval,
            n_kinds=self.n_kinds,
            working_point=cut,
            background_efficiency=reached,
            tightest_efficiency=curve.tightest_efficiency,
            n_unscored=curve.n_unscored,
            n_unassigned=self.n_unassigned,
            reason=reason,
            table=pd.DataFrame({**table, "low": low, "high": high}, index=self.labels),
            curve=curve,
        )
        return result, pulls

    def errors_by_kind(self, values: np.ndarray) -> np.ndarray:
        """The standard error of each kind's mean of a value that lies between -1 and 1 for every jet.

        One imaginary event of the greatest spread is added, so that a few jets that agree claim no certainty.
        """
        values = values[self.rows]
        pulls = self.shares * (values - self._by_kind(self.shares * values)[self.codes])
        variance = self._by_kind(pulls * np.bincount(self.groups, pulls)[self.groups])
        return np.sqrt(variance + self._by_kind(self.shares * self.group_shares) ** 2)

    def _by_kind(self, amounts: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.codes, amounts, minlength=len(self.labels))

    def curve(self, scores: np.ndarray, order: np.ndarray | None = None) -> Roc:
        """The ROC curve for weights that give every kind the same total. `order` is as in `roc_of`."""
        steps = self.shares
        if (steps < 0).any():
            # Negative weights could take a small kind's efficiency far outside [0, 1], and the mean with it.
            falling = np.argsort(-scores[self.rows])
            codes, steps = self.codes[falling], np.empty(len(falling))
            kept = pd.Series(self.shares[falling]).groupby(codes).cumsum().clip(0, 1)
            steps[falling] = kept - kept.groupby(codes).shift(fill_value=0)
        weights = np.where(self.jets.signal, 0, self.jets.weights)
        weights[self.rows] = steps
        curve = roc_of(scores, self.jets.signal, weights, order)
        if self.n_unassigned and not len(self.rows):
            return replace(curve, reason="No signal jet has a kind.")
        return curve

    def _pulls(self, passes: np.ndarray, kept: np.ndarray, value: float) -> np.ndarray:
        """A kind that holds one event vanishes without it. That is how small kinds widen the interval."""
        whole, rest = kept[self.codes], 1 - self.group_shares
        alone = rest <= _CANCELLED
        passing = np.bincount(self.groups, self.shares * passes)[self.groups]
        without = ((whole - passing) / np.where(alone, 1, rest)).clip(0, 1)
        # The jackknife's factor of (n - 1) / n matters in a kind with few events.
        pulls = (whole.clip(0, 1) - without) * np.sqrt(rest.clip(0, 1)) / self.n_kinds
        pulls[alone] = (whole[alone].clip(0, 1) - value) / self.n_kinds
        return np.nan_to_num(pulls) / np.bincount(self.groups)[self.groups]
