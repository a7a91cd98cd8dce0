"""What the ordinary and the area-adjusted ROC curve share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """True against false positive rate, from the tightest cut to the loosest.

    A rate that cannot be defined is NaN, and `reason` says why.
    """

    fpr: np.ndarray
    tpr: np.ndarray
    reason: str = ""

    @property
    def auc(self) -> float:
        """The area under the curve. Jets with no score count as tied for last place."""
        return float(np.trapezoid(np.append(self.tpr, 1), np.append(self.fpr, 1)))

    def thinned(self, n: int = 300) -> tuple[np.ndarray, np.ndarray]:
        """At most `n` of the curve's points, for plotting. They suit both linear and logarithmic axes."""
        keep = self.thinning(n)
        return self.fpr[keep], self.tpr[keep]

    def thinning(self, n: int = 300) -> np.ndarray:
        """The positions of the points that `thinned` keeps."""
        if len(self.fpr) <= n:
            return np.arange(len(self.fpr))
        steps = np.abs(np.diff(np.nan_to_num([self.fpr, self.tpr]), prepend=0)).sum(axis=0)
        travelled = np.cumsum(steps)
        linear = np.searchsorted(travelled, np.linspace(0, travelled[-1], 2 * n // 3 - 1))
        tail = np.geomspace(1, len(steps), n // 3).astype(int) - 1
        return np.unique(np.concatenate([linear, tail, [len(steps) - 1]]))


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreCurve(Curve):
    """A curve whose point i is the cut `score >= thresholds[i]`. Point 0 keeps nothing."""

    thresholds: np.ndarray

    def at(self, threshold: float) -> tuple[float, float]:
        """The background and the signal efficiency, (FPR, TPR), of the cut `score >= threshold`."""
        if np.isnan(threshold):
            return np.nan, np.nan
        with np.errstate(over="ignore"):
            point = np.count_nonzero(self.thresholds[1:] >= threshold)
        return float(self.fpr[point]), float(self.tpr[point])


def rate(passing: np.ndarray, total: float) -> np.ndarray:
    return passing / total if total > 0 else np.full(np.shape(passing), np.nan)


def from_nothing(thresholds: np.ndarray) -> np.ndarray:
    """Put the cut that keeps nothing in front of falling thresholds."""
    return np.insert(thresholds, 0, np.inf)
