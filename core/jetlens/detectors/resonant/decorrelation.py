"""Shifting and scaling a feature so that it follows the mass less (arXiv:2310.13057, section 4.5).

The dependence is measured by the distance correlation, which is zero only for independent variables.
"""

import numpy as np
from numpy.polynomial import polynomial
from scipy.optimize import minimize

from jetlens.compiled import compiled

# |gamma| + |delta| < 1 keeps the scale positive, so that the map is a bijection.
_LARGEST_SCALING = 0.45
# Under independence, n dCov^2 / (mean |dx| mean |dm|) passes this in at most 0.1% of samples (Szekely, Rizzo
# and Bakirov's test). Fitting a feature that stays below would only fit its noise.
_DEPENDENT = 10.83
_EDGE_SLICES = 20
# The extremes of the slices scatter by a tenth of a standard deviation or more in a tail, and far less at an
# edge.
_SHARP = 0.02


class _Distances:
    """The row means of |v_i - v_j| and what follows from them, in O(n log n)."""

    def __init__(self, values: np.ndarray):
        count = len(values)
        self.values = values - values.mean()
        self.order = np.argsort(self.values)
        self.ranks = np.empty(count, np.int64)
        self.ranks[self.order] = np.arange(count)
        self.mean_sign = self.signed_mean(np.ones(count))
        self.row_means = self.values * self.mean_sign - self.signed_mean(self.values)
        self.mean = self.row_means.mean()
        self.variance = 2 * np.mean(self.values**2) - 2 * np.mean(self.row_means**2) + self.mean**2

    def signed_mean(self, terms: np.ndarray) -> np.ndarray:
        """For each i, the mean over j of sign(v_i - v_j) terms_j."""
        ordered = terms[self.order]
        return (2 * np.cumsum(ordered) - ordered - ordered.sum())[self.ranks] / len(terms)

    def centring_slope(self, other: "_Distances") -> np.ndarray:
        """The mean over j of sign(v_i - v_j) times what double centring takes from other's distances."""
        return (other.row_means - other.mean) * self.mean_sign + self.signed_mean(other.row_means)

    def covariance_slope(self, other: "_Distances") -> np.ndarray:
        """The gradient of dCov^2 in these values. Its dot product with them is dCov^2 itself."""
        count = len(self.values)
        below = _distances_to_earlier(self.order, other.values, other.ranks) / count
        return 2 * (2 * below - other.row_means - self.centring_slope(other)) / count

    def variance_slope(self) -> np.ndarray:
        return 4 * (self.values - self.centring_slope(self)) / len(self.values)


@compiled()
def _distances_to_earlier(order: np.ndarray, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """For each i, the sum of |values_i - values_j| over the j before it in `order`, by a Fenwick tree."""
    tree = np.zeros((len(order) + 1, 2))
    sums = np.empty(len(order))
    total = 0.0
    for earlier, i in enumerate(order):
        smaller, their_sum, node = 0.0, 0.0, ranks[i]
        while node > 0:
            smaller, their_sum = smaller + tree[node, 0], their_sum + tree[node, 1]
            node -= node & -node
        sums[i] = values[i] * (2 * smaller - earlier) + total - 2 * their_sum
        total += values[i]
        node = ranks[i] + 1
        while node < len(tree):
            tree[node, 0] += 1
            tree[node, 1] += values[i]
            node += node & -node
    return sums


def distance_correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Szekely's distance correlation of two columns: 0 only if they are independent, 1 if linear.

    >>> x = np.linspace(-1, 1, 1001)
    >>> round(distance_correlation(x, 2 * x), 3), round(distance_correlation(x, x**2), 2)
    (1.0, 0.49)
    """
    first, second = _Distances(x), _Distances(y)
    scale = np.sqrt(first.variance * second.variance)
    return float(np.sqrt(max(first.covariance_slope(second) @ first.values, 0) / scale)) if scale > 0 else 0.0


class Decorrelation:
    """x -> alpha u + beta u^2 + (1 + gamma u + delta u^2) x for each feature: Eq. 4.11 and 4.12.

    u is the mass, scaled to run from -1 to 1 over the signal region, where the coefficients are fitted, and
    x is standardised there. This is the paper's family up to a constant shift and scale, chosen so that a
    feature keeps its value at the centre of the region.

    The distance correlation hardly feels a hard edge, such as that of a mass difference at zero. But if the
    edge still moves, the events beside it get the highest density ratios. So with `pin_edges`, a feature
    that has one is shifted until the edge stands still, and is then only scaled about it.
    """

    def __init__(
        self, table: np.ndarray, masses: np.ndarray, window: tuple[float, float], pin_edges: bool = True
    ):
        self.window = window
        inside = (masses >= window[0]) & (masses <= window[1])
        table, position = table[inside], self._position(masses[inside])
        self.centre, self.spread = table.mean(axis=0), np.where(np.ptp(table, axis=0), table.std(axis=0), 1.0)
        mass = _Distances(position)
        self.edges, self.coefficients = np.zeros((table.shape[1], 2)), np.zeros((table.shape[1], 4))
        for j, x in enumerate(((table - self.centre) / self.spread).T):
            if not _depends(x, mass):
                continue
            edge = _hard_edge(x, position) if pin_edges else None
            if edge is not None:
                x = x - polynomial.polyval(position, edge)
                self.centre[j] += self.spread[j] * edge[0]
                self.edges[j] = self.spread[j] * edge[1:]
            self.coefficients[j] = _fit(x, position, mass, may_shift=edge is None)

    def apply(self, table: np.ndarray, masses: np.ndarray) -> np.ndarray:
        alpha, beta, gamma, delta = self.coefficients.T
        u = self._position(masses)[:, None]
        table = table - self.edges[:, 0] * u - self.edges[:, 1] * u**2
        held = np.clip(u, -1, 1)  # further out the scale could pass through zero
        shift = self.spread * (alpha * u + beta * u**2)
        return table + shift + (gamma * held + delta * held**2) * (table - self.centre)

    def _position(self, masses: np.ndarray) -> np.ndarray:
        low, high = self.window
        return (2 * masses - low - high) / (high - low)


def _depends(x: np.ndarray, mass: _Distances) -> bool:
    feature = _Distances(x)
    return len(x) * (feature.covariance_slope(mass) @ feature.values) > _DEPENDENT * feature.mean * mass.mean


def _hard_edge(x: np.ndarray, u: np.ndarray) -> np.ndarray | None:
    """The quadratic in u that bounds a standardised feature, on its sharper side, or None if it has tails."""
    slices = np.array_split(np.argsort(u), min(_EDGE_SLICES, len(u)))
    powers = polynomial.polyvander(u, 2)
    found = []
    for extreme in (np.argmin, np.argmax):
        edge = np.linalg.lstsq(powers, x)[0]
        # Which event of a slice is the outermost depends on the edge's slope, so the two are found in turn.
        for _ in range(8):
            beyond = x - powers @ edge
            outermost = [rows[extreme(beyond[rows])] for rows in slices]
            edge = np.linalg.lstsq(powers[outermost], x[outermost])[0]
        found.append((np.std(x[outermost] - powers[outermost] @ edge), edge))
    scatter, edge = min(found, key=lambda each: each[0])
    return edge if scatter < _SHARP * np.std(x - powers @ edge) else None


def _fit(x: np.ndarray, u: np.ndarray, mass: _Distances, may_shift: bool) -> np.ndarray:
    terms = np.stack([u, u**2, u * x, u**2 * x])

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """n dCor^2, which is of order 1 at the minimum, and its gradient."""
        moved = _Distances(x + coefficients @ terms)
        slope = moved.covariance_slope(mass)
        covariance, variance = slope @ moved.values, max(moved.variance, 1e-24)
        scale = len(x) / np.sqrt(variance * mass.variance)
        return scale * covariance, scale * terms @ (
            slope - covariance / (2 * variance) * moved.variance_slope()
        )

    trend = np.linalg.lstsq(np.column_stack([u, u**2, np.ones(len(u))]), x)[0]
    bounds = [(None, None) if may_shift else (0, 0)] * 2 + [(-_LARGEST_SCALING, _LARGEST_SCALING)] * 2
    start = [-trend[0], -trend[1], 0, 0] if may_shift else np.zeros(4)
    return minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50, "ftol": 1e-4}
    ).x
