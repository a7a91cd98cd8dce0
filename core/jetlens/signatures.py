"""Signatures that help() can show in a few lines."""

import inspect
from collections.abc import Callable, Iterable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def shown_without_types(function: Function) -> Function:
    """For a function of many arguments, whose types would bury its docstring. mypy still sees them."""
    show_parameters(function, inspect.signature(function).parameters.values())
    return function


def show_parameters(function: Callable[..., object], parameters: Iterable[inspect.Parameter]) -> None:
    plain = [each.replace(annotation=each.empty) for each in parameters]
    function.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
