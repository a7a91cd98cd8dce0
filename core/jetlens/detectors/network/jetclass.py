"""The variables that networks trained on JetClass and JetClass-II read, under the names that weaver sees."""

import numpy as np

from jetlens.detectors.network.derived import Formula, of_whole_jet, outward_eta, relative_phi


def _scaled(name: str) -> Formula:
    """Sophon scales every jet to a pT of 500 GeV."""
    return lambda f: f[name] * 500 / of_whole_jet(f, "pt")


# As the data configurations of Particle Transformer (JetClass) and Sophon (JetClass-II) define them.
VARIABLES: dict[str, str | Formula] = {
    **{f"part_{name}": name for name in ("mask", "px", "py", "pz", "energy", "pt", "eta", "phi", "charge")},
    **{f"part_{name}_scale": _scaled(name) for name in ("px", "py", "pz", "energy", "pt")},
    "part_pt_log": "log_pt",
    "part_e_log": "log_energy",
    "part_pt_scale_log": lambda f: np.log(_scaled("pt")(f)),
    "part_e_scale_log": lambda f: np.log(_scaled("energy")(f)),
    "part_logptrel": lambda f: np.log(f["pt"] / of_whole_jet(f, "pt")),
    "part_logerel": lambda f: np.log(f["energy"] / of_whole_jet(f, "energy")),
    "part_deta": outward_eta,
    "part_dphi": relative_phi,
    "part_deltaR": lambda f: np.hypot(outward_eta(f), relative_phi(f)),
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
}
