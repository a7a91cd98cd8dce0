"""What the parts of the Resonance page share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import panel as pn
from markupsafe import Markup

from jetlens.errors import JetlensError
from jetlens.plot.chart import Chart
from jetlens.plot.palette import Theme, theme
from jetlens.plot.spectrum import amount
from jetlens.query import ResolvedView
from jetlens.query.contrasts import ExcessOptions
from jetlens_dashboard import html
from jetlens_dashboard.session import Input, Session
from jetlens_dashboard.widgets import plots, waiting

T = TypeVar("T")

SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def block(label: str, **params: Any) -> html.Html:
    return html.Html(label=label, stylesheets=[_STYLE], **params)


def row(*parts: pn.viewable.Viewable, least: int = 340) -> pn.Row:
    return pn.Row(*parts, sizing_mode="stretch_both", min_height=least, styles={"gap": "14px"})


def follow(
    session: Session,
    faded: Sequence[pn.viewable.Viewable],
    make: Callable[[ResolvedView, Theme], T],
    show: Callable[[T], object],
    explain: Callable[[str], object],
    *more: Input,
) -> None:
    """Ask the library on a thread. If it has no answer, its reason takes the place of the last one."""

    def answer(resolved: ResolvedView) -> T | JetlensError:
        try:
            return make(resolved, theme(resolved.view.dark))
        except JetlensError as error:
            return error

    def deliver(_: ResolvedView, found: T | JetlensError) -> None:
        if isinstance(found, JetlensError):
            explain(str(found))
        else:
            show(found)

    waiting.follow(session, faded, answer, deliver, ExcessOptions, "dark", "scope", "embedding", *more)


def empty(session: Session, plot: plots.Plot, reason: str) -> None:
    plot.show(Chart([], "", "", (0, 1), (0, 1), reason=reason, theme=theme(session.state.dark)))


def switch(action: str, chosen: object, choices: Iterable[tuple[object, str, str]]) -> Markup:
    """Buttons of which one is down. Each choice is (value, title, tooltip)."""
    buttons = (
        html.button(text, action, value, tooltip=tip, on=value == chosen) for value, text, tip in choices
    )
    return html.element("span", *buttons, classes="group")


def with_error(value: float, error: float | None) -> Markup:
    return html.join([amount(value), html.element("small", f"±{amount(error)}") if error else ""])


def sigmas(value: float, reason: str) -> Markup:
    return html.number(value, ".1f", reason) + (SIGMA if value == value else "")
