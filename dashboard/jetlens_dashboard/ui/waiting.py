"""Answers that are worked out on a thread. Until the new one comes, the old one is faded."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from panel.viewable import Viewable

from jetlens import queries as q
from jetlens_dashboard.session.session import Input, Session

T = TypeVar("T")

# The delay keeps a quick answer from flickering.
_STALE = {"opacity": "0.3", "transition": "opacity 0.15s 0.25s"}
_FRESH = {"opacity": "1", "transition": "none"}


def follow(
    session: Session,
    parts: Sequence[Viewable],
    make: Callable[[q.ResolvedView], T],
    show: Callable[[q.ResolvedView, T], object],
    *inputs: Input,
) -> None:
    """Ask the library whenever one of `inputs` has changed, and `show` its answer in these parts."""

    def fade(look: dict[str, str]) -> None:
        for part in parts:
            part.styles = part.styles | look

    def deliver(answer: tuple[q.ResolvedView, T]) -> None:
        show(*answer)
        fade(_FRESH)

    def ask(_: object) -> None:
        resolved = session.resolved
        fade(_STALE)
        session.compute(lambda: (resolved, make(resolved)), deliver)

    session.watch(ask, *inputs)
