"""Applying fitted trees, each an invertible map of the unit cube, to get densities and to draw samples.

Points are held as (dimensions, n). A tree sorts an index of them node by node, so that each node is a
run of that index and every inner loop is a branch-free pass over one coordinate.
"""

import math
from typing import NamedTuple

import numpy as np

from jetlens.compiled import compiled

# Leaves are not stored: a child of -1 is one. A node comes before its children, and a child is given as an
# offset from its tree's root. The node spans (low, high] along `dim`; it is cut at `fraction` of that span
# and gives `mass` to the left side. `gain` is the log likelihood that it added in training.
NODE = np.dtype(
    [
        ("dim", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        ("low", np.float64),
        ("high", np.float64),
        ("fraction", np.float64),
        ("mass", np.float64),
        ("gain", np.float64),
    ],
    align=True,
)
_BLOCK = 4096


class Forest(NamedTuple):
    """Trees in the order in which they apply. Tree `k` is `nodes[offsets[k]:offsets[k + 1]]`."""

    nodes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, trees: list[np.ndarray]) -> "Forest":
        sizes = [len(tree) for tree in trees if len(tree)]
        return cls(np.concatenate([np.empty(0, NODE), *trees], dtype=NODE), np.cumsum([0, *sizes]))


@compiled()
def partition(column: np.ndarray, rows: np.ndarray, cut: float, spare: np.ndarray) -> int:
    """Put the rows with a value <= cut first, keeping their order, and return how many they are."""
    left, right = np.uint64(0), np.uint64(0)
    for row in rows:
        goes_left = np.uint64(column[row] <= cut)
        rows[left] = row
        spare[right] = row
        left += goes_left
        right += np.uint64(1) - goes_left
    for at in range(right):
        rows[left + np.uint64(at)] = spare[at]
    return int(np.int64(left))


@compiled(error_model="numpy")
def move(points: np.ndarray, rows: np.ndarray, n_left: int, node: np.void) -> None:
    """A node's local move: stretch each side about its outer edge until it has its share of the box."""
    column, low, high = points[node["dim"]], node["low"], node["high"]
    stretch = node["mass"] / node["fraction"]
    for row in rows[:n_left]:
        column[row] = low + stretch * (column[row] - low)
    stretch = (1 - node["mass"]) / (1 - node["fraction"])
    for row in rows[n_left:]:
        column[row] = high - stretch * (high - column[row])


@compiled(error_model="numpy")
def move_sorted(values: np.ndarray, n_left: int, node: np.void) -> None:
    """`move` for sorted values of one dimension, which need no index and stay sorted."""
    left, right, low, high = values[:n_left], values[n_left:], node["low"], node["high"]
    stretch = node["mass"] / node["fraction"]
    for at in range(len(left)):
        left[at] = low + stretch * (left[at] - low)
    stretch = (1 - node["mass"]) / (1 - node["fraction"])
    for at in range(len(right)):
        right[at] = high - stretch * (high - right[at])


@compiled(inline="always")
def cut_of(node: np.void) -> float:
    return node["low"] + node["fraction"] * (node["high"] - node["low"])


@compiled(error_model="numpy")
def forward(points: np.ndarray, nodes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Move (dimensions, n) points through every tree, in place, and return their log density."""
    log_density = np.zeros(points.shape[1])
    factors = _log_factors(nodes)
    visits = np.empty((len(nodes), 4), np.int64)  # node, start, middle, stop
    paths = np.empty(len(nodes))
    spare = np.empty(_BLOCK, np.uint32)
    for first in range(0, points.shape[1], _BLOCK):
        rows = np.arange(first, min(first + _BLOCK, points.shape[1])).astype(np.uint32)
        for root in offsets[:-1]:
            visits[0, 0], visits[0, 1], visits[0, 3], paths[0] = root, 0, len(rows), 0.0
            visit, queued = 0, 1
            while visit < queued:
                index, start, stop = visits[visit, 0], visits[visit, 1], visits[visit, 3]
                node = nodes[index]
                middle = start + partition(points[node["dim"]], rows[start:stop], cut_of(node), spare)
                visits[visit, 2] = middle
                for side in range(2):
                    child = node["right"] if side else node["left"]
                    begin, end = (middle, stop) if side else (start, middle)
                    path = paths[visit] + factors[index, side]
                    if child < 0:
                        for row in rows[begin:end]:
                            log_density[row] += path
                    elif end > begin:
                        visits[queued, 0], visits[queued, 1], visits[queued, 3] = root + child, begin, end
                        paths[queued] = path
                        queued += 1
                visit += 1
            # Children move first: a point must stay inside a child until the parent moves it.
            for visit in range(queued - 1, -1, -1):
                start, middle, stop = visits[visit, 1], visits[visit, 2], visits[visit, 3]
                move(points, rows[start:stop], middle - start, nodes[visits[visit, 0]])
    return log_density


@compiled(error_model="numpy")
def forward_sorted(values: np.ndarray, nodes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`forward` for sorted values of one dimension."""
    steps = np.zeros(len(values) + 1)
    factors = _log_factors(nodes)
    runs = np.empty((len(nodes), 3), np.int64)
    for tree in range(len(offsets) - 1):
        root = offsets[tree]
        runs[root, 0], runs[root, 2] = 0, len(values)
        for index in range(root, offsets[tree + 1]):
            node, start, stop = nodes[index], runs[index, 0], runs[index, 2]
            middle = runs[index, 1] = start + count_up_to(values[start:stop], cut_of(node))
            steps[start] += factors[index, 0]
            steps[middle] += factors[index, 1] - factors[index, 0]
            steps[stop] -= factors[index, 1]
            if node["left"] >= 0:
                runs[root + node["left"], 0], runs[root + node["left"], 2] = start, middle
            if node["right"] >= 0:
                runs[root + node["right"], 0], runs[root + node["right"], 2] = middle, stop
        for index in range(offsets[tree + 1] - 1, root - 1, -1):
            move_sorted(
                values[runs[index, 0] : runs[index, 2]], runs[index, 1] - runs[index, 0], nodes[index]
            )
    return np.cumsum(steps[:-1])


@compiled()
def count_up_to(values: np.ndarray, limit: float) -> int:
    return int(np.searchsorted(values, limit, side="right"))


@compiled(error_model="numpy")
def backward(points: np.ndarray, nodes: np.ndarray, offsets: np.ndarray) -> None:
    """Undo `forward` in place: the last tree first, each from its root down."""
    for root in offsets[:-1][::-1]:
        for row in range(points.shape[1]):
            child = 0
            while child >= 0:
                node = nodes[root + child]
                low, high, value = node["low"], node["high"], points[node["dim"], row]
                if value <= low + node["mass"] * (high - low):
                    value = low + node["fraction"] / node["mass"] * (value - low)
                    child = node["left"]
                else:
                    value = high - (1 - node["fraction"]) / (1 - node["mass"]) * (high - value)
                    child = node["right"]
                points[node["dim"], row] = value


@compiled(error_model="numpy")
def _log_factors(nodes: np.ndarray) -> np.ndarray:
    factors = np.empty((len(nodes), 2))
    for index, node in enumerate(nodes):
        factors[index, 0] = math.log(node["mass"] / node["fraction"])
        factors[index, 1] = math.log((1 - node["mass"]) / (1 - node["fraction"]))
    return factors
