"""Events from Pythia 8, as flat arrays."""

import importlib
import importlib.util
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.simulate.processes import EarlyCut, Process

_NEUTRINOS = (12, 14, 16)
_HARD_OUTGOING = 23


@dataclass(frozen=True)
class Particles:
    """Particles of many events, in order of `event`."""

    event: np.ndarray
    pdg_id: np.ndarray
    momentum: np.ndarray  # px, py, pz, E
    origin: np.ndarray  # equal for particles that come from the same decay

    def __getitem__(self, rows: np.ndarray) -> "Particles":
        return Particles(*(getattr(self, field.name)[rows] for field in fields(self)))

    def of_events(self, events: np.ndarray) -> "Particles":
        return self[np.isin(self.event, events)]

    def as_lists(self, events: np.ndarray) -> Jets:
        """One list of particles for each of the sorted `events`, which must hold every particle."""
        counts = np.bincount(np.searchsorted(events, self.event), minlength=len(events))
        return Jets.from_momenta(self.momentum, counts).assign(event=events)


@dataclass(frozen=True)
class Batch:
    events: np.ndarray
    visible: Particles
    prongs: Particles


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
        self._pythia = pythia_module().Pythia("", False)
        self.generated = 0
        common = (
            "Print:quiet = on",
            "Beams:eCM = 13000",
            "Check:event = off",
            f"PartonLevel:MPI = {'on' if multiparton else 'off'}",
            "Random:setSeed = on",
            f"Random:seed = {seed}",
        )
        for setting in common + process.settings:
            if not self._pythia.readString(setting):
                raise JetlensError(f"This version of Pythia does not know the setting {setting!r}.")
        if process.early_cut:
            self._hook = _early_veto(process.early_cut)  # Pythia does not keep the Python object alive
            self._pythia.setUserHooksPtr(self._hook)
        if not self._pythia.init():
            raise JetlensError(f"Pythia could not set up the sample {process.name}.")

    def next_batch(self, size: int) -> Batch:
        record = self._pythia.nextBatch(size).prt
        counts = ak.to_numpy(ak.num(record))
        events = self.generated + np.arange(len(counts))
        self.generated += len(counts)

        flat = ak.flatten(record)
        pdg_id, status = ak.to_numpy(flat["id"]), ak.to_numpy(flat["status"])
        event = np.repeat(events, counts)
        mother = ak.to_numpy(flat["mother1"]) + np.repeat(np.cumsum(counts) - counts, counts)

        def particles(rows: np.ndarray, origin: np.ndarray) -> Particles:
            momentum = np.column_stack([ak.to_numpy(flat["p"][key])[rows] for key in ("px", "py", "pz", "e")])
            return Particles(event[rows], pdg_id[rows], momentum, origin)

        final = np.flatnonzero((status > 0) & ~np.isin(np.abs(pdg_id), _NEUTRINOS))
        is_prong = (np.abs(status) == _HARD_OUTGOING) & (np.abs(pdg_id) <= 5) & (self._process.prongs > 0)
        quarks = np.flatnonzero(is_prong)
        resonances = _ancestors_below(quarks, mother, pdg_id == self._process.parent_id)
        return Batch(events, particles(final, mother[final]), particles(quarks, resonances))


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
