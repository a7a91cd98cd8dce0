"""Two detectors side by side: the cells they cover, the jets they pick, and score against score."""

from collections.abc import Mapping
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd

from jetlens.atlas.queries.areas import DEFAULT_CELLS
from jetlens.atlas.queries.binning import codes_of
from jetlens.atlas.queries.cells import cell_index
from jetlens.atlas.queries.curves import NO_JETS, threshold, why_no_threshold
from jetlens.atlas.queries.histograms import column_range
from jetlens.atlas.queries.index import CLASSES, MapIndex
from jetlens.atlas.queries.plain import one_of
from jetlens.atlas.queries.select import fraction, resolve
from jetlens.atlas.queries.selection import EVERYTHING, Selection
from jetlens.atlas.queries.settings import Cells, Cut
from jetlens.errors import JetlensError
from jetlens.evaluation.grids import Grid

# Each detector to compare, and its working point.
Cuts = Mapping[str, Cut]

OUTCOMES = ("neither", "first", "second", "both")
SCORE_BINS = 64


@dataclass(frozen=True, eq=False)
class Comparison:
    """One class of jets under two detectors.

    `cells` are those that the class covers with no cut. For each, `outcome` is a position in OUTCOMES,
    saying which detectors cover it, and `efficiency` is (2, cells): the share of its weight that passes
    each. `overlap` has a row for each outcome, with its `cells`, and the `jets`, `weight` and `share`
    of the weight that those detectors, and no other, pick.
    """

    grid: Grid
    cells: np.ndarray
    jets: np.ndarray
    outcome: np.ndarray
    efficiency: np.ndarray
    overlap: pd.DataFrame
    reason: str

    @property
    def difference(self) -> np.ndarray:
        """The first detector's efficiency less the second's."""
        return self.efficiency[0] - self.efficiency[1]

    @property
    def jaccard(self) -> float:
        """Of the weight that either detector picks, the share that both do."""
        weight = self.overlap["weight"]
        return float(fraction(weight["both"], weight[["first", "second", "both"]].sum()))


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
    one_of(which, CLASSES, "class")
    label, lookup = CLASSES.index(which), cell_index(index, cells.bins)
    subset = resolve(index, selection).within(index.tile_classes == label)
    first, second = (index.scores(detector) for detector in cuts)
    limits = [threshold(index, detector, cut, selection) for detector, cut in cuts.items()]

    sums = np.zeros((lookup.n_slots * len(OUTCOMES), 2))
    for places in subset.chunks():
        outcome = (first[places] >= limits[0]) + np.uint8(2) * (second[places] >= limits[1])
        _add(sums, lookup.slots(places) * len(OUTCOMES) + outcome, index.weights[places])
    sums = sums.reshape(lookup.n_slots, len(OUTCOMES), 2)
    all_jets, all_weight = sums.sum(axis=0).T

    in_cells = lookup.by_class(sums)[label]
    reachable = in_cells[..., 0].sum(axis=1) > cells.min_count
    jets, weight = in_cells[reachable].T
    outcome = np.array([1, 2]) @ (jets[1:3] + jets[3] > cells.min_count)
    overlap = pd.DataFrame(
        {
            "cells": np.bincount(outcome, minlength=len(OUTCOMES)),
            "jets": all_jets.astype(np.int64),
            "weight": all_weight,
            "share": fraction(all_weight, all_weight.sum()),
        },
        index=OUTCOMES,
    )
    reason = why_no_thresholds(index, cuts, selection)
    if len(subset) == 0:
        reason = f"There are no {which} jets." if len(resolve(index, selection)) else NO_JETS
    elif not reachable.any():
        reason = (
            f"No cell holds more than {cells.min_count} {which} jets. Use fewer cells or a lower minimum."
        )
    efficiency = fraction(weight[1:3] + weight[3], weight.sum(axis=0))
    per_cell = jets.sum(axis=0).astype(np.int64)
    return Comparison(lookup.grid, lookup.cells[reachable], per_cell, outcome, efficiency, overlap, reason)


def why_no_thresholds(index: MapIndex, cuts: Cuts, selection: Selection) -> str:
    if not cuts:
        return "No detector is chosen."
    unset = [cut for detector, cut in cuts.items() if np.isnan(threshold(index, detector, cut, selection))]
    return why_no_threshold(unset[0]) if unset else ""


@numba.njit(nogil=True, cache=True)
def _add(sums: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for i, key in enumerate(keys):
        sums[key, 0] += 1
        sums[key, 1] += weights[i]


@dataclass(frozen=True, eq=False)
class ScorePlane:
    """`jets` is (class, second's bin, first's bin), with overflows in the end bins and no NaN scores."""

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
