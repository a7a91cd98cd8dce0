"""What the parts of the Resonance page share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import panel as pn
from markupsafe import Markup

from jetlens import JetlensError
from jetlens.plot.chart import Chart
from jetlens.plot.palette import Theme, theme
from jetlens.plot.resonance.spectrum import amount
from jetlens.queries import ExcessOptions, ResolvedView
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.ui import html, plots, waiting

T = TypeVar("T")

SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
_NEVER_SQUEEZED = {"flex": "1 0 auto", "height": "auto", "max-height": "none"}
_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def block(label: str, **params: Any) -> html.Html:
    return html.Html(label=label, stylesheets=[_STYLE], **params)


def stack(*parts: pn.viewable.Viewable, **params: Any) -> pn.Column:
    """It takes its share of a tall window. In a short one it keeps its height, and the page scrolls."""
    return pn.Column(*parts, sizing_mode="stretch_both", styles=_NEVER_SQUEEZED | {"gap": "4px"}, **params)


def row(*parts: pn.viewable.Viewable, least: int) -> pn.Row:
    """Parts side by side, each at least this high. One that finds no room goes below the others."""
    for part in parts:  # Panel works out a layout's `min_height` from its children, whatever is given
        part.styles = part.styles | {"min-height": f"{least}px"}
    styles = _NEVER_SQUEEZED | {"gap": "6px 14px", "flex-wrap": "wrap"}
    return pn.Row(*parts, sizing_mode="stretch_both", styles=styles)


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
