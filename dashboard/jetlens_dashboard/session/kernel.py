"""Keeping a notebook's output true of the kernel behind it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from panel.custom import JSComponent


class KernelWatch(JSComponent):
    """It veils the output while the kernel does not answer.

    A notebook saves an output as it first was. If a reloaded tab shows that again, `on_stale` is called.
    """

    _esm = Path(__file__).with_name("kernel.js").read_text(encoding="utf-8")

    def __init__(self, on_stale: Callable[[], object]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._on_stale = on_stale
        self._outputs = 0
        self._copies: set[str] = set()

    def displayed(self) -> None:
        """The next copy of the output that a browser reports is a new one."""
        self._outputs = max(self._outputs, len(self._copies)) + 1

    def _handle_msg(self, data: Any) -> None:
        if data["copy"] not in self._copies:
            self._copies.add(data["copy"])
            if len(self._copies) > self._outputs:
                self._on_stale()
        self._send_msg({"copy": data["copy"]})
