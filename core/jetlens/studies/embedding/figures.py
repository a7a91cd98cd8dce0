"""Figures of the embedding studies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jetlens.atlas import Atlas
from jetlens.embedding.profile import density
from jetlens.measures.arguments import resolve_view
from jetlens.plot import distances, maps, palette
from jetlens.plot.chart import Chart, Curve, steps
from jetlens.plot.palette import LIGHT
from jetlens.studies.stored import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPLITTING_BINS = 40


def distortion(result: Result) -> "Figure":
    """Figs. 18 to 20, with a row for each set of classes."""
    metric, charts = result["metric"], []
    for title, found in result["sets"].items():
        profiles = found["maps"]
        charts += [
            distances.ratio_chart(profiles, metric).but(title=title),
            distances.trend_chart(profiles, metric).but(legend=None),
            *(distances.plane_chart(profiles, name, metric) for name in profiles),
        ]
    return _figure(charts, len(charts) // len(result["sets"]))


def classes(result: Result) -> "Figure":
    """Figs. 4, 6, 8 and 11, with a panel for each class."""
    colours = distances.sample_colours(result["classes"]["counts"])
    charts = [distances.between_chart(result["classes"], name, result["metric"], colours) for name in colours]
    return _figure(_one_legend(charts, 4), 4)


def layouts(result: Result) -> "Figure":
    """Fig. 21."""
    columns = -(-len(result["layouts"]) // 2)
    return _figure(_one_legend(distances.layout_charts(result), columns), columns)


def digit_map(atlas: Atlas) -> "Figure":
    """Fig. 5."""
    return _figure([maps.map_chart(resolve_view(atlas.store))], 1)


def toy_map(atlas: Atlas) -> "Figure":
    """Figs. 7, 9 and 10, then the hard and soft splittings of Figs. 2 and 3."""
    by_class = resolve_view(atlas.store, layers=())
    by_angle = resolve_view(atlas.store, layers=(), colour_by="column:theta_branch")
    charts = [maps.map_chart(each, (400, 400)) for each in (by_class, by_angle)]
    pronged = atlas.to_pandas().query("sample != '1p'")
    for hard, soft, top, title in (
        ("z_g", "z_soft", 0.5, "pT share of the softer daughter"),
        ("theta_branch", "theta_soft", np.pi / 2, "Splitting angle in the rest frame [rad]"),
    ):
        bins, curves = np.linspace(0, top, _SPLITTING_BINS + 1), []
        for label, column, colour in (
            ("first hard", hard, LIGHT.accent),
            ("first soft", soft, palette.OTHER),
        ):
            counts = np.histogram(pronged[column].clip(0, top), bins)[0].tolist()
            curves.append(Curve(steps(bins, density(counts, top)), colour, label))
        highest = max(curve.points[:, 1].max() for curve in curves) or 1
        charts.append(Chart(curves, title, "Density", (0, top), (0, 1.1 * highest), size=(400, 300)))
    return _figure(charts, 2)


def _one_legend(charts: Sequence[Chart], columns: int) -> list[Chart]:
    """Keep only the legend beside the first row."""
    last = min(columns, len(charts)) - 1
    return [chart.but(legend="right" if place == last else None) for place, chart in enumerate(charts)]


def _figure(charts: Sequence[Chart], columns: int) -> "Figure":
    from jetlens.plot.export import figure_of

    return figure_of(charts, columns)
