"""The labelled jets of a selection as plain arrays, for the measures whose errors go by event."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jetlens.evaluation.pulls import Labelled
from jetlens.index.flat_scores import events_of, flat_variables
from jetlens.index.map_index import BACKGROUND, SIGNAL, MapIndex
from jetlens.index.members import resolve
from jetlens.view.selection import Selection

# Of a class with more jets than this, a fixed random share of the events is used.
MAX_JETS = 500_000


@dataclass(frozen=True, eq=False)
class Drawn:
    """The selected signal and the background that it is measured against, as rows of the atlas.

    `shares` says how much of the background and of the signal is here, and `note` says so if that is not all.
    """

    rows: np.ndarray
    jets: Labelled
    shares: tuple[float, ...]
    note: str


def drawn(index: MapIndex, signal: Selection, background: Selection) -> Drawn:
    """If the index has flat scores, the `jets` know in what, so that errors include that fit."""

    def of_raw_scores() -> Drawn:
        events, parts, shares, notes = events_of(index.store), [], [], []
        for name, label, selection in (("background", BACKGROUND, background), ("signal", SIGNAL, signal)):
            rows = resolve(index, selection).within(index.tile_classes == label).take(index.rows)
            shares.append(MAX_JETS / max(len(rows), MAX_JETS))
            if len(rows) > MAX_JETS:
                lots = np.random.default_rng(0).random(events.max() + 1, np.float32)
                kept = rows[lots[events[rows]] < shares[-1]]
                notes.append(f"a random {len(kept):,} of the {len(rows):,} {name} jets")
                rows = kept
            parts.append(rows)
        rows = np.sort(np.concatenate(parts))
        weights = index.store.column("weight")[rows].astype(float)
        jets = Labelled(index.store.labels[rows] == 1, weights, pd.factorize(events[rows])[0])
        note = f"Breadths, paired differences and bands use {' and '.join(notes)}." if notes else ""
        return Drawn(rows, jets, tuple(shares), note)

    def of_flat_scores() -> Drawn:
        assert index.flattening
        raw = drawn(index.raw, signal, background)
        if not len(raw.rows):
            return raw
        jets = raw.jets.made_flat(flat_variables(index.store, index.flattening, raw.rows))
        return Drawn(raw.rows, jets, raw.shares, raw.note)

    return index.derived(("drawn", signal, background), of_flat_scores if index.flattening else of_raw_scores)


def drawn_scores(index: MapIndex, detector: str, jets: Drawn) -> np.ndarray:
    """The scores of these jets, which are flat if the index's are."""
    return index.read(index.score_column(detector))[jets.rows]
