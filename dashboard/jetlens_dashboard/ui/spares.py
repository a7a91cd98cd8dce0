"""The plots of the next page that is opened, built while the server has nothing to do.

HoloViews needs longer for Explore's seven plots than the rest of the page does to open. A plot can show any
chart with its kind of axes, so it is built from the last visitor's, whose data is replaced before it is sent.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import holoviews as hv
from bokeh.document import Document

from jetlens.plot import elements
from jetlens.plot.chart import Chart
from jetlens.plot.live import LivePlot, Place


class Spare(NamedTuple):
    live: LivePlot
    rendered: Any  # HoloViews' plot, which holds the Bokeh figure


class Spares:
    def __init__(self) -> None:
        self._ready: list[Spare] = []
        self._is_wanted = threading.Event()
        self._building = threading.Lock()

    def take(self, place: Place, chart: Chart) -> Spare | None:
        """Whoever asks is building a page, and should not share the processor with more spares."""
        self._is_wanted.set()
        with elements.LOCK:
            for position, spare in enumerate(self._ready):
                if spare.live.place == place and spare.live.can_show(chart):
                    return self._ready.pop(position)
        return None

    def build(self, plots: Sequence[tuple[Place, Chart]]) -> None:
        """Keep one spare like each of these plots, and no others. It is slow, so call it on a thread."""
        with self._building:
            self._is_wanted.clear()
            with elements.LOCK:
                self._ready.clear()
            for place, chart in plots:
                with elements.LOCK:
                    if self._is_wanted.is_set():
                        return
                    live = LivePlot(chart, place)
                    rendered = hv.renderer("bokeh").get_plot(live.overlay, doc=Document())
                    live.take_over(rendered.state)
                    self._ready.append(Spare(live, rendered))


SPARES = Spares()
