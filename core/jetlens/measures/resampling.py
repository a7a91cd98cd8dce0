"""Intervals from balanced half-samples.

A bootstrap repeats jets, and a repeated jet helps to cover a cell, so it does not suit the area
measures. Here the events are dealt into 16 folds, and each row of a Hadamard matrix splits the folds into
two halves. Half the difference between two such halves varies as the whole sample's value does.
Whatever the smaller sample does to a measure, it does to both halves, so that cancels.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import stdtrit

from jetlens.compiled import compiled
from jetlens.evaluation.area import area_curve, keep_highest
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT
from jetlens.index.cells import cell_index, reachable_rows
from jetlens.index.map_index import CLASSES, SIGNAL, MapIndex
from jetlens.index.members import fraction, resolve
from jetlens.index.ordering import Blocks
from jetlens.index.tiles import slices
from jetlens.io.vocabulary import event_key
from jetlens.measures.curves import CLASSES_OF_CUT, roc_of_sums, score_binning, threshold
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.selection import Selection
from jetlens.view.settings import Cells, Cut

FOLDS = 16
CONFIDENCE = 0.95
_NUMBERED_JETS = 2_000_000  # numbering the events takes over 100 bytes a jet
# (half-sample, fold). The second 15 are the complements of the first.
HALVES = np.concatenate([hadamard(FOLDS)[1:] > 0, hadamard(FOLDS)[1:] < 0])


def half_width(values: np.ndarray) -> float:
    """Of the interval around the whole sample's value, from its value in each half-sample."""
    first, second = np.split(values, 2)
    return float(stdtrit(len(first), (1 + CONFIDENCE) / 2) * np.sqrt(np.mean(((first - second) / 2) ** 2)))


def folds_of(index: MapIndex) -> np.ndarray:
    """Each jet's fold. The jets of one event are not independent, so they share a fold, on every map."""

    def compute() -> Arrays:
        if len(store) > _NUMBERED_JETS:
            return {"folds": index.arranged(_hashed_folds(store))}
        events = store.events(across_samples=True)
        folds = np.random.default_rng(0).integers(FOLDS, size=events.max() + 1, dtype=np.uint8)
        return {"folds": index.arranged((part, folds[events[part]]) for part in slices(len(events)))}

    store = index.store
    return index.kept("folds", event_key(store.columns), compute)["folds"]


def _hashed_folds(store: Store) -> Blocks:
    """Folds from each event's id alone, with no look at other jets. A jet with no id is its own event."""
    key = event_key(store.columns)
    columns = key[-2:] if "input_event" in key else key[-1:]
    for (rows, _), *blocks in zip(*map(store.blocks, ["sample", *columns]), strict=True):
        hashes = pd.util.hash_array(np.arange(rows.start, rows.stop))
        for _, ids in blocks:
            given = pd.notna(ids) & (ids != "" if ids.dtype == object else True)
            hashes = np.where(given, pd.util.hash_array(ids), hashes)
        yield rows, (hashes % FOLDS).astype(np.uint8)


def _half_sums(index: MapIndex, detector: str, selection: Selection) -> np.ndarray:
    """(half-sample, class, score code, 3)."""

    def per_fold() -> np.ndarray:
        binning, subset, folds = score_binning(index, detector), resolve(index, selection), folds_of(index)
        sums = np.zeros((len(CLASSES), FOLDS, binning.n_codes, 3))
        for label, of_class in enumerate(sums):
            for places in subset.within(index.tile_classes == label).chunks():
                _add(of_class, folds[places], binning.codes[places], index.weights[places])
        return sums

    return np.tensordot(HALVES, index.answer(("fold sums", detector, selection), per_fold), (1, 1))


@compiled()
def _add(sums: np.ndarray, folds: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
    for i, weight in enumerate(weights):
        sums[folds[i], codes[i], JETS] += 1
        sums[folds[i], codes[i], WEIGHT] += weight
        sums[folds[i], codes[i], SQUARED_WEIGHT] += weight * weight


@dataclass(frozen=True, eq=False)
class Replicas:
    """One entry for each half-sample. `signal_scores` are the deciding scores of its signal cells."""

    auc: np.ndarray
    max_sic: np.ndarray
    area_auc: np.ndarray
    signal_scores: list[np.ndarray]

    def area_tpr(self, thresholds: np.ndarray) -> np.ndarray:
        pairs = zip(self.signal_scores, thresholds, strict=True)
        rates = [fraction((scores >= cut).sum(), len(scores)) for scores, cut in pairs]
        return np.where(np.isnan(thresholds), np.nan, rates)


def replicas(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> Replicas:
    return index.answer(
        ("replicas", detector, selection, cells), lambda: _replicas(index, detector, selection, cells)
    )


def _replicas(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> Replicas:
    lookup, scores, depth = cell_index(index, cells), index.scores(detector), cells.min_count + 1
    slot_rows = reachable_rows(index, selection, cells)
    n_rows = int(slot_rows.max()) + 1
    folds, counts = folds_of(index), np.zeros(n_rows * FOLDS, np.int64)
    best = np.full((n_rows * FOLDS, depth), np.nan, scores.dtype)
    for places in resolve(index, selection).chunks():
        keys = slot_rows.take(lookup.slots(places)) * FOLDS + folds[places]
        np.add.at(counts, keys, 1)
        keep_highest(best, keys, scores[places])

    area_auc, signal_scores = [], []
    owners = np.repeat(np.arange(n_rows, dtype=np.int32), FOLDS // 2 * depth)
    for half in HALVES:
        merged = np.full((n_rows, depth), np.nan, scores.dtype)
        keep_highest(merged, owners, best.reshape(n_rows, FOLDS, depth).compress(half, axis=1).ravel())
        jets = lookup.by_class((counts.reshape(n_rows, FOLDS) @ half)[slot_rows] * (slot_rows > 0))
        deciding = lookup.by_class(merged[slot_rows, -1])
        area_auc.append(area_curve(jets, deciding, lookup.grid, cells.min_count).auc)
        signal_scores.append(deciding[SIGNAL][jets[SIGNAL] >= depth])

    edges = score_binning(index, detector).edges
    curves = [roc_of_sums(sums, edges) for sums in _half_sums(index, detector, selection)]
    # Half the background reaches the same FPR with half as many jets.
    max_sic = [curve.max_sic(MIN_BACKGROUND_JETS // 2) for curve in curves]
    return Replicas(np.array([c.auc for c in curves]), np.array(max_sic), np.array(area_auc), signal_scores)


def half_thresholds(index: MapIndex, detector: str, cut: Cut, selection: Selection) -> np.ndarray:
    """The threshold that each half-sample would set for itself, interpolated between the stored ones."""
    edges, whole = score_binning(index, detector).edges[::-1], threshold(index, detector, cut, selection)
    if cut.kind == "score" or not np.isfinite(whole):
        return np.full(len(HALVES), whole)
    weights = _half_sums(index, detector, selection.scope)[:, CLASSES_OF_CUT[cut.kind], :, WEIGHT].sum(axis=1)
    rates = fraction(np.cumsum(weights[:, -2:0:-1], axis=1), weights.sum(axis=1, keepdims=True))
    finite = edges.astype(float).clip(-1e300, 1e300)
    return np.array([np.interp(cut.value, np.maximum.accumulate(rate), finite) for rate in rates])
