"""The public data sets: LHC Olympics, top tagging, EnergyFlow, JetNet, hls4ml, JetClass and Aspen."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from jetlens.io.containers.base import Container
from jetlens.io.identity import file_label, numbers
from jetlens.io.layouts.base import CARTESIAN, POLAR, Layout
from jetlens.io.layouts.generic import coordinates_within, from_coordinates, usual_coordinates
from jetlens.io.layouts.particles import are_pdg_ids, to_jets
from jetlens.io.layouts.per_jet import frame, number_within_events, per_jet_columns, unapplied, use_label
from jetlens.io.layouts.per_particle import mapped_arrays
from jetlens.io.source import Source
from jetlens.io.vocabulary import is_background_class
from jetlens.jets.container import Jets
from jetlens.jets.conventions import from_cms

_LHCO_VALUES = 700 * 3
_HLS4ML_CLASSES = np.array(["g", "q", "W", "Z", "t"])
_JETCLASS_II_QCD = (161, 187)
_ASPEN_PARTICLE = (*CARTESIAN, "d0", "d0Err", "dz", "dzErr", "charge", "pdgId", "puppiWeight")
_ASPEN_JET = ("jet_pt", "jet_eta", "jet_phi", "jet_msoftdrop")
_ASPEN_TAGGING = (
    *("jet_nConstituents", "jet_tau1", "jet_tau2", "jet_tau3", "jet_tau4"),
    *(f"particleNet_{name}" for name in ("H4qvsQCD", "HbbvsQCD", "HccvsQCD", "QCD", "TvsQCD")),
    *(f"particleNet_{name}" for name in ("WvsQCD", "ZvsQCD", "mass")),
)

Arrays = dict[str, np.ndarray]


def padded(
    name: str,
    file: Container,
    source: Source,
    stored: list[str],
    convert: Callable[[Arrays], tuple[Arrays, dict]],
    default_extra: tuple[str, ...] = ("*",),
    radius: float | None = None,
    per_jet: dict[str, str] | None = None,
) -> Layout:
    """A layout of rectangular arrays, which `convert` turns into the particles' values and per-jet columns.

    `per_jet` names further per-jet columns that the format keeps in arrays of its own.
    """
    particles, source = mapped_arrays(file, source, lambda name: len(file.shape(name)) == 1)
    chosen = (per_jet or {}) | per_jet_columns(file, source, stored[0], stored, default_extra)
    notes = use_label(file, stored[0], chosen)

    def read(start: int, stop: int) -> Jets:
        arrays = file.read([*stored, *chosen.values(), *particles.values()], start, stop)
        values, known = convert({name: numbers(_rectangular(arrays[name]), name) for name in stored})
        columns = frame(arrays, chosen, start, np.ones(len(arrays[stored[0]]), np.int64))
        if "event" in chosen and "jet" not in columns:
            known["jet"] = number_within_events(file, chosen, start, start + len(columns))
        columns = columns.assign(**{key: known[key] for key in known if key not in columns})
        return to_jets(values | {key: arrays[name] for key, name in particles.items()}, columns)

    return Layout(
        name,
        stored[0],
        read,
        source.cluster,
        None if source.cluster else radius,
        values_per_entry=sum(map(file.entry_size, stored)),
        notes=notes,
        warnings=unapplied(file, source, stored[0], chosen, [*stored, *particles.values()]),
    )


def _rectangular(values: np.ndarray) -> np.ndarray:
    return values if isinstance(values, pd.api.extensions.ExtensionArray) else np.asarray(values)


def _two_classes(label: np.ndarray, background: str, signal: str) -> dict:
    return {
        "is_signal": label,
        "sample": np.select([label == 1, label == 0], [signal, background], "unlabelled"),
    }


def lhco(file: Container, source: Source) -> Layout | None:
    """700 x (pT, eta, phi) of a whole event, then the label, which the black boxes lack."""
    stored = [name for name, shape in file.shapes.items() if shape in ((_LHCO_VALUES,), (_LHCO_VALUES + 1,))]
    stored = [name for name in stored if name.rpartition("/")[2] in ("block0_values", "array")]
    for prefix in ("", "column_"):
        if f"{prefix}{_LHCO_VALUES - 1}" in file.shapes and f"{prefix}{_LHCO_VALUES + 1}" not in file.shapes:
            stored = [name for i in range(_LHCO_VALUES + 1) if (name := f"{prefix}{i}") in file.shapes]
    if len(stored) not in (1, _LHCO_VALUES, _LHCO_VALUES + 1):
        return None

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        values = arrays[stored[0]] if len(stored) == 1 else np.array(list(arrays.values())).T
        known = _two_classes(values[:, -1], "background", "signal") if values.shape[1] > _LHCO_VALUES else {}
        return {key: values[:, i:_LHCO_VALUES:3] for i, key in enumerate(POLAR[:3])}, known

    layout = padded("LHCO raw", file, source, stored, convert, ())
    return replace(layout, holds_events=True, radius=1.0, jets_per_entry=2)


def top_tagging(file: Container, source: Source) -> Layout | None:
    """200 x (E, px, py, pz) in columns E_0, PX_0, ... The same serves any table with a column a particle."""
    momenta, flags = "values_block_0", "values_block_1"
    if (file.shapes.get(momenta), file.shapes.get(flags)) == ((804,), (2,)):  # saved without column names

        def by_position(arrays: Arrays) -> tuple[Arrays, dict]:
            values = {key: arrays[momenta][:, i:800:4] for i, key in enumerate(("energy", *CARTESIAN[:3]))}
            return values, _two_classes(arrays[flags][:, 1], "QCD", "top") | {"ttv": arrays[flags][:, 0]}

        return padded("top tagging", file, source, [momenta, flags], by_position, (), radius=0.8)

    options = usual_coordinates(lambda stem: _numbered(file, stem))
    series = next((each for each in options if len(set(map(len, each.values()))) == 1), None)
    if series is None:
        return None
    label = file.find("is_signal_new")
    stored = [name for names in series.values() for name in names] + ([label] if label else [])

    def by_name(arrays: Arrays) -> tuple[Arrays, dict]:
        values = {key: np.array([arrays[name] for name in names]).T for key, names in series.items()}
        return values, _two_classes(arrays[label], "QCD", "top") if label else {}

    name, radius = ("top tagging", 0.8) if label else (f"wide {file.kind}", None)
    return padded(name, file, source, stored, by_name, radius=radius)


def _numbered(file: Container, stem: str) -> list[str]:
    names: list[str] = []
    while (name := file.find(f"{stem}_{len(names)}")) and not file.shapes[name]:
        names.append(name)
    return names


def energyflow(file: Container, source: Source) -> Layout | None:
    """(pT, rapidity, phi, pdgid). The particles are taken as massless, so that rapidity is eta."""
    name = "X" if "X" in file.shapes else "array"
    if len(file.shapes.get(name, ())) != 2 or file.shapes[name][1] != 4:
        return None
    first = np.asarray(file.glance(name))
    if (first[..., 0] < 0).any() or not are_pdg_ids(first[..., 3][first[..., 0] > 0]):
        return None
    label = ["y"] if file.shapes.get("y") == () else []

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        known = _two_classes(arrays["y"], "gluon", "quark") if label else {}
        keys = (*POLAR[:3], "pdgid") if source.fields else POLAR[:3]
        return {key: arrays[name][..., i] for i, key in enumerate(keys)}, known

    # Only the quark and gluon set has labels, and a known radius.
    return padded("EnergyFlow", file, source, [name, *label], convert, radius=0.4 if label else None)


def jetnet(file: Container, source: Source) -> Layout | None:
    """(etarel, phirel, ptrel, mask), with the jet's pT and eta apart. The jet's phi is not stored."""
    if file.shapes.get("particle_features", ())[1:] != (4,) or len(file.shapes.get("jet_features", ())) != 1:
        return None
    named = re.fullmatch(r"([gqtwz])(30|150)?", file_label(source.path).lower())

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        particles, jet = arrays["particle_features"], arrays["jet_features"]
        pt = np.where(particles[..., 3] > 0, particles[..., 2] * jet[:, :1], 0.0)
        known: dict[str, object] = {"is_signal": named[1] in "twz"} if named else {}
        known |= {"jet_pt": jet[:, 0], "jet_mass": jet[:, 2]}
        return {"pt": pt, "eta": particles[..., 0] + jet[:, 1:2], "phi": particles[..., 1]}, known

    layout = padded("JetNet", file, source, ["particle_features", "jet_features"], convert)
    if named and source.role is None:
        layout.notes.append(
            "Going by the file names, g and q jets are background, and t, w and z jets signal."
        )
    return layout


def hls4ml(file: Container, source: Source) -> Layout | None:
    if file.shapes.get("jetConstituentList", ())[1:] != (16,):
        return None
    label = ["jets"] if len(file.shapes.get("jets", ())) == 1 else []

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        particles = arrays["jetConstituentList"]
        hardest = particles[np.arange(len(particles)), np.argmax(particles[..., 5], axis=1)]
        values = {"pt": particles[..., 5]}
        for key, absolute, relative in (("eta", 7, 8), ("phi", 10, 11)):
            axis = np.where(hardest[:, absolute] != 0, hardest[:, absolute] - hardest[:, relative], 0.0)
            values[key] = particles[..., relative] + axis[:, None]
        if not label:
            return values, {}
        return values, _one_hot(arrays["jets"][:, -6:-1], _HLS4ML_CLASSES, background=("g", "q"))

    return padded("hls4ml", file, source, ["jetConstituentList", *label], convert, ())


def _one_hot(flags: np.ndarray, classes: np.ndarray, background: tuple[str, ...]) -> dict:
    known, names = (flags > 0).any(axis=1), classes[np.argmax(flags, axis=1)]
    is_signal = pd.arrays.BooleanArray(~np.isin(names, background), ~known)
    return {"sample": np.where(known, names, "unlabelled"), "is_signal": is_signal}


def jetclass(file: Container, source: Source) -> Layout | None:
    """The momenta are used, since `part_deta` has its sign flipped for jets at negative eta."""
    coordinates = {key: f"part_{key}" for key in CARTESIAN}
    flags = [name for name, shape in file.shapes.items() if name.startswith("label_") and not shape]
    numbered = "jet_label" in file.shapes
    if any(file.shapes.get(name) != (None,) for name in coordinates.values()) or not (numbered or flags):
        return None
    if not (coordinates := coordinates_within(file, source, "part_", coordinates)):
        return None
    layout = from_coordinates(file, source, coordinates)

    def read(start: int, stop: int) -> Jets:
        jets, arrays = layout.read(start, stop), file.read(["jet_label"] if numbered else flags, start, stop)
        if numbered:
            qcd = (arrays["jet_label"] >= _JETCLASS_II_QCD[0]) & (arrays["jet_label"] <= _JETCLASS_II_QCD[1])
            known = _two_classes(~qcd, "QCD", "signal")
        else:
            classes = np.array([name.removeprefix("label_") for name in flags])
            known = _one_hot(
                np.column_stack(list(arrays.values())), classes, tuple(filter(is_background_class, classes))
            )
        columns = jets.columns.drop(columns=[] if numbered else flags, errors="ignore")
        columns = columns.assign(**{key: values for key, values in known.items() if key not in columns})
        return jets.with_columns(columns)

    return replace(layout, name="JetClass II" if numbered else "JetClass I", radius=0.8, read=read)


def aspen(file: Container, source: Source) -> Layout | None:
    """Aspen Open Jets: CMS collision data with no labels, whose momenta lack their PUPPI weights."""
    if file.shapes.get("PFCands", ())[1:] != (len(_ASPEN_PARTICLE),):
        return None
    tables: dict[str, tuple[str, ...]] = {"event_info": ("run", "lumi", "event")}
    if source.extra is None:
        tables |= {"jet_kinematics": _ASPEN_JET, "jet_tagging": _ASPEN_TAGGING}
    per_jet = {
        key: f"{table}[{i}]"
        for table, keys in tables.items()
        if file.shapes.get(table) == (len(keys),)
        for i, key in enumerate(keys)
    }
    if file.shapes.get("jet_kinematics") == (len(_ASPEN_JET),):
        per_jet["_stored_pt"] = "jet_kinematics[0]"

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        leaves = dict(zip(_ASPEN_PARTICLE, np.moveaxis(arrays["PFCands"], -1, 0), strict=True))
        values = {key: leaves[key] for key in CARTESIAN} | {"puppi_weight": leaves["puppiWeight"]}
        return values | (from_cms(leaves) if source.fields else {}), {}

    layout = padded("Aspen Open Jets", file, source, ["PFCands"], convert, radius=0.8, per_jet=per_jet)
    layout.notes.append("Multiplied each particle's momentum by its PUPPI weight.")
    return replace(layout, stored_pt="jet_kinematics")
