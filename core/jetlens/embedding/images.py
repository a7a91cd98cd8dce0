"""The distance between two images of handwritten digits, which takes the place of the EMD for them.

It is the 2-Wasserstein distance between 28 x 28 images, in pixels (section 4.1 of arXiv:2208.05484).
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from jetlens.jets.container import Jets

SIDE = 28
PIXEL = 1 / 16  # as an angle: a whole image fits within one turn of phi, and float32 holds it exactly

_CENTRE = (SIDE - 1) / 2
_ROW, _COLUMN = np.divmod(np.arange(SIDE * SIDE), SIDE)
POSITIONS = np.column_stack([_COLUMN - _CENTRE, _CENTRE - _ROW])
"""x and y of each pixel of a flattened image, whose first row is its top."""


def to_jets(images: np.ndarray) -> Jets:
    """Lit pixels as constituents, which is how an atlas stores an image."""
    flat = images.reshape(len(images), -1)
    lit = flat > 0
    particles = np.column_stack([flat[lit], POSITIONS[np.nonzero(lit)[1]] * PIXEL])
    return Jets.from_flat(particles, lit.sum(axis=1))


def from_jets(jets: Jets) -> np.ndarray:
    ink, x, y = jets.particles[:, :3].T
    row, column = (np.rint(_CENTRE + value / PIXEL).astype(int).clip(0, SIDE - 1) for value in (-y, x))
    images = np.zeros((len(jets), SIDE, SIDE), np.float32)
    images[np.repeat(np.arange(len(jets)), jets.counts), row, column] = ink
    return images


def to_cloud(image: np.ndarray) -> np.ndarray:
    """(lit pixels, 3) share of the ink, x and y, in the order of `transport_plan`."""
    lit, share = _ink(image)
    return np.column_stack([share, POSITIONS[lit]])


def transport_plan(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The optimal flow from each lit pixel of `a` to each of `b`, for a cost of distance squared."""
    return _solve(a, b)[0]


def wasserstein_pairs(
    images: np.ndarray, first: np.ndarray, second: np.ndarray, threads: int = 1
) -> np.ndarray:
    """The exact distance between `images[first]` and `images[second]`, each scaled to a unit of ink.

    >>> dots = np.zeros((2, 28, 28))
    >>> dots[0, 0, 0], dots[1, 3, 4] = 1, 0.5
    >>> wasserstein_pairs(dots, np.array([0]), np.array([1])).tolist()
    [5.0]
    """
    first, second = np.broadcast_arrays(first, second)

    def one(i: int, j: int) -> float:
        plan, cost = _solve(images[i], images[j])
        return np.sqrt((plan * cost).sum())

    with ThreadPoolExecutor(threads) as pool:
        return np.reshape(list(pool.map(one, first.flat, second.flat)), first.shape)


def sliced(images: np.ndarray, directions: int = 8, levels: int = 12) -> np.ndarray:
    """Quantiles of the ink along several directions. Their distance is the cheap, sliced, Wasserstein one."""
    ink = images.reshape(len(images), -1)
    quantiles = []
    for angle in np.arange(directions) * np.pi / directions:
        along = POSITIONS @ [np.cos(angle), np.sin(angle)]
        order = np.argsort(along)
        below = np.cumsum(ink[:, order], axis=1)
        for level in (np.arange(levels) + 0.5) / levels:
            quantiles.append(along[order][np.argmax(below >= level * below[:, -1:], axis=1)])
    return np.column_stack(quantiles)


def _ink(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lit = np.flatnonzero(image)
    ink = image.ravel()[lit].astype(float)
    return lit, ink / ink.sum()


def _solve(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import ot

    (lit_a, supply), (lit_b, demand) = _ink(a), _ink(b)
    cost = _squared_distances()[lit_a].take(lit_b, axis=1)
    return ot.emd(supply, demand, cost, numItermax=10**8, center_dual=False, check_marginals=False), cost


@cache
def _squared_distances() -> np.ndarray:
    return np.square(POSITIONS[:, None] - POSITIONS).sum(axis=-1)
