"""What the validation of a search found."""

import json
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, NonNegativeInt

from jetlens import stored_results
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.view.validation import Model, explained

FILE_NAME = "validation.json"
HUNT = "hunt"
DISCOVERY = 5.0
EVIDENCE = 3.0


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class NullTest(_Part):
    """The global significances of one search in samples with no signal. None stands for a refusal."""

    search: str
    sample: str
    events: NonNegativeInt
    significances: tuple[float | None, ...]

    @property
    def highest(self) -> float | None:
        return max((each for each in self.significances if each is not None), default=None)

    @property
    def false_alarms(self) -> int:
        return sum(each is not None and each >= EVIDENCE for each in self.significances)


class Injected(_Part):
    """One hunt with `events` of signal added, whose `strength` is S / sqrt(B) in the uncut window."""

    events: NonNegativeInt
    strength: float
    significance: float | None
    look: str = ""


class Reach(_Part):
    """The smallest strength of a signal with which a search reaches 5 sigma global.

    `sigma_min` is None if the search did not reach it, with up to the largest strength that was `tried`.
    """

    search: str
    signal: str
    sigma_min: float | None
    tried: tuple[Injected, ...]

    def describe(self) -> str:
        if self.sigma_min is not None:
            return f"{self.sigma_min:.2f}"
        if all(each.significance is None for each in self.tried):
            return "refused"
        if all((each.significance or 0) >= DISCOVERY for each in self.tried):
            return f"under {min(each.strength for each in self.tried):.2f}"
        return f"over {max(each.strength for each in self.tried):.1f}"


class ValidationResult(_Part):
    """`jl.Validation` describes the fields."""

    version: str
    statistic: int
    settings: dict[str, Any]
    input_hash: str
    mass: str
    features: tuple[str, ...]
    control_cut: str = ""
    background: str
    events: NonNegativeInt
    in_window: NonNegativeInt
    nulls: tuple[NullTest, ...] = ()
    reaches: tuple[Reach, ...] = ()
    skipped: dict[str, str] = Field(default_factory=dict)

    @property
    def searches(self) -> list[str]:
        """The searches that signals were injected into."""
        return list(dict.fromkeys(each.search for each in self.reaches))

    @property
    def signals(self) -> list[str]:
        """The names of those signals."""
        return list(dict.fromkeys(each.signal for each in self.reaches))

    @property
    def reach(self) -> dict[tuple[str, str], Reach]:
        """The `reaches`, by the names of their search and their signal."""
        return {(each.search, each.signal): each for each in self.reaches}


def write_validation(found: ValidationResult, folder: Path) -> None:
    content = {"format_version": stored_results.FORMAT_VERSION, **found.model_dump(mode="json")}
    with replacing(folder / FILE_NAME) as temporary:
        temporary.write_text(json.dumps(content) + "\n", encoding="utf-8")


def read_validation(folder: Path) -> ValidationResult:
    if not (folder / FILE_NAME).is_file():
        raise JetlensError(
            f"{folder} holds no finished validation. Run `jetlens validate` again to resume it."
        )
    with explained(f"The validation in {folder} is damaged. "):
        return ValidationResult.model_validate(stored_results.read(folder / FILE_NAME))
