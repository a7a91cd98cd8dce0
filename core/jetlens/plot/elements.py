"""Charts as HoloViews objects, with the same look in the Bokeh and the Matplotlib back end.

This is the one place that knows what either back end calls its options.
"""

import sys
import textwrap
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import holoviews as hv
import numpy as np

from jetlens.plot import hover, screen
from jetlens.plot.chart import (
    Band,
    Bars,
    Chart,
    Curve,
    Dots,
    Image,
    Labels,
    Mark,
    Outline,
    Scale,
    short_names,
)
from jetlens.plot.palette import CLEAR

Options = dict[str, Any]

# HoloViews keeps options and the current back end in globals, so one thread at a time may use it.
LOCK = threading.RLock()

_PAPER_MARKERS = {"circle": "o", "square": "s", "up": "^", "down": "v", "cross": "P"}
_POINTS = 0.8  # typographic points on paper for a pixel on screen
_MANY_PIXELS = 200
_LETTER = 6.2  # pixels that a letter of a title takes

NOTHING = Outline(np.full((1, 2), np.nan), CLEAR)


@cache
def load(backend: str) -> None:
    """Load a back end, and leave the current one alone if the user has chosen it."""
    if not hv.Store.renderers:
        in_notebook = hasattr(hv.extension, "logo") and "ipykernel" in sys.modules
        hv.extension("bokeh", **({"logo": False, "inline": True} if in_notebook else {}))
    __import__(f"holoviews.plotting.{'mpl' if backend == 'matplotlib' else backend}")


def overlay(chart: Chart, bare: bool = False) -> hv.Overlay:
    """One chart, without any panel below it.

    A `bare` one is for a page of the dashboard. It fills its place, and leaves all words to the page.
    """
    marks = list(chart.marks)
    if chart.reason and not bare:
        middle = np.sqrt(np.prod(chart.ylim)) if chart.log_y else np.mean(chart.ylim)
        text = textwrap.fill(chart.reason, 40)
        marks.append(Labels(np.array([[np.mean(chart.xlim), middle]]), [text], chart.theme.muted))
    first, *others = marks or [NOTHING]
    with LOCK:
        # An overlay takes the options of its first element, which outlast `overlay * other`.
        parts = [styled(first, chart, bare, framed=True), *(styled(mark, chart, bare) for mark in others)]
        whole = hv.Overlay(parts).opts(backend="bokeh", **_whole(chart, "bokeh", bare))
        return whole if bare else whole.opts(backend="matplotlib", **_whole(chart, "matplotlib", bare))


def styled(mark: Mark, chart: Chart, bare: bool, framed: bool = False) -> hv.Element:
    """The element of one of a chart's marks. Hold the `LOCK` while calling this."""
    x, y = hv.Dimension("x", label=chart.x or "x"), hv.Dimension("y", label=chart.y or "y")
    element, on_screen, on_paper = _element(mark, x, y)
    if bare:
        on_screen = on_screen | {"show_legend": False, "default_tools": []}
        if "colorbar" in on_screen:
            on_screen["colorbar"] = False
        styles = {"bokeh": on_screen}
    else:
        hooks = [*on_screen.get("hooks", ()), partial(_answer_hover, mark, chart)]
        styles = {"bokeh": on_screen | {"hooks": hooks}, "matplotlib": on_paper}
    for backend, style in styles.items():
        load(backend)
        frame = _frame(chart, backend, bare) if framed else {}
        hooks = [*style.get("hooks", ()), *frame.get("hooks", ())]
        element = element.opts(backend=backend, **(style | frame | {"hooks": hooks}))
    return element


def is_blank(mark: Image) -> bool:
    """HoloViews warns when it looks for the range of values that are all undefined."""
    return mark.scale is not None and bool(np.isnan(mark.values).all())


def layout(charts: Sequence[Chart], columns: int = 3) -> hv.Overlay | hv.Layout:
    """Charts in rows, each over the panel that belongs below it. A lone chart is just its overlay."""
    if len(charts) == 1 and not charts[0].below:
        return overlay(charts[0])
    columns, panels = min(columns, len(charts)), []
    for start in range(0, len(charts), columns):
        row = charts[start : start + columns]
        panels += [overlay(chart.but(x="") if chart.below else chart) for chart in row]
        if row[0].below:
            panels += [hv.Empty()] * (columns - len(row))
            panels += [overlay(chart.below) for chart in row if chart.below]
    with LOCK:
        return hv.Layout(panels).cols(columns).opts(backend="bokeh", shared_axes=False)


def following_zoom(draw: Callable[..., Chart]) -> hv.DynamicMap:
    """A chart that is made again by `draw(x_range, y_range)` whenever it is zoomed in a live notebook."""
    with LOCK:
        load("bokeh")
        return hv.DynamicMap(
            lambda x_range, y_range: overlay(draw(x_range, y_range)), streams=[hv.streams.RangeXY()]
        )


def _frame(chart: Chart, backend: str, bare: bool) -> Options:
    letters = int((chart.size[0] + 60 * (chart.legend == "right")) / _LETTER)
    lines = [line for text in (chart.title, chart.note) for line in textwrap.wrap(text, letters)]
    options: Options = {
        "title": "" if bare else "\n".join(lines).replace("{", "{{").replace("}", "}}"),
        "xlabel": chart.x,
        "ylabel": chart.y,
        "xlim": chart.xlim,
        "ylim": chart.ylim,
        "logy": chart.log_y,
    }
    for axis, names in (("x", chart.xticks), ("y", chart.yticks)):
        if names:
            options[f"{axis}ticks"] = list(enumerate(map(short_names(tuple(names)).get, names)))
    if not bare:
        options["hooks"] = _whole(chart, backend, bare)["hooks"]
    if chart.xticks and _LETTER * max(map(len, chart.xticks)) > chart.size[0] / len(chart.xticks):
        options["xrotation"] = 40
    width, height = chart.size
    if backend == "matplotlib":
        shape = {"data_aspect": 1} if chart.equal else {"aspect": width / height}
        return options | shape | {"fig_size": width / 3, "show_frame": True}
    options |= {"show_grid": True, "active_tools": []}
    if bare:
        return options | {"responsive": True}
    if chart.equal:
        options |= {"data_aspect": 1, "active_tools": ["pan", "wheel_zoom"]}
    return options | {"frame_width": width, "frame_height": height}


def _whole(chart: Chart, backend: str, bare: bool) -> Options:
    legend = {"show_legend": bool(chart.legend) and not bare, "legend_position": chart.legend or "right"}
    if backend == "matplotlib":
        look = {"frameon": False, "handlelength": 1.6, "labelspacing": 0.35}
        return legend | {"hooks": [_dress_on_paper], "fontsize": {"legend": 10}, "legend_opts": look}
    return legend | {"hooks": [partial(_dress_on_screen, chart)], "shared_axes": False}


def _dress_on_screen(chart: Chart, plot: Any, _: Any) -> None:
    screen.dress(plot.state, chart.theme)
    plot.state.output_backend = "canvas"  # HoloViews asks for WebGL, which is unreliable without a GPU
    plot.state.grid.visible = not (chart.equal or chart.yticks)


def _answer_hover(mark: Mark, chart: Chart, plot: Any, _: Any) -> None:
    if "glyph_renderer" in plot.handles:  # an overlay inherits the hooks of its first element
        hover.attach(plot.state, plot.handles["glyph_renderer"], mark, chart)


def _dress_on_paper(plot: Any, _: Any) -> None:
    from jetlens.plot import style

    style.restyle(plot.handles["axis"])


def _element(mark: Mark, x: hv.Dimension, y: hv.Dimension) -> tuple[hv.Element, Options, Options]:
    """The element of a mark, with its options for Bokeh and for Matplotlib."""
    if isinstance(mark, Image | Scale):
        return _coloured(mark, x, y)
    if isinstance(mark, Labels):
        element = hv.Labels((*mark.points.T, list(mark.texts)), [x, y], "text")
        on_screen: Options = {
            "text_color": mark.colour,
            "text_font_size": "11px",
            "text_font": {"value": screen.FONT},
        }
        on_paper: Options = {"color": mark.colour, "size": 9.5}
        if mark.background:
            on_screen["hooks"] = [lambda plot, _: screen.box(plot.handles["glyph"], mark.background)]
            on_paper["hooks"] = [partial(_box_on_paper, mark.background)]
        return element, on_screen, on_paper
    both = {"color": mark.colour, "show_legend": bool(mark.label)}
    if mark.alpha != 1:  # in Matplotlib even an alpha of 1 would override that of a clear fill
        both["alpha"] = mark.alpha
    if isinstance(mark, Dots):
        return _dots(mark, x, y, both)
    if isinstance(mark, Bars):
        edges = np.append(mark.x[::2], mark.x[-1])
        element = hv.Histogram((edges, mark.high[::2]), kdims=[x], vdims=[y], label=mark.label)
        return element, both | {"line_alpha": 0}, both | {"linewidth": 0, "facecolor": mark.colour}
    if isinstance(mark, Band):
        element = hv.Area((mark.x, mark.low, mark.high), x, [y, "high"], label=mark.label)
        return element, both | {"line_alpha": 0}, both | {"linewidth": 0, "facecolor": mark.colour}
    assert isinstance(mark, Curve)
    points = mark.points if len(mark.points) else np.full((1, 2), np.nan)
    # Even an outline is no Path, which is split at every gap: a set of cells has thousands.
    element = hv.Curve(points, x, y, group=type(mark).__name__, label=mark.label)
    on_screen = {"line_width": mark.width, "line_dash": mark.dash}
    return element, both | on_screen, both | {"linewidth": _POINTS * mark.width, "linestyle": mark.dash}


def _dots(mark: Dots, x: hv.Dimension, y: hv.Dimension, both: Options) -> tuple[hv.Element, Options, Options]:
    # A detail under an axis's name would shift every later column by one.
    columns = {title: values for title, values in mark.details.items() if title not in (x.name, y.name)}
    size = mark.size
    if isinstance(size, np.ndarray):
        columns["size"], size = size, hv.dim("size")
    columns |= {name: list(each) for name, each in (("edge", mark.edges), ("fill", mark.fills)) if each}
    element = hv.Points((*mark.points.T, *columns.values()), [x, y], list(columns), label=mark.label)
    on_screen = {"size": size, "marker": screen.MARKERS[mark.marker], "line_width": 1.5}
    on_paper: Options = {"s": (_POINTS * size) ** 2, "marker": _PAPER_MARKERS[mark.marker], "linewidth": 1.1}
    if mark.marker == "cross":  # HoloViews cannot draw Matplotlib's thin one, and the filled one is heavy
        on_paper |= {"s": on_paper["s"] / 3, "linewidth": 0}
    if mark.fill:
        on_screen["fill_color"] = mark.fill
        on_paper |= {"color": mark.fill, "edgecolors": mark.colour}
    if mark.edges:
        on_screen["line_color"] = on_paper["edgecolors"] = hv.dim("edge")
    if mark.fills:
        on_screen["fill_color"] = on_paper["color"] = hv.dim("fill")
        on_paper.setdefault("edgecolors", mark.colour)
    return element, both | on_screen, both | on_paper


def _coloured(mark: Image | Scale, x: hv.Dimension, y: hv.Dimension) -> tuple[hv.Element, Options, Options]:
    if isinstance(mark, Scale):  # the colour bar of pixels that are coloured already
        element = hv.Points([(np.nan, np.nan, mark.span[0])], [x, y], "value")
        bar = _scale(mark) | {"color": "value"}
        return element, bar, bar
    x0, x1, y0, y1 = mark.extent
    values, crisp = np.ascontiguousarray(mark.values[::-1]), {"interpolation": "none"}
    if mark.scale is None:
        if len(values) > _MANY_PIXELS:  # a map, whose dots would otherwise print as crosses
            crisp = {"interpolation": "bilinear"}
        rgba = values.view(np.uint8).reshape(*values.shape, 4)
        return hv.RGB(rgba, [x, y], list("RGBA"), bounds=(x0, y0, x1, y1)), {"show_legend": False}, crisp
    if is_blank(mark):
        return _coloured(Image(np.zeros(values.shape, np.uint32), mark.extent), x, y)
    element = hv.Image(values, [x, y], "value", bounds=(x0, y0, x1, y1))
    return element, _scale(mark.scale), _scale(mark.scale) | crisp


def _scale(scale: Scale) -> Options:
    bar = {
        "colorbar": bool(scale.title),
        "clabel": scale.title + " (clipped)" * scale.clipped,
        "show_legend": False,
    }
    return bar | {"cmap": list(scale.colours), "clim": scale.span, "logz": scale.log}


def _box_on_paper(colour: str, plot: Any, _: Any) -> None:
    for text in plot.handles["artist"]:
        text.set(bbox={"fc": colour, "alpha": 0.8, "lw": 0, "boxstyle": "round,pad=0.2"}, clip_on=True)
