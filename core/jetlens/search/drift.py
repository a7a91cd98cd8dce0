"""How one feature's distribution drifts with the mass, and the map that takes the drift out.

Each quantile of the feature is a polynomial in the mass. Following a value along its quantile to a common
mass undoes a shift, a change of scale, a moving edge and a change of shape alike.
"""

from dataclasses import dataclass

import numpy as np

from jetlens.compiled import compiled

DEGREE = 3
_ROUNDS = 3
_BINS_A_SIDE = 8
_LEAST_IN_BIN = 40
_TAIL = np.array([0.001, 0.0025, 0.006, 0.015, 0.03])
_LEVELS = np.concatenate([_TAIL, np.arange(1, 16) / 16, 1 - _TAIL[::-1]])
_LEAST_IN_TAIL = 4
# A signal spills into the inner sidebands, which looks like a tail that swells towards the window. Beyond
# these levels, curvature may therefore only thin a tail towards the window.
_BULK = (0.05, 0.95)


class MassModes:
    """Polynomials of the mass, of degree 1 and up, that are orthonormal among the events in `learn`.

    Those events are binned by mass, apart on each side of `middle`.
    """

    def __init__(self, masses: np.ndarray, learn: np.ndarray, middle: float):
        self.masses, self.learn, self.middle, self.bins = masses, learn, middle, []
        for side in (learn & (masses < middle), learn & (masses >= middle)):
            rows = np.flatnonzero(side)
            count = np.clip(len(rows) // _LEAST_IN_BIN, 1, _BINS_A_SIDE)
            self.bins += np.array_split(rows[np.argsort(masses[rows], kind="stable")], count)
        self.counts = np.array([len(rows) for rows in self.bins])
        self._span = masses.min(), masses.max()
        distinct = len({masses[rows[len(rows) // 2]] for rows in self.bins})
        self._degree = int(np.clip(distinct // 2, 1, DEGREE))
        powers = self._powers(masses)
        means = np.array([powers[rows].mean(axis=0) for rows in self.bins])
        weights = np.sqrt(self.counts / self.counts.sum())[:, None]
        triangle = np.linalg.qr(weights * means)[1]
        self._mixing = (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]
        self.of_bins, self.of_events = means @ self._mixing, powers @ self._mixing

    def at(self, masses: np.ndarray) -> np.ndarray:
        return self._powers(masses) @ self._mixing

    def among(self, rows: np.ndarray) -> "MassModes":
        return MassModes(self.masses[rows], self.learn[rows], self.middle)

    def coefficients(self, by_bin: np.ndarray) -> np.ndarray:
        """A row for each mode, from a row of values for each bin."""
        return (self.of_bins.T * self.counts / self.counts.sum()) @ by_bin

    def _powers(self, masses: np.ndarray) -> np.ndarray:
        return np.polynomial.legendre.legvander(np.interp(masses, self._span, [-1, 1]), self._degree)


@dataclass(frozen=True)
class Drift:
    """The quantile that is `knots[k]` on average lies at `knots[k] + modes @ slopes[:, k]`."""

    knots: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, modes: MassModes, price: float) -> "Drift | None":
        """The terms that each gain over `price` in chi-squared, or None if there are none.

        A term that is fitted to noise would put a difference between the window and its sidebands.
        """
        levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) * modes.counts.min() >= _LEAST_IN_TAIL]
        drift: Drift | None = None
        binned = [values[rows] for rows in modes.bins]
        # The drift within a bin smears its quantiles, so each round measures what the last one has left.
        for done in range(_ROUNDS + 1):
            flat = [
                np.sort(drift.removed(each, modes.of_events[rows]) if drift else each)
                for each, rows in zip(binned, modes.bins, strict=True)
            ]
            quantiles, last = (
                np.array([each[(levels * len(each)).astype(int)] for each in flat]),
                done == _ROUNDS,
            )
            if last:  # Quantiles are right for a large drift, but counts have exact errors.
                mean = np.average(quantiles, axis=0, weights=modes.counts)
                below = np.array([np.searchsorted(each, mean) / len(each) for each in flat])
                quantiles = mean + (levels - below) * np.gradient(mean) / np.gradient(levels)
            if drift:
                at = np.repeat(modes.of_bins, len(levels), axis=0)
                quantiles = drift.restored(quantiles.ravel(), at).reshape(quantiles.shape)
            knots = np.average(quantiles, axis=0, weights=modes.counts)
            apart = np.append(True, np.diff(np.maximum.accumulate(knots)) > 0)
            levels, knots, seen = levels[apart], knots[apart], modes.coefficients(quantiles[:, apart])
            if len(knots) < 3:
                return None
            slopes = _significant(seen, knots, levels, modes.counts.sum(), price, shrink=last)
            if not slopes.any():
                return None
            drift = cls(knots, slopes)
        return drift

    def reach(self, values: np.ndarray) -> np.ndarray:
        """How far the quantiles at these values move over the range of masses, as a root mean square."""
        return np.interp(values, self.knots, np.linalg.norm(self.slopes, axis=0))

    def removed(self, values: np.ndarray, modes: np.ndarray) -> np.ndarray:
        return _follow(np.ascontiguousarray(values), modes, self.knots, self.slopes, False)

    def restored(self, values: np.ndarray, modes: np.ndarray) -> np.ndarray:
        return _follow(np.ascontiguousarray(values), modes, self.knots, self.slopes, True)


def _significant(
    seen: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    count: int,
    price: float,
    shrink: bool,
) -> np.ndarray:
    """The measured slopes as sums of a few terms: a shift, a scale, and bends at single knots."""
    density = np.gradient(levels) / np.gradient(knots)

    def whitened(moves: np.ndarray) -> np.ndarray:
        """Moves of the knots, as the changes of the counts between them in units of their errors."""
        return np.diff(density * moves, prepend=0, append=0) * np.sqrt(count / np.diff([0, *levels, 1]))

    outwards = np.where(levels[1:-1] < 0.5, -1, 1)[:, None]
    bends = outwards * np.maximum(outwards * (knots - knots[1:-1, None]), 0)
    every = np.vstack([np.ones(len(knots)), knots - knots[len(knots) // 2], bends])
    in_tail = np.append([False, False], (levels[1:-1] < _BULK[0]) | (levels[1:-1] > _BULK[1]))
    slopes = np.zeros_like(seen)
    for mode, target in enumerate(whitened(seen)):
        tried = ~in_tail | (mode < 2)
        terms = every[tried]
        sizes, gain = _worthwhile(whitened(terms), target, price, in_tail[tried] & (mode == 1))
        # Curvature is carried into the window with a large error, so little is kept of a marginal one.
        slopes[mode] = sizes @ terms * (1 - price / gain if shrink and mode and gain else 1)
    return slopes


def _worthwhile(
    terms: np.ndarray, target: np.ndarray, price: float, positive: np.ndarray
) -> tuple[np.ndarray, float]:
    """The sizes of the terms, taken greedily, and their gain. The first two win a close contest."""
    chosen: list[int] = []
    scales = np.linalg.norm(terms, axis=1)
    rest, total = terms / scales[:, None], 0.0
    handicap = np.where(np.arange(len(terms)) < 2, 0, price / 2)
    while True:
        lengths = np.linalg.norm(rest, axis=1)
        units = rest / np.where(lengths > 1e-6, lengths, np.inf)[:, None]
        pulls = units @ target
        gains = np.where(positive & (pulls < 0), 0, pulls**2)
        if not gains.max() > price:
            break
        best = int(np.argmax(np.where(gains > price, gains - handicap, -np.inf)))
        chosen.append(best)
        rest, total = rest - np.outer(rest @ units[best], units[best]), total + gains[best]
    sizes = np.zeros(len(terms))
    if chosen:
        sizes[chosen] = np.linalg.lstsq(terms[chosen].T / scales[chosen], target)[0] / scales[chosen]
    return sizes, total


@compiled()
def _follow(
    values: np.ndarray, modes: np.ndarray, knots: np.ndarray, slopes: np.ndarray, outwards: bool
) -> np.ndarray:
    """Interpolate between the mean knots and those at each event's mass. The end pieces run on."""
    result, here = np.empty(len(values)), np.empty(len(knots))
    for event in range(len(values)):
        for k in range(len(knots)):
            here[k] = knots[k]
            for mode in range(len(slopes)):
                here[k] += modes[event, mode] * slopes[mode, k]
            if k:  # Quantiles cannot cross.
                here[k] = max(here[k], here[k - 1] + 0.01 * (knots[k] - knots[k - 1]))
        source, target = (knots, here) if outwards else (here, knots)
        k = min(max(np.searchsorted(source, values[event]), 1), len(knots) - 1)
        step = source[k] - source[k - 1]
        along = (values[event] - source[k - 1]) / step if step > 0 else 0.0
        result[event] = target[k - 1] + along * (target[k] - target[k - 1])
    return result
