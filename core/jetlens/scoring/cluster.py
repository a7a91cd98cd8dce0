"""Running the pieces of a build, a scoring or a scan: here, on local workers or on a Dask cluster."""

import itertools
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from jetlens.errors import JetlensError
from jetlens.workers import on_workers

Result = TypeVar("Result")


def check_cluster(workers: int, scheduler: Any) -> None:
    if workers < 1:
        raise JetlensError(f"--workers must be at least 1, not {workers}.")
    if workers > 1 and scheduler is not None:
        raise JetlensError("--workers starts local workers, and --scheduler uses a cluster's. Give only one.")


@dataclass(frozen=True)
class Cluster:
    """Where work is done: on local `workers`, or on those of a Dask `scheduler`."""

    workers: int = 1
    scheduler: Any = None

    def __post_init__(self) -> None:
        check_cluster(self.workers, self.scheduler)

    def run(self, function: Callable[[Any, Any], Result], job: Any, items: Sequence[Any]) -> Iterator[Result]:
        return run(function, job, items, self.workers, self.scheduler)


HERE = Cluster()


def run(
    function: Callable[[Any, Any], Result], job: Any, items: Sequence[Any], workers: int, scheduler: Any
) -> Generator[Result, None, None]:
    """`function(job, item)` for each item, in the order that they finish. `job` is what they all share."""
    if scheduler is None and min(workers, len(items)) <= 1:
        yield from (function(job, item) for item in items)
    elif scheduler is None:
        yield from on_workers(function, job, items, workers)
    elif items:
        with _client(scheduler) as client:
            yield from _distribute(client, function, job, items)


@contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise JetlensError("--scheduler needs Dask. Run: pip install distributed") from None

    if isinstance(scheduler, Client):
        yield scheduler
    else:
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise JetlensError(
                f"No Dask scheduler answers at {scheduler}. Check that it runs, and its address (tcp://HOST:PORT)."
            ) from error
        with client:
            yield client


def _distribute(
    client: Any, function: Callable[[Any, Any], Result], job: Any, items: Sequence[Any]
) -> Iterator[Result]:
    """Keep every worker just busy, however many join. The scheduler reruns the task of one that dies."""
    from distributed import KilledWorker, as_completed

    waiting, finishing = iter(items), as_completed(loop=client.loop)
    running: set[Any] = set()
    # As a task's result, the job is sent once, and the scheduler can make it again if its worker dies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_same, job, pure=False)
    try:
        while True:
            room = 2 * sum(client.nthreads().values() or [1]) - len(running)
            for item in itertools.islice(waiting, max(room, 0)):
                future = client.submit(function, shared, item, pure=False, fifo_timeout="0ms")
                running.add(future)
                finishing.add(future)
            if not running:
                return
            future = next(finishing)
            running.remove(future)
            yield future.result()
    except KilledWorker:
        raise JetlensError(
            "Several workers died on the same chunk of jets. Add memory, or lower --chunk-jets."
        ) from None
    except CancelledError:
        raise JetlensError("The Dask scheduler has gone. Run the same command again.") from None
    finally:
        for future in (*running, shared):
            future.release()


def _same(job: Any) -> Any:
    return job
