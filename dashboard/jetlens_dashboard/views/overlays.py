"""What is drawn on the map: the disk's grid, covered cells, contours, regions and the tapped jet."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, LinearColorMapper
from bokeh.plotting import figure

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import plots

MAX_CONTOURED_SAMPLES = 24
CONTOUR_STYLES: dict[float, dict[str, Any]] = {
    0.5: {"line_width": 1.6},
    0.8: {"line_width": 1, "line_alpha": 0.6},
}


def add_all(session: Session, plot: figure, viewport: Callable[[State], q.Viewport]) -> None:
    _add_disk(session, plot)
    _add_cells(session, plot, viewport)
    _add_contours(session, plot, viewport)
    _add_regions(session, plot)
    _add_tapped(session, plot)


def placed(image: np.ndarray | None, view: q.Viewport | None) -> dict[str, Any]:
    """The columns of an image glyph that fills a viewport, or of none."""
    if image is None or view is None:
        return {name: [] for name in ("image", "x", "y", "dw", "dh")}
    return {
        "image": [image],
        "x": [view.x0],
        "y": [view.y0],
        "dw": [view.x1 - view.x0],
        "dh": [view.y1 - view.y0],
    }


def ring_spacing(disk: Poincare) -> float:
    """A round distance, in the geometry's units, that gives the grid about six rings."""
    return float(f"{0.75 / disk.scale:.1g}")


def _add_disk(session: Session, plot: figure) -> None:
    grid = plots.Lines(plot, level="underlay")
    angles = np.linspace(0, 2 * np.pi, 241)
    rim = np.column_stack([np.cos(angles), np.sin(angles)])

    def draw(state: State) -> None:
        disk, theme = session.index.geometry, palette.theme(state.dark)
        if not isinstance(disk, Poincare):
            grid.show([])
            return
        rings = [rim * np.tanh(step * ring_spacing(disk) * disk.scale / 2) for step in range(1, 7)]
        spokes = np.tanh(np.linspace(0, 5, 60))[None, :, None] * rim[:-1:20, None]
        lines = disk.recentre(plots.strokes([*rings, *spokes]), state.centre or (0, 0))
        grid.show([(lines, theme.rule), (rim, theme.muted)])

    session.watch(draw, "embedding", "centre", "dark")


def _add_cells(session: Session, plot: figure, viewport: Callable[[State], q.Viewport]) -> None:
    tint = ColumnDataSource(placed(None, None), syncable=False)
    mapper = LinearColorMapper(palette=["#00000000", "#00000000"], low=0, high=1)
    plot.image("image", "x", "y", "dw", "dh", source=tint, color_mapper=mapper)
    background_edge = plots.Lines(plot, line_width=1, line_alpha=0.6)
    edge = plots.Lines(plot, line_width=1.5, line_cap="square")

    def draw(state: State) -> None:
        if state.detector is None or "cells" not in state.layers:
            tint.data = placed(None, None)
            edge.show([])
            background_edge.show([])
            return
        index, colour = session.index, session.display.detector_colours[state.detector]
        coverage = q.coverage(index, state.detector, state.cut, state.scope, state.cells)
        both_classes = index.has_signal and index.has_background
        which = "signal" if both_classes else "any"
        view = viewport(state)
        coarse = replace(view, width=view.width // 2, height=view.height // 2)
        mapper.palette = ["#00000000", f"{colour}24"]
        tint.data = placed(coverage.image(which, coarse).astype(np.uint8), view)
        edge.show([(coverage.outline(which, state.centre), colour)])
        text = palette.theme(state.dark).text
        background_edge.show([(coverage.outline("background", state.centre), text)] if both_classes else [])

    session.watch(draw, viewport, "embedding", "layers", "detector", "cut", "scope", "cells", "dark")


def _add_contours(session: Session, plot: figure, viewport: Callable[[State], q.Viewport]) -> None:
    lines = {level: plots.Lines(plot, **style) for level, style in CONTOUR_STYLES.items()}
    labels = ColumnDataSource({"x": [], "y": [], "text": []})
    text = plot.text(
        source=labels,
        anchor="center",
        text_font=value(plots.FONT),
        text_font_size="11px",
        text_font_style="bold",
        padding=(3, 1),
        border_radius=3,
        background_fill_alpha=0.72,
    )

    def draw(state: State) -> None:
        n_shown = len(session.display.samples) - len(state.hidden_samples)
        wanted = (
            {"contours", "labels"}.intersection(state.layers) if n_shown <= MAX_CONTOURED_SAMPLES else set()
        )
        found = q.contours(session.index, state.scope, state.centre) if wanted else []
        colours, theme = session.display.sample_colours, palette.theme(state.dark)
        for level, glyph in lines.items():
            contoured = found if "contours" in wanted else []
            glyph.show([(plots.strokes(each.lines[level]), colours[each.sample]) for each in contoured])
        labelled = found if "labels" in wanted else []
        labels.data = _apart(labelled, viewport(state))
        text.glyph.update(text_color=theme.text, background_fill_color=theme.surface)

    session.watch(draw, viewport, "embedding", "layers", "scope", "dark")


def _apart(samples: list[q.SampleContours], view: q.Viewport) -> dict[str, list[Any]]:
    """The labels' columns, each label moved down until it covers no other."""
    pixel = (view.x1 - view.x0) / view.width
    labels: dict[str, list[Any]] = {"x": [], "y": [], "text": []}
    for sample in sorted(samples, key=lambda sample: -sample.label[1]):
        (x, y), text = sample.label, sample.sample[:24]
        for other_x, other_y, other in sorted(
            zip(*labels.values(), strict=True), key=lambda label: -label[1]
        ):
            if abs(x - other_x) < 4 * (len(text) + len(other)) * pixel and abs(y - other_y) < 16 * pixel:
                y = other_y - 16 * pixel
        for column, entry in zip(labels.values(), (x, y, text), strict=True):
            column.append(entry)
    return labels


def _add_regions(session: Session, plot: figure) -> None:
    halo = plots.Lines(plot, line_width=4.5, line_alpha=0.8, line_join="round")
    included = plots.Lines(plot, line_width=2.2, line_join="round")
    excluded = plots.Lines(plot, line_width=2.2, line_dash=[5, 4])

    def draw(state: State) -> None:
        outlines: dict[bool, list[tuple[np.ndarray, str]]] = {False: [], True: []}
        for region in state.regions:
            colour = palette.REGIONS[region.colour] + ("" if region is state.region else "80")
            for left_out, lines in outlines.items():
                shapes = (s for s in region.shapes if (s.subtract != region.inverted) == left_out)
                loops = [s.outline(state.centre) for s in shapes if s.embedding == state.embedding]
                if loops:
                    lines.append((plots.strokes(np.vstack([loop, loop[:1]]) for loop in loops), colour))
        every = [points for lines in outlines.values() for points, _ in lines]
        halo.show([(plots.strokes(every), palette.theme(state.dark).surface)] if every else [])
        included.show(outlines[False])
        excluded.show(outlines[True])

    session.watch(draw, "regions", "active", "embedding", "centre", "dark")


def _add_tapped(session: Session, plot: figure) -> None:
    source = ColumnDataSource({"x": [], "y": []})
    ring = plot.scatter(source=source, size=13, fill_color=None, line_width=2.5)

    def draw(state: State) -> None:
        columns = session.atlas.embeddings[state.embedding].columns
        points = (
            np.empty((0, 2))
            if state.row is None
            else session.atlas.to_pandas(columns, [state.row]).to_numpy()
        )
        if state.centre and isinstance(disk := session.index.geometry, Poincare):
            points = disk.recentre(points, state.centre)
        source.data = {"x": points[:, 0].tolist(), "y": points[:, 1].tolist()}
        ring.glyph.line_color = palette.theme(state.dark).text

    session.watch(draw, "row", "embedding", "centre", "dark")
