"""Worker processes on this machine. They talk through pipes, so no other user has a port to reach."""

import itertools
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import cloudpickle

from jetlens.errors import JetlensError

Result = TypeVar("Result")

ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def on_workers(
    function: Callable[[Any, Any], Result], job: Any, items: Sequence[Any], workers: int
) -> Iterator[Result]:
    """`function(job, item)` for each item, as they finish. If a worker dies, new ones do what is left."""
    left, attempts = dict(enumerate(items)), Counter[int]()
    with tempfile.TemporaryDirectory(prefix="jetlens-", ignore_cleanup_errors=True) as private:
        shared = Path(private, "job")
        shared.write_bytes(cloudpickle.dumps((function, job)))  # it may hold a class from a notebook
        while left:
            if any(attempts[number] >= ATTEMPTS for number in left):
                raise JetlensError(
                    "Several workers died on the same piece of work. Add memory, use fewer workers, or lower "
                    'a build\'s --chunk-jets. A script needs `if __name__ == "__main__":` around its work.'
                )
            with suppress(BrokenProcessPool), _pool(min(workers, len(left)), shared) as pool:
                waiting = iter(list(left))
                running: dict[Future[Result], int] = {}
                while left:
                    for number in itertools.islice(waiting, 2 * workers - len(running)):
                        attempts[number] += 1
                        with mock.patch.dict(os.environ, _ONE_THREAD):  # submitting may start a worker
                            running[pool.submit(_work, shared, cloudpickle.dumps(left[number]))] = number
                    finished = wait(running, return_when=FIRST_COMPLETED).done
                    future = next(each for each in running if each in finished)
                    result = future.result()
                    del left[running.pop(future)]
                    yield result


@contextmanager
def _pool(workers: int, shared: Path) -> Iterator[ProcessPoolExecutor]:
    """Its workers stop at once when the block fails, or this process is killed."""
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    with (
        closing(lifeline),
        closing(held_end),
        ProcessPoolExecutor(workers, context, _start_worker, (lifeline, shared)) as pool,
    ):
        try:
            yield pool
        except BaseException:
            held_end.close()
            raise


def _start_worker(lifeline: Connection, shared: Path) -> None:
    parent = os.getppid()

    def stop_when_cut() -> None:
        lifeline.poll(None)
        if os.getppid() != parent:
            shutil.rmtree(shared.parent, ignore_errors=True)
        os._exit(1)

    tempfile.tempdir = str(shared.parent)  # so a worker that is stopped leaves no files behind
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to report
    threading.Thread(target=stop_when_cut, daemon=True).start()


@cache
def _job(shared: Path) -> Any:
    return pickle.loads(shared.read_bytes())


def _work(shared: Path, item: bytes) -> Any:
    function, job = _job(shared)
    return function(job, pickle.loads(item))
