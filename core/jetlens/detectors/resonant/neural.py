"""CWoLa hunting with a neural network, the reference that the trees are compared with."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jetlens.detectors.resonant.classifiers import against_sidebands
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.detectors.resonant.networks import NeuralClassifier, Schedule
from jetlens.errors import JetlensError


class NeuralEstimator(CrossFitted):
    epochs: int
    batch_size: int
    learning_rate: float
    best_epochs: int
    validation_fraction: float
    anneal: bool

    def _schedule(self) -> Schedule:
        self._require_at_least(epochs=1, batch_size=1, best_epochs=1, learning_rate=0.0)
        if not 0 < self.validation_fraction < 1:
            raise JetlensError(
                f"validation_fraction must lie between 0 and 1, not {self.validation_fraction}."
            )
        return Schedule(
            self.epochs,
            self.batch_size,
            self.learning_rate,
            self.best_epochs,
            self.validation_fraction,
            self.anneal,
        )


class NeuralCWoLa(NeuralEstimator):
    """Finds a resonance's events as `CWoLa` does, but with a neural network in place of trees.

    The defaults are those of arXiv:2310.13057, section 3.1.

    hidden                             The size of each layer.
    epochs, batch_size, learning_rate  The training, by Adam. `anneal` is as for `ANODE`.
    validation_fraction, best_epochs   This share of the events is held out, and the epochs with the lowest
                                       loss on them are averaged.
    signal_region, sideband_width      As for `CWoLa`, and so are `n_folds` and `random_state`.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> m = np.append(rng.uniform(3.1, 3.9, 2000), rng.normal(3.5, 0.05, 200))
    >>> model = jl.detectors.NeuralCWoLa((3.3, 3.7), hidden=(8,), epochs=1, n_folds=2)
    >>> model.fit(X, m).score_samples(X, m).shape
    (2200,)
    """

    def __init__(
        self,
        signal_region: tuple[float, float] = (3.3, 3.7),
        *,
        sideband_width: float | None = None,
        hidden: tuple[int, ...] = (64, 64, 64),
        epochs: int = 100,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        anneal: bool = False,
        best_epochs: int = 10,
        validation_fraction: float = 0.5,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.signal_region = signal_region
        self.sideband_width = sideband_width
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.anneal = anneal
        self.best_epochs = best_epochs
        self.validation_fraction = validation_fraction
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, m: ArrayLike) -> Self:
        """Learn from the events in the signal region and on both sides of it.

        X  A row of features for each event, as an array or a table.
        m  The resonant mass of each event, in the units of `signal_region`.

        Returns the estimator itself. The class has an example.
        """
        schedule = self._schedule()
        events = against_sidebands(*self._training_events(X, m), self.signal_region, self.sideband_width)
        used = events.weights > 0
        self._fit_folds(
            events.table,
            lambda rows, seed: NeuralClassifier(events.where(rows & used), self.hidden, schedule, seed),
        )
        return self

    def score_samples(self, X: ArrayLike, m: ArrayLike | None = None) -> np.ndarray:
        """The log odds of each row. A row that was given to `fit` is scored out of fold.

        X  The features that the fit had, for any events.
        m  Accepted as by the other methods, but never used.

        Returns a score for each row, which is higher if it is more anomalous. The class has an example.
        """
        table = self._test_table(X)
        return self._score_folds(table, lambda model, rows: model.score(table[rows]))
