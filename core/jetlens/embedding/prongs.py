"""A jet's prongs, their mass and the halo around them: the four numbers from which its kind follows.

The jet is reclustered with the Cambridge/Aachen algorithm, and each subjet points along its harder branch.
Everything is then a pT-weighted sum or a property of a subjet, so it is infrared and collinear safe. Only
pT fractions and angles between particles enter, so it does not depend on the jet's pT, position or
orientation, nor on whether particle masses are known.
"""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.jets.container import Jets
from jetlens.jets.tree import PHI, PT, RAPIDITY, allocate, distance_squared, recombine, wrapped


@dataclass(frozen=True)
class ProngRules:
    """A branch of the clustering has a share z of the jet's pT, and leaves a harder one at an angle θ.

    It is *hard* if z exceeds `share`. The jet's *width* is the pT-weighted mean distance of its hard branches
    from their centre. It has n + 1 prongs for the largest n for which n hard branches have a zθ above both
    `kt` and `relative_kt` times the width over n. A prong's cone has a radius of `relative_cone` times the
    width, and at least `cone`.
    """

    share: float
    kt: float
    relative_kt: float
    cone: float
    relative_cone: float


def measure_prongs(jets: Jets, rules: ProngRules) -> pd.DataFrame:
    """One row per jet, which is NaN if the jet has no constituents or unusable ones.

    `size` is the pT-weighted root mean square distance of the hard branches from their centre, which is
    close to the groomed mass over the pT. `softest` is the pT share of the softest prong, and `halo` is the
    share that lies outside all the prongs' cones.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> measure_prongs(jets, ProngRules(0.04, 0.007, 0.3, 0.05, 0.5)).round(3).iloc[0].to_dict()
    {'prongs': 2.0, 'size': 0.173, 'softest': 0.25, 'halo': 0.0}
    """
    values = _all_jets(jets.particles, jets.offsets, *map(float, astuple(rules)))
    return pd.DataFrame(values, columns=["prongs", "size", "softest", "halo"])


@compiled(error_model="numpy")
def _all_jets(
    particles: np.ndarray,
    offsets: np.ndarray,
    share: float,
    kt: float,
    relative_kt: float,
    cone: float,
    relative_cone: float,
) -> np.ndarray:
    values = np.full((len(offsets) - 1, 4), np.nan)
    nodes, children, workspace = allocate(offsets)
    axes, kts, shares = np.empty(len(children), np.int64), np.empty(len(children)), np.empty(len(children))
    for jet in range(len(values)):
        count = offsets[jet + 1] - offsets[jet]
        if not _load_shares(particles[offsets[jet] : offsets[jet + 1]], nodes):
            continue
        recombine(nodes, children, workspace, count, False, True)
        prongs = _hard_branches(nodes, children, count, share, axes, kts, shares)
        width, size = _spread(nodes, axes[:prongs], shares)
        while prongs > 1 and kts[prongs - 1] <= max(kt, relative_kt * width / (prongs - 1)):
            prongs -= 1
        halo = _share_out(nodes, count, axes[:prongs], max(cone, relative_cone * width), shares)
        values[jet, 0], values[jet, 1] = prongs, size
        values[jet, 2], values[jet, 3] = shares[:prongs].min(), halo
    return values


@compiled(error_model="numpy")
def _load_shares(particles: np.ndarray, nodes: np.ndarray) -> bool:
    """Write the particles into the first nodes, massless and with pT that adds up to 1, if all are usable."""
    total = particles[:, 0].sum()
    for i in range(len(particles)):
        pt, eta, phi = particles[i, 0], particles[i, 1], wrapped(particles[i, 2] - particles[0, 2])
        if not (0 < pt <= total < np.inf and abs(eta) < 1e100 and abs(phi) < 4):
            return False
        nodes[PT, i], nodes[RAPIDITY, i], nodes[PHI, i] = pt / total, eta, phi
    return len(particles) > 0


@compiled(inline="always")
def _gap_squared(nodes: np.ndarray, first: int, second: int) -> float:
    return distance_squared(
        nodes[RAPIDITY, first] - nodes[RAPIDITY, second], nodes[PHI, first] - nodes[PHI, second]
    )


@compiled()
def _hard_branches(
    nodes: np.ndarray,
    children: np.ndarray,
    count: int,
    share: float,
    axes: np.ndarray,
    kts: np.ndarray,
    shares: np.ndarray,
) -> int:
    """List the whole jet and then its hard branches by falling zθ, and return how many there are.

    `shares` gets the pT of each without the hard branches that leave it.
    """
    axes[0], kts[0], found, done = 2 * count - 2, np.inf, 1, 0
    while done < found:
        node = axes[done]
        shares[done] = nodes[PT, node]
        while node >= count:
            node, softer = children[node, 0], children[node, 1]
            if nodes[PT, softer] > share:
                axes[found], kts[found] = (
                    softer,
                    nodes[PT, softer] * np.sqrt(_gap_squared(nodes, node, softer)),
                )
                shares[done] -= nodes[PT, softer]
                found += 1
        done += 1
    for last in range(2, found):
        for i in range(last, 1, -1):
            if kts[i] > kts[i - 1]:
                axes[i], axes[i - 1] = axes[i - 1], axes[i]
                kts[i], kts[i - 1] = kts[i - 1], kts[i]
                shares[i], shares[i - 1] = shares[i - 1], shares[i]
    return found


@compiled()
def _share_out(nodes: np.ndarray, count: int, axes: np.ndarray, cone: float, shares: np.ndarray) -> float:
    """Give each particle's pT to its nearest axis, and return the pT that lies further off than `cone`."""
    shares[: len(axes)] = 0.0
    outside = 0.0
    for i in range(count):
        least, nearest = np.inf, 0
        for k in range(len(axes)):
            gap = _gap_squared(nodes, i, axes[k])
            if gap < least:
                least, nearest = gap, k
        shares[nearest] += nodes[PT, i]
        outside += nodes[PT, i] * (least > cone * cone)
    return outside


@compiled()
def _spread(nodes: np.ndarray, axes: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The mean and the root mean square distance of the axes from their centre."""
    eta = phi = mean = squares = 0.0
    for k, axis in enumerate(axes):
        eta += shares[k] * nodes[RAPIDITY, axis]
        phi += shares[k] * nodes[PHI, axis]
    for k, axis in enumerate(axes):
        gap = distance_squared(nodes[RAPIDITY, axis] - eta, nodes[PHI, axis] - phi)
        mean += shares[k] * np.sqrt(gap)
        squares += shares[k] * gap
    return mean, np.sqrt(squares)
