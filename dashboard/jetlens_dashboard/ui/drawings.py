"""Small pictures inside a block of HTML, which are light enough for dozens at once."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from markupsafe import Markup

from jetlens_dashboard.ui.html import Html, element

_STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")


def canvas(label: str, **params: Any) -> Html:
    """A block that can hold pictures."""
    return Html(label=label, stylesheets=[_STYLE], **params)


def thumbnail(pixels: np.ndarray) -> Markup:
    return element("img", src=png_address(pixels), alt="", classes="thumbnail")


def png_address(pixels: np.ndarray) -> str:
    """A data URL for uint32 RGBA pixels whose first row is the bottom."""
    buffer, rgba = io.BytesIO(), np.ascontiguousarray(pixels[::-1]).view(np.uint8)
    PIL.Image.fromarray(rgba.reshape(*pixels.shape, 4)).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
