"""Histograms of any columns: each region against the rest."""

import panel as pn

from jetlens import query as q
from jetlens.query.resolved import USUAL_HISTOGRAMS
from jetlens.query.view import HistogramOptions
from jetlens_dashboard import palette
from jetlens_dashboard.catalogue import AtlasDisplay
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import MAX_HISTOGRAMS, State
from jetlens_dashboard.tabs import Tab
from jetlens_dashboard.views.histogram import HistogramPlot, Series
from jetlens_dashboard.widgets import controls, html

SWITCHES = {
    "unit_area": ("Unit area", "Scale each histogram to an area of 1, to compare shapes"),
    "log": ("Log", "Use a logarithmic vertical axis"),
    "ratio": ("Ratio", "Add the ratio of the selection's shape to that of the rest"),
    "passing": ("Passing", "Count only the jets that pass the threshold of the detector on the map"),
}


def chosen_columns(state: State, display: AtlasDisplay) -> list[str]:
    return q.ResolvedView(display.atlas, state).histogram_columns


def passing(state: State) -> tuple[str, q.Cut] | None:
    return (state.detector, state.cut) if state.detector and state.section(HistogramOptions).passing else None


def show_column(session: Session, column: str) -> None:
    """Put a column's histogram first, and open this panel."""
    others = [other for other in chosen_columns(session.state, session.display) if other != column]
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
        self.key = html.Html(label="histogram-key", height=22)
        grid = {"display": "grid", "grid-template-columns": "1fr 1fr", "overflow": "auto", "min-height": "0"}
        no_button = ".scroll-button { display: none; }"  # Panel's, which would take a place in the grid
        self.grid = pn.Column(sizing_mode="stretch_both", styles=grid, stylesheets=[no_button])
        self.layout = pn.Column(
            self.tools, self.key, self.grid, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        session.watch(self._draw_options, HistogramOptions)
        session.watch(self._draw, HistogramOptions, "selection", "regions", passing)

    def _toggle_column(self, column: str) -> None:
        chosen = tuple(chosen_columns(self.session.state, self.session.display))
        self.session.update(HistogramOptions, columns=controls.toggled(chosen, column))

    def _switch(self, name: str) -> None:
        self.session.update(
            HistogramOptions, **{name: not getattr(self.session.state.section(HistogramOptions), name)}
        )

    def _draw_options(self, state: State) -> None:
        session, display = self.session, self.session.display
        options, columns = state.section(HistogramOptions), chosen_columns(state, display)
        self.plots += [HistogramPlot(session) for _ in columns[len(self.plots) :]]
        for plot, column in zip(self.plots, columns, strict=False):
            plot.label(
                column, "Density" if options.unit_area else "Weighted count", options.log, options.ratio
            )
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
        index, options = self.session.index, state.section(HistogramOptions)
        others = [region for region in state.regions if region is not state.region]
        colour = palette.REGIONS[state.region.colour] if state.region else palette.LIGHT.accent
        entries = [(region.name, palette.REGIONS[region.colour]) for region in others]
        if state.selection.is_region:
            entries = [
                ("the rest", palette.GREY),
                *entries,
                (state.region.name if state.region else "the selection", colour),
            ]
        else:
            entries = [(f"all {self.session.display.noun}", palette.GREY), *entries]

        reasons, undefined = [], []
        for plot, column in zip(self.plots, chosen_columns(state, self.session.display), strict=False):
            main = q.histogram(index, column, state.selection, passing(state)).folded()
            between = [
                q.histogram(index, column, state.selection_of(r), passing(state)).folded().region
                for r in others
            ]
            parts = (
                [main.rest, *between, main.region] if state.selection.is_region else [main.region, *between]
            )
            scaled = [part.unit_area() for part in parts] if options.unit_area else parts
            plot.show(
                main.edges,
                [Series(part, entry[1]) for part, entry in zip(scaled, entries, strict=True)],
                options.log,
            )
            plot.show_ratio(main, colour)
            plot.show_brush(state)
            reasons.append(main.reason)
            undefined += [self.session.display.title(column)] if main.region.missing else []

        remark = next(filter(None, reasons), "Drag across a plot to filter. End bins hold the overflow.")
        if undefined:
            remark = f"Some have no {', '.join(undefined)}. {remark}"
        if passing(state):
            remark = f"Passing {state.detector} only. {remark}"
        if not self.session.display.columns:
            remark = "This atlas has no observables or scores to histogram."
        key = (html.element("span", html.swatch(colour), name) for name, colour in reversed(entries))
        self.key.show(
            html.element(
                "div",
                *key,
                html.element("span", remark, classes="clip push", title=remark),
                classes="line note foot",
            )
        )


TAB = Tab(
    "histograms",
    "Histograms",
    10,
    lambda session: Histograms(session).layout,
    "The selection against the rest",
)
