"""Keeping a notebook's output true of the kernel behind it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from panel.custom import JSComponent


class KernelWatch(JSComponent):
    """It calls `on_shown` whenever a browser shows the output, and warns there if the kernel is silent."""

    _esm = Path(__file__).with_name("kernel.js").read_text(encoding="utf-8")

    def __init__(self, on_shown: Callable[[], object]) -> None:
        super().__init__(sizing_mode="stretch_width", height=0, margin=0)
        self._on_shown = on_shown

    def _handle_msg(self, data: Any) -> None:
        if data == "shown":
            self._on_shown()
        self._send_msg("here")
