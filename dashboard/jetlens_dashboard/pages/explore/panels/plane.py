"""A histogram of two columns, on which a lasso selects as it does on the map."""

import panel as pn
from bokeh.events import SelectionGeometry
from bokeh.models import Plot

from jetlens import queries as q
from jetlens.plot.chart import Chart, short
from jetlens.plot.palette import theme
from jetlens.plot.planes import PlaneOptions, plane_chart, plane_columns
from jetlens_dashboard.pages.explore.bins import BinEditor
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, plots, waiting
from jetlens_dashboard.ui.tabs import Tab

_PIXELS = 1000  # across the plot, at most


class Plane:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.drawn_in = self._columns()  # those of the chart on screen, which a lasso is of
        self.tools = tools = html.Html(label="plane-tools")
        self.editor = BinEditor(session, "plane-bins", self._columns)
        tools.on("x", lambda column: self._set_columns(column, None))
        tools.on("y", lambda column: self._set_columns(None, column))
        tools.on("which", lambda which: session.update(PlaneOptions, which=which))
        tools.on("log", lambda on: session.update(PlaneOptions, log=on))
        tools.on("edit_bins", self.editor.toggle)
        self.plot = plots.Plot("plane", prepare=self._prepare, min_height=160)
        header = html.together(tools, self.editor.block, layout="padding-top:4px")
        self.layout = pn.Column(
            header, self.plot.pane, self.plot.key, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        session.watch(self._draw_tools, PlaneOptions, lambda _: self.editor.is_open)
        inputs = (PlaneOptions, q.HistogramOptions, "selection", "regions", "active", "flat", "dark")
        waiting.follow(session, [self.plot.pane, self.plot.key], _chart, self._show, *inputs)

    def _columns(self) -> tuple[str, str]:
        return plane_columns(self.session.resolved)

    def _set_columns(self, x: str | None, y: str | None) -> None:
        """Choosing the column of the other axis swaps the two."""
        old_x, old_y = self._columns()
        is_swap = x == old_y or y == old_x
        x, y = (old_y, old_x) if is_swap else (x or old_x, y or old_y)
        self.session.update(PlaneOptions, x=x, y=y)

    def _show(self, resolved: q.ResolvedView, chart: Chart) -> None:
        self.drawn_in = plane_columns(resolved)
        self.plot.show(chart)

    def _prepare(self, figure: Plot) -> None:
        lasso, box = plots.selecting_tools()
        figure.tools = [lasso, box, *figure.tools]
        figure.toolbar.active_drag = lasso
        figure.on_event(SelectionGeometry, self._drawn)
        plots.zoom_on_scroll(figure)

    def _drawn(self, event: SelectionGeometry) -> None:
        figure = self.plot.figure
        assert figure is not None
        width, height = (abs(axis.end - axis.start) / _PIXELS for axis in (figure.x_range, figure.y_range))
        vertices = plots.drawn_vertices(event, (width, height))
        if len(vertices):
            self.session.lasso(lambda _: q.Shape.in_plane(*self.drawn_in, vertices))

    def _draw_tools(self, state: State) -> None:
        display, index, options = self.session.display, self.session.index, state.section(PlaneOptions)
        titles, (x, y) = {column: display.title(column) for column in display.columns}, self._columns()
        classes = {name: name.capitalize() for name in q.CLASSES if getattr(index, f"has_{name}")}
        parts = (
            controls.dropdown("y", titles, y, tooltip="The column on the vertical axis"),
            "against",
            controls.dropdown("x", titles, x, tooltip="The column on the horizontal axis"),
            controls.dropdown(
                "which",
                {"all": "Any class"} | classes,
                options.which,
                tooltip="Which of the selection to count",
            ),
            self.editor.button(),
            html.button(
                "Log", "log", not options.log, tooltip="Use a logarithmic colour scale", on=options.log
            ),
        )
        self.tools.show(html.element("div", *parts, classes="wrap tight"))


def _chart(resolved: q.ResolvedView) -> Chart:
    chart = plane_chart(resolved, *plane_columns(resolved), theme(resolved.view.dark))
    atlas = f"{short(resolved.store.name)}: "
    return chart.but(note=f"Of {chart.title.removeprefix(atlas)}. {chart.note} Draw a lasso to select.")


TAB = Tab(
    "plane",
    "2D",
    12,
    lambda session: Plane(session).layout,
    "A histogram of two columns, on which a lasso selects",
    available=lambda atlas: len(atlas.observables) + len(atlas.detectors) > 1,
)
