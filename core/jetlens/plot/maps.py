"""Figures of the map: where the samples lie, and what the detectors cover."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens.plot.style import GREY, Colours, dress, finished, new_figure, palette, say, short
from jetlens.query.areas import DEFAULT_CELLS, DEFAULT_CUT
from jetlens.query.comparison import Cuts
from jetlens.query.selection import EVERYTHING

_PIXELS = 360
_REGION = "#e42536"


def _whole_map(index: q.MapIndex) -> q.Viewport:
    if isinstance(index.geometry, Poincare):
        return q.Viewport(-1.02, 1.02, -1.02, 1.02, _PIXELS, _PIXELS)
    x0, x1, y0, y1 = index.bounds
    x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, 0.52 * max(x1 - x0, y1 - y0)
    return q.Viewport(x - half, x + half, y - half, y + half, _PIXELS, _PIXELS)


def _frame(axes: Axes, index: q.MapIndex, view: q.Viewport, title: str) -> None:
    name = short(index.embedding)
    dress(axes, f"{name} x", f"{name} y", title)
    axes.set(xlim=(view.x0, view.x1), ylim=(view.y0, view.y1), aspect="equal")
    if isinstance(index.geometry, Poincare):
        axes.add_patch(Circle((0, 0), 1, fill=False, color=GREY, linewidth=0.8))


def _sample_palette(index: q.MapIndex) -> dict[str, str]:
    others = [name for name in index.store.samples if name not in index.signal_samples]
    if len(others) == 1 and index.has_signal:
        return {others[0]: GREY} | palette(index.signal_samples, None)
    return palette(index.store.samples, None)


def map_figure(
    index: q.MapIndex,
    selection: q.Selection = EVERYTHING,
    detector: str | None = None,
    cut: q.Cut = DEFAULT_CUT,
    cells: q.Cells = DEFAULT_CELLS,
    *,
    colours: Colours = None,
    viewport: q.Viewport | None = None,
) -> Figure:
    """The scope's jets by sample, with the selection's outline and the cells that a detector covers.

    `colours` is by sample.
    """
    figure, view, scope = new_figure(7.6, 5.8), viewport or _whole_map(index), selection.scope
    axes, shades = figure.add_subplot(), _sample_palette(index) | dict(colours or {})
    counts, rgb = q.sample_colours(index, view, scope, [to_rgb(shades[name]) for name in index.store.samples])
    opacity = np.where(counts > 0, 0.45 + 0.55 * np.log1p(counts) / np.log1p(max(1, counts.max())), 0)
    window = (view.x0, view.x1, view.y0, view.y1)
    axes.imshow(np.dstack([rgb.clip(0, 1), opacity]), origin="lower", extent=window, interpolation="none")
    shown = q.counts(index, scope)
    ordered = [name for name in dict.fromkeys([*(colours or ()), *shades]) if name in shown.samples.index]
    key: list[tuple[Artist, str]] = [(Patch(color=shades[name]), short(name)) for name in ordered[:20]]
    title = f"{short(index.store.name)}: {shown.total:,} jets"

    if detector is not None:
        covered = q.coverage(index, detector, cut, scope, cells)
        which = "signal" if index.has_signal else "any"
        axes.add_collection(
            PolyCollection(list(covered.polygons(which, view.centre)), facecolors="#00000012")
        )
        (line,) = axes.plot(*covered.outline(which, view.centre).T, color="black", linewidth=0.9)
        key.append((line, "Covered signal" if index.has_signal else "Covered"))
        title += f"\n{short(detector)} at {cut.describe()}; {covered.grid.describe()}"
    own = [shape for shape in selection.shapes if shape.embedding == index.embedding and shape.vertices]
    for shape in own:
        axes.fill(*shape.outline(view.centre).T, fill=False, color=_REGION, ls=":" if shape.subtract else "-")
    if own:
        key.append((Line2D([], [], color=_REGION), "Selection"))
    _frame(axes, index, view, title)
    if key:
        figure.legend(*zip(*key, strict=True), loc="outside right center", frameon=False, fontsize=10)
    return finished(figure)


def coverage_figure(
    index: q.MapIndex, cuts: Cuts, selection: q.Selection = EVERYTHING, cells: q.Cells = DEFAULT_CELLS
) -> Figure:
    """A panel for each detector: its efficiency in each cell, and the edge of the area that it covers."""
    columns = min(3, max(1, len(cuts)))
    rows = max(1, -(-len(cuts) // columns))
    figure = new_figure(4.3 * columns + 0.9, 4.4 * rows)
    which = "signal" if index.has_signal else "background" if index.has_background else "unlabelled"
    panels = []
    for place, (detector, cut) in enumerate(cuts.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        found = q.efficiency_map(index, detector, cut, selection, cells, which)
        polygons = list(found.grid.polygons(found.cells))
        painted = PolyCollection(polygons, array=found.efficiency, cmap="YlGnBu", norm=Normalize(0, 1))
        painted.set(edgecolor="face", linewidth=0.1)
        axes.add_collection(painted)
        axes.plot(*q.coverage(index, detector, cut, selection, cells).outline(which).T, color=_REGION, lw=0.9)
        title = f"{short(detector)} at {cut.describe()}"
        if found.reason:
            say(axes, found.reason)
        else:
            title += (
                f"\ncovers {found.covered.mean():.1%} of {len(found.cells):,} {which} cells (red outline)"
            )
        _frame(axes, index, _whole_map(index), title)
        panels.append(axes)
    if panels:
        bar = figure.colorbar(painted, ax=panels, shrink=0.8 / rows, aspect=25)
        bar.set_label(f"{which.capitalize()} efficiency in the cell", fontsize=13)
    return finished(figure)
