"""The look and the tools of the Bokeh figures that HoloViews makes."""

from typing import Any

from bokeh.events import MouseEnter
from bokeh.models import (
    BasicTickFormatter,
    BoxZoomTool,
    ColorBar,
    CustomAction,
    CustomJS,
    DataRange1d,
    PlainText,
    Plot,
    ResetTool,
    WheelZoomTool,
)

from jetlens.plot.chart import Span
from jetlens.plot.palette import Theme

FONT = "Roboto, Helvetica, Arial, sans-serif"
MARKERS = {"circle": "circle", "square": "square", "up": "triangle", "down": "inverted_triangle"}
MARKERS |= {"cross": "cross"}

_ENLARGE = """
const view = Bokeh.index.find_one(figure)
const enlarge = (on) => {
  view.el.toggleAttribute("enlarged", on)
  view.invalidate_layout()
}
enlarge(!view.el.hasAttribute("enlarged"))
view.closeOnEscape ??= ({key}) => key === "Escape" && view.el.hasAttribute("enlarged") && enlarge(false)
addEventListener("keydown", view.closeOnEscape)
"""
# Buttons take long to lay out, so a plot gets them only when the mouse first comes.
_SHOW_TOOLS = 'cb_obj.origin.toolbar_location ??= "above"'
_TOOLBAR = """
:host { --button-color: transparent !important; }
:host(.bk-inner) { background: none; visibility: var(--tools); pointer-events: none; }
:host(.bk-inner) > * { --button-width: 22px; --button-height: 22px; }
:host(.bk-inner) > * { background: var(--surface); pointer-events: auto; }
"""
# Bokeh clears only half of a canvas's first row and column, which would keep some of the last theme's colour.
_ON_A_PAGE = """
:host { --tools: hidden; }
:host(:hover), :host([enlarged]) { --tools: visible; }
.bk-Canvas { --outline-style: none; clip-path: inset(1px 0 0 1px); }
:host([enlarged]) {
  position: fixed !important; inset: 3% !important; width: 94% !important; height: 94% !important;
  background: var(--surface); z-index: 1500;
  box-shadow: 0 0 0 12px var(--surface), 0 0 0 100vmax #0009;
}
:host([enlarged])::after {
  content: "Esc closes"; position: absolute; left: 0; bottom: -8px;
  font: 12px Roboto, Helvetica, Arial, sans-serif; color: var(--muted);
}
"""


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


def fit_page(plot: Plot, name: str, narrow: bool) -> None:
    """Give a plot on a page its tools, which show while the mouse is over it. The wheel scrolls the page."""
    enlarge = CustomAction(
        icon="fullscreen",
        description="Enlarge, or go back",
        callback=CustomJS(code=_ENLARGE, args={"figure": plot}, module=False),
    )
    drag = BoxZoomTool(description="Drag a box to zoom", dimensions="both")
    wheel = WheelZoomTool(description="Scroll to zoom", speed=1 / 400)
    plot.add_tools(drag, wheel, ResetTool(description="Undo the zoom"), enlarge)
    plot.toolbar.update(active_drag=drag, active_scroll=None, stylesheets=[_TOOLBAR])
    plot.update(name=name, toolbar_location=None, toolbar_inner=True, stylesheets=[_ON_A_PAGE])
    plot.js_on_event(MouseEnter, CustomJS(code=_SHOW_TOOLS, module=False))
    plot.update(lod_threshold=None, min_border=6, min_border_right=10)
    if narrow:
        plot.xaxis.ticker.desired_num_ticks = 5


def box(text: Any, colour: str) -> None:
    """Set a text glyph on a patch of colour, so that it can be read over anything."""
    text.update(background_fill_color=colour, background_fill_alpha=0.8, padding=(3, 1), border_radius=4)
    text.text_font_style = "bold"


def keep_aspect(plot: Plot, xlim: Span, ylim: Span) -> None:
    """Show at least these limits, at one scale on both axes, in a frame of any shape."""
    corners = plot.scatter(list(xlim), list(ylim), alpha=0)
    plot.x_range, plot.y_range = (DataRange1d(renderers=[corners], range_padding=0) for _ in "xy")
    plot.match_aspect = True
