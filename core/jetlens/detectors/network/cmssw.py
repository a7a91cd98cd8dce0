"""The particle variables of CMS's taggers, under the names that CMSSW gives them.

The definitions are those of RecoBTag/FeatureTools, in DeepBoostedJetTagInfoProducer.cc and
TrackInfoBuilder.cc. CMS gives lengths in cm, and its dxy has the opposite sign to d0. The names that begin
with `jet_pfcand_` are left undefined, for the user to fill in.
"""

import numpy as np

from jetlens.detectors.network.derived import (
    Formula,
    Source,
    of_whole_jet,
    outward_eta,
    pileup_weight,
    relative_phi,
)
from jetlens.jets.fields import APPLIED_WEIGHT

PREFIX = "pfcand_"
UNWEIGHTED = "_nopuppi"
_MM_PER_CM = 10
_PION_MASS = 0.13957


def _cosine(f: Source) -> np.ndarray:
    """Of the angle between a particle's momentum and its jet's."""
    eta, axis = f["eta"], of_whole_jet(f, "eta")
    return (np.cos(relative_phi(f)) + np.sinh(eta) * np.sinh(axis)) / (np.cosh(eta) * np.cosh(axis))


def _sine(f: Source) -> np.ndarray:
    return np.sqrt(np.maximum(1 - _cosine(f) ** 2, 0))


def _rapidity_along_jet(f: Source) -> np.ndarray:
    """CMSSW takes every track for a pion here."""
    momentum = f["unweighted_pt"] * np.cosh(f["eta"])
    return np.arctanh(momentum * _cosine(f) / np.hypot(momentum, _PION_MASS))


def _of_tracks(formula: Formula) -> Formula:
    """A variable that is 0 without a track. CMS keeps no track for the softest charged particles either."""

    def variable(f: Source) -> np.ndarray:
        sign_of_track = f["d0_error"] if f.has("d0_error") else np.abs(f["charge"])
        return np.where(np.isnan(sign_of_track), np.nan, np.where(sign_of_track > 0, formula(f), 0.0))

    return variable


_SHORT_NAMES: dict[str, str | Formula] = {
    "mask": "mask",
    "charge": "charge",
    "isEl": "is_electron",
    "isMu": "is_muon",
    "isChargedHad": "is_charged_hadron",
    "isGamma": "is_photon",
    "isNeutralHad": "is_neutral_hadron",
    "puppiw": APPLIED_WEIGHT,
    "pt_log": "log_pt",
    "pt_log_nopuppi": lambda f: np.log(f["unweighted_pt"]),
    "e_log_nopuppi": lambda f: np.log(f["energy"] / pileup_weight(f)),
    "ptrel": lambda f: f["pt"] / of_whole_jet(f, "pt"),
    "erel": lambda f: f["energy"] / of_whole_jet(f, "energy"),
    "ptrel_log": lambda f: np.log(f["pfcand_ptrel"]),
    "erel_log": lambda f: np.log(f["pfcand_erel"]),
    "etarel": outward_eta,
    "phirel": relative_phi,
    "deltaR": lambda f: np.hypot(outward_eta(f), relative_phi(f)),
    "abseta": lambda f: np.abs(f["eta"]),
    "dxy": lambda f: -f["d0"] / _MM_PER_CM,
    "dz": lambda f: f["dz"] / _MM_PER_CM,
    "dxysig": lambda f: -f["d0_significance"],
    "dzsig": "dz_significance",
    "btagEtaRel": _of_tracks(_rapidity_along_jet),
    "btagPtRatio": _of_tracks(_sine),
    "btagPParRatio": _of_tracks(_cosine),
}
VARIABLES = {PREFIX + name: formula for name, formula in _SHORT_NAMES.items()}
