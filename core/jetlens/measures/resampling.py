"""Intervals of the area measures, from balanced half-samples.

A cell is covered or it is not, so no jet has a pull on an area, as it has on the other measures. A bootstrap
would not do either, since it repeats jets and a repeated jet helps to cover a cell. Here the events are dealt
into 16 folds, and each row of a Hadamard matrix splits the folds into two halves. Half the difference between
two such halves varies as the whole sample's value does. Whatever the smaller sample does to a measure, it
does to both halves, so that cancels.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import stdtrit

from jetlens.evaluation.area import area_curve, count_ties, keep_highest
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.working_point import WorkingPoint
from jetlens.index.cells import cell_index, reachable_rows
from jetlens.index.map_index import SIGNAL, MapIndex
from jetlens.index.members import fraction, resolve
from jetlens.index.ordering import Blocks
from jetlens.index.scores import has_ties, score_binning
from jetlens.index.tiles import slices
from jetlens.io.vocabulary import event_key
from jetlens.measures.area.coverage import chances_at
from jetlens.measures.thresholds import CLASSES_OF_CUT, point_reaching, working_point_of
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.selection import Selection
from jetlens.view.settings import CONFIDENCE, Cells, Cut

FOLDS = 16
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
        folds = deal_folds(store.events(across_samples=True), FOLDS, 0).astype(np.uint8)
        return {"folds": index.arranged((part, folds[part]) for part in slices(len(folds)))}

    store = index.store
    return index.kept("dealt folds", event_key(store.columns), compute)["folds"]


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


@dataclass(frozen=True, eq=False)
class Halves:
    """Each half-sample's area AUC, and the deciding scores of its signal cells with their ties."""

    area_auc: np.ndarray
    deciding: list[np.ndarray]
    ties: list[np.ndarray]
    min_count: int

    def area_tpr(self, points: list[WorkingPoint]) -> np.ndarray:
        """The coverage of each half-sample at its own working point."""
        covered = [
            np.nan if np.isnan(point.threshold) else chances_at(point, deciding, ties, self.min_count).sum()
            for point, deciding, ties in zip(points, self.deciding, self.ties, strict=True)
        ]
        return fraction(covered, [len(deciding) for deciding in self.deciding])


def halves_of(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> Halves:
    key = ("halves", detector, selection, cells)
    return index.answer(key, lambda: _measure(index, detector, selection, cells))


def _measure(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> Halves:
    """One pass keeps the highest scores of each cell in each fold, and those make up every half-sample."""
    lookup, scores, depth = cell_index(index, cells), index.scores(detector), cells.min_count + 1
    subset, slot_rows = resolve(index, selection), reachable_rows(index, selection, cells)
    n_rows = int(slot_rows.max()) + 1
    folds, counts = folds_of(index), np.zeros(n_rows * FOLDS, np.int64)
    best = np.full((n_rows * FOLDS, depth), np.nan, scores.dtype)
    for places in subset.chunks():
        keys = slot_rows.take(lookup.slots(places)) * FOLDS + folds[places]
        np.add.at(counts, keys, 1)
        keep_highest(best, keys, scores[places])

    def ties_in(half: np.ndarray, deciding: np.ndarray) -> np.ndarray:
        if not has_ties(index, detector):
            return np.broadcast_to(np.array([cells.min_count, 1]), (lookup.n_slots, 2))
        ties = np.zeros((lookup.n_slots, 2), np.int64)
        for places in subset.chunks():
            count_ties(
                ties, deciding, lookup.slots(places), np.where(half[folds[places]], scores[places], np.nan)
            )
        return ties

    area_auc, signal_scores, signal_ties = [], [], []
    owners = np.repeat(np.arange(n_rows, dtype=np.int32), FOLDS // 2 * depth)
    for half in HALVES:
        merged = np.full((n_rows, depth), np.nan, scores.dtype)
        keep_highest(merged, owners, best.reshape(n_rows, FOLDS, depth).compress(half, axis=1).ravel())
        jets = lookup.by_class((counts.reshape(n_rows, FOLDS) @ half)[slot_rows] * (slot_rows > 0))
        by_slot = merged[slot_rows, -1]
        deciding, ties = lookup.by_class(by_slot), lookup.by_class(ties_in(half, by_slot))
        area_auc.append(area_curve(jets, deciding, lookup.grid, cells.min_count, ties).auc)
        signal_scores.append(deciding[SIGNAL][jets[SIGNAL] >= depth])
        signal_ties.append(ties[SIGNAL][jets[SIGNAL] >= depth].astype(np.int32))
    return Halves(np.array(area_auc), signal_scores, signal_ties, cells.min_count)


def half_points(index: MapIndex, detector: str, cut: Cut, scope: Selection) -> list[WorkingPoint]:
    """The working point that each half-sample would set for itself.

    Within a bin of the score, a half is taken to be spread as the whole sample is.
    """

    def weight_by_fold() -> np.ndarray:
        binning, folds, classes = score_binning(index, detector), folds_of(index), CLASSES_OF_CUT[cut.kind]
        tiles = (index.tile_classes >= classes.start) & (index.tile_classes < classes.stop)
        sums = np.zeros(FOLDS * binning.n_codes)
        for places in resolve(index, scope).within(tiles).chunks():
            keys = folds[places].astype(np.intp) * binning.n_codes + binning.codes[places]
            sums += np.bincount(keys, index.weights[places], len(sums))
        return sums.reshape(FOLDS, -1)

    point = working_point_of(index, detector, cut, scope)
    if cut.kind == "score" or np.isnan(point.threshold):
        return [point] * len(HALVES)
    by_fold = index.answer(("weight by fold", detector, cut.kind, scope), weight_by_fold)
    weights = np.vstack([by_fold.sum(axis=0), HALVES @ by_fold])
    passing = np.insert(np.cumsum(weights[:, -2::-1], axis=1), 0, 0, axis=1)
    whole, *halves = np.maximum.accumulate(fraction(passing, weights.sum(axis=1, keepdims=True)), axis=1)
    points = []
    for rates in halves:
        if np.isnan(rates).any():
            points.append(WorkingPoint(np.nan))
        else:
            efficiency = float(np.interp(cut.value, rates, whole))
            points.append(point_reaching(index, detector, cut.kind, efficiency, scope))
    return points
