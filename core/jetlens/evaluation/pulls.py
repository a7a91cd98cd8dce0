"""Errors from how far each event pulls a result.

A jet's pull is how much a result would fall if the jet were left out. The jets of one event are not
independent, so their pulls are added first, and the squares of the events' pulls then add up to the
variance. This is the jackknife over events in closed form. It needs no random numbers, and the pulls of two
detectors on the same jets can be subtracted, which gives the error of their difference.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from jetlens.arrays import as_booleans, as_groups, as_weights
from jetlens.errors import JetlensError
from jetlens.evaluation.curve import rate
from jetlens.evaluation.roc import Roc

# A curve's slope is taken between this many standard errors below and above the working point.
_SLOPE_REACH = 2.0


@dataclass(frozen=True, eq=False)
class Labelled:
    """What is known of the jets apart from their scores. `events` numbers the events from 0."""

    signal: np.ndarray
    weights: np.ndarray
    events: np.ndarray

    @classmethod
    def read(cls, n: int, is_signal: Any, weights: Any, events: Any) -> "Labelled":
        return cls(
            as_booleans(is_signal, "is_signal", n),
            as_weights(weights, n).astype(float),
            np.arange(n) if events is None else as_groups(events, "events", n),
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

    def threshold_pulls(self, scores: np.ndarray, curve: Roc, background_efficiency: float) -> np.ndarray:
        """The pulls on the curve's TPR that background jets have because they set the threshold."""
        return self.cut_pulls(scores, curve, background_efficiency)[1]

    def cut_pulls(
        self, scores: np.ndarray, curve: Roc, background_efficiency: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The background jets' pulls on the FPR and the TPR of the tightest cut that reaches an efficiency.

        The cut moves to hold the FPR, and takes the TPR with it. Among tied scores it may have nowhere to
        move to. The TPR then stays, and it is the FPR that varies.
        """
        threshold = curve.threshold(background_efficiency=background_efficiency)
        pulls, reached = self.mean_pulls(scores >= threshold, ~self.signal), curve.at(threshold)[0]
        # Ties can take the cut far past the efficiency, but it is the count there that decides if it moves.
        tied = reached > background_efficiency and np.count_nonzero((scores == threshold) & ~self.signal) > 1
        ends = self._around(
            background_efficiency, pulls * (background_efficiency / reached if tied else 1) ** 0.5
        )
        if ends is None or (tied and not ((curve.fpr > 0) & (curve.fpr < ends[1])).any()):
            return pulls, np.zeros_like(pulls)
        low, high = (np.array(curve.at(curve.threshold(background_efficiency=end))) for end in ends)
        fpr_slope, tpr_slope = (high - low) / (ends[1] - ends[0])
        return pulls * (1 - fpr_slope), -pulls * tpr_slope

    def curve_pulls(self, scores: np.ndarray, curve: Roc, threshold: float) -> np.ndarray:
        """The background jets' pulls on the height of the curve, as it is drawn, at the FPR of a cut.

        The curve runs straight across tied scores, so its slope is finite even where the cuts are far apart.
        """
        pulls = self.mean_pulls(scores >= threshold, ~self.signal)
        ends = self._around(curve.at(threshold)[0], pulls)
        if ends is None:
            return pulls
        # Negative weights can take the FPR backwards.
        low, high = np.interp(ends, np.maximum.accumulate(curve.fpr), curve.tpr)
        return -pulls * (high - low) / (ends[1] - ends[0])

    def _around(self, efficiency: float, pulls: np.ndarray) -> np.ndarray | None:
        """The two efficiencies between which to take a slope, unless this one cannot vary."""
        reach = _SLOPE_REACH * self.error(pulls)
        ends = np.clip([efficiency - reach, efficiency + reach], 0, 1)
        return ends if ends[1] - ends[0] > 1e-12 else None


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
