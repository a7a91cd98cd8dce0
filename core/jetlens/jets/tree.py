"""A jet's pairwise clustering history, compiled. The observables, the kinds and `wide` read it.

A jet of n particles has 2n - 1 nodes: its particles, then one node per merge in order, the last being the
whole jet. Azimuth is measured from the hardest particle. Momenta are kept as px, py, E + pz and E - pz,
which keeps the mass precise at any rapidity.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jetlens import lanes
from jetlens.compiled import loop, step
from jetlens.jets.container import Jets

PX, PY, PLUS, MINUS, RAPIDITY, PHI, PT = range(7)
FOUR_VECTOR, WINNER, CENTROID = range(3)
_BLOCK_PARTICLES = 1 << 14
_SLOT_RAPIDITY, _SLOT_PHI, _SCALE, _KEY, _NODE, _NUMBER, _SLOT_OF = range(7)
_FAR = 1e300
_TINY = (
    1e-300  # keeps a distance of 0, with a number in its lowest bits, from being flushed to 0 as a denormal
)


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
    particles = np.require(jets.particles, np.float64, ["C", "W"])
    starts, counts = jets.offsets[:-1].astype(np.int64), jets.counts.astype(np.int64)
    counts = counts if most is None else np.minimum(counts, most)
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
        slots = np.full((7, block.nodes.shape[2] + lanes.DOUBLES), np.nan)
        bits = slots.view(np.int64)
        bits[_NUMBER] = np.arange(slots.shape[1])
        _recombine(block.counts, block.nodes, block.children, kt, scheme, slots, bits)
        yield block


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


@step(forceinline=True)
def distances_squared(rapidity_gaps: Any, phi_gaps: Any) -> Any:
    """`distance_squared` for vectors."""
    phi_gaps = lanes.lesser(2 * np.pi - abs(phi_gaps), abs(phi_gaps))
    return rapidity_gaps * rapidity_gaps + phi_gaps * phi_gaps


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
    bits: np.ndarray,
) -> None:
    """Every unmerged node has a slot that caches its nearest neighbour as one key: the distance, with its
    lowest bits replaced by the neighbour's number. Searches are then plain minima. A key whose neighbour has
    since merged is still a lower bound, so it is only renewed when it becomes the smallest.

    `bits` is `slots` seen as integers. A free slot has NaN for its rapidity and key, which no minimum takes.
    """
    node_in, slot_of = bits[_NODE], bits[_SLOT_OF]
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        low, active, node, first = 1, 0, 0, 0
        while low < 2 * count:
            low = 2 * low + 1
        while node < 2 * count - 1:
            second = slot_of[bits[_KEY, first] & low] if node >= count else 0
            slot, own = first, node_in[first]
            if second >= 0:
                if node < count:
                    slot = node
                    active += 1
                else:
                    _merge(nodes, children, node, own, node_in[second], scheme)
                    slot, freed = (first, second) if first < second else (second, first)
                    active -= 1
                    for row in range(_NODE + 1):
                        bits[row, freed] = bits[row, active]
                    slots[_SLOT_RAPIDITY, active] = slots[_KEY, active] = np.nan
                    slot_of[node_in[freed]] = freed
                    slot_of[children[node, 0]] = slot_of[children[node, 1]] = -1
                own, node_in[slot], slot_of[node] = node, node, slot
                node += 1
            scale = nodes[PT, own] * nodes[PT, own] if kt else 1.0
            first = _link(slots, slot, own, nodes[RAPIDITY, own], nodes[PHI, own], scale, active, low)
        slots[_SLOT_RAPIDITY, 0] = slots[_KEY, 0] = np.nan


@step(forceinline=True)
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
def _link(
    slots: np.ndarray, slot: int, node: int, rapidity: float, phi: float, scale: float, active: int, low: int
) -> int:
    """Put a node in a slot, find its neighbour, and offer it to the others as theirs.

    Returns the slot that then has the smallest key.
    """
    slots[_SLOT_RAPIDITY, slot] = slots[_KEY, slot] = np.nan
    nearest = smallest = lanes.spread(_FAR)
    for at in range(0, active, lanes.DOUBLES):
        along, across = lanes.load(slots[_SLOT_RAPIDITY], at), lanes.load(slots[_SLOT_PHI], at)
        gaps = distances_squared(along - rapidity, across - phi)
        offered = lanes.tagged(lanes.multiply_add(gaps, lanes.load(slots[_SCALE], at), _TINY), ~low, node)
        keys = lanes.lesser(offered, lanes.load(slots[_KEY], at))
        lanes.store(slots[_KEY], at, keys)
        smallest = lanes.lesser(lanes.tagged(keys, ~low, lanes.load(slots[_NUMBER], at)), smallest)
        theirs = lanes.tagged(lanes.multiply_add(gaps, scale, _TINY), ~low, lanes.load(slots[_NODE], at))
        nearest = lanes.lesser(theirs, nearest)
    slots[_SLOT_RAPIDITY, slot], slots[_SLOT_PHI, slot], slots[_SCALE, slot] = rapidity, phi, scale
    slots[_KEY, slot] = lanes.least(nearest)
    smallest = lanes.lesser(lanes.tagged(nearest, ~low, slot), smallest)
    return int(np.float64(lanes.least(smallest)).view(np.int64)) & low
