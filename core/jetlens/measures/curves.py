"""A detector's ordinary ROC curve, the area under it and its best SIC, for any selection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jetlens.compiled import compiled
from jetlens.evaluation.curve import from_nothing, rate
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, Roc, why_undefined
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
        totals = score_sums(index, detector, selection)[:UNLABELLED, :, WEIGHT].sum(axis=1)
        running = np.array([0, 0, 0, 0, np.nan])
        for slab in _slabs(index, detector, selection):
            _walk_down(running, *slab)
        background, signal, _, area, best = running
        # The jets with no score are tied for last place.
        area += (totals[BACKGROUND] - background) * (totals[SIGNAL] + signal) / 2
        return float(area / totals.prod()), float(best * np.sqrt(totals[BACKGROUND]) / totals[SIGNAL])

    return index.answer(("merit", detector, selection), compute)


@compiled()
def _walk_down(
    running: np.ndarray, rising: np.ndarray, scores: np.ndarray, weights: np.ndarray, is_signal: np.ndarray
) -> None:
    """Loosen the cut through one slab, without the arrays of a whole curve, which a lasso has no time for.

    `running` holds the background's weight that passes, the signal's, the background's squared weight, the
    area under the curve of the first two, and the highest signal / sqrt(background).
    """
    background, signal, squares, area, best = running
    last_background, last_signal = background, signal
    for place in range(len(rising) - 1, -1, -1):
        jet = rising[place]
        if np.isnan(scores[jet]):
            continue
        of_signal = np.float64(weights[jet]) * is_signal[jet]
        of_background = np.float64(weights[jet]) - of_signal
        background, signal = background + of_background, signal + of_signal
        squares += of_background**2
        if place and scores[rising[place - 1]] == scores[jet]:
            continue
        area += (background - last_background) * (signal + last_signal) / 2
        last_background, last_signal = background, signal
        if background > 0 and background**2 >= (MIN_BACKGROUND_JETS - 5e-7) * squares:
            gain = signal / np.sqrt(background)
            best = best if best > gain else gain
    running[:] = background, signal, squares, area, best


def _slabs(index: MapIndex, detector: str, selection: Selection) -> Iterator[tuple[np.ndarray, ...]]:
    """The labelled jets, highest slab first: their rising order, scores, weights and which are signal."""
    labelled = resolve(index, selection).within(index.tile_classes != UNLABELLED)
    scores, first_signal = index.scores(detector), index.class_starts[SIGNAL]
    if len(scores) <= _SLAB_JETS:  # a small atlas is sorted once, and not for each lasso
        rising = index.derived(("rising", detector), lambda: np.argsort(scores))
        chosen = np.zeros(len(scores), bool)
        for places in labelled.chunks():
            chosen[places] = True
        yield (
            rising.compress(chosen.take(rising)),
            scores,
            index.weights,
            np.arange(len(scores)) >= first_signal,
        )
        return
    if len(labelled) <= _SLAB_JETS:
        places = labelled.all_places()
        yield np.argsort(scores[places]), scores[places], index.weights[places], places >= first_signal
        return
    jets = score_sums(index, detector, selection)[:UNLABELLED, :-1, JETS].sum(axis=0)
    slab_of_code = np.cumsum(jets) // _SLAB_JETS
    for slab in np.unique(slab_of_code)[::-1]:
        codes = np.flatnonzero(slab_of_code == slab)
        found = in_bins(index, detector, range(codes[0], codes[-1] + 1), selection, slice(0, UNLABELLED))
        yield np.argsort(found[0]), *found
