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
from jetlens.evaluation.flat_sample import MAX_VARIABLES
from jetlens.files import refuse_existing, replacing
from jetlens.kinds.groups import ALL
from jetlens.signatures import shown_without_types
from jetlens.view.filters import MAX_FILTERS, AnyFilter, Filter, with_jet
from jetlens.view.selection import Brush, OfKind, Selection, Shape
from jetlens.view.settings import (
    Axis,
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
VERSION = 3
MAX_BYTES = 8_000_000
MAX_REGIONS = 6
MAX_SHAPES = 240
MAX_NAME = 40
MAX_HISTOGRAMS = 8
MAX_GROUPS = 32

Coordinate = Annotated[float, Field(ge=-1e15, le=1e15)]
Layer = Literal["cells", "background", "contours", "labels", "images", "guide"]
Split = Literal["region", "sample", "class", "cut"]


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
    sculpting: bool = Field(default=False, description="Show the background before and after the cut.")
    split: Split = "region"
    stacked: bool = False
    axes: dict[str, Axis] = Field(default={}, max_length=64, description="Bins other than the usual ones.")


class ColourOptions(Section):
    """The map's colour scale. None leaves a setting as is usual for the colouring."""

    key = "colours"

    of: str = Field(default="", description="The `colour_by` that these hold for.")
    low: Number | None = None
    high: Number | None = None
    log: bool | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        ends = [end for end in (self.low, self.high) if end is not None]
        if len(ends) == 2 and ends[0] >= ends[1]:
            raise ValueError("The upper end of the colour scale must lie above the lower one")
        if (self.of == "density" if self.log is None else self.log) and min(ends, default=1) <= 0:
            raise ValueError("A log scale needs ends above 0")
        return self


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
    sort: str = Field(default="", max_length=40, description="A column of the leaderboard, if not the usual.")
    worst_first: bool = False
    against: str = Field(default="", description="The column that the efficiency is drawn against.")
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


@shown_without_types
class View(Model):
    """What to look at in an atlas: the map, the jets, the regions, the detectors and their threshold.

    A view holds settings and no jets, and it never changes. Make one with `Atlas.view`, which checks the
    names against an atlas, or read one that the dashboard saved with `View.open`. Every table and plot of an
    atlas takes it. Each of these arguments is also an attribute.

    embedding                 The map. By default it is the atlas's first.
    hidden_samples            The samples that are switched off.
    filters                   Cuts such as "100 < mass < 200", or "signal: pt > 500" for the signal alone.
    regions, active           The named regions, and the position among them of the selected one.
    brushes                   Ranges that were dragged across histograms.
    detectors, detector       The chosen detectors, and the one whose cells the map shows.
    only_chosen               Whether tables leave out the other detectors.
    threshold_as              "background_efficiency", "signal_efficiency", "efficiency" or "score".
    efficiency, score         The working point, as whichever of the two `threshold_as` asks for.
    bins, min_count, extent   The cells in which area is counted.
    sculpting                 The column that sculpting is measured in. By default it is each mass.
    flat                      The columns that every score is made flat in.
    kinds, kind_bins, kind    Kinds of your own, and the kind whose jets are selected.
    groups, group             Your own groups of signal samples, and the group whose breadth is measured.
    atlas, page, panel, dark  What the dashboard has open, and its theme.
    window, centre            The part of the map on screen, and the point at the middle of the disk.
    colour_by, layers, row    How the map is drawn, and the jet that was last tapped.
    sections                  The settings of single pages.

    Returns the view, or raises `JetlensError` for a value that no atlas could take.

    >>> view = View(detectors=["mine"], filters=["pt > 500"], efficiency=0.01)
    >>> view.cut.describe(), view.but(efficiency=0.1).cut.describe()
    ('1% background efficiency', '10% background efficiency')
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
    filters: tuple[AnyFilter, ...] = Field(default=(), max_length=MAX_FILTERS)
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
    groups: dict[str, tuple[str, ...]] = Field(
        default={}, max_length=MAX_GROUPS, description="Groups of signal samples, if not the standard ones."
    )
    group: str | None = Field(default=None, description="The group whose breadth is measured.")

    sections: dict[str, dict[str, JsonValue]] = Field(default={})

    @field_validator("filters", mode="before")
    @classmethod
    def _read_typed_filters(cls, filters: Any) -> Any:
        if not isinstance(filters, list | tuple):
            return filters
        return [
            part
            for each in filters
            for part in (Filter.parse(each).split() if isinstance(each, str) else [each])
        ]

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
        """Describe the jets of one region, in the scope, under every brush and of the selected kind.

        region  One of `regions`, or None for the whole map.

        Returns a description, which holds no jets. `Atlas.selection` gives the jets themselves.

        >>> View(filters=["pt > 500"]).selection_of(None).is_region
        False
        """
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
        """Read the settings of one page of the dashboard.

        kind  The class of those settings.

        Returns them. If they are stale or broken they are the defaults, and the rest of the view holds.

        >>> View().section(HistogramOptions).log
        False
        """
        try:
            return kind.model_validate(self.sections.get(kind.key, {}))
        except ValidationError:
            return kind()

    def with_section(self, section: Section) -> Self:
        """Replace the settings of one page of the dashboard.

        section  The new settings.

        Returns a copy of the view.

        >>> View().with_section(HistogramOptions(log=True)).sections
        {'histograms': {'log': True}}
        """
        stored = section.model_dump(mode="json", exclude_defaults=True)
        return self.but(sections=self.sections | {section.key: stored})

    @classmethod
    def open(cls, source: str | PathLike[str]) -> Self:
        """Read a view that the dashboard or `save` stored.

        source  A file, or a link copied from the browser's address bar. Nothing is fetched from that address.

        Returns the view.

        >>> View.open("http://localhost:5006/?view=" + View(bins=16).to_link()).bins
        16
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
        """Write the view as a small JSON file, which the dashboard's Export tab opens.

        path       The file.
        overwrite  Replace it if it exists.

        Returns nothing.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     View(bins=16).save(f"{folder}/view.json")
        ...     View.open(f"{folder}/view.json").bins
        16
        """
        file = Path(path).expanduser()
        refuse_existing(file, overwrite)
        with replacing(file) as temporary:
            temporary.write_bytes(self.to_json())

    def to_dict(self) -> dict[str, Any]:
        """Returns the view as the dictionary that a saved file holds.

        >>> View(bins=16).to_dict()["view"]["bins"]
        16
        """
        return {"format": FORMAT, "version": VERSION, "view": self.model_dump(mode="json")}

    def to_json(self) -> bytes:
        """Returns the view as the JSON text that `save` writes.

        >>> View().to_json()[:24]
        b'{"format":"jetlens view"'
        """
        return _compact_json(self.to_dict())

    def to_link(self) -> str:
        """Returns the text that follows `view=` in the dashboard's address.

        >>> View(bins=16).to_link()[:2]
        'eJ'
        """
        stored = {"version": VERSION, "view": self.model_dump(mode="json", exclude_defaults=True)}
        return base64.urlsafe_b64encode(zlib.compress(_compact_json(stored))).decode().rstrip("=")

    @classmethod
    def from_link(cls, text: str) -> Self:
        """Read a view from the end of a link.

        text  What `to_link` gives.

        Returns the view.

        >>> View.from_link(View(bins=16).to_link()).bins
        16
        """
        try:
            content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), MAX_BYTES)
        except (ValueError, zlib.error):
            content = b""
        return cls.from_json(content)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        """Read a view from JSON text.

        content  What `to_json` gives, in this release or an earlier one.

        Returns the view.

        >>> View.from_json(b'{"version": 1, "view": {"bins": 16}}').bins
        16
        """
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
        if version == 1 and fields.get("jet"):
            fields["filters"] = with_jet((), fields["jet"])
        if version < 3:  # its breadths were of all the signal
            fields["group"] = ALL
        with explained("This view is damaged. "):
            return cls.model_validate({name: fields[name] for name in cls.model_fields if name in fields})


def _compact_json(stored: object) -> bytes:
    return json.dumps(stored, separators=(",", ":")).encode()
