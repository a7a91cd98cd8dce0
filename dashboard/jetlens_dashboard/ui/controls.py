"""Controls that read and write one field of the state, or of one of its sections."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from markupsafe import Markup

from jetlens import JetlensError
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui.html import Html, button, element


def choice(
    session: Session,
    field: str,
    options: Iterable[tuple[Any, str, str]],
    *,
    section: type[Section] | None = None,
    **params: Any,
) -> Html:
    """A row of buttons of which one is down. Each option is (value, title, tooltip)."""
    options = list(options)
    block = Html(label=field, **params)
    block.on("choose", lambda index: session.update(section, **{field: options[int(index)][0]}))

    def read(state: State) -> Any:
        return getattr(state if section is None else state.section(section), field)

    def draw(state: State) -> None:
        buttons = (
            button(title, "choose", index, tooltip=tooltip, on=value == read(state))
            for index, (value, title, tooltip) in enumerate(options)
        )
        block.show(element("div", *buttons, classes="group fill"))

    session.watch(draw, read)
    return block


def type_in(session: Session, title: str, field: str, value: object, **others: object) -> None:
    """Set a field of the state to what was typed. A refusal calls the field by its `title` on screen."""

    def changed(state: State) -> State:
        try:
            return state.but(**{field: value}, **others)
        except JetlensError as error:
            raise JetlensError(title + str(error).removeprefix(field)) from None

    session.edit(changed)


def typed_number(text: str, title: str) -> float | None:
    """What was typed into the field of this title, or None if that is empty."""
    try:
        number = float(text) if text.strip() else None
    except ValueError:
        number = math.nan
    if number is not None and not math.isfinite(number):
        raise JetlensError(f"{title}: give a number, or leave it empty.")
    return number


def dropdown(action: str, options: Mapping[str, str], chosen: str, *, tooltip: str) -> Markup:
    """A compact list inside an `Html` block. `options` maps each value to what is shown."""
    entries = (
        element("option", title, value=value, selected="" if value == chosen else None)
        for value, title in options.items()
    )
    return element("select", *entries, title=tooltip, data_action=action)


def toggled(members: tuple[str, ...], member: str) -> tuple[str, ...]:
    return tuple(other for other in members if other != member) if member in members else (*members, member)
