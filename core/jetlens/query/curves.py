"""A detector's ordinary ROC curve and its thresholds, for any selection."""

from dataclasses import replace

import numpy as np

from jetlens.evaluation.curve import from_nothing, rate
from jetlens.evaluation.roc import ROUNDING, Roc, running_sums, why_undefined
from jetlens.query.binning import (
    JETS,
    MAX_EDGES,
    SQUARED_WEIGHT,
    WEIGHT,
    Binning,
    bin_codes,
    codes_of,
)
from jetlens.query.index import BACKGROUND, CLASSES, SIGNAL, UNLABELLED, MapIndex, column_cache
from jetlens.query.select import between, fraction, resolve
from jetlens.query.selection import EVERYTHING, Selection
from jetlens.query.settings import Cut
from jetlens.query.tiles import CHUNK_JETS, Subset

NO_JETS = "No jets are selected."

CLASSES_OF_CUT = {
    "background_efficiency": slice(BACKGROUND, BACKGROUND + 1),
    "signal_efficiency": slice(SIGNAL, SIGNAL + 1),
    "efficiency": slice(BACKGROUND, UNLABELLED + 1),
}


def score_binning(index: MapIndex, detector: str) -> Binning:
    """A detector's scores, binned at the thresholds that its ROC curve is drawn through."""

    def compute() -> Binning:
        scores = index.scores(detector)
        by_class = np.split(scores, index.class_starts[1:-1])
        key = ("thresholds", detector, index.flattening)
        edges = column_cache(index.store).get(key, lambda: _thresholds(by_class))
        return bin_codes(index, codes_of(scores, edges), edges)

    return index.derived(("thresholds", detector), compute)


def _thresholds(by_class: list[np.ndarray]) -> np.ndarray:
    """Every distinct score if there are few. Otherwise quantiles of each class, closer in the high tail."""
    ranked = [np.sort(scores)[: np.count_nonzero(~np.isnan(scores))] for scores in by_class]
    distinct = [
        np.concatenate([scores[:1], scores[1:][scores[1:] != scores[:-1]][:256]]) for scores in ranked
    ]
    if len(edges := np.unique(np.concatenate(distinct))) <= MAX_EDGES:
        return edges
    ranked = [scores for scores in ranked if len(scores)]
    share, chosen = MAX_EDGES // len(ranked), []
    for scores in ranked:
        even = np.linspace(1, len(scores), share - share // 3)
        tail = np.geomspace(1, max(1, len(scores) / 20), share // 3)
        chosen.append(scores[-np.concatenate([even, tail]).astype(np.int64)])
    return np.unique(np.concatenate(chosen))


def score_sums(index: MapIndex, detector: str, selection: Selection) -> np.ndarray:
    """The selected jets, their weight and their squared weight, for each class and bin of the score."""
    return index.answer(
        ("score sums", detector, selection),
        lambda: score_binning(index, detector).sums(index, resolve(index, selection)),
    )


def roc(index: MapIndex, detector: str, selection: Selection = EVERYTHING) -> Roc:
    """The weighted ROC curve of the selected jets, exact at each of at most 254 thresholds."""
    sums = score_sums(index, detector, selection)
    curve = roc_of_sums(sums, score_binning(index, detector).edges)
    return curve if sums[..., JETS].any() else replace(curve, reason=NO_JETS)


def roc_of_sums(sums: np.ndarray, edges: np.ndarray) -> Roc:
    totals = sums[:2].sum(axis=1)
    passing = np.insert(np.cumsum(sums[:2, -2:0:-1], axis=1), 0, 0, axis=1)
    return Roc(
        fpr=rate(passing[BACKGROUND, :, WEIGHT], totals[BACKGROUND, WEIGHT]),
        tpr=rate(passing[SIGNAL, :, WEIGHT], totals[SIGNAL, WEIGHT]),
        thresholds=from_nothing(edges[::-1]),
        background_jets=passing[BACKGROUND, :, JETS].astype(np.int64),
        n_unscored=int(sums[:2, -1, JETS].sum()),
        reason=why_undefined(totals[:, JETS], totals[:, WEIGHT]),
    )


def score_range(index: MapIndex, detector: str) -> tuple[float, float]:
    """The lowest and the highest finite score; NaN if there is none."""

    def compute() -> tuple[float, float]:
        scores = index.scores(detector)
        finite = np.isfinite(scores)
        low, high = (end.reduce(scores, initial=np.nan, where=finite) for end in (np.fmin, np.fmax))
        return float(low), float(high)

    return index.derived(("score range", detector), compute)


def _places_with_code(index: MapIndex, detector: str, code: int) -> np.ndarray:
    def compute() -> np.ndarray:
        codes = score_binning(index, detector).codes
        starts = range(0, len(codes), 4 * CHUNK_JETS)
        found = [np.flatnonzero(codes[start : start + starts.step] == code) + start for start in starts]
        return np.concatenate(found).astype(np.int32)

    return index.answer(("code", detector, code), compute)


def threshold(index: MapIndex, detector: str, cut: Cut, selection: Selection = EVERYTHING) -> float:
    """The score at which to cut: the tightest that reaches the efficiency in the selection's scope.

    It keeps every scored jet if none does, is infinite for an efficiency of zero, and is NaN if the
    scope lacks the jets whose efficiency is asked for.
    """
    if cut.kind == "score":
        with np.errstate(over="ignore"):
            return float(index.scores(detector).dtype.type(cut.value))
    key = ("threshold", detector, cut, selection.scope)
    return index.answer(key, lambda: _threshold(index, detector, cut, selection.scope))


def why_no_threshold(cut: Cut) -> str:
    jets = {"efficiency": "jets"}.get(cut.kind, cut.kind.replace("_efficiency", " jets"))
    return f"There are no {jets} with weight to set this efficiency on. Give the threshold another way."


def _threshold(index: MapIndex, detector: str, cut: Cut, scope: Selection) -> float:
    classes = CLASSES_OF_CUT[cut.kind]
    sums = score_sums(index, detector, scope)[classes].sum(axis=0)
    if (total := sums[:, WEIGHT].sum()) <= 0:
        return np.nan
    target, scored = cut.value * total * (1 - ROUNDING), sums[:-1]
    if target == 0 or not scored[:, JETS].any():
        return np.inf
    above = np.append(np.cumsum(scored[:0:-1, WEIGHT])[::-1], 0)
    gain = scored[:, WEIGHT]
    if index.has_negative_weights:
        # The efficiency can peak inside a bin. Cauchy-Schwarz bounds the positive weight there.
        gain = (gain + np.sqrt(scored[:, JETS] * scored[:, SQUARED_WEIGHT])) / 2
    filled = np.flatnonzero(scored[:, JETS])
    candidates = filled[(above + gain)[filled] >= target]
    in_classes = (index.tile_classes >= classes.start) & (index.tile_classes < classes.stop)
    subset = resolve(index, scope).within(in_classes)
    for code in [*candidates[::-1], filled[0]]:
        scores, passing = index.answer(
            ("ranked", detector, cut.kind, scope, code),
            lambda code=code: _ranked(index, detector, subset, int(code)),  # type: ignore[misc]
        )
        if (enough := above[code] + passing >= target).any():
            return float(scores[enough.argmax()])
    return float(scores[-1])


def _ranked(index: MapIndex, detector: str, subset: Subset, code: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct scores in one bin, falling, and the bin's weight that passes each."""
    places = subset.among(_places_with_code(index, detector, code))
    scores, (passing,) = running_sums(index.scores(detector).take(places), index.weights.take(places))
    return scores, passing[1:]


def passing_sums(index: MapIndex, detector: str, score: float, selection: Selection) -> np.ndarray:
    """For each class, the selected jets that have at least this score, their weight and squared weight."""
    binning = score_binning(index, detector)
    code = int(np.searchsorted(binning.edges, score, side="right"))
    places = resolve(index, selection).among(_places_with_code(index, detector, code))
    places = places[index.scores(detector).take(places) >= score]
    in_bin = binning.sums(index, Subset(index.starts, np.zeros(len(index.tile_classes), bool), places))
    above = score_sums(index, detector, selection)[:, code + 1 : -1]
    return (above.sum(axis=1) + in_bin[:, code]).reshape(len(CLASSES), 3)


def reached(index: MapIndex, detector: str, cut: Cut, scope: Selection, kind: str) -> float:
    """The efficiency of this kind that a cut really has in the scope. It is NaN if it has none."""
    if np.isnan(score := threshold(index, detector, cut, scope)):
        return np.nan

    def compute() -> float:
        classes = CLASSES_OF_CUT[kind]
        passing = passing_sums(index, detector, score, scope)[classes, WEIGHT].sum()
        return float(fraction(passing, score_sums(index, detector, scope)[classes, :, WEIGHT].sum()))

    return index.answer(("reached", detector, cut, scope, kind), compute)


def passing_jets(index: MapIndex, detector: str, cut: Cut, selection: Selection) -> Subset:
    """The selected jets that pass a detector's cut."""
    score = threshold(index, detector, cut, selection)
    return index.answer(
        ("passing", detector, cut, selection),
        lambda: between(resolve(index, selection), index.scores(detector), score),
    )
