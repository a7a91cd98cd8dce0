"""Deciding whether and where to cut one node of a density tree, and how much probability each side gets."""

import math

import numpy as np
from scipy.special import gammaln

from jetlens.compiled import compiled

_TABULATED = 512
_NARROWEST = 1e-10


def evidence_table(grid: int) -> np.ndarray:
    """T[k, c] = ln Gamma(L + c) - ln Gamma(L) - c ln L at L = k / grid, for small counts c.

    A cut's log Bayes factor is T[k, n_left] + T[grid - k, n_right] - ln n!. Two more columns hold ln L
    and ln Gamma(L), from which larger counts follow by Stirling's series.
    """
    fraction = np.arange(1, grid)[:, None] / grid
    counts = np.arange(_TABULATED)
    terms = gammaln(fraction + counts) - gammaln(fraction) - counts * np.log(fraction)
    return np.pad(np.hstack([terms, np.log(fraction), gammaln(fraction)]), ((1, 0), (0, 0)))


@compiled(inline="always")
def _evidence(table: np.ndarray, step: int, count: int) -> float:
    if count < _TABULATED:
        return table[step, count]
    z = step / len(table) + count
    stirling = (z - 0.5) * math.log(z) - z + 0.5 * math.log(2 * math.pi) + 1 / (12 * z)
    return stirling - table[step, _TABULATED + 1] - count * table[step, _TABULATED]


@compiled(error_model="numpy")
def log_bayes_factors(counts: np.ndarray, total: int, table: np.ndarray, out: np.ndarray) -> None:
    """ln B of each cut of one histogram against "uniform", under a Beta(L, 1 - L) prior on the left mass."""
    grid = len(counts)
    log_factorial = math.lgamma(total + 1.0)
    left = 0
    for step in range(1, grid):
        left += counts[step - 1]
        out[step - 1] = _evidence(table, step, left) + _evidence(table, grid - step, total - left)
        out[step - 1] -= log_factorial


@compiled(error_model="numpy")
def draw_cut(
    counts: np.ndarray,
    total: int,
    box: np.ndarray,
    table: np.ndarray,
    split_prior: float,
    rng: np.random.Generator,
    odds: np.ndarray,
) -> tuple[int, float]:
    """Draw (dimension, fraction) from the posterior over cuts, or dimension -1 to stop. `odds` is scratch."""
    dimensions, grid = counts.shape
    active = 0
    for j in range(dimensions):
        if box[j, 1] - box[j, 0] < _NARROWEST:
            odds[j] = -np.inf
        else:
            log_bayes_factors(counts[j], total, table, odds[j])
            active += 1
    if active == 0:
        return -1, 0.0
    flat = odds.reshape(-1)
    largest = flat.max()
    running = 0.0
    for candidate in range(len(flat)):
        running += math.exp(flat[candidate] - largest)
        flat[candidate] = running
    log_mean = largest + math.log(running / (active * (grid - 1)))
    if rng.random() * (split_prior + (1 - split_prior) * math.exp(-log_mean)) >= split_prior:
        return -1, 0.0
    chosen = np.searchsorted(flat, (1 - rng.random()) * running)
    return chosen // (grid - 1), (chosen % (grid - 1) + 1) / grid


@compiled()
def shrinkage(log2_volume: float, learning_rate: float, gamma: float) -> float:
    """c(A) = c0 (1 - log2 vol A)^-gamma: smaller boxes learn more slowly."""
    return learning_rate * (1 - log2_volume) ** -gamma
