"""Whether two weighted samples of a column have the same shape, by Neyman's smooth test.

The samples' means of the first Legendre polynomials of the pooled rank are compared: a shift moves the first,
a change of width the second, and so on. A difference that is spread over many bins thus adds up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import sparse
from scipy.special import chdtrc, gammaln, log_ndtr

from jetlens.evaluation.working_point import effective_jets

_ORDERS = (1, 2, 4, 8)
_JETS_PER_ORDER = 10  # effective jets of each sample
_BINS, _JETS_FOR_EDGES = 128, 50_000


@dataclass(frozen=True)
class Shape:
    """`log_p` is the log of the p-value, or NaN with too few jets. `error` is of the means' difference."""

    log_p: float
    means: tuple[float, float]
    error: float


@dataclass(frozen=True, eq=False)
class TwoSamples:
    """The jets that are `is_observed`, and the others. Jets of one event fluctuate together.

    Unless they are to be `normalised`, a difference in total weight counts too.

    >>> rng = np.random.default_rng(0)
    >>> is_observed, values = np.arange(4000) < 2000, rng.normal(size=4000)
    >>> samples = TwoSamples(is_observed, np.ones(4000), np.arange(4000), True)
    >>> [samples.compare(values + shift * is_observed).log_p < -10 for shift in (0, 0.2)]
    [False, True]
    """

    is_observed: np.ndarray
    weights: np.ndarray
    events: np.ndarray
    normalised: bool

    def compare(self, values: np.ndarray) -> Shape:
        known = ~np.isnan(values)
        sides = [np.flatnonzero(known & (self.is_observed == side)) for side in (True, False)]
        totals = [self.weights[rows].sum() for rows in sides]
        if min(totals) <= 0:
            return Shape(np.nan, (np.nan, np.nan), np.nan)
        shares = [self.weights[rows] / total for rows, total in zip(sides, totals, strict=True)]
        log_ps = self._smooth_tests(values, sides, shares)
        if not self.normalised:
            log_ps.append(self._rate_test(sides))
        means, variance = [], 0.0
        for rows, own in zip(sides, shares, strict=True):
            with np.errstate(invalid="ignore", over="ignore"):  # an infinite value leaves no mean
                means.append(float(own @ values[rows]))
                variance += self._variance(rows, own * (values[rows] - means[-1]))
        log_p = min(0.0, min(log_ps) + np.log(len(log_ps))) if log_ps else np.nan
        return Shape(float(log_p), (means[0], means[1]), variance**0.5)

    def _smooth_tests(
        self, values: np.ndarray, sides: list[np.ndarray], shares: list[np.ndarray]
    ) -> list[float]:
        some = np.concatenate([values[rows[:: 1 + len(rows) // _JETS_FOR_EDGES]] for rows in sides])
        edges = np.unique(np.sort(some)[len(some) * np.arange(1, _BINS) // _BINS])
        # A value that many jets share has a bin to itself.
        edges = np.union1d(edges, np.nextafter(edges, np.inf))
        codes, n_bins = [np.searchsorted(edges, values[rows], "right") for rows in sides], len(edges) + 1
        filled = np.array([np.bincount(*each, n_bins) for each in zip(codes, shares, strict=True)])
        counts = np.array([effective_jets(1.0, own @ own) for own in shares])
        pooled = (counts @ filled).clip(0)
        pooled /= pooled.sum()
        features = legvander(2 * np.cumsum(pooled) - pooled - 1, max(_ORDERS))[:, 1:]
        features -= pooled @ features
        difference = (filled[0] - filled[1]) @ features
        products = sum(self._products(*each, n_bins) for each in zip(sides, codes, shares, strict=True))
        # The first follows the weights and the events. But where a sample happens to lack jets it would seem
        # to have no error, which the second prevents. The smaller chi-squared counts.
        covariances = [
            features.T @ each @ features for each in (products, np.diag(pooled) * np.sum(1 / counts))
        ]
        log_ps = []
        for order in _ORDERS:
            if counts.min() >= _JETS_PER_ORDER * order:
                tests = (_chi_squared(difference[:order], each[:order, :order]) for each in covariances)
                log_ps.append(max(_log_tail(*each) for each in tests))
        return log_ps

    def _rate_test(self, sides: list[np.ndarray]) -> float:
        first, second = (self.weights[rows] for rows in sides)
        variances = np.array([self._variance(rows, self.weights[rows]) for rows in sides])
        totals = np.array([first.sum(), second.sum()])
        # A sample that came out low would also seem more precise than it is.
        error = np.sqrt(variances @ (totals.max() / totals))
        return float(np.log(2) + log_ndtr(-abs(totals[0] - totals[1]) / error))

    @cached_property
    def _shares_events(self) -> bool:
        return bool(np.bincount(self.events, minlength=1).max() > 1)

    def _variance(self, rows: np.ndarray, pulls: np.ndarray) -> float:
        return float(np.square(np.bincount(self.events[rows], pulls) if self._shares_events else pulls).sum())

    def _products(self, rows: np.ndarray, codes: np.ndarray, shares: np.ndarray, n_bins: int) -> np.ndarray:
        """For each pair of bins, the sum over events of the product of their shares in the two."""
        if not self._shares_events:
            return np.diag(np.bincount(codes, shares**2, n_bins))
        by_event = sparse.csr_array((shares, (self.events[rows], codes)), (self.events.max() + 1, n_bins))
        return (by_event.T @ by_event).toarray()


def _chi_squared(difference: np.ndarray, covariance: np.ndarray) -> tuple[float, int]:
    """With its degrees of freedom, which are fewer for a column of few values."""
    variances, directions = np.linalg.eigh(covariance)
    free = variances > max(1e-9 * variances.max(), 1e-25)
    return float(np.sum((difference @ directions[:, free]) ** 2 / variances[free])), int(free.sum())


def _log_tail(chi_squared: float, degrees: int) -> float:
    if not degrees:
        return 0.0
    if chi_squared < 1000:
        return float(np.log(chdtrc(degrees, chi_squared)))
    return float((degrees / 2 - 1) * np.log(chi_squared / 2) - chi_squared / 2 - gammaln(degrees / 2))
