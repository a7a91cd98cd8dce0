"""The selected jets, a page at a time."""

import pandas as pd
import panel as pn

from jetlens import queries as q
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui import html
from jetlens_dashboard.ui.tabs import Tab

PAGE_SIZE = 15
MAX_COLUMNS = 60


class TableOptions(Section):
    key = "table"

    sort: str = ""
    descending: bool = False


class Table:
    def __init__(self, session: Session) -> None:
        self.session, self.page = session, 0
        self._listing: tuple[object, ...] = ()
        self.pager = html.Html(label="pager", margin=(6, 0))
        self.pager.on("page", self._turn)
        self.rows = html.Html(
            label="table", sizing_mode="stretch_both", styles={"overflow": "auto", "min-height": "0"}
        )
        self.rows.on("row", session.inspect)
        self.rows.on("sort", self._sort)
        self.layout = pn.Column(self.pager, self.rows, sizing_mode="stretch_both", styles={"min-height": "0"})
        session.watch(self._draw, "selection", "region", "flat", TableOptions, lambda _: self.page)

    def _turn(self, page: str) -> None:
        self.page = int(page)
        self.session.frames.request()

    def _sort(self, column: str) -> None:
        """A second click turns the order round. With no column, it is that of the rows."""
        options = self.session.state.section(TableOptions)
        is_again = bool(column) and column == options.sort and not options.descending
        self.session.update(TableOptions, sort=column, descending=is_again)

    def _draw(self, state: State) -> None:
        options = state.section(TableOptions)
        if (state.selection, options) != self._listing:
            self._listing, self.page = (state.selection, options), 0
        resolved, index, start = self.session.resolved, self.session.index, self.page * PAGE_SIZE
        columns = ["sample", "event", *self.session.display.columns[:MAX_COLUMNS], "weight"]

        def read() -> tuple[pd.DataFrame, int, int, str]:
            total = q.counts(index, state.selection).selected
            if options.sort in columns:
                rows = q.sorted_rows(
                    index, state.selection, options.sort, options.descending, start + PAGE_SIZE
                )
                table = index.to_pandas(columns, rows[start:])
            else:
                table = q.page(index, state.selection, start, PAGE_SIZE, columns)
            return table, start, total, resolved.describe()

        self.session.compute(read, self._show)

    def _show(self, result: tuple[pd.DataFrame, int, int, str]) -> None:
        table, start, total, jets = result
        noun, page, last = self.session.display.noun, start // PAGE_SIZE, max(total - 1, 0) // PAGE_SIZE
        turns = {"First": 0, "Previous": max(page - 1, 0), "Next": min(page + 1, last), "Last": last}
        buttons = (
            html.button(title, "page", to, tooltip=f"{title} page", classes="idle" if to == page else "")
            for title, to in turns.items()
        )
        place = f"{start + 1:,} to {start + len(table):,} of {jets}" if total else f"No {noun} are selected."
        text, every = (
            html.element("span", place, classes="clip", title=place),
            len(self.session.display.columns),
        )
        cut_short = f"The first {MAX_COLUMNS} of {every} observables and scores. An export has them all."
        self.pager.show(
            html.element("div", text, html.element("span", *buttons, classes="group push"), classes="line"),
            html.note(cut_short) if every > MAX_COLUMNS else "",
        )
        rows = (
            [
                html.button(str(row), "row", row, tooltip="Find it on the map", classes="link"),
                *map(html.stored, values),
            ]
            for row, *values in table.itertuples()
        )
        self.rows.show(html.table(map(self._heading, ["", *table.columns]), rows) if total else "")

    def _heading(self, column: str) -> str:
        options, name = self.session.state.section(TableOptions), self.session.index.name_of(column) or "row"
        arrow = " \N{DOWNWARDS ARROW}" if options.descending else " \N{UPWARDS ARROW}"
        text = name + arrow * (column == options.sort)
        return html.button(text, "sort", column, tooltip=f"Sort by {name}", classes="link")


TAB = Tab("table", "Table", 30, lambda session: Table(session).layout, "List the selection, row by row")
