"""The server behind `jetlens serve`."""

import errno
import html
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import panel as pn
from bokeh.server.auth_provider import NullAuth
from bokeh.server.util import create_hosts_allowlist
from panel.io.server import get_server
from tornado.web import RedirectHandler

from jetlens import JetlensError
from jetlens.cli.app import console
from jetlens_dashboard.app import page_for_request, prepare
from jetlens_dashboard.internals import allow_origins
from jetlens_dashboard.server.access import Rules, is_loopback
from jetlens_dashboard.server.gate import application_of
from jetlens_dashboard.server.login import LOGOUT_PAGE, SECRET, Login, leave_on_logout
from jetlens_dashboard.session.catalogue import open_catalogue

# `panel serve dashboard` answers at /dashboard, so its links work here too. Tornado keeps their query.
REDIRECTS = [
    (path, RedirectHandler, {"url": to, "permanent": False})
    for path, to in (("/dashboard", "./"), ("/dashboard/", "../"))
]


def run(sources: Sequence[str], rules: Rules, port: int, origins: Sequence[str], show: bool) -> None:
    """Serve until interrupted."""
    open_catalogue(tuple(sources))  # a wrong name is refused before a port is taken
    login = Login(rules) if rules.users or rules.secret else None

    def page() -> pn.Column:
        if login:
            leave_on_logout(pn.state.curdoc)
        return page_for_request(sources)

    try:
        server = get_server(
            {"/": page},
            port=port,
            address=rules.address,
            title="jetlens",
            compress_response=True,  # a quarter of the bytes through a tunnel
            extra_patterns=REDIRECTS,
            auth_provider=login or NullAuth(),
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

    if login:
        login.guard(application_of(server.io_loop), server.port, [path for path, _, _ in REDIRECTS])
    prepare(sources)
    host = "localhost" if is_loopback(rules.address) else socket.gethostname()
    own = {"localhost", "127.0.0.1", host, rules.address}
    allowed = [*(f"{name}:{server.port}" for name in own if ":" not in name), *origins]
    allow_origins(server, create_hosts_allowlist(allowed, server.port))
    link = f"http://{host}:{server.port}" + (f"/?{SECRET}={rules.secret}" if rules.secret else "")
    console.print(f"jetlens is at {link}  (Ctrl+C stops it)")
    if rules.secret:
        console.print(f"Keep that link to yourself. If a page asks, give the password {rules.secret}")
    server.start()
    with _kept_private(link) if show and rules.secret else nullcontext(link) as address:
        if show:  # on a thread, as some browsers return only once they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.io_loop.start()


@contextmanager
def _kept_private(link: str) -> Iterator[str]:
    """The address of a private file that leads to the link, as any user can read a browser's arguments."""
    with tempfile.TemporaryDirectory(prefix="jetlens-") as folder:
        page = Path(folder, "open.html")
        address = html.escape(link)
        page.write_text(
            f'<meta http-equiv="refresh" content="0;url={address}"><a href="{address}">jetlens</a>'
        )
        yield page.as_uri()
