"""The unit of a build: one chunk of jets in, three files out. Any process that sees the folder can do one."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jetlens.embedding.embedder import Embedder
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.io.read import Chunk, read_chunk, usable
from jetlens.io.report import ReadReport
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.store import columns
from jetlens.store.constituents import write_constituents


@dataclass(frozen=True)
class Job:
    """What is done to every chunk. `shipped` gives, by map, the shipped name that detectors know it by."""

    work: Path
    embedders: Mapping[str, Embedder]
    shipped: Mapping[str, str]
    detectors: Mapping[str, str | Path]
    compact: int | None
    fingerprint: str
    jetlens: str = field(default_factory=lambda: version("jetlens"))


@dataclass(frozen=True)
class Part:
    """A finished chunk. `outside` counts, by observable, the jets far outside the embedders' training."""

    stem: Path
    report: ReadReport
    outside: dict[str, int]
    samples: list[str]

    @property
    def constituents(self) -> Path:
        return self.stem.with_suffix(".parquet")

    def schema(self) -> pa.Schema:
        with pa.OSFile(str(self.stem.with_suffix(".arrow"))) as file:
            return pa.ipc.open_file(file).schema

    def table(self) -> pa.Table:
        with pa.OSFile(str(self.stem.with_suffix(".arrow"))) as file:
            return pa.ipc.open_file(file).read_all()

    @classmethod
    def finished(cls, stem: Path) -> "Part | None":
        """The part that an earlier run completed, if one did."""
        if not stem.with_suffix(".json").is_file():
            return None
        stored = json.loads(stem.with_suffix(".json").read_bytes())
        part = cls(stem, ReadReport() + ReadReport(**stored["report"]), stored["outside"], stored["samples"])
        whole = part.constituents.is_file() and stem.with_suffix(".arrow").is_file()
        return part if whole or not part.report.kept else None


def process(job: Job, key: str, chunk: Chunk | Jets) -> Part:
    """Write the chunk's columns and constituents, and last the JSON file that marks it as finished."""
    if not job.work.is_dir():
        raise JetlensError(f"A worker cannot see {job.work.parent}. Build on a file system that all share.")
    if job.jetlens != version("jetlens"):
        raise JetlensError(f"A worker has jetlens {version('jetlens')}. Install {job.jetlens} there too.")
    stem = job.work / key
    jets, report = read_chunk(chunk) if isinstance(chunk, Chunk) else usable(chunk)
    outside: dict[str, int] = {}
    samples = [str(name) for name in jets.columns["sample"].unique()]
    columns.check_names(samples, "sample", columns.MAX_SAMPLES)
    if len(jets):
        computed = _compute(job, jets)
        for embedder in job.embedders.values():
            for name, count in embedder.outside_training(computed).items():
                outside[name] = max(count, outside.get(name, 0))
        given = columns.with_labels(columns.make_room(jets.columns, ["file", *computed.columns]), "data")
        own = [name for name in given.columns if name in (*columns.LABELS, *columns.IDS)]
        table = columns.to_arrow(pd.concat([given[own], computed, given.drop(columns=own)], axis=1))
        with replacing(stem.with_suffix(".arrow")) as path, pa.ipc.new_file(str(path), table.schema) as file:
            file.write_table(table)
        write_constituents(stem.with_suffix(".parquet"), jets, job.compact)
    with replacing(stem.with_suffix(".json")) as path:
        path.write_text(json.dumps({"report": asdict(report), "outside": outside, "samples": samples}))
    return Part(stem, report, outside, samples)


def _compute(job: Job, jets: Jets) -> pd.DataFrame:
    measured = observables(jets)
    detectors = _load_detectors(tuple(job.detectors.items()), job.fingerprint)
    computed: dict[str, np.ndarray] = {}
    clouds, points = {}, {}
    shipped_clouds = None
    with _one_thread():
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


@lru_cache(maxsize=1)
def _load_detectors(stored: tuple[tuple[str, str | Path], ...], fingerprint: str) -> dict[str, Any]:
    """Once per process. The fingerprint changes with the files."""
    from jetlens import detectors

    return {name: detectors.load(where) for name, where in stored}


@contextmanager
def _one_thread() -> Iterator[None]:
    """The order of a sum depends on the number of threads, and every worker must give the same bits."""
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)
