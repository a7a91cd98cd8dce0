"""What a session asks of the browser: its address bar, downloads, shortcuts, and when it has painted."""

import base64
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import param

from jetlens_dashboard.internals import PlainComponent

PIECE = 1_000_000


class Bridge(PlainComponent):
    frame = param.Integer(default=0, doc="Counts the frames sent. The browser answers when one is painted.")
    busy = param.Boolean(default=False, doc="Whether more frames are on their way.")
    query = param.String(default="", doc="What the address bar shows after its question mark.")
    reload = param.Boolean(default=False, doc="Whether the browser should load the page again.")
    step = param.Integer(default=0, doc="Counts the changes that get an entry in the browser's history.")

    _esm = Path(__file__).with_name("bridge.js").read_text(encoding="utf-8")

    def __init__(self, handlers: dict[str, Callable[..., object]]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._handlers = handlers | {"more": self._send_piece}
        self._pieces: deque[tuple[memoryview, str | None]] = deque()

    def _handle_msg(self, data: Any) -> None:
        handler = self._handlers.get(data["do"])
        if handler:
            handler(**{name: str(value) for name, value in data.items() if name != "do"})

    def download(self, name: str, content: bytes) -> None:
        """Send a file in pieces, each when the last has arrived, so that a large one stalls nobody."""
        idle, whole = not self._pieces, memoryview(content)
        self._pieces.extend((whole[at : at + PIECE], None) for at in range(0, len(whole), PIECE))
        self._pieces.append((whole[:0], name))
        if idle:
            self._send_piece()

    def _send_piece(self) -> None:
        if self._pieces:
            piece, name = self._pieces.popleft()
            self._send_msg({"do": "download", "name": name, "piece": base64.b64encode(piece).decode()})

    def copy(self, text: str) -> None:
        self._send_msg({"do": "copy", "text": text})

    def go(self, query: str) -> None:
        self._send_msg({"do": "go", "query": query})
