"""Histograms of how a map's distances differ from the EMD, as plain lists that JSON can hold.

They are the data for Figs. 11 and 18 to 20 of arXiv:2208.05484.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jetlens.embedding.distortion import SAME, summarise

RATIO_EDGES = np.linspace(0, 2, 51)
_PLANE_BINS, _PROFILE_BINS, _CLASS_BINS = 40, 20, 30
_MIN_PAIRS = 5


def best_scale(embedded: np.ndarray, true: np.ndarray) -> float:
    """The s that minimises mean |s ratio - 1|: the median of 1 / ratio, weighted by the ratio.

    >>> best_scale(np.array([2.0, 4.0, 9.0]), np.array([1.0, 2.0, 3.0]))
    0.5
    """
    usable = (true > SAME) & (embedded > 0)
    if not usable.any():
        return 1.0
    ratio = np.sort(embedded[usable] / true[usable])
    weight = np.cumsum(ratio)
    return float(1 / ratio[np.searchsorted(weight, weight[-1] / 2)])


def reach(true: np.ndarray) -> float:
    """The end of the distance axis: all but the last thousandth of the pairs lie below it."""
    return max(float(np.quantile(true, 0.999)), SAME) if len(true) else 1.0


def profile(embedded: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """`summarise`, with the ratio's histogram, its mean and spread by distance, and embedded against true.

    Distance bins divide 0 to "reach" evenly. Values past the end of an axis count in its last bin.
    """
    top = reach(true)
    distinct = true > SAME
    summary = summarise(embedded, true)
    embedded, true = embedded[distinct], true[distinct]
    ratio = embedded / true
    column = _bins(true, top, _PROFILE_BINS)
    filled = np.flatnonzero(np.bincount(column) >= _MIN_PAIRS)
    cell = _bins(embedded, top, _PLANE_BINS) * _PLANE_BINS + _bins(true, top, _PLANE_BINS)
    return summary | {
        "reach": top,
        "ratio_counts": _counts(ratio, RATIO_EDGES[-1], len(RATIO_EDGES) - 1),
        "by_distance": {
            "distance": [float(true[column == at].mean()) for at in filled],
            "mean": [float(ratio[column == at].mean()) for at in filled],
            "spread": [float(ratio[column == at].std()) for at in filled],
        },
        "plane_counts": np.bincount(cell, minlength=_PLANE_BINS**2).reshape(_PLANE_BINS, -1).tolist(),
    }


def between_classes(true: np.ndarray, classes: Sequence[str] | np.ndarray) -> dict[str, Any]:
    """Histograms of the distances between each two classes, from all pairs in the order of `triu_indices`."""
    names = list(dict.fromkeys(classes))
    codes = np.array([names.index(name) for name in classes], int)
    first, second = (codes[rows] for rows in np.triu_indices(len(codes), 1))
    top = reach(true)
    counts: dict[str, dict[str, list[int]]] = {name: {} for name in names}
    for a, b in np.unique(np.sort(np.column_stack([first, second]), axis=1), axis=0):
        chosen = ((first == a) & (second == b)) | ((first == b) & (second == a))
        counts[names[a]][names[b]] = counts[names[b]][names[a]] = _counts(true[chosen], top, _CLASS_BINS)
    return {"reach": top, "counts": counts}


def edges(counts: Sequence[int], top: float) -> np.ndarray:
    return np.linspace(0, top, len(counts) + 1)


def density(counts: Sequence[int], top: float) -> np.ndarray:
    """A histogram from 0 to `top`, scaled to unit area."""
    return np.array(counts) * len(counts) / (top * max(sum(counts), 1))


def _bins(values: np.ndarray, top: float, count: int) -> np.ndarray:
    return np.minimum(values / top * count, count - 1).astype(int)


def _counts(values: np.ndarray, top: float, count: int) -> list[int]:
    return np.bincount(_bins(values, top, count), minlength=count).tolist()
