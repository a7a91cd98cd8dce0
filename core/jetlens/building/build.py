"""Building an atlas from jets: plan, read, compute, write, publish."""

import logging
import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from jetlens.building.assembly import assemble
from jetlens.building.chunks import Part, compute, read, write
from jetlens.building.inputs import Task, are_reordered, plan_tasks
from jetlens.building.job import Job, plan_job
from jetlens.building.settings import Settings
from jetlens.building.table import build_from_tables
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.scoring.cluster import run
from jetlens.store.columns import MAX_SAMPLES, check_names
from jetlens.store.publishing import Draft, check_output, drafting
from jetlens.store.store import Progress, Store

_log = logging.getLogger("jetlens")


def build(
    inputs: Any, output: Path, settings: Settings, options: Mapping[str, Any], on_progress: Progress
) -> None:
    """Store the inputs as the atlas `output`. `options` say how to read them."""
    check_output(output, settings.overwrite)
    if settings.is_from_tables:
        build_from_tables(inputs, output, settings, options)
    else:
        _build_from_jets(inputs, output, settings, options, on_progress)
    for name, detector in settings.later_detectors.items():
        from jetlens.scoring.detectors import score

        try:
            score(Store.open(output), detector, name)
        except JetlensError as error:
            raise JetlensError(f"{output} is built, but could not be scored with {name!r}: {error}") from None


def _build_from_jets(
    inputs: Any, output: Path, settings: Settings, options: Mapping[str, Any], on_progress: Progress
) -> None:
    # Plan what is done to each jet, and cut the inputs into chunks.
    job = plan_job(Draft(output.resolve(), settings.overwrite).chunks, settings)
    sources, tasks = plan_tasks(inputs, options, settings.chunk_jets, job.fingerprint)

    try:
        with drafting(output, settings.overwrite) as draft:
            parts = {task.key: part for task in tasks if (part := Part.finished(job.work / task.key))}
            if parts:
                _log.info(f"Resuming: {len(parts):,} of {len(tasks):,} chunks were already done.")
            on_progress(len(parts), len(tasks))

            # Read, compute and write each chunk that is left, here or on workers.
            left = {task.key: task for task in tasks if task.key not in parts}
            samples: set[str] = set()
            finishing = run(_do_chunk, job, list(left.values()), settings.workers, settings.scheduler)
            with closing(finishing):
                for part in finishing:
                    sources[left[part.key].file].check_unchanged()
                    samples.update(part.samples)
                    check_names(list(samples), "sample", MAX_SAMPLES)
                    parts[part.key] = part
                    on_progress(len(parts), len(tasks))

            # Join the chunks into one atlas, and publish it.
            for source in sources:
                source.check_unchanged()
            chunks = [(task.file, parts[task.key]) for task in tasks]
            doubts = assemble(draft, settings, job, sources, chunks, are_reordered(inputs))
            draft.publish()
    except OSError as error:
        raise JetlensError(
            f"Could not finish {output}: {error.strerror or error}. Check the free space and "
            "permissions, and run the same build again to resume."
        ) from error
    for message in doubts:
        warnings.warn(message, JetlensWarning, stacklevel=4)


def _do_chunk(job: Job, task: Task) -> Part:
    job.check_worker()
    jets, report = read(task)
    computed = compute(job, jets)
    return write(job, task.key, jets, computed, report)
