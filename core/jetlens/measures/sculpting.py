"""How much a detector's cut changes the shape of the background's mass spectrum."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon

from jetlens.errors import JetlensError
from jetlens.evaluation.folds import background_or_unlabelled
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT
from jetlens.index.map_index import BACKGROUND, UNLABELLED, MapIndex
from jetlens.index.members import resolve
from jetlens.index.scores import sums_from
from jetlens.index.tiles import Subset
from jetlens.measures.histograms import Binned, column_binning, without
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import (
    NO_DETECTOR,
    passing_total,
    why_little_background,
    why_no_threshold,
    working_point_of,
)
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Cut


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


def sculpting(
    index: MapIndex, detector: str, cut: Cut, selection: Selection = EVERYTHING, column: str = "mass"
) -> Sculpting:
    """In an atlas with no labelled background, the unlabelled jets stand in for it."""
    key = ("sculpting", detector, cut, selection, column)
    return index.answer(key, lambda: _measure(index, detector, cut, selection, column))


def _measure(index: MapIndex, detector: str, cut: Cut, selection: Selection, column: str) -> Sculpting:
    binning, background = column_binning(index, column), _background(index, selection)
    point = working_point_of(index, detector, cut, selection)

    def spectrum(jets: Subset) -> np.ndarray:
        return binning.sums(index, jets).sum(axis=0)

    passing = passing_total(background, index.scores(detector), point, spectrum)
    failing = without(spectrum(background), passing)
    spectra = Binned(binning.edges, passing), Binned(binning.edges, failing)
    reason = why_no_threshold(index, detector, cut, selection)
    reason = reason or why_little_background(index, detector, cut, selection.scope)
    if not (reason or all(side.total > 0 for side in spectra)):
        reason = "Background must both pass and fail the cut, with a positive weight on each side."
    if reason:
        return Sculpting(*spectra, np.nan, np.nan, reason)

    # Negative weights can leave a bin below zero, where no divergence is defined.
    with np.errstate(invalid="ignore"):
        distance = jensenshannon(passing[:-1, WEIGHT].clip(0), failing[:-1, WEIGHT].clip(0), base=2)
    filled = np.count_nonzero((passing + failing)[:-1, JETS])
    variance = sum(side.sums[:-1, SQUARED_WEIGHT].sum() / side.total**2 for side in spectra)
    noise = min(1.0, (filled - 1) * variance / (8 * np.log(2)))
    # Tied jets in proportion lack the noise of tossing a coin for each. It is added, or a constant score
    # would sculpt less than a random one.
    tied = sums_from(index, detector, point.threshold, selection)[1][[BACKGROUND, UNLABELLED], WEIGHT]
    tosses = point.tied_share * (1 - point.tied_share) * tied[0 if index.has_background else 1]
    of_noise = np.clip(tosses * sum(1 / side.total for side in spectra), 0, 1)
    return Sculpting(
        *spectra, float(min(1, np.nan_to_num(distance) ** 2 + of_noise * noise)), float(noise), ""
    )


def _background(index: MapIndex, selection: Selection) -> Subset:
    return resolve(index, selection).within(background_or_unlabelled(index.tile_classes))


def sculpting_columns(resolved: ResolvedView) -> dict[str, str]:
    """What a table calls the sculpting in each of the view's masses. The first is plain `sculpting`."""
    masses = resolved.sculpted_columns
    return {"sculpting" if mass == masses[0] else f"sculpting_{mass}": mass for mass in masses}


def sculpting_figures(resolved: ResolvedView, detector: str) -> tuple[dict[str, float], str]:
    """A detector's sculpting in each mass and the noise of that, and why any is NaN."""
    figures: dict[str, float] = {}
    reason = ""
    for title, mass in sculpting_columns(resolved).items():
        found = sculpting(resolved.index, detector, resolved.cut(detector), resolved.measured, mass)
        figures |= {title: found.divergence, f"{title}_noise": found.noise}
        reason = reason or found.reason
    return figures, reason


def sculpting_table(resolved: ResolvedView) -> pd.DataFrame:
    """A row of those figures for each listed detector."""
    if not resolved.sculpted_columns:
        raise JetlensError(f"{resolved.store.name} has no mass. Name the column to measure sculpting in.")
    names, rows = pd.Index(resolved.listed, name="detector"), []
    for name in names:
        figures, reason = sculpting_figures(resolved, name)
        rows.append(figures | {"column": resolved.sculpted, "reason": reason})
    table = pd.DataFrame(rows, names, [*figure_names(resolved), "column", "reason"])
    table = resolved.described(table, resolved.measured, "" if rows else NO_DETECTOR, names)
    table.attrs["sculpting_in"] = sculpting_columns(resolved)
    return table


def figure_names(resolved: ResolvedView) -> list[str]:
    return [title + ending for title in sculpting_columns(resolved) for ending in ("", "_noise")]
