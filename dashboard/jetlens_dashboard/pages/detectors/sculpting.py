"""How each chosen detector's cut reshapes the background's mass spectrum."""

from bokeh.models import ColumnDataSource, Range1d

from jetlens import query as q
from jetlens_dashboard import palette
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import html, plots


class Sculpting:
    def __init__(self, session: Session) -> None:
        self.session, self.column = session, q.sculpted_column(session.atlas)
        title = options.title("Sculpting", options.aside("of the background that passes"))
        self.header, self.key = options.block("sculpting-title", title), options.block("sculpting")
        x = session.display.title(self.column) if self.column else ""
        self.plot = plots.figure(
            session, x, "Density", x_range=Range1d(0, 1), y_range=Range1d(0, 1), name="sculpting"
        )
        self._before = ColumnDataSource({"x": [], "y": []})
        self._area = self.plot.varea("x", 0, "y", source=self._before, fill_alpha=0.25)
        self._errors = plots.Lines(self.plot, line_width=1, line_alpha=0.6)
        self._steps = plots.Lines(self.plot, line_width=1.6)
        session.watch(self._draw, "detectors", options.measured, "dark", *options.WORKING_POINT)

    def _draw(self, state: State) -> None:
        if (column := self.column) is None:
            self.key.show(html.note("This atlas has no column named mass, softdrop_mass or mjj."))
            return
        index, cuts = self.session.index, options.cuts(self.session, state.detectors)

        def work() -> tuple[State, dict[str, q.Sculpting]]:
            selection = options.measured(state)
            return state, {
                name: q.sculpting(index, name, cut, selection, column) for name, cut in cuts.items()
            }

        self.session.compute(work, self._show)

    def _show(self, result: tuple[State, dict[str, q.Sculpting]]) -> None:
        state, everything = result
        found = {name: each for name, each in everything.items() if not each.reason}
        colours, muted = self.session.display.detector_colours, palette.theme(state.dark).muted
        shapes = {name: each.passing.folded().unit_area() for name, each in found.items()}
        self._steps.show([(plots.steps(b.edges, b.values), colours[name]) for name, b in shapes.items()])
        self._errors.show(
            [
                (plots.bars(b.edges, b.values - b.errors, b.values + b.errors), colours[name])
                for name, b in shapes.items()
            ]
        )
        if not found:
            self._before.data = {"x": [], "y": []}
            self.key.show(
                html.note(next((each.reason for each in everything.values()), "No detector is chosen."))
            )
            return
        before = next(iter(found.values())).before.folded().unit_area()
        self._before.data = dict(zip("xy", plots.steps(before.edges, before.values).T.copy(), strict=True))
        self._area.glyph.fill_color = muted
        self.plot.x_range.update(start=before.edges[0], end=before.edges[-1])
        self.plot.y_range.end = 1.08 * max(
            (shape.values + shape.errors).max() for shape in (before, *shapes.values())
        )
        entries = [
            html.swatch(f"{muted}60") + "No cut",
            *(options.named(self.session, name) for name in found),
        ]
        self.key.show(
            html.element("div", *(html.element("span", entry) for entry in entries), classes="wrap key")
        )
