"""A cache of bounded size for what queries work out, shared by every thread that looks at an atlas."""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

T = TypeVar("T")

_ENTRY_BYTES = 20_000  # a generous allowance for the key, which may hold a polygon


class Cache:
    """Keeps what was used last, within a number of bytes. Two threads never compute the same thing."""

    def __init__(self, budget: float) -> None:
        self.budget = budget
        self.nbytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._computing: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            turn = self._computing.setdefault(key, threading.Lock())
        try:
            with turn:
                with self._lock:
                    if key in self._entries:
                        self._entries.move_to_end(key)
                        return self._entries[key][0]
                value = compute()
                self._keep(key, value)
                return value
        finally:
            with self._lock:
                self._computing.pop(key, None)

    def _keep(self, key: Hashable, value: Any) -> None:
        size = _ENTRY_BYTES + read_only(value)
        with self._lock:
            self.nbytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = (value, size)
            while self.nbytes > self.budget and len(self._entries) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]


def read_only(value: Any) -> int:
    """Forbid writing to the arrays in a value, so that no caller can change what others will read.

    Returns the bytes that they take. A DataFrame cannot be locked, so whoever caches one hands out copies.
    """
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
        return value.nbytes
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if isinstance(value, tuple | list):
        return sum(map(read_only, value))
    if isinstance(value, dict):
        return sum(map(read_only, value.values()))
    if dataclasses.is_dataclass(value):
        return sum(read_only(getattr(value, field.name)) for field in dataclasses.fields(value))
    # Any other object is left as it is, and may say how large it is.
    return getattr(value, "held_bytes", 0)
