"""Cascades of decays with random masses and angles, drawn as partons for Pythia to shower.

Pythia's own processes fix a resonance's mass for a whole run. Drawing the decays here lets every jet have
its own masses, and lets a cascade whose prongs would leave the jet be redrawn before it costs a shower.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

GLUON, PHOTON, TAU = 21, 22, 15
NEUTRINOS = (12, 14, 16)
DARK_QUARK = 4900101
HEAVY_QUARK = 7  # a coloured resonance, which decays as a top quark does

MIN_SHARE = 0.03
"""The least share of the visible pT that a prong may carry. A softer one would not count as a prong."""

_MASSES = {4: 1.5, 5: 4.8, 11: 0.000511, 13: 0.10566, TAU: 1.77682, 111: 0.13498, 211: 0.13957}
_ROOM = 0.7  # GeV that a quark or gluon needs, beyond its mass, to turn into hadrons
_REDRAWS = 40


@dataclass(frozen=True)
class Particle:
    """A particle by its PDG id, and what it decays to. A resonance's mass is drawn for each jet."""

    pdg_id: int
    products: tuple[Particle, ...] = ()
    mass: float | None = None  # in place of the usual mass of a particle that has no products

    def walk(self) -> Iterator[Particle]:
        """The particle, and then each product followed by that product's own."""
        yield self
        for product in self.products:
            yield from product.walk()

    @property
    def is_prong(self) -> bool:
        return not self.products and is_prong(self.pdg_id).item()

    @property
    def rest_mass(self) -> float:
        return _MASSES.get(abs(self.pdg_id), 0.0) if self.mass is None else self.mass

    @property
    def least_mass(self) -> float:
        """The least mass that leaves room for the whole cascade below this particle."""
        if self.products:
            return 0.2 + sum(product.least_mass for product in self.products)
        return self.rest_mass + (_ROOM if abs(self.pdg_id) <= 5 or self.pdg_id == GLUON else 0.0)


def is_prong(pdg_id: np.ndarray | int) -> np.ndarray:
    """Whether a product of a hard decay makes a prong: a quark, a gluon, a charged lepton or a photon."""
    return np.isin(np.abs(pdg_id), (1, 2, 3, 4, 5, 11, 13, TAU, GLUON, PHOTON, DARK_QUARK))


def contained_cascades(
    particle: Particle, momenta: np.ndarray, radius: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Decay the particle once for each row (px, py, pz, E) of `momenta`, until the prongs fit in one jet.

    Returns the momenta of `particle.walk()`, of shape (rows, particles, 4), and which rows succeeded. Only
    the angles and the inner masses are redrawn, so the resonance keeps the mass that it was given.
    """
    prongs = [each.is_prong for each in particle.walk()]
    cascades = np.empty((len(momenta), len(prongs), 4))
    pending = np.arange(len(momenta))
    for _ in range(_REDRAWS):
        cascades[pending] = np.stack(_decay(particle, momenta[pending], random), axis=1)
        pending = pending[~_in_one_jet(cascades[pending][:, prongs], radius)]
        if len(pending) == 0:
            break
    return cascades, ~np.isin(np.arange(len(momenta)), pending)


def from_rapidity(pt: np.ndarray, rapidity: np.ndarray, phi: np.ndarray, mass: np.ndarray) -> np.ndarray:
    transverse_mass = np.hypot(pt, mass)
    along, energy = transverse_mass * np.sinh(rapidity), transverse_mass * np.cosh(rapidity)
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), along, energy], axis=-1)


def invariant_mass(momenta: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(momenta[..., 3] ** 2 - (momenta[..., :3] ** 2).sum(axis=-1), 0))


def pt_eta_phi(momenta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pt = np.hypot(momenta[..., 0], momenta[..., 1])
    return pt, np.arcsinh(momenta[..., 2] / pt), np.arctan2(momenta[..., 1], momenta[..., 0])


def separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance in (eta, phi) between momenta."""
    (_, eta, phi), (_, other_eta, other_phi) = pt_eta_phi(first), pt_eta_phi(second)
    return np.hypot(eta - other_eta, (phi - other_phi + np.pi) % (2 * np.pi) - np.pi)


def _in_one_jet(prongs: np.ndarray, radius: float) -> np.ndarray:
    """Anti-kT grows a jet around its hardest prong, so the others must be near that one and near the axis."""
    if prongs.shape[1] < 2:
        return np.ones(len(prongs), bool)
    pt, _, _ = pt_eta_phi(prongs)
    hardest = prongs[np.arange(len(prongs)), pt.argmax(axis=1)]
    return (
        (pt > MIN_SHARE * pt.sum(axis=1, keepdims=True))
        & (separation(prongs, prongs.sum(axis=1, keepdims=True)) < 0.9 * radius)
        & (separation(prongs, hardest[:, None]) < (1.0 if prongs.shape[1] == 2 else 1.25) * radius)
    ).all(axis=1)


def _decay(particle: Particle, momenta: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    if not particle.products:
        return [momenta]
    mass = invariant_mass(momenta)
    at_rest = _phase_space(mass, _product_masses(particle, mass, random), random)
    moving = _boost(at_rest, momenta[:, None], mass[:, None])
    below = (_decay(product, moving[:, number], random) for number, product in enumerate(particle.products))
    return [momenta, *(each for branch in below for each in branch)]


def _product_masses(particle: Particle, mass: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The resonances among the products take random parts of the mass to spare, and motion takes the rest."""
    masses = np.array([each.least_mass if each.products else each.rest_mass for each in particle.products])
    resonant = np.array([bool(each.products) for each in particle.products])
    parts = np.zeros((len(mass), len(masses)))
    parts[:, resonant] = random.dirichlet(np.full(resonant.sum() + 1, 2.0), len(mass))[:, 1:]
    return masses + parts * (mass - particle.least_mass)[:, None]


def _phase_space(mass: np.ndarray, masses: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Isotropic momenta of the products in their parent's rest frame.

    This is RAMBO (Kleiss, Stirling and Ellis, 1986), which is flat in phase space for massless products.
    """
    direction = random.normal(size=(*masses.shape, 3))
    energy = random.gamma(2.0, size=(*masses.shape, 1))
    free = np.concatenate([energy * direction / np.linalg.norm(direction, axis=2, keepdims=True), energy], 2)
    total = free.sum(axis=1, keepdims=True)
    balanced = _boost(free, total * [-1, -1, -1, 1], invariant_mass(total))
    size = balanced[..., 3]
    # Newton's method finds the one factor on all momenta that gives the products the parent's energy.
    factor = (mass / size.sum(axis=1))[:, None]
    for _ in range(20):
        energies = np.hypot(factor * size, masses)
        slope = (factor * size**2 / energies).sum(axis=1)
        factor = factor - ((energies.sum(axis=1) - mass) / slope)[:, None]
    energies = np.hypot(factor * size, masses)
    return np.concatenate([factor[..., None] * balanced[..., :3], energies[..., None]], axis=2)


def _boost(momenta: np.ndarray, parent: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """From the parent's rest frame to the frame in which it has the momentum `parent`."""
    energy = ((momenta[..., :3] * parent[..., :3]).sum(axis=-1) + momenta[..., 3] * parent[..., 3]) / mass
    push = (momenta[..., 3] + energy) / (parent[..., 3] + mass)
    return np.concatenate([momenta[..., :3] + push[..., None] * parent[..., :3], energy[..., None]], axis=-1)
