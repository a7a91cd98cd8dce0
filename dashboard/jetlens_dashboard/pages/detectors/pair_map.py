"""Two detectors on the map, cell by cell."""

from collections.abc import Callable

from jetlens import queries as q
from jetlens.plot import comparison, palette
from jetlens.plot.chart import Chart, colour_bar
from jetlens.plot.titles import label
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, names, plots


class PairMap:
    def __init__(self, session: Session, on_tap: Callable[[float, float], object]) -> None:
        self.session = session
        self.header, self.key = options.block("pair-modes", margin=(12, 0, 0, 0)), options.block("overlap")
        self.header.on("show", lambda show: session.update(q.DetectorOptions, show=show))
        self.header.on("which", lambda which: session.update(q.DetectorOptions, which=which))
        self.plot = plots.Plot("pair-map", on_tap, sizing_mode="stretch_width", height=430)
        session.watch(lambda state: self._draw_header(*self._choices(state)), self._choices)
        inputs = (self._choices, "detectors", "dark", "cells")
        options.follow(session, [self.plot.pane, self.key], _measure, self._show, *inputs)

    def _choices(self, state: State) -> tuple[tuple[str, ...], str, str]:
        show, resolved = state.section(q.DetectorOptions).show, self.session.resolved
        show = show if len(resolved.pair) == 2 or show == "coverage" else "first"
        return resolved.pair, show, resolved.compared_class

    def _show(self, _: q.ResolvedView, result: tuple[Chart, str]) -> None:
        chart, table = result
        self.plot.show(chart)
        self.key.show(
            plots.scale_bar(colour_bar(chart.marks)), html.note(chart.reason) if chart.reason else table
        )

    def _draw_header(self, pair: tuple[str, ...], show: str, which: str) -> None:
        colours = self.session.display.detector_colours
        modes = [("coverage", "Covered", "Which detector covers each cell")]
        modes += [
            (side, html.swatch(colours[name]) + "Eff.", f"The efficiency of {name} in each cell")
            for side, name in zip(("first", "second"), pair, strict=False)
        ]
        if len(pair) == 2:
            modes.append(("difference", "Difference", "The first efficiency less the second"))
        classes = [
            (name, name.capitalize(), f"Count the {name} jets")
            for name in q.CLASSES
            if getattr(self.session.index, f"has_{name}")
        ]
        switches = options.switch("show", show, modes), options.switch("which", which, classes, "push")
        self.header.show(
            options.title("Area on the map", options.aside(names.listed(self.session, pair))),
            html.element("div", *switches, classes="line modes"),
        )


def _measure(resolved: q.ResolvedView) -> tuple[Chart, str]:
    theme = palette.theme(resolved.view.dark)
    jets = f"On {resolved.describe(resolved.measured)}, at {resolved.describe_cut(resolved.pair)}."
    weights = " Shares of jets are by weight." * resolved.index.is_weighted
    chart = comparison.pair_chart(resolved, theme)
    return chart, "" if chart.reason else _overlap(resolved, theme) + html.note(jets, weights)


def _overlap(resolved: q.ResolvedView, theme: palette.Theme) -> str:
    """How many cells and jets each of the pair has to itself."""
    pair, which = resolved.pair, resolved.compared_class
    if len(pair) == 1:
        chance = q.efficiency_map(resolved, pair[0]).chance
        return html.note(f"{pair[0]} covers {chance.sum():,.0f} of {len(chance):,} {which} cells.")
    table = q.overlap(resolved)
    alone = (f"Only {label(resolved.store, name, names.LONGEST)}" for name in pair)
    titles, cells = ["Neither", *alone, "Both"], table["cells"].sum()
    colours = comparison.outcome_colours(resolved, theme)
    rows = [
        [
            html.swatch(colours[place]) + titles[place],
            f"{row.cells:,}" + html.element("small", f"{row.cells / max(cells, 1):.0%}", classes="share"),
            f"{row.jets:,}"
            + html.element("small", html.number(row.share, ".0%", "No weight"), classes="share"),
        ]
        for place, row in enumerate(table.itertuples())
    ]
    shared = html.number(table.attrs["shared"], ".0%", "Neither picks a jet")
    header = [
        html.element(
            "span", "Overlap ", shared, title="Of the jets that either picks, the share that both do"
        ),
        f"{which.capitalize()} cells covered",
        f"{which.capitalize()} jets picked",
    ]
    return html.table(header, [rows[place] for place in (1, 2, 3, 0)])
