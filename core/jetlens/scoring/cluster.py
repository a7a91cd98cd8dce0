"""Running the chunks of a build, or of a network's scoring, in this process or on Dask distributed."""

import itertools
import logging
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest import mock

from jetlens.errors import JetlensError

Result = TypeVar("Result")

_LOCAL_CONFIG = {
    # With a worker on every core, whatever Dask spends on watching itself is taken from the build.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's default hands freed memory straight back, so that every large array is paged in anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


def check_cluster(workers: int, scheduler: Any) -> None:
    if workers < 1:
        raise JetlensError(f"--workers must be at least 1, not {workers}.")
    if workers > 1 and scheduler is not None:
        raise JetlensError("--workers starts local workers, and --scheduler uses a cluster's. Give only one.")


def run(
    function: Callable[[Any, Any], Result], job: Any, items: Sequence[Any], workers: int, scheduler: Any
) -> Generator[Result, None, None]:
    """`function(job, item)` for each item, in the order that they finish. `job` is what they all share."""
    if scheduler is None and min(workers, len(items)) <= 1:
        yield from (function(job, item) for item in items)
    elif items:
        with _client(min(workers, len(items)), scheduler) as client:
            yield from _distribute(client, function, job, items)


@contextmanager
def _client(workers: int, scheduler: Any) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise JetlensError("--workers and --scheduler need Dask. Run: pip install distributed") from None

    if isinstance(scheduler, Client):
        yield scheduler
    elif scheduler is not None:
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise JetlensError(
                f"No Dask scheduler answers at {scheduler}. Check that it runs, and its address (tcp://HOST:PORT)."
            ) from error
        with client:
            yield client
    else:
        with (
            mock.patch.dict(os.environ),  # Dask sets its workers' thread limits in this process too.
            dask.config.set(_LOCAL_CONFIG),
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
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
