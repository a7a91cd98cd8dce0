"""A detector's ordinary ROC curve and its thresholds, for any selection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jetlens.compiled import compiled
from jetlens.evaluation.curve import from_nothing, rate
from jetlens.evaluation.roc import ROUNDING, Roc, running_sums, why_undefined
from jetlens.index.binning import (
    JETS,
    MAX_EDGES,
    SQUARED_WEIGHT,
    WEIGHT,
    Binning,
    bin_codes,
    codes_of,
)
from jetlens.index.map_index import BACKGROUND, SIGNAL, UNLABELLED, MapIndex
from jetlens.index.members import between, fraction, resolve
from jetlens.index.ordering import counting_sort
from jetlens.index.tiles import Subset, slices
from jetlens.store.index_folder import Arrays
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cut

NO_JETS = "No jets are selected."
_SORTED_JETS = 20_000  # of one bin; more are narrowed down first

CLASSES_OF_CUT = {
    "background_efficiency": slice(BACKGROUND, BACKGROUND + 1),
    "signal_efficiency": slice(SIGNAL, SIGNAL + 1),
    "efficiency": slice(BACKGROUND, UNLABELLED + 1),
}


def score_binning(index: MapIndex, detector: str) -> Binning:
    """A detector's scores, binned at the thresholds that its ROC curve is drawn through."""

    def compute() -> Arrays:
        scores, scratch = index.scores(detector), index.store.index_folder.scratch
        ranked, codes = scratch(len(scores), scores.dtype), scratch(len(scores), np.uint8)
        ranked[:] = scores
        edges = _thresholds(np.split(ranked, index.class_starts[1:-1]))
        for part in slices(len(scores)):
            codes[part] = codes_of(scores[part], edges)
        return bin_codes(index, codes, edges)

    return Binning(**index.kept(("thresholds", detector), [index.score_column(detector)], compute))


def _thresholds(by_class: list[np.ndarray]) -> np.ndarray:
    """Every distinct score if there are few. Otherwise quantiles of each class, closer in the high tail."""
    ranked, distinct = [], [by_class[0][:0]]
    for scores in by_class:
        scores.sort()
        ranked.append(rest := scores[: np.searchsorted(scores, scores.dtype.type(np.nan))])
        for _ in range(MAX_EDGES + 1):
            distinct.append(rest[:1])
            rest = rest[np.searchsorted(rest, rest[0], side="right") :] if len(rest) else rest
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

    def compute() -> Roc:
        sums = score_sums(index, detector, selection)
        curve = roc_of_sums(sums, score_binning(index, detector).edges)
        return curve if sums[..., JETS].any() else replace(curve, reason=NO_JETS)

    return index.answer(("roc", detector, selection), compute)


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

    def compute() -> Arrays:
        scores, low, high = index.scores(detector), np.nan, np.nan
        for part in slices(len(scores)):
            finite = scores[part][np.isfinite(scores[part])]
            low, high = np.fmin.reduce(finite, initial=low), np.fmax.reduce(finite, initial=high)
        return {"ends": np.array([low, high], float)}

    low, high = index.kept(("score range", detector), [index.score_column(detector)], compute)[
        "ends"
    ].tolist()
    return low, high


def by_code(index: MapIndex, detector: str) -> Arrays:
    """The places and scores of the jets in each bin, side by side, so that a threshold reads only its own."""

    def compute() -> Arrays:
        binning, scratch = score_binning(index, detector), index.store.index_folder.scratch
        places, starts = counting_sort(binning.codes, binning.n_codes, scratch)
        scores = index.scores(detector)
        ordered = scratch(len(scores), scores.dtype)
        _deal_scores(ordered, starts.copy(), binning.codes, scores)
        return {"places": places, "scores": ordered, "starts": starts}

    return index.kept(("by code", detector), [index.score_column(detector)], compute)


@compiled()
def _deal_scores(ordered: np.ndarray, next_free: np.ndarray, codes: np.ndarray, scores: np.ndarray) -> None:
    for place, code in enumerate(codes):
        ordered[next_free[code]] = scores[place]
        next_free[code] += 1


def _in_bin(index: MapIndex, detector: str, code: int, selection: Selection) -> tuple[np.ndarray, ...]:
    """The scores and weights of the selected jets in one bin, and where each class starts among them."""

    key = ("in bin", detector, code, selection)
    return index.answer(key, lambda: next(_bins(index, detector, range(code, code + 1), selection)))


def labelled_in_bins(
    index: MapIndex, detector: str, start: int, stop: int, selection: Selection
) -> tuple[np.ndarray, ...]:
    """The scores and weights of the selected signal and background in some bins, and which are signal."""
    parts = [
        (
            scores[: starts[UNLABELLED]],
            weights[: starts[UNLABELLED]],
            np.arange(starts[UNLABELLED]) >= starts[SIGNAL],
        )
        for scores, weights, starts in _bins(index, detector, range(start, stop), selection)
    ]
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _bins(
    index: MapIndex, detector: str, codes: range, selection: Selection
) -> Iterator[tuple[np.ndarray, ...]]:
    stored, subset = by_code(index, detector), resolve(index, selection)
    first_tiles = np.searchsorted(index.starts, index.class_starts)
    for code in codes:
        part = slice(*stored["starts"][code : code + 2])
        jets = (stored["places"][part], stored["scores"][part], index.weights, index.shared_weights)
        firsts = np.searchsorted(jets[0], index.starts)
        scores, weights, tile_starts = _selected(*jets, subset.whole, subset.places, firsts, subset.firsts)
        yield scores, weights, tile_starts[first_tiles]


@compiled()
def _selected(
    places: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    shared: np.ndarray,
    whole: np.ndarray,
    singles: np.ndarray,
    firsts: np.ndarray,
    first_singles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept, kept_weights = np.empty(len(places), scores.dtype), np.empty(len(places), weights.dtype)
    n, tile_starts = 0, np.zeros(len(firsts), np.int64)
    for tile in range(len(whole)):
        single, stop = first_singles[tile], first_singles[tile + 1]
        for i in range(firsts[tile], firsts[tile + 1] if whole[tile] or single < stop else 0):
            while single + 16 < stop and singles[single + 16] < places[i]:
                single += 16
            while single < stop and singles[single] < places[i]:
                single += 1
            if whole[tile] or (single < stop and singles[single] == places[i]):
                kept[n], kept_weights[n] = scores[i], shared[tile] if len(shared) else weights[places[i]]
                n += 1
        tile_starts[tile + 1] = n
    return kept[:n].copy(), kept_weights[:n].copy(), tile_starts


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
    for code in [*candidates[::-1].tolist(), int(filled[0])]:
        scores, weights, starts = _in_bin(index, detector, code, scope)
        own, before = slice(starts[classes.start], starts[classes.stop]), above[code]
        scores, weights = scores[own], weights[own]
        if len(scores) > _SORTED_JETS and not index.has_negative_weights:
            scores, weights, before = _narrowed(scores, weights, before, target)
        scores, (passing,) = running_sums(scores, weights)
        if (enough := before + passing[1:] >= target).any():
            return float(scores[enough.argmax()])
    return float(scores[-1])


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


def passing_sums(index: MapIndex, detector: str, score: float, selection: Selection) -> np.ndarray:
    """For each class, the selected jets that have at least this score, their weight and squared weight."""
    code = int(np.searchsorted(score_binning(index, detector).edges, score, side="right"))
    scores, weights, starts = _in_bin(index, detector, code, selection)
    above = score_sums(index, detector, selection)[:, code + 1 : -1]
    return above.sum(axis=1) + _passing(scores, weights, starts, float(score))


@compiled()
def _passing(scores: np.ndarray, weights: np.ndarray, starts: np.ndarray, score: float) -> np.ndarray:
    sums = np.zeros((len(starts) - 1, 3))
    for label in range(len(sums)):
        jets = weight = squared = 0.0
        for i in range(starts[label], starts[label + 1]):
            passes = np.float64(scores[i] >= score)
            term = passes * weights[i]
            jets, weight, squared = jets + passes, weight + term, squared + term * term
        sums[label, JETS], sums[label, WEIGHT], sums[label, SQUARED_WEIGHT] = jets, weight, squared
    return sums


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
