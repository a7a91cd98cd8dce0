"""The observables that reproduce the cut of the detector on the map, beside the background's histogram."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import panel as pn

from jetlens import queries as q
from jetlens.plot.chart import Band, Chart
from jetlens.plot.histograms import sculpting_chart
from jetlens.plot.palette import Theme
from jetlens.plot.titles import label
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui import html, names, plots, waiting
from jetlens_dashboard.ui.tabs import Tab

MAX_LISTED = 50
_INPUTS = ("detector", "cut", "scope", "flat")
_HEADINGS = {
    "Match": "How well it reproduces the detector's cut on background that the fit has not seen: "
    "0% for a random cut, and 100% for the same cut",
    "Signal": "The share of the signal that it keeps",
}
_TABLES = {"flex": "4 1 0", "overflow-y": "auto"}
_STYLE = """
th, td { padding-inline: 3px; position: static; }
td:first-child { max-width: 0; width: 100%; }
td button.entry { display: block; padding-block: 0; }
table + div { margin-top: 4px; }
"""


class Options(Section):
    key = "learned"
    column: str = ""


def unselected(resolved: q.ResolvedView) -> q.ResolvedView:
    """The question is of all jets, as the other questions are."""
    return q.ResolvedView(resolved.store, resolved.view.but(active=None, brushes=(), kind=None))


def _table(resolved: q.ResolvedView, together: bool) -> pd.DataFrame | None:
    return q.learned(unselected(resolved), together=together) if resolved.detector else None


class Learned:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.together = html.Html(label="learned-together", stylesheets=[_STYLE])
        self.alone = html.Html(label="learned", stylesheets=[_STYLE])
        self.alone.on("column", self._choose)
        plot = plots.Plot("learned-histogram", min_height=130)
        waiting.follow(session, [self.alone], partial(_table, together=False), self._show, *_INPUTS, Options)
        plot.follow(session, _chart, *_INPUTS, Options)
        waiting.follow(session, [self.together], partial(_table, together=True), self._show_steps, *_INPUTS)
        side = {"flex": "3 1 0", "min-width": "0", "min-height": "0"}
        self.layout = pn.Row(
            pn.Column(self.together, self.alone, sizing_mode="stretch_both", styles=side | _TABLES),
            pn.Column(plot.pane, plot.key, sizing_mode="stretch_both", styles=side),
            sizing_mode="stretch_both",
            styles={"gap": "8px", "min-height": "0", "padding-top": "4px"},
        )

    def _choose(self, column: str) -> None:
        def changed(state: State) -> State:
            return state.with_section(Options(column=column)).but(colour_by=f"column:{column}")

        self.session.edit(changed)

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame | None) -> None:
        if table is None or table.empty:
            self.alone.show(html.note("Choose a detector." if table is None else table.attrs["reason"]))
            return
        found, drawn, rows = table.attrs, _column(resolved, table), []
        for column, row in table.head(MAX_LISTED).iterrows():
            title = self.session.display.title(str(column))
            tooltip = f"{title}. Draw its histogram, and colour the map by it"
            name = html.button(title, "column", column, tooltip=tooltip, on=column == drawn, classes="entry")
            window = q.describe_window(row["low"], row["high"], row["outside"]) if row["is_sure"] else ""
            rows.append([name, window, *_figures(row.to_dict())])
        cut_short = f" The first {MAX_LISTED} of {len(table)} are listed." if len(table) > MAX_LISTED else ""
        self.alone.show(
            html.table([html.element("b", "Alone"), "Window", *_header()], rows),
            html.note(f"On the {found['of']} of {found['jets']}, at {found['working_point']}.", cut_short),
        )

    def _show_steps(self, resolved: q.ResolvedView, table: pd.DataFrame | None) -> None:
        if table is None or table.empty:
            self.together.show()
            return
        found = table.attrs
        rows: list[list[str]] = []
        for step in found["together"]:
            title = self.session.display.title(step["observables"][-1])
            rows.append([html.element("span", "and " * bool(rows), title, title=title), *_figures(step)])
        rows.append([f"All {len(table)} observables", *_figures(found["all"])])
        itself = f"{label(resolved.store, found['detector'], names.LONGEST)} itself"
        rows.append([itself, "", _percent(found["signal_efficiency"])])
        self.together.show(html.table([html.element("b", "Together"), *_header()], rows))


def _header() -> list[str]:
    return [html.element("span", title, title=tooltip) for title, tooltip in _HEADINGS.items()]


def _percent(share: float) -> str:
    return html.number(share, reason="There is no signal") if math.isnan(share) else q.rough_percent(share)


def _figures(row: Mapping[Any, Any]) -> list[str]:
    error = f"\N{PLUS-MINUS SIGN}{row['agreement_error']:.1%} at 95% confidence"
    look = None if row["is_sure"] else "undefined"
    match = html.element("span", f"{round(100 * row['agreement'])}%", title=error, classes=look)
    kept = f"It keeps {q.rough_percent(row['background_efficiency'])} of the background"
    return [match, html.element("span", _percent(row["signal_efficiency"]), title=kept)]


def _column(resolved: q.ResolvedView, table: pd.DataFrame) -> str:
    wanted = resolved.view.section(Options).column
    return wanted if wanted in table.index else str(table.index[0])


def _chart(resolved: q.ResolvedView, theme: Theme) -> Chart:
    """The background before and after the cut, with the window shaded."""
    table = _table(resolved, together=False)
    if table is None or table.empty:
        return Chart([], "", "", (0, 1), (0, 1), reason="There is nothing to draw.", theme=theme)
    column = _column(resolved, table)
    view = unselected(resolved).view.but(sculpting=column, detectors=[resolved.detector])
    chart, row = sculpting_chart(q.ResolvedView(resolved.store, view), theme), table.loc[column]
    note = f"Only the {table.attrs['of']}, before and after the cut."
    if not row["is_sure"]:
        return chart.but(note=note)
    low, high = np.clip([row["low"], row["high"]], *chart.xlim)
    spans = [(chart.xlim[0], low), (high, chart.xlim[1])] if row["outside"] else [(low, high)]
    bottom, top = (np.full(2, end) for end in chart.ylim)
    shades = [Band(np.array(span), bottom, top, theme.accent, alpha=0.1) for span in spans]
    return chart.but(marks=[*shades, *chart.marks], note=f"{note} Shaded: the window.")


TAB = Tab(
    "learned",
    "Learned",
    25,
    lambda session: Learned(session).layout,
    "Which observables reproduce the detector's cut",
    available=lambda atlas: bool(atlas.detectors and q.observables_to_try(atlas.store)),
)
