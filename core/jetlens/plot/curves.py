"""Figures of the detectors' curves and efficiencies."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jetlens import query as q
from jetlens.plot.style import GREY, Colours, dress, finished, log_y, new_figure, palette, say, short
from jetlens.query.areas import DEFAULT_CELLS, DEFAULT_CUT
from jetlens.query.comparison import Cuts
from jetlens.query.leaderboards import merit
from jetlens.query.selection import EVERYTHING


def curves_figure(
    index: q.MapIndex,
    detectors: Sequence[str],
    cut: q.Cut | Cuts = DEFAULT_CUT,
    selection: q.Selection = EVERYTHING,
    cells: q.Cells = DEFAULT_CELLS,
    *,
    colours: Colours = None,
) -> Figure:
    """The ROC curve, the background rejection and the area-adjusted ROC curve, with the working points.

    `cut` is one for all the detectors or one for each, and `colours` is by detector.
    """
    figure, shades = new_figure(14.4, 5), palette(index.store.detectors, colours)
    ordinary, rejection, adjusted = figure.subplots(1, 3)
    reasons, grid = ["No detector is chosen."] * 2, ""
    highest = 10.0
    for detector in detectors:
        own_cut = cut if isinstance(cut, q.Cut) else cut[detector]
        point = q.working_point(index, detector, own_cut, selection, cells)
        curve, area = q.roc(index, detector, selection), q.area_roc(index, detector, selection, cells)
        name, colour, reasons = short(detector), shades[detector], [curve.reason, area.reason]
        if not curve.reason:
            auc, _ = merit(index, detector, selection)
            _draw(ordinary, curve.fpr, curve.tpr, (point.fpr, point.tpr), colour, f"{name} ({auc:.3f})")
            rejected = 1 / point.fpr if point.fpr > 0 else np.nan
            _draw(rejection, curve.tpr, curve.rejection, (point.tpr, rejected), colour, name)
            highest = np.fmax.reduce(curve.rejection, initial=highest)
        if not area.reason:
            marked = (point.area_fpr, point.area_tpr)
            _draw(adjusted, *area.thinned(1000), marked, colour, f"{name} ({area.auc:.3f})")
            grid = f"\n{area.grid.describe()}; covered above {cells.min_count} jets"

    random = {"color": GREY, "linestyle": "--", "linewidth": 1}
    if not reasons[0]:
        ordinary.plot([0, 1], [0, 1], label="random score (0.500)", **random)
        efficiency = np.geomspace(1 / highest, 1, 200)
        rejection.plot(efficiency, 1 / efficiency, label="random score", **random)
    if not reasons[1]:
        baseline = area.baseline
        adjusted.plot(baseline.fpr, baseline.tpr, label=f"random score ({baseline.auc:.3f})", **random)
    jets = f"\n{short(index.store.name)}: {q.counts(index, selection).selected:,} jets"
    dress(ordinary, "Background efficiency", "Signal efficiency", f"ROC (AUC){jets}")
    dress(rejection, "Signal efficiency", "Background rejection", "Rejection\nDots mark the working points")
    dress(adjusted, "Background area covered", "Signal area covered", f"Area-adjusted ROC (area AUC){grid}")
    rejection.set(xlim=(0, 1), ylim=(1, 1.5 * highest))
    log_y(rejection)
    for axes, reason in ((ordinary, reasons[0]), (adjusted, reasons[1])):
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        if reason:
            say(axes, reason)
        else:
            lines = [line for line in axes.lines if line.get_marker() != "o"]
            labels = [str(line.get_label()) for line in lines]
            axes.legend(lines, labels, loc="lower right", frameon=False, fontsize=10)
    return finished(figure)


def _draw(
    axes: Axes, x: np.ndarray, y: np.ndarray, point: tuple[float, float], colour: str, label: str
) -> None:
    axes.plot(x, y, color=colour, linewidth=1.8, label=label)
    axes.plot(*point, marker="o", color=colour, markeredgecolor="white", markersize=7, zorder=3)


def efficiencies_figure(index: q.MapIndex, cuts: Cuts, selection: q.Selection = EVERYTHING) -> Figure:
    """The efficiency of each detector for each sample, in percent."""
    table = q.sample_efficiencies(index, cuts, selection).iloc[:, :60]
    figure = new_figure(3.5 + 0.62 * table.shape[1], 2 + 0.42 * len(table))
    axes = figure.add_subplot()
    if table.empty:
        say(axes, "No jets are selected." if cuts else "No detector is chosen.")
        return finished(figure)
    axes.pcolormesh(table.to_numpy(), cmap="YlGnBu", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        text, shade = "\N{EN DASH}" if np.isnan(value) else f"{100 * value:.1f}", "wk"[not value > 0.55]
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=shade)
    names = list(map(short, table.columns))
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(table)) + 0.5, list(map(short, table.index)))
    axes.tick_params(length=0, labelsize=11)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    points = {cut.describe() for cut in cuts.values()}
    axes.set_title(f"Efficiency [%] at {points.pop() if len(points) == 1 else 'each threshold'}", loc="left")
    return finished(figure)
