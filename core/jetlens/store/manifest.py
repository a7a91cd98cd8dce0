"""`manifest.json`: what an atlas holds and where. An atlas may come from a stranger, so it is checked."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from jetlens.embedding.geometry import Geometry, geometry_from_dict
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.store.schema import AtlasKind, ManifestSchema
from jetlens.stored_model import CARD, WEIGHTS

FORMAT = "jetlens-atlas"
FORMAT_VERSION = 1
FILE_NAME = "manifest.json"
KINDS = get_args(AtlasKind)
MAX_BYTES = 64 << 20

Manifest = dict[str, Any]


@dataclass(frozen=True)
class EmbeddingInfo:
    """`model` is a folder in the atlas, or None for coordinates that came without their model."""

    geometry: Geometry
    dim: int
    columns: tuple[str, ...]
    model: str | None = None
    distortion: dict[str, float] | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "EmbeddingInfo":
        columns, geometry = tuple(stored["columns"]), geometry_from_dict(stored["geometry"])
        return cls(geometry, len(columns), columns, stored["model"], stored["distortion"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "geometry": self.geometry.to_dict(),
            "columns": list(self.columns),
            "model": self.model,
            "distortion": self.distortion,
        }


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise JetlensError(f"Unknown kind of atlas {kind!r}. Choose from {', '.join(KINDS)}.")


def new_manifest(kind: str, description: str, compact: bool) -> Manifest:
    check_kind(kind)
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "kind": kind,
        "description": description,
        "n_jets": 0,
        "units": {"energy": "GeV", "angle": "rad"},
        "compact": compact,
        "samples": [],
        "columns": {},
        "embeddings": {},
        "detectors": {},
        "constituents": None,
        "provenance": stamp(),
    }


def stamp() -> dict[str, Any]:
    return {"jetlens": version("jetlens"), "created": datetime.now(UTC).isoformat(timespec="seconds")}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / FILE_NAME) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    path = inside(folder, FILE_NAME)
    if not path.is_file():
        raise JetlensError(f"{folder} is not an atlas: it has no {FILE_NAME}. Make one with `jetlens build`.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("it belongs to another program")
        if manifest["format_version"] <= FORMAT_VERSION:
            ManifestSchema.model_validate(manifest)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise JetlensError(
            f"{folder / FILE_NAME} is not a valid atlas manifest: {_cause(error)}. "
            "Copy or build the atlas again."
        ) from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise JetlensError(
            f"{folder} is an atlas of format version {manifest['format_version']}, newer than version "
            f"{FORMAT_VERSION}, which this jetlens reads. Upgrade jetlens."
        )
    return manifest


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return " ".join(f"{where and f'{where}:'} {first['msg'].removeprefix('Value error, ')}".split())
    return f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")


def inside(folder: Path, relative: str) -> Path:
    """The path of an atlas's own file. Neither `..`, nor an absolute path, nor a link leads out of it."""
    root = folder.resolve()
    try:
        path = (root / relative).resolve()
    except (ValueError, RuntimeError):  # A null byte; a loop of links.
        path = root
    if root not in path.parents:
        raise JetlensError(
            f"{folder} refers to {relative!r}, which lies outside the atlas. "
            "An atlas holds all its own files: copy it again, with files in place of links."
        )
    return path


def own_files(manifest: Manifest) -> set[str]:
    """Every file that the manifest vouches for, relative to the atlas's folder."""
    parts = manifest["constituents"]["files"] if manifest["constituents"] else []
    models = [entry["model"] for entry in manifest["embeddings"].values() if entry["model"] is not None]
    files = {entry["file"] for entry in (*manifest["columns"].values(), *parts)}
    return files | {f"{model}/{file}" for model in models for file in (CARD, WEIGHTS)}
