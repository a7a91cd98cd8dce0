"""One mark of a plot on a page: the renderer that HoloViews made for it, which later marks take over."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import bokeh.plotting
import holoviews as hv
import numpy as np
from bokeh.core.serialization import Serializable, Serializer
from bokeh.models import CDSView, ColumnDataSource, GlyphRenderer, Plot

from jetlens.plot import elements, hover
from jetlens.plot.chart import Band, Bars, Chart, Curve, Dots, Image, Labels, Mark, Scale

Columns = dict[str, Any]

_DATA = {"points", "x", "low", "high", "values", "extent", "texts", "details", "edges", "fills", "label"}
_INLINE_BYTES = 20_000


@dataclass(eq=False)
class Layer:
    """It can show any mark of its `kind`. With no `mark` it is empty, and waits for one."""

    renderer: GlyphRenderer
    kind: Hashable
    mark: Mark | None
    columns: Columns
    style: dict[str, Any]
    tooltip: hover.Tooltip | None = None

    @classmethod
    def of(cls, renderer: GlyphRenderer, mark: Mark, beside: "Layer | None" = None) -> "Layer":
        """Take over what HoloViews has drawn. `beside` is any other layer of the figure."""
        renderer.update(**_glyphs(renderer.glyph), hover_glyph=None)
        renderer.name = getattr(mark, "label", None) or None
        if beside:  # each model that is spared makes the page open sooner
            renderer.data_source.selection_policy = beside.renderer.data_source.selection_policy
            renderer.view.filter = beside.renderer.view.filter
        columns = columns_of(mark)
        renderer.data_source.data.update(hover.detail_columns(mark))
        return cls(renderer, kind_of(mark), mark, columns, _style(mark))

    @classmethod
    def drawn(cls, mark: Mark, chart: Chart, beside: "Layer | None") -> "Layer":
        """Have HoloViews draw one more mark."""
        with elements.LOCK:
            element, board = elements.styled(mark, chart, bare=True), _drawing_board()
            plot_type = hv.Store.registry["bokeh"][type(element)]
            plot_type(element, overlaid=1, renderer=hv.Store.renderers["bokeh"]).initialize_plot(plot=board)
            return cls.of(board.renderers.pop(), mark, beside)

    def twin(self) -> "Layer":
        """An empty layer of the same kind. It takes a tenth of the time that HoloViews would."""
        empty: Columns = {name: [] for name in self.columns}
        policy = self.renderer.data_source.selection_policy
        renderer = GlyphRenderer(
            **_glyphs(self.renderer.glyph.clone()),
            data_source=ColumnDataSource(dict(empty), selection_policy=policy),
            view=CDSView(filter=self.renderer.view.filter),
        )
        return Layer(renderer, self.kind, None, empty, self.style, self.tooltip)

    def show(self, mark: Mark | None) -> None:
        """Only what differs is sent."""
        if mark is self.mark:
            return
        columns = columns_of(mark) if mark else {name: [] for name in self.columns}
        source = self.renderer.data_source
        if columns.keys() != self.columns.keys():
            source.data = {name: _to_send(values) for name, values in columns.items()}
        else:
            changed = [name for name, values in columns.items() if not _same(values, self.columns[name])]
            if changed:
                source.data.update({name: _to_send(columns[name]) for name in changed})
        if mark and _style(mark) != self.style:
            self.style = _style(mark)
            self.renderer.glyph.update(**self.style)
        self.renderer.name = getattr(mark, "label", None) or None
        self.mark, self.columns = mark, columns


def _glyphs(glyph: Any) -> dict[str, Any]:
    """Nothing is ever selected or muted. Left without a glyph for that, the browser would make one."""
    return dict.fromkeys(("glyph", "selection_glyph", "nonselection_glyph", "muted_glyph"), glyph)


def kind_of(mark: Mark) -> Hashable:
    """What HoloViews makes of a mark that cannot be changed afterwards."""
    if isinstance(mark, Curve):
        return Curve
    if isinstance(mark, Band):
        return type(mark).__name__
    values = {each.name: getattr(mark, each.name) for each in fields(mark) if each.name not in _DATA}
    if isinstance(mark, Dots):
        values |= {"edges": bool(mark.edges), "fills": bool(mark.fills)}
        if isinstance(mark.size, np.ndarray):
            values["size"] = None
    if isinstance(mark, Image):
        values["is_blank"] = elements.is_blank(mark)
    return type(mark).__name__, repr(values)


def _style(mark: Mark) -> dict[str, Any]:
    """The look of a line or an area, as HoloViews sets it on the glyph."""
    if isinstance(mark, Curve):
        line = {"color": mark.colour, "alpha": mark.alpha, "width": mark.width, "dash": mark.dash}
        return {f"line_{name}": value for name, value in line.items()}
    if isinstance(mark, Band):
        return {"fill_color": mark.colour, "fill_alpha": mark.alpha}
    return {}


def columns_of(mark: Mark) -> Columns:
    """A mark's data as HoloViews lays it out in the data source of its element."""
    if isinstance(mark, Image):
        x0, x1, y0, y1 = map(float, mark.extent)
        pixels = np.zeros(mark.values.shape, np.uint32) if elements.is_blank(mark) else mark.values
        return {"image": [pixels], "x": [x0], "y": [y0], "dw": [x1 - x0], "dh": [y1 - y0]}
    if isinstance(mark, Bars):
        edges = np.append(mark.x[::2], mark.x[-1])
        return {"left": edges[:-1], "right": edges[1:], "top": mark.high[::2].copy()}
    if isinstance(mark, Band):
        return {"x": np.r_[mark.x, mark.x[::-1]], "y": np.r_[mark.high, mark.low[::-1]]}
    assert not isinstance(mark, Scale)
    x, y = np.array(mark.points.reshape(-1, 2).T, float, order="C")
    if isinstance(mark, Labels):
        return {"x": x, "y": y, "text": list(mark.texts)}
    columns = {"x": x, "y": y} | hover.detail_columns(mark)
    if isinstance(mark, Dots):
        columns |= {"size": mark.size} if isinstance(mark.size, np.ndarray) else {}
        columns |= {"line_color": list(mark.edges)} if mark.edges else {}
        columns |= {"fill_color": list(mark.fills)} if mark.fills else {}
    return columns


def _same(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind == "f" == np.asarray(b).dtype.kind)
    if a and isinstance(a[0], np.ndarray):
        return _same(a[0], b[0])
    return a == list(b)


class _Inline(np.ndarray, Serializable):
    """An array that travels inside its message. Bokeh would send two more messages for each."""

    def to_serializable(self, serializer: Serializer) -> Any:
        return Serializer(deferred=False).encode(np.asarray(self))


def _to_send(values: Any) -> Any:
    is_small = isinstance(values, np.ndarray) and values.nbytes <= _INLINE_BYTES
    return values.view(_Inline) if is_small else values


@cache
def _drawing_board() -> Plot:
    """A figure on no page, so that no browser hears of the steps in which HoloViews styles a glyph."""
    return bokeh.plotting.figure(tools="")
