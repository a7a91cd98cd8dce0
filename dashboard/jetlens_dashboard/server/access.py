"""Who may connect to `jetlens serve`, as its options say."""

import ipaddress
import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import jetlens_pretrained as pretrained
from jetlens import JetlensError
from jetlens.queries import find_atlas, is_shipped

_FORM = 'Write it as JSON: {"name": "password"}.'


@dataclass(frozen=True)
class Rules:
    """At most one kind of login is set. `secret` is made up for one run of the server."""

    address: str
    secret: str | None = None
    users: dict[str, str] | None = None
    oauth_provider: str | None = None

    def accepts(self, name: str, password: str) -> bool:
        right = self.users.get(name) if self.users else self.secret
        return bool(right and secrets.compare_digest(password.encode(), right.encode()))


def rules_for(
    address: str,
    *,
    is_private: bool,
    login: bool | None = None,
    users: Path | None = None,
    allow_anyone: bool = False,
) -> Rules:
    """Unless `login` says otherwise, only shipped atlases on loopback are served without a secret.

    OAuth is set up through Panel's own PANEL_OAUTH_* environment variables.
    """
    provider = os.environ.get("PANEL_OAUTH_PROVIDER") or None
    if sum(map(bool, (login is not None, users, provider))) > 1:
        raise JetlensError("Choose only one of --login, --no-login, --users and PANEL_OAUTH_PROVIDER.")
    if users or provider:
        return Rules(address, users=_read_users(users) if users else None, oauth_provider=provider)
    if login is None:
        login = not allow_anyone and (is_private or not is_loopback(address))
    if not (login or allow_anyone or is_loopback(address)):
        raise JetlensError(
            f"Anyone who can reach {address or 'this machine'} could read your atlases. "
            "Leave out --no-login, use an ssh tunnel, or accept that with --allow-anyone."
        )
    return Rules(address, secret=secrets.token_hex(24) if login else None)


def is_private(sources: Sequence[str]) -> bool:
    """Whether any of these may be a user's own atlas. No names stand for all the shipped ones.

    A folder that has the name of a shipped atlas is opened in its place, so names alone do not tell.
    """
    folders = map(find_atlas, sources or pretrained.names(pretrained.ATLASES))
    return not all(folder and is_shipped(folder) for folder in folders)


def is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address.lower() == "localhost"
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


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
