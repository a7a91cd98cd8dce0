"""Soft-drop grooming (arXiv:1402.2657), compiled."""

import numpy as np

from jetlens.compiled import loop
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.tree import (
    FOUR_VECTOR,
    MINUS,
    PHI,
    PLUS,
    PT,
    PX,
    PY,
    RAPIDITY,
    clustered,
    distance_squared,
    invariant_mass,
    loaded,
)


def softdrop_mass(jets: Jets, z_cut: float = 0.1, beta: float = 0.0, radius: float = 0.8) -> np.ndarray:
    """The mass [GeV] left after soft drop. The defaults are those of CMS.

    The Cambridge/Aachen tree is undone along its harder branch until a splitting has
    min(pT1, pT2) / (pT1 + pT2) > z_cut (dR / radius)^beta. If none does, one particle is left.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]], [[300, 0, 0], [10, 0.4, 0]]])
    >>> softdrop_mass(jets).round(2).tolist()
    [69.74, 0.0]
    """
    if not radius > 0:
        raise JetlensError(f"The jet radius must be positive, got {radius}.")
    masses, settings = np.full(len(jets), np.nan), (float(z_cut), float(beta), float(radius))
    for block in clustered(loaded(jets), FOUR_VECTOR):
        _groom(block.counts, block.nodes, block.children, *settings, masses[block.rows])
    return masses


@loop()
def _groom(
    counts: np.ndarray,
    all_nodes: np.ndarray,
    all_children: np.ndarray,
    z_cut: float,
    beta: float,
    radius: float,
    masses: np.ndarray,
) -> None:
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        if not count:
            continue
        node = 2 * count - 2
        while node >= count:
            harder, softer = children[node, 0], children[node, 1]
            gap = distance_squared(
                nodes[RAPIDITY, harder] - nodes[RAPIDITY, softer], nodes[PHI, harder] - nodes[PHI, softer]
            )
            share = nodes[PT, softer] / (nodes[PT, harder] + nodes[PT, softer])
            if share > z_cut * (gap / (radius * radius)) ** (beta / 2):
                break
            node = harder
        masses[jet] = invariant_mass(nodes[PX, node], nodes[PY, node], nodes[PLUS, node], nodes[MINUS, node])
