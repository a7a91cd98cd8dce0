"""Noticing that the atlas has changed on disk, and offering to reload it."""

from collections.abc import Callable

from jetlens import JetlensError
from jetlens_dashboard.session.catalogue import AtlasDisplay, Catalogue
from jetlens_dashboard.session.preparation import preparation_of
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State, adapted
from jetlens_dashboard.ui import html

CHECK_SECONDS = 2

Reopen = Callable[[AtlasDisplay, State], object]


def reload_offer(session: Session, catalogue: Catalogue, reopen: Reopen) -> html.Html:
    """A button that appears when it is needed. `reopen` must replace the page by one with that state."""
    block = html.Html(label="reload", sizing_mode=None, align="center", styles={"flex": "0 1 auto"})
    name = session.display.name

    def check() -> None:
        if not session.is_outdated and session.atlas.has_changed:
            session.is_outdated = True
            session.frames.request()

    def read() -> AtlasDisplay | None:
        try:
            display = catalogue.latest(name)
        except JetlensError:
            return None
        preparation_of(display).done.wait()
        return display

    def show(display: AtlasDisplay | None) -> None:
        if display is None:
            session.notify("The atlas cannot be read just now. If it is being written, try again afterwards.")
        else:
            reopen(display, carried_over(session, display))

    def start(_: str) -> None:
        session.compute(read, show)
        session.frames.request()

    def draw(_: State) -> None:
        if not session.is_outdated:
            return
        text = "Reloading\N{HORIZONTAL ELLIPSIS}" if session.computing(show) else "Atlas changed: reload"
        tooltip = "This page shows the atlas as it was. Read it again, and keep the view."
        block.show(html.button(text, "reload", tooltip=tooltip, classes="notice"))

    block.on("reload", start)
    session.frames.every(CHECK_SECONDS, check)
    session.watch(draw, lambda _: (session.is_outdated, session.computing(show)))
    return block


def carried_over(session: Session, display: AtlasDisplay) -> State:
    """A new score is what the reload was for, so it is switched on."""
    state = session.state
    added = [name for name in display.atlas.detectors if name not in session.atlas.detectors]
    # A threshold that is given as a score belongs to the detector on the map.
    on_map = added[0] if added and state.threshold_as != "score" else state.detector
    return adapted(state.but(detectors=[*state.detectors, *added], detector=on_map), display)
