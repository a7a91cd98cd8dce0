"""Blind spots: connected signal cells that none of the chosen detectors covers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.evaluation.grids import Grid
from jetlens.index.cells import cell_counts, cell_index
from jetlens.index.map_index import SIGNAL
from jetlens.index.members import resolve, sample_totals
from jetlens.measures.area.coverage import cell_chances
from jetlens.measures.area.patches import patch_numbers, patch_shapes
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import why_no_thresholds
from jetlens.view.selection import Shape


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
class Uncovered:
    """The largest `spots`, and how many of the signal's cells no detector covers in all."""

    grid: Grid
    spots: list[BlindSpot]
    uncovered_cells: int
    signal_cells: int
    reason: str


def uncovered(resolved: ResolvedView, limit: int = 5) -> Uncovered:
    """Cells are connected when they share a side. Spots rank by area, then by their signal jets."""
    index, cuts, selection, cells = resolved.index, resolved.cuts(), resolved.measured, resolved.cells
    lookup, jets = cell_index(index, cells), cell_counts(index, selection, cells)[SIGNAL]
    blind = jets > cells.min_count
    signal_cells = int(blind.sum())
    if not signal_cells:
        return Uncovered(lookup.grid, [], 0, 0, f"No cell holds more than {cells.min_count} signal jets.")
    reason = why_no_thresholds(index, cuts, selection)
    if reason:
        return Uncovered(lookup.grid, [], 0, signal_cells, reason)
    missed = [1 - cell_chances(index, name, cut, selection, cells)[SIGNAL] for name, cut in cuts.items()]
    blind &= np.prod(missed, axis=0) > 0.5
    if not blind.any():
        return Uncovered(lookup.grid, [], 0, signal_cells, "Every signal cell is covered.")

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
    return Uncovered(lookup.grid, spots, len(members), signal_cells, "")


def blind_spots(resolved: ResolvedView, limit: int = 5) -> pd.DataFrame:
    """A row for each of the largest spots."""
    found = uncovered(resolved, limit)
    rows = [
        (len(spot.cells), spot.share, spot.signal_jets, next(iter(spot.samples), ""), *spot.position)
        for spot in found.spots
    ]
    columns = ["cells", "share", "signal_jets", "main_sample", "x", "y"]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="spot"), columns)
    table = resolved.described(table, resolved.measured, found.reason, resolved.detectors, by_area=True)
    table.attrs |= {"uncovered_cells": found.uncovered_cells, "signal_cells": found.signal_cells}
    return table
