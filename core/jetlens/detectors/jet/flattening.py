"""A stored table that makes a detector's score flat in mass.

`jetlens.decorrelate` needs the whole background at once. A detector sees its jets in batches, so it keeps
the quantiles that its training background had at each mass, and reads every new jet off those.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

_LEVELS = np.linspace(-2.5, 2.5, 21)  # the tabulated quantiles, in standard deviations
_JETS_PER_KNOT = 1500


def fit_flattening(scores: np.ndarray, masses: np.ndarray, name: str = "flat") -> dict[str, np.ndarray]:
    """The table for background jets with these scores and masses. Any rising function of the mass will do."""
    # On a normal scale, even knots follow the background into its tails.
    scale = ndtri((np.argsort(np.argsort(masses)) + 0.5) / len(masses))
    reach = -ndtri(min(_JETS_PER_KNOT / 10 / len(masses), 0.25))
    centres = np.linspace(-reach, reach, 2 + min(len(masses) // _JETS_PER_KNOT, 20))
    order = np.argsort(scores)
    weights = np.exp(-0.5 * ((scale[order] - centres[:, None]) / (0.5 * (centres[1] - centres[0]))) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    quantiles = [np.interp(ndtr(_LEVELS), np.cumsum(each), scores[order]) for each in weights]
    # The ramp keeps each row rising where scores tie.
    return {
        f"{name}_masses": weights @ masses[order],
        f"{name}_quantiles": np.array(quantiles) + 1e-6 * _LEVELS,
    }


def flatten(
    scores: np.ndarray, masses: np.ndarray, table: Mapping[str, np.ndarray], name: str = "flat"
) -> np.ndarray:
    """How many standard deviations each score lies above the median of the background at its mass."""
    knots, quantiles = table[f"{name}_masses"], table[f"{name}_quantiles"]
    own = np.column_stack([np.interp(masses, knots, level) for level in quantiles.T])
    above = (own < scores[:, None]).sum(axis=1).clip(1, len(_LEVELS) - 1)
    low, high = (own[np.arange(len(own)), at] for at in (above - 1, above))
    inside = scores.clip(own[:, 0], own[:, -1])
    levels = _LEVELS[above - 1] + (inside - low) / (high - low) * (_LEVELS[1] - _LEVELS[0])
    # Beyond the table the scale goes on at its mean slope, so that no order is lost.
    return levels + (scores - inside) * np.ptp(_LEVELS) / (own[:, -1] - own[:, 0])
