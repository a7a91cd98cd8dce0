"""From a build's inputs to its chunks, each with a key that a later run finds again."""

import hashlib
import json
import os
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits
from jetlens.io.identity import complete, file_label
from jetlens.io.read import Chunk, plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.io.tables import read_table
from jetlens.io.vocabulary import conventional
from jetlens.jets.container import Jets
from jetlens.store.columns import MAX_COLUMNS, MAX_SAMPLES, check_names, find, make_room, numbers

_LABEL_OPTIONS = ("sample", "role", "weight")
_TABLE_OPTIONS = (*_LABEL_OPTIONS, "columns", "tree")


@dataclass(frozen=True)
class Task:
    """Part of input number `file`: a chunk of a file, or some rows of jets in memory."""

    key: str
    file: int
    data: Chunk | Jets
    rows: slice | None = None

    def payload(self) -> Chunk | Jets:
        return self.data if isinstance(self.data, Chunk) else self.data[self.rows]


def digest(*values: Any) -> str:
    """Of bytes, arrays and whatever JSON can hold."""
    hashed = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            hashed.update(np.ascontiguousarray(value).data)
        else:
            hashed.update(value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode())
    return hashed.hexdigest()[:32]


def plan_tasks(
    inputs: Any, options: Mapping[str, Any], chunk_jets: int, fingerprint: str
) -> tuple[list[Task], list[dict[str, Any]]]:
    """The tasks in the atlas's order, and what the manifest records of each input.

    A key covers the settings and the file's size and time, so a rerun redoes only what has changed.
    """
    if chunk_jets < 1:
        raise JetlensError(f"A chunk must hold at least one jet, not {chunk_jets}.")
    expanded = [each for given in _listed(inputs) for each in _expand(given, options)]
    _refuse_many_samples([each for each in expanded if isinstance(each, Source)])
    tasks = []
    records: list[dict[str, Any]] = []
    seen: Counter[str] = Counter()
    for number, each in enumerate(expanded):
        if isinstance(each, Jets):
            table = pd.util.hash_pandas_object(each.columns).to_numpy()
            identity = digest(each.particles, each.offsets, table, list(map(str, each.columns.columns)))
            starts = range(0, len(each), chunk_jets)
            pieces: list[Any] = [((at, at + chunk_jets), each, slice(at, at + chunk_jets)) for at in starts]
            records.append({"path": None, "format": "Jets in memory"})
        else:
            chunks, found = plan(each, chunk_jets), Path(each.path).stat()
            absolute = replace(each, path=str(Path(each.path).absolute()))
            identity = digest(absolute.to_json(), found.st_size, found.st_mtime_ns)
            pieces = [((chunk.start, chunk.stop), replace(chunk, source=absolute), None) for chunk in chunks]
            records.append(_record(each) | {"format": chunks[0].format, "bytes": found.st_size})
        seen[identity] += 1
        if seen[identity] == 2:
            message = f"{records[-1]['path'] or 'A set of jets'} is given twice, so its jets count twice."
            warnings.warn(message, JetlensWarning, stacklevel=3)
        for span, data, rows in pieces:
            tasks.append(Task(digest(fingerprint, identity, seen[identity], span), number, data, rows))
    return tasks, records


def read_tables(inputs: Any, options: Mapping[str, Any]) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """Flat tables end to end, each with the sample, role and weight of its source."""
    _refuse_options(options, _TABLE_OPTIONS, "a table")
    found: list[tuple[pd.DataFrame, Source]] = []
    for given in _listed(inputs):
        if isinstance(given, pd.DataFrame):
            named_index = all(name is not None and name not in given for name in given.index.names)
            table = given.reset_index(drop=not named_index).rename(columns=str).rename(columns=conventional)
            check_names(list(table.columns), "column", MAX_COLUMNS)
            found.append((table, Source("data", **options)))
        elif isinstance(given, str | os.PathLike | Source):
            for each in _sources(given, options):
                found.append((read_table(each.path, tree=each.tree).reset_index(drop=True), each))
        else:
            raise JetlensError("An embedding given as columns needs a table: a DataFrame or a file.")
    tables = [_labelled(table, source, several=len(found) > 1) for table, source in found]
    if len(tables) > 1:
        tables = [table.assign(file=number) for number, table in enumerate(tables)]
    return pd.concat(tables, ignore_index=True), [_record(source) for _, source in found]


def _labelled(table: pd.DataFrame, source: Source, several: bool) -> pd.DataFrame:
    _refuse_options(_record(source), ("path", *_TABLE_OPTIONS), "a table")
    available = list(map(str, table.columns))
    mapping = {key: find(str(name), available, source.path) for key, name in (source.columns or {}).items()}
    table = make_room(table, mapping.keys() - mapping.values()) if mapping else table
    table = table.rename(columns={name: key for key, name in mapping.items()})
    if source.sample is not None or ("sample" not in table and (several or "is_signal" not in table)):
        table = table.assign(sample=source.sample or file_label(source.path))
    if source.role is not None:
        table = table.assign(is_signal={"signal": 1, "background": 0}.get(source.role, -1))
    table = table.assign(weight=source.weight * (numbers(table["weight"]) if "weight" in table else 1.0))
    if several:
        table = make_room(table, ["file"])
        table = table if "event" in table else table.assign(event=np.arange(len(table)))
    return table


def _listed(inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple):
        return [inputs]
    if not inputs:
        raise JetlensError("The list of inputs is empty. Give at least one file.")
    return list(inputs)


def _sources(given: Any, options: Mapping[str, Any]) -> list[Source]:
    return (replace(given, **options) if isinstance(given, Source) else Source(given, **options)).files()


def _expand(given: Any, options: Mapping[str, Any]) -> list[Source] | list[Jets]:
    if isinstance(given, str | os.PathLike | Source):
        return _sources(given, options)
    if isinstance(given, pd.DataFrame):
        raise JetlensError("A table needs map coordinates. Name them, as in embeddings={'mine': ('x', 'y')}.")
    if not isinstance(given, Jets):
        return [read(given, **options)]
    _refuse_options(options, _LABEL_OPTIONS, "Jets in memory")
    if (most := given.counts.max(initial=0)) > limits.PARTICLES_PER_JET:
        raise JetlensError(
            f"A jet has {most:,} particles, over the limit of {limits.PARTICLES_PER_JET:,}. "
            "Cluster events first."
        )
    table = given.columns if "event" in given.columns else given.columns.assign(event=np.arange(len(given)))
    table = complete(table.rename(columns=str), Source("data", **options))
    check_names(list(table["sample"].unique()), "sample", MAX_SAMPLES)
    return [Jets(given.particles, given.offsets, table)]


def _refuse_options(options: Mapping[str, Any], allowed: tuple[str, ...], what: str) -> None:
    if unused := [name for name in options if name not in allowed]:
        raise JetlensError(f"The option {unused[0]!r} does not apply to {what}. Leave it out.")


def _refuse_many_samples(sources: list[Source]) -> None:
    """Files that name no sample each become one. Find that out now, and not after a thousand of them."""
    check_names(list({each.sample for each in sources if each.sample}), "sample", MAX_SAMPLES)
    unnamed = {file_label(each.path): each for each in sources if each.sample is None}
    if len(unnamed) > MAX_SAMPLES:
        label, source = next(iter(unnamed.items()))
        if label in read_chunk(plan(source, 100)[0])[0].columns["sample"].to_numpy():
            raise JetlensError(
                f"Each of the {len(unnamed):,} files would be a sample, and an atlas holds at most "
                f"{MAX_SAMPLES:,}. Name their samples with --sample."
            )


def _record(source: Source) -> dict[str, Any]:
    """The path and whatever was said about it."""
    defaults = Source("").to_json()
    return {name: value for name, value in source.to_json().items() if value != defaults[name]}
