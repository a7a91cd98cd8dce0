"""Histograms of any columns, split by region, sample, class or cut."""

import math
import re

import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, Plot

from jetlens import queries as q
from jetlens.plot import palette
from jetlens.plot.chart import Chart
from jetlens.plot.histograms import OVERFLOW, histogram_chart, lacking
from jetlens_dashboard.pages.explore.bins import BinEditor, with_brush
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, plots
from jetlens_dashboard.ui.tabs import Tab

NO_COLUMNS = "This atlas has no observables or scores to histogram."
_MARGIN = 1 / 200  # of an axis
_SLIP = 6  # pixels that the mouse may move in a click
_GRID = {"display": "grid", "grid-template-columns": "repeat(2, minmax(0, 1fr))", "overflow": "hidden auto"}
SPLITS = {"region": "By region", "class": "Signal, bkg.", "sample": "By sample", "cut": "Pass, fail"}
SWITCHES = {
    "stacked": ("Stack", "Stack the parts, in place of laying them over one another"),
    "unit_area": ("Unit area", "Scale each histogram, or the stack, to an area of 1, to compare shapes"),
    "log": ("Log", "Use a logarithmic vertical axis"),
    "ratio": ("Ratio", "Add each shape over that of the filled one or, under a stack, each part's share"),
    "passing": ("Passing", "Count only the jets that pass the threshold of the detector on the map"),
    "sculpting": (
        "Sculpting",
        "Show the background alone, before and after the cut of the detector on the map",
    ),
}
_OF_A_CUT = ("passing", "sculpting")  # one at a time


def show_column(session: Session, column: str) -> None:
    """Put a column's histogram first, and open this panel."""
    others = [other for other in session.resolved.histogram_columns if other != column]
    kept = len(q.USUAL_HISTOGRAMS) if len(others) <= len(q.USUAL_HISTOGRAMS) else q.MAX_HISTOGRAMS
    options = session.state.section(q.HistogramOptions).but(columns=[column, *others][:kept])
    session.replace(session.state.with_section(options).but(panel=TAB.name))


def _charts(resolved: q.ResolvedView) -> dict[str, Chart]:
    theme = palette.theme(resolved.view.dark)
    return {column: histogram_chart(resolved, column, theme) for column in resolved.histogram_columns}


class Cell:
    """One column's histogram, over its ratio if there is one. A drag across it is a brush."""

    def __init__(self, session: Session, column: str, with_ratio: bool) -> None:
        self.session, self.column = session, column
        self.plot = plots.Plot("histogram", prepare=self._prepare, spare_lines=2)
        self.ratio: plots.Plot | None = None
        self.layout: pn.viewable.Viewable = self.plot.shown
        if with_ratio:
            self.ratio = plots.Plot("ratio", prepare=self._align, sizing_mode="stretch_width", height=84)
            self.layout = pn.Column(self.plot.shown, self.ratio.pane, sizing_mode="stretch_both")

    def show(self, chart: Chart) -> None:
        self.plot.show(chart.but(x="") if chart.below else chart)
        if self.ratio and chart.below:
            self.ratio.show(chart.below)

    def _prepare(self, figure: Plot) -> None:
        brush = BoxSelectTool(renderers=[], dimensions="width", description="Drag to keep a range")
        figure.tools = [brush, *figure.tools]
        figure.toolbar.active_drag = brush
        figure.yaxis.ticker.desired_num_ticks = 4
        figure.on_event(SelectionGeometry, self._dragged)
        figure.on_event(Tap, lambda: self._keep(None))
        plots.zoom_on_scroll(figure)
        if self.ratio:
            plots.align(figure)

    def _align(self, figure: Plot) -> None:
        plots.align(figure)
        figure.yaxis.ticker.desired_num_ticks = 2
        if self.plot.figure is not None:
            figure.x_range = self.plot.figure.x_range

    def _dragged(self, event: SelectionGeometry) -> None:
        """A brush to an end of the axis takes the overflow, as the end bin does."""
        if not event.final or self.plot.chart is None:
            return
        box, (start, end) = event.geometry, self.plot.chart.xlim
        low, high = sorted((box["x0"], box["x1"]))
        pixels, margin = abs(box["sx1"] - box["sx0"]), _MARGIN * (end - start)
        has_low, has_high = low > start + margin, high < end - margin
        if pixels <= _SLIP or not (has_low or has_high):
            self._keep(None)
            return
        digits = -math.floor(math.log10((high - low) / pixels))
        ends = round(low, digits) if has_low else None, round(high, digits) if has_high else None
        self._keep(q.Brush(self.column, *ends))

    def _keep(self, brush: q.Brush | None) -> None:
        self.session.edit(lambda state: with_brush(state, self.column, brush))


class Histograms:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.cells: dict[tuple[str, bool, bool], Cell] = {}
        self.tools = html.Html(label="histogram-tools")
        self.tools.on("column", self._toggle_column)
        self.tools.on("switch", self._switch)
        self.tools.on("split", self._split)
        self.editor = BinEditor(session, "histogram-bins", lambda: session.resolved.histogram_columns)
        self.tools.on("edit_bins", self.editor.toggle)
        self.key = html.Html(label="histogram-key", min_height=22)
        self.grid = pn.Row(sizing_mode="stretch_both", css_classes=["jl-histograms"])
        self.layout = pn.Column(
            html.together(self.tools, self.editor.block, self.key, layout="padding-top:4px"),
            self.grid,
            sizing_mode="stretch_both",
            styles={"min-height": "0"},
        )
        session.watch(self._draw_options, q.HistogramOptions, lambda _: self.editor.is_open)
        inputs = (q.HistogramOptions, "selection", "regions", "dark", "flat")
        session.watch(self._draw, *inputs, self._cut, ahead=_charts, first=True)

    def _cut(self, state: State) -> object:
        options, resolved = state.section(q.HistogramOptions), self.session.resolved
        is_used = (options.passing or options.sculpting or options.split == "cut") and resolved.detector
        return (resolved.detector, resolved.cut(str(resolved.detector))) if is_used else None

    def _toggle_column(self, column: str) -> None:
        chosen = tuple(self.session.resolved.histogram_columns)
        self.session.update(q.HistogramOptions, columns=controls.toggled(chosen, column))

    def _switch(self, name: str) -> None:
        options = self.session.state.section(q.HistogramOptions)
        changes: dict[str, object] = dict.fromkeys(_OF_A_CUT if name in _OF_A_CUT else (), False)
        if name == "sculpting" or (name == "passing" and options.split == "cut"):
            changes["split"] = "region"
        self.session.update(q.HistogramOptions, **(changes | {name: not getattr(options, name)}))

    def _split(self, split: str) -> None:
        passing = self.session.state.section(q.HistogramOptions).passing and split != "cut"
        self.session.update(q.HistogramOptions, split=split, sculpting=False, passing=passing)

    def _draw_options(self, state: State) -> None:
        session, display = self.session, self.session.display
        options, columns = state.section(q.HistogramOptions), session.resolved.histogram_columns
        listed = {"": "Columns"} | {column: f"Remove {display.title(column)}" for column in columns}
        if len(columns) < q.MAX_HISTOGRAMS:
            listed |= {column: display.title(column) for column in display.columns if column not in columns}
        menu = controls.dropdown("column", listed, "", tooltip="Add a histogram, or remove one")
        possible = {"cut": session.atlas.detectors, "class": session.index.has_signal}
        splits = {name: title for name, title in SPLITS.items() if possible.get(name, True)}
        tooltip = "Show each region and the rest. Or split the selection by class, by sample, or by the cut."
        split = controls.dropdown(
            "split", splits, "region" if options.sculpting else options.split, tooltip=tooltip
        )
        chips = (html.element("span", menu, classes="add"), split, self.editor.button())
        switches = (
            html.button(title, "switch", name, tooltip=tooltip, on=getattr(options, name))
            for name, (title, tooltip) in SWITCHES.items()
            if name not in _OF_A_CUT or session.atlas.detectors
        )
        group = html.element("span", *switches, classes="group push")
        self.tools.show(html.element("div", *chips, group, classes="wrap tight"))

    def _show(self, charts: dict[str, Chart], options: q.HistogramOptions) -> None:
        """A histogram keeps its plot while others come and go."""
        keys = [(column, options.log, options.ratio) for column in charts]
        is_same = keys == list(self.cells)
        self.cells = {key: self.cells.get(key) or Cell(self.session, key[0], options.ratio) for key in keys}
        for cell, chart in zip(self.cells.values(), charts.values(), strict=True):
            cell.show(chart)
        if not is_same:
            rows = {"grid-auto-rows": f"minmax({200 if options.ratio else 120}px, 1fr)", "min-height": "0"}
            self.grid.param.update(objects=[cell.layout for cell in self.cells.values()], styles=_GRID | rows)

    def _draw(self, state: State) -> None:
        resolved = self.session.resolved
        charts = _charts(resolved)
        self._show(charts, state.section(q.HistogramOptions))
        if not charts:
            self.key.show(html.note("Add a histogram above." if self.session.display.columns else NO_COLUMNS))
            return
        # Say each thing once. What is particular to these jets is never cut short.
        with_gaps = [chart.x for chart in charts.values() if lacking(chart.x) in chart.note]
        said = [
            part
            for chart in charts.values()
            for part in (chart.reason, *re.split(r"(?<=\.) ", chart.note.replace(lacking(chart.x) + " ", "")))
        ]
        said += [lacking(*with_gaps)] if with_gaps else []
        warnings = " ".join(part for part in dict.fromkeys(said) if part and part != OVERFLOW)
        remark = f"{OVERFLOW} Drag across a plot to filter."
        options = state.section(q.HistogramOptions)
        if options.split != "region" or (options.sculpting and resolved.detector):
            remark = f"Of {resolved.describe()}. {OVERFLOW}"
        elif resolved.selection.is_region:
            remark = f"Against {resolved.describe_rest()}. {OVERFLOW}"
        entries = plots.legend(reversed(next(iter(charts.values())).key))
        text = html.element("span", remark, classes="clip push", title=remark)
        particular = html.element("span", warnings, classes="particular") if warnings else ""
        self.key.show(html.element("div", *entries, particular, text, classes="line note foot keyed"))


TAB = Tab(
    "histograms",
    "Histograms",
    10,
    lambda session: Histograms(session).layout,
    "The selection against the rest",
)
