"""From files of any supported format to Jets, a chunk at a time."""

from __future__ import annotations

import itertools
import logging
import os
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits, screening
from jetlens.io.containers.base import Container
from jetlens.io.containers.memory import InMemory
from jetlens.io.containers.opening import blaming, opened
from jetlens.io.identity import complete, event_codes, numbers
from jetlens.io.layouts.base import Layout
from jetlens.io.layouts.recognition import recognise
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.jets.clustering import cluster
from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.fields import APPLIED_WEIGHT

_log = logging.getLogger("jetlens")
_CHUNK_VALUES = 12_000_000  # about 100 MB of padded input


@dataclass(frozen=True)
class Chunk:
    """Entries `start` to `stop` of one file, which any process can read on its own.

    An entry is a jet, or an event in the formats that hold events. `rows` locates the entries of a table
    with one row per particle.
    """

    source: Source
    format: str
    start: int
    stop: int
    notes: tuple[str, ...] = ()
    rows: tuple[int, int] | None = None


def read(data: Any, **options: Any) -> Jets:
    """Read jets from files or from an array. The format is recognised by its content.

    data        A file, a folder, a glob or a list of those; or an Awkward array, a NumPy array or a
                DataFrame. The parts in a Parquet folder are one data set.

    These keywords apply to every input:

    sample      The sample name of all the jets. Default: the file's own, or else the file's name.
    role        "signal", "background" or "unlabelled". Default: the file's own labels.
    weight      A factor on the file's own weights.
    units       "GeV" (the default) or "MeV".
    columns     The file's names for coordinates, ids and fields, as in {"pt": "c_pt", "event": "evt"}.
    collection  The jets of a Delphes or NanoAOD file. Default: the large-radius ones.
    tree        The ROOT tree or HDF5 group, where there are several.
    extra       Names or patterns of further per-jet columns to keep. Default: the format's own choice.
    cluster     Whether the entries are whole events, to be clustered with anti-kT.
    radius      The R of the jets. Default: the format's own, or else 0.8.
    max_jets    How many leading jets of a whole event to keep: 2, or None for all.
    min_pt      The least pT of those jets, in GeV. Default: 20.
    fields      Whether to read the particles' charge, type and impact parameters. Default: True.

    Returns `Jets`, whose `columns` are sample, is_signal, weight, event and jet, then run and lumi if the
    file has them, and any extra columns. Jets that cannot be used are left out, with a warning that counts
    them. Choices that were made for you are logged to the logger "jetlens" at level INFO.

    >>> import awkward as ak
    >>> particles = ak.Array([[{"pt": 300.0, "eta": 0.1, "phi": 2.0}, {"pt": 90.0, "eta": 0.3, "phi": 2.2}]])
    >>> jets = read(particles, sample="W", role="signal")
    >>> jets.counts.tolist(), jets.columns["sample"].tolist(), jets.columns["is_signal"].tolist()
    ([2], ['W'], [True])
    """
    if _names_files(data):
        inputs = data if isinstance(data, list | tuple) else [data]
        sources = [
            replace(each, **options) if isinstance(each, Source) else Source(each, **options)
            for each in inputs
        ]
        chunks = [chunk for source in sources for chunk in plan(source)]
        parts = [read_chunk(chunk) for chunk in chunks]
    else:
        sources = [Source("array", **options)]
        with blaming("the array"):
            array = InMemory(data)
            layout = recognise(array, sources[0])
            chunks = _chunks(array, layout, sources[0], 20_000)
            parts = [_read(layout, chunk) for chunk in chunks]

    report = sum((report for _, report in parts), ReadReport())
    if not report.kept:
        others = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        raise JetlensError(f"{sources[0].path}{others}: {no_jets(report)}")
    for note in report.notes:
        _log.info(note)
    for message in filter(None, (*report.warnings, report.summary())):
        warnings.warn(message, JetlensWarning, stacklevel=2)
    files = pd.factorize(np.array([chunk.source.path for chunk in chunks]))[0]
    jets = Jets.concatenate([jets for jets, _ in parts if len(jets)])
    return _told_apart(jets, np.repeat(files, [len(jets) for jets, _ in parts]))


def _told_apart(jets: Jets, files: np.ndarray) -> Jets:
    """Add the column `file` if the events of different files would otherwise be taken for one."""
    if files[0] == files[-1] or pd.Series(files).groupby(event_codes(jets.columns)).nunique().max() == 1:
        return jets
    return jets.assign(**{"source_file" if "file" in jets.columns else "file": files})


def no_jets(report: ReadReport) -> str:
    """The cause and remedy for input from which no jet was kept."""
    remedy = "Check the columns, collection, units and --min-pt."
    return " ".join(filter(None, ["it holds no usable jets.", report.summary(), remedy]))


def plan(source: Source, chunk_jets: int = 20_000) -> list[Chunk]:
    """Recognise each file of a source, and cut it into chunks of about `chunk_jets` jets or fewer.

    Only the start of a file is read, except that text and long-form tables are scanned once.
    """
    if chunk_jets < 1:
        raise JetlensError(f"A chunk must hold at least one jet, got {chunk_jets}.")
    chunks = []
    for each in source.files():
        with opened(each.path, each.tree, units=each.units) as file:
            chunks += _chunks(file, recognise(file, each), each, chunk_jets)
    if not chunks:
        raise JetlensError(f"{source.path}: it is empty, with no jets or events. Copy or write it again.")
    return chunks


def read_chunk(chunk: Chunk) -> tuple[Jets, ReadReport]:
    """The chunk's usable jets, which may be none, and what was left out."""
    with opened(chunk.source.path, chunk.source.tree, units=chunk.source.units) as file:
        jets, report = _read(recognise(file, chunk.source), chunk)
        return jets, report + ReadReport(warnings=tuple(file.doubts))


def _names_files(data: Any) -> bool:
    if isinstance(data, list | tuple):
        if not data:
            raise JetlensError("The list of inputs is empty. Give at least one file.")
        return all(isinstance(each, str | os.PathLike | Source) for each in data)
    return isinstance(data, str | os.PathLike | Source)


def _chunks(file: Container, layout: Layout, source: Source, chunk_jets: int) -> list[Chunk]:
    notes = list(layout.notes)
    if layout.holds_events:
        kept = f"the {source.max_jets} leading jets" if source.max_jets else "all jets"
        radius = source.radius or layout.radius or DEFAULT_RADIUS
        notes.append(
            f"Clustered events with anti-kT R = {radius:g}, and kept {kept} above {source.min_pt:g} GeV."
        )
    if layout.cuts is not None:
        return [
            Chunk(source, layout.name, start, stop, tuple(notes), (first_row, last_row))
            for (start, first_row), (stop, last_row) in itertools.pairwise(layout.cuts(chunk_jets))
        ]
    file.read([layout.anchor], 0, 0)  # refuses entries past the limit
    total = file.entries(layout.anchor)
    step = max(1, min(chunk_jets // layout.jets_per_entry, _CHUNK_VALUES // max(layout.values_per_entry, 1)))
    return [
        Chunk(source, layout.name, at, min(at + step, total), tuple(notes)) for at in range(0, total, step)
    ]


def _read(layout: Layout, chunk: Chunk) -> tuple[Jets, ReadReport]:
    source = replace(chunk.source, units=layout.units or chunk.source.units)
    jets = layout.read(*(chunk.rows or (chunk.start, chunk.stop)))
    if not source.fields:
        jets.fields.pop(APPLIED_WEIGHT, None)
    left_out = Counter(layout.left_out)
    layout.left_out.clear()
    per_gev = 1000 if source.units == "MeV" else 1
    if per_gev != 1:
        jets.particles[:, ::3] /= per_gev
    if "_valid" in jets.columns:
        is_valid = numbers(jets.columns.pop("_valid"), "valid") > 0
        jets = screening.keep(jets, is_valid, "jets that the file marks as not valid", left_out)

    radius: Any = source.radius or layout.radius
    if "_radius" in jets.columns:
        own = numbers(jets.columns.pop("_radius"), "jet_radius")
        if not (source.radius or layout.holds_events):
            radius = np.where(own > 0, own, radius or np.nan)
    if layout.holds_events:
        jets = _clustered(jets, radius or DEFAULT_RADIUS, source, left_out)
    else:
        jets = jets.with_radius(radius)
    screening.refuse_crowded(
        jets, limits.PARTICLES_PER_JET, "a jet", "If the entries are whole events, pass --cluster."
    )

    jets, report = screening.usable(jets.with_columns(complete(jets.columns, source)), source.path)
    doubts = list(layout.warnings)
    stored = jets.columns.pop("_stored_pt") if "_stored_pt" in jets.columns else None
    if stored is not None and stored.dtype.kind in "fiu":
        doubts += screening.stored_pt_doubts(jets, numbers(stored, "pT") / per_gev, str(layout.stored_pt))
    doubts = [f"{source.path}: {doubt}" for doubt in doubts] + screening.unit_doubts(jets, source)
    return jets, ReadReport(0, dict(+left_out), chunk.notes, tuple(doubts)) + report


def _clustered(events: Jets, radius: float, source: Source, left_out: Counter[str]) -> Jets:
    screening.refuse_crowded(events, limits.PARTICLES_PER_EVENT, "an event", "Check the file.")
    events = screening.without_ghosts(events)
    reason = "events with non-finite values or negative pT"
    events = screening.keep(events, screening.finite(events), reason, left_out)
    jets = cluster(events, radius, source.max_jets, source.min_pt)
    without = len(events) - int((jets.columns["jet"] == 0).sum())
    left_out[f"events with no jet above {source.min_pt:g} GeV"] += without
    return jets
