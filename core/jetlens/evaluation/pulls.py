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
        passes = scores >= curve.threshold(background_efficiency=background_efficiency)
        pulls = self.mean_pulls(passes, ~self.signal)
        reach = _SLOPE_REACH * self.error(pulls)
        if not reach > 1e-12:
            return pulls
        ends = np.clip([background_efficiency - reach, background_efficiency + reach], 0, 1)
        low, high = (curve.at(curve.threshold(background_efficiency=end))[1] for end in ends)
        return -pulls * (high - low) / (ends[1] - ends[0])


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
