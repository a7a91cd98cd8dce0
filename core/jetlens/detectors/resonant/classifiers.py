"""The resonant methods that are classifiers of boosted trees: `CWoLa`, `Idealised` and `Supervised`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jetlens.detectors.features import as_table
from jetlens.detectors.resonant import boosted
from jetlens.detectors.resonant.boosted import BoostedClassifier, Labelled, Params
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.detectors.resonant.regions import LEAST_EVENTS, as_window, find_regions
from jetlens.detectors.resonant.screen import screen
from jetlens.errors import JetlensError, JetlensWarning

_SETTINGS = {
    "screened": boosted.SCREENED,
    "plain": boosted.PLAIN,
    "ensemble": boosted.ENSEMBLE,
    "paper": boosted.PAPER,
}
RECIPES = {"mixed": ("screened", "plain")} | {name: (name,) for name in _SETTINGS}
_OTHER_UNITS = 100
_ALIASES = {"learning_rate": "eta", "reg_alpha": "alpha", "reg_lambda": "lambda"}


class _Trees(CrossFitted):
    params: Params | None
    shares_: np.ndarray

    def score_samples(self, X: ArrayLike, m: ArrayLike | None = None) -> np.ndarray:
        """The score of each row, as log odds. A row that was given to `fit` is scored out of fold.

        X  The features that the fit had. A value beyond the training range counts as the nearest within it.
        m  Accepted as by the other methods, but never used.

        Returns a score for each row, which is higher if it is more anomalous. The class has an example.
        """
        table = self._test_table(X)
        return self._score_folds(
            table,
            lambda members, rows: _scores(members, table[rows]) @ self.shares_[self.models_.index(members)],
        )

    @property
    def member_importances_(self) -> np.ndarray:
        """A row for each single model, with each feature's share of what that model's trees gained."""
        return np.array([each.importances for members in self.models_ for each in members])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of what the trees gained. Each model counts by its share of the score."""
        mean = self.shares_.ravel() @ self.member_importances_
        return mean / (mean.sum() or 1.0)

    def _given_params(self) -> Params:
        return {_ALIASES.get(name, name): value for name, value in (self.params or {}).items()}


class _WeakTrees(_Trees):
    recipe: str
    n_members: int
    tuning_trials: int
    tuning_folds: int

    @property
    def selection_rates_(self) -> np.ndarray:
        """For each feature, the share of the folds whose screen kept it."""
        kept = np.concatenate([members[0].features for members in self.models_])
        return np.bincount(kept, minlength=self.n_features_in_) / len(self.models_)

    def _fit(self, events: Labelled) -> Self:
        """Rows of weight 0 get a fold but are not trained on."""
        if self.recipe not in RECIPES:
            raise JetlensError(f"Unknown recipe {self.recipe!r}. Choose from: {', '.join(RECIPES)}.")
        self._require_at_least(n_members=1, tuning_trials=0, tuning_folds=2)
        used = events.weights > 0
        kinds = [kind for kind in RECIPES[self.recipe] for _ in range(self.n_members)]
        self.params_ = [_SETTINGS[kind] | self._given_params() for kind in kinds]
        if self.tuning_trials:
            self.params_ = self._tuned(events.where(used), kinds)

        shares = []

        def fit_fold(rows: np.ndarray, seed: int) -> list[BoostedClassifier]:
            # Neither the screen nor the mixing may see the fold that it will score, or a hunt is biased.
            training = events.where(rows & used)
            features = {kind: _features(kind, training) for kind in RECIPES[self.recipe]}
            by_kind = list(zip(features.values(), self.params_[:: self.n_members], strict=True))
            shares.append(boosted.validated_shares(training, by_kind, seed))
            return [
                BoostedClassifier(training, features[kind], self.params_[k], seed + k)
                for k, kind in enumerate(kinds)
            ]

        self._fit_folds(events.table, fit_fold)
        self.shares_ = np.repeat(shares, self.n_members, axis=1) / self.n_members
        return self

    def _tuned(self, events: Labelled, kinds: list[str]) -> list[Params]:
        seen = {kind: events._replace(table=events.table[:, _features(kind, events)]) for kind in set(kinds)}
        seeds = np.random.default_rng(self.random_state).integers(2**31, size=len(kinds)).tolist()
        return [
            boosted.tune(seen[kind], start, self._given_params(), self.tuning_trials, self.tuning_folds, seed)
            for kind, start, seed in zip(kinds, self.params_, seeds, strict=True)
        ]


class CWoLa(_WeakTrees):
    """Finds a resonance's events by training XGBoost to tell the signal region from its sidebands.

    If the background looks the same in both, the only difference that the trees can learn is the signal. This
    is classification without labels, or CWoLa (arXiv:2310.13057, section 3). If the background's features do
    depend on the mass, the trees learn that instead, and a cut on the score fakes a bump. `jetlens hunt`
    removes that dependence first, and this class alone does not.

    Parameters
    ----------
    signal_region : the window (low, high) to search, in the units of `m`.
    sideband_width : the width of each sideband. By default it is half the region's, as in the paper.
    recipe : "screened" first picks the features in which the signal region has an excess, so that irrelevant
        ones do little harm. That helps a compact signal, and harms one that is spread over many features.
        "plain" trains shallow trees on all the features. "mixed" trains both, and weighs them by how well
        each tells the signal region from the sidebands in events that it has not seen. "ensemble" boosts
        averages of trees that each see a random part of the features, which suits many correlated ones.
        "paper" trains on all the features, with the settings of the paper's Table 1.
    params : XGBoost settings, and `n_estimators`, that replace the recipe's. They are not tuned.
    n_members : how many models of each kind are averaged in a fold. With tuning, each has its own settings.
    tuning_trials, tuning_folds : how many settings the tuning tries, and on how many folds it tests each.
        The paper uses 30 and 10. By default there is no tuning.
    n_folds : how many models are trained. A row that was given to `fit` is scored by the one that did not
        see it, and a new row by the mean of all.
    random_state : the seed of the folds and of the models.

    Attributes
    ----------
    params_ : the XGBoost settings of each member.
    shares_ : each member's share of the score, in a row for each fold. With "mixed", the screened come first.
    folds_ : the fold of each row that was given to `fit`.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> m = np.append(rng.uniform(3.1, 3.9, 2000), rng.normal(3.5, 0.05, 200))
    >>> scores = jl.detectors.CWoLa((3.3, 3.7), n_folds=2, random_state=0).fit(X, m).score_samples(X)
    >>> bool(np.median(scores[2000:]) > np.median(scores[:2000]))
    True
    """

    def __init__(
        self,
        signal_region: tuple[float, float] = (3.3, 3.7),
        *,
        sideband_width: float | None = None,
        recipe: str = "mixed",
        params: Params | None = None,
        n_members: int = 1,
        tuning_trials: int = 0,
        tuning_folds: int = 10,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.signal_region = signal_region
        self.sideband_width = sideband_width
        self.recipe = recipe
        self.params = params
        self.n_members = n_members
        self.tuning_trials = tuning_trials
        self.tuning_folds = tuning_folds
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, m: ArrayLike) -> Self:
        """Learn from the events in the signal region and on both sides of it.

        X  A row of features for each event, as an array or a table.
        m  The resonant mass of each event, in the units of `signal_region`.

        Returns the estimator itself. The class has an example.
        """
        return self._fit(
            against_sidebands(*self._training_events(X, m), self.signal_region, self.sideband_width)
        )


class Idealised(_WeakTrees):
    """Finds signal by training XGBoost to tell the data from a perfect sample of their background.

    A real search has no such sample, so this shows the best that a method which must estimate the background
    could do with as many events.

    recipe, params               Which trees are trained, and settings that replace theirs, as for `CWoLa`.
    n_members                    How many models of each kind are averaged in a fold.
    tuning_trials, tuning_folds  How many settings the tuning tries, and on how many folds it tests each.
    n_folds, random_state        How many models are trained out of fold, and the seed.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> template = rng.normal(0, 1, (2000, 2))
    >>> scores = jl.detectors.Idealised(n_folds=2, random_state=0).fit(X, template).score_samples(X)
    >>> bool(np.median(scores[2000:]) > np.median(scores[:2000]))
    True
    """

    def __init__(
        self,
        *,
        recipe: str = "mixed",
        params: Params | None = None,
        n_members: int = 1,
        tuning_trials: int = 0,
        tuning_folds: int = 10,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.recipe = recipe
        self.params = params
        self.n_members = n_members
        self.tuning_trials = tuning_trials
        self.tuning_folds = tuning_folds
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, template: ArrayLike) -> Self:
        """Learn to tell the data from their background.

        X         A row of features for each event of the data, as an array or a table.
        template  The same features for events of pure background.

        Returns the estimator itself. The class has an example.
        """
        data = self._training_table(X, LEAST_EVENTS)
        background = self._matching_table(template, "The template")
        if len(background) < LEAST_EVENTS:
            raise JetlensError(f"The template has {len(background)} rows and needs {LEAST_EVENTS}.")
        ours, theirs = (np.ptp(np.percentile(each, [25, 75], axis=0), axis=0) for each in (data, background))
        narrow, wide = np.minimum(ours, theirs), np.maximum(ours, theirs)
        for j in np.flatnonzero((narrow > 0) & (wide > _OTHER_UNITS * narrow))[:1]:
            message = (
                f"Feature {self._feature_name(j)} spreads over {ours[j]:.3g} in X and {theirs[j]:.3g} in the "
                "template. Are their units the same?"
            )
            warnings.warn(message, JetlensWarning, stacklevel=2)
        table = np.vstack([data, background])
        return self._fit(Labelled.balanced(table, np.arange(len(table)) < len(data)))


class Supervised(_Trees):
    """XGBoost trained on truth labels, which shows how well the features can separate the signal at all.

    params                 XGBoost settings, and `n_estimators`, that replace the defaults.
    n_folds, random_state  How many models are trained out of fold, and the seed, as for `CWoLa`.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> model = jl.detectors.Supervised(n_folds=2, random_state=0).fit(X, np.arange(2200) >= 2000)
    >>> scores = model.score_samples(X)
    >>> bool(np.median(scores[2000:]) > np.median(scores[:2000]))
    True
    """

    def __init__(self, *, params: Params | None = None, n_folds: int = 5, random_state: int | None = None):
        self.params = params
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, is_signal: ArrayLike) -> Self:
        """Learn to tell signal from background.

        X          A row of features for each event, as an array or a table.
        is_signal  1 for each signal event, and 0 for background.

        Returns the estimator itself. The class has an example.
        """
        table = self._training_table(X)
        labels = as_table(is_signal, "is_signal")
        if labels.shape != (len(table), 1) or not np.isin(labels, (0, 1)).all():
            raise JetlensError(f"is_signal must hold a 0 or a 1 for each of the {len(table):,} rows of X.")
        if labels.min() == labels.max():
            raise JetlensError("is_signal holds one class only. Give both signal and background.")
        events = Labelled.balanced(table, labels[:, 0] == 1)
        params, features = boosted.SUPERVISED | self._given_params(), np.arange(table.shape[1])
        self._fit_folds(
            table, lambda rows, seed: [BoostedClassifier(events.where(rows), features, params, seed)]
        )
        self.shares_ = np.ones((self.n_folds, 1))
        return self


def _scores(members: list[BoostedClassifier], table: np.ndarray) -> np.ndarray:
    return np.column_stack([each.score(table) for each in members])


def _features(kind: str, events: Labelled) -> np.ndarray:
    return screen(*events) if kind == "screened" else np.arange(events.table.shape[1])


def against_sidebands(
    table: np.ndarray, masses: np.ndarray, signal_region: Any, sideband_width: float | None
) -> Labelled:
    """Label the signal region as data and the sidebands as its template. Other events weigh nothing."""
    low, high = as_window(signal_region)
    width = (high - low) / 2 if sideband_width is None else sideband_width
    regions = find_regions(masses, signal_region, width)
    return Labelled(table, regions.inside, regions.weights())
