"""What a mark says when the mouse points at it, in any Bokeh figure that HoloViews has made."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import CustomJS, GlyphRenderer, HoverTool, Plot

from jetlens.plot.chart import Band, Bars, Chart, Curve, Dots, Image, Mark, Outline

Tooltips = tuple[tuple[str, str], ...]

_NUMBER = "{%.4g}"
# Bokeh finds a line only within 2 pixels of the mouse, or else every line above and below it.
_NEAR = "export default (_args, _tool, {vars}) => Math.abs(vars.snap_sy - vars.sy) < 8"
_DEFINED = "export default (_args, _tool, {value}) => !Number.isNaN(value)"


class Tooltip(NamedTuple):
    """Marks with the same one share a tool. `only_if` is a field, and a test of its value in JavaScript."""

    lines: Tooltips
    mode: str
    only_if: tuple[str, str] | None


def detail_columns(mark: Mark) -> dict[str, Any]:
    """A mark's details under plain names, since their titles may be users' text."""
    details = mark.details.values() if isinstance(mark, Curve | Dots) else ()
    return {f"detail_{place}": _as_column(values) for place, values in enumerate(details)}


def _as_column(values: Any) -> Any:
    """Bokeh sends an array of texts far faster than a list, and cannot send 64-bit integers as an array."""
    array = np.asarray(values)
    return array if array.dtype.kind in "fU" else array.tolist()


def tooltip(mark: Mark, chart: Chart) -> Tooltip:
    only_if = None
    if type(mark) is Curve and not mark.details:
        only_if = "$y", _NEAR
    if isinstance(mark, Image) and mark.scale:
        only_if = "@image", _DEFINED
    return Tooltip(_lines(mark, chart), "vline" if type(mark) is Curve else "mouse", only_if)


def _lines(mark: Mark, chart: Chart) -> Tooltips:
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
    """Have the figure answer for one more mark."""
    said = tooltip(mark, chart)
    if not said.lines:
        return
    renderer.name = getattr(mark, "label", None) or None
    renderer.data_source.data.update(detail_columns(mark))
    for tool in _tools(figure):
        if _said_by(tool) == said:
            if renderer not in tool.renderers:
                tool.renderers = [*tool.renderers, renderer]
            return
    figure.add_tools(_new_tool(said, [renderer]))


def assign(figure: Plot, tooltips: Iterable[tuple[GlyphRenderer, Tooltip]]) -> None:
    """Have the figure answer for just these. Its tools are reworded, as a new one costs the browser more."""
    wanted: dict[Tooltip, list[GlyphRenderer]] = defaultdict(list)
    for renderer, said in tooltips:
        if said.lines:
            wanted[said].append(renderer)
    free = _tools(figure)
    for said, renderers in wanted.items():
        tool = next((each for each in free if _said_by(each)[1:] == said[1:]), None)
        if tool is None:
            figure.add_tools(_new_tool(said, renderers))
        else:
            free.remove(tool)
            tool.update(**_wording(said), renderers=renderers)
    if free:
        figure.remove_tools(*free)


def _new_tool(said: Tooltip, renderers: list[GlyphRenderer]) -> HoverTool:
    filters = {said.only_if[0]: CustomJS(code=said.only_if[1])} if said.only_if else {}
    options = {"line_policy": "nearest", "limit": 1, "visible": False}
    return HoverTool(**_wording(said), filters=filters, mode=said.mode, renderers=renderers, **options)


def _wording(said: Tooltip) -> dict[str, Any]:
    numbers = {field.removesuffix(_NUMBER): "printf" for _, field in said.lines if field.endswith(_NUMBER)}
    return {"tooltips": list(said.lines), "formatters": numbers}


def _said_by(tool: HoverTool) -> Tooltip:
    only_if = next(((field, test.code) for field, test in tool.filters.items()), None)
    return Tooltip(tuple(tool.tooltips or ()), tool.mode, only_if)


def _tools(figure: Plot) -> list[HoverTool]:
    return [tool for tool in figure.tools if isinstance(tool, HoverTool)]


def _position(chart: Chart, sign: str) -> Tooltips:
    """A place along an axis of names means nothing."""
    axes = (("x", chart.x, chart.xticks), ("y", chart.y, chart.yticks))
    return tuple((title or axis, f"{sign}{axis}{_NUMBER}") for axis, title, names in axes if not names)


def _is_decimal(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f"
