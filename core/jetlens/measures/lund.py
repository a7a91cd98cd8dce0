"""The mean primary Lund plane of a selection, and of the rest."""

from dataclasses import dataclass

import numpy as np

from jetlens.errors import JetlensError
from jetlens.evaluation.working_point import FEWEST_JETS, effective_jets
from jetlens.index.members import fraction, mask
from jetlens.jets.lund import primary_emissions
from jetlens.measures.distances.distortion import drawn
from jetlens.measures.distances.metric import MAX_HELD
from jetlens.measures.resolved import ResolvedView
from jetlens.store.store import Store

ANGLE_EDGES = np.linspace(-0.25, 5, 22)  # ln(1/ΔR)
KT_EDGES = np.linspace(-3, 7, 21)  # ln(kT/GeV)
# In a large atlas, each jet costs a read from the disk.
AVERAGED, AVERAGED_FROM_DISK = 5000, 500


@dataclass(frozen=True, eq=False)
class LundPlane:
    """The weighted mean number of emissions of a jet per unit of area, with a row for each bin of kT.

    It is of `averaged` jets drawn from `available`. `emissions` is the effective number in each bin.
    """

    density: np.ndarray
    emissions: np.ndarray
    averaged: int
    available: int

    def over(self, other: "LundPlane") -> np.ndarray:
        """The ratio of two densities. It is NaN where either rests on too few emissions."""
        is_known = np.minimum(self.emissions, other.emissions) >= FEWEST_JETS
        return np.where(is_known, fraction(self.density, other.density), np.nan)


def lund_planes(resolved: ResolvedView, most: int | None = None) -> tuple[LundPlane, LundPlane]:
    """That of the selection and that of the rest, each from at most this many jets."""
    store, index = resolved.store, resolved.index
    if not store.has_constituents or store.manifest.kind == "images":
        raise JetlensError(f"A Lund plane needs the particles of jets, and {store.name} has none.")
    if most is None:
        most = AVERAGED if len(store) <= MAX_HELD else AVERAGED_FROM_DISK
    if not isinstance(most, int | np.integer) or most < 1:
        raise JetlensError(f"Give the number of jets to average as a whole number above 0, not {most!r}.")

    def compute() -> tuple[LundPlane, LundPlane]:
        selected = mask(index, resolved.selection)
        rest = mask(index, resolved.population) & ~selected
        return _mean(store, np.flatnonzero(selected), most), _mean(store, np.flatnonzero(rest), most)

    return index.answer(("lund", resolved.selection, most), compute)


def _mean(store: Store, rows: np.ndarray, most: int) -> LundPlane:
    chosen = drawn(rows, most)
    weights, emissions = np.empty(0), np.empty((0, 3))
    if len(chosen):
        weights = store.to_pandas(["weight"], chosen)["weight"].to_numpy(float)
        emissions = primary_emissions(store.jets(chosen, columns=[], fields=[]))
    jet, angle, kt = emissions.T
    of_each = weights[jet.astype(np.intp)]
    total, squares = (
        np.histogram2d(kt, angle, (KT_EDGES, ANGLE_EDGES), weights=amounts)[0]
        for amounts in (of_each, of_each**2)
    )
    area = (ANGLE_EDGES[1] - ANGLE_EDGES[0]) * (KT_EDGES[1] - KT_EDGES[0])
    return LundPlane(
        fraction(total, weights.sum() * area), effective_jets(total, squares), len(chosen), len(rows)
    )
