"""The map. Each layer is a function of its own, so that a page can redraw only the layer that changed."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from jetlens.embedding.geometry import Poincare
from jetlens.index import lattice
from jetlens.measures.area.coverage import coverage
from jetlens.measures.maps.contours import SampleContours, contours
from jetlens.measures.maps.images import density, sample_densities
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import why_no_thresholds
from jetlens.plot import labels, landmarks, palette
from jetlens.plot.chart import (
    Chart,
    Dots,
    Extent,
    Image,
    Mark,
    Outline,
    strokes,
    swatch,
)
from jetlens.plot.palette import LIGHT, Theme
from jetlens.plot.shading import one_sample, shade
from jetlens.plot.titles import covered_jets, label, map_axes, noun
from jetlens.view.selection import Selection, Shape
from jetlens.view.settings import Viewport, to_view
from jetlens.view.view import WHOLE_DISK, ColourOptions, View, Window

SIDE = 500
MAX_PIXELS = 2000
MAX_NAMED_SAMPLES = 24
_CONTOURS = {0.5: (1.6, 1.0), 0.8: (1.0, 0.6)}  # the share of a sample inside: width and opacity
BY_SAMPLE = "a crowd has the colour of its commonest sample"
_ANGLES = np.linspace(0, 2 * np.pi, 241)
RIM = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def map_chart(resolved: ResolvedView, size: tuple[int, int] | None = None) -> Chart:
    """The map with every layer that the view has switched on, as the Explore page draws it."""
    view, shown = resolved.view, window(resolved)
    if size is None:  # a zoomed window has the shape of the frame that it was seen in
        shape = float(np.clip(shown.width / shown.height, 0.5, 2)) ** 0.5 if view.window else 1
        size = round(SIDE * shape), round(SIDE / shape)
    frame = viewport(resolved, size)
    marks = [mark for layer in LAYERS.values() for mark in layer(resolved, frame, LIGHT)]
    notes = [f"Selected: {resolved.describe()}."] if resolved.selection.is_region else []
    if view.colour_by == "sample" and len(resolved.store.samples) > 1:
        notes.append(f"{BY_SAMPLE.capitalize()}.")
    detector = resolved.detector
    if detector and {"cells", "background"} & set(view.layers):
        name, cut = label(resolved.store, detector), resolved.describe_cut_of(detector)
        notes.append(why_no_cells(resolved) or f"{name} at {cut}; {resolved.grid.describe()}.")
    notes += [f"{remark}." for remark in not_drawn(resolved)]
    if isinstance(resolved.index.geometry, Poincare):
        notes.append(f"Grey rings are {ring_spacing(resolved.index.geometry):g} apart.")
    title = covered_jets(resolved, resolved.scope)
    marks = [*_sample_key(resolved), *marks]
    return map_frame(resolved, frame, LIGHT).but(marks=marks, title=title, note=" ".join(notes), size=size)


def map_frame(resolved: ResolvedView, frame: Viewport, theme: Theme) -> Chart:
    """The map's empty axes."""
    limits = (frame.x0, frame.x1), (frame.y0, frame.y1)
    return Chart(
        [], *map_axes(resolved.index, frame.centre), *limits, equal=True, legend="right", theme=theme
    )


def sample_charts(resolved: ResolvedView, theme: Theme = LIGHT, side: int = 200) -> dict[str, Chart]:
    """A small map of each sample that is shown, all of the same window."""
    index, shown, colours = (
        resolved.index,
        resolved.view.selection_of(None),
        palette.of_samples(resolved.store),
    )
    frame = viewport(resolved, (side, side))
    pixels = lattice.snapped(index, frame)
    everyone, charts = density(index, pixels, resolved.scope), {}
    for code, counts in islice(sample_densities(index, pixels, shown), MAX_NAMED_SAMPLES):
        name = resolved.store.samples[code]
        image = Image(one_sample(counts, colours[name], everyone, theme), extent_of(pixels))
        limits, title = ((frame.x0, frame.x1), (frame.y0, frame.y1)), label(resolved.store, name)
        charts[name] = Chart(
            [image], *map_axes(index, frame.centre), *limits, title, equal=True, size=(side, side)
        )
    return {name: charts[name] for name in colours if name in charts}


def why_no_cells(resolved: ResolvedView) -> str:
    """Why the detector on the map has no threshold to cover cells at, if it has none."""
    on_map = [resolved.detector] if resolved.detector else []
    return why_no_thresholds(resolved.index, resolved.cuts(on_map), resolved.scope)


def not_drawn(resolved: ResolvedView) -> list[str]:
    """What the view holds and this map cannot show."""
    view, unplaced, remarks = resolved.view, resolved.index.n_unplaced, []
    if unplaced:
        remarks.append(f"{unplaced:,} {noun(resolved.store)} of the atlas have no place on this map")
    for region in view.regions:
        if any(shape.embedding != view.embedding for shape in region.shapes):
            shown = (
                f"its {noun(resolved.store)} are in colour"
                if region is view.region
                else "it has no outline here"
            )
            where = "a histogram" if any(shape.columns for shape in region.shapes) else "another map"
            remarks.append(f"{region.name} was drawn on {where}, so {shown}")
    return remarks


def window(resolved: ResolvedView) -> Window:
    """The part of the map in view: where it was zoomed to, or else all of it."""
    if resolved.view.window:
        return resolved.view.window
    if isinstance(resolved.index.geometry, Poincare):
        return WHOLE_DISK
    x0, x1, y0, y1 = resolved.index.bounds
    least = max(x1 - x0, y1 - y0) / 10 or 1
    width, height = max(x1 - x0, least), max(y1 - y0, least)
    return Window(x=(x0 + x1) / 2, y=(y0 + y1) / 2, width=1.04 * width, height=1.04 * height)


def window_of(x0: float, x1: float, y0: float, y1: float) -> Window:
    return Window(x=(x0 + x1) / 2, y=(y0 + y1) / 2, width=abs(x1 - x0), height=abs(y1 - y0))


def viewport(resolved: ResolvedView, size: tuple[int, int]) -> Viewport:
    """The window, widened to fill a frame of this many pixels at equal aspect."""
    shown, (width, height) = window(resolved), size
    pixel = max(shown.width / width, shown.height / height)
    dx, dy = pixel * width / 2, pixel * height / 2
    pixels = min(width, MAX_PIXELS), min(height, MAX_PIXELS)
    return Viewport(shown.x - dx, shown.x + dx, shown.y - dy, shown.y + dy, *pixels, resolved.view.centre)


def pixel_size(frame: Viewport) -> float:
    return (frame.x1 - frame.x0) / frame.width


def extent_of(frame: Viewport) -> Extent:
    return frame.x0, frame.x1, frame.y0, frame.y1


def coloured(view: View) -> Selection:
    """The jets in colour. A region from another map has no outline here, so its jets stand for it."""
    if view.region and any(shape.embedding != view.embedding for shape in view.region.shapes):
        return view.selection
    return view.selection_of(None)


def colour_options(view: View) -> ColourOptions:
    """A range that was set for one colouring means nothing for another."""
    options = view.section(ColourOptions)
    return options if options.of == view.colour_by else ColourOptions(of=view.colour_by)


def jets(resolved: ResolvedView, frame: Viewport, theme: Theme) -> list[Mark]:
    index, view = resolved.index, resolved.view
    picture = (frame, coloured(view), view.colour_by, theme, colour_options(view))
    return index.answer(("shaded", *picture), lambda: shade(index, *picture))


def ring_spacing(disk: Poincare) -> float:
    """A round distance, in the geometry's units, that gives the grid about six rings."""
    return float(f"{0.75 / disk.scale:.1g}")


def disk_grid(resolved: ResolvedView, _: Viewport, theme: Theme) -> list[Mark]:
    """The rim of the Poincaré disk, with spokes, and rings that are equally far apart in its geometry."""
    disk = resolved.index.geometry
    if not isinstance(disk, Poincare):
        return []
    rings = [RIM * np.tanh(step * ring_spacing(disk) * disk.scale / 2) for step in range(1, 7)]
    spokes = np.tanh(np.linspace(0, 5, 60))[None, :, None] * RIM[:-1:20, None]
    lines = disk.recentre(strokes([*rings, *spokes]), resolved.view.centre or (0, 0))
    return [Outline(lines, theme.rule, width=1), Outline(RIM, theme.muted, width=1)]


def covered_cells(resolved: ResolvedView, _: Viewport, theme: Theme) -> list[Mark]:
    """The outline of the cells that the view's detector covers. It is not filled, so it hides no jet."""
    view, index, detector = resolved.view, resolved.index, resolved.detector
    if detector is None or not {"cells", "background"} & set(view.layers):
        return []
    colour = palette.detector_colours(resolved.store.detectors)[detector]
    covered = coverage(index, detector, resolved.cut(detector), resolved.scope, resolved.cells)
    both_classes, name = index.has_signal and index.has_background, label(resolved.store, detector)
    marks: list[Mark] = []
    if both_classes and "background" in view.layers:
        edge = covered.outline("background", view.centre)
        marks.append(Outline(edge, theme.text, f"{name} covers background", width=1, alpha=0.7))
    if "cells" in view.layers:
        which, covers = ("signal", "covers signal") if both_classes else ("any", "covers")
        edge = covered.outline(which, view.centre)
        # The map's colours may hold the outline's own.
        marks += [
            Outline(edge, theme.surface, width=3.2, alpha=0.75),
            Outline(edge, colour, f"{name} {covers}", 1.5),
        ]
    return marks


def _samples(resolved: ResolvedView, layer: str) -> list[SampleContours]:
    view = resolved.view
    if layer not in view.layers or len(resolved.store.samples) - len(view.hidden_samples) > MAX_NAMED_SAMPLES:
        return []
    return contours(resolved.index, resolved.scope, view.centre)


def _sample_key(resolved: ResolvedView) -> list[Dots]:
    view, colours = resolved.view, palette.of_samples(resolved.store)
    names = [name for name in colours if name not in view.hidden_samples and view.colour_by == "sample"]
    key = [swatch(colours[name], label(resolved.store, name)) for name in names[:MAX_NAMED_SAMPLES]]
    more = len(names) - len(key)
    return [*key, swatch(LIGHT.surface, f"and {more} more")] if more else key


def sample_contours(resolved: ResolvedView, _: Viewport, theme: Theme) -> list[Mark]:
    """The smallest areas that hold 50% and 80% of each sample."""
    colours = palette.of_samples(resolved.store)
    return [
        Outline(strokes(each.lines[level]), colours[each.sample], width=width, alpha=alpha)
        for level, (width, alpha) in _CONTOURS.items()
        for each in _samples(resolved, "contours")
    ]


def names(resolved: ResolvedView, frame: Viewport, theme: Theme) -> list[Mark]:
    """The guide and its names, and each sample's where it is densest, unless those would hide a kind."""
    colours, (lines, of_guide) = palette.of_samples(resolved.store), landmarks.guide(resolved, theme)
    of_samples = [
        labels.Name(each.label, label(resolved.store, each.sample), colours[each.sample])
        for each in (_samples(resolved, "labels") if resolved.view.kind is None else ())
    ]
    return [*lines, *labels.placed([*of_samples, *of_guide], frame, theme)]


def regions(resolved: ResolvedView, _: Viewport, theme: Theme) -> list[Mark]:
    view = resolved.view
    return region_outlines(
        view, lambda shape: shape.outline(view.centre) if shape.embedding == view.embedding else None, theme
    )


def region_outlines(view: View, outline: Callable[[Shape], np.ndarray | None], theme: Theme) -> list[Mark]:
    """Solid around what each region holds, and dashed around what it leaves out.

    `outline(shape)` gives its vertices in this plot, or None if it was drawn in another.
    """
    lines = []
    for region in view.regions:
        colour, alpha = palette.REGIONS[region.colour], 1 if region is view.region else 0.6
        drawn = [(shape.subtract != region.inverted, outline(shape)) for shape in region.shapes]
        if region is not view.region and any(loop is None for _, loop in drawn):
            continue  # a part of its outline would pass for the whole
        for left_out in (False, True):
            loops = [loop for is_out, loop in drawn if is_out == left_out and loop is not None]
            if loops:
                points = strokes(np.vstack([loop, loop[:1]]) for loop in loops)
                title = f"left out of {region.name}" if left_out else region.name
                lines.append(Outline(points, colour, title, 2.2, "dashed" if left_out else "solid", alpha))
    halo = Outline(strokes(line.points for line in lines), theme.surface, width=5, alpha=0.9)
    return [halo, *lines] if lines else []


def place(resolved: ResolvedView, row: int) -> np.ndarray:
    """Where a jet is drawn."""
    index = resolved.index
    return to_view([[axis[index.places[row]] for axis in (index.x, index.y)]], resolved.view.centre)[0]


def tapped_jet(resolved: ResolvedView, _: Viewport, theme: Theme) -> list[Mark]:
    row = resolved.view.row
    if row is None:
        return []
    return [Dots(place(resolved, row)[None], theme.text, f"row {row:,}", 13, palette.CLEAR)]


# From the bottom up.
LAYERS: dict[str, Callable[[ResolvedView, Viewport, Theme], list[Mark]]] = {
    "disk": disk_grid,
    "jets": jets,
    "mean jets": landmarks.mean_jets,
    "cells": covered_cells,
    "contours": sample_contours,
    "regions": regions,
    "names": names,
    "tapped jet": tapped_jet,
}
