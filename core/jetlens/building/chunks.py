"""The unit of a build: one chunk of jets in, three files out. Any process that sees the folder can do one."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from jetlens.building.inputs import Task
from jetlens.building.job import Job
from jetlens.files import replacing
from jetlens.io.read import Chunk, read_chunk
from jetlens.io.report import ReadReport
from jetlens.io.screening import usable
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.kinds.catalogue import Kinds
from jetlens.scoring.suitability import tally
from jetlens.store import columns
from jetlens.store.constituents import Written, write_constituents


@dataclass(frozen=True)
class Part:
    """A finished chunk. `outside` counts, by observable, the jets far outside the embedders' training.

    `tally` counts the jets for which the standard kinds or the shipped detectors were not made.
    """

    stem: Path
    report: ReadReport
    outside: dict[str, int]
    samples: list[str]
    written: Written
    tally: dict[str, int]

    @property
    def key(self) -> str:
        return self.stem.name

    @property
    def constituents(self) -> Path:
        return self.stem.with_suffix(".parquet")

    def schema(self) -> pa.Schema:
        with pa.OSFile(str(self.stem.with_suffix(".arrow"))) as file:
            return pa.ipc.open_file(file).schema

    def table(self) -> pa.Table:
        with pa.OSFile(str(self.stem.with_suffix(".arrow"))) as file:
            return pa.ipc.open_file(file).read_all()

    def forget(self) -> None:
        self.stem.with_suffix(".json").unlink()

    @classmethod
    def finished(cls, stem: Path) -> "Part | None":
        """The part that an earlier run completed, if one did."""
        if not stem.with_suffix(".json").is_file():
            return None
        stored = json.loads(stem.with_suffix(".json").read_bytes())
        report = ReadReport() + ReadReport(**stored["report"])
        if "tally" not in stored:  # left by an earlier jetlens, so it is done again
            return None
        written = Written(**stored["written"])
        part = cls(stem, report, stored["outside"], stored["samples"], written, stored["tally"])
        whole = part.constituents.is_file() and stem.with_suffix(".arrow").is_file()
        return part if whole or not part.report.kept else None


def read(task: Task) -> tuple[Jets, ReadReport]:
    """The chunk's usable jets, which may be none, and what was left out."""
    jets, report = read_chunk(task.data) if isinstance(task.data, Chunk) else usable(task.data)
    columns.check_names(_samples(jets), "sample", columns.MAX_SAMPLES)
    return jets, report


def compute(job: Job, jets: Jets) -> pd.DataFrame:
    """Each jet's observables, kind, map coordinates and scores."""
    if not len(jets):
        return pd.DataFrame()
    measured = observables(jets)
    detectors = _load_detectors(tuple(job.detectors.items()), job.fingerprint)
    computed = {columns.KIND: Kinds.load(job.kinds).assign(jets)} if job.kinds else {}
    clouds, points = {}, {}
    shipped_clouds = None
    with _one_thread(job):
        for name, embedder in job.embedders.items():
            recipe = json.dumps(embedder.card["preprocessing"], sort_keys=True)
            if recipe not in clouds:
                clouds[recipe] = embedder.preprocess(jets)
            embedded = embedder.embed_clouds(clouds[recipe])
            computed.update(zip(columns.coordinate_names(name, embedder.dim), embedded.T, strict=True))
            if name in job.shipped:
                points[job.shipped[name]], shipped_clouds = embedded, clouds[recipe]
        if detectors:
            from jetlens.detectors.jet.interface import JetFeatures

            features = JetFeatures(jets, measured, points, shipped_clouds)
            for name, detector in detectors.items():
                computed[columns.SCORE_PREFIX + name] = detector.score_samples(features)
    return pd.concat([measured, pd.DataFrame(computed)], axis=1)


def write(job: Job, key: str, jets: Jets, computed: pd.DataFrame, report: ReadReport) -> Part:
    """Write the chunk's columns and constituents, and last the JSON file that marks it as finished."""
    stem, written = job.work / key, Written(0, 0, [])
    outside: dict[str, int] = {}
    if len(jets):
        for embedder in job.embedders.values():
            for name, count in embedder.outside_training(computed).items():
                outside[name] = max(count, outside.get(name, 0))
        report += ReadReport(warnings=_displaced_kinds(jets.columns, computed))
        given = columns.with_labels(columns.make_room(jets.columns, ["file", *computed.columns]), "data")
        own = [name for name in given.columns if name in (*columns.LABELS, *columns.IDS)]
        table = columns.to_arrow(pd.concat([given[own], computed, given.drop(columns=own)], axis=1))
        with replacing(stem.with_suffix(".arrow")) as path, pa.ipc.new_file(str(path), table.schema) as file:
            file.write_table(table)
        written = write_constituents(stem.with_suffix(".parquet"), jets, job.precision)
    part = Part(
        stem, report, outside, _samples(jets), written, dict(tally(jets, computed)) if len(jets) else {}
    )
    with replacing(stem.with_suffix(".json")) as path:
        path.write_text(json.dumps(asdict(part) | {"stem": key}))
    return part


def _displaced_kinds(given: pd.DataFrame, computed: pd.DataFrame) -> tuple[str, ...]:
    """An export of an atlas brings the standard kinds along. Any other column of that name is the user's."""
    if columns.KIND not in given or columns.KIND not in computed:
        return ()
    if given[columns.KIND].eq(computed[columns.KIND]).sum() > len(given) / 2:
        return ()
    return (
        "The input's own column `kind` is stored as `input_kind`. `kind` holds the standard kinds of jet.",
    )


def _samples(jets: Jets) -> list[str]:
    return [str(name) for name in jets.columns["sample"].unique()]


@lru_cache(maxsize=1)
def _load_detectors(stored: tuple[tuple[str, str | Path], ...], fingerprint: str) -> dict[str, Any]:
    """Once per process. The fingerprint changes with the files."""
    from jetlens import detectors

    return {name: detectors.load(where) for name, where in stored}


@contextmanager
def _one_thread(job: Job) -> Iterator[None]:
    """The order of a sum depends on the number of threads, and every worker must give the same bits."""
    networks = {embedder.card["network"]["name"] for embedder in job.embedders.values()}
    with ExitStack() as limits:
        # A user's own detector may need torch too, and has then imported it.
        if "torch" in sys.modules or networks != {"deepset"}:
            import torch

            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        limits.enter_context(threadpool_limits(1))
        yield
