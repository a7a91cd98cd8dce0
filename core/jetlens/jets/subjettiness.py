"""N-subjettiness as fjcontrib defines it (arXiv:1011.2268, arXiv:1108.2701), compiled."""

import numpy as np
import pandas as pd

from jetlens import lanes
from jetlens.compiled import loop, step
from jetlens.errors import JetlensError
from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.tree import (
    FOUR_VECTOR,
    PHI,
    PT,
    RAPIDITY,
    WINNER,
    azimuth_origins,
    clustered,
    distances_squared,
    loaded,
    wrapped,
)

# name: (winner-take-all recombination, one-pass minimisation)
AXES = {
    "kt": (False, False),
    "wta_kt": (True, False),
    "one_pass_kt": (False, True),
    "one_pass_wta_kt": (True, True),
}
_PRECISION = 1e-4
_SOFTENING = _PRECISION**2
_MAX_ROUNDS = 1000
_ZERO_TAU = 1e-12  # a smaller tau is the rounding left by particles that coincide


def taus_and_ratios(jets: Jets) -> pd.DataFrame:
    """tau1 to tau4, normalised with each jet's own radius, and tau21, tau32 and tau43."""
    taus = subjettiness(jets, n_max=4, radius=DEFAULT_RADIUS)
    ratios = taus[:, 1:] / np.where(taus[:, :-1] > _ZERO_TAU, taus[:, :-1], np.nan)
    taus *= np.nan_to_num(DEFAULT_RADIUS / jets.radius, nan=1.0)[:, None]
    names = ["tau1", "tau2", "tau3", "tau4", "tau21", "tau32", "tau43"]
    return pd.DataFrame(np.hstack([taus, ratios]), columns=names)


def subjettiness(
    jets: Jets,
    n_max: int = 4,
    beta: float = 1.0,
    axes: str = "one_pass_kt",
    radius: float = 0.8,
    normalise: bool = True,
) -> np.ndarray:
    """(jets, n_max) values of tau_N = sum_i pT_i min_k dR(i, k)^beta / (radius^beta sum_i pT_i).

    Without `normalise` the denominator is left out and tau is in GeV. tau_N is 0 for a jet of N or fewer
    particles, and NaN for one with no particles or with non-finite values.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> subjettiness(jets, n_max=2, axes="wta_kt").round(6).tolist()
    [[0.125, 0.0]]
    """
    if not radius > 0:
        raise JetlensError(f"The jet radius must be positive, got {radius}.")
    taus, scalar_pt, _ = _run(jets, 1, n_max, beta, axes)
    return taus / (scalar_pt[:, None] * radius**beta) if normalise else taus


def subjettiness_axes(jets: Jets, n: int, beta: float = 1.0, axes: str = "one_pass_kt") -> np.ndarray:
    """(jets, n, 2) rapidity and phi of the axes of tau_n. A jet of fewer particles has NaN for the rest."""
    return _run(jets, n, n, beta, axes)[2]


def _run(jets: Jets, n_min: int, n_max: int, beta: float, axes: str) -> tuple[np.ndarray, ...]:
    if axes not in AXES:
        raise JetlensError(f"Unknown N-subjettiness axes {axes!r}. Choose from {', '.join(AXES)}.")
    if n_max < 1 or not 0 < beta < np.inf:
        raise JetlensError(f"N-subjettiness needs N >= 1 and beta > 0, got N = {n_max} and beta = {beta}.")
    winner, one_pass = AXES[axes]
    taus, scalar_pt = np.full((len(jets), n_max), np.nan), np.full(len(jets), np.nan)
    last_axes, subjets = np.full((len(jets), n_max, 2), np.nan), np.empty(n_max, np.int64)
    for rows, counts, nodes, children in clustered(loaded(jets), WINNER if winner else FOUR_VECTOR, kt=True):
        room = subjets, np.zeros((6, nodes.shape[2] + lanes.DOUBLES))
        found = taus[rows], scalar_pt[rows], last_axes[rows]
        _measure(counts, nodes, children, int(n_min), float(beta), one_pass, *room, *found)
    phi = last_axes[..., 1] + azimuth_origins(jets)[:, None]
    last_axes[..., 1] = phi - 2 * np.pi * (phi >= np.pi) + 2 * np.pi * (phi < -np.pi)
    return taus, scalar_pt, last_axes


@loop()
def _measure(
    counts: np.ndarray,
    all_nodes: np.ndarray,
    all_children: np.ndarray,
    n_min: int,
    beta: float,
    one_pass: bool,
    subjets: np.ndarray,
    room: np.ndarray,
    taus: np.ndarray,
    scalar_pt: np.ndarray,
    last_axes: np.ndarray,
) -> None:
    for jet in range(len(counts)):
        count, nodes, children, axes = counts[jet], all_nodes[jet], all_children[jet], last_axes[jet]
        if not count:
            continue
        scalar_pt[jet], subjets[0] = 0.0, 2 * count - 2
        for i in range(count):
            scalar_pt[jet] += nodes[PT, i]
            room[0, i], room[1, i], room[2, i] = nodes[RAPIDITY, i], nodes[PHI, i], nodes[PT, i]
        for i in range(count, count + lanes.DOUBLES):
            room[0, i] = room[1, i] = room[2, i] = 0.0
        for n in range(1, len(subjets) + 1):
            taus[jet, n - 1] = 0.0
            if n > count:
                continue
            if n > 1:  # the n exclusive subjets are the n - 1 before, with their latest merge undone
                latest = 0
                for k in range(n - 1):
                    latest = k if subjets[k] > subjets[latest] else latest
                subjets[n - 1] = children[subjets[latest], 1]
                subjets[latest] = children[subjets[latest], 0]
            for k in range(n):
                axes[k, 0], axes[k, 1] = nodes[RAPIDITY, subjets[k]], nodes[PHI, subjets[k]]
            if n_min <= n < count:
                taus[jet, n - 1] = _tau(count, axes[:n], beta, one_pass, room)


@step()
def _tau(count: int, axes: np.ndarray, beta: float, one_pass: bool, room: np.ndarray) -> float:
    """The unnormalised tau about `axes`, which `one_pass` first moves, in place, to a local minimum.

    The first rows of `room` hold the particles, followed by some of no pT that fill the last vector.
    """
    rapidity, phi, pt, gap, weight, owner = room[0], room[1], room[2], room[3], room[4], room[5]
    rounds_left = _MAX_ROUNDS if one_pass else 0
    while True:
        for at in range(0, count, lanes.DOUBLES):
            gaps, owners = lanes.spread(np.inf), lanes.spread(0.0)
            for k in range(len(axes)):
                along, across = lanes.load(rapidity, at) - axes[k, 0], lanes.load(phi, at) - axes[k, 1]
                candidates = distances_squared(along, across)
                owners, gaps = (
                    lanes.where(candidates < gaps, float(k), owners),
                    lanes.lesser(candidates, gaps),
                )
            lanes.store(gap, at, gaps)
            lanes.store(owner, at, owners)
            if rounds_left:
                lanes.store(weight, at, lanes.load(pt, at) / lanes.root(gaps + _SOFTENING))
        if rounds_left == 0:
            break

        for i in range(count if beta != 1 else 0):
            weight[i] = pt[i] * (gap[i] + _SOFTENING) ** (beta / 2 - 1)
        moved = 0.0
        for k in range(len(axes)):
            totals = rapidity_pulls = phi_pulls = lanes.spread(0.0)
            for at in range(0, count, lanes.DOUBLES):
                shares = lanes.where(lanes.load(owner, at) == float(k), lanes.load(weight, at), 0.0)
                across = lanes.load(phi, at) - axes[k, 1]
                across = lanes.where(across < np.pi, across, across - 2 * np.pi)
                across = lanes.where(across < -np.pi, across + 2 * np.pi, across)
                totals = totals + shares
                rapidity_pulls = lanes.multiply_add(
                    shares, lanes.load(rapidity, at) - axes[k, 0], rapidity_pulls
                )
                phi_pulls = lanes.multiply_add(shares, across, phi_pulls)
            total = lanes.total(totals)
            if total > 0:
                rapidity_step, phi_step = lanes.total(rapidity_pulls) / total, lanes.total(phi_pulls) / total
                axes[k, 0], axes[k, 1] = axes[k, 0] + rapidity_step, wrapped(axes[k, 1] + phi_step)
                moved += np.sqrt(rapidity_step * rapidity_step + phi_step * phi_step)
        rounds_left = rounds_left - 1 if moved > _PRECISION * len(axes) else 0

    tau = 0.0
    for i in range(count):
        tau += pt[i] * (np.sqrt(gap[i]) if beta == 1 else gap[i] ** (beta / 2))
    return tau
