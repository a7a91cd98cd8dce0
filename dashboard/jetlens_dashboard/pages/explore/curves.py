"""The ordinary and the area-adjusted ROC curve of every chosen detector, with the working point's numbers."""

import panel as pn

from jetlens import queries as q
from jetlens.plot import curves, palette
from jetlens.plot.chart import Chart, Mark
from jetlens.plot.curves import CurveOptions
from jetlens_dashboard.pages.explore.working_points import Folding, working_points
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, plots

# In a low window, a jet or a transport plan would be too small to read under the curves.
_GIVING_WAY = "@media (max-height: 800px) { :host(.giving-way) { display: none !important; } }"


class Curves:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.bands: list[Mark] = []
        self.numbers = html.Html(
            label="numbers", margin=(2, 0, 0, 0), styles={"max-height": "170px", "overflow": "auto"}
        )
        self.numbers.on("rejection", lambda on: session.update(CurveOptions, rejection=on, sic=False))
        self.numbers.on("sic", lambda on: session.update(CurveOptions, sic=on, rejection=False))
        self.numbers.on("bands", lambda on: session.update(CurveOptions, bands=on))
        self.numbers.on("fold", lambda on: session.update(Folding, folded=on))
        has_curves = session.index.has_signal and session.index.has_background
        titles = ("ROC", "Area-adjusted ROC") if has_curves else ()
        self.plots = [
            plots.Plot(title, title=title, prepare=plots.zoom_on_scroll, spare_lines=3) for title in titles
        ]
        self.layout = pn.Row(
            *(plot.shown for plot in self.plots),
            sizing_mode="stretch_both",
            styles={"flex": "0 0 auto", "height": "clamp(154px, 44vh - 166px, 380px)"},
            stylesheets=[_GIVING_WAY],
        )
        session.watch(self._give_way, lambda state: state.panel == "jet", Folding)
        inputs = ("selection", "detectors", "embedding", "cells", "flat", CurveOptions)
        session.watch(self._find_bands, *inputs)
        session.watch(self._draw, "region", "cut", "detector", "dark", Folding, *inputs, ahead=self._ahead)

    def _give_way(self, state: State) -> None:
        self.layout.css_classes = ["giving-way"] * (state.panel == "jet")
        self.layout.visible = bool(self.plots) and not state.section(Folding).folded

    def _find_bands(self, state: State) -> None:
        """They take far longer than the curves, so they follow."""
        resolved, self.bands = self.session.resolved, []
        if state.section(CurveOptions).bands or self.session.computing(self._show_bands):
            self.session.compute(lambda: curves.all_bands(resolved), self._show_bands)

    def _show_bands(self, bands: list[Mark]) -> None:
        self.bands = bands
        self._draw(self.session.state)

    def _ahead(self, resolved: q.ResolvedView) -> None:
        self._charts(resolved)
        resolved.misses(resolved.detectors)

    def _draw(self, state: State) -> None:
        for plot, chart in zip(self.plots, self._charts(self.session.resolved), strict=False):
            plot.show(chart)
        if self.plots:
            self.plots[0].retitle("SIC" if state.section(CurveOptions).sic else "ROC")
        self.numbers.show(working_points(self.session))

    def _charts(self, resolved: q.ResolvedView) -> list[Chart]:
        theme = palette.theme(resolved.view.dark)
        return [curves.roc_chart(resolved, theme, self.bands), curves.area_roc_chart(resolved, theme)]
