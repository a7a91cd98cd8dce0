"""Toy jets whose splittings are known (sections 3.1 to 3.3 of arXiv:2208.05484).

A parton of 400 GeV flies along eta = phi = 0. Its hard splittings follow the chain 172, 80, 4 GeV, and then
the heaviest parton splits softly until there are 16. Every splitting is a two-body decay, so four-momentum
is conserved, and a parton gets at birth the mass that its own splitting will need.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from jetlens.compiled import compiled
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.jets.container import Jets
from jetlens.simulate.table import jet_table

GENERATORS = ("simple", "realistic")
PRONGS = (1, 2, 3, 4)
SPLITTINGS = ("theta_branch", "z_g", "theta_soft", "z_soft")
"""The rest-frame angle (to pi / 2) and pT share (to 1 / 2) of the first splitting and the first soft one."""

MOMENTUM = 400.0
PARTICLES = 16
RESONANCES = (172.0, 80.0, 4.0)
MAX_QCD_MASS = 100.0
CUTOFF = 0.2  # GeV: over a parton's energy, the least share and the least angle of a soft splitting
MAX_SOFT_ANGLE = 0.4
SIMPLE_SPREAD = 0.1

_PX, _PY, _PZ, _MASS, _SHARE = range(5)
_BATCH = 50_000
_EVENTS_PER_SAMPLE = 10**12

_kernel = compiled()


def toy_jets(count: int, prongs: int, generator: str = "realistic", seed: int = 0, first: int = 0) -> Jets:
    """Jets of the sample "1p" to "4p", numbered from `first`, with the columns SPLITTINGS.

    >>> jets = toy_jets(3, prongs=2)
    >>> jets.counts.tolist(), jets.columns["sample"][0]
    ([16, 16, 16], '2p')
    """
    if generator not in GENERATORS:
        raise JetlensError(f"Unknown toy generator {generator!r}. Choose {' or '.join(GENERATORS)}.")
    if prongs not in PRONGS:
        raise JetlensError(f"A toy jet has 1 to 4 prongs, not {prongs}.")
    random = np.random.default_rng([seed, prongs, first])
    particles, splittings = _shower(count, prongs, generator == "realistic", random)
    event = prongs * _EVENTS_PER_SAMPLE + first + np.arange(count)
    columns = pd.DataFrame({"sample": f"{prongs}p", "is_signal": prongs > 1, "weight": 1.0, "event": event})
    columns[list(SPLITTINGS)] = splittings
    return Jets.from_flat(particles.reshape(-1, 4), np.full(count, PARTICLES), columns)


def write_toy_jets(
    path: Path,
    count: int,
    prongs: Sequence[int],
    generator: str,
    seed: int,
    on_progress: Callable[[int], None] = lambda done: None,
) -> None:
    """`count` jets for each number of prongs, as one Parquet file."""
    empty, *_ = [toy_jets(0, each, generator) for each in prongs]
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path) as temporary,
        pq.ParquetWriter(temporary, schema := jet_table(empty).schema, use_dictionary=["sample"]) as writer,
    ):
        for each in prongs:
            for first in range(0, count, _BATCH):
                jets = toy_jets(min(_BATCH, count - first), each, generator, seed, first)
                writer.write_table(jet_table(jets).cast(schema))
                on_progress(len(jets))


@_kernel
def _shower(count: int, prongs: int, realistic: bool, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    particles, splittings = np.empty((count, PARTICLES, 4)), np.empty((count, 4))
    partons = np.empty((PARTICLES, 5))
    for jet in range(count):
        mass = RESONANCES[0] if prongs > 1 else MAX_QCD_MASS * (1 - random.random())
        energy = np.hypot(MOMENTUM, mass)
        least_share = max(CUTOFF / energy, (1 - MOMENTUM / energy) / 2)
        partons[0] = MOMENTUM, 0.0, 0.0, mass, _log_uniform(least_share, 0.5, random)
        for step in range(PARTICLES - 1):
            hard = step < prongs - 1
            parent, sister = partons[0 if hard else np.argmax(partons[: step + 1, _MASS])], partons[step + 1]
            energy, mass = _energy(parent), parent[_MASS]
            if hard:
                resonance = RESONANCES[step + 1] if step < prongs - 2 else 0.0
                cosine, first, second = _hard_splitting(energy, mass, resonance, realistic, random)
            else:
                cosine, first, second = _soft_splitting(energy, mass, parent[_SHARE], realistic, random)
            _decay(parent, sister, first, second, cosine, 2 * np.pi * random.random() if step else 0.0)
            one, other = np.hypot(parent[_PX], parent[_PY]), np.hypot(sister[_PX], sister[_PY])
            for column, recorded_step in ((0, 0), (2, prongs - 1)):
                if step == recorded_step:
                    splittings[jet, column] = np.arccos(abs(cosine))
                    splittings[jet, column + 1] = min(one, other) / (one + other)
        for at in range(PARTICLES):
            px, py, pz, mass = partons[at, _PX], partons[at, _PY], partons[at, _PZ], partons[at, _MASS]
            pt = np.hypot(px, py)
            particles[jet, at] = pt, np.arcsinh(pz / pt), np.arctan2(py, px), mass
    return particles, splittings


Parton = tuple[float, float]
"""A mass, and the share of its energy that its soft splitting will give away."""


@_kernel
def _hard_splitting(
    energy: float, mass: float, resonance: float, realistic: bool, random: np.random.Generator
) -> tuple[float, Parton, Parton]:
    """The first daughter's cosine in the rest frame, and both daughters. The first may be a resonance."""
    cosine = np.cos(np.pi * random.random() if realistic else random.normal(np.pi / 2, SIMPLE_SPREAD))
    speed = np.sqrt(1 - (mass / energy) ** 2)
    quark_energy = energy * (1 - (resonance / mass) ** 2) * (1 - speed * cosine) / 2
    if realistic:
        first, second = (
            _quark(energy - quark_energy, mass / 4, random),
            _quark(quark_energy, mass / 4, random),
        )
    else:
        first, second = _light(mass, random), _light(mass, random)
    return cosine, (resonance, 0.0) if resonance else first, second


@_kernel
def _soft_splitting(
    energy: float, mass: float, share: float, realistic: bool, random: np.random.Generator
) -> tuple[float, Parton, Parton]:
    if not realistic:
        return np.cos(random.normal(0.0, SIMPLE_SPREAD)), _light(mass, random), _light(mass, random)
    # Daughters this light leave a decay angle at which the second takes exactly its share.
    first = _quark((1 - share) * energy, mass * np.sqrt((1 - share) / 3), random)
    second = _quark(share * energy, mass * np.sqrt(share / 3), random)
    rest_energy, rest_momentum = _two_body(mass, first[0], second[0])
    momentum = max(np.sqrt(max(energy**2 - mass**2, 0.0)), 1e-300)
    cosine = ((1 - share) * mass - rest_energy) * energy / (momentum * rest_momentum)
    return min(max(cosine, -1.0), 1.0), first, second


@_kernel
def _light(parent_mass: float, random: np.random.Generator) -> Parton:
    return parent_mass / 10 * (1 - random.random()), 0.0


@_kernel
def _quark(energy: float, max_mass: float, random: np.random.Generator) -> Parton:
    """Draw z and theta from 1 / (z theta). They imply the mass E theta sqrt(z (1 - z))."""
    share = _log_uniform(CUTOFF / energy, 0.5, random)
    lever = energy * np.sqrt(share * (1 - share))
    return lever * _log_uniform(CUTOFF / energy, min(MAX_SOFT_ANGLE, max_mass / lever), random), share


@_kernel
def _log_uniform(low: float, high: float, random: np.random.Generator) -> float:
    return high * min(low / high, 1.0) ** random.random()


@_kernel
def _energy(parton: np.ndarray) -> float:
    return np.sqrt(parton[_PX] ** 2 + parton[_PY] ** 2 + parton[_PZ] ** 2 + parton[_MASS] ** 2)


@_kernel
def _two_body(mass: float, first: float, second: float) -> tuple[float, float]:
    """The first daughter's energy and momentum in the rest frame."""
    energy = (mass**2 + first**2 - second**2) / (2 * mass)
    return energy, np.sqrt(energy**2 - first**2)


@_kernel
def _decay(
    parent: np.ndarray, sister: np.ndarray, first: Parton, second: Parton, cosine: float, azimuth: float
) -> None:
    """The first daughter takes the parent's row. Azimuth 0 lies along eta."""
    px, py, pz, mass = parent[_PX], parent[_PY], parent[_PZ], parent[_MASS]
    pt = np.hypot(px, py)
    momentum = np.hypot(pt, pz)
    rest_energy, rest_momentum = _two_body(mass, first[0], second[0])
    along = (_energy(parent) * rest_momentum * cosine + momentum * rest_energy) / (mass * momentum)
    across = rest_momentum * np.sqrt(1 - cosine**2)
    up, side = across * np.cos(azimuth) / (momentum * pt), across * np.sin(azimuth) / pt
    x = along * px - up * pz * px - side * py
    y = along * py - up * pz * py + side * px
    z = along * pz + up * pt * pt
    parent[:] = x, y, z, first[0], first[1]
    sister[:] = px - x, py - y, pz - z, second[0], second[1]
