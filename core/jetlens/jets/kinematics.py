"""The momentum of a jet, and the two shapes that need no clustering."""

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.jets.container import Jets
from jetlens.jets.tree import (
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
    wrapped,
)


def kinematics(jets: Jets) -> pd.DataFrame:
    """The observables that need no clustering: pt, eta, phi, mass, width and pt_dispersion."""
    names = ["pt", "eta", "phi", "mass", "width", "pt_dispersion"]
    return pd.DataFrame(_kinematics(jets.particles, jets.offsets), columns=names)


def multiplicity(jets: Jets) -> np.ndarray:
    return jets.counts


@compiled(error_model="numpy")
def _kinematics(particles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    values = np.full((len(offsets) - 1, 6), np.nan)
    nodes = allocate(offsets)[0]
    for jet in range(len(values)):
        start, count = offsets[jet], offsets[jet + 1] - offsets[jet]
        if not load(particles[start : start + count], nodes):
            continue
        px, py = nodes[PX, :count].sum(), nodes[PY, :count].sum()
        plus, minus = nodes[PLUS, :count].sum(), nodes[MINUS, :count].sum()
        pt, rapidity, phi = np.hypot(px, py), 0.5 * np.log(plus / minus), np.arctan2(py, px)
        scalar_pt = squares = spread = 0.0
        for i in range(count):
            scalar_pt += nodes[PT, i]
            squares += nodes[PT, i] ** 2
            gap = distance_squared(nodes[RAPIDITY, i] - rapidity, nodes[PHI, i] - phi)
            spread += nodes[PT, i] * np.sqrt(gap)
        values[jet, 0] = pt
        values[jet, 1] = np.arcsinh(0.5 * (plus - minus) / pt) if pt > 0 else np.nan
        values[jet, 2] = wrapped(phi + particles[start, 2])
        values[jet, 3] = invariant_mass(px, py, plus, minus)
        values[jet, 4] = spread / scalar_pt if count > 1 else 0.0
        values[jet, 5] = np.sqrt(squares) / scalar_pt
    return values
