"""Driving the dashboard in this process, with no server."""

import html
import re

import numpy as np
from bokeh.events import SelectionGeometry, Tap
from panel.pane import HoloViews

from jetlens_dashboard.app import page_for
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import initial
from jetlens_dashboard.ui.html import Html


def open_session(atlas, **fields):
    """The whole app with no server. Every change is drawn at once, and errors are raised."""
    display = AtlasDisplay(atlas, atlas.name)
    session = Session(display, initial(display).but(**fields))
    session.page = page_for(session)
    return session


def blocks(session):
    return [part for each in session.page.select(Html) for part in each.parts or [each]]


def block(session, label):
    return next(each for each in blocks(session) if f"jl-{label}" in each.css_classes)


def shown(session, label):
    """The text of `Html(label=label)`."""
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", block(session, label).markup)).split())


def press(session, label, action, value=""):
    """What the browser sends when a button or field of `Html(label=label)` is used."""
    assert f'data-action="{action}"' in block(session, label).markup
    block(session, label)._handle_msg({"action": action, "value": value})


def figures(session, name):
    """The Bokeh figures of this name. Each is rendered when it is first asked for, as that takes a while."""
    found = []
    for pane in session.page.select(HoloViews):
        if pane.object is not None and pane.name == name:
            if not pane._plots:
                pane.get_root()
            found += [plot.state for plot, _ in pane._plots.values()]
    return found


def drag(session, low, high, pixels=50):
    """What the browser sends for a drag across the first histogram."""
    plot = figures(session, "histogram")[0]
    box = {"type": "rect", "x0": low, "x1": high, "sx0": 100, "sx1": 100 + pixels}
    plot._trigger_event(SelectionGeometry(plot, box, final=True))


def draw(session, points):
    """What the browser sends for a lasso through these points of the map, or for a tap on one."""
    (plot,) = figures(session, "map")
    x, y = np.transpose(points).tolist()
    if len(points) == 1:
        plot._trigger_event(Tap(plot, sx=200, sy=200, x=x[0], y=y[0]))
    else:
        plot._trigger_event(SelectionGeometry(plot, {"type": "poly", "x": x, "y": y}, final=True))
