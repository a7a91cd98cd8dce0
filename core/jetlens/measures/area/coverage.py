"""The part of the map that a detector covers: its area-adjusted ROC curve and its working point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.evaluation.area import AreaRoc, area_curve
from jetlens.evaluation.grids import BoxGrid, Grid
from jetlens.evaluation.roc import significance_improvement
from jetlens.index.binning import JETS, WEIGHT
from jetlens.index.cells import cell_counts, cell_index, deciding_scores
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.members import fraction, resolve
from jetlens.measures.curves import NO_JETS, passing_sums, roc, score_sums, threshold, why_no_threshold
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cells, Centre, Cut, Viewport, to_view
from jetlens.view.validation import one_of

DEFAULT_CELLS = Cells()
DEFAULT_CUT = Cut()
_DISK_PIXELS = 560


def area_roc(
    index: MapIndex, detector: str, selection: Selection = EVERYTHING, cells: Cells = DEFAULT_CELLS
) -> AreaRoc:
    """The exact area-adjusted ROC curve of the selected jets, on the grid of the whole atlas."""

    def compute() -> AreaRoc:
        counts = cell_counts(index, selection, cells)
        deciding = deciding_scores(index, detector, selection, cells)
        curve = area_curve(counts, deciding, cell_index(index, cells).grid, cells.min_count)
        return curve if len(resolve(index, selection)) else replace(curve, reason=NO_JETS)

    return index.answer(("area roc", detector, selection, cells), compute)


@dataclass(frozen=True)
class WorkingPoint:
    """What one threshold keeps of the selected jets.

    `fpr` and `tpr` are the shares of the background and the signal that pass, and `area_fpr` and `area_tpr`
    the shares of their area that stay covered. `efficiency`, `passing` and `unscored` (the jets with no
    score) count jets of every label. `reason` says why any of these is NaN.
    """

    threshold: float
    fpr: float
    tpr: float
    sic: float
    area_fpr: float
    area_tpr: float
    efficiency: float
    passing: int
    unscored: int
    reason: str


def working_point(
    index: MapIndex,
    detector: str,
    cut: Cut = DEFAULT_CUT,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
) -> WorkingPoint:
    """Set a detector's threshold on the selection's scope, and measure what it keeps of the selection."""
    key = ("working point", detector, cut, selection, cells)
    return index.answer(key, lambda: _working_point(index, detector, cut, selection, cells))


def _working_point(
    index: MapIndex, detector: str, cut: Cut, selection: Selection, cells: Cells
) -> WorkingPoint:
    score, sums = threshold(index, detector, cut, selection), score_sums(index, detector, selection)
    unscored = int(sums[:, -1, JETS].sum())
    if np.isnan(score):
        return WorkingPoint(
            score, score, score, score, score, score, score, 0, unscored, why_no_threshold(cut)
        )
    passing = passing_sums(index, detector, score, selection)
    fpr, tpr, _ = fraction(passing[:, WEIGHT], sums[..., WEIGHT].sum(axis=1)).tolist()
    area = area_roc(index, detector, selection, cells)
    reason = roc(index, detector, selection).reason or area.reason
    return WorkingPoint(
        score,
        fpr,
        tpr,
        float(significance_improvement(fpr, tpr)),
        *area.at(score),
        efficiency=float(fraction(passing[:, WEIGHT].sum(), sums[..., WEIGHT].sum())),
        passing=int(passing[:, JETS].sum()),
        unscored=unscored,
        reason=reason or ("" if fpr > 0 else "No background passes, so the SIC has no value."),
    )


@dataclass(frozen=True, eq=False)
class Coverage:
    """The part of the map that a detector covers at one threshold.

    `cells` are the cells that hold any jet. For each of them, `background`, `signal` and `unlabelled` say
    whether more than the minimum count of such jets pass in it.
    """

    grid: Grid
    cells: np.ndarray
    background: np.ndarray
    signal: np.ndarray
    unlabelled: np.ndarray
    _index: MapIndex

    @property
    def any(self) -> np.ndarray:
        return self.background | self.signal | self.unlabelled

    def _covered(self, which: str) -> np.ndarray:
        one_of(which, (*CLASSES, "any"), "class")
        return getattr(self, which)

    def polygons(self, which: str = "signal", centre: Centre = None) -> np.ndarray:
        """The corners of each covered cell, with the shape (cells, vertices, 2)."""
        return to_view(self.grid.polygons(self.cells[self._covered(which)]), centre)

    def outline(self, which: str = "signal", centre: Centre = None) -> np.ndarray:
        """The edge of the covered area, as (points, 2) with NaN between its strokes."""
        strokes = to_view(self.grid.outline(self.cells[self._covered(which)]), centre)
        return np.pad(strokes, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)

    def image(self, which: str, viewport: Viewport) -> np.ndarray:
        """Whether the middle of each pixel is covered, with the shape (height, width)."""
        return _paint(self._index, self.grid, self._covered(which), viewport, False)


def _paint(index: MapIndex, grid: Grid, per_cell: np.ndarray, viewport: Viewport, empty: float) -> np.ndarray:
    """An image of one value per occupied cell."""

    def cell_of_each_pixel() -> np.ndarray:
        lookup = cell_index(index, grid)
        with np.errstate(divide="ignore", invalid="ignore"):
            located = lookup.grid.locate(viewport.pixel_centres())
        found = np.searchsorted(lookup.cells, located)
        return np.where(np.append(lookup.cells, -2)[found] == located, found, -1).astype(np.int32)

    pixels = index.answer(("pixels", grid, viewport), cell_of_each_pixel)
    return np.append(per_cell, empty).take(pixels).reshape(viewport.height, viewport.width)


def cell_image(
    index: MapIndex, grid: Grid, cells: np.ndarray, values: np.ndarray
) -> tuple[Viewport, np.ndarray]:
    """The grid as an image of some cells' values, with NaN elsewhere. In the plane a pixel is a cell."""
    lookup = cell_index(index, grid)
    if isinstance(lookup.grid, BoxGrid):
        x0, x1, y0, y1 = lookup.grid.extent
        viewport = Viewport(x0, x1, y0, y1, grid.bins, grid.bins)
    else:
        viewport = Viewport(-1, 1, -1, 1, _DISK_PIXELS, _DISK_PIXELS)
    per_cell = np.full(len(lookup.cells), np.nan)
    per_cell[np.searchsorted(lookup.cells, cells)] = values
    return viewport, _paint(index, grid, per_cell, viewport, np.nan)


def coverage(
    index: MapIndex,
    detector: str,
    cut: Cut = DEFAULT_CUT,
    selection: Selection = EVERYTHING,
    cells: Cells = DEFAULT_CELLS,
) -> Coverage:
    """The cells in which enough of the selected jets pass a detector's cut."""
    lookup = cell_index(index, cells)
    covered = deciding_scores(index, detector, selection, cells) >= threshold(index, detector, cut, selection)
    background, signal, unlabelled = covered
    return Coverage(lookup.grid, lookup.cells, background, signal, unlabelled, index)


def curves_table(
    index: MapIndex, detectors: Sequence[str], selection: Selection = EVERYTHING, cells: Cells = DEFAULT_CELLS
) -> pd.DataFrame:
    """Every point of both curves of each detector, and of the random score's area-adjusted curve."""
    parts = []
    for detector in detectors:
        curves = {
            "roc": roc(index, detector, selection),
            "area_roc": area_roc(index, detector, selection, cells),
        }
        parts += [(detector, kind, curve.thresholds, curve.fpr, curve.tpr) for kind, curve in curves.items()]
    if detectors:
        baseline = area_roc(index, detectors[0], selection, cells).baseline
        parts.append(
            ("random score", "area_baseline", np.full_like(baseline.fpr, np.nan), baseline.fpr, baseline.tpr)
        )
    columns = ["detector", "curve", "threshold", "fpr", "tpr"]
    tables = [pd.DataFrame(dict(zip(columns, part, strict=True))) for part in parts]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
