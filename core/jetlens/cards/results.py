"""Every number on a card, as its JSON holds them. A card may come from a stranger, so it is checked.

An undefined number is NaN here and null in the file. An `error` is one standard error, and an `interval`
holds `confidence`.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jetlens.view.settings import CONFIDENCE

FORMAT, FORMAT_VERSION = "jetlens card", 2
MAX_DETECTORS, MAX_GROUPS = 4, 12
_MAX_CELLS = 10_000

Version = Literal["flat", "raw"]
VERSIONS: tuple[Version, Version] = ("flat", "raw")


def _null_as_nan(value: Any) -> Any:
    return math.nan if value is None else value


Number = Annotated[float, BeforeValidator(_null_as_nan)]
Share = Annotated[float, Field(gt=0, lt=1)]
Place = Annotated[int, Field(ge=0, lt=_MAX_CELLS)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class Estimate(_Part):
    value: Number = math.nan
    error: Number = math.nan
    interval: list[Number] = Field(default=[math.nan, math.nan], min_length=2, max_length=2)

    @property
    def half_width(self) -> float:
        return (self.interval[1] - self.interval[0]) / 2


class CardBreadth(Estimate):
    """One breadth on a card. If it is undefined, `value` is NaN and `reason` says why."""

    background_efficiency: Number
    gain: Number = math.nan
    kinds: int
    kinds_gaining: int | None = None
    threshold: Number = math.nan  # that of the first training
    trainings: list[Number] = []
    spread: Number = math.nan
    reason: str = ""


class Point(_Part):
    background_efficiency: Share
    flat: CardBreadth
    raw: CardBreadth


class Curve(_Part):
    """From the tightest cut that the sample supports."""

    background_efficiency: list[Number]
    breadth: list[Number]


class Kind(_Part):
    """The efficiency in one kind, at the card's working point."""

    kind: Place
    label: str
    row: Place
    column: Place
    jets: int
    thin: bool
    flat: Number
    flat_low: Number
    flat_high: Number
    raw: Number
    raw_low: Number
    raw_high: Number


class Result(_Part):
    """How one score does on one group. A reference may be another score in each, which `name` gives."""

    name: str
    points: list[Point] = Field(min_length=1, max_length=4)
    curves: dict[Version, Curve]
    kinds: list[Kind] = []
    worst_kinds: list[Kind] = []

    def at(self, background_efficiency: float) -> Point | None:
        for point in self.points:
            if math.isclose(point.background_efficiency, background_efficiency, rel_tol=1e-6):
                return point
        return None


class Bin(_Part):
    """The efficiency of some jets at the card's working point. `centre` is their median."""

    label: str
    centre: Number = math.nan
    jets: int | None = None
    flat: Estimate
    raw: Estimate


class Sculpting(_Part):
    bins: list[Bin]
    divergence: dict[Version, Number]
    divergence_of_a_random_cut: Number


class Variation(_Part):
    """What the flat cut of the unchanged jets keeps of the changed ones."""

    name: str
    settings: dict[str, float]
    background_efficiency: Estimate
    breadth: Estimate


class Passing(_Part):
    """What a raw cut that was set on the card's jets keeps of the user's own background."""

    background_efficiency: Share
    yours: Estimate


class Detector(_Part):
    name: str
    origins: list[dict[str, Any]] = Field(min_length=1)  # one for each training
    filled_in: dict[str, str] = {}
    groups: dict[str, Result]
    samples: list[Bin]
    sculpting: dict[str, Sculpting]
    versus: dict[str, dict[str, list[Bin]]] = {}  # by column, then by group
    variations: list[Variation] = []
    why_no_variations: str = ""
    your_background: list[Passing] = []
    why_not_your_background: str = ""


class Comparison(Estimate):
    """The headline of `first` less that of `second`, on the same jets."""

    first: str
    second: str
    reference: str | None = None
    trainings: list[int] = Field(min_length=2, max_length=2)
    verdict: str


class ObservableCut(_Part):
    """The flat breadth at the card's working point, by group, of keeping the high or the low values."""

    observable: str
    keeps: Literal["high", "low"]
    breadth: dict[str, Number]


class Shift(_Part):
    your_median: Number
    probes_median: Number
    distance: Number


class Distance(_Part):
    jets: int
    auc: Number
    auc_error: Number
    verdict: str
    pt_overlap: Number
    auc_at_equal_pt: Number
    auc_at_equal_pt_error: Number
    observables: dict[str, Shift]


class YourBackground(Distance):
    """How far it lies from the QCD of `probes`. `efficiency` is the first detector's, at its raw cut."""

    name: str
    probes: str
    nearest: str
    sets: dict[str, Distance]
    efficiency: Number = math.nan
    efficiency_error: Number = math.nan


class Catalogue(_Part):
    name: str
    standard: bool
    pt: float | None = Field(gt=0, allow_inf_nan=False)
    rows: list[str]
    columns: list[str]
    column_title: str


class ProbeSet(_Part):
    """The hash is that of the whole set. The counts are of the jets that were measured."""

    name: str
    standard: bool
    version: int | None
    sha256: str
    signal_jets: int
    background_jets: int
    pt_range: list[Number] | None = Field(default=None, min_length=2, max_length=2)


class Results(_Part):
    """`group` and `background_efficiency` are the headline's. `breadth` repeats the numbers found there."""

    format: str = FORMAT
    version: int = FORMAT_VERSION
    name: str
    jetlens: str
    standard: bool
    quick: bool
    catalogue: Catalogue
    probes: ProbeSet
    group: str
    background_efficiency: Share
    confidence: Share = CONFIDENCE
    flat_in: list[str]
    signal_where: list[str] = []
    groups: dict[str, list[str]] = Field(max_length=MAX_GROUPS)
    breadth: dict[str, dict[Version, CardBreadth]]
    notes: list[str]
    comparisons: list[Comparison]
    background: YourBackground | None
    detectors: list[Detector] = Field(min_length=1, max_length=MAX_DETECTORS)
    references: dict[str, dict[str, Result]]
    observables: list[ObservableCut]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.group not in self.groups:
            raise ValueError("the headline's group is missing")
        for by_group in (*(each.groups for each in self.detectors), *self.references.values()):
            if by_group.keys() != self.groups.keys():
                raise ValueError("a score lacks one of the groups")
            for result in by_group.values():
                if not all(map(result.at, [self.background_efficiency, *self.efficiencies])):
                    raise ValueError("a score lacks one of the working points")
        return self

    @property
    def efficiencies(self) -> list[float]:
        return [point.background_efficiency for point in self.detectors[0].groups[self.group].points]

    def point(self, result: Result, background_efficiency: float | None = None) -> Point:
        """At one of `efficiencies`, by default the headline's."""
        found = result.at(background_efficiency or self.background_efficiency)
        assert found is not None
        return found
