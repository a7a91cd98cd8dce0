"""The cells that area is counted in: which cell each jet lies in, and at what score each is covered.

A cell is covered when more than `min_count` of its jets pass. So it is covered exactly when the threshold is
at or below its (min_count + 1)-th highest score, which is called its deciding score.
"""

from dataclasses import dataclass, replace

import numpy as np

from jetlens.compiled import compiled
from jetlens.evaluation.area import count_ties, keep_highest
from jetlens.evaluation.grids import Grid, grid_for
from jetlens.evaluation.outliers import NAMED, describe_outliers, outlier_distances
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.members import resolve
from jetlens.index.scores import has_ties
from jetlens.index.tiles import CHUNK_JETS, Places, Subset, slices
from jetlens.store.index_folder import Arrays
from jetlens.view.selection import Selection
from jetlens.view.settings import Cells


@dataclass(frozen=True, eq=False)
class CellIndex:
    """Where the jets lie on one grid.

    `cells` are those that hold any jet. A *slot* is one class of jets in one of them, and one more slot, the
    last, takes the jets that lie in no cell. A *piece* is the jets of one tile in one cell, which lets a
    whole tile be counted without looking at its jets. `pieces` gives each jet's piece.
    """

    grid: Grid
    cells: np.ndarray
    pieces: np.ndarray
    piece_tiles: np.ndarray
    piece_slots: np.ndarray
    piece_sizes: np.ndarray

    @property
    def n_slots(self) -> int:
        return len(CLASSES) * len(self.cells) + 1

    def by_class(self, per_slot: np.ndarray) -> np.ndarray:
        """Arrange one value for each slot as classes (rows) by cells (columns)."""
        return per_slot[:-1].reshape(len(CLASSES), len(self.cells), *per_slot.shape[1:])

    def slots(self, places: Places) -> np.ndarray:
        return self.piece_slots.take(self.pieces[places])

    def counts(self, subset: Subset) -> np.ndarray:
        """The number of a subset's jets of each class (rows) in each cell (columns)."""
        per_piece = self.piece_sizes * subset.whole[self.piece_tiles]
        _count(per_piece, self.pieces, subset.places)
        return self.by_class(np.bincount(self.piece_slots, per_piece, self.n_slots)).astype(np.int64)


@compiled()
def _count(per_piece: np.ndarray, pieces: np.ndarray, places: np.ndarray) -> None:
    for place in places:
        per_piece[pieces[place]] += 1


def grid_of(index: MapIndex, cells: Cells) -> Grid:
    """The grid over the whole atlas. It is the one that `jetlens.area_roc` lays over the same points."""

    def compute() -> Grid:
        if cells.extent is not None:
            return grid_for(np.empty((0, 2)), index.geometry, cells.bins, cells.extent)
        outermost, note = index.kept("outermost", (), lambda: _outermost(index)).values()
        return replace(grid_for(outermost, index.geometry, cells.bins), note=note.tobytes().decode())

    return index.derived(("grid", cells.bins, cells.extent), compute)


def cell_index(index: MapIndex, cells: Cells | Grid) -> CellIndex:
    grid = grid_of(index, cells) if isinstance(cells, Cells) else cells
    lasting = grid == grid_of(index, Cells())  # others would pile up as settings are tried
    return CellIndex(grid, **index.kept(("cells", grid), (), lambda: _cell_index(index, grid), lasting))


def _cell_index(index: MapIndex, grid: Grid) -> Arrays:
    pieces = index.store.index_folder.scratch(len(index.x), np.int32)
    found, sizes, n_pieces = [], [], 0
    for start, stop in zip(index.starts[:-1], index.starts[1:], strict=True):
        located = grid.locate(np.array([index.x[start:stop], index.y[start:stop]]).T)
        cells, piece, size = np.unique(located, return_inverse=True, return_counts=True)
        pieces[start:stop] = n_pieces + piece
        n_pieces += len(cells)
        found.append(cells)
        sizes.append(size)
    piece_cells = np.concatenate(found)
    tiles = np.repeat(np.arange(len(found), dtype=np.int32), list(map(len, found)))
    occupied = np.unique(piece_cells[piece_cells >= 0])
    slots = index.tile_classes[tiles].astype(int) * len(occupied) + np.searchsorted(occupied, piece_cells)
    slots = np.where(piece_cells >= 0, slots, len(CLASSES) * len(occupied)).astype(np.int32)
    return {
        "cells": occupied,
        "pieces": pieces,
        "piece_tiles": tiles,
        "piece_slots": slots,
        "piece_sizes": np.concatenate(sizes).astype(np.int32),
    }


def _outermost(index: MapIndex) -> Arrays:
    """Five points that reach as far as all but the far outliers do, and a sentence that names those."""
    distances, limit = outlier_distances((index.x, index.y), index.geometry, index.store.index_folder.scratch)

    def furthest(points: np.ndarray) -> np.ndarray:
        x, y = points.T.astype(float)
        radius = np.hypot(x, y)
        reaches = (x, -x, y, -y, np.where(radius < 1, radius, np.nan))
        return points[[np.fmax(reach, -np.inf).argmax() for reach in reaches]]

    chunks, n_far, named = [], 0, np.empty(0, np.int32)
    for part in slices(len(distances)):
        points, far = np.array([index.x[part], index.y[part]]).T, distances[part] > limit
        points[far] = np.nan
        chunks.append(furthest(points))
        n_far, named = n_far + int(far.sum()), np.sort(np.append(named, index.rows[part][far]))[:NAMED]
    places = index.places[named]
    note = describe_outliers(named, np.array([index.x[places], index.y[places]]).T, n_far, len(distances))
    return {"points": furthest(np.concatenate(chunks)), "note": np.frombuffer(note.encode(), np.uint8)}


def cell_counts(index: MapIndex, selection: Selection, cells: Cells) -> np.ndarray:
    """The number of selected jets of each class (rows) in each occupied cell (columns)."""
    lookup = cell_index(index, cells)
    return index.answer(
        ("cell counts", selection, lookup.grid), lambda: lookup.counts(resolve(index, selection))
    )


def reachable_rows(index: MapIndex, selection: Selection, cells: Cells) -> np.ndarray:
    """Number the slots that hold enough jets to be covered, from 1 up. All the others share the number 0."""
    reachable = np.append(cell_counts(index, selection, cells) > cells.min_count, False)
    return (np.cumsum(reachable) * reachable).astype(np.int32)


def deciding_scores(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> np.ndarray:
    """The deciding score for each class (rows) and cell (columns), or NaN where too few jets have a score."""

    def compute() -> np.ndarray:
        lookup, subset = cell_index(index, cells), resolve(index, selection)
        scores, depth = index.scores(detector), cells.min_count + 1
        slot_rows = reachable_rows(index, selection, cells)
        piece_rows = slot_rows[lookup.piece_slots]
        best = np.full((slot_rows.max() + 1, depth), np.nan, scores.dtype)
        if 4 * depth * len(piece_rows) < len(scores):
            taken = subset.whole[lookup.piece_tiles]
            leaders = _leaders(index, detector, cells).compress(taken, axis=0)
            keep_highest(best, np.repeat(piece_rows[taken], depth), leaders.ravel())
        else:
            for places in Subset.of_tiles(index.starts, subset.whole).chunks():
                keep_highest(best, piece_rows.take(lookup.pieces[places]), scores[places])
        for start in range(0, len(subset.places), CHUNK_JETS):
            singles = subset.places[start : start + CHUNK_JETS].view(np.uint32)
            keep_highest(best, *_contenders(best[:, -1].copy(), piece_rows, lookup.pieces, scores, singles))
        best[0] = np.nan
        return lookup.by_class(best[slot_rows, -1])

    return index.answer(("deciding", detector, selection, cells), compute)


def deciding_ties(index: MapIndex, detector: str, selection: Selection, cells: Cells) -> np.ndarray:
    """(class, cell, 2): how many jets lie above the deciding score, and how many exactly on it."""

    def compute() -> np.ndarray:
        lookup, scores = cell_index(index, cells), index.scores(detector)
        ties = np.zeros((lookup.n_slots, 2), np.int64)
        if not has_ties(index, detector):
            return lookup.by_class(ties + np.array([cells.min_count, 1]))
        deciding = np.append(deciding_scores(index, detector, selection, cells), scores.dtype.type(np.nan))
        for places in resolve(index, selection).chunks():
            count_ties(ties, deciding, lookup.slots(places), scores[places])
        return lookup.by_class(ties)

    return index.answer(("ties", detector, selection, cells), compute)


@compiled()
def _contenders(
    lowest: np.ndarray, piece_rows: np.ndarray, pieces: np.ndarray, scores: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and scores of the jets that may beat the `lowest` score that is kept in their row."""
    rows, taken, n = np.empty(len(places), np.int32), np.empty(len(places), scores.dtype), 0
    for place in places:
        row = np.uint32(piece_rows[np.uint32(pieces[place])])
        if not scores[place] <= lowest[row]:
            rows[n], taken[n] = row, scores[place]
            n += 1
    return rows[:n], taken[:n]


def _leaders(index: MapIndex, detector: str, cells: Cells) -> np.ndarray:
    """The highest few scores of each piece. No other jet of a whole tile can decide a cell."""

    def compute() -> Arrays:
        lookup, scores = cell_index(index, cells), index.scores(detector)
        best = np.full((len(lookup.piece_slots), cells.min_count + 1), np.nan, scores.dtype)
        keep_highest(best, lookup.pieces, scores)
        return {"best": best}

    key, columns = ("leaders", detector, cells), [index.score_column(detector)]
    return index.kept(key, columns, compute, cells == Cells())["best"]
