"""Shifting and scaling a feature so that it follows the mass less (arXiv:2310.13057, section 4.5).

The dependence is measured by the distance correlation, which is zero only for independent variables.
"""

import numpy as np
from scipy.optimize import minimize

from jetlens.compiled import compiled

# |gamma| + |delta| < 1 keeps the scale positive, so that the map is a bijection.
_LARGEST_SCALING = 0.45
# Under independence, n dCov^2 / (mean |dx| mean |dm|) passes this in at most 0.1% of samples (Szekely, Rizzo
# and Bakirov's test). Fitting a feature that stays below would only fit its noise.
_DEPENDENT = 10.83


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
    """

    def __init__(self, table: np.ndarray, masses: np.ndarray, window: tuple[float, float]):
        self.window = window
        inside = (masses >= window[0]) & (masses <= window[1])
        table, position = table[inside], self._position(masses[inside])
        self.centre, self.spread = table.mean(axis=0), np.where(np.ptp(table, axis=0), table.std(axis=0), 1.0)
        mass = _Distances(position)
        self.coefficients = np.array(
            [_fit(x, position, mass) for x in ((table - self.centre) / self.spread).T]
        )

    def apply(self, table: np.ndarray, masses: np.ndarray) -> np.ndarray:
        alpha, beta, gamma, delta = self.coefficients.T
        u = self._position(masses)[:, None]
        held = np.clip(u, -1, 1)  # further out the scale could pass through zero
        shift = self.spread * (alpha * u + beta * u**2)
        return table + shift + (gamma * held + delta * held**2) * (table - self.centre)

    def _position(self, masses: np.ndarray) -> np.ndarray:
        low, high = self.window
        return (2 * masses - low - high) / (high - low)


def _fit(x: np.ndarray, u: np.ndarray, mass: _Distances) -> np.ndarray:
    feature = _Distances(x)
    if len(x) * (feature.covariance_slope(mass) @ feature.values) <= _DEPENDENT * feature.mean * mass.mean:
        return np.zeros(4)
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
    bounds = [(None, None)] * 2 + [(-_LARGEST_SCALING, _LARGEST_SCALING)] * 2
    start = [-trend[0], -trend[1], 0, 0]
    return minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50, "ftol": 1e-4}
    ).x
