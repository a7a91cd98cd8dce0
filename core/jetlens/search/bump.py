"""Predicting the background in a signal region from its sidebands, and the significance of an excess."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri_exp, xlogy
from scipy.stats import chi2

# Keeps the fit finite when a sideband is empty, and is too weak to matter otherwise.
_RIDGE = 1e-3
_PEAKED = 0.05  # as a p-value


@dataclass(frozen=True, eq=False)
class Bump:
    """`significance` is local and signed: negative for a deficit. `fit_p_value` is that of the sidebands."""

    background: np.ndarray
    observed: int
    expected: float
    error: float
    significance: float
    fit_p_value: float


class _Curves:
    """The backgrounds exposure * exp(polynomial in the mass) that some counts might have."""

    def __init__(self, counts: np.ndarray, exposure: np.ndarray, centres: np.ndarray, degree: int):
        self.counts, self.scale = counts, exposure * max(counts.sum(), 1) / exposure.sum()
        self.basis = np.polynomial.legendre.legvander(np.interp(centres, centres[[0, -1]], [-1, 1]), degree)

    def bins(self, chosen: np.ndarray | bool = True) -> np.ndarray:
        """A group of its own for each chosen bin that can hold events."""
        return np.eye(len(self.counts))[chosen & (self.scale > 0)]

    def fit(self, groups: np.ndarray) -> tuple[np.ndarray, float]:
        """The curve that best gives the totals of some groups of bins, and its deviance."""
        totals, basis = groups @ self.counts, self.basis

        def deviance(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            curve = self.scale * np.exp(np.clip(basis @ coefficients, -60, 60))
            means = groups @ curve
            value = (
                np.sum(means - totals + xlogy(totals, totals / means)) + _RIDGE * coefficients @ coefficients
            )
            return 2 * value, 2 * (
                ((1 - totals / means) @ groups * curve) @ basis + 2 * _RIDGE * coefficients
            )

        best = minimize(deviance, np.zeros(basis.shape[1]), jac=True, method="BFGS")
        return self.scale * np.exp(basis @ best.x), best.fun


def fit_bump(
    counts: np.ndarray, exposure: np.ndarray, centres: np.ndarray, inside: np.ndarray, degree: int
) -> Bump:
    """Fit counts = exposure * exp(polynomial in the mass) to the bins that are not `inside`.

    The significance is the root of the profile likelihood ratio between "the same curve also gives the total
    inside" and "that total is free", so it includes the uncertainty of the fit.

    >>> counts, inside = np.array([100, 100, 150, 100, 100]), np.arange(5) == 2
    >>> bump = fit_bump(counts, np.ones(5), np.arange(5), inside, degree=1)
    >>> round(bump.expected), round(bump.error), round(bump.significance, 1)
    (100, 5, 4.1)
    """
    curves = _Curves(counts, exposure, centres, degree)
    basis, sidebands = curves.basis, curves.bins(~inside)
    background, free = curves.fit(sidebands)
    _, null = curves.fit(np.vstack([sidebands, inside]))
    information = basis[~inside].T * background[~inside] @ basis[~inside] + 2 * _RIDGE * np.eye(degree + 1)
    slope = background[inside] @ basis[inside]
    observed, expected = int(counts[inside].sum()), float(background[inside].sum())
    freedom = len(sidebands) - degree - 1
    return Bump(
        background,
        observed,
        expected,
        float(np.sqrt(slope @ np.linalg.solve(information, slope))),
        float(np.sign(observed - expected) * np.sqrt(max(null - free, 0))),
        float(chi2.sf(free, freedom)) if freedom > 0 else np.nan,
    )


def bend_gain(
    counts: np.ndarray, exposure: np.ndarray, centres: np.ndarray, inside: np.ndarray, degree: int
) -> float:
    """How much better than a bump a background of one degree more explains the counts, in deviance.

    A fit that is too stiff undershoots in the window long before its sidebands fail a test of their own.
    The gain is negative if the bump is the better, and -inf if the excess is more peaked than the bend.
    """
    stiff, bent = (_Curves(counts, exposure, centres, each) for each in (degree, degree + 1))
    sidebands = stiff.bins(~inside)
    # Both have as many parameters: a free total in the window, or one more coefficient.
    with_bump, without = stiff.fit(sidebands)[1], bent.fit(np.vstack([sidebands, inside]))[1]
    # A signal that spills into the sidebands bends them too, but it is more peaked than the curve.
    within_window = bent.fit(bent.bins())[1] - bent.fit(sidebands)[1]
    return with_bump - without if chi2.sf(within_window, len(bent.bins(inside))) > _PEAKED else -np.inf


def among_many(significance: float, n_tests: int) -> float:
    """The significance of the best of some independent tests, which allows for their number.

    >>> round(among_many(3.0, 17), 1)
    2.0
    """
    if significance > 30:  # 1 - p rounds to 1
        return float(-ndtri_exp(np.log(n_tests) + log_ndtr(-significance)))
    return float(ndtri_exp(n_tests * log_ndtr(significance)))
