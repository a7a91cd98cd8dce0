"""Jets as a slightly different detector, or a busier collision, would have given them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jetlens.errors import JetlensError
from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.fields import FIELDS, NEUTRAL_HADRON, PHOTON
from jetlens.jets.kinematics import kinematics
from jetlens.jets.observables import OBSERVABLES, observables

# The chance that a particle of unknown charge is a track.
_CHARGED_SHARE = 0.6
# Pileup's tracks point to other vertices and are removed, so what is left is neutral. Its pT starts at a
# calorimeter's threshold, and falls exponentially to a mean of 1 GeV.
_PILEUP_THRESHOLD, _PILEUP_SLOPE = 0.5, 0.5
_PILEUP_PHOTON_SHARE = 0.7
_MOST_PILEUP = 1000


def vary(
    jets: Jets,
    *,
    energy_scale: ArrayLike = 1.0,
    lost_tracks: ArrayLike = 0.0,
    angular_smearing: ArrayLike = 0.0,
    pileup: ArrayLike = 0.0,
    random_state: int | None = 0,
) -> Jets:
    """Change jets as another detector or another run might, to see whether a result survives it.

    jets              Any `Jets`. They are left as they are.
    energy_scale      The factor on every particle's pT and mass, such as 1.03.
    lost_tracks       The chance that each charged particle is lost. A particle of unknown charge is taken to
                      be charged 60% of the time. A jet that would lose everything keeps its hardest particle.
    angular_smearing  Coarser angles: the standard deviation of a shift in each particle's eta and phi.
    pileup            The mean number of particles added to a jet, evenly within its radius, or within 0.8 if
                      that is unknown. They are photons and neutral hadrons with a mean pT of 1 GeV.
    random_state      The seed.

    Each change is one number, or one for each jet. The jets are not clustered again.

    Returns as many jets, in the same order, with their particle fields. A field that is not a standard one is
    NaN for the pileup. Standard observables among the jets' columns are measured again. Their `kind` and
    their scores no longer hold, and are dropped.

    >>> jets = Jets.from_padded([[[400, 0, 0], [100, 0.3, 0]]], fields={"charge": [[1, -1]]})
    >>> vary(jets, energy_scale=1.05).constituents(0)[:, 0].tolist()
    [420.0, 105.0]
    >>> busy = vary(jets, pileup=20)
    >>> int(busy.counts[0]) > 2, busy.fields["charge"][:3].tolist()
    (True, [1.0, -1.0, 0.0])
    """
    if not isinstance(jets, Jets):
        raise JetlensError(
            f"vary takes Jets, not {type(jets).__name__}. Use jetlens.read, Jets.from_padded or atlas.jets."
        )
    scale = _for_each_jet(energy_scale, "energy_scale", len(jets), 1e-3, 1e3)
    loss = _for_each_jet(lost_tracks, "lost_tracks", len(jets), 0, 1)
    smearing = _for_each_jet(angular_smearing, "angular_smearing", len(jets), 0, 1)
    added = _for_each_jet(pileup, "pileup", len(jets), 0, _MOST_PILEUP)
    # Each change has its own stream, so that turning one on leaves the others' draws as they were.
    seeds = np.random.SeedSequence(random_state, spawn_key=(0x7A21,)).spawn(3)
    losing, shifting, piling = (np.random.default_rng(seed) for seed in seeds)

    owners = np.repeat(np.arange(len(jets)), jets.counts)
    particles = jets.particles.copy()
    particles[:, [0, 3]] *= scale[owners, None]
    if smearing.any():
        particles[:, 1:3] += smearing[owners, None] * shifting.standard_normal((len(particles), 2))
    kept = _surviving(jets, owners, loss, losing)
    particles, owners = particles[kept], owners[kept]
    fields = {name: values[kept] for name, values in jets.fields.items()}

    if added.any():
        extra, extra_owners, extra_fields = _pileup(jets, added, piling)
        owners = np.concatenate([owners, extra_owners])
        order = np.argsort(owners, kind="stable")
        particles = np.concatenate([particles, extra])[order]
        fields = {name: np.concatenate([fields[name], extra_fields[name]])[order] for name in fields}

    varied = Jets.from_flat(particles, np.bincount(owners, minlength=len(jets)), jets.columns, fields)
    return _with_true_columns(varied.with_radius(jets.radius).with_truncation(jets.is_truncated))


def _for_each_jet(given: Any, name: str, count: int, least: float, most: float) -> np.ndarray:
    try:
        values = np.broadcast_to(np.asarray(given, float), (count,))
    except (TypeError, ValueError):
        raise JetlensError(f"{name} must be one number, or one for each of the {count:,} jets.") from None
    outside = ~((values >= least) & (values <= most))
    if outside.any():
        raise JetlensError(f"{name} must lie between {least:g} and {most:g}, not at {values[outside][0]:g}.")
    return values


def _surviving(jets: Jets, owners: np.ndarray, loss: np.ndarray, random: np.random.Generator) -> np.ndarray:
    charge = jets.fields.get("charge", np.full(len(owners), np.nan))
    is_track = np.where(np.isnan(charge), _CHARGED_SHARE, charge != 0)
    kept = random.random(len(owners)) >= loss[owners] * is_track
    emptied = (np.bincount(owners[kept], minlength=len(jets)) == 0) & (jets.counts > 0)
    kept[jets.offsets[:-1][emptied]] = True
    return kept


def _pileup(
    jets: Jets, mean: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The particles to add, the jet of each, and their fields. A jet with no axis gets none."""
    axes = kinematics(jets)[["eta", "phi"]].to_numpy()
    owners = np.repeat(np.arange(len(jets)), random.poisson(mean) * np.isfinite(axes).all(axis=1))
    count = len(owners)
    distance = np.nan_to_num(jets.radius, nan=DEFAULT_RADIUS)[owners] * np.sqrt(random.random(count))
    direction = random.uniform(0, 2 * np.pi, count)
    particles = np.zeros((count, 4))
    particles[:, 0] = _PILEUP_THRESHOLD + random.exponential(_PILEUP_SLOPE, count)
    particles[:, 1] = axes[owners, 0] + distance * np.cos(direction)
    particles[:, 2] = axes[owners, 1] + distance * np.sin(direction)
    fields = {name: np.full(count, 0 if name in FIELDS else np.nan, np.float32) for name in jets.fields}
    if "type" in fields:
        fields["type"][:] = np.where(random.random(count) < _PILEUP_PHOTON_SHARE, PHOTON, NEUTRAL_HADRON)
    return particles, owners, fields


def _with_true_columns(jets: Jets) -> Jets:
    stale = [name for name in jets.columns if name == "kind" or str(name).startswith("score_")]
    columns = jets.columns.drop(columns=stale)
    measured = [name for name in OBSERVABLES if name in columns]
    if measured:
        columns[measured] = observables(jets)[measured]
    return jets.with_columns(columns)
