"""Efficiency by kind of jet as a grid, and the kinds that are missed. A click on one explores its jets."""

import math
from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from jetlens import Kinds
from jetlens import queries as q
from jetlens.plot import kinds as kind_plots
from jetlens.plot.titles import label
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import drawings, html, names, plots

_TITLE = "Efficiency by kind"
_EXPLORE = "Click to see its jets"


class Grid:
    """A table of buttons and not a plot, so that the keyboard reaches every kind."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = _clickable(session, "kinds", _TITLE)
        self.block.min_height = 520 if session.atlas.store.manifest.kinds else None
        self.block.on("grid", lambda shown: session.update(q.DetectorOptions, grid=shown))
        self.block.on("download", self._download)
        inputs = (
            lambda _: _detectors(session.resolved),
            lambda _: session.resolved.pair,
            "kind",
            *options.KINDS,
        )
        options.follow(session, [self.block], _by_kind, self._show, *inputs)

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        self.block.min_height = None
        if table.attrs["reason"]:
            self.block.show(options.title(_TITLE), html.note(html.with_code(table.attrs["reason"])))
            return
        kinds, shown = resolved.kinds, [label(resolved.store, name) for name in _detectors(resolved)]
        cells = {
            (row["row"], row["column"]): _cell(int(str(kind)), row, kind == resolved.view.kind)
            for kind, row in table.iterrows()
        }
        columns = range(len(kinds.column_names))
        rows = (
            [_row_name(name, kinds.catalogue, row), *(cells.get((row, at), "") for at in columns)]
            for row, name in enumerate(kinds.row_names)
        )
        header = ["", *(html.element("span", name, title=name) for name in kinds.column_names)]
        scale = kind_plots.cell_scale("difference" in table)
        key = kind_plots.CELL_KEY if (table["jets"] < q.THIN_JETS).any() else ""
        classes = "kinds scroll" + (" own" if kinds.catalogue is None else "")
        self.block.show(
            options.title(_TITLE, self._switch(resolved)),
            html.element("div", _headline(resolved, table), classes="answer"),
            html.element("div", kinds.column_title, classes="note across"),
            html.element("div", html.table(header, rows), classes=classes),
            plots.scale_bar(replace(scale, title=f"{' minus '.join(shown)} [%]") if shown[1:] else scale),
            html.note(f"On {table.attrs['jets']}. ", key, " Click a kind to see its jets."),
            html.element("div", kinds.note, classes="caveat") if not kinds.is_standard else "",
        )

    def _switch(self, resolved: q.ResolvedView) -> Markup:
        pair, drawn = resolved.pair, _detectors(resolved)
        choices: list[tuple[str, str, str]] = [
            (side, names.detector(self.session, name, 12), f"The signal efficiency of {name} in each kind")
            for side, name in zip(("first", "second"), pair, strict=False)
        ]
        if pair[1:]:
            choices.append(("difference", "Difference", "The first one's efficiency less the second's"))
        shown = "difference" if drawn[1:] else choices[pair.index(drawn[0])][0]
        download = html.button("PDF", "download", tooltip="Download this grid as a figure", classes="fixed")
        return options.switch("grid", shown, choices, "push shrinks") + download

    def _download(self, _: str) -> None:
        resolved = self.session.resolved

        def work() -> bytes:
            from jetlens.plot import export

            first, *second = _detectors(resolved)
            return export.content([kind_plots.kinds_chart(resolved, first, next(iter(second), None))], "pdf")

        self.session.compute(work, self._send)

    def _send(self, content: bytes) -> None:
        self.session.bridge.download("kinds.pdf", content)


def missed_kinds(session: Session) -> html.Html:
    block = _clickable(session, "blind-kinds", "Blind spots")

    def show(resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        if resolved.kinds.reason:
            block.show()
        elif table.empty:
            block.show(options.title("Blind spots"), html.note(table.attrs["reason"]))
        else:
            chosen = names.listed(session, resolved.detectors)
            summary = f"of {table.attrs['signal']}, most surely missed by {chosen}"
            rows = [line(kind, row) for kind, row in table.iterrows()]
            block.show(
                options.title("Blind spots", options.aside(summary)),
                html.element(
                    "div", html.table(["", "Mostly", "Signal jets", "Best eff."], rows), classes="missed"
                ),
                html.note(f"On {table.attrs['jets']}, at {table.attrs['working_point']}.", _scaled(resolved)),
            )

    def line(kind: object, row: pd.Series) -> list[str]:
        sample, tooltip = row["main_sample"], f"{row['detector']}, with a 95% interval of {_interval(row)}"
        return [
            html.button(row["label"], "kind", kind, tooltip=f"{row['label']}. {_EXPLORE}.", classes="link"),
            html.element("span", names.sample(session, sample, 12), title=sample),
            f"{row['jets']:,}",
            html.element("span", f"{row['efficiency']:.1%}", title=tooltip),
        ]

    options.follow(session, [block], q.blind_kinds, show, "detectors", *options.KINDS)
    return block


def _scaled(resolved: q.ResolvedView) -> str:
    pt = resolved.kinds.pt
    return "" if pt is None else f" Masses are scaled to a pT of {pt:g} GeV."


def _clickable(session: Session, name: str, title: str) -> html.Html:
    block = options.block(name, options.title(title, options.aside(options.MEASURING)))
    block.on("kind", lambda kind: session.edit(lambda _: regions.with_kind(session.resolved, int(kind))))
    return block


def _detectors(resolved: q.ResolvedView) -> tuple[str, ...]:
    """The detector that the grid shows, or the two whose difference it shows."""
    pair = resolved.pair
    grid = resolved.view.section(q.DetectorOptions).grid
    return {"first": pair[:1], "second": pair[-1:], "difference": pair}[grid]


def _by_kind(resolved: q.ResolvedView) -> pd.DataFrame:
    shown = _detectors(resolved)
    make = q.difference_by_kind if shown[1:] else q.efficiency_by_kind
    return make(resolved, *shown)


def _headline(resolved: q.ResolvedView, table: pd.DataFrame) -> Markup:
    found, shown = table.attrs, _detectors(resolved)
    if shown[1:]:
        first, second = (label(resolved.store, name) for name in shown)
        ahead, behind = (table["low"] > 0).sum(), (table["high"] < 0).sum()
        text = f"{first} is surely ahead in {ahead} kinds and {second} in {behind}"
        return html.join([text, f", for {found['signal']} at {found['working_point']}."])
    low, high = found["interval"]
    breadth = html.element("b", options.with_error(found["breadth"], (high - low) / 2, ".3f", "undefined"))
    text = f" over {found['filled']} kinds, for {found['signal']} at {resolved.describe_cut_of(shown[0])}."
    return html.join(["Breadth ", breadth, text, "" if resolved.view.flat else " The scores are raw."])


def _cell(kind: int, row: pd.Series, picked: bool) -> Markup:
    is_difference = "difference" in row
    percent = 100 * row["difference" if is_difference else "efficiency"]
    if math.isnan(percent):
        detail, style = "no signal with weight", None
    else:
        detail = f"{row['jets']:,} signal jets, 95% interval {_interval(row)}"
        style = "background:{};color:{}".format(*kind_plots.cell_colours(percent, is_difference))
    return html.element(
        "button",
        kind_plots.cell_text(percent, row["thin"], is_difference),
        title=f"{row['label']}: {detail}. {_EXPLORE}.",
        style=style,
        classes="picked" if picked else None,
        data_action="kind",
        data_value=kind,
    )


def _interval(row: pd.Series) -> str:
    return "unknown" if math.isnan(row["low"]) else f"{100 * row['low']:.1f} to {100 * row['high']:.1f}%"


def _row_name(name: str, catalogue: Kinds | None, row: int) -> Markup:
    picture = "" if catalogue is None else _mean_jet(catalogue, row)
    return html.element("div", picture, html.element("span", name), title=name, classes="shape")


def _mean_jet(catalogue: Kinds, row: int) -> Markup:
    address = drawings.png_address(kind_plots.jet_picture(catalogue.shape_image(row)))
    return html.element("img", src=address, alt="The mean jet of this shape")
