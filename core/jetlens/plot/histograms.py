"""Weighted histograms: regions against the rest, and the sculpting of the background."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jetlens.index.binning import JETS
from jetlens.measures.histograms import Binned, Histogram, histogram
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.sculpting import sculpting
from jetlens.measures.thresholds import NO_DETECTOR
from jetlens.plot import palette
from jetlens.plot.chart import Band, Bars, Chart, Curve, Dash, Details, Mark, Outline, Span, guide, steps
from jetlens.plot.palette import GREY, LIGHT, Theme
from jetlens.plot.titles import axis_title, covered_jets, label, noun, selection_name, value_title
from jetlens.view.view import HistogramOptions, View

OVERFLOW = "End bins hold the overflow."
NO_RATIO = "Select some jets to get a ratio."
NEGATIVE_ON_LOG = "Bins of negative weight are off the log axis."
NO_WEIGHT = "These jets' weights do not add up to more than zero, so they have no shape."
_LOG_DECADES = 6


class Series(NamedTuple):
    """One histogram on a chart. A filled one is what the others are compared with."""

    binned: Binned
    colour: str
    label: str = ""
    filled: bool = False
    dash: Dash = "solid"


def stepped(series: Sequence[Series], x: str, y: str, log: bool = False) -> Chart:
    """Histograms as steps, with error bars of sqrt(sum w²) on the solid ones."""
    low, high = _limits([each.binned for each in series], log)
    floor = low / 2 if log else -np.inf  # just out of sight, where an empty bin goes on a log axis
    marks: list[Mark] = []
    for place, (binned, colour, name, filled, dash) in enumerate(series):
        values, errors = np.nan_to_num(binned.values), np.nan_to_num(binned.errors)
        top = steps(binned.edges, np.fmax(values, floor))
        if filled:
            base = np.full(len(top), floor if log else 0)
            marks.append((Band if log else Bars)(top[:, 0], base, top[:, 1], colour, name, 0.25))
        details = _readings(series, x, y) if place == 0 else {}
        width = 1.5 if dash == "solid" else 1
        marks.append(Curve(top, colour, "" if filled else name, width, dash, details=details))
        if dash == "solid":
            ends = np.fmax(values - errors, floor), np.fmax(values + errors, floor)
            marks.append(_error_bars(binned.edges, *ends, colour))
    edges = series[0].binned.edges if series else np.array([0.0, 1.0])
    return Chart(marks, x, y, (edges[0], edges[-1]), (low, high), log_y=log)


def _readings(series: Sequence[Series], x: str, y: str) -> Details:
    """One tooltip gives a bin's limits and every histogram's height there, for both corners of its step."""
    edges = series[-1].binned.edges
    digits = max(4, 2 + math.ceil(math.log10(np.abs(edges).max() / np.diff(edges).min())))
    readings = {x: [f"{low:.{digits}g} to {high:.{digits}g}" for low, high in pairwise(edges.tolist())]}
    for place, each in enumerate(series):
        if (each.label or len(series) == 1) and np.array_equal(each.binned.edges, edges):
            heights = zip(each.binned.values.tolist(), each.binned.errors.tolist(), strict=True)
            title = each.label or y
            readings[f"{title} ({place + 1})" if title in readings else title] = [
                "\N{EN DASH}" if math.isnan(value) else f"{value:.4g} ± {error:.2g}"
                for value, error in heights
            ]
    return {title: np.repeat(texts, 2) for title, texts in readings.items()}


def lacking(*titles: str) -> str:
    """
    >>> lacking("τ21", "τ32")
    'Some have no τ21 or τ32.'
    """
    return f"Some have no {' or '.join(titles)}."


def histogram_chart(resolved: ResolvedView, column: str, theme: Theme = LIGHT) -> Chart:
    """A column in every region and in the rest, or in all jets, as the view's histogram options have it."""
    view, index, passing = resolved.view, resolved.index, resolved.passing
    options = view.section(HistogramOptions)
    if options.sculpting and resolved.detector:
        return _before_and_after(resolved, resolved.detector, column, theme)
    main = histogram(index, column, resolved.selection, passing).folded()
    colour = palette.REGIONS[view.region.colour] if view.region else theme.accent
    series = [
        Series(
            histogram(index, column, view.selection_of(region), passing).folded().region,
            palette.REGIONS[region.colour],
            region.name,
        )
        for region in view.regions
        if region is not view.region
    ]
    selected = resolved.selection.is_region
    everyone = f"{noun(resolved.store)} that pass" if passing else f"all {noun(resolved.store)}"
    if selected:
        own = Series(main.region, colour, selection_name(resolved))
        series = [Series(main.rest, GREY, "the rest", filled=True), *series, own]
    else:
        series.insert(0, Series(main.region, GREY, everyone, filled=True))
    if options.unit_area:
        series = [each._replace(binned=each.binned.unit_area()) for each in series]
    y = "Density" if options.unit_area else "Weighted count"
    chart = stepped(series, value_title(resolved.index, column), y, options.log)

    notes = []
    if passing:
        notes.append(
            f"Passing {label(resolved.store, passing[0])} at {resolved.describe_cut_of(passing[0])} only."
        )
    notes += [lacking(chart.x)] if main.region.sums[-1, JETS] else []
    if options.log and any((each.binned.values < 0).any() for each in series):
        notes.append(NEGATIVE_ON_LOG)
    jets = covered_jets(resolved) + (f", against {resolved.describe_rest()}" if selected else "")
    return chart.but(
        marks=[*_brush(view, column, chart, theme), *chart.marks],
        title=jets,
        note=" ".join([*notes, OVERFLOW]),
        reason=main.reason or (NO_WEIGHT if options.unit_area and main.region.total <= 0 else ""),
        size=(420, 300),
        below=_ratio(main, chart.but(theme=theme), colour, "" if selected else NO_RATIO)
        if options.ratio
        else None,
        theme=theme,
    )


def _before_and_after(resolved: ResolvedView, detector: str, column: str, theme: Theme) -> Chart:
    """The selected background that passes a detector, against all of it. No signal is in either."""
    index, options = resolved.index, resolved.view.section(HistogramOptions)
    found = sculpting(index, detector, resolved.cut(detector), resolved.selection, column)
    before, after = found.before.folded(), found.passing.folded()
    name, colour = (
        label(resolved.store, detector),
        palette.detector_colours(resolved.store.detectors)[detector],
    )
    jets = "background" if index.has_background else f"unlabelled {noun(resolved.store)}"
    series = [Series(before, GREY, f"{jets}, no cut", filled=True), Series(after, colour, f"passing {name}")]
    if options.unit_area:
        series = [each._replace(binned=each.binned.unit_area()) for each in series]
    y = "Density" if options.unit_area else "Weighted count"
    chart = stepped(series, value_title(index, column), y, options.log).but(theme=theme)
    notes = [f"Only the {jets}, before and after {name} at {resolved.describe_cut_of(detector)}."]
    notes += [lacking(chart.x)] if before.sums[-1, JETS] else []
    return chart.but(
        marks=[*_brush(resolved.view, column, chart, theme), *chart.marks],
        title=covered_jets(resolved),
        note=" ".join([*notes, OVERFLOW]),
        reason=found.reason,
        size=(420, 300),
        below=_ratio(Histogram(after, before, ""), chart, colour, found.reason) if options.ratio else None,
    )


def _brush(view: View, column: str, chart: Chart, theme: Theme) -> list[Mark]:
    """The range of this column that the view keeps."""
    if (brush := next((each for each in view.brushes if each.column == column), None)) is None:
        return []
    ends = np.array([brush.low, brush.high], float)
    bottom, top = (np.full(2, end) for end in chart.ylim)
    return [Band(np.where(np.isnan(ends), chart.xlim, ends), bottom, top, theme.accent, alpha=0.1)]


def _ratio(both: Histogram, above: Chart, colour: str, reason: str) -> Chart:
    (ratio, error), edges = both.ratio(), both.edges
    marks = [
        guide((edges[0], 1), (edges[-1], 1)),
        Curve(steps(edges, ratio), colour, width=1.5),
        _error_bars(edges, ratio - error, ratio + error, colour),
    ]
    top = 1.15 * float(np.max(ratio, initial=1.5, where=np.isfinite(ratio)))
    return Chart(
        marks, above.x, "Ratio", above.xlim, (0, top), reason=reason, size=(420, 90), theme=above.theme
    )


def sculpting_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """The shape of the background that passes each detector, against the shape of all of it."""
    if (column := resolved.sculpted) is None:
        reason = "This atlas has no column named mass, softdrop_mass or mjj."
        return stepped([], "", "Density").but(reason=reason, theme=theme)
    colours = palette.detector_colours(resolved.store.detectors)
    tried = {
        name: sculpting(resolved.index, name, cut, resolved.measured, column)
        for name, cut in resolved.cuts().items()
    }
    found = {name: each for name, each in tried.items() if not each.reason}
    series = [Series(each.before, GREY, "No cut", filled=True) for each in list(found.values())[:1]]
    series += [
        Series(each.passing, colours[name], f"{label(resolved.store, name)} (JSD {each.divergence:.3f})")
        for name, each in found.items()
    ]
    shapes = [each._replace(binned=each.binned.folded().unit_area()) for each in series]
    noise = max((each.noise for each in found.values()), default=0)
    problem = next((each.reason for each in tried.values() if each.reason), "" if tried else NO_DETECTOR)
    note = f"{OVERFLOW} A random cut gives a JSD of up to {noise:.2g}." if found else ""
    if found and problem:
        left_out = ", ".join(label(resolved.store, name) for name in tried if name not in found)
        note += f" Left out: {left_out}. {problem}"
    jets = covered_jets(resolved, resolved.measured)
    return stepped(shapes, axis_title(resolved.store, column), "Density").but(
        title=f"Background that passes at {resolved.describe_cut(found)}. {jets}",
        note=note,
        reason="" if found else problem,
        size=(600, 420),
        theme=theme,
    )


def _error_bars(edges: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> Outline:
    heights = np.column_stack([low, high, np.full(len(low), np.nan)])
    points = np.column_stack([np.repeat((edges[:-1] + edges[1:]) / 2, 3), heights.ravel()])
    return Outline(points, colour, width=1, alpha=0.8)


def _limits(histograms: Sequence[Binned], log: bool) -> Span:
    values = np.concatenate([[], *(each.values for each in histograms)])
    positive = values[values > 0]
    if not len(positive) and (log or not (values < 0).any()):
        return (1, 10) if log else (0, 1)
    top = float(np.nanmax(np.concatenate([each.values + each.errors for each in histograms])))
    if log:
        return max(positive.min(), top / 10**_LOG_DECADES) / 4, 3 * top
    return 1.1 * min(0.0, float(np.nanmin(values))), 1.1 * max(top, 0.0)
