"""The login of `jetlens serve`: by the secret in its link, or by a form.

A link's view travels in the address of the form, since a cookie is too small for it. Every address here is
relative, so that a proxy may put the server under any path.
"""

import hashlib
import secrets
import socket
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs
from weakref import WeakSet

from bokeh.document import Document
from bokeh.models import CustomJS
from bokeh.server.auth_provider import AuthProvider
from bokeh.server.tornado import BokehTornado
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.iostream import IOStream
from tornado.web import RequestHandler, decode_signed_value

from jetlens_dashboard.server.access import Rules
from jetlens_dashboard.server.gate import Refusal, divert

LOGIN_PAGE = Path(__file__).with_name("login.html")
LOGOUT_PAGE = Path(__file__).with_name("logout.html")
VALID_DAYS = 1
SECRET = "secret"  # in a link. Jupyter's proxy would take a `token` for its own.

_NOTE_LEAVING = 'addEventListener("beforeunload", () => (window.jetlensIsLeaving = true))'
_RELOAD_IF_REFUSED = """
fetch("favicon.ico", { cache: "no-store" }).then(
  ({ status }) => status === 403 && !window.jetlensIsLeaving && location.reload(),
  () => {},
)
"""


class Ticket(NamedTuple):
    """One browser's login."""

    id: str
    name: str


class Login(AuthProvider):
    logout_url = "/logout"

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._cookie = self._key = ""  # known once the server listens
        self._ended: set[str] = set()
        self._websockets: dict[str, WeakSet[IOStream]] = defaultdict(WeakSet)
        super().__init__()

    def guard(self, application: BokehTornado, port: int, redirects: Collection[str]) -> None:
        """From now on, only the login's own pages and these redirects answer a stranger."""
        # Browsers keep cookies by host and not by port, and through tunnels every server is localhost.
        self._cookie = "jetlens-" + hashlib.sha256(f"{socket.gethostname()}:{port}".encode()).hexdigest()[:12]
        self._key = application.settings["cookie_secret"]
        open_paths = {"/", "/login", self.logout_url, *redirects}

        def is_arriving(request: HTTPServerRequest) -> bool:
            return request.path == "/" and (SECRET in request.query_arguments or not self._admit(request))

        def is_refused(request: HTTPServerRequest) -> bool:
            return request.path not in open_paths and not self._admit(request)

        divert(application, is_arriving, Entrance, login=self)
        divert(application, is_refused, Refusal, reason="Log in first.")

    @property
    def endpoints(self) -> list[Any]:
        return [("/login", LoginForm, {"login": self}), (self.logout_url, Logout, {"login": self})]

    @property
    def get_login_url(self) -> Callable[[RequestHandler], str]:
        return lambda handler: "/login?"  # Bokeh needs one, though no stranger gets as far as its pages

    @property
    def get_user(self) -> Callable[[RequestHandler], str | None]:
        def user(handler: RequestHandler) -> str | None:
            ticket = self.ticket_of(handler.request)
            return ticket.name if ticket else None

        return user

    def ticket_of(self, request: HTTPServerRequest) -> Ticket | None:
        if self._cookie not in request.cookies:
            return None
        signed = request.cookies[self._cookie].value
        content = decode_signed_value(self._key, self._cookie, signed, VALID_DAYS, min_version=2)
        if content is None:
            return None
        ticket = Ticket(*content.decode().split(" ", 1))
        is_known = self.rules.users is None or ticket.name in self.rules.users
        return ticket if is_known and ticket.id not in self._ended else None

    def begin(self, handler: RequestHandler, name: str = "owner") -> None:
        """A browser has one login at a time, so that logging out reaches all its tabs."""
        current = self.ticket_of(handler.request)
        if current and current.name == name:
            return
        if current:
            self._close(current)
        ticket = Ticket(secrets.token_hex(16), name)
        content = handler.create_signed_value(self._cookie, " ".join(ticket))
        headers = handler.request.headers
        is_https = (
            headers.get("Origin", "").startswith("https:") or headers.get("X-Forwarded-Proto") == "https"
        )
        # With no path, the cookie goes back only to the path under which the browser reached the server.
        options: dict[str, Any] = {"path": "", "httponly": True, "samesite": "Lax", "secure": is_https}
        handler.set_cookie(self._cookie, content, expires_days=VALID_DAYS, **options)
        IOLoop.current().call_later(VALID_DAYS * 86_400, self._close, ticket)

    def end(self, handler: RequestHandler) -> None:
        ticket = self.ticket_of(handler.request)
        if ticket:
            self._close(ticket)
        handler.clear_cookie(self._cookie, path="")

    def _admit(self, request: Any) -> bool:
        """Whether the request is logged in. A websocket is checked only this once, so it is noted."""
        ticket = self.ticket_of(request)
        if ticket and "Upgrade" in request.headers:
            self._websockets[ticket.id].add(request.connection.stream)
        return ticket is not None

    def _close(self, ticket: Ticket) -> None:
        self._ended.add(ticket.id)
        for stream in list(self._websockets.pop(ticket.id, ())):
            stream.close()


def leave_on_logout(document: Document) -> None:
    """A tab whose login has ended gives way to the form, so that it leaves nothing on the screen."""
    document.js_on_event("document_ready", CustomJS(code=_NOTE_LEAVING))
    document.js_on_event("connection_lost", CustomJS(code=_RELOAD_IF_REFUSED))


class _Page(RequestHandler):
    def initialize(self, login: Login) -> None:
        self.login = login
        self.set_header("Cache-Control", "no-store")

    def go_to(self, address: str) -> None:
        """Redirect with the link's view. The secret stays behind, and so out of the address bar."""
        kept = [part for part in self.request.query.split("&") if SECRET not in parse_qs(part, True)]
        self.redirect(f"{address}?{'&'.join(kept)}".removesuffix("?"), status=303)


class Entrance(_Page):
    def get(self) -> None:
        rules = self.login.rules
        if rules.secret and rules.accepts("", self.get_query_argument(SECRET, "")):
            self.login.begin(self)
            self.go_to("./")
        else:
            self.go_to("./" if self.login.ticket_of(self.request) else "./login")


class LoginForm(_Page):
    def get(self) -> None:
        self._show()

    def post(self) -> None:
        name = self.get_body_argument("username", "")
        password = self.get_body_argument("password", "", strip=False)
        rules = self.login.rules
        if rules.users and rules.accepts(name, password):
            self.login.begin(self, name)
        elif rules.secret and rules.accepts("", password.strip().rpartition("=")[2]):  # or the whole link
            self.login.begin(self)
        else:
            self._show(name, f"The {'user name or the ' if rules.users else ''}password is wrong.")
            return
        self.go_to("./")

    def _show(self, name: str = "", problem: str = "") -> None:
        self.render(str(LOGIN_PAGE), has_users=bool(self.login.rules.users), name=name, problem=problem)


class Logout(_Page):
    def get(self) -> None:
        self.login.end(self)
        self.render(str(LOGOUT_PAGE))
