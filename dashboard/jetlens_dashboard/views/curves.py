"""The ordinary and the area-adjusted ROC curve of every chosen detector, with the working point's numbers."""

import math

import panel as pn

from jetlens import query as q
from jetlens.plot import curves, palette
from jetlens.plot.chart import Chart, Mark
from jetlens.plot.curves import CurveOptions
from jetlens.plot.titles import selection_name
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import layers

COLUMNS = {
    "Threshold": "Jets that score at least this pass",
    "Sig. eff.": "The weighted share of signal that passes",
    "Bkg. eff.": "The weighted share of background that passes",
    "AUC": "The area under the ordinary ROC curve",
    "Area TPR": "Signal cells covered, as a share of those covered with no cut",
    "Area FPR": "Background cells covered, as a share of those covered with no cut",
    "Area AUC": "The area under the area-adjusted ROC curve. Compare it with a random score's, not with 0.5",
}
SWITCHES = {
    "rejection": "Draw the ordinary ROC as background rejection, on a log axis, against signal efficiency",
    "bands": "Draw the 95% interval around each ordinary ROC curve",
}


class CurvePlot:
    """The curves of all jets, those of the selection and the working points change at different times."""

    def __init__(self, session: Session, title: str) -> None:
        self.plot = layers.figure(session, title, name=title)
        self.bands = layers.Layer(self.plot, "bands")
        self.curves = [layers.Layer(self.plot, "lines") for _ in ("all jets", "the selection")]
        self.points = layers.Layer(self.plot, "dots")


class Curves:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.ordinary, self.area = CurvePlot(session, "ROC"), CurvePlot(session, "Area-adjusted ROC")
        layers.set_axes(self.area.plot, Chart([], *curves.AREA_AXES, curves.UNIT, curves.UNIT))
        self.numbers = html.Html(
            label="numbers", margin=(4, 0, 0, 0), styles={"max-height": "170px", "overflow": "auto"}
        )
        self.numbers.on("rejection", lambda on: session.update(CurveOptions, rejection=on))
        self.numbers.on("bands", lambda on: session.update(CurveOptions, bands=on))
        self.plots = pn.Row(
            self.ordinary.plot,
            self.area.plot,
            sizing_mode="stretch_both",
            styles={"flex": "0 0 clamp(170px, 27vh, 380px)"},
            visible=session.index.has_signal and session.index.has_background,
        )
        inputs = ("detectors", "embedding", "cells", "flat", CurveOptions)
        session.watch(self._draw_axes, CurveOptions, "scope")
        session.watch(lambda state: self._draw_curves(state, 0), "scope", *inputs)
        session.watch(lambda state: self._draw_curves(state, 1), "selection", *inputs)
        session.watch(self._find_bands, "selection", *inputs)
        session.watch(self._draw_points, "selection", "region", "cut", "detector", "dark", *inputs)

    def _draw_axes(self, _: State) -> None:
        layers.set_axes(self.ordinary.plot, curves.roc_frame(self.session.resolved))

    def _draw_curves(self, state: State, layer: int) -> None:
        """Layer 0 is all jets and layer 1 the selection."""
        resolved, log = self.session.resolved, state.section(CurveOptions).rejection
        drawn = curves.selections(resolved)[layer:]
        self.ordinary.curves[layer].show(curves.roc_curves(resolved, drawn[0]) if drawn else [], log)
        self.area.curves[layer].show(curves.area_curves(resolved, drawn[0]) if drawn else [])

    def _find_bands(self, state: State) -> None:
        """They take far longer than the curves, so they follow."""
        resolved, options = self.session.resolved, state.section(CurveOptions)
        self.ordinary.bands.show([])

        def work() -> tuple[list[Mark], bool]:
            bands = [
                band for jets in curves.selections(resolved) for band in curves.roc_bands(resolved, jets)
            ]
            return bands, options.rejection

        if options.bands or self.session.computing(self._show_bands):
            self.session.compute(work, self._show_bands)

    def _show_bands(self, result: tuple[list[Mark], bool]) -> None:
        self.ordinary.bands.show(*result)

    def _draw_points(self, state: State) -> None:
        resolved, index = self.session.resolved, self.session.index
        ordinary, area = curves.working_points(resolved, palette.theme(state.dark))
        self.ordinary.points.show(ordinary, state.section(CurveOptions).rejection)
        self.area.points.show(area)
        rows, reasons = [], []
        for detector, cut in resolved.cuts().items():
            for selection in curves.selections(resolved):
                point = q.working_point(index, detector, cut, selection, state.cells)
                roc = q.roc(index, detector, selection)
                area_roc = q.area_roc(index, detector, selection, state.cells)
                reasons.append(reason := point.reason or roc.reason or area_roc.reason)
                shares = (point.tpr, point.fpr, roc.auc, point.area_tpr, point.area_fpr, area_roc.auc)
                cells = [html.number(share, _form(share), reason) for share in shares]
                passing = reason if math.isnan(point.threshold) else f"{point.passing:,} pass"
                tooltip = passing + (f"; {point.unscored:,} have no score" if point.unscored else "")
                threshold = html.number(point.threshold, ".4g", reason)
                if selection.is_region:
                    name = html.element(
                        "span", f"in {selection_name(resolved)}", classes="within", title=tooltip
                    )
                    rows.append([name, threshold if passing == reason else html.note(passing), *cells])
                else:
                    swatch = html.swatch(self.session.display.detector_colours[detector])
                    style, tooltip = "display:block;max-width:10.5em", f"{detector}: {tooltip}"
                    name = html.element("span", swatch, detector, title=tooltip, classes="clip", style=style)
                    rows.append([name, threshold, *cells])
        header = ["", *(html.element("span", title, title=tooltip) for title, tooltip in COLUMNS.items())]
        self.numbers.show(html.table(header, rows) if rows else "", self._footnote(state, reasons))

    def _footnote(self, state: State, reasons: list[str]) -> str:
        if not self.session.atlas.detectors:
            return html.note("This atlas has no detector scores. Add yours with `jetlens add-scores`.")
        if state.detector is None:
            return html.note("Choose a detector in the sidebar to see its curves.")
        text = next(filter(None, reasons), "")
        if not text:
            resolved = self.session.resolved
            whole, *selected = (
                q.area_roc(resolved.index, state.detector, jets, state.cells).baseline.auc
                for jets in curves.selections(resolved)
            )
            dashed = f" Dashed: in {selection_name(resolved)}, with {selected[0]:.3f}." if selected else ""
            text = f"Grey: a random score, with area AUC {whole:.3f}.{dashed}"
        buttons = (
            html.button(name.capitalize(), name, not on, tooltip=SWITCHES[name], on=on)
            for name, on in state.section(CurveOptions)
        )
        switch = html.element("span", *buttons, classes="group push")
        message = html.element("span", text, classes="note clip", title=text)
        return html.element("div", message, switch if self.plots.visible else "", classes="line foot")


def _form(share: float) -> str:
    return ".1e" if 0 < share < 0.005 else ".3f"
