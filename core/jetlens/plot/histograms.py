"""Weighted histograms: overlaid or stacked, with a ratio, and the sculpting of the background."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jetlens.index.binning import JETS
from jetlens.measures.histograms import Binned, Histogram, without
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.sculpting import sculpting
from jetlens.measures.thresholds import NO_DETECTOR
from jetlens.plot import palette, splits
from jetlens.plot.chart import Band, Bars, Chart, Curve, Details, Mark, Outline, Span, guide, steps
from jetlens.plot.palette import GREY, LIGHT, Theme
from jetlens.plot.splits import Series as Series
from jetlens.plot.titles import axis_title, covered_jets, label, value_title
from jetlens.view.view import HistogramOptions, View

OVERFLOW = "End bins hold the overflow."
NO_RATIO = "Select some jets, or split them, to get a ratio."
NEGATIVE_ON_LOG = "Bins of negative weight are off the log axis."
NO_WEIGHT = "These jets' weights do not add up to more than zero, so they have no shape."
_LOG_DECADES = 6
_IN_A_CORNER = 6  # entries of a legend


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


def stacked(series: Sequence[Series], x: str, y: str, log: bool = False) -> Chart:
    """Histograms on top of one another, with error bars on their sum."""
    edges, heaps = series[0].binned.edges, np.cumsum([each.binned.sums for each in series], axis=0)
    tops = [Binned(edges, sums) for sums in heaps]
    low, high = _limits(tops, log)
    floor = low / 2 if log else -np.inf
    marks: list[Mark] = []
    base = steps(edges, np.full(len(edges) - 1, max(floor, 0)))
    for each, heap in zip(series, tops, strict=True):
        top = steps(edges, np.fmax(np.nan_to_num(heap.values), floor))
        marks.append(Band(top[:, 0], base[:, 1], top[:, 1], each.colour, each.label, 0.75))
        base = top
    values, errors = np.nan_to_num(tops[-1].values), np.nan_to_num(tops[-1].errors)
    details = _readings([Series(tops[-1], GREY, "together"), *reversed(series)], x, y)
    marks.append(Curve(base, GREY, width=1, details=details))
    marks.append(_error_bars(edges, np.fmax(values - errors, floor), np.fmax(values + errors, floor), GREY))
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
    """A column, split and drawn as the view's histogram options have it."""
    options = resolved.view.section(HistogramOptions)
    split = splits.split(resolved, column, theme)
    series, x = split.series, value_title(resolved.index, column)
    is_stacked = options.stacked and split.are_disjoint and len(series) > 1
    total = sum(each.binned.total for each in series) if is_stacked else None
    shown = series
    if options.unit_area:
        shown = [each._replace(binned=each.binned.unit_area(total)) for each in series]
    y = "Density" if options.unit_area else "Weighted count"
    chart = (stacked if is_stacked else stepped)(shown, x, y, options.log).but(theme=theme)

    notes = list(split.notes)
    if split.whole.sums[-1, JETS]:
        notes.append(lacking(x))
    if options.log and any((each.binned.values < 0).any() for each in series):
        notes.append(NEGATIVE_ON_LOG)
    below = None
    if options.ratio:
        below = _shares(series, chart) if is_stacked else _ratios(split, chart)
        notes += [below.note] * bool(below.note)
    return chart.but(
        marks=[*_brush(resolved.view, column, chart, theme), *chart.marks],
        title=split.title,
        note=" ".join([*notes, OVERFLOW]),
        reason=split.reason or (NO_WEIGHT if options.unit_area and split.whole.total <= 0 else ""),
        size=(420, 300),
        legend="right" if len(series) > _IN_A_CORNER else chart.legend,
        below=below and below.but(note=""),
    )


def _brush(view: View, column: str, chart: Chart, theme: Theme) -> list[Mark]:
    """The range of this column that the view keeps."""
    brush = next((each for each in view.brushes if each.column == column), None)
    if brush is None:
        return []
    ends = np.array([brush.low, brush.high], float)
    bottom, top = (np.full(2, end) for end in chart.ylim)
    return [Band(np.where(np.isnan(ends), chart.xlim, ends), bottom, top, theme.accent, alpha=0.1)]


def _ratios(split: splits.Split, above: Chart) -> Chart:
    """Each shape over that of the first."""
    first, *others = split.series
    found = [(each, Histogram(each.binned, first.binned).ratio()) for each in others]
    highest = max((np.max(ratio, initial=0, where=np.isfinite(ratio)) for _, (ratio, _) in found), default=0)
    chart = _panel(found, above, "Ratio", 1.15 * max(float(highest), 1.5))
    one = guide((above.xlim[0], 1), (above.xlim[1], 1))
    note = f"Below: each shape over that of {first.label}." if others else ""
    return chart.but(marks=[one, *chart.marks], note=note, reason=split.reason if others else NO_RATIO)


def _shares(series: Sequence[Series], above: Chart) -> Chart:
    """Each part of a stack but the first, as a share of the whole."""
    edges, whole = series[0].binned.edges, np.sum([each.binned.sums for each in series], axis=0)
    found = [
        (each, Histogram(each.binned, Binned(edges, without(whole, each.binned.sums))).share())
        for each in series[1:]
    ]
    return _panel(found, above, "Share", 1.05).but(note="Below: the share of the stack in each bin.")


def _panel(
    found: Sequence[tuple[Series, tuple[np.ndarray, np.ndarray]]], above: Chart, y: str, top: float
) -> Chart:
    marks: list[Mark] = []
    for (binned, colour, *_), (value, error) in found:
        marks.append(Curve(steps(binned.edges, value), colour, width=1.5))
        marks.append(_error_bars(binned.edges, value - error, value + error, colour))
    return Chart(marks, above.x, y, above.xlim, (0, top), size=(420, 90), theme=above.theme)


def sculpting_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """The shape of the background that passes each detector, against the shape of all of it."""
    column = resolved.sculpted
    if column is None:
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
