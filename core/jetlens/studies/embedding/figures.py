"""Figures of the embedding studies."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jetlens.atlas import Atlas
from jetlens.embedding.profile import RATIO_EDGES, density, edges
from jetlens.studies.stored import Result

# Petroff's ten, which readers with colour-vision deficiency can tell apart, and black.
COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581")
COLOURS += ("#92dadd", "#000000")  # type: ignore[assignment]
_MAX_DOTS = 8000


def distortion(result: Result) -> Figure:
    """Figs. 18 to 20, with a row for each set of classes."""
    metric, sets = result["metric"], result["sets"]
    figure, rows = _panels(len(sets), 2 + len(next(iter(sets.values()))["maps"]))
    for (title, found), (ratios, trend, *planes) in zip(sets.items(), rows, strict=True):
        for (name, profile), plane in zip(found["maps"].items(), planes, strict=True):
            ratios.stairs(density(profile["ratio_counts"], RATIO_EDGES[-1]), RATIO_EDGES, label=name)
            by = profile["by_distance"]
            trend.errorbar(by["distance"], by["mean"], by["spread"], marker=".", elinewidth=0.6)
            counts = np.ma.masked_equal(profile["plane_counts"], 0)
            plane.imshow(counts, origin="lower", extent=(0, profile["reach"]) * 2, norm="log", cmap="Blues")
            plane.axline((0, 0), slope=1, color="k", linewidth=0.6)
            plane.set(xlabel=metric, ylabel="Embedded distance", title=name)
        ratios.set(xlabel=f"Embedded distance / {metric}", ylabel="Density of pairs", title=title)
        ratios.legend(frameon=False, fontsize="small")
        trend.axhline(1, color="k", linewidth=0.6)
        trend.set(xlabel=metric, ylabel="Ratio: mean and spread", ylim=(0, 2))
    return figure


def classes(result: Result) -> Figure:
    """Figs. 4, 6, 8 and 11, with a panel for each class."""
    reach, counts = result["classes"]["reach"], result["classes"]["counts"]
    names = sorted(counts, key=lambda name: (len(name), name))
    figure, grid = _panels(-(-len(names) // 4), min(len(names), 4))
    for axes in grid.flat[len(names) :]:
        axes.remove()
    for name, axes in zip(names, grid.flat, strict=False):
        for number, other in enumerate(names):
            if values := counts[name].get(other):
                colour = COLOURS[number % len(COLOURS)]
                axes.stairs(density(values, reach), edges(values, reach), color=colour, label=_text(other))
        axes.set(xlabel=f"{result['metric']} to {_text(name)}", ylabel="Density of pairs")
    _legend(figure, grid.flat[0])
    return figure


def layouts(result: Result) -> Figure:
    """Fig. 21."""
    figure, grid = _panels(2, -(-len(result["layouts"]) // 2))
    for axes in grid.flat[len(result["layouts"]) :]:
        axes.remove()
    for (name, (x, y)), axes in zip(result["layouts"].items(), grid.flat, strict=False):
        _by_sample(axes, pd.DataFrame({"x": x, "y": y, "sample": result["samples"]}), size=6)
        axes.set_title(f"{_text(name)}: error {result['methods'][name]['mean_relative_error']:.1%}")
    _legend(figure, grid.flat[0])
    return figure


def digit_map(atlas: Atlas) -> Figure:
    """Fig. 5."""
    figure, grid = _panels(1, 1, side=6.0)
    _by_sample(grid[0, 0], _mapped(atlas), size=5)
    _legend(figure, grid[0, 0])
    return figure


def toy_map(atlas: Atlas) -> Figure:
    """Figs. 7, 9 and 10, then the hard and soft splittings of Figs. 2 and 3."""
    figure, [[by_class, by_angle], [shares, angles]] = _panels(2, 2, side=4.0)
    table = _mapped(atlas)
    _by_sample(by_class, table, size=2)
    by_class.legend(frameon=False, markerscale=4)
    dots = by_angle.scatter(table["x"], table["y"], s=2, c=table["theta_branch"], linewidths=0)
    by_angle.set_aspect("equal", "datalim")
    figure.colorbar(dots, label="First splitting angle [rad]")
    pronged = atlas.to_pandas().query("sample != '1p'")
    for axes, hard, soft, top, title in (
        (shares, "z_g", "z_soft", 0.5, "pT share of the softer daughter"),
        (angles, "theta_branch", "theta_soft", np.pi / 2, "Splitting angle in the rest frame [rad]"),
    ):
        for label, column in (("first hard", hard), ("first soft", soft)):
            bins = np.linspace(0, top, 41)
            axes.hist(pronged[column].clip(0, top), bins, density=True, histtype="step", label=label)
        axes.set(xlabel=title, ylabel="Density")
        axes.legend(frameon=False)
    return figure


def _panels(rows: int, columns: int, side: float = 3.0) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(side * columns + 1, side * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _mapped(atlas: Atlas) -> pd.DataFrame:
    x, y = atlas.points(atlas.maps[0]).T
    return atlas.to_pandas().assign(x=x, y=y).sample(min(len(atlas), _MAX_DOTS), random_state=0)


def _by_sample(axes: Axes, table: pd.DataFrame, size: float) -> None:
    for number, (name, part) in enumerate(table.groupby(table["sample"].astype(str))):
        colour = COLOURS[number % len(COLOURS)]
        axes.scatter(part["x"], part["y"], s=size, color=colour, linewidths=0, label=_text(str(name)))
    axes.set_aspect("equal", "datalim")


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False, markerscale=3)


def _text(name: str) -> str:
    """Matplotlib reads what lies between dollars as TeX."""
    return name.replace("$", r"\$")
