"""What stands behind a hunt's verdict: its looks, the features that its excess needs, and its validation."""

from markupsafe import Markup

from jetlens import queries as q
from jetlens.queries import HuntResult, HuntWindow
from jetlens_dashboard.pages.resonance import parts
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html

_MOST_GROUPS = 8


def build(session: Session) -> html.Html:
    block = parts.block("hunt-checks")

    def draw(_: object) -> None:
        block.show(_checks(*q.chosen_test(session.resolved)[:2]))

    session.watch(draw, lambda _: q.chosen_test(session.resolved))
    return block


def _checks(hunt: HuntResult, window: HuntWindow) -> Markup:
    def card(title: str, aside: str, table: tuple[list[str], list[list[str]]]) -> Markup:
        heading = html.element("div", html.element("b", title), classes="line title")
        return html.element("div", heading, html.table(*table), html.note(aside))

    cards = []
    if len(window.looks) > 1:
        aside = f"The plots and the map show the best look, {window.look}."
        cards.append(card(f"Looks at {window.describe()}", aside, q.looks_table(hunt, window)))
    if window.shuffled and not hunt.is_refused:
        rows = [[group, f"{value:.1f}{parts.SIGMA}"] for group, value in window.shuffled.items()]
        aside = f"With nothing shuffled it has {window.unshuffled:.1f}{parts.SIGMA} local."
        cards.append(card("What the excess needs", aside, (["Shuffled", "Left"], rows[:_MOST_GROUPS])))
    validation = hunt.validation
    if validation and validation.nulls:
        cards.append(card("Validation with no signal", "Significances are global.", q.null_table(validation)))
    if validation and validation.reaches:
        cards.append(card("Validation with a signal", q.reach_caption(validation), q.reach_table(validation)))
    return html.element("div", *cards, classes="cards") if cards else Markup()
