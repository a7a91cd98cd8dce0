"""HoloViews objects on paper: drawn by Matplotlib in the mplhep style."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jetlens.plot import elements, style
from jetlens.plot.chart import Chart

_PIXELS_PER_INCH = 100
_DEFAULT_FRAME = (420, 340)
_MARGINS = (1.0, 1.0)  # inches around a frame, for its ticks and titles


def content(charts: Sequence[Chart], file_format: str, columns: int = 3) -> bytes:
    """Some charts as the content of a PDF, SVG or PNG file."""
    return style.render(figure_of(charts, columns), file_format)


def figure_of(charts: Sequence[Chart], columns: int = 3) -> Figure:
    return figure(elements.layout(charts, columns))


def figure(plot: Any) -> Figure:
    """An element, overlay or layout as a Matplotlib figure. A map is drawn as it was last zoomed."""
    with elements.LOCK:
        if isinstance(plot, hv.Layout):
            shape, panels = plot.shape, {place: panel for place, (_, panel) in plot.grid_items().items()}
        else:
            shape, panels = (1, 1), {(0, 0): plot}
        panels = {
            place: panel[()] if isinstance(panel, hv.DynamicMap) else panel
            for place, panel in panels.items()
            if not isinstance(panel, hv.Empty)
        }
        sizes = np.zeros((*shape, 2))
        for place, panel in panels.items():
            sizes[place] = np.divide(_frame(panel), _PIXELS_PER_INCH)
        widths, heights = sizes[..., 0].max(axis=0), sizes[..., 1].max(axis=1)
        drawing = style.new_figure(sum(widths + _MARGINS[0]), sum(heights + _MARGINS[1]))
        grid = drawing.add_gridspec(*shape, width_ratios=widths, height_ratios=heights)
        beside = np.zeros(shape)
        for place, panel in panels.items():
            beside[place] = draw(panel, drawing.add_subplot(grid[place]))
        drawing.set_figwidth(drawing.get_figwidth() + beside.max(axis=0).sum())
        return style.finished(drawing)


def draw(panel: Any, axes: Axes) -> float:
    """Draw an element or overlay on axes. Returns the inches that its key takes up beside them."""
    with elements.LOCK, pyplot.ioff():  # HoloViews would leave pyplot's interactive mode switched off
        elements.load("matplotlib")
        without_bars = panel.map(_without_colour_bar, hv.Element)
        drawn = hv.Store.renderers["matplotlib"].get_plot(without_bars, fig=axes.figure, axis=axes)
    scales = [each for each in drawn.traverse() if getattr(each, "clabel", None) and "artist" in each.handles]
    for place, each in enumerate(scales):
        style.colour_bar(axes, each.handles["artist"], each.clabel, place)
    style.restyle(axes)
    if axes.get_aspect() != 1:
        axes.set_aspect("auto")
    legend, room = axes.get_legend(), 0.9 * len(scales)
    if legend and legend.get_window_extent().x0 > axes.bbox.x1:
        if room:  # that side is the colour bar's
            legend.set(bbox_to_anchor=(0, 0, 1, 1), loc="best", frame_on=True)
        else:
            room = legend.get_window_extent().width / axes.figure.dpi + 0.2
    return room


def _without_colour_bar(element: hv.Element) -> hv.Element:
    """HoloViews pins its colour bars to the page, where the figure's layout would leave them behind."""
    if element.opts.get("plot", backend="matplotlib").kwargs.get("clabel"):
        return element.opts(colorbar=False, backend="matplotlib", clone=True)
    return element


def _frame(panel: Any) -> tuple[float, float]:
    """The size on screen, which is the size on paper too."""
    first = panel.get(0) if isinstance(panel, hv.Overlay) else panel
    given = first.opts.get("plot", backend="bokeh").kwargs | panel.opts.get("plot", backend="bokeh").kwargs
    return given.get("frame_width") or _DEFAULT_FRAME[0], given.get("frame_height") or _DEFAULT_FRAME[1]
