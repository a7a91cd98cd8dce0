"""What the parts of the Detectors page share."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from markupsafe import Markup
from panel.viewable import Viewable

from jetlens import queries as q
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.ui import html, waiting

T = TypeVar("T")

MEASURING = "Measuring\N{HORIZONTAL ELLIPSIS}"

# What the numbers that go by kind depend on, beyond `inputs`.
GROUP = ("group", "groups")
KINDS = ("kind_source", *GROUP)

_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def inputs(session: Session) -> tuple[Input, ...]:
    """What every number on the page depends on: the jets, their name, and the working point."""
    jets = (lambda _: session.resolved.measured, lambda state: state.region and state.region.name)
    return (*jets, "embedding", "cut", "detector", "scope", "flat")


def follow(
    session: Session,
    parts: Sequence[Viewable],
    make: Callable[[q.ResolvedView], T],
    show: Callable[[q.ResolvedView, T], object],
    *more: Input,
) -> None:
    """Ask the library whenever the jets, the cuts or one of `more` change, and show that in these parts."""
    waiting.follow(session, parts, make, show, *inputs(session), *more)


def block(label: str, content: str = "", **params: Any) -> html.Html:
    return html.Html(content, label=label, stylesheets=[_STYLE], **params)


def title(text: str, *beside: str) -> Markup:
    return html.element("div", html.element("b", text), *beside, classes="line title")


def aside(text: str) -> Markup:
    return html.element("span", text, classes="note clip", title=text)


def switch(action: str, chosen: str, choices: Iterable[tuple[str, str, str]], classes: str = "") -> Markup:
    """Buttons of which one is down. Each choice is (value, title, tooltip)."""
    buttons = (
        html.button(text, action, value, tooltip=tip, on=value == chosen) for value, text, tip in choices
    )
    return html.element("span", *buttons, classes=f"group {classes}")


def with_error(value: float, error: float, form: str, reason: str) -> Markup:
    """A number and, in small type, the half-width of its interval."""
    interval = f"±{error:{form.lstrip('+')}}".replace("±0.", "±.")
    return html.number(value, form, reason) + (
        "" if math.isnan(value + error) else html.element("small", interval)
    )
