"""Which of the simulated jets a sample keeps.

An acceptance sorts its units (jets, or events) into bins, and a sample takes a fixed share from each.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.clustering import cluster
from jetlens.jets.container import Jets
from jetlens.simulate.cascades import invariant_mass, pt_eta_phi, separation
from jetlens.simulate.families import FAMILIES, Family
from jetlens.simulate.probes import ProbeGenerator
from jetlens.simulate.processes import (
    DIJET_CLASSES,
    DIJET_RANGE,
    JET_CLASSES,
    OTHER_DIJET_SIGNALS,
    PT_RANGE,
    VINCIA,
    Process,
    dijet_qcd,
    flat_qcd,
)
from jetlens.simulate.pythia import Batch, Generator, Particles

_SOFT_PT = 1.0  # particles below it do not matter to a loose cut before the detector
_PT_LIMITS, _RADIUS_LIMITS = (200.0, 3000.0), (0.4, 1.5)
_MASS_LIMITS = (2400.0, 8000.0)  # the trigger leaves no lighter dijets


class Acceptance(ABC):
    """The samples that one `jetlens simulate` command offers, and the cuts that their jets must pass."""

    name: str
    processes: tuple[Process, ...]
    on_request: tuple[Process, ...] = ()  # those of them that are made only if they are named
    radius: float
    jets_per_unit: int
    shares: np.ndarray

    @property
    def settings(self) -> dict[str, object]:
        """What a folder of shards records, so that it can refuse shards that were made differently."""
        return {"kind": self.name}

    def generator(self, process: Process, seed: int, multiparton: bool) -> Generator | ProbeGenerator:
        return Generator(process, seed, multiparton)

    def promising(self, batch: Batch, process: Process, wanted: np.ndarray) -> np.ndarray:
        """The events that could, after the detector, fill a bin that is still wanted."""
        return batch.events

    @abstractmethod
    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        """Each jet's bin, or -1 for a jet that is not kept."""

    def with_truth(self, jets: Jets, batch: Batch) -> Jets:
        """The kept jets, with columns for what the generator knows of them."""
        return jets


def leading_jets(events: Jets, radius: float) -> Jets:
    return cluster(events, radius=radius, max_jets=2, min_pt=20.0)


class MatchedJets(Acceptance):
    """R = 0.8 jets that hold all prongs of one resonance. Every class gets the same pT spectrum."""

    name = "jets"
    processes: tuple[Process, ...] = JET_CLASSES
    radius = 0.8
    jets_per_unit = 1
    # Near what a 3 TeV parent gives, so that few jets are thrown away.
    shares = np.array([6, 9, 10, 12, 15, 15, 15, 10, 8]) / 100
    pt_edges = np.linspace(*PT_RANGE, len(shares) + 1)

    def promising(self, batch: Batch, process: Process, wanted: np.ndarray) -> np.ndarray:
        hard = batch.visible[np.hypot(*batch.visible.momentum[:, :2].T) > _SOFT_PT]
        jets, prongs = leading_jets(hard.as_lists(batch.events), self.radius), batch.prongs
        pt, _, _ = pt_eta_phi(_momenta(jets))
        low, high = self.pt_edges[:-1][wanted], self.pt_edges[1:][wanted]
        near = ((pt[:, None] > 0.88 * low) & (pt[:, None] < 1.18 * high)).any(axis=1)
        return np.unique(jets.columns["event"][near & _matched(jets, process, prongs, 1.1 * self.radius)])

    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        pt, eta, _ = pt_eta_phi(_momenta(jets))
        bins = np.digitize(pt, self.pt_edges) - 1
        kept = (bins < len(self.shares)) & (np.abs(eta) < 2.4) & _matched(jets, process, prongs, self.radius)
        return np.where(kept, bins, -1)


class Probes(MatchedJets):
    """QCD and the probe families, matched in the same way, in any range of pT and with any radius.

    With `vincia` they are showered by Pythia's antenna shower. That has no dark sector, and does not finish
    a soft bomb, so those families are left out.
    """

    name = "probes"

    def __init__(
        self,
        pt_range: tuple[float, float] = PT_RANGE,
        radius: float = MatchedJets.radius,
        vincia: bool = False,
    ):
        low, high = pt_range
        if not (_PT_LIMITS[0] <= low and high <= _PT_LIMITS[1] and 1.1 <= high / low <= 3):
            raise JetlensError(
                f"Probes cannot be made from {low:g} to {high:g} GeV. Choose a pT range within "
                f"{_PT_LIMITS[0]:g} to {_PT_LIMITS[1]:g} GeV whose upper end is 1.1 to 3 times its lower end."
            )
        if not _RADIUS_LIMITS[0] <= radius <= _RADIUS_LIMITS[1]:
            raise JetlensError(
                f"The probes' radius must be from {_RADIUS_LIMITS[0]} to {_RADIUS_LIMITS[1]}, not {radius:g}."
            )
        self.processes = (flat_qcd(pt_range), *FAMILIES)
        if vincia:
            usable = [each for each in self.processes if not each.is_dark and each.name != "soft_bomb"]
            self.processes = tuple(replace(each, settings=(*each.settings, *VINCIA)) for each in usable)
        self._vincia = vincia
        self.pt_edges = np.linspace(low, high, len(self.shares) + 1)
        self.radius = radius

    @property
    def settings(self) -> dict[str, object]:
        own = {"pt": self.pt_edges[[0, -1]].tolist(), "radius": self.radius, "vincia": self._vincia or None}
        return super().settings | own

    def generator(self, process: Process, seed: int, multiparton: bool) -> Generator | ProbeGenerator:
        if isinstance(process, Family):
            return ProbeGenerator(process, seed, multiparton, self.pt_edges, self.shares, self.radius)
        return super().generator(process, seed, multiparton)

    def with_truth(self, jets: Jets, batch: Batch) -> Jets:
        names = ("truth_mass", "truth_prongs", "truth_softest", "truth_farthest")
        jets = jets.assign(**dict.fromkeys((*names, "truth_dark_mass", "truth_invisible"), 0.0))
        if batch.truth is not None:
            prongs = batch.prongs
            jet, prong, farthest = _contained(jets, prongs, self.radius)
            pt, _, _ = pt_eta_phi(prongs.momentum[prong])
            softest = np.full(len(jets), np.inf)
            np.minimum.at(softest, jet, pt)
            first = prong[np.unique(jet, return_index=True)[1]]
            values = (prongs.origin_mass[first], np.bincount(jet), softest / np.bincount(jet, pt), farthest)
            by_event = batch.truth.loc[jets.columns["event"]].reset_index(drop=True)
            jets = jets.assign(**dict(zip(names, values, strict=True)), **by_event)
        types = {name: np.float32 for name in jets.columns if name.startswith("truth_")}
        return jets.with_columns(jets.columns.astype(types | {"truth_prongs": np.int8}))


class Dijets(Acceptance):
    """The two leading R = 1 jets of events that pass the LHC Olympics trigger, with m_JJ in a range."""

    name = "dijets"
    on_request = OTHER_DIJET_SIGNALS
    radius = 1.0
    jets_per_unit = 2
    shares = np.ones(1)
    trigger_pt = 1200.0

    def __init__(self, mass_range: tuple[float, float] = DIJET_RANGE):
        low, high = mass_range
        if not (_MASS_LIMITS[0] <= low and low + 100 <= high <= _MASS_LIMITS[1]):
            raise JetlensError(
                f"Dijets cannot be made from {low:g} to {high:g} GeV. Choose a range of 100 GeV or more "
                f"within {_MASS_LIMITS[0]:g} to {_MASS_LIMITS[1]:g} GeV."
            )
        self.mass_range = mass_range
        self.processes = (dijet_qcd(mass_range), *DIJET_CLASSES[1:], *OTHER_DIJET_SIGNALS)

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {"mass": None if self.mass_range == DIJET_RANGE else list(self.mass_range)}

    def bins(self, jets: Jets, process: Process, prongs: Particles) -> np.ndarray:
        low, high = self.mass_range
        momenta = _momenta(jets)
        pt, eta, _ = pt_eta_phi(momenta)
        event = jets.columns["event"].to_numpy()
        first = np.flatnonzero(event[:-1] == event[1:])
        triggers = (pt > self.trigger_pt) & (np.abs(eta) < 2.5)
        mass = invariant_mass(momenta[first] + momenta[first + 1])
        kept = (triggers[first] | triggers[first + 1]) & (mass > low) & (mass < high)
        return np.where(np.isin(event, event[first[kept]]), 0, -1)


def _momenta(jets: Jets) -> np.ndarray:
    pt, eta, phi, mass = jets.particles.T
    parts = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)]
    jet = np.repeat(np.arange(len(jets)), jets.counts)
    return np.column_stack([np.bincount(jet, part, len(jets)) for part in parts])


def _matched(jets: Jets, process: Process, prongs: Particles, radius: float) -> np.ndarray:
    """Whether every prong of one of the event's two resonances lies within `radius` of the jet's axis."""
    if not process.parent_id:
        return np.ones(len(jets), bool)
    return np.isin(np.arange(len(jets)), _contained(jets, prongs, radius)[0])


def _contained(jets: Jets, prongs: Particles, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of a jet and a prong, as rows of each, for the resonances that lie wholly inside a jet.

    The third array has one value for each jet with such a resonance: the distance of its farthest prong.
    """
    event = jets.columns["event"].to_numpy()
    start, stop = (np.searchsorted(prongs.event, event, side) for side in ("left", "right"))
    jet = np.repeat(np.arange(len(jets)), stop - start)
    prong = np.arange(len(jet)) + np.repeat(stop - np.cumsum(stop - start), stop - start)
    _, pairing = np.unique(np.column_stack([jet, prongs.origin[prong]]), axis=0, return_inverse=True)
    farthest = np.zeros(pairing.max(initial=-1) + 1)
    np.maximum.at(farthest, pairing, separation(prongs.momentum[prong], _momenta(jets)[jet]))
    inside = farthest[pairing] < radius
    jet, prong, pairing = jet[inside], prong[inside], pairing[inside]
    return jet, prong, farthest[pairing[np.unique(jet, return_index=True)[1]]]
