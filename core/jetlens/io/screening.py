"""Which of the jets that were read can be measured, and what about them calls for a warning."""

from collections import Counter

import numpy as np

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.jets.container import Jets

# A ghost is softer than this share of its jet's hardest particle. Ghosts only mark areas and flavours.
_GHOST_SHARE = 1e-15
_TINY, _HUGE, _LARGEST_ETA = 1e-30, 1e30, 50  # beyond these a four-vector would overflow
# An entry is event-like if this share of its pT or of its particles lies far from its hardest particle.
_FAR, _FAR_PT, _FAR_PARTICLES = 2.0, 0.1, 0.25
_EVENT_LIKE_SHARE, _INSPECTED_JETS = 0.2, 1_000
# Energy corrections and truncation move a jet's pT by less than this factor.
_STORED_PT_FACTOR, _DISAGREEING_SHARE = 1.25, 0.05


def usable(jets: Jets, name: str = "The jets") -> tuple[Jets, ReadReport]:
    """The jets that can be measured, without their ghosts, and counts of the others."""
    left_out: Counter[str] = Counter()
    whole = without_ghosts(jets)
    notes = () if whole is jets else ("Removed ghosts, which are particles of vanishing pT.",)
    jets = keep(whole, whole.counts > 0, "jets with no constituents", left_out)
    jets = keep(jets, finite(jets), "jets with non-finite values or negative pT", left_out)
    weights = jets.columns["weight"].to_numpy()
    jets = keep(jets, np.isfinite(weights), "jets with a non-finite weight", left_out)
    doubt = (
        f"{name}: many of the jets have particles all around the detector, as whole events do. If they are "
        "events, cluster them (--cluster). Otherwise check that eta and phi are the right columns."
    )
    return jets, ReadReport(len(jets), dict(+left_out), notes, (doubt,) * _look_like_events(jets))


def keep(jets: Jets, good: np.ndarray, reason: str, left_out: Counter[str]) -> Jets:
    left_out[reason] += int((~good).sum())
    return jets if good.all() else jets[good]


def without_ghosts(jets: Jets) -> Jets:
    pt, counts = jets.particles[:, 0], jets.counts
    hardest = np.repeat(pt[jets.offsets[:-1][counts > 0]], counts[counts > 0])
    ghost = (pt > 0) & (pt < np.maximum(_GHOST_SHARE * hardest, _TINY)) & np.isfinite(hardest)
    if not ghost.any():
        return jets
    # Ghosts come last, unless a jet has particles that make it unusable anyway.
    return jets.truncated(counts - np.where(_per_jet(~(pt > 0), jets), 0, _per_jet(ghost, jets)))


def finite(jets: Jets) -> np.ndarray:
    """Which jets have finite values that are not so extreme that a four-vector would overflow."""
    pt, eta, _, mass = jets.particles.T
    extreme = (pt > _HUGE) | (pt < _TINY) | (np.abs(eta) > _LARGEST_ETA) | (mass > _HUGE)
    return jets.finite & (_per_jet(extreme, jets) == 0)


def refuse_crowded(jets: Jets, limit: int, what: str, remedy: str) -> None:
    if (most := jets.counts.max(initial=0)) > limit:
        raise JetlensError(f"{what} has {most:,} particles, over the limit of {limit:,}. {remedy}")


def unit_doubts(jets: Jets, source: Source) -> list[str]:
    """A warning if the typical jet is too hard or too soft to be in GeV."""
    if not len(jets):
        return []
    typical = np.median(np.add.reduceat(jets.particles[:, 0], jets.offsets[:-1]))
    if typical > limits.USUAL_PT[1] and source.units == "GeV":
        return [f"{source.path}: most jets are above 14 TeV. If the file is in MeV, pass --units MeV."]
    if typical < limits.USUAL_PT[0]:
        cause = (
            "If the file is in GeV, leave out --units MeV" if source.units == "MeV" else "pT must be in GeV"
        )
        return [f"{source.path}: most jets are below 2 GeV. {cause}; fractions of the jet's pT will not do."]
    return []


def stored_pt_doubts(jets: Jets, stored: np.ndarray, name: str) -> list[str]:
    """A warning if the constituents do not add up to the pT that the file gives for their jets."""
    if not len(jets):
        return []
    pt, _, phi, _ = jets.particles.T
    # Single precision is ample here, and several times faster.
    phi = phi.astype(np.float32)
    summed = np.hypot(*(np.add.reduceat(pt * part(phi), jets.offsets[:-1]) for part in (np.cos, np.sin)))
    apart = (summed > _STORED_PT_FACTOR * stored) | (stored > _STORED_PT_FACTOR * summed)
    if apart.mean() <= _DISAGREEING_SHARE:
        return []
    return [
        f"In more than {_DISAGREEING_SHARE:.0%} of the jets, the constituents add up to a pT that is over "
        f"{_STORED_PT_FACTOR - 1:.0%} away from the stored {name}. Every observable is computed from the "
        "constituents, so check their units, PUPPI weights and padding, and that all of them were saved."
    ]


def _look_like_events(jets: Jets) -> bool:
    """Whether many of the jets are far wider than any jet of their radius."""
    if not len(jets):
        return False
    jets = jets[:: -(-len(jets) // _INSPECTED_JETS)]
    pt, eta, phi, _ = jets.particles.T
    firsts, counts = jets.offsets[:-1], jets.counts
    turn = (phi - np.repeat(phi[firsts], counts) + np.pi) % (2 * np.pi) - np.pi
    reach = np.repeat(np.fmax(_FAR, 2 * jets.radius), counts)
    far = np.hypot(eta - np.repeat(eta[firsts], counts), turn) > reach
    by_pt = np.add.reduceat(pt * far, firsts) > _FAR_PT * np.add.reduceat(pt, firsts)
    return bool((by_pt | (_per_jet(far, jets) > _FAR_PARTICLES * counts)).mean() > _EVENT_LIKE_SHARE)


def _per_jet(flags: np.ndarray, jets: Jets) -> np.ndarray:
    """How many of each jet's particles are flagged."""
    if not flags.any():
        return np.zeros(len(jets), np.int64)
    return np.diff(np.concatenate([[0], np.cumsum(flags)])[jets.offsets])
