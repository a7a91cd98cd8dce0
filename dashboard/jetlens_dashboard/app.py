"""The page: header, sidebar and tabs around one session."""

import gc
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import panel as pn
import panel_material_ui as pmui
from panel.util import edit_readonly

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens.plot import palette
from jetlens.query.precomputation import precompute_breadths
from jetlens_dashboard import html, internals, pages
from jetlens_dashboard.catalogue import AtlasDisplay, open_catalogue
from jetlens_dashboard.session import Session, query_for
from jetlens_dashboard.state import State, adapted, initial
from jetlens_dashboard.tabs import Tabs
from jetlens_dashboard.views.flat import flat_notice
from jetlens_dashboard.views.reload import reload_offer
from jetlens_dashboard.views.sidebar import sidebar
from jetlens_dashboard.widgets import controls

ICON = Path(__file__).with_name("icon.svg")
PAGE_STYLE = {
    "& .MuiAppBar-root": {
        "bgcolor": "background.paper",
        "backgroundImage": "none",
        "color": "text.primary",
        "boxShadow": "0 1px var(--mui-palette-divider)",
    },
    "& .MuiToolbar-root": {"minHeight": "46px", "height": "46px"},
    "& .MuiToolbar-root .MuiIconButton-edgeStart": {"mr": 0},
    "& .MuiDrawer-paper": {"backgroundImage": "none"},
}


class Page(pmui.Page):
    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        with edit_readonly(self):  # or it would follow, and be redrawn for, the events of every session
            self.busy = False

    def get_root(self, *arguments: Any, **options: Any) -> Any:
        """Leave the figures' look to `plots`, which sets it on the server in the same frame as their data."""
        root = super().get_root(*arguments, **options)
        internals.leave_figures_unthemed(root)
        return root


def page_for_request(sources: Sequence[str]) -> pmui.Page:
    """What a browser gets. It may pick among the atlases being served, by name, and never name a path."""
    pn.extension()  # with no names, so that the browser fetches no library that the page does not use
    if document := pn.state.curdoc:
        internals.serve_own_stylesheets(document)
    asked = {name: values[0].decode(errors="replace") for name, values in pn.state.session_args.items()}
    try:
        catalogue = open_catalogue(tuple(sources))
    except JetlensError as error:
        return _message(str(error))
    name = asked.get("atlas", catalogue.names[0])
    if name not in catalogue.names:
        links = (html.element("a", each, href=f"?{urlencode({'atlas': each})}") for each in catalogue.names)
        return _message(f"This server has no atlas called {name[:80]}. It has: ", html.join(links, ", "))
    with suppress(JetlensError):  # while it is being rebuilt, the page offers to try again
        catalogue.latest(name)
    display = catalogue[name]
    state, problem = initial(display), ""
    try:
        if "view" in asked:
            linked = State.from_link(asked["view"])
            state = adapted(linked, display)
            problem = "" if state == linked else "Part of this link does not fit the atlas, and is left out."
    except JetlensError as error:
        problem = f"The link's view is left out. {error}"
    session = Session(display, state)
    if problem:
        session.notify(problem)
    offer = reload_offer(session, catalogue, partial(_reopen, session))
    return page_for(session, catalogue.names, [offer])


def _reopen(session: Session, display: AtlasDisplay, state: State) -> None:
    if "view=" not in (query := query_for(state)):
        raise JetlensError(
            "This view is too large for a link. Save it from the Export tab, and reload the page."
        )
    session.bridge.go(query)


def page_for(
    session: Session, atlases: Sequence[str] = (), notices: Sequence[html.Html] = (), **params: Any
) -> pmui.Page:
    tabs = Tabs(session, "page", pages, classes="pages")
    header = [
        _brand(session, atlases),
        tabs.menu,
        *notices,
        flat_notice(session),
        _history(session),
        *_log_out(),
    ]
    page = _page(
        header=[*header, session.toast, session.bridge],
        sidebar=[sidebar(session, tabs.controls)],
        main=[tabs.body],
        dark_theme=session.state.dark,
        **params,
    )
    internals.without_debounce(page).param.watch(lambda event: session.update(dark=event.new), "dark_theme")
    session.watch(lambda state: setattr(page, "dark_theme", state.dark), "dark")
    # A notebook's cell is too narrow for the sidebar beside the plots, so there it opens only on request.
    session.watch(
        lambda state: setattr(page, "sidebar_open", session.owns_page and bool(tabs.controls(state))),
        lambda state: bool(tabs.controls(state)),
    )
    session.draw()
    return page


def precompute(sources: Sequence[str]) -> None:
    """Index the atlases and draw each once, so that the first visitor waits no longer than the rest."""
    catalogue = open_catalogue(tuple(sources))
    displays = [catalogue[name] for name in catalogue.names]
    for display in displays:
        q.precompute(display.atlas)
        page_for(Session(display, initial(display)))
    gc.collect()
    gc.freeze()  # or every collection pauses all sessions to walk the imported libraries
    # Flat scores take a second for each detector, which the server's start should not wait for.
    first = q.ResolvedView(displays[0].atlas, initial(displays[0]))
    threading.Thread(target=precompute_breadths, args=[first], daemon=True).start()


def _page(**params: Any) -> pmui.Page:
    def material(theme: palette.Theme) -> dict[str, Any]:
        colours = {
            "primary": {"main": theme.accent},
            "background": {"default": theme.surface, "paper": theme.surface},
            "text": {"primary": theme.text, "secondary": theme.muted},
            "divider": theme.rule,
        }
        return {"palette": colours, "typography": {"fontSize": 13}}

    return Page(
        meta_title="jetlens",
        favicon=ICON,
        theme_config={"light": material(palette.LIGHT), "dark": material(palette.DARK)},
        sx=PAGE_STYLE,
        sidebar_width=232,
        sidebar_resizable=False,
        busy_indicator=None,
        **params,
    )


def _message(*text: str) -> pmui.Page:
    return _page(main=[html.Html(html.element("p", *text, classes="prose"), label="message", margin=40)])


def _brand(session: Session, atlases: Sequence[str]) -> html.Html:
    name = session.display.name
    tooltip = session.atlas.manifest["description"] or "The atlas that is shown"
    picker = controls.dropdown("atlas", {each: each for each in atlases or [name]}, name, tooltip=tooltip)
    block = html.Html(
        html.element("div", html.element("b", "jetlens"), picker, classes="line brand"),
        "atlas",
        width=216,
        align="center",
    )
    block.on("atlas", lambda name: session.bridge.go(urlencode({"atlas": name})))
    return block


def _log_out() -> list[html.Html]:
    context = pn.state.curdoc and pn.state.curdoc.session_context
    if not (address := getattr(context, "logout_url", None)):
        return []
    # It lies beside the page, whatever path a proxy has put that under.
    link = html.element("a", "Log out", href=address.rpartition("/")[2], title="End this browser's login")
    return [html.Html(link, "log-out", width=58, align="center")]


def _history(session: Session) -> html.Html:
    block = html.Html(label="history", width=104, align="center")
    block.on("undo", lambda _: session.undo())
    block.on("redo", lambda _: session.redo())

    def possible(_: State) -> tuple[bool, bool]:
        return bool(session.history.past), bool(session.history.future)

    def draw(state: State) -> None:
        can_undo, can_redo = possible(state)
        undo = html.button("Undo", "undo", tooltip="Undo (Ctrl+Z)", classes="" if can_undo else "idle")
        redo = html.button("Redo", "redo", tooltip="Redo (Ctrl+Shift+Z)", classes="" if can_redo else "idle")
        block.show(html.element("span", undo, redo, classes="group"))

    session.watch(draw, possible)
    return block
