"""How well maps keep the exact distances (Figs. 11 and 18 to 20 of arXiv:2208.05484).

`maps` holds each map's `embedding.profile.profile` by name, and `metric` names the exact distance.
"""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np

from jetlens.embedding.profile import RATIO_EDGES, density, edges
from jetlens.plot import palette
from jetlens.plot.chart import Band, Chart, Curve, Dots, Image, Mark, Scale, guide, short, short_names, steps
from jetlens.plot.palette import LIGHT, Theme

Profiles = Mapping[str, Mapping[str, Any]]

_SIZE = (300, 270)


def map_colours(maps: Iterable[str]) -> dict[str, str]:
    return dict(zip(maps, cycle(palette.MAPS)))


def sample_colours(samples: Iterable[str], own: Mapping[str, str] | None = None) -> dict[str, str]:
    """An atlas's `own` colours if it has all these samples, or else those that their atlas would have."""
    names = list(dict.fromkeys(samples))
    if own and own.keys() >= set(names):
        return {name: colour for name, colour in own.items() if name in names}
    return palette.sample_colours(names, [name for name in names if name in ("QCD", "1p")])


def ratio_chart(maps: Profiles, metric: str, theme: Theme = LIGHT) -> Chart:
    """For pairs of jets, their distance on each map divided by the exact one."""
    counts = {name: found["ratio_counts"] for name, found in maps.items()}
    chart = _densities(counts, RATIO_EDGES[-1], map_colours(maps), f"Embedded distance / {metric}", theme)
    return chart.but(marks=[*chart.marks, guide((1, 0), (1, chart.ylim[1]))])


def trend_chart(maps: Profiles, metric: str, theme: Theme = LIGHT) -> Chart:
    """The mean and the spread of that ratio, from near pairs to far ones."""
    reach = max(found["reach"] for found in maps.values())
    marks: list[Mark] = [guide((0, 1), (reach, 1))]
    for name, colour in map_colours(maps).items():
        x, mean, spread = (
            np.array(maps[name]["by_distance"][key], float) for key in ("distance", "mean", "spread")
        )
        if len(x):
            marks.append(Band(x, mean - spread, mean + spread, colour, alpha=0.15))
            marks.append(Curve(np.column_stack([x, mean]), colour, short(name)))
    return Chart(marks, metric, f"Embedded distance / {metric}", (0, reach), (0, 2), size=_SIZE, theme=theme)


def plane_chart(maps: Profiles, name: str, metric: str, theme: Theme = LIGHT) -> Chart:
    """The distance on one map against the exact one."""
    counts, reach = np.array(maps[name]["plane_counts"], np.float32), maps[name]["reach"]
    scale = Scale(theme.density, (1, max(float(counts.max()), 2)), "Pairs", log=True)
    marks: list[Mark] = [
        Image(np.where(counts > 0, counts, np.nan), (0, reach) * 2, scale),
        guide((0, 0), (reach, reach)),
    ]
    return Chart(
        marks, metric, "Embedded distance", (0, reach), (0, reach), short(name), size=_SIZE, theme=theme
    )


def between_chart(
    classes: Mapping[str, Any], sample: str, metric: str, colours: Mapping[str, str], theme: Theme = LIGHT
) -> Chart:
    """The exact distances from the jets of every sample to those of one, from `profile.between_classes`."""
    found = classes["counts"].get(sample, {})
    counts = {name: found[name] for name in colours if name in found}
    return _densities(counts, classes["reach"], colours, f"{metric} to {short(sample)}", theme).but(
        legend="right"
    )


def layout_charts(
    result: Mapping[str, Any], own: Mapping[str, str] | None = None, theme: Theme = LIGHT
) -> list[Chart]:
    """The same jets as each method lays them out, in an atlas's `own` colours if it has these samples."""
    colours, samples = sample_colours(result["samples"], own), np.array(result["samples"])
    charts = []
    for name, layout in result["layouts"].items():
        points = np.transpose(layout)
        (x, y), half = (points.max(axis=0) + points.min(axis=0)) / 2, 0.53 * np.ptp(points, axis=0).max()
        dots = [Dots(points[samples == each], colour, short(each), 2) for each, colour in colours.items()]
        title = f"{name}: error {result['methods'][name]['mean_relative_error']:.1%}"
        chart = Chart(dots, "", "", (x - half, x + half), (y - half, y + half), title, theme=theme)
        charts.append(chart.but(equal=True, size=(280, 280)))
    return charts


def _densities(
    counts: Mapping[str, list[int]], end: float, colours: Mapping[str, str], x: str, theme: Theme
) -> Chart:
    labels = short_names(tuple(counts))
    curves = [
        Curve(steps(edges(values, end), density(values, end)), colours[name], labels[name], 1.5)
        for name, values in counts.items()
    ]
    top = max((curve.points[:, 1].max() for curve in curves), default=0) or 1
    return Chart(curves, x, "Density of pairs", (0, end), (0, 1.08 * top), size=_SIZE, theme=theme)
