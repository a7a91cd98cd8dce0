"""From a build's inputs to its chunks, each with a key that a later run finds again."""

import glob
import hashlib
import json
import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits
from jetlens.io.containers.parts import is_reordered, parts_of
from jetlens.io.identity import complete, file_label, standardise
from jetlens.io.read import Chunk, plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.io.vocabulary import USUAL_NAMES
from jetlens.jets.container import Jets
from jetlens.store.columns import MAX_SAMPLES, check_names

LABEL_OPTIONS = ("sample", "role", "weight")
_SAMPLED_BYTES = 1 << 16


@dataclass(frozen=True)
class Input:
    """A file, or jets in memory, with what the manifest records of it and the state that it was found in."""

    record: dict[str, Any]
    path: Path | None = None
    state: str = ""

    @classmethod
    def of(cls, source: Source) -> "Input":
        path = _absolute(Path(source.path))
        return cls(source_record(source), path, _state(path))

    def check_unchanged(self) -> None:
        if self.path is not None and (not parts_of(self.path) or _state(self.path) != self.state):
            raise JetlensError(
                f"{self.record['path']} changed while it was being read. Wait until it is complete, "
                "and run the same build again."
            )


@dataclass(frozen=True)
class Task:
    """Part of input number `file`: a chunk of a file, or some rows of jets in memory."""

    key: str
    file: int
    data: Chunk | Jets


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
    given: Any, options: Mapping[str, Any], chunk_jets: int, fingerprint: str
) -> tuple[list[Input], list[Task]]:
    """The inputs, and their tasks in the atlas's order.

    A task's key covers the settings and the state of its input, so a rerun redoes only what has changed.
    """
    if chunk_jets < 1:
        raise JetlensError(f"A chunk must hold at least one jet, not {chunk_jets}.")
    expanded = [each for entry in listed(given) for each in _expand(entry, options)]
    _refuse_many_samples([each for each in expanded if isinstance(each, Source)])
    inputs, tasks = [], []
    seen: Counter[str] = Counter()
    for number, each in enumerate(expanded):
        pieces: list[tuple[tuple[int, int], Chunk | Jets]]
        if isinstance(each, Jets):
            found, identity = Input({"path": None, "format": "Jets in memory"}), _digest_jets(each)
            spans = [(at, min(at + chunk_jets, len(each))) for at in range(0, len(each), chunk_jets)]
            pieces = [(span, each.view(*span)) for span in spans]
        else:
            found, chunks = Input.of(each), plan(each, chunk_jets)
            absolute = replace(each, path=str(found.path))
            identity = digest(absolute.to_json(), found.state)
            pieces = [((chunk.start, chunk.stop), replace(chunk, source=absolute)) for chunk in chunks]
            size = sum(file.stat().st_size for file in parts_of(Path(each.path)) or [Path(each.path)])
            found.record.update(format=chunks[0].format, bytes=size)
        inputs.append(found)
        seen[identity] += 1
        if seen[identity] == 2:
            message = f"{found.record['path'] or 'A set of jets'} is given twice, so its jets count twice."
            warnings.warn(message, JetlensWarning, stacklevel=5)
        tasks += [
            Task(digest(fingerprint, identity, seen[identity], span), number, data) for span, data in pieces
        ]
    return inputs, tasks


def describe(records: Sequence[Mapping[str, Any]]) -> str:
    """The inputs in a few words, to begin a message with."""
    others = f" and {len(records) - 1:,} more" if len(records) > 1 else ""
    return f"{records[0]['path'] or 'The input'}{others}"


def _absolute(path: Path) -> Path:
    """The name of the working folder is no part of a glob, whatever marks it has."""
    return path.absolute() if path.exists() else Path(glob.escape(str(Path.cwd()))) / path


def _state(path: Path) -> str:
    """Changes when the file does, even if it is given back its old size and date.

    A program cannot set the status-change time. Some network file systems do not keep one, so the first and
    last bytes count too, except in a data set, which may have thousands of parts.
    """
    try:
        if path.is_dir() or not path.exists():
            statuses = {str(file): file.stat() for file in parts_of(path)}
            return digest({name: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in statuses.items()})
        with path.open("rb") as file:
            found, head = os.fstat(file.fileno()), file.read(_SAMPLED_BYTES)
            file.seek(max(found.st_size - _SAMPLED_BYTES, 0))
            return digest(
                [found.st_size, found.st_mtime_ns, found.st_ctime_ns], head, file.read(_SAMPLED_BYTES)
            )
    except OSError as error:
        raise JetlensError(f"Could not read {path}: {error.strerror or error}.") from None


def _digest_jets(jets: Jets) -> str:
    names = [list(map(str, jets.columns.columns)), list(jets.fields)]
    table = pd.util.hash_pandas_object(jets.columns).to_numpy()
    return digest(names, table, jets.particles, jets.offsets, jets.radius, *jets.fields.values())


def listed(inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple):
        return [inputs]
    if not inputs:
        raise JetlensError("The list of inputs is empty. Give at least one file.")
    return list(inputs)


def are_reordered(inputs: Any) -> bool:
    """Whether there is a folder or glob among them that pandas would read in another order."""
    paths = [each.path if isinstance(each, Source) else each for each in listed(inputs)]
    return any(is_reordered(Path(each).expanduser()) for each in paths if isinstance(each, str | os.PathLike))


def files_of(given: Any, options: Mapping[str, Any]) -> list[Source]:
    return (replace(given, **options) if isinstance(given, Source) else Source(given, **options)).files()


def _expand(given: Any, options: Mapping[str, Any]) -> list[Source] | list[Jets]:
    if isinstance(given, str | os.PathLike | Source):
        return files_of(given, options)
    if isinstance(given, pd.DataFrame):
        raise JetlensError("A table needs map coordinates. Name them, as in embeddings={'mine': ('x', 'y')}.")
    if not isinstance(given, Jets):
        return [read(given, **options)]
    refuse_options(options, (*LABEL_OPTIONS, "fields", "radius"), "Jets in memory")
    source = Source("data", **options)
    if (most := given.counts.max(initial=0)) > limits.PARTICLES_PER_JET:
        raise JetlensError(
            f"A jet has {most:,} particles, over the limit of {limits.PARTICLES_PER_JET:,}. "
            "Cluster events first."
        )
    table = complete(standardise(given.columns, keys=keys_to_find(source)), source)
    check_names(list(table["sample"].unique()), "sample", MAX_SAMPLES)
    given.warn_if_truncated("the new atlas's observables and scores differ from those of the whole jets")
    jets = given.with_columns(table).with_truncation(None)
    jets = jets if source.radius is None else jets.with_radius(source.radius)
    return [jets if source.fields else jets.with_fields(None)]


def keys_to_find(source: Source) -> list[str]:
    """The standard columns to look for in a table. Its own labels do not matter where a role is given."""
    return [key for key in USUAL_NAMES if key != "is_signal" or source.role is None]


def refuse_options(options: Mapping[str, Any], allowed: tuple[str, ...], what: str) -> None:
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


def source_record(source: Source) -> dict[str, Any]:
    """The path and whatever was said about it."""
    defaults = Source("").to_json()
    return {name: value for name, value in source.to_json().items() if value != defaults[name]}
