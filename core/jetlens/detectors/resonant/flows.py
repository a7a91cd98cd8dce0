"""ANODE and CATHODE, the neural methods that learn the background's density with normalising flows.

The default sizes and training schedules are those of arXiv:2109.00546.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jetlens.detectors.resonant.anode import masses_or_centre, within
from jetlens.detectors.resonant.boosted import Labelled
from jetlens.detectors.resonant.networks import ConditionalFlow, FlowSpace, NeuralClassifier, Schedule, Shape
from jetlens.detectors.resonant.neural import NeuralEstimator
from jetlens.detectors.resonant.regions import as_window, find_regions


class _Flows(NeuralEstimator):
    blocks: int
    width: int
    layers: int
    batch_norm: bool
    weight_decay: float

    def _flow_settings(self) -> tuple[Shape, Schedule]:
        self._require_at_least(blocks=1, width=1, layers=1, weight_decay=0.0)
        if self.batch_norm:
            self._require_at_least(batch_size=2)
        schedule = self._schedule()._replace(weight_decay=self.weight_decay)
        return Shape(self.blocks, self.width, self.layers, self.batch_norm), schedule


class ANODE(_Flows):
    """Finds events where the signal region's density is above the background's, by normalising flows.

    One flow learns the density of the features, given the mass, inside the signal region. Another learns it
    outside, and stands for the background. The score is the logarithm of their ratio.

    Parameters
    ----------
    blocks, layers, width : each flow is masked autoregressive. It has `blocks` affine blocks, each with
        `layers` hidden layers of `width` units.
    batch_norm : normalise the batch after each block.
    epochs, batch_size, learning_rate, weight_decay : the training, by Adam.
    anneal : raise the learning rate over the first tenth of the steps, and then lower it to zero. That allows
        a higher rate and far fewer epochs.
    validation_fraction, best_epochs : this share of the events is held out, and the epochs with the lowest
        loss on them are averaged.
    fine_tune : if above 0, the inner flow starts from the trained outer one, and gets this share of the
        epochs and of the learning rate. Their errors then largely cancel. The published method does not.
    signal_region, n_folds, random_state : as for `TreeANODE`.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> m = np.append(rng.uniform(3.1, 3.9, 2000), rng.normal(3.5, 0.05, 200))
    >>> model = jl.detectors.ANODE((3.3, 3.7), blocks=1, width=8, epochs=1, n_folds=2)
    >>> model.fit(X, m).score_samples(X, m).shape
    (2200,)
    """

    def __init__(
        self,
        signal_region: tuple[float, float] = (3.3, 3.7),
        *,
        blocks: int = 15,
        width: int = 128,
        layers: int = 2,
        batch_norm: bool = True,
        epochs: int = 100,
        batch_size: int = 256,
        learning_rate: float = 1e-4,
        weight_decay: float = 1e-6,
        anneal: bool = False,
        best_epochs: int = 10,
        validation_fraction: float = 0.5,
        fine_tune: float = 0.0,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.signal_region = signal_region
        self.blocks = blocks
        self.width = width
        self.layers = layers
        self.batch_norm = batch_norm
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.anneal = anneal
        self.best_epochs = best_epochs
        self.validation_fraction = validation_fraction
        self.fine_tune = fine_tune
        self.n_folds = n_folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, m: ArrayLike) -> Self:
        """Learn from the events in the signal region and on both sides of it.

        X  A row of features for each event, as an array or a table.
        m  The resonant mass of each event, in the units of `signal_region`.

        Returns the estimator itself. The class has an example.
        """
        self._require_at_least(fine_tune=0.0)
        shape, schedule = self._flow_settings()
        gentle = schedule._replace(
            epochs=math.ceil(self.fine_tune * self.epochs), learning_rate=self.fine_tune * self.learning_rate
        )
        table, masses = self._training_events(X, m)
        inside = find_regions(masses, self.signal_region).inside

        def fit_fold(rows: np.ndarray, seed: int) -> list[ConditionalFlow]:
            space = FlowSpace(table[rows], masses[rows])
            data, outside = rows & inside, rows & ~inside
            outer = ConditionalFlow(space, table[outside], masses[outside], shape, schedule, seed)
            start, training = (outer, gentle) if self.fine_tune else (shape, schedule)
            return [ConditionalFlow(space, table[data], masses[data], start, training, seed), outer]

        self._fit_folds(table, fit_fold)
        return self

    def score_samples(self, X: ArrayLike, m: ArrayLike | None = None) -> np.ndarray:
        """The log ratio of the two densities. A row that was given to `fit` is scored out of fold.

        X  The features that the fit had, for any events.
        m  Their masses. Without them, or outside the signal region, the region's centre is used.

        Returns a score for each row, which is higher if it is more anomalous. The class has an example.
        """
        table = self._test_table(X)
        masses = within(masses_or_centre(m, len(table), self.signal_region), as_window(self.signal_region))

        def log_ratio(flows: list[ConditionalFlow], rows: np.ndarray) -> np.ndarray:
            data, background = (flow.log_density(table[rows], masses[rows]) for flow in flows)
            return data - background

        return self._score_folds(table, log_ratio)


class CATHODE(_Flows):
    """Finds signal by training a network to tell the data from background events that a flow generates.

    The flow is fitted outside the signal region, and then generates events at masses inside it. The
    classifier is that of `NeuralCWoLa`.

    Parameters
    ----------
    oversampling : how many events are generated for each real one in the signal region.
    blocks, layers, width, batch_norm : the shape of the flow, as for `ANODE`.
    epochs, batch_size, learning_rate, weight_decay : the training of the flow, by Adam.
    classifier_hidden : the size of each layer of the classifier.
    classifier_epochs, classifier_batch_size, classifier_learning_rate : the training of the classifier.
    anneal, validation_fraction, best_epochs : as for `ANODE`. They hold for the flow and the classifier.
    signal_region, n_folds, random_state : as for `TreeANODE`.

    >>> import jetlens as jl, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (2000, 2)), rng.normal(3, 0.3, (200, 2))])
    >>> m = np.append(rng.uniform(3.1, 3.9, 2000), rng.normal(3.5, 0.05, 200))
    >>> model = jl.detectors.CATHODE((3.3, 3.7), blocks=1, width=8, epochs=1, classifier_epochs=1, n_folds=2)
    >>> model.fit(X, m).score_samples(X, m).shape
    (2200,)
    """

    def __init__(
        self,
        signal_region: tuple[float, float] = (3.3, 3.7),
        *,
        blocks: int = 15,
        width: int = 128,
        layers: int = 2,
        batch_norm: bool = True,
        epochs: int = 100,
        batch_size: int = 256,
        learning_rate: float = 1e-4,
        weight_decay: float = 1e-6,
        anneal: bool = False,
        oversampling: int = 3,
        classifier_hidden: tuple[int, ...] = (64, 64, 64),
        classifier_epochs: int = 100,
        classifier_batch_size: int = 128,
        classifier_learning_rate: float = 1e-3,
        best_epochs: int = 10,
        validation_fraction: float = 0.5,
        n_folds: int = 5,
        random_state: int | None = None,
    ):
        self.signal_region = signal_region
        self.blocks = blocks
        self.width = width
        self.layers = layers
        self.batch_norm = batch_norm
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.anneal = anneal
        self.oversampling = oversampling
        self.classifier_hidden = classifier_hidden
        self.classifier_epochs = classifier_epochs
        self.classifier_batch_size = classifier_batch_size
        self.classifier_learning_rate = classifier_learning_rate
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
        self._require_at_least(
            oversampling=1, classifier_epochs=1, classifier_batch_size=1, classifier_learning_rate=0.0
        )
        shape, schedule = self._flow_settings()
        classifying = self._schedule()._replace(
            epochs=self.classifier_epochs,
            batch_size=self.classifier_batch_size,
            learning_rate=self.classifier_learning_rate,
        )
        table, masses = self._training_events(X, m)
        inside = find_regions(masses, self.signal_region).inside

        def fit_fold(rows: np.ndarray, seed: int) -> NeuralClassifier:
            data, outside = rows & inside, rows & ~inside
            space = FlowSpace(table[rows], masses[rows])
            flow = ConditionalFlow(space, table[outside], masses[outside], shape, schedule, seed)
            drawn = flow.sample(np.tile(masses[data], self.oversampling), seed)
            both = np.vstack([table[data], drawn[np.isfinite(drawn).all(axis=1)]])
            events = Labelled.balanced(both, np.arange(len(both)) < data.sum())
            return NeuralClassifier(events, self.classifier_hidden, classifying, seed)

        self._fit_folds(table, fit_fold)
        return self

    def score_samples(self, X: ArrayLike, m: ArrayLike | None = None) -> np.ndarray:
        """The log odds of each row. A row that was given to `fit` is scored out of fold.

        X  The features that the fit had, for any events.
        m  Accepted as by the other methods, but never used.

        Returns a score for each row, which is higher if it is more anomalous. The class has an example.
        """
        table = self._test_table(X)
        return self._score_folds(table, lambda model, rows: model.score(table[rows]))
