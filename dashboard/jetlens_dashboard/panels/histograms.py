"""Histograms of any columns: each region against the rest."""

import re

import panel as pn

from jetlens.plot import palette
from jetlens.plot.histograms import OVERFLOW, histogram_chart
from jetlens.query.resolved import USUAL_HISTOGRAMS
from jetlens.query.view import HistogramOptions
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import MAX_HISTOGRAMS, State
from jetlens_dashboard.tabs import Tab
from jetlens_dashboard.views.histogram import HistogramPlot
from jetlens_dashboard.widgets import controls, plots

NO_COLUMNS = "This atlas has no observables or scores to histogram."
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


class Histograms:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.plots: list[HistogramPlot] = []
        self.tools = html.Html(label="histogram-tools", margin=(6, 0, 0, 0))
        self.tools.on("column", self._toggle_column)
        self.tools.on("switch", self._switch)
        self.key = html.Html(label="histogram-key", min_height=22)
        grid = {"display": "grid", "grid-template-columns": "1fr 1fr", "overflow": "auto", "min-height": "0"}
        no_button = ".scroll-button { display: none; }"  # Panel's, which would take a place in the grid
        self.grid = pn.Column(sizing_mode="stretch_both", styles=grid, stylesheets=[no_button])
        self.layout = pn.Column(
            self.tools, self.key, self.grid, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        session.watch(self._draw_options, HistogramOptions)
        inputs = (HistogramOptions, "selection", "regions", "dark", "flat")
        session.watch(self._draw, *inputs, lambda _: session.resolved.passing)

    def _toggle_column(self, column: str) -> None:
        chosen = tuple(self.session.resolved.histogram_columns)
        self.session.update(HistogramOptions, columns=controls.toggled(chosen, column))

    def _switch(self, name: str) -> None:
        self.session.update(
            HistogramOptions, **{name: not getattr(self.session.state.section(HistogramOptions), name)}
        )

    def _draw_options(self, state: State) -> None:
        session, display = self.session, self.session.display
        options, columns = state.section(HistogramOptions), session.resolved.histogram_columns
        self.plots += [HistogramPlot(session) for _ in columns[len(self.plots) :]]
        if len(self.grid) != len(columns):
            self.grid.objects = [plot.layout for plot in self.plots[: len(columns)]]
        self.grid.styles = self.grid.styles | {
            "grid-auto-rows": f"minmax({185 if options.ratio else 125}px, 1fr)"
        }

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
        resolved, theme = self.session.resolved, palette.theme(state.dark)
        charts = {column: histogram_chart(resolved, column, theme) for column in resolved.histogram_columns}
        if not charts:
            self.key.show(html.note("Add a histogram above." if self.session.display.columns else NO_COLUMNS))
            return
        for plot, (column, chart) in zip(self.plots, charts.items(), strict=False):
            plot.show(column, chart)
        # Say each thing once. What is particular to these jets has a line of its own, where it is never cut.
        said = [
            part for chart in charts.values() for part in (chart.reason, *re.split(r"(?<=\.) ", chart.note))
        ]
        warnings = " ".join(part for part in dict.fromkeys(said) if part and part != OVERFLOW)
        remark = f"{OVERFLOW} Drag across a plot to filter."
        if resolved.selection.is_region:
            remark = f"Against {resolved.describe_rest()}. {remark}"
        entries = plots.legend(reversed(chart.key))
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
