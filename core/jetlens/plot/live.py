"""A plot on a page: HoloViews builds it once, and later charts only write their data into it.

Through a `DynamicMap`, HoloViews would work out every range and option again for each lasso
(tests/benchmarks/plots.py measures both ways).
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from bokeh.models import GlyphRenderer, Plot

from jetlens.plot import elements, hover, screen
from jetlens.plot.chart import Chart, Curve, Dots, Mark, Scale
from jetlens.plot.layers import Layer, kind_of

_MOST_EMPTY_LAYERS = 8


@dataclass(frozen=True)
class Place:
    """Where on a page a plot stands.

    `name` is its Bokeh figure's. A page that `is_in_charge` sets the limits, and answers the resting mouse,
    itself. The plot starts with `spare_lines` empty layers, for the lines that a first selection will bring.
    """

    name: str
    title: str = ""
    is_in_charge: bool = False
    spare_lines: int = 0


class LivePlot:
    """`overlay` is the HoloViews object to put on the page. It is what `atlas.plot` makes of the chart."""

    def __init__(self, chart: Chart, place: Place) -> None:
        self.chart, self._first, self.place = chart, chart, place
        self.figure: Plot | None = None
        self._layers: list[Layer] = []
        self._tooltips: list[tuple[GlyphRenderer, hover.Tooltip]] = []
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
        layers: list[Layer] = []
        for renderer, mark in zip(figure.renderers, _marks(first), strict=True):
            layers.append(Layer.of(renderer, mark, beside=layers[0] if layers else None))
            layers[-1].tooltip = hover.tooltip(mark, first)
        lines = [place for place, layer in enumerate(layers) if layer.kind is Curve]
        for _ in range(self.place.spare_lines if lines else 0):
            layers.insert(lines[-1] + 1, layers[lines[-1]].twin())
        self._layers, self._tooltips = layers, []
        figure.renderers = [layer.renderer for layer in layers]
        figure.x_range.tags, figure.y_range.tags = [], []  # they name the first chart's axes
        screen.fit_page(figure, self.place.name, narrow=not first.xticks)
        if self._keeps_aspect(first):
            screen.keep_aspect(figure, first.xlim, first.ylim)
        self.figure, self._drawn = figure, first
        self.show(self.chart)

    def _draw_marks(self, figure: Plot, chart: Chart) -> None:
        """The marks of each kind are dealt to its layers in order, so most changes add no layer."""
        free: dict[Hashable, list[Layer]] = defaultdict(list)
        for layer in self._layers:
            free[layer.kind].append(layer)
        used: list[Layer] = []
        for mark in _marks(chart):
            alike = free[kind_of(mark)]
            layer = alike.pop(0) if alike else self._new_layer(mark, chart, used)
            layer.show(mark)
            used.append(layer)
        left = [layer for layers in free.values() for layer in layers]
        # A line or an area can be restyled for any later mark, and the others hardly ever fit one.
        empty = [layer for layer in left if layer.style][:_MOST_EMPTY_LAYERS]
        for layer in empty:
            layer.show(None)
        is_same = len(empty) == len(left) and used == [layer for layer in self._layers if layer in used]
        # Bokeh would otherwise list all of the page's models again for each change.
        with nullcontext() if is_same or not figure.document else figure.document.models.freeze():
            if not is_same:
                self._arrange(figure, [*used, *empty])
            if not self.place.is_in_charge:
                self._answer_hover(figure, chart, used)

    def _new_layer(self, mark: Mark, chart: Chart, used: list[Layer]) -> Layer:
        alike = next((layer for layer in used if layer.kind == kind_of(mark)), None)
        return alike.twin() if alike and alike.style else Layer.drawn(mark, chart, beside=self._layers[0])

    def _arrange(self, figure: Plot, layers: list[Layer]) -> None:
        before = [layer.renderer for layer in self._layers]
        others = [each for each in figure.renderers if each not in before]
        self._layers = layers
        figure.renderers = [*(layer.renderer for layer in layers), *others]

    def _answer_hover(self, figure: Plot, chart: Chart, used: list[Layer]) -> None:
        """An empty layer stays with its tool, so that filling it changes no tool."""
        for layer in used:
            layer.tooltip = hover.tooltip(layer.mark, chart) if layer.mark else None
        in_use = {layer.tooltip for layer in used}
        said = [
            (each.renderer, each.tooltip) for each in self._layers if each.tooltip and each.tooltip in in_use
        ]
        if said != self._tooltips:
            self._tooltips = said
            hover.assign(figure, said)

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
