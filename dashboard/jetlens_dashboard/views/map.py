"""The map: its frame, its pixels and what the mouse does on it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from bokeh.events import RangesUpdate, SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, ColumnDataSource, LassoSelectTool, PanTool, Range1d, WheelZoomTool

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import WHOLE_DISK, State, Window
from jetlens_dashboard.views import overlays
from jetlens_dashboard.views.map_tools import MapTools
from jetlens_dashboard.views.shading import Shaded, shade
from jetlens_dashboard.widgets import html, plots

MAX_PIXELS = 2000
MAX_LASSO_VERTICES = 400


class Map:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.tools = MapTools(session)
        self.legend = html.Html(label="legend", height=22)
        self.size = (500, 600)  # until the browser reports it
        self._shown: tuple[Window, tuple[int, int]] | None = None

        lasso = LassoSelectTool(renderers=[], continuous=False, description="Lasso: draw round a region")
        box = BoxSelectTool(renderers=[], description="Box: drag out a region")
        zoom = WheelZoomTool(zoom_on_axis=False, description="Scroll to zoom", speed=1 / 400)
        self.plot = plot = plots.figure(
            session,
            tools=[lasso, box, PanTool(description="Drag to move the map"), zoom],
            active_drag=lasso,
            active_scroll=zoom,
            toolbar_location="right",
            toolbar_inner=True,
            x_range=Range1d(-1, 1),
            y_range=Range1d(-1, 1),
            min_border_left=52,
            min_height=260,
            lod_threshold=None,
            lod_timeout=5,  # how long after a zoom Bokeh reports it
            name="map",
        )
        plot.toolbar.styles = {"background": "none", "height": "fit-content"}
        self._pixels = ColumnDataSource(overlays.placed(None, None), syncable=False)
        plot.image_rgba("image", "x", "y", "dw", "dh", source=self._pixels, level="glyph")
        plot.on_event(SelectionGeometry, self._drawn)
        plot.on_event(Tap, self._tapped)
        plot.on_event(RangesUpdate, self._moved)
        plot.on_change("inner_width", self._resized)
        plot.on_change("inner_height", self._resized)

        session.watch(self._draw_axes, "embedding")
        session.watch(self._draw_frame, self.viewport)
        session.watch(self._draw_pixels, self.viewport, "embedding", "colour_by", "dark", _coloured)
        overlays.add_all(session, plot, self.viewport)

    def window(self, state: State) -> Window:
        if state.window:
            return state.window
        index = self.session.index
        if isinstance(index.geometry, Poincare):
            return WHOLE_DISK
        x0, x1, y0, y1 = index.bounds
        least = max(x1 - x0, y1 - y0) / 10 or 1
        width, height = max(x1 - x0, least), max(y1 - y0, least)
        return Window(x=(x0 + x1) / 2, y=(y0 + y1) / 2, width=1.04 * width, height=1.04 * height)

    def viewport(self, state: State) -> q.Viewport:
        window, (width, height) = self.window(state), self.size
        pixel = max(window.width / width, window.height / height)
        dx, dy = pixel * width / 2, pixel * height / 2
        width, height = min(width, MAX_PIXELS), min(height, MAX_PIXELS)
        return q.Viewport(
            window.x - dx, window.x + dx, window.y - dy, window.y + dy, width, height, state.centre
        )

    def _draw_axes(self, state: State) -> None:
        in_disk = isinstance(self.session.index.geometry, Poincare)
        atlas = self.session.atlas
        metric = " [pixels]" if atlas.manifest["kind"] == "images" else " [EMD]"
        unit = " [disk radius]" if in_disk else metric if atlas.embeddings[state.embedding].model else ""
        self.plot.xaxis.axis_label = plots.plain(f"{state.embedding} x{unit}")
        self.plot.yaxis.axis_label = plots.plain(f"{state.embedding} y{unit}")
        self.plot.grid.visible = not in_disk

    def _draw_frame(self, state: State) -> None:
        """A zoom made in the browser is not sent back, where it would undo the zoom made since."""
        if self._shown != (self.window(state), self.size):
            self._shown = (self.window(state), self.size)
            view = self.viewport(state)
            self.plot.x_range.update(start=view.x0, end=view.x1)
            self.plot.y_range.update(start=view.y0, end=view.y1)

    def _draw_pixels(self, state: State) -> None:
        session, view = self.session, self.viewport(state)
        shaded = shade(session.display, session.index, view, _coloured(state), state.colour_by, state.dark)
        self._pixels.data = overlays.placed(shaded.image, view)
        self.legend.show(_colour_bar(shaded))

    def _resized(self, attr: str, old: Any, new: Any) -> None:
        if new > 20:  # a hidden plot has no size
            self.size = (new, self.size[1]) if attr == "inner_width" else (self.size[0], new)
            self.session.frames.request()

    def _moved(self, event: RangesUpdate) -> None:
        def moved(state: State) -> State:
            x0, x1, y0, y1 = event.x0, event.x1, event.y0, event.y1
            window = Window(x=(x0 + x1) / 2, y=(y0 + y1) / 2, width=abs(x1 - x0), height=abs(y1 - y0))
            self._shown = (window, self.size)
            return state.but(window=window)

        self.session.edit(moved)

    def _drawn(self, event: SelectionGeometry) -> None:
        if not event.final:
            return
        drawn, view = event.geometry, self.viewport(self.session.state)
        if drawn["type"] == "rect":
            x0, x1, y0, y1 = (drawn[side] for side in ("x0", "x1", "y0", "y1"))
            vertices = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
        else:
            vertices = np.column_stack([np.asarray(drawn["x"], float), np.asarray(drawn["y"], float)])
            vertices = vertices[:: math.ceil(len(vertices) / MAX_LASSO_VERTICES) or 1]
        if len(vertices) >= 3:
            # Digits far below a pixel would only lengthen the link.
            self.tools.drawn(vertices.round(1 - math.floor(math.log10((view.x1 - view.x0) / view.width))))

    def _tapped(self, event: Tap) -> None:
        view = self.viewport(self.session.state)
        on_toolbar = event.sx > self.plot.min_border_left + self.size[0] - 30 and event.sy < 140
        if view.x0 <= event.x <= view.x1 and view.y0 <= event.y <= view.y1 and not on_toolbar:
            self.tools.tapped((event.x, event.y), _coloured(self.session.state))


def _coloured(state: State) -> q.Selection:
    """The jets in colour. A region from another map has no outline here, so its jets stand for it."""
    if state.region and any(shape.embedding != state.embedding for shape in state.region.shapes):
        return state.selection
    return replace(state.scope, brushes=state.brushes)


def _colour_bar(shaded: Shaded) -> str:
    if not shaded.colours:
        return ""
    gradient = f"background:linear-gradient(90deg,{','.join(shaded.colours)});flex:0 1 160px"
    return html.element(
        "div",
        html.element("span", shaded.title, classes="clip"),
        html.element("span", html.number(shaded.span[0], ",.4g"), classes="push"),
        html.element("div", classes="bar", style=gradient),
        html.number(shaded.span[1], ",.4g"),
        classes="line note",
    )
