"""A selection of jets as plain data: what was drawn and switched, and no rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jetlens.errors import JetlensError
from jetlens.query.polygon import MAX_VERTICES, checked_vertices
from jetlens.query.settings import Centre, checked_centre, from_view, into_disk, to_view
from jetlens.query.validation import Plain, number, of_type, one_of

MAX_SHAPES, MAX_BRUSHES = 256, 64
_STEP, _MOST_HALVINGS = 0.03, 30


@dataclass(frozen=True)
class Shape(Plain):
    """A polygon in the coordinates of one embedding. It picks the same jets whichever map is shown."""

    embedding: str
    vertices: tuple[tuple[float, float], ...]
    subtract: bool = False

    def __post_init__(self) -> None:
        of_type(self.embedding, str, "A shape's embedding")
        of_type(self.subtract, bool, "A shape's subtract")
        self._store(vertices=tuple(map(tuple, checked_vertices(self.vertices).tolist())))

    @classmethod
    def drawn(
        cls, embedding: str, vertices: ArrayLike, subtract: bool = False, centre: Centre = None
    ) -> Self:
        """The shape that a lasso draws, on a disk recentred on `centre` if there is one."""
        points = checked_vertices(vertices)
        if centre := checked_centre(centre):
            # The isometry turns inside out a polygon that reaches far enough beyond the rim.
            points = from_view(_fine_path_in_disk(points), centre)
        return cls(embedding, tuple(map(tuple, points.tolist())), subtract)

    def outline(self, centre: Centre = None) -> np.ndarray:
        points = np.reshape(self.vertices, (-1, 2))
        return points if centre is None else to_view(_fine_path_in_disk(points), centre)


def _fine_path_in_disk(points: np.ndarray) -> np.ndarray:
    """The same closed path, held inside the rim, in steps that stay nearly straight under an isometry."""
    for _ in range(_MOST_HALVINGS):
        held = into_disk(points)
        long = np.flatnonzero(np.hypot(*(np.roll(held, -1, axis=0) - held).T) > _STEP)
        if len(long) == 0 or len(points) + len(long) > MAX_VERTICES:
            break
        middles = (points[long] + points[(long + 1) % len(points)]) / 2
        points = np.insert(points, long + 1, middles, axis=0)
    return into_disk(points)


@dataclass(frozen=True)
class Brush(Plain):
    """The jets with `low <= column < high`. None leaves that end open; NaN is in no brush."""

    column: str
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        of_type(self.column, str, "A brush's column")
        self._store(
            low=None if self.low is None else number(self.low, "A brush's low end"),
            high=None if self.high is None else number(self.high, "A brush's high end"),
        )


@dataclass(frozen=True)
class Selection(Plain):
    """Shapes are added and subtracted in order, then inverted, then cut down by the brushes and the scope.

    With no shapes, or when the first one subtracts, the start is the whole atlas. The scope is the
    samples that are switched on and, in an atlas of two-jet events, the heavier or lighter jet.
    """

    shapes: tuple[Shape, ...] = ()
    invert: bool = False
    brushes: tuple[Brush, ...] = ()
    samples_off: tuple[str, ...] = ()
    jet: str | None = None

    def __post_init__(self) -> None:
        shapes, brushes, off = (
            of_type(getattr(self, name), (tuple, list), f"A selection's {name}")
            for name in ("shapes", "brushes", "samples_off")
        )
        if len(shapes) > MAX_SHAPES or len(brushes) > MAX_BRUSHES:
            raise JetlensError(f"A selection holds at most {MAX_SHAPES} shapes and {MAX_BRUSHES} brushes.")
        of_type(self.invert, bool, "A selection's invert")
        one_of(self.jet, (None, "heavier", "lighter"), "jet")
        self._store(
            shapes=tuple(map(Shape.from_dict, shapes)),
            brushes=tuple(map(Brush.from_dict, brushes)),
            samples_off=tuple(sorted({of_type(name, str, "A sample's name") for name in off})),
        )

    @property
    def scope(self) -> "Selection":
        return Selection(samples_off=self.samples_off, jet=self.jet)

    @property
    def is_region(self) -> bool:
        return bool(self.shapes or self.invert or self.brushes)


EVERYTHING = Selection()
