"""Detectors side by side: the cells that they cover, score against score, and their efficiencies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jetlens.embedding.geometry import Poincare
from jetlens.measures.area.blind_spots import uncovered
from jetlens.measures.area.coverage import cell_image, coverage
from jetlens.measures.area.overlap import EfficiencyMap, efficiency_map
from jetlens.measures.efficiencies import efficiency_against, efficiency_by_sample
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.score_plane import score_plane
from jetlens.measures.thresholds import NO_DETECTOR, threshold
from jetlens.plot import maps, palette
from jetlens.plot.chart import Chart, Curve, Dots, Image, Labels, Mark, Outline, Scale, guide, strokes, swatch
from jetlens.plot.histograms import sculpting_chart
from jetlens.plot.palette import LIGHT, Theme, blend
from jetlens.plot.titles import covered_jets, label, map_axes, value_title
from jetlens.store.columns import find
from jetlens.view.view import DetectorOptions

SPOTS = 4
_STEPS = 21
_HUES, _STRENGTHS = 9, 16  # of the score plane: the share of a bin that is signal, and how full it is
_MOST_COLUMNS = 60


def outcome_colours(resolved: ResolvedView, theme: Theme) -> list[str]:
    """The colours of the cells that neither of the pair covers, only the first, only the second, and both."""
    colours, greys = palette.detector_colours(resolved.store.detectors), blend(theme.surface, theme.muted, 8)
    return [greys[1], colours[resolved.pair[0]], colours[resolved.pair[-1]], greys[4]]


def pair_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """The view's pair of detectors on the map, cell by cell, with the blind spots numbered."""
    names = resolved.pair
    if not names:
        return _empty(NO_DETECTOR, theme)
    found, which = [efficiency_map(resolved, name) for name in names], resolved.compared_class
    show, colours = resolved.view.section(DetectorOptions).show, outcome_colours(resolved, theme)
    first, second, key = label(resolved.store, names[0]), label(resolved.store, names[-1]), []
    if show == "coverage":
        values = sum(each.covered * 2.0**bit for bit, each in enumerate(found))
        scale = Scale(colours, (-0.5, 3.5))
        titles = (
            ["Neither", f"Only {first}", f"Only {second}", "Both"] if found[1:] else ["Not covered", first]
        )
        key = [swatch(colour, title) for colour, title in zip(colours, titles, strict=False)]
    elif show == "difference" and found[1:]:
        values = found[0].efficiency - found[1].efficiency
        ramp = (*blend(colours[2], colours[0], _STEPS), *blend(colours[0], colours[1], _STEPS)[1:])
        scale = Scale(ramp, (-1, 1), f"Efficiency of {first} less that of {second}")
    else:
        side = len(found) - 1 if show == "second" else 0
        values, title = found[side].efficiency, f"{which.capitalize()} efficiency of {(first, second)[side]}"
        scale = Scale(blend(colours[0], colours[1 + side], 2 * _STEPS), (0, 1), title)
    chart = _cells(resolved, found[0], np.asarray(values), scale, theme)
    return chart.but(
        reason=found[0].reason or found[-1].reason,
        marks=[*chart.marks, *key, *_blind_spots(resolved, theme)],
        title=f"{which.capitalize()} cells at {resolved.describe_cut(names)}",
        note=f"{covered_jets(resolved, resolved.measured)}. {resolved.grid.describe()}.",
        legend="right",
    )


def coverage_charts(resolved: ResolvedView) -> list[Chart]:
    """For each listed detector, its efficiency in each cell and the edge of the area that it covers."""
    return [_coverage(resolved, name) for name in resolved.listed] or [_empty(NO_DETECTOR, LIGHT)]


def _empty(reason: str, theme: Theme) -> Chart:
    return Chart([], "", "", (0, 1), (0, 1), reason=reason, theme=theme)


def _coverage(resolved: ResolvedView, detector: str) -> Chart:
    found, which, cut = efficiency_map(resolved, detector), resolved.compared_class, resolved.cut(detector)
    scale = Scale(palette.EFFICIENCY, (0, 1), f"{which.capitalize()} efficiency in the cell")
    chart = _cells(resolved, found, found.efficiency, scale, LIGHT)
    edge = coverage(resolved.index, detector, cut, resolved.measured, resolved.cells).outline(which)
    note = f"{covered_jets(resolved, resolved.measured)}. {resolved.grid.describe()}."
    if not found.reason:
        note = f"Covers {found.chance.mean():.1%} of {len(found.cells):,} {which} cells (red outline). {note}"
    return chart.but(
        marks=[*chart.marks, Outline(edge, palette.REGIONS[0], width=1.1)],
        title=f"{label(resolved.store, detector)} at {resolved.describe_cut_of(detector)}",
        note=note,
        size=(340, 340),
    )


def _cells(
    resolved: ResolvedView, found: EfficiencyMap, values: np.ndarray, scale: Scale, theme: Theme
) -> Chart:
    """One value for each cell, in a square frame around the cells, or around the map if some are selected."""
    index = resolved.index
    # Negative weights can take an efficiency past 0 or 1.
    scale = replace(scale, clipped=bool(((values < scale.span[0]) | (values > scale.span[1])).any()))
    frame, image = cell_image(index, found.grid, found.cells, values)
    marks: list[Mark] = [Image(image.astype(np.float32), maps.extent_of(frame), scale)]
    box = np.reshape(index.bounds, (2, 2))
    if isinstance(index.geometry, Poincare):
        box = np.array([[-1, 1], [-1, 1]])
        marks.append(Outline(maps.RIM, theme.muted, width=1))
    elif len(found.cells) and not resolved.measured.is_region:
        corners = found.grid.polygons(found.cells).reshape(-1, 2)
        box = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
    (x, y), half = box.mean(axis=1), 0.52 * np.ptp(box, axis=1).max()
    limits = (x - half, x + half), (y - half, y + half)
    return Chart(
        marks, *map_axes(index), *limits, reason=found.reason, equal=True, size=(440, 440), theme=theme
    )


def _blind_spots(resolved: ResolvedView, theme: Theme) -> list[Mark]:
    spots = uncovered(resolved, SPOTS).spots
    loops = (np.array([*shape.vertices, shape.vertices[0]]) for spot in spots for shape in spot.shapes)
    places, numbers = np.array([spot.position for spot in spots]), [str(n + 1) for n in range(len(spots))]
    edge = Outline(strokes(loops), theme.text, "Blind spots", width=1.5)
    return [edge, Labels(places, numbers, theme.surface, theme.text)] if spots else []


def scores_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """One score of the view's pair against the other, with their thresholds."""
    index, names, ranked = resolved.index, resolved.pair, resolved.view.section(DetectorOptions).ranked
    if len(names) < 2:
        return _empty("This needs two detectors.", theme)
    plane = score_plane(index, names[0], names[1], resolved.measured, ranked)
    xlim, ylim = ((0.0, 100.0) if ranked else (edges[0], edges[-1]) for edges in plane.edges)
    jets = plane.jets.sum(axis=0)
    hue = np.round(plane.jets[1] / np.maximum(jets, 1) * (_HUES - 1)).astype(int)
    strength = np.round(np.log1p(jets) / np.log1p(max(jets.max(), 1)) * (_STRENGTHS - 1)).astype(int)
    shades = [
        blend(theme.surface, colour, _STRENGTHS) for colour in blend(theme.muted, palette.SIGNAL, _HUES)
    ]
    rgba = np.array([[[*palette.rgb(colour), 255] for colour in row] for row in shades], np.uint8)
    marks: list[Mark] = [Image(rgba[hue, strength].view(np.uint32)[..., 0], (*xlim, *ylim))]
    marks += [swatch(palette.SIGNAL, "Signal")] if index.has_signal else []
    marks.append(swatch(theme.muted, "Background" if index.has_background else "Unlabelled"))
    for axis, (name, cut) in enumerate(resolved.cuts(names).items()):
        score = threshold(index, name, cut, resolved.scope)
        if np.isfinite(score):
            at = 100 * plane.position(axis, score) if ranked else score
            ends = [(end, at) for end in xlim] if axis else [(at, end) for end in ylim]
            marks.append(guide(ends[0], ends[1], theme.text))
    scale = ("percentile" if ranked else "score") + (", flat" if index.flattening else "")
    x, y = (f"{label(resolved.store, name)} {scale}" for name in names)
    title, reason = covered_jets(resolved, resolved.measured), "" if jets.any() else "No jets are selected."
    note = "Dashed: the thresholds." + " The outer bins hold the overflow." * (not ranked)
    note += " Jets count without their weights." * index.is_weighted
    return Chart(marks, x, y, xlim, ylim, title, note, reason, size=(400, 400), legend="right", theme=theme)


def grid_chart(efficiencies: pd.DataFrame, theme: Theme = LIGHT) -> Chart:
    """A table of efficiencies as coloured boxes, with each value written on its box in percent."""
    table = efficiencies.iloc[::-1, :_MOST_COLUMNS]  # the first row goes on top
    if table.empty:
        return _empty("No jets are selected." if len(table) else NO_DETECTOR, theme)
    values, (down, across) = table.to_numpy(float), table.shape
    xlim, ylim = (-0.5, across - 0.5), (-0.5, down - 0.5)
    lines = [np.array([(x + 0.5, end) for end in ylim]) for x in range(across - 1)]
    lines += [np.array([(end, y + 0.5) for end in xlim]) for y in range(down - 1)]
    marks: list[Mark] = [Image(values, (*xlim, *ylim), Scale(palette.EFFICIENCY, (0, 1)))]
    marks.append(Outline(strokes(lines), theme.surface, width=1.5))
    dark, empty = values > 0.6, np.isnan(values)
    for chosen, colour in ((dark, LIGHT.surface), (~dark & ~empty, LIGHT.text), (empty, theme.muted)):
        texts = ["\N{EN DASH}" if np.isnan(value) else f"{100 * value:.1f}" for value in values[chosen]]
        if texts:
            marks.append(Labels(np.argwhere(chosen)[:, ::-1].astype(float), texts, colour))
    left_out = efficiencies.shape[1] - across
    return Chart(marks, "", "", xlim, ylim, theme=theme).but(
        note=f"{left_out} more columns are left out." if left_out else "",
        size=(max(56 * across, 320), 38 * down),
        xticks=list(map(str, table.columns)),
        yticks=list(map(str, table.index)),
    )


def efficiencies_chart(resolved: ResolvedView) -> Chart:
    """Each listed detector's efficiency for each sample."""
    table = efficiency_by_sample(resolved)
    ordered = [name for name in palette.of_samples(resolved.store) if name in table]
    chart, jets = grid_chart(table[ordered]), covered_jets(resolved, resolved.measured)
    note = " ".join(filter(None, [chart.note, resolved.unlisted, table.attrs["reason"]]))
    return chart.but(title=f"Efficiency [%] at {table.attrs['working_point']}. {jets}", note=note)


def against_chart(
    resolved: ResolvedView,
    column: str,
    edges: int | Sequence[float] = 10,
    which: str = "signal",
    theme: Theme = LIGHT,
) -> Chart:
    """Each chosen detector's efficiency in bins of a column, with 95% intervals."""
    table = efficiency_against(resolved, column, edges, which)
    known, colours = table.dropna(subset="efficiency"), palette.detector_colours(resolved.store.detectors)
    if known.empty:
        return _empty(table.attrs["reason"], theme)
    marks: list[Mark] = []
    for name, bins in known.groupby("detector", sort=False):
        points, colour = bins[["mean", "efficiency"]].to_numpy(float), colours[str(name)]
        bars = np.stack([bins[["mean", end]].to_numpy(float) for end in ("low", "high")], axis=1)
        details = {
            "Bin": [f"{low:g} to {high:g}" for low, high in bins[["from", "to"]].to_numpy(float)],
            "Jets": bins["jets"].to_numpy(int),
        }
        marks.append(Curve(points, colour, label(resolved.store, str(name)), 1.5))
        marks += [Outline(strokes(bars), colour, width=1), Dots(points, colour, size=6, details=details)]
    left, right = known["mean"].min(), known["mean"].max()
    margin = 0.05 * (right - left) or 0.5
    return Chart(
        marks,
        value_title(resolved.index, find(column, resolved.store.columns, resolved.store.name)),
        f"{which.capitalize()} efficiency",
        (left - margin, right + margin),
        (0, 1.08 * known["high"].max()),
        f"Efficiency at {table.attrs['working_point']}",
        f"Of {table.attrs['jets']}. Bars: 95%. {table.attrs['reason']}".strip(),
        size=(460, 340),
        legend="right",
        theme=theme,
    )


def sculpting_charts(resolved: ResolvedView, theme: Theme = LIGHT) -> list[Chart]:
    """One for each mass that sculpting is measured in, or one that says that there is none."""
    views = [resolved.view.but(sculpting=mass) for mass in resolved.sculpted_columns] or [resolved.view]
    return [sculpting_chart(ResolvedView(resolved.store, view), theme) for view in views]
