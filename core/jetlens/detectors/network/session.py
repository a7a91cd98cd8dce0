"""What the three kinds of model have in common once they run, and how a Python function is called."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jetlens.errors import JetlensError


class Session:
    """A model that is ready to be called with its inputs by name.

    `batch_size` is set if it takes only that many jets at once. `is_coarse` says that it computes with few
    bits, so that its answers carry more rounding. `may_compile` says that each new shape of its inputs may
    cost a compilation. `layers` holds what the last call left in inner layers.
    """

    batch_size: int | None = None
    is_coarse = False
    may_compile = False

    def __init__(self) -> None:
        self.layers: dict[str, Any] = {}

    def as_native(self, values: np.ndarray) -> Any:
        """An input as the model gets it."""
        return values

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Any:
        raise NotImplementedError


def parameter_names(function: Callable[..., Any]) -> tuple[list[str], bool]:
    """The names of a function's arguments, and whether it takes any other name too."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled functions have no signature.
        return [], False
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return names, any(each.kind is each.VAR_KEYWORD for each in parameters)


def required_arguments(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 0
    return sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters)


def call_by_name(
    function: Callable[..., Any], inputs: Mapping[str, Any], names: list[str], takes_any_name: bool
) -> Any:
    if set(inputs) <= set(names) or (len(inputs) > 1 and takes_any_name):
        return function(**inputs)
    # A lone input serves whatever its name, as a Sequential's argument has none that users know.
    if len(inputs) == 1 or not names:
        return function(*inputs.values())
    raise JetlensError(
        f"The inputs are named {', '.join(inputs)}, but the network's arguments are "
        f"{', '.join(names)}. Name each input after its argument."
    )


def require_exact(name: str, values: np.ndarray, dtype: np.dtype) -> None:
    """Refuse an input that would not survive being stored as the type that the model declares."""
    with np.errstate(all="ignore"):
        stored = values.astype(dtype)
    if dtype.kind == "f" and not np.isfinite(stored).all():
        raise JetlensError(f"The input {name!r} has values too large for the model's {dtype}. Scale them.")
    if dtype.kind != "f" and (stored != values).any():
        raise JetlensError(
            f"The model takes {name!r} as {dtype}, which cannot hold values such as "
            f"{values[stored != values][0]:g}. Give it the whole numbers that it was trained on, with a "
            "function that scales and rounds the features."
        )
