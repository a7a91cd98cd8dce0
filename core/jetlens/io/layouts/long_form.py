"""Tables with one row per particle, and ids that say which jet it belongs to."""

import itertools
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container
from jetlens.io.identity import numbers, plain
from jetlens.io.layouts.base import DEFAULT_RADIUS, Layout, flat_to_jets, labelled, per_jet_columns, use_label
from jetlens.io.source import Source
from jetlens.io.vocabulary import is_score
from jetlens.jets.container import Jets

_SCAN_ROWS = 500_000
_GLANCE_ROWS = 5_000
_ROWS_PER_JET = 100  # bounds a chunk of few but long entries, such as whole events


def long_form(file: Container, source: Source, coordinates: Mapping[str, str]) -> Layout:
    anchor = next(iter(coordinates.values()))
    chosen = per_jet_columns(file, source, anchor, coordinates.values())
    if "event" not in chosen and "jet" not in chosen:
        raise JetlensError(
            "each row is read as a particle, but no column says which jet it is in. Name one with "
            "--columns jet=NAME; a table with one row per jet has no constituents, and needs --embedding."
        )
    notes = use_label(file, anchor, chosen)
    # Ids often start again in each sample or run.
    keys = [key for key in chosen if key.lower() in ("sample", "run", "luminosityblock", "event", "jet")]
    if source.cluster:
        keys = [key for key in keys if key != "jet" or "event" not in keys]

    def table(wanted: list[str], start: int, stop: int) -> tuple[pd.DataFrame, dict]:
        arrays = file.read([*(chosen[key] for key in wanted), *coordinates.values()], start, stop)
        rows = pd.DataFrame({key: plain(arrays[chosen[key]]) for key in wanted})
        for key in {"event", "jet"} & set(keys):
            if rows[key].isna().any():
                raise JetlensError(f"some rows have no {chosen[key]}. Give every particle its ids.")
        if "sample" in keys:
            _refuse_stray_samples(rows["sample"])
        return rows, arrays

    glance, _ = table(list(chosen), 0, _GLANCE_ROWS)
    groups = glance.groupby(keys, sort=False, dropna=False)
    if source.extra is None:  # columns that vary within a jet describe its particles
        varying = groups.nunique(dropna=False).max() > 1
        asked = {"is_signal", "_label", "weight", *(source.columns or {}), *filter(is_score, chosen)}
        chosen = {key: name for key, name in chosen.items() if key in asked or not varying.get(key, False)}

    def read(start: int, stop: int) -> Jets:
        rows, arrays = table(list(chosen), start, stop)
        jet = rows.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
        order, counts = np.argsort(jet, kind="stable"), np.bincount(jet)
        firsts = order[np.cumsum(counts) - counts]
        for key in rows.columns.difference(keys):
            codes = pd.factorize(rows[key])[0]
            if (codes != codes[firsts][jet]).any():
                raise JetlensError(
                    f"{chosen[key]} varies within a jet. Check the ids, or rename it if it is per particle."
                )
        columns = rows.iloc[firsts].reset_index(drop=True)
        for key in ("event", "jet"):
            if key in columns and not pd.api.types.is_numeric_dtype(columns[key]):
                columns = columns.rename(columns={key: f"input_{key}"})
        if "event" not in columns:  # the row at which a jet starts is an id that no chunking changes
            columns["event"] = (
                columns["jet"] if "jet" in columns and "event" not in chosen else start + firsts
            )
        flat = {key: numbers(arrays[name], name)[order] for key, name in coordinates.items()}
        return flat_to_jets(flat, counts, labelled(columns))

    def cuts(chunk_jets: int) -> list[tuple[int, int]]:
        found = _cuts(*_runs(file, [chosen[key] for key in keys]), chunk_jets)
        jets, rows = found[-1]
        if not source.columns and 1 < rows <= jets * (1 if "jet" in keys else 2):  # or two for each event
            raise JetlensError(
                "it has one row per jet and no constituents. Build from a table with --embedding NAME=X,Y."
            )
        return found

    radius = DEFAULT_RADIUS if source.cluster else None
    return Layout(f"long-form {file.kind}", anchor, read, radius=radius, cuts=cuts, notes=notes)


def _refuse_stray_samples(samples: pd.Series) -> None:
    """The sample is one of a jet's ids, so a row that omits or misspells it would become a jet of its own."""
    if samples.isna().any() and samples.notna().any():
        raise JetlensError("some rows have no sample. Give every particle its ids.")
    spellings: dict[str, str] = {}
    for name in map(str, samples.dropna().unique()):
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), name)
        if other != name:
            raise JetlensError(
                f"the samples {other[:40]!r} and {name[:40]!r} look like one. Spell it one way."
            )


def _runs(file: Container, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A hash of the ids of each run of rows with equal ids, and the rows at which the runs start and end."""
    hashes, edges, total = [np.empty(0, np.uint64)], [], 0
    for start in itertools.count(0, _SCAN_ROWS):
        arrays = file.read(keys, start, start + _SCAN_ROWS)
        ids = pd.DataFrame({name: plain(values) for name, values in arrays.items()})
        if len(ids):
            rows = pd.util.hash_pandas_object(ids, index=False).to_numpy()
            firsts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
            hashes.append(rows[firsts])
            edges.append(start + firsts)
        total += len(ids)
        if len(ids) < _SCAN_ROWS:
            break
    return np.concatenate(hashes), np.concatenate([*edges, [total]])


def _cuts(hashes: np.ndarray, edges: np.ndarray, chunk_jets: int) -> list[tuple[int, int]]:
    """Cut only where every jet that has begun has also ended, so that rows may come in any order."""
    jet = pd.factorize(hashes)[0]
    last_run = np.zeros(len(jet), np.int64)
    np.maximum.at(last_run, jet, np.arange(len(jet)))
    closed = np.flatnonzero(np.maximum.accumulate(last_run[jet]) == np.arange(len(jet)))
    jets, rows = np.maximum.accumulate(jet)[closed] + 1, edges[closed + 1]
    if np.diff(rows, prepend=0).max(initial=0) > limits.UNSORTED_ROWS:
        raise JetlensError(
            f"the rows of its jets are mixed over {limits.UNSORTED_ROWS:,} rows. Sort it by the ids."
        )
    cuts, at = [(0, 0)], -1
    while at < len(jets) - 1:
        by_jets = np.searchsorted(jets, cuts[-1][0] + chunk_jets, side="right")
        by_rows = np.searchsorted(rows, cuts[-1][1] + chunk_jets * _ROWS_PER_JET, side="right")
        at = max(at + 1, int(min(by_jets, by_rows)) - 1)
        cuts.append((int(jets[at]), int(rows[at])))
    return cuts
