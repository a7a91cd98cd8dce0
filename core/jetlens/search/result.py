"""What a hunt found. The same value is returned in Python, written as JSON and kept in an atlas."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from jetlens import stored_results
from jetlens.files import replacing
from jetlens.search.validation_result import ValidationResult
from jetlens.view.validation import Model, explained

# Raise this whenever the same events would get another significance or limit.
STATISTIC = 2
OLDER = (
    "It was made by the older statistic, which a bend, a step, repeated events or weights could fool. "
    "Run it again before you quote it."
)
DECADES = (0.1, 0.01, 0.001)
_MOST_SHOWN = 5
QUANTILES = (0.16, 0.5, 0.84)
# The first releases kept their settings beside the results, some under other names.
_EARLY_SETTINGS = {name: name for name in ("seed", "folds", "degree", "jet", "samples", "where")}
_EARLY_SETTINGS |= {"remove_dependence": "remove_dependence", "injected": "inject"}

Window = tuple[float, float]
Share = Annotated[float, Field(gt=0, le=1)]


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class HuntCut(_Part):
    """The test after one cut. Efficiency 1 is the spectrum with no cut.

    `background` and `signal` are the two parts of the fit with the best peak, which lies at the mass `peak`
    and has a `peak_width`. `bend` is the width of the constraint on the bend. `significance` is None if no
    test was made.

    `quantiles` are those of each described feature, among the window's events that pass. `tied` is the share
    of the passing events that were drawn by lot from events of equal score.
    """

    efficiency: Share
    counts: tuple[NonNegativeInt, ...]
    background: tuple[NonNegativeFloat, ...]
    signal: tuple[NonNegativeFloat, ...] = ()
    peak: float | None = None
    peak_width: float | None = None
    bend: float | None = None
    observed: int
    expected: float
    expected_error: float | None
    counting_significance: float | None = None
    significance: float | None
    fit_p_value: float | None
    tilt: float | None = None
    tied: float = 0.0
    quantiles: tuple[tuple[float | None, float | None, float | None], ...] = ()

    def describe(self) -> str:
        return "no cut" if self.efficiency == 1 else f"{100 * self.efficiency:g}% kept"


class Leftover(_Part):
    """The strongest dependence on the mass that is left. Its significance allows for the places searched."""

    significance: float | None
    subject: str
    blamed: tuple[str, ...] = ()


class HuntLook(_Part):
    """One way to score the events of a window, and its best test.

    `description` says what it found most anomalous. It chose its score from `choices`, and made `n_tests` in
    all. `significance` is local, and None if the look failed its check.
    """

    name: str
    description: str = ""
    is_trained: bool
    choices: PositiveInt = 1
    n_tests: NonNegativeInt
    efficiency: Share
    significance: float | None


class Confirmation(_Part):
    """The one test of the events that were held back, at the best window, look, cut and peak."""

    events: NonNegativeInt
    cut: HuntCut

    @property
    def significance(self) -> float | None:
        return self.cut.significance


class HuntWindow(_Part):
    """The tests in one window. `refusals` says why they cannot be believed, if that is so.

    `edges` cover all the masses that were fitted, and `sidebands` are the outer ends of the part that the
    method learned from. `notes` say what the fit stayed clear of.

    Of its `looks`, the one named `look` did best, and the other fields are that one's. It did without the
    features that are `left_out`. `shuffled` is the local significance that is left of an excess when a group
    of features is shuffled among the events, and `unshuffled` is what it compares with.
    """

    window: Window
    edges: tuple[float, ...] = Field(min_length=2)
    sidebands: Window | None = None
    peak_width: float | None = None
    notes: tuple[str, ...] = ()
    importances: tuple[float | None, ...] | None
    dependence_removed: tuple[str, ...] = ()
    dependence_left: Leftover | None = None
    refusals: tuple[str, ...] = ()
    cuts: tuple[HuntCut, ...] = Field(min_length=1)
    look: str = ""
    looks: tuple[HuntLook, ...] = ()
    left_out: tuple[str, ...] = ()
    shuffled: dict[str, float] = Field(default_factory=dict)
    unshuffled: float | None = None

    def describe(self) -> str:
        return "{:g} to {:g}".format(*self.window)

    @property
    def main_cuts(self) -> list[HuntCut]:
        """Few enough to show side by side: all of them, or else the best and the powers of ten."""
        if len(self.cuts) <= _MOST_SHOWN:
            return list(self.cuts)
        return [cut for cut in self.cuts if cut is self.best_cut or cut.efficiency in (1, *DECADES)]

    @property
    def best_look(self) -> HuntLook | None:
        """None in a hunt of an earlier release."""
        return next((each for each in self.looks if each.name == self.look), None)

    @property
    def best_cut(self) -> HuntCut:
        return max(self.cuts, key=lambda cut: -np.inf if cut.significance is None else cut.significance)

    def cut(self, efficiency: float) -> HuntCut | None:
        return next((each for each in self.cuts if each.efficiency == efficiency), None)


class Best(_Part):
    window: Window
    efficiency: Share
    significance: float | None = None


class HuntResult(_Part):
    """`jl.Hunt` describes the fields, and adds the drawing.

    A hunt that is stored in an atlas also has the `name` of its score, the `column` of its mass, and the
    number of `jets` in an event.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    version: str = ""
    statistic: PositiveInt = 1
    settings: dict[str, Any] = Field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    input_hash: str = ""
    mass: str = "mass"
    method: str | None = None
    score: str | None = None
    events: int
    copies: NonNegativeInt = 0
    thinned: NonNegativeInt = 0
    features: tuple[str, ...]
    described: tuple[str, ...] = ()
    n_windows: PositiveInt
    n_looks: PositiveInt = 1
    n_tests: PositiveInt
    best: Best
    global_significance: float | None
    refusals: tuple[str, ...] = ()
    toy_best: tuple[float, ...] = ()
    toy_p_value: float | None = None
    confirmation: Confirmation | None = None
    validation: ValidationResult | None = None
    windows: tuple[HuntWindow, ...]
    name: str = ""
    column: str = ""
    jets: PositiveInt = 1
    scores: np.ndarray | None = Field(default=None, exclude=True)
    ids: np.ndarray | None = Field(default=None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _from_json(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        early = {new: given[old] for old, new in _EARLY_SETTINGS.items() if old in given}
        arrays = {
            name: np.array(given[name], dtype)
            for name, dtype in (("scores", float), ("ids", None))
            if isinstance(given.get(name), list)
        }
        return {"settings": early} | given | arrays

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(
            each.window == self.best.window and each.cut(self.best.efficiency) for each in self.windows
        ):
            raise ValueError("its best test is not among its windows")
        for window in self.windows:
            if any(each.signal and len(each.signal) != len(each.counts) for each in window.cuts):
                raise ValueError("its lists differ in length")
            sizes = {(len(each.counts), len(each.background), len(each.quantiles)) for each in window.cuts}
            bins, shares = len(window.edges) - 1, window.importances or self.features
            if sizes != {(bins, bins, len(self.described))} or len(shares) != len(self.features):
                raise ValueError("its lists differ in length")
        return self

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, HuntResult) and self.to_dict() == other.to_dict())

    def __repr__(self) -> str:
        overall = self.global_significance
        value = "refused" if overall is None else f"{global_in_words(overall, '.2f', ' sigma')} global"
        where = f"{self.mass} from {self.best_window.describe()} with {self.best_cut.describe()}"
        return f"<Hunt: {value}{', by the older statistic' * self.is_older}; best in {where}>"

    __str__ = __repr__

    @property
    def is_refused(self) -> bool:
        """Whether a check failed. None of its significances may be shown then, local or global."""
        return self.global_significance is None

    @property
    def is_older(self) -> bool:
        """Whether an earlier release made it, with a statistic that a bent background could fool."""
        return self.statistic < STATISTIC

    @property
    def best_window(self) -> HuntWindow:
        """The window with the highest local significance."""
        return next(each for each in self.windows if each.window == self.best.window)

    @property
    def best_cut(self) -> HuntCut:
        """The test with the highest local significance, with its counts and its fitted background."""
        return next(each for each in self.best_window.cuts if each.efficiency == self.best.efficiency)

    def to_dict(self) -> dict[str, Any]:
        """Every number but the events' scores, as the JSON file has it."""
        return {"format_version": stored_results.FORMAT_VERSION, **self.model_dump(mode="json")}


def global_in_words(
    significance: float, style: str = ".1f", unit: str = "\N{GREEK SMALL LETTER SIGMA}"
) -> str:
    """A negative global significance is no deficit, but an excess that chance would usually beat.

    >>> global_in_words(2.04, unit=" sigma"), global_in_words(-4.1, unit=" sigma")
    ('2.0 sigma', 'under 0 sigma')
    """
    return f"{significance:{style}}{unit}" if significance >= 0 else f"under 0{unit}"


def tests_for(look: str, windows: Iterable[HuntWindow], n_looks: int) -> int:
    """How many tests an excess by this look must allow for, if every look gets an equal share of the risk."""
    return n_looks * sum(each.n_tests for window in windows for each in window.looks if each.name == look)


def local_significance(hunt: HuntResult, window: HuntWindow, cut: HuntCut) -> float:
    """A test's local significance, or NaN if the hunt or that window failed a check."""
    return np.nan if hunt.is_refused or window.refusals or cut.significance is None else cut.significance


def defined(value: float) -> float | None:
    """JSON has no NaN, so a result holds None for what is undefined."""
    return float(value) if np.isfinite(value) else None


def write_result(hunt: HuntResult, path: Path) -> None:
    content = hunt.to_dict()
    if hunt.scores is not None and hunt.ids is not None:
        content["scores"] = np.where(np.isnan(hunt.scores), None, hunt.scores).tolist()  # type: ignore[call-overload]
        content["ids"] = hunt.ids.tolist()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, separators=(",", ":")) + "\n", encoding="utf-8")


def read_result(path: Path) -> HuntResult:
    with explained(f"{path} is not a hunt, or is damaged. "):
        return HuntResult.model_validate(stored_results.read(path))


def features_table(hunt: HuntResult, window: HuntWindow, cut: HuntCut) -> pd.DataFrame:
    """Each feature's share of the model's importance, and its quantiles in the window after and before a cut.

    `shift` is how far the cut moves the median, in half-widths of the central 68% before the cut.
    """
    kept, every = (np.array(each.quantiles, float).reshape(-1, 3) for each in (cut, window.cuts[0]))
    names = [f"{which}_{part}" for which in ("kept", "all") for part in ("low", "median", "high")]
    table = pd.DataFrame(np.hstack([kept, every]), pd.Index(hunt.described, name="feature"), names)
    half_width = (table["all_high"] - table["all_low"]) / 2
    table["shift"] = (table["kept_median"] - table["all_median"]) / half_width.where(half_width > 0)
    shares = dict(zip(hunt.features, window.importances, strict=True)) if window.importances else {}
    table.insert(0, "importance", pd.Series(shares, dtype=float))
    return table.sort_values(["importance", "shift"], ascending=False, key=abs)
