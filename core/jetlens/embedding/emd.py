"""The exact Energy Mover's Distance (EMD), which says how different two jets are."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from jetlens.arrays import as_padded
from jetlens.embedding.simplex import MAX_PARTICLES, solve_pairs
from jetlens.errors import JetlensError

_PAIRS_PER_TASK = 4096


def emd(a: ArrayLike, b: ArrayLike) -> float:
    """The Energy Mover's Distance: the least work that turns one cloud of particles into another.

    a, b   Clouds of shape (particles, 3), with each particle's weight, eta and phi. A weight of 0 is padding.

    Moving weight costs that weight times the distance moved (R = 1 and beta = 1). All of the lighter cloud is
    moved, and the difference between the total weights is added:

    EMD = min over flows f of sum_ij f_ij |x_i - x_j|, plus |sum a - sum b|.

    Phi is not wrapped around, so centre the jets first, as `Embedder.preprocess` does.

    Returns the distance, in the unit of the weights.

    >>> round(emd([[1, 0, 0]], [[1, 0.3, 0.4], [0.25, 5, 5]]), 12)
    0.75
    """
    return float(emd_to(a, _clouds(b, ndim=2)[None])[0])


def emd_to(cloud: ArrayLike, clouds: ArrayLike, threads: int = 1) -> np.ndarray:
    """The EMD from one (k, 3) cloud to each of (n, k, 3)."""
    others = _clouds(clouds)
    rows = np.arange(len(others))
    return _solve(_clouds(cloud, ndim=2)[None], others, np.zeros_like(rows), rows, threads)


def emd_pairs(clouds: ArrayLike, first: ArrayLike, second: ArrayLike, threads: int = 1) -> np.ndarray:
    """The EMD between `clouds[first]` and `clouds[second]`, in the shape that the indices broadcast to."""
    clouds = _clouds(clouds)
    rows = np.arange(len(clouds))
    first, second = np.broadcast_arrays(rows[np.asarray(first)], rows[np.asarray(second)])
    return _solve(clouds, clouds, first.flatten(), second.flatten(), threads).reshape(first.shape)


def emd_matrix(clouds: ArrayLike, threads: int = 1) -> np.ndarray:
    """The EMD between every pair of n clouds. See `emd` for the definition.

    clouds    An array of shape (n, particles, 3), as `Embedder.preprocess` gives it.
    threads   The number of cores to share the work between. It grows with the square of n.

    Returns a symmetric (n, n) matrix.

    >>> emd_matrix([[[1, 0, 0]], [[1, 3, 4]], [[2, 0, 0]]]).round(12).tolist()
    [[0.0, 5.0, 1.0], [5.0, 0.0, 6.0], [1.0, 6.0, 0.0]]
    """
    clouds = _clouds(clouds)
    first, second = np.triu_indices(len(clouds), 1)
    matrix = np.zeros((len(clouds), len(clouds)))
    matrix[first, second] = matrix[second, first] = emd_pairs(clouds, first, second, threads)
    return matrix


def transport_plan(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The optimal flow from each particle of `a` to each of `b`, from POT."""
    import ot

    a, b = _clouds(a, ndim=2), _clouds(b, ndim=2)
    total_a, total_b = a[:, 0].sum(), b[:, 0].sum()
    if total_a == 0 or total_b == 0:
        return np.zeros((len(a), len(b)))
    total = max(total_a, total_b)
    supply, demand = np.append(a[:, 0], total - total_a), np.append(b[:, 0], total - total_b)
    cost = np.pad(_ground_distance(a, b), (0, 1))
    return total * ot.emd(supply / total, demand / total, cost, numItermax=10**9)[:-1, :-1]


def _ground_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.hypot(a[:, None, 1] - b[:, 1], a[:, None, 2] - b[:, 2])


def _solve_with_pot(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    def one(p: np.ndarray, q: np.ndarray) -> float:
        return (transport_plan(p, q) * _ground_distance(p, q)).sum() + abs(p[:, 0].sum() - q[:, 0].sum())

    return np.array([one(a[i], b[j]) for i, j in zip(first, second, strict=True)])


def _solve(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray, threads: int) -> np.ndarray:
    if threads < 1:
        raise JetlensError(f"The number of threads must be at least 1, not {threads}.")
    solver = solve_pairs if max(a.shape[1], b.shape[1]) <= MAX_PARTICLES else _solve_with_pot

    def task(start: int) -> np.ndarray:
        pairs = slice(start, start + _PAIRS_PER_TASK)
        return solver(a, b, first[pairs], second[pairs])

    starts = range(0, max(len(first), 1), _PAIRS_PER_TASK)
    if threads == 1:
        return np.concatenate([task(start) for start in starts])
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(task, starts)))


def _clouds(values: ArrayLike, ndim: int = 3) -> np.ndarray:
    clouds = np.require(as_padded(values, "A cloud"), np.float64, ["C", "W"])
    if clouds.ndim != ndim or clouds.shape[-1] != 3:
        expected = "(particles, 3)" if ndim == 2 else "(jets, particles, 3)"
        raise JetlensError(f"Expected shape {expected} of weight, eta, phi, got {clouds.shape}.")
    # The bound keeps squared distances finite.
    if not (np.abs(clouds) < 1e100).all():
        raise JetlensError("A cloud holds a value that is missing, not finite, or beyond 1e100.")
    if (clouds[..., 0] < 0).any():
        raise JetlensError("A cloud holds a negative weight. The columns are weight, eta, phi.")
    return clouds
