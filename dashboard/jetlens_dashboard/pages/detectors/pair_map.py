"""Two detectors on the map, cell by cell."""

from dataclasses import dataclass

import numpy as np
from bokeh.models import ColumnDataSource, DataRange1d

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens_dashboard import palette
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.pages.detectors.shades import Raster, blend
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import controls, html, plots

_STEPS = 41


@dataclass(frozen=True)
class Found:
    """`overlap` is None when the atlas has a single detector."""

    state: State
    index: q.MapIndex
    names: tuple[str, ...]
    which: str
    maps: tuple[q.EfficiencyMap, ...]
    overlap: q.Comparison | None


class PairMap:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.header, self.key = options.block("pair"), options.block("overlap")
        self.header.on("first", lambda name: self._pick(0, name))
        self.header.on("second", lambda name: self._pick(1, name))
        self.header.on("show", lambda show: session.update(Options, show=show))
        self.header.on("which", lambda which: session.update(Options, which=which))

        self.plot = plots.figure(session, match_aspect=True, min_height=270, name="pair-map")
        self.plot.grid.visible = False
        self._raster = Raster(self.plot)
        self._lines = plots.Lines(self.plot, line_width=1)
        self._corners = ColumnDataSource({"x": [-1, 1], "y": [-1, 1]})
        corners = self.plot.scatter(source=self._corners, alpha=0)
        self.plot.x_range, self.plot.y_range = (
            DataRange1d(renderers=[corners], range_padding=0.04) for _ in "xy"
        )
        session.watch(self._draw, self._choices, options.measured, "dark", *options.WORKING_POINT)

    def _choices(self, state: State) -> tuple[tuple[str, ...], str, str]:
        chosen, names = state.section(Options), options.pair(self.session)
        classes = self._classes()
        show = chosen.show if len(names) == 2 or chosen.show == "coverage" else "first"
        return names, show, chosen.which if chosen.which in classes else classes[0]

    def _classes(self) -> list[str]:
        index = self.session.index
        return [name for name in ("signal", "background", "unlabelled") if getattr(index, f"has_{name}")]

    def _pick(self, place: int, name: str) -> None:
        names = list(options.pair(self.session))
        if name in names and names[place] != name:
            names.reverse()
        names[place] = name
        self.session.update(Options, **dict(zip(("first", "second"), names, strict=False)))

    def _draw(self, state: State) -> None:
        (names, show, which), index = self._choices(state), self.session.index
        cuts, selection = options.cuts(self.session, names), options.measured(state)
        self._draw_header(names, show, which)

        def work() -> Found:
            if len(names) == 1:
                alone = q.efficiency_map(index, names[0], cuts[names[0]], selection, state.cells, which)
                return Found(state, index, names, which, (alone,), None)
            both = q.compare(index, cuts, selection, state.cells, which)
            return Found(state, index, names, which, (both.first, both.second), both)

        self.session.compute(work, self._show)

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
        classes = [(name, name.capitalize(), f"Count the {name} jets") for name in self._classes()]
        switches = options.switch("show", show, modes), options.switch("which", which, classes, "push")
        self.header.show(
            options.title("Compare", html.join(pickers, html.element("span", "with", classes="note"))),
            html.element("div", *switches, classes="line modes"),
        )

    def _show(self, found: Found) -> None:
        theme, show, base = palette.theme(found.state.dark), self._choices(found.state)[1], found.maps[0]
        colours = [self.session.display.detector_colours[name] for name in found.names]
        _, faint, _, _, both, *_ = blend(theme.surface, theme.muted, 8)
        by_outcome = [faint, colours[0], colours[-1], both]
        if show == "coverage":
            codes, shades, scale = found.overlap.outcome if found.overlap else base.covered, by_outcome, None
        elif show == "difference" and found.overlap:
            half = _STEPS // 2 + 1
            codes = (found.overlap.difference.clip(-1, 1) + 1) / 2 * (_STEPS - 1)
            shades = [*blend(colours[1], faint, half), *blend(faint, colours[0], half)[1:]]
            scale = (f"{found.names[1]} +100%", f"{found.names[0]} +100%")
        else:
            side = -1 if show == "second" else 0
            codes = found.maps[side].efficiency.clip(0, 1) * (_STEPS - 1)
            shades, scale = (
                blend(faint, colours[side], _STEPS),
                (f"{found.which.capitalize()} efficiency 0", "100%"),
            )
        view, image = q.cell_image(found.index, base.grid, base.cells, np.round(1.0 * codes))
        self._raster.show(image, shades, (view.x0, view.x1, view.y0, view.y1))
        self._frame(found, theme)
        self.key.show(
            self._scale(shades, scale),
            html.note(base.reason) if base.reason else self._table(found, by_outcome),
        )

    def _frame(self, found: Found, theme: palette.Theme) -> None:
        index, cells = found.index, found.maps[0].cells
        in_disk = isinstance(index.geometry, Poincare)
        angles = np.linspace(0, 2 * np.pi, 181)
        self._lines.show(
            [(np.column_stack([np.cos(angles), np.sin(angles)]), theme.muted)] if in_disk else []
        )
        box = np.reshape((-1, 1, -1, 1) if in_disk else index.bounds, (2, 2))
        if len(cells) and not options.measured(found.state).is_region:
            corners = found.maps[0].grid.polygons(cells).reshape(-1, 2)
            box = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
        if (wanted := {"x": box[0].tolist(), "y": box[1].tolist()}) != self._corners.data:
            self._corners.data = wanted
        self.plot.xaxis.axis_label, self.plot.yaxis.axis_label = (
            plots.plain(f"{index.embedding} {a}") for a in "xy"
        )

    @staticmethod
    def _scale(shades: list[str], ends: tuple[str, str] | None) -> str:
        if ends is None:
            return ""
        bar = html.element(
            "span", classes="scale", style=f"background:linear-gradient(90deg,{','.join(shades)})"
        )
        return html.element("div", options.aside(ends[0]), bar, options.aside(ends[1]), classes="line key")

    @staticmethod
    def _table(found: Found, colours: list[str]) -> str:
        covered = found.maps[0].covered
        if found.overlap is None:
            return html.note(
                f"{found.names[0]} covers {covered.sum():,} of {len(covered):,} {found.which} cells."
            )
        titles = ["Neither", *(f"Only {name}" for name in found.names), "Both"]
        rows = [
            [
                html.swatch(colours[place]) + titles[place],
                f"{row.cells:,}" + html.element("small", f"{row.cells / len(covered):.0%}", classes="share"),
                f"{row.jets:,}"
                + html.element("small", html.number(row.share, ".0%", "No weight"), classes="share"),
            ]
            for place, row in enumerate(found.overlap.overlap.itertuples())
        ]
        shared = html.number(found.overlap.jaccard, ".0%", "Neither picks a jet")
        header = [
            html.element(
                "span", "Overlap ", shared, title="Of the jets that either picks, the share that both do"
            ),
            f"{found.which.capitalize()} cells covered",
            f"{found.which.capitalize()} jets picked",
        ]
        return html.table(header, [rows[place] for place in (1, 2, 3, 0)])
