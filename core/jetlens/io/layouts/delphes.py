"""Delphes trees, whose jets refer to their constituents by unique id."""

from collections import Counter

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.layouts.base import POLAR, Layout, flat_to_jets, frame, index_within, per_jet_columns
from jetlens.io.layouts.jet_collections import INCOMPLETE, candidates, choice_note
from jetlens.io.source import Source
from jetlens.jets.container import Jets

_ID_BITS = 24  # the bits above hold ROOT's process number
_USUAL_TARGETS = (
    "ParticleFlowCandidate",
    "EFlowTrack",
    "EFlowPhoton",
    "EFlowNeutralHadron",
    "Tower",
    "Track",
)
_GLANCE_EVENTS = 50


def delphes(file: Container, source: Source) -> Layout | None:
    collections = [
        name.removesuffix(".Constituents") for name in file.shapes if name.endswith(".Constituents")
    ]
    if not collections:
        return None
    options = candidates(collections, source.collection)
    usable = (name for name in options if _resolves(file, name))
    if (collection := next(usable, None)) is None:
        others = [name for name in collections if name not in options]
        raise JetlensError(
            f"the constituents of {listing(options)} were not saved. Add their branches to the card"
            + (f", or choose from {listing(others)} with --collection." if others else ".")
        )
    anchor = f"{collection}.Constituents"
    prefixes = (f"{collection}.", "Event.")
    others = [name for name, shape in file.shapes.items() if shape and not name.startswith(prefixes)]
    chosen = per_jet_columns(
        file, source, anchor, others, [f"{collection}.PT", f"{collection}.Mass"], depth=1
    )
    for key, name in (("event", "Event.Number"), ("weight", "Event.Weight")):
        if name in file.shapes:
            chosen.setdefault(key, name)
    chosen = {key.replace(".", "_"): name for key, name in chosen.items()}
    left_out: Counter[str] = Counter()

    def read(start: int, stop: int) -> Jets:
        n_jets, counts, values, found = _constituents(file, collection, start, stop)
        arrays = file.read(chosen.values(), start, stop)
        for name in arrays:
            if name.startswith("Event."):  # a list of one
                arrays[name] = ak.to_numpy(arrays[name][:, 0])
        columns = frame(arrays, chosen, start, n_jets).assign(jet=index_within(n_jets))
        jets = flat_to_jets(dict(zip(POLAR, values.T, strict=True)), counts, columns)
        whole = np.bincount(np.repeat(np.arange(len(jets)), counts)[~found], minlength=len(jets)) == 0
        left_out[INCOMPLETE] += int((~whole).sum())
        return jets[whole]

    notes = [] if source.collection else [choice_note(collection, collections)]
    return Layout(
        "Delphes", anchor, read, jets_per_entry=2, values_per_entry=2_000, notes=notes, left_out=left_out
    )


def _resolves(file: Container, collection: str) -> bool:
    found = _constituents(file, collection, 0, _GLANCE_EVENTS)[3]
    return len(found) == 0 or found.mean() > 0.5


def _constituents(file: Container, collection: str, start: int, stop: int) -> tuple[np.ndarray, ...]:
    """Jets per event, references per jet, the pT, eta, phi and mass behind each, and which were found."""
    references = file.read([f"{collection}.Constituents"], start, stop)[f"{collection}.Constituents"]
    wanted = _keys(ak.flatten(references, axis=2))
    values, found = np.zeros((len(wanted), 4)), np.zeros(len(wanted), bool)
    for target in _targets(file):
        if found.all():
            break
        leaves = [
            file.find(f"{target}.PT", f"{target}.ET"),
            f"{target}.Eta",
            f"{target}.Phi",
            f"{target}.Mass",
        ]
        names = [name for name in leaves if name is not None and name in file.shapes]
        arrays = file.read([f"{target}.fUniqueID", *names], start, stop)
        keys, rows = np.unique(_keys(arrays[f"{target}.fUniqueID"]), return_index=True)
        match = pd.Index(keys).get_indexer(wanted)
        new = (match >= 0) & ~found
        for i, name in enumerate(names):
            values[new, i] = ak.to_numpy(ak.flatten(arrays[name]))[rows[match[new]]]
        found |= new
    n_jets, counts = ak.to_numpy(ak.num(references)), ak.to_numpy(ak.flatten(ak.num(references, axis=2)))
    return n_jets, counts, values, found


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
