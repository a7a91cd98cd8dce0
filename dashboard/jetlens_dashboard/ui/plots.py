"""The library's charts on a page, as HoloViews objects, with their keys in HTML."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, LassoSelectTool, Tool, WheelZoomTool
from bokeh.models import Plot as Figure
from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot.chart import Band, Chart, Curve, Dots, Scale, colour_bar
from jetlens.plot.live import LivePlot, Place
from jetlens.plot.palette import Theme, theme
from jetlens_dashboard.internals import HoloViewsPane
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.ui import html, waiting
from jetlens_dashboard.ui.spares import SPARES

MAX_LASSO_VERTICES = 400
_ALIGNED = 62  # pixels to the left of a plot and of its ratio
_SHAPES = {"up": "\N{BLACK UP-POINTING TRIANGLE}", "down": "\N{BLACK DOWN-POINTING TRIANGLE}", "cross": "+"}


class Plot:
    """A place for a chart, which it fills. `key` is a block for the chart's legend and note.

    Place `pane`, or else `shown`, which costs the browser less but takes no option except `min_height`.
    """

    def __init__(
        self,
        name: str,
        on_tap: Callable[[float, float], object] | None = None,
        *,
        title: str = "",
        prepare: Callable[[Figure], object] | None = None,
        is_in_charge: bool = False,
        spare_lines: int = 0,
        **params: Any,
    ) -> None:
        """Tests find the figure by `name`, and the key by the label `name`-key.

        `prepare(figure)` adds tools and listeners. The other options are those of a `live.Place`.
        """
        self.name, self._on_tap, self._prepare, self._params = name, on_tap, prepare, params
        self._title = title
        self._place = Place(name, title, is_in_charge, spare_lines)
        self.shown = HoloViewsPane(
            self._prepared,
            name=name,
            sizing_mode="stretch_both",
            min_height=params.get("min_height"),
            margin=0,
        )

    @cached_property
    def pane(self) -> pn.Column:
        return pn.Column(self.shown, **({"sizing_mode": "stretch_both"} | self._params))

    @property
    def chart(self) -> Chart | None:
        return self.shown.live.chart if self.shown.live else None

    @property
    def figure(self) -> Figure | None:
        """There is none until the page has been rendered."""
        return self.shown.live.figure if self.shown.live else None

    @cached_property
    def key(self) -> html.Html:
        """Many plots do without, so it is made and kept up only once it is asked for."""
        return html.Html(key(self.chart) if self.chart else "", f"{self.name}-key")

    def show(self, chart: Chart) -> None:
        live = self.shown.live
        if live and live.can_show(chart):
            live.show(chart)
        else:
            spare = SPARES.take(self._place, chart)
            if spare:
                spare.live.show(chart)
            self.shown.hold(*spare or (LivePlot(chart, self._place),))
        if "key" in vars(self):
            self.key.show(key(chart))

    def retitle(self, title: str) -> None:
        self._title = title
        if self.figure is not None:
            self.figure.title.text = title

    def _prepared(self, figure: Figure) -> None:
        self.retitle(self._title)
        if self._on_tap:
            figure.on_event(Tap, self._tapped)
        if self._prepare:
            self._prepare(figure)

    def _tapped(self, event: Tap) -> None:
        if self._on_tap and event.x is not None and event.y is not None:
            self._on_tap(event.x, event.y)

    def follow(
        self, session: Session, make: Callable[[q.ResolvedView, Theme], Chart], *inputs: Input
    ) -> None:
        """Make the chart on a thread and show it, whenever the theme or one of `inputs` has changed."""
        waiting.follow(
            session,
            [self.pane, self.key],
            lambda resolved: make(resolved, theme(resolved.view.dark)),
            lambda _, chart: self.show(chart),
            *("dark", *inputs),
        )


def zoom_on_scroll(figure: Figure) -> None:
    """For a plot on a page that does not scroll."""
    figure.toolbar.active_scroll = wheel = tool_of(figure, WheelZoomTool)
    wheel.visible = False


def align(figure: Figure) -> None:
    """For a plot and the ratio below it, whose bins must stand over one another."""
    figure.min_border_left = _ALIGNED


def tool_of(figure: Figure, kind: type[Tool]) -> Tool:
    """Bokeh's own `select_one` walks through every model of the figure."""
    return next(tool for tool in figure.tools if isinstance(tool, kind))


def selecting_tools() -> tuple[Tool, Tool]:
    """A lasso and a box."""
    lasso = LassoSelectTool(renderers=[], continuous=False, description="Lasso: draw round a region")
    return lasso, BoxSelectTool(renderers=[], description="Box: drag out a region")


def drawn_vertices(event: SelectionGeometry, pixel: tuple[float, float]) -> np.ndarray:
    """The polygon of a finished lasso or box, or no vertices. `pixel` is the size of one along each axis."""
    drawn = event.geometry
    if drawn["type"] == "rect":
        x0, x1, y0, y1 = (drawn[side] for side in ("x0", "x1", "y0", "y1"))
        x, y = [x0, x1, x1, x0], [y0, y0, y1, y1]
    else:
        step = math.ceil(len(drawn["x"]) / MAX_LASSO_VERTICES) or 1
        x, y = drawn["x"][::step], drawn["y"][::step]
    if not event.final or len(x) < 3:
        return np.empty((0, 2))
    # Digits far below a pixel would only lengthen the link.
    digits = [1 - math.floor(math.log10(size)) for size in pixel]
    return np.column_stack([np.asarray(x, float).round(digits[0]), np.asarray(y, float).round(digits[1])])


def key(chart: Chart) -> Markup:
    """A chart's legend and colour bar, and its note or the reason why it is empty."""
    text = chart.reason or chart.note
    entries = html.element("div", *legend(chart.key), classes="wrap note", style="gap:0 10px")
    return html.join([entries, scale_bar(colour_bar(chart.marks)), html.note(text) if text else ""])


def legend(marks: Iterable[Curve | Band | Dots]) -> list[Markup]:
    def symbol(mark: Curve | Band | Dots) -> Markup:
        shape = _SHAPES.get(mark.marker) if isinstance(mark, Dots) else None
        return (
            html.element("b", shape, " ", style=f"color:{mark.colour}") if shape else html.swatch(mark.colour)
        )

    return [html.element("span", symbol(mark), mark.label) for mark in marks]


def scale_bar(scale: Scale | None) -> Markup:
    """A colour bar in one line."""
    if scale is None:
        return Markup()
    title = scale.title + " (log)" * scale.log
    gradient = f"background:linear-gradient(90deg,{','.join(scale.colours)});flex:1 1 40px;max-width:140px"
    low, high = (html.number(end, ",.4g" if abs(end) >= 1 else ".2g") for end in scale.span)
    return html.element(
        "div",
        html.element("span", title, classes="clip", title=title),
        html.element("span", "\N{LESS-THAN OR EQUAL TO} " * scale.clipped, low, classes="push"),
        html.element("div", classes="bar", style=gradient),
        html.element("span", "\N{GREATER-THAN OR EQUAL TO} " * scale.clipped, high),
        classes="line note",
        style="white-space:nowrap",
    )
