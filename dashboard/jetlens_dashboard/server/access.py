"""Who may connect: this machine by default, and others only with a login or an explicit choice."""

import ipaddress
import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from jetlens.errors import JetlensError

_FORM = 'Write it as JSON: {"name": "password"}.'


@dataclass(frozen=True)
class Rules:
    address: str
    password: str | None = None
    users: dict[str, str] | None = None
    oauth_provider: str | None = None

    @property
    def has_login(self) -> bool:
        return bool(self.password or self.users or self.oauth_provider)

    def accepts(self, name: str, password: str) -> bool:
        right = self.users.get(name) if self.users else self.password
        return bool(name and right and secrets.compare_digest(password.encode(), right.encode()))


def rules_for(
    address: str, *, login: bool = False, users: Path | None = None, allow_anyone: bool = False
) -> Rules:
    """OAuth is set up through Panel's own PANEL_OAUTH_* environment variables."""
    provider = os.environ.get("PANEL_OAUTH_PROVIDER") or None
    if sum(map(bool, (login, users, provider))) > 1:
        raise JetlensError("Choose one kind of login: --login, --users or PANEL_OAUTH_PROVIDER.")
    password = secrets.token_urlsafe(16) if login else None
    rules = Rules(address, password, _read_users(users) if users else None, provider)
    if not (is_loopback(address) or rules.has_login or allow_anyone):
        raise JetlensError(
            f"Anyone who can reach {address or 'this machine'} could read your atlases. "
            "Add --login or --users FILE, use an ssh tunnel, or accept that with --allow-anyone."
        )
    return rules


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address.lower() == "localhost"


def origin(given: str) -> str:
    """A name under which browsers reach the server, as HOST:PORT in the way that Bokeh compares it.

    Browsers leave out port 443 just as they do 80, and Bokeh reads a missing port as 80.

    >>> origin("hub.example.org:443"), origin("https://Hub.example.org/user/ann/"), origin("localhost:8000")
    ('hub.example.org:80', 'hub.example.org:80', 'localhost:8000')
    """
    if given == "*":
        return given
    with suppress(ValueError):
        address = urlsplit(given if "://" in given else f"//{given}")
        if address.hostname:
            return f"{address.hostname}:{80 if address.port in (None, 443) else address.port}"
    raise JetlensError(f"--allow-origin takes a host and a port, such as localhost:8000, and not {given!r}.")


def _read_users(path: Path) -> dict[str, str]:
    try:
        users = json.loads(path.read_bytes())
    except OSError as error:
        raise JetlensError(f"Cannot read the list of users {path}: {error.strerror}. {_FORM}") from None
    except ValueError:
        users = None
    if not (
        isinstance(users, dict)
        and users
        and all(name and isinstance(p, str) and p for name, p in users.items())
    ):
        raise JetlensError(f"{path} is not a list of users. {_FORM}")
    return users
