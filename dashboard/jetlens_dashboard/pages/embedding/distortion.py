"""The table and the four plots of one measurement of distortion."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress, cycle
from statistics import fmean
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, DataRange1d, LogColorMapper, Range1d, Slope, Span
from markupsafe import Markup

from jetlens.embedding.profile import RATIO_EDGES, density, edges
from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.views.shading import DENSITY
from jetlens_dashboard.widgets import controls, html, plots

MAP_COLOURS = ("#0072b2", "#d55e00", "#8d8d8d", "#cc79a7", "#009e73", "#e69f00")
HEIGHT = 250
_GUIDE = {"line_color": palette.GREY, "line_dash": "dashed"}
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

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.maps, cycle(MAP_COLOURS)))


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
            html.swatch(measured.colours[name]) + name,
            html.number(found["mean_relative_error"], ".1%", "No two of them differ"),
            html.number(found.get("floor"), ".1%", no_floor),
            html.number(fmean(found["over_floor"]) if "floor" in found else None, ".2f", no_floor),
            html.number(found["mean_ratio"], ".3f", "No two of them differ"),
            html.number(found["sigma_distortion"], ".3f", "No two of them differ"),
        ]

    draws = f", {measured.draws} draws" * (measured.draws > 1)
    header = [html.element("span", title, title=tooltip) for title, tooltip in _COLUMNS.items()]
    return html.table(
        list(compress([f"All pairs of {measured.rows:,}{draws}", *header], shown)),
        (list(compress(line(*each), shown)) for each in measured.maps.items()),
    )


class Plots:
    def __init__(self, session: Session, choose: Callable[..., object]) -> None:
        self.session = session
        size: dict[str, Any] = {"height": HEIGHT, "sizing_mode": "stretch_width"}

        def from_zero() -> DataRange1d:
            return DataRange1d(start=0)

        self.ratios = plots.figure(
            session, y="Density of pairs", x_range=(0, 2), y_range=from_zero(), name="ratios", **size
        )
        self.ratios.add_layout(Span(location=1, dimension="height", **_GUIDE))
        self.ratio_lines = plots.Lines(self.ratios, line_width=1.6)

        self.distance = Range1d(0, 1)
        self.trend = plots.figure(session, x_range=self.distance, y_range=(0, 2), name="trend", **size)
        self.trend.add_layout(Span(location=1, dimension="width", **_GUIDE))
        self.bands = ColumnDataSource({"x": [], "y": [], "colour": []})
        self.trend.patches("x", "y", source=self.bands, fill_color="colour", fill_alpha=0.15, line_color=None)
        self.trend_lines = plots.Lines(self.trend, line_width=1.6)

        self.plane = plots.figure(
            session, y="Embedded distance", x_range=self.distance, y_range=Range1d(0, 1), name="plane", **size
        )
        self.image = ColumnDataSource({"image": [], "side": []})
        mapper = LogColorMapper(palette=DENSITY[False], low=1, nan_color="#00000000")
        self.plane.image("image", x=0, y=0, dw="side", dh="side", source=self.image, color_mapper=mapper)
        self.plane.add_layout(Slope(gradient=1, y_intercept=0, **_GUIDE))
        session.watch(lambda state: mapper.update(palette=DENSITY[state.dark]), "dark")

        self.between = plots.figure(
            session, y="Density of pairs", x_range=Range1d(0, 1), y_range=from_zero(), name="between", **size
        )
        self.class_lines = plots.Lines(self.between, line_width=1.4)

        self.model_menu, self.class_menu = (
            html.Html(label=label, height=24) for label in ("plane", "between")
        )
        self.model_menu.on("model", lambda name: choose(model=name))
        self.class_menu.on("sample", lambda name: choose(sample=name))
        self.class_key = html.Html(label="between-key")
        titles = (
            html.Html(_title(text), height=24)
            for text in ("Ratio to the true distance", "Ratio by distance: mean, spread")
        )
        columns = zip(
            (*titles, self.model_menu, self.class_menu),
            (self.ratios, self.trend, self.plane, self.between),
            strict=True,
        )
        share = {"flex": "1 1 0", "min-width": "0"}
        row = [pn.Column(title, plot, sizing_mode="stretch_width", styles=share) for title, plot in columns]
        self.layout = pn.Column(
            pn.Row(*row, sizing_mode="stretch_width", styles={"gap": "8px"}),
            self.class_key,
            sizing_mode="stretch_width",
        )

    def show(self, measured: Measured, model: str, sample: str | None) -> None:
        metric, colours = measured.metric, measured.colours
        self.ratios.xaxis.axis_label = self.trend.yaxis.axis_label = plots.plain(
            f"Embedded distance / {metric}"
        )
        for plot in (self.trend, self.plane, self.between):
            plot.xaxis.axis_label = plots.plain(metric)
        self.ratio_lines.show(
            [
                (_steps(found["ratio_counts"], RATIO_EDGES[-1]), colours[name])
                for name, found in measured.maps.items()
            ]
        )
        self._show_trends({colours[name]: found["by_distance"] for name, found in measured.maps.items()})

        model = model if model in measured.maps else next(iter(measured.maps))
        counts, reach = (
            np.array(measured.maps[model]["plane_counts"], np.float32),
            measured.maps[model]["reach"],
        )
        self.image.data = {"image": [np.where(counts > 0, counts, np.nan)], "side": [reach]}
        self.distance.end = reach
        self.plane.y_range.update(end=reach)
        self.model_menu.show(
            _title("Pairs (log), on", _menu("model", measured.maps, model, "Which embedding"))
        )
        self._show_classes(measured, sample)

    def _show_trends(self, trends: Mapping[str, dict[str, list[float]]]) -> None:
        lines, bands = [], []
        for colour, by in trends.items():
            x, mean, spread = (np.array(by[key], float) for key in ("distance", "mean", "spread"))
            lines.append((np.column_stack([x, mean]), colour))
            bands.append((np.append(x, x[::-1]), np.append(mean - spread, (mean + spread)[::-1])))
        self.trend_lines.show(lines)
        self.bands.data = {"x": [x for x, _ in bands], "y": [y for _, y in bands], "colour": list(trends)}

    def _show_classes(self, measured: Measured, sample: str | None) -> None:
        counts, reach = measured.classes["counts"], measured.classes["reach"]
        colours = sample_colours(self.session, counts)
        sample = sample if sample and sample in counts else next(iter(colours), "")
        to_others = counts.get(sample, {})
        self.class_lines.show([(_steps(values, reach), colours[name]) for name, values in to_others.items()])
        self.between.x_range.update(end=reach)
        self.class_menu.show(
            _title(
                "Each sample to", _menu("sample", colours, sample, "The sample that distances are taken to")
            )
        )
        self.class_key.show(key(colours))


def sample_colours(session: Session, samples: Iterable[str]) -> dict[str, str]:
    """The atlas's own colours where it has these samples, and otherwise those that their atlas would have."""
    own, names = session.display.sample_colours, list(dict.fromkeys(samples))
    if own.keys() >= set(names):
        return {name: colour for name, colour in own.items() if name in names}
    return palette.sample_colours(names, [name for name in names if name in ("QCD", "1p")])


def key(colours: Mapping[str, str]) -> Markup:
    entries = (html.element("span", html.swatch(colour), name) for name, colour in colours.items())
    return html.element("div", *entries, classes="wrap note", style="gap:0 10px;justify-content:flex-end")


def _title(text: str, menu: str = "") -> Markup:
    return html.element("div", html.element("b", text), menu, classes="line", style="height:24px")


def _menu(action: str, names: Iterable[str], chosen: str, tooltip: str) -> Markup:
    return controls.dropdown(action, {name: name[:24] for name in names}, chosen, tooltip=tooltip)


def _steps(counts: list[int], top: float) -> np.ndarray:
    return plots.steps(edges(counts, top), density(counts, top))
