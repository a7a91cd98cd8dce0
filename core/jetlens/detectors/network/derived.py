"""The features of a particle that follow from its momentum, its fields and its jet."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from jetlens.jets.container import Jets
from jetlens.jets.fields import APPLIED_WEIGHT, CHARGED_HADRON, ELECTRON, MUON, NEUTRAL_HADRON, PHOTON

SUMMED_PT = "jet_sum_pt"


class Source(Protocol):
    """What a formula may ask of `Features`."""

    jets: Jets

    def __getitem__(self, name: str) -> np.ndarray: ...

    def has(self, field: str) -> bool: ...

    def masses(self) -> np.ndarray: ...

    def summed(self, name: str) -> np.ndarray: ...


Formula = Callable[[Source], np.ndarray]


def wrapped(angle: np.ndarray) -> np.ndarray:
    """The same angle, from -pi to pi."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def of_whole_jet(f: Source, name: str) -> np.ndarray:
    """The file's own jet_pt, jet_eta, jet_phi or jet_energy, or else that of the constituents' sum.

    JetClass measures particles against the former, and in JetClass-II the two differ by up to 0.09 in eta.
    A value too far off to describe the same jet, such as one in MeV, is passed over.
    """
    summed = f.summed(name)
    if f"jet_{name}" not in f.jets.columns:
        return summed
    stated = f[f"jet_{name}"]
    gap = {"eta": stated - summed, "phi": wrapped(stated - summed)}.get(name, np.log(stated / summed))
    return np.where(np.abs(gap) < 0.5, stated, summed)


def outward_eta(f: Source) -> np.ndarray:
    """The distance from the jet's axis in eta, positive away from the middle of the detector."""
    axis = of_whole_jet(f, "eta")
    return (f["eta"] - axis) * np.where(axis > 0, 1, -1)


def relative_phi(f: Source) -> np.ndarray:
    return wrapped(f["phi"] - of_whole_jet(f, "phi"))


def pileup_weight(f: Source) -> np.ndarray:
    """What the reader multiplied each particle's momentum by. A gap is a file that had no such weights."""
    return np.nan_to_num(f[APPLIED_WEIGHT], nan=1.0) if f.has(APPLIED_WEIGHT) else np.ones(1)


def _is_type(code: int) -> Formula:
    return lambda f: np.where(np.isnan(f["type"]), np.nan, f["type"] == code)


def _significance(name: str) -> Formula:
    # A neutral particle has no track, and so an error of zero.
    return lambda f: np.where(f[f"{name}_error"] <= 0, 0.0, f[name] / f[f"{name}_error"])


DERIVED: dict[str, Formula] = {
    "px": lambda f: f["pt"] * np.cos(f["phi"]),
    "py": lambda f: f["pt"] * np.sin(f["phi"]),
    "pz": lambda f: f["pt"] * np.sinh(f["eta"]),
    "energy": lambda f: np.hypot(f["pt"] * np.cosh(f["eta"]), f.masses()),
    "rapidity": lambda f: np.arcsinh(f["pz"] / np.hypot(f["pt"], f.masses())),
    "pt_fraction": lambda f: f["pt"] / f[SUMMED_PT],
    "pt_rel": lambda f: f["pt"] / f.summed("pt"),
    "energy_fraction": lambda f: f["energy"] / f.summed("energy"),
    "log_pt": lambda f: np.log(f["pt"]),
    "log_energy": lambda f: np.log(f["energy"]),
    "log_pt_fraction": lambda f: np.log(f["pt_fraction"]),
    "log_pt_rel": lambda f: np.log(f["pt_rel"]),
    "log_energy_fraction": lambda f: np.log(f["energy_fraction"]),
    "unweighted_pt": lambda f: f["pt"] / pileup_weight(f),
    "delta_eta": lambda f: f["eta"] - f.summed("eta"),
    "delta_phi": lambda f: wrapped(f["phi"] - f.summed("phi")),
    "delta_r": lambda f: np.hypot(f["delta_eta"], f["delta_phi"]),
    "is_charged_hadron": _is_type(CHARGED_HADRON),
    "is_neutral_hadron": _is_type(NEUTRAL_HADRON),
    "is_photon": _is_type(PHOTON),
    "is_electron": _is_type(ELECTRON),
    "is_muon": _is_type(MUON),
    "tanh_d0": lambda f: np.tanh(f["d0"]),
    "tanh_dz": lambda f: np.tanh(f["dz"]),
    "d0_significance": _significance("d0"),
    "dz_significance": _significance("dz"),
}
