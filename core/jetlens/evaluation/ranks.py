"""Scores on the one scale that any two detectors share: the background's."""

import numpy as np


def background_ranks(
    scores: np.ndarray, is_background: np.ndarray, weights: np.ndarray, seed: int
) -> np.ndarray:
    """One less the share of the background that outranks each jet, so that a cut above 0.9 keeps 10% of it.

    Tied jets get a random order, and so pass any cut in proportion. A NaN stays one, and is outranked by all.

    >>> background_ranks(np.array([1, 2, 3, 2.5, np.nan]), np.array([1, 1, 1, 0, 1], bool), np.ones(5), 0)
    array([0.375, 0.625, 0.875, 0.75 ,   nan])
    """
    shuffled = np.random.default_rng(seed).permutation(len(scores))
    order = shuffled[np.argsort(-scores[shuffled], stable=True)]
    own = np.where(is_background, weights, 0.0)[order]
    total = own.sum(dtype=float)
    # A jet stands in the middle of its own weight. Negative weights can take the sum backwards.
    above = np.maximum.accumulate(np.cumsum(own, dtype=float) - own / 2)
    ranks = np.empty(len(scores))
    ranks[order] = 1 - above / total if total > 0 else np.nan
    return np.where(np.isnan(scores), np.nan, ranks.clip(0, 1))
