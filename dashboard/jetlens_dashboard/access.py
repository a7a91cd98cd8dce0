"""Who may connect: this machine by default, and others only with a login or an explicit choice."""

import ipaddress
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from jetlens.errors import JetlensError


@dataclass(frozen=True)
class Rules:
    address: str
    password: str | None = None
    users: dict[str, str] | None = None
    oauth_provider: str | None = None

    @property
    def has_login(self) -> bool:
        return bool(self.password or self.users or self.oauth_provider)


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


def _read_users(path: Path) -> dict[str, str]:
    """Read here, because Panel takes the name of a file that it cannot find as the password."""
    try:
        users = json.loads(path.read_bytes())
    except ValueError:
        users = None
    if not (
        isinstance(users, dict)
        and users
        and all(name and isinstance(p, str) and p for name, p in users.items())
    ):
        raise JetlensError(f'{path} is not a list of users. Write it as JSON: {{"name": "password"}}.')
    return users
