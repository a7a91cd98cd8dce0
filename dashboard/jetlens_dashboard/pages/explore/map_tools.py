"""The two lines above the map: what a lasso or a tap will do, and the named regions."""

import math

import numpy as np

from jetlens import Poincare
from jetlens import queries as q
from jetlens.plot import maps, palette
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import MAX_CENTRE_RADIUS, State
from jetlens_dashboard.ui import html

MODES = {
    "replace": ("Replace", "The next lasso or box takes the place of the selected region"),
    "add": ("Add", "The next lasso or box is added to the selected region"),
    "subtract": ("Subtract", "The next lasso or box is cut out of the selected region"),
    "new": ("New region", "The next lasso or box starts another region, to compare with"),
}
TAP_PIXELS = 4


class MapTools:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.recentring = False
        self.block = block = html.Html(label="map-tools", min_height=56)
        block.on("mode", self._set_mode)
        block.on("recentre", self._toggle_recentring)
        block.on("fit", lambda _: session.update(window=None, centre=None))
        block.on("select", self._select)
        block.on("rename", lambda name: session.edit(lambda state: regions.renamed(state, name.strip())))
        block.on(
            "invert", lambda on: session.edit(lambda state: regions.edited(state, inverted=on == "True"))
        )
        block.on("delete", lambda _: session.edit(regions.without_selected))
        block.on("unbrush", self._unbrush)
        block.on("unkind", lambda _: session.update(kind=None))
        inputs = ("regions", "active", "selection", "embedding")
        session.watch(self._draw, *inputs, lambda _: (session.lasso_mode, self.recentring))

    def tapped(self, point: tuple[float, float], pixel: float) -> None:
        session, state = self.session, self.session.state
        disk = session.index.geometry
        if self.recentring and isinstance(disk, Poincare):
            centre = disk.recentre(point, -np.array(state.centre or (0, 0)))
            if math.hypot(*centre) > MAX_CENTRE_RADIUS:
                session.notify("Tap inside the disk to recentre it.")
                return
            self.recentring = False
            session.update(centre=centre.tolist(), window=None)
        else:
            session.edit(lambda _: _with_jet_at(session.resolved, point, pixel))

    def _set_mode(self, mode: str) -> None:
        self.session.lasso_mode = mode
        self.session.frames.request()

    def _toggle_recentring(self, _: str) -> None:
        self.recentring = not self.recentring
        self.session.frames.request()

    def _select(self, place: str) -> None:
        self.session.update(active=None if int(place) == self.session.state.active else place)

    def _unbrush(self, column: str) -> None:
        self.session.update(brushes=[brush for brush in self.session.state.brushes if brush.column != column])

    def _draw(self, state: State) -> None:
        modes = (
            html.button(title, "mode", mode, tooltip=tooltip, on=mode == self.session.lasso_mode)
            for mode, (title, tooltip) in MODES.items()
        )
        tools = [html.element("span", *modes, classes="group"), html.element("span", classes="push")]
        if isinstance(self.session.index.geometry, Poincare):
            tooltip = (
                "Then tap a point: the disk slides, keeping every distance, until that point is its middle"
            )
            tools.append(html.button("Recentre", "recentre", tooltip=tooltip, on=self.recentring))
        tools.append(html.button("Whole map", "fit", tooltip="Undo every zoom, move and recentring"))
        chips = [*self._kind(state), *self._regions(state), *map(self._brush, state.brushes)]
        hint = html.note(
            f"Draw a lasso on the map to see what kind of {self.session.display.noun} lie there."
        )
        self.block.show(
            html.element("div", *tools, classes="line"),
            html.element("div", *(chips or [hint]), classes="line chips"),
        )

    def _kind(self, state: State) -> list[str]:
        if state.kind is None:
            return []
        kinds = self.session.resolved.kinds
        scaled = "" if kinds.pt is None else f" at pT {kinds.pt:g} GeV"
        text = f"Kind: {kinds.table['label'][state.kind]}{scaled} \N{MULTIPLICATION SIGN}"
        return [html.button(text, "unkind", tooltip="Show every kind again", on=True)]

    def _regions(self, state: State) -> list[str]:
        chips: list[str] = []
        for place, region in enumerate(state.regions):
            swatch = html.swatch(palette.REGIONS[region.colour])
            if place != state.active:
                chips.append(
                    html.button(swatch + region.name, "select", place, tooltip="Select this region", on=False)
                )
                continue
            parts = (
                html.button(swatch, "select", place, tooltip="Keep this region, but select nothing", on=True),
                html.field(
                    region.name, "rename", tooltip="The region's name; type to change it", width="7em"
                ),
                html.button(
                    "Invert",
                    "invert",
                    not region.inverted,
                    tooltip="Select all that lies outside",
                    on=region.inverted,
                ),
                html.button("Delete", "delete", tooltip="Delete this region"),
            )
            chips.append(html.element("span", *parts, classes="group"))
        return chips

    def _brush(self, brush: q.Brush) -> str:
        low = "" if brush.low is None else f"{q.exact(brush.low)} \N{LESS-THAN OR EQUAL TO} "
        high = "" if brush.high is None else f" < {q.exact(brush.high)}"
        text = f"{low}{self.session.display.title(brush.column)}{high} \N{MULTIPLICATION SIGN}"
        return html.button(text, "unbrush", brush.column, tooltip="Remove this filter", on=True)


def jet_at(resolved: q.ResolvedView, point: tuple[float, ...], pixel: float) -> int | None:
    """The jet that the mouse means, whether it rests or taps.

    Jets in colour are drawn over the grey ones, so one within reach comes before a nearer grey one.
    """
    state, index = resolved.view, resolved.index
    row = q.nearest(index, point, maps.coloured(state), state.centre)
    if row is None or math.dist(maps.place(resolved, row), point) > TAP_PIXELS * pixel:
        return q.nearest(index, point, state.scope, state.centre)
    return row


def _with_jet_at(resolved: q.ResolvedView, point: tuple[float, float], pixel: float) -> State:
    row = jet_at(resolved, point, pixel)
    return resolved.view if row is None else resolved.view.but(row=row, panel="jet")
