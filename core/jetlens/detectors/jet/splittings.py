"""A jet as the set of splittings in its Cambridge/Aachen tree, each described by a few logarithms.

Only pT shares and angles between particles enter. So the description is the same wherever the jet points,
and whether or not the particles' masses are known.
"""

import numpy as np

from jetlens.compiled import compiled
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.tree import PHI, PT, RAPIDITY, WINNER, allocate, recombine, wrapped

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
    return _all_jets(jets.particles, jets.offsets, most)


@compiled(error_model="numpy")
def _all_jets(particles: np.ndarray, offsets: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    values = np.zeros((len(offsets) - 1, most - 1, _WIDTH), np.float32)
    above, places = np.full((len(values), most - 1), -1, np.int8), np.empty(most, np.int8)
    nodes, children, workspace = allocate(np.array([0, most]))
    moments, parents = np.empty((2 * most, 4)), np.empty(2 * most, np.int64)
    rows = np.empty((most, _WIDTH))
    for jet in range(len(values)):
        hardest = particles[offsets[jet] : min(offsets[jet + 1], offsets[jet] + most)]
        count, total = len(hardest), hardest[:, 0].sum()
        for i in range(count):
            share, eta = hardest[i, 0] / total, hardest[i, 1] - hardest[0, 1]
            phi = wrapped(hardest[i, 2] - hardest[0, 2])
            nodes[PT, i], nodes[RAPIDITY, i], nodes[PHI, i] = share, eta, phi
            moments[i] = 1.0, share * eta, share * phi, share * (eta * eta + phi * phi)
        recombine(nodes, children, workspace, count, False, WINNER)
        root = 2 * count - 2
        for node in range(count, root + 1):
            harder, softer = children[node, 0], children[node, 1]
            parents[harder] = parents[softer] = node
            for k in range(4):
                moments[node, k] = moments[harder, k] + moments[softer, k]
        parents[root] = root
        for node in range(root, count - 1, -1):
            _describe(nodes, children, moments, parents[node], node, count, rows)
        order = np.argsort(-rows[: count - 1, 0])
        for place, row in enumerate(order):
            places[row] = place
        for place, row in enumerate(order):
            if row + count != root:
                above[jet, place] = places[parents[row + count] - count]
            for k in range(_WIDTH):
                values[jet, place, k] = rows[row, k]
    return values, above


@compiled(inline="always")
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
    step, step_above = _step(nodes, harder, softer), _step(nodes, children[parent, 0], children[parent, 1])
    angle, angle_above = abs(step) + _LEAST_ANGLE, abs(step_above) + _LEAST_ANGLE
    from_axis = abs(_step(nodes, root, node))
    row[0], row[1] = np.log(nodes[PT, softer] * angle + _LEAST_KT), np.log(angle)
    row[2], row[3] = np.log(nodes[PT, softer] + _LEAST_KT), np.log(nodes[PT, node] + _LEAST_KT)
    row[4] = _log_mass(nodes, moments, node)
    row[5], row[6] = _log_mass(nodes, moments, harder), _log_mass(nodes, moments, softer)
    row[7], row[8] = np.log(moments[harder, 0]), np.log(moments[softer, 0])
    row[9], row[10] = np.log(from_axis + _LEAST_ANGLE), from_axis == 0
    row[11], row[12] = above[1], above[0]
    side = 1.0 if children[parent, 0] == node else -1.0
    row[13] = side * (step * step_above.conjugate()).real / (angle * angle_above)  # 1 towards the sister


@compiled(inline="always")
def _step(nodes: np.ndarray, start: int, end: int) -> complex:
    return complex(nodes[RAPIDITY, end] - nodes[RAPIDITY, start], nodes[PHI, end] - nodes[PHI, start])


@compiled(inline="always")
def _log_mass(nodes: np.ndarray, moments: np.ndarray, node: int) -> float:
    """At small angles, a subjet's mass is its pT times the root mean square spread of its particles."""
    squared = nodes[PT, node] * moments[node, 3] - moments[node, 1] ** 2 - moments[node, 2] ** 2
    return np.log(np.sqrt(max(squared, 0.0)) + _LEAST_MASS)
