"""Checks on the arrays that every measure takes."""

import numpy as np
from numpy.typing import ArrayLike

from jetlens.errors import JetlensError


def as_floats(values: ArrayLike) -> np.ndarray:
    """Single precision stays single, so that a cut means what `values >= cut` means in NumPy."""
    array = np.asarray(values)
    return array if array.dtype == np.float32 else np.asarray(array, np.float64)


def scores_and_labels(scores: ArrayLike, is_signal: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    values, labels = as_floats(scores), np.asarray(is_signal)
    if values.ndim != 1 or labels.shape != values.shape:
        raise JetlensError(
            f"scores has shape {values.shape} and is_signal {labels.shape}. Give one of each per jet."
        )
    if labels.dtype != bool and not set(labels.tolist()) <= {0, 1}:
        raise JetlensError("is_signal must be true or false (1 or 0). Leave unlabelled jets out.")
    return values, labels.astype(bool, copy=False)


def checked_weights(weights: ArrayLike | None, n: int) -> np.ndarray:
    if weights is None:
        return np.broadcast_to(1.0, n)
    array = as_floats(weights)
    if array.shape != (n,) or not np.isfinite(array).all():
        raise JetlensError(f"weights must be {n:,} finite numbers, one per jet.")
    return array
