"""Putting values on a normal scale, so that their units and their tails do not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from jetlens.compiled import loop

_NODES = 400
_LARGEST = 1e300
_BLOCK = 256
# Past the sample's ends, the scale takes its unit from this many of the outermost nodes.
_OUTERMOST = 20


@dataclass(frozen=True, eq=False)
class NormalScale:
    """A rising function that makes a sample normal.

    It is linear in rank between its `nodes`, which are values of the sample. The jets that are tied on a node
    have the ranks from `first` to `last`, as shares of the whole.
    """

    nodes: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, weights: np.ndarray | None = None, spread_ties: bool = False) -> Self:
        """Unless `spread_ties` is set, tied jets all get their middle rank."""
        values = _tamed(sample)
        reach = -ndtri(0.5 / len(values))
        places = (ndtr(np.linspace(-reach, reach, _NODES)) * len(values)).astype(np.intp)
        nodes = np.unique(np.sort(values)[places])
        if len(nodes) == 1:
            nodes = np.append(nodes, nodes + 1 + np.abs(nodes))
        steps = steps_along(nodes, values)
        # Even slots hold the jets on a node, and odd slots those between two.
        slots = (np.floor(steps) + np.ceil(steps)).astype(np.intp)
        jets = np.bincount(slots, minlength=2 * len(nodes) - 1)
        held = jets if weights is None else _rising(slots, weights, len(jets))
        through, on_node = np.cumsum(held)[::2], held[::2]
        half_a_jet = on_node / (2 * jets[::2].clip(1) if spread_ties else 2)
        ranks = np.array([through - on_node + half_a_jet, through - half_a_jet]) / held.sum()
        return cls(nodes, *ranks.clip(1e-12, 1 - 1e-9))

    def ranks(self, values: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
        """As shares of the sample. Uniform `draws`, one for each value, put ties in random order."""
        ranks = steps_along(self.nodes, _tamed(values))
        _into_ranks(ranks, self.first, self.last, np.empty(0) if draws is None else draws)
        return ranks

    def __call__(self, values: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
        values, normal = _tamed(values), ndtri(self.ranks(values, draws))
        # Past the sample's ends the scale goes on ever more slowly, so that no order is lost.
        inward = min(_OUTERMOST, len(self.nodes) - 1)
        ends = (1, self.nodes[-1], self.nodes[-1 - inward]), (-1, self.nodes[0], self.nodes[inward])
        for sign, end, inner in ends:
            past = np.flatnonzero(values > end if sign > 0 else values < end)
            unit = abs(end - inner)
            normal[past] += sign * (np.log(np.abs(values[past] - end) + unit) - np.log(unit))
        return normal


def _tamed(values: np.ndarray) -> np.ndarray:
    """Finite, and so that their differences are too."""
    return np.asarray(values, float).clip(-_LARGEST, _LARGEST)


def _rising(slots: np.ndarray, weights: np.ndarray, n_slots: int) -> np.ndarray:
    """The weight in each slot. Negative weights are evened out, since ranks may neither fall nor stall."""
    held = np.bincount(slots, weights, n_slots)
    if weights.min() >= 0:
        return held
    above = np.maximum.accumulate(np.cumsum(held[::-1]).clip(0, held.sum()))
    return np.diff(above, prepend=0)[::-1] + 1e-3 * np.bincount(slots, np.abs(weights), n_slots)


def steps_along(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place among rising nodes: 2.5 is midway from node 2 to node 3. The ends are extended."""
    steps = np.empty(len(values))
    _search(nodes, np.require(values, float, ["C", "W"]), np.empty(_BLOCK, np.uint32), steps)
    return steps


@loop()
def _search(nodes: np.ndarray, values: np.ndarray, lows: np.ndarray, steps: np.ndarray) -> None:
    # A block of binary searches goes in step, so that the processor need not wait for any one of them.
    for start in range(0, len(values), _BLOCK):
        block, span = values[start : start + _BLOCK], len(nodes) - 1
        for i in range(len(block)):
            lows[i] = 0
        while span > 1:
            half = np.uint32(span // 2)
            for i in range(len(block)):
                lows[i] += half * np.uint32(nodes[lows[i] + half] <= block[i])
            span -= span // 2
        for i in range(len(block)):
            low = np.int64(lows[i])
            steps[start + i] = low + (block[i] - nodes[low]) / (nodes[low + 1] - nodes[low])


@loop()
def _into_ranks(steps: np.ndarray, first: np.ndarray, last: np.ndarray, draws: np.ndarray) -> None:
    end = len(first) - 1
    for i in range(len(steps)):
        step = steps[i]
        if not 0 <= step <= end:
            steps[i] = first[0] if step < 0 else last[end]
            continue
        node = int(step)
        if step == node:
            steps[i] = first[node] + (draws[i] if len(draws) else 0.5) * (last[node] - first[node])
        else:
            steps[i] = last[node] + (step - node) * (first[node + 1] - last[node])
