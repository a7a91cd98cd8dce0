"""Delphes trees, whose jets refer to their constituents by unique id."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.layouts.base import POLAR, Layout, index_within
from jetlens.io.layouts.jet_collections import INCOMPLETE, candidates, choice_note, named_radius
from jetlens.io.layouts.particles import flat_to_jets
from jetlens.io.layouts.per_jet import frame, per_jet_columns, unapplied
from jetlens.io.layouts.per_particle import mapped_arrays
from jetlens.io.source import Source
from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.conventions import DELPHES_LEAVES, from_delphes

_ID_BITS = 24  # the bits above hold ROOT's process number
_PARTICLE_FLOW = ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron")
_USUAL_TARGETS = ("ParticleFlowCandidate", *_PARTICLE_FLOW, "Tower", "Track")
# Each of these sets of collections makes up a whole event, and the first that a file has is clustered.
_WHOLE_EVENTS = (("ParticleFlowCandidate",), _PARTICLE_FLOW, ("Tower",), ("Particle",))
_NEUTRINOS = (12, 14, 16)
_GLANCE_EVENTS = 50
_LEADING_TRACKS = 5

Values = dict[str, np.ndarray]


def delphes(file: Container, source: Source) -> Layout | None:
    collections = [
        name.removesuffix(".Constituents") for name in file.shapes if name.endswith(".Constituents")
    ]
    # A vertex refers to its tracks or particles in the same way.
    collections = [name for name in collections if not _is_vertex(file, name)]
    if not collections:
        return _whole_events(file, source)
    options = candidates(collections, source.collection)
    usable = (name for name in options if _resolves(file, name))
    if (collection := next(usable, None)) is None:
        others = [name for name in collections if name not in options]
        raise JetlensError(
            f"the constituents of {listing(options)} were not saved. Add their branches to the card"
            + (f", or choose from {listing(others)} with --collection." if others else ".")
        )
    anchor, stored_pt = f"{collection}.Constituents", file.find(f"{collection}.PT")
    mapped, source = mapped_arrays(file, source, lambda name: name.partition(".")[0] in _targets(file))
    chosen, warnings = _per_jet(file, source, anchor, collection)
    chosen |= {"_stored_pt": stored_pt} if stored_pt else {}
    left_out: Counter[str] = Counter()

    def read(start: int, stop: int) -> Jets:
        n_jets, counts, values, found = _constituents(file, collection, start, stop, source.fields, mapped)
        columns = _frame(file, chosen, start, n_jets).assign(jet=index_within(n_jets))
        jets = flat_to_jets(values, counts, columns)
        whole = np.bincount(np.repeat(np.arange(len(jets)), counts)[~found], minlength=len(jets)) == 0
        left_out[INCOMPLETE] += int((~whole).sum())
        return jets[whole]

    notes = [] if source.collection else [choice_note(collection, collections)]
    if not (named_radius(collection) or source.radius):
        notes.append(
            f"Delphes does not record the radius of {collection}, so tau1 to tau4 assume "
            f"R = {DEFAULT_RADIUS}. Give the card's with --radius."
        )
    layout = Layout(
        "Delphes", anchor, read, radius=named_radius(collection), stored_pt=stored_pt, notes=notes
    )
    return replace(layout, jets_per_entry=2, values_per_entry=2_000, warnings=warnings, left_out=left_out)


def _is_vertex(file: Container, collection: str) -> bool:
    return "vert" in collection.lower() or (
        f"{collection}.Z" in file.shapes and f"{collection}.PT" not in file.shapes
    )


def _whole_events(file: Container, source: Source) -> Layout | None:
    """Without the jets' references, the events are clustered afresh."""
    present = (names for names in _WHOLE_EVENTS if all(file.shapes.get(f"{name}.Eta") for name in names))
    targets = next(present, ())
    marks = ("Event.Number", *(f"{name}.{leaf}" for name in targets for leaf in ("fUniqueID", "Status")))
    if not targets or not any(file.shapes.get(name) for name in marks):
        return None
    anchor = f"{targets[0]}.Eta"
    mapped, source = mapped_arrays(file, source, lambda name: name.partition(".")[0] in targets)
    chosen, warnings = _per_jet(file, source, anchor, "Event")

    def read(start: int, stop: int) -> Jets:
        parts, events = [], []
        for target in targets:
            names = [f"{target}.{leaf}" for leaf in ("Eta", "Status", "PID")]
            arrays = file.read([name for name in names if name in file.shapes], start, stop)
            counts = ak.to_numpy(ak.num(arrays[names[0]]))
            visible = np.ones(counts.sum(), bool)
            if names[1] in arrays:
                visible = _flat(arrays[names[1]]) == 1
            if names[2] in arrays:
                visible &= ~np.isin(np.abs(_flat(arrays[names[2]])), _NEUTRINOS)
            parts.append(_entries(file, target, start, stop, np.flatnonzero(visible), source.fields, mapped))
            events.append(np.repeat(np.arange(len(counts)), counts)[visible])
        event = np.concatenate(events)
        places = np.argsort(np.argsort(event, kind="stable"))
        values = _merged(parts, np.split(places, np.cumsum([len(each) for each in events])[:-1]), len(event))
        columns = _frame(file, chosen, start, np.ones(len(counts), np.int64))
        return flat_to_jets(values, np.bincount(event, minlength=len(counts)), columns)

    if not source.cluster:
        warnings.append(
            f"Its jets have no .Constituents, so the whole events of {listing(targets)} were clustered "
            "afresh, and the jets may differ from the stored ones. Pass --cluster to accept that."
        )
    return Layout("Delphes", anchor, read, True, jets_per_entry=2, values_per_entry=5_000, warnings=warnings)


def _per_jet(
    file: Container, source: Source, anchor: str, collection: str
) -> tuple[dict[str, str], list[str]]:
    """The per-jet columns to read, and warnings about those that look like weights and are not applied."""
    lists = [name for name, shape in file.shapes.items() if shape]
    others = [name for name in lists if not name.startswith((f"{collection}.", "Event."))]
    usual = [f"{collection}.PT", f"{collection}.Mass"]
    chosen = per_jet_columns(file, source, anchor, others, usual, depth=1)
    warnings = unapplied(file, source, anchor, chosen, lists)
    return {key.replace(".", "_"): name for key, name in chosen.items()}, warnings


def _frame(file: Container, chosen: Mapping[str, str], start: int, n_jets: np.ndarray) -> pd.DataFrame:
    arrays = file.read(chosen.values(), start, start + len(n_jets))
    for name, values in arrays.items():
        if name.startswith("Event.") and values.ndim > 1:  # a list of one
            arrays[name] = ak.to_numpy(values[:, 0])
    return frame(arrays, chosen, start, n_jets)


def _resolves(file: Container, collection: str) -> bool:
    found = _constituents(file, collection, 0, _GLANCE_EVENTS, False, {})[3]
    return len(found) == 0 or found.mean() > 0.5


def _constituents(
    file: Container, collection: str, start: int, stop: int, fields: bool, mapped: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray, Values, np.ndarray]:
    """The jets per event, the references per jet, the particle behind each, and which of them were found."""
    references = file.read([f"{collection}.Constituents"], start, stop)[f"{collection}.Constituents"]
    wanted = _keys(ak.flatten(references, axis=2))
    parts, places, found = [], [], np.zeros(len(wanted), bool)
    for target in _targets(file):
        if found.all():
            break
        ids = file.read([f"{target}.fUniqueID"], start, stop)[f"{target}.fUniqueID"]
        keys, rows = np.unique(_keys(ids), return_index=True)
        match = pd.Index(keys).get_indexer(wanted)
        if (new := (match >= 0) & ~found).any():
            parts.append(_entries(file, target, start, stop, rows[match[new]], fields, mapped))
            places.append(np.flatnonzero(new))
            found |= new
    n_jets, counts = ak.to_numpy(ak.num(references)), _flat(ak.num(references, axis=2))
    return n_jets, counts, _merged(parts, places, len(wanted)), found


def _entries(
    file: Container,
    target: str,
    start: int,
    stop: int,
    rows: np.ndarray,
    fields: bool,
    mapped: Mapping[str, str],
) -> Values:
    """The momenta and fields of some entries of a collection, counted through the events from `start`."""
    spellings = {"pt": ("PT", "ET"), "eta": ("Eta",), "phi": ("Phi",), "mass": ("Mass",)}
    found = {key: file.find(*(f"{target}.{leaf}" for leaf in leaves)) for key, leaves in spellings.items()}
    names = {key: name for key, name in found.items() if name}
    names |= {key: name for key, name in mapped.items() if name.startswith(f"{target}.")}
    leaves = {leaf: name for leaf in DELPHES_LEAVES if fields and (name := file.find(f"{target}.{leaf}"))}
    vertices = ["Vertex.Z"] if "DZ" in leaves and _dz_is_from_origin(file, leaves["DZ"], names["pt"]) else []
    arrays = file.read([*names.values(), *leaves.values(), *vertices], start, stop)
    values = {key: _flat(arrays[name])[rows] for key, name in names.items()}
    if not fields:
        return values
    vertex_z: Any = 0.0
    if vertices:  # the first vertex is the primary one
        primary = ak.to_numpy(ak.fill_none(ak.firsts(arrays["Vertex.Z"]), 0))
        vertex_z = np.repeat(primary, ak.to_numpy(ak.num(arrays[leaves["DZ"]])))[rows]
    own = {leaf: _flat(arrays[name])[rows] for leaf, name in leaves.items()}
    return from_delphes(target, own, len(rows), vertex_z) | values


def _dz_is_from_origin(file: Container, dz_name: str, pt_name: str) -> bool:
    """Whether the primary vertex's z is known, and is still to be subtracted from DZ.

    Delphes measures DZ from the beam spot, which is the primary vertex if the card has a BeamSpotFilter, and
    else the origin. The file does not say which, but an event's hardest tracks point to its vertex.
    """
    if "Vertex.Z" not in file.shapes:
        return False
    arrays = file.read([dz_name, pt_name, "Vertex.Z"], 0, _GLANCE_EVENTS)
    is_track = arrays[dz_name] != 0
    order = ak.argsort(arrays[pt_name][is_track], ascending=False)
    dz = arrays[dz_name][is_track][order][:, :_LEADING_TRACKS]
    vertex = ak.fill_none(ak.firsts(arrays["Vertex.Z"]), 0)
    nearer = _flat(abs(dz) - abs(dz - vertex))
    return bool(len(nearer) and np.median(nearer) > 0)


def _merged(parts: list[Values], places: list[np.ndarray], count: int) -> Values:
    """The entries of several collections, each at its place. A field that a collection lacks is NaN."""
    merged = {key: np.zeros(count) for key in POLAR}
    for part, place in zip(parts, places, strict=True):
        for key, values in part.items():
            if key not in merged:
                merged[key] = np.full(count, np.nan)
            merged[key][place] = values
    return merged


def _flat(lists: ak.Array) -> np.ndarray:
    return ak.to_numpy(ak.flatten(lists))


def _targets(file: Container) -> list[str]:
    """Every collection of things with an id and a direction, the usual constituents first. Jets are not."""
    names = [name.removesuffix(".fUniqueID") for name in file.shapes if name.endswith(".fUniqueID")]
    names = [name for name in names if f"{name}.Constituents" not in file.shapes]
    names = [name for name in names if file.find(f"{name}.PT", f"{name}.ET")]
    names = [name for name in names if f"{name}.Eta" in file.shapes and f"{name}.Phi" in file.shapes]
    return [name for name in _USUAL_TARGETS if name in names] + [n for n in names if n not in _USUAL_TARGETS]


def _keys(ids: ak.Array) -> np.ndarray:
    """Ids that are unique across events, from a list of them for each event."""
    event = np.repeat(np.arange(len(ids), dtype=np.int64), ak.to_numpy(ak.num(ids)))
    return event << _ID_BITS | ak.to_numpy(ak.flatten(ids)).astype(np.int64) & (1 << _ID_BITS) - 1
