"""Cells of equal area, or volume, in each geometry. A cell is a number; -1 is outside the grid."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from jetlens.embedding.geometry import Geometry, Poincare
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.evaluation.outliers import describe_outliers, far_outliers

MAX_BINS = 4096
_ARC_POINTS = 9


@dataclass(frozen=True)
class BoxGrid:
    """The cells of `numpy.histogramdd`: each holds its lower edges, and the last its upper edge too."""

    extent: tuple[float, ...]
    bins: int
    note: str = field(default="", compare=False)

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array(
            [np.linspace(low, high, self.bins + 1) for low, high in np.reshape(self.extent, (-1, 2))]
        )

    @property
    def cell_size(self) -> float:
        """The side of a square, or cube, as large as one cell."""
        return float(np.prod(self.edges[:, 1] - self.edges[:, 0]) ** (1 / len(self.edges)))

    def describe(self) -> str:
        return f"{' x '.join([str(self.bins)] * len(self.edges))} cells, {self.cell_size:.3g} wide"

    def locate(self, points: np.ndarray) -> np.ndarray:
        cells, inside = np.zeros(len(points), np.int64), np.ones(len(points), bool)
        for values, edges in zip(points.T, self.edges, strict=True):
            inside &= (values >= edges[0]) & (values <= edges[-1])
            cells = cells * self.bins + np.searchsorted(edges[1:-1], values, side="right")
        return np.where(inside, cells, -1)

    def polygons(self, cells: np.ndarray) -> np.ndarray:
        """(cells, 4, 2) corners, anticlockwise."""
        column, row = np.divmod(cells[:, None], self.bins)
        x, y = self.edges
        return np.stack([x[column + np.array([0, 1, 1, 0])], y[row + np.array([0, 0, 1, 1])]], axis=-1)

    def outline(self, cells: np.ndarray) -> np.ndarray:
        """(strokes, 2, 2): the sides that part these cells from the others."""
        filled = np.zeros((self.bins + 2, self.bins + 2), bool)
        filled[cells // self.bins + 1, cells % self.bins + 1] = True
        x, y = self.edges
        i, j = np.nonzero(np.diff(filled, axis=0)[:, 1:-1])
        upright = np.column_stack([x[i], y[j], x[i], y[j + 1]])
        i, j = np.nonzero(np.diff(filled, axis=1)[1:-1])
        level = np.column_stack([x[i], y[j], x[i + 1], y[j]])
        return np.concatenate([upright, level]).reshape(-1, 2, 2)

    def neighbours(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of positions in `cells`, which rise, whose cells share a side."""
        above = np.where((cells + 1) % self.bins, cells + 1, -1)
        return _pairs(cells, above, cells + self.bins)


@dataclass(frozen=True)
class DiskGrid:
    """Rings of the Poincaré disk, cut into sectors of exactly equal hyperbolic area.

    At curvature -1 a circle of geodesic radius rho encloses 4 pi sinh^2(rho / 2), which is
    4 pi r^2 / (1 - r^2) at radius r on screen. Rings are about one cell wide, and each is moved to
    the nearest radius that encloses a whole number of cells.
    """

    radius: float
    bins: int
    scale: float = 1.0
    note: str = field(default="", compare=False)

    @property
    def _side(self) -> float:
        return 4 * float(np.arctanh(self.radius)) / self.bins

    @property
    def cell_size(self) -> float:
        """The square root of a cell's area, in the units of the geometry's distance."""
        return self._side / self.scale

    def describe(self) -> str:
        return f"{len(self.first_cells) - 1} rings of equal cells, {self.cell_size:.3g} wide"

    @cached_property
    def first_cells(self) -> np.ndarray:
        """The number of cells within each ring's inner circle, and last within the whole grid."""
        rho = self._side * np.arange((self.bins + 1) // 2 + 1)
        enclosed = 4 * np.pi * np.sinh(rho / 2) ** 2 / self._side**2
        return np.append(np.round(enclosed[:-1]), np.floor(enclosed[-1]) + 1).astype(np.int64)

    @cached_property
    def radii(self) -> np.ndarray:
        area = self.first_cells * self._side**2 / (4 * np.pi)
        return np.sqrt(area / (1 + area))

    def locate(self, points: np.ndarray) -> np.ndarray:
        x, y = np.asarray(points, float).T
        radius = np.hypot(x, y)
        inside = (radius <= max(self.radii[-1], self.radius)) & (radius < 1)
        ring = np.searchsorted(self.radii[1:-1], radius, side="right")
        sectors = np.diff(self.first_cells)[ring]
        turns = np.where(inside, np.arctan2(y, x) / (2 * np.pi) + 0.5, 0)
        sector = np.minimum((turns * sectors).astype(np.int64), sectors - 1)
        return np.where(inside, self.first_cells[ring] + sector, -1)

    def _spans(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's ring, and where it starts and stops in turns from the negative x axis."""
        ring = np.searchsorted(self.first_cells, cells, side="right") - 1
        sector, sectors = cells - self.first_cells[ring], np.diff(self.first_cells)[ring]
        return ring, sector / sectors, (sector + 1) / sectors

    def polygons(self, cells: np.ndarray) -> np.ndarray:
        """(cells, vertices, 2): the outer arc, then the inner arc back."""
        ring, start, stop = self._spans(cells)
        turns = np.linspace(start, stop, _ARC_POINTS, axis=1)
        outer, inner = self.radii[ring + 1, None], self.radii[ring, None]
        return np.concatenate([_polar(outer, turns), _polar(inner, turns[:, ::-1])], axis=1)

    def outline(self, cells: np.ndarray) -> np.ndarray:
        """(strokes, 2, 2): the sides that part these cells from the others."""
        ring, start, stop = self._spans(cells)
        # Within a ring, and on a circle between two rings, a cell toggles "inside" at both its ends.
        circle, turns = _odd(np.tile(ring, 2), np.append(start, stop % 1))
        spokes = _polar(self.radii[circle[:, None] + np.array([0, 1])], turns[:, None])
        circle, turns = _odd(np.concatenate([ring, ring + 1] * 2), np.concatenate([start, start, stop, stop]))
        strokes = [spokes]
        for index, begin, end in zip(circle[::2], turns[::2], turns[1::2], strict=True):
            if index > 0:
                # Enough chords that none strays from the arc by over 1% of the ring's thickness.
                radius, thickness = self.radii[index], self.radii[index] - self.radii[index - 1]
                per_turn = min(2 * np.pi * (radius / (0.08 * thickness)) ** 0.5, 2000)
                arc = _polar(radius, np.linspace(begin, end, 2 + int(per_turn * (end - begin))))
                strokes.append(np.stack([arc[:-1], arc[1:]], axis=1))
        return np.concatenate(strokes)

    def neighbours(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of positions in `cells`, which rise, whose cells share a side."""
        ring, start, stop = self._spans(cells)
        first, sectors = self.first_cells, np.diff(self.first_cells)
        following = first[ring] + (cells - first[ring] + 1) % sectors[ring]
        # Sectors narrow outwards, so a cell touches at most two of the ring inside it.
        inner = np.maximum(ring - 1, 0)
        touched = np.floor(start * sectors[inner] + 1e-9), np.ceil(stop * sectors[inner] - 1e-9) - 1
        return _pairs(cells, following, *(first[inner] + sector.astype(np.int64) for sector in touched))


def _pairs(cells: np.ndarray, *wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    others = np.concatenate(wanted)
    found = np.flatnonzero(np.isin(others, cells))
    return found % max(1, len(cells)), np.searchsorted(cells, others[found])


def _polar(radius: np.ndarray, turns: np.ndarray) -> np.ndarray:
    angle = 2 * np.pi * (turns % 1 - 0.5)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def _odd(circles: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (circle, turns) pairs that occur an odd number of times, in order."""
    pairs, times = np.unique(circles + 1j * turns, return_counts=True)
    return pairs.real[times % 2 == 1].astype(int), pairs.imag[times % 2 == 1]


Grid = BoxGrid | DiskGrid


def grid_for(
    points: np.ndarray,
    geometry: Geometry,
    bins: int,
    extent: Sequence[float] | None = None,
    *,
    rows: np.ndarray | None = None,
) -> Grid:
    """A grid that is `bins` cells across.

    With no extent, it is the smallest square, cube or disk around the points, less any far outliers. A
    warning and the grid's `note` name those, by `rows` if the points are not in the order of their rows.
    """
    dim, disk = points.shape[1], isinstance(geometry, Poincare)
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= MAX_BINS:
        raise JetlensError(f"bins must be a whole number from 1 to {MAX_BINS}, not {bins}.")
    if disk and (dim != 2 or extent is not None):
        raise JetlensError("Cells in the disk need points in two dimensions, and take no extent.")
    note = ""
    far = far_outliers(points, geometry) if extent is None else np.zeros(len(points), bool)
    if far.any():
        named = np.flatnonzero(far) if rows is None else rows[far]
        note = describe_outliers(named, points[far], len(named), len(points))
        note += "" if disk else " Give an extent to choose the grid."
        warnings.warn(note, JetlensWarning, stacklevel=3)
        points = points[~far]
    if isinstance(geometry, Poincare):
        radius = np.hypot(*points.T, dtype=float)
        largest = radius.max(initial=0, where=radius < 1)
        return DiskGrid(float(np.clip(largest or 0.5, 1e-6, 1 - 1e-9)), int(bins), geometry.scale, note)
    ends = _enclosing_box(points) if extent is None else np.asarray(extent, float).ravel()
    if len(ends) != 2 * dim or not np.isfinite(ends).all() or not (ends[::2] < ends[1::2]).all():
        raise JetlensError(f"extent must be {dim} pairs of finite (low, high), such as (x0, x1, y0, y1).")
    return BoxGrid(tuple(ends.tolist()), int(bins), note)


def _enclosing_box(points: np.ndarray) -> np.ndarray:
    finite = np.logical_and.reduce([np.isfinite(values) for values in points.T])
    if not finite.any():
        return np.tile([-0.5, 0.5], points.shape[1])
    low = np.array([values.min(initial=np.inf, where=finite) for values in points.T], float)
    high = np.array([values.max(initial=-np.inf, where=finite) for values in points.T], float)
    margin = (((high - low).max() or max(1.0, np.abs(high).max())) - (high - low)) / 2
    return np.column_stack([low - margin, high + margin]).ravel()
