"""A jet's pairwise clustering history, compiled. The observables, the kinds and `wide` read it.

A jet of n particles has 2n - 1 nodes: its particles, then one node per merge in order, the last being the
whole jet. Azimuth is measured from the hardest particle. Momenta are kept as px, py, E + pz and E - pz,
which keeps the mass precise at any rapidity.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jetlens.compiled import compiled, loop, step
from jetlens.jets.container import Jets

PX, PY, PLUS, MINUS, RAPIDITY, PHI, PT = range(7)
FOUR_VECTOR, WINNER, CENTROID = range(3)
_NO_NEIGHBOUR = np.iinfo(np.int64).max
_BLOCK_PARTICLES = 1 << 14
_LANES = 8


class Block(NamedTuple):
    """Some consecutive jets. Its arrays are used again for the next block.

    `counts` is 0 for a jet with no particles or with unusable ones. `nodes` is (jets, 7, nodes), and
    `children`, (jets, nodes, 2), has the harder and the softer part of each merge.
    """

    rows: slice
    counts: np.ndarray
    nodes: np.ndarray
    children: np.ndarray


Loader = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]


@loop()
def load_momenta(particles: np.ndarray, starts: np.ndarray, counts: np.ndarray, nodes: np.ndarray) -> None:
    for jet in range(len(counts)):
        if not load(particles[starts[jet] : starts[jet] + counts[jet]], nodes[jet]):
            counts[jet] = 0


def loaded(jets: Jets, loader: Loader = load_momenta, most: int | None = None) -> Iterator[Block]:
    """The jets in blocks, with their `most` hardest particles as the first nodes."""
    particles = np.require(jets.particles, np.float64, "CW")
    starts, counts = jets.offsets[:-1].astype(np.int64), jets.counts.astype(np.int64).clip(max=most)
    size = int(counts.max(initial=1))
    length = max(1, min(len(jets), _BLOCK_PARTICLES // size))
    nodes, children = np.empty((length, 7, 2 * size)), np.empty((length, 2 * size, 2), np.int64)
    for start in range(0, len(jets), length):
        rows = slice(start, start + length)
        loader(particles, starts[rows], counts[rows], nodes)
        yield Block(rows, counts[rows], nodes, children)


def azimuth_origins(jets: Jets) -> np.ndarray:
    """The phi from which each jet's nodes are measured."""
    origins, filled = np.zeros(len(jets)), jets.counts > 0
    origins[filled] = jets.particles[jets.offsets[:-1][filled], 2]
    return origins


def clustered(blocks: Iterator[Block], scheme: int, kt: bool = False) -> Iterator[Block]:
    """The blocks, with each jet's particles merged by Cambridge/Aachen, or else `kt`, distance.

    The `scheme` FOUR_VECTOR adds four-vectors. WINNER puts the summed pT along the harder of the two, and
    CENTROID at their pT-weighted mean position. These two set only a node's rapidity, phi and pT.
    """
    for block in blocks:
        room = block.nodes.shape[2] + _LANES
        slots, links = np.zeros((3, room)), np.zeros((3, room), np.int64)
        _recombine(block.counts, block.nodes, block.children, kt, scheme, slots, links)
        yield block


@compiled()
def allocate(offsets: np.ndarray) -> tuple[np.ndarray]:
    """Nodes that are large enough for each of these jets in turn."""
    size = 1
    for jet in range(len(offsets) - 1):
        size = max(size, offsets[jet + 1] - offsets[jet])
    return (np.empty((7, 2 * size)),)


@step()
def load(particles: np.ndarray, nodes: np.ndarray) -> bool:
    """Write a jet's particles into the first nodes. False if it has none, or values that are not usable."""
    for i in range(len(particles)):
        pt, eta, mass = particles[i, 0], particles[i, 1], particles[i, 3]
        phi = wrapped(particles[i, 2] - particles[0, 2])
        if not (1e-50 < pt < 1e50 and abs(eta) < 100 and abs(phi) < 4 and abs(mass) < 1e50):
            return False
        growth = np.exp(abs(eta))
        along, rapidity = pt * growth, abs(eta)
        if mass != 0:
            pz = 0.5 * pt * (growth - 1 / growth)
            along = pz + np.sqrt(pz * pz + pt * pt + mass * mass)
            rapidity = np.log(along / np.sqrt(pt * pt + mass * mass))
        against = (pt * pt + mass * mass) / along
        if eta < 0:
            along, against, rapidity = against, along, -rapidity
        nodes[PX, i], nodes[PY, i] = pt * np.cos(phi), pt * np.sin(phi)
        nodes[PLUS, i], nodes[MINUS, i] = along, against
        nodes[RAPIDITY, i], nodes[PHI, i], nodes[PT, i] = rapidity, phi, pt
    return len(particles) > 0


@step(forceinline=True)
def wrapped(angle: float) -> float:
    """An angle from (-3 pi, 3 pi), brought into [-pi, pi)."""
    return angle - (2 * np.pi if angle >= np.pi else 0.0) + (2 * np.pi if angle < -np.pi else 0.0)


@step(forceinline=True)
def distance_squared(rapidity_gap: float, phi_gap: float) -> float:
    phi_gap = abs(phi_gap)
    around = 2 * np.pi - phi_gap
    phi_gap = around if around < phi_gap else phi_gap
    return rapidity_gap * rapidity_gap + phi_gap * phi_gap


@step()
def invariant_mass(px: float, py: float, plus: float, minus: float) -> float:
    squared = plus * minus - px * px - py * py
    return np.sqrt(squared) if squared > 1e-15 * plus * minus else 0.0


@loop()
def _recombine(
    counts: np.ndarray,
    all_nodes: np.ndarray,
    all_children: np.ndarray,
    kt: bool,
    scheme: int,
    slots: np.ndarray,
    links: np.ndarray,
) -> None:
    """Every unmerged node has a slot that caches its nearest neighbour as one integer key: the bits of the
    distance, with the lowest replaced by the neighbour's number. Searches are then integer minima, which
    vectorise. A key whose neighbour has since merged is still a lower bound, so it is only renewed when it
    becomes the smallest.
    """
    rapidity, phi, scale = slots[0], slots[1], slots[2]
    keys, node_in, slot_of = links[0], links[1], links[2]
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        low, active = 1, 0
        while low < 2 * count:
            low = 2 * low + 1
        for node in range(2 * count - 1):
            if node < count:
                slot = node
                active += 1
            else:
                while True:
                    least = _NO_NEIGHBOUR
                    for i in range(_in_lanes(active)):
                        key = (keys[i] & ~low) | i
                        least = min(least, key if i < active else _NO_NEIGHBOUR)
                    first = least & low
                    second = slot_of[keys[first] & low]
                    if second >= 0:
                        break
                    _link(slots, links, first, active, low)
                _merge(nodes, children, node, node_in[first], node_in[second], scheme)
                slot, freed = (first, second) if first < second else (second, first)
                active -= 1
                rapidity[freed], phi[freed], scale[freed] = rapidity[active], phi[active], scale[active]
                keys[freed], node_in[freed] = keys[active], node_in[active]
                slot_of[node_in[freed]] = freed
                slot_of[children[node, 0]] = slot_of[children[node, 1]] = -1
            rapidity[slot], phi[slot] = nodes[RAPIDITY, node], nodes[PHI, node]
            scale[slot] = nodes[PT, node] * nodes[PT, node] if kt else 1.0
            node_in[slot], slot_of[node] = node, slot
            _link(slots, links, slot, active, low)


@step()
def _merge(nodes: np.ndarray, children: np.ndarray, node: int, harder: int, softer: int, scheme: int) -> None:
    if nodes[PT, harder] < nodes[PT, softer]:
        harder, softer = softer, harder
    children[node, 0], children[node, 1] = harder, softer
    if scheme != FOUR_VECTOR:
        nodes[PT, node] = nodes[PT, harder] + nodes[PT, softer]
        pull = nodes[PT, softer] / nodes[PT, node] if scheme == CENTROID else 0.0
        for axis in range(RAPIDITY, PHI + 1):
            nodes[axis, node] = nodes[axis, harder] + pull * (nodes[axis, softer] - nodes[axis, harder])
    else:
        for component in range(4):
            nodes[component, node] = nodes[component, harder] + nodes[component, softer]
        px, py = nodes[PX, node], nodes[PY, node]
        nodes[RAPIDITY, node] = 0.5 * np.log(nodes[PLUS, node] / nodes[MINUS, node])
        nodes[PHI, node], nodes[PT, node] = np.arctan2(py, px), np.sqrt(px * px + py * py)


@step(forceinline=True)
def _in_lanes(count: int) -> int:
    """Rounded up, so that a vectorised loop leaves no remainder to be done one by one."""
    return (count + _LANES - 1) & -_LANES


@step()
def _link(slots: np.ndarray, links: np.ndarray, slot: int, active: int, low: int) -> None:
    """Find the neighbour of `slot` among the first `active` slots, and offer it to them as theirs."""
    rapidity, phi, scale, keys, node_in = slots[0], slots[1], slots[2], links[0], links[1]
    own_rapidity, own_phi, own_scale, own_node = rapidity[slot], phi[slot], scale[slot], node_in[slot]
    nearest = _NO_NEIGHBOUR
    for i in range(_in_lanes(active)):
        gap = distance_squared(rapidity[i] - own_rapidity, phi[i] - own_phi)
        keys[i] = min(keys[i], (np.float64(gap * scale[i]).view(np.int64) & ~low) | own_node)
        key = (np.float64(gap * own_scale).view(np.int64) & ~low) | node_in[i]
        nearest = min(nearest, _NO_NEIGHBOUR if (i == slot) | (i >= active) else key)
    keys[slot] = nearest
