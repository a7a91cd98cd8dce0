"""Figures of histograms: a region against the rest, and the sculpting of the background."""

from collections.abc import Sequence

import mplhep
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jetlens import query as q
from jetlens.plot import style
from jetlens.query.comparison import Cuts
from jetlens.query.selection import EVERYTHING

_FOLDED = "End bins hold the under- and overflow"


def _steps(axes: Axes, binned: q.Binned, colour: str, errors: bool = True) -> Line2D:
    """Draw a histogram, and return its entry for a legend."""
    if np.isfinite(binned.values).all():
        spread = binned.errors if errors else False
        mplhep.histplot(binned.values, binned.edges, yerr=spread, ax=axes, color=colour, flow="none")
    return Line2D([], [], color=colour)


def histograms_figure(
    index: q.MapIndex,
    columns: Sequence[str],
    selection: q.Selection = EVERYTHING,
    passing: tuple[str, q.Cut] | None = None,
    *,
    unit_area: bool = True,
    log: bool = False,
    name: str = "Selection",
    colour: str = "#e42536",
) -> Figure:
    """Each column in the selection, here called `name`, against the rest, over a panel with their ratio."""
    across = max(1, min(len(columns), 2 if len(columns) == 4 else 3))
    down = max(1, -(-len(columns) // across))
    figure = style.new_figure(5.2 * across, 4.6 * down)
    grid = figure.add_gridspec(down, across)
    for place, column in enumerate(columns):
        found = q.histogram(index, column, selection, passing).folded()
        parts = {style.short(name): (found.region, colour), "The rest": (found.rest, style.GREY)}
        if selection.is_region:
            stacked = grid[place].subgridspec(2, 1, height_ratios=(3, 1), hspace=0)
            axes, below = np.ravel(np.asarray(stacked.subplots(sharex=True)))
            ratio, error = found.ratio()
            below.axhline(1, color=style.GREY, linewidth=1)
            below.errorbar(
                (found.edges[1:] + found.edges[:-1]) / 2, ratio, error, fmt=".", color=colour, lw=1
            )
            below.set_ylim(0, 1.2 * ratio[error < ratio / 2].max(initial=1.7))
            style.dress(below, style.axis_title(column), "Shape ratio")
        else:
            axes, parts = figure.add_subplot(grid[place]), {"All jets": (found.region, style.GREY)}
        lines = [_steps(axes, b.unit_area() if unit_area else b, shade) for b, shade in parts.values()]
        x = "" if selection.is_region else style.axis_title(column)
        style.dress(axes, x, "Density" if unit_area else "Weighted jets")
        axes.set_xlim(found.edges[0], found.edges[-1])
        if found.reason:
            style.say(axes, found.reason)
        elif log and found.region.total > 0:
            style.log_y(axes)
        axes.legend(lines, list(parts), frameon=False, fontsize=10, loc="upper right")
    kept = f"Jets that pass {style.short(passing[0])} at {passing[1].describe()}. " if passing else ""
    figure.suptitle(f"{kept}{_FOLDED}.", x=0.01, ha="left", fontsize=10, color=style.GREY)
    return style.finished(figure)


def sculpting_figure(
    index: q.MapIndex,
    cuts: Cuts,
    selection: q.Selection = EVERYTHING,
    column: str = "mass",
    *,
    colours: style.Colours = None,
) -> Figure:
    """The shape of the background that passes each detector, against the shape of all of it."""
    figure, shades = style.new_figure(7, 5.2), style.palette(index.store.detectors, colours)
    axes, labels = figure.add_subplot(), []
    lines: list[Artist] = []
    reason = "No detector is chosen."
    for detector, cut in cuts.items():
        found = q.sculpting(index, detector, cut, selection, column)
        if reason := found.reason:
            continue
        if not lines:
            before = found.before.folded().unit_area()
            lines.append(axes.stairs(before.values, before.edges, fill=True, color="#d9dbe0"))
            labels.append("Before any cut")
        lines.append(_steps(axes, found.passing.folded().unit_area(), shades[detector]))  # type: ignore[arg-type]
        labels.append(f"{style.short(detector)} (JSD {found.divergence:.3f})")
    style.dress(axes, style.axis_title(column), "Density", f"Background that passes each cut\n{_FOLDED}")
    axes.margins(x=0)
    if lines:
        axes.legend(lines, labels, frameon=False, fontsize=10, loc="upper right")
    else:
        style.say(axes, reason)
    return style.finished(figure)
