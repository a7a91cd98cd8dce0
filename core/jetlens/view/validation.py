"""Frozen values that pydantic checks, for settings that arrive from a user, a link or a saved view."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Self, TypeVar, dataclass_transform

import pydantic
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator
from pydantic_core import to_jsonable_python

from jetlens.errors import JetlensError

T = TypeVar("T")

# Small enough that the difference of two never overflows.
Number = Annotated[float, Field(ge=-1e300, le=1e300)]

_CONFIG = ConfigDict(allow_inf_nan=False, extra="forbid")


def within(low: float, high: float) -> WrapValidator:
    """For an annotated number that users type. Whatever is wrong with it, the message gives its range."""

    def check(given: Any, read: Callable[[Any], float]) -> float:
        with suppress(ValidationError):
            value = read(given)
            if low <= value <= high:
                return value
        raise ValueError(f"give a {'whole ' * isinstance(low, int)}number from {low:g} to {high:g}")

    return WrapValidator(check)


@contextmanager
def explained(prefix: str = "", positional: Sequence[str] = ()) -> Iterator[None]:
    """Turn pydantic's list of problems into a JetlensError of one line, which names the first of them."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        path = list(problem["loc"])
        if path and isinstance(path[0], int) and path[0] < len(positional):
            path[0] = positional[path[0]]
        place = f"{'.'.join(map(str, path))}: " if path else ""
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise JetlensError(f"{prefix}{place}{message}.") from None


class Model(BaseModel):
    """A value with many fields, which are given by name."""

    model_config = ConfigDict(frozen=True, **_CONFIG)

    def but(self, **changes: object) -> Self:
        """Change some fields.

        changes  The new values, by the names of their fields.

        Returns a copy, which is checked as a new value is.

        >>> import jetlens as jl
        >>> jl.View().but(bins=16).bins
        16
        """
        with explained():
            return self.model_validate(dict(self) | changes)


class Value:
    """A value with a few fields, which may be given in order. Decorate each subclass with `validated`."""

    def to_dict(self) -> dict[str, Any]:
        return to_jsonable_python(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        with explained():
            return pydantic.TypeAdapter(cls).validate_python(stored)


@dataclass_transform(frozen_default=True)
def validated(cls: type[T]) -> type[T]:
    """Make a frozen, hashable dataclass whose constructor raises JetlensError for a bad field."""
    made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
    construct, names = made.__init__, [field.name for field in dataclasses.fields(made)]

    @functools.wraps(construct)
    def checked(self: T, *values: Any, **named: Any) -> None:
        with explained(positional=names):
            construct(self, *values, **named)

    made.__init__ = checked
    return made


def only_if_set(field: str) -> Any:
    """For a `Value`'s rarely used field, so that it is written out only where it says something."""

    def written(self: Any, write: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in write(self).items() if name != field or value}

    return pydantic.model_serializer(mode="wrap")(written)


def one_of(value: Any, choices: tuple, what: str) -> None:
    """Refuse a name that is not among the choices, and list them."""
    if value not in choices:
        raise JetlensError(
            f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices)) or 'none'}."
        )
