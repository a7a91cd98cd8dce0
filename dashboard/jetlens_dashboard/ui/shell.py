"""What is around every page: the HTML that is served first, and the theme's colours."""

import base64
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.document import Document

from jetlens.plot import palette, screen

HERE = Path(__file__).parent
_TEMPLATE = (HERE / "shell.html").read_text(encoding="utf-8")
_TUNING = (HERE / "tuning.js").read_text(encoding="utf-8")
_ICON = "data:image/svg+xml;base64," + base64.b64encode((HERE / "icon.svg").read_bytes()).decode()


def colours(dark: bool) -> dict[str, str]:
    """The theme as the CSS variables that every block's style uses."""
    theme = palette.theme(dark)
    named = {f"--{name}": getattr(theme, name) for name in ("surface", "text", "muted", "rule", "accent")}
    return named | {"--hover": f"{theme.text}10", "color-scheme": "dark" if dark else "light"}


def frame(*parts: Any, dark: bool = False) -> pn.Column:
    """A column that fills the window, or a notebook's cell."""
    look = {"background": "var(--surface)", "color": "var(--text)", "overflow": "hidden"}
    return pn.Column(*parts, sizing_mode="stretch_both", styles=look | colours(dark))


def serve_in(document: Document, dark: bool = False, atlas: str = "", picture: str = "") -> None:
    """`picture` is the address of an image to show while the rest loads."""
    style = ";".join(f"{name}:{value}" for name, value in colours(dark).items())
    document.template = _TEMPLATE
    document.template_variables.update(
        colours=style,
        font=screen.FONT,
        icon=_ICON,
        tuning=_TUNING,
        atlas=atlas,
        picture=picture,
        app_favicon="",
        apple_icon="",
    )
