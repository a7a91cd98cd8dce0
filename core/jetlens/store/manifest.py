"""`manifest.json`: what an atlas holds and where. An atlas may come from a stranger, so it is checked."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jetlens.embedding.geometry import Geometry, geometry_from_dict
from jetlens.errors import JetlensError
from jetlens.files import replacing

FORMAT = "jetlens-atlas"
FORMAT_VERSION = 1
FILE_NAME = "manifest.json"
KINDS = ("jets", "events", "images")
MAX_BYTES = 64 << 20

Manifest = dict[str, Any]

_FIELD_TYPES = {
    "id": str,
    "kind": str,
    "description": str,
    "n_jets": int,
    "samples": list,
    "columns": dict,
    "embeddings": dict,
    "detectors": dict,
    "constituents": dict | None,
    "compact": bool,
    "provenance": dict,
}
_PROVENANCE_ITEMS = {"inputs": dict, "notes": str, "warnings": str}
_DISTORTION = ("mean_relative_error", "mean_ratio", "sigma_distortion", "n_jets")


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
        columns, distortion = tuple(stored["columns"]), stored["distortion"]
        if distortion is not None and not all(
            isinstance(distortion[key], int | float) for key in _DISTORTION
        ):
            raise ValueError("a distortion is not a number")
        geometry = geometry_from_dict(stored["geometry"])
        return cls(geometry, len(columns), columns, stored["model"], distortion)

    def to_dict(self) -> dict[str, Any]:
        return {
            "geometry": self.geometry.to_dict(),
            "columns": list(self.columns),
            "model": self.model,
            "distortion": self.distortion,
        }


def new_manifest(kind: str, description: str, compact: bool) -> Manifest:
    if kind not in KINDS:
        raise JetlensError(f"Unknown kind of atlas {kind!r}. Choose from {', '.join(KINDS)}.")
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
            _check(manifest)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise JetlensError(
            f"{folder / FILE_NAME} is not a valid atlas manifest: {cause}. Copy or build the atlas again."
        ) from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise JetlensError(
            f"{folder} is an atlas of format version {manifest['format_version']}, newer than version "
            f"{FORMAT_VERSION}, which this jetlens reads. Upgrade jetlens."
        )
    return manifest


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


def files_under(folder: Path, relative: str) -> dict[str, Path]:
    """A named file, or the files of a named folder, each checked to be the atlas's own."""
    path = inside(folder, relative)
    entries = path.rglob("*") if path.is_dir() else [path]
    names = [entry.relative_to(folder.resolve()).as_posix() for entry in entries]
    return {name: file for name in names if (file := inside(folder, name)).is_file()}


def named_paths(manifest: Manifest) -> set[str]:
    """Every file and model folder that the manifest refers to."""
    parts = manifest["constituents"]["files"] if manifest["constituents"] else []
    models = [entry.get("model") for kind in ("embeddings", "detectors") for entry in manifest[kind].values()]
    files = [entry["file"] for entry in (*manifest["columns"].values(), *parts)]
    return {*files, *(model for model in models if model is not None)}


def _check(manifest: Manifest) -> None:
    for field, expected in _FIELD_TYPES.items():
        if not isinstance(manifest[field], expected):  # type: ignore[arg-type]
            raise ValueError(f"{field!r} has the wrong type")
    if manifest["kind"] not in KINDS:
        raise ValueError(f"its kind is {manifest['kind']!r}")
    texts = [*named_paths(manifest), *(column["role"] for column in manifest["columns"].values())]
    if not all(isinstance(text, str) for text in (*texts, *(entry["name"] for entry in manifest["samples"]))):
        raise ValueError("a path, role or sample name is not text")

    provenance = manifest["provenance"]
    for field, item_type in _PROVENANCE_ITEMS.items():
        if not all(isinstance(item, item_type) for item in provenance.get(field, [])):
            raise ValueError(f"{field!r} has the wrong type")
    scored = [entry["n_nan"] for entry in manifest["detectors"].values()]
    if not all(isinstance(count, int) for count in (*provenance.get("left_out", {}).values(), *scored)):
        raise ValueError("a count is not a whole number")

    needed = {"sample", "is_signal", "weight", "event", *(f"score_{name}" for name in manifest["detectors"])}
    for stored in manifest["embeddings"].values():
        needed.update(EmbeddingInfo.from_dict(stored).columns)
    if missing := needed - manifest["columns"].keys():
        raise ValueError(f"it does not list the column {min(missing)!r}")

    counted = [
        manifest["samples"],
        *([manifest["constituents"]["files"]] if manifest["constituents"] else []),
    ]
    for entries in counted:
        counts = [entry["n_jets"] for entry in entries]
        if not all(isinstance(n, int) and n >= 0 for n in counts) or sum(counts) != manifest["n_jets"]:
            raise ValueError("its counts of jets disagree")
