"""Blind spots: connected signal cells that none of the chosen detectors covers."""

from dataclasses import dataclass, replace

import numpy as np

from jetlens.evaluation.grids import Grid
from jetlens.index.cells import cell_counts, cell_index
from jetlens.index.map_index import SIGNAL, MapIndex
from jetlens.index.members import resolve, sample_totals
from jetlens.measures.area.coverage import DEFAULT_CELLS, coverage
from jetlens.measures.area.patches import patch_numbers, patch_shapes
from jetlens.measures.comparison import Cuts, why_no_thresholds
from jetlens.view.selection import EVERYTHING, Selection, Shape
from jetlens.view.settings import Cells


@dataclass(frozen=True, eq=False)
class BlindSpot:
    """One connected area of signal that no chosen detector covers.

    `share` is its part of the signal's area, and `position` is the middle of one of its cells. `shapes`
    select it. `samples` counts, most first, the signal jets that they select under the same filters and
    brushes, so the count is that of the region which the spot becomes when it is clicked.
    """

    cells: np.ndarray
    share: float
    shapes: tuple[Shape, ...]
    samples: dict[str, int]
    position: tuple[float, float]

    @property
    def signal_jets(self) -> int:
        return sum(self.samples.values())


@dataclass(frozen=True, eq=False)
class BlindSpots:
    """The largest `spots`, and how many of the signal's cells no detector covers in all."""

    grid: Grid
    spots: list[BlindSpot]
    uncovered_cells: int
    signal_cells: int
    reason: str


def blind_spots(
    index: MapIndex,
    cuts: Cuts,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
    limit: int = 5,
) -> BlindSpots:
    """Cells are connected when they share a side. Spots rank by area, then by their signal jets."""
    lookup, jets = cell_index(index, cells), cell_counts(index, selection, cells)[SIGNAL]
    blind = jets > cells.min_count
    signal_cells = int(blind.sum())
    if not signal_cells:
        return BlindSpots(lookup.grid, [], 0, 0, f"No cell holds more than {cells.min_count} signal jets.")
    if reason := why_no_thresholds(index, cuts, selection):
        return BlindSpots(lookup.grid, [], 0, signal_cells, reason)
    for detector, cut in cuts.items():
        blind &= ~coverage(index, detector, cut, selection, cells).signal
    if not blind.any():
        return BlindSpots(lookup.grid, [], 0, signal_cells, "Every signal cell is covered.")

    members, jets = lookup.cells[blind], jets[blind]
    labels = patch_numbers(lookup.grid, members)
    spots = []
    for label in np.lexsort((-np.bincount(labels, jets), -np.bincount(labels)))[:limit]:
        own = members[labels == label]
        shapes = patch_shapes(index.embedding, lookup.grid.outline(own))
        inside = resolve(index, replace(selection, shapes=shapes, invert=False))
        found = sample_totals(index, inside.within(index.tile_classes == SIGNAL))[0]
        samples = {index.store.samples[i]: int(found[i]) for i in np.argsort(-found, stable=True) if found[i]}
        middles = lookup.grid.polygons(own).mean(axis=1)
        heart = np.average(middles, axis=0, weights=jets[labels == label])
        x, y = middles[np.hypot(*(middles - heart).T).argmin()].tolist()
        spots.append(BlindSpot(own, len(own) / signal_cells, shapes, samples, (x, y)))
    return BlindSpots(lookup.grid, spots, len(members), signal_cells, "")
