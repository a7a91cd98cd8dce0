"""Sets of detectors, ranked by the signal area that they cover or by their breadth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.pulls import Labelled
from jetlens.evaluation.ranks import background_ranks
from jetlens.evaluation.roc import why_undefined
from jetlens.index.cells import cell_counts, cell_index
from jetlens.index.map_index import BACKGROUND, SIGNAL, MapIndex
from jetlens.index.members import fraction, resolve, tile_weights
from jetlens.index.tiles import Subset
from jetlens.measures.area.coverage import chance_to_cover
from jetlens.measures.breadth.values import (
    NO_MASS,
    breadth_of,
    group_members,
    kind_labels,
    kind_numbers,
    scored,
    why_no_signal,
)
from jetlens.measures.combinations.search import Members, Ranked, search
from jetlens.measures.drawn import drawn, drawn_scores
from jetlens.measures.rates import rates_at
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR, reached, threshold, why_no_threshold, working_point_of
from jetlens.view.selection import Selection
from jetlens.view.settings import CONFIDENCE, Cut
from jetlens.view.validation import one_of

Row = dict[str, Any]

GOALS = ("area", "breadth", "flat_breadth")
_OF_MEMBERS = ["detectors", "scores", "thresholds", "tied_shares"]
_BY_AREA = ["fpr", "tpr", "area_tpr", "background_efficiency"]
_BY_BREADTH = ["fpr", "tpr", "breadth", "breadth_error", "kinds", "breadth_chosen_on"]
# By breadth, the table has every single detector and this many of the larger sets.
_LISTED = 10
_SLACK = 1.01  # a detector that keeps 10.1% of the background is within a budget of 10%


def combinations(resolved: ResolvedView, maximise: str = "area") -> pd.DataFrame:
    """Sets of the listed detectors, with the best first.

    `thresholds` and `tied_shares` go with `detectors`, and `scores` names the column that each threshold is
    on, which is not the stored one if the scores are flat. A single detector has its numbers from the
    leaderboard. If it then keeps more background than the sets may, it comes last.
    """
    one_of(maximise, GOALS, "measure to maximise")
    by_area, budget = maximise == "area", Cut(value=resolved.budget)
    index = scored(resolved, maximise == "flat_breadth" or bool(resolved.view.flat))
    unusable = {name: why_no_threshold(index, name, budget, resolved.scope) for name in resolved.listed}
    names = tuple(name for name, reason in unusable.items() if not reason)
    left_out = next(filter(None, unusable.values()), "")
    reason = "" if by_area else resolved.kinds.reason
    if maximise == "flat_breadth" and not resolved.flattening:
        reason = reason or NO_MASS
    reason = reason or ("" if names else left_out or NO_DETECTOR)

    rows: list[Row] = []
    if not reason:
        rows, reason = (_by_area if by_area else _by_breadth)(resolved, index, names)
    columns = [*_OF_MEMBERS, *(_BY_AREA if by_area else _BY_BREADTH), "within_budget"]
    table = pd.DataFrame(rows, columns=columns)
    table = table.sort_values("within_budget", ascending=False, kind="stable", ignore_index=True)
    table = resolved.described(table, resolved.measured, reason or left_out, by_area=by_area)
    scores = index.flattening.describe() if index.flattening else "raw"
    table.attrs |= {} if by_area else kind_labels(resolved)
    table.attrs["working_point"] = budget.describe() + (f", {scores}" if index.flattening else "")
    table.attrs["budget"] = budget.value
    table.attrs["flat_in"] = index.flattening.against if index.flattening else ()
    return table


def _row(index: MapIndex, members: Members, **figures: float) -> Row:
    return {
        "detectors": tuple(members),
        "scores": tuple(index.name_of(index.score_column(name)) for name in members),
        "thresholds": tuple(point.threshold for point in members.values()),
        "tied_shares": tuple(point.tied_share for point in members.values()),
        "within_budget": True,
        **figures,
    }


def _by_area(resolved: ResolvedView, index: MapIndex, names: Sequence[str]) -> tuple[list[Row], str]:
    jets, cells = resolved.measured, resolved.cells
    if not (cell_counts(index, jets, cells)[SIGNAL] > cells.min_count).any():
        return [], "A combination needs detectors, background, and cells that signal covers."
    key = ("sets by area", names, resolved.budget, jets, cells)
    rows = list(index.answer(key, lambda: _search_areas(resolved, index, names)))
    for name, cut in resolved.cuts(names).items():
        rates = rates_at(index, name, cut, jets, cells)
        kept = reached(index, name, cut, resolved.scope, "background_efficiency")
        row = _row(index, {name: working_point_of(index, name, cut, jets)})
        row |= {"fpr": rates.fpr, "tpr": rates.tpr, "area_tpr": rates.area_tpr}
        row["background_efficiency"] = rates_at(index, name, cut, resolved.scope, cells).fpr
        rows.append(row | {"within_budget": bool(kept <= _SLACK * resolved.budget)})
    return sorted(rows, key=lambda row: (-np.nan_to_num(row["area_tpr"]), len(row["detectors"]))), ""


def _search_areas(resolved: ResolvedView, index: MapIndex, names: Sequence[str]) -> list[Row]:
    """The rows of the sets of two or more."""
    jets, cells, lookup = resolved.measured, resolved.cells, cell_index(index, resolved.cells)
    loosest = {name: threshold(index, name, Cut(value=resolved.budget), jets) for name in names}

    def contenders(selection: Selection, label: int) -> tuple[Subset, Ranked, float]:
        """The jets of a class that any of the detectors could keep, and the weight of the whole class."""
        every = resolve(index, selection).within(index.tile_classes == label)
        kept = every.where(lambda at: np.any([index.scores(name)[at] >= loosest[name] for name in names], 0))
        scores = {name: kept.take(index.scores(name)) for name in names}
        return kept, Ranked(scores, kept.take(index.weights).astype(float)), tile_weights(index, every).sum()

    _, background, all_background = contenders(resolved.scope, BACKGROUND)
    selected, all_selected = (
        contenders(jets, BACKGROUND)[1:] if jets.is_region else (background, all_background)
    )
    subset, signal, all_signal = contenders(jets, SIGNAL)
    slots = lookup.piece_slots.take(subset.take(lookup.pieces))
    n_cells = np.count_nonzero(cell_counts(index, jets, cells)[SIGNAL] > cells.min_count)
    kept_signal: dict[tuple[str, ...], float] = {}

    def coverage(members: Members) -> float:
        """The tied jets of one cell are taken to pass with their mean chance."""
        passing = signal.passing(members)
        kept_signal[tuple(members)] = passing @ signal.weights
        in_doubt = np.flatnonzero((passing > 0) & (passing < 1))
        tied = np.bincount(slots[in_doubt], minlength=lookup.n_slots)
        expected = np.bincount(slots[in_doubt], passing[in_doubt], lookup.n_slots)
        sure = np.rint(np.bincount(slots, passing, lookup.n_slots) - expected).astype(int)
        chances = (sure > cells.min_count).astype(float)
        some = np.flatnonzero(tied)
        chances[some] = chance_to_cover(sure[some], tied[some], expected[some] / tied[some], cells.min_count)
        return chances[:-1].sum() / n_cells

    return [
        _row(
            index,
            members,
            fpr=float(fraction(selected.weight(members), all_selected)),
            tpr=float(fraction(kept_signal[tuple(members)], all_signal)),
            area_tpr=covered,
            background_efficiency=background.weight(members) / all_background,
        )
        for members, covered in search(background, resolved.budget * all_background, coverage)
        if len(members) > 1
    ]


def _by_breadth(resolved: ResolvedView, index: MapIndex, names: Sequence[str]) -> tuple[list[Row], str]:
    kinds = resolved.view.kind_source, resolved.describe_signal(), resolved.groups[resolved.group]
    key = ("sets by breadth", names, resolved.budget, resolved.measured, kinds)
    rows, reason = index.answer(key, lambda: _search_breadths(resolved, index, names))
    return [
        row if row["detectors"][1:] else row | _alone(resolved, index, *row["detectors"]) for row in rows
    ], reason


def _alone(resolved: ResolvedView, index: MapIndex, name: str) -> Row:
    found = breadth_of(resolved, name, flat=bool(index.flattening))
    jets = drawn(index, resolved.measured, resolved.scope)
    passing = found.working_point.passing(drawn_scores(index, name, jets))
    row = _row(index, {name: found.working_point}, breadth=found.value, kinds=found.n_kinds)
    return row | {
        "fpr": np.nan if found.reason else found.background_efficiency,
        "tpr": np.nan if found.reason else jets.jets.shares(group_members(resolved, jets)) @ passing,
        "breadth_error": np.ptp(found.interval) / 2,
        "within_budget": bool(found.background_efficiency <= _SLACK * resolved.budget),
    }


class _Half:
    """Half of the events, with their signal sorted into kinds."""

    def __init__(self, resolved: ResolvedView, index: MapIndex, names: Sequence[str], fold: int) -> None:
        found = drawn(index, resolved.measured, resolved.scope)
        every, half = found.jets, deal_folds(found.jets.events, 2, 1) == fold
        self.jets = Labelled(every.signal[half], every.weights[half], every.events[half])
        if every.flat_in is not None:
            self.jets = self.jets.made_flat(every.flat_in[half])
        self.members = group_members(resolved, found)[half]
        self.kinds = SignalKinds(kind_numbers(resolved, found)[half], self.jets, self.members)
        self.scores = {name: drawn_scores(index, name, found)[half] for name in names}
        self.reason = why_no_signal(resolved, found) or why_undefined(
            np.bincount(self.jets.signal, minlength=2), np.bincount(self.jets.signal, self.jets.weights, 2)
        )

    def ranked(self, rows: np.ndarray | slice) -> Ranked:
        return Ranked({name: scores[rows] for name, scores in self.scores.items()}, self.jets.weights[rows])

    def breadth(self, passing: np.ndarray) -> float:
        """From how much passes of each jet that has a kind."""
        kinds = self.kinds
        return float(np.bincount(kinds.codes, kinds.shares * passing).clip(0, 1).sum()) / kinds.n_kinds


def _search_breadths(resolved: ResolvedView, index: MapIndex, names: Sequence[str]) -> tuple[list[Row], str]:
    """The best of many sets is partly the luckiest. So half of the events choose, and the others measure."""
    choosing, measuring = (_Half(resolved, index, names, fold) for fold in (0, 1))
    reason = choosing.reason or measuring.reason
    if reason or not (choosing.kinds.n_kinds and measuring.kinds.n_kinds):
        return [], reason or "Too few signal jets have a kind."
    background, signal = choosing.ranked(~choosing.jets.signal), choosing.ranked(choosing.kinds.rows)
    budget = resolved.budget * background.weights.sum()
    tried = search(background, budget, lambda members: choosing.breadth(signal.passing(members)))
    larger = [members for members, _ in tried if len(members) > 1][:_LISTED]

    jets, others = measuring.jets, measuring.ranked(slice(None))
    ranks = {
        name: background_ranks(others.scores[name], ~jets.signal, jets.weights, seed=names.index(name))
        for name in {name for each in larger for name in each}
    }
    rows = []
    for members, merit in tried:
        if len(members) == 1:
            rows.append(_row(index, members, breadth_chosen_on=merit))
        elif members in larger:
            passing = others.passing(members)
            fpr = float(jets.shares(~jets.signal) @ passing)
            # The error needs the slope of the breadth about the cut, and so one score for the whole set.
            joined = np.fmax.reduce([ranks[name] for name in members])
            near = measuring.kinds.measure(joined, float(np.clip(fpr, 0, 1)), CONFIDENCE)[0]
            row = _row(index, members, breadth_chosen_on=merit, kinds=near.n_kinds)
            if near.reason:
                reason = f"Sets are measured on half of the events, and in that half: {near.reason}"
            else:
                row |= {"fpr": fpr, "tpr": jets.shares(measuring.members) @ passing}
                row["breadth"] = measuring.breadth(passing[measuring.kinds.rows])
                row["breadth_error"] = np.ptp(near.interval) / 2
            rows.append(row)
    return rows, reason
