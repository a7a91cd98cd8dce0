"""One histogram with its ratio panel. Dragging across it filters the map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxAnnotation, BoxSelectTool, ColumnDataSource, Range1d, Span

from jetlens import query as q
from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import plots

LEFT_BORDER = 56
LOG_DECADES = 6


@dataclass(frozen=True)
class Series:
    binned: q.Binned
    colour: str


class HistogramPlot:
    def __init__(self, session: Session) -> None:
        self.session, self.column = session, ""
        brush = BoxSelectTool(dimensions="width", renderers=[])
        self.plot = plot = plots.figure(
            session,
            tools=[brush],
            active_drag=brush,
            x_range=Range1d(0, 1),
            y_range=Range1d(0, 1),
            min_border_left=LEFT_BORDER,
            name="histogram",
        )
        plot.yaxis.ticker.desired_num_ticks = 3
        plot.xgrid.visible = False
        self._fill = ColumnDataSource({"x": [], "y": []})
        plot.patch(source=self._fill, fill_color=palette.GREY, fill_alpha=0.25, line_color=None)
        self._lines = plots.Lines(plot, line_width=1.4)
        self._brush = BoxAnnotation(fill_color=palette.LIGHT.accent, fill_alpha=0.1, visible=False)
        plot.add_layout(self._brush)
        plot.on_event(SelectionGeometry, self._brushed)
        plot.on_event(Tap, lambda _: self._set_brush(None))
        self._ratio: RatioPlot | None = None
        self.layout = pn.Column(
            plot, sizing_mode="stretch_both", styles={"min-width": "0", "min-height": "0"}
        )

    def label(self, column: str, y: str, log: bool, ratio: bool) -> None:
        self.column, title = column, plots.plain(self.session.display.title(column))
        if ratio and self._ratio is None:
            self._ratio = RatioPlot(self.session, self.plot.x_range)
            self.layout.append(self._ratio.plot)
        if self._ratio:
            self._ratio.plot.visible = ratio
            self._ratio.plot.xaxis.axis_label = title
        self.plot.xaxis.update(axis_label=title, visible=not ratio)
        self.plot.yaxis.axis_label = y
        plots.label_as_powers(self.plot.yaxis[0], log)

    def show(self, edges: np.ndarray, series: Sequence[Series], log: bool) -> None:
        """The first series is the one that the others are compared with, and is filled."""
        values = np.concatenate([each.binned.values for each in series])
        errors = np.concatenate([each.binned.errors for each in series])
        low, high = _limits(values, errors, log)

        def height(values: np.ndarray) -> np.ndarray:
            return np.log10(np.fmax(values, 10 ** (low - 0.2))) if log else values

        lines = []
        for each in series:
            values, errors = np.nan_to_num(each.binned.values), each.binned.errors
            steps = np.column_stack([np.repeat(edges, 2), height(np.pad(np.repeat(values, 2), 1))])
            bars = plots.bars(edges, height(values - errors), height(values + errors))
            lines.append((plots.strokes([steps, bars]), each.colour))
            if each is series[0]:
                self._fill.data = {"x": steps[:, 0].copy(), "y": steps[:, 1].copy()}
        self._lines.show(lines)
        self.plot.x_range.update(start=edges[0], end=edges[-1])
        self.plot.y_range.update(start=low, end=high)

    def show_ratio(self, histogram: q.Histogram, colour: str) -> None:
        if self._ratio and self._ratio.plot.visible:
            self._ratio.show(histogram, colour)

    def show_brush(self, state: State) -> None:
        brush, ends = next((b for b in state.brushes if b.column == self.column), None), self.plot.x_range
        self._brush.visible = brush is not None
        if brush:
            self._brush.left = ends.start if brush.low is None else brush.low
            self._brush.right = ends.end if brush.high is None else brush.high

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


class RatioPlot:
    def __init__(self, session: Session, x_range: Range1d) -> None:
        self.plot = plots.figure(
            session,
            y="Ratio",
            x_range=x_range,
            y_range=Range1d(0, 2),
            min_border_left=LEFT_BORDER,
            min_border_top=4,
            sizing_mode="stretch_width",
            height=88,
        )
        self.plot.yaxis.ticker.desired_num_ticks = 2
        self.plot.grid.visible = False
        self.plot.add_layout(Span(location=1, dimension="width", line_color=palette.GREY))
        self._lines = plots.Lines(self.plot, line_width=1.4)

    def show(self, histogram: q.Histogram, colour: str) -> None:
        (ratio, error), edges = histogram.ratio(), histogram.edges
        levels = plots.steps(edges, ratio)
        self._lines.show([(plots.strokes([levels, plots.bars(edges, ratio - error, ratio + error)]), colour)])
        self.plot.y_range.end = 1.15 * np.max(ratio, initial=1.5, where=np.isfinite(ratio))


def _limits(values: np.ndarray, errors: np.ndarray, log: bool) -> tuple[float, float]:
    positive = values[values > 0]
    if not len(positive) and (log or not (values < 0).any()):
        return 0, 1
    top = float(np.nanmax(values + errors))
    if log:
        return max(math.log10(positive.min()), math.log10(top) - LOG_DECADES) - 0.6, math.log10(top) + 0.5
    return 1.1 * min(0.0, float(np.nanmin(values))), 1.08 * max(top, 0.0)
