"""The variables that networks trained on JetClass and JetClass-II read, under the names that weaver sees."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jetlens.detectors.network.features import Features, wrapped
from jetlens.errors import JetlensError


def _jet(f: Features, name: str) -> np.ndarray:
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


def _deta(f: Features) -> np.ndarray:
    """Positive away from the middle of the detector."""
    return (f["eta"] - _jet(f, "eta")) * np.where(_jet(f, "eta") > 0, 1, -1)


def _dphi(f: Features) -> np.ndarray:
    return wrapped(f["phi"] - _jet(f, "phi"))


def _scaled(name: str) -> Callable[[Features], np.ndarray]:
    """Sophon scales every jet to a pT of 500 GeV."""
    return lambda f: f[name] * 500 / _jet(f, "pt")


# As the data configurations of Particle Transformer (JetClass) and Sophon (JetClass-II) define them.
VARIABLES: dict[str, str | Callable[[Features], np.ndarray]] = {
    **{f"part_{name}": name for name in ("mask", "px", "py", "pz", "energy", "pt", "eta", "phi", "charge")},
    **{f"part_{name}_scale": _scaled(name) for name in ("px", "py", "pz", "energy", "pt")},
    "part_pt_log": "log_pt",
    "part_e_log": "log_energy",
    "part_pt_scale_log": lambda f: np.log(_scaled("pt")(f)),
    "part_e_scale_log": lambda f: np.log(_scaled("energy")(f)),
    "part_logptrel": lambda f: np.log(f["pt"] / _jet(f, "pt")),
    "part_logerel": lambda f: np.log(f["energy"] / _jet(f, "energy")),
    "part_deta": _deta,
    "part_dphi": _dphi,
    "part_deltaR": lambda f: np.hypot(_deta(f), _dphi(f)),
    "part_isChargedHadron": "is_charged_hadron",
    "part_isNeutralHadron": "is_neutral_hadron",
    "part_isPhoton": "is_photon",
    "part_isElectron": "is_electron",
    "part_isMuon": "is_muon",
    "part_d0": "tanh_d0",
    "part_dz": "tanh_dz",
    "part_d0val": "d0",
    "part_dzval": "dz",
    "part_d0err": "d0_error",
    "part_dzerr": "dz_error",
    **{f"jet_{name}": partial(_jet, name=name) for name in ("pt", "eta", "phi", "energy")},
}


def look_up(features: Features, name: str) -> tuple[np.ndarray, bool]:
    """A variable's values, and whether it belongs to the jet."""
    fields, columns = features.jets.fields, features.jets.columns
    if name in fields:
        return features.padded(fields[name]), False
    if name in VARIABLES:
        known = VARIABLES[name]
        return features[known] if isinstance(known, str) else known(features), name.startswith("jet_")
    if name.startswith("part_") and name.removeprefix("part_") in fields:
        return features.padded(fields[name.removeprefix("part_")]), False
    if name in columns:
        return features[name if name.startswith("jet_") else f"jet_{name}"], True
    if name == "jet_nparticles":
        return features["jet_n_constituents"], True
    raise JetlensError(
        f"The model reads the variable {name!r}, which JetClass does not define and these jets do not hold. "
        "Build the atlas with a particle field or a column of that name, or describe the inputs yourself "
        "with jetlens.detectors.Network."
    )
