"""Telling whether a detector would answer differently had a compact atlas kept all that it has lost."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from jetlens.detectors.network.masses import WHY_NO_MASSES, hangs_on_masses
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.jets.container import Jets
from jetlens.store.store import Rows, Store

_PROBED_JETS = 64
# A change smaller than this share of the scores' spread is rounding.
_TOLERANCE = 1e-4


def read_jets(atlas: Store, rows: Rows, columns: Sequence[str]) -> Jets:
    """Jets for a detector to score. They raise no warning of their own, as `warn_if_it_matters` follows."""
    return atlas.jets(rows, columns).with_truncation(None)


def require_particles(atlas: Store, particles: int | None) -> None:
    """Refuse a network that reads further into the jets than the atlas has kept."""
    most, cut = _cut_short(atlas)
    if len(cut) and (particles is None or particles > most):
        raise JetlensError(
            f"The network reads {particles or 'all'} particles, but {_describe(atlas, most, cut)}. Build "
            f"the atlas without --compact, or give particles={most} if the network can take that."
        )


def require_masses(atlas: Store, columns: Sequence[str], answer: Callable[[Jets], np.ndarray]) -> None:
    """Refuse a function whose `answer` is made of the masses that a compact or rounded atlas has set to 0."""
    rounding = atlas.manifest.constituents and atlas.manifest.constituents.rounding
    if not (rounding and rounding.massless):
        return

    def as_table(jets: Jets) -> list[np.ndarray]:
        return [answer(jets)[:, None]]

    rows = np.unique(np.linspace(0, len(atlas) - 1, _PROBED_JETS).astype(int))
    if hangs_on_masses(read_jets(atlas, rows, columns), as_table):
        raise JetlensError(f"This detector's score is made of the particles' masses, and {WHY_NO_MASSES}.")


def warn_if_it_matters(atlas: Store, columns: Sequence[str], answer: Callable[[Jets], np.ndarray]) -> None:
    """Give some jets made-up soft particles in place of those they lost, and see if the answer moves.

    That works for any detector, and stays quiet for one that reads only the hardest particles or the stored
    observables. `answer` gives one number, or one row of them, for each jet.
    """
    most, cut = _cut_short(atlas)
    if not len(cut):
        return
    rows = np.unique(cut[np.linspace(0, len(cut) - 1, _PROBED_JETS).astype(int)])
    jets, counts = read_jets(atlas, rows, columns), _full_counts(atlas)[rows]
    as_stored, refilled = answer(jets), answer(_refilled(jets, counts))
    finite = np.ma.masked_invalid(as_stored)
    tolerance = np.ma.filled(_TOLERANCE * finite.std(axis=0), 0)
    if not np.isclose(as_stored, refilled, rtol=0, atol=tolerance, equal_nan=True).all():
        message = (
            f"This detector's answer depends on the softer constituents, but {_describe(atlas, most, cut)}. "
            "Its scores differ from those of the whole jets. Build the atlas without --compact to get those."
        )
        warnings.warn(message, JetlensWarning, stacklevel=4)


def _cut_short(atlas: Store) -> tuple[int, np.ndarray]:
    """How many constituents a jet keeps at most, and the rows of the jets that had more."""
    most = atlas.truncation
    return (most, np.flatnonzero(_full_counts(atlas) > most)) if most else (0, np.empty(0, int))


def _full_counts(atlas: Store) -> np.ndarray:
    if "n_constituents" not in atlas.observables:  # Any jet may have been cut, for all that is known.
        return np.full(len(atlas), 2 * (atlas.truncation or 0))
    return atlas.column("n_constituents").astype(np.int64)


def _describe(atlas: Store, most: int, cut: np.ndarray) -> str:
    return (
        f"{atlas.name} was stored with only the {most} hardest constituents of each jet, which truncates "
        f"{len(cut):,} of its {len(atlas):,} jets"
    )


def _refilled(jets: Jets, counts: np.ndarray) -> Jets:
    """The jets with `counts` particles each. The new ones are softer copies of the old."""
    owner = np.repeat(np.arange(len(jets)), counts)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    rank, kept = np.arange(offsets[-1]) - offsets[owner], jets.counts[owner]
    source = jets.offsets[owner] + rank % kept
    particles, softest = jets.particles[source], jets.particles[jets.offsets[owner + 1] - 1, 0]
    particles[:, 0] = np.where(rank < kept, particles[:, 0], softest * kept / (rank + 1))
    fields = {name: values[source] for name, values in jets.fields.items()}
    return Jets(particles, offsets, jets.columns, fields, jets.radius)
