"""Running a build's tasks in this process or on Dask distributed."""

import itertools
import logging
import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from unittest import mock

from jetlens.building.chunks import Job, Part, process
from jetlens.building.inputs import Task
from jetlens.errors import JetlensError
from jetlens.io.read import Chunk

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


def run(job: Job, tasks: Sequence[Task], workers: int, scheduler: Any) -> Generator[Part, None, None]:
    """Each task's part, as it finishes."""
    if scheduler is None and min(workers, len(tasks)) <= 1:
        yield from (process(job, task.key, task.payload()) for task in tasks)
    elif tasks:
        with _client(min(workers, len(tasks)), scheduler) as client:
            yield from _distribute(client, job, tasks)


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


def _distribute(client: Any, job: Job, tasks: Sequence[Task]) -> Iterator[Part]:
    """Keep every worker just busy, however many join. The scheduler reruns the task of one that dies."""
    from distributed import KilledWorker, as_completed

    waiting, finishing = iter(tasks), as_completed(loop=client.loop)
    running: dict[Any, Task] = {}
    try:
        while True:
            room = 2 * sum(client.nthreads().values() or [1]) - len(running)
            for task in itertools.islice(waiting, max(room, 0)):
                future = client.submit(process, job, task.key, task.payload(), pure=False, fifo_timeout="0ms")
                running[future] = task
                finishing.add(future)
            if not running:
                return
            future = next(finishing)
            task = running.pop(future)
            yield future.result()
    except KilledWorker:
        where = task.data.source.path if isinstance(task.data, Chunk) else "the jets"
        raise JetlensError(
            f"Several workers died on the same chunk of {where}. Add memory, or lower --chunk-jets."
        ) from None
    except CancelledError:
        raise JetlensError("The Dask scheduler has gone. Run the same build again to resume.") from None
    finally:
        for future in running:
            future.release()
