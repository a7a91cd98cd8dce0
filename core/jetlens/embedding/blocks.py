"""The pairs of jets that a map is trained on.

They come in blocks, because one pass of the network over 64 jets gives the distances of 2,016 pairs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

PairMetric = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The true distances between two arrays of row numbers."""


@dataclass(frozen=True)
class Blocks:
    rows: np.ndarray  # (blocks, size)
    distances: np.ndarray  # (blocks, pairs), in the order of np.triu_indices


def draw_blocks(
    pools: Sequence[np.ndarray],
    count: int,
    size: int,
    metric: PairMetric,
    random: np.random.Generator,
    on_block: Callable[[], None] = lambda: None,
) -> Blocks:
    """`count` random blocks, from each pool of rows in turn. A pool too small for a block is left out."""
    size = min(size, max(map(len, pools)))
    dealt = [_deal(rows, count, size, random) for rows in pools if len(rows) >= size]
    chosen = np.stack(dealt, axis=1).reshape(-1, size)[:count]
    first, second = np.triu_indices(size, 1)
    distances = np.empty((count, len(first)), np.float32)
    for number, block in enumerate(chosen):
        distances[number] = metric(block[first], block[second])
        on_block()
    return Blocks(chosen, distances)


def _deal(rows: np.ndarray, count: int, size: int, random: np.random.Generator) -> np.ndarray:
    """`count` blocks of distinct `rows`, which use every row about equally often."""
    per_pass = len(rows) // size
    passes = [random.permutation(rows)[: per_pass * size] for _ in range(-(-count // per_pass))]
    return np.concatenate(passes).reshape(-1, size)[:count]
