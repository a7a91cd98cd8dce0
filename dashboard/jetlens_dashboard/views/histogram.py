"""One histogram with its ratio panel. Dragging across it filters the map."""

import math

import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxSelectTool
from bokeh.plotting import figure

from jetlens import query as q
from jetlens.plot.chart import Chart
from jetlens_dashboard.session import Session
from jetlens_dashboard.widgets import layers

LEFT_BORDER = 56


class HistogramPlot:
    def __init__(self, session: Session) -> None:
        self.session, self.column = session, ""
        brush = BoxSelectTool(dimensions="width", renderers=[])
        self.plot = plot = layers.figure(
            session, tools=[brush], active_drag=brush, min_border_left=LEFT_BORDER, name="histogram"
        )
        plot.yaxis.ticker.desired_num_ticks = 3
        plot.xgrid.visible = False
        plot.on_event(SelectionGeometry, self._brushed)
        plot.on_event(Tap, lambda _: self._set_brush(None))
        self._marks = layers.Layer(plot, "bands", "lines")
        self._ratio: tuple[figure, layers.Layer] | None = None
        self.layout = pn.Column(
            plot, sizing_mode="stretch_both", styles={"min-width": "0", "min-height": "0"}
        )

    def show(self, column: str, chart: Chart) -> None:
        self.column = column
        layers.set_axes(self.plot, chart)
        self._marks.show(chart.marks, chart.log_y)
        self.plot.xaxis.visible = chart.below is None
        if self._ratio:
            self._ratio[0].visible = chart.below is not None
        if chart.below:
            plot, marks = self._ratio = self._ratio or self._add_ratio()
            layers.set_axes(plot, chart.below)
            marks.show(chart.below.marks)

    def _add_ratio(self) -> tuple[figure, layers.Layer]:
        plot = layers.figure(
            self.session,
            min_border_left=LEFT_BORDER,
            sizing_mode="stretch_width",
            height=88,
            min_border_top=4,
        )
        plot.yaxis.ticker.desired_num_ticks = 2
        plot.grid.visible = False
        marks = layers.Layer(plot, "lines")
        self.layout.append(plot)
        return plot, marks

    def _brushed(self, event: SelectionGeometry) -> None:
        """A brush that reaches an end of the axis takes the overflow, as the end bin does."""
        start, end = self.plot.x_range.start, self.plot.x_range.end
        low, high = sorted((event.geometry["x0"], event.geometry["x1"]))
        margin = (end - start) / 200
        if event.final and high - low > margin:
            digits = -math.floor(math.log10(margin))
            self._set_brush(
                q.Brush(
                    self.column,
                    round(low, digits) if low > start + margin else None,
                    round(high, digits) if high < end - margin else None,
                )
            )

    def _set_brush(self, brush: q.Brush | None) -> None:
        others = [other for other in self.session.state.brushes if other.column != self.column]
        is_filter = brush is not None and (brush.low, brush.high) != (None, None)
        self.session.update(brushes=[*others, brush] if is_filter else others)
