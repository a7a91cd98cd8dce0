"""Two detectors side by side: the cells they cover, the jets they pick, and score against score."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.errors import JetlensError
from jetlens.evaluation.grids import Grid
from jetlens.index.binning import codes_of
from jetlens.index.cells import cell_index
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.members import fraction, resolve
from jetlens.measures.area.coverage import DEFAULT_CELLS
from jetlens.measures.curves import NO_JETS, threshold, why_no_threshold
from jetlens.measures.histograms import column_range
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cells, Cut
from jetlens.view.validation import one_of

# Each detector to compare, and its working point.
Cuts = Mapping[str, Cut]

OUTCOMES = ("neither", "first", "second", "both")
SCORE_BINS = 64


@dataclass(frozen=True, eq=False)
class EfficiencyMap:
    """Where on the map a detector keeps one class of jets.

    `cells` are those that the class covers with no cut. For each, `jets` is how many it holds, `efficiency`
    the share of their weight that passes, and `covered` whether enough of them pass.
    """

    grid: Grid
    cells: np.ndarray
    jets: np.ndarray
    efficiency: np.ndarray
    covered: np.ndarray
    reason: str


@dataclass(frozen=True, eq=False)
class Comparison:
    """What two detectors keep of one class of jets.

    `overlap` has a row for neither detector, the first alone, the second alone and both. It gives the `cells`
    that they cover, and the `jets`, `weight` and `share` of the weight that they pick.
    """

    first: EfficiencyMap
    second: EfficiencyMap
    overlap: pd.DataFrame

    @property
    def reason(self) -> str:
        return self.first.reason or self.second.reason

    @property
    def outcome(self) -> np.ndarray:
        """For each cell, the position in OUTCOMES of the detectors that cover it."""
        return self.first.covered + 2 * self.second.covered

    @property
    def difference(self) -> np.ndarray:
        return self.first.efficiency - self.second.efficiency

    @property
    def jaccard(self) -> float:
        """Of the weight that either detector picks, the share that both do."""
        weight = self.overlap["weight"]
        return float(fraction(weight["both"], weight[["first", "second", "both"]].sum()))


def efficiency_map(
    index: MapIndex,
    detector: str,
    cut: Cut,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
    which: str = "signal",
) -> EfficiencyMap:
    """One detector's efficiency in each cell, for the signal, background or unlabelled jets."""
    return _maps(index, {detector: cut}, selection, cells, which)[0][0]


def compare(
    index: MapIndex,
    cuts: Cuts,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
    which: str = "signal",
) -> Comparison:
    """Compare the two detectors of `cuts` on the `which` class of the selected jets."""
    if len(cuts) != 2:
        raise JetlensError("A comparison needs two different detectors.")
    (first, second), (jets, weight) = _maps(index, cuts, selection, cells, which)
    overlap = {
        "cells": np.bincount(first.covered + 2 * second.covered, minlength=len(OUTCOMES)),
        "jets": jets.astype(np.int64),
        "weight": weight,
        "share": fraction(weight, weight.sum()),
    }
    return Comparison(first, second, pd.DataFrame(overlap, index=OUTCOMES))


def _maps(
    index: MapIndex, cuts: Cuts, selection: Selection, cells: Cells, which: str
) -> tuple[list[EfficiencyMap], np.ndarray]:
    """Each detector's map, and the jets and weight of each outcome. Bit i of an outcome is detector i."""
    one_of(which, CLASSES, "class")
    label, lookup, outcomes = CLASSES.index(which), cell_index(index, cells), 2 ** len(cuts)
    subset = resolve(index, selection).within(index.tile_classes == label)
    tests = [(index.scores(name), threshold(index, name, cut, selection)) for name, cut in cuts.items()]
    sums = np.zeros((lookup.n_slots, outcomes, 2))
    for places in subset.chunks():
        keys = lookup.slots(places) * outcomes
        for bit, (scores, limit) in enumerate(tests):
            keys += (scores[places] >= limit) * np.uint8(2**bit)
        _add(sums.reshape(-1, 2), keys, index.weights[places])

    in_cells = lookup.by_class(sums)[label]
    reachable = in_cells[..., 0].sum(axis=1) > cells.min_count
    reason = why_no_thresholds(index, cuts, selection)
    if len(subset) == 0:
        reason = f"There are no {which} jets." if len(resolve(index, selection)) else NO_JETS
    elif not reachable.any():
        reason = (
            f"No cell holds more than {cells.min_count} {which} jets. Use fewer cells or a lower minimum."
        )
    (jets, weight), maps = in_cells[reachable].T, []
    for bit, (_, limit) in enumerate(tests):
        passes = np.arange(outcomes) & 2**bit > 0
        efficiency = fraction(
            weight[passes].sum(axis=0), np.where(np.isnan(limit), np.nan, weight.sum(axis=0))
        )
        covered, total = jets[passes].sum(axis=0) > cells.min_count, jets.sum(axis=0).astype(np.int64)
        maps.append(EfficiencyMap(lookup.grid, lookup.cells[reachable], total, efficiency, covered, reason))
    return maps, sums.sum(axis=0).T


def why_no_thresholds(index: MapIndex, cuts: Cuts, selection: Selection) -> str:
    """Why these cuts cannot all be made on the selection's scope, or an empty string if they can."""
    if not cuts:
        return "No detector is chosen."
    unset = [cut for detector, cut in cuts.items() if np.isnan(threshold(index, detector, cut, selection))]
    return why_no_threshold(unset[0]) if unset else ""


@compiled()
def _add(sums: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for i, key in enumerate(keys):
        sums[key, 0] += 1
        sums[key, 1] += weights[i]


@dataclass(frozen=True, eq=False)
class ScorePlane:
    """A two-dimensional histogram of one detector's score against another's.

    `jets` has the axes (class, the second's bin, the first's bin). The end bins hold the overflow, and a jet
    that lacks either score is left out.
    """

    edges: tuple[np.ndarray, np.ndarray]
    jets: np.ndarray

    def position(self, axis: int, score: float) -> float:
        """Where a score lies along an axis, from 0 to 1. With ranked bins that is its quantile."""
        edges = self.edges[axis]
        return float(np.interp(score, edges, np.linspace(0, 1, len(edges))))


def score_plane(
    index: MapIndex, first: str, second: str, selection: Selection = EVERYTHING, ranked: bool = False
) -> ScorePlane:
    """Score against score, in bins of equal width or, if `ranked`, with equal shares of the atlas's jets."""

    def edges_of(detector: str) -> np.ndarray:
        scores = index.scores(detector)
        if ranked and len(finite := np.sort(scores[np.isfinite(scores)])):
            return finite[np.linspace(0, len(finite) - 1, SCORE_BINS + 1).astype(int)].astype(float)
        return np.linspace(*column_range(index, index.score_column(detector)), SCORE_BINS + 1)

    def compute() -> ScorePlane:
        x, y = (index.derived(("plane", d, ranked), lambda d=d: edges_of(d)) for d in (first, second))  # type: ignore[misc]
        side = SCORE_BINS + 1
        jets = np.zeros((len(CLASSES), side * side), np.int64)
        for label, of_class in enumerate(jets):
            for places in resolve(index, selection).within(index.tile_classes == label).chunks():
                column = codes_of(index.scores(first)[places], x[1:-1], missing=SCORE_BINS)
                row = codes_of(index.scores(second)[places], y[1:-1], missing=SCORE_BINS)
                of_class += np.bincount(row.astype(np.intp) * side + column, minlength=side * side)
        return ScorePlane((x, y), jets.reshape(-1, side, side)[:, :-1, :-1])

    return index.answer(("plane", first, second, selection, ranked), compute)
