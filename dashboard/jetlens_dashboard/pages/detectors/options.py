"""The page's part of the state, and what its views share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from markupsafe import Markup

from jetlens import query as q
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import Section, State
from jetlens_dashboard.widgets import html

# Past this many, the tables list only the detectors that are chosen.
MAX_LISTED = 16
# What every number at the working point depends on.
WORKING_POINT = ("embedding", "cut", "detector", "scope", "cells")

_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")


class Options(Section):
    key = "detectors"

    first: str = ""
    second: str = ""
    show: Literal["coverage", "first", "second", "difference"] = "coverage"
    which: Literal["signal", "background", "unlabelled"] = "signal"
    ranked: bool = True
    sort: Literal["auc", "area_auc", "max_sic", "tpr", "area_tpr", "area_tpr_half", "sculpting"] = "area_auc"
    worst_first: bool = False
    whole_map: bool = False


def measured(state: State) -> q.Selection:
    """The jets that the page describes."""
    return state.scope if state.section(Options).whole_map else state.selection


def listed(session: Session) -> tuple[str, ...]:
    every = session.atlas.detectors
    return every if len(every) <= MAX_LISTED else session.state.detectors


def pair(session: Session) -> tuple[str, ...]:
    """The two detectors to compare: as picked, else the chosen ones first. One, if the atlas has no more."""
    options, every = session.state.section(Options), session.atlas.detectors
    wanted = (options.first, options.second, *session.state.detectors, *every)
    return tuple(name for name in dict.fromkeys(wanted) if name in every)[:2]


def cuts(session: Session, detectors: Iterable[str]) -> dict[str, q.Cut]:
    return {name: session.cut(name) for name in detectors}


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
