"""The shipped comparison of the networks with t-SNE, UMAP and MDS."""

import numpy as np
import panel as pn
from markupsafe import Markup

from jetlens.studies import stored
from jetlens_dashboard.pages.embedding.distortion import key, sample_colours
from jetlens_dashboard.session import Session
from jetlens_dashboard.widgets import drawings, html

HEADER = (
    "Method",
    "Mean relative error",
    "\N{GREEK SMALL LETTER SIGMA}-distortion",
    "Recall of 10 nearest",
    "CPU seconds",
    "Places new jets",
)


def comparison(session: Session) -> pn.viewable.Viewable:
    found = stored.shipped("embedding/comparison")
    colours = sample_colours(session, found["samples"])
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
    layouts = (
        html.element(
            "div",
            html.element("b", name),
            _scatter(np.array(points), found["samples"], colours),
            classes="layout",
        )
        for name, points in found["layouts"].items()
    )
    block = drawings.canvas("comparison")
    block.show(
        html.element("b", "Other methods"),
        html.note(
            f"A shipped study of {found['draws']} draws of {found['rows']} simulated jets. "
            "t-SNE, UMAP and MDS get the exact EMD matrix, whose time counts, and their best overall scale. "
            "The networks never saw these jets."
        ),
        html.element("div", html.table(HEADER, rows), style="max-width:860px"),
        html.element("div", *layouts, classes="layouts"),
        key(colours),
    )
    return block


def _scatter(points: np.ndarray, samples: list[str], colours: dict[str, str]) -> Markup:
    centred = points.T - (points.max(axis=1) + points.min(axis=1)) / 2
    reach = 1.05 * np.abs(centred).max()
    dots = (
        drawings.dots(centred[np.array(samples) == name], reach, colour) for name, colour in colours.items()
    )
    return drawings.frame(*dots, reach=reach)
