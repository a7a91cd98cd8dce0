"""Saying how far long work has come: with a bar on a screen, and with plain lines in a log."""

import sys
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Work that is over within these seconds says nothing. Longer work writes at growing intervals.
QUIET_SECONDS = 10.0
_LONGEST_INTERVAL = 60.0
_BAR_QUIET_SECONDS = 3


class ProgressLog:
    """Call it with the work done and its total. From time to time it writes a line with the time left."""

    def __init__(self, description: str, clock: Callable[[], float] = time.monotonic):
        self.description, self._clock = description, clock
        self._start = clock()
        self._due = self._start + QUIET_SECONDS
        self._times: list[float] = []
        self._counts: list[int] = []
        self._has_written = False

    def __call__(self, done: int, total: int) -> None:
        now = self._clock()
        if done >= total:
            if self._has_written:
                self._write(f"done in {duration(now - self._start)}")
            self._has_written = False
            return
        if self._times and now >= self._due:
            # The rate over the later half, as starting up is slow and resuming is quick.
            mark = max(bisect_right(self._times, (now + self._times[0]) / 2) - 1, 0)
            if done > self._counts[mark]:
                left = (total - done) * (now - self._times[mark]) / (done - self._counts[mark])
                if self._has_written or left >= QUIET_SECONDS / 2:
                    self._write(f"{done:,} of {total:,} ({done / total:.0%}), about {duration(left)} left")
                    self._has_written = True
                    self._due = now + min(now - self._start, _LONGEST_INTERVAL)
        if not self._times or now >= self._times[-1] + 1:
            self._times.append(now)
            self._counts.append(done)

    def _write(self, text: str) -> None:
        print(f"{self.description}: {text}", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """
    >>> duration(42.3), duration(610), duration(9000)
    ('42 s', '10 min', '2.5 h')
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def reporting(
    given: Callable[[int, int], None] | None, description: str
) -> Iterator[Callable[[int, int], None]]:
    """The caller's own function, or else a bar or a log that appears once the work has taken a while."""
    if given is not None:
        yield given
    elif not sys.stderr.isatty() and not type(sys.stderr).__module__.startswith("ipykernel"):
        yield ProgressLog(description)
    else:
        from tqdm import tqdm

        layout = description + ": {percentage:3.0f}% |{bar}| {remaining} left"
        with tqdm(bar_format=layout, delay=_BAR_QUIET_SECONDS, mininterval=1) as bar:

            def report(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield report
