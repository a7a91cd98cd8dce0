"""The part of the map that a detector covers: its area-adjusted ROC curve, and its cells at one cut."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from jetlens.evaluation.area import AreaRoc, area_curve
from jetlens.evaluation.grids import BoxGrid, Grid
from jetlens.evaluation.working_point import WorkingPoint
from jetlens.index.cells import cell_counts, cell_index, deciding_scores, deciding_ties
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.members import resolve
from jetlens.measures.curves import NO_JETS, roc
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR, working_point_of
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
        ties = deciding_ties(index, detector, selection, cells)
        curve = area_curve(counts, deciding, cell_index(index, cells).grid, cells.min_count, ties)
        return curve if len(resolve(index, selection)) else replace(curve, reason=NO_JETS)

    return index.answer(("area roc", detector, selection, cells), compute)


def cell_chances(index: MapIndex, detector: str, cut: Cut, selection: Selection, cells: Cells) -> np.ndarray:
    """The chance that each class (rows) covers each cell (columns). It is 0 or 1 but for tied jets."""
    deciding = deciding_scores(index, detector, selection, cells)
    ties = deciding_ties(index, detector, selection, cells)
    return chances_at(working_point_of(index, detector, cut, selection), deciding, ties, cells.min_count)


def chances_at(point: WorkingPoint, deciding: np.ndarray, ties: np.ndarray, min_count: int) -> np.ndarray:
    """The same from the cells' deciding scores, and the jets that lie above and on those."""
    chances, on_the_cut = (deciding > point.threshold).astype(float), deciding == point.threshold
    above, tied = ties[on_the_cut].T
    chances[on_the_cut] = chance_to_cover(above, tied, point.tied_share, min_count)
    return chances


def chance_to_cover(
    sure: np.ndarray, tied: np.ndarray, share: float | np.ndarray, min_count: int
) -> np.ndarray:
    """For cells in which some jets are `sure` to pass, and each `tied` one passes with the chance `share`."""
    return bdtrc(np.clip(min_count - sure, -1, tied), tied, share)


@dataclass(frozen=True, eq=False)
class Coverage:
    """The part of the map that a detector covers at one threshold.

    `cells` are the cells that hold any jet. For each of them, `background`, `signal` and `unlabelled` say
    whether more than the minimum count of such jets pass in it. Where that hangs on which of the tied jets
    pass, a cell is covered if it is at least as likely as not.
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
    background, signal, unlabelled = cell_chances(index, detector, cut, selection, cells) >= 0.5
    return Coverage(lookup.grid, lookup.cells, background, signal, unlabelled, index)


def curve_points(resolved: ResolvedView, jets: Selection) -> pd.DataFrame:
    """Every point of both curves of each chosen detector, and of the random score's area-adjusted curve."""
    index, parts, reason = resolved.index, [], NO_DETECTOR
    for name in resolved.detectors:
        ordinary, by_area = roc(index, name, jets), area_roc(index, name, jets, resolved.cells)
        parts.append((name, "roc", ordinary.thresholds, ordinary.fpr, ordinary.tpr))
        parts.append((name, "area_roc", by_area.thresholds, by_area.fpr, by_area.tpr))
    if parts:
        random, reason = by_area.baseline, ordinary.reason
        parts.append(
            ("random score", "area_baseline", np.full_like(random.fpr, np.nan), random.fpr, random.tpr)
        )
    columns = ["detector", "curve", "threshold", "fpr", "tpr"]
    tables = [pd.DataFrame(dict(zip(columns, part, strict=True))) for part in parts]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
    return resolved.described(table, jets, reason, by_area=True)
