"""The settings of a query: the cut on a score, the cells that area is counted in, and the pixels of a map."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from jetlens.embedding.geometry import Poincare
from jetlens.view.validation import Number, Value, explained, validated, within

MAX_PIXELS = 4096
MAX_AXIS_BINS = 200
CONFIDENCE = 0.95  # of every interval in a table of an atlas


def _inside_the_disk(point: tuple[float, float] | None) -> tuple[float, float] | None:
    if point is not None and np.hypot(*point) >= 1:
        raise ValueError("a centre must be a point (x, y) inside the unit disk")
    return point if point and any(point) else None


def _rising(extent: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if not (extent[0] < extent[1] and extent[2] < extent[3]):
        raise ValueError("give x0, x1, y0, y1, with x0 < x1 and y0 < y1")
    return extent


# The point of the Poincaré disk that is moved to its middle, or None to leave the disk as it is.
Centre = Annotated[tuple[Number, Number] | None, AfterValidator(_inside_the_disk)]
Extent = Annotated[tuple[Number, Number, Number, Number], AfterValidator(_rising)]
CutKind = Literal["background_efficiency", "signal_efficiency", "efficiency", "score"]
Bins = Annotated[int, within(2, 512)]
MinCount = Annotated[int, within(0, 100)]
KindColumns = Annotated[tuple[str, ...], Field(max_length=2)]
KindBins = Annotated[int, within(1, 30)]
Pixels = Annotated[int, within(1, MAX_PIXELS)]
_CENTRE: TypeAdapter[Centre] = TypeAdapter(Centre)


@validated
class Cut(Value):
    """A threshold. It is a score, or the share of the signal, the background or all jets that must pass.

    For a score, `tied_share` is how much passes of the jets that have exactly that score.
    """

    kind: CutKind = "background_efficiency"
    value: Number = 0.1
    tied_share: Annotated[float, within(0.0, 1.0)] = 1.0

    @model_validator(mode="after")
    def _is_a_share(self) -> Self:
        if self.kind != "score" and not 0 <= self.value <= 1:
            raise ValueError("An efficiency must be a number from 0 to 1")
        return self

    def describe(self, reached: float | None = None) -> str:
        if self.kind == "score":
            return f"score ≥ {exact(self.value)}"
        return f"{percent(self.value if reached is None else reached)} {self.kind.replace('_', ' ')}"

    def is_missed_by(self, reached: float) -> bool:
        """Whether an efficiency is too far from this one to go by its name."""
        return abs(reached - self.value) > 0.05 * self.value


def exact(threshold: float) -> str:
    """A threshold with every digit that it takes to cut at the same jets.

    >>> exact(float(np.float32(0.999999))), exact(0.25)
    ('0.999999', '0.25')
    """
    threshold = float(threshold)
    single = np.float32(threshold) if abs(threshold) < 1e38 else threshold
    return str(single if float(single) == threshold else threshold).removesuffix(".0")


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def rough_percent(share: float) -> str:
    """Two digits, but never 100% for less than all."""
    return percent(float(f"{share:.2g}") if share < 0.99 else share if share >= 1 else min(share, 0.999))


@validated
class Cells(Value):
    """The map is cut into `bins` cells across. A cell is covered when more than `min_count` of its jets pass.

    The cells fill `extent`, which is (x0, x1, y0, y1). By default they span all jets but far outliers.
    """

    bins: Bins = 64
    min_count: MinCount = 3
    extent: Extent | None = None


@validated
class Axis(Value):
    """A histogram's equal bins, from `low` to `high`."""

    bins: Annotated[int, within(1, MAX_AXIS_BINS)]
    low: Number
    high: Number

    @model_validator(mode="after")
    def _has_a_width(self) -> Self:
        if not self.high - self.low > max(1e-9 * abs(self.high), 1e-290):
            raise ValueError("The upper limit must lie above the lower one")
        return self

    @property
    def edges(self) -> np.ndarray:
        """They are rounded, so that the third edge of bins of 0.1 is the 0.3 that a cut would be."""
        digits = 13 - int(np.ceil(np.log10(max(abs(self.low), abs(self.high)))))
        inner = np.linspace(self.low, self.high, self.bins + 1)[1:-1].tolist()
        return np.array([self.low, *(round(edge, digits) for edge in inner), self.high])


@validated
class KindSource(Value):
    """Where kinds come from: the atlas's own, one column of labels, or `bins` bins in each of two columns."""

    columns: KindColumns = ()
    bins: KindBins = 8


@validated
class Viewport(Value):
    """A rectangle of the map as `width` x `height` pixels, after `centre` is moved to the disk's middle."""

    x0: Number
    x1: Number
    y0: Number
    y1: Number
    width: Pixels
    height: Pixels
    centre: Centre = None

    @model_validator(mode="after")
    def _has_an_area(self) -> Self:
        _rising((self.x0, self.x1, self.y0, self.y1))
        return self

    def axes(self, border: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The x of the middle of each column of pixels and the y of each row, with more on either side."""
        x = self.x0 + (np.arange(-border, self.width + border) + 0.5) * (self.x1 - self.x0) / self.width
        y = self.y0 + (np.arange(-border, self.height + border) + 0.5) * (self.y1 - self.y0) / self.height
        return x, y

    def pixel_centres(self) -> np.ndarray:
        """The middle of each pixel, row by row, as (height * width, 2) coordinates of the atlas."""
        x, y = self.axes()
        return from_view(np.column_stack([np.tile(x, self.height), np.repeat(y, self.width)]), self.centre)


def checked_centre(centre: Centre) -> Centre:
    with explained():
        return _CENTRE.validate_python(centre)


def to_view(points: ArrayLike, centre: Centre) -> np.ndarray:
    """Where points of the atlas are drawn once the disk is recentred on `centre`."""
    return np.asarray(points, float) if centre is None else Poincare().recentre(points, centre)


def from_view(points: ArrayLike, centre: Centre) -> np.ndarray:
    return to_view(points, None if centre is None else (-centre[0], -centre[1]))


def into_disk(points: np.ndarray) -> np.ndarray:
    """Pull the points that lie beyond the rim back onto it."""
    return points / np.maximum(1, np.hypot(points[..., 0], points[..., 1]))[..., None]
