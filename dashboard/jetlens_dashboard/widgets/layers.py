"""The library's charts on the Explore page, written straight into the data sources of lasting Bokeh figures.

Explore redraws many plots on every lasso and drag, and going through HoloViews each time would be
slower (tests/benchmarks/plots.py).
"""

from collections.abc import Sequence
from typing import Any

import bokeh.plotting
import numpy as np
from bokeh.core.properties import field, value
from bokeh.models import ColumnDataSource, CustomJSTickFormatter, LinearColorMapper

from jetlens.plot import palette, screen
from jetlens.plot.chart import Band, Chart, Curve, Dots, Image, Labels, Mark
from jetlens_dashboard.session import Session

_POWER_OF_TEN = """
if (tick >= 0 && tick < 3) return String(10 ** tick)
return "10" + Array.from(String(tick), (sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign] ?? "⁻").join("")
"""
_COLUMNS = {
    "lines": ("x", "y", "colour", "width", "dash", "alpha"),
    "bands": ("x", "y", "colour", "alpha"),
    "dots": ("x", "y", "colour", "fill", "size"),
    "labels": ("x", "y", "text"),
    "pixels": ("image", "x", "y", "dw", "dh"),
    "tint": ("image", "x", "y", "dw", "dh"),
}


def figure(session: Session, title: str = "", **options: Any) -> bokeh.plotting.figure:
    """A figure that fills its place and follows the theme."""
    defaults = {"tools": "", "toolbar_location": None, "sizing_mode": "stretch_both", "min_border": 8}
    ranges = {"x_range": (0, 1), "y_range": (0, 1)}
    plot = bokeh.plotting.figure(frame_align=False, **(defaults | ranges | options))
    plot.stylesheets = [".bk-Canvas { --outline-style: none; }"]
    plot.title.update(text=title, visible=bool(title))
    plot.axis.ticker.desired_num_ticks = 5
    session.watch(lambda state: screen.dress(plot, palette.theme(state.dark)), "dark")
    return plot


def set_axes(plot: bokeh.plotting.figure, chart: Chart) -> None:
    """A figure cannot change its kind of scale, so a log axis carries log10 and is labelled with powers."""
    for axis, title in zip(plot.axis, (chart.x, chart.y), strict=True):
        if getattr(axis.axis_label, "text", "") != title:
            axis.axis_label = screen.plain(title)
    if chart.log_y != isinstance(plot.yaxis[0].formatter, CustomJSTickFormatter):
        plot.yaxis.formatter = CustomJSTickFormatter(code=_POWER_OF_TEN) if chart.log_y else screen.decimals()
        plot.yaxis.ticker.min_interval = 1 if chart.log_y else 0
    low, high = np.log10(chart.ylim) if chart.log_y else chart.ylim
    plot.x_range.update(start=chart.xlim[0], end=chart.xlim[1])
    plot.y_range.update(start=low, end=high)


class Layer:
    """Marks that change together. `kinds` names the glyphs that they need, from the bottom up."""

    def __init__(self, plot: bokeh.plotting.figure, *kinds: str) -> None:
        self.sources = {
            kind: ColumnDataSource({name: [] for name in _COLUMNS[kind]}, syncable=False) for kind in kinds
        }
        for kind, source in self.sources.items():
            if kind == "lines":
                style = {"line_width": "width", "line_dash": field("dash"), "line_alpha": "alpha"}
                plot.multi_line("x", "y", source=source, line_color="colour", line_join="round", **style)
            elif kind == "bands":
                plot.patches(
                    "x", "y", source=source, fill_color="colour", fill_alpha="alpha", line_color=None
                )
            elif kind == "dots":
                plot.scatter(source=source, size="size", line_color="colour", fill_color="fill", line_width=2)
            elif kind == "labels":
                font = {"text_font": value(screen.FONT), "text_font_size": "11px"}
                self._text = plot.text(source=source, anchor="center", **font).glyph
            elif kind == "pixels":
                plot.image_rgba(*_COLUMNS[kind], source=source, level="glyph")
            else:
                self._mapper = LinearColorMapper(palette=[palette.CLEAR], low=0, high=1)
                plot.image(*_COLUMNS[kind], source=source, color_mapper=self._mapper, level="glyph")

    def show(self, marks: Sequence[Mark], log_y: bool = False) -> None:
        def xy(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.array(x, float), np.log10(y) if log_y else np.array(y, float)

        rows: dict[str, list[tuple[Any, ...]]] = {kind: [] for kind in self.sources}
        for mark in marks:
            if isinstance(mark, Curve):
                rows["lines"].append((*xy(*mark.points.T), mark.colour, mark.width, mark.dash, mark.alpha))
            elif isinstance(mark, Band):
                around = xy(np.append(mark.x, mark.x[::-1]), np.append(mark.low, mark.high[::-1]))
                rows["bands"].append((*around, mark.colour, mark.alpha))
            elif isinstance(mark, Dots):
                look = (mark.colour, mark.fill or mark.colour, mark.size)
                rows["dots"] += [(*at, *look) for at in zip(*xy(*mark.points.T), strict=True)]
            elif isinstance(mark, Labels):
                rows["labels"] += zip(*mark.points.T, mark.texts, strict=True)
                self._text.text_color = mark.colour
                screen.box(self._text, mark.background or palette.CLEAR)
            elif isinstance(mark, Image):
                x0, x1, y0, y1 = mark.extent
                rows["tint" if mark.scale else "pixels"].append((mark.values, x0, y0, x1 - x0, y1 - y0))
                if mark.scale:
                    self._mapper.palette = list(mark.scale.colours)
        for kind, source in self.sources.items():
            if rows[kind] or len(source.data["x"]):
                source.data = {
                    name: [row[at] for row in rows[kind]] for at, name in enumerate(_COLUMNS[kind])
                }
