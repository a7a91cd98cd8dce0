"""Histograms of any columns: each region against the rest."""

import math
import re

import panel as pn

from jetlens import queries as q
from jetlens.measures.resolved import USUAL_HISTOGRAMS
from jetlens.plot import palette
from jetlens.plot.chart import Chart, Span
from jetlens.plot.histograms import OVERFLOW, histogram_chart, lacking
from jetlens.view.view import HistogramOptions
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import MAX_HISTOGRAMS, State
from jetlens_dashboard.ui import controls, graphs, html, plots
from jetlens_dashboard.ui.tabs import Tab

NO_COLUMNS = "This atlas has no observables or scores to histogram."
_MARGIN = 1 / 200  # of an axis
SWITCHES = {
    "unit_area": ("Unit area", "Scale each histogram to an area of 1, to compare shapes"),
    "log": ("Log", "Use a logarithmic vertical axis"),
    "ratio": ("Ratio", "Add the ratio of the selection's shape to that of the rest"),
    "passing": ("Passing", "Count only the jets that pass the threshold of the detector on the map"),
}


def show_column(session: Session, column: str) -> None:
    """Put a column's histogram first, and open this panel."""
    others = [other for other in session.resolved.histogram_columns if other != column]
    kept = len(USUAL_HISTOGRAMS) if len(others) <= len(USUAL_HISTOGRAMS) else MAX_HISTOGRAMS
    options = session.state.section(HistogramOptions).but(columns=[column, *others][:kept])
    session.replace(session.state.with_section(options).but(panel=TAB.name))


def _charts(resolved: q.ResolvedView) -> dict[str, Chart]:
    theme = palette.theme(resolved.view.dark)
    return {column: histogram_chart(resolved, column, theme) for column in resolved.histogram_columns}


class Histograms:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.limits: dict[str, Span] = {}
        self.tools = html.Html(label="histogram-tools")
        self.tools.on("column", self._toggle_column)
        self.tools.on("switch", self._switch)
        self.key = html.Html(label="histogram-key", min_height=22)
        self.grid = graphs.canvas("histograms", sizing_mode="stretch_both", styles={"min-height": "0"})
        self.grid.on("brush", self._brush)
        self.layout = pn.Column(
            html.together(self.tools, self.key, layout="padding-top:4px"),
            self.grid,
            sizing_mode="stretch_both",
            styles={"min-height": "0"},
        )
        session.watch(self._draw_options, HistogramOptions)
        inputs = (HistogramOptions, "selection", "regions", "dark", "flat")
        session.watch(self._draw, *inputs, lambda _: session.resolved.passing, ahead=_charts)

    def _toggle_column(self, column: str) -> None:
        chosen = tuple(self.session.resolved.histogram_columns)
        self.session.update(HistogramOptions, columns=controls.toggled(chosen, column))

    def _brush(self, dragged: str) -> None:
        """A brush to an end of the axis takes the overflow, as the end bin does. A click removes one."""
        *shares, column = dragged.split(" ", 2)
        (start, end), (first, last) = self.limits.get(column, (0, 0)), sorted(map(float, shares))
        brushes = [other for other in self.session.state.brushes if other.column != column]
        if end > start and last - first > _MARGIN and (first > _MARGIN or last < 1 - _MARGIN):
            digits = -math.floor(math.log10(_MARGIN * (end - start)))
            low, high = (round(float(start + share * (end - start)), digits) for share in (first, last))
            brushes.append(
                q.Brush(column, low if first > _MARGIN else None, high if last < 1 - _MARGIN else None)
            )
        self.session.update(brushes=brushes)

    def _switch(self, name: str) -> None:
        self.session.update(
            HistogramOptions, **{name: not getattr(self.session.state.section(HistogramOptions), name)}
        )

    def _draw_options(self, state: State) -> None:
        session, display = self.session, self.session.display
        options, columns = state.section(HistogramOptions), session.resolved.histogram_columns
        chips = [
            html.button(
                f"{display.title(column)} \N{MULTIPLICATION SIGN}",
                "column",
                column,
                tooltip="Remove this histogram",
            )
            for column in columns
        ]
        if len(columns) < min(MAX_HISTOGRAMS, len(display.columns)):
            others = {"": "Add"} | {
                column: display.title(column) for column in display.columns if column not in columns
            }
            chips.append(
                html.element(
                    "span", controls.dropdown("column", others, "", tooltip="Add a histogram"), classes="add"
                )
            )
        switches = (
            html.button(title, "switch", name, tooltip=tooltip, on=getattr(options, name))
            for name, (title, tooltip) in SWITCHES.items()
            if name != "passing" or session.atlas.detectors
        )
        self.tools.show(
            html.element("div", *chips, html.element("span", *switches, classes="group push"), classes="wrap")
        )

    def _draw(self, state: State) -> None:
        resolved = self.session.resolved
        charts = _charts(resolved)
        self.limits = {column: chart.xlim for column, chart in charts.items()}
        drawn = [graphs.graph(chart, "histogram", brush=column) for column, chart in charts.items()]
        self.grid.show(graphs.grid(drawn, 170 if state.section(HistogramOptions).ratio else 100))
        if not charts:
            self.key.show(html.note("Add a histogram above." if self.session.display.columns else NO_COLUMNS))
            return
        # Say each thing once. What is particular to these jets has a line of its own, where it is never cut.
        with_gaps = [chart.x for chart in charts.values() if lacking(chart.x) in chart.note]
        said = [
            part
            for chart in charts.values()
            for part in (chart.reason, *re.split(r"(?<=\.) ", chart.note.replace(lacking(chart.x) + " ", "")))
        ]
        said += [lacking(*with_gaps)] if with_gaps else []
        warnings = " ".join(part for part in dict.fromkeys(said) if part and part != OVERFLOW)
        remark = f"{OVERFLOW} Drag across a plot to filter."
        if resolved.selection.is_region:
            remark = f"Against {resolved.describe_rest()}. {OVERFLOW}"
        entries = plots.legend(reversed(next(iter(charts.values())).key))
        text = html.element("span", remark, classes="clip push", title=remark)
        line = html.element("div", *entries, text, classes="line note foot keyed")
        self.key.show(line, html.element("div", warnings, classes="note foot") if warnings else "")


TAB = Tab(
    "histograms",
    "Histograms",
    10,
    lambda session: Histograms(session).layout,
    "The selection against the rest",
)
