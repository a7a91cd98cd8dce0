"""The weighted ROC curve and the significance improvement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from jetlens.arrays import aligned, as_booleans, as_scores, as_weights
from jetlens.compiled import loop
from jetlens.errors import JetlensError
from jetlens.evaluation.curve import ScoreCurve, from_nothing, rate
from jetlens.evaluation.working_point import (
    ROUNDING,
    WorkingPoint,
    effective_jets,
    tightest_efficiency,
    why_too_tight,
)

# The highest SIC is partly the luckiest, so it needs more background jets than a cut that is set beforehand.
MIN_BACKGROUND_JETS = 25
_PACKED_JETS = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Roc(ScoreCurve):
    """A ROC curve: the signal efficiency `tpr` against the background efficiency `fpr`.

    Point i is the cut `score >= thresholds[i]`, and the cuts run from the tightest to the loosest. With
    negative weights the efficiencies need not rise steadily, and may leave [0, 1]. If they cannot be defined
    they are NaN, and `reason` says why. `background_jets` is the effective number of background jets that
    pass each cut, (sum of weights)² / (sum of squared weights). `n_unscored` counts the NaN scores.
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

    @cached_property
    def tightest_efficiency(self) -> float:
        """The lowest background efficiency that ten effective jets support. It is NaN if there is none."""
        return tightest_efficiency(self.fpr, self.background_jets)

    def why_not_at(self, background_efficiency: float) -> str:
        """Whether a number can be quoted at a background efficiency.

        background_efficiency  The share of the background that the cut keeps.

        Returns "" if it can, and otherwise the reason, which names the tightest cut that would do.

        >>> curve = roc(range(200), [0, 1] * 100)
        >>> curve.why_not_at(0.1), curve.why_not_at(0.01)[:23]
        ('', 'Too few background jets')
        """
        return self.reason or why_too_tight(background_efficiency, self.tightest_efficiency)

    def max_sic(self, min_background: int = MIN_BACKGROUND_JETS) -> float:
        """The highest significance improvement of any cut.

        min_background  How many background jets must pass the cut, counted by effective weight.

        Returns that SIC, or NaN if no cut keeps so many.

        >>> roc(range(200), [0] * 100 + [1] * 100).max_sic()
        2.0
        """
        return float(np.fmax.reduce(self.sic[self.background_jets >= min_background], initial=np.nan))

    def working_point(
        self, *, signal_efficiency: float | None = None, background_efficiency: float | None = None
    ) -> WorkingPoint:
        """The cut that has exactly a given efficiency, because the jets on its threshold pass in proportion.

        signal_efficiency      The share of the signal to keep.
        background_efficiency  The share of the background to keep. Give one of the two.

        Returns the cut's `threshold` and `tied_share`, which `at` takes. Its `passing(scores)` gives how much
        of each jet passes. If no cut reaches the efficiency, it is the cut that keeps every jet with a score.

        >>> curve = roc([7, 7, 7, 7], [0, 0, 1, 1])
        >>> cut = curve.working_point(background_efficiency=0.25)
        >>> cut, curve.at(cut)
        (WorkingPoint(threshold=7.0, tied_share=0.25), (0.25, 0.25))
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
            return WorkingPoint(np.nan)
        reached = rates >= efficiency * (1 - ROUNDING)
        point = int((reached if reached.any() else rates == rates[-1]).argmax())
        if point == 0:
            # Infinite scores lie on the threshold of the cut that keeps nothing.
            return WorkingPoint(np.inf, 0.0)
        return WorkingPoint.reaching(efficiency, self.thresholds[point], rates[point - 1], rates[point])

    def threshold(
        self, *, signal_efficiency: float | None = None, background_efficiency: float | None = None
    ) -> float:
        """The tightest plain cut, `score >= threshold`, that reaches an efficiency.

        signal_efficiency      The share of the signal to keep.
        background_efficiency  The share of the background to keep. Give one of the two.

        Returns the threshold. Tied scores can take it far past the efficiency, so compare detectors at a
        `working_point`. If no cut reaches the efficiency, it is the cut that keeps every jet with a score.
        A background efficiency that too few jets support is refused, with the reason from `why_not_at`.

        >>> roc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).threshold(signal_efficiency=1)
        0.35
        """
        cut = self.working_point(
            signal_efficiency=signal_efficiency, background_efficiency=background_efficiency
        )
        if background_efficiency and not self.reason and self.why_not_at(background_efficiency):
            raise JetlensError(self.why_not_at(background_efficiency))
        return cut.threshold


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


def falling_order(scores: np.ndarray) -> np.ndarray:
    """`np.argsort(-scores)`, a few times sooner for many scores. NaN comes last.

    NumPy sorts numbers far faster than it finds their order, so each row is put in its score's lowest bits.
    """
    if len(scores) < _PACKED_JETS or scores.dtype.kind != "f" or scores.dtype.itemsize > 8:
        return np.argsort(-scores)
    rows = (1 << len(scores).bit_length()) - 1
    keys = np.subtract(0, scores, dtype=float).view(np.int64)
    keys ^= (keys >> 63) & np.iinfo(np.int64).max  # which makes the bits rise as the floats do
    keys[np.isnan(scores)] = np.iinfo(np.int64).max
    keys &= ~rows
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & rows
    if scores.dtype.itemsize == 8 or rows >> 29:
        # Scores that differ only in the bits that were given up are sorted again.
        is_close = (keys[1:] ^ keys[:-1]).view(np.uint64) <= rows
        close = np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))
        order[close] = order[close][np.argsort(-scores[order[close]])]
    return order


def running_sums(
    scores: np.ndarray, *amounts: np.ndarray, order: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct scores, falling, and for each amount a zero and then its sum over the jets that pass.

    Give the `order`, which is `falling_order(scores)`, if it is known.
    """
    order = (falling_order(scores) if order is None else order)[: np.count_nonzero(~np.isnan(scores))]
    ranked = scores[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)[: len(ranked)]
    sums = [np.append(0, np.cumsum(amount[order], dtype=float)[last_of_tie]) for amount in amounts]
    return ranked[last_of_tie], sums


def roc(scores: ArrayLike, is_signal: ArrayLike, weights: ArrayLike | None = None) -> Roc:
    """The ROC curve of a score: how much signal and background each cut on it keeps.

    scores     One for each jet. A NaN never passes, stays in the denominators, and counts in `n_unscored`.
    is_signal  True for a signal jet and False for a background jet.
    weights    One for each jet. Default: all equal.

    Returns a `Roc` with a point for each distinct score. Between two points it runs straight, as it does
    when tied jets pass in proportion.

    >>> curve = roc([0.1, 0.4, 0.35, 0.8], [False, False, True, True])
    >>> curve.auc, curve.at(0.4), curve.threshold(signal_efficiency=1)
    (0.75, (0.5, 0.5), 0.35)
    """
    scores, is_signal, weights = aligned(scores=scores, is_signal=is_signal, weights=weights)
    values = as_scores(scores)
    return roc_of(values, as_booleans(is_signal, "is_signal", len(values)), as_weights(weights, len(values)))


def roc_of(
    scores: np.ndarray, signal: np.ndarray, weights: np.ndarray, order: np.ndarray | None = None
) -> Roc:
    """`roc` for arrays that need no checking. Give the `order`, `falling_order(scores)`, if it is known."""
    n_signal, n_unscored = np.count_nonzero(signal), np.count_nonzero(np.isnan(scores))
    order = (falling_order(scores) if order is None else order)[: len(scores) - n_unscored]
    ranked, weights = scores[order], np.asarray(weights, float)
    is_last = np.append(ranked[1:] != ranked[:-1], True)[: len(ranked)]
    sums = np.zeros((3, np.count_nonzero(is_last) + 1))
    _add_up(weights[order], signal[order], is_last, sums)
    fp, tp, squares = sums
    totals = [(weights * ~signal).sum(), (weights * signal).sum()]
    return Roc(
        fpr=rate(fp, totals[0]),
        tpr=rate(tp, totals[1]),
        thresholds=from_nothing(ranked[is_last]),
        background_jets=effective_jets(fp, squares),
        n_unscored=int(n_unscored),
        reason=why_undefined([len(signal) - n_signal, n_signal], totals),
    )


@loop()
def _add_up(weights: np.ndarray, signal: np.ndarray, is_last: np.ndarray, sums: np.ndarray) -> None:
    """Down to each score: the background's weight, the signal's, and the background's squared weight."""
    of_background = of_signal = squares = 0.0
    point = 1
    for jet in range(len(weights)):
        background = weights[jet] * (not signal[jet])
        of_background, of_signal = of_background + background, of_signal + weights[jet] * signal[jet]
        squares += background * background
        sums[0, point], sums[1, point], sums[2, point] = of_background, of_signal, squares
        point += is_last[jet]
