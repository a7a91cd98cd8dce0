"""Which jets a simulated sample keeps.

A selection sorts its units (jets, or events) into bins, and a sample takes a fixed share from each.
"""

from typing import Protocol

import numpy as np

from jetlens.jets.clustering import cluster
from jetlens.jets.container import Jets
from jetlens.simulate.processes import DIJET_CLASSES, JET_CLASSES, Process
from jetlens.simulate.pythia import Batch, Particles

_SOFT_PT = 1.0  # particles below it do not matter to a loose cut before the detector


class Selection(Protocol):
    processes: tuple[Process, ...]
    radius: float
    jets_per_unit: int
    shares: np.ndarray

    def promising(self, batch: Batch, process: Process, wanted: np.ndarray) -> np.ndarray:
        """Events that could, after the detector, fill a bin that is still wanted."""

    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        """Each jet's bin, or -1."""


def leading_jets(events: Jets, radius: float) -> Jets:
    return cluster(events, radius=radius, max_jets=2, min_pt=20.0)


class MatchedJets:
    """R = 0.8 jets that hold all prongs of one resonance. Every class gets the same pT spectrum."""

    processes: tuple[Process, ...] = JET_CLASSES
    radius = 0.8
    jets_per_unit = 1
    pt_edges = np.arange(1000.0, 1451.0, 50.0)
    # Near what a 3 TeV parent gives, so that few jets are thrown away.
    shares = np.array([6, 9, 10, 12, 15, 15, 15, 10, 8]) / 100

    def promising(self, batch: Batch, process: Process, wanted: np.ndarray) -> np.ndarray:
        hard = batch.visible[np.hypot(*batch.visible.momentum[:, :2].T) > _SOFT_PT]
        jets, prongs = leading_jets(hard.as_lists(batch.events), self.radius), batch.prongs
        pt, _, _ = _pt_eta_phi(_momenta(jets))
        low, high = self.pt_edges[:-1][wanted], self.pt_edges[1:][wanted]
        near = ((pt[:, None] > 0.88 * low) & (pt[:, None] < 1.18 * high)).any(axis=1)
        return np.unique(jets.columns["event"][near & _matched(jets, process, prongs, 1.1 * self.radius)])

    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        pt, eta, _ = _pt_eta_phi(_momenta(jets))
        bins = np.digitize(pt, self.pt_edges) - 1
        kept = (bins < len(self.shares)) & (np.abs(eta) < 2.4) & _matched(jets, process, prongs, self.radius)
        return np.where(kept, bins, -1)


class Dijets:
    """The two leading R = 1 jets of events that pass the LHC Olympics trigger, with m_JJ in 3.1-3.9 TeV."""

    processes: tuple[Process, ...] = DIJET_CLASSES
    radius = 1.0
    jets_per_unit = 2
    shares = np.ones(1)
    trigger_pt = 1200.0
    mass_range = (3100.0, 3900.0)

    def promising(self, batch: Batch, process: Process, wanted: np.ndarray) -> np.ndarray:
        return batch.events  # the generator's early cut has done this

    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        low, high = self.mass_range
        momenta = _momenta(jets)
        pt, eta, _ = _pt_eta_phi(momenta)
        event = jets.columns["event"].to_numpy()
        first = np.flatnonzero(event[:-1] == event[1:])
        triggers = (pt > self.trigger_pt) & (np.abs(eta) < 2.5)
        total = momenta[first] + momenta[first + 1]
        mass = np.sqrt(np.maximum(total[:, 3] ** 2 - (total[:, :3] ** 2).sum(axis=1), 0))
        kept = (triggers[first] | triggers[first + 1]) & (mass > low) & (mass < high)
        return np.where(np.isin(event, event[first[kept]]), 0, -1)


SELECTIONS: dict[str, Selection] = {"jets": MatchedJets(), "dijets": Dijets()}


def _momenta(jets: Jets) -> np.ndarray:
    pt, eta, phi, mass = jets.particles.T
    parts = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)]
    jet = np.repeat(np.arange(len(jets)), jets.counts)
    return np.column_stack([np.bincount(jet, part, len(jets)) for part in parts])


def _pt_eta_phi(momenta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pt = np.hypot(momenta[:, 0], momenta[:, 1])
    return pt, np.arcsinh(momenta[:, 2] / pt), np.arctan2(momenta[:, 1], momenta[:, 0])


def _matched(jets: Jets, process: Process, prongs: Particles, radius: float) -> np.ndarray:
    """Whether every quark of one of the event's two resonances lies within `radius` of the jet's axis."""
    if process.prongs == 0:
        return np.ones(len(jets), bool)
    prongs = prongs[np.lexsort((prongs.origin, prongs.event))]
    first = np.searchsorted(prongs.event, jets.columns["event"])
    rows = first[:, None, None] + np.arange(2 * process.prongs).reshape(2, -1)
    _, quark_eta, quark_phi = _pt_eta_phi(prongs.momentum)
    _, eta, phi = _pt_eta_phi(_momenta(jets))
    across = (quark_phi[rows] - phi[:, None, None] + np.pi) % (2 * np.pi) - np.pi
    return (np.hypot(quark_eta[rows] - eta[:, None, None], across) < radius).all(axis=2).any(axis=1)
