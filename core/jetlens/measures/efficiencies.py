"""The share of the jets that passes each detector: in each sample, and in bins of any column."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.pulls import wilson
from jetlens.evaluation.working_point import FEWEST_JETS, effective_jets
from jetlens.index.map_index import BACKGROUND, CLASSES, MapIndex
from jetlens.index.members import fraction, resolve, sample_totals
from jetlens.index.tiles import Subset
from jetlens.measures.curves import NO_JETS
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import (
    Cuts,
    passing_total,
    why_little_background,
    why_no_fpr,
    why_no_thresholds,
    working_point_of,
)
from jetlens.store.columns import find
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import CONFIDENCE, Cut
from jetlens.view.validation import one_of

MAX_BINS = 200


def sample_efficiencies(index: MapIndex, cuts: Cuts, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """The weighted efficiency of each detector (rows) for each sample that has selected jets (columns)."""
    subset = resolve(index, selection)
    jets, weight = sample_totals(index, subset)

    def weight_of(some: Subset) -> np.ndarray:
        return sample_totals(index, some)[1]

    def of_detector(detector: str, cut: Cut) -> np.ndarray:
        point = working_point_of(index, detector, cut, selection)
        if np.isnan(point.threshold):
            return np.full(len(weight), np.nan)
        shares = fraction(passing_total(subset, index.scores(detector), point, weight_of), weight)
        if why_no_fpr(index, detector, cut, selection.scope):
            others = sample_totals(index, subset.within(index.tile_classes != BACKGROUND))[0]
            shares[others == 0] = np.nan
        return shares

    rows = [
        index.answer(("sample efficiencies", detector, cut, selection), partial(of_detector, detector, cut))
        for detector, cut in cuts.items()
    ]
    table = pd.DataFrame(rows, pd.Index(list(cuts), name="detector"), index.store.samples, dtype=float)
    return table.loc[:, jets > 0]


def efficiency_by_sample(resolved: ResolvedView) -> pd.DataFrame:
    """The weighted share of each sample (columns) that passes each listed detector (rows)."""
    index, jets, cuts = resolved.index, resolved.measured, resolved.cuts(resolved.listed)
    table = sample_efficiencies(index, cuts, jets)
    reasons = [
        NO_JETS if cuts and table.empty else "",
        why_no_thresholds(index, cuts, jets),
        *(why_no_fpr(index, name, cut, resolved.scope) for name, cut in cuts.items()),
    ]
    return resolved.described(table, jets, next(filter(None, reasons), ""), cuts)


def efficiency_against(
    resolved: ResolvedView, column: str, wanted: int | Sequence[float] = 10, which: str = "signal"
) -> pd.DataFrame:
    """A row for each chosen detector and each bin of a column. The signal is that of the view's group."""
    one_of(which, CLASSES, "class")
    index, store, cuts = resolved.index, resolved.store, resolved.cuts()
    column = find(column, store.columns, store.name)
    tiles = index.tile_classes == CLASSES.index(which)
    if which == "signal":
        tiles &= resolved.in_group[index.tile_samples]
    subset = resolve(index, resolved.measured).within(tiles)
    values = subset.take(index.values(column))
    edges = _edges(values[np.isfinite(values)], wanted)
    with np.errstate(over="ignore"):  # so that a value at an edge falls on the side that a cut there does
        rounded = edges.astype(values.dtype)
    inside = (values >= rounded[0]) & (values <= rounded[-1])
    codes = np.searchsorted(rounded[1:-1], values[inside], side="right")
    weights = subset.take(index.weights)[inside].astype(float)

    def by_bin(amounts: np.ndarray | None) -> np.ndarray:
        return np.bincount(codes, amounts, len(edges) - 1)

    jets, totals = by_bin(None), by_bin(weights)
    counts = effective_jets(totals, by_bin(weights**2))
    counts = np.where(counts >= FEWEST_JETS, counts, np.nan)
    shared = {
        "from": edges[:-1],
        "to": edges[1:],
        "mean": fraction(by_bin(values[inside]), jets),
        "jets": jets,
    }
    parts, reasons = [], [why_no_thresholds(index, cuts, resolved.scope)]
    for name, cut in cuts.items():
        point = working_point_of(index, name, cut, resolved.scope)
        too_little = why_little_background(index, name, cut, resolved.scope) if which == "background" else ""
        passing = by_bin(weights * point.passing(subset.take(index.scores(name))[inside]))
        undefined = np.isnan(counts + point.threshold) | bool(too_little)
        efficiency = np.where(undefined, np.nan, fraction(passing, totals).clip(0, 1))
        low, high = wilson(efficiency, counts, CONFIDENCE)
        parts.append(
            pd.DataFrame({"detector": name, **shared, "efficiency": efficiency, "low": low, "high": high})
        )
        reasons.append(too_little)
    if not inside.any():
        parts, reasons = [], [f"There are no {which} jets with a value of {column} in these bins."]
    elif np.isnan(counts).any():
        reasons.append(f"A bin has no value unless it holds {FEWEST_JETS} jets, counted by effective weight.")
    columns = ["detector", *shared, "efficiency", "low", "high"]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
    table = resolved.described(table, resolved.measured, next(filter(None, reasons), ""), cuts)
    measured = resolved.describe_signal() if which == "signal" else f"the {which}"
    table.attrs |= {"jets": f"{measured} among {table.attrs['jets']}", "column": index.name_of(column)}
    return table


def _edges(values: np.ndarray, bins: int | Sequence[float]) -> np.ndarray:
    """Bins with equally many jets. A count, such as that of the prongs, gets a bin for each of its values."""
    problem = JetlensError(f"Give edges as a number of bins from 1 to {MAX_BINS}, or as their rising edges.")
    if not isinstance(bins, int | np.integer):
        try:
            edges = np.array(bins, float)
        except (TypeError, ValueError):
            raise problem from None
        if edges.ndim != 1 or not 2 <= len(edges) <= MAX_BINS + 1 or not (edges[1:] > edges[:-1]).all():
            raise problem
        return edges
    if not 1 <= bins <= MAX_BINS:
        raise problem
    if not len(values):
        return np.array([0.0, 1.0])
    low, high = float(values.min()), float(values.max())
    if high - low < bins and (values % 1 == 0).all():
        return np.linspace(low - 0.5, high + 0.5, int(high - low) + 2)
    starts = np.quantile(values, np.arange(bins) / bins, method="higher")
    return np.append(np.unique(starts), high).astype(float)
