"""The options of a hunt. They are checked here, before anything is read or trained."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from jetlens.detectors.resonant.regions import as_window
from jetlens.errors import JetlensError
from jetlens.evaluation.folds import MAX_FOLDS
from jetlens.search.methods import untrained
from jetlens.search.result import Window

EFFICIENCIES = (0.1, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)
MOST_DEGREE = 3
MOST_CUTS = 50
MOST_TOYS = 100_000
_PEAK_SHARE = 0.25
_MOST_HELD_BACK = 0.9


@dataclass(frozen=True)
class Plan:
    """How each window is searched. `detector` is unfitted, or None if the one feature is itself the score.

    With `every_look`, the detector is one of several looks, as far as the features allow for them. With
    `broad_too`, the fit also tries a broader peak.
    """

    detector: Any = None
    cuts: Sequence[float] = EFFICIENCIES
    sideband: float | None = None
    degree: int = 1
    remove_dependence: bool = True
    seed: int = 0
    peak_width: float | None = None
    every_look: bool = False
    broad_too: bool = False

    def __post_init__(self) -> None:
        if self.detector is not None:
            if not {"signal_region", "n_folds"} <= getattr(self.detector, "get_params", dict)().keys():
                raise JetlensError(
                    f"A {type(self.detector).__name__} cannot search a window. Give a method's name, or an "
                    "estimator such as jl.detectors.CWoLa()."
                )
            if self.detector.n_folds < 2:
                raise JetlensError(
                    "A hunt needs at least 2 folds, or it would find the noise that it was trained on."
                )
        for cut in self.cuts:
            if not (isinstance(cut, Real) and 0 < cut <= 1):
                raise JetlensError(
                    f"A cut is the share of events kept, above 0 and up to 1, such as 0.01; not {cut}."
                )
        if len(self.cuts) > MOST_CUTS:
            raise JetlensError(f"Give at most {MOST_CUTS} cuts, not {len(self.cuts):,}.")
        check_whole("The degree of the fit", self.degree, 0, MOST_DEGREE)
        check_whole("The seed", self.seed, 0, 2**63)
        check_width("The sideband width", self.sideband)
        check_width("The peak's width", self.peak_width)

    def sideband_of(self, window: Window) -> float:
        """The width of each sideband that a method learns from."""
        return (window[1] - window[0]) / 2 if self.sideband is None else self.sideband

    def peak_share(self, window: Window) -> float:
        """The standard deviation of a peak, as a share of the window's width."""
        if self.peak_width is None:
            return _PEAK_SHARE
        width = window[1] - window[0]
        if not 0.999 / 16 <= self.peak_width / width <= 0.501:
            raise JetlensError(
                f"A window of width {width:g} suits a peak's width from {width / 16:g} to {width / 2:g}, not "
                f"{self.peak_width:g}. Make the window about four times as wide as the peak."
            )
        return round(self.peak_width / width, 9)


@dataclass(frozen=True)
class Settings:
    """The arguments of `jl.hunt` that decide its result. Its docstring describes them."""

    signal_region: Window | None = None
    scan: float | None = None
    step: float | None = None
    sideband: float | None = None
    peak_width: float | None = None
    method: Any = None
    mass: str | None = None
    features: Sequence[str] | None = None
    score: str | None = None
    jet: str | None = None
    samples: Sequence[str] | None = None
    where: Sequence[str] | None = None
    cuts: Sequence[float] | None = None
    degree: int = 1
    folds: int = 5
    inject: int | None = None
    toys: int = 0
    hold_back: float = 0.0
    remove_dependence: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if (self.signal_region is None) == (self.scan is None):
            raise JetlensError(
                "Give either --signal-region LOW HIGH or --scan WIDTH, in the units of the mass."
            )
        if self.step is not None and self.scan is None:
            raise JetlensError("--step belongs to a scan. Give --scan WIDTH, or leave it out.")
        if self.score is not None and self.method is not None:
            raise JetlensError("With --score nothing is trained. Leave out --method, or --score.")
        check_width("The width of a scan", self.scan)
        check_width("The step of a scan", self.step)
        check_whole("The number of folds", self.folds, 2, MAX_FOLDS)
        check_whole("The number of toys", self.toys, 0, MOST_TOYS)
        if not (isinstance(self.hold_back, Real) and 0 <= float(self.hold_back) <= _MOST_HELD_BACK):
            raise JetlensError(
                f"The share to hold back is from 0 to {_MOST_HELD_BACK}, such as 0.3; not {self.hold_back}."
            )
        if self.inject is not None:
            check_whole("The number of events to inject", self.inject, 0, 10**12)
        if self.signal_region is not None:
            object.__setattr__(self, "signal_region", as_window(self.signal_region))
        for name in ("features", "samples", "where", "cuts"):
            object.__setattr__(self, name, as_list(getattr(self, name)))

    @property
    def is_default(self) -> bool:
        """Whether jetlens chooses how to look, and may so make its own features."""
        return self.method is None and self.score is None

    @property
    def method_name(self) -> str | None:
        if self.score is not None:
            return None
        if self.method is None or isinstance(self.method, str):
            return self.method or "cwola"
        return type(self.method).__name__

    def plan(self) -> Plan:
        detector = self.method
        if self.method_name and (detector is None or isinstance(detector, str)):
            detector = untrained(self.method_name, n_folds=self.folds)
        cuts = self.cuts or EFFICIENCIES
        fitting = self.sideband, self.degree, self.remove_dependence, self.seed, self.peak_width
        return Plan(detector, cuts, *fitting, every_look=self.is_default)

    def to_dict(self) -> dict[str, Any]:
        """As JSON types, and as `jl.hunt` takes them. An estimator is only described."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        if not (self.method is None or isinstance(self.method, str)):
            values["method"] = described(self.method)
        return {name: np.asarray(value).tolist() for name, value in values.items()}


def described(detector: Any) -> str:
    """An estimator's class and all of its settings."""
    return str(detector and (type(detector).__name__, detector.get_params()))


def as_list(given: Any) -> list[Any] | None:
    """One value stands for a list of one, and an empty list for none."""
    if given is None:
        return None
    return [given] if isinstance(given, str | Real) else list(given) or None


def check_whole(what: str, value: Any, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise JetlensError(f"{what} must be a whole number from {least:,} to {most:,}, not {value}.")


def check_width(what: str, value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise JetlensError(f"{what} must be positive, in the units of the mass; not {value}.")
