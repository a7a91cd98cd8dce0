"""The mean Lund plane of the selection, and its ratio to that of the rest."""

import panel as pn

from jetlens import queries as q
from jetlens.plot.chart import Chart
from jetlens.plot.palette import theme
from jetlens.plot.planes import lund_charts
from jetlens.plot.titles import holds_images
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html, plots, waiting
from jetlens_dashboard.ui.tabs import Tab

NO_REST = "Select some jets to compare their plane with that of the rest."


def build(session: Session) -> pn.Row:
    own, ratio = (
        plots.Plot(name, prepare=plots.zoom_on_scroll, min_height=150) for name in ("lund", "lund-ratio")
    )
    headings = html.Html(label="lund"), html.Html(label="lund-ratio")
    styles = {"flex": "1 1 0", "min-width": "0", "min-height": "0"}
    halves = [
        pn.Column(heading, plot.pane, plot.key, sizing_mode="stretch_both", styles=styles)
        for heading, plot in zip(headings, (own, ratio), strict=True)
    ]

    def show(resolved: q.ResolvedView, charts: list[Chart]) -> None:
        headings[0].show(html.note(f"Of {resolved.describe()}"))
        own.show(charts[0])
        has_rest = len(charts) > 1
        headings[1].show(html.note(f"Over {resolved.describe_rest()}" if has_rest else NO_REST))
        ratio.pane.visible = ratio.key.visible = has_rest
        if has_rest:
            ratio.show(charts[2].but(note=f"{charts[1].note} {charts[2].note}"))

    def make(resolved: q.ResolvedView) -> list[Chart]:
        return lund_charts(resolved, theme(resolved.view.dark))

    waiting.follow(session, halves, make, show, "selection", "region", "dark")
    return pn.Row(
        *halves, sizing_mode="stretch_both", styles={"min-height": "0", "gap": "10px", "padding-top": "4px"}
    )


TAB = Tab(
    "lund",
    "Lund",
    55,
    build,
    "The mean primary Lund plane of the selection, against that of the rest",
    available=lambda atlas: atlas.has_constituents and not holds_images(atlas.store),
)
