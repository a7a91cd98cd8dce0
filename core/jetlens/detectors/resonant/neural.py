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

    `hidden` gives the size of each layer, and the defaults are those of arXiv:2310.13057, section 3.1. A
    `validation_fraction` of the events is held out, and the `best_epochs` epochs with the lowest loss on them
    are averaged. `anneal` is as for `ANODE`.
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
        """Learn from the features `X` and the resonant mass `m` of the same events."""
        schedule = self._schedule()
        events = against_sidebands(*self._training_events(X, m), self.signal_region, self.sideband_width)
        used = events.weights > 0
        self._fit_folds(
            events.table,
            lambda rows, seed: NeuralClassifier(events.where(rows & used), self.hidden, schedule, seed),
        )
        return self

    def score_samples(self, X: ArrayLike, m: ArrayLike | None = None) -> np.ndarray:
        """The log odds of each row, out of fold for rows given to `fit`. The mass is never an input."""
        table = self._test_table(X)
        return self._score_folds(table, lambda model, rows: model.score(table[rows]))
