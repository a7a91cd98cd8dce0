"""The server behind `jetlens serve`."""

import errno
import secrets
import socket
from collections.abc import Sequence

import panel as pn
from bokeh.server.auth_provider import NullAuth
from bokeh.server.util import create_hosts_allowlist
from panel.io.server import get_server
from tornado.web import RedirectHandler

from jetlens.cli.app import console
from jetlens.errors import JetlensError
from jetlens_dashboard.app import page_for_request, prepare
from jetlens_dashboard.internals import allow_origins
from jetlens_dashboard.server.access import Rules, is_loopback
from jetlens_dashboard.server.login import LOGOUT_PAGE, Login

# `panel serve dashboard` answers at /dashboard, so its links work here too. Tornado keeps their query.
REDIRECTS = [
    (path, RedirectHandler, {"url": to, "permanent": False})
    for path, to in (("/dashboard", "./"), ("/dashboard/", "../"))
]


def run(sources: Sequence[str], rules: Rules, port: int, origins: Sequence[str], show: bool) -> None:
    """Serve until interrupted."""
    prepare(sources)
    login = Login(rules)
    try:
        server = get_server(
            {"/": lambda: page_for_request(sources)},
            port=port,
            address=rules.address,
            title="jetlens",
            show=show,
            compress_response=True,  # a quarter of the bytes through a tunnel
            extra_patterns=REDIRECTS,
            auth_provider=login if rules.users or rules.password else NullAuth(),
            oauth_provider=rules.oauth_provider,
            cookie_secret=pn.config.cookie_secret or secrets.token_urlsafe(32),
            logout_template=str(LOGOUT_PAGE),
        )
    except OSError as error:
        remedy = (
            "Choose another with --port."
            if error.errno == errno.EADDRINUSE
            else "Check --address and --port."
        )
        raise JetlensError(
            f"Cannot listen on port {port} of {rules.address}: {error.strerror}. {remedy}"
        ) from None

    login.port = server.port
    host = "localhost" if is_loopback(rules.address) else socket.gethostname()
    own = {"localhost", "127.0.0.1", host, rules.address}
    allowed = [*(f"{name}:{server.port}" for name in own if ":" not in name), *origins]
    allow_origins(server, create_hosts_allowlist(allowed, server.port))
    console.print(f"jetlens is at http://{host}:{server.port}  (Ctrl+C stops it)")
    if rules.password:
        console.print(f"Log in with any user name and the password {rules.password}")
    server.start()
    server.io_loop.start()
