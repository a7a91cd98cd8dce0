"""Errors from how far each event pulls a result.

A jet's pull is how much a result would fall if the jet were left out. The jets of one event are not
independent, so their pulls are added first, and the squares of the events' pulls then add up to the
variance. This is the jackknife over events in closed form. It needs no random numbers, and the pulls of two
detectors on the same jets can be subtracted, which gives the error of their difference.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from jetlens.arrays import as_booleans, as_groups, as_weights
from jetlens.errors import JetlensError
from jetlens.evaluation.curve import rate
from jetlens.evaluation.flat import FlatScores, as_variables
from jetlens.evaluation.knots import Axes, Grid, influence
from jetlens.evaluation.roc import Roc
from jetlens.evaluation.working_point import WorkingPoint

# A curve's slope is taken between this many standard errors below and above the working point.
_SLOPE_REACH = 2.0
# The jets that count as near a cut lie between the cuts that keep this many times more and fewer.
_NEAR = 3.0
# A place has a threshold of its own as far as more jets than this are due to pass there. It was set
# against a bootstrap, which `tests/benchmarks/card.py errors` repeats.
_DOUBT = 2.0
# A flat cut also errs by the detail that its fit smooths away, the more so the fewer jets pass. That raises
# the background's variance by a factor of a + b / (effective jets that pass). The two were set on the made-up
# jets of `studies/known_truth.py`, and `jetlens study breadth` checks them there and on simulated jets.
_SMOOTHED_AWAY = (1.25, 35.0)


@dataclass(frozen=True, eq=False)
class Labelled:
    """What is known of the jets apart from their scores. `events` numbers the events from 0.

    `flat_in` holds the variables, (jets, variables), if the scores that are measured were made flat in them.
    """

    signal: np.ndarray
    weights: np.ndarray
    events: np.ndarray
    flat_in: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def read(cls, n: int, is_signal: Any, weights: Any, events: Any) -> "Labelled":
        return cls(
            as_booleans(is_signal, "is_signal", n),
            as_weights(weights, n).astype(float),
            np.arange(n) if events is None else as_groups(events, "events", n),
        )

    def made_flat(self, variables: np.ndarray) -> "Labelled":
        """The same jets, for scores that were made flat in these variables. Errors then include that fit."""
        return replace(self, flat_in=variables.reshape(len(self.signal), -1))

    def scored_by(self, scores: Any, flat_in: Any) -> "Labelled":
        """The same jets for a user's scores, which are flat if `decorrelate` or `flat_in` says so."""
        variables = scores.flat_in if flat_in is None and isinstance(scores, FlatScores) else flat_in
        return (
            self
            if variables is None
            else self.made_flat(as_variables(variables, len(self.signal), "flat_in"))
        )

    def error(self, pulls: np.ndarray) -> float:
        return float(np.sqrt(np.square(np.bincount(self.events, pulls)).sum()))

    def shares(self, among: np.ndarray) -> np.ndarray:
        """Each jet's share of the weight of the chosen jets."""
        return rate(self.weights * among, self.weights[among].sum())

    def effective_count(self, shares: np.ndarray) -> float:
        """How many events of equal weight would be as precise as the jets with these shares."""
        spread = self.error(shares)
        return spread**-2 if spread > 0 else np.nan

    def mean_pulls(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The pulls on the weighted mean of `values` over the chosen jets, such as an efficiency."""
        shares = self.shares(among)
        return shares * (values - (shares * values).sum())

    def efficiency(
        self, scores: np.ndarray, curve: Roc, cut: WorkingPoint, among: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The efficiency of the chosen signal jets at a cut that holds the background's, and its pulls.

        `curve` is the ROC curve of those jets against the background.
        """
        passing, shares = cut.passing(scores), self.shares(among)
        pulls = self.mean_pulls(passing, among) + self.threshold_pulls(scores, curve, cut, shares)
        return float(shares @ passing), pulls

    def threshold_pulls(
        self, scores: np.ndarray, curve: Roc, cut: WorkingPoint, shares: np.ndarray
    ) -> np.ndarray:
        """The pulls on the curve's TPR that background jets have because the cut moves to hold their FPR.

        `shares` are those that the signal jets have in the TPR. The curve runs straight across tied scores,
        so it has a slope there too.
        """
        pulls = self.mean_pulls(cut.passing(scores), ~self.signal)
        reached, reach = curve.at(cut)[0], _SLOPE_REACH * self.error(pulls)
        ends = np.clip([reached - reach, reached + reach], 0, 1)
        if not ends[1] - ends[0] > 1e-12:
            return np.zeros(len(scores))
        # Negative weights can take the FPR backwards.
        low, high = np.interp(ends, np.maximum.accumulate(curve.fpr), curve.tpr)
        if self.flat_in is not None:
            always, with_few = _SMOOTHED_AWAY
            passing = max(
                self.effective_count(self.shares(~self.signal) * cut.passing(scores)) * reached**2, 1
            )
            pulls *= self._leverage(scores, curve, reached, shares) * np.sqrt(always + with_few / passing)
        return -pulls * (high - low) / (ends[1] - ends[0])

    def _leverage(self, scores: np.ndarray, curve: Roc, efficiency: float, shares: np.ndarray) -> np.ndarray:
        """How much more than the average each background jet matters to a flat cut.

        Such a cut has its own threshold at each place in the variables, which only the background nearby
        sets. So a jet matters as the signal near the cut there, divided by the background there.
        """
        rows, grid = self._places
        odds = efficiency / max(1 - efficiency, 1e-12) * np.array([1 / _NEAR, _NEAR])
        tight, loose = (curve.working_point(background_efficiency=each) for each in odds / (1 + odds))
        passing = loose.passing(scores[rows])
        near = np.abs(shares[rows]) * (passing - tight.passing(scores[rows]))
        background, leverage = np.abs(self.shares(~self.signal)[rows]), np.ones(len(scores))
        if not (near.sum() > 0 and background @ passing > 0):
            return leverage
        # The fit has as much detail as the jets that pass can give it, and they may be lighter than the rest.
        background /= background.sum()
        rate_of_few = max(min(efficiency, 1 - efficiency), 1e-12)
        passed = background * passing
        amounts = np.array([near / near.sum(), background, passed, passed * background / rate_of_few])
        nowhere = np.zeros(len(rows), np.int32)
        stakes, expected, observed, squared = grid.sums(amounts, nowhere, 1)[:, None]
        local = grid.read(influence(stakes, expected, observed, squared, _DOUBT), nowhere)
        leverage[rows] = local / (amounts[1] @ local)
        return leverage

    @cached_property
    def _places(self) -> tuple[np.ndarray, Grid]:
        """The jets that have all the variables, and where they lie among them."""
        assert self.flat_in is not None
        rows = np.flatnonzero(np.isfinite(self.flat_in).all(axis=1))
        variables, background = self.flat_in[rows], ~self.signal[rows]
        if not background.any():
            raise JetlensError("No background jet has a value for every variable of flat_in.")
        return rows, Axes.fit(variables[background]).grids(variables)[0]


def standard_errors(confidence: float) -> float:
    """How many standard errors an interval reaches to each side."""
    if not 0 < confidence < 1:
        raise JetlensError(f"The confidence lies between 0 and 1, such as 0.68, and {confidence} does not.")
    return float(ndtri((1 + confidence) / 2))


def wilson(efficiency: ArrayLike, count: ArrayLike, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for an efficiency measured with `count` independent jets."""
    p, pad = np.clip(efficiency, 0, 1), standard_errors(confidence) ** 2 / np.asarray(count, float)
    centre, half = (p + pad / 2) / (1 + pad), np.sqrt(pad * p * (1 - p) + pad**2 / 4) / (1 + pad)
    return np.clip(centre - half, 0, p), np.clip(centre + half, p, 1)


def efficiency_interval(value: float, error: float, count: float, confidence: float) -> tuple[float, float]:
    """An interval of the given standard error that stays between 0 and 1.

    If all jets pass or none does, they have no pulls, and the effective `count` of jets sets the width.
    """
    if 1e-12 < value < 1 - 1e-12 and error > 1e-12:
        count = value * (1 - value) / error**2
    low, high = wilson(value, count, confidence)
    return float(low), float(high)
