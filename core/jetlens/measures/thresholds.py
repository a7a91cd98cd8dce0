"""From a cut, as a user gives it, to the working point of a detector, and the jets that pass it.

Every rate goes through `working_point_of`. So tied jets pass in proportion everywhere, and nothing is
measured at an efficiency that too few jets support.
"""

from collections.abc import Callable, Mapping

import numpy as np

from jetlens.evaluation.roc import running_sums
from jetlens.evaluation.working_point import (
    FEWEST_JETS,
    ROUNDING,
    WorkingPoint,
    effective_jets,
    tightest_efficiency,
    why_too_tight,
)
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT, codes_of
from jetlens.index.flat_scores import flat_scores
from jetlens.index.map_index import BACKGROUND, SIGNAL, UNLABELLED, MapIndex
from jetlens.index.members import between, fraction
from jetlens.index.scores import in_bin, in_bins, score_range, score_sums, sums_from
from jetlens.index.tiles import Subset
from jetlens.view.filters import SIGNAL_ONLY, default_filters
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cut

# Each detector to compare, and its cut.
Cuts = Mapping[str, Cut]

NO_DETECTOR = "No detector is chosen."
CLASSES_OF_CUT = {
    "background_efficiency": slice(BACKGROUND, BACKGROUND + 1),
    "signal_efficiency": slice(SIGNAL, SIGNAL + 1),
    "efficiency": slice(BACKGROUND, UNLABELLED + 1),
}
JETS_OF_CUT = {"background_efficiency": "background", "signal_efficiency": "signal", "efficiency": ""}
_SORTED_JETS = 20_000  # of one bin; more are narrowed down first


def working_point_of(
    index: MapIndex, detector: str, cut: Cut, selection: Selection = EVERYTHING
) -> WorkingPoint:
    """The cut on a detector's scores that has this efficiency in the selection's scope.

    It keeps every jet with a score if that is not enough. Its threshold is NaN if `why_no_threshold` has a
    reason.
    """

    def compute() -> WorkingPoint:
        if why_no_threshold(index, detector, cut, scope):
            return WorkingPoint(np.nan)
        if cut.kind != "score":
            return point_reaching(index, detector, cut.kind, cut.value, scope)
        with np.errstate(over="ignore"):
            return WorkingPoint(float(index.scores(detector).dtype.type(cut.value)), cut.tied_share)

    scope = selection.scope
    return index.answer(("working point", detector, cut, scope), compute)


def threshold(index: MapIndex, detector: str, cut: Cut, selection: Selection = EVERYTHING) -> float:
    """The score at which the working point lies."""
    return working_point_of(index, detector, cut, selection).threshold


def why_no_threshold(index: MapIndex, detector: str, cut: Cut, selection: Selection) -> str:
    """Why this cut cannot be set on the selection's scope, or an empty string if it can."""
    not_flat = why_not_flat(index, detector)
    if not_flat or cut.kind == "score":
        return not_flat
    scope, jets = selection.scope, JETS_OF_CUT[cut.kind]
    if score_sums(index, detector, scope)[CLASSES_OF_CUT[cut.kind], :, WEIGHT].sum() > 0:
        return why_too_tight(cut.value, tightest_cut(index, detector, cut.kind, scope), jets)
    advice = "Give the threshold another way."
    typed = [each for each in scope.filters if not (each.signal_only or each in default_filters(index.store))]
    if jets == "background" and index.has_background and typed:
        advice = f"To cut the signal alone, write '{SIGNAL_ONLY}{typed[-1].describe()}'."
    return f"There are no {f'{jets} jets'.strip()} with weight to set this efficiency on. {advice}"


def why_no_thresholds(index: MapIndex, cuts: Cuts, selection: Selection) -> str:
    """The first reason that one of these cuts cannot be set, or an empty string if all can."""
    reasons = (why_no_threshold(index, detector, cut, selection) for detector, cut in cuts.items())
    return next(filter(None, reasons), "") if cuts else NO_DETECTOR


def why_not_flat(index: MapIndex, detector: str) -> str:
    """Why a detector has no flat score, in an index that asks for one."""
    return flat_scores(index.store, detector, index.flattening)[1] if index.flattening else ""


def why_little_background(index: MapIndex, detector: str, cut: Cut, scope: Selection) -> str:
    """Why the background that passes is too little to measure, as a cut that is set on others can make it."""
    kept = reached(index, detector, cut, scope, "background_efficiency")
    if np.isnan(kept):
        return ""
    return why_too_tight(max(kept, 0), tightest_cut(index, detector, "background_efficiency", scope))


def why_no_fpr(index: MapIndex, detector: str, cut: Cut, scope: Selection) -> str:
    """At a given score the FPR is a plain count. At a given signal efficiency it is the figure of merit."""
    return "" if cut.kind == "score" else why_little_background(index, detector, cut, scope)


def tightest_cut(index: MapIndex, detector: str, kind: str, scope: Selection) -> float:
    """The lowest efficiency of this kind that enough of the scope's jets support, or NaN if none is."""

    def compute() -> float:
        sums = score_sums(index, detector, scope)[CLASSES_OF_CUT[kind]].sum(axis=0)
        total, n_bins = sums[:, WEIGHT].sum(), len(sums) - 1
        passing = np.insert(np.cumsum(sums[-2::-1], axis=0), 0, 0, axis=0)
        weight, squares = passing[:, WEIGHT], passing[:, SQUARED_WEIGHT]
        too_few = int(np.flatnonzero(effective_jets(weight, squares) < FEWEST_JETS).max())
        if index.is_weighted and too_few < n_bins:
            # With unequal weights it matters which jets come first within the bins.
            top = range(n_bins - too_few - 1, n_bins)
            scores, weights, _ = in_bins(index, detector, top, scope, CLASSES_OF_CUT[kind])
            _, (weight, squares) = running_sums(scores, weights, np.square(weights, dtype=float))
        return tightest_efficiency(fraction(weight, total), effective_jets(weight, squares))

    return index.answer(("tightest", detector, kind, scope), compute)


def point_reaching(
    index: MapIndex, detector: str, kind: str, efficiency: float, scope: Selection
) -> WorkingPoint:
    """The tightest cut with this efficiency, however few jets it rests on. Only their bin is sorted."""
    classes = CLASSES_OF_CUT[kind]
    sums = score_sums(index, detector, scope)[classes].sum(axis=0)
    wanted, scored = efficiency * sums[:, WEIGHT].sum(), sums[:-1]
    filled = np.flatnonzero(scored[:, JETS])
    if not (wanted > 0 and len(filled)):
        return WorkingPoint(np.inf, 0.0)
    target = wanted * (1 - ROUNDING)
    above = np.append(np.cumsum(scored[:0:-1, WEIGHT])[::-1], 0)
    gain = scored[:, WEIGHT]
    if index.has_negative_weights:
        # The efficiency can peak inside a bin. Cauchy-Schwarz bounds the positive weight there.
        gain = (gain + np.sqrt(scored[:, JETS] * scored[:, SQUARED_WEIGHT])) / 2
    candidates = filled[(above + gain)[filled] >= target]
    for code in [*candidates[::-1].tolist(), int(filled[0])]:
        scores, weights, starts = in_bin(index, detector, code, scope)
        own, before = slice(starts[classes.start], starts[classes.stop]), above[code]
        scores, weights = scores[own], weights[own]
        if len(scores) > _SORTED_JETS and not index.has_negative_weights:
            scores, weights, before = _narrowed(scores, weights, before, target)
        scores, (passing,) = running_sums(scores, weights)
        enough = np.flatnonzero(before + passing[1:] >= target)
        if len(enough):
            step = enough[0]
            return WorkingPoint.reaching(wanted, scores[step], *before + passing[step : step + 2])
    return WorkingPoint(float(scores[-1]))


def score_at_quantile(index: MapIndex, detector: str, quantile: float, scope: Selection) -> float:
    """The score that this share of the scope's weight lies below. It is NaN if no jet has a finite one."""
    score = point_reaching(index, detector, "efficiency", 1 - quantile, scope).threshold
    return float(np.clip(score, *score_range(index, detector)))


def quantile_of_score(index: MapIndex, detector: str, score: float, scope: Selection) -> float:
    return 1 - reached(index, detector, Cut("score", score), scope, "efficiency")


def _narrowed(
    scores: np.ndarray, weights: np.ndarray, before: float, target: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The few jets around the score at which the passing weight reaches the target, and the weight above."""
    edges = np.unique(scores[:: len(scores) // 30])
    parts = codes_of(scores, edges)
    passing = before + np.append(np.cumsum(np.bincount(parts, weights, len(edges) + 1)[::-1])[::-1], 0)
    part = int(np.flatnonzero(passing[:-1] >= target).max(initial=1))
    near = np.flatnonzero((parts <= part) & (parts >= part - 1))  # and the next, in case of rounding
    return (scores[near], weights[near], passing[part + 1]) if len(near) else (scores, weights, before)


def passing_sums(index: MapIndex, detector: str, point: WorkingPoint, selection: Selection) -> np.ndarray:
    """For each class, the selected jets that pass, their weight and their squared weight."""
    above, tied = sums_from(index, detector, point.threshold, selection)
    return above + point.tied_share * tied


def passing_total(
    jets: Subset, scores: np.ndarray, point: WorkingPoint, total: Callable[[Subset], np.ndarray]
) -> np.ndarray:
    """Any `total` that adds up over jets, such as a histogram, for those that pass."""
    through = between(jets, scores, point.threshold)
    if point.tied_share == 1:
        return total(through)
    tied = through.where(lambda places: scores[places] == point.threshold)
    return total(through) - (1 - point.tied_share) * total(tied)


def reached(index: MapIndex, detector: str, cut: Cut, scope: Selection, kind: str) -> float:
    """The efficiency of this kind that a cut really has in the scope. It is NaN if it has none."""
    return share_passing(index, detector, working_point_of(index, detector, cut, scope), scope, kind)


def share_passing(index: MapIndex, detector: str, point: WorkingPoint, scope: Selection, kind: str) -> float:
    """The same for a working point that is set already."""
    if np.isnan(point.threshold):
        return np.nan

    def compute() -> float:
        classes = CLASSES_OF_CUT[kind]
        passing = passing_sums(index, detector, point, scope)[classes, WEIGHT].sum()
        return float(fraction(passing, score_sums(index, detector, scope)[classes, :, WEIGHT].sum()))

    return index.answer(("reached", detector, point, scope, kind), compute)
