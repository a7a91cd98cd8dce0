"""Files with an array for each coordinate of the particles, found by the user's mapping or by usual names."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.identity import numbers
from jetlens.io.layouts import cms
from jetlens.io.layouts.base import CARTESIAN, POLAR, Layout, column, index_within, mapping
from jetlens.io.layouts.long_form import long_form
from jetlens.io.layouts.particles import by_jet, filled_slots, to_jets
from jetlens.io.layouts.per_jet import (
    frame,
    number_within_events,
    per_jet_columns,
    unapplied,
    use_label,
    use_stored_pt,
)
from jetlens.io.layouts.per_particle import SELECTING, mapped_arrays, unit_notes, usual_arrays
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.fields import SLOT, has_fixed_slots

_STEMS = ("part", "particle", "particles", "constituent", "constituents", "const", "pfcand", "pfcands", "pf")
_PREFIXES = (*(stem + joint for stem in _STEMS for joint in "_./"), "")
_SLOT_VALUES = 200_000
_SUFFIXES = {"energy": ("energy", "e"), "mass": ("mass", "m")}
_SYSTEMS = (POLAR, CARTESIAN, (*POLAR[:3], "energy"), (*CARTESIAN[:3], "mass"), POLAR[:3], CARTESIAN[:3])


def mapped(file: Container, source: Source) -> Layout | None:
    coordinates = mapped_coordinates(file, source)
    return from_coordinates(file, source, coordinates) if coordinates else None


def mapped_coordinates(file: Container, source: Source) -> dict[str, str]:
    """The arrays that the user named for the particles' coordinates, if any."""
    given = {key: name for key, name in mapping(source).items() if key in POLAR + CARTESIAN}
    if not given:
        return {}
    if set(given) - {"mass", "energy"} not in ({"pt", "eta", "phi"}, {"px", "py", "pz"}):
        raise JetlensError(
            f"the column mapping gives {listing(given)}. Give pt, eta and phi, or px, py and pz; "
            "mass or energy may be added."
        )
    return {key: column(file, name) for key, name in given.items()}


def coordinates_within(file: Container, source: Source, prefix: str, own: dict[str, str]) -> dict[str, str]:
    """A format's `own` coordinates, or the user's choice among its arrays, to which its conventions apply.

    There are none if the user chose other arrays.
    """
    given = mapped_coordinates(file, source)
    return (given or own) if all(name.startswith(prefix) for name in given.values()) else {}


def usual_coordinates(
    find: Callable[[str], Any], prefixes: Iterable[str] = _PREFIXES
) -> Iterator[dict[str, Any]]:
    """What `find` gives for each whole set of coordinates that it knows by usual names, the fullest first."""
    for prefix in prefixes:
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
    if _is_trigger_table(file, name) and file.shapes[name][1] == 4:
        named = replace(source, columns={"class": f"{name}[3]", **(source.columns or {})})
        return from_coordinates(file, named, {key: f"{name}[{i}]" for i, key in enumerate(POLAR[:3])})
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


def _is_trigger_table(file: Container, name: str) -> bool:
    """Whether this is the array of the ADC2021 events: missing pT, 4 electrons, 4 muons and 10 jets."""
    return name == "Particles" and (file.shapes[name] == (19, 4) or "Particles_Classes" in file.shapes)


def _has_slots(file: Container, anchor: str, particles: Mapping[str, str]) -> bool:
    """Decided from the start of the file, so that every chunk of it is read alike."""
    if len(file.shape(anchor)) != 1 or file.shape(anchor)[0] is None:
        return False
    if _is_trigger_table(file, anchor.partition("[")[0]):
        return True
    needed = {key: name for key, name in particles.items() if key in (*POLAR, *CARTESIAN, *SELECTING)}
    if any(file.shape(name) != file.shape(anchor) for name in needed.values()):
        return False
    arrays = file.read(needed.values(), 0, 1 + _SLOT_VALUES // max(file.entry_size(anchor), 1))
    return has_fixed_slots(filled_slots({key: arrays[name] for key, name in needed.items()}))


def from_coordinates(
    file: Container,
    source: Source,
    coordinates: Mapping[str, str],
    axes: Mapping[str, str] | None = None,
    ignored: Sequence[str] = (),
) -> Layout:
    """The layout of a file with these arrays for the particles' coordinates.

    Where eta or phi is relative to the jet, `axes` names the jet's own. The `ignored` arrays are neither
    weights nor masks of these jets, whatever they are called.
    """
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

    particles, source = mapped_arrays(file, source, lambda name: len(file.shape(name)) == depth)
    usual = usual_arrays(file, source, anchor, particles)
    particles = {**coordinates, **usual, **particles}
    # Lists beside those of an event's jets may be of anything, so only scores are taken unasked.
    scalars = [name for name, shape in file.shapes.items() if not shape]
    defaults = ["*"] if depth == 1 else [*scalars, "score_*"]
    chosen_from = [*particles.values(), *ignored]
    if cms.is_nanoaod(file) and cms.candidate_prefix(anchor):  # which has a column for each of 1,000 triggers
        defaults, ignored = [*cms.EVENT_COLUMNS, "score_*"], cms.unused_arrays(file)
    chosen = per_jet_columns(file, source, anchor, chosen_from, defaults, depth - 1)
    notes = use_label(file, anchor, chosen)
    if not file.particle_fields and not any(name.endswith("val") for name in usual.values()):
        notes += unit_notes(particles)
    holds_events = source.cluster and depth == 1
    stored_pt = use_stored_pt(file, anchor, chosen) if depth == 1 and not holds_events else None

    has_slots = not holds_events and SLOT not in particles and _has_slots(file, anchor, particles)
    if has_slots:
        notes.append(f"Its particles lie in fixed slots, which are kept as the field {SLOT}.")

    def read(start: int, stop: int) -> Jets:
        arrays = file.read([*particles.values(), *chosen.values(), *(axes or {}).values()], start, stop)
        values = {key: arrays[name] for key, name in particles.items()}
        for key, name in (axes or {}).items():
            values[key] = values[key] + numbers(arrays[name], name)[:, None]
        if has_slots:
            values[SLOT] = np.tile(np.arange(file.shape(anchor)[0] or 0), (len(arrays[anchor]), 1))
        if depth == 2:
            values, counts = by_jet(values)
            columns = frame(arrays, chosen, start, counts)
            return to_jets(values, columns if "jet" in columns else columns.assign(jet=index_within(counts)))
        columns = frame(arrays, chosen, start, np.ones(len(arrays[anchor]), np.int64))
        if "event" in chosen and "jet" not in columns and not holds_events:
            columns["jet"] = number_within_events(file, chosen, start, start + len(columns))
        return to_jets(values, columns)

    stored = {name.rpartition("[")[0] if name not in file.shapes else name for name in names}
    return Layout(
        file.kind,
        anchor,
        read,
        holds_events,
        stored_pt=stored_pt,
        jets_per_entry=2 if source.cluster or depth == 2 else 1,
        values_per_entry=sum(
            math.prod(size or (500 if source.cluster else 1) for size in file.shapes[name]) for name in stored
        ),
        notes=notes,
        warnings=unapplied(file, source, anchor, chosen, [*particles.values(), *ignored]),
    )
