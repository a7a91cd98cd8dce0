"""CMS's conventions, which go with the names of its arrays, by whichever route a file is read."""

import re

from jetlens.io.containers.base import Container
from jetlens.jets.conventions import CMS_LEAVES

# Under these keys a particle's values are still CMS's own: lengths in cm, and its ids and marks.
KEYS = {leaf: f"cms:{leaf}" for leaf in CMS_LEAVES}
EVENT_COLUMNS = ("run", "luminosityBlock")
_CANDIDATE = re.compile(r"(\w*PFCands?[_.])(\w+)")
_STANDARD_KEYS = dict(zip(CMS_LEAVES, ("pdgid", "charge", "d0", "dz", "d0_error", "dz_error"), strict=True))
# Every NanoAOD has these. They are variations, copies of genWeight, or corrections that an analysis chooses.
_STANDARD_WEIGHTS = re.compile(r"(Generator|n?LHE|n?PSWeight|L1PreFiring|btagWeight|HLT|L1|Flag)")


def is_nanoaod(file: Container) -> bool:
    return "luminosityBlock" in file.shapes


def candidate_prefix(name: str) -> str | None:
    """The start of the name of an array of particle-flow candidates, such as "PFCands_"."""
    found = _CANDIDATE.fullmatch(name)
    return found[1] if found else None


def key_for(key: str, name: str) -> str:
    """The key under which the array `name` is read, if it is to give the field `key`.

    >>> key_for("d0", "PFCands_d0"), key_for("dxy", "PFCands_d0"), key_for("d0", "part_d0")
    ('cms:d0', 'dxy', 'd0')
    """
    found = _CANDIDATE.fullmatch(name)
    return KEYS[found[2]] if found and _STANDARD_KEYS.get(found[2]) == key else key


def unused_arrays(file: Container) -> list[str]:
    """The arrays of a NanoAOD that are no weight or mask of its jets, whatever they are called."""
    return [name for name, shape in file.shapes.items() if shape or _STANDARD_WEIGHTS.match(name)]
