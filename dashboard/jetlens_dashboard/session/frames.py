"""When to draw: a frame at a time, and the next only after the browser has painted the last."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import panel as pn
from bokeh.document import Document
from panel.io.state import set_curdoc
from tornado.websocket import WebSocketClosedError

from jetlens_dashboard.internals import send_without_delay

# While the socket is being written to, Panel puts a message aside, and looks again only much later.
_WRITING_SECONDS = 0.001


def is_worth_logging(record: logging.LogRecord) -> bool:
    """A tab may be closed while a frame is being written to it. That is no error, but asyncio reports one."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


class Frames:
    """Changes that arrive while a frame is on its way are merged into the next, so a drag never lags.

    `first` draws what is sent before the rest. `ahead()` gives jobs to run on threads before `draw`. This
    session's events wait meanwhile, and those of the others do not. If a job fails, drawing meets the same
    error and reports it. Without a server (in a notebook or a test) `draw` runs at once, and alone.
    """

    def __init__(
        self,
        draw: Callable[[], None],
        first: Callable[[], None] = lambda: None,
        ahead: Callable[[], list[Callable[[], object]]] | None = None,
    ) -> None:
        document = pn.state.curdoc
        self._document: Document | None = document if document and document.session_context else None
        self._draw, self._first, self._ahead = draw, first, ahead
        self.when_idle: Callable[[], object] | None = None  # called once, when every frame has been painted
        self._checks: list[Callable[[], None]] = []
        self._waiting = self.wanted = self.served
        if self._document:
            self._loop = self._document.session_context.server_context.application_context.io_loop
            pn.state.onload(self._loaded)  # Panel drops changes made before the page has loaded

    @property
    def served(self) -> bool:
        return self._document is not None

    def request(self) -> None:
        self.wanted = True
        if not self._waiting:
            self._waiting = True
            self.soon(self._run_in_steps if self.served else self._run)

    def painted(self) -> None:
        if self.served:
            self._waiting = False
            if self.wanted:
                self.request()
            elif self.when_idle:
                callback, self.when_idle = self.when_idle, None
                callback()

    def _loaded(self) -> None:
        if self._document is not None:
            send_without_delay(self._document)
        self.painted()

    def soon(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the server's thread. This may be called from any thread."""
        if self._document is None:
            callback()
        else:
            # A document is not touched from another thread, where a callback can be lost while it is held.
            self._loop.add_callback(self._on_next_tick, callback)

    def _on_next_tick(self, callback: Callable[[], object]) -> None:
        if self._document and self._document.session_context is not None:  # else the tab has been closed
            self._document.add_next_tick_callback(callback)

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        """Call `callback` at this interval or, without a server, before each frame."""
        if self._document is None:
            self._checks.append(callback)
        else:
            self._document.add_periodic_callback(callback, int(1000 * seconds))

    async def _run_in_steps(self) -> None:
        try:
            await asyncio.sleep(_WRITING_SECONDS)
            with self._one_message():
                self._first()
            await asyncio.sleep(_WRITING_SECONDS)
            if self._ahead:
                await asyncio.gather(*map(asyncio.to_thread, self._ahead()), return_exceptions=True)
        finally:
            self._run()

    def _run(self) -> None:
        for check in self._checks:
            check()
        self.wanted = False
        try:
            with self._one_message():
                self._draw()
        finally:  # with no browser to confirm a frame, one that failed must not hold up the next
            self._waiting = self._waiting and self.served
        if self.wanted and not self.served:
            self.request()

    @contextmanager
    def _one_message(self) -> Iterator[None]:
        if self._document is None:
            yield
            return
        with set_curdoc(self._document), pn.io.unlocked():
            yield
