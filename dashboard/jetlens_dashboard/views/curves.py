"""The ordinary and the area-adjusted ROC curve of every chosen detector, with the working point's numbers."""

import panel as pn

from jetlens.plot import curves, palette
from jetlens.plot.chart import Chart, Mark
from jetlens.plot.curves import CurveOptions
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.views.working_points import working_points
from jetlens_dashboard.widgets import layers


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
        ordinary, area = curves.working_points(self.session.resolved, palette.theme(state.dark))
        self.ordinary.points.show(ordinary, state.section(CurveOptions).rejection)
        self.area.points.show(area)
        self.numbers.show(working_points(self.session))
