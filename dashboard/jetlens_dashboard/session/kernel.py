"""Keeping a notebook's output true of the kernel behind it."""

from collections.abc import Callable
from pathlib import Path

import param
from panel.custom import JSComponent


class KernelWatch(JSComponent):
    """It veils the output while the kernel does not answer.

    A notebook saves an output as it first was. If a reloaded tab shows that again, `on_stale` is called.
    """

    # Not a message, since Panel drops the changes that came with a message if that is answered at once.
    asked = param.String(default="", doc="The name of a copy of the output, and a count of its questions.")

    _esm = Path(__file__).with_name("kernel.js").read_text(encoding="utf-8")

    def __init__(self, on_stale: Callable[[], object]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._on_stale = on_stale
        self._outputs = 0
        self._copies: set[str] = set()
        self.param.watch(self._answer, "asked")

    def displayed(self) -> None:
        """The next copy of the output that a browser reports is a new one."""
        self._outputs = max(self._outputs, len(self._copies)) + 1

    def _answer(self, _: object) -> None:
        copy = self.asked.partition(" ")[0]
        if copy not in self._copies:
            self._copies.add(copy)
            if len(self._copies) > self._outputs:
                self._on_stale()
        self._send_msg({"copy": copy})
