"""Breadth, paired differences and ROC bands for a selection, all with errors that go by event."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.evaluation import paired
from jetlens.evaluation.breadth import Breadth, SignalKinds
from jetlens.evaluation.pulls import Labelled
from jetlens.evaluation.roc import Roc
from jetlens.index.flat_scores import events_of, flat_scores
from jetlens.index.kinds import kinds_of
from jetlens.index.map_index import BACKGROUND, SIGNAL, MapIndex
from jetlens.index.members import resolve
from jetlens.measures.curves import reached, threshold
from jetlens.measures.resampling import CONFIDENCE
from jetlens.view.selection import Selection
from jetlens.view.settings import Cut, KindSource

# Of a class with more jets than this, a fixed random share of the events is used.
MAX_JETS = 500_000


@dataclass(frozen=True, eq=False)
class Drawn:
    """The selected signal and the background that it is measured against, as rows of the atlas."""

    rows: np.ndarray
    jets: Labelled
    note: str


def drawn(index: MapIndex, signal: Selection, background: Selection) -> Drawn:
    def compute() -> Drawn:
        events, parts, notes = events_of(index.store), [], []
        for name, label, selection in (("background", BACKGROUND, background), ("signal", SIGNAL, signal)):
            rows = resolve(index, selection).within(index.tile_classes == label).take(index.rows)
            if len(rows) > MAX_JETS:
                lots = np.random.default_rng(0).random(events.max() + 1, np.float32)
                kept = rows[lots[events[rows]] < MAX_JETS / len(rows)]
                notes.append(f"a random {len(kept):,} of the {len(rows):,} {name} jets")
                rows = kept
            parts.append(rows)
        rows = np.sort(np.concatenate(parts))
        weights = index.store.column("weight")[rows].astype(float)
        jets = Labelled(index.store.labels[rows] == 1, weights, pd.factorize(events[rows])[0])
        note = f"Breadths, paired differences and bands use {' and '.join(notes)}." if notes else ""
        return Drawn(rows, jets, note)

    return index.raw.derived(("drawn", signal, background), compute)


def drawn_scores(index: MapIndex, detector: str, jets: Drawn) -> tuple[np.ndarray, str]:
    """The scores of these jets, flat if the index is, and why they are NaN if they cannot be made flat."""
    if index.flattening is None:
        return index.read(index.score_column(detector))[jets.rows], ""
    if jets.note:
        return flat_scores(index.store, detector, index.flattening, jets.rows)
    scores, reason = flat_scores(index.store, detector, index.flattening)
    return scores[jets.rows], reason


def kind_numbers(index: MapIndex, source: KindSource, rows: np.ndarray) -> np.ndarray:
    """As floats, with NaN for a jet that has no kind."""
    codes = kinds_of(index.store, source).codes[rows]
    return np.where(codes < 0, np.nan, codes)


def background_efficiency(index: MapIndex, detector: str, cut: Cut, scope: Selection) -> float:
    """The share of the background that a cut asks for or, if it is given another way, that it keeps."""
    if cut.kind == "background_efficiency":
        return cut.value
    return float(np.nan_to_num(reached(index, detector, cut, scope, "background_efficiency")).clip(0, 1))


def breadth(index: MapIndex, detector: str, cut: Cut, selection: Selection, source: KindSource) -> Breadth:
    """The breadth over the selected signal, with the threshold set on the scope. The atlas must have kinds.

    Its curve is thinned for drawing. Do not change its table, which is shared.
    """

    def compute() -> Breadth:
        jets = drawn(index, selection, selection.scope)
        scores, reason = drawn_scores(index, detector, jets)
        rate = background_efficiency(index, detector, cut, selection.scope)
        score = None if cut.kind == "background_efficiency" else threshold(index, detector, cut, selection)
        kinds = SignalKinds(kind_numbers(index, source, jets.rows), jets.jets)
        found = kinds.measure(scores, rate, CONFIDENCE, score)[0]
        table = found.table.set_axis(found.table.index.astype(int))
        if reason := reason or found.reason:
            table = table.assign(efficiency=np.nan, low=np.nan, high=np.nan)
            found = replace(found, value=np.nan, error=np.nan, interval=(np.nan, np.nan))
        return replace(found, table=table, curve=_thinned(found.curve), reason=reason)

    return index.answer(("breadth", detector, cut, selection, source), compute)


def _thinned(curve: Roc) -> Roc:
    keep = curve.thinning()
    return replace(
        curve,
        fpr=curve.fpr[keep],
        tpr=curve.tpr[keep],
        thresholds=curve.thresholds[keep],
        background_jets=curve.background_jets[keep],
    )


def compare(
    index: MapIndex, pair: tuple[str, ...], rate: float, selection: Selection, source: KindSource | None
) -> pd.DataFrame:
    """`jetlens.compare` for two detectors on the selected signal, against the background of the scope."""

    def compute() -> pd.DataFrame:
        jets = drawn(index, selection, selection.scope)
        first, second = (drawn_scores(index, name, jets)[0] for name in pair)
        return paired.compare(
            first,
            second,
            jets.jets.signal,
            jets.jets.weights,
            kinds=kind_numbers(index, source, jets.rows) if source else None,
            events=jets.jets.events,
            background_efficiency=rate,
            confidence=CONFIDENCE,
        )

    return index.answer(("paired", pair, rate, selection, source), compute).copy()


def difference_errors(
    index: MapIndex, cuts: dict[str, Cut], selection: Selection, source: KindSource
) -> pd.Series:
    """For each kind, the standard error of the difference between two detectors' efficiencies."""
    jets = drawn(index, selection, selection.scope)
    kinds = SignalKinds(kind_numbers(index, source, jets.rows), jets.jets)
    first, second = (
        drawn_scores(index, name, jets)[0] >= breadth(index, name, cut, selection, source).threshold
        for name, cut in cuts.items()
    )
    return pd.Series(kinds.errors_by_kind(first.astype(float) - second), kinds.labels.astype(int))


def roc_band(index: MapIndex, detector: str, selection: Selection) -> pd.DataFrame:
    """`jetlens.roc_band` for the selected jets, which must hold both signal and background."""

    def compute() -> pd.DataFrame:
        jets = drawn(index, selection, selection)
        scores, known = drawn_scores(index, detector, jets)[0], jets.jets
        return paired.roc_band(
            scores, known.signal, known.weights, events=known.events, confidence=CONFIDENCE
        )

    return index.answer(("band", detector, selection), compute).copy()
