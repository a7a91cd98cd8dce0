"""The momentum of a jet, and the two shapes that need no clustering."""

import numpy as np
import pandas as pd

from jetlens.compiled import loop
from jetlens.jets.container import Jets
from jetlens.jets.tree import (
    MINUS,
    PHI,
    PLUS,
    PT,
    PX,
    PY,
    RAPIDITY,
    azimuth_origins,
    distance_squared,
    invariant_mass,
    loaded,
    wrapped,
)


def kinematics(jets: Jets) -> pd.DataFrame:
    """The observables that need no clustering: pt, eta, phi, mass, width and pt_dispersion."""
    names = ["pt", "eta", "phi", "mass", "width", "pt_dispersion"]
    values, origins = np.full((len(jets), len(names)), np.nan), azimuth_origins(jets)
    for block in loaded(jets):
        _kinematics(block.counts, block.nodes, origins[block.rows], values[block.rows])
    return pd.DataFrame(values, columns=names)


def multiplicity(jets: Jets) -> np.ndarray:
    return jets.counts


@loop()
def _kinematics(counts: np.ndarray, all_nodes: np.ndarray, origins: np.ndarray, values: np.ndarray) -> None:
    for jet in range(len(counts)):
        count, nodes = counts[jet], all_nodes[jet]
        if not count:
            continue
        px = py = plus = minus = scalar_pt = squares = spread = 0.0
        for i in range(count):
            px, py = px + nodes[PX, i], py + nodes[PY, i]
            plus, minus = plus + nodes[PLUS, i], minus + nodes[MINUS, i]
        pt, rapidity, phi = np.hypot(px, py), 0.5 * np.log(plus / minus), np.arctan2(py, px)
        for i in range(count):
            scalar_pt += nodes[PT, i]
            squares += nodes[PT, i] * nodes[PT, i]
            gap = distance_squared(nodes[RAPIDITY, i] - rapidity, nodes[PHI, i] - phi)
            spread += nodes[PT, i] * np.sqrt(gap)
        values[jet, 0] = pt
        values[jet, 1] = np.arcsinh(0.5 * (plus - minus) / pt) if pt > 0 else np.nan
        values[jet, 2] = wrapped(phi + origins[jet])
        values[jet, 3] = invariant_mass(px, py, plus, minus)
        values[jet, 4] = spread / scalar_pt if count > 1 else 0.0
        values[jet, 5] = np.sqrt(squares) / scalar_pt
