"""`panel serve dashboard`, which listens on every interface and asks for no login unless it is told to."""

import logging
import socket
from collections.abc import Sequence
from typing import Any

from bokeh.server.auth_provider import NullAuth
from tornado.ioloop import IOLoop

from jetlens import JetlensError
from jetlens_dashboard.app import prepare
from jetlens_dashboard.server.access import is_loopback, is_private
from jetlens_dashboard.server.gate import Refusal, application_of, divert

ALLOW_ANYONE = "--allow-anyone"

_LOCAL_ONLY = (
    "This server has no login, so it answers its own machine only. Use `jetlens serve`, which makes a secret "
    f"link. Or add a login, or put {ALLOW_ANYONE} after --args."
)
_log = logging.getLogger("jetlens")


def atlases_in(arguments: Sequence[str]) -> list[str]:
    """The atlases among what follows --args."""
    return [each for each in arguments if each != ALLOW_ANYONE]


def start(arguments: Sequence[str]) -> None:
    """Run once, before the first request is read."""
    try:
        if ALLOW_ANYONE not in arguments and is_private(atlases_in(arguments)):
            _keep_to_this_machine()
    except Exception as error:  # Bokeh would log it, and go on to serve everyone
        raise SystemExit(f"Error: {error}") from error
    try:
        prepare(atlases_in(arguments))
    except JetlensError as error:  # the page says the same
        _log.error("%s", error)


def is_from_elsewhere(request: Any) -> bool:
    """The socket decides. The headers of a proxy (--use-xheaders) can only add that a request is foreign."""
    connection = request.connection.stream.socket
    if connection.family not in (socket.AF_INET, socket.AF_INET6):
        return request.remote_ip != "0.0.0.0" and not is_loopback(request.remote_ip)  # Tornado's stand-in
    own = connection.getsockname()[0]
    senders = (request.connection.context.address[0], request.remote_ip)
    return not all(sender == own or is_loopback(sender) for sender in senders)


def _keep_to_this_machine() -> None:
    application = application_of(IOLoop.current())
    if isinstance(application.auth_provider, NullAuth):
        divert(application, is_from_elsewhere, Refusal, reason=_LOCAL_ONLY)
        _log.warning("Every user of this machine can read your atlases. %s", _LOCAL_ONLY)
