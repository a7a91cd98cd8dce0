"""The layers of Explore's map, written straight into the data sources of one lasting Bokeh figure.

The map is redrawn on every lasso and drag, and going through HoloViews each time would be slower
(tests/benchmarks/plots.py).
"""

from collections.abc import Sequence
from typing import Any

import bokeh.plotting
import numpy as np
from bokeh.core.properties import field, value
from bokeh.models import ColumnDataSource, GlyphRenderer, ImageRGBA, MultiLine, Scatter, Text

from jetlens.plot import palette, screen
from jetlens.plot.chart import Curve, Dots, Image, Labels, Mark

_COLUMNS = {
    "lines": ("xs", "ys", "line_color", "line_width", "line_dash", "line_alpha"),
    "dots": ("x", "y", "line_color", "fill_color", "size"),
    "labels": ("x", "y", "text"),
    "pixels": ("image", "x", "y", "dw", "dh"),
}
_GLYPHS: dict[str, tuple[Any, dict[str, Any]]] = {
    "lines": (MultiLine, {"line_join": "round"}),
    "dots": (Scatter, {"line_width": 1.5}),
    "labels": (Text, {"anchor": "center", "text_font": value(screen.FONT), "text_font_size": "11px"}),
    "pixels": (ImageRGBA, {}),
}


class Layer:
    """Marks that change together. `kinds` names the glyphs that they need, from the bottom up."""

    def __init__(self, plot: bokeh.plotting.figure, *kinds: str) -> None:
        self.renderers = {}
        for kind in kinds:
            (glyph, look), columns = _GLYPHS[kind], _COLUMNS[kind]
            source = ColumnDataSource({name: [] for name in columns}, syncable=False)
            # The figure's own methods would add three more glyphs for selections, which are never made here.
            self.renderers[kind] = GlyphRenderer(
                data_source=source,
                glyph=glyph(**{name: field(name) for name in columns}, **look),
                selection_glyph=None,
                nonselection_glyph=None,
                muted_glyph=None,
            )
        plot.renderers += self.renderers.values()

    def show(self, marks: Sequence[Mark]) -> None:
        rows: dict[str, list[tuple[Any, ...]]] = {kind: [] for kind in self.renderers}
        for mark in marks:
            if isinstance(mark, Curve):
                x, y = np.array(mark.points.T, float, order="C")
                rows["lines"].append((x, y, mark.colour, mark.width, mark.dash, mark.alpha))
            elif isinstance(mark, Dots):
                look = (mark.colour, mark.fill or mark.colour, mark.size)
                rows["dots"] += [(*at, *look) for at in mark.points.tolist()]
            elif isinstance(mark, Labels):
                named = zip(mark.points.tolist(), mark.texts, strict=True)
                rows["labels"] += [(*at, text) for at, text in named]
                self.renderers["labels"].glyph.text_color = mark.colour
                screen.box(self.renderers["labels"].glyph, mark.background or palette.CLEAR)
            elif isinstance(mark, Image):
                x0, x1, y0, y1 = mark.extent
                rows["pixels"].append((mark.values, x0, y0, x1 - x0, y1 - y0))
        for kind, renderer in self.renderers.items():
            source, columns = renderer.data_source, _COLUMNS[kind]
            if rows[kind] or len(source.data[columns[0]]):
                source.data = {name: [row[at] for row in rows[kind]] for at, name in enumerate(columns)}
