"""Joining the finished chunks of a build into one atlas."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from jetlens.building.chunks import Part
from jetlens.building.inputs import Input, describe, digest
from jetlens.building.job import Job
from jetlens.building.settings import Settings
from jetlens.errors import JetlensError
from jetlens.io.read import no_jets
from jetlens.io.report import ReadReport
from jetlens.scoring import embeddings as maps
from jetlens.scoring import suitability
from jetlens.store import columns, constituents
from jetlens.store.manifest import KindsEntry, Manifest, new_manifest
from jetlens.store.parquet import ParquetRows, locate
from jetlens.store.publishing import Draft
from jetlens.store.writing import finish_atlas

_log = logging.getLogger("jetlens")


def assemble(
    draft: Draft,
    settings: Settings,
    job: Job,
    inputs: Sequence[Input],
    chunks: Sequence[tuple[int, Part]],
    reordered: bool,
) -> list[str]:
    """Write the atlas, from each chunk with the number of its input. Returns what to warn of."""
    report = sum((part.report for _, part in chunks), ReadReport())
    records = [each.record | {"n_jets": 0} for each in inputs]
    if not report.kept:
        for _, part in chunks:
            part.forget()
        raise JetlensError(f"{describe(records)}: {no_jets(report)}")
    chunks = [(number, part) for number, part in chunks if part.report.kept]
    parts = [part for _, part in chunks]
    for number, part in chunks:
        records[number]["n_jets"] += part.report.kept
    found = sum((Counter(part.tally) for part in parts), Counter()) if job.kinds else Counter()
    report += _unsuitable(job, found)
    for note in report.notes:
        _log.info(note)
    outside = sum((Counter(part.outside) for part in parts), Counter())
    doubts = [*report.warnings, *maps.outside_warnings(outside, report.kept)]

    manifest = new_manifest(settings.kind, settings.description, job.precision.rounded)
    provenance = manifest.provenance
    provenance.inputs, provenance.notes = records, list(report.notes)
    provenance.left_out, provenance.warnings = report.left_out, doubts
    provenance.reordered = reordered
    manifest.constituents = constituents.describe([part.written for part in parts], job.precision)
    manifest.kinds = KindsEntry(catalogue=job.kinds, max_per_jet=None) if job.kinds else None
    if manifest.kinds and (reason := suitability.why_kinds_are_unfit(found)):
        manifest.kinds.unfit = reason
    _enter_embeddings(draft.folder, manifest, job, parts)

    schema = columns.common_schema(part.schema() for part in parts)
    schema = schema.insert(len(columns.LABELS), pa.field("file", pa.int32())) if len(inputs) > 1 else schema

    def tables() -> Iterator[pa.Table]:
        for number, part in chunks:
            yield part.table().append_column("file", pa.repeat(number, part.report.kept))

    origins = {
        name: {"origin": f"shipped detector {where}" if isinstance(where, str) else f"detector in {where}"}
        for name, where in job.detectors.items()
    }
    for name, reason in _unfit_detectors(job, found).items():
        origins[name]["unfit"] = reason
    finish_atlas(draft.folder, manifest, tables(), schema, origins)
    draft.take_from_chunks(
        {part.constituents.name: constituents.part_name(at) for at, part in enumerate(parts)}
    )
    return [*doubts, *filter(None, [report.summary()])]


def _unfit_detectors(job: Job, found: suitability.Tally) -> dict[str, str]:
    shipped = {name: where for name, where in job.detectors.items() if isinstance(where, str)}
    reasons = {name: suitability.why_detector_is_unfit(where, found) for name, where in shipped.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def _unsuitable(job: Job, found: suitability.Tally) -> ReadReport:
    """What to say of kinds and detectors that do not suit the jets. Only the meaningless draw a warning."""
    notes: list[str] = []
    doubts: list[str] = []
    if reason := suitability.why_kinds_are_unfit(found):
        doubts.append(f"{reason} A breadth over them is not the standard one.")
    unfit = _unfit_detectors(job, found)
    for reason in dict.fromkeys(unfit.values()):
        names = [name for name in unfit if unfit[name] == reason]
        is_far = suitability.is_far_off(str(job.detectors[names[0]]), found)
        (doubts if is_far else notes).append(
            f"The scores of the shipped {', '.join(names)} are not the standard ones. {reason} "
            "To train a detector on these jets, use `jetlens score --train`."
        )
    return ReadReport(notes=tuple(notes), warnings=tuple(doubts))


def _enter_embeddings(folder: Path, manifest: Manifest, job: Job, parts: list[Part]) -> None:
    """Copy each embedder into the atlas, and measure its distortion on a few of these jets."""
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
        manifest.embeddings[name] = maps.entry(folder, name, model, distortion, digest(name)[:8])
