"""Ranges of entries from streams that cannot seek: compressed files, text and large Parquet row groups.

Any range can be read on its own, by skipping to it. To keep a whole file from costing the square of its
length, the stream is set aside after each range, and a later range of that file takes it up again.
"""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_MOST_SET_ASIDE = 8


@dataclass(eq=False)
class _Cursor:
    key: Hashable
    batches: Iterator[Any]
    position: int
    pending: Any


_set_aside: list[_Cursor] = []
_lock = threading.Lock()


def batches_between(
    path: Path, what: Hashable, begin: Callable[[], Iterator[Any]], start: int, stop: int, origin: int = 0
) -> Iterator[Any]:
    """Entries `start` to `stop` of `begin()`, which yields sliceable batches from entry `origin` on."""
    status = path.stat()
    key = (os.getpid(), status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size, what)
    with _lock:
        usable = [cursor for cursor in _set_aside if cursor.key == key and origin <= cursor.position <= start]
        cursor = max(usable, key=lambda cursor: cursor.position, default=None)
        if cursor is not None:
            _set_aside.remove(cursor)
    if cursor is None:
        batches = begin()
        cursor = _Cursor(key, batches, origin, next(batches, None))

    while cursor.pending is not None and cursor.position < stop:
        used = min(len(cursor.pending), stop - cursor.position)
        if cursor.position + used > start:
            yield cursor.pending[max(start - cursor.position, 0) : used]
        cursor.position += used
        cursor.pending = cursor.pending[used:] if used < len(cursor.pending) else next(cursor.batches, None)

    # A read from the start is most often a glance at the first entries, which should leave nothing open.
    if cursor.pending is not None and start > 0:
        with _lock:
            _set_aside.append(cursor)
            del _set_aside[:-_MOST_SET_ASIDE]
