"""Whether the standard kinds and the shipped detectors mean anything for some jets.

Both were made on hard jets without pileup. They give a number for any jet, and nothing in that number shows
when the jet is of another sort.
"""

from collections import Counter

import numpy as np
import pandas as pd

from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.kinematics import kinematics

# The softest prong that the kinds count has a kT of 0.7% of the pT. Below this it is a single hadron's.
LEAST_PT_FOR_KINDS = 200.0
# The pT in GeV that the shipped detectors were trained on. `mass` is a plain cut, and suits any jet.
_WIDE, _NARROW = (400.0, 1800.0), (1000.0, 1450.0)
TRAINED_PT = dict.fromkeys(("wide", "emd_radiation"), _WIDE)
TRAINED_PT |= dict.fromkeys(
    ("autoencoder", "mlp", "xgboost", "isolation_forest", "rarity", "emd_knn"), _NARROW
)
_RADII = (0.7, 1.1)  # about the 0.8 and 1.0 of their training
# A jet is outside a range if it is beyond it by the first factor, and far outside by the second.
_NEAR, _FAR = 1.25, 2.0
# Every sample has tails, so it takes this share of the jets to make a whole atlas unsuitable.
_MANY = 0.25
# A jet has pileup if its even part exceeds all of these: in GeV per unit area, in GeV, and as a share of it.
_PILEUP_DENSITY, _PILEUP_PT, _PILEUP_SHARE = 12.0, 24.0, 0.02
_SECTORS, _RING = 6, 0.5

Tally = Counter[str]
"""How many jets are of each sort that matters here. The tallies of several chunks add up."""


def tally(jets: Jets, measured: pd.DataFrame | None = None) -> Tally:
    """Give the jets' `measured` observables if they are at hand."""
    axes = kinematics(jets) if measured is None else measured
    pt, radius = axes["pt"].to_numpy(), np.nan_to_num(jets.radius, nan=DEFAULT_RADIUS)
    even = _even_pt(jets, axes["eta"].to_numpy(), axes["phi"].to_numpy(), radius)
    least = np.maximum(np.maximum(_PILEUP_DENSITY * np.pi * radius**2, _PILEUP_PT), _PILEUP_SHARE * pt)
    sorts = {
        "soft": pt < LEAST_PT_FOR_KINDS,
        "pileup": even > least,
        "radius": (radius < _RADII[0]) | (radius > _RADII[1]),
    }
    for low, high in (_WIDE, _NARROW):
        for factor in (_NEAR, _FAR):
            sorts[_outside(low, factor)] = (pt < low / factor) | (pt > high * factor)
    return Counter({"jets": len(jets)} | {name: int(found.sum()) for name, found in sorts.items()})


def _outside(low: float, factor: float) -> str:
    return f"outside {low:g} by {factor:g}"


def _even_pt(jets: Jets, eta: np.ndarray, phi: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The pT that is spread evenly over each jet, judged by the median of the sectors of its outer ring.

    A prong or a gluon fills one or two sectors, and pileup fills them all.
    """
    jet = np.repeat(np.arange(len(jets)), jets.counts)
    along = jets.particles[:, 1] - eta[jet]
    around = jets.particles[:, 2] - phi[jet]
    around -= 2 * np.pi * np.rint(around / (2 * np.pi))
    reach = (along**2 + around**2) / (radius**2)[jet]
    ring = np.flatnonzero((reach > _RING**2) & (reach < 1))
    sector = np.floor(np.arctan2(around[ring], along[ring]) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    sums = np.bincount(jet[ring] * _SECTORS + sector, jets.particles[ring, 0], len(jets) * _SECTORS)
    return np.median(sums.reshape(-1, _SECTORS), axis=1) * _SECTORS / (1 - _RING**2)


def why_kinds_are_unfit(found: Tally) -> str:
    """A sentence on why the standard kinds do not suit these jets, or "" if they do."""
    causes = _pileup(found)
    if _share(found, "soft") > _MANY:
        causes.insert(0, f"{_share(found, 'soft'):.0%} have a pT below {LEAST_PT_FOR_KINDS:g} GeV")
    return f"The standard kinds are not meaningful for these jets: {', and '.join(causes)}." if causes else ""


def why_detector_is_unfit(shipped_name: str, found: Tally) -> str:
    """The same for a shipped detector."""
    if shipped_name not in TRAINED_PT:
        return ""
    low, high = TRAINED_PT[shipped_name]
    outside, causes = _share(found, _outside(low, _NEAR)), []
    if outside > _MANY:
        causes.append(f"{outside:.0%} have a pT well outside the {low:,g} to {high:,g} GeV of the training")
    if _share(found, "radius") > _MANY:
        causes.append(f"{_share(found, 'radius'):.0%} have a radius far from the 0.8 to 1 of the training")
    causes += _pileup(found)
    return f"Not made for these jets: {', and '.join(causes)}." if causes else ""


def is_far_off(shipped_name: str, found: Tally) -> bool:
    """Whether a detector's scores are meaningless here, and not only weaker than on its own jets."""
    if shipped_name not in TRAINED_PT:
        return False
    far = _outside(TRAINED_PT[shipped_name][0], _FAR)
    return _share(found, far) > 0.5 or bool(why_kinds_are_unfit(found))


def _pileup(found: Tally) -> list[str]:
    """A third of clean jets may pass for having pileup, through their own radiation, so it takes most."""
    share = _share(found, "pileup")
    return [f"{share:.0%} are filled with soft particles, as by pileup"] if share > 0.5 else []


def _share(found: Tally, sort: str) -> float:
    return found[sort] / max(found["jets"], 1)
