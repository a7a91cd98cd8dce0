"""The leaderboard: every detector's figures of merit, with their intervals."""

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.evaluation.area import random_coverage
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, Roc, running_sums
from jetlens.index.binning import JETS, WEIGHT
from jetlens.index.map_index import SIGNAL, UNLABELLED, MapIndex
from jetlens.index.members import resolve
from jetlens.index.tiles import Subset, slices
from jetlens.measures.area.coverage import DEFAULT_CELLS, area_roc, working_point
from jetlens.measures.comparison import Cuts
from jetlens.measures.curves import labelled_in_bins, roc, score_binning, score_sums
from jetlens.measures.resampling import half_thresholds, half_width, replicas
from jetlens.store.index_folder import Arrays
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cells, Cut

_SLAB_JETS = 500_000
# Past this many jets, sorting them would hold up a lasso.
_SORTED_JETS = 200_000
# The share of signal and background pairs that may lie in one bin of the drawn curve, for its area to do.
_BINNED_PAIRS = 0.03

COLUMNS = (
    *("auc", "auc_error", "area_auc", "area_auc_error", "area_auc_half", "area_auc_random"),
    *("max_sic", "max_sic_error", "threshold", "fpr", "tpr", "area_fpr"),
    *(
        "area_tpr",
        "area_tpr_error",
        "area_tpr_half",
        "area_tpr_random",
        "background_efficiency",
        "efficiency",
        "unscored",
        "reason",
    ),
)


def leaderboard(
    index: MapIndex, cuts: Cuts, selection: Selection = EVERYTHING, cells: Cells = DEFAULT_CELLS
) -> pd.DataFrame:
    """One row for each detector, with the rates at its cut.

    `*_error` is the half-width of a 95% interval for a sample of this size. `*_half` is the mean over
    samples of half the size, which shows how far the area measures are from settled. `area_auc_random`
    and `area_tpr_random` are those of a random score that keeps as much of the
    background. `fpr` is the background efficiency among the
    selected jets, and `background_efficiency` is that in the whole scope, where the threshold was set.
    `efficiency` is the share of all the selected jets that passes. `reason` explains any NaN.
    """
    rows = [_row(index, detector, cut, selection, cells) for detector, cut in cuts.items()]
    return pd.DataFrame(rows, pd.Index(list(cuts), name="detector"), list(COLUMNS))


def _row(index: MapIndex, detector: str, cut: Cut, selection: Selection, cells: Cells) -> dict[str, object]:
    point = working_point(index, detector, cut, selection, cells)
    area, halves = area_roc(index, detector, selection, cells), replicas(index, detector, selection, cells)
    exact_auc, max_sic = merit(index, detector, selection)
    half_coverage = halves.area_tpr(half_thresholds(index, detector, cut, selection))
    figures = {
        "auc": exact_auc,
        "auc_error": half_width(halves.auc),
        "area_auc": area.auc,
        "area_auc_error": half_width(halves.area_auc),
        "area_auc_half": halves.area_auc.mean(),
        "area_auc_random": area.baseline.auc,
        "max_sic": max_sic,
        "max_sic_error": half_width(halves.max_sic),
        "area_tpr_error": half_width(half_coverage),
        "area_tpr_half": half_coverage.mean(),
    }
    reason = point.reason if np.isnan([point.fpr, point.tpr, point.area_fpr, point.area_tpr]).any() else ""
    if not reason and np.isnan(max_sic):
        reason = f"The maximum SIC needs a cut that at least {MIN_BACKGROUND_JETS} background jets pass."
    elif not reason and np.isnan(list(figures.values())).any():
        reason = "There are too few jets to split the sample in halves for an interval."
    reached = working_point(index, detector, cut, selection.scope, cells).fpr
    by_chance = random_coverage(area.signal_counts, cells.min_count, np.nan_to_num([reached]).clip(0, 1))
    figures["area_tpr_random"] = np.nan if np.isnan(reached) else by_chance[0]
    return vars(point) | figures | {"background_efficiency": reached, "reason": reason}


def merit(index: MapIndex, detector: str, selection: Selection) -> tuple[float, float]:
    """The AUC and the maximum SIC, exact over every distinct score and not only those that `roc` draws."""
    return index.answer(("merit", detector, selection), lambda: _merit(index, detector, selection))


def auc(index: MapIndex, detector: str, selection: Selection = EVERYTHING) -> float:
    """The leaderboard's AUC, quickly enough to follow a lasso.

    The drawn curve has the thresholds of the whole atlas, which can be too coarse for a region. Its area is
    used only for many jets that spread over those thresholds, where it is good to a few parts in 10,000.
    """
    curve, subset = roc(index, detector, selection), resolve(index, selection)
    if curve.reason:
        return np.nan
    if len(subset) <= _SORTED_JETS:
        return index.answer(("auc", detector, selection), lambda: _sorted_auc(index, detector, subset))
    if np.diff(curve.fpr) @ np.diff(curve.tpr) < _BINNED_PAIRS or _has_few_scores(index, detector):
        return curve.auc
    return merit(index, detector, selection)[0]


def _sorted_auc(index: MapIndex, detector: str, subset: Subset) -> float:
    scores, labelled = index.scores(detector), subset.within(index.tile_classes != UNLABELLED)
    if len(scores) <= _SORTED_JETS:  # then one sorting serves every lasso
        chosen = np.repeat(labelled.whole, np.diff(index.starts))
        chosen[labelled.places] = True
        order = index.derived(("falling", detector), lambda: np.argsort(-scores))
        order = order.compress(chosen.take(order))
    else:
        order = (places := labelled.all_places())[np.argsort(-scores.take(places))]
    return _area(scores.take(order), index.weights.take(order), order >= index.class_starts[SIGNAL])


@compiled(error_model="numpy")
def _area(scores: np.ndarray, weights: np.ndarray, is_signal: np.ndarray) -> float:
    """The trapezoids under a ROC curve. The highest score comes first, and the jets with none last."""
    area = fp = tp = fp_before = tp_before = 0.0
    for i, score in enumerate(scores):
        tp += weights[i] * is_signal[i]
        fp += weights[i] * (1 - is_signal[i])
        if i + 1 == len(scores) or (scores[i + 1] != score and not np.isnan(score)):
            area += (fp - fp_before) * (tp + tp_before) / 2
            fp_before, tp_before = fp, tp
    return area / (fp * tp)


def _has_few_scores(index: MapIndex, detector: str) -> bool:
    """Whether the drawn curve has a threshold at every distinct score."""

    def compute() -> Arrays:
        binning, scores = score_binning(index, detector), index.scores(detector)
        lower_edges = np.concatenate([[np.nan], binning.edges, [np.nan]]).astype(scores.dtype)
        parts = ((lower_edges[binning.codes[part]], scores[part]) for part in slices(len(scores)))
        return {"few": np.array(all(np.array_equal(*pair, equal_nan=True) for pair in parts))}

    return bool(index.kept(("few scores", detector), [index.score_column(detector)], compute)["few"])


def _merit(index: MapIndex, detector: str, selection: Selection) -> tuple[float, float]:
    """The scores are sorted a slab at a time, from the top, to bound the memory."""
    if roc(index, detector, selection).reason:
        return np.nan, np.nan
    sums = score_sums(index, detector, selection)[:2]
    totals = sums[..., WEIGHT].sum(axis=1)
    slab_of_code = np.cumsum(sums[:, :-1, JETS].sum(axis=0)) // _SLAB_JETS
    before, area, best = np.zeros((3, 1)), 0.0, np.nan
    for slab in np.unique(slab_of_code)[::-1]:
        low, high = np.flatnonzero(slab_of_code == slab)[[0, -1]].tolist()
        scores, weight, signal = labelled_in_bins(index, detector, low, high + 1, selection)
        amounts = (weight * ~signal / totals[0], weight * signal / totals[1], ~signal)
        thresholds, passing = running_sums(scores, *amounts)
        fpr, tpr, n = running = before + passing
        area += np.trapezoid(tpr, fpr)
        best = np.fmax(best, Roc(fpr=fpr, tpr=tpr, thresholds=thresholds, background_jets=n).max_sic())
        before = running[:, -1:]
    return float(area + np.trapezoid([before[1, 0], 1], [before[0, 0], 1])), float(best)
