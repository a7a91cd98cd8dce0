"""Two detectors on the map, cell by cell."""

from collections.abc import Callable

from jetlens import query as q
from jetlens.plot import comparison, palette
from jetlens.plot.chart import Chart, colour_bar, short
from jetlens.query.index import CLASSES
from jetlens_dashboard import html
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import controls, plots


class PairMap:
    def __init__(self, session: Session, on_tap: Callable[[float, float], object]) -> None:
        self.session = session
        self.header, self.key = options.block("pair"), options.block("overlap")
        self.header.on("first", lambda name: self._pick(0, name))
        self.header.on("second", lambda name: self._pick(1, name))
        self.header.on("show", lambda show: session.update(Options, show=show))
        self.header.on("which", lambda which: session.update(Options, which=which))
        self.plot = plots.Plot("pair-map", on_tap, min_height=270)
        inputs = (self._choices, options.measured, "detectors", "dark", *options.WORKING_POINT)
        session.watch(self._draw, *inputs)

    def _choices(self, state: State) -> tuple[tuple[str, ...], str, str]:
        show, resolved = state.section(Options).show, self.session.resolved
        show = show if len(resolved.pair) == 2 or show == "coverage" else "first"
        return resolved.pair, show, resolved.compared_class

    def _pick(self, place: int, name: str) -> None:
        """The pair become the chosen detectors, so that the blind spots are theirs too."""
        names = list(self.session.resolved.pair)
        if name in names and names[place] != name:
            names.reverse()
        names[place] = name
        pair = self.session.state.section(Options).but(first=names[0], second=names[-1])
        self.session.choose_detectors(
            detectors=names, sections=self.session.state.with_section(pair).sections
        )

    def _draw(self, state: State) -> None:
        resolved, theme = self.session.resolved, palette.theme(state.dark)
        self._draw_header(*self._choices(state))
        self.session.compute(
            lambda: (comparison.pair_chart(resolved, theme), _overlap(resolved, theme)), self._show
        )

    def _show(self, result: tuple[Chart, str]) -> None:
        chart, table = result
        self.plot.show(chart)
        self.key.show(
            plots.scale_bar(colour_bar(chart.marks)), html.note(chart.reason) if chart.reason else table
        )

    def _draw_header(self, names: tuple[str, ...], show: str, which: str) -> None:
        every, colours = (
            {name: name for name in self.session.atlas.detectors},
            self.session.display.detector_colours,
        )
        pickers = [
            html.swatch(colours[name]) + controls.dropdown(side, every, name, tooltip=f"The {side} detector")
            for side, name in zip(("first", "second"), names, strict=False)
        ]
        modes = [("coverage", "Covered", "Which detector covers each cell")]
        modes += [
            (side, html.swatch(colours[name]) + "Eff.", f"The efficiency of {name} in each cell")
            for side, name in zip(("first", "second"), names, strict=False)
        ]
        if len(names) == 2:
            modes.append(("difference", "Difference", "The first efficiency less the second"))
        classes = [
            (name, name.capitalize(), f"Count the {name} jets")
            for name in CLASSES
            if getattr(self.session.index, f"has_{name}")
        ]
        switches = options.switch("show", show, modes), options.switch("which", which, classes, "push")
        self.header.show(
            options.title("Compare", html.join(pickers, html.element("span", "with", classes="note"))),
            html.element("div", *switches, classes="line modes"),
        )


def _overlap(resolved: q.ResolvedView, theme: palette.Theme) -> str:
    """How many cells and jets each of the pair has to itself."""
    names, which = resolved.pair, resolved.compared_class
    if len(names) == 1:
        covered = comparison.efficiency_maps(resolved, names)[0].covered
        return html.note(f"{names[0]} covers {covered.sum():,} of {len(covered):,} {which} cells.")
    found = q.compare(resolved.index, resolved.cuts(names), resolved.measured, resolved.cells, which)
    titles, cells = ["Neither", *(f"Only {short(name)}" for name in names), "Both"], len(found.first.cells)
    colours = comparison.outcome_colours(resolved, theme)
    rows = [
        [
            html.swatch(colours[place]) + titles[place],
            f"{row.cells:,}" + html.element("small", f"{row.cells / max(cells, 1):.0%}", classes="share"),
            f"{row.jets:,}"
            + html.element("small", html.number(row.share, ".0%", "No weight"), classes="share"),
        ]
        for place, row in enumerate(found.overlap.itertuples())
    ]
    shared = html.number(found.jaccard, ".0%", "Neither picks a jet")
    header = [
        html.element(
            "span", "Overlap ", shared, title="Of the jets that either picks, the share that both do"
        ),
        f"{which.capitalize()} cells covered",
        f"{which.capitalize()} jets picked",
    ]
    return html.table(header, [rows[place] for place in (1, 2, 3, 0)])
