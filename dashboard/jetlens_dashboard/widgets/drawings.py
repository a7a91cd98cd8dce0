"""Jets and images as inline SVG, which is light enough for a dozen thumbnails and follows the theme."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from PIL import Image

from jetlens_dashboard.widgets.html import Html, element

HALF = 100  # the frame runs from -HALF to HALF, and y is flipped on the way in
LARGEST_RADIUS = 24
MAX_DRAWN = 400
OTHER = "#e76300"  # the second of two jets; the first has the accent colour
_STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8") + f":host {{ --other: {OTHER} }}"


def canvas(label: str, **params: Any) -> Html:
    """A block that can hold drawings."""
    return Html(label=label, stylesheets=[_STYLE], **params)


def frame(*content: str, reach: float, x: str = "", y: str = "") -> Markup:
    """A square of half-width `reach`, with axes if they are given titles."""
    box = {"x": -HALF, "y": -HALF, "width": 2 * HALF, "height": 2 * HALF}
    inside = element("svg", *content, viewBox=" ".join(map(str, box.values())), **box)
    parts = [inside, element("rect", classes="border", **box)]
    if not x:
        return element("svg", *parts, viewBox="-101 -101 202 202", classes="drawing")
    for step in (-1, 0, 1):
        label, at = f"{step * reach:g}".replace("-", "\N{MINUS SIGN}"), step * HALF
        parts.append(element("path", d=f"M{at} {HALF}v3M{-HALF} {at}h-3", classes="border"))
        parts.append(element("text", label, x=at, y=HALF + 13))
        parts.append(element("text", label, x=-HALF - 5, y=3 - at, classes="end"))
    parts.append(element("text", x, y=HALF + 25, classes="title"))
    parts.append(element("text", y, y=-HALF - 20, transform="rotate(-90)", classes="title"))
    return element("svg", *parts, viewBox="-131 -106 241 235", classes="drawing")


def discs(particles: np.ndarray, reach: float, classes: str = "own", unit: str = "") -> Markup:
    """Rows of weight, x, y, with area by share of the weight. A `unit` gives each disc a tooltip."""
    radii = LARGEST_RADIUS * np.sqrt(particles[:, 0] / particles[:, 0].sum())
    circles = (
        element(
            "circle",
            element("title", f"{weight:.3g} {unit} at {x:.3f}, {y:.3f}") if unit else "",
            cx=f"{x * HALF / reach:.1f}",
            cy=f"{-y * HALF / reach:.1f}",
            r=f"{radius:.2f}",
        )
        for (weight, x, y), radius in zip(particles[:MAX_DRAWN], radii, strict=False)
        if weight > 0
    )
    return element("g", *circles, classes=classes)


def dots(points: np.ndarray, reach: float, colour: str) -> Markup:
    strokes = "".join(f"M{x:.1f} {-y:.1f}h0" for x, y in points * HALF / reach)
    return element("path", d=strokes, stroke=colour, classes="dots")


def crosses(points: np.ndarray, reach: float) -> Markup:
    marks = (element("path", d=f"M{x - 5:.1f} {-y:.1f}h10m-5 -5v10") for x, y in points * HALF / reach)
    return element("g", *marks, classes="axes")


def flows(source: np.ndarray, target: np.ndarray, flow: np.ndarray, reach: float) -> Markup:
    """A line for each move, thicker for more weight."""
    start, end = (cloud[:, 1:] * [1, -1] * HALF / reach for cloud in (source, target))
    lines = (
        element(
            "path",
            d="M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*start[i], *end[j]),
            stroke_width=f"{0.3 + 5 * np.sqrt(flow[i, j]):.2f}",
        )
        for i, j in np.argwhere(flow > 1e-9)
    )
    return element("g", *lines, classes="flows")


def pixels(rgba: np.ndarray) -> Markup:
    """An (n, n, 4) uint8 image that fills the frame."""
    buffer = io.BytesIO()
    Image.fromarray(rgba).save(buffer, "PNG")
    source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return element("image", href=source, x=-HALF, y=-HALF, width=2 * HALF, height=2 * HALF)


def ink(image: np.ndarray, colour: str) -> Markup:
    """One colour, as opaque as the image is bright."""
    rgba = np.empty((*image.shape, 4), np.uint8)
    rgba[..., :3], rgba[..., 3] = list(bytes.fromhex(colour[1:])), 255 * image / image.max()
    return pixels(rgba)


def thumbnail(one: np.ndarray, reach: float, colour: str, is_image: bool) -> Markup:
    """A cloud or an image, in its sample's colour."""
    return frame(
        ink(one, colour) if is_image else element("g", discs(one, reach), style=f"--own:{colour}"),
        reach=reach,
    )
