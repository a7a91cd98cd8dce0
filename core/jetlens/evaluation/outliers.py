"""Finding the few jets that lie far from all the others on a map.

A grid that stretched to reach them would put every other jet in one cell, and a curve of one cell is
either perfect or useless by chance.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jetlens.embedding.geometry import Geometry, Poincare

# Among fewer points there is no telling the bulk from the rest.
_FEWEST_POINTS = 20
# The outermost tenth is searched for an empty stretch, after which the distance is this many times larger.
_GAP = 3
# This many times the distance that holds three quarters of the points is far even with no empty stretch.
_FAR = 100
NAMED = 3
_STEP = 1 << 17

Zeros = Callable[[int, Any], np.ndarray]


def far_outliers(points: np.ndarray, geometry: Geometry) -> np.ndarray:
    """A mask of the points that are far from the rest. It does not depend on the points' order.

    A long tail is no outlier. A point is one if it is at least three times as far from the middle of the
    map as all those inside it, which are nine in ten or more, or a hundred times as far as three in four.

    >>> from jetlens.embedding.geometry import Euclidean
    >>> points = np.column_stack([[*range(30), 500], np.zeros(31)])
    >>> np.flatnonzero(far_outliers(points, Euclidean()))
    array([30])
    """
    distances, limit = outlier_distances(list(points.T), geometry)
    return distances > limit


def outlier_distances(
    axes: Sequence[np.ndarray], geometry: Geometry, zeros: Zeros = np.zeros
) -> tuple[np.ndarray, float]:
    """Each point's distance from the middle, or NaN if it is on no map, and the distance that is far.

    Every large array comes from `zeros`, which may keep it on disk.
    """
    distances = _from_the_middle(axes, geometry, zeros)
    # Points at the very middle, such as a placeholder that many share, say nothing about the map's scale.
    known = _packed(distances, lambda part: distances[part] > 0, zeros)
    if len(known) < _FEWEST_POINTS:
        return distances, np.inf
    quarter, tenth = len(known) // 4, len(known) // 10
    known.partition(-quarter - 1)
    outer = known[-quarter - 1 :]
    outer.sort()
    limit = _FAR * outer[0]
    for start in range(quarter - tenth, quarter, _STEP):
        run = outer[start : start + _STEP + 1]
        limit = run[:-1][run[1:] / _GAP > run[:-1]].min(initial=limit)
    return distances, float(limit)


def describe_outliers(rows: np.ndarray, points: np.ndarray, n_far: int, n: int) -> str:
    """A sentence on the outliers among `n` points, or "" if there are none. It names the first `rows`."""
    if not n_far:
        return ""
    named = [
        f"row {rows[i]} at ({', '.join(f'{value:.7g}' for value in points[i])})"
        for i in np.argsort(rows)[:NAMED]
    ]
    others = f" and {n_far - NAMED:,} more" if n_far > NAMED else ""
    return (
        f"The area measures leave out {n_far:,} of {n:,} jets as outliers, far from the rest "
        f"of the map: {', '.join(named)}{others}."
    )


def _from_the_middle(axes: Sequence[np.ndarray], geometry: Geometry, zeros: Zeros) -> np.ndarray:
    """The half-width of the grid that would just reach each point, or NaN for one that is on no map."""

    def finite(part: slice) -> np.ndarray:
        return np.logical_and.reduce([np.isfinite(values[part]) for values in axes])

    def median(values: np.ndarray) -> np.float64:
        known = _packed(values, finite, zeros)
        return np.float64(np.median(known, overwrite_input=True) if len(known) else np.nan)

    distances = zeros(len(axes[0]), float)
    middle = [] if isinstance(geometry, Poincare) else list(map(median, axes))
    for part in _parts(len(distances)):
        if middle:
            offsets = [np.abs(values[part] - centre) for values, centre in zip(axes, middle, strict=True)]
            distances[part] = np.where(finite(part), np.maximum.reduce(offsets), np.nan)
        else:
            radius = np.hypot(axes[0][part], axes[1][part], dtype=float)
            distances[part] = np.arctanh(np.where(radius < 1, radius, np.nan))
    return distances


def _packed(values: np.ndarray, chosen: Callable[[slice], np.ndarray], zeros: Zeros) -> np.ndarray:
    """A copy of the chosen values."""
    packed, n = zeros(len(values), values.dtype), 0
    for part in _parts(len(values)):
        kept = values[part][chosen(part)]
        packed[n : n + len(kept)] = kept
        n += len(kept)
    return packed[:n]


def _parts(n: int) -> list[slice]:
    return [slice(start, start + _STEP) for start in range(0, n, _STEP)]
