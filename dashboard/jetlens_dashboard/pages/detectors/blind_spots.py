"""The largest signal areas that no chosen detector covers. A click makes one the selection."""

from functools import partial

import numpy as np

from jetlens import queries as q
from jetlens.plot.comparison import SPOTS
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html, names

_WHOLE_CELLS = "An area is made of whole cells, so its jets can lie outside the region."


class BlindSpots:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block("blind-spots", margin=(8, 0, 0, 0), min_height=140)
        self.block.on("select", lambda place: self._select(int(place)))
        self._found: q.Uncovered | None = None
        find = partial(q.uncovered, limit=SPOTS)
        options.follow(session, [self.block], find, self._show, "detectors", "cells")

    def _show(self, resolved: q.ResolvedView, found: q.Uncovered) -> None:
        self._found = found
        jets = f"On {resolved.describe(resolved.measured)}. "
        if found.reason:
            self.block.show(options.title("Uncovered areas"), html.note(jets, found.reason))
            return
        summary = (
            f"{found.uncovered_cells:,} of {found.signal_cells:,} signal cells are "
            f"missed by {names.listed(self.session, resolved.detectors)}"
        )
        rows = [self._row(place, spot) for place, spot in enumerate(found.spots)]
        table = html.table(["", "Its signal jets are mostly", "Area", "Signal jets"], rows)
        self.block.show(
            options.title("Uncovered areas", options.aside(summary)),
            html.element("div", table, classes="spots"),
            html.note(jets, _WHOLE_CELLS * bool(resolved.measured.shapes)),
        )

    def _row(self, place: int, spot: q.BlindSpot) -> list[str]:
        shares = (
            names.sample(self.session, name) + html.element("small", f"{jets / spot.signal_jets:.0%}")
            for name, jets in list(spot.samples.items())[:2]
        )
        return [
            html.button(
                f"Select {place + 1}", "select", place, tooltip="Make it the selection, and explore it"
            ),
            html.join(shares, "\N{EN SPACE}"),
            html.element("span", f"{spot.share:.1%}", title=f"{len(spot.cells):,} cells"),
            f"{spot.signal_jets:,}",
        ]

    def tapped(self, x: float, y: float) -> None:
        if self._found is not None:
            (cell,) = self._found.grid.locate(np.array([[x, y]], float))
            for place, spot in enumerate(self._found.spots):
                if cell in spot.cells:
                    self._select(place)

    def _select(self, place: int) -> None:
        if self._found is not None and 0 <= place < len(self._found.spots):
            shapes = self._found.spots[place].shapes
            self.session.edit(lambda _: regions.with_blind_spot(self.session.resolved, shapes, place + 1))
