"""Bokeh figures in the page's theme. Build them once, and then change only their data."""

from collections.abc import Iterable, Sequence
from typing import Any

import bokeh.plotting
import numpy as np
from bokeh.models import (
    Axis,
    BasicTickFormatter,
    ColumnDataSource,
    CustomJSTickFormatter,
    MultiLine,
    PlainText,
    Plot,
)

from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State

FONT = "Roboto, Helvetica, Arial, sans-serif"
_POWER_OF_TEN = """
if (tick >= 0 && tick < 3) return String(10 ** tick)
return "10" + Array.from(String(tick), (sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign] ?? "⁻").join("")
"""


def figure(
    session: Session, x: str = "", y: str = "", title: str = "", **options: Any
) -> bokeh.plotting.figure:
    """A figure with axis titles `x` and `y` that fills its place and follows the theme."""
    defaults = {"tools": "", "toolbar_location": None, "sizing_mode": "stretch_both", "min_border": 8}
    plot = bokeh.plotting.figure(frame_align=False, **(defaults | options))
    plot.toolbar.logo = None
    plot.stylesheets = [".bk-Canvas { --outline-style: none; }"]
    plot.title.update(
        text=plain(title), text_font=FONT, text_font_size="13px", standoff=2, visible=bool(title)
    )
    plot.xaxis.axis_label, plot.yaxis.axis_label = plain(x), plain(y)
    for axis in plot.axis:
        axis.update(
            axis_label_text_font=FONT,
            axis_label_text_font_size="12px",
            axis_label_text_font_style="normal",
            axis_label_standoff=2,
            major_label_text_font=FONT,
            major_label_text_font_size="11px",
            major_label_standoff=3,
            major_tick_in=0,
            major_tick_out=4,
            minor_tick_line_color=None,
        )
        axis.ticker.desired_num_ticks = 5
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter = _decimals()

    def restyle(state: State) -> None:
        _apply(plot, palette.theme(state.dark))

    session.watch(restyle, "dark")
    return plot


def plain(text: str) -> PlainText:
    """Bokeh reads a title between $$ or \\[ \\] as TeX, and users' names are not."""
    return PlainText(text=text)


def _decimals() -> BasicTickFormatter:
    """Bokeh's default turns 0.001 into 1.000e-3."""
    return BasicTickFormatter(power_limit_low=-6)


def label_as_powers(axis: Axis, powers: bool) -> None:
    """Label an axis that carries log10 of a value, or go back. A figure cannot change its kind of scale."""
    if powers != isinstance(axis.formatter, CustomJSTickFormatter):
        axis.formatter = CustomJSTickFormatter(code=_POWER_OF_TEN) if powers else _decimals()
        axis.ticker.update(min_interval=1 if powers else 0)


def strokes(lines: Iterable[np.ndarray]) -> np.ndarray:
    """Several (n, 2) lines as one, with gaps between them, which is far cheaper to send and to draw."""
    gap = np.full((1, 2), np.nan)
    return np.concatenate([gap, *(part for line in lines for part in (line, gap))])


def steps(edges: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The top of a histogram, as a line."""
    return np.column_stack([np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)])


def bars(edges: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """An upright stroke in the middle of each bin, as one line with gaps."""
    heights = np.column_stack([low, high, np.full(len(low), np.nan)])
    return np.column_stack([np.repeat((edges[:-1] + edges[1:]) / 2, 3), heights.ravel()])


class Lines:
    """Any number of lines in one glyph, each in its own colour."""

    def __init__(self, plot: Plot, level: str = "glyph", **style: Any) -> None:
        self.source = ColumnDataSource(self._columns([]))
        plot.add_glyph(self.source, MultiLine(xs="x", ys="y", line_color="colour", **style), level=level)

    def show(self, lines: Sequence[tuple[np.ndarray, str]]) -> None:
        """Each line is ((n, 2) points, colour)."""
        if lines or self.source.data["colour"]:
            self.source.data = self._columns(lines)

    @staticmethod
    def _columns(lines: Sequence[tuple[np.ndarray, str]]) -> dict[str, Any]:
        return {
            "x": [np.ascontiguousarray(points[:, 0], float) for points, _ in lines],
            "y": [np.ascontiguousarray(points[:, 1], float) for points, _ in lines],
            "colour": [colour for _, colour in lines],
        }


def _apply(plot: Plot, theme: palette.Theme) -> None:
    # With no background to fill, Bokeh strokes the last path of the previous picture along with the outline.
    plot.update(background_fill_color=theme.surface, border_fill_color=None, outline_line_color=theme.rule)
    plot.title.text_color = theme.text
    plot.grid.grid_line_color = theme.rule
    for axis in plot.axis:
        axis.update(
            axis_line_color=theme.muted,
            major_tick_line_color=theme.muted,
            major_label_text_color=theme.muted,
            axis_label_text_color=theme.text,
        )
