"""The columns in which the selection differs most from the rest, or from another region."""

import pandas as pd

from jetlens import queries as q
from jetlens.plot import palette
from jetlens_dashboard.pages.explore.panels.histograms import show_column
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import controls, html, waiting
from jetlens_dashboard.ui.tabs import Tab

MAX_LISTED = 100
COLUMNS = {
    "Difference": "Total variation distance: 0 for the same distribution, 1 for no overlap",
    "Shift": "Cliff's delta, from -1 to 1: positive where the selection lies higher",
}


def build(session: Session) -> html.Html:
    block = html.Html(label="differences", margin=(6, 0))
    block.on("against", lambda name: session.update(q.DifferenceOptions, against=name))
    block.on("column", lambda column: show_column(session, column))

    def show(resolved: q.ResolvedView, ranking: pd.DataFrame) -> None:
        state, other = resolved.view, resolved.against
        if not state.selection.is_region:
            block.show(
                html.note("Draw a lasso to rank the observables by how much its jets differ from the rest.")
            )
            return
        rivals = {"": "the rest"} | {
            region.name: region.name for region in state.regions if region is not state.region
        }
        picker = controls.dropdown(
            "against", rivals, other.name if other else "", tooltip="What to compare with"
        )
        header = html.element(
            "div", f"{state.region.name if state.region else 'The selection'} against", picker, classes="line"
        )
        if ranking.attrs["reason"]:
            block.show(header, html.note(ranking.attrs["reason"]))
            return
        colour = palette.REGIONS[state.region.colour] if state.region else palette.LIGHT.accent
        rows = (
            [
                html.button(
                    session.display.title(column),
                    "column",
                    column,
                    tooltip="Show its histogram",
                    classes="link",
                ),
                _bar(distance, colour),
                html.number(distance, ".3f", "No jet has a value"),
                html.number(shift, "+.3f", "No jet has a value"),
            ]
            for column, distance, shift in ranking[["distance", "shift"]].head(MAX_LISTED).itertuples()
        )
        titles = (html.element("span", title, title=tooltip) for title, tooltip in COLUMNS.items())
        cut_short = f" The first {MAX_LISTED} of {len(ranking)} observables." * (len(ranking) > MAX_LISTED)
        covered = html.note(f"{ranking.attrs['jets']}. Against {ranking.attrs['against']}.", cut_short)
        block.show(header, covered, html.table(["", "", *titles], rows))

    waiting.follow(session, [block], q.differences, show, "selection", "regions", "flat", q.DifferenceOptions)
    return block


def _bar(share: float, colour: str) -> str:
    filled = html.element("span", style=f"width:{share if share > 0 else 0:.1%};background:{colour}")
    return html.element("div", filled, classes="bar", style="min-width:180px")


TAB = Tab("differences", "Differences", 20, build, "Rank the observables by how much the selection differs")
