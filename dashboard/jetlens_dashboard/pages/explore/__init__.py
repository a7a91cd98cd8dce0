"""The map beside the curves and the panels that describe its selection."""

import panel as pn

from jetlens_dashboard.pages.explore import panels
from jetlens_dashboard.pages.explore.curves import Curves
from jetlens_dashboard.pages.explore.map import Map
from jetlens_dashboard.pages.explore.questions import questions
from jetlens_dashboard.pages.explore.summary import overlay_key, selection_summary
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html
from jetlens_dashboard.ui.tabs import Tab, Tabs


def build(session: Session) -> pn.Column:
    the_map, curves, tabs = Map(session), Curves(session), Tabs(session, "panel", panels, classes="panels")
    # Blocks fill a moment after the map is first measured, so each has its usual height from the start.
    below = html.together(
        the_map.legend, overlay_key(session), selection_summary(session), layout="", min_height=108
    )
    left = [the_map.tools.block, the_map.hover.block, the_map.plot.shown, below]
    right = [curves.layout, curves.numbers, tabs.menu, tabs.body]
    both = pn.Row(
        pn.Column(*left, sizing_mode="stretch_both", styles={"flex": "1 1 0", "min-width": "240px"}),
        pn.Column(
            *right, sizing_mode="stretch_both", styles={"flex": "1 1 0", "min-width": "min(530px, 60%)"}
        ),
        sizing_mode="stretch_both",
        styles={"gap": "16px", "min-height": "0"},
    )
    styles = {"padding": "8px 14px 2px", "gap": "6px", "min-height": "0"}
    return pn.Column(questions(session), both, sizing_mode="stretch_both", styles=styles)


TAB = Tab("explore", "Explore", 10, build, "Select jets on the map and see what they are")
