"""A jet's nearest neighbours by the exact EMD, without solving it for every jet.

A network that embeds jets in 16 dimensions proposes thousands of candidates. So many are needed because it is
least accurate for the nearest pairs: one true neighbour in 25 is not among its first 500. Cheap one-
dimensional EMDs then sieve the candidates, and only the best are solved exactly.
"""

import numpy as np

from jetlens.compiled import compiled
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.geometry import Euclidean
from jetlens.embedding.images import sliced
from jetlens.errors import JetlensError
from jetlens.measures.distances.metric import ImageMetric, Metric, chunks, kept, metric_of
from jetlens.store.store import Store

EMBEDDER = "euclidean16"
MIN_DIM = 8
# Per neighbour asked for: the jets that are sieved, in memory or from disk, and those that are solved.
SIEVED, SIEVED_FROM_DISK, SOLVED, SOLVED_IMAGES = 400, 100, 15, 6
_DIRECTIONS, _BINS, _REACH = 4, 32, 3.0


def neighbours(store: Store, row: int, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the `k` jets nearest to one, and their exact EMDs, nearest first.

    A small atlas is searched whole. In a large one a true neighbour is now and then not among the
    candidates. The first call indexes the atlas, which is far quicker if it stores "euclidean16".
    """
    if not isinstance(k, int | np.integer) or k < 1:
        raise JetlensError(f"The number of neighbours must be a whole number from 1, not {k!r}.")
    if np.ndim(row) != 0:
        raise JetlensError("Neighbours are found for one row at a time. Pass one row number.")
    row, metric = int(store.row_numbers(row)[0]), metric_of(store)
    at_least = max(k, 10)
    if isinstance(metric, ImageMetric):
        pool = solved = at_least * SOLVED_IMAGES
    else:
        pool, solved = at_least * (SIEVED if metric.held else SIEVED_FROM_DISK), at_least * SOLVED
    if len(store) <= pool + 1:
        candidates, solved = np.arange(len(store)), len(store)
    else:
        squared = _squared_distances(kept(store, "coordinates", lambda: _coordinates(metric)), row)
        candidates = np.sort(np.argpartition(squared, pool)[: pool + 1])
    candidates = np.append(row, candidates[candidates != row])
    inputs = metric.inputs(candidates)
    if len(candidates) > solved + 2:
        best = np.append(0, 1 + np.sort(np.argpartition(_sliced_to_first(inputs)[1:], solved)[:solved]))
        candidates, inputs = candidates[best], inputs[best]
    others = np.arange(1, len(inputs))
    distances = metric.pairs(inputs, np.zeros_like(others), others)
    nearest = np.argsort(distances, kind="stable")[:k]
    return candidates[others[nearest]], distances[nearest]


def stored_embedding(store: Store) -> str | None:
    """The embedding whose stored coordinates can give the candidates, if there is one."""
    for name, info in store.embeddings.items():
        fits = info.dim >= MIN_DIM and info.model and isinstance(info.geometry, Euclidean)
        if fits and metric_of(store, name) == metric_of(store):
            return name
    return None


def _coordinates(metric: Metric) -> np.ndarray:
    """(dim, rows), so that a search runs along memory."""
    store = metric.store
    name = stored_embedding(store)
    if name:
        return np.array([store.column(axis).astype(np.float32) for axis in store.embeddings[name].columns])
    place = sliced if isinstance(metric, ImageMetric) else Embedder.load(EMBEDDER).embed_clouds
    parts = [place(metric.inputs(rows)).T.astype(np.float32, order="C") for rows in chunks(store)]
    return np.concatenate(parts, axis=1)


@compiled()
def _squared_distances(coordinates: np.ndarray, row: int) -> np.ndarray:
    squared = np.zeros(coordinates.shape[1], np.float32)
    for axis in range(len(coordinates)):
        values = coordinates[axis]
        here = values[row]
        for other in range(len(values)):
            squared[other] += (values[other] - here) ** 2
    return squared


@compiled(fastmath=True)
def _sliced_to_first(clouds: np.ndarray) -> np.ndarray:
    """The sum over directions of the EMD between projections, which is the area between their running sums.

    Each particle is shared between two nodes of a grid sized to the first cloud, so nothing is sorted.
    """
    reach = _REACH * (clouds[0, :, 0] * np.hypot(clouds[0, :, 1], clouds[0, :, 2])).sum() + 1e-9
    angles = (np.arange(_DIRECTIONS) + 0.5) * np.pi / _DIRECTIONS
    along_x, along_y = np.cos(angles) * _BINS / (2 * reach), np.sin(angles) * _BINS / (2 * reach)
    # After the nodes come how far weight lies beyond the grid's lower end, and its upper one.
    first = np.zeros((_BINS + 4, _DIRECTIONS))
    grid, running, total = np.empty_like(first), np.empty(_DIRECTIONS), np.empty(len(clouds))
    for cloud in range(len(clouds)):
        for node in range(_BINS + 4):
            for line in range(_DIRECTIONS):
                grid[node, line] = -first[node, line]
        for particle in range(clouds.shape[1]):
            weight, x, y = clouds[cloud, particle, 0], clouds[cloud, particle, 1], clouds[cloud, particle, 2]
            for line in range(_DIRECTIONS):
                place = x * along_x[line] + y * along_y[line] + _BINS / 2
                within = min(max(place, 0.0), _BINS)
                below = int(within)
                grid[below, line] += weight * (below + 1 - within)
                grid[below + 1, line] += weight * (within - below)
                grid[_BINS + 2 + (place > 0), line] += weight * abs(place - within)
        if cloud == 0:
            first[:] = grid
        area = 0.0
        for line in range(_DIRECTIONS):
            running[line] = 0.0
            area += abs(grid[_BINS + 2, line]) + abs(grid[_BINS + 3, line])
        for node in range(_BINS):
            for line in range(_DIRECTIONS):
                running[line] += grid[node, line]
                area += abs(running[line])
        total[cloud] = area if cloud else 0.0
    return total
