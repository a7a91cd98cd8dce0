"""95% CLs upper limits from the hunt's likelihood, and where an injection scan crosses them."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import log_ndtr, ndtr, ndtri

from jetlens.search.likelihood import Model, fit

ALPHA = 0.05
CURVES = ("observed", "expected_-2", "expected_-1", "expected", "expected_+1", "expected_+2")
_MOST_DOUBLINGS = 30
_MOST_PULL = 6.0


def upper_limits(model: Model, counts: np.ndarray, signal: np.ndarray, error: float = 0.0) -> np.ndarray:
    """The multiple of `signal` at which CLs falls to 5%, for each of `CURVES`.

    The signal's size has a log-normal `error`. CLs comes from the asymptotic formulae for the test statistic
    q-tilde (arXiv:1007.1727).

    >>> known = Model(np.array([1e6, 1.0]), np.empty((2, 0)))
    >>> round(upper_limits(known, np.array([1e10, 1e4]), np.array([0.0, 1.0]))[3])
    197
    """
    null = fit(model, counts)
    best = fit(model, counts, signal, start=null)
    # The Asimov data are the fit with no signal, about which the constraints are centred too.
    of_data = _profile(model, counts, signal, error)
    of_asimov = _profile(Model(null.background, model.shapes), null.background, signal, error)

    def log_cls(strength: float) -> float:
        q, q_asimov = max(of_data(strength) - best.deviance, 0), max(of_asimov(strength), 1e-12)
        z = np.sqrt(q) if q <= q_asimov else (q + q_asimov) / (2 * np.sqrt(q_asimov))
        return log_ndtr(-z) - log_ndtr(np.sqrt(q_asimov) - z)

    # Even a known background would allow no limit far below this.
    least = 1 / np.sqrt(np.sum(signal**2 / null.background))
    limits = [_crossing(lambda strength: -log_cls(strength), -np.log(ALPHA), best.strength, least)]
    for band in range(-2, 3):
        limits.append(_crossing(of_asimov, (band + ndtri(1 - ALPHA * ndtr(band))) ** 2, 0.0, least))
    return np.array(limits)


def _profile(model: Model, counts: np.ndarray, signal: np.ndarray, error: float) -> Callable[[float], float]:
    """The deviance as a function of the signal's strength, with every nuisance fitted."""
    start = fit(model, counts)

    def deviance(strength: float) -> float:
        def at(pull: float) -> float:
            return fit(model, counts, signal, strength * np.exp(error * pull), start).deviance + pull**2

        if not error:
            return at(0.0)
        return minimize_scalar(at, bounds=(-_MOST_PULL, 1), method="bounded", options={"xatol": 0.02}).fun

    return deviance


def _crossing(rising: Callable[[float], float], level: float, low: float, step: float) -> float:
    """Where a function that is under `level` at `low` reaches it. It is infinite if that never happens."""
    for _ in range(_MOST_DOUBLINGS):
        if rising(low + step) > level:
            return brentq(lambda x: rising(x) - level, max(low, 1e-3 * step), low + step, rtol=1e-4)
        low, step = low + step, 2 * step
    return np.inf


def self_consistent(injected: np.ndarray, excluded: np.ndarray) -> tuple[float | None, str]:
    """The size above which each injected size is excluded by its own classifier, or None and the reason.

    `excluded` is the limit with the classifier that was trained at each of the rising `injected` sizes. It is
    infinite where that classifier sets none, and NaN where a check failed. Between two sizes it is taken to
    follow a power law.

    >>> round(self_consistent(np.array([100, 400]), np.array([400, 100]))[0])
    200
    """
    if np.isnan(excluded).all():
        return None, "The checks fail at every size."
    allowed = np.flatnonzero(excluded >= injected)
    above = allowed[-1] + 1 if len(allowed) else 0
    if above == len(injected):
        return None, f"The largest size, {injected[-1]:,}, is not excluded. Add larger sizes."
    if np.isnan(excluded[above]):
        return None, f"The checks fail at {injected[above]:,} events, where the limit may lie."
    if above == 0:
        return None, f"The smallest size, {injected[0]:,}, is already excluded. Add smaller sizes."
    low, high = injected[above - 1 : above + 1]
    if np.isinf(excluded[above - 1]):
        return float(high), ""
    over, under = np.log(excluded[above - 1] / low), np.log(excluded[above] / high)
    return float(low * (high / low) ** (over / (over - under))), ""
