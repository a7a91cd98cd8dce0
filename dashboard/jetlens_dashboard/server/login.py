"""The login of `jetlens serve`.

A link's view travels in the address of the form, since a cookie is too small for it. Every address here is
relative, so that a proxy may put the server under any path.
"""

import hashlib
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bokeh.server.auth_provider import AuthProvider
from tornado.web import RequestHandler

from jetlens_dashboard.server.access import Rules

LOGIN_PAGE = Path(__file__).with_name("login.html")
LOGOUT_PAGE = Path(__file__).with_name("logout.html")
VALID_DAYS = 1


class Login(AuthProvider):
    logout_url = "/logout"

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.port = 0  # set once the server listens
        self._ended: set[str] = set()
        super().__init__()

    @property
    def cookie(self) -> str:
        """Browsers keep cookies by host and not by port, and through tunnels every server is localhost."""
        return "jetlens-" + hashlib.sha256(f"{socket.gethostname()}:{self.port}".encode()).hexdigest()[:12]

    @property
    def endpoints(self) -> list[Any]:
        return [("/login", LoginForm, {"login": self}), (self.logout_url, Logout, {"login": self})]

    @property
    def get_login_url(self) -> Callable[[RequestHandler], str]:
        # Panel puts a dot before this. The question mark keeps Tornado from adding an absolute `next`.
        return lambda handler: f"/login?{handler.request.query}"

    @property
    def get_user(self) -> Callable[[RequestHandler], str | None]:
        def user(handler: RequestHandler) -> str | None:
            ticket, name = self._read(handler)
            is_known = self.rules.users is None or name in self.rules.users
            return name if name and is_known and ticket not in self._ended else None

        return user

    def begin(self, handler: RequestHandler, name: str) -> None:
        content = handler.create_signed_value(self.cookie, f"{secrets.token_hex(16)} {name}")
        is_https = handler.request.headers.get("Origin", "").startswith("https:")
        # With no path, the cookie goes back only to the path under which the browser reached the server.
        options: dict[str, Any] = {"path": "", "httponly": True, "samesite": "Lax", "secure": is_https}
        handler.set_cookie(self.cookie, content, expires_days=VALID_DAYS, **options)

    def end(self, handler: RequestHandler) -> None:
        self._ended.add(self._read(handler)[0])
        handler.clear_cookie(self.cookie, path="")

    def _read(self, handler: RequestHandler) -> tuple[str, str]:
        content = handler.get_signed_cookie(self.cookie, max_age_days=VALID_DAYS) or b""
        ticket, _, name = content.decode().partition(" ")
        return ticket, name


class _Page(RequestHandler):
    def initialize(self, login: Login) -> None:
        self.login = login
        self.set_header("Cache-Control", "no-store")


class LoginForm(_Page):
    def get(self) -> None:
        self.render(str(LOGIN_PAGE), name="", problem="")

    def post(self) -> None:
        name = self.get_body_argument("username", "")
        if self.login.rules.accepts(name, self.get_body_argument("password", "", strip=False)):
            self.login.begin(self, name)
            self.redirect(f"./?{self.request.query}", status=303)
        else:
            self.render(str(LOGIN_PAGE), name=name, problem="The user name or the password is wrong.")


class Logout(_Page):
    def get(self) -> None:
        self.login.end(self)
        self.render(str(LOGOUT_PAGE))
