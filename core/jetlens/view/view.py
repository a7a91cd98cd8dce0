"""A view: everything that the dashboard shows of an atlas, as one small value that can be saved."""

import base64
import json
import re
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import parse_qs

from pydantic import ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator

from jetlens.errors import JetlensError
from jetlens.evaluation.flat import MAX_VARIABLES
from jetlens.files import refuse_existing, replacing
from jetlens.view.filters import MAX_FILTERS, Filter, with_jet
from jetlens.view.selection import Brush, OfKind, Selection, Shape
from jetlens.view.settings import (
    Bins,
    Cells,
    Cut,
    CutKind,
    Extent,
    KindBins,
    KindColumns,
    KindSource,
    MinCount,
)
from jetlens.view.validation import Model, Number, explained, within

FORMAT = "jetlens view"
VERSION = 2
MAX_BYTES = 8_000_000
MAX_REGIONS = 6
MAX_SHAPES = 240
MAX_NAME = 40
MAX_HISTOGRAMS = 8

Coordinate = Annotated[float, Field(ge=-1e15, le=1e15)]
Layer = Literal["cells", "background", "contours", "labels", "images", "guide"]


class Section(Model):
    """The settings of one page or tab. Give each subclass a unique `key`, and every field a default."""

    model_config = ConfigDict(extra="ignore")
    key: ClassVar[str]


SectionT = TypeVar("SectionT", bound=Section)


class HistogramOptions(Section):
    key = "histograms"

    columns: tuple[str, ...] | None = Field(default=None, max_length=MAX_HISTOGRAMS)
    unit_area: bool = True
    log: bool = False
    ratio: bool = False
    passing: bool = False


class DifferenceOptions(Section):
    key = "differences"

    against: str = Field(default="", description="The region to compare with. With none, it is the rest.")


class DetectorOptions(Section):
    key = "detectors"

    first: str = ""
    second: str = ""
    grid: Literal["first", "second", "difference"] = "first"
    maximise: Literal["flat_breadth", "breadth", "area"] = "flat_breadth"
    show: Literal["coverage", "first", "second", "difference"] = "coverage"
    which: Literal["signal", "background", "unlabelled"] = "signal"
    ranked: bool = True
    sort: str = Field(default="flat_breadth", max_length=40, description="A column of the leaderboard.")
    worst_first: bool = False
    whole_map: bool = Field(default=False, description="Compare on all jets, even if some are selected.")


class Region(Model):
    """A named part of a map: shapes added and subtracted in order. It is the same jets on every map."""

    name: str = Field(min_length=1, max_length=MAX_NAME)
    shapes: tuple[Shape, ...] = Field(min_length=1, max_length=MAX_SHAPES)
    inverted: bool = False
    colour: int = Field(default=0, ge=0, lt=MAX_REGIONS)


class Window(Model):
    """The part of the map on screen: at least this rectangle, widened to fill the frame at equal aspect."""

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


class View(Model):
    """What to look at in an atlas: the map, the jets, the regions, the detectors and their threshold.

    A view holds settings and no jets, and it never changes. Make one with `Atlas.view`, or read one that
    the dashboard saved with `View.open`. Every table and plot of an atlas takes it as its first argument.
    """

    atlas: str = ""
    page: str = "explore"
    panel: str = "histograms"
    dark: bool = False

    embedding: str = ""
    window: Window | None = None
    centre: tuple[float, float] | None = Field(
        default=None, description="The point of the disk that is drawn at its middle."
    )
    colour_by: str = Field(
        default="sample", description="'sample', 'density', or 'column:' and a column's name."
    )
    layers: tuple[Layer, ...] = ("cells", "labels")

    hidden_samples: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = Field(default=(), max_length=MAX_FILTERS)
    brushes: tuple[Brush, ...] = Field(default=(), max_length=MAX_HISTOGRAMS)

    regions: tuple[Region, ...] = Field(default=(), max_length=MAX_REGIONS)
    active: int | None = Field(default=None, ge=0, description="Which region is the selection.")
    row: int | None = Field(default=None, ge=0, description="The jet last tapped.")

    detectors: tuple[str, ...] = ()
    detector: str | None = Field(default=None, description="The chosen detector whose cells the map shows.")
    only_chosen: bool = Field(default=False, description="Whether tables leave out the other detectors.")
    threshold_as: CutKind = "background_efficiency"
    efficiency: Annotated[float, within(0.0, 1.0)] = 0.1
    score: Number = 0.0
    bins: Bins = 64
    min_count: MinCount = 3
    extent: Extent | None = None
    sculpting: str | None = Field(default=None, description="The column that cuts may sculpt.")
    flat: tuple[str, ...] = Field(
        default=(), max_length=MAX_VARIABLES, description="The columns that every score is made flat in."
    )

    kinds: KindColumns = Field(default=(), description="A column of kinds, or two observables to bin.")
    kind_bins: KindBins = 8
    kind: int | None = Field(default=None, ge=0, description="The kind whose jets are selected.")

    sections: dict[str, dict[str, JsonValue]] = Field(default={})

    @field_validator("filters", mode="before")
    @classmethod
    def _read_typed_filters(cls, filters: Any) -> Any:
        if not isinstance(filters, list | tuple):
            return filters
        return [Filter.parse(each) if isinstance(each, str) else each for each in filters]

    @property
    def region(self) -> Region | None:
        """The region that is selected, if any."""
        return None if self.active is None or self.active >= len(self.regions) else self.regions[self.active]

    @property
    def scope(self) -> Selection:
        """What "all jets" means: those of the samples that are switched on that pass the filters."""
        return Selection(samples_off=self.hidden_samples, filters=self.filters).with_flat(self.flat)

    @property
    def selection(self) -> Selection:
        """The description of the selected jets: those of the selected region, under every brush."""
        return self.selection_of(self.region)

    def selection_of(self, region: Region | None) -> Selection:
        """The jets of a region, or of the whole map, in the scope, under every brush and of the kind."""
        shapes, invert = (region.shapes, region.inverted) if region else ((), False)
        kind = None if self.kind is None else OfKind(self.kind, self.kind_source)
        selection = replace(self.scope, shapes=shapes, invert=invert, brushes=self.brushes, kind=kind)
        return selection.with_flat(self.flat)

    @property
    def kind_source(self) -> KindSource:
        """Which kinds breadth is measured over: the standard ones, or those that `kinds` describes."""
        return KindSource(self.kinds, self.kind_bins)

    @property
    def cut(self) -> Cut:
        """The threshold as it was given. `ResolvedView.cut` says what it means for each detector."""
        return Cut(self.threshold_as, self.score if self.threshold_as == "score" else self.efficiency)

    @property
    def cells(self) -> Cells:
        """The settings of the grid in which area is counted: `bins`, `min_count` and `extent`."""
        return Cells(self.bins, self.min_count, self.extent)

    def section(self, kind: type[SectionT]) -> SectionT:
        """The settings of one page. If they are stale or broken it gets its defaults, and the rest holds."""
        try:
            return kind.model_validate(self.sections.get(kind.key, {}))
        except ValidationError:
            return kind()

    def with_section(self, section: Section) -> Self:
        """A copy of the view with the settings of one page replaced."""
        stored = section.model_dump(mode="json", exclude_defaults=True)
        return self.but(sections=self.sections | {section.key: stored})

    @classmethod
    def open(cls, source: str | PathLike[str]) -> Self:
        """Read a view from a file that was saved, or from a link copied from the browser's address bar.

        The link is only read. Nothing is fetched from the address that it names.
        """
        text = str(source).strip()
        if re.search(r"(^|[?&])view=", text):
            return cls.from_link(parse_qs(text.partition("#")[0].rpartition("?")[2]).get("view", [""])[0])
        if re.match(r"https?://", text):
            raise JetlensError("This link holds no view. Save the view as a file, from the Export tab.")
        if re.fullmatch(r"eJ[\w-]{24,}=*", text):  # how zlib's header starts in base 64
            return cls.from_link(text)
        try:
            with Path(source).expanduser().open("rb") as file:
                return cls.from_json(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise JetlensError(f"Cannot read the view {text[:200]}: {error.strerror}.") from None

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the view as a small JSON file, which the dashboard's Export tab opens."""
        refuse_existing(path := Path(path).expanduser(), overwrite)
        with replacing(path) as temporary:
            temporary.write_bytes(self.to_json())

    def to_dict(self) -> dict[str, Any]:
        """The view as the dictionary that a saved file holds."""
        return {"format": FORMAT, "version": VERSION, "view": self.model_dump(mode="json")}

    def to_json(self) -> bytes:
        """The view as the JSON text that `save` writes."""
        return _compact_json(self.to_dict())

    def to_link(self) -> str:
        """The text that follows `view=` in the dashboard's address."""
        stored = {"version": VERSION, "view": self.model_dump(mode="json", exclude_defaults=True)}
        return base64.urlsafe_b64encode(zlib.compress(_compact_json(stored))).decode().rstrip("=")

    @classmethod
    def from_link(cls, text: str) -> Self:
        """Read a view from the text that `to_link` gives."""
        try:
            content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), MAX_BYTES)
        except (ValueError, zlib.error):
            content = b""
        return cls.from_json(content)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        """Read a view from the JSON text that `to_json` gives."""
        if len(content) > MAX_BYTES:
            raise JetlensError(f"This is not a jetlens view: those are at most {MAX_BYTES:,} bytes long.")
        try:
            stored = json.loads(content)
            version, fields = stored["version"], dict(stored["view"])
            newer = version > VERSION
        except (ValueError, KeyError, TypeError, RecursionError):
            raise JetlensError("This is not a jetlens view, or it is damaged.") from None
        if newer:
            raise JetlensError(
                f"This view has format {version}, newer than {VERSION}. Upgrade jetlens to open it."
            )
        if version == 1 and (jet := fields.get("jet")):
            fields["filters"] = with_jet((), jet)
        with explained("This view is damaged. "):
            return cls.model_validate({name: fields[name] for name in cls.model_fields if name in fields})


def _compact_json(stored: object) -> bytes:
    return json.dumps(stored, separators=(",", ":")).encode()
