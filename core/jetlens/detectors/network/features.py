"""The features of particles and jets that a network can ask for by name."""

import difflib
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from jetlens.arrays import as_scores
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.fields import CHARGED_HADRON, ELECTRON, FIELDS, MUON, NEUTRAL_HADRON, PHOTON
from jetlens.jets.kinematics import kinematics
from jetlens.jets.observables import LABELS, observables

JET_PREFIX = "jet_"
SUMMED_PT = "jet_sum_pt"
_MOMENTUM = ("pt", "eta", "phi", "mass")


class Features:
    """The features of some jets by name, which is what a user's function of the jets receives.

    `features["pt"]` has shape (jets, particles), with the hardest particle first and zeros as padding.
    A name that begins with `jet_` has shape (jets, 1), so that the two kinds combine by broadcasting.

    >>> features = Features(Jets.from_padded([[[10, 0, 0], [30, 0, 0]]]), 3)
    >>> features["pt_fraction"].tolist(), features["jet_pt"].tolist()
    ([[0.75, 0.25, 0.0]], [[40.0]])
    """

    def __init__(self, jets: Jets, particles: int):
        """Observables among the jets' columns are used as they are. An atlas's count every constituent."""
        self.jets, self.particles = jets, particles
        jets.warn_if_truncated("the network gets padding in place of their softer particles", particles)
        self.mask = np.arange(particles) < jets.counts[:, None]
        self._source = (jets.offsets[:-1, None] + np.arange(particles))[self.mask]
        self._computed: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.jets)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._computed:
            with np.errstate(all="ignore"):
                values = self._of_jets(name)[:, None] if self.is_per_jet(name) else self._of_particles(name)
            values.flags.writeable = False  # Several inputs may share it.
            self._computed[name] = values
        return self._computed[name]

    def is_per_jet(self, name: str) -> bool:
        return name.startswith(JET_PREFIX) and name not in self.jets.fields

    def padded(self, flat: np.ndarray) -> np.ndarray:
        """Lay out one value for each row of `jets.particles` as (jets, particles)."""
        values = np.zeros(self.mask.shape)
        values[self.mask] = flat[self._source]
        return values

    def summed(self, name: str) -> np.ndarray:
        """(jets, 1): the pt, eta, phi, mass or energy of the sum of all of a jet's constituents."""
        if name == "energy":
            return np.hypot(self.summed("pt") * np.cosh(self.summed("eta")), self.summed("mass"))
        return self._momenta[name].to_numpy(np.float64)[:, None]

    @cached_property
    def _momenta(self) -> pd.DataFrame:
        if set(_MOMENTUM) <= set(self.jets.columns):
            return self.jets.columns
        self.jets.warn_if_truncated("their axis and momentum are not those of the whole jets")
        return kinematics(self.jets)

    @cached_property
    def _observables(self) -> pd.DataFrame:
        return observables(self.jets)

    def _of_particles(self, name: str) -> np.ndarray:
        if name in ("mask", "padding"):
            return self.mask == (name == "mask")
        if name in _MOMENTUM:
            return self.padded(self.jets.particles[:, _MOMENTUM.index(name)])
        if name in self.jets.fields:
            return self.padded(self.jets.fields[name])
        if name in DERIVED:
            return np.where(self.mask, DERIVED[name](self), 0.0)
        raise self._unknown(name)

    def _of_jets(self, name: str) -> np.ndarray:
        short = name.removeprefix(JET_PREFIX)
        if name == SUMMED_PT:
            self.jets.warn_if_truncated("their summed pT is too low, and pt_fraction too high")
            owner = np.repeat(np.arange(len(self)), self.jets.counts)
            return np.bincount(owner, self.jets.particles[:, 0], len(self))
        if name in self.jets.columns:
            return as_scores(self.jets.columns[name], name).astype(np.float64)
        if short in (*_MOMENTUM, "energy"):
            return self.summed(short)[:, 0].copy()
        if short in self.jets.columns:
            return as_scores(self.jets.columns[short], short).astype(np.float64)
        if short in LABELS:
            return self._observables[short].to_numpy(np.float64, copy=True)
        raise self._unknown(name)

    def _unknown(self, name: str) -> JetlensError:
        fields = list(self.jets.fields)
        if name in FIELDS:
            return JetlensError(
                f"The network needs each particle's {name}, and these jets have "
                f"{'only ' + ', '.join(fields) if fields else 'no particle fields'}. Build the atlas again "
                "from files that hold it, keeping the particle fields, or leave it out of the inputs."
            )
        of_jets = [*LABELS, "energy", "sum_pt", *map(str, self.jets.columns)]
        if name in of_jets:
            return JetlensError(f"{name!r} belongs to the jet, not to a particle. Write {JET_PREFIX}{name}.")
        of_particles = [*_MOMENTUM, *DERIVED, *fields, "mask", "padding"]
        known = [*of_particles, *(JET_PREFIX + each.removeprefix(JET_PREFIX) for each in of_jets)]
        guess = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
        return JetlensError(
            f"These jets have no feature or particle field {name!r}.{guess} Choose from "
            f"{', '.join(of_particles)}, or {JET_PREFIX} and the name of a column."
        )


def wrapped(angle: np.ndarray) -> np.ndarray:
    """The same angle, from -pi to pi."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _is_type(code: int) -> Callable[[Features], np.ndarray]:
    return lambda f: np.where(np.isnan(f["type"]), np.nan, f["type"] == code)


def _significance(name: str) -> Callable[[Features], np.ndarray]:
    # A neutral particle has no track, and so an error of zero.
    return lambda f: np.where(f[f"{name}_error"] <= 0, 0.0, f[name] / f[f"{name}_error"])


DERIVED: dict[str, Callable[[Features], np.ndarray]] = {
    "px": lambda f: f["pt"] * np.cos(f["phi"]),
    "py": lambda f: f["pt"] * np.sin(f["phi"]),
    "pz": lambda f: f["pt"] * np.sinh(f["eta"]),
    "energy": lambda f: np.hypot(f["pt"] * np.cosh(f["eta"]), f["mass"]),
    "rapidity": lambda f: np.arcsinh(f["pz"] / np.hypot(f["pt"], f["mass"])),
    "pt_fraction": lambda f: f["pt"] / f[SUMMED_PT],
    "pt_rel": lambda f: f["pt"] / f.summed("pt"),
    "energy_fraction": lambda f: f["energy"] / f.summed("energy"),
    "log_pt": lambda f: np.log(f["pt"]),
    "log_energy": lambda f: np.log(f["energy"]),
    "log_pt_fraction": lambda f: np.log(f["pt_fraction"]),
    "log_pt_rel": lambda f: np.log(f["pt_rel"]),
    "log_energy_fraction": lambda f: np.log(f["energy_fraction"]),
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
