"""Finding the few jets that lie far from all the others on a map.

A grid that stretched to reach them would put every other jet in one cell, and a curve of one cell is
either perfect or useless by chance.
"""

import numpy as np

from jetlens.embedding.geometry import Geometry, Poincare

# Among fewer points there is no telling the bulk from the rest.
_FEWEST_POINTS = 20
# The outermost tenth is searched for an empty stretch, after which the distance is this many times larger.
_GAP = 3
# This many times the distance that holds three quarters of the points is far even with no empty stretch.
_FAR = 100
_NAMED = 3


def far_outliers(points: np.ndarray, geometry: Geometry) -> np.ndarray:
    """A mask of the points that are far from the rest. It does not depend on the points' order.

    A long tail is no outlier. A point is one if it is at least three times as far from the middle of the
    map as all those inside it, which are nine in ten or more, or a hundred times as far as three in four.

    >>> from jetlens.embedding.geometry import Euclidean
    >>> points = np.column_stack([[*range(30), 500], np.zeros(31)])
    >>> np.flatnonzero(far_outliers(points, Euclidean()))
    array([30])
    """
    distances = _from_the_middle(points, geometry)
    # Points at the very middle, such as a placeholder that many share, say nothing about the map's scale.
    known = distances[distances > 0]
    if len(known) < _FEWEST_POINTS:
        return np.zeros(len(points), bool)
    quarter, tenth = len(known) // 4, len(known) // 10
    outer = np.sort(np.partition(known, -quarter - 1)[-quarter - 1 :]).astype(float)
    last = outer[-tenth - 1 :]
    before_gaps = last[:-1][last[1:] / _GAP > last[:-1]]
    return distances > before_gaps.min(initial=_FAR * outer[0])


def describe_outliers(points: np.ndarray, far: np.ndarray, rows: np.ndarray | None = None) -> str:
    """A sentence that names the outliers, or "" if there are none. `rows` are the points' row numbers."""
    places = np.flatnonzero(far)
    if not len(places):
        return ""
    numbers = places if rows is None else rows[places]
    named = [
        f"row {numbers[i]} at ({', '.join(f'{value:.7g}' for value in points[places[i]])})"
        for i in np.argsort(numbers)[:_NAMED]
    ]
    others = f" and {len(places) - _NAMED:,} more" if len(places) > _NAMED else ""
    return (
        f"The area measures leave out {len(places):,} of {len(points):,} jets as outliers, far from the rest "
        f"of the map: {', '.join(named)}{others}."
    )


def _from_the_middle(points: np.ndarray, geometry: Geometry) -> np.ndarray:
    """The half-width of the grid that would just reach each point, or NaN for one that is on no map."""
    if isinstance(geometry, Poincare):
        radius = np.hypot(*points.T, dtype=float)
        return np.arctanh(np.where(radius < 1, radius, np.nan))
    finite = np.logical_and.reduce([np.isfinite(values) for values in points.T])
    if not finite.any():
        return np.full(len(points), np.nan)
    offsets = [np.abs(values - np.float64(np.median(values[finite]))) for values in points.T]
    return np.where(finite, np.maximum.reduce(offsets), np.nan)
