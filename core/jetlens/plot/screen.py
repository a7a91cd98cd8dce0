"""The look of a Bokeh figure, whether HoloViews made it or the dashboard's Explore page did."""

from typing import Any

from bokeh.models import BasicTickFormatter, ColorBar, DataRange1d, PlainText, Plot

from jetlens.plot.chart import Span
from jetlens.plot.palette import Theme

FONT = "Roboto, Helvetica, Arial, sans-serif"
MARKERS = {"circle": "circle", "square": "square", "up": "triangle", "down": "inverted_triangle"}
MARKERS |= {"cross": "cross"}


def plain(text: Any) -> Any:
    """Bokeh reads a title between $$ or \\[ \\] as TeX, and users' names are not."""
    return PlainText(text=text) if text and isinstance(text, str) else text


def decimals() -> BasicTickFormatter:
    """Bokeh's default turns 0.001 into 1.000e-3."""
    return BasicTickFormatter(power_limit_low=-6)


def dress(plot: Plot, theme: Theme) -> None:
    plot.toolbar.logo = None
    # With no background to fill, Bokeh strokes the last path of the previous picture along with the outline.
    plot.update(background_fill_color=theme.surface, border_fill_color=theme.surface)
    plot.outline_line_color = theme.rule
    if plot.title:
        plot.title.update(text_font=FONT, text_font_size="12px", text_color=theme.text, standoff=2)
    plot.grid.grid_line_color = theme.rule
    for axis in plot.axis:
        axis.update(
            axis_label=plain(axis.axis_label),
            axis_label_text_font=FONT,
            axis_label_text_font_size="12px",
            axis_label_text_font_style="normal",
            axis_label_text_color=theme.text,
            axis_label_standoff=2,
            axis_line_color=theme.muted,
            major_label_text_font=FONT,
            major_label_text_font_size="11px",
            major_label_text_color=theme.muted,
            major_label_standoff=3,
            major_tick_line_color=theme.muted,
            major_tick_in=0,
            major_tick_out=4,
            minor_tick_line_color=None,
        )
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.power_limit_low = decimals().power_limit_low
    for legend in plot.legend:
        legend.update(label_text_font=FONT, label_text_font_size="11px", border_line_color=None, padding=4)
        legend.update(spacing=0, glyph_height=16, label_height=16, background_fill_alpha=0.7)
    for bar in plot.select(ColorBar):
        bar.update(title=plain(bar.title), title_text_font=FONT, title_text_font_style="normal", width=12)


def box(text: Any, colour: str) -> None:
    """Set a text glyph on a patch of colour, so that it can be read over anything."""
    text.update(background_fill_color=colour, background_fill_alpha=0.8, padding=(3, 1), border_radius=4)
    text.text_font_style = "bold"


def keep_aspect(plot: Plot, xlim: Span, ylim: Span) -> None:
    """Show at least these limits, at one scale on both axes, in a frame of any shape."""
    corners = plot.scatter(list(xlim), list(ylim), alpha=0)
    plot.x_range, plot.y_range = (DataRange1d(renderers=[corners], range_padding=0) for _ in "xy")
    plot.match_aspect = True
