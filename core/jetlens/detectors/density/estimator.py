"""`BoostedDensity`, which learns each column's own distribution and then how the columns go together."""

from typing import Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike

from jetlens.detectors.density.boosting import Growth, boost, boost_resampled
from jetlens.detectors.density.trees import backward, forward, forward_sorted
from jetlens.detectors.features import TableEstimator, column_names
from jetlens.errors import JetlensError


class BoostedDensity(TableEstimator):
    """Estimates the probability density of a table's rows with boosted trees, and draws new rows from it.

    The method is that of Awaya and Ma (JMLR 2024). Each tree stretches the unit cube so that the data become
    a little more uniform, and the next tree is fitted to its output. The density is the product of those
    stretches, ln f(x) = sum_k ln g_k(r_{k-1}), so it is normalised exactly. The first trees treat each column
    alone, which is the marginal stage. The others learn how the columns depend on one another, which is the
    copula stage. The defaults are Table 2 of arXiv:2310.13057.

    Parameters
    ----------
    n_marginal_trees, marginal_depth : the number of trees for each column alone, and their greatest depth.
    n_copula_trees, copula_depth : the same for the trees that may cut any column.
    learning_rate, gamma : a node of volume V learns at the rate `learning_rate * (1 - log2 V)^-gamma`.
    grid : a node is cut at a multiple of 1 / grid of its width.
    min_samples : a node with fewer points is not cut.
    split_prior : the prior probability of cutting a node.
    bootstrap : fit each tree of the copula stage to its own resample of the rows, drawn with replacement.
    bounds : the lowest and highest value of each column, beyond which the density is zero. By default they
        are the data's range and a tenth more on each side.
    jitter_ties : spread equal values over the gap to their neighbours, since a spike has no density.

    Attributes
    ----------
    marginal_importances_, copula_importances_ : the mean log density that the training gained by cutting
        each column, in each stage. Only the second shows that a column matters, since even pure noise
        gains in the first.

    >>> x = np.random.default_rng(0).normal(size=(20_000, 1))
    >>> model = BoostedDensity(random_state=0).fit(x)
    >>> np.exp(model.score_samples([[0.0], [100.0]])).round(1).tolist()
    [0.4, 0.0]
    """

    def __init__(
        self,
        *,
        n_marginal_trees: int = 100,
        n_copula_trees: int = 2500,
        marginal_depth: int = 10,
        copula_depth: int = 50,
        learning_rate: float = 0.1,
        gamma: float = 0.3,
        grid: int = 100,
        min_samples: int = 10,
        split_prior: float = 0.9,
        bootstrap: bool = False,
        bounds: ArrayLike | None = None,
        jitter_ties: bool = True,
        random_state: int | None = None,
    ):
        self.n_marginal_trees = n_marginal_trees
        self.n_copula_trees = n_copula_trees
        self.marginal_depth = marginal_depth
        self.copula_depth = copula_depth
        self.learning_rate = learning_rate
        self.gamma = gamma
        self.grid = grid
        self.min_samples = min_samples
        self.split_prior = split_prior
        self.bootstrap = bootstrap
        self.bounds = bounds
        self.jitter_ties = jitter_ties
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the density of some rows.

        X  An array or a table, with a row for each point.
        y  Ignored, as in scikit-learn.

        Returns the estimator itself. The class has an example.
        """
        self._check_settings()
        # A stream of its own: data made with the same seed must not be jittered by their own draws.
        seed = self.random_state
        rng = np.random.default_rng(seed.randint(2**31) if isinstance(seed, RandomState) else seed).spawn(1)[
            0
        ]
        table = self._training_table(X)
        given = None if self.bounds is None else _checked_bounds(self.bounds, table, X)
        points = np.array(table.T, order="C")
        self.bounds_ = np.empty((len(points), 2))
        self.marginals_ = []
        for j, column in enumerate(points):
            if self.jitter_ties:
                _jitter(column, rng, (-np.inf, np.inf) if given is None else given[j])
            order = np.argsort(column)
            values = column[order]
            margin = 0.1 * (values[-1] - values[0])
            low, high = self.bounds_[j] = (
                (values[0] - margin, values[-1] + margin) if given is None else given[j]
            )
            values = (values[None] - low) / (high - low)
            self.marginals_.append(
                boost(values, self.n_marginal_trees, self._growth(self.marginal_depth), rng)
            )
            column[order] = values[0]
        n_trees = self.n_copula_trees if len(points) > 1 else 0
        grow = boost_resampled if self.bootstrap else boost
        self.copula_ = grow(points, n_trees, self._growth(self.copula_depth), rng)

        nodes = self.copula_.nodes
        self.marginal_importances_ = np.array([each.nodes["gain"].sum() for each in self.marginals_]) / len(
            table
        )
        self.copula_importances_ = np.bincount(nodes["dim"], nodes["gain"], len(points)) / len(table)
        self._fitted = True
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of the density.

        X  Rows with the columns that the fit had.

        Returns a value for each row, which is -inf outside `bounds_`. The class has an example.
        """
        points, inside = self._to_cube(X)
        log_density = self._forward(points) - np.log(np.ptp(self.bounds_, axis=1)).sum()
        return np.where(inside, log_density, -np.inf)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """How well the density fits some rows.

        X  Rows with the columns that the fit had.
        y  Ignored, as in scikit-learn.

        Returns their mean log density. On new data, a higher value means a better fit.

        >>> import jetlens as jl, numpy as np
        >>> model = jl.BoostedDensity(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 1)))
        >>> model.score([[0.0]]) > model.score([[2.5]])
        True
        """
        return float(self.score_samples(X).mean())

    def marginal_score_samples(self, values: ArrayLike, feature: int) -> np.ndarray:
        """The log density of one column alone, from its marginal stage.

        values   Values of that column.
        feature  The column's number, from 0.

        Returns a value for each, which is -inf outside `bounds_`.

        >>> import jetlens as jl, numpy as np
        >>> model = jl.BoostedDensity(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 1)))
        >>> model.marginal_score_samples([100.0], 0).tolist()
        [-inf]
        """
        self._require_fitted()
        low, high = self.bounds_[feature]
        scaled = (np.asarray(values, dtype=np.float64).ravel() - low) / (high - low)
        log_density = self._forward_marginal(np.clip(scaled, 0, 1), feature) - np.log(high - low)
        return np.where((scaled >= 0) & (scaled <= 1), log_density, -np.inf)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Map rows to the unit cube, where the training data are uniform.

        X  Rows with the columns that the fit had.

        Returns a point for each row, which is NaN outside `bounds_`.

        >>> import jetlens as jl, numpy as np
        >>> model = jl.BoostedDensity(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 1)))
        >>> model.transform([[0.0]]).round(1).tolist()
        [[0.5]]
        """
        points, inside = self._to_cube(X)
        self._forward(points)
        return np.where(inside, points, np.nan).T

    def inverse_transform(self, U: ArrayLike) -> np.ndarray:
        """Undo `transform`.

        U  Points of the unit cube.

        Returns a row in the space of the data for each.

        >>> import jetlens as jl, numpy as np
        >>> model = jl.BoostedDensity(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 1)))
        >>> model.inverse_transform(model.transform([[1.5]])).round(6).tolist()
        [[1.5]]
        """
        points = np.array(self._test_table(np.asarray(U), "U").T, order="C")
        if ((points < 0) | (points > 1)).any():
            raise JetlensError("U must lie in the unit cube, as the output of transform does.")
        backward(points, *self.copula_)
        for j, marginal in enumerate(self.marginals_):
            backward(points[j : j + 1], *marginal)
        return self.bounds_[:, 0] + points.T * np.ptp(self.bounds_, axis=1)

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> np.ndarray:
        """Draw new rows from the fitted density.

        n_samples     How many.
        random_state  A seed.

        Returns an array of those rows.

        >>> import jetlens as jl, numpy as np
        >>> model = jl.BoostedDensity(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 1)))
        >>> model.sample(5, random_state=0).shape
        (5, 1)
        """
        self._require_fitted()
        return self.inverse_transform(
            np.random.default_rng(random_state).random((n_samples, len(self.bounds_)))
        )

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much each column depends on the others, as its share of the copula stage's gain."""
        return self.copula_importances_ / (self.copula_importances_.sum() or 1.0)

    def _check_settings(self) -> None:
        self._require_at_least(
            n_marginal_trees=0,
            n_copula_trees=0,
            marginal_depth=0,
            copula_depth=0,
            gamma=0.0,
            grid=2,
            min_samples=1,
        )
        for name in ("learning_rate", "split_prior"):
            if not 0 < getattr(self, name) < 1:
                raise JetlensError(f"{name} must lie strictly between 0 and 1, not {getattr(self, name)}.")

    def _growth(self, depth: int) -> Growth:
        rates = float(self.learning_rate), float(self.gamma)
        return Growth(int(depth), *rates, int(self.grid), int(self.min_samples), float(self.split_prior))

    def _to_cube(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        scaled = (self._test_table(X) - self.bounds_[:, 0]) / np.ptp(self.bounds_, axis=1)
        return np.array(np.clip(scaled, 0, 1).T, order="C"), ((scaled >= 0) & (scaled <= 1)).all(axis=1)

    def _forward(self, points: np.ndarray) -> np.ndarray:
        marginals = sum(self._forward_marginal(column, j) for j, column in enumerate(points))
        return marginals + forward(points, *self.copula_)

    def _forward_marginal(self, column: np.ndarray, feature: int) -> np.ndarray:
        order = np.argsort(column)
        values, log_density = column[order], np.empty(len(column))
        log_density[order] = forward_sorted(values, *self.marginals_[feature])
        column[order] = values
        return log_density


def _jitter(column: np.ndarray, rng: np.random.Generator, limits: ArrayLike) -> None:
    """Spread each repeated value uniformly up to halfway to its neighbours, in place."""
    values, which, copies = np.unique(column, return_inverse=True, return_counts=True)
    gaps = np.diff(values) / 2
    low = np.clip(values - np.concatenate([gaps[:1], gaps]), *np.asarray(limits))
    high = np.clip(values + np.concatenate([gaps, gaps[-1:]]), *np.asarray(limits))
    tied = copies[which] > 1
    column[tied] = rng.uniform(low[which[tied]], high[which[tied]])


def _checked_bounds(bounds: ArrayLike, table: np.ndarray, X: ArrayLike) -> np.ndarray:
    box = np.asarray(bounds, dtype=np.float64)
    if box.shape != (table.shape[1], 2) or not np.isfinite(box).all():
        raise JetlensError(f"bounds must be a finite (low, high) for each of the {table.shape[1]} features.")
    for j in np.flatnonzero((table.min(axis=0) <= box[:, 0]) | (table.max(axis=0) >= box[:, 1])):
        raise JetlensError(
            f"Feature {column_names(X, len(box))[j]} runs from {table[:, j].min():g} to "
            f"{table[:, j].max():g}, not strictly inside its bounds {box[j].tolist()}. Widen them."
        )
    return box
