"""What may be known of a particle besides its momentum: the standard names, units and type codes.

Every reader translates its format into these, so that a network trained on one format can run on another.
A field of any other name is carried along untouched.
"""

import numpy as np
from numpy.typing import ArrayLike

CHARGED_HADRON, NEUTRAL_HADRON, PHOTON, ELECTRON, MUON, UNKNOWN = 211, 130, 22, 11, 13, 0
TYPES = {
    CHARGED_HADRON: "charged hadron",
    NEUTRAL_HADRON: "neutral hadron",
    PHOTON: "photon",
    ELECTRON: "electron",
    MUON: "muon",
    UNKNOWN: "unknown",
}
# name: (unit, meaning). A particle that leaves no track has 0 for d0, dz and their errors.
FIELDS = {
    "charge": ("e", "electric charge"),
    "type": ("", "kind of particle, as one of the codes in TYPES"),
    "d0": ("mm", "signed distance of the track from the vertex, across the beam"),
    "dz": ("mm", "signed distance of the track from the vertex, along the beam"),
    "d0_error": ("mm", "uncertainty of d0"),
    "dz_error": ("mm", "uncertainty of dz"),
}
APPLIED_WEIGHT = "applied_weight"  # the PUPPI weight by which a reader has multiplied the momentum
SLOT = "slot"  # the particle's place in an array whose places have a meaning, counted from 0
# These are the columns of `Jets.particles` or follow from them, so no field may take their names.
MOMENTUM_NAMES = ("pt", "eta", "phi", "mass", "px", "py", "pz", "energy")

_QUARK_THIRDS = (0, -1, 2, -1, 2, -1, 2, -1, 2, 0)  # three times the charge, by a quark's digit
_OTHER_THIRDS = {11: -3, 13: -3, 15: -3, 17: -3, 24: 3, 34: 3, 37: 3}
_NUCLEI = 1_000_000_000
_SLOT_SIGMAS = 3.9


def from_pdg_ids(pdg_ids: ArrayLike, charge: ArrayLike | None = None) -> dict[str, np.ndarray]:
    """The fields `charge` and `type` of particles with these PDG ids, which are NaN where an id is.

    The charge is worked out from the id, unless the file gives its own as `charge`.

    >>> fields = from_pdg_ids([-321, 2112, 22, -11, 13, 0])
    >>> fields["type"].tolist(), fields["charge"].tolist()
    ([211.0, 130.0, 22.0, 11.0, 13.0, 0.0], [-1.0, 0.0, 0.0, 1.0, -1.0, nan])
    """
    ids = np.ma.filled(np.ma.asarray(pdg_ids, dtype=np.float64), np.nan)
    size = np.abs(ids)
    if charge is None:
        distinct, which = np.unique(ids, return_inverse=True)
        charges = np.array([_charge(each) for each in distinct], np.float32)[which].reshape(ids.shape)
    else:
        charges = as_field(charge)
    hadron = np.where(np.isnan(charges), UNKNOWN, np.where(charges != 0, CHARGED_HADRON, NEUTRAL_HADRON))
    own_code = (size == PHOTON) | (size == ELECTRON) | (size == MUON)
    types = np.select([own_code, size > 100, np.isnan(size)], [size, hadron, np.nan], UNKNOWN)
    return {"charge": charges, "type": types.astype(np.float32)}


def has_fixed_slots(present: np.ndarray) -> bool:
    """Whether the places in a padded array have a meaning, as when each kind of object has its own.

    `present` marks the slots in use, in the shape (jets, slots). Where padding comes last, a used slot never
    follows an unused one. Where it is shuffled, that happens as often as the reverse.

    >>> has_fixed_slots(np.array([[True, False, True]] * 20)), has_fixed_slots(np.tri(20, dtype=bool))
    (True, False)
    """
    rises = (present[:, 1:] & ~present[:, :-1]).sum(axis=0)
    falls = (present[:, :-1] & ~present[:, 1:]).sum(axis=0)
    return bool((rises - falls > _SLOT_SIGMAS * np.sqrt(rises + falls)).any())


def as_field(values: ArrayLike) -> np.ndarray:
    """The values as float32, with NaN in place of masked ones."""
    return np.ma.filled(np.ma.asarray(values, dtype=np.float32), np.nan)


def _charge(pdg_id: float) -> float:
    """The charge that the digits of an id spell, by the PDG's Monte Carlo numbering scheme."""
    if not np.isfinite(pdg_id) or pdg_id == 0:
        return np.nan
    size = abs(int(pdg_id))
    first, second, third = (_QUARK_THIRDS[size // place % 10] for place in (1000, 100, 10))
    if size >= _NUCLEI:
        thirds = 3 * (size // 10_000 % 1000)
    elif (base := size % 10_000) < 100:  # a fundamental particle, or a heavy partner of one
        thirds = _QUARK_THIRDS[base] if base < 10 else _OTHER_THIRDS.get(base, 0)
    elif base < 1000:  # a meson's heavier quark is the antiquark if it is of the down kind
        thirds = (third - second) if second < 0 else (second - third)
    else:
        thirds = first + second + third
    return (thirds if pdg_id > 0 else -thirds) / 3
