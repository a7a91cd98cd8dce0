"""The library's square charts as inline SVG, which is light enough for a dozen thumbnails at once."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from markupsafe import Markup

from jetlens.plot import palette
from jetlens.plot.chart import Chart, Curve, Dots, Image, Mark
from jetlens_dashboard.ui.html import Html, element
from jetlens_dashboard.ui.plots import key

HALF = 100  # the frame runs from -HALF to HALF, and y is flipped on the way in
MAX_DRAWN = 400
_BOX = {"x": -HALF, "y": -HALF, "width": 2 * HALF, "height": 2 * HALF}
_STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
# Corners of the markers, for a radius of 1. A triangle has the area of the circle.
_TRIANGLE = 1.555 * np.array([[0, -1], [0.866, 0.5], [-0.866, 0.5]])
_CORNERS = {
    "up": _TRIANGLE,
    "down": -_TRIANGLE,
    "cross": np.array([[-1, 0], [1, 0], [0, 0], [0, -1], [0, 1], [0, 0]]),
}


def canvas(label: str, **params: Any) -> Html:
    """A block that can hold drawings."""
    return Html(label=label, stylesheets=[_STYLE], **params)


def figure(chart: Chart, heading: str = "") -> Markup:
    """A drawing that fills its block, over its key."""
    return element("div", heading, svg(chart), element("div", key(chart), classes="key"), classes="figure")


def svg(chart: Chart) -> Markup:
    """A chart that is centred on the origin, with axes if they have titles."""
    reach, pixel = chart.xlim[1], 2 * HALF / chart.size[0]
    marks = (_drawn(mark, HALF / reach, pixel) for mark in chart.marks)
    parts = [element("svg", *marks, viewBox=" ".join(map(str, _BOX.values())), **_BOX)]
    parts.append(element("rect", classes="border", **_BOX))
    if not chart.x:
        return element("svg", *parts, viewBox="-101 -101 202 202", classes="drawing")
    for step in (-1, 0, 1):
        label, at = f"{step * reach:g}".replace("-", "\N{MINUS SIGN}"), step * HALF
        parts.append(element("path", d=f"M{at} {HALF}v3M{-HALF} {at}h-3", classes="border"))
        parts.append(element("text", label, x=at, y=HALF + 13))
        parts.append(element("text", label, x=-HALF - 5, y=3 - at, classes="end"))
    parts.append(element("text", chart.x, y=HALF + 25, classes="title"))
    parts.append(element("text", chart.y, y=-HALF - 20, transform="rotate(-90)", classes="title"))
    return element("svg", *parts, viewBox="-131 -106 241 235", classes="drawing")


def _drawn(mark: Mark, zoom: float, pixel: float) -> str:
    if isinstance(mark, Image):
        return _pixels(mark)
    if isinstance(mark, Curve):
        look = {"stroke": mark.colour, "stroke_width": f"{mark.width * pixel:.2f}", "opacity": mark.alpha}
        return element("path", d=_path(mark.points * [zoom, -zoom]), classes="line", **look)
    if not isinstance(mark, Dots):
        return ""
    points, shapes = mark.points[:MAX_DRAWN] * [zoom, -zoom], []
    radii = np.broadcast_to(mark.size, len(mark.points)) * pixel / 2
    for at in np.flatnonzero(np.isfinite(points[:, 0])).tolist():
        facts = ", ".join(f"{title} {_fact(values[at])}" for title, values in mark.details.items())
        tooltip, (x, y) = element("title", facts) if facts else "", points[at]
        if mark.marker in _CORNERS:
            shapes.append(
                element("path", tooltip, d=_path(points[at] + radii[at] * _CORNERS[mark.marker]) + "z")
            )
        else:
            shapes.append(element("circle", tooltip, cx=f"{x:.1f}", cy=f"{y:.1f}", r=f"{radii[at]:.2f}"))
    look = {"fill": mark.colour, "stroke": mark.colour, "fill_opacity": 0.7 * mark.alpha}
    return element("g", *shapes, classes=f"dots {mark.marker}", **look)


def _fact(value: object) -> str:
    return str(value) if isinstance(value, str) else f"{value:.3g}"


def _path(points: np.ndarray) -> str:
    shown = np.isfinite(points[:, 0])
    moves = np.where(np.append(False, shown[:-1]), "L", "M")
    return "".join(f"{move}{x:.1f} {y:.1f}" for move, (x, y) in zip(moves[shown], points[shown], strict=True))


def _pixels(mark: Image) -> Markup:
    """An image that fills the frame."""
    values = mark.values
    if (scale := mark.scale) is not None:
        along = np.log if scale.log else np.asarray
        level = np.nan_to_num(np.interp(along(values), along(scale.span), (0, len(scale.colours) - 1)))
        table = np.array([[*palette.rgb(colour), 255] for colour in scale.colours], np.uint8)
        values = table.view(np.uint32)[np.rint(level).astype(int), 0] * np.isfinite(values)
    return element("image", href=png_address(values), **_BOX)


def png_address(pixels: np.ndarray) -> str:
    """A data URL for uint32 RGBA pixels whose first row is the bottom."""
    buffer, rgba = io.BytesIO(), np.ascontiguousarray(pixels[::-1]).view(np.uint8)
    PIL.Image.fromarray(rgba.reshape(*pixels.shape, 4)).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
