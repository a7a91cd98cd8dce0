"""How Delphes, CMS and JetClass describe a particle, translated into the standard fields.

The standard is that of Delphes and JetClass. Lengths are in mm, and d0 = x sin(phi) - y cos(phi) at the
point (x, y) where the track comes closest to the beam.
"""

from collections.abc import Mapping

import numpy as np

from jetlens.jets.fields import (
    CHARGED_HADRON,
    ELECTRON,
    MUON,
    NEUTRAL_HADRON,
    PHOTON,
    UNKNOWN,
    as_field,
    from_pdg_ids,
)

Arrays = Mapping[str, np.ndarray]

TRACK_FIELDS = ("d0", "dz", "d0_error", "dz_error")
TYPE_FLAGS = {
    "is_electron": ELECTRON,
    "is_muon": MUON,
    "is_photon": PHOTON,
    "is_charged_hadron": CHARGED_HADRON,
    "is_neutral_hadron": NEUTRAL_HADRON,
}
_DELPHES_TRACK = dict(zip(TRACK_FIELDS, ("D0", "DZ", "ErrorD0", "ErrorDZ"), strict=True))
DELPHES_LEAVES = ("PID", "Charge", "Status", *_DELPHES_TRACK.values())
_CMS_TRACK = dict(zip(TRACK_FIELDS, ("d0", "dz", "d0Err", "dzErr"), strict=True))
CMS_LEAVES = ("pdgId", "charge", *_CMS_TRACK.values())

_DELPHES_UNKNOWN_CHARGE = -999
_CMS_NO_TRACK = -1
_CMS_FORWARD_HADRON, _CMS_FORWARD_PHOTON = 1, 2
_MM_PER_CM = 10


def from_flags(flags: Arrays) -> np.ndarray:
    """The field `type` from JetClass's flags, named as in `TYPE_FLAGS`. With no flag set it is unknown.

    >>> from_flags({"is_photon": np.array([1, 0, 0]), "is_muon": np.array([0, 1, 0])}).tolist()
    [22.0, 13.0, 0.0]
    """
    codes = [np.float32(TYPE_FLAGS[name]) for name in flags]
    return np.select([values > 0 for values in flags.values()], codes, np.float32(UNKNOWN))


def from_delphes(
    collection: str, leaves: Arrays, count: int, vertex_z: np.ndarray | float = 0.0
) -> dict[str, np.ndarray]:
    """The fields of `count` entries of a Delphes collection, from those of `DELPHES_LEAVES` that it has.

    `vertex_z` is the z of each entry's primary vertex, seen from the point that DZ is measured from.
    Plain calorimeter towers mix all kinds of particle, and have no fields.

    >>> {name: values.tolist() for name, values in from_delphes("EFlowPhoton", {}, 1).items()}
    {'charge': [0.0], 'type': [22.0], 'd0': [0.0], 'dz': [0.0], 'd0_error': [0.0], 'dz_error': [0.0]}
    """
    if "PID" not in leaves:
        kinds = {"Photon": PHOTON, "NeutralHadron": NEUTRAL_HADRON, "EFlowTower": UNKNOWN}
        code = next((code for word, code in kinds.items() if word in collection), None)
        constants = {} if code is None else {"charge": 0, "type": code} | dict.fromkeys(TRACK_FIELDS, 0)
        return {name: np.full(count, value, np.float32) for name, value in constants.items()}
    charge = leaves.get("Charge")
    if charge is not None:
        charge = np.where(charge == _DELPHES_UNKNOWN_CHARGE, np.nan, charge)
    # A neutral hadron is a cluster in the calorimeter, to which Delphes gives the id 0.
    fields = from_pdg_ids(np.where(leaves["PID"] == 0, NEUTRAL_HADRON, leaves["PID"]), charge)
    if "Status" not in leaves:  # a generator's particle has no measured track
        for name, leaf in _DELPHES_TRACK.items():
            if leaf in leaves:
                values = leaves[leaf] - np.where(leaves[leaf] != 0, vertex_z if name == "dz" else 0, 0)
                fields[name] = as_field(np.where(fields["charge"] == 0, 0, values))
    return fields


def from_cms(leaves: Arrays) -> dict[str, np.ndarray]:
    """The fields of CMS particle-flow candidates, from those of `CMS_LEAVES` that the file has.

    CMS gives lengths in cm, and -1 where no track was kept. Some productions mark only the errors in that
    way. Its d0 is dxy, which has the opposite sign.

    >>> track = {"d0": np.array([0.5, -1]), "d0Err": np.array([0.25, -1])}
    >>> {name: values.tolist() for name, values in from_cms(track).items()}
    {'d0': [-5.0, 0.0], 'd0_error': [2.5, 0.0]}
    """
    fields = {"charge": as_field(leaves["charge"])} if "charge" in leaves else {}
    if "pdgId" in leaves:
        ids = leaves["pdgId"]
        forward = [ids == _CMS_FORWARD_HADRON, ids == _CMS_FORWARD_PHOTON]
        fields = from_pdg_ids(np.select(forward, [NEUTRAL_HADRON, PHOTON], ids), leaves.get("charge"))
    track = {name: leaves[leaf] for name, leaf in _CMS_TRACK.items() if leaf in leaves}
    errors = [values for name, values in track.items() if name.endswith("_error")]
    no_track = np.all([values == _CMS_NO_TRACK for values in errors or track.values()], axis=0)
    for name, values in track.items():
        missing = values < 0 if name.endswith("_error") else no_track & (values == _CMS_NO_TRACK)
        fields[name] = as_field(np.where(missing, 0, values * (-_MM_PER_CM if name == "d0" else _MM_PER_CM)))
    return fields
