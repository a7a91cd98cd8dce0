"""The combination of detectors with the greatest breadth for a given background efficiency.

The best of many combinations is partly the luckiest. So the events are split in two: one half sets the
thresholds and the order, and the other half gives the numbers.
"""

import numpy as np
import pandas as pd

from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.pulls import Labelled
from jetlens.evaluation.roc import ROUNDING, why_undefined
from jetlens.index.binning import codes_of
from jetlens.index.flat_scores import events_of
from jetlens.index.map_index import MapIndex
from jetlens.measures.breadth.values import drawn, drawn_scores, kind_numbers
from jetlens.measures.combinations.by_area import LEVELS, grow, ladder_of
from jetlens.measures.resampling import CONFIDENCE
from jetlens.view.selection import Selection
from jetlens.view.settings import KindSource

COLUMNS = ["detectors", "thresholds", "fpr", "tpr", "breadth", "breadth_error", "kinds", "breadth_chosen_on"]
# The table has every single detector, and this many of the larger combinations.
_LISTED = 10


def combinations(
    index: MapIndex, detectors: tuple[str, ...], budget: float, selection: Selection, source: KindSource
) -> pd.DataFrame:
    """In the order of `breadth_chosen_on`. An empty table has its reason in `attrs["reason"]`."""
    key = ("broadest", detectors, budget, selection, source)
    return index.answer(key, lambda: _search(index, detectors, budget, selection, source)).copy()


def _search(
    index: MapIndex, detectors: tuple[str, ...], budget: float, selection: Selection, source: KindSource
) -> pd.DataFrame:
    found, events = drawn(index, selection, selection.scope), events_of(index.store)
    jets, numbers = found.jets, kind_numbers(index, source, found.rows)
    first = (np.random.default_rng(1).random(events.max() + 1, np.float32) < 0.5)[events[found.rows]]
    scores = [drawn_scores(index, name, found) for name in detectors]
    halves = [Labelled(jets.signal[half], jets.weights[half], jets.events[half]) for half in (first, ~first)]
    choosing, measuring = (
        SignalKinds(numbers[half], known) for half, known in zip((first, ~first), halves, strict=True)
    )
    reasons = [reason for _, reason in scores] + [_why_undefined(each) for each in (jets, *halves)]
    if reason := next(filter(None, reasons), "" if choosing.n_kinds else "No signal jet has a kind."):
        table = pd.DataFrame(columns=COLUMNS)
        table.attrs["reason"] = reason
        return table

    background = first & ~jets.signal
    weights = jets.weights[background]
    allowed = budget * weights.sum() * (1 + ROUNDING)
    ladders = [ladder_of(values[background], weights, allowed) for values, _ in scores]
    levels = np.array(
        [codes_of(values, steps, missing=0) for (values, _), steps in zip(scores, ladders, strict=True)]
    )
    background_levels, signal_levels = levels[:, background], levels[:, first][:, choosing.rows]

    def level_of(chosen: tuple[int, ...]) -> int:
        per_level = np.bincount(background_levels[list(chosen)].max(axis=0), weights, LEVELS + 2)
        return 1 + int(np.argmax(np.cumsum(per_level[::-1])[::-1][1:] <= allowed))

    def merit(chosen: tuple[int, ...]) -> float:
        passes = signal_levels[list(chosen)].max(axis=0) >= level_of(chosen)
        return (
            float(np.bincount(choosing.codes, choosing.shares * passes).clip(0, 1).sum()) / choosing.n_kinds
        )

    # The error needs the slope of the breadth on both sides of a cut. The ladders end at the budget, so ranks
    # below one put in order the jets that share a level.
    ranks = np.array([_ranks(values[~first], values[background]) for values, _ in scores])
    merits = grow(len(detectors), merit)
    ranked = sorted(merits, key=lambda chosen: -merits[chosen])
    larger, rows = [chosen for chosen in ranked if len(chosen) > 1][:_LISTED], []
    for chosen in (chosen for chosen in ranked if len(chosen) == 1 or chosen in larger):
        level = level_of(chosen)
        reached = levels[list(chosen)].max(axis=0)[~first] + ranks[list(chosen)].max(axis=0)
        result = measuring.measure(reached, budget, CONFIDENCE, level)[0]
        rows.append(
            (
                tuple(detectors[member] for member in chosen),
                tuple(float(np.append(ladders[member], np.inf)[level - 1]) for member in chosen),
                result.background_efficiency,
                halves[1].shares(halves[1].signal) @ (reached >= level),
                result.value,
                np.ptp(result.interval) / 2,
                result.n_kinds,
                merits[chosen],
            )
        )
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs["reason"] = ""
    return table


def _ranks(scores: np.ndarray, background: np.ndarray) -> np.ndarray:
    below = np.searchsorted(np.sort(background), scores) / (len(background) + 1)
    return np.where(np.isnan(scores), 0, below)


def _why_undefined(jets: Labelled) -> str:
    return why_undefined(np.bincount(jets.signal, minlength=2), np.bincount(jets.signal, jets.weights, 2))
