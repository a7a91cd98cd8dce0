"""The map: its frame, its pixels and what the mouse does on it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.events import RangesUpdate, SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, LassoSelectTool, PanTool, WheelZoomTool
from bokeh.plotting import figure

from jetlens import queries as q
from jetlens.plot import landmarks, maps, palette, screen
from jetlens.plot.chart import Mark, colour_bar
from jetlens.plot.titles import map_axes
from jetlens_dashboard.pages.explore import layers
from jetlens_dashboard.pages.explore.hover import Hover
from jetlens_dashboard.pages.explore.map_tools import MapTools
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.session.state import State, Window
from jetlens_dashboard.ui import html, plots

MAX_LASSO_VERTICES = 400


class Map:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.tools = MapTools(session)
        self.legend = html.Html(label="legend")
        self.size = (500, 600)
        self._is_measured = not session.frames.served  # until then, drawing the jets would be in vain
        self._viewport: tuple[object, q.Viewport] | None = None
        self._shown: tuple[Window, tuple[int, int]] | None = None

        lasso = LassoSelectTool(renderers=[], continuous=False, description="Lasso: draw round a region")
        box = BoxSelectTool(renderers=[], description="Box: drag out a region")
        zoom = WheelZoomTool(zoom_on_axis=False, description="Scroll to zoom", speed=1 / 400)
        self.plot = plot = figure(
            x_range=(0, 1),
            y_range=(0, 1),
            sizing_mode="stretch_both",
            min_border=8,
            tools=[lasso, box, PanTool(description="Drag to move the map"), zoom],
            active_drag=lasso,
            active_scroll=zoom,
            toolbar_location="right",
            min_border_left=52,
            min_height=260,
            lod_threshold=None,
            lod_timeout=5,  # how long after a zoom Bokeh reports it
            name="map",
        )
        plot.toolbar.styles = {"background": "none"}
        plot.stylesheets = [".bk-Canvas { --outline-style: none; }"]
        plot.title.visible = plot.grid.visible = False
        plot.axis.ticker.desired_num_ticks = 5
        self.hover = Hover(session, plot)
        plot.on_event(SelectionGeometry, self._drawn)
        plot.on_event(Tap, self._tapped)
        plot.on_event(RangesUpdate, self._moved)
        plot.on_change("inner_width", self._resized)
        plot.on_change("inner_height", self._resized)

        session.watch(lambda state: screen.dress(plot, palette.theme(state.dark)), "dark")
        session.watch(self._draw_axes, "embedding")
        session.watch(self._draw_frame, self.viewport)
        self._add(maps.disk_grid, ["lines"], "centre")
        self._add(self._jets, ["pixels"], self.viewport, "colour_by", maps.coloured, "flat")
        self._images = layers.Layer(plot, "pixels")
        session.watch(self._find_images, self.viewport, maps.coloured, "layers", "embedding", "dark", "flat")
        self._add(
            lambda resolved, theme: [*maps.covered_cells(resolved, theme), *maps.contours(resolved)],
            ["lines"],
            *("layers", "detector", "cut", "scope", "cells", "centre", "flat"),
        )
        self._add(maps.regions, ["lines"], "regions", "active", "centre", first=True)
        self._add(
            lambda resolved, theme: maps.names(resolved, self.viewport(resolved.view), theme),
            ["lines", "dots", "labels"],
            *(self.viewport, "layers", "scope", "kind", "flat"),
        )
        self._add(maps.tapped_jet, ["dots"], "row", "centre", first=True)
        session.watch(
            self._draw_legend, self.viewport, "colour_by", maps.coloured, "flat", "dark", "embedding"
        )

    def _add(
        self,
        marks: Callable[[q.ResolvedView, palette.Theme], list[Mark]],
        kinds: list[str],
        *inputs: Input,
        first: bool = False,
    ) -> None:
        """Put a layer on top, which is drawn again when the map, the theme or one of `inputs` changes."""
        session, layer = self.session, layers.Layer(self.plot, *kinds)

        def make(resolved: q.ResolvedView) -> list[Mark]:
            return marks(resolved, palette.theme(resolved.view.dark)) if self._is_measured else []

        inputs = ("embedding", "dark", lambda _: self._is_measured, *inputs)
        session.watch(lambda _: layer.show(make(session.resolved)), *inputs, ahead=make, first=first)

    def _jets(self, resolved: q.ResolvedView, theme: palette.Theme) -> list[Mark]:
        return maps.jets(resolved, self.viewport(resolved.view), theme)

    def _draw_legend(self, state: State) -> None:
        marks = (
            []
            if state.colour_by == "sample"
            else self._jets(self.session.resolved, palette.theme(state.dark))
        )
        self.legend.show(plots.scale_bar(colour_bar(marks)))

    def _find_images(self, state: State) -> None:
        """They are read from the constituents, so they follow the rest."""
        resolved, frame, theme = self.session.resolved, self.viewport(state), palette.theme(state.dark)
        self._images.show([])
        if "images" in state.layers or self.session.computing(self._images.show):
            self.session.compute(lambda: landmarks.mean_jets(resolved, frame, theme), self._images.show)

    def window(self, state: State) -> Window:
        return maps.window(q.ResolvedView(self.session.atlas.store, state))

    def viewport(self, state: State) -> q.Viewport:
        """Every layer asks for it in every frame, so the last one is kept."""
        key, last = (state.embedding, state.window, state.centre, self.size), self._viewport
        if last is None or last[0] != key:
            last = self._viewport = (
                key,
                maps.viewport(q.ResolvedView(self.session.atlas.store, state), self.size),
            )
        return last[1]

    def _draw_axes(self, state: State) -> None:
        index = self.session.index
        self.plot.xaxis.axis_label, self.plot.yaxis.axis_label = map(screen.plain, map_axes(index))

    def _draw_frame(self, state: State) -> None:
        """A zoom made in the browser is not sent back, where it would undo the zoom made since."""
        self.hover.pixel = maps.pixel_size(self.viewport(state))
        if self._shown != (self.window(state), self.size):
            self._shown = (self.window(state), self.size)
            view = self.viewport(state)
            self.plot.x_range.update(start=view.x0, end=view.x1)
            self.plot.y_range.update(start=view.y0, end=view.y1)

    def _resized(self, attr: str, old: Any, new: Any) -> None:
        if new > 20:  # a hidden plot has no size
            self.size = (new, self.size[1]) if attr == "inner_width" else (self.size[0], new)
            self._is_measured = True
            self.session.frames.request()

    def _moved(self, event: RangesUpdate) -> None:
        def moved(state: State) -> State:
            window = maps.window_of(event.x0, event.x1, event.y0, event.y1)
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
            self.tools.drawn(vertices.round(1 - math.floor(math.log10(maps.pixel_size(view)))))

    def _tapped(self, event: Tap) -> None:
        view = self.viewport(self.session.state)
        if view.x0 <= event.x <= view.x1 and view.y0 <= event.y <= view.y1:
            self.tools.tapped((event.x, event.y), pixel=maps.pixel_size(view))
