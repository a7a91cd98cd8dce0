"""A view as a link and as a file. Both carry the format's version."""

import base64
import json
import zlib

from pydantic import ValidationError

from jetlens.errors import JetlensError
from jetlens_dashboard.state import State

FORMAT = "jetlens view"
VERSION = 1
MAX_BYTES = 8_000_000
# Tornado refuses request headers past 64 kB, and Bokeh repeats the address inside one of them.
MAX_LINK = 24_000


def to_dict(state: State) -> dict[str, object]:
    return {"format": FORMAT, "version": VERSION, "view": state.model_dump(mode="json")}


def to_file(state: State) -> bytes:
    return _dump(to_dict(state))


def from_file(content: bytes) -> State:
    try:
        stored = json.loads(content)
        version, view = stored["version"], stored["view"]
        newer = version > VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise JetlensError("This is not a jetlens view, or it is damaged.") from None
    if newer:
        raise JetlensError(
            f"This view has format {version}, newer than {VERSION}. Upgrade jetlens to open it."
        )
    try:
        return State.model_validate(view)
    except ValidationError as error:
        raise JetlensError(f"This view is damaged. {first_problem(error)}") from None


def to_link(state: State) -> str:
    stored = _dump({"version": VERSION, "view": state.model_dump(mode="json", exclude_defaults=True)})
    return base64.urlsafe_b64encode(zlib.compress(stored)).decode().rstrip("=")


def from_link(text: str) -> State:
    try:
        content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), MAX_BYTES)
    except (ValueError, zlib.error):
        content = b""
    return from_file(content)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc'])) or 'view'}: {problem['msg']}."


def _dump(stored: object) -> bytes:
    return json.dumps(stored, separators=(",", ":")).encode()
