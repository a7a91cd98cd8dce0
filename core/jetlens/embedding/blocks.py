"""Training pairs, in blocks: one forward pass over 64 jets gives 2,016 distances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PairMetric = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The true distances between two arrays of row numbers."""


@dataclass(frozen=True)
class Blocks:
    rows: np.ndarray  # (blocks, size)
    distances: np.ndarray  # (blocks, pairs), in the order of np.triu_indices


def draw_blocks(
    rows: np.ndarray,
    count: int,
    size: int,
    metric: PairMetric,
    random: np.random.Generator,
    on_block: Callable[[], None] = lambda: None,
) -> Blocks:
    """`count` random blocks of distinct `rows`, which use every row about equally often."""
    size = min(size, len(rows))
    per_pass = len(rows) // size
    passes = [random.permutation(rows)[: per_pass * size] for _ in range(-(-count // per_pass))]
    chosen = np.concatenate(passes).reshape(-1, size)[:count]
    first, second = np.triu_indices(size, 1)
    distances = np.empty((count, len(first)), np.float32)
    for number, block in enumerate(chosen):
        distances[number] = metric(block[first], block[second])
        on_block()
    return Blocks(chosen, distances)
