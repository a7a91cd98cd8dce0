"""The library's charts with axes, as SVG that stretches to fill its place.

Explore redraws six of them on every lasso. As Bokeh figures they took three times as long to paint as all
the rest of a frame (tests/benchmarks/dashboard.py has such figures as its peer).
"""

import math
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from jetlens.plot.chart import Band, Chart, Curve, Dots, Mark, Span
from jetlens_dashboard.ui.html import Html, element, join

UNITS = 4000  # across a frame; whole numbers are the quickest to write and to read
_STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
_DASHES = {"solid": None, "dashed": "5 4", "dotted": "2 3"}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LETTERS_ACROSS = 30  # of the labels along x

Axes = tuple[Span, Span, bool]  # the limits of x and y, and whether y is logarithmic
Ticks = list[tuple[float, str]]  # a share of the way along an axis, and its label


def canvas(label: str, **params: Any) -> Html:
    """A block that can hold graphs."""
    return Html(label=label, stylesheets=[_STYLE], **params)


def graph(chart: Chart, name: str, title: str = "", brush: str | None = None) -> Markup:
    """A chart over its lower panel, if it has one.

    With `brush`, a drag across it sends the action "brush" with "START END BRUSH", where the two numbers are
    shares of its width. They are equal for a click.
    """
    parts = [element("b", title, classes="clip")] if title else []
    parts += _panel(chart, 3 if brush else 5, chart.below is None, name, brush)
    if chart.below:
        parts += _panel(chart.below, 2, True, "ratio", None)
    parts.append(element("span", chart.x, classes="x clip", title=chart.x))
    return element(
        "div", *parts, classes="graph" + " with-ratio" * bool(chart.below) + " titled" * bool(title)
    )


def _panel(chart: Chart, n_ticks: int, has_x_labels: bool, name: str, brush: str | None) -> list[Markup]:
    across = _ticks(chart.xlim, 6)
    if sum(len(text) + 1 for _, text in across) > _LETTERS_ACROSS:
        across = _ticks(chart.xlim, 3)
    up = _powers(chart.ylim, n_ticks) if chart.log_y else _ticks(chart.ylim, n_ticks + 1)
    grid = "".join(f"M0 {UNITS * (1 - at):.0f}H{UNITS}" for at, _ in up)
    grid += "".join(f"M{UNITS * at:.0f} {UNITS}v{-UNITS if brush is None else -120}" for at, _ in across)
    axes = (chart.xlim, chart.ylim, chart.log_y)
    lines = [element("path", d=grid, classes="grid"), *(_line(mark, axes) for mark in chart.marks)]
    dots = [dot for mark in chart.marks if isinstance(mark, Dots) for dot in _dots(mark, axes)]
    labels = [f'<text x="-4" y="{1 - at:.1%}" class="up">{text}</text>' for at, text in up]
    labels += [f'<text x="{at:.1%}" y="100%" dy="12">{text}</text>' for at, text in across if has_x_labels]
    stretched = element("svg", *lines, viewBox=f"0 0 {UNITS} {UNITS}", preserveAspectRatio="none")
    frame = element(
        "div",
        element("svg", stretched, Markup("".join(labels)), *dots),
        classes="frame" + " labelled" * has_x_labels,
        role="img",
        aria_label=f"{chart.y} against {chart.x}",
        data_name=name,
        data_limits=" ".join(str(float(end)) for end in (*chart.xlim, *chart.ylim)),
        data_brush=brush,
    )
    widest = max((len(text) for _, text in up), default=0)
    return [element("span", chart.y, classes="y", style=f"margin-right:{max(widest, 3) + 0.7}ch"), frame]


def _shares(points: np.ndarray, axes: Axes) -> np.ndarray:
    """Points as shares of the frame, from its top left."""
    (x, y), ((x0, x1), ylim, log_y) = points.T, axes
    y0, y1 = np.log10(ylim) if log_y else ylim
    with np.errstate(all="ignore"):
        return np.column_stack([(x - x0) / (x1 - x0), (y1 - (np.log10(y) if log_y else y)) / (y1 - y0)])


def _path(shares: np.ndarray) -> str:
    shown = np.isfinite(shares[:, 0] + shares[:, 1])
    whole = np.rint(UNITS * shares[shown].clip(-100, 100)).astype(int)
    starts = np.flatnonzero(~np.append(False, shown[:-1])[shown]).tolist()
    form = "".join("M%d %d" + "L%d %d" * (b - a - 1) for a, b in pairwise([*starts, len(whole)]))
    return form % tuple(whole.ravel().tolist())


@lru_cache(maxsize=256)  # a move of the threshold draws the same curves again
def _line(mark: Mark, axes: Axes) -> str:
    if isinstance(mark, Curve):
        look = {"stroke": mark.colour, "stroke_width": mark.width, "stroke_dasharray": _DASHES[mark.dash]}
        path = _path(_shares(mark.points, axes))
        return element("path", d=path, stroke_opacity=mark.alpha, data_label=mark.label or None, **look)
    if isinstance(mark, Band):
        around = _shares(np.c_[np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]]], axes)
        path = _path(around[np.isfinite(around).all(axis=1)])
        return element("path", d=path, fill=mark.colour, fill_opacity=mark.alpha, classes="band")
    return ""


def _dots(mark: Dots, axes: Axes) -> list[Markup]:
    look = {"r": f"{np.max(mark.size) / 2:g}", "stroke": mark.colour, "fill": mark.fill or mark.colour}
    inside = (point for point in _shares(mark.points, axes).tolist() if all(0 <= at <= 1 for at in point))
    return [element("circle", cx=f"{x:.2%}", cy=f"{y:.2%}", **look) for x, y in inside]


@lru_cache(maxsize=256)
def _ticks(span: Span, most: int) -> Ticks:
    low, high = map(float, span)
    decade = math.floor(math.log10((high - low) / most))
    step = next(s for factor in (1, 2, 5, 10) if (high - low) / (s := factor * 10.0**decade) <= most)
    values = [n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    digits = math.floor(math.log10(max(abs(low), abs(high)))) - decade + 1
    return [((value - low) / (high - low), _number(value, digits)) for value in values]


def _powers(span: Span, most: int) -> Ticks:
    low, high = np.log10(span).tolist()
    powers = range(math.ceil(low), math.floor(high) + 1, max(1, math.ceil((high - low) / (most + 1))))
    return [((power - low) / (high - low), _number(10.0**power, 1, plain=(1, 100))) for power in powers]


def _number(value: float, digits: int, plain: Span = (1e-4, 99_999)) -> str:
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    if value == 0 or plain[0] <= abs(value) <= plain[1] or digits > 3:
        text = np.format_float_positional(float(f"{mantissa}e{power}") + 0.0, trim="-")
    else:
        factor = f"{float(mantissa):g}\N{MULTIPLICATION SIGN}" * (float(mantissa) != 1)
        text = f"{factor}10{str(int(power)).translate(_RAISED)}"
    return text.replace("-", "\N{MINUS SIGN}")


def grid(graphs: list[Markup], least_height: int = 0) -> Markup:
    """Graphs in two columns that share their block's height."""
    return element(
        "div", join(graphs), classes="graphs", style=f"grid-auto-rows:minmax({least_height}px,1fr)"
    )
