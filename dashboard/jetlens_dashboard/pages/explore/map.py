"""The map: its frame, its layers and what the mouse does on it."""

from typing import Any

import numpy as np
from bokeh.events import MouseWheel, RangesUpdate, SelectionGeometry, Tap
from bokeh.models import CustomAction, CustomJS, PanTool, Plot, WheelZoomTool

from jetlens import queries as q
from jetlens.plot import landmarks, maps, palette
from jetlens.plot.chart import Image, Mark, colour_bar
from jetlens_dashboard.pages.explore.hover import Hover
from jetlens_dashboard.pages.explore.map_tools import MapTools
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.session.state import State, Window
from jetlens_dashboard.ui import html, plots

# Bokeh itself reports a zoom only after it has painted twice.
_REPORT_ZOOM = "Bokeh.index.find_one(cb_obj.origin).trigger_ranges_update_event?.()"
_NO_PIXELS: list[Mark] = [Image(np.zeros((2, 2), np.uint32), (0, 1, 0, 1))]


class Map:
    """It shows what `atlas.plot.map` returns, but makes each layer again only when that has changed."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.tools, self.hover = MapTools(session), Hover(session)
        self.legend = html.Html(label="legend")
        self.plot = plots.Plot("map", prepare=self._prepare, is_in_charge=True, spare_lines=2, min_height=260)
        self.size = (500, 600)
        self._is_measured = not session.frames.served  # until then, shading the jets would be in vain
        self._viewport: tuple[object, q.Viewport] | None = None
        self._shown: tuple[Window, tuple[int, int]] | None = None
        self._reported: tuple[float, ...] = ()
        self._marks: dict[str, list[Mark]] = {name: [] for name in maps.LAYERS} | {"jets": _NO_PIXELS}
        self._changes, self._drawn_changes = 0, -1

        frame, cut = self.viewport, ("detector", "cut", "cells", "flat")
        self._follow("disk", "centre")
        self._follow(
            "jets", frame, "colour_by", q.ColourOptions, maps.coloured, "flat", lambda _: self._is_measured
        )
        session.watch(self._find_images, frame, maps.coloured, "layers", "embedding", "dark", "flat")
        self._follow("cells", "layers", "scope", "centre", *cut)
        self._follow("contours", "layers", "scope", "centre", "flat")
        self._follow("regions", "regions", "active", "centre", first=True)
        self._follow("names", frame, "layers", "scope", "kind", "flat")
        self._follow("tapped jet", "row", "centre", first=True)
        for first in (True, False):
            session.watch(self._draw, lambda _: self._changes, first=first)
        session.watch(self._draw_frame, frame)

    def _follow(self, layer: str, *inputs: Input, first: bool = False) -> None:
        """Make a layer again when the map, the theme or one of `inputs` changes."""

        def make(resolved: q.ResolvedView) -> list[Mark]:
            if layer == "jets" and not self._is_measured:
                return _NO_PIXELS
            return maps.LAYERS[layer](
                resolved, self.viewport(resolved.view), palette.theme(resolved.view.dark)
            )

        def draw(_: State) -> None:
            self._keep(layer, make(self.session.resolved))

        self.session.watch(draw, "embedding", "dark", *inputs, ahead=None if first else make, first=first)

    def _keep(self, layer: str, marks: list[Mark]) -> None:
        self._marks[layer] = marks
        self._changes += 1

    def _find_images(self, state: State) -> None:
        """They are read from the constituents, so they follow the rest."""
        resolved, frame, theme = self.session.resolved, self.viewport(state), palette.theme(state.dark)
        self._keep_images([])
        if "images" in state.layers or self.session.computing(self._keep_images):
            self.session.compute(lambda: landmarks.mean_jets(resolved, frame, theme), self._keep_images)

    def _keep_images(self, marks: list[Mark]) -> None:
        self._keep("mean jets", marks)

    def _draw(self, state: State) -> None:
        if self._changes == self._drawn_changes:
            return
        self._drawn_changes = self._changes
        marks = [mark for layer in self._marks.values() for mark in layer]
        frame = maps.map_frame(self.session.resolved, self.viewport(state), palette.theme(state.dark))
        self.plot.show(frame.but(marks=marks))
        self.legend.show(plots.scale_bar(colour_bar(marks)))

    def _prepare(self, figure: Plot) -> None:
        lasso, box = plots.selecting_tools()
        zoom = WheelZoomTool(zoom_on_axis=False, description="Scroll to zoom", speed=1 / 400)
        enlarge = plots.tool_of(figure, CustomAction)
        figure.tools = [lasso, box, PanTool(description="Drag to move the map"), zoom, enlarge]
        figure.toolbar.update(active_drag=lasso, active_scroll=zoom)
        figure.update(toolbar_location="right", toolbar_inner=False, min_border=8, min_border_left=52)
        figure.lod_timeout = 5  # how long after a drag Bokeh reports it
        figure.js_on_event(MouseWheel, CustomJS(code=_REPORT_ZOOM, module=False))
        figure.axis.ticker.desired_num_ticks = 5
        figure.on_event(SelectionGeometry, self._drawn)
        figure.on_event(Tap, self._tapped)
        figure.on_event(RangesUpdate, self._moved)
        figure.on_change("inner_width", self._resized)
        figure.on_change("inner_height", self._resized)
        self.hover.listen_to(figure)
        _set_limits(figure, self.viewport(self.session.state))

    def window(self, state: State) -> Window:
        return maps.window(q.ResolvedView(self.session.atlas.store, state))

    def viewport(self, state: State) -> q.Viewport:
        """Every layer asks for it in every frame, so the last one is kept."""
        key, last = (state.embedding, state.window, state.centre, self.size), self._viewport
        if last is None or last[0] != key:
            resolved = q.ResolvedView(self.session.atlas.store, state)
            last = self._viewport = (key, maps.viewport(resolved, self.size))
        return last[1]

    def _draw_frame(self, state: State) -> None:
        """A zoom made in the browser is not sent back, where it would undo the zoom made since."""
        self.hover.pixel = maps.pixel_size(self.viewport(state))
        if self._shown != (self.window(state), self.size):
            self._shown, self._reported = (self.window(state), self.size), ()
            if self.plot.figure is not None:
                _set_limits(self.plot.figure, self.viewport(state))

    def _resized(self, attr: str, old: Any, new: Any) -> None:
        if new > 20:  # a hidden plot has no size
            self.size = (new, self.size[1]) if attr == "inner_width" else (self.size[0], new)
            self._is_measured = True
            self.session.frames.request()

    def _moved(self, event: RangesUpdate) -> None:
        limits = (event.x0, event.x1, event.y0, event.y1)
        if limits == self._reported:
            return
        self._reported = limits

        def moved(state: State) -> State:
            window = maps.window_of(*limits)
            self._shown = (window, self.size)
            return state.but(window=window)

        self.session.edit(moved)

    def _drawn(self, event: SelectionGeometry) -> None:
        pixel = maps.pixel_size(self.viewport(self.session.state))
        vertices = plots.drawn_vertices(event, (pixel, pixel))
        if len(vertices):
            self.session.lasso(lambda state: q.Shape.drawn(state.embedding, vertices, centre=state.centre))

    def _tapped(self, event: Tap) -> None:
        view = self.viewport(self.session.state)
        if view.x0 <= event.x <= view.x1 and view.y0 <= event.y <= view.y1:
            self.tools.tapped((event.x, event.y), pixel=maps.pixel_size(view))


def _set_limits(figure: Plot, frame: q.Viewport) -> None:
    figure.x_range.update(start=frame.x0, end=frame.x1)
    figure.y_range.update(start=frame.y0, end=frame.y1)
