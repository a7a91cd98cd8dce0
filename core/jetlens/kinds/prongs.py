"""A jet's prongs, their mass and the halo around them: the four numbers from which its kind follows.

The jet is reclustered with the Cambridge/Aachen algorithm. Everything is then a pT-weighted sum or a property
of a subjet, so it is infrared and collinear safe. Only pT fractions and angles between particles enter, so
nothing depends on the jet's pT, position or orientation, nor on whether particle masses are known.
"""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from jetlens.compiled import loop, step
from jetlens.jets.container import Jets
from jetlens.jets.tree import CENTROID, PHI, PT, RAPIDITY, clustered, loaded, wrapped

# A group of particles is held as three sums, of z, zη and zφ, so that groups can be added and taken apart.
_Z, _Z_ETA, _Z_PHI = range(3)
# Two halves of one particle must not count as two branches, or a collinear splitting would change the size.
_LEAST_ANGLE = 0.001


@dataclass(frozen=True)
class ProngRules:
    """How prongs are found. Radii are angles, and shares are fractions of the pT.

    The jet is first trimmed to its *cores*: the subjets of radius `core` with more than `core_share` of its
    pT. The softest particles, which a file may have dropped, thus hardly affect the prongs. A jet whose cores
    hold less than `least_cores` is a diffuse spray. It is not trimmed, and all but its cores counts as halo.

    A branch of what is left has a share z of it, and leaves a harder one at an angle θ. It is *hard* if z
    exceeds `share` and θ is at least 0.001. The jet's *width* is the pT-weighted mean distance of its hard
    branches from their centre. It has n + 1 prongs for the largest n for which n hard branches have a zθ
    above both `kt` and `relative_kt` times the width over n. A prong's cone has a radius of `relative_cone`
    times the width, and at least `cone`.
    """

    core: float
    core_share: float
    least_cores: float
    share: float
    kt: float
    relative_kt: float
    cone: float
    relative_cone: float


def measure_prongs(jets: Jets, rules: ProngRules) -> pd.DataFrame:
    """One row per jet, which is NaN if the jet has no constituents or unusable ones.

    `size` is the pT-weighted root mean square distance of the hard branches from their centre, which is
    close to the groomed mass over the pT. `softest` is the softest prong's share of the prongs' pT, and
    `halo` is the share of the whole jet's pT that lies outside all the prongs' cones.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> rules = ProngRules(0.015, 0.01, 0.5, 0.03, 0.007, 0.3, 0.1, 0.7)
    >>> measure_prongs(jets, rules).round(3).iloc[0].to_dict()
    {'prongs': 2.0, 'size': 0.173, 'softest': 0.25, 'halo': 0.0}
    """
    values, settings = np.full((len(jets), 4), np.nan), tuple(map(float, astuple(rules)))
    for rows, counts, nodes, children in clustered(loaded(jets, _load_shares), CENTROID):
        size = nodes.shape[2]
        room = np.empty((size, 3)), np.empty((size, 3)), np.empty((size, 2), np.int64), np.empty(size)
        _measure(counts, nodes, children, settings, *room, values[rows])
    return pd.DataFrame(values, columns=["prongs", "size", "softest", "halo"])


@loop()
def _measure(
    counts: np.ndarray,
    all_nodes: np.ndarray,
    all_children: np.ndarray,
    rules: tuple[float, ...],
    trimmed: np.ndarray,
    branches: np.ndarray,
    links: np.ndarray,
    kts: np.ndarray,
    values: np.ndarray,
) -> None:
    core, core_share, least_cores, share, kt, relative_kt, cone, relative_cone = rules
    for jet in range(len(counts)):
        count, nodes, children = counts[jet], all_nodes[jet], all_children[jet]
        if not count:
            continue
        kept = in_cores = _trim(nodes, children, count, core, core_share, trimmed)
        if in_cores < least_cores:
            kept = _trim(nodes, children, count, core, 0.0, trimmed)
        found = _hard_branches(trimmed, children, count, share * kept, branches, links, kts)
        width, size = _spread(branches, found)
        prongs = _merge_into_prongs(branches, links, kts[:found], kt * kept, relative_kt * width * kept)
        softest = np.inf
        for row in range(prongs):
            softest = min(softest, branches[row, _Z])
        values[jet, 0], values[jet, 1], values[jet, 2] = prongs, size, softest / kept
        halo = _outside(nodes, count, branches[:prongs], max(cone, relative_cone * width))
        values[jet, 3] = max(halo, 1 - in_cores) if in_cores < least_cores else halo


@loop()
def _load_shares(particles: np.ndarray, starts: np.ndarray, counts: np.ndarray, nodes: np.ndarray) -> None:
    """A `Loader` that makes the particles massless, with pT that adds up to 1."""
    for jet in range(len(counts)):
        own, total = particles[starts[jet] : starts[jet] + counts[jet]], 0.0
        for i in range(len(own)):
            total += own[i, 0]
        for i in range(len(own)):
            pt, eta, phi = own[i, 0], own[i, 1], wrapped(own[i, 2] - own[0, 2])
            if not (0 < pt <= total < np.inf and abs(eta) < 1e100 and abs(phi) < 4):
                counts[jet] = 0
            nodes[jet, PT, i], nodes[jet, RAPIDITY, i], nodes[jet, PHI, i] = max(pt / total, 1e-100), eta, phi


@step()
def _squared(eta_gap: float, phi_gap: float) -> float:
    return eta_gap * eta_gap + phi_gap * phi_gap


@step()
def _gap_squared(nodes: np.ndarray, node: int, eta: float, phi: float) -> float:
    return _squared(nodes[RAPIDITY, node] - eta, nodes[PHI, node] - phi)


@step()
def _centre(groups: np.ndarray, row: int) -> tuple[float, float]:
    return groups[row, _Z_ETA] / groups[row, _Z], groups[row, _Z_PHI] / groups[row, _Z]


@step()
def _trim(
    nodes: np.ndarray, children: np.ndarray, count: int, core: float, share: float, trimmed: np.ndarray
) -> float:
    """Fill `trimmed` with the sums over each node's cores, and return the share that the jet keeps."""
    reach = core * core
    for node in range(2 * count - 1):
        first, second = children[node, 0], children[node, 1]
        if node < count or _gap_squared(nodes, first, nodes[RAPIDITY, second], nodes[PHI, second]) < reach:
            z = nodes[PT, node] if nodes[PT, node] > share else 0.0
            trimmed[node, _Z], trimmed[node, _Z_ETA] = z, z * nodes[RAPIDITY, node]
            trimmed[node, _Z_PHI] = z * nodes[PHI, node]
        else:
            for part in range(3):
                trimmed[node, part] = trimmed[first, part] + trimmed[second, part]
    return trimmed[2 * count - 2, _Z]


@step()
def _hard_branches(
    trimmed: np.ndarray,
    children: np.ndarray,
    count: int,
    least: float,
    branches: np.ndarray,
    links: np.ndarray,
    kts: np.ndarray,
) -> int:
    """List the trunk and then the hard branches, and return how many there are.

    Each gets its sums without the hard branches that leave it, its node and the row of the branch that it
    leaves, and its zθ.
    """
    links[0, 0], kts[0], found, done = 2 * count - 2, np.inf, 1, 0
    while done < found:
        node = links[done, 0]
        for part in range(3):
            branches[done, part] = trimmed[node, part]
        while node >= count:
            node, softer = children[node, 0], children[node, 1]
            if trimmed[node, _Z] < trimmed[softer, _Z]:
                node, softer = softer, node
            if trimmed[softer, _Z] > least:
                (eta, phi), (other_eta, other_phi) = _centre(trimmed, node), _centre(trimmed, softer)
                angle = np.sqrt(_squared(eta - other_eta, phi - other_phi))
                if angle < _LEAST_ANGLE:
                    continue
                kts[found] = trimmed[softer, _Z] * angle
                links[found, 0], links[found, 1] = softer, done
                for part in range(3):
                    branches[done, part] -= trimmed[softer, part]
                found += 1
        done += 1
    return found


@step()
def _spread(groups: np.ndarray, count: int) -> tuple[float, float]:
    """The mean and the root mean square distance of the first groups from their centre."""
    total = total_eta = total_phi = mean = squares = 0.0
    for row in range(count):
        total += groups[row, _Z]
        total_eta, total_phi = total_eta + groups[row, _Z_ETA], total_phi + groups[row, _Z_PHI]
    for row in range(count):
        eta, phi = _centre(groups, row)
        gap = _squared(eta - total_eta / total, phi - total_phi / total)
        mean += groups[row, _Z] * np.sqrt(gap)
        squares += groups[row, _Z] * gap
    return mean / total, np.sqrt(squares / total)


@step()
def _merge_into_prongs(
    branches: np.ndarray, links: np.ndarray, kts: np.ndarray, kt: float, relative: float
) -> int:
    """Give each branch that is no prong back to the one that it left. The prongs then fill the first rows."""
    least = np.inf
    for candidate in kts[1:]:
        rank = -1
        for other in kts:
            rank += other >= candidate
        if candidate > max(kt, relative / rank):
            least = min(least, candidate)
    for row in range(len(kts) - 1, 0, -1):
        if kts[row] < least:
            for part in range(3):
                branches[links[row, 1], part] += branches[row, part]
    prongs = 0
    for row in range(len(kts)):
        if kts[row] >= least:
            for part in range(3):
                branches[prongs, part] = branches[row, part]
            prongs += 1
    return prongs


@step()
def _outside(nodes: np.ndarray, count: int, prongs: np.ndarray, cone: float) -> float:
    """The share of the pT that lies further than `cone` from every prong."""
    outside = 0.0
    for i in range(count):
        for row in range(len(prongs)):
            eta, phi = _centre(prongs, row)
            if _gap_squared(nodes, i, eta, phi) <= cone * cone:
                break
        else:
            outside += nodes[PT, i]
    return outside
