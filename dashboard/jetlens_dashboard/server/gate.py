"""One check before every route of a server, those that Panel and Bokeh add included."""

import gc
from collections.abc import Callable
from typing import Any

from bokeh.server.tornado import BokehTornado
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.routing import Matcher
from tornado.web import RequestHandler


def application_of(loop: IOLoop) -> BokehTornado:
    """The web application that runs on a loop. Bokeh offers no reference to it.

    Call this before other threads start, whose half-made objects must not be listed.
    """
    applications = (each for each in gc.get_objects() if type(each) is BokehTornado)
    (found,) = (each for each in applications if each.io_loop is loop)
    return found


def divert(
    application: BokehTornado,
    applies: Callable[[HTTPServerRequest], bool],
    handler: type[RequestHandler],
    **arguments: Any,
) -> None:
    """Give the handler every request for which `applies` holds, whatever its route."""
    application.add_handlers(".*", [(_Where(applies), handler, arguments)])


class Refusal(RequestHandler):
    def initialize(self, reason: str) -> None:
        self.reason = reason

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(f"{self.reason}\n")


class _Where(Matcher):
    def __init__(self, applies: Callable[[HTTPServerRequest], bool]) -> None:
        self.applies = applies

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        return {} if self.applies(request) else None
