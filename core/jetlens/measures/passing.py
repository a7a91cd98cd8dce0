"""What passes each detector: the efficiency for each sample, and the sculpting of the background."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon

from jetlens.evaluation.roc import running_sums
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT
from jetlens.index.map_index import BACKGROUND, UNLABELLED, MapIndex
from jetlens.index.members import between, fraction, resolve, sample_totals
from jetlens.measures.comparison import Cuts
from jetlens.measures.curves import threshold, why_no_threshold
from jetlens.measures.histograms import Binned, column_binning, without
from jetlens.store.store import Store
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cut


def sample_efficiencies(index: MapIndex, cuts: Cuts, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """The weighted efficiency of each detector (rows) for each sample that has selected jets (columns)."""
    subset = resolve(index, selection)
    jets, weight = sample_totals(index, subset)

    def of_detector(detector: str, score: float) -> np.ndarray:
        passing = sample_totals(index, between(subset, index.scores(detector), score))[1]
        return fraction(passing, np.where(np.isnan(score), np.nan, weight))

    rows = []
    for detector, cut in cuts.items():
        score = threshold(index, detector, cut, selection)
        key = ("sample efficiencies", detector, cut, selection)
        rows.append(index.answer(key, lambda d=detector, s=score: of_detector(d, s)))  # type: ignore[misc]
    table = pd.DataFrame(rows, pd.Index(list(cuts), name="detector"), index.store.samples, dtype=float)
    return table.loc[:, jets > 0]


@dataclass(frozen=True, eq=False)
class Sculpting:
    """A column's spectrum in the background that passes and that fails a cut.

    `divergence` is the Jensen-Shannon divergence between the two, in bits: 0 for the same shape and 1
    for no overlap. `noise` is what a random cut that keeps as many jets would give, to leading order.
    """

    passing: Binned
    failing: Binned
    divergence: float
    noise: float
    reason: str

    @property
    def before(self) -> Binned:
        """The spectrum with no cut."""
        return Binned(self.passing.edges, self.passing.sums + self.failing.sums)


def sculpted_column(store: Store) -> str | None:
    """The mass that a search in this atlas would look for a bump in, if it has one."""
    return next((name for name in ("mjj", "mass", "softdrop_mass") if name in store.observables), None)


def sculpting(
    index: MapIndex, detector: str, cut: Cut, selection: Selection = EVERYTHING, column: str = "mass"
) -> Sculpting:
    """In an atlas with no labelled background, the unlabelled jets stand in for it."""

    def compute() -> Sculpting:
        label = BACKGROUND if index.has_background else UNLABELLED
        subset = resolve(index, selection).within(index.tile_classes == label)
        binning, score = column_binning(index, column), threshold(index, detector, cut, selection)
        passing = binning.sums(index, between(subset, index.scores(detector), score))[label]
        failing = without(binning.sums(index, subset)[label], passing)
        spectra = Binned(binning.edges, passing), Binned(binning.edges, failing)
        if np.isnan(score):
            return Sculpting(*spectra, np.nan, np.nan, why_no_threshold(cut))
        if not all(spectrum.total > 0 for spectrum in spectra):
            reason = "Background must both pass and fail the cut, with a positive weight on each side."
            return Sculpting(*spectra, np.nan, np.nan, reason)
        # Negative weights can leave a bin below zero, where no divergence is defined.
        with np.errstate(invalid="ignore"):
            distance = jensenshannon(passing[:-1, WEIGHT].clip(0), failing[:-1, WEIGHT].clip(0), base=2)
        filled = np.count_nonzero((passing + failing)[:-1, JETS])
        variance = sum(side.sums[:-1, SQUARED_WEIGHT].sum() / side.total**2 for side in spectra)
        noise = min(1.0, (filled - 1) * variance / (8 * np.log(2)))
        return Sculpting(*spectra, float(np.nan_to_num(distance) ** 2), float(noise), "")

    return index.answer(("sculpting", detector, cut, selection, column), compute)


def overlap_with_a_cut(
    index: MapIndex, detector: str, cut: Cut, selection: Selection, column: str
) -> tuple[float, float, bool]:
    """How much of the background that passes a detector would also pass a plain cut that keeps as much.

    Returns that share, the share of the background that either keeps, and whether the plain cut keeps the
    high values of the column or, if that fits better, the low ones. Jets with no value are left out.
    """
    spectra = sculpting(index, detector, cut, selection, column)
    passing, before = (each.sums[:-1, WEIGHT] for each in (spectra.passing, spectra.before))
    kept, label = passing.sum(), BACKGROUND if index.has_background else UNLABELLED
    subset, codes = resolve(index, selection).within(index.tile_classes == label), np.arange(len(before))

    def overlap(sign: int) -> float:
        """Whole bins are taken from one end, and then single jets of the bin in which the plain cut ends."""
        order = codes[::-sign]
        last = int(np.argmax(np.append(np.cumsum(before[order])[:-1] >= kept, True)))
        places = between(
            subset, column_binning(index, column).codes, *order[last] + np.arange(2)
        ).all_places()
        weights = index.weights[places]
        passes = index.scores(detector)[places] >= threshold(index, detector, cut, selection)
        _, (taken, shared) = running_sums(sign * index.values(column)[places], weights, weights * passes)
        rest = kept - before[order[:last]].sum()
        return float(passing[order[:last]].sum() + np.interp(rest, np.maximum.accumulate(taken), shared))

    high, low = index.answer(("overlap", detector, cut, selection, column), lambda: (overlap(1), overlap(-1)))
    return float(np.clip(max(high, low) / kept, 0, 1)), float(kept / before.sum()), high >= low
