"""The library's charts on a page, as HoloViews objects, with their keys in HTML."""

from collections.abc import Callable, Iterable
from typing import Any

import panel as pn
from markupsafe import Markup

from jetlens.plot.chart import Band, Chart, Curve, Dots, Scale, colour_bar
from jetlens.plot.palette import Theme, theme
from jetlens.queries import ResolvedView
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.ui import html, waiting

_SHAPES = {"up": "\N{BLACK UP-POINTING TRIANGLE}", "down": "\N{BLACK DOWN-POINTING TRIANGLE}", "cross": "+"}


class Plot:
    """A place for a chart, which it fills. `key` is a block for the chart's legend and note."""

    def __init__(
        self, name: str, on_tap: Callable[[float, float], object] | None = None, **params: Any
    ) -> None:
        """Tests find the Bokeh figure by `name`, and the key by the label `name`-key."""
        self.name, self._on_tap = name, on_tap
        self.chart: Chart | None = None
        self._shown = pn.pane.HoloViews(
            backend="bokeh", linked_axes=False, sizing_mode="stretch_both", margin=0
        )
        self.pane = pn.Column(self._shown, **({"sizing_mode": "stretch_both"} | params))
        self.key = html.Html(label=f"{name}-key")

    def show(self, chart: Chart) -> None:
        from jetlens.plot import elements  # HoloViews takes a second to import, and Explore does without it

        self.chart = chart
        with elements.LOCK:
            self._shown.object = elements.for_page(chart, self.name, self._on_tap)
        self.key.show(key(chart))

    def follow(self, session: Session, make: Callable[[ResolvedView, Theme], Chart], *inputs: Input) -> None:
        """Make the chart on a thread and show it, whenever the theme or one of `inputs` has changed."""
        waiting.follow(
            session,
            [self.pane, self.key],
            lambda resolved: make(resolved, theme(resolved.view.dark)),
            lambda _, chart: self.show(chart),
            *("dark", *inputs),
        )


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
    gradient = f"background:linear-gradient(90deg,{','.join(scale.colours)});flex:0 1 140px"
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
