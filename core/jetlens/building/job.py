"""What a build does to every chunk of jets: the models to apply, and how to store the result."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from importlib.metadata import version
from pathlib import Path

from jetlens import stored_model
from jetlens.building.inputs import digest
from jetlens.building.settings import Settings
from jetlens.embedding.embedder import Embedder
from jetlens.errors import JetlensError
from jetlens.kinds.catalogue import STANDARD
from jetlens.scoring.embeddings import as_embedder, is_shipped
from jetlens.store.constituents import Precision
from jetlens_pretrained import DETECTORS


@dataclass(frozen=True)
class Job:
    """It is sent to every worker.

    `shipped` gives, by map, the shipped name that detectors know it by, and `kinds` names the catalogue of
    kinds. `fingerprint` changes with anything that would change a chunk's result, so that a resumed build
    never mixes two sets of models.
    """

    work: Path
    embedders: Mapping[str, Embedder]
    shipped: Mapping[str, str]
    detectors: Mapping[str, str | Path]
    kinds: str | None
    precision: Precision
    fingerprint: str
    jetlens: str = field(default_factory=lambda: version("jetlens"))

    def check_worker(self) -> None:
        if not self.work.is_dir():
            raise JetlensError(f"A worker cannot see {self.work}. Build on a file system that all share.")
        if self.jetlens != version("jetlens"):
            raise JetlensError(f"A worker has jetlens {version('jetlens')}. Install {self.jetlens} there.")


def plan_job(work: Path, settings: Settings) -> Job:
    embedders = {name: as_embedder(name, each) for name, each in settings.embeddings.items()}
    # The distortion and the neighbours take their EMDs from the stored constituents.
    needed = max(model.card.get("preprocessing", {}).get("n_particles", 0) for model in embedders.values())
    if (settings.precision.max_per_jet or needed) < needed:
        raise JetlensError(
            f"The maps compare the {needed} hardest constituents. Give --compact {needed} or more."
        )
    shipped = {name: each for name, each in settings.embeddings.items() if is_shipped(each)}
    folders = _detector_folders(settings)
    kinds = None if settings.kind == "images" else STANDARD
    weights = [model.weights[name] for model in embedders.values() for name in sorted(model.weights)]
    files = [file for folder in folders.values() for file in sorted(folder.rglob("*")) if file.is_file()]
    fingerprint = digest(
        [version("jetlens"), astuple(settings.precision), kinds, list(embedders), list(folders)],
        [model.card for model in embedders.values()],
        *weights,
        *(file.read_bytes() for file in files),
    )
    # Workers have the shipped detectors in their own installation, wherever that is.
    detectors = {
        name: folder.name if folder.parent == DETECTORS else folder for name, folder in folders.items()
    }
    return Job(work, embedders, shipped, detectors, kinds, settings.precision, fingerprint)


def _detector_folders(settings: Settings) -> dict[str, Path]:
    if settings.detectors is None:
        from jetlens.detectors.jet.registry import DEFAULT

        return {name: DETECTORS / name for name in DEFAULT}
    stored = {name: each for name, each in settings.detectors.items() if name not in settings.later_detectors}
    return {name: stored_model.locate(each, DETECTORS).absolute() for name, each in stored.items()}
