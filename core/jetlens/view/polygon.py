"""Point in polygon by the even-odd rule, with the boundary outside, as in GEOS and shapely.

A raster over the polygon settles most points with one look-up. Only those in a raster cell near an
edge are tested exactly, and only against the edges that reach their row of the raster.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jetlens.compiled import compiled
from jetlens.errors import JetlensError
from jetlens.store.columns import numbers

MAX_VERTICES = 100_000
_FARTHEST = 1e100
_SIDE = 512
_MARGIN = 3
_BLOCK, _STEP = 2048, 1 << 20
_OUTSIDE, _INSIDE, _NEAR_EDGE = 0, 1, 2


def checked_vertices(vertices: ArrayLike) -> np.ndarray:
    problem = f"A polygon must be at most {MAX_VERTICES:,} pairs (x, y) of finite numbers."
    try:
        points = np.array(vertices, float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise JetlensError(problem) from None
    if points.size == 0:
        return np.empty((0, 2))
    if points.shape[1:] != (2,) or len(points) > MAX_VERTICES or not (np.abs(points) < _FARTHEST).all():
        raise JetlensError(problem)
    return points


def read_polygon(path: Path) -> np.ndarray:
    """The (m, 2) vertices in a table of two columns, or in its columns x and y."""
    from jetlens.io.tables import read_table  # the readers are slow to import, and a lasso needs none

    table = read_table(path)
    named = {name.lower(): name for name in table.columns}
    chosen = [named["x"], named["y"]] if {"x", "y"} <= named.keys() else list(table.columns)
    if len(chosen) != 2 or len(table) < 3:
        raise JetlensError(f"{path}: a polygon is a table of two columns, x and y, with three rows or more.")
    return np.column_stack([numbers(table[name]) for name in chosen])


class Polygon:
    """A polygon that is ready to test millions of points."""

    def __init__(self, vertices: ArrayLike) -> None:
        points = checked_vertices(vertices)
        if len(points) < 3 or np.ptp(points, axis=0).min() < 1 / _FARTHEST:
            points = np.zeros((3, 2))
        self._ring = np.vstack([points, points[:1]])
        self._origin = points.min(axis=0)
        span = np.ptp(points, axis=0)
        self._scale = (_SIDE - 2 * _MARGIN) / np.where(span > 0, span, 1)
        self._raster, self._row_starts, self._row_edges = _rasterise(self._in_cells(self._ring))

    def _in_cells(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (points - self._origin) * self._scale + _MARGIN

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(x), bool)
        for start in range(0, len(x), _STEP):
            ends = np.array([start, min(start + _STEP, len(x))], np.int32)
            inside[self.places_in(x, y, ends, np.zeros(1, np.intp))] = True
        return inside

    def places_in(
        self, x: np.ndarray, y: np.ndarray, starts: np.ndarray, runs: np.ndarray, outside: bool = False
    ) -> np.ndarray:
        """The positions of the points inside, or `outside`, in some of the runs that begin at `starts`."""
        lookup = (self._origin, self._scale, self._raster, self._ring, self._row_starts, self._row_edges)
        x, y, starts = (_read_only(each) for each in (x, y, starts))
        return _places_in(x, y, starts, runs, outside, *lookup)

    def classify(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, 2, 2) boxes of (lowest, highest) corners: those wholly inside, and those undecided."""
        corners = np.clip(np.nan_to_num(self._in_cells(boxes)), 0, _SIDE - 1).astype(np.int64)
        state = _classify(self._raster, corners)
        return state == _INSIDE, state == _NEAR_EDGE


def _read_only(values: np.ndarray) -> np.ndarray:
    """So that Numba compiles for one type of array only."""
    values = values.view()
    values.flags.writeable = False
    return values


@compiled()
def _rasterise(ring: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The raster and, row by row, the edges near it. `ring` is in units of raster cells."""
    slack = 0.01  # far more than any rounding
    lowest = (np.minimum(ring[:-1, 1], ring[1:, 1]) - slack).astype(np.int64)
    highest = (np.maximum(ring[:-1, 1], ring[1:, 1]) + slack).astype(np.int64)
    starts = np.zeros(_SIDE + 1, np.int64)
    for edge in range(len(lowest)):
        starts[lowest[edge] + 1 : highest[edge] + 2] += 1
    starts = np.cumsum(starts)
    edges, filled = np.empty(starts[-1], np.int32), starts.copy()
    raster, crossings = np.zeros((_SIDE, _SIDE), np.uint8), np.zeros((_SIDE, _SIDE), np.uint8)
    for edge in range(len(lowest)):
        ax, ay, bx, by = ring[edge, 0], ring[edge, 1], ring[edge + 1, 0], ring[edge + 1, 1]
        for row in range(lowest[edge], highest[edge] + 1):
            edges[filled[row]] = edge
            filled[row] += 1
            enter, leave = ax, bx
            if ay != by:
                enter = ax + (bx - ax) * min(1.0, max(0.0, (row - slack - ay) / (by - ay)))
                leave = ax + (bx - ax) * min(1.0, max(0.0, (row + 1 + slack - ay) / (by - ay)))
            for column in range(int(min(enter, leave) - slack), int(max(enter, leave) + slack) + 1):
                raster[row, column] = _NEAR_EDGE
            if (ay > row + 0.5) != (by > row + 0.5):
                crossings[row, int(ax + (bx - ax) * (row + 0.5 - ay) / (by - ay))] ^= 1
    for row in range(_SIDE):
        inside = 0
        for column in range(_SIDE):
            inside ^= crossings[row, column]
            if raster[row, column] != _NEAR_EDGE:
                raster[row, column] = inside
    return raster, starts, edges


@compiled()
def _classify(raster: np.ndarray, corners: np.ndarray) -> np.ndarray:
    near_edge = np.zeros((_SIDE + 1, _SIDE + 1), np.int32)  # a summed-area table
    for row in range(_SIDE):
        in_row = 0
        for column in range(_SIDE):
            in_row += raster[row, column] == _NEAR_EDGE
            near_edge[row + 1, column + 1] = near_edge[row, column + 1] + in_row
    state = np.empty(len(corners), np.uint8)
    for i in range(len(corners)):
        x0, y0, x1, y1 = corners[i, 0, 0], corners[i, 0, 1], corners[i, 1, 0] + 1, corners[i, 1, 1] + 1
        crossed = near_edge[y1, x1] - near_edge[y0, x1] - near_edge[y1, x0] + near_edge[y0, x0]
        state[i] = _NEAR_EDGE if crossed else raster[y0, x0]
    return state


@compiled(inline="always")
def _cell(value: float, origin: float, scale: float) -> np.int32:
    position = (value - origin) * scale + _MARGIN
    position = position if position > 0 else 0.0  # NaN too
    return np.int32(position if position < _SIDE - 1 else _SIDE - 1.0)


@compiled()
def _places_in(
    x: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    runs: np.ndarray,
    outside: bool,
    origin: np.ndarray,
    scale: np.ndarray,
    raster: np.ndarray,
    ring: np.ndarray,
    row_starts: np.ndarray,
    row_edges: np.ndarray,
) -> np.ndarray:
    """Two loops over each block, so that the first compiles to vector instructions with no branches."""
    x0, y0, x_scale, y_scale = origin[0], origin[1], scale[0], scale[1]
    found, n = np.empty((starts[runs + 1] - starts[runs]).sum() + 1, np.int32), 0
    cells, flat = np.empty(_BLOCK, np.uint32), raster.ravel()
    for run in runs:
        for start in range(starts[run], starts[run + 1], _BLOCK):
            stop = min(start + _BLOCK, starts[run + 1])
            xs, ys = x[start:stop], y[start:stop]
            for i in range(len(xs)):
                cells[i] = _cell(ys[i], y0, y_scale) * _SIDE + _cell(xs[i], x0, x_scale)
            for i in range(len(xs)):
                state = flat[cells[i]]
                if state == _NEAR_EDGE:
                    row = cells[i] // _SIDE
                    first, last = row_starts[row], row_starts[row + 1]
                    state = np.uint8(
                        _exactly(np.float64(xs[i]), np.float64(ys[i]), ring, row_edges, first, last)
                    )
                found[np.uint64(n)] = start + i
                n += state != outside
    return found[:n].copy()


@compiled(inline="always")
def _exactly(px: float, py: float, ring: np.ndarray, edges: np.ndarray, first: int, last: int) -> bool:
    """Count the crossings of a ray to the right, among the edges of the point's row of the raster."""
    inside = False
    for slot in range(first, last):
        edge = edges[slot]
        ax, ay, bx, by = ring[edge, 0], ring[edge, 1], ring[edge + 1, 0], ring[edge + 1, 1]
        if py < min(ay, by) or py > max(ay, by) or px > max(ax, bx):
            continue
        left, right = (ax - px) * (by - py), (ay - py) * (bx - px)
        side = left - right
        if abs(side) <= 1e-15 * (abs(left) + abs(right)):
            side = _exact_cross(ax, ay, bx, by, px, py)
        if side == 0 and px >= min(ax, bx):
            return False
        inside ^= ((ay > py) != (by > py)) and ((side > 0) == (by > ay))
    return inside


@compiled()
def _exact_cross(ax: float, ay: float, bx: float, by: float, px: float, py: float) -> float:
    """A number with the sign of (a - p) x (b - p), for when rounding could change that."""
    parts, n = np.zeros(12), 0  # the sum so far, as doubles that do not overlap, smallest first
    for u, v in ((ax, by), (-ax, py), (-px, by), (-ay, bx), (ay, px), (py, bx)):
        for term in _exact_product(u, v):
            for i in range(n):  # Knuth's error-free addition
                total = term + parts[i]
                share = total - term
                parts[i], term = (term - (total - share)) + (parts[i] - share), total
            parts[n], n = term, n + 1
    while n > 1 and parts[n - 1] == 0:
        n -= 1
    return parts[n - 1]


@compiled()
def _exact_product(u: float, v: float) -> tuple[float, float]:
    """u * v and what rounding took from it, by Dekker's splitting."""
    u_high, v_high = u * (2**27 + 1), v * (2**27 + 1)
    u_high, v_high = u_high - (u_high - u), v_high - (v_high - v)
    u_low, v_low = u - u_high, v - v_high
    return u * v, ((u_high * v_high - u * v) + u_high * v_low + u_low * v_high) + u_low * v_low
