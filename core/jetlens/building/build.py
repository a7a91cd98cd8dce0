"""Building an atlas from jets, a chunk at a time."""

import logging
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jetlens import stored_model
from jetlens.building.chunks import Job, Part
from jetlens.building.cluster import check_cluster, run
from jetlens.building.inputs import Task, digest, plan_tasks, read_tables
from jetlens.building.table import from_table
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.geometry import Geometry
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.read import no_jets
from jetlens.io.report import ReadReport
from jetlens.scoring import embeddings as maps
from jetlens.store import columns, constituents
from jetlens.store.folder import WORK, check_output, creating, move_from_work, staging_folder
from jetlens.store.manifest import Manifest, new_manifest
from jetlens.store.parquet import ParquetRows, locate
from jetlens.store.store import Store
from jetlens.store.writing import finish_atlas
from jetlens_pretrained import DETECTORS

_log = logging.getLogger("jetlens")


def build(
    inputs: Any,
    output: str | os.PathLike[str],
    embeddings: Sequence[str] | Mapping[str, Any],
    detectors: Sequence[str] | Mapping[str, Any] | None,
    geometries: Mapping[str, Geometry] | None,
    workers: int,
    scheduler: Any,
    chunk_jets: int,
    compact: int | None,
    kind: str,
    description: str,
    overwrite: bool,
    on_progress: Callable[[int, int], None],
    options: dict[str, Any],
) -> Path:
    output = Path(output).expanduser()
    check_output(output, overwrite)
    check_cluster(workers, scheduler)
    constituents.check_compact(compact)
    named = _by_name(embeddings, "map")
    if not named:
        raise JetlensError("An atlas needs at least one embedding, such as euclidean.")
    own_columns = [isinstance(each, tuple | list) for each in named.values()]
    if any(own_columns):
        if not all(own_columns):
            raise JetlensError("A table has no constituents to embed. Give only embeddings NAME=XCOL,YCOL.")
        table, records = read_tables(inputs, options)
        settings: dict[str, Any] = {"kind": kind, "description": description, "compact": compact}
        try:
            from_table(
                table,
                output,
                named,
                geometries,
                provenance={"inputs": records},
                overwrite=overwrite,
                **settings,
            )
        except JetlensError as error:
            raise JetlensError(f"{_describe(records)}: {error}") from None
        later = _by_name(detectors or (), "detector")
    else:
        if geometries:
            raise JetlensError("An embedder has its own geometry. Give one only for a table's coordinates.")
        if detectors is None:
            from jetlens.detectors.jet.registry import DEFAULT

            detectors = DEFAULT
        later = _by_name(detectors, "detector")
        stored = {name: later.pop(name) for name in list(later) if isinstance(later[name], str | os.PathLike)}
        manifest = new_manifest(kind, description, compact is not None)
        job = _make_job(output, named, stored, compact)
        tasks, manifest["provenance"]["inputs"] = plan_tasks(inputs, options, chunk_jets, job.fingerprint)
        with creating(output, overwrite) as folder:
            try:
                parts = _complete(job, tasks, workers, scheduler, on_progress)
                messages = _assemble(folder, manifest, job, tasks, parts)
            except OSError as error:
                raise JetlensError(
                    f"Could not finish {output}: {error.strerror or error}. Check the free space and "
                    "permissions, and run the same build again to resume."
                ) from error
        for message in messages:
            warnings.warn(message, JetlensWarning, stacklevel=2)
    for name, detector in later.items():
        try:
            from jetlens.scoring.detectors import score

            score(Store.open(output.resolve()), detector, name)
        except JetlensError as error:
            raise JetlensError(f"{output} is built, but could not be scored with {name!r}: {error}") from None
    return output.resolve()


def _by_name(given: Sequence[str] | Mapping[str, Any], what: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        listed = [given] if isinstance(given, str | os.PathLike) else given
        if not all(isinstance(each, str | os.PathLike) for each in listed):
            raise JetlensError(f"A {what} that is an object needs a name. Give a mapping from names to them.")
        pairs = [(Path(each).name, each) for each in listed]
    columns.check_names([name for name, _ in pairs], what, columns.MAX_COLUMNS)
    return dict(pairs)


def _make_job(output: Path, named: dict[str, Any], stored: dict[str, Any], compact: int | None) -> Job:
    embedders = {name: maps.as_embedder(name, each) for name, each in named.items()}
    # The distortion and the neighbours take their EMDs from the stored constituents.
    needed = max(model.card.get("preprocessing", {}).get("n_particles", 0) for model in embedders.values())
    if compact is not None and compact < needed:
        raise JetlensError(
            f"The maps compare the {needed} hardest constituents. Give --compact {needed} or more."
        )
    shipped = {name: each for name, each in named.items() if maps.is_shipped(each)}
    folders = {name: stored_model.locate(each, DETECTORS).absolute() for name, each in stored.items()}
    fingerprint = digest(
        [version("jetlens"), compact, list(embedders), list(folders)],
        *(value for model in embedders.values() for value in (model.card, *_weights(model))),
        *(
            file.read_bytes()
            for folder in folders.values()
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        ),
    )
    # Workers have the shipped detectors in their own installation, wherever that is.
    detectors = {
        name: folder.name if folder.parent == DETECTORS else folder for name, folder in folders.items()
    }
    return Job(staging_folder(output) / WORK, embedders, shipped, detectors, compact, fingerprint)


def _weights(model: Embedder) -> list[np.ndarray]:
    return [model.weights[name] for name in sorted(model.weights)]


def _complete(
    job: Job, tasks: list[Task], workers: int, scheduler: Any, on_progress: Callable[[int, int], None]
) -> list[Part]:
    done = {task.key: part for task in tasks if (part := Part.finished(job.work / task.key))}
    if done:
        _log.info(f"Resuming: {len(done):,} of {len(tasks):,} chunks were already done.")
    on_progress(len(done), len(tasks))
    samples: set[str] = set()
    with closing(run(job, [task for task in tasks if task.key not in done], workers, scheduler)) as finishing:
        for part in finishing:
            done[part.stem.name] = part
            samples.update(part.samples)
            columns.check_names(list(samples), "sample", columns.MAX_SAMPLES)
            on_progress(len(done), len(tasks))
    return [done[task.key] for task in tasks]


def _assemble(folder: Path, manifest: Manifest, job: Job, tasks: list[Task], every: list[Part]) -> list[str]:
    """Join the parts into an atlas, and return what to warn of."""
    provenance = manifest["provenance"]
    report = sum((part.report for part in every), ReadReport())
    if not report.kept:
        for part in every:
            part.stem.with_suffix(".json").unlink()
        raise JetlensError(f"{_describe(provenance['inputs'])}: {no_jets(report)}")
    files = [task.file for task, part in zip(tasks, every, strict=True) if part.report.kept]
    parts = [part for part in every if part.report.kept]
    for record in provenance["inputs"]:
        record["n_jets"] = 0
    for number, part in zip(files, parts, strict=True):
        provenance["inputs"][number]["n_jets"] += part.report.kept

    outside = sum((Counter(part.outside) for part in parts), Counter())
    messages = [*report.warnings, *maps.outside_warnings(outside, report.kept)]
    provenance |= {"notes": list(report.notes), "left_out": report.left_out, "warnings": messages}
    for note in report.notes:
        _log.info(note)
    _enter_embeddings(folder, manifest, job, parts)

    schema = columns.common_schema(part.schema() for part in parts)
    several = len(provenance["inputs"]) > 1
    schema = schema.insert(len(columns.LABELS), pa.field("file", pa.int32())) if several else schema

    def tables() -> Iterator[pa.Table]:
        for number, part in zip(files, parts, strict=True):
            yield part.table().append_column("file", pa.repeat(number, part.report.kept))

    counts = {index: part.report.kept for index, part in enumerate(parts)}
    manifest["constituents"] = constituents.describe(counts, job.compact)
    origins = {
        name: {"origin": f"shipped detector {where}" if isinstance(where, str) else f"detector in {where}"}
        for name, where in job.detectors.items()
    }
    finish_atlas(folder, manifest, tables(), schema, origins)
    (folder / constituents.FOLDER).mkdir()
    places = {part.constituents.name: constituents.part_name(index) for index, part in enumerate(parts)}
    move_from_work(folder, places)
    return [*messages, *filter(None, [report.summary()])]


def _enter_embeddings(folder: Path, manifest: Manifest, job: Job, parts: list[Part]) -> None:
    sizes = [part.report.kept for part in parts]
    rows = maps.distortion_rows(sum(sizes))
    stored = [
        ParquetRows(part.constituents, part.report.kept, part.constituents.stat(), False) for part in parts
    ]
    jets = constituents.read_constituents(stored, rows)
    names = {name: columns.coordinate_names(name, model.dim) for name, model in job.embedders.items()}
    wanted = [column for axes in names.values() for column in axes]
    table = pa.concat_tables(
        parts[at].table().select(wanted).take(within) for at, within in locate(rows, sizes)
    )
    meter = maps.DistortionMeter(jets)
    for name, model in job.embedders.items():
        points = np.column_stack([table[column].to_numpy() for column in names[name]])
        distortion = meter.measure(points, model.geometry, model)
        manifest["embeddings"][name] = maps.entry(folder, name, model, distortion, digest(name)[:8])


def _describe(records: list[dict[str, Any]]) -> str:
    others = f" and {len(records) - 1:,} more" if len(records) > 1 else ""
    return f"{records[0]['path'] or 'The input'}{others}"
