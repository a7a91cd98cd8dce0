"""The table and the four plots of one measurement of distortion."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from statistics import fmean
from typing import Any

import panel as pn
from markupsafe import Markup

from jetlens.plot import distances, palette
from jetlens.plot.chart import short_names
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import controls, html, plots

HEIGHT = 250
_COLUMNS = {
    "Mean relative error": "The mean of |embedded distance - true| / true over pairs",
    "Floor": "The error left when these very points are placed freely: the best that two dimensions allow",
    "Over floor": "The error divided by the floor",
    "Mean ratio": "The mean of embedded distance / true; 1 is ideal",
    "\N{GREEK SMALL LETTER SIGMA}-distortion": "The variance of that ratio, scaled to mean 1; 0 is ideal",
}


@dataclass(frozen=True)
class Measured:
    metric: str
    rows: int
    draws: int
    maps: dict[str, dict[str, Any]]
    classes: dict[str, Any]
    note: str = ""


def table(measured: Measured) -> Markup:
    if measured.rows < 2:
        return html.note(
            "Distortion needs a selection of two or more. Draw a larger lasso on the Explore page."
        )
    no_floor = "The floor is found only in two dimensions"
    # Only a study finds floors.
    has_floor = any("floor" in found for found in measured.maps.values())
    shown = [has_floor or "floor" not in title.lower() for title in ("", *_COLUMNS)]

    def line(name: str, found: dict[str, Any]) -> list[str]:
        return [
            html.swatch(distances.map_colours(measured.maps)[name]) + name,
            html.number(found["mean_relative_error"], ".1%", "No two of them differ"),
            html.number(found.get("floor"), ".1%", no_floor),
            html.number(fmean(found["over_floor"]) if "floor" in found else None, ".2f", no_floor),
            html.number(found["mean_ratio"], ".3f", "No two of them differ"),
            html.number(found["sigma_distortion"], ".3f", "No two of them differ"),
        ]

    draws = f", {measured.draws} draws" * (measured.draws > 1)
    header = [html.element("span", title, title=tooltip) for title, tooltip in _COLUMNS.items()]
    measures = html.table(
        list(compress([f"All pairs of {measured.rows:,}{draws}", *header], shown)),
        (list(compress(line(*each), shown)) for each in measured.maps.items()),
    )
    return measures + html.note(measured.note)


class Plots:
    def __init__(self, session: Session, choose: Callable[..., object]) -> None:
        self.session = session
        self.plots = [
            plots.Plot(name, height=HEIGHT, sizing_mode="stretch_width")
            for name in ("ratios", "trend", "plane", "between")
        ]
        self.model_menu, self.class_menu = (
            html.Html(label=label, height=24) for label in ("plane", "between")
        )
        self.model_menu.on("model", lambda name: choose(model=name))
        self.class_menu.on("sample", lambda name: choose(sample=name))
        titles = (
            html.Html(_title(text), height=24)
            for text in ("Ratio to the true distance", "Ratio by distance: mean, spread")
        )
        columns = zip(
            (*titles, self.model_menu, self.class_menu),
            self.plots,
            strict=True,
        )
        share = {"flex": "1 1 0", "min-width": "0"}
        row = [
            pn.Column(
                title,
                plot.pane,
                *[plot.key] * (plot in self.plots[2:]),
                sizing_mode="stretch_width",
                styles=share,
            )
            for title, plot in columns
        ]
        self.layout = pn.Row(*row, sizing_mode="stretch_width", styles={"gap": "8px"})

    def fade(self, stale: bool) -> None:
        """While other jets are being measured, the plots on screen are not theirs."""
        self.layout.styles = self.layout.styles | {"opacity": "0.25" if stale else "1"}

    def show(self, measured: Measured, model: str, sample: str | None) -> None:
        maps, metric, theme = measured.maps, measured.metric, palette.theme(self.session.state.dark)
        colours = distances.sample_colours(measured.classes["counts"], self.session.display.sample_colours)
        model = model if model in maps else next(iter(maps))
        sample = sample if sample and sample in colours else next(iter(colours), "")
        charts = (
            distances.ratio_chart(maps, metric, theme),
            distances.trend_chart(maps, metric, theme),
            distances.plane_chart(maps, model, metric, theme),
            distances.between_chart(measured.classes, sample, metric, colours, theme),
        )
        for plot, chart in zip(self.plots, charts, strict=True):
            plot.show(chart)
        self.model_menu.show(_title("Pairs on", _menu("model", maps, model, "Which embedding")))
        tooltip = "The sample that distances are taken to"
        self.class_menu.show(_title("Each sample to", _menu("sample", colours, sample, tooltip)))


def _title(text: str, menu: str = "") -> Markup:
    return html.element("div", html.element("b", text), menu, classes="line", style="height:24px")


def _menu(action: str, names: Iterable[str], chosen: str, tooltip: str) -> Markup:
    return controls.dropdown(action, short_names(tuple(names)), chosen, tooltip=tooltip)
