"""Pairs of cascades as a Les Houches event file, which is how Pythia takes another program's partons."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from jetlens.simulate.cascades import GLUON, HEAVY_QUARK, PHOTON, Particle, invariant_mass

BEAM_ENERGY = 6500.0
PARENT = 32
"""The id of the colourless particle that decays to the event's two cascades."""

_OWN_ANTIPARTICLE = (GLUON, PHOTON, 35, 111)
_INCOMING, _FINAL, _RESONANCE = -1, 1, 2
_ANNIHILATING = (((2, 1, 0), (-2, 0, 1)), ((GLUON, 1, 2), (GLUON, 2, 1)))  # id, colour, anticolour
_COLOUR_OFFSET = 500
_HEADER = f"""\
<LesHouchesEvents version="1.0">
<init>
2212 2212 {BEAM_ENERGY} {BEAM_ENERGY} 0 0 0 0 3 1
1.0 0.0 1.0 1
</init>
"""


def event_texts(particle: Particle, first: np.ndarray, second: np.ndarray) -> list[str]:
    """Events in which the particle decays with the momenta `first`, and its antiparticle with `second`.

    Both are of shape (events, particles, 4), in the order of `particle.walk()`. Quarks annihilate in every
    second event and gluons in the others, so that the radiation from the beams is of both kinds.
    """
    parent = Particle(PARENT, (particle, _antiparticle(particle)))
    rows = list(_rows(parent, 3, (1, 2), (0, 0), itertools.count(3)))
    total = first[:, 0] + second[:, 0]
    beams = np.zeros((len(total), 2, 4))
    beams[..., 3] = (total[:, 3:] + total[:, 2:3] * [1, -1]) / 2
    beams[..., 2] = beams[..., 3] * [1, -1]
    momenta = np.concatenate([beams, total[:, None], first, second], axis=1)
    fixed = [0.0, 0.0, *(np.nan if each.products else each.rest_mass for each in parent.walk())]
    masses = np.where(np.isnan(fixed), invariant_mass(momenta), fixed)

    templates = []
    for incoming in _ANNIHILATING:
        table = [(pdg_id, _INCOMING, 0, 0, *colours) for pdg_id, *colours in incoming] + rows
        lines = [
            " ".join(map(str, [*row[:4], *(tag and tag + _COLOUR_OFFSET for tag in row[4:])]))
            + " %.15g" * 5
            + " 0 9\n"
            for row in table
        ]
        templates.append(f"<event>\n{len(lines)} 1 1.0 %.6g 0.0078 0.1\n{''.join(lines)}</event>\n")
    numbers = np.concatenate([momenta, masses[..., None]], axis=2).reshape(len(total), 5 * len(fixed))
    scales = np.hypot(first[:, 0, 0], first[:, 0, 1])
    return [templates[event % 2] % (scales[event], *numbers[event]) for event in range(len(total))]


def write(path: Path, events: Iterable[str]) -> None:
    path.write_text(f"{_HEADER}{''.join(events)}</LesHouchesEvents>\n", encoding="ascii")


def _antiparticle(particle: Particle) -> Particle:
    pdg_id = particle.pdg_id if particle.pdg_id in _OWN_ANTIPARTICLE else -particle.pdg_id
    return Particle(pdg_id, tuple(map(_antiparticle, particle.products)), particle.mass)


def _rows(
    particle: Particle, line: int, mothers: tuple[int, int], colours: tuple[int, int], tags: Iterator[int]
) -> Iterator[tuple[int, ...]]:
    """The id, status, mothers and colours of the particle, which stands at `line`, and of all below it."""
    yield particle.pdg_id, _RESONANCE if particle.products else _FINAL, *mothers, *colours
    flow = _colour_flow([product.pdg_id for product in particle.products], colours, tags)
    below = line + 1
    for product, product_colours in zip(particle.products, flow, strict=True):
        yield from _rows(product, below, (line, line), product_colours, tags)
        below += len(list(product.walk()))


def _colour_flow(ids: list[int], inherited: tuple[int, int], tags: Iterator[int]) -> list[tuple[int, int]]:
    """A coloured parent hands its colour to its one quark. A colourless one makes a single string.

    The string runs from the quark through the gluons to the antiquark, or is a ring of gluons.
    """
    flow = [(0, 0)] * len(ids)
    quarks = [at for at, pdg_id in enumerate(ids) if 0 < pdg_id <= HEAVY_QUARK]
    antiquarks = [at for at, pdg_id in enumerate(ids) if 0 < -pdg_id <= HEAVY_QUARK]
    if any(inherited):
        return [inherited if at in quarks + antiquarks else (0, 0) for at in range(len(ids))]
    string = quarks + [at for at, pdg_id in enumerate(ids) if pdg_id == GLUON] + antiquarks
    links = [next(tags) for _ in string]
    if quarks:
        links[-1] = 0
    for place, at in enumerate(string):
        flow[at] = links[place], links[place - 1]
    return flow
