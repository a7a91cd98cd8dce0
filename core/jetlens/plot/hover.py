"""What a mark says when the mouse points at it, in any Bokeh figure that HoloViews has made."""

from typing import Any

import numpy as np
from bokeh.models import CustomJS, GlyphRenderer, HoverTool, Plot

from jetlens.plot.chart import Band, Bars, Chart, Curve, Dots, Image, Mark, Outline

Tooltips = tuple[tuple[str, str], ...]

_NUMBER = "{%.4g}"
# Bokeh finds a line only within 2 pixels of the mouse, or else every line above and below it.
_NEAR = "export default (_args, _tool, {vars}) => Math.abs(vars.snap_sy - vars.sy) < 8"
_DEFINED = "export default (_args, _tool, {value}) => !Number.isNaN(value)"


def detail_columns(mark: Mark) -> dict[str, Any]:
    """A mark's details under plain names, since their titles may be users' text."""
    details = mark.details.values() if isinstance(mark, Curve | Dots) else ()
    return {
        f"detail_{place}": values if _is_decimal(values) else np.asarray(values).tolist()
        for place, values in enumerate(details)
    }


def tooltips(mark: Mark, chart: Chart) -> Tooltips:
    """Each line's title and Bokeh's field for its value. A shape with no name has nothing to say."""
    if isinstance(mark, Curve | Dots) and mark.details:
        return tuple(
            (title, f"@detail_{place}" + _NUMBER * _is_decimal(values))
            for place, (title, values) in enumerate(mark.details.items())
        )
    if isinstance(mark, Image):
        value = ((mark.scale.title or "Value", f"@image{_NUMBER}"),) if mark.scale else ()
        return (*value, *_position(chart, "$"))
    if not isinstance(mark, Curve | Band | Dots):
        return ()
    if any(isinstance(each, Curve) and each.details for each in chart.marks):
        return ()  # that curve speaks for the whole chart
    name = (("", "$name"),) if mark.label else ()
    if isinstance(mark, Bars):
        return (*name, (chart.x, f"@left{_NUMBER}"), ("to", f"@right{_NUMBER}"), (chart.y, f"@top{_NUMBER}"))
    if isinstance(mark, Outline | Band):
        return name
    return (*name, *_position(chart, "@"))


def attach(figure: Plot, renderer: GlyphRenderer, mark: Mark, chart: Chart) -> None:
    """Have the figure answer for this mark. Marks that say the same things share a tool."""
    lines = list(tooltips(mark, chart))
    if not lines:
        return
    renderer.name = getattr(mark, "label", None)
    if columns := detail_columns(mark):
        renderer.data_source.data.update(columns)
    mode = "vline" if type(mark) is Curve else "mouse"
    for tool in _tools(figure):
        if (tool.tooltips, tool.mode) == (lines, mode):
            if renderer not in tool.renderers:
                tool.renderers = [*tool.renderers, renderer]
            return
    filters = {}
    if type(mark) is Curve and not mark.details:
        filters["$y"] = CustomJS(code=_NEAR)
    if isinstance(mark, Image) and mark.scale:
        filters["@image"] = CustomJS(code=_DEFINED)
    numbers = {field.removesuffix(_NUMBER): "printf" for _, field in lines if field.endswith(_NUMBER)}
    tool = HoverTool(tooltips=lines, formatters=numbers, filters=filters, mode=mode, renderers=[renderer])
    tool.update(line_policy="nearest", limit=1, visible=False)
    figure.add_tools(tool)


def keep_only(figure: Plot, renderers: list[GlyphRenderer]) -> None:
    """Forget the marks that are no longer drawn."""
    for tool in _tools(figure):
        tool.renderers = [each for each in tool.renderers if each in renderers]
        if not tool.renderers:
            figure.remove_tools(tool)


def _tools(figure: Plot) -> list[HoverTool]:
    return [tool for tool in figure.tools if isinstance(tool, HoverTool)]


def _position(chart: Chart, sign: str) -> Tooltips:
    """A place along an axis of names means nothing."""
    axes = (("x", chart.x, chart.xticks), ("y", chart.y, chart.yticks))
    return tuple((title or axis, f"{sign}{axis}{_NUMBER}") for axis, title, names in axes if not names)


def _is_decimal(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f"
