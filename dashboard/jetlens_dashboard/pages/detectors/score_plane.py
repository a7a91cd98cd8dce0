"""One detector's score against the other's."""

import numpy as np
from bokeh.models import Range1d

from jetlens import query as q
from jetlens_dashboard import palette
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.pages.detectors.shades import Raster, blend
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import html, plots

# The hue says how much of a bin is signal, and the strength how full it is.
_HUES, _STRENGTHS = 9, 16
_SIGNAL = "#f28e0e"


class ScorePlane:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.header, self.key = options.block("score-axes"), options.block("score-key")
        self.header.on("axes", lambda axes: session.update(Options, ranked=axes == "rank"))
        self.plot = plots.figure(
            session, x_range=Range1d(0, 100), y_range=Range1d(0, 100), name="score-plane"
        )
        self.plot.grid.visible = False
        self._raster = Raster(self.plot)
        self._thresholds = plots.Lines(self.plot, line_width=1.5, line_dash=[5, 3])
        choices = lambda state: (options.pair(session), state.section(Options).ranked)  # noqa: E731
        session.watch(self._draw, choices, options.measured, "dark", *options.WORKING_POINT)

    def _draw(self, state: State) -> None:
        index, names, ranked = self.session.index, options.pair(self.session), state.section(Options).ranked
        axes = [
            ("rank", "Rank", "Each score as a percentile of all jets"),
            ("raw", "Score", "The scores as they are"),
        ]
        switch = options.switch("axes", "rank" if ranked else "raw", axes, "push")
        self.header.show(options.title("Score against score", switch))
        if len(names) < 2:
            self.key.show(html.note("This needs two detectors."))
            return
        cuts, selection = options.cuts(self.session, names), options.measured(state)

        def work() -> tuple[State, dict[str, float], q.ScorePlane]:
            thresholds = {name: q.threshold(index, name, cut, selection) for name, cut in cuts.items()}
            return state, thresholds, q.score_plane(index, names[0], names[1], selection, ranked)

        self.session.compute(work, self._show)

    def _show(self, result: tuple[State, dict[str, float], q.ScorePlane]) -> None:
        state, thresholds, plane = result
        theme, ranked = palette.theme(state.dark), state.section(Options).ranked
        (x0, x1), (y0, y1) = ends = [(0, 100) if ranked else edges[[0, -1]].tolist() for edges in plane.edges]
        jets = plane.jets.sum(axis=0)
        with np.errstate(invalid="ignore"):
            hue = np.round(plane.jets[1] / jets * (_HUES - 1))
            strength = np.round(np.log1p(jets) / np.log1p(jets.max()) * (_STRENGTHS - 1))
        hues = blend(theme.muted, _SIGNAL, _HUES)
        colours = [shade for colour in hues for shade in blend(theme.surface, colour, _STRENGTHS)]
        self._raster.show(hue * _STRENGTHS + strength, colours, (x0, x1, y0, y1))
        self.plot.x_range.update(start=x0, end=x1)
        self.plot.y_range.update(start=y0, end=y1)

        lines = []
        for axis, (name, threshold) in enumerate(thresholds.items()):
            self.plot.axis[axis].axis_label = plots.plain(
                f"{name[:24]} {'percentile' if ranked else 'score'}"
            )
            if np.isfinite(threshold):
                line = np.transpose(ends).astype(float)
                line[:, axis] = 100 * plane.position(axis, threshold) if ranked else threshold
                lines.append((line, theme.text))
        self._thresholds.show(lines)
        other = "Background" if self.session.index.has_background else "Unlabelled"
        entries = [html.swatch(_SIGNAL) + "Signal"] * self.session.index.has_signal
        entries += [html.swatch(theme.muted) + other, options.aside("- - thresholds")]
        self.key.show(
            html.element("div", *(html.element("span", entry) for entry in entries), classes="wrap key")
        )
