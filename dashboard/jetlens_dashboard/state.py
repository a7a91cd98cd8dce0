"""Everything that a session shows, as one small, frozen, validated value."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from jetlens import query as q

MAX_REGIONS = 6
MAX_SHAPES = 240
MAX_HISTOGRAMS = 8

Point = tuple[float, float]
Fraction = Annotated[float, Field(ge=0, le=1)]
Coordinate = Annotated[float, Field(ge=-1e15, le=1e15)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def but(self, **changes: object) -> Self:
        """A validated copy with some fields changed."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        return self.model_validate(dict(self) | changes)


class Section(Frozen):
    """A page's own part of the state. Give it a unique `key`, and every field a default."""

    key: ClassVar[str]


SectionT = TypeVar("SectionT", bound=Section)


class Region(Frozen):
    """Shapes added and subtracted in order. It stays the same jets when another map is shown."""

    name: str = Field(min_length=1, max_length=40)
    shapes: tuple[q.Shape, ...] = Field(min_length=1, max_length=MAX_SHAPES)
    inverted: bool = False
    colour: int = Field(default=0, ge=0, lt=MAX_REGIONS)


class Window(Frozen):
    """The part of the map in view: at least this rectangle, widened to fill the frame at equal aspect."""

    x: Coordinate
    y: Coordinate
    width: float = Field(ge=1e-12, le=1e15)
    height: float = Field(ge=1e-12, le=1e15)

    @model_validator(mode="after")
    def _has_distinct_sides(self) -> Self:
        if min(self.width, self.height) < 1e-10 * max(abs(self.x), abs(self.y)):
            raise ValueError("the map cannot be zoomed in this far")
        return self


WHOLE_DISK = Window(x=0, y=0, width=2.05, height=2.05)


class State(Frozen):
    atlas: str = ""
    page: str = "explore"
    panel: str = "histograms"
    dark: bool = False

    embedding: str = ""
    window: Window | None = None
    centre: Point | None = Field(
        default=None, description="The point of the disk that is drawn at its middle."
    )
    colour_by: str = Field(
        default="sample", description="'sample', 'density', or 'column:' and a column's name."
    )
    layers: tuple[Literal["cells", "contours", "labels"], ...] = ("cells", "labels")

    hidden_samples: tuple[str, ...] = ()
    jet: Literal["heavier", "lighter"] | None = Field(
        default=None, description="Which jet stands for its event."
    )
    brushes: tuple[q.Brush, ...] = Field(default=(), max_length=MAX_HISTOGRAMS)

    regions: tuple[Region, ...] = Field(default=(), max_length=MAX_REGIONS)
    active: int | None = Field(default=None, ge=0, description="Which region is the selection.")
    row: int | None = Field(default=None, ge=0, description="The jet last tapped.")

    detectors: tuple[str, ...] = ()
    detector: str | None = Field(default=None, description="The chosen detector whose cells the map shows.")
    threshold_as: Literal["background_efficiency", "signal_efficiency", "efficiency", "score"] = (
        "background_efficiency"
    )
    efficiency: Fraction = 0.1
    score: float = 0.0
    bins: int = Field(default=64, ge=2, le=256, description="Cells across the map.")
    min_count: int = Field(default=3, ge=0, le=100)

    sections: dict[str, dict[str, JsonValue]] = {}

    @property
    def region(self) -> Region | None:
        return None if self.active is None else self.regions[self.active]

    @property
    def scope(self) -> q.Selection:
        """What "all jets" means: the samples that are switched on, and one jet of each event."""
        return q.Selection(samples_off=self.hidden_samples, jet=self.jet)

    @property
    def selection(self) -> q.Selection:
        return self.selection_of(self.region)

    def selection_of(self, region: Region | None) -> q.Selection:
        """The jets of a region, or of the whole map, that lie in the scope and under every brush."""
        shapes, invert = (region.shapes, region.inverted) if region else ((), False)
        return replace(self.scope, shapes=shapes, invert=invert, brushes=self.brushes)

    @property
    def cut(self) -> q.Cut:
        """The threshold of `detector`. `Session.cut` gives that of any detector."""
        return q.Cut(self.threshold_as, self.score if self.threshold_as == "score" else self.efficiency)

    @property
    def cells(self) -> q.Cells:
        return q.Cells(self.bins, self.min_count)

    def section(self, kind: type[SectionT]) -> SectionT:
        """A stale or broken section gives its defaults and leaves the rest of the view alone."""
        try:
            return kind.model_validate(self.sections.get(kind.key, {}))
        except ValidationError:
            return kind()

    def with_section(self, section: Section) -> Self:
        stored = section.model_dump(mode="json", exclude_defaults=True)
        return self.but(sections=self.sections | {section.key: stored})
