"""Tables with one row per particle, and ids that say which jet it belongs to."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, look_alikes
from jetlens.io.identity import numbered, numbers, plain
from jetlens.io.layouts.base import Layout
from jetlens.io.layouts.particles import flat_to_jets
from jetlens.io.layouts.per_jet import (
    key_columns,
    labelled,
    per_jet_columns,
    unapplied,
    use_label,
    use_stored_pt,
)
from jetlens.io.layouts.per_particle import SELECTING, particle_key, unit_notes, usual_arrays, wanted
from jetlens.io.source import Source
from jetlens.io.vocabulary import USUAL_NAMES, is_score
from jetlens.jets.container import Jets

_SCAN_ROWS = 500_000
_GLANCE_ROWS = 5_000
_ROWS_PER_JET = 100  # bounds a chunk of few but long entries, such as whole events


def long_form(file: Container, source: Source, coordinates: Mapping[str, str]) -> Layout:
    anchor = next(iter(coordinates.values()))
    if file.kind != "CSV":  # whose rows cannot be counted without reading them
        file.entries(anchor)
    chosen = per_jet_columns(file, source, anchor, coordinates.values())
    if "event" not in chosen and "jet" not in chosen:
        raise JetlensError(
            "each row is read as a particle, but no column says which jet it is in. Name one with "
            "--columns jet=NAME; a table with one row per jet has no constituents, and needs --embedding."
        )
    notes = use_label(file, anchor, chosen)
    stored_pt = None if source.cluster else use_stored_pt(file, anchor, chosen)
    # Ids often start again in each sample, file or run.
    keys = ["sample"] * ("sample" in chosen) + key_columns(chosen)
    if source.cluster:
        keys = [key for key in keys if key != "jet" or "event" not in keys]

    def table(start: int, stop: int, also: Iterable[str] = ()) -> tuple[pd.DataFrame, dict]:
        arrays = file.read([*chosen.values(), *also], start, stop)
        rows = pd.DataFrame({key: plain(arrays[name]) for key, name in chosen.items()})
        for key in {"event", "jet"} & set(keys):
            if rows[key].isna().any():
                raise JetlensError(f"some rows have no {chosen[key]}. Give every particle its ids.")
        if "sample" in keys:
            _refuse_stray_samples(rows["sample"])
        return rows, arrays

    # A column that varies within a jet describes its particles.
    mapped = {key: name for key, name in chosen.items() if key in (source.columns or {})}
    usual = usual_arrays(file, source, anchor, {particle_key(key): name for key, name in mapped.items()})
    chosen |= {f"_particle_{key}": name for key, name in usual.items()}
    spread = table(0, _GLANCE_ROWS)[0].groupby(keys, sort=False, dropna=False).nunique(dropna=False).max()
    varying = {chosen[str(key)] for key in spread.index[spread > 1]}
    given = usual | {particle_key(key): name for key, name in mapped.items() if key not in USUAL_NAMES}
    given = {key: name for key, name in given.items() if name in varying or key in SELECTING}
    particles = {**coordinates, **wanted(given, source)}
    flags = [key for key in chosen if key.startswith("_flag_")]
    asked = {*flags, *keys, "is_signal", "weight", "_label", "_is_background", *filter(is_score, chosen)}
    chosen = {
        key: name
        for key, name in chosen.items()
        if key in asked
        or (
            not (key.startswith("_particle_") or name in given.values())
            and (name not in varying or (source.extra is not None and not key.startswith("_")))
        )
    }

    def read(start: int, stop: int) -> Jets:
        rows, arrays = table(start, stop, particles.values())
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
        # The row at which a jet starts is an id that no chunking changes.
        has_own_id = "event" not in chosen and pd.api.types.is_numeric_dtype(columns["jet"])
        columns = numbered(columns, columns["jet"].to_numpy() if has_own_id else start + firsts)
        flat = {key: numbers(arrays[name], name)[order] for key, name in particles.items()}
        return flat_to_jets(flat, counts, labelled(columns))

    def cuts(chunk_jets: int) -> list[tuple[int, int]]:
        found = _cuts(*_runs(file, [chosen[key] for key in keys]), chunk_jets)
        jets, rows = found[-1]
        if not source.columns and 1 < rows <= jets * (1 if "jet" in keys else 2):  # or two for each event
            raise JetlensError(
                "it has one row per jet and no constituents. Build from a table with --embedding NAME=X,Y."
            )
        return found

    return Layout(
        f"long-form {file.kind}",
        anchor,
        read,
        source.cluster,
        stored_pt=stored_pt,
        cuts=cuts,
        notes=notes + unit_notes(particles),
        warnings=unapplied(file, source, anchor, chosen, particles.values()),
    )


def _refuse_stray_samples(samples: pd.Series) -> None:
    """The sample is one of a jet's ids, so a row that omits or misspells it would become a jet of its own."""
    if samples.isna().any() and samples.notna().any():
        raise JetlensError("some rows have no sample. Give every particle its ids.")
    if alike := look_alikes(map(str, samples.dropna().unique())):
        raise JetlensError(f"the samples {alike}. Spell it one way.")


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
