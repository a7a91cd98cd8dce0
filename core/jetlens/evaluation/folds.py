"""Dealing events into folds, and choosing the jets that count as background."""

import numpy as np

from jetlens.arrays import id_codes
from jetlens.errors import JetlensError

MAX_FOLDS = 100


def deal_folds(events: np.ndarray | int, folds: int, seed: int | np.random.Generator | None) -> np.ndarray:
    """Each jet's fold, from 0. The jets of an event share one, and the folds hold equally many events.

    `events` has an id for each jet, or is the number of jets if each is an event of its own.

    >>> fold = deal_folds(np.array([7, 7, 3, 3, 9, 9]), 3, 0)
    >>> sorted(fold[::2].tolist()), bool((fold[::2] == fold[1::2]).all())
    ([0, 1, 2], True)
    """
    if not isinstance(folds, int | np.integer) or not 1 <= folds <= MAX_FOLDS:
        raise JetlensError(f"The number of folds must be a whole number up to {MAX_FOLDS}, not {folds!r}.")
    ids = np.arange(events) if isinstance(events, int | np.integer) else events
    codes = id_codes(ids, gaps_count=True)
    return (np.random.default_rng(seed).permutation(codes.max(initial=-1) + 1) % folds).astype(np.int8)[codes]


def background_or_unlabelled(labels: np.ndarray) -> np.ndarray:
    """A mask of the background. If no jet is labelled as that, the unlabelled jets stand in for it.

    A label is 0 for background, 1 for signal, and anything else for an unlabelled jet.

    >>> background_or_unlabelled(np.array([0, 1, -1])), background_or_unlabelled(np.array([1, -1]))
    (array([ True, False, False]), array([False,  True]))
    """
    background = labels == 0
    return background if background.any() else labels != 1
