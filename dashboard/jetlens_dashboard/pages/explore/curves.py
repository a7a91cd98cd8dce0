"""The ordinary and the area-adjusted ROC curve of every chosen detector, with the working point's numbers."""

from functools import partial

from jetlens.plot import curves, palette
from jetlens.plot.chart import Chart, Mark
from jetlens.plot.curves import CurveOptions
from jetlens.plot.titles import selection_name
from jetlens.queries import ResolvedView, Selection
from jetlens_dashboard.pages.explore.working_points import working_points
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import graphs, html


def _both_curves(resolved: ResolvedView, jets: Selection) -> tuple[list[Mark], list[Mark]]:
    return curves.roc_curves(resolved, jets), curves.area_curves(resolved, jets)


class Curves:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.bands: list[Mark] = []
        self.numbers = html.Html(
            label="numbers", margin=(2, 0, 0, 0), styles={"max-height": "170px", "overflow": "auto"}
        )
        self.numbers.on("rejection", lambda on: session.update(CurveOptions, rejection=on))
        self.numbers.on("bands", lambda on: session.update(CurveOptions, bands=on))
        self.plots = graphs.canvas(
            "curves",
            styles={"flex": "0 0 auto", "height": "clamp(160px, 40vh - 130px, 380px)"},
            visible=session.index.has_signal and session.index.has_background,
        )
        inputs = ("selection", "detectors", "embedding", "cells", "flat", CurveOptions)
        session.watch(self._find_bands, *inputs)
        session.watch(self._draw, "region", "cut", "detector", "dark", *inputs, ahead=self._ahead)

    def _find_bands(self, state: State) -> None:
        """They take far longer than the curves, so they follow."""
        resolved, self.bands = self.session.resolved, []

        def work() -> list[Mark]:
            return [band for jets in curves.selections(resolved) for band in curves.roc_bands(resolved, jets)]

        if state.section(CurveOptions).bands or self.session.computing(self._show_bands):
            self.session.compute(work, self._show_bands)

    def _show_bands(self, bands: list[Mark]) -> None:
        self.bands = bands
        self._draw(self.session.state)

    def _ahead(self, resolved: ResolvedView) -> None:
        self._graphs(resolved)
        resolved.misses(resolved.detectors)

    def _draw(self, _: State) -> None:
        self.plots.show(self._graphs(self.session.resolved))
        self.numbers.show(working_points(self.session))

    def _graphs(self, resolved: ResolvedView) -> str:
        ordinary, area = [*self.bands], list[Mark]()
        for jets in curves.selections(resolved):
            named = (resolved.detectors, selection_name(resolved) * jets.is_region)
            key = ("curves", jets, named, resolved.cells, resolved.view.section(CurveOptions))
            both = resolved.index.answer(key, partial(_both_curves, resolved, jets))
            ordinary, area = ordinary + both[0], area + both[1]
        dots = curves.working_points(resolved, palette.theme(resolved.view.dark))
        charts = {
            "ROC": curves.roc_frame(resolved).but(marks=ordinary + dots[0]),
            "Area-adjusted ROC": Chart(area + dots[1], *curves.AREA_AXES, curves.UNIT, curves.UNIT),
        }
        return graphs.grid([graphs.graph(chart, title, title) for title, chart in charts.items()])
