"""Observed against expected: on the map, by kind, and in the bins of a column."""

import numpy as np

from jetlens.embedding.geometry import Poincare
from jetlens.index.cells import cell_index
from jetlens.measures.area.coverage import cell_image
from jetlens.measures.excess import tables as excess
from jetlens.measures.excess.tables import Counted
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import maps, palette
from jetlens.plot.chart import (
    Chart,
    Dots,
    Image,
    Labels,
    Mark,
    Outline,
    Scale,
    strokes,
)
from jetlens.plot.palette import LIGHT, Theme, blend
from jetlens.plot.resonance.spectrum import amount
from jetlens.plot.titles import map_axes

_FEWER, _MORE = "#2166d0", "#e0301e"
_DEEPEST = 4.0
_MOST_TOOLTIPS = 3000


def excess_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """Each cell of the map, with the strongest patches outlined and numbered."""
    found, index = excess.excess_map(resolved), resolved.index.raw
    table, grid, (values, scale) = found.counted.table, found.grid, _shades(found.counted, theme)
    occupied = cell_index(index, grid).cells
    frame, image = cell_image(index, grid, table.index.to_numpy(), values)
    _, behind = cell_image(index, grid, occupied, np.zeros(len(occupied)))
    faint = Scale((blend(theme.surface, theme.rule, 3)[1],) * 2, (0, 1))
    marks: list[Mark] = [
        Image(behind, maps.extent_of(frame), faint),
        Image(image, maps.extent_of(frame), scale),
    ]
    corners = grid.polygons(occupied).reshape(-1, 2) if len(occupied) else np.array([[0, 0], [1, 1]])
    if isinstance(index.geometry, Poincare):
        corners = np.array([[-1, -1], [1, 1]])
        marks.append(Outline(maps.RIM, theme.muted, width=1))
    if found.shapes:
        loops = (np.array([*shape.vertices, shape.vertices[0]]) for patch in found.shapes for shape in patch)
        # At a corner of its best cell, where it hides none of the colour that it points to.
        best = grid.polygons(np.array([cells[0] for cells in found.patches["cells"]]))[:, 0]
        numbers = [str(place + 1) for place in range(len(best))]
        marks += [
            Outline(strokes(loops), theme.text, width=1.5),
            Labels(best, numbers, theme.surface, theme.text),
        ]
    marks += _tooltips(found.counted, table[["x", "y"]].to_numpy())
    (x0, y0), (x1, y1), room = corners.min(axis=0), corners.max(axis=0), 0.02 * np.ptp(corners, axis=0).max()
    return Chart(
        marks,
        *map_axes(index),
        (x0 - room, x1 + room),
        (y0 - room, y1 + room),
        "Observed against expected",
        found.counted.describe(),
        equal=True,
        size=(440, 440),
        theme=theme,
    )


def excess_kinds_chart(resolved: ResolvedView, theme: Theme = LIGHT) -> Chart:
    """Shapes run down and sizes across, as in the grid of efficiencies."""
    counted, kinds = excess.excess_by_kind(resolved), resolved.kinds
    n_rows, n_columns, (values, scale) = (
        len(kinds.row_names),
        len(kinds.column_names),
        _shades(counted, theme),
    )
    x, y = counted.table["column"].to_numpy(int), n_rows - 1 - counted.table["row"].to_numpy(int)
    image, extent = np.full((n_rows, n_columns), np.nan), (-0.5, n_columns - 0.5, -0.5, n_rows - 0.5)
    image[y, x] = values
    points, stands_out = np.column_stack([x, y]), counted.table["global"].abs().to_numpy() >= excess.EVIDENCE
    marks: list[Mark] = [Image(image, extent, scale)]
    if stands_out.any():
        # A cell has room for four characters.
        texts = [f"{z:.{int(abs(z) < 9.95)}f}" for z in counted.table["global"][stands_out]]
        marks.append(Labels(points[stands_out], texts, LIGHT.surface))
    marks += _tooltips(counted, points)
    return Chart(marks, kinds.column_title, "", extent[:2], extent[2:], theme=theme).but(
        title="Observed against expected, by kind",
        note=counted.describe("kinds"),
        size=(440, 440),
        xticks=kinds.column_names,
        yticks=kinds.row_names[::-1],
    )


def kind_at(resolved: ResolvedView, x: float, y: float) -> int | None:
    """The kind at a point of its chart."""
    table, row = resolved.kinds.table, len(resolved.kinds.row_names) - 1 - round(y)
    return next(iter(table.index[(table["row"] == row) & (table["column"] == round(x))].tolist()), None)


def _shades(counted: Counted, theme: Theme) -> tuple[np.ndarray, Scale]:
    """With no valid significance, the colours show plain counts."""
    middle = blend(theme.rule, theme.muted, 8)[1]
    ramp = (*blend(_FEWER, middle, 21), *blend(middle, _MORE, 21)[1:])
    if counted.withheld:
        values = (counted.table["observed"] - counted.table["expected"]).to_numpy()
        deepest = float(np.abs(values).max(initial=1).round())
        return values, Scale(ramp, (-deepest, deepest), "Observed less expected")
    values = counted.table["local"].to_numpy()
    clipped = bool((np.abs(values) > _DEEPEST).any())
    return values, Scale(ramp, (-_DEEPEST, _DEEPEST), "Local significance", clipped=clipped)


def _tooltips(counted: Counted, points: np.ndarray) -> list[Mark]:
    table = counted.table
    if not 0 < len(table) <= _MOST_TOOLTIPS:
        return []
    details = {"Kind": list(table["label"])} if "label" in table else {}
    for name in ("observed", "expected"):
        pairs = zip(table[name], table[f"{name}_error"], strict=True)
        details[name.capitalize()] = [f"{amount(value)} ± {amount(error)}" for value, error in pairs]
    for name in () if counted.withheld else ("local", "global"):
        details[name.capitalize()] = [f"{value:.1f}\N{GREEK SMALL LETTER SIGMA}" for value in table[name]]
    return [Dots(points, palette.CLEAR, size=16, marker="square", alpha=0, details=details)]
