"""The histograms that a column is split into, each with its name and colour."""

from collections.abc import Sequence
from typing import NamedTuple

from jetlens.index.binning import JETS
from jetlens.measures.histograms import MAX_SAMPLES, Binned, by_class, by_sample, histogram, without
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR, why_little_background, why_no_threshold
from jetlens.plot import palette
from jetlens.plot.chart import Dash
from jetlens.plot.palette import GREY, Theme
from jetlens.plot.titles import covered_jets, label, noun, selection_name
from jetlens.view.settings import Axis
from jetlens.view.view import HistogramOptions


class Series(NamedTuple):
    """One histogram on a chart. A filled one is what the others are compared with."""

    binned: Binned
    colour: str
    label: str = ""
    filled: bool = False
    dash: Dash = "solid"


class Split(NamedTuple):
    """The first of the `series` is the one to compare with, and `whole` holds the jets that the chart is of.

    If the series `are_disjoint`, no jet is in two of them, so they can be stacked.
    """

    series: Sequence[Series]
    whole: Binned
    title: str
    notes: Sequence[str]
    reason: str
    are_disjoint: bool = True


def split(resolved: ResolvedView, column: str, theme: Theme) -> Split:
    """The end bins of each histogram hold the overflow."""
    options = resolved.view.section(HistogramOptions)
    axis = options.axes.get(column)
    if options.sculpting and resolved.detector:
        found = _before_and_after(resolved, resolved.detector, column, axis)
    elif options.split == "cut":
        found = _by_cut(resolved, column, axis)
    elif options.split == "region":
        found = _by_region(resolved, column, axis, theme, with_others=not options.stacked)
    else:
        found = _by_label(resolved, column, axis, theme, options.split)
    series = [each._replace(binned=each.binned.folded()) for each in found.series]
    return found._replace(series=[series[0]._replace(filled=True), *series[1:]])


def _whole(resolved: ResolvedView, column: str, axis: Axis | None, only_passing: bool = True) -> Split:
    """The selected jets in one histogram."""
    passing, jets = resolved.passing if only_passing else None, noun(resolved.store)
    found = histogram(resolved.index, column, resolved.selection, passing, axis)
    name, notes = selection_name(resolved) if resolved.selection.is_region else f"all {jets}", []
    if passing:
        name = name if resolved.selection.is_region else f"{jets} that pass"
        notes = [f"Passing {_cut_of(resolved, passing[0])} only."]
    return Split(
        [Series(found.region, GREY, name)], found.region, covered_jets(resolved), notes, found.reason
    )


def _by_region(
    resolved: ResolvedView, column: str, axis: Axis | None, theme: Theme, with_others: bool
) -> Split:
    """The other regions may overlap these, so a stack leaves them out."""
    view, index, passing = resolved.view, resolved.index, resolved.passing
    whole = _whole(resolved, column, axis)
    regions = [region for region in view.regions if region is not view.region]
    notes = [*whole.notes, *["A stack shows only the selected region."] * bool(regions and not with_others)]
    others = [
        Series(
            histogram(index, column, view.selection_of(region), passing, axis).region,
            palette.REGIONS[region.colour],
            region.name,
        )
        for region in (regions if with_others else ())
    ]
    if not resolved.selection.is_region:
        return whole._replace(series=[*whole.series, *others], notes=notes, are_disjoint=not others)
    rest = Series(histogram(index, column, resolved.selection, passing, axis).rest, GREY, "the rest")
    own = whole.series[0]._replace(
        colour=palette.REGIONS[view.region.colour] if view.region else theme.accent
    )
    title = f"{whole.title}, against {resolved.describe_rest()}"
    return whole._replace(series=[rest, *others, own], title=title, notes=notes, are_disjoint=not others)


def _by_label(resolved: ResolvedView, column: str, axis: Axis | None, theme: Theme, by: str) -> Split:
    """By class or by sample."""
    whole, jets = _whole(resolved, column, axis), (resolved.selection, resolved.passing, axis)
    if by == "class":
        colours = {"background": GREY, "signal": palette.SIGNAL, "unlabelled": theme.accent}
        classes = by_class(resolved.index, column, *jets)
        series = [Series(binned, colours[name], name) for name, binned in classes.items()]
    else:
        samples = by_sample(resolved.index, column, *jets)
        series = [
            Series(samples[name], colour, label(resolved.store, name))
            for name, colour in palette.of_samples(resolved.store).items()
            if name in samples
        ]
        if None in samples:
            series.append(Series(samples[None], theme.text, "the other samples"))
            note = f"The {MAX_SAMPLES} samples of most weight are drawn apart."
            whole = whole._replace(notes=[*whole.notes, note])
    return whole._replace(series=series or whole.series)


def _by_cut(resolved: ResolvedView, column: str, axis: Axis | None) -> Split:
    whole, detector = _whole(resolved, column, axis, only_passing=False), resolved.detector
    if detector is None:
        return whole._replace(reason=NO_DETECTOR)
    index, cut = resolved.index, resolved.cut(detector)
    reason = whole.reason or why_no_threshold(index, detector, cut, resolved.selection)
    if reason:
        return whole._replace(reason=reason)
    passing = histogram(index, column, resolved.selection, (detector, cut), axis).region
    failing = Binned(passing.edges, without(whole.whole.sums, passing.sums))
    series = [Series(failing, GREY, "failing"), _passing(resolved, detector, passing)]
    return whole._replace(series=series, notes=[f"Split by {_cut_of(resolved, detector)}."])


def _before_and_after(resolved: ResolvedView, detector: str, column: str, axis: Axis | None) -> Split:
    """The selected background that passes a detector, against all of it. No signal is in either."""
    index, jets, cut = resolved.index, resolved.selection, resolved.cut(detector)
    which = "background" if index.has_background else "unlabelled"
    name = "background" if index.has_background else f"unlabelled {noun(resolved.store)}"
    whole = _whole(resolved, column, axis, only_passing=False).whole
    empty = Binned(whole.edges, 0 * whole.sums)
    before, after = (
        by_class(index, column, jets, each, axis).get(which, empty) for each in (None, (detector, cut))
    )
    reason = why_no_threshold(index, detector, cut, jets) or why_little_background(
        index, detector, cut, jets.scope
    )
    if not (reason or after.sums[:, JETS].any()):
        reason = f"None of the selected {name} passes the cut."
    series = [Series(before, GREY, f"{name}, no cut"), _passing(resolved, detector, after)]
    note = f"Only the {name}, before and after {_cut_of(resolved, detector)}."
    return Split(series, before, covered_jets(resolved), [note], reason, are_disjoint=False)


def _passing(resolved: ResolvedView, detector: str, binned: Binned) -> Series:
    colour = palette.detector_colours(resolved.store.detectors)[detector]
    return Series(binned, colour, f"passing {label(resolved.store, detector)}")


def _cut_of(resolved: ResolvedView, detector: str) -> str:
    return f"{label(resolved.store, detector)} at {resolved.describe_cut_of(detector)}"
