"""The spaces that jets are embedded in. Distances in them are in the same units as the EMD."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from jetlens.arrays import as_floats
from jetlens.errors import JetlensError

MAX_HALF_RADIUS = 7.0  # tanh stays below 1 in float32
TINY = 1e-12


@dataclass(frozen=True)
class Euclidean:
    """The geometry of a flat map, in which distances are straight lines. It may have any dimension.

    >>> float(Euclidean().distance([0, 0], [3, 4]))
    5.0
    """

    name: ClassVar[str] = "euclidean"

    def distance(self, p: ArrayLike, q: ArrayLike) -> np.ndarray:
        """The distance from each row of `p` to the same row of `q`.

        p, q   Points, with their coordinates along the last axis. They broadcast as NumPy's arrays do.

        Returns a distance for each row. A point with a missing coordinate gives NaN.

        >>> Euclidean().distance([[3, 4], [0, 1]], [0, 0]).tolist()
        [5.0, 1.0]
        """
        return np.linalg.norm(_points(p) - _points(q), axis=-1)

    def to_dict(self) -> dict[str, Any]:
        """The geometry as a model's card or an atlas's manifest stores it.

        Returns a dictionary of plain values.

        >>> Euclidean().to_dict()
        {'name': 'euclidean'}
        """
        return {"name": self.name}


@dataclass(frozen=True)
class Poincare:
    """The geometry of the Poincaré disk, a curved map that has ever more room towards its rim.

    scale   Sets the curvature, which is -scale^2. A trained map has learned its own.

    Points lie inside the unit disk, or the unit ball in more dimensions. The distance is Eq. 4.4 of
    arXiv:2208.05484, in a form that stays accurate for close points:

    d = 2 asinh(|p - q| / sqrt((1 - |p|^2)(1 - |q|^2))) / scale.

    >>> round(float(Poincare().distance([0, 0], [0.5, 0])), 6)  # ln 3
    1.098612
    """

    name: ClassVar[str] = "poincare"
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.scale < np.inf:
            raise JetlensError(f"The disk's scale must be a positive number, not {self.scale}.")

    def distance(self, p: ArrayLike, q: ArrayLike) -> np.ndarray:
        """The distance from each row of `p` to the same row of `q`.

        p, q   Points, with their coordinates along the last axis. They broadcast as NumPy's arrays do.

        Returns a distance for each row. A point with a missing coordinate gives NaN.

        >>> Poincare().distance([[0.5, 0], [0.8, 0]], [0, 0]).round(3).tolist()  # ln 3 and ln 9
        [1.099, 2.197]
        """
        p, q = _points(p), _points(q)
        room = (1 - (p * p).sum(axis=-1)) * (1 - (q * q).sum(axis=-1))
        return 2 * np.arcsinh(np.linalg.norm(p - q, axis=-1) / np.sqrt(room)) / self.scale

    def recentre(self, points: ArrayLike, centre: ArrayLike) -> np.ndarray:
        """Slide the points so that `centre` comes to the middle of the disk. No distance changes.

        points   The points, one in each row.
        centre   One point. Recentring on `-centre` slides the points back.

        Returns the moved points.

        >>> Poincare().recentre([[0.5, 0], [0, 0]], [0.5, 0]).tolist()
        [[0.0, 0.0], [-0.5, 0.0]]
        """
        x, a = _points(points), -_points(centre)
        ax, xx, aa = (x * a).sum(axis=-1, keepdims=True), (x * x).sum(axis=-1, keepdims=True), a @ a
        return ((1 + 2 * ax + xx) * a + (1 - aa) * x) / (1 + 2 * ax + aa * xx)

    def centroid(self, points: ArrayLike) -> np.ndarray:
        """The middle of some points. It is their mean on the hyperboloid, brought back to the disk.

        points   The points, one in each row.

        Returns one point.

        >>> Poincare().centroid([[0, 0], [0.8, 0]]).round(12).tolist()  # ln 3 from each
        [0.5, 0.0]
        """
        points = _points(points)
        squared = (points**2).sum(axis=1, keepdims=True)
        space, time = (2 * points / (1 - squared)).mean(axis=0), ((1 + squared) / (1 - squared)).mean()
        return space / (time + np.sqrt(time**2 - space @ space))

    def to_dict(self) -> dict[str, Any]:
        """The geometry as a model's card or an atlas's manifest stores it.

        Returns a dictionary of plain values.

        >>> Poincare(2.0).to_dict()
        {'name': 'poincare', 'scale': 2.0}
        """
        return {"name": self.name, "scale": self.scale}


Geometry = Euclidean | Poincare


def step_from_centre(vectors: np.ndarray, scale: float) -> np.ndarray:
    """Where a network's outputs lie in the disk. `space.to_disk` is the same in torch, for training."""
    length = np.sqrt((vectors**2).sum(axis=-1, keepdims=True) + TINY)
    return np.tanh(np.minimum(scale * length / 2, MAX_HALF_RADIUS)) * vectors / length


def _points(values: ArrayLike) -> np.ndarray:
    return as_floats(values, "points").astype(float, copy=False)


def geometry_from_dict(stored: Mapping[str, Any]) -> Geometry:
    if stored["name"] == Euclidean.name:
        return Euclidean()
    if stored["name"] == Poincare.name:
        return Poincare(float(stored.get("scale", 1.0)))
    raise JetlensError(f"Unknown geometry {stored['name']!r}. Choose euclidean or poincare.")
