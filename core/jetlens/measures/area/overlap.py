"""Two detectors side by side: the cells that they cover, and the jets that they pick."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jetlens.evaluation.grids import Grid
from jetlens.index.cells import cell_counts, cell_index
from jetlens.index.map_index import CLASSES
from jetlens.index.members import fraction, resolve
from jetlens.index.tiles import Subset
from jetlens.measures.area.coverage import cell_chances
from jetlens.measures.curves import NO_JETS
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import why_no_threshold, working_point_of


@dataclass(frozen=True, eq=False)
class EfficiencyMap:
    """Where on the map a detector keeps one class of jets.

    `cells` are those that the class covers with no cut. For each, `jets` is how many it holds, `efficiency`
    the share of their weight that passes, and `chance` how likely enough of them are to pass.
    """

    grid: Grid
    cells: np.ndarray
    jets: np.ndarray
    efficiency: np.ndarray
    chance: np.ndarray
    reason: str

    @property
    def covered(self) -> np.ndarray:
        """The cells to draw as covered. Only tied jets leave any in doubt."""
        return self.chance >= 0.5


def efficiency_map(resolved: ResolvedView, detector: str) -> EfficiencyMap:
    """One detector's efficiency in each cell, for the class of jets that the view compares on."""
    index, selection, cells, which = (
        resolved.index,
        resolved.measured,
        resolved.cells,
        resolved.compared_class,
    )
    label, lookup, cut = CLASSES.index(which), cell_index(index, cells), resolved.cut(detector)
    point, subset = working_point_of(index, detector, cut, selection), _compared(resolved)
    total, passing = np.zeros((2, lookup.n_slots))
    for places in subset.chunks():
        slots, weights = lookup.slots(places), index.weights[places]
        total += np.bincount(slots, weights, lookup.n_slots)
        passing += np.bincount(slots, weights * point.passing(index.scores(detector)[places]), lookup.n_slots)

    jets = cell_counts(index, selection, cells)[label]
    reachable = jets > cells.min_count
    reason = why_no_threshold(index, detector, cut, selection)
    efficiency = lookup.by_class(fraction(passing, np.nan if reason else total))[label]
    if len(subset) == 0:
        reason = f"There are no {which} jets." if len(resolve(index, selection)) else NO_JETS
    elif not (reason or reachable.any()):
        reason = (
            f"No cell holds more than {cells.min_count} {which} jets. Use fewer cells or a lower minimum."
        )
    chance = cell_chances(index, detector, cut, selection, cells)[label]
    return EfficiencyMap(
        lookup.grid,
        lookup.cells[reachable],
        jets[reachable],
        efficiency[reachable],
        chance[reachable],
        reason,
    )


def overlap(resolved: ResolvedView) -> pd.DataFrame:
    """The cells and jets that neither of the view's pair picks, that only one does, and that both do.

    Each detector settles its tied jets on its own, so the counts are means, rounded to whole numbers.
    `attrs["shared"]` is, of the weight that either picks, the share that both do.
    """
    index, cuts = resolved.index, resolved.cuts(resolved.pair_of(None, None))
    points = {name: working_point_of(index, name, cut, resolved.scope) for name, cut in cuts.items()}
    jets, weight = np.zeros((2, 4))
    for places in _compared(resolved).chunks():
        outcomes = _outcomes(*(point.passing(index.scores(name)[places]) for name, point in points.items()))
        jets += outcomes.sum(axis=1)
        weight += outcomes @ index.weights[places]
    first, second = (efficiency_map(resolved, name) for name in cuts)
    figures = {
        "cells": _whole(_outcomes(first.chance, second.chance).sum(axis=1)),
        "jets": _whole(jets),
        "weight": weight,
        "share": fraction(weight, weight.sum()),
    }
    table = pd.DataFrame(figures, pd.Index(["neither", *(f"only {name}" for name in cuts), "both"]))
    if any(np.isnan(point.threshold) for point in points.values()):
        table, weight = table * np.nan, weight * np.nan
    table = resolved.described(table, resolved.measured, first.reason or second.reason, cuts, by_area=True)
    table.attrs["jets"] = f"the {resolved.compared_class} among {table.attrs['jets']}"
    table.attrs["shared"] = float(fraction(weight[-1], weight[1:].sum()))
    return table


def _compared(resolved: ResolvedView) -> Subset:
    index = resolved.index
    return resolve(index, resolved.measured).within(
        index.tile_classes == CLASSES.index(resolved.compared_class)
    )


def _outcomes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chances of neither, the first alone, the second alone and both."""
    return np.array([(1 - first) * (1 - second), first * (1 - second), (1 - first) * second, first * second])


def _whole(parts: np.ndarray) -> np.ndarray:
    """Rounded so that they keep their sum."""
    return np.diff(np.rint(np.cumsum(parts)), prepend=0).astype(np.int64)
