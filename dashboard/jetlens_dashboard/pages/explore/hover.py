"""The card that shows the jet nearest to a mouse that rests on the map."""

import math
import uuid

from bokeh.events import MouseLeave, MouseMove
from bokeh.models import CustomJS, Plot

from jetlens import queries as q
from jetlens.plot import jets, maps
from jetlens.plot.titles import value_title
from jetlens_dashboard.pages.explore.map_tools import jet_at
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import drawings, html, names

REACH_PIXELS = 12
# `html.js` sends the point once the mouse rests, so that moving it costs the server nothing.
_REPORT = (
    """window.jetlensHover?.(target, cb_obj.event_name === "mousemove" ? `${cb_obj.x} ${cb_obj.y}` : "")"""
)


class Hover:
    def __init__(self, session: Session) -> None:
        self.session, self.pixel = session, 0.0
        self._name = uuid.uuid4().hex  # a notebook may hold several explorers
        self.block = drawings.canvas("hover", height=0, styles={"position": "relative"}, plot=self._name)
        self.block.on("hover", self._rested)

    def listen_to(self, figure: Plot) -> None:
        # Bokeh would import a module once for each of the first moves, and run them out of order.
        report = CustomJS(code=_REPORT, args={"target": self._name}, module=False)
        figure.js_on_event(MouseMove, report)
        figure.js_on_event(MouseLeave, report)

    def _rested(self, text: str) -> None:
        resolved, point = self.session.resolved, tuple(map(float, text.split()))
        self.session.aside(lambda: self._card(resolved, point) if point else "", self.block.show)

    def _card(self, resolved: q.ResolvedView, point: tuple[float, ...]) -> str:
        index = resolved.index
        row = jet_at(resolved, point, self.pixel)
        if row is None or math.dist(maps.place(resolved, row), point) > REACH_PIXELS * self.pixel:
            return ""
        columns: list[str] = [name for name in ("mass", "pt") if name in resolved.store.observables]
        columns += [index.score_column(resolved.detector)] if resolved.detector else []
        jet = index.to_pandas(["sample", *columns], [row]).iloc[0]
        facts = [
            html.element("div", f"{value_title(index, name)}: ", html.stored(jet[name])) for name in columns
        ]
        picture = ""
        if resolved.store.has_constituents:
            metric = q.metric_of(resolved.store, index.embedding)
            one, colour = metric.one(row), self.session.display.sample_colours[jet["sample"]]
            reach = max(q.reach_of(one), 0.4) if isinstance(metric, q.JetMetric) else 0
            picture = drawings.thumbnail(jets.thumbnail(resolved.store, one, reach, colour))
        title = html.element("b", names.sample(self.session, jet["sample"])) + f" row {row:,}"
        away_from_the_mouse = "card right" if point[0] < maps.window(resolved).x else "card"
        return html.element("div", picture, html.element("div", title, *facts), classes=away_from_the_mouse)
