"""Text, tables and legends. Plain strings are always escaped; only `Markup` is HTML."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import param
from markupsafe import Markup, escape

from jetlens_dashboard.internals import PlainComponent

HERE = Path(__file__).parent


class Html(PlainComponent):
    """A block of HTML whose `button`s call back into Python. Updating it lays nothing else out again.

    An update keeps the elements that it can. To have one made afresh, give it another `data_key`.
    """

    markup = param.String(default="")
    plot = param.String(default="", doc="A plot whose resting mouse is sent as the action 'hover'.")

    _esm = (HERE / "html.js").read_text(encoding="utf-8")
    _stylesheets: ClassVar = [(HERE / "html.css").read_text(encoding="utf-8")]

    def __init__(self, content: str = "", label: str = "", **params: Any) -> None:
        """`label` becomes the CSS class `jl-<label>`, by which tests find the block."""
        defaults = {"margin": 0, "css_classes": [f"jl-{label}"] if label else []}
        if "width" not in params:
            defaults["sizing_mode"] = "stretch_width"
        super().__init__(markup=str(escape(content)), **(defaults | params))
        self._handlers: dict[str, Callable[[str], object]] = {}
        self.parts: tuple[Html, ...] = ()  # see `together`

    def show(self, *parts: str) -> None:  # type: ignore[override]  # Panel's would start a server
        self.markup = str(join(parts))

    def on(self, action: str, handler: Callable[[str], object]) -> None:
        """Call `handler(value)` when a `button(..., action, value)` is pressed or a `field` is changed."""
        self._handlers[action] = handler

    def _handle_msg(self, data: Any) -> None:
        if self.parts:
            self.parts[int(data["part"])]._handle_msg(data)
        elif data["action"] in self._handlers:
            self._handlers[data["action"]](str(data["value"]))


def together(*parts: Html, layout: str, **params: Any) -> Html:
    """Several blocks as one component, since each component adds to the time that a page takes to open.

    `layout` is the CSS of the element around them. Of its own options, a block keeps only `visible`,
    `styles`, `width` and `min_height`, and whether it stretches.
    """

    def draw(*_: object) -> None:
        whole.show(element("div", *(_as_part(part, place) for place, part in enumerate(parts)), style=layout))

    whole = Html(**params)
    whole.parts = parts
    for part in parts:
        part.param.watch(draw, ["markup", "visible", "styles"])
    draw()
    return whole


def _as_part(part: Html, place: int) -> Markup:
    sizes = {"width": part.width, "min-height": part.min_height}
    styles = {"min-width": "0", "flex": "1 1 auto" if part.sizing_mode and part.width is None else "none"}
    styles |= {name: f"{size}px" for name, size in sizes.items() if size is not None} | part.styles
    return element(
        "div",
        element("div", Markup(part.markup)),
        classes=" ".join(part.css_classes),
        style=";".join(map(":".join, styles.items())),
        hidden=None if part.visible else "",
        data_part=place,
    )


def join(parts: Iterable[str], separator: str = "") -> Markup:
    return Markup(separator).join(parts)


def element(tag: str, *content: str, **attributes: object) -> Markup:
    """An element with escaped content and attributes. `classes` stands for `class`, `_` for `-`.

    >>> element("b", "<i>", classes="note")
    Markup('<b class="note">&lt;i&gt;</b>')
    """
    listed = "".join(
        f' {"class" if name == "classes" else name.replace("_", "-")}="{_escaped(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{listed}>{''.join(map(_escaped, content))}</{tag}>")


def _escaped(value: object) -> str:
    return value if isinstance(value, Markup) else escape(value)


def button(
    content: str, action: str, value: object = "", *, tooltip: str, on: bool | None = None, classes: str = ""
) -> Markup:
    """`on` makes it a switch, and says which way it stands."""
    pressed = None if on is None else str(on).lower()
    return element(
        "button",
        content,
        classes=classes,
        title=tooltip,
        aria_pressed=pressed,
        data_action=action,
        data_value=value,
    )


def field(value: str, action: str, *, tooltip: str, width: str = "6em", hint: str | None = None) -> Markup:
    """A line of text to edit in place. `hint` stands in it while it is empty."""
    return element(
        "input", value=value, title=tooltip, placeholder=hint, data_action=action, style=f"width:{width}"
    )


def upload(title: str, action: str, *, tooltip: str) -> Markup:
    """A button that picks a text file in the browser, and hands over its content."""
    return element(
        "label", title, element("input", type="file", data_action=action), classes="upload", title=tooltip
    )


def swatch(colour: str) -> Markup:
    return element("i", classes="swatch", style=f"background:{colour}")


def heading(text: str) -> Markup:
    return element("div", text, classes="heading")


def note(*content: str) -> Markup:
    return element("div", *content, classes="note")


def with_code(text: str) -> Markup:
    """A message of the library, with the commands that it puts between backticks set as code."""
    return join(element("code", part) if place % 2 else part for place, part in enumerate(text.split("`")))


def number(value: float | None, form: str = ".3g", reason: str = "undefined") -> Markup:
    """An undefined number reads as a dash, with its reason as the tooltip."""
    if value is None or math.isnan(value):
        return element("span", "\N{EN DASH}", title=reason, classes="undefined")
    return escape(format(value, form))


def stored(value: object) -> str:
    """A value of an atlas's column. Ids keep every digit."""
    return number(float(value), ".4g") if isinstance(value, float | np.floating) else str(value)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Markup:
    head = element("tr", *(element("th", cell) for cell in header))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    return element("table", element("thead", head), element("tbody", *body))
