"""Predicting the background in a signal region from its sidebands, and the significance of an excess."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri_exp, xlogy
from scipy.stats import chi2

# Keeps the fit finite when a sideband is empty, and is too weak to matter otherwise.
_RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Bump:
    """`significance` is local and signed: negative for a deficit. `fit_p_value` is that of the sidebands."""

    background: np.ndarray
    observed: int
    expected: float
    error: float
    significance: float
    fit_p_value: float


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
    basis = np.polynomial.legendre.legvander(np.interp(centres, centres[[0, -1]], [-1, 1]), degree)
    scale = exposure * max(counts.sum(), 1) / exposure.sum()
    sidebands = np.eye(len(counts))[~inside & (exposure > 0)]

    def fit(groups: np.ndarray) -> tuple[np.ndarray, float]:
        """The curve that best gives the totals of some groups of bins, and its deviance."""
        totals = groups @ counts

        def deviance(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            curve = scale * np.exp(np.clip(basis @ coefficients, -60, 60))
            means = groups @ curve
            value = (
                np.sum(means - totals + xlogy(totals, totals / means)) + _RIDGE * coefficients @ coefficients
            )
            return 2 * value, 2 * (
                ((1 - totals / means) @ groups * curve) @ basis + 2 * _RIDGE * coefficients
            )

        best = minimize(deviance, np.zeros(degree + 1), jac=True, method="BFGS")
        return scale * np.exp(basis @ best.x), best.fun

    background, free = fit(sidebands)
    _, null = fit(np.vstack([sidebands, inside]))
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


def among_many(significance: float, n_tests: int) -> float:
    """The significance of the best of some independent tests, which allows for their number.

    >>> round(among_many(3.0, 17), 1)
    2.0
    """
    if significance > 30:  # 1 - p rounds to 1
        return float(-ndtri_exp(np.log(n_tests) + log_ndtr(-significance)))
    return float(ndtri_exp(n_tests * log_ndtr(significance)))
