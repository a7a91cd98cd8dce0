"""What the parts of the Detectors page share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markupsafe import Markup

from jetlens import query as q
from jetlens.query.view import DetectorOptions as Options
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State

# What every number at the working point depends on.
WORKING_POINT = ("embedding", "cut", "detector", "scope", "cells")

_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def measured(state: State) -> q.Selection:
    """The jets that the page describes, as an input to watch."""
    return state.scope if state.section(Options).whole_map else state.selection


def listed(session: Session) -> tuple[str, ...]:
    return session.resolved.listed


def pair(session: Session) -> tuple[str, ...]:
    return session.resolved.pair


def cuts(session: Session, detectors: Iterable[str]) -> dict[str, q.Cut]:
    return session.resolved.cuts(detectors)


def block(label: str, content: str = "", **params: Any) -> html.Html:
    return html.Html(content, label=label, stylesheets=[_STYLE], **params)


def title(text: str, *beside: str) -> Markup:
    return html.element("div", html.element("b", text), *beside, classes="line title")


def aside(text: str) -> Markup:
    return html.element("span", text, classes="note clip", title=text)


def named(session: Session, detector: str) -> Markup:
    return html.swatch(session.display.detector_colours[detector]) + detector


def switch(action: str, chosen: str, choices: Iterable[tuple[str, str, str]], classes: str = "") -> Markup:
    """Buttons of which one is down. Each choice is (value, title, tooltip)."""
    buttons = (
        html.button(text, action, value, tooltip=tip, on=value == chosen) for value, text, tip in choices
    )
    return html.element("span", *buttons, classes=f"group {classes}")
