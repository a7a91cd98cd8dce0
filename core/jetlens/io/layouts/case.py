"""CMS's dijet layout (CASE): one row an event, with the particles of its two leading jets."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.identity import numbers
from jetlens.io.layouts.base import CARTESIAN, Layout
from jetlens.io.layouts.particles import to_jets
from jetlens.io.layouts.per_jet import frame, is_extra, per_jet_columns, unapplied
from jetlens.io.source import Source
from jetlens.io.vocabulary import is_score
from jetlens.jets.container import Jets

NAME = "CMS dijets (CASE)"
_PARTICLES = ("jet1_PFCands", "jet2_PFCands")
_EVENT_INFO = ("event", "met", "met_phi", "weight", "gen_leptonic", "run", "year", "n_jets")
_LEAST_EVENT_INFO = 6  # older files end after the run, or after the year
_KINEMATICS = ("jet_pt", "jet_eta", "jet_phi", "jet_mass")
_EXTRA_INFO = ("jet_tau1", "jet_tau2", "jet_tau3", "jet_tau4", "jet_lsf3", "jet_btag", "jet_nConstituents")
_OF_FIRST_JET = re.compile(r"(j|jet)1_(?P<after>.+)|(?P<before>.*(loss|score)_?)1")
_SCAN_ROWS = 1_000_000

Pair = tuple[str, str]


@dataclass(frozen=True)
class _Survey:
    """What only the whole file can tell, so that every chunk of it is read alike."""

    ids_tell_events_apart: bool
    classes: int


_surveys: dict[tuple, _Survey] = {}


def case(file: Container, source: Source) -> Layout | None:
    if any(len(file.shapes.get(name, ())) != 2 or file.shapes[name][1] != 4 for name in _PARTICLES):
        return None
    anchor = _PARTICLES[0]
    known = (*_PARTICLES, "event_info", "jet_kinematics", "truth_label", "jet1_extraInfo", "jet2_extraInfo")
    if uneven := [name for name in known if name in file.shapes and not file.shares_entries(name, anchor)]:
        raise JetlensError(f"{listing(uneven)} has another length than {anchor}. Write the file again.")
    of_event, of_jet = _event_columns(file), _jet_columns(file)
    survey = _survey(file, source, of_event)
    notes = [f"Took {listing(pair)} as {key}." for key, pair in of_jet.items() if is_score(key)]
    if "event" in of_event and not survey.ids_tell_events_apart:
        of_event["input_event"] = of_event.pop("event")
        notes.append(
            "The stored event numbers repeat, or were rounded to single precision, so `event` counts the "
            "rows of the file. The stored numbers are kept as `input_event`."
        )

    paired = [name for pair in of_jet.values() for name in pair]
    offered = [*of_event, *of_jet]
    own = per_jet_columns(file, source, anchor, [*paired, "truth_label"], offered=offered)
    needed = ("event", "input_event", "run", "weight", "truth_label", "_stored_pt")
    chosen = {key: name for key, name in of_event.items() if key in needed or is_extra(key, source)} | own
    of_jet = {key: pair for key, pair in of_jet.items() if key in needed or is_extra(key, source)}
    of_jet = {key: pair for key, pair in of_jet.items() if key not in own}

    def read(start: int, stop: int) -> Jets:
        names = [*_PARTICLES, *chosen.values(), *(name for pair in of_jet.values() for name in pair)]
        arrays = file.read(names, start, stop)
        momenta = _alternating(arrays[_PARTICLES[0]], arrays[_PARTICLES[1]])
        # In half precision, a mass worked out from the energy would be rounding error of several GeV.
        keys = CARTESIAN[:3] if momenta.dtype == np.float16 else CARTESIAN
        events = len(momenta) // 2
        columns = frame(arrays, chosen, start, np.full(events, 2))
        columns["jet"] = np.tile([0, 1], events)
        for key, (first, second) in of_jet.items():
            columns[key] = _alternating(numbers(arrays[first], first), numbers(arrays[second], second))
        if "truth_label" in columns:
            labels = _labels(numbers(columns["truth_label"], "truth_label"), survey.classes)
            columns = columns.assign(**{key: labels[key] for key in labels if key not in columns})
        return to_jets({key: momenta[..., i] for i, key in enumerate(keys)}, columns)

    return Layout(
        NAME,
        anchor,
        read,
        radius=0.8,
        stored_pt="jet_kinematics",
        jets_per_entry=2,
        values_per_entry=sum(map(file.entry_size, _PARTICLES)),
        notes=notes,
        warnings=unapplied(file, source, anchor, chosen, paired),
    )


def _width(file: Container, name: str) -> int:
    shape = file.shapes.get(name, ())
    return (shape[0] or 0) if len(shape) == 1 else 0


def _event_columns(file: Container) -> dict[str, str]:
    columns: dict[str, str] = {}
    if _width(file, "event_info") >= _LEAST_EVENT_INFO:
        stored = _EVENT_INFO[: _width(file, "event_info")]
        columns |= {key: f"event_info[{i}]" for i, key in enumerate(stored)}
    if _width(file, "jet_kinematics") >= 2:
        columns |= {"mjj": "jet_kinematics[0]", "delta_eta": "jet_kinematics[1]"}
    if file.shapes.get("truth_label") == ():
        columns["truth_label"] = "truth_label"
    return columns


def _jet_columns(file: Container) -> dict[str, Pair]:
    """The arrays that hold a column for the first jet and for the second."""
    columns: dict[str, Pair] = {}
    if _width(file, "jet_kinematics") >= 2 + 2 * len(_KINEMATICS):
        for i, key in enumerate(_KINEMATICS, start=2):
            columns[key] = (f"jet_kinematics[{i}]", f"jet_kinematics[{i + len(_KINEMATICS)}]")
        columns["_stored_pt"] = columns["jet_pt"]
    if min(_width(file, "jet1_extraInfo"), _width(file, "jet2_extraInfo")) >= len(_EXTRA_INFO):
        columns |= {
            key: (f"jet1_extraInfo[{i}]", f"jet2_extraInfo[{i}]") for i, key in enumerate(_EXTRA_INFO)
        }
    for name, shape in file.shapes.items():
        found = _OF_FIRST_JET.fullmatch(name)
        if shape or found is None:
            continue
        other = name.replace("1", "2", 1) if found["after"] else f"{found['before']}2"
        if file.shapes.get(other) == () and all(file.shares_entries(n, _PARTICLES[0]) for n in (name, other)):
            key = found["after"] or found["before"].rstrip("_")
            # CMS's example writes the loss of one autoencoder under either of these names.
            if key == "vae_loss" and "ae_loss1" not in file.shapes:
                key = "ae_loss"
            if not is_score(key):
                key = f"score_{key}" if re.search("loss|score", key) else f"jet_{key}"
            columns.setdefault(key, (name, other))
    return columns


def _survey(file: Container, source: Source, of_event: dict[str, str]) -> _Survey:
    """A file is opened anew for each chunk, so the latest survey is kept."""
    if file.kind != "HDF5":
        return _surveyed(file, of_event)
    status = Path(source.path).stat()
    key = (source.path, source.tree, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    survey = _surveys.get(key) or _surveyed(file, of_event)
    _surveys.clear()
    _surveys[key] = survey
    return survey


def _surveyed(file: Container, of_event: dict[str, str]) -> _Survey:
    names = {key: of_event[key] for key in ("run", "event", "truth_label") if key in of_event}
    parts = []
    for start in range(0, max(file.entries(_PARTICLES[0]), 1), _SCAN_ROWS):
        arrays = file.read(names.values(), start, start + _SCAN_ROWS)
        parts.append(pd.DataFrame({key: arrays[name] for key, name in names.items()}))
    table = pd.concat(parts)
    classes = table["truth_label"].nunique() if "truth_label" in table else 0
    if "event" not in table:
        return _Survey(False, classes)
    event = table["event"]
    exact = event.dtype.kind in "iu" or (event.abs() < 2 ** (np.finfo(event.dtype).nmant + 1)).all()
    return _Survey(bool(exact and not table.duplicated(["run", "event"]).any()), classes)


def _alternating(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The first jet of each event, and then its second."""
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape:
        raise JetlensError("its two jets have different numbers of slots for particles. Pad them alike.")
    return np.stack([first, second], axis=1).reshape(2 * len(first), *first.shape[1:])


def _labels(label: np.ndarray, classes: int) -> dict[str, object]:
    """0 is QCD, a positive label is a signal, and a negative one is another background."""
    known: dict[str, object] = {"is_signal": pd.arrays.BooleanArray(label > 0, np.isnan(label))}
    if classes > 1:  # a file of one process is better named after itself
        names = {each: f"{'signal' if each > 0 else 'background'}_{abs(each):g}" for each in np.unique(label)}
        known["sample"] = np.where(np.isnan(label), "unlabelled", pd.Series(label).map(names | {0: "QCD"}))
    return known
