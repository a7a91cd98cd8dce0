"""From the user's description of a network's arguments to the arrays that it is called with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jetlens.arrays import as_floats
from jetlens.detectors.network.features import Features, Filling
from jetlens.errors import JetlensError


class WholeInput(ABC):
    """An argument of a network that jetlens builds in one piece, such as an image."""

    @property
    def particle_axes(self) -> tuple[int, ...]:
        """The axes of the array that run over the particles."""
        return ()

    @abstractmethod
    def describe(self) -> Any:
        """Its settings as plain data, for the manifest."""

    @abstractmethod
    def array(self, features: Features, channels_first: bool) -> np.ndarray:
        """The argument, with the jets along its first axis."""

    @abstractmethod
    def readers(self) -> dict[str, Callable[[Features], Any]]:
        """For each variable that it reads, a function that raises `MissingFeature` if the jets lack it."""


Feature = str | Callable[[Features], Any]
Input = Feature | Sequence[Feature] | WholeInput


def checked_inputs(inputs: Any) -> dict[str, Input]:
    example = 'inputs={"x": ["pt_fraction", "delta_eta", "delta_phi"]}'
    if not isinstance(inputs, Mapping) or not inputs:
        raise JetlensError(f"Name each argument of the network and its features, as in {example}.")
    for argument, entry in inputs.items():
        features = entry if isinstance(entry, list | tuple) else [entry]
        if any(isinstance(each, type) for each in features):
            raise JetlensError(f"The input {argument!r} is a class. Give an instance, as in JetImage().")
        named = all(isinstance(each, str) or callable(each) for each in features)
        usable = named or isinstance(entry, WholeInput)
        if not (isinstance(argument, str) and features and usable):
            raise JetlensError(f"The input {argument!r} must list names or functions, as in {example}.")
    return dict(inputs)


def checked_fill(fill: Any) -> dict[str, Filling]:
    example = 'fill={"pfcand_quality": 5, "pfcand_normchi2": "chi2"}'
    if not isinstance(fill, Mapping | None):
        raise JetlensError(f"fill maps variables to features, functions or constants, as in {example}.")
    checked: dict[str, Filling] = {}
    for name, given in (fill or {}).items():
        if isinstance(given, int | float | np.number) and np.isfinite(given):
            checked[str(name)] = float(given)
        elif isinstance(given, str) or callable(given):
            checked[str(name)] = given
        else:
            raise JetlensError(
                f"{name} cannot be filled with {given!r}. Give a feature's name, a function or a finite "
                f"number, as in {example}."
            )
    return checked


def described_filling(given: Filling) -> str:
    if isinstance(given, str):
        return f"feature {given}"
    return described(given) if callable(given) else f"constant {given:g}"


def described(entry: Input) -> Any:
    """An input as plain data, for the manifest."""
    if isinstance(entry, list | tuple):
        return [described(each) for each in entry]
    if isinstance(entry, WholeInput):
        return entry.describe()
    return entry if isinstance(entry, str) else f"function {getattr(entry, '__name__', type(entry).__name__)}"


def input_array(argument: str, entry: Input, features: Features, channels_first: bool) -> np.ndarray:
    """One argument of the network, with one entry for each jet along its first axis.

    A list gives (jets, particles, features), or (jets, features) if every feature belongs to the jet.
    A lone name has no axis of features, and a lone function's result is passed on as it is.
    """
    if isinstance(entry, str):
        values = _finite(features[entry], entry, argument)
        return values[:, 0] if features.is_per_jet(entry) else values
    if isinstance(entry, WholeInput):
        return _finite(entry.array(features, channels_first), "a variable", argument)
    if callable(entry):
        return _finite(_whole_input(entry, features, argument), "the function's result", argument)
    columns = [_column(each, features, argument) for each in entry]
    if all(values.ndim == 1 for values in columns):
        return np.stack(columns, axis=1, dtype=np.float64)
    spread = [values if values.ndim == 2 else values[:, None] * features.mask for values in columns]
    return np.stack(spread, axis=1 if channels_first else 2, dtype=np.float64)


def call(session: Callable[[dict[str, np.ndarray]], Any], inputs: dict[str, np.ndarray]) -> Any:
    """What the network returns. If it fails, the message gives the shapes that it failed on."""
    try:
        return session(inputs)
    except JetlensError:
        raise
    except Exception as error:  # The user's own code may raise anything. Its traceback stays attached.
        cause = " ".join(str(error).split())[:300]
        shapes = ", ".join(f"{name} of shape {values.shape}" for name, values in inputs.items())
        remedy = "Check the list of features, the number of particles and channels_first."
        if "memory" in f"{type(error).__name__} {cause}".lower():
            remedy = "Lower batch_size."
        raise JetlensError(
            f"The network failed on {shapes} ({type(error).__name__}: {cause}). {remedy}"
        ) from error


def _whole_input(function: Callable[[Features], Any], features: Features, argument: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = function(features)
    # Indices and masks keep their type.
    if not (type(values) is np.ndarray and values.dtype.kind in "biu"):
        values = as_floats(values, f"The input {argument!r}")
    if values.shape[:1] != (len(features),):
        raise JetlensError(
            f"The function for the input {argument!r} gave shape {values.shape} for {len(features)} jets. "
            "Its first axis must run over the jets."
        )
    return values


def _column(feature: Feature, features: Features, argument: str) -> np.ndarray:
    """(jets, particles) for a feature of particles, and (jets,) for one of jets."""
    label = described(feature)
    if isinstance(feature, str):
        values = features[feature][:, 0] if features.is_per_jet(feature) else features[feature]
        return _finite(values, label, argument)
    with np.errstate(all="ignore"):  # A logarithm meets the zeros of the padding.
        values = as_floats(feature(features), f"The result of the {label}")
    if values.shape == features.mask.shape:
        return _finite(np.where(features.mask, values, 0.0), label, argument)
    if values.shape in ((len(features),), (len(features), 1)):
        return _finite(values.reshape(-1), label, argument)
    raise JetlensError(
        f"The {label} in the input {argument!r} gave shape {values.shape}. It must give "
        f"{features.mask.shape} for a feature of particles, or ({len(features)},) for one of jets."
    )


def _finite(values: np.ndarray, label: str, argument: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise JetlensError(
            f"In the input {argument!r}, {label} is missing or not finite for some jets. Score only jets "
            "that have it, or give a function that fills the gaps, such as "
            "lambda f: np.nan_to_num(f[NAME])."
        )
    return values
