"""A fixed part of some jets that stands for them all."""

import numpy as np
import pandas as pd


def stratified(strata: np.ndarray, sizes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of about `count` jets, and the chance that each had. Divide its weight by that.

    The strata get equal numbers, as far as they have them, and at least one each. Within a stratum the chance
    goes with `sizes`, and every so manyth jet is taken. No random number enters, so the part never changes.

    >>> stratified(np.array([0] * 6 + [1] * 2), np.ones(8), 4)
    (array([1, 4, 6, 7]), array([0.33333333, 0.33333333, 1.        , 1.        ]))
    """
    codes = pd.factorize(strata, sort=True)[0]
    held = np.bincount(codes, sizes > 0)
    quotas = np.ceil(_filled(np.ones(len(held)), held, count) - 1e-9)
    positions, chances = [np.empty(0, int)], [np.empty(0)]
    for code, quota in enumerate(quotas):
        members = np.flatnonzero((codes == code) & (sizes > 0))
        members = members[np.argsort(sizes[members], kind="stable")]
        chance = _filled(sizes[members], np.ones(len(members)), quota)
        taken = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
        positions.append(members[taken])
        chances.append(chance[taken])
    order = np.argsort(np.concatenate(positions))
    return np.concatenate(positions)[order], np.concatenate(chances)[order]


def _filled(sizes: np.ndarray, limits: np.ndarray, total: float) -> np.ndarray:
    """Shares of the total that go with the sizes. What one cannot take within its limit goes to the rest."""
    full = np.zeros(len(sizes), bool)
    while not full.all():
        shares = sizes * (total - limits[full].sum()) / sizes[~full].sum()
        over = ~full & (shares >= limits)
        if not over.any():
            return np.where(full, limits, shares)
        full |= over
    return limits.astype(float)
