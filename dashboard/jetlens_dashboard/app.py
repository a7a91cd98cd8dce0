"""The page: header, sidebar and tabs around one session."""

import gc
import logging
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import numpy as np
import panel as pn
from bokeh.settings import settings

from jetlens import JetlensError
from jetlens import queries as q
from jetlens.plot import maps, palette
from jetlens.plot.chart import Chart
from jetlens.plot.live import Place
from jetlens_dashboard import internals, pages
from jetlens_dashboard.session.catalogue import AtlasDisplay, Catalogue, open_catalogue
from jetlens_dashboard.session.frames import is_worth_logging
from jetlens_dashboard.session.preparation import Preparation, preparation_of
from jetlens_dashboard.session.session import Session, query_for
from jetlens_dashboard.session.state import State, adapted, initial
from jetlens_dashboard.ui import controls, drawings, html, shell
from jetlens_dashboard.ui.flat import flat_notice
from jetlens_dashboard.ui.notices import notice_page, toast
from jetlens_dashboard.ui.reload import reload_offer
from jetlens_dashboard.ui.sidebar import sidebar
from jetlens_dashboard.ui.spares import SPARES
from jetlens_dashboard.ui.tabs import Tabs

_FIRST_PICTURE = (300, 300)
_FIRST_VISIT_SECONDS = 1
# A lasso gives up the interpreter hundreds of times. Beside a slow table, it waits this long to have it back.
_SWITCH_SECONDS = 0.0002
_VISITED = threading.Event()
_SIDEBAR = "Show or hide the sidebar"
_MOON = "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z"


def page_for_request(sources: Sequence[str]) -> pn.Column:
    """What a browser gets. It may pick among the atlases being served, by name, and never name a path."""
    _VISITED.set()
    pn.extension()  # with no names, so that the browser fetches no library that the page does not use
    document = pn.state.curdoc
    if document:
        internals.serve_own_stylesheets(document)
        shell.serve_in(document)
    asked = {name: values[0].decode(errors="replace") for name, values in pn.state.session_args.items()}
    try:
        catalogue = open_catalogue(tuple(sources))
    except JetlensError as error:
        return notice_page(str(error))
    name = asked.get("atlas", catalogue.names[0])
    if name not in catalogue.names:
        links = (html.element("a", each, href=f"?{urlencode({'atlas': each})}") for each in catalogue.names)
        return notice_page(f"This server has no atlas called {name[:80]}. It has: ", html.join(links, ", "))
    with suppress(JetlensError):  # while it is being rebuilt, the page offers to try again
        catalogue.latest(name)
    display = catalogue[name]
    preparation = preparation_of(display)
    if not preparation.is_done_soon():
        text = f"Indexing the {len(display.atlas):,} {display.noun} of {name}, so that every lasso is quick."
        return notice_page(text, preparation=preparation)
    if preparation.problem:
        return notice_page(preparation.problem)
    return _atlas_page(catalogue, display, asked.get("view"))


def _atlas_page(catalogue: Catalogue, display: AtlasDisplay, link: str | None) -> pn.Column:
    state, problem = initial(display), ""
    try:
        if link is not None:
            linked = State.from_link(link)
            state = adapted(linked, display)
            problem = "" if state == linked else "Part of this link does not fit the atlas, and is left out."
    except JetlensError as error:
        problem = f"The link's view is left out. {error}"
    session = Session(display, state)
    if problem:
        session.notify(problem)
    offer = reload_offer(session, catalogue, partial(_reopen, session))
    if pn.state.curdoc:
        shell.serve_in(pn.state.curdoc, state.dark, display.name, _first_picture(display, state.dark))
    page = page_for(session, catalogue.names, [offer])
    session.frames.when_idle = threading.Thread(target=SPARES.build, args=[_plots(page)], daemon=True).start
    return page


def _plots(page: pn.Column) -> list[tuple[Place, Chart]]:
    shown = (pane.live for pane in page.select(internals.HoloViewsPane))
    return [(live.place, live.chart) for live in shown if live]


def _build_first_plots(preparation: Preparation) -> None:
    """For a first visitor who comes only after the atlas is ready, as through a tunnel."""
    display = preparation.display
    preparation.done.wait()
    gc.freeze()  # Datashader and the compiled loops have been loaded since
    if not (preparation.problem or _VISITED.wait(_FIRST_VISIT_SECONDS)):
        with suppress(JetlensError):  # a page that meets the same error shows it
            SPARES.build(_plots(page_for(Session(display, initial(display)))))


def _first_picture(display: AtlasDisplay, dark: bool) -> str:
    """It is kept with the index, so that even the first page after a start has it at once."""

    def draw() -> dict[str, np.ndarray]:
        resolved = q.ResolvedView(display.atlas.store, initial(display))
        image = maps.jets(resolved, maps.viewport(resolved, _FIRST_PICTURE), palette.theme(dark))[0]
        address = drawings.png_address(image.values)  # type: ignore[union-attr]
        return {"address": np.frombuffer(address.encode(), np.uint8)}

    return (
        q.map_index(display.atlas.store).kept(("first picture", dark), (), draw)["address"].tobytes().decode()
    )


def _reopen(session: Session, display: AtlasDisplay, state: State) -> None:
    query = query_for(state)
    if "view=" not in query:
        raise JetlensError(
            "This view is too large for a link. Save it from the Export tab, and reload the page."
        )
    session.bridge.go(query)


def page_for(session: Session, atlases: Sequence[str] = (), notices: Sequence[html.Html] = ()) -> pn.Column:
    tabs = Tabs(session, "page", pages, classes="pages")
    side = sidebar(session, tabs.controls)
    # A notebook's cell is too narrow for the sidebar beside the plots, so there it opens only on request.
    wanted = [session.owns_page]

    def toggle_sidebar(_: str) -> None:
        wanted[0] = not wanted[0]
        session.frames.request()

    def has_sidebar(state: State) -> bool:
        return wanted[0] and bool(tabs.controls(state))

    brand = _brand(session, atlases)
    brand.on("sidebar", toggle_sidebar)
    header = html.together(
        *(brand, tabs.menu, *notices, flat_notice(session), _history(session), *_log_out(), toast(session)),
        layout="display:flex;align-items:center;height:46px;padding:0 12px 0 8px",
        height=46,
        styles={"box-shadow": "0 1px var(--rule)", "z-index": "2"},
    )
    body = pn.Row(side, tabs.body, sizing_mode="stretch_both", styles={"min-height": "0"})
    page = shell.frame(header, body, session.bridge, dark=session.state.dark)
    session.watch(lambda state: page.param.update(styles=page.styles | shell.colours(state.dark)), "dark")
    session.watch(lambda state: side.param.update(visible=has_sidebar(state)), has_sidebar)
    session.open()
    return page


def prepare(sources: Sequence[str]) -> None:
    """Open the atlases, and get the first one ready on a thread while the server starts."""
    logging.getLogger("asyncio").addFilter(is_worth_logging)
    catalogue = open_catalogue(tuple(sources))
    internals.skip_numba_extensions()
    internals.spare_bokeh_its_defaults()
    internals.lose_no_message()
    settings.perform_document_validation = False  # it is for a page's author, and takes a tenth of a visit
    gc.freeze()  # or every collection pauses all sessions to walk the imported libraries
    sys.setswitchinterval(_SWITCH_SECONDS)
    preparation = preparation_of(catalogue[catalogue.names[0]])
    threading.Thread(target=_build_first_plots, args=[preparation], daemon=True).start()


def _brand(session: Session, atlases: Sequence[str]) -> html.Html:
    name = session.display.name
    tooltip = session.atlas.store.manifest.description or "The atlas that is shown"
    picker = controls.dropdown("atlas", {each: each for each in atlases or [name]}, name, tooltip=tooltip)
    menu = html.button(_icon("M3 6h18M3 12h18M3 18h18"), "sidebar", tooltip=_SIDEBAR, classes="icon")
    block = html.Html(
        html.element("div", menu, html.element("b", "jetlens"), picker, classes="line brand"),
        "atlas",
        width=236,
        align="center",
    )
    block.on("atlas", lambda name: session.bridge.go(urlencode({"atlas": name})))
    return block


def _log_out() -> list[html.Html]:
    context = pn.state.curdoc and pn.state.curdoc.session_context
    address = getattr(context, "logout_url", None)
    if not address:
        return []
    # It lies beside the page, whatever path a proxy has put that under.
    link = html.element("a", "Log out", href=address.rpartition("/")[2], title="End this browser's login")
    return [html.Html(link, "log-out", width=58, align="center")]


def _history(session: Session) -> html.Html:
    block = html.Html(label="history", width=142, align="center")
    block.on("dark", lambda dark: session.update(dark=dark))
    block.on("undo", lambda _: session.undo())
    block.on("redo", lambda _: session.redo())

    def possible(_: State) -> tuple[bool, bool]:
        return bool(session.history.past), bool(session.history.future)

    def draw(state: State) -> None:
        can_undo, can_redo = possible(state)
        undo = html.button("Undo", "undo", tooltip="Undo (Ctrl+Z)", classes="" if can_undo else "idle")
        redo = html.button("Redo", "redo", tooltip="Redo (Ctrl+Shift+Z)", classes="" if can_redo else "idle")
        tooltip = f"Switch to the {'light' if state.dark else 'dark'} theme"
        theme = html.button(_icon(_MOON), "dark", not state.dark, tooltip=tooltip, classes="icon push")
        block.show(
            html.element("div", html.element("span", undo, redo, classes="group"), theme, classes="line")
        )

    session.watch(draw, possible, "dark")
    return block


def _icon(path: str) -> str:
    return html.element("svg", html.element("path", d=path), viewBox="0 0 24 24")
