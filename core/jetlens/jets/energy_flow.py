"""Energy flow polynomials (arXiv:1712.07124), and the ratios of energy correlations that follow from them."""

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.jets.container import Jets
from jetlens.jets.tree import PHI, PT, RAPIDITY, distance_squared, loaded

GRAPHS = {
    "efp_line": ((0, 1),),
    "efp_double": ((0, 1), (0, 1)),
    "efp_triple": ((0, 1), (0, 1), (0, 1)),
    "efp_wedge": ((0, 1), (0, 2)),
    "efp_double_wedge": ((0, 1), (0, 1), (0, 2)),
    "efp_star": ((0, 1), (0, 2), (0, 3)),
    "efp_chain": ((0, 1), (1, 2), (2, 3)),
    "efp_triangle": ((0, 1), (1, 2), (0, 2)),
}
"""The edges of every connected graph that has up to three."""

_COUNT = len(GRAPHS)


def energy_flow(jets: Jets) -> pd.DataFrame:
    """The polynomial of each of `GRAPHS`, and C2 and D2, all with beta = 1.

    A vertex sums over the particles' shares of the pT, and an edge is their distance in rapidity and azimuth.
    C2 and D2 are NaN for a jet of one particle.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> energy_flow(jets).loc[0, ["efp_line", "efp_triangle"]].round(6).tolist()
    [0.15, 0.0]
    """
    values = np.full((len(jets), _COUNT), np.nan)
    for block in loaded(jets):
        _polynomials(block.counts, block.nodes, values[block.rows])
    table = pd.DataFrame(values, columns=list(GRAPHS))
    # An energy correlation counts each set of particles once, and a polynomial once in each order.
    pairs, triples = table["efp_line"].where(table["efp_line"] > 0) / 2, table["efp_triangle"] / 6
    return table.assign(c2=triples / pairs**2, d2=triples / pairs**3)


@compiled(error_model="numpy", fastmath={"reassoc", "nsz", "contract"})
def _polynomials(counts: np.ndarray, all_nodes: np.ndarray, values: np.ndarray) -> None:
    most = counts.max()
    angles, moments, weighted = np.empty((most, most)), np.empty((3, most)), np.empty(most)
    for jet in range(len(counts)):
        count, nodes = counts[jet], all_nodes[jet]
        if not count:
            continue
        shares, rapidity, phi = nodes[PT, :count] / nodes[PT, :count].sum(), nodes[RAPIDITY], nodes[PHI]
        for i in range(count):
            first = second = third = 0.0
            for j in range(count):
                angle = np.sqrt(distance_squared(rapidity[i] - rapidity[j], phi[i] - phi[j]))
                angles[i, j] = angle
                first += shares[j] * angle
                second += shares[j] * angle**2
                third += shares[j] * angle**3
            moments[0, i], moments[1, i], moments[2, i] = first, second, third
        values[jet] = 0.0
        for i in range(count):
            first, second, third = moments[0, i], moments[1, i], moments[2, i]
            chain = triangle = 0.0
            for j in range(count):
                weighted[j] = shares[j] * angles[i, j]
                chain += weighted[j] * moments[0, j]
            for j in range(i):
                row, closing = angles[j], 0.0
                for k in range(j):
                    closing += weighted[k] * row[k]
                triangle += weighted[j] * closing
            terms = (first, second, third, first**2, first * second, first**3, first * chain, 6 * triangle)
            for k in range(_COUNT):
                values[jet, k] += shares[i] * terms[k]
