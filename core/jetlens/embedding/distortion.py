"""How well embedded distances match the EMD (section 4.5 of arXiv:2208.05484)."""

import numpy as np

SAME = 1e-6  # below this two jets are one, and have no ratio


def summarise(embedded: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """With ratio = embedded / true: mean |ratio - 1| (Eq. 2.2), its mean, and its sigma-distortion (Eq. 4.7).

    Pairs of identical clouds have no ratio and are left out. With no other pair, each figure is NaN.

    >>> summarise(np.array([1.0, 3.0]), np.array([2.0, 2.0]))
    {'mean_relative_error': 0.5, 'mean_ratio': 1.0, 'sigma_distortion': 0.25}
    """
    distinct = true > SAME
    ratio = embedded[distinct] / true[distinct] if distinct.any() else np.array([np.nan])
    with np.errstate(invalid="ignore"):
        return {
            "mean_relative_error": float(np.abs(ratio - 1).mean()),
            "mean_ratio": float(ratio.mean()),
            "sigma_distortion": float(((ratio / ratio.mean() - 1) ** 2).mean()),
        }
