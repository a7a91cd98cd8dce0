"""A plot on a page: HoloViews builds it once, and later charts only write their data into it.

Through a `DynamicMap`, HoloViews would work out every range and option again for each lasso
(tests/benchmarks/plots.py measures both ways).
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import bokeh.plotting
import holoviews as hv
import numpy as np
from bokeh.models import GlyphRenderer, Plot

from jetlens.plot import elements, hover, screen
from jetlens.plot.chart import Band, Bars, Chart, Curve, Dots, Image, Labels, Mark, Outline, Scale

_DATA = {"points", "x", "low", "high", "values", "extent", "texts", "details", "edges", "fills", "label"}


@dataclass(frozen=True)
class Place:
    """Where on a page a plot stands.

    `name` is its Bokeh figure's. A page that `is_in_charge` sets the limits, and answers the resting mouse,
    itself.
    """

    name: str
    title: str = ""
    is_in_charge: bool = False


@dataclass(eq=False)
class _Layer:
    renderer: GlyphRenderer
    mark: Mark
    look: Hashable
    columns: dict[str, Any]


class LivePlot:
    """`overlay` is the HoloViews object to put on the page. It is what `atlas.plot` makes of the chart."""

    def __init__(self, chart: Chart, place: Place) -> None:
        self.chart, self._first, self.place = chart, chart, place
        self.figure: Plot | None = None
        self._layers: list[_Layer] = []
        self._drawn = chart
        with elements.LOCK:
            self.overlay = elements.overlay(chart.but(marks=_marks(chart)), bare=True)
            self.overlay.opts(backend="bokeh", title=place.title)

    def can_show(self, chart: Chart) -> bool:
        """Whether this chart has the same kind of axes."""
        return self._frame(chart) == self._frame(self._first)

    def show(self, chart: Chart) -> None:
        self.chart = chart
        if self.figure is not None:
            self._draw_marks(self.figure, chart)
            self._draw_frame(self.figure, chart)
            self._drawn = chart

    def _frame(self, chart: Chart) -> tuple[object, ...]:
        limits = (*chart.xlim, *chart.ylim) if self._keeps_aspect(chart) else ()
        return chart.log_y, chart.equal, tuple(chart.xticks), tuple(chart.yticks), limits

    def _keeps_aspect(self, chart: Chart) -> bool:
        return chart.equal and not self.place.is_in_charge

    def take_over(self, figure: Plot) -> None:
        """Call this with the figure that HoloViews has made of `overlay`. Later charts may have come."""
        first = self._first
        drawn = zip(figure.renderers, _marks(first), strict=True)
        self._layers = [self._adopt(figure, renderer, mark, first) for renderer, mark in drawn]
        figure.x_range.tags, figure.y_range.tags = [], []  # they name the first chart's axes
        screen.fit_page(figure, self.place.name, narrow=not first.xticks)
        if self._keeps_aspect(first):
            screen.keep_aspect(figure, first.xlim, first.ylim)
        self.figure, self._drawn = figure, first
        self.show(self.chart)

    def _adopt(self, figure: Plot, renderer: GlyphRenderer, mark: Mark, chart: Chart) -> _Layer:
        # No glyph is ever selected or muted, and each of these would be sent to the browser.
        renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None, hover_glyph=None)
        if not self.place.is_in_charge:
            hover.attach(figure, renderer, mark, chart)
        return _Layer(renderer, mark, _look(mark, chart), _columns(mark))

    def _draw_marks(self, figure: Plot, chart: Chart) -> None:
        """A mark takes over a layer that looks the same. If there is none, HoloViews draws another."""
        spare: dict[Hashable, list[_Layer]] = defaultdict(list)
        for layer in self._layers:
            spare[layer.look].append(layer)
        marks, found = _marks(chart), []
        for mark in marks:
            alike = spare[_look(mark, chart)]
            found.append(_written(alike.pop(0), mark) if alike else None)
        if found == self._layers:
            return
        before = [layer.renderer for layer in self._layers]
        # Bokeh would otherwise list all of the page's models again for each change.
        with figure.document.models.freeze() if figure.document else nullcontext():
            self._layers = [
                layer or self._adopt(figure, _new_renderer(mark, chart), mark, chart)
                for layer, mark in zip(found, marks, strict=True)
            ]
            after = [layer.renderer for layer in self._layers]
            figure.renderers = [*after, *(each for each in figure.renderers if each not in before)]
            hover.keep_only(figure, after)

    def _draw_frame(self, figure: Plot, chart: Chart) -> None:
        """A zoom lasts until the chart's own limits change."""
        last = self._drawn
        if (chart.x, chart.y, chart.theme) != (last.x, last.y, last.theme):
            figure.xaxis.axis_label, figure.yaxis.axis_label = chart.x, chart.y
            screen.dress(figure, chart.theme)
        if self.place.is_in_charge:
            return
        for axis, old, new in (
            (figure.x_range, last.xlim, chart.xlim),
            (figure.y_range, last.ylim, chart.ylim),
        ):
            if tuple(new) != tuple(old):
                start, end = map(float, new)
                axis.update(start=start, end=end, reset_start=start, reset_end=end)


def _marks(chart: Chart) -> list[Mark]:
    """The page draws the key and the colour bar itself."""
    marks: list[Mark] = [
        mark
        for mark in chart.marks
        if not isinstance(mark, Scale) and not (isinstance(mark, Dots) and np.isnan(mark.points).all())
    ]
    return marks or [elements.NOTHING]


def _look(mark: Mark, chart: Chart) -> Hashable:
    """All that HoloViews makes of a mark, except for its data."""
    values = {each.name: getattr(mark, each.name) for each in fields(mark) if each.name not in _DATA}
    if isinstance(mark, Dots):
        values |= {"edges": bool(mark.edges), "fills": bool(mark.fills)}
        if isinstance(mark.size, np.ndarray):
            values["size"] = None
    if isinstance(mark, Image):
        values["is_blank"] = elements.is_blank(mark)
    if isinstance(mark, Outline):
        values["is_path"] = elements.is_path(mark)
    return type(mark).__name__, repr(values), hover.tooltips(mark, chart)


@cache
def _drawing_board() -> Plot:
    """A figure on no page, so that no browser hears of the steps in which HoloViews styles a glyph."""
    return bokeh.plotting.figure(tools="")


def _new_renderer(mark: Mark, chart: Chart) -> GlyphRenderer:
    with elements.LOCK:
        element, board = elements.styled(mark, chart, bare=True), _drawing_board()
        plot_type = hv.Store.registry["bokeh"][type(element)]
        plot_type(element, overlaid=1, renderer=hv.Store.renderers["bokeh"]).initialize_plot(plot=board)
        return board.renderers.pop()


def _written(layer: _Layer, mark: Mark) -> _Layer:
    """Only the columns that differ are sent."""
    if mark is layer.mark:
        return layer
    columns = _columns(mark)
    changed = {name: values for name, values in columns.items() if not _same(values, layer.columns[name])}
    if changed:
        layer.renderer.data_source.data.update(changed)
    if isinstance(mark, Curve | Band | Dots) and mark.label:
        layer.renderer.name = mark.label
    layer.mark, layer.columns = mark, columns
    return layer


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b, equal_nan=True)
    if a and isinstance(a[0], np.ndarray):
        return _same(a[0], b[0])
    return a == b


def _columns(mark: Mark) -> dict[str, Any]:
    """A mark's data as HoloViews lays it out in the data source of its element."""
    if isinstance(mark, Image):
        x0, x1, y0, y1 = map(float, mark.extent)
        pixels = np.zeros(mark.values.shape, np.uint32) if elements.is_blank(mark) else mark.values
        return {"image": [pixels], "x": [x0], "y": [y0], "dw": [x1 - x0], "dh": [y1 - y0]}
    if isinstance(mark, Bars):
        edges = np.append(mark.x[::2], mark.x[-1])
        return {"left": edges[:-1], "right": edges[1:], "top": mark.high[::2].copy()}
    if isinstance(mark, Band):
        return {"x": np.r_[mark.x, mark.x[::-1]], "y": np.r_[mark.high, mark.low[::-1]]}
    assert not isinstance(mark, Scale)
    x, y = np.array(mark.points.reshape(-1, 2).T, float, order="C")
    if isinstance(mark, Labels):
        return {"x": x, "y": y, "text": list(mark.texts)}
    if isinstance(mark, Outline) and elements.is_path(mark):
        return {"xs": [x], "ys": [y]}
    columns = {"x": x, "y": y} | hover.detail_columns(mark)
    if isinstance(mark, Dots):
        columns |= {"size": mark.size} if isinstance(mark.size, np.ndarray) else {}
        columns |= {"line_color": list(mark.edges)} if mark.edges else {}
        columns |= {"fill_color": list(mark.fills)} if mark.fills else {}
    return columns
