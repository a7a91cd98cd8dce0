"""Breadth: the signal efficiency of a detector when every kind of jet counts the same."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.arrays import aligned, as_column, as_scores
from jetlens.errors import JetlensWarning
from jetlens.evaluation.pulls import Labelled, efficiency_interval, wilson
from jetlens.evaluation.roc import Roc, roc

# Weights of both signs that cancel to within this fraction add up to zero.
_CANCELLED = 1e-9


@dataclass(frozen=True, eq=False)
class Breadth:
    """The mean signal efficiency over the `n_kinds` kinds that hold signal, for `score >= threshold`.

    `table` has a row for each kind with signal: its `jets`, their `weight`, the `efficiency`, and that
    efficiency's interval from `low` to `high`. In `curve`, `tpr` is the breadth at the background efficiency
    `fpr`. `background_efficiency` is what the threshold really keeps, which tied scores can make more than
    was asked for. If the breadth cannot be defined, `value` is NaN and `reason` says why.
    """

    value: float
    error: float
    interval: tuple[float, float]
    n_kinds: int
    threshold: float
    background_efficiency: float
    n_unscored: int
    n_unassigned: int
    reason: str
    table: pd.DataFrame = field(repr=False)
    curve: Roc = field(repr=False)


def breadth(
    kinds: ArrayLike,
    scores: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    background_efficiency: float = 0.1,
    *,
    events: Any = None,
    confidence: float = 0.68,
) -> Breadth:
    """How wide a net a detector casts: its signal efficiency, averaged over the kinds that hold signal.

    `kinds` has a label for each jet, from `Kinds.assign` or of your own. Background jets need none. The
    threshold is the tightest that keeps `background_efficiency` of the background's weight, and tied jets
    pass together. A NaN score never passes. A random score gets about the background efficiency, and a
    detector that keeps every kind gets 1.

    The interval covers the statistics of the signal in each kind and of the background that sets the
    threshold. Give `events`, an id for each jet, if an event has several jets.

    >>> kinds = [None] * 10 + ["top"] * 4 + ["W"]
    >>> result = breadth(kinds, [*range(10), 9, 9, 9, 9, 0], [False] * 10 + [True] * 5)
    >>> result.value, result.n_kinds, result.table["efficiency"].to_dict()
    (0.5, 2, {'W': 0.0, 'top': 1.0})
    """
    scores, kinds, is_signal, weights, events = aligned(
        scores=scores, kinds=kinds, is_signal=is_signal, weights=weights, events=events
    )
    values = as_scores(scores)
    jets = Labelled.read(len(values), is_signal, weights, events)
    return SignalKinds(kinds, jets).measure(values, background_efficiency, confidence)[0]


class SignalKinds:
    """The signal jets, sorted into kinds once for any number of detectors."""

    def __init__(self, kinds: Any, jets: Labelled):
        self.jets = jets
        codes, labels = pd.factorize(as_column(kinds, "kinds", len(jets.signal))[jets.signal], sort=True)
        self.labels = pd.Index(labels, name="kind")
        self.n_unassigned = int((codes < 0).sum())
        self.rows, self.codes = np.flatnonzero(jets.signal)[codes >= 0], codes[codes >= 0]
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

    def measure(
        self,
        scores: np.ndarray,
        background_efficiency: float,
        confidence: float,
        threshold: float | None = None,
    ) -> tuple[Breadth, np.ndarray]:
        """The breadth, and each jet's pull on it. Give the `threshold` if it was set elsewhere."""
        curve = self._curve(scores)
        if threshold is None:
            threshold = curve.threshold(background_efficiency=background_efficiency)
        passes = scores[self.rows] >= threshold
        defined = self.filled & ~np.isnan(threshold)
        kept = np.where(defined, self._by_kind(self.shares * passes), np.nan)
        efficiency = kept.clip(0, 1)
        counts = 1 / np.where(defined, self._by_kind(self.shares * self.group_shares), np.nan)
        low, high = wilson(efficiency, counts, confidence)
        table = {"jets": self._by_kind(None), "weight": self.totals, "efficiency": efficiency}

        value, error, interval, pulls = np.nan, np.nan, (np.nan, np.nan), np.full(len(scores), np.nan)
        if not curve.reason:
            value = float(efficiency[defined].mean())
            pulls = self.jets.threshold_pulls(scores, curve, background_efficiency)
            pulls[self.rows] = self._pulls(passes, kept, value)
            error = self.jets.error(pulls)
            count = self.n_kinds**2 / np.nansum(1 / counts)
            interval = efficiency_interval(value, error, count, confidence)
        result = Breadth(
            value=value,
            error=error,
            interval=interval,
            n_kinds=self.n_kinds,
            threshold=threshold,
            background_efficiency=curve.at(threshold)[0],
            n_unscored=curve.n_unscored,
            n_unassigned=self.n_unassigned,
            reason=curve.reason,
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

    def _curve(self, scores: np.ndarray) -> Roc:
        """The ROC curve for weights that give every kind the same total."""
        steps = self.shares
        if (steps < 0).any():
            # Negative weights could take a small kind's efficiency far outside [0, 1], and the mean with it.
            order = np.argsort(-scores[self.rows])
            codes, steps = self.codes[order], np.empty(len(order))
            kept = pd.Series(self.shares[order]).groupby(codes).cumsum().clip(0, 1)
            steps[order] = kept - kept.groupby(codes).shift(fill_value=0)
        weights = np.where(self.jets.signal, 0, self.jets.weights)
        weights[self.rows] = steps
        curve = roc(scores, self.jets.signal, weights)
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
