"""Telling when masses of 0 only stand for masses that were never stored, and what is made of them."""

from collections.abc import Callable, Sequence

import numpy as np

from jetlens.jets.container import Jets
from jetlens.jets.fields import ELECTRON, MUON, NEUTRAL_HADRON, PHOTON

WHY_NO_MASSES = (
    "these jets are massless: their file held no masses, or their atlas is compact or rounded. Use jets that "
    "have them"
)
_PROBED_JETS = 32
_PION_MASS = 0.14
# So many particles that might have a mass are never all without one by chance.
_TOO_MANY_MASSLESS = 8
# Made-up masses move an energy by under 1%, and whatever is made of the mass by about its own size.
_LARGE_CHANGE = 0.25


def lacks_masses(jets: Jets) -> bool:
    """Whether some jets have no masses. Leptons and neutral particles do not count, as they may have none."""
    light = np.zeros(len(jets.particles), bool)
    if "type" in jets.fields:
        light = np.isin(jets.fields["type"], (PHOTON, NEUTRAL_HADRON, ELECTRON, MUON))
    if not jets.particles[:, 3].any():
        return not light.all()
    owner = np.repeat(np.arange(len(jets)), jets.counts)
    massless = np.bincount(owner, jets.particles[:, 3], len(jets)) == 0
    return bool((massless & (np.bincount(owner, ~light, len(jets)) >= _TOO_MANY_MASSLESS)).any())


def hangs_on_masses(jets: Jets, compute: Callable[[Jets], Sequence[np.ndarray]]) -> bool:
    """Whether made-up masses would change what `compute` gives altogether, by whatever route it gets them.

    The last axis of each array that it gives runs over quantities, which are judged one by one.
    """
    if not lacks_masses(jets):
        return False
    owner = np.repeat(np.arange(len(jets)), jets.counts)
    massless = np.flatnonzero(np.bincount(owner, jets.particles[:, 3], len(jets)) == 0)
    stored = jets[massless[:: max(len(massless) // _PROBED_JETS, 1)]]
    heavy = stored[:]
    heavy.particles[:, 3] = np.minimum(_PION_MASS, 0.1 * heavy.particles[:, 0])
    before = compute(stored)
    if not any(map(_differs, before, compute(heavy))):
        return False
    is_random = any(map(_differs, before, compute(stored)))
    return not is_random


def _differs(before: np.ndarray, after: np.ndarray) -> bool:
    before, after = (each.reshape(-1, each.shape[-1]).astype(np.float64) for each in (before, after))
    with np.errstate(all="ignore"):
        change, size = np.nansum((after - before) ** 2, axis=0), np.nansum(after**2, axis=0)
    return bool((change > _LARGE_CHANGE**2 * size).any())
