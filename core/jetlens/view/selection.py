"""A selection of jets, described by what was drawn and switched. `index.members` finds its jets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from jetlens.store.columns import SCORE_PREFIX
from jetlens.view.filters import MAX_FILTERS, AnyFilter
from jetlens.view.polygon import MAX_VERTICES, checked_vertices
from jetlens.view.settings import Centre, KindSource, checked_centre, exact, from_view, into_disk, to_view
from jetlens.view.validation import Number, Value, only_if_set, validated

MAX_SHAPES, MAX_BRUSHES = 256, 64
_STEP, _MOST_HALVINGS = 0.03, 30


def _as_pairs(vertices: Any) -> list[list[float]]:
    return checked_vertices(vertices).tolist()


@validated
class Shape(Value):
    """A polygon in the coordinates of one map, or else in the plane of two `columns`.

    It picks the same jets whichever map is shown.
    """

    embedding: str
    vertices: Annotated[tuple[tuple[float, float], ...], BeforeValidator(_as_pairs)]
    subtract: StrictBool = False
    columns: tuple[()] | tuple[str, str] = ()

    _stored = only_if_set("columns")

    @classmethod
    def drawn(
        cls, embedding: str, vertices: ArrayLike, subtract: bool = False, centre: Centre = None
    ) -> Self:
        """The shape that a lasso draws, on a disk recentred on `centre` if there is one."""
        points = checked_vertices(vertices)
        centre = checked_centre(centre)
        if centre:
            # The isometry turns inside out a polygon that reaches far enough beyond the rim.
            points = from_view(_fine_path_in_disk(points), centre)
        return cls(embedding, tuple(map(tuple, points.tolist())), subtract)

    @classmethod
    def in_plane(cls, x: str, y: str, vertices: ArrayLike) -> Self:
        """The shape that a lasso draws on a histogram of two columns."""
        return replace(cls.drawn("", vertices), columns=(x, y))

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        return (
            replace(self, columns=(name_of(self.columns[0]), name_of(self.columns[1])))
            if self.columns
            else self
        )

    def outline(self, centre: Centre = None) -> np.ndarray:
        """The vertices as they are drawn, on a disk recentred on `centre` if there is one."""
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


@validated
class Brush(Value):
    """A range dragged across a histogram: the jets with `low <= column < high`.

    None leaves that end open. A jet with no value lies under no brush.
    """

    column: str
    low: Number | None = None
    high: Number | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        return replace(self, column=name_of(self.column))

    def describe(self) -> str:
        if self.high is None:
            return f"{self.column} has a value" if self.low is None else f"{self.column} >= {exact(self.low)}"
        return ("" if self.low is None else f"{exact(self.low)} <= ") + f"{self.column} < {exact(self.high)}"


@validated
class OfKind(Value):
    """The jets of one kind, signal and background alike."""

    number: int
    source: KindSource


@validated
class Selection(Value):
    """Shapes are added and subtracted in order, then inverted, and then cut by the brushes, kind and scope.

    With no shapes, or when the first one subtracts, the start is the whole atlas. Whatever cuts on a score
    cuts that score made flat in the columns `flat`, so it picks the same jets in every query.
    """

    shapes: Annotated[tuple[Shape, ...], Field(max_length=MAX_SHAPES)] = ()
    invert: StrictBool = False
    brushes: Annotated[tuple[Brush, ...], Field(max_length=MAX_BRUSHES)] = ()
    samples_off: Annotated[tuple[str, ...], AfterValidator(lambda names: tuple(sorted(set(names))))] = ()
    filters: Annotated[tuple[AnyFilter, ...], Field(max_length=MAX_FILTERS)] = ()
    kind: OfKind | None = None
    flat: tuple[str, ...] = ()

    def with_flat(self, columns: tuple[str, ...]) -> "Selection":
        """With its cuts on scores made flat in these columns. If it has none, it stays as it is."""
        cuts: tuple[Brush | AnyFilter | Shape, ...] = (*self.brushes, *self.filters, *self.shapes)
        flat = columns if any(name.startswith(SCORE_PREFIX) for each in cuts for name in each.columns) else ()
        return self if flat == self.flat else replace(self, flat=flat)

    @property
    def scope(self) -> "Selection":
        """All the jets that are looked at: those of the samples that are on that pass the filters."""
        return Selection(samples_off=self.samples_off, filters=self.filters).with_flat(self.flat)

    @property
    def population(self) -> "Selection":
        """The selection and "the rest" together.

        Brushes cut a region and the rest alike, or the brushed column would seem to tell them apart.
        With no region, the rest is what the brushes leave out. A kind counts as a region.
        """
        brushes = self.brushes if self.shapes or self.invert or self.kind else ()
        return replace(self.scope, brushes=brushes).with_flat(self.flat)

    @property
    def is_region(self) -> bool:
        """Whether anything is drawn, brushed or picked, so that this may be only a part of its scope."""
        return bool(self.shapes or self.invert or self.brushes or self.kind)


EVERYTHING = Selection()
