"""Events from Pythia 8, as flat arrays."""

import importlib
import importlib.util
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.fields import from_pdg_ids
from jetlens.simulate.cascades import NEUTRINOS, is_prong
from jetlens.simulate.processes import EarlyCut, Process

MAX_SEED = 900_000_000
_COMPONENTS = ("px", "py", "pz", "e")
_HARD_RESONANCE, _HARD_OUTGOING = 22, 23
_HIDDEN_VALLEY = 49  # the first two of the seven digits of its particles' ids


@dataclass(frozen=True)
class Particles:
    """Particles of many events, in order of `event`."""

    event: np.ndarray
    pdg_id: np.ndarray
    momentum: np.ndarray  # px, py, pz, E
    vertex: np.ndarray  # x, y, z and ct of where it was made, in mm
    origin: np.ndarray  # equal for particles that come from the same decay
    origin_mass: np.ndarray  # of the particle that decayed

    def __getitem__(self, rows: np.ndarray) -> "Particles":
        return Particles(*(getattr(self, field.name)[rows] for field in fields(self)))

    def of_events(self, events: np.ndarray) -> "Particles":
        return self[np.isin(self.event, events)]

    def as_lists(self, events: np.ndarray) -> Jets:
        """One list of particles for each of the sorted `events`, which must hold every particle."""
        counts = np.bincount(np.searchsorted(events, self.event), minlength=len(events))
        known = from_pdg_ids(self.pdg_id)
        # A straight line is good enough: the magnet hardly bends a track between its vertex and the beam.
        (x, y, z, _), (px, py, pz, _) = self.vertex.T, self.momentum.T
        pt = np.hypot(px, py)
        tracked = (known["charge"] != 0) & (pt > 0)  # a beam's remnant may have no pT at all
        pt = np.where(tracked, pt, 1)
        known["d0"] = np.where(tracked, (x * py - y * px) / pt, 0)
        known["dz"] = np.where(tracked, z - (x * px + y * py) * pz / pt**2, 0)
        return Jets.from_momenta(self.momentum, counts, fields=known).assign(event=events)


@dataclass(frozen=True)
class Batch:
    """Some events: their numbers, what a detector could see, and the prongs that the hard decays made."""

    events: np.ndarray
    visible: Particles
    prongs: Particles
    truth: pd.DataFrame | None = None  # further columns for the jets, indexed by event


def pythia_module() -> ModuleType:
    # One program under two names: PyPI's, then conda-forge's.
    for name in ("pythia8mc", "pythia8"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name)
    raise JetlensError('Pythia 8 is not installed. In the jetlens folder, run: pip install ".[simulate]"')


class Generator:
    """13 TeV proton collisions of one process, with events numbered from 0."""

    def __init__(self, process: Process, seed: int, multiparton: bool):
        self._process = process
        # Pythia does not keep the Python object alive.
        self._hook = _early_veto(process.early_cut) if process.early_cut else None
        self._pythia = start_pythia(process.name, process.settings, seed, multiparton, self._hook)
        self.generated = 0

    def next_batch(self, size: int) -> Batch:
        batch = batch_of(self._pythia.nextBatch(size).prt, self.generated, self._process)
        self.generated += len(batch.events)
        return batch


def start_pythia(name: str, settings: tuple[str, ...], seed: int, multiparton: bool, hook: Any = None) -> Any:
    """Pythia, set up for the sample `name` and ready to make events."""
    pythia = pythia_module().Pythia("", False)
    common = (
        "Print:quiet = on",
        "Beams:eCM = 13000",
        "Check:event = off",
        f"PartonLevel:MPI = {'on' if multiparton else 'off'}",
        "Random:setSeed = on",
        f"Random:seed = {seed}",
    )
    for setting in common + settings:
        if not pythia.readString(setting):
            raise JetlensError(f"This version of Pythia does not know the setting {setting!r}.")
    if hook is not None:
        pythia.setUserHooksPtr(hook)
    if not pythia.init():
        raise JetlensError(f"Pythia could not set up the sample {name}.")
    return pythia


def batch_of(record: ak.Array, first_event: int, process: Process) -> Batch:
    """The visible particles and the prongs in Pythia's record of some events."""
    counts = ak.to_numpy(ak.num(record))
    events = first_event + np.arange(len(counts))
    flat = ak.flatten(record)
    pdg_id, status, mass = (ak.to_numpy(flat[key]) for key in ("id", "status", "m"))
    event = np.repeat(events, counts)
    mother = ak.to_numpy(flat["mother1"]) + np.repeat(np.cumsum(counts) - counts, counts)

    def particles(rows: np.ndarray, origin: np.ndarray) -> Particles:
        momentum, vertex = (
            np.column_stack([ak.to_numpy(ak.fill_none(flat[name, key][rows], 0.0)) for key in _COMPONENTS])
            for name in ("p", "vProd")
        )
        return Particles(event[rows], pdg_id[rows], momentum, vertex, origin, mass[origin])

    # Pythia may leave an event's second dark string as partons, which no detector could see.
    unseen = np.isin(np.abs(pdg_id), NEUTRINOS) | (np.abs(pdg_id) // 100_000 == _HIDDEN_VALLEY)
    final = np.flatnonzero((status > 0) & ~unseen)
    is_parent = pdg_id == process.parent_id
    prongs = np.flatnonzero((np.abs(status) == _HARD_OUTGOING) & is_prong(pdg_id) & (process.parent_id != 0))
    if len(prongs) == 0:  # a resonance that decays straight to hadrons is its own one prong
        prongs = np.flatnonzero((np.abs(status) == _HARD_RESONANCE) & is_parent[mother] & ~is_parent)
    resonances = _ancestors_below(prongs, mother, is_parent)
    return Batch(events, particles(final, mother[final]), particles(prongs, resonances))


def _early_veto(cut: EarlyCut) -> Any:
    pythia: Any = pythia_module()
    # Anti-kT with R = 1 on all final partons, by Pythia's own finder, which prints no banner.
    finder = pythia.SlowJet(-1, 1.0, 50.0, 5.0, 1, 2, None, False)

    class Veto(pythia.UserHooks):
        def canVetoPT(self) -> bool:
            return True

        def scaleVetoPT(self) -> float:
            return cut.scale

        def doVetoPT(self, position: int, event: Any) -> bool:
            finder.analyze(event)
            if finder.sizeJet() < 2 or finder.pT(0) < cut.leading_pt:
                return True
            return not cut.min_mass < (finder.p(0) + finder.p(1)).mCalc() < cut.max_mass

    return Veto()


def _ancestors_below(rows: np.ndarray, mother: np.ndarray, is_parent: np.ndarray) -> np.ndarray:
    """For each row, the ancestor that is a daughter of the parent particle."""
    while (climbing := ~is_parent[mother[rows]] & (mother[rows] != rows)).any():
        rows = np.where(climbing, mother[rows], rows)
    return rows
