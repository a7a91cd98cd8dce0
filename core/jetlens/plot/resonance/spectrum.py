"""Each sample's mass spectrum, before and after a detector's cut."""

from dataclasses import replace

import numpy as np

from jetlens.index.flat_scores import events_of
from jetlens.index.members import mask
from jetlens.measures.histograms import column_range, histogram
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.sculpting import sculpting
from jetlens.plot import palette
from jetlens.plot.chart import Chart, Dots, short
from jetlens.plot.curves import NO_DETECTOR
from jetlens.plot.histograms import OVERFLOW, Series, stepped
from jetlens.plot.palette import LIGHT, Theme
from jetlens.plot.titles import axis_title, covered_jets, noun

_DIJET_MASSES = (15, 15_000)  # GeV: a spectrum that ends outside this range is in some other unit


def spectrum_chart(resolved: ResolvedView, column: str, theme: Theme = LIGHT) -> Chart:
    """Each sample's spectrum in the selection, before and after the cut of the view's detector."""
    store, index, selection, detector = resolved.store, resolved.index, resolved.selection, resolved.detector
    x, counted = axis_title(store, column), noun(store)
    if column == "mjj":
        in_gev = _DIJET_MASSES[0] < column_range(index, column)[1] < _DIJET_MASSES[1]
        x = "Dijet mass [GeV]" if in_gev else "Dijet mass, in the atlas's unit"
        counted = "events" if _one_jet_an_event(resolved) else counted
    y = f"Weighted {counted} a bin"
    if detector is None:
        return stepped([], x, y).but(reason=NO_DETECTOR, theme=theme)
    cut = resolved.cut(detector)
    reason = histogram(index, column, selection, (detector, cut)).reason
    if reason:
        return stepped([], x, y).but(reason=reason, theme=theme)
    # As a score, the threshold stays that of the whole scope while each sample is looked at alone.
    passing, series = (detector, resolved.fixed_cut(detector)), []
    for name, colour in palette.of_samples(store).items():
        only = replace(selection, samples_off=tuple({*store.samples} - {name} | {*selection.samples_off}))
        before, after = (histogram(index, column, only, each).region.folded() for each in (None, passing))
        if before.jets.any():
            label = f"{short(name)} {amount(after.total)} of {amount(before.total)}"
            series += [Series(before, colour, dash="dashed"), Series(after, colour, label)]
    found = sculpting(index, detector, cut, selection, column)
    sculpted = (
        f"Sculpting of the background: {found.divergence:.3f} bits; a random cut gives {found.noise:.3f}."
    )
    chart = stepped(series, x, y, log=True)
    negative = _negative_bins(series, chart)
    notes = [f"Solid: passes {short(detector)} at {resolved.describe_cut_of(detector)}. Dashed: no cut."]
    notes += [*resolved.cut_remarks([detector]), OVERFLOW]
    notes += ["Triangles: bins whose weight is negative."] if negative else []
    return chart.but(
        marks=[*chart.marks, *negative],
        title=covered_jets(resolved),
        note=" ".join([*notes, found.reason or sculpted]),
        size=(560, 400),
        legend="right" if len(series) > 8 else "top_right",
        theme=theme,
    )


def amount(weight: float) -> str:
    """A count, or a sum of weights of any size.

    >>> amount(12345.6), amount(0.00012345)
    ('12,346', '0.000123')
    """
    return f"{weight:,.0f}" if abs(weight) >= 100 else f"{weight:.3g}"


def _one_jet_an_event(resolved: ResolvedView) -> bool:
    def compute() -> bool:
        events = events_of(resolved.store)[mask(resolved.index, resolved.scope)]
        return bool(np.bincount(events, minlength=1).max() <= 1)

    return resolved.index.answer(("one jet an event", resolved.scope), compute)


def _negative_bins(series: list[Series], chart: Chart) -> list[Dots]:
    """A log axis has no place for them, and they would look empty."""
    low, high = chart.ylim
    marks = []
    for each in series:
        centres = ((each.binned.edges[:-1] + each.binned.edges[1:]) / 2)[each.binned.values < 0]
        if len(centres):
            points = np.column_stack([centres, np.full(len(centres), low * (high / low) ** 0.03)])
            fill = None if each.dash == "solid" else palette.CLEAR
            marks.append(Dots(points, each.colour, size=7, fill=fill, marker="down"))
    return marks
