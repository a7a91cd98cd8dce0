"""What a detector keeps at its working point: of the jets, and of their area on the map."""

from dataclasses import dataclass

import numpy as np

from jetlens.evaluation.roc import significance_improvement
from jetlens.index.binning import JETS, WEIGHT
from jetlens.index.map_index import MapIndex
from jetlens.index.members import fraction
from jetlens.index.scores import score_sums
from jetlens.measures.area.coverage import DEFAULT_CELLS, DEFAULT_CUT, area_roc
from jetlens.measures.curves import roc
from jetlens.measures.thresholds import (
    passing_sums,
    why_little_background,
    why_no_fpr,
    why_no_threshold,
    working_point_of,
)
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cells, Cut


@dataclass(frozen=True)
class Rates:
    """What one cut keeps of the selected jets: all above its `threshold`, and a `tied_share` of those on it.

    `fpr` and `tpr` are the shares of the background and the signal that pass, and `area_fpr` and `area_tpr`
    the shares of their area that stay covered. `efficiency`, `passing` and `unscored` (the jets with no
    score) count jets of every label. `reason` says why any of these is NaN.
    """

    unscored: int
    reason: str
    threshold: float = np.nan
    tied_share: float = np.nan
    fpr: float = np.nan
    tpr: float = np.nan
    sic: float = np.nan
    area_fpr: float = np.nan
    area_tpr: float = np.nan
    efficiency: float = np.nan
    passing: int = 0


def rates_at(
    index: MapIndex,
    detector: str,
    cut: Cut = DEFAULT_CUT,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
) -> Rates:
    """Set a detector's threshold on the selection's scope, and measure what it keeps of the selection."""
    key = ("rates", detector, cut, selection, cells)
    return index.answer(key, lambda: _measure(index, detector, cut, selection, cells))


def _measure(index: MapIndex, detector: str, cut: Cut, selection: Selection, cells: Cells) -> Rates:
    point, sums = working_point_of(index, detector, cut, selection), score_sums(index, detector, selection)
    unscored = int(sums[:, -1, JETS].sum())
    if np.isnan(point.threshold):
        return Rates(unscored, why_no_threshold(index, detector, cut, selection))
    passing, area = (
        passing_sums(index, detector, point, selection),
        area_roc(index, detector, selection, cells),
    )
    fpr, tpr, _ = fraction(passing[:, WEIGHT], sums[..., WEIGHT].sum(axis=1)).tolist()
    area_fpr, area_tpr = area.at(point)
    too_little = why_little_background(index, detector, cut, selection.scope)
    no_sic = too_little or ("" if fpr > 0 else "No background passes, so the SIC has no value.")
    return Rates(
        unscored,
        roc(index, detector, selection).reason or too_little or area.reason or no_sic,
        threshold=point.threshold,
        tied_share=point.tied_share,
        fpr=np.nan if why_no_fpr(index, detector, cut, selection.scope) else fpr,
        tpr=tpr,
        sic=np.nan if no_sic else float(significance_improvement(fpr, tpr)),
        area_fpr=area_fpr,
        area_tpr=area_tpr,
        efficiency=float(fraction(passing[:, WEIGHT].sum(), sums[..., WEIGHT].sum())),
        # Rounded up, so that the one jet on the threshold of a score with no ties is counted.
        passing=int(np.ceil(passing[:, JETS].sum().round(6))),
    )
