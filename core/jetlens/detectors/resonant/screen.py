"""Choosing, without truth labels, the features in which the data exceed a background template.

A greedy tree must find a signal one cut at a time, and at S/sqrt(B) of 2 its first cuts are lost among
the noise features. A box in several features at once stands far higher above the noise. So the screen
scans every box in every pair of features, grows the best into more features, and keeps a feature only if
its cut changes the ratio of data to template by more than the best of many useless cuts would.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from jetlens.compiled import compiled

# Sixteenths, and finer in the tails, where a signal often lies.
_QUANTILES = np.array([1 / 64, 1 / 32, *np.arange(1, 16) / 16, 31 / 32, 63 / 64])
_BINS = len(_QUANTILES) + 1
_SEEDS = 40
# No template is exact. Without this share of the background as an error, a wide box with a slight
# mismodelling would outrank a narrow one with a signal.
_TEMPLATE_ERROR = 0.05
_PSEUDO_EVENTS = 10.0
_INTERVALS_PER_FEATURE = 100
_COMPANIONS = 2
_COMPANION_PRICE = 2.0

Box = dict[int, tuple[int, int]]  # feature -> bins [low, high)


class _Events(NamedTuple):
    bins: np.ndarray  # (features, events)
    excess: np.ndarray  # +weight for data, -weight for the template; sums to zero
    variance: float  # of one event's excess
    error: float  # the template's systematic error, per event


def screen(table: np.ndarray, is_data: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sorted indices of the features to train on. Both classes must have the same total weight."""
    n_features = table.shape[1]
    if n_features <= 2:
        return np.arange(n_features)
    excess = np.where(is_data, weights, -weights)
    events = _Events(_binned(table), excess, np.mean(excess**2), _TEMPLATE_ERROR * weights.mean() / 2)
    # The best of N useless cuts gains about 2 ln N in chi-squared.
    price = 2 * np.log(_INTERVALS_PER_FEATURE * n_features)

    pairs = [
        (*_best_rectangle(events.bins[i], events.bins[j], *events[1:]), i, j)
        for i, j in combinations(range(n_features), 2)
    ]
    seeds = sorted(pairs, reverse=True)[:_SEEDS]
    boxes = [_grow({i: (a, b), j: (c, d)}, events, price) for _, a, b, c, d, i, j in seeds]

    # A signal may have several clumps: add any box that stands out in the events that are not yet covered.
    chosen: set[int] = set()
    uncovered = np.ones(len(table), bool)
    members = [np.flatnonzero(_inside(box, events)) for box in boxes]
    while True:
        left = (rows[uncovered[rows]] for rows in members)
        strength = [_chi_squared(excess[rows].sum(), len(rows), *events[2:]) for rows in left]
        # Each feature has paid once already. At full price again, a weak box would win for being small.
        best = int(np.argmax(strength - price / 2 * np.array([len(box) for box in boxes])))
        if chosen and strength[best] <= price * (len(boxes[best]) + 1):
            return np.array(sorted(chosen))
        chosen |= {*boxes[best], *_companions(boxes[best], members[best], events, price)}
        uncovered[members[best]] = False


def _binned(table: np.ndarray) -> np.ndarray:
    edges = np.quantile(table[:: max(1, len(table) // 20_000)], _QUANTILES, axis=0)
    bins = np.zeros(table.shape[::-1], np.uint8)
    for j in range(len(bins)):
        column = np.ascontiguousarray(table[:, j])
        for edge in edges[:, j]:
            bins[j] += column > edge
    return bins


def _inside(box: Box, events: _Events, without: int = -1) -> np.ndarray:
    inside = np.ones(len(events.excess), bool)
    for j, (low, high) in box.items():
        if j != without:
            inside &= (events.bins[j] >= low) & (events.bins[j] < high)
    return inside


def _grow(box: Box, events: _Events, price: float) -> Box:
    """Add the features whose cuts are worth their price, then drop those that no longer are."""
    for _ in range(len(events.bins)):
        for j in list(box):
            box[j] = _best_cut(np.flatnonzero(_inside(box, events, j)), j, *events)[1:]
        rows = np.flatnonzero(_inside(box, events))
        cuts = {j: _best_cut(rows, j, *events) for j in range(len(events.bins)) if j not in box}
        best = max(cuts, key=lambda j: cuts[j][0], default=None)
        # Two weak cuts may only pay together, so the second and third feature are taken on trust.
        if best is None or (cuts[best][0] < price and len(box) > 2):
            break
        box[best] = cuts[best][1:]
    while len(box) > 1:
        gains = {j: _best_cut(np.flatnonzero(_inside(box, events, j)), j, *events)[0] for j in box}
        weakest = min(gains, key=gains.__getitem__)
        if gains[weakest] >= price:
            break
        del box[weakest]
    return box


def _companions(box: Box, rows: np.ndarray, events: _Events, price: float) -> list[int]:
    """Features that help less than their price, but in which the box's data are plainly not typical.

    A box leaves little background to test another cut on. Its data against the whole sample is a far
    stronger test, which an independent feature fails. Few features pass, so they can pay a lower price.
    """
    data = rows[events.excess[rows] > 0]
    gains = {}
    for j in set(range(len(events.bins))) - set(box):
        share = np.cumsum(np.bincount(events.bins[j], minlength=_BINS))[:-1] / len(events.excess)
        below = np.cumsum(np.bincount(events.bins[j, data], minlength=_BINS))[:-1]
        pulls = (below - len(data) * share) ** 2 / (len(data) * share * (1 - share) + _PSEUDO_EVENTS)
        if pulls.max() > price:
            gains[j] = _best_cut(rows, j, *events)[0]
    return [j for j in sorted(gains, key=gains.__getitem__)[-_COMPANIONS:] if gains[j] > _COMPANION_PRICE]


@compiled(error_model="numpy")
def _chi_squared(excess: float, count: float, variance: float, error: float) -> float:
    return max(excess, 0.0) ** 2 / (variance * (count + _PSEUDO_EVENTS) + (error * count) ** 2)


@compiled(error_model="numpy")
def _best_cut(
    rows: np.ndarray, feature: int, bins: np.ndarray, excess: np.ndarray, variance: float, error: float
) -> tuple[float, int, int]:
    """(gain, low, high): the best contrast between an interval of one feature and the rest of `rows`, and
    the interval with the most significant excess."""
    sums, counts = np.zeros(_BINS + 1), np.zeros(_BINS + 1)
    for row in rows:
        sums[bins[feature, row] + 1] += excess[row]
        counts[bins[feature, row] + 1] += 1
    sums, counts = np.cumsum(sums), np.cumsum(counts)
    total = max(counts[-1], 1.0)
    gain, best, interval = 0.0, 0.0, (0, _BINS)
    for low in range(_BINS):
        for high in range(low + 1, _BINS + 1):
            inside, count = sums[high] - sums[low], counts[high] - counts[low]
            contrast = inside - sums[-1] * count / total
            gain = max(gain, _chi_squared(contrast, count * (1 - count / total), variance, 0.0))
            significance = _chi_squared(inside, count, variance, error)
            if significance > best:
                best, interval = significance, (low, high)
    return gain, interval[0], interval[1]


@compiled(error_model="numpy")
def _best_rectangle(
    first: np.ndarray, second: np.ndarray, excess: np.ndarray, variance: float, error: float
) -> tuple[float, int, int, int, int]:
    """The best box in two features, by summed-area tables: chi-squared, then (low, high) of each."""
    area = np.zeros((_BINS + 1, _BINS + 1, 2))
    for row in range(len(excess)):
        area[first[row] + 1, second[row] + 1, 0] += excess[row]
        area[first[row] + 1, second[row] + 1, 1] += 1
    for edge in range(_BINS):
        area[edge + 1] += area[edge]
    for edge in range(_BINS):
        area[:, edge + 1] += area[:, edge]
    best, box = -1.0, (0, _BINS, 0, _BINS)
    for a in range(_BINS):
        for b in range(a + 1, _BINS + 1):
            strip = area[b] - area[a]
            for c in range(_BINS):
                for d in range(c + 1, _BINS + 1):
                    value = _chi_squared(
                        strip[d, 0] - strip[c, 0], strip[d, 1] - strip[c, 1], variance, error
                    )
                    if value > best:
                        best, box = value, (a, b, c, d)
    return best, box[0], box[1], box[2], box[3]
