"""How well an ordinary ROC curve is known: its band, and the errors of its AUC and its best SIC."""

import numpy as np
import pandas as pd

from jetlens.evaluation import paired
from jetlens.evaluation.pulls import standard_errors
from jetlens.evaluation.roc import falling_order, roc_of
from jetlens.index.map_index import MapIndex
from jetlens.measures.curves import roc
from jetlens.measures.drawn import drawn, drawn_scores
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR
from jetlens.view.selection import Selection
from jetlens.view.settings import CONFIDENCE


def merit_errors(index: MapIndex, detector: str, selection: Selection) -> tuple[float, ...]:
    """Half the widths of the intervals of the AUC and the maximum SIC, from the pulls that `compare` uses."""

    def compute() -> tuple[float, ...]:
        if roc(index, detector, selection).reason:
            return np.nan, np.nan
        found = drawn(index, selection, selection)
        scores, jets = drawn_scores(index, detector, found), found.jets
        order = falling_order(scores)
        curve = roc_of(scores, jets.signal, jets.weights, order)
        # The values are those of all the jets, which vary less than a drawn share of them.
        scale = standard_errors(CONFIDENCE) * np.sqrt(found.shares)[jets.signal.astype(np.intp)]
        estimates = (
            paired.auc_estimate(scores, jets, curve, order),
            paired.max_sic_estimate(scores, jets, curve),
        )
        return tuple(jets.error(scale * pulls) for _, pulls in estimates)

    return index.answer(("merit errors", detector, selection), compute)


def roc_band(index: MapIndex, detector: str, selection: Selection) -> pd.DataFrame:
    """`jetlens.roc_band` for the selected jets, which must hold both signal and background."""

    def compute() -> pd.DataFrame:
        found = drawn(index, selection, selection)
        scores, jets = drawn_scores(index, detector, found), found.jets
        return paired.roc_band(
            scores, jets.signal, jets.weights, events=jets.events, flat_in=jets.flat_in, confidence=CONFIDENCE
        )

    return index.answer(("band", detector, selection), compute).copy()


def band_table(resolved: ResolvedView) -> pd.DataFrame:
    """Points of each chosen detector's ROC curve for the selected jets, each with its interval."""
    index, jets, columns = resolved.index, resolved.selection, ["detector", "fpr", "tpr", "low", "high"]
    reason = roc(index, resolved.detectors[0], jets).reason if resolved.detectors else NO_DETECTOR
    table = pd.DataFrame(columns=columns)
    if not reason:
        bands = {name: roc_band(index, name, jets) for name in resolved.detectors}
        reason = next(filter(None, (band.attrs["reason"] for band in bands.values())), "")
        table = pd.concat(bands, names=["detector"]).reset_index()[columns]
    table = resolved.described(table, jets, reason)
    table.attrs["working_point"] = ""
    return table
