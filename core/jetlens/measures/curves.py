"""A detector's ordinary ROC curve, the area under it and its best SIC, for any selection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jetlens.evaluation.curve import Curve, from_nothing, rate
from jetlens.evaluation.roc import Roc, running_sums, why_undefined
from jetlens.evaluation.working_point import effective_jets
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT
from jetlens.index.map_index import BACKGROUND, SIGNAL, UNLABELLED, MapIndex
from jetlens.index.members import resolve
from jetlens.index.scores import has_few_scores, in_bins, score_binning, score_sums
from jetlens.view.selection import EVERYTHING, Selection

NO_JETS = "No jets are selected."
# More jets than this are sorted a slab at a time, which bounds the memory, and never during a lasso.
_SLAB_JETS = 250_000
# The share of signal and background pairs that may lie in one bin of the drawn curve, for its area to do.
_BINNED_PAIRS = 0.03


def roc(index: MapIndex, detector: str, selection: Selection = EVERYTHING) -> Roc:
    """The weighted ROC curve of the selected jets, exact at each of at most 254 thresholds."""

    def compute() -> Roc:
        sums = score_sums(index, detector, selection)
        totals = sums[:UNLABELLED].sum(axis=1)
        passing = np.insert(np.cumsum(sums[:UNLABELLED, -2:0:-1], axis=1), 0, 0, axis=1)
        background = passing[BACKGROUND]
        curve = Roc(
            fpr=rate(background[:, WEIGHT], totals[BACKGROUND, WEIGHT]),
            tpr=rate(passing[SIGNAL, :, WEIGHT], totals[SIGNAL, WEIGHT]),
            thresholds=from_nothing(score_binning(index, detector).edges[::-1]),
            background_jets=effective_jets(background[:, WEIGHT], background[:, SQUARED_WEIGHT]),
            n_unscored=int(sums[:UNLABELLED, -1, JETS].sum()),
            reason=why_undefined(totals[:, JETS], totals[:, WEIGHT]),
        )
        return curve if sums[..., JETS].any() else replace(curve, reason=NO_JETS)

    return index.answer(("roc", detector, selection), compute)


def auc(index: MapIndex, detector: str, selection: Selection = EVERYTHING) -> float:
    """The leaderboard's AUC, quickly enough to follow a lasso.

    The drawn curve has the thresholds of the whole atlas, which can be too coarse for a region. Its area is
    used only for many jets that spread over those thresholds, where it is good to a few parts in 10,000.
    """
    curve = roc(index, detector, selection)
    is_fine = np.diff(curve.fpr) @ np.diff(curve.tpr) < _BINNED_PAIRS
    if has_few_scores(index, detector) or (is_fine and len(resolve(index, selection)) > _SLAB_JETS):
        return np.nan if curve.reason else curve.auc
    return exact_merit(index, detector, selection)[0]


def exact_merit(index: MapIndex, detector: str, selection: Selection) -> tuple[float, float]:
    """The AUC and the maximum SIC over every distinct score, and not only over those that `roc` draws."""

    def compute() -> tuple[float, float]:
        if roc(index, detector, selection).reason:
            return np.nan, np.nan
        totals = score_sums(index, detector, selection)[..., WEIGHT].sum(axis=1)
        before, area, best = np.zeros((3, 1)), 0.5, np.nan
        for scores, weights, signal in _slabs(index, detector, selection):
            background = np.multiply(weights, ~signal, dtype=float)
            thresholds, passing = running_sums(scores, background, weights * signal, background**2)
            fp, tp, squares = running = before + passing
            piece = Roc(
                fpr=fp / totals[BACKGROUND],
                tpr=tp / totals[SIGNAL],
                thresholds=from_nothing(thresholds),
                background_jets=effective_jets(fp, squares),
            )
            # The piece takes the place of the straight line from its start to the end of the curve.
            area += piece.auc - Curve(fpr=piece.fpr[:1], tpr=piece.tpr[:1]).auc
            best, before = np.fmax(best, piece.max_sic()), running[:, -1:]
        return float(area), float(best)

    return index.answer(("merit", detector, selection), compute)


def _slabs(index: MapIndex, detector: str, selection: Selection) -> Iterator[tuple[np.ndarray, ...]]:
    """The scores and weights of the labelled jets and which are signal, with the highest slab first."""
    labelled = resolve(index, selection).within(index.tile_classes != UNLABELLED)
    if len(labelled) <= _SLAB_JETS:
        places = labelled.all_places()
        yield index.scores(detector)[places], index.weights[places], places >= index.class_starts[SIGNAL]
        return
    jets = score_sums(index, detector, selection)[:UNLABELLED, :-1, JETS].sum(axis=0)
    slab_of_code = np.cumsum(jets) // _SLAB_JETS
    for slab in np.unique(slab_of_code)[::-1]:
        codes = np.flatnonzero(slab_of_code == slab)
        yield in_bins(index, detector, range(codes[0], codes[-1] + 1), selection, slice(0, UNLABELLED))
