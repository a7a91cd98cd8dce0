"""The settings of a query: the cut on a score, the cells of the coverage, the window on the map."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from jetlens.embedding.geometry import Poincare
from jetlens.errors import JetlensError
from jetlens.query.validation import Plain, number, of_type, one_of, whole_number

Centre = tuple[float, float] | None

CUT_KINDS = ("score", "signal_efficiency", "background_efficiency", "efficiency")
MAX_PIXELS = 4096


@dataclass(frozen=True)
class Cut(Plain):
    """A threshold, as a score or as the efficiency to reach: for signal, background, or all jets."""

    kind: str = "background_efficiency"
    value: float = 0.1

    def __post_init__(self) -> None:
        one_of(self.kind, CUT_KINDS, "kind of cut")
        if self.kind == "score":
            self._store(value=number(self.value, "A threshold"))
        else:
            self._store(value=number(self.value, "An efficiency", 0, 1))

    def describe(self) -> str:
        if self.kind == "score":
            return f"score ≥ {self.value:g}"
        return f"{100 * self.value:.3g}% {self.kind.replace('_', ' ')}"


@dataclass(frozen=True)
class Cells(Plain):
    """The map is `bins` cells across, and one is covered when more than `min_count` jets in it pass."""

    bins: int = 64
    min_count: int = 3

    def __post_init__(self) -> None:
        self._store(
            bins=whole_number(self.bins, "The number of cells across the map", 2, 512),
            min_count=whole_number(self.min_count, "The minimum count", 0, 100),
        )


@dataclass(frozen=True)
class Viewport(Plain):
    """A window of `width` x `height` pixels on the map, after `centre` is moved to the disk's middle."""

    x0: float
    x1: float
    y0: float
    y1: float
    width: int
    height: int
    centre: Centre = None

    def __post_init__(self) -> None:
        self._store(
            **{side: number(getattr(self, side), "A viewport's side") for side in ("x0", "x1", "y0", "y1")},
            width=whole_number(self.width, "A viewport's width", 1, MAX_PIXELS),
            height=whole_number(self.height, "A viewport's height", 1, MAX_PIXELS),
            centre=checked_centre(self.centre),
        )
        if not (self.x0 < self.x1 and self.y0 < self.y1):
            raise JetlensError("A viewport needs x0 < x1 and y0 < y1.")

    def pixel_centres(self) -> np.ndarray:
        """(height * width, 2), in the atlas's coordinates."""
        x = self.x0 + (np.arange(self.width) + 0.5) * (self.x1 - self.x0) / self.width
        y = self.y0 + (np.arange(self.height) + 0.5) * (self.y1 - self.y0) / self.height
        return from_view(np.column_stack([np.tile(x, self.height), np.repeat(y, self.width)]), self.centre)


def checked_centre(centre: Centre) -> Centre:
    if centre is None:
        return None
    point = [number(value, "A centre", -1, 1) for value in of_type(centre, (tuple, list), "A centre")]
    if len(point) != 2 or np.hypot(point[0], point[1]) >= 1:
        raise JetlensError("A centre must be a point (x, y) inside the unit disk.")
    return (point[0], point[1]) if any(point) else None


def to_view(points: ArrayLike, centre: Centre) -> np.ndarray:
    """From the atlas's coordinates to those of a disk recentred on `centre`."""
    return np.asarray(points, float) if centre is None else Poincare().recentre(points, centre)


def from_view(points: ArrayLike, centre: Centre) -> np.ndarray:
    return to_view(points, None if centre is None else (-centre[0], -centre[1]))


def into_disk(points: np.ndarray) -> np.ndarray:
    """Pull the points that lie beyond the rim back onto it."""
    return points / np.maximum(1, np.hypot(points[..., 0], points[..., 1]))[..., None]
