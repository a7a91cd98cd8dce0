"""Observed against expected on the map and by kind. A click on a patch or a kind explores its jets."""

from collections.abc import Callable, Iterable

import pandas as pd
import panel as pn
from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot.chart import Chart, colour_bar
from jetlens.plot.resonance import excess as charts
from jetlens.queries import ExcessOptions as Options
from jetlens_dashboard.pages.resonance import parts
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, plots

_ACROSS = (8, 16, 32, 64)
_LISTED_KINDS = 3
_EXPLORE = "Make these jets the selection, and explore them"


def explore(session: Session, view: Callable[[State], State]) -> None:
    session.edit(lambda state: view(state).but(page="explore", panel="histograms"))


class ExcessView:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.map, self.kinds = (
            plots.Plot("excess-map", self._tap_map),
            plots.Plot("excess-kinds", self._tap_kind),
        )
        self.header, self.patches = parts.block("excess-cells"), parts.block("excess-patches")
        self.by_kind, self.about = parts.block("excess-by-kind"), parts.block("excess-about")
        self.header.on("across", lambda cells: session.update(Options, across=cells))
        self.patches.on("patch", lambda place: self._select_patch(int(place)))
        self.by_kind.on("kind", lambda kind: self._select_kind(int(kind)))
        self._found: q.ExcessMap | None = None
        session.watch(self._draw_header, Options)
        parts.follow(
            session,
            [self.map.pane, self.map.key, self.patches, self.about],
            lambda resolved, theme: (q.excess_map(resolved), charts.excess_chart(resolved, theme)),
            self._show_map,
            self._no_map,
            "extent",
        )
        parts.follow(
            session,
            [self.kinds.pane, self.kinds.key, self.by_kind],
            lambda resolved, theme: (
                q.excess_by_kind(resolved),
                charts.excess_kinds_chart(resolved, theme),
            ),
            self._show_kinds,
            self._no_kinds,
            "kind_source",
        )

    def _draw_header(self, state: State) -> None:
        choices = [(cells, str(cells), f"{cells} cells across the map") for cells in _ACROSS]
        label = html.element("span", "Cells", classes="note push")
        self.header.show(
            _title(
                "Observed against expected",
                label,
                parts.switch("across", state.section(Options).across, choices),
            )
        )

    def _show_map(self, result: tuple[q.ExcessMap, Chart]) -> None:
        found, chart = result
        self._found, counted = found, found.counted
        self.map.show(chart)
        self.map.key.show(plots.scale_bar(colour_bar(chart.marks)))
        buttons = (html.button(f"Select {n + 1}", "patch", n, tooltip=_EXPLORE) for n in found.patches.index)
        self.patches.show(
            _title("Strongest patches", _aside(counted, "cell")), _table(buttons, found.patches, counted)
        )
        note = f"{counted.describe()} A patch has the significances of its best cell."
        self.about.show(
            html.element("div", note, classes="caveat spaced" if counted.withheld else "note spaced")
        )

    def _no_map(self, reason: str) -> None:
        self._found = None
        parts.empty(self.session, self.map, reason)
        self.map.key.show()
        self.patches.show(_title("No map"), html.element("div", html.with_code(reason), classes="caveat"))
        self.about.show()

    def _show_kinds(self, result: tuple[q.Counted, Chart]) -> None:
        counted, chart = result
        self.kinds.show(chart)
        self.kinds.key.show(plots.scale_bar(colour_bar(chart.marks)))
        table = counted.strongest(_LISTED_KINDS)
        buttons = (
            html.button(label, "kind", kind, tooltip=_EXPLORE, classes="link")
            for kind, label in table["label"].items()
        )
        self.by_kind.show(
            html.element("div", _title("Strongest kinds", _aside(counted, "kind")), classes="spaced"),
            html.element("div", _table(buttons, table, counted), classes="names"),
        )

    def _no_kinds(self, reason: str) -> None:
        parts.empty(self.session, self.kinds, reason)
        self.kinds.key.show(html.note(html.with_code(reason)))
        self.by_kind.show()

    def _tap_map(self, x: float, y: float) -> None:
        place = self._found.patch_at(x, y) if self._found else None
        if place is not None:
            self._select_patch(place)

    def _tap_kind(self, x: float, y: float) -> None:
        has_kinds = self.kinds.chart and not self.kinds.chart.reason
        kind = charts.kind_at(self.session.resolved, x, y) if has_kinds else None
        if kind is not None:
            self._select_kind(kind)

    def _select_patch(self, place: int) -> None:
        explore(self.session, lambda _: q.patch_view(self.session.resolved, place))

    def _select_kind(self, kind: int) -> None:
        explore(self.session, lambda _: q.kind_view(self.session.resolved, kind))


def build(session: Session) -> pn.Row:
    def column(header: html.Html, plot: plots.Plot, least_width: int) -> pn.Column:
        styles = {"flex": f"1 1 {least_width}px", "min-width": "0"}
        return pn.Column(header, plot.pane, plot.key, sizing_mode="stretch_both", styles=styles)

    view, kinds_title = ExcessView(session), parts.block("excess-kinds-title")
    advice = f"numbers are global {parts.SIGMA}; click a kind to see its jets"
    kinds_title.show(_title("By kind", html.element("span", advice, classes="note clip")))
    tables = pn.Column(view.patches, view.by_kind, view.about, width=390)
    return parts.row(
        column(view.header, view.map, 330), tables, column(kinds_title, view.kinds, 390), least=380
    )


def _title(text: str, *beside: str) -> Markup:
    return html.element("div", html.element("b", text), *beside, classes="line title")


def _aside(counted: q.Counted, cell: str) -> Markup:
    standing_out = int((counted.table["global"].abs() >= q.EVIDENCE).sum())
    text = f"{standing_out} of {len(counted.table):,} {cell}s reach {q.EVIDENCE:g}{parts.SIGMA} global"
    text = "no significance is given" if counted.withheld else text
    return html.element("span", text, classes="note clip", title=counted.withheld or text)


def _table(names: Iterable[str], table: pd.DataFrame, counted: q.Counted) -> Markup:
    if table.empty:
        return html.note("None stands out from what is expected.")
    rows = (
        [
            name,
            # A hunt counts events, whose error is plain.
            parts.with_error(row["observed"], 0 if counted.is_hunt else row["observed_error"]),
            parts.with_error(row["expected"], row["expected_error"]),
            *(parts.sigmas(row[which], counted.withheld) for which in ("local", "global")),
        ]
        for name, (_, row) in zip(names, table.iterrows(), strict=True)
    )
    return html.table(["", "Observed", "Expected", "Local", "Global"], rows)
