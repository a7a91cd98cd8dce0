"""A detector's scores in the index: binned, and laid out bin by bin, so that a threshold reads few jets."""

from collections.abc import Iterator

import numpy as np

from jetlens.compiled import compiled
from jetlens.index.binning import JETS, MAX_EDGES, SQUARED_WEIGHT, WEIGHT, Binning, bin_codes, codes_of
from jetlens.index.map_index import SIGNAL, UNLABELLED, MapIndex
from jetlens.index.members import resolve
from jetlens.index.ordering import counting_sort
from jetlens.index.tiles import slices
from jetlens.store.index_folder import Arrays
from jetlens.view.selection import Selection

# Millions of scores coincide here and there by chance. A tie matters if it holds this share of its class.
_TIED = 1e-5


def score_binning(index: MapIndex, detector: str) -> Binning:
    """A detector's scores, binned at the thresholds that its ROC curve is drawn through."""
    stored = _binned(index, detector)
    return Binning(stored["edges"], stored["codes"], stored["tile_jets"], stored["tile_weights"])


def has_few_scores(index: MapIndex, detector: str) -> bool:
    """Whether every distinct score has a bin of its own."""
    return bool(_binned(index, detector)["few"])


def has_ties(index: MapIndex, detector: str) -> bool:
    """Whether enough jets share a score to matter in a cell of the map."""
    return bool(_binned(index, detector)["ties"])


def _binned(index: MapIndex, detector: str) -> Arrays:
    def compute() -> Arrays:
        scores, scratch = index.scores(detector), index.store.index_folder.scratch
        copy, codes = scratch(len(scores), scores.dtype), scratch(len(scores), np.uint8)
        copy[:] = scores
        ranked = []
        for of_class in np.split(copy, index.class_starts[1:-1]):
            of_class.sort()
            ranked.append(of_class[: np.searchsorted(of_class, scores.dtype.type(np.nan))])
        edges = np.unique(np.concatenate([_lowest_distinct(each) for each in ranked]))
        few = len(edges) <= MAX_EDGES
        if not few:
            edges = _quantiles([each for each in ranked if len(each)])
        for part in slices(len(scores)):
            codes[part] = codes_of(scores[part], edges)
        ties = any(map(_has_a_long_run, ranked))
        return {**bin_codes(index, codes, edges), "few": np.array(few), "ties": np.array(ties)}

    return index.kept(("score bins", detector), [index.score_column(detector)], compute)


def _lowest_distinct(rising: np.ndarray) -> np.ndarray:
    """At most one more of the distinct values than there may be edges."""
    places: list[int] = []
    place = 0
    while place < len(rising) and len(places) <= MAX_EDGES:
        places.append(place)
        place = int(np.searchsorted(rising, rising[place], side="right"))
    return rising[places]


def _quantiles(ranked: list[np.ndarray]) -> np.ndarray:
    """Quantiles of each class's rising scores, closer together in the high tail."""
    share, chosen = MAX_EDGES // len(ranked), []
    for scores in ranked:
        even = np.linspace(1, len(scores), share - share // 3)
        tail = np.geomspace(1, max(1, len(scores) / 20), share // 3)
        chosen.append(scores[-np.concatenate([even, tail]).astype(np.int64)])
    return np.unique(np.concatenate(chosen))


def _has_a_long_run(rising: np.ndarray) -> bool:
    steps = rising[:: max(1, int(_TIED * len(rising)))]
    return bool((steps[1:] == steps[:-1]).any())


def score_sums(index: MapIndex, detector: str, selection: Selection) -> np.ndarray:
    """The selected jets, their weight and their squared weight, for each class and bin of the score."""
    return index.answer(
        ("score sums", detector, selection),
        lambda: score_binning(index, detector).sums(index, resolve(index, selection)),
    )


def score_range(index: MapIndex, detector: str) -> tuple[float, float]:
    """The lowest and the highest finite score; NaN if there is none."""

    def compute() -> Arrays:
        scores, low, high = index.scores(detector), np.nan, np.nan
        for part in slices(len(scores)):
            finite = scores[part][np.isfinite(scores[part])]
            low, high = np.fmin.reduce(finite, initial=low), np.fmax.reduce(finite, initial=high)
        return {"ends": np.array([low, high], float)}

    ends = index.kept(("score range", detector), [index.score_column(detector)], compute)["ends"]
    return float(ends[0]), float(ends[1])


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


def in_bin(index: MapIndex, detector: str, code: int, selection: Selection) -> tuple[np.ndarray, ...]:
    """The scores and weights of the selected jets in one bin, and where each class starts among them."""
    key = ("in bin", detector, code, selection)
    return index.answer(key, lambda: next(_bins(index, detector, range(code, code + 1), selection)))


def in_bins(
    index: MapIndex, detector: str, codes: range, selection: Selection, classes: slice
) -> tuple[np.ndarray, ...]:
    """The scores and weights of some classes of the selected jets in some bins, and which are signal."""
    parts = []
    for scores, weights, starts in _bins(index, detector, codes, selection):
        signal = np.zeros(len(scores), bool)
        signal[starts[SIGNAL] : starts[UNLABELLED]] = True
        own = slice(starts[classes.start], starts[classes.stop])
        parts.append((scores[own], weights[own], signal[own]))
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


def sums_from(
    index: MapIndex, detector: str, score: float, selection: Selection
) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the jets, weight and squared weight that lie above a score, and exactly on it."""
    code = int(np.searchsorted(score_binning(index, detector).edges, score, side="right"))
    above, tied = _from_score(*in_bin(index, detector, code, selection), float(score))
    return above + score_sums(index, detector, selection)[:, code + 1 : -1].sum(axis=1), tied


@compiled()
def _from_score(scores: np.ndarray, weights: np.ndarray, starts: np.ndarray, score: float) -> np.ndarray:
    sums = np.zeros((2, len(starts) - 1, 3))
    for side in range(2):
        for label in range(len(starts) - 1):
            jets = weight = squared = 0.0
            for i in range(starts[label], starts[label + 1]):
                counts = np.float64(scores[i] == score if side else scores[i] > score)
                term = counts * weights[i]
                jets, weight, squared = jets + counts, weight + term, squared + term * term
            found = sums[side, label]
            found[JETS], found[WEIGHT], found[SQUARED_WEIGHT] = jets, weight, squared
    return sums
