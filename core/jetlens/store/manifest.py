"""`manifest.json`: what an atlas holds and where. An atlas may come from a stranger, so it is checked."""

import json
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    field_validator,
)

from jetlens.embedding.geometry import Geometry, geometry_from_dict
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.stored_model import CARD, WEIGHTS

FORMAT = "jetlens-atlas"
FORMAT_VERSION = 1
FILE_NAME = "manifest.json"
MAX_BYTES = 64 << 20

AtlasKind = Literal["jets", "events", "images"]
KINDS = get_args(AtlasKind)
_DISTORTION = {"mean_relative_error", "mean_ratio", "sigma_distortion", "n_jets"}


class _Entry(BaseModel):
    """An entry may hold more than jetlens relies on, and that is kept."""

    model_config = ConfigDict(strict=True, extra="allow")

    def to_dict(self) -> dict[str, Any]:
        """The entry as the JSON file has it."""
        return self.model_dump(mode="json", exclude_unset=True)


class Sample(_Entry):
    name: str
    n_jets: NonNegativeInt


class Column(_Entry):
    file: str
    role: str


def _as_geometry(given: Any) -> Geometry:
    return given if isinstance(given, Geometry) else geometry_from_dict(given)


class EmbeddingInfo(_Entry):
    """`model` is a folder in the atlas, or None for coordinates that came without their model."""

    geometry: Annotated[Geometry, PlainValidator(_as_geometry), PlainSerializer(lambda each: each.to_dict())]
    columns: tuple[str, ...] = Field(strict=False)
    model: str | None
    distortion: dict[str, int | float] | None

    @property
    def dim(self) -> int:
        return len(self.columns)

    @field_validator("distortion")
    @classmethod
    def _whole(cls, distortion: dict[str, float] | None) -> dict[str, float] | None:
        missing = set() if distortion is None else _DISTORTION - distortion.keys()
        if missing:
            raise ValueError(f"{min(missing)} is missing")
        return distortion


class Detector(_Entry):
    """Where a score came from. `hunt` is the result of the hunt that made it, which `search` reads.

    `unfit` says why a shipped detector does not suit these jets, if it does not. `credit` says whose a
    published detector is, of which only the scores ship.
    """

    origin: str = ""
    credit: str = ""
    n_nan: NonNegativeInt
    negated: bool = False
    features: Any = None
    trained_on: Any = None
    folds: int | None = None
    joined_on: Any = None
    score: Any = None
    supervised: bool | None = None
    hunt: Any = None
    filled: dict[str, Any] = {}
    unfit: str = ""


class Part(_Entry):
    file: str
    n_jets: NonNegativeInt


class Rounding(_Entry):
    pt_mantissa_bits: int
    angle_step: float
    massless: bool


class Constituents(_Entry):
    max_per_jet: NonNegativeInt | None = None
    n_truncated: NonNegativeInt | None = None
    rounding: Rounding | None = None
    fields: list[str] = []
    files: list[Part]


class KindsEntry(_Entry):
    catalogue: str
    max_per_jet: NonNegativeInt | None = None
    unfit: str = ""  # why the standard kinds do not suit these jets


class Provenance(_Entry):
    inputs: list[dict[str, Any]] = []
    notes: list[str] = []
    left_out: dict[str, int] = {}
    warnings: list[str] = []
    index: str | None = None
    shuffled: bool = False
    reordered: bool = False  # Parquet files were read in another order than the alphabetical one


class Manifest(_Entry):
    format: str
    format_version: int
    id: str
    kind: AtlasKind
    description: str
    n_jets: NonNegativeInt
    units: dict[str, str] = {}
    compact: bool
    samples: list[Sample]
    columns: dict[str, Column]
    embeddings: dict[str, EmbeddingInfo]
    detectors: dict[str, Detector]
    constituents: Constituents | None
    provenance: Provenance
    kinds: KindsEntry | None = None

    @property
    def parts(self) -> list[Part]:
        """The files of constituents, in order."""
        return self.constituents.files if self.constituents else []

    @property
    def own_files(self) -> set[str]:
        """Every file that the manifest vouches for, relative to the atlas's folder."""
        models = [entry.model for entry in self.embeddings.values() if entry.model is not None]
        files = {entry.file for entry in self.columns.values()} | {part.file for part in self.parts}
        return files | {f"{model}/{file}" for model in models for file in (CARD, WEIGHTS)}

    def check_consistent(self) -> Self:
        """A manifest that is still being filled is not, so this is no validator."""
        needed = {"sample", "is_signal", "weight", "event", *(f"score_{name}" for name in self.detectors)}
        needed.update(column for embedding in self.embeddings.values() for column in embedding.columns)
        needed.update(["kind"] if self.kinds else [])
        missing = needed - self.columns.keys()
        if missing:
            raise ValueError(f"it does not list the column {min(missing)!r}")
        totals = {sum(sample.n_jets for sample in self.samples)}
        if self.constituents:
            totals.add(sum(part.n_jets for part in self.parts))
        if totals != {self.n_jets}:
            raise ValueError("its counts of jets disagree")
        return self


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise JetlensError(f"Unknown kind of atlas {kind!r}. Choose from {', '.join(KINDS)}.")


def new_manifest(kind: Any, description: str, compact: bool) -> Manifest:
    check_kind(kind)
    return Manifest(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        id=uuid.uuid4().hex,
        kind=kind,
        description=description,
        n_jets=0,
        units={"energy": "GeV", "angle": "rad"},
        compact=compact,
        samples=[],
        columns={},
        embeddings={},
        detectors={},
        constituents=None,
        provenance=Provenance(**stamp()),
    )


def stamp() -> dict[str, Any]:
    return {"jetlens": version("jetlens"), "created": datetime.now(UTC).isoformat(timespec="seconds")}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / FILE_NAME) as temporary:
        text = json.dumps(manifest.to_dict(), indent=1, allow_nan=False)
        temporary.write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    path = inside(folder, FILE_NAME)
    if not path.is_file():
        raise JetlensError(f"{folder} is not an atlas: it has no {FILE_NAME}. Make one with `jetlens build`.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError("it belongs to another program")
        if stored["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(stored).check_consistent()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise JetlensError(
            f"{folder / FILE_NAME} is not a valid atlas manifest: {_cause(error)}. "
            "Copy or build the atlas again."
        ) from error
    raise JetlensError(
        f"{folder} is an atlas of format version {stored['format_version']}, newer than version "
        f"{FORMAT_VERSION}, which this jetlens reads. Upgrade jetlens."
    )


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
