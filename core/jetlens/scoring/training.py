"""Training a detector on the atlas that it will score, so that no model scores a jet that it has seen."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.evaluation.folds import MAX_FOLDS, background_or_unlabelled, deal_folds
from jetlens.scoring.adapters import Adapter
from jetlens.store.store import Store

MIN_TRAINING_JETS = 10


@dataclass(frozen=True)
class Training:
    """The settings of `Atlas.score(train=True)`."""

    folds: int = 5
    max_train: int = 100_000
    seed: int = 0
    weighted: bool = True


def train_out_of_fold(
    atlas: Store, adapter: Adapter, training: Training, on_fold: Callable[[int], None]
) -> tuple[np.ndarray, list[Adapter], dict[str, Any]]:
    """Each jet's fold, the model that may score each fold, and what the manifest should say of them."""
    if training.max_train < MIN_TRAINING_JETS:
        raise JetlensError(f"--max-train must be at least {MIN_TRAINING_JETS}, not {training.max_train}.")
    events = atlas.events(across_samples=True)
    n_events = len(pd.unique(events))
    if not 2 <= training.folds <= min(n_events, MAX_FOLDS):
        raise JetlensError(
            f"Cannot make {training.folds} folds of {n_events:,} events. Use fewer, from 2 to {MAX_FOLDS}."
        )
    fold, labels = deal_folds(events, training.folds, training.seed), atlas.labels
    usable, trained_on = _training_jets(labels, adapter)
    weights = atlas.column("weight") if training.weighted else np.ones(len(atlas))
    negative = np.count_nonzero(usable & (weights < 0))
    if negative:
        message = (
            f"{negative:,} of {usable.sum():,} training jets have a negative weight, which a detector cannot "
            "learn from. They are left out of the training, and are scored like the rest."
        )
        warnings.warn(message, JetlensWarning, stacklevel=4)
    usable &= weights > 0
    models = []
    for held_out in range(training.folds):
        on_fold(held_out)
        rows = np.flatnonzero(usable & (fold != held_out))
        drawn, drawn_weights = _draw(rows, labels, weights, adapter, training)
        models.append(adapter.fitted(adapter.inputs(atlas, drawn), labels[drawn] == 1, drawn_weights))
    return fold, models, {"trained_on": trained_on, **asdict(training)}


def _training_jets(labels: np.ndarray, adapter: Adapter) -> tuple[np.ndarray, str]:
    if adapter.supervised:
        return labels >= 0, "signal against background"
    return background_or_unlabelled(labels), "background" if (labels == 0).any() else "unlabelled jets"


def _draw(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, adapter: Adapter, training: Training
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows to train on, and their weights if the detector is to be given them.

    Weights shape the signal and the background each on its own, and leave the two in the proportion of their
    counts. A signal's cross section would otherwise make it too light to be learned.
    """
    random = np.random.default_rng(training.seed)
    shuffled = random.permutation(rows)
    drawn = np.sort(shuffled[: training.max_train])
    is_signal = labels[drawn] == 1
    n_signal = np.count_nonzero(is_signal)
    if len(drawn) - n_signal < MIN_TRAINING_JETS or (adapter.supervised and n_signal < 2):
        needs = "signal and background" if adapter.supervised else "background or unlabelled jets"
        raise JetlensError(
            f"A fold has {len(drawn) - n_signal:,} background and {n_signal:,} signal jets to train on. "
            f"This detector needs {needs}: build the atlas with more, each with a role and a weight above 0."
        )
    classes = {label: shuffled[labels[shuffled] == label] for label in np.unique(labels[drawn])}
    if all(np.ptp(weights[members]) == 0 for members in classes.values()):
        return drawn, None
    if adapter.takes_weights:
        means = pd.Series(weights[drawn]).groupby(is_signal).transform("mean")
        return drawn, weights[drawn] / means.to_numpy()
    parts = [
        members[_in_proportion(weights[members], int((labels[drawn] == label).sum()), random)]
        for label, members in classes.items()
    ]
    return np.sort(np.concatenate(parts)), None


def _in_proportion(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` positions, in which each jet appears as often as its weight asks, rounded up or down.

    >>> _in_proportion(np.array([3.0, 0.0, 1.0]), 4, np.random.default_rng(0))
    array([0, 0, 0, 2])
    """
    edges = np.cumsum(weights)
    return np.searchsorted(edges[:-1], (np.arange(count) + random.random()) * edges[-1] / count, "right")
