"""A jet as the set of splittings in its Cambridge/Aachen tree, each described by a few logarithms.

Only pT shares and angles between particles enter. So the description is the same wherever the jet points,
and whether or not the particles' masses are known.
"""

import numpy as np

from jetlens.compiled import loop, step
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.tree import PHI, PT, RAPIDITY, WINNER, clustered, loaded, wrapped

SPLITTING = (
    *("kt", "angle", "softer_share", "share", "mass", "harder_mass", "softer_mass"),
    *("harder_count", "softer_count", "from_axis", "is_primary", "parent_angle", "parent_kt", "alignment"),
)
"""What is known of a splitting. All but `is_primary` and `alignment` are logarithms."""

_WIDTH = len(SPLITTING)
# Added inside the logarithms. They hide what is finer than the rounding of a compact atlas.
_LEAST_ANGLE, _LEAST_MASS, _LEAST_KT = 4e-3, 5e-4, 1e-5


def splittings(jets: Jets, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The splittings among each jet's `most` hardest particles, by falling kT and padded with zeros.

    The shape is (n, most - 1, len(SPLITTING)). Masses and kT are in units of those particles' summed pT.
    With them comes the place of each one's parent, which is -1 for the first splitting and for padding.
    """
    if unusable := np.count_nonzero((jets.counts == 0) | ~jets.finite):
        raise JetlensError(
            f"{unusable} jets have no constituents, a negative pT or a non-finite value. "
            "Pass jets[(jets.counts > 0) & jets.finite]."
        )
    jets.warn_if_truncated("a detector that reads more of them gives other scores", most)
    values = np.zeros((len(jets), most - 1, _WIDTH), np.float32)
    above, rows = np.full((len(jets), most - 1), -1, np.int8), np.empty((most, _WIDTH))
    room = np.empty((2 * most, 4)), np.empty(2 * most, np.int64), np.empty(most, np.int64), rows
    for block in clustered(loaded(jets, _load_shares, most), WINNER):
        _describe_all(block.counts, block.nodes, block.children, *room, values[block.rows], above[block.rows])
    return values, above


@loop()
def _load_shares(particles: np.ndarray, starts: np.ndarray, counts: np.ndarray, nodes: np.ndarray) -> None:
    for jet in range(len(counts)):
        hardest, total = particles[starts[jet] : starts[jet] + counts[jet]], 0.0
        for i in range(len(hardest)):
            total += hardest[i, 0]
        for i in range(len(hardest)):
            nodes[jet, PT, i] = hardest[i, 0] / total
            nodes[jet, RAPIDITY, i] = min(max(hardest[i, 1] - hardest[0, 1], -1e100), 1e100)
            nodes[jet, PHI, i] = min(max(wrapped(hardest[i, 2] - hardest[0, 2]), -4.0), 4.0)


@loop()
def _describe_all(
    counts: np.ndarray,
    all_nodes: np.ndarray,
    all_children: np.ndarray,
    moments: np.ndarray,
    parents: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    above: np.ndarray,
) -> None:
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        for i in range(count):
            share, eta, phi = nodes[PT, i], nodes[RAPIDITY, i], nodes[PHI, i]
            moments[i, 0], moments[i, 1], moments[i, 2] = 1.0, share * eta, share * phi
            moments[i, 3] = share * (eta * eta + phi * phi)
        root = 2 * count - 2
        for node in range(count, root + 1):
            harder, softer = children[node, 0], children[node, 1]
            parents[harder] = parents[softer] = node
            for k in range(4):
                moments[node, k] = moments[harder, k] + moments[softer, k]
        parents[root] = root
        for node in range(root, count - 1, -1):
            _describe(nodes, children, moments, parents[node], node, count, rows)
        for row in range(count - 1):
            places[row] = 0
            for other in range(count - 1):
                is_tied = rows[other, 0] == rows[row, 0]
                places[row] += other < row if is_tied else rows[other, 0] > rows[row, 0]
        for row in range(count - 1):
            if row + count != root:
                above[jet, places[row]] = places[parents[row + count] - count]
            for k in range(_WIDTH):
                values[jet, places[row], k] = rows[row, k]


@step()
def _describe(
    nodes: np.ndarray,
    children: np.ndarray,
    moments: np.ndarray,
    parent: int,
    node: int,
    count: int,
    rows: np.ndarray,
) -> None:
    """Fill the row of a node whose parent's row is filled. The whole jet is its own parent."""
    row, above, root = rows[node - count], rows[parent - count], 2 * count - 2
    harder, softer = children[node, 0], children[node, 1]
    apart, apart_above = _step(nodes, harder, softer), _step(nodes, children[parent, 0], children[parent, 1])
    angle, angle_above = _length(apart) + _LEAST_ANGLE, _length(apart_above) + _LEAST_ANGLE
    from_axis = _length(_step(nodes, root, node))
    row[0], row[1] = np.log(nodes[PT, softer] * angle + _LEAST_KT), np.log(angle)
    row[2], row[3] = np.log(nodes[PT, softer] + _LEAST_KT), np.log(nodes[PT, node] + _LEAST_KT)
    row[4] = _log_mass(nodes, moments, node)
    row[5], row[6] = _log_mass(nodes, moments, harder), _log_mass(nodes, moments, softer)
    row[7], row[8] = np.log(moments[harder, 0]), np.log(moments[softer, 0])
    row[9], row[10] = np.log(from_axis + _LEAST_ANGLE), from_axis == 0
    row[11], row[12] = above[1], above[0]
    side = 1.0 if children[parent, 0] == node else -1.0
    row[13] = side * (apart * apart_above.conjugate()).real / (angle * angle_above)  # 1 towards the sister


@step()
def _step(nodes: np.ndarray, start: int, end: int) -> complex:
    return complex(nodes[RAPIDITY, end] - nodes[RAPIDITY, start], nodes[PHI, end] - nodes[PHI, start])


@step()
def _length(apart: complex) -> float:
    return np.sqrt(apart.real * apart.real + apart.imag * apart.imag)


@step()
def _log_mass(nodes: np.ndarray, moments: np.ndarray, node: int) -> float:
    """At small angles, a subjet's mass is its pT times the root mean square spread of its particles."""
    eta, phi = moments[node, 1], moments[node, 2]
    squared = nodes[PT, node] * moments[node, 3] - eta * eta - phi * phi
    return np.log(np.sqrt(max(squared, 0.0)) + _LEAST_MASS)
