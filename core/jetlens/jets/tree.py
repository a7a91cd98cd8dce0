"""A jet's pairwise clustering history, compiled. N-subjettiness and soft drop both read it.

A jet of n particles has 2n - 1 nodes: its particles, then one node per merge in order, the last being the
whole jet. Azimuth is measured from the hardest particle. Momenta are kept as px, py, E + pz and E - pz,
which keeps the mass precise at any rapidity.
"""

import numpy as np

from jetlens.compiled import compiled

PX, PY, PLUS, MINUS, RAPIDITY, PHI, PT = range(7)
FOUR_VECTOR, WINNER, CENTROID = range(3)
_NO_NEIGHBOUR = np.iinfo(np.int64).max

Workspace = tuple[np.ndarray, np.ndarray, np.ndarray]


@compiled()
def allocate(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, Workspace]:
    """(nodes, children, workspace), large enough for each of these jets in turn."""
    size = 1
    for jet in range(len(offsets) - 1):
        size = max(size, offsets[jet + 1] - offsets[jet])
    workspace = (np.empty((4, size)), np.empty((2, size), np.int64), np.empty(2 * size, np.int64))
    return np.empty((7, 2 * size)), np.empty((2 * size, 2), np.int64), workspace


@compiled(error_model="numpy")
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


@compiled(inline="always")
def wrapped(angle: float) -> float:
    """An angle from (-3 pi, 3 pi), brought into [-pi, pi)."""
    return angle - (2 * np.pi if angle >= np.pi else 0.0) + (2 * np.pi if angle < -np.pi else 0.0)


@compiled(inline="always")
def distance_squared(rapidity_gap: float, phi_gap: float) -> float:
    phi_gap = abs(phi_gap)
    around = 2 * np.pi - phi_gap
    phi_gap = around if around < phi_gap else phi_gap
    return rapidity_gap * rapidity_gap + phi_gap * phi_gap


@compiled()
def invariant_mass(px: float, py: float, plus: float, minus: float) -> float:
    squared = plus * minus - px * px - py * py
    return np.sqrt(squared) if squared > 1e-15 * plus * minus else 0.0


@compiled(error_model="numpy")
def recombine(
    nodes: np.ndarray, children: np.ndarray, workspace: Workspace, count: int, kt: bool, scheme: int
) -> None:
    """Merge `count` loaded particles into one jet by kT, or else Cambridge/Aachen, distance.

    The `scheme` FOUR_VECTOR adds four-vectors. WINNER puts the summed pT along the harder of the two, and
    CENTROID at their pT-weighted mean position. These two set only a node's rapidity, phi and pT.

    Every unmerged node has a slot that caches its nearest neighbour as one integer key: the bits of the
    distance, with the lowest replaced by the neighbour's number. Searches are then integer minima, which
    vectorise. A key whose neighbour has since merged is still a lower bound, so it is only renewed when it
    becomes the smallest.
    """
    slots, links, slot_of = workspace
    rapidity, phi, scale = slots[0], slots[1], slots[2]
    keys, node_in = links[0], links[1]
    low = 1
    while low < 2 * count:
        low = 2 * low + 1

    for i in range(count):
        rapidity[i], phi[i], scale[i] = nodes[RAPIDITY, i], nodes[PHI, i], nodes[PT, i] ** 2 if kt else 1.0
        node_in[i] = slot_of[i] = i
        _link(rapidity, phi, scale, keys, node_in, i, i, low)

    active = count
    for node in range(count, 2 * count - 1):
        while True:
            least = _NO_NEIGHBOUR
            for i in range(active):
                least = min(least, (keys[i] & ~low) | i)
            first = least & low
            second = slot_of[keys[first] & low]
            if second >= 0:
                break
            _link(rapidity, phi, scale, keys, node_in, first, active, low)

        harder, softer = node_in[first], node_in[second]
        if nodes[PT, harder] < nodes[PT, softer]:
            harder, softer = softer, harder
        children[node, 0], children[node, 1] = harder, softer
        if scheme != FOUR_VECTOR:
            nodes[PT, node] = nodes[PT, harder] + nodes[PT, softer]
            pull = nodes[PT, softer] / nodes[PT, node] if scheme == CENTROID else 0.0
            for axis in (RAPIDITY, PHI):
                nodes[axis, node] = nodes[axis, harder] + pull * (nodes[axis, softer] - nodes[axis, harder])
        else:
            for component in range(4):
                nodes[component, node] = nodes[component, harder] + nodes[component, softer]
            nodes[RAPIDITY, node] = 0.5 * np.log(nodes[PLUS, node] / nodes[MINUS, node])
            nodes[PHI, node] = np.arctan2(nodes[PY, node], nodes[PX, node])
            nodes[PT, node] = np.sqrt(nodes[PX, node] ** 2 + nodes[PY, node] ** 2)

        kept, freed = min(first, second), max(first, second)
        active -= 1
        rapidity[freed], phi[freed], scale[freed] = rapidity[active], phi[active], scale[active]
        keys[freed], node_in[freed] = keys[active], node_in[active]
        slot_of[node_in[freed]] = freed
        slot_of[harder] = slot_of[softer] = -1
        rapidity[kept], phi[kept] = nodes[RAPIDITY, node], nodes[PHI, node]
        scale[kept] = nodes[PT, node] ** 2 if kt else 1.0
        node_in[kept], slot_of[node] = node, kept
        _link(rapidity, phi, scale, keys, node_in, kept, active, low)


@compiled(inline="always")
def _link(
    rapidity: np.ndarray,
    phi: np.ndarray,
    scale: np.ndarray,
    keys: np.ndarray,
    node_in: np.ndarray,
    slot: int,
    active: int,
    low: int,
) -> None:
    """Find the neighbour of `slot` among the first `active` slots, and offer it to them as theirs."""
    own_rapidity, own_phi, own_scale, own_node = rapidity[slot], phi[slot], scale[slot], node_in[slot]
    nearest = _NO_NEIGHBOUR
    for i in range(active):
        gap = distance_squared(rapidity[i] - own_rapidity, phi[i] - own_phi)
        keys[i] = min(keys[i], (np.float64(gap * scale[i]).view(np.int64) & ~low) | own_node)
        key = (np.float64(gap * own_scale).view(np.int64) & ~low) | node_in[i]
        nearest = min(nearest, _NO_NEIGHBOUR if i == slot else key)
    keys[slot] = nearest
