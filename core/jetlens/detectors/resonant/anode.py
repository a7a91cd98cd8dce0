"""TreeANODE, which finds events in places where the data are denser than the background should be."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from jetlens.detectors.density.estimator import BoostedDensity
from jetlens.detectors.resonant.decorrelation import Decorrelation
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.detectors.resonant.regions import as_masses, as_window, find_regions, unit_advice
from jetlens.detectors.resonant.whitening import Whitening
from jetlens.errors import JetlensError


class TreeANODE(CrossFitted):
    """Finds events whose features are more common in the signal region than the sidebands would suggest.

    This is ANODE with boosted density trees (arXiv:2310.13057, section 4). The score is the logarithm of R =
    p(x | m) / p(x | m, background), Eq. 4.1, for features x and mass m. The background's density is taken to
    be linear in m between the edges of the signal region, Eq. 4.6. One `BoostedDensity` of the mass and the
    features, fitted to all events, gives the density at m and at both edges.

    Parameters
    ----------
    signal_region : the window (low, high) to search, in the units of `m`.
    decorrelate : first shift and scale each feature so that it follows m less (section 4.5). Without this,
        a feature whose range moves with m defeats the interpolation.
    pin_edges : when decorrelating, hold a feature's hard edge still. The paper does not.
    whiten : first remove the linear correlations in each group of features whose dependence is mostly linear.
        The paper does not, but without this, correlated noise buries a small signal.
    density : an unfitted `BoostedDensity` to take settings from. By default they are the paper's Table 2.
    n_members : how many densities are averaged in each fold. The trees are random, so more lower the noise.
    n_folds : how many models are trained. A row that was given to `fit` is scored by the one that did not
        see it, and a new row by the mean of all.
    random_state : the seed of the folds and of the models.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> m = np.append(rng.uniform(3.1, 3.9, 2000), rng.normal(3.5, 0.05, 200))
    >>> density = jl.BoostedDensity(n_marginal_trees=10, n_copula_trees=100)
    >>> model = jl.detectors.TreeANODE((3.3, 3.7), density=density, n_folds=2, random_state=0).fit(X, m)
    >>> scores = model.score_samples(X, m)
    >>> bool(np.median(scores[2000:]) > np.median(scores[:2000]))
    True
    """

    def __init__(
        self,
        signal_region: tuple[float, float] = (3.3, 3.7),
        *,
        decorrelate: bool = False,
        pin_edges: bool = True,
        whiten: bool = True,
        density: BoostedDensity | None = None,
        n_members: int = 1,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.signal_region = signal_region
        self.decorrelate = decorrelate
        self.pin_edges = pin_edges
        self.whiten = whiten
        self.density = density
        self.n_members = n_members
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, m: ArrayLike) -> Self:
        """Learn from the events in the signal region and on both sides of it.

        X  A row of features for each event, as an array or a table.
        m  The resonant mass of each event, in the units of `signal_region`.

        Returns the estimator itself. The class has an example.
        """
        self._require_at_least(n_members=1)
        table, masses = self._training_events(X, m)
        find_regions(masses, self.signal_region)
        self._fit_folds(table, lambda rows, seed: _Ratio(self, table[rows], masses[rows], seed))
        return self

    def score_samples(
        self, X: ArrayLike, m: ArrayLike | None = None, *, at_centre: bool = False
    ) -> np.ndarray:
        """The score ln R of each row. A row that was given to `fit` is scored out of fold.

        X          The features that the fit had. A value beyond their range counts as the nearest within it.
        m          The masses. Without them, or outside the signal region, R is taken at the region's centre.
        at_centre  Take R at the centre for every event, and use `m` only to decorrelate. At an event's own
                   mass, R is 1 at the region's edges, so a cut on it makes a peak.

        Returns a score for each row, which is higher if it is more anomalous. The class has an example.
        """
        table = self._test_table(X)
        masses = masses_or_centre(m, len(table), self.signal_region)
        return self._score_folds(table, lambda model, rows: model.score(table[rows], masses[rows], at_centre))

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much each feature depends on the mass and the others, as its share of the copula's gain."""
        gains = np.zeros(self.n_features_in_)
        for model in self.models_:
            gains[model.varying] += sum(each.copula_importances_[1:] for each in model.densities)
        return gains / (gains.sum() or 1.0)


def masses_or_centre(m: Any, count: int, signal_region: Any) -> np.ndarray:
    low, high = as_window(signal_region)
    masses = np.full(count, (low + high) / 2) if m is None else as_masses(m, count)
    if not ((masses >= low) & (masses <= high)).any() and unit_advice(masses, low, high, least=1):
        raise JetlensError(
            f"The masses run from {masses.min():g} to {masses.max():g}, but the fit's signal region was "
            f"({low:g}, {high:g}). Give them in the same units: both GeV or both TeV."
        )
    return masses


def within(masses: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    return np.where((masses >= window[0]) & (masses <= window[1]), masses, np.mean(window))


class _Ratio:
    """One fold's densities."""

    def __init__(self, settings: TreeANODE, table: np.ndarray, masses: np.ndarray, seed: int):
        self.window = as_window(settings.signal_region)
        self.decorrelation = None
        if settings.decorrelate:
            self.decorrelation = Decorrelation(table, masses, self.window, settings.pin_edges)
            table = self.decorrelation.apply(table, masses)
        self.unmixed_limits = table.min(axis=0), table.max(axis=0)
        self.whitening = Whitening(table) if settings.whiten else None
        if self.whitening:
            table = self.whitening.apply(table)
        self.limits = table.min(axis=0), table.max(axis=0)
        # A rare flag can be constant in one fold's events, and then has no density.
        self.varying = self.limits[0] < self.limits[1]
        joint = np.column_stack([masses, table[:, self.varying]])
        self.densities = [
            clone(settings.density or BoostedDensity()).set_params(random_state=seed + member).fit(joint)
            for member in range(settings.n_members)
        ]

    def score(self, table: np.ndarray, masses: np.ndarray, at_centre: bool) -> np.ndarray:
        if self.decorrelation:
            table = self.decorrelation.apply(table, masses)
        if self.whitening:
            table = self.whitening.apply(np.clip(table, *self.unmixed_limits))
        low, high = self.window
        table = np.clip(table, *self.limits)[:, self.varying]
        masses = np.full(len(table), (low + high) / 2) if at_centre else within(masses, self.window)
        share = (masses - low) / (high - low)
        with np.errstate(divide="ignore"):
            log_shares = np.log(1 - share), np.log(share)
        ratios = []
        for density in self.densities:
            at_low, at_mass, at_high = (_conditional(density, table, at) for at in (low, masses, high))
            ratios.append(at_mass - np.logaddexp(log_shares[0] + at_low, log_shares[1] + at_high))
        return np.mean(ratios, axis=0)


def _conditional(density: BoostedDensity, table: np.ndarray, mass: Any) -> np.ndarray:
    """ln p(x | m). Without the division by p(m), the falling spectrum would mis-weight the two edges."""
    masses = np.broadcast_to(mass, len(table))
    return density.score_samples(np.column_stack([masses, table])) - density.marginal_score_samples(masses, 0)
