"""The usual names (px, pt, energy, ...) for the components of stored four-vector objects."""

import re
from collections.abc import Collection, Iterable

# The members of TLorentzVector and of ROOT::Math::LorentzVector in each of its coordinate systems.
_ROOT = {"fX": "px", "fY": "py", "fZ": "pz", "fT": "energy", "fE": "energy", "fM": "mass"}
_ROOT |= {"fPt": "pt", "fEta": "eta", "fPhi": "phi"}
_ROOT_MEMBER = re.compile(rf"(.*?)(?:fP\.|fCoordinates\.)?({'|'.join(_ROOT)})")
# The vector library stores a momentum under the names of a position.
_VECTOR = {"x": "px", "y": "py", "z": "pz", "t": "energy", "rho": "pt", "tau": "mass"}


def usual_names(names: Collection[str], momenta: Iterable[str] = ()) -> dict[str, str]:
    """The new name of each component. `momenta` are the records that the vector library made.

    >>> usual_names(["p.fP.fX", "p.fE", "vertex.fX", "q.rho"], momenta=["q"])
    {'p.fP.fX': 'p.px', 'p.fE': 'p.energy', 'q.rho': 'q.pt'}
    """
    members = [found for found in map(_ROOT_MEMBER.fullmatch, names) if found]
    wrapped = {found[1] for found in members if found[0] != found[1] + found[2]}
    objects = wrapped & {found[1] for found in members if _ROOT[found[2]] in ("energy", "mass")}
    renamed = {found[0]: found[1] + _ROOT[found[2]] for found in members if found[1] in objects}
    for record in momenta:
        prefix = f"{record}." if record else ""
        renamed |= {prefix + old: prefix + new for old, new in _VECTOR.items() if prefix + old in names}
    return {old: new for old, new in renamed.items() if new not in names}
