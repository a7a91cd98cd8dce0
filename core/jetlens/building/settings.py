"""What a build was asked to make, checked before any input is read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetlens.embedding.geometry import Geometry
from jetlens.errors import JetlensError
from jetlens.scoring.cluster import check_cluster
from jetlens.store.columns import MAX_COLUMNS, check_names
from jetlens.store.constituents import Precision
from jetlens.store.manifest import check_kind


@dataclass(frozen=True)
class Settings:
    """The arguments of `jetlens.build`. `detectors` is None for the default ones."""

    embeddings: dict[str, Any]
    detectors: dict[str, Any] | None
    geometries: Mapping[str, Geometry]
    precision: Precision
    kind: str
    description: str
    workers: int
    scheduler: Any
    chunk_jets: int
    overwrite: bool

    def __post_init__(self) -> None:
        check_kind(self.kind)
        check_cluster(self.workers, self.scheduler)
        if not self.embeddings:
            raise JetlensError("An atlas needs at least one embedding, such as euclidean.")
        if self.is_from_tables and not all(map(_names_columns, self.embeddings.values())):
            raise JetlensError("A table has no constituents to embed. Give only embeddings NAME=XCOL,YCOL.")
        if self.geometries and not self.is_from_tables:
            raise JetlensError("An embedder has its own geometry. Give one only for a table's coordinates.")

    @property
    def is_from_tables(self) -> bool:
        """Whether the inputs are flat tables that bring their own coordinates."""
        return any(map(_names_columns, self.embeddings.values()))

    @property
    def later_detectors(self) -> dict[str, Any]:
        """The detectors that run on the finished atlas. Only stored ones run chunk by chunk."""
        given = self.detectors or {}
        return {name: each for name, each in given.items() if self.is_from_tables or not _is_path(each)}


def by_name(given: Sequence[str] | Mapping[str, Any], what: str) -> dict[str, Any]:
    """Maps or detectors by name. One that is given as a folder is named after it."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        listed = [given] if isinstance(given, str | os.PathLike) else given
        if not all(map(_is_path, listed)):
            raise JetlensError(f"A {what} that is an object needs a name. Give a mapping from names to them.")
        pairs = [(Path(each).name, each) for each in listed]
    check_names([name for name, _ in pairs], what, MAX_COLUMNS)
    return dict(pairs)


def _names_columns(embedding: Any) -> bool:
    return isinstance(embedding, tuple | list)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)
