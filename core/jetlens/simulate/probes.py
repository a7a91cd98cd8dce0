"""Events of the probe families: cascades drawn here, then showered by Pythia."""

import tempfile
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.simulate import les_houches
from jetlens.simulate.cascades import DARK_QUARK, NEUTRINOS, TAU, Particle, contained_cascades, from_rapidity
from jetlens.simulate.dark_sector import DarkSector
from jetlens.simulate.families import Family
from jetlens.simulate.pythia import MAX_SEED, Batch, batch_of, start_pythia

MASS_RANGE = (0.015, 0.65)
"""A resonance's mass, in units of pT times the jet radius. Two even prongs are one radius apart at 0.5."""

_EVENTS_PER_SECTOR = 120  # a dark sector holds for one run of Pythia, and each run takes time to set up
_RAPIDITY_SPREAD = 0.7  # as in QCD at 1.2 TeV
_MAX_BEAM_SHARE = 0.75  # Pythia cannot shower a parton that carries nearly all of its proton
_TAU_VISIBLE = 0.65
_ATTEMPTS = 40


class ProbeGenerator:
    """13 TeV collisions that make two cascades back to back, each with its own masses.

    Their visible pT is aimed at the bins between `pt_edges`, in proportion to `shares`, which may be changed
    between batches.
    """

    def __init__(
        self,
        family: Family,
        seed: int,
        multiparton: bool,
        pt_edges: np.ndarray,
        shares: np.ndarray,
        radius: float,
    ):
        self._family = family
        self._random = np.random.default_rng(seed)
        self._multiparton = multiparton
        self._pt_edges = pt_edges
        self.shares = shares
        self._radius = radius
        self.generated = 0

    def next_batch(self, size: int) -> Batch:
        """At most `size` events: one is left out if its prongs cannot be made to fit in a jet."""
        draw = self._family.dark
        runs = -(-size // _EVENTS_PER_SECTOR) if draw else 1
        drawn = [draw(self._random) if draw else None for _ in range(runs)]
        sectors, records = zip(*(self._run(-(-size // runs), sector) for sector in drawn), strict=True)
        batch = batch_of(ak.concatenate(records), self.generated, self._family)
        self.generated += len(batch.events)
        truth = [(each.meson_mass, each.invisible) if each else (0.0, 0.0) for each in sectors]
        by_event = np.repeat(truth, [len(record) for record in records], axis=0)
        return replace(
            batch, truth=pd.DataFrame(by_event, batch.events, ["truth_dark_mass", "truth_invisible"])
        )

    def _run(self, size: int, sector: DarkSector | None) -> tuple[DarkSector | None, ak.Array]:
        """Pythia's record, and the sector that made it. One that hides too much of the pT is drawn again."""
        for _ in range(_ATTEMPTS):
            if events := self._hard_events(size, sector):
                return sector, self._shower(events, sector)
            sector = self._family.dark(self._random) if self._family.dark else None
        raise JetlensError(f"Jets of {self._family.name} cannot be made at this pT and radius.")

    def _hard_events(self, size: int, sector: DarkSector | None) -> list[str]:
        cascades = self._family.cascades
        counts = self._random.multinomial(size, np.full(len(cascades), 1 / len(cascades)))
        events = [
            event
            for cascade, count in zip(cascades, counts, strict=True)
            for event in self._events(_in_sector(cascade, sector), count, sector)
        ]
        # A shard takes the first jets that fit, which must not favour the first cascades.
        self._random.shuffle(events)
        return events

    def _shower(self, events: list[str], sector: DarkSector | None) -> ak.Array:
        with tempfile.TemporaryDirectory(prefix="jetlens-probes-") as folder:
            path = Path(folder) / "cascades.lhe"
            les_houches.write(path, events)
            beams = ("Beams:frameType = 4", f"Beams:LHEF = {path}")
            settings = (*beams, *self._family.settings, *(sector.settings if sector else ()))
            seed = int(self._random.integers(1, MAX_SEED))
            pythia = start_pythia(self._family.name, settings, seed, self._multiparton)
            return pythia.nextBatch(len(events)).prt

    def _events(self, cascade: Particle, count: int, sector: DarkSector | None) -> list[str]:
        random = self._random
        bins = random.choice(len(self.shares), count, p=self.shares)
        visible_pt = random.uniform(self._pt_edges[bins], self._pt_edges[bins + 1])
        pt = visible_pt / _visible_share(cascade, sector)
        phi = random.uniform(-np.pi, np.pi, count)
        # Near the collider's limit, only central jets can be made.
        spread = _RAPIDITY_SPREAD * np.clip(2 - 4 * pt / les_houches.BEAM_ENERGY, 0.1, 1)
        sides, kept = [], np.ones(count, bool)
        for turn in (0, np.pi):
            momenta = from_rapidity(pt, random.normal(0, spread), phi + turn, self._masses(cascade, pt))
            decayed, fits = contained_cascades(cascade, momenta, self._radius, random)
            sides.append(decayed)
            kept &= fits
        total = sides[0][:, 0] + sides[1][:, 0]
        kept &= total[:, 3] + np.abs(total[:, 2]) < 2 * _MAX_BEAM_SHARE * les_houches.BEAM_ENERGY
        return les_houches.event_texts(cascade, sides[0][kept], sides[1][kept])

    def _masses(self, cascade: Particle, pt: np.ndarray) -> np.ndarray:
        """Even in the logarithm, as the size bins of the kinds are."""
        if not cascade.products:
            return np.full(len(pt), cascade.rest_mass)
        is_dark = abs(cascade.products[0].pdg_id) == DARK_QUARK  # it needs room for several mesons
        low = np.maximum(MASS_RANGE[0] * self._radius * pt, (6 if is_dark else 1.5) * cascade.least_mass)
        high = np.maximum(MASS_RANGE[1] * self._radius * pt, low)
        return np.exp(self._random.uniform(np.log(low), np.log(high)))


def _in_sector(particle: Particle, sector: DarkSector | None) -> Particle:
    """The cascade with the sector's mass for its dark quarks."""
    if sector and abs(particle.pdg_id) == DARK_QUARK:
        return replace(particle, mass=sector.quark_mass)
    return replace(particle, products=tuple(_in_sector(each, sector) for each in particle.products))


def _visible_share(particle: Particle, sector: DarkSector | None) -> float:
    """Roughly the share of the particle's momentum that a detector sees."""
    if particle.products:
        return float(np.mean([_visible_share(each, sector) for each in particle.products]))
    if sector:
        return 1 - sector.invisible
    return {TAU: _TAU_VISIBLE, **dict.fromkeys(NEUTRINOS, 0.0)}.get(abs(particle.pdg_id), 1.0)
