"""Made-up samples of background alone, like the data, on which a whole hunt can be repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from jetlens.detectors.resonant.regions import LEAST_EVENTS
from jetlens.errors import JetlensError
from jetlens.search.dependence import has_ties, price_of_a_term
from jetlens.search.drift import Drift, MassModes
from jetlens.search.result import Window
from jetlens.search.settings import Plan

_GRID = np.linspace(-1, 1, 2001)
_MOST_DEGREE = 8
_MOST_DRAWS = 100


class Toys:
    """Each toy has new masses, from a smooth fit to the spectrum, and the data's features in a new order.

    That spreads any signal over the whole range. Each feature is moved along its own drift to its new mass,
    so that the hunt has a dependence to remove, as in the data. The drift is learned outside `window`, or it
    would carry a signal into the toys. Events outside `span` stay as they are.
    """

    def __init__(self, table: np.ndarray, masses: np.ndarray, span: Window, window: Window, degree: int):
        self.table, self.masses, self.span = table, masses, span
        self.rows = np.flatnonzero((masses >= span[0]) & (masses <= span[1]))
        near = masses[self.rows]
        self.cumulative = _smooth_spectrum(np.interp(near, span, [-1, 1]), degree)
        self.modes = MassModes(near, (near < window[0]) | (near > window[1]), sum(window) / 2)
        self.flat, self.drifts = table[self.rows], {}
        for j, values in enumerate(self.flat.T):
            drift = None if has_ties(values) else Drift.fit(values, self.modes, price_of_a_term(len(table.T)))
            if drift:
                self.flat[:, j], self.drifts[j] = drift.removed(values, self.modes.of_events), drift

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        table, masses = self.table.copy(), self.masses.copy()
        masses[self.rows] = np.interp(
            rng.random(len(self.rows)), self.cumulative, np.linspace(*self.span, len(_GRID))
        )
        table[self.rows], modes = rng.permutation(self.flat), self.modes.at(masses[self.rows])
        for j, drift in self.drifts.items():
            table[self.rows, j] = drift.restored(table[self.rows, j], modes)
        return table, masses


@dataclass(frozen=True, eq=False)
class ToyHunts:
    """All that is needed to repeat a hunt on toys of its events."""

    toys: Toys
    names: list[str]
    windows: list[Window]
    plan: Plan

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        masses: np.ndarray,
        span: Window,
        best: Window,
        windows: list[Window],
        plan: Plan,
    ) -> "ToyHunts":
        """`span` is the range that is fitted, and `best` the window that may hold a signal."""
        # As flexible as the hunt's own fit of the uncut spectrum, and a degree more for every two windows.
        flexibility = min(plan.degree + 1 + round(np.ptp(span) / (2 * np.ptp(best))), _MOST_DEGREE)
        toys = Toys(features.to_numpy(np.float64), masses, span, best, flexibility)
        return cls(toys, list(features), windows, plan)

    def draw(self, number: int) -> tuple[pd.DataFrame, np.ndarray, list[Window]]:
        """A toy's features, masses and windows. Like a scan, it leaves out a window that is too empty."""
        rng = np.random.default_rng([self.plan.seed, 2, number])
        for _ in range(_MOST_DRAWS):
            table, masses = self.toys.draw(rng)
            windows = [each for each in self.windows if _is_filled(each, self.plan, masses)]
            if windows:
                return pd.DataFrame(table, columns=self.names), masses, windows
        raise JetlensError("The sidebands are too empty for toys. Widen them, or leave out --toys.")


def _is_filled(window: Window, plan: Plan, masses: np.ndarray) -> bool:
    side = plan.sideband_of(window)
    return np.histogram(masses, [window[0] - side, *window, window[1] + side])[0].min() >= LEAST_EVENTS


def toy_p_value(observed: float, toys: Sequence[float]) -> float:
    """The share of the hunts, the real one among them, that do at least as well as the real one.

    >>> toy_p_value(3.0, [0.5, 1.0, 3.5])
    0.5
    """
    return (1 + sum(value >= observed for value in toys)) / (1 + len(toys))


def _smooth_spectrum(positions: np.ndarray, degree: int) -> np.ndarray:
    """The cumulative distribution on the grid of the most likely density exp(polynomial)."""
    basis, observed = (
        np.polynomial.legendre.legvander(each, degree)[:, 1:]
        for each in ((_GRID[1:] + _GRID[:-1]) / 2, positions)
    )
    moments = observed.mean(axis=0)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logs = basis @ coefficients
        return logsumexp(logs) - moments @ coefficients, softmax(logs) @ basis - moments

    best = minimize(loss, np.zeros(degree), jac=True, method="BFGS", options={"gtol": 1e-8}).x
    return np.append(0, np.cumsum(softmax(basis @ best)))
