"""Checks for the values that arrive as JSON, from a URL or a saved view."""

import dataclasses
import json
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

from jetlens.errors import JetlensError

LARGEST = 1e300


class Plain:
    """A frozen dataclass that checks its own fields, and goes to and from JSON."""

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(self, default=dataclasses.asdict))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | Self) -> Self:
        if isinstance(stored, cls):
            return stored
        try:
            return cls(**stored)  # type: ignore[arg-type]
        except TypeError as error:
            raise JetlensError(f"This is not a valid {cls.__name__.lower()}: {error}.") from None

    def _store(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def number(value: Any, what: str, low: float = -LARGEST, high: float = LARGEST) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise JetlensError(f"{what} must be a number.")
    checked = value if isinstance(value, int) else float(value)
    if not low <= checked <= high:
        raise JetlensError(f"{what} must be a number from {low:g} to {high:g}.")
    return float(checked)


def whole_number(value: Any, what: str, low: int, high: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise JetlensError(f"{what} must be a whole number from {low} to {high}.")
    return int(value)


def of_type(value: Any, kind: type | tuple[type, ...], what: str) -> Any:
    if not isinstance(value, kind):
        raise JetlensError(f"{what} cannot be of type {type(value).__name__}.")
    return value


def one_of(value: Any, choices: tuple, what: str) -> None:
    if value not in choices:
        raise JetlensError(
            f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices)) or 'none'}."
        )
