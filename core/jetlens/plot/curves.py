"""The ordinary and the area-adjusted ROC curves, with the working points marked.

Curves of all jets are solid. If some jets are selected, their curves are drawn too, dashed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, significance_improvement
from jetlens.index.members import counts
from jetlens.measures.area.coverage import area_roc
from jetlens.measures.bands import roc_band
from jetlens.measures.curves import auc, exact_merit, roc
from jetlens.measures.rates import rates_at
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR
from jetlens.plot import palette
from jetlens.plot.chart import Band, Chart, Curve, Dash, Details, Dots, Mark
from jetlens.plot.palette import GREY, LIGHT, Theme
from jetlens.plot.titles import covered_jets, exact, label, selection_name
from jetlens.view.selection import Selection
from jetlens.view.view import Section

UNIT = (-0.02, 1.02)
ROC_AXES = ("Background efficiency", "Signal efficiency")
SIC_ENDS = f" A curve ends where fewer than {MIN_BACKGROUND_JETS} background jets pass."
AREA_AXES = ("Background cells covered", "Signal cells covered")


class CurveOptions(Section):
    key = "curves"

    rejection: bool = False
    sic: bool = False
    bands: bool = False


def selections(resolved: ResolvedView) -> list[Selection]:
    """The jets that get curves: all of them, and the selection if there is one."""
    return [resolved.scope, resolved.selection] if resolved.selection.is_region else [resolved.scope]


def roc_frame(resolved: ResolvedView) -> Chart:
    """The empty axes of the ordinary curve, which the view may want as a rejection or as a SIC."""
    if resolved.view.section(CurveOptions).sic:
        index, jets = resolved.index, selections(resolved)
        peaks = [exact_merit(index, name, each)[1] for name in resolved.detectors for each in jets]
        top = 1.1 * float(np.fmax.reduce(peaks, initial=1))
        return Chart([], "Signal efficiency", "SIC = TPR / √FPR", UNIT, (0, top), legend="right")
    if not resolved.view.section(CurveOptions).rejection:
        return Chart([], *ROC_AXES, UNIT, UNIT, legend="bottom_right")
    highest = max(counts(resolved.index, resolved.scope).total, 100) / 2
    return Chart([], "Signal efficiency", "Background rejection", UNIT, (0.9, highest), log_y=True)


def roc_curves(resolved: ResolvedView, selection: Selection) -> list[Mark]:
    marks: list[Mark] = []
    is_sic = resolved.view.section(CurveOptions).sic
    for detector in resolved.detectors:
        found = roc(resolved.index, detector, selection)
        if found.reason:
            continue
        points = _on_axes(resolved, found.fpr, found.tpr)
        if is_sic:
            points[found.background_jets < MIN_BACKGROUND_JETS] = np.nan
        merit = (
            exact_merit(resolved.index, detector, selection)[1]
            if is_sic
            else auc(resolved.index, detector, selection)
        )
        marks.append(_curve(resolved, selection, detector, points, merit))
    if marks and not selection.is_region:
        diagonal = np.geomspace(1e-7, 1, 120)
        points = _on_axes(resolved, diagonal, diagonal)
        marks.append(_curve(resolved, selection, None, points, 1 if is_sic else 0.5))
    return marks


def roc_bands(resolved: ResolvedView, selection: Selection) -> list[Mark]:
    """The 95% interval around each curve, if the view asks for them."""
    colours, options = palette.detector_colours(resolved.store.detectors), resolved.view.section(CurveOptions)
    marks: list[Mark] = []
    for detector in resolved.detectors if options.bands else ():
        if roc(resolved.index, detector, selection).reason:
            continue
        fpr, low, high = roc_band(resolved.index, detector, selection)[["fpr", "low", "high"]].T.to_numpy()
        passing = fpr > 0
        if not (options.rejection or options.sic):
            marks.append(Band(fpr, low, high, colours[detector]))
        elif passing.sum() > 1:
            # The interval lies along x here, so its two edges are read off at shared values of x.
            x, logs = np.unique([low[passing], high[passing]]), -np.log(fpr[passing])
            edges = (np.exp(np.interp(x, np.maximum.accumulate(edge[passing]), logs)) for edge in (low, high))
            lower, upper = (x * np.sqrt(each) if options.sic else each for each in edges)
            marks.append(Band(x, lower, upper, colours[detector]))
    return marks


def area_curves(resolved: ResolvedView, selection: Selection) -> list[Mark]:
    """A random score's curve depends on how the jets fill the cells, so each selection has its own."""
    marks: list[Mark] = []
    for detector in resolved.detectors:
        area = area_roc(resolved.index, detector, selection, resolved.cells)
        if not area.reason:
            marks.append(_curve(resolved, selection, detector, np.column_stack(area.thinned()), area.auc))
    if marks:
        random = area.baseline
        marks.append(_curve(resolved, selection, None, np.column_stack([random.fpr, random.tpr]), random.auc))
    return marks


def working_points(resolved: ResolvedView, theme: Theme, by_area: bool) -> list[Mark]:
    """The dots on the ordinary or on the area-adjusted curves. Those of a selection are open."""
    colours, cuts = palette.detector_colours(resolved.store.detectors), resolved.cuts()
    pairs = [(detector, selection) for detector in cuts for selection in selections(resolved)]
    if not pairs:
        return []
    found = [rates_at(resolved.index, name, cuts[name], jets, resolved.cells) for name, jets in pairs]
    fpr, tpr = np.transpose([(at.area_fpr, at.area_tpr) if by_area else (at.fpr, at.tpr) for at in found])
    x, y = AREA_AXES if by_area else ROC_AXES
    details: Details = {
        "Detector": [label(resolved.store, name) + _where(resolved, jets) for name, jets in pairs],
        "Flat threshold" if resolved.index.flattening else "Threshold": [exact(at.threshold) for at in found],
        x: fpr,
        y: tpr,
    }
    edges = [colours[name] for name, _ in pairs]
    fills = [theme.surface if jets.is_region else colours[name] for name, jets in pairs]
    points = np.column_stack([fpr, tpr]) if by_area else _on_axes(resolved, fpr, tpr)
    return [Dots(points, GREY, size=8, details=details, edges=edges, fills=fills)]


def all_bands(resolved: ResolvedView) -> list[Mark]:
    return [band for each in selections(resolved) for band in roc_bands(resolved, each)]


def roc_chart(resolved: ResolvedView, theme: Theme = LIGHT, bands: list[Mark] | None = None) -> Chart:
    """`bands` are slow, so a page makes `all_bands` on a thread, and passes those that it has."""
    frame = roc_frame(resolved).but(theme=theme)
    reasons = [roc(resolved.index, name, resolved.selection).reason for name in resolved.detectors]
    is_sic = resolved.view.section(CurveOptions).sic
    title = "SIC (its maximum)" if is_sic else "Rejection (AUC)" if frame.log_y else "ROC (AUC)"
    dots = working_points(resolved, theme, by_area=False)
    chart = _chart(resolved, frame, title, _kept(resolved, roc_curves), dots, reasons)
    bands = all_bands(resolved) if bands is None else bands
    return chart.but(
        marks=[*bands, *chart.marks], note=chart.note + SIC_ENDS * is_sic + " Bands: 95%." * bool(bands)
    )


def area_roc_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    frame = Chart([], *AREA_AXES, UNIT, UNIT, legend="bottom_right", theme=theme)
    index, cells = resolved.index, resolved.cells
    reasons = [area_roc(index, name, resolved.selection, cells).reason for name in resolved.detectors]
    title = f"Area-adjusted ROC (area AUC). {resolved.grid.describe()}, covered above {cells.min_count} jets"
    dots = working_points(resolved, theme, by_area=True)
    chart = _chart(resolved, frame, title, _kept(resolved, area_curves), dots, reasons)
    return chart.but(note=f"{chart.note} {resolved.grid.note}")


def _kept(resolved: ResolvedView, make: Callable[[ResolvedView, Selection], list[Mark]]) -> list[Mark]:
    """A lasso leaves the curves of all jets as they were, and a move of the threshold leaves every curve."""
    marks: list[Mark] = []
    settings = (resolved.detectors, resolved.cells, resolved.view.section(CurveOptions))
    for jets in selections(resolved):
        key = (make.__name__, jets, _where(resolved, jets), *settings)
        marks += resolved.index.answer(key, partial(make, resolved, jets))
    return marks


def _where(resolved: ResolvedView, selection: Selection) -> str:
    return f" in {selection_name(resolved)}" if selection.is_region else ""


def all_charts(resolved: ResolvedView) -> list[Chart]:
    """The ordinary curve both ways round, the area-adjusted one, and the SIC if the view shows that."""
    ways = [CurveOptions(rejection=each, bands=True) for each in (False, True)]
    ways += [CurveOptions(sic=True, bands=True)] * resolved.view.section(CurveOptions).sic
    plain, rejection, *sic = (
        roc_chart(ResolvedView(resolved.store, resolved.view.with_section(each))) for each in ways
    )
    return [plain, rejection, area_roc_chart(resolved), *sic]


def _chart(
    resolved: ResolvedView, frame: Chart, title: str, curves: list[Mark], dots: list[Mark], why: list[str]
) -> Chart:
    reason = next(filter(None, why), "") if why else NO_DETECTOR
    note = f"{covered_jets(resolved, resolved.scope)}. Dots: {resolved.describe_cut(resolved.detectors)}."
    if resolved.selection.is_region:
        note += f" Dashed: {resolved.describe()}. {reason}"
    crowded = len(curves) > 9
    return frame.but(
        marks=[*curves, *dots],
        title=title,
        note=note,
        reason="" if curves else reason,
        size=(400, 380),
        legend="right" if crowded else frame.legend,
    )


def _curve(
    resolved: ResolvedView, selection: Selection, detector: str | None, points: np.ndarray, area: float
) -> Curve:
    """With no detector it is the curve of a random score."""
    dash: Dash = "dashed" if selection.is_region else "solid"
    where = _where(resolved, selection)
    if detector is None:
        return Curve(points, GREY, f"random score{where} ({area:.3f})", 1, dash)
    colour = palette.detector_colours(resolved.store.detectors)[detector]
    merit = "\N{EN DASH}" if np.isnan(area) else f"{area:.3f}"
    return Curve(points, colour, f"{label(resolved.store, detector)}{where} ({merit})", 2, dash)


def _on_axes(resolved: ResolvedView, fpr: ArrayLike, tpr: ArrayLike) -> np.ndarray:
    if resolved.view.section(CurveOptions).sic:
        return np.column_stack([tpr, significance_improvement(fpr, tpr)])
    if not resolved.view.section(CurveOptions).rejection:
        return np.column_stack([fpr, tpr])
    return np.column_stack([tpr, 1 / np.where(np.greater(fpr, 0), fpr, np.nan)])
