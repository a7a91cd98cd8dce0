"""Grids of knots over the variables that a score is made flat in, and smooth functions on them.

A function is linear between the knots, so it has no bin edges. Jets are summed onto the knots in one pass,
and every fit then works on those sums, whatever the number of jets.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from jetlens.compiled import compiled, loop, step
from jetlens.evaluation.scales import NormalScale, steps_along

# The outermost knots leave this many background jets beyond them.
_BEYOND = 10
# Knots are even in the quantiles of a normal distribution that is this much wider than the jets' own.
_WIDER = 1.6
_MOST_JOINT_KNOTS, _MOST_FINE_KNOTS = 625, 96
# This many jets are enough to see a diagonal.
_GLANCE = 4000
# The chi-squared from which a gap is taken to be real.
_SURE = 9.0


@dataclass(frozen=True, eq=False)
class Grid:
    """Some jets on a grid that has `side` knots along each axis. `steps`, (jets, axes), are their places."""

    steps: np.ndarray
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.side,) * self.steps.shape[1]

    def __getitem__(self, rows: np.ndarray | slice) -> "Grid":
        return Grid(self.steps[rows], self.side)

    def corners(self, extend: bool) -> tuple[np.ndarray, np.ndarray]:
        """The knots around each jet and its share in each. Past the grid, hold its edge or `extend` it."""
        return _all_corners(self.steps, self.side, extend)

    def sums(self, amounts: np.ndarray, slots: np.ndarray, n_slots: int, extend: bool = False) -> np.ndarray:
        """Add up `amounts`, (k, jets), by each jet's slot and around each knot, as (k, slots, *shape)."""
        sums = np.zeros((n_slots, self.side ** len(self.shape), len(amounts)))
        if len(self.shape) <= 2:
            _add_in_plane(sums, self.steps, self.side, slots.astype(np.int32, copy=False), amounts, extend)
        else:
            _add(sums, self.steps, self.side, slots.astype(np.int32, copy=False), amounts, extend)
        return np.moveaxis(sums, -1, 0).reshape(len(amounts), n_slots, *self.shape)

    def read(self, table: np.ndarray, slots: np.ndarray, extend: bool = False) -> np.ndarray:
        """Each jet's value in a table, (slots, *shape). Between two slots it is interpolated."""
        values = np.ascontiguousarray(table, float).reshape(-1, self.side ** len(self.shape))
        if len(self.shape) > 2:
            return _read(values, self.steps, self.side, slots.astype(float, copy=False), extend)
        found = np.empty(len(self.steps))
        _read_in_plane(values, self.steps, self.side, slots.astype(float, copy=False), extend, found)
        return found

    @cached_property
    def past_the_edge(self) -> np.ndarray:
        """The rows of the jets that lie outside."""
        outside = np.flatnonzero((self.steps < 0) | (self.steps > self.side - 1))
        return outside // len(self.shape)


@dataclass(frozen=True, eq=False)
class Axes:
    """How jets are put on grids: a coarse one in all the variables together, and a fine one in each alone.

    If one variable rises with another, as the groomed mass does with the plain mass, the jets crowd along a
    diagonal. The joint grid then takes their ratio as an axis. `ratio` names the two, if there are such.
    """

    ratio: tuple[int, int] | None
    scales: list[NormalScale]
    knots: list[list[np.ndarray]]

    @classmethod
    def fit(cls, variables: np.ndarray) -> Self:
        """For background jets with these variables, (jets, variables). More jets get more knots."""
        n, dimensions = variables.shape
        ratio = _diagonal(variables[:: max(1, n // _GLANCE)])
        scales = [NormalScale.fit(column) for column in _columns(variables, ratio)]
        joint = np.clip(n ** (1 / (dimensions + 2)), 3, min(20, _MOST_JOINT_KNOTS ** (1 / dimensions) + 0.01))
        fine = np.clip(1.5 * n ** (1 / 3), 4, _MOST_FINE_KNOTS)
        knots = []
        for axes in _axes_of_grids(dimensions, ratio):
            knots.append([_knots(scales[axis], n, int(joint if len(axes) > 1 else fine)) for axis in axes])
        return cls(ratio, scales, knots)

    def grids(self, variables: np.ndarray) -> list[Grid]:
        """These jets on each grid. The first grid spans all the variables."""
        columns = _columns(variables, self.ratio)
        normal = [scale(column) for scale, column in zip(self.scales, columns, strict=True)]
        grids = []
        for axes, knots in zip(_axes_of_grids(variables.shape[1], self.ratio), self.knots, strict=True):
            steps = np.empty((len(variables), len(axes)), np.float32)
            for place, axis in enumerate(axes):
                steps[:, place] = steps_along(knots[place], normal[axis])
            grids.append(Grid(steps, len(knots[0])))
        return grids


def _columns(variables: np.ndarray, ratio: tuple[int, int] | None) -> list[np.ndarray]:
    """The variables, and last the ratio. It is given as an angle, which zeros do not upset."""
    columns = list(variables.T)
    return columns if ratio is None else [*columns, np.arctan2(columns[ratio[0]], columns[ratio[1]])]


def _axes_of_grids(dimensions: int, ratio: tuple[int, int] | None) -> list[list[int]]:
    """For each grid, which of the `_columns` it spans."""
    alone = [[axis] for axis in range(dimensions)]
    joint = [dimensions if ratio and axis == ratio[0] else axis for axis in range(dimensions)]
    return [joint, *alone] if dimensions > 1 else alone


def _diagonal(variables: np.ndarray) -> tuple[int, int] | None:
    """The two variables whose ratio follows the second far less than the first does, if there are such."""
    gains = {}
    for top, bottom in itertools.permutations(range(variables.shape[1]), 2):
        angle = np.arctan2(variables[:, top], variables[:, bottom])
        ranks = pd.DataFrame(np.column_stack([variables[:, [bottom, top]], angle])).rank(pct=True).to_numpy()
        plain, as_ratio = np.abs(12 * np.cov(ranks.T)[0, 1:])
        if plain - as_ratio > 0.1:
            gains[top, bottom] = plain - as_ratio
    return max(gains, key=gains.__getitem__, default=None)


def _knots(scale: NormalScale, n: int, side: int) -> np.ndarray:
    """Their places on the normal scale."""
    outermost = min(_BEYOND / n, 0.05)
    ends = ndtri([max(scale.first[0], outermost), min(scale.last[-1], 1 - outermost)])
    low, high = ndtr(np.array([ends[0], max(ends[1], ends[0] + 0.1)]) / _WIDER)
    return _WIDER * ndtri(np.linspace(low, high, side))


def smooth_ratio(
    observed: np.ndarray, expected: np.ndarray, squared: np.ndarray, doubt: float, across: float = 0
) -> np.ndarray:
    """`observed / expected` at every knot, in as much detail as the jets there can support.

    All are sums of weights, (tables, rows, *shape), and `squared` is `expected` with each weight squared. The
    ratio starts at 1 and is corrected in ever smaller windows. Each window holds `doubt` imaginary jets that
    need no correction, so one with few real jets keeps what the larger windows found. A window also reaches
    `across` rows.
    """
    widths, ratio = _widths(observed.shape[-1]), np.ones(observed.shape)
    windows = [(width, across) for width in widths]
    windows += [(width, across / 4) for width in widths] if across else []
    for width, rows in windows:
        seen, due, weight, squares = _windowed(
            np.stack([observed, ratio * expected, expected, squared]), width, rows
        ).clip(0)
        one_jet = (squares + 1e-150) / (weight + 1e-75)
        # A gap that chance cannot explain needs less doubt.
        chi2 = (seen - due) ** 2 / (one_jet * (np.maximum(seen, due) + one_jet))
        imaginary = one_jet * np.maximum(doubt / (1 + (chi2 / _SURE) ** 2), min(doubt, 1))
        ratio *= (seen + imaginary) / (due + imaginary)
    return ratio


def influence(
    stakes: np.ndarray, expected: np.ndarray, observed: np.ndarray, squared: np.ndarray, doubt: float
) -> np.ndarray:
    """How much a unit of weight at each knot moves the sum of `stakes` times a ratio like `smooth_ratio`'s.

    The arrays and `doubt` are as there, but `squared` is of the observed jets. The stake at a knot is shared
    among the jets of the smallest window as far as they outnumber the doubt, and the rest goes on to ever
    larger windows. So a stake in an all but empty corner does not fall on the one jet that lies there.
    """
    left, found = stakes, np.zeros(stakes.shape)
    for width in reversed(_widths(stakes.shape[-1])):
        due, seen, squares = _windowed(np.stack([expected, observed, squared]), width, 0)
        one_jet = (squares + 1e-9 * squared.sum()) / (seen + 1e-9 * observed.sum())
        share = left / (due + doubt * one_jet)
        found += _windowed(share[None], width, 0)[0]
        left = left - share * due
    return found + left.sum() / expected.sum()


def _widths(side: int) -> list[float]:
    """Of the windows, from the widest down to a single knot."""
    return [*(side / 2**halvings for halvings in range(2, 8) if side / 2**halvings > 0.6), 0]


def _windowed(sums: np.ndarray, width: float, rows: float) -> np.ndarray:
    """Sums in Gaussian windows, of (k, tables, rows, *shape)."""
    for axis, reach in enumerate([rows] + [width] * (sums.ndim - 3), start=2):
        if reach:
            window, shape = _window(sums.shape[axis], reach), sums.shape
            if axis == sums.ndim - 1:
                sums = (sums.reshape(-1, len(window)) @ window).reshape(shape)
            else:
                sums = (window @ sums.reshape(math.prod(shape[:axis]), len(window), -1)).reshape(shape)
    return sums


@lru_cache(maxsize=64)
def _window(length: int, reach: float) -> np.ndarray:
    places = np.arange(length)
    window = np.exp(-0.5 * ((places[:, None] - places) / reach) ** 2)
    return window * (window > 1e-200)  # products with the rest would be denormal, and very slow


@step(forceinline=True)
def _cell(place: float, side: int, extend: bool) -> tuple[int, float]:
    """The knot below a place on one axis, and how far that lies on the way to the next."""
    inside = place if place > 0 else 0.0
    inside = inside if inside < side - 1.0 else side - 1.0
    cell = int(inside if inside < side - 2.0 else side - 2.0)
    return cell, (place if extend else inside) - cell


@loop()
def _add_in_plane(
    sums: np.ndarray, steps: np.ndarray, side: int, slots: np.ndarray, amounts: np.ndarray, extend: bool
) -> None:
    """`_add` written out for one or two axes, which is several times as fast."""
    for jet in range(len(steps)):
        own = sums[np.uint32(slots[jet])]
        cell, along = _cell(steps[jet, -1], side, extend)
        row, down = _cell(steps[jet, 0], side, extend) if steps.shape[1] == 2 else (0, 0.0)
        for k in range(len(amounts)):
            left, right = (1 - along) * amounts[k, jet], along * amounts[k, jet]
            knot = row * side + cell
            own[np.uint32(knot), k] += (1 - down) * left
            own[np.uint32(knot + 1), k] += (1 - down) * right
            if down:
                own[np.uint32(knot + side), k] += down * left
                own[np.uint32(knot + side + 1), k] += down * right


@loop()
def _read_in_plane(
    table: np.ndarray, steps: np.ndarray, side: int, slots: np.ndarray, extend: bool, values: np.ndarray
) -> None:
    """`_read` in the same way."""
    is_plane = steps.shape[1] == 2
    for jet in range(len(steps)):
        cell, along = _cell(steps[jet, -1], side, extend)
        row, down = _cell(steps[jet, 0], side, extend) if is_plane else (0, 0.0)
        slot, knot = int(slots[jet]), row * side + cell
        value = _between(table, slot, knot, along, down, side * is_plane)
        if slots[jet] != slot:
            then = _between(table, min(slot + 1, len(table) - 1), knot, along, down, side * is_plane)
            value += (slots[jet] - slot) * (then - value)
        values[jet] = value


@step(forceinline=True)
def _between(table: np.ndarray, slot: int, knot: int, along: float, down: float, next_line: int) -> float:
    own = table[np.uint32(slot)]
    value = (1 - along) * own[np.uint32(knot)] + along * own[np.uint32(knot + 1)]
    if not next_line:
        return value
    below = (1 - along) * own[np.uint32(knot + next_line)] + along * own[np.uint32(knot + next_line + 1)]
    return (1 - down) * value + down * below


@step(forceinline=True)
def _corners(
    steps: np.ndarray, jet: int, side: int, extend: bool, knots: np.ndarray, shares: np.ndarray
) -> None:
    knots[0], shares[0], filled = 0, 1.0, 1
    for axis in range(steps.shape[1]):
        cell, along = _cell(steps[jet, axis], side, extend)
        for corner in range(filled):
            knots[corner] = knots[corner] * side + cell
            knots[filled + corner] = knots[corner] + 1
            shares[filled + corner] = shares[corner] * along
            shares[corner] *= 1 - along
        filled *= 2


@compiled()
def _all_corners(steps: np.ndarray, side: int, extend: bool) -> tuple[np.ndarray, np.ndarray]:
    shape = len(steps), 2 ** steps.shape[1]
    knots, shares = np.empty(shape, np.int64), np.empty(shape)
    for jet in range(len(steps)):
        _corners(steps, jet, side, extend, knots[jet], shares[jet])
    return knots, shares


@compiled()
def _add(
    sums: np.ndarray, steps: np.ndarray, side: int, slots: np.ndarray, amounts: np.ndarray, extend: bool
) -> None:
    knots, shares = np.empty(2 ** steps.shape[1], np.int64), np.empty(2 ** steps.shape[1])
    for jet in range(len(steps)):
        _corners(steps, jet, side, extend, knots, shares)
        for corner in range(len(knots)):
            for k in range(len(amounts)):
                sums[slots[jet], knots[corner], k] += shares[corner] * amounts[k, jet]


@compiled()
def _read(table: np.ndarray, steps: np.ndarray, side: int, slots: np.ndarray, extend: bool) -> np.ndarray:
    knots, shares = np.empty(2 ** steps.shape[1], np.int64), np.empty(2 ** steps.shape[1])
    values = np.empty(len(steps))
    for jet in range(len(steps)):
        _corners(steps, jet, side, extend, knots, shares)
        slot = int(slots[jet])
        following, value, then = min(slot + 1, len(table) - 1), 0.0, 0.0
        for corner in range(len(knots)):
            value += shares[corner] * table[slot, knots[corner]]
            then += shares[corner] * table[following, knots[corner]]
        values[jet] = value + (slots[jet] - slot) * (then - value)
    return values
