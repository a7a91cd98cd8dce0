"""The primary Lund plane (arXiv:1807.04758), compiled."""

import numpy as np

from jetlens.compiled import loop
from jetlens.jets.container import Jets
from jetlens.jets.tree import FOUR_VECTOR, PHI, PT, RAPIDITY, clustered, distance_squared, loaded


def primary_emissions(jets: Jets) -> np.ndarray:
    """A row for each emission: its jet's number, ln(1/ΔR) and ln(kT/GeV).

    The Cambridge/Aachen tree is undone along its harder branch. kT is the softer branch's pT times ΔR.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.5, 0]]])
    >>> np.exp(primary_emissions(jets)[:, 1:]).round(3).tolist()
    [[2.0, 50.0]]
    """
    parts = [np.empty((0, 3))]
    for block in clustered(loaded(jets), FOUR_VECTOR):
        emissions = np.full((len(block.counts), block.children.shape[1], 3), np.nan)
        emissions[..., 0] = np.arange(len(jets))[block.rows, None]
        _decluster(block.counts, block.nodes, block.children, emissions)
        parts.append(emissions[np.isfinite(emissions).all(axis=2)])
    return np.concatenate(parts)


@loop()
def _decluster(
    counts: np.ndarray, all_nodes: np.ndarray, all_children: np.ndarray, emissions: np.ndarray
) -> None:
    """Write each emission beside the node that it comes from."""
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        node = 2 * count - 2
        while node >= count:
            harder, softer = children[node, 0], children[node, 1]
            gap = distance_squared(
                nodes[RAPIDITY, harder] - nodes[RAPIDITY, softer], nodes[PHI, harder] - nodes[PHI, softer]
            )
            if gap > 0:
                emissions[jet, node, 1] = -np.log(gap) / 2
                emissions[jet, node, 2] = np.log(nodes[PT, softer]) + np.log(gap) / 2
            node = harder
