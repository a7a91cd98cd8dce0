"""What the ordinary and the area-adjusted ROC curve share."""

from dataclasses import dataclass

import numpy as np

from jetlens.evaluation.working_point import WorkingPoint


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
        """A few of the curve's points, for plotting. They suit both linear and logarithmic axes.

        n  The most points to keep.

        Returns their FPR and their TPR.

        >>> line = np.linspace(0, 1, 5000)
        >>> len(Curve(fpr=line, tpr=line).thinned(50)[0]) <= 50
        True
        """
        keep = self.thinning(n)
        return self.fpr[keep], self.tpr[keep]

    def thinning(self, n: int = 300) -> np.ndarray:
        """Which points `thinned` keeps.

        n  The most points to keep.

        Returns their positions in `fpr` and `tpr`.

        >>> Curve(fpr=np.array([0, 0.5, 1]), tpr=np.array([0, 0.9, 1])).thinning()
        array([0, 1, 2])
        """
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

    def at(self, threshold: float | WorkingPoint) -> tuple[float, float]:
        """The background and the signal efficiency of a cut.

        threshold  A number, for the cut `score >= threshold`, or the result of `Roc.working_point`.

        Returns (FPR, TPR).

        >>> import jetlens as jl
        >>> jl.roc([1, 2, 2, 3], [0, 0, 1, 1]).at(2)
        (0.5, 1.0)
        """
        cut = WorkingPoint.of(threshold)
        if np.isnan(cut.threshold):
            return np.nan, np.nan
        with np.errstate(over="ignore"):
            above = np.count_nonzero(self.thresholds[1:] > cut.threshold)
            through = np.count_nonzero(self.thresholds[1:] >= cut.threshold)
        if above == through or cut.tied_share == 1:
            return float(self.fpr[through]), float(self.tpr[through])
        return self._among_ties(int(above), int(through), cut)

    def _among_ties(self, above: int, through: int, cut: WorkingPoint) -> tuple[float, float]:
        """The rates part of the way from the point `above` the tied jets to the one `through` them."""
        fpr = self.fpr[above] + cut.tied_share * (self.fpr[through] - self.fpr[above])
        tpr = self.tpr[above] + cut.tied_share * (self.tpr[through] - self.tpr[above])
        return float(fpr), float(tpr)


def rate(passing: np.ndarray, total: float) -> np.ndarray:
    return passing / total if total > 0 else np.full(np.shape(passing), np.nan)


def from_nothing(thresholds: np.ndarray) -> np.ndarray:
    """Put the cut that keeps nothing in front of falling thresholds."""
    return np.insert(thresholds, 0, np.inf)
