"""What a manifest must hold for jetlens to rely on it. It may hold more, and that is kept."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, field_validator, model_validator

from jetlens.embedding.geometry import geometry_from_dict

AtlasKind = Literal["jets", "events", "images"]


class _Entry(BaseModel):
    model_config = ConfigDict(strict=True)


class _Sample(_Entry):
    name: str
    n_jets: NonNegativeInt


class _Column(_Entry):
    file: str
    role: str


class _Distortion(_Entry):
    mean_relative_error: float
    mean_ratio: float
    sigma_distortion: float
    n_jets: float


class _Embedding(_Entry):
    geometry: dict[str, Any]
    columns: list[str]
    model: str | None
    distortion: _Distortion | None

    @field_validator("geometry")
    @classmethod
    def _known(cls, geometry: dict[str, Any]) -> dict[str, Any]:
        geometry_from_dict(geometry)
        return geometry


class _Detector(_Entry):
    n_nan: NonNegativeInt


class _Part(_Entry):
    file: str
    n_jets: NonNegativeInt


class _Constituents(_Entry):
    files: list[_Part]
    max_per_jet: NonNegativeInt | None = None
    n_truncated: NonNegativeInt | None = None
    fields: list[str] = []


class _Kinds(_Entry):
    catalogue: str
    max_per_jet: NonNegativeInt | None = None


class _Provenance(_Entry):
    inputs: list[dict[str, Any]] = []
    notes: list[str] = []
    warnings: list[str] = []
    left_out: dict[str, int] = {}


class ManifestSchema(_Entry):
    id: str
    kind: AtlasKind
    description: str
    n_jets: NonNegativeInt
    compact: bool
    samples: list[_Sample]
    columns: dict[str, _Column]
    embeddings: dict[str, _Embedding]
    detectors: dict[str, _Detector]
    constituents: _Constituents | None
    kinds: _Kinds | None = None
    provenance: _Provenance

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        needed = {"sample", "is_signal", "weight", "event", *(f"score_{name}" for name in self.detectors)}
        needed.update(column for embedding in self.embeddings.values() for column in embedding.columns)
        needed.update(["kind"] if self.kinds else [])
        if missing := needed - self.columns.keys():
            raise ValueError(f"it does not list the column {min(missing)!r}")
        totals = {sum(sample.n_jets for sample in self.samples)}
        if self.constituents:
            totals.add(sum(part.n_jets for part in self.constituents.files))
        if totals != {self.n_jets}:
            raise ValueError("its counts of jets disagree")
        return self
