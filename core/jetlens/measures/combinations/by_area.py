"""The combination of detectors that covers the most signal area for a given background efficiency.

A combination keeps a jet when any member does. The share of the background that it may keep is its
budget. Every member cuts at the same background efficiency, which is the loosest, in steps of 1/250 of
the budget, at which the combination stays within the budget.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from jetlens.evaluation.roc import ROUNDING, running_sums
from jetlens.index.binning import codes_of
from jetlens.index.cells import cell_counts, cell_index
from jetlens.index.map_index import BACKGROUND, SIGNAL, MapIndex
from jetlens.index.members import between, fraction, resolve, tile_weights
from jetlens.index.tiles import Subset
from jetlens.measures.area.coverage import DEFAULT_CELLS, working_point
from jetlens.measures.comparison import Cuts
from jetlens.measures.curves import threshold
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cells, Cut

MAX_MEMBERS = 6
LEVELS = 250
# Only this many of the best combinations of one size grow to the next: all of them, for six detectors.
_BEAM = 20
_COLUMNS = ["detectors", "thresholds", "fpr", "tpr", "area_tpr", "background_efficiency", "within_budget"]
_AREA = _COLUMNS.index("area_tpr")
_SLACK = 1.01  # a detector that keeps 10.1% of the background is within a budget of 10%


def combinations(
    index: MapIndex,
    cuts: Cuts,
    budget: float,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
) -> pd.DataFrame:
    """Combinations of the detectors of `cuts`, with the most coverage first and, of equals, the smallest.

    `thresholds` go with `detectors`. The rates are those of the leaderboard, and a single detector is
    listed at its own cut, with the leaderboard's very numbers. Tied scores can take it past the budget,
    and then it comes last. An empty table has its reason in `attrs["reason"]`.
    """
    key = ("combinations", tuple(cuts.items()), budget, selection, cells)
    cut = Cut("background_efficiency", budget)
    return index.answer(key, lambda: _search(index, cuts, cut, selection, cells)).copy()


def _search(index: MapIndex, cuts: Cuts, cut: Cut, selection: Selection, cells: Cells) -> pd.DataFrame:
    detectors = tuple(cuts)
    background = resolve(index, selection.scope).within(index.tile_classes == BACKGROUND)
    signal = resolve(index, selection).within(index.tile_classes == SIGNAL)
    total_background, total_signal = (tile_weights(index, jets).sum() for jets in (background, signal))
    signal_cells = np.count_nonzero(cell_counts(index, selection, cells)[SIGNAL] > cells.min_count)
    if not (detectors and total_background > 0 and signal_cells):
        table = pd.DataFrame(columns=_COLUMNS)
        table.attrs["reason"] = "A combination needs detectors, background, and cells that signal covers."
        return table

    budget = cut.value * total_background * (1 + ROUNDING)
    ladders = [_ladder(index, d, background, threshold(index, d, cut, selection), budget) for d in detectors]
    # A cut is the tightest that reaches its efficiency, so it may pass the budget by one jet.
    allowed = max(_SLACK * budget, budget + background.take(index.weights).max()) / total_background
    background, background_levels = _levels(index, detectors, ladders, background)
    selected = resolve(index, selection).within(index.tile_classes == BACKGROUND)
    total_selected = tile_weights(index, selected).sum()
    if selection.is_region:
        selected, selected_levels = _levels(index, detectors, ladders, selected)
        selected_weights = selected.take(index.weights)
    signal, signal_levels = _levels(index, detectors, ladders, signal)
    lookup = cell_index(index, cells)
    background_weights, signal_weights = background.take(index.weights), signal.take(index.weights)
    slots = lookup.piece_slots.take(signal.take(lookup.pieces))

    @cache
    def measure(chosen: tuple[int, ...]) -> tuple:
        per_level = np.bincount(background_levels[list(chosen)].max(axis=0), background_weights, LEVELS + 2)
        passing = np.cumsum(per_level[::-1])[::-1]
        level = 1 + int(np.argmax(passing[1:] <= budget))
        kept = signal_levels[list(chosen)].max(axis=0) >= level
        in_selection = passing[level]
        if selection.is_region:
            in_selection = selected_weights[selected_levels[list(chosen)].max(axis=0) >= level].sum(
                dtype=float
            )
        jets = np.bincount(slots[kept], minlength=lookup.n_slots)[:-1]
        return (
            tuple(detectors[member] for member in chosen),
            tuple(float(np.append(ladders[member], np.inf)[level - 1]) for member in chosen),
            float(fraction(in_selection, total_selected)),
            float(fraction(signal_weights[kept].sum(dtype=float), total_signal)),
            np.count_nonzero(jets > cells.min_count) / signal_cells,
            passing[level] / total_background,
            True,
        )

    found: list[tuple] = []
    for name, own in cuts.items():
        point = working_point(index, name, own, selection, cells)
        reached = working_point(index, name, own, selection.scope, cells).fpr
        rates = (point.fpr, point.tpr, point.area_tpr, reached)
        found.append(((name,), (point.threshold,), *rates, bool(reached <= allowed)))
    tried = grow(len(detectors), lambda chosen: measure(chosen)[_AREA])
    found += [measure(chosen) for chosen in tried if len(chosen) > 1]
    table = pd.DataFrame(found, columns=_COLUMNS)
    table = table.sort_values(["within_budget", "area_tpr"], ascending=False, ignore_index=True)
    table.attrs["reason"] = ""
    return table


def grow(n: int, merit: Callable[[tuple[int, ...]], float]) -> dict[tuple[int, ...], float]:
    """The merit of each set of the numbers below `n` that the search tries, the smaller sets first."""
    tried: dict[tuple[int, ...], float] = {}
    best: list[tuple[int, ...]] = [()]
    for _ in range(MAX_MEMBERS):
        grown = sorted({tuple(sorted({*old, new})) for old in best for new in range(n) if new not in old})
        tried |= {chosen: merit(chosen) for chosen in grown}
        best = sorted(grown, key=lambda chosen: -tried[chosen])[:_BEAM]
    return tried


def _ladder(index: MapIndex, detector: str, background: Subset, loosest: float, budget: float) -> np.ndarray:
    scores = index.scores(detector)
    top = between(background, scores, loosest)
    return ladder_of(top.take(scores), top.take(index.weights), budget)


def ladder_of(scores: np.ndarray, weights: np.ndarray, budget: float) -> np.ndarray:
    """Rising thresholds that let through at most the budget, and then ever smaller shares of it."""
    distinct, (passing,) = running_sums(scores, weights)
    above_all = np.nextafter(distinct[:1], np.inf) if len(distinct) else np.full(1, np.inf, scores.dtype)
    shares = budget * np.arange(LEVELS, 0, -1) / LEVELS
    return np.append(above_all, distinct)[
        np.searchsorted(np.maximum.accumulate(passing), shares, "right") - 1
    ]


def _levels(
    index: MapIndex, detectors: tuple[str, ...], ladders: list[np.ndarray], jets: Subset
) -> tuple[Subset, np.ndarray]:
    """The jets that any detector could keep, and (detector, jet): how many thresholds each passes."""
    steps = [(index.scores(detector), ladder) for detector, ladder in zip(detectors, ladders, strict=True)]
    kept = jets.where(lambda places: np.any([s[places] >= ladder[0] for s, ladder in steps], axis=0))
    return kept, np.array([codes_of(kept.take(scores), ladder, missing=0) for scores, ladder in steps])
