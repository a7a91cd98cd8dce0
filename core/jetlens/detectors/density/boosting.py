"""Growing the density's trees in turn, each fitted to the points as the earlier trees have moved them."""

import math
from typing import NamedTuple

import numpy as np

from jetlens.compiled import compiled
from jetlens.detectors.density.cuts import draw_cut, evidence_table, shrinkage
from jetlens.detectors.density.trees import (
    NODE,
    Forest,
    count_up_to,
    cut_of,
    forward,
    move,
    move_sorted,
    partition,
)

# The smaller child is grown first, so no more than log2(n) nodes ever wait.
_WAITING = 40


class Growth(NamedTuple):
    max_depth: int
    learning_rate: float
    gamma: float
    grid: int
    min_samples: int
    split_prior: float


def boost(points: np.ndarray, n_trees: int, growth: Growth, rng: np.random.Generator) -> Forest:
    """Fit trees to (dimensions, n) points of the unit cube, which become the last residuals.

    Points of one dimension must be sorted.
    """
    dimensions, count = points.shape
    table = evidence_table(growth.grid)
    everyone = np.arange(count, dtype=np.uint32)
    rows, spare = everyone.copy(), everyone.copy()
    counts = np.empty((_WAITING, dimensions, growth.grid), np.int32)
    root_counts = np.empty_like(counts[0])
    trees = []
    moved = np.arange(dimensions)
    for _ in range(n_trees):
        # Most late trees stop at the root, and then nothing needs counting again.
        if len(moved):
            rows[:] = everyone
        for j in moved:
            _count(points[j], rows, 0.0, 1.0, dimensions == 1, root_counts[j])
        counts[0] = root_counts
        trees.append(_grow(points, rows, spare, counts, table, growth, rng))
        moved = np.unique(trees[-1]["dim"])
    return Forest.of(trees)


def boost_resampled(points: np.ndarray, n_trees: int, growth: Growth, rng: np.random.Generator) -> Forest:
    """`boost`, with each tree fitted to its own bootstrap resample of the points."""
    count, trees = points.shape[1], []
    for _ in range(n_trees):
        rows = np.repeat(np.arange(count), np.bincount(rng.integers(count, size=count), minlength=count))
        tree = boost(points.take(rows, axis=1), 1, growth, rng)
        forward(points, *tree)
        trees.append(tree.nodes)
    return Forest.of(trees)


@compiled(error_model="numpy")
def _count(
    column: np.ndarray, rows: np.ndarray, low: float, high: float, is_sorted: bool, counts: np.ndarray
) -> None:
    """Histogram a node's rows on the grid of its own interval."""
    grid = len(counts)
    if is_sorted and len(rows) > 16 * grid:
        values, below = column[rows[0] : rows[-1] + 1], 0
        for step in range(grid - 1):
            counts[step] = count_up_to(values[below:], low + (step + 1) / grid * (high - low))
            below += counts[step]
        counts[grid - 1] = len(values) - below
        return
    counts[:] = 0
    scale = grid / (high - low)
    for row in rows:
        counts[np.uint32(min(max(int((column[row] - low) * scale), 0), grid - 1))] += 1


@compiled(error_model="numpy")
def _grow(
    points: np.ndarray,
    rows: np.ndarray,
    spare: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    growth: Growth,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw one tree from the top down, given the root's histograms in `counts[0]`, and move the points."""
    dimensions = len(points)
    is_sorted = dimensions == 1
    nodes = np.empty(64, NODE)
    runs = [(0, 0, 0)][:0]  # empty, but of a type that numba knows
    odds = np.empty((dimensions, growth.grid - 1))
    boxes = np.empty((_WAITING, dimensions, 2))
    boxes[0, :, 0], boxes[0, :, 1] = 0.0, 1.0
    waiting = [(0, len(rows), 0, -1, 0, 0.0)]
    while waiting:
        start, stop, depth, parent, side, log2_volume = waiting.pop()
        slot, total = len(waiting), stop - start
        if total < growth.min_samples or depth > growth.max_depth:
            continue
        dim, fraction = draw_cut(counts[slot], total, boxes[slot], table, growth.split_prior, rng, odds)
        if dim < 0:
            continue

        index = len(runs)
        if index == len(nodes):
            nodes = np.concatenate((nodes, nodes))
        if parent >= 0 and side == 0:
            nodes[parent]["left"] = index
        elif parent >= 0:
            nodes[parent]["right"] = index
        node = nodes[index]
        node["dim"], node["left"], node["right"], node["fraction"] = dim, -1, -1, fraction
        node["low"], node["high"] = boxes[slot, dim, 0], boxes[slot, dim, 1]
        cut = cut_of(node)
        if is_sorted:
            n_left = count_up_to(points[0, start:stop], cut)
        else:
            n_left = partition(points[dim], rows[start:stop], cut, spare)
        rate = shrinkage(log2_volume, growth.learning_rate, growth.gamma)
        mass = node["mass"] = (1 - rate) * fraction + rate * n_left / total
        node["gain"] = n_left * math.log(mass / fraction)
        node["gain"] += (total - n_left) * math.log((1 - mass) / (1 - fraction))
        middle = start + n_left
        runs.append((start, middle, stop))

        left = (start, middle, depth + 1, index, 0, log2_volume + math.log2(fraction))
        right = (middle, stop, depth + 1, index, 1, log2_volume + math.log2(1 - fraction))
        larger, smaller = (left, right) if 2 * n_left > total else (right, left)
        waiting.append(larger)
        waiting.append(smaller)
        for j in range(dimensions):
            boxes[slot + 1, j, 0], boxes[slot + 1, j, 1] = boxes[slot, j, 0], boxes[slot, j, 1]
        boxes[slot, dim, 1 - larger[4]] = boxes[slot + 1, dim, 1 - smaller[4]] = cut
        # Only the cut dimension has a new grid. In the others, the larger child is what the smaller leaves.
        for j in range(dimensions):
            low, high = boxes[slot + 1, j, 0], boxes[slot + 1, j, 1]
            _count(points[j], rows[smaller[0] : smaller[1]], low, high, is_sorted, counts[slot + 1, j])
            for step in range(growth.grid):
                counts[slot, j, step] -= counts[slot + 1, j, step]
        low, high = boxes[slot, dim, 0], boxes[slot, dim, 1]
        _count(points[dim], rows[larger[0] : larger[1]], low, high, is_sorted, counts[slot, dim])

    for index in range(len(runs) - 1, -1, -1):
        start, middle, stop = runs[index]
        if is_sorted:
            move_sorted(points[0, start:stop], middle - start, nodes[index])
        else:
            move(points, rows[start:stop], middle - start, nodes[index])
    return nodes[: len(runs)].copy()
