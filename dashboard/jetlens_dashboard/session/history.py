"""Undo and redo."""

import time
from collections import deque

from jetlens_dashboard.session.state import State

# Looking at another tab or in another theme is not a step to undo.
UNRECORDED = {"page", "panel", "dark"}
DRAGGED = {"efficiency", "score", "window"}
PAUSE_SECONDS = 0.7


class History:
    def __init__(self) -> None:
        self.past: deque[State] = deque(maxlen=100)
        self.future: list[State] = []
        self._last_fields: set[str] = set()
        self._last_time = 0.0

    def record(self, before: State, after: State) -> bool:
        """Note a change, and say if it is a new step. A drag is one, however many values it passes."""
        fields = {name for name, value in after if value != getattr(before, name)} - UNRECORDED
        if not fields:
            return False
        now = time.monotonic()
        dragged = fields <= DRAGGED and fields == self._last_fields and now - self._last_time < PAUSE_SECONDS
        if not dragged:
            self.past.append(before)
        self._last_fields, self._last_time = fields, now
        self.future.clear()
        return not dragged

    def undo(self, current: State) -> State:
        return self._move(current, self.past, self.future)

    def redo(self, current: State) -> State:
        return self._move(current, self.future, self.past)

    def _move(
        self, current: State, source: deque[State] | list[State], sink: deque[State] | list[State]
    ) -> State:
        if not source:
            return current
        self._last_fields = set()
        sink.append(current)
        return source.pop().but(**{name: getattr(current, name) for name in UNRECORDED})
