"""The arrays of a file that hold one value for each particle, besides its momentum: masks and fields."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.identity import numbers
from jetlens.io.layouts import cms
from jetlens.io.layouts.base import CARTESIAN, POLAR, column, mapping
from jetlens.io.layouts.particles import are_pdg_ids, are_type_codes, by_jet, flattened
from jetlens.io.source import Source
from jetlens.io.vocabulary import PADDING_NAMES, USUAL_NAMES, VALID_NAMES, bare
from jetlens.jets.conventions import TRACK_FIELDS, TYPE_FLAGS

# These decide which particles a jet has, so they are read even when the fields are not.
SELECTING = ("valid", "padding", "puppi_weight")
_SPELLINGS = {
    "valid": VALID_NAMES,
    "padding": PADDING_NAMES,
    "puppi_weight": ("puppi_weight", "puppi", "particle_weight", "part_weight", "constituent_weight"),
    "pdgid": ("pdgid", "pid", "pdg"),
    "charge": ("charge",),
    "type": ("type",),
    "d0": ("d0", "d0val"),
    "dz": ("dz", "dzval"),
    "d0_error": ("d0_error", "d0err", "d0_uncertainty", "ErrorD0"),
    "dz_error": ("dz_error", "dzerr", "dz_uncertainty", "ErrorDZ"),
} | {flag: (flag,) for flag in TYPE_FLAGS}
_KEYS = {bare(spelling): key for key, spellings in _SPELLINGS.items() for spelling in spellings}


def particle_key(name: str) -> str:
    """The standard spelling of a particle's mask, weight or field. Any other name is left as it is."""
    return _KEYS.get(bare(name), name)


def mapped_arrays(
    file: Container, source: Source, is_per_particle: Callable[[str], bool]
) -> tuple[dict[str, str], Source]:
    """The arrays of particles that the user mapped, by key, and the source with the rest of its mapping."""
    found, rest = {}, {}
    for key, name in mapping(source).items():
        if key not in (*POLAR, *CARTESIAN, *USUAL_NAMES) and is_per_particle(column(file, name)):
            found[particle_key(key)] = column(file, name)
        else:
            rest[key] = name
    return wanted(found, source), replace(source, columns=rest)


def wanted(arrays: Mapping[str, str], source: Source) -> dict[str, str]:
    """Those of these arrays that are to be read, each under the key that says how to convert it."""
    return {cms.key_for(key, name): name for key, name in arrays.items() if source.fields or key in SELECTING}


def usual_arrays(file: Container, source: Source, anchor: str, mapped: Mapping[str, str]) -> dict[str, str]:
    """The masks and fields that are named like the anchor, as `part_charge` is like `part_pt`.

    Outside a NanoAOD, PUPPI weights are never taken unasked, because a name cannot tell whether the momenta
    include them.
    """
    prefix, shape = anchor[:-2].lower(), file.shape(anchor)
    prefix = prefix if anchor.lower().endswith(("pt", "px")) else ""
    found: dict[str, str] = {}
    spoken_for = set(file.particle_fields.values())  # an exported field is never a mask
    # A copy of one of CMS's arrays under a name of the user's own does not stand in for the standard field.
    spoken_for |= {name for name in mapped.values() if not cms.candidate_prefix(name)}
    for name, own_shape in file.shapes.items():
        if own_shape != shape or name in spoken_for or not file.shares_entries(name, anchor):
            continue
        key = _KEYS.get(bare(name.lower().removeprefix(prefix)))
        is_sibling = bool(prefix) and name.lower().startswith(prefix)
        if key in (None, "puppi_weight") or (prefix and not is_sibling and key not in SELECTING):
            continue
        # Other tables of candidates than CMS's own may give their tracks in cm, and with another sign.
        is_unclear = key in TRACK_FIELDS and prefix.startswith("pf") and cms.key_for(key, name) == key
        is_needed = (source.fields or key in SELECTING) and not is_unclear
        if key and is_needed and _is_plausible(file, anchor, name, key, is_sibling):
            found.setdefault(key, name)
    if {"valid", "padding"} & set(mapped):
        found = {key: name for key, name in found.items() if key not in SELECTING}
    table = cms.candidate_prefix(anchor)
    if table in ("PFCands_", "PFCands.") and cms.is_nanoaod(file) and f"{table}puppiWeight" in file.shapes:
        found["puppi_weight"] = f"{table}puppiWeight"
    return wanted(found | file.particle_fields, source)


def unit_notes(arrays: Mapping[str, str]) -> list[str]:
    tracks = [name for key, name in arrays.items() if key in TRACK_FIELDS]
    notes = [f"Took {listing(tracks)} to be in mm."] if tracks else []
    if "puppi_weight" in arrays:
        notes.append(f"Multiplied each particle's momentum by {arrays['puppi_weight']}.")
    return notes


def _is_plausible(file: Container, anchor: str, name: str, key: str, is_sibling: bool) -> bool:
    """Whether the first entries of an array hold what its name suggests."""
    if cms.key_for(key, name) != key or (is_sibling and key not in ("valid", "type", "pdgid")):
        return True
    arrays = {"pt": file.glance(anchor), key: file.glance(name)}
    try:
        if not file.shape(name):
            values, counts = numbers(arrays[key], name), None
        else:
            flat, counts = flattened(by_jet(arrays)[0] if len(file.shape(name)) == 2 else arrays)
            values = flat[key].astype(np.float64)
    except JetlensError:  # text, or lists of something other than these particles
        return False
    if key == "valid" and counts is not None and counts.any():
        # PyTorch's masks mark the padding, which comes last.
        ends = np.cumsum(counts)[counts > 0]
        return not ((values[ends - counts[counts > 0]] > 0).mean() < 0.1 < (values[ends - 1] > 0).mean())
    if key == "type":
        return are_type_codes(values) and bool(values.any())
    return key != "pdgid" or are_pdg_ids(values)
