"""Every use of a private name of Panel, Bokeh or Numba. Check these first when one of them is upgraded.

`bridge.js` and `tuning.js` use BokehJS's. A component's `_esm`, `_stylesheets`, `_handle_msg` and `_send_msg`
are not here, because Panel documents those as the way to write one.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from bokeh.core.has_props import HasProps
from bokeh.document import Document
from numba.core import entrypoints
from panel.custom import JSComponent
from panel.io import document as writing
from panel.io.resources import get_dist_path
from panel.pane import HoloViews

from jetlens.plot.elements import LOCK
from jetlens.plot.live import LivePlot


class HoloViewsPane(HoloViews):
    """The pane of a `LivePlot`. It calls `on_render` with each Bokeh figure that it puts on a page."""

    priority = False  # so that `pn.panel` never picks it in a user's notebook

    def __init__(self, on_render: Callable[[Any], object], **params: Any) -> None:
        super().__init__(backend="bokeh", linked_axes=False, **params)
        self.live: LivePlot | None = None
        self._on_render, self._rendered = on_render, None

    def hold(self, live: LivePlot, rendered: Any = None) -> None:
        """`rendered` is HoloViews' plot of it, if that has been built ahead."""
        self.live, self._rendered = live, rendered
        self.object = live.overlay

    def _render(self, doc: Document, comm: Any, root: Any) -> Any:
        assert self.live is not None
        plot, self._rendered = self._rendered, None
        if plot is None:
            with LOCK:  # another thread may be drawing a figure for export
                plot = super()._render(doc, comm, root)
            self.live.take_over(plot.state)  # not in a hook, whose errors HoloViews only logs
        self._on_render(plot.state)
        return plot

    def _get_pane(self, backend: str, state: Any, **kwargs: Any) -> Any:
        """Without this, a notebook would never be sent what the figure's own listeners change."""
        pane = super()._get_pane(backend, state, **kwargs)
        pane.autodispatch = True
        return pane


class PlainComponent(JSComponent):
    """A component whose script needs no compiling. The browser would compile it once for each instance."""

    _bundle_path = None

    def _get_properties(self, doc: Document | None) -> dict[str, Any]:
        return super()._get_properties(doc) | {"bundle": f"jetlens-{hash(self._esm)}"}


def spare_bokeh_its_defaults() -> None:
    """Bokeh works each default out anew whenever it is read, even to leave it out of a message."""
    usual = HasProps.properties_with_values

    def properties_with_values(
        self: Any, *, include_defaults: bool = True, **options: bool
    ) -> dict[str, Any]:
        if include_defaults:
            return usual(self, **options)
        names = {*self._property_values, *self._unstable_default_values, *(self.themed_values() or ())}
        return self.query_properties_with_values(
            lambda each: each.name in names and each.serialized, include_defaults=False, **options
        )

    if usual.__module__ != __name__:
        HasProps.properties_with_values = properties_with_values
        of_a_class: Any = cache(HasProps._overridden_defaults.__func__)
        HasProps._overridden_defaults = classmethod(of_a_class)


def send_without_delay(document: Document) -> None:
    """Bokeh writes a message as several small packets, which Nagle's algorithm holds back for 40 ms."""
    session = getattr(document.session_context, "session", None)
    for connection in getattr(session, "_subscribed_connections", ()):
        if getattr(connection._socket, "ws_connection", None):
            connection._socket.set_nodelay(True)


def lose_no_message() -> None:
    """Panel puts a message aside while the socket is busy, and marks the document for a task that sends it.

    An earlier such task may clear the mark first. The message then stays, and a page that awaits it freezes.
    """
    usual = writing._dispatch_msgs

    async def dispatch(doc: Document) -> None:
        if doc in writing._WRITE_MSGS:
            writing._WRITE_BLOCK[doc] = True
        await usual(doc)

    if usual.__module__ != __name__:
        writing._dispatch_msgs = dispatch


def serve_own_stylesheets(document: Document) -> None:
    """Panel notes where its stylesheets are when it sends the page, and without that note uses its CDN.

    A browser that is slow to connect finds that page's session expired, and gets a new one with no note.
    """
    document.template_variables.setdefault("dist_url", get_dist_path())


def skip_numba_extensions() -> None:
    """Numba's first call would spend a second importing Vector and SymPy, which no query needs."""
    entrypoints._already_initialized = True


def allow_origins(server: Any, hosts: Iterable[str]) -> None:
    """Accept websockets from these hosts too, on a server whose port was known only once it was made."""
    server._tornado.websocket_origins.update(hosts)
