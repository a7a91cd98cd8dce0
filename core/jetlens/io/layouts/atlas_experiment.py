"""The files of the ATLAS experiment: its top-tagging open data, and HDF5 files of structured tables."""

from dataclasses import replace

import numpy as np

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.layouts.base import Layout, mapping
from jetlens.io.layouts.generic import (
    coordinates_within,
    from_coordinates,
    mapped_coordinates,
    usual_coordinates,
)
from jetlens.io.source import Source
from jetlens.io.vocabulary import is_truth

# Tracks come last, because they are only the charged part of a jet.
_BEST_TABLES = ("const", "part", "flow", "ufo", "cand", "clus", "tower", "", "track")
_GLANCE_JETS = 100


def top_tagging(file: Container, source: Source) -> Layout | None:
    """The R = 1 jets of the top-tagging set. Its weights flatten the pT spectrum for training."""
    own = next(usual_coordinates(file.find, ["fjet_clus_"]), None)
    if own is None or not (coordinates := coordinates_within(file, source, "fjet_clus_", own)):
        return None
    given = mapping(source)
    if (taste := file.find("fjet_clus_taste")) and taste not in given.values():
        given.setdefault("taste", taste)
    training = file.find("training_weights", "weights")
    if training and training not in given.values():
        given.setdefault("training_weights", training)  # as an extra column, it is not taken for the weight
    layout = from_coordinates(file, replace(source, columns=given), coordinates)
    if training and "weight" not in given:
        layout.warnings.append(
            f"The array {training} flattens the pT spectrum for training and is not physical, so it is not "
            f"applied. To use it as the weight, pass --columns weight={training}."
        )
    return _with_units(replace(layout, name="ATLAS top tagging", radius=1.0), source)


def mapped_structured(file: Container, source: Source) -> Layout | None:
    """The same tables, where the user names the coordinates."""
    if not any(name.startswith("jets.") and not shape for name, shape in file.shapes.items()):
        return None
    coordinates = mapped_coordinates(file, source)
    if not coordinates or not all(
        "." in name and len(file.shape(name)) == 1 for name in coordinates.values()
    ):
        return None
    return _with_units(from_coordinates(file, source, coordinates), source)


def structured(file: Container, source: Source) -> Layout | None:
    """A table of jets, beside tables of their constituents or tracks with a field `valid` against padding."""
    tables: dict[int, list[str]] = {0: [], 1: []}
    for name, shape in file.shapes.items():
        table, _, own = name.rpartition(".")
        if table and len(shape) in tables and table not in tables[len(shape)] and own.isidentifier():
            tables[len(shape)].append(table)
    jets = min((table for table in tables[0] if "jet" in table.lower()), key=_rank_of_jets, default=None)
    found = {table: each for table in tables[1] if jets and (each := _coordinates(file, table, jets))}
    if not found:
        return None
    if source.collection is None:
        table = min(found, key=_rank_of_particles)
    elif not (table := next((name for name in found if name.lower() == source.collection.lower()), "")):
        raise JetlensError(
            f"it has no table of particles {source.collection!r}. Choose from {listing(found)}."
        )
    others = tuple(f"{name}." for name in tables[1] if name != table)
    ignored = [name for name, shape in file.shapes.items() if shape and name.startswith(others)]
    layout = from_coordinates(file, source, *found[table], ignored)
    if source.collection is None and len(found) > 1:
        rest = listing(name for name in found if name != table)
        layout.notes.append(f"Took the particles of the table {table}; --collection can choose {rest}.")
    return _with_units(layout, source)


def _rank_of_jets(table: str) -> tuple[bool, bool]:
    return is_truth(table), table.lower() not in ("jets", "jet")


def _rank_of_particles(table: str) -> tuple[bool, int]:
    words = [word for word in _BEST_TABLES if word and word in table.lower()]
    return is_truth(table), _BEST_TABLES.index(words[0] if words else "")


def _coordinates(file: Container, table: str, jets: str) -> tuple[dict[str, str], dict[str, str]] | None:
    """The table's coordinates, and the jet's own eta and phi if those of the table are relative to them."""
    if coordinates := next(usual_coordinates(file.find, [f"{table}."]), None):
        return coordinates, {}

    def relative(name: str) -> str | None:
        own = name.rpartition(".")[2]
        spellings = (own, f"d{own}", f"{own}_rel", f"{own}rel") if own in ("eta", "phi") else (own,)
        return file.find(*(f"{table}.{spelling}" for spelling in spellings))

    if (coordinates := next(usual_coordinates(relative, [f"{table}."]), None)) is None:
        return None
    shifted = [key for key in ("eta", "phi") if not file.find(f"{table}.{key}")]
    axes = {key: name for key in shifted if (name := file.find(f"{jets}.{key}"))}
    if "eta" in shifted and "eta" not in axes:  # a mass cannot be had from the energy without the true eta
        coordinates.pop("energy", None)
    return coordinates, axes


def _with_units(layout: Layout, source: Source) -> Layout:
    """ATLAS writes MeV, but its files are often converted. No jet can have more than 14 TeV."""
    first = layout.read(0, _GLANCE_JETS)
    totals = np.nansum(first.to_padded()[..., 0], axis=1)
    if source.units == "GeV" and totals.any() and np.median(totals[totals != 0]) > limits.USUAL_PT[1]:
        layout.units = "MeV"
        layout.notes.append("Converted the particles' momenta from MeV to GeV.")
    return layout
