"""The ordinary and the area-adjusted ROC curve of every chosen detector, with the working point's numbers."""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, Range1d

from jetlens import query as q
from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import Section, State
from jetlens_dashboard.widgets import html, plots

COLUMNS = {
    "Threshold": "Jets that score at least this pass",
    "Sig. eff.": "The weighted share of signal that passes",
    "Bkg. eff.": "The weighted share of background that passes",
    "AUC": "The area under the ordinary ROC curve",
    "Area TPR": "Signal cells covered, as a share of those covered with no cut",
    "Area FPR": "Background cells covered, as a share of those covered with no cut",
    "Area AUC": "The area under the area-adjusted ROC curve. Compare it with a random score's, not with 0.5",
}
UNIT = (-0.02, 1.02)


class CurveOptions(Section):
    key = "curves"
    rejection: bool = False


class CurvePlot:
    """Curves of all jets are solid and those of the selection dashed."""

    def __init__(self, session: Session, title: str, x: str, y: str) -> None:
        self.plot = plots.figure(session, x, y, title, x_range=Range1d(*UNIT), y_range=Range1d(*UNIT))
        self.baselines = [plots.Lines(self.plot, line_width=1, line_dash=dash) for dash in ([], [4, 3])]
        self.curves = [plots.Lines(self.plot, line_width=2, line_dash=dash) for dash in ([], [5, 3])]
        self.points = ColumnDataSource({"x": [], "y": [], "colour": [], "fill": []})
        self.plot.scatter(source=self.points, size=9, line_color="colour", fill_color="fill", line_width=2)

    def mark(self, points: list[tuple[np.ndarray, str, str]]) -> None:
        self.points.data = {
            "x": np.array([point[0, 0] for point, _, _ in points]),
            "y": np.array([point[0, 1] for point, _, _ in points]),
            "colour": [colour for _, colour, _ in points],
            "fill": [fill for _, _, fill in points],
        }


class Curves:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.ordinary = CurvePlot(session, "ROC", "", "")
        self.area = CurvePlot(
            session, "Area-adjusted ROC", "Background cells covered", "Signal cells covered"
        )
        self.numbers = html.Html(
            label="numbers", margin=(4, 0, 0, 0), styles={"max-height": "170px", "overflow": "auto"}
        )
        self.numbers.on("rejection", lambda on: session.update(CurveOptions, rejection=on))
        self.plots = pn.Row(
            self.ordinary.plot,
            self.area.plot,
            sizing_mode="stretch_both",
            styles={"flex": "0 0 clamp(170px, 27vh, 380px)"},
            visible=session.index.has_signal and session.index.has_background,
        )
        inputs = ("detectors", "embedding", "cells", CurveOptions)
        session.watch(self._draw_axes, CurveOptions, "scope")
        session.watch(lambda state: self._draw_curves(state, 0), "scope", *inputs)
        session.watch(lambda state: self._draw_curves(state, 1), "selection", *inputs)
        session.watch(self._draw_points, "selection", "region", "cut", "detector", "dark", *inputs)

    def _draw_axes(self, state: State) -> None:
        plot, rejection = self.ordinary.plot, state.section(CurveOptions).rejection
        plot.xaxis.axis_label = "Signal efficiency" if rejection else "Background efficiency"
        plot.yaxis.axis_label = "Background rejection" if rejection else "Signal efficiency"
        decades = np.log10(max(q.counts(self.session.index, state.scope).total, 100)) - 0.8
        plot.y_range.update(start=UNIT[0], end=decades if rejection else UNIT[1])
        plots.label_as_powers(plot.yaxis[0], rejection)

    def _draw_curves(self, state: State, layer: int) -> None:
        """Layer 0 is all jets and layer 1 the selection."""
        session, selection = self.session, state.selection if layer else state.scope
        ordinary, area, baseline = [], [], []
        for detector in state.detectors if selection.is_region or not layer else ():
            colour = session.display.detector_colours[detector]
            if not (roc := q.roc(session.index, detector, selection)).reason:
                ordinary.append((_on_axes(state, roc.fpr, roc.tpr), colour))
            if not (area_roc := q.area_roc(session.index, detector, selection, state.cells)).reason:
                area.append((np.column_stack(area_roc.thinned()), colour))
                baseline = [(np.column_stack([area_roc.baseline.fpr, area_roc.baseline.tpr]), palette.GREY)]
        self.ordinary.curves[layer].show(ordinary)
        self.area.curves[layer].show(area)
        self.area.baselines[layer].show(baseline)
        if not layer:
            diagonal = np.geomspace(1e-7, 1, 120)
            self.ordinary.baselines[0].show([(_on_axes(state, diagonal, diagonal), palette.GREY)])

    def _draw_points(self, state: State) -> None:
        session, index = self.session, self.session.index
        selections = [state.scope, state.selection] if state.selection.is_region else [state.scope]
        ordinary, area, rows, reasons = [], [], [], []
        for detector in state.detectors:
            colour, cut = session.display.detector_colours[detector], session.resolved.cut(detector)
            for selection, fill in zip(selections, (colour, palette.theme(state.dark).surface), strict=False):
                point = q.working_point(index, detector, cut, selection, state.cells)
                roc, area_roc = (
                    q.roc(index, detector, selection),
                    q.area_roc(index, detector, selection, state.cells),
                )
                ordinary.append((_on_axes(state, [point.fpr], [point.tpr]), colour, fill))
                area.append((np.array([[point.area_fpr, point.area_tpr]]), colour, fill))
                reasons.append(reason := point.reason or roc.reason or area_roc.reason)
                shares = (point.tpr, point.fpr, roc.auc, point.area_tpr, point.area_fpr, area_roc.auc)
                cells = [html.number(share, _form(share), reason) for share in shares]
                passing = f"{point.passing:,} pass" + (
                    f"; {point.unscored:,} have no score" if point.unscored else ""
                )
                if selection.is_region:
                    name = html.element("span", f"in {_name(state)}", classes="within", title=passing)
                    rows.append([name, html.note(f"{point.passing:,} pass"), *cells])
                else:
                    name = html.element("span", html.swatch(colour), detector, title=passing)
                    rows.append([name, html.number(point.threshold, ".4g", reason), *cells])
        self.ordinary.mark(ordinary)
        self.area.mark(area)
        header = ["", *(html.element("span", title, title=tooltip) for title, tooltip in COLUMNS.items())]
        self.numbers.show(html.table(header, rows) if rows else "", self._footnote(state, reasons))

    def _footnote(self, state: State, reasons: list[str]) -> str:
        if not self.session.atlas.detectors:
            return html.note("This atlas has no detector scores. Add yours with `jetlens add-scores`.")
        if state.detector is None:
            return html.note("Choose a detector in the sidebar to see its curves.")
        text = next(filter(None, reasons), "")
        if not text:
            baseline = q.area_roc(self.session.index, state.detector, state.scope, state.cells).baseline
            dashed = f" Dashed: in {_name(state)}." if state.selection.is_region else ""
            text = f"Grey: a random score, with area AUC {baseline.auc:.3f}.{dashed}"
        rejection = state.section(CurveOptions).rejection
        tooltip = "Draw the ordinary ROC as background rejection, on a log axis, against signal efficiency"
        switch = html.button(
            "Rejection", "rejection", not rejection, tooltip=tooltip, on=rejection, classes="push"
        )
        message = html.element("span", text, classes="note clip", title=text)
        return html.element("div", message, switch if self.plots.visible else "", classes="line foot")


def _on_axes(state: State, fpr: np.ndarray | list[float], tpr: np.ndarray | list[float]) -> np.ndarray:
    if not state.section(CurveOptions).rejection:
        return np.column_stack([fpr, tpr])
    return np.column_stack([tpr, -np.log10(np.where(np.asarray(fpr) > 0, fpr, np.nan))])


def _name(state: State) -> str:
    return state.region.name if state.region else "the selection"


def _form(share: float) -> str:
    return ".1e" if 0 < share < 0.005 else ".3f"
