"""Files with an array for each coordinate of the particles, found by the user's mapping or by usual names."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.layouts.base import (
    CARTESIAN,
    DEFAULT_RADIUS,
    POLAR,
    Layout,
    column,
    frame,
    index_within,
    labelled,
    mapping,
    per_jet_columns,
    to_jets,
    use_label,
)
from jetlens.io.layouts.long_form import long_form
from jetlens.io.source import Source
from jetlens.jets.container import Jets

_STEMS = ("part", "particle", "particles", "constituent", "constituents", "const", "pfcand", "pfcands", "pf")
_PREFIXES = (*(stem + joint for stem in _STEMS for joint in "_./"), "")
_SUFFIXES = {"energy": ("energy", "e"), "mass": ("mass", "m")}
_SYSTEMS = (POLAR, CARTESIAN, (*POLAR[:3], "energy"), (*CARTESIAN[:3], "mass"), POLAR[:3], CARTESIAN[:3])
_MOST_JETS_PER_EVENT = 100


def mapped(file: Container, source: Source) -> Layout | None:
    given = {key: name for key, name in mapping(source).items() if key in POLAR + CARTESIAN}
    if not given:
        return None
    if set(given) - {"mass", "energy"} not in ({"pt", "eta", "phi"}, {"px", "py", "pz"}):
        raise JetlensError(
            f"the column mapping gives {listing(given)}. Give pt, eta and phi, or px, py and pz; "
            "mass or energy may be added."
        )
    return from_coordinates(file, source, {key: column(file, name) for key, name in given.items()})


def usual_coordinates(find: Callable[[str], Any]) -> Iterator[dict[str, Any]]:
    """What `find` gives for each whole set of coordinates that it knows by usual names, the fullest first."""
    for prefix in _PREFIXES:
        found = {
            key: next(filter(None, (find(prefix + end) for end in _SUFFIXES.get(key, (key,)))), None)
            for key in POLAR + CARTESIAN
        }
        yield from ({key: found[key] for key in keys} for keys in _SYSTEMS if all(map(found.get, keys)))


def by_usual_names(file: Container, source: Source) -> Layout | None:
    flat = not any(file.shapes.values())
    for coordinates in usual_coordinates(file.find):
        # Beside lists, a flat pt, eta and phi are the jet's own.
        if flat or file.shapes[next(iter(coordinates.values()))]:
            return from_coordinates(file, source, coordinates)
    return None


def bare_array(file: Container, source: Source) -> Layout | None:
    """The only (jets, particles, 3) array of a file, as `Jets.from_padded` takes it."""
    cubes = [name for name, shape in file.shapes.items() if len(shape) == 2]
    if len(cubes) != 1:
        return None
    name = cubes[0]
    glance = ak.from_regular(ak.Array(file.glance(name)), axis=None)
    triples = ak.all(ak.num(glance, axis=2) == 3)
    # pT is never negative, as px or eta in first place would be. Padding such as -999 comes later in a jet.
    if not triples or ak.count_nonzero(glance[:, :1, 0] < 0) > len(glance) / 5:
        raise JetlensError(
            f"the order of the values of each particle in {name!r} is unknown. "
            "Give it with --columns, for example pt=0,eta=1,phi=2 or energy=0,px=1,py=2,pz=3."
        )
    layout = from_coordinates(file, source, {key: f"{name}[{i}]" for i, key in enumerate(POLAR[:3])})
    layout.notes.append("The three values of each particle are taken as pT, eta, phi.")
    return layout


def from_coordinates(file: Container, source: Source, coordinates: Mapping[str, str]) -> Layout:
    names = list(coordinates.values())
    anchor, depth = names[0], len(file.shape(names[0]))
    if depth > 2 or any(
        len(file.shape(name)) != depth or not file.shares_entries(name, anchor) for name in names
    ):
        raise JetlensError(
            f"{listing(names)} are not lists of particles of one shape. Check the column mapping."
        )
    if depth == 0:
        return long_form(file, source, coordinates)

    # Lists beside those of an event's jets may be of anything, so only scores are taken unasked.
    scalars = [name for name, shape in file.shapes.items() if not shape]
    defaults = ["*"] if depth == 1 else [*scalars, "score_*"]
    chosen = per_jet_columns(file, source, anchor, names, defaults, depth - 1)
    notes = use_label(file, anchor, chosen)

    def read(start: int, stop: int) -> Jets:
        arrays = file.read([*names, *chosen.values()], start, stop)
        values = {key: arrays[name] for key, name in coordinates.items()}
        if depth == 2:
            values = {key: ak.fill_none(ak.from_regular(array), [], axis=0) for key, array in values.items()}
            counts = ak.to_numpy(ak.num(next(iter(values.values()))))
            values = {key: ak.flatten(array) for key, array in values.items()}
            columns = frame(arrays, chosen, start, counts)
            return to_jets(
                values, labelled(columns if "jet" in columns else columns.assign(jet=index_within(counts)))
            )
        columns = frame(arrays, chosen, start, np.ones(len(arrays[anchor]), np.int64))
        if "event" in chosen and "jet" not in chosen and not source.cluster:
            columns["jet"] = _number_within_events(file, chosen["event"], arrays[chosen["event"]], start)
        return to_jets(values, labelled(columns))

    stored = {name.rpartition("[")[0] if name not in file.shapes else name for name in names}
    return Layout(
        file.kind,
        anchor,
        read,
        radius=DEFAULT_RADIUS if source.cluster and depth == 1 else None,
        jets_per_entry=2 if source.cluster or depth == 2 else 1,
        values_per_entry=sum(
            math.prod(size or (500 if source.cluster else 1) for size in file.shapes[name]) for name in stored
        ),
        notes=notes,
    )


def _number_within_events(file: Container, name: str, events: np.ndarray, start: int) -> np.ndarray:
    """Number the consecutive jets of each event. An event may have begun in the chunk before."""
    before = file.read([name], max(0, start - _MOST_JETS_PER_EVENT), start)[name] if start else events[:0]
    codes = pd.factorize(np.concatenate([np.asarray(before), np.asarray(events)]))[0]
    runs = np.diff(np.flatnonzero(np.diff(codes, prepend=-2, append=-2)))
    return np.minimum(index_within(runs)[len(before) :], _MOST_JETS_PER_EVENT)
