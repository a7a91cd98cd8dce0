"""Soft-drop grooming (arXiv:1402.2657), compiled."""

import numpy as np

from jetlens.compiled import compiled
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
    allocate,
    distance_squared,
    invariant_mass,
    load,
    recombine,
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
    return _all_jets(jets.particles, jets.offsets, float(z_cut), float(beta), float(radius))


@compiled(error_model="numpy")
def _all_jets(
    particles: np.ndarray, offsets: np.ndarray, z_cut: float, beta: float, radius: float
) -> np.ndarray:
    masses = np.full(len(offsets) - 1, np.nan)
    nodes, children, workspace = allocate(offsets)
    for jet in range(len(masses)):
        count = offsets[jet + 1] - offsets[jet]
        if not load(particles[offsets[jet] : offsets[jet + 1]], nodes):
            continue
        recombine(nodes, children, workspace, count, False, FOUR_VECTOR)
        node = 2 * count - 2
        while node >= count:
            harder, softer = children[node, 0], children[node, 1]
            gap = distance_squared(
                nodes[RAPIDITY, harder] - nodes[RAPIDITY, softer], nodes[PHI, harder] - nodes[PHI, softer]
            )
            share = nodes[PT, softer] / (nodes[PT, harder] + nodes[PT, softer])
            if share > z_cut * (gap / radius**2) ** (beta / 2):
                break
            node = harder
        masses[jet] = invariant_mass(nodes[PX, node], nodes[PY, node], nodes[PLUS, node], nodes[MINUS, node])
    return masses
