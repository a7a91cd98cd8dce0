"""The shipped comparison of the networks with t-SNE, UMAP and MDS."""

import panel as pn

from jetlens import queries as q
from jetlens.plot import palette
from jetlens.plot.distances import layout_charts
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, plots

HEADER = (
    "Method",
    "Mean relative error",
    "\N{GREEK SMALL LETTER SIGMA}-distortion",
    "Recall of 10 nearest",
    "CPU seconds",
    "Places new jets",
)


def comparison(session: Session) -> pn.viewable.Viewable:
    found = q.shipped("embedding/comparison")
    rows = (
        [
            name,
            f"{row['mean_relative_error']:.1%}",
            f"{row['sigma_distortion']:.3f}",
            f"{row['recall']:.2f}",
            f"{row['seconds']:.3f}",
            "yes" if row["places_new_jets"] else "no",
        ]
        for name, row in found["methods"].items()
    )
    block = html.Html(label="comparison")
    block.show(
        html.element("b", "Other methods"),
        html.note(
            f"A shipped study of {found['draws']} draws of {found['rows']} simulated jets. "
            "t-SNE, UMAP and MDS get the exact EMD matrix, whose time counts, and their best overall scale. "
            "The networks never saw these jets."
        ),
        html.element("div", html.table(HEADER, rows), style="max-width:860px"),
    )
    layouts = {name: plots.Plot(name, height=190, sizing_mode="stretch_width") for name in found["layouts"]}

    def draw(state: State) -> None:
        charts = layout_charts(found, session.display.sample_colours, palette.theme(state.dark))
        for plot, chart in zip(layouts.values(), charts, strict=True):
            plot.show(chart)

    session.watch(draw, "dark")
    share = {"sizing_mode": "stretch_width", "styles": {"flex": "1 1 0", "min-width": "0"}}
    row = [
        pn.Column(html.Html(html.element("b", name)), plot.pane, **share) for name, plot in layouts.items()
    ]
    key = next(iter(layouts.values())).key
    return pn.Column(
        block,
        pn.Row(*row, sizing_mode="stretch_width", margin=(10, 0, 4, 0)),
        key,
        sizing_mode="stretch_width",
    )
