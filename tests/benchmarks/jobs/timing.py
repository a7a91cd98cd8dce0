"""Running the jobs, and ranking them."""

import math
import resource
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import jetlens
from jobs import Seconds

_CHEAP_SECONDS = 0.15
_PEER_SECONDS = 3  # every ratio rests on a peer, so one that is quicker than this is the least of three runs


@dataclass(frozen=True)
class Result:
    name: str
    size: str
    peer: str
    seconds: float = math.inf
    peer_seconds: float = 0.0
    failure: str = ""

    def __str__(self):
        if self.failure:
            return f"{self.name:<54} {self.size:<5}  failed: {self.failure}"
        against = f"{self.seconds / self.peer_seconds:8.2f} x {self.peer} ({self.peer_seconds:.3g} s)"
        return f"{self.name:<54} {self.size:<5} {self.seconds:8.3f} s {against}"


def ranked(results):
    return "\n".join(map(str, sorted(results, key=lambda each: each.peer_seconds - each.seconds)))


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _loaded():
    """It changes when anything is imported here, or compiled in any process."""
    return len(sys.modules), len(list(Path(jetlens.__file__).parent.rglob("*.nbc")))


class Timer:
    def __init__(self, jobs, inputs):
        self._jobs, self._inputs = {job.name: job for job in jobs}, inputs
        self._times = {}

    def result(self, job, size):
        try:
            peer_seconds = self._seconds(self._jobs[job.peer], size)
            return Result(job.name, size, job.peer, self._seconds(job, size), peer_seconds)
        except Exception as error:
            return Result(job.name, size, job.peer, failure=f"{type(error).__name__}: {error}"[:300])

    def _seconds(self, job, size):
        if (job.name, size) in self._times:
            return self._times[job.name, size]
        if size == "large":
            self._seconds(job, "small")
        before, seconds = _loaded(), self._run(job, size)
        if size == "small" and not job.lengthy and (_loaded() != before or seconds < _CHEAP_SECONDS):
            seconds = self._run(job, size)
        if job.peer is None and seconds < _PEER_SECONDS and not isinstance(seconds, Seconds):
            seconds = min(seconds, self._run(job, size), self._run(job, size))
        self._times[job.name, size] = seconds
        return seconds

    def _run(self, job, size):
        inputs = self._inputs[size]
        work = job.prepare(inputs)
        start = _cpu()
        returned = work()
        seconds = _cpu() - start
        for written in inputs.scratch.iterdir():
            shutil.rmtree(written) if written.is_dir() else written.unlink()
        return returned if isinstance(returned, Seconds) else seconds
