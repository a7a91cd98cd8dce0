"""The weighted ROC curve and the significance improvement."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from jetlens.arrays import aligned, as_booleans, as_scores, as_weights
from jetlens.errors import JetlensError
from jetlens.evaluation.curve import ScoreCurve, from_nothing, rate

# Fewer background jets than this leave the FPR more than 20% uncertain.
MIN_BACKGROUND_JETS = 25
# An efficiency counts as reached when only the rounding of a sum of weights falls short.
ROUNDING = 1e-10


@dataclass(frozen=True, eq=False, kw_only=True)
class Roc(ScoreCurve):
    """A ROC curve: the signal efficiency `tpr` against the background efficiency `fpr`.

    Point i is the cut `score >= thresholds[i]`, and the cuts run from the tightest to the loosest. With
    negative weights the efficiencies need not rise steadily, and may leave [0, 1]. If they cannot be defined
    they are NaN, and `reason` says why. `n_unscored` counts the jets whose score is NaN.
    """

    background_jets: np.ndarray
    n_unscored: int = 0

    @property
    def sic(self) -> np.ndarray:
        """The significance improvement TPR / sqrt(FPR) at each cut: the factor that S / sqrt(B) gains."""
        return significance_improvement(self.fpr, self.tpr)

    @property
    def rejection(self) -> np.ndarray:
        """The background rejection 1 / FPR at each cut. It is NaN where no background passes."""
        return 1 / np.where(self.fpr > 0, self.fpr, np.nan)

    def max_sic(self, min_background: int = MIN_BACKGROUND_JETS) -> float:
        """The highest SIC among the cuts that at least `min_background` background jets pass."""
        return float(np.fmax.reduce(self.sic[self.background_jets >= min_background], initial=np.nan))

    def threshold(
        self, *, signal_efficiency: float | None = None, background_efficiency: float | None = None
    ) -> float:
        """The tightest cut on the score that reaches a signal efficiency or a background efficiency.

        Give one of the two. If no cut reaches it, the result is the cut that keeps every jet with a score.
        """
        if signal_efficiency is not None and background_efficiency is None:
            rates, efficiency = self.tpr, signal_efficiency
        elif background_efficiency is not None and signal_efficiency is None:
            rates, efficiency = self.fpr, background_efficiency
        else:
            raise JetlensError("Give either signal_efficiency or background_efficiency.")
        if not 0 <= efficiency <= 1:
            raise JetlensError(f"An efficiency lies between 0 and 1, and {efficiency} does not.")
        if np.isnan(rates[-1]):
            return np.nan
        reached = rates >= efficiency * (1 - ROUNDING)
        return float(self.thresholds[(reached if reached.any() else rates == rates[-1]).argmax()])


def significance_improvement(fpr: ArrayLike, tpr: ArrayLike) -> np.ndarray:
    """SIC = TPR / sqrt(FPR), and NaN where no background passes."""
    fpr = np.asarray(fpr)
    return np.asarray(tpr) / np.sqrt(np.where(fpr > 0, fpr, np.nan))


def why_undefined(jets: ArrayLike, weights: ArrayLike) -> str:
    """The reason that a ROC curve has no value, given (background, signal) totals; or ""."""
    jets, weights = np.asarray(jets), np.asarray(weights)
    if not jets.any():
        return "There are no jets labelled as signal or background."
    for label, name in ((1, "signal"), (0, "background")):
        if not jets[label]:
            return f"There are no {name} jets."
        if weights[label] <= 0:
            return f"The {name} jets' weights do not add up to more than zero."
    return ""


def running_sums(scores: np.ndarray, *amounts: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct scores, falling, and for each amount a zero and then its sum over the jets that pass."""
    order = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
    ranked = scores[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)[: len(ranked)]
    sums = [np.append(0, np.cumsum(amount[order], dtype=float)[last_of_tie]) for amount in amounts]
    return ranked[last_of_tie], sums


def roc(scores: ArrayLike, is_signal: ArrayLike, weights: ArrayLike | None = None) -> Roc:
    """The ROC curve of a score: how much signal and background each cut on it keeps.

    A jet passes when `score >= threshold`, so tied jets pass together. A NaN score never passes,
    stays in the denominators, and is counted in `n_unscored`.

    >>> curve = roc([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
    >>> curve.auc, curve.at(0.4), curve.threshold(signal_efficiency=1)
    (0.75, (0.5, 0.5), 0.35)
    """
    scores, is_signal, weights = aligned(scores=scores, is_signal=is_signal, weights=weights)
    values = as_scores(scores)
    signal, weight = as_booleans(is_signal, "is_signal", len(values)), as_weights(weights, len(values))
    jets = [np.count_nonzero(~signal), np.count_nonzero(signal)]
    totals = [weight[chosen].sum(dtype=float) for chosen in (~signal, signal)]
    thresholds, (fp, tp, n) = running_sums(values, weight * ~signal, weight * signal, ~signal)

    return Roc(
        fpr=rate(fp, totals[0]),
        tpr=rate(tp, totals[1]),
        thresholds=from_nothing(thresholds),
        background_jets=n.astype(np.int64),
        n_unscored=int(np.isnan(values).sum()),
        reason=why_undefined(jets, totals),
    )
