"""The exact distance that an atlas's maps stand for: the EMD of jets, or the 2-Wasserstein one of images."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from jetlens.embedding import images
from jetlens.embedding.emd import emd_pairs, transport_plan
from jetlens.index.cache import Cache
from jetlens.jets.container import Jets
from jetlens.jets.preprocess import preprocess
from jetlens.store.store import Store

T = TypeVar("T")

MAX_HELD = 400_000  # jets, at 384 bytes each; a larger atlas is read from disk for every question
_CHUNK = 20_480


@dataclass(frozen=True)
class JetMetric:
    """The EMD between jets of an atlas, after each is reduced and aligned as its embedder's inputs were."""

    store: Store
    n_particles: int = 16
    rotation: str = "principal"

    name: ClassVar[str] = "EMD"
    pairs_per_second: ClassVar[int] = 100_000  # roughly; it sizes the samples that a user waits for

    @property
    def held(self) -> bool:
        """Scattered rows touch nearly every row group on disk, so the clouds are kept if they fit."""
        return len(self.store) <= MAX_HELD

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """The aligned clouds of some rows."""
        return kept(self.store, self, self._read_all)[rows] if self.held else self._read(rows)

    def one(self, row: int) -> np.ndarray:
        """One row's cloud, without waiting for all the others."""
        return self._read(np.array([row]))[0]

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return preprocess(_bare_jets(self.store, rows), self.n_particles, self.rotation)

    def _read_all(self) -> np.ndarray:
        clouds = np.empty((len(self.store), self.n_particles, 3))
        for rows in chunks(self.store):
            clouds[rows] = self._read(rows)
        return clouds

    pairs = staticmethod(emd_pairs)
    plan = staticmethod(transport_plan)

    @staticmethod
    def cloud(one: np.ndarray) -> np.ndarray:
        return one


@dataclass(frozen=True)
class ImageMetric:
    """The 2-Wasserstein distance between the images of an atlas."""

    store: Store

    name: ClassVar[str] = "W₂"
    pairs_per_second: ClassVar[int] = 500
    held: ClassVar[bool] = False
    n_particles: ClassVar[None] = None  # an image needs every pixel

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return images.from_jets(_bare_jets(self.store, rows))

    def one(self, row: int) -> np.ndarray:
        return self.inputs(np.array([row]))[0]

    pairs = staticmethod(images.wasserstein_pairs)
    plan = staticmethod(images.transport_plan)
    cloud = staticmethod(images.to_cloud)


Metric = JetMetric | ImageMetric


def _bare_jets(store: Store, rows: np.ndarray) -> Jets:
    """These are read piece by piece, so `warn_if_truncated` gives the one warning for all the pieces."""
    return store.jets(rows, columns=[], fields=()).with_truncation(None)


def is_truncated(metric: Metric) -> bool:
    """Whether the atlas has dropped constituents that the exact distance is measured on."""
    stored = metric.store.truncation
    return stored is not None and (metric.n_particles is None or stored < metric.n_particles)


def warn_if_truncated(metric: Metric, consequence: str) -> None:
    metric.store.warn_if_truncated(consequence, metric.n_particles)


def metric_of(store: Store, embedding: str | None = None) -> Metric:
    """The exact distance of an atlas. Jets are aligned as for the model of `embedding`, or else the first."""
    if store.manifest.kind == "images":
        return ImageMetric(store)
    modelled = [name for name, info in store.embeddings.items() if info.model]
    if not modelled:
        return JetMetric(store)
    name = embedding if embedding and embedding in modelled else modelled[0]
    settings = kept(store, ("preprocessing", name), lambda: store.embedder(name).card["preprocessing"])
    return JetMetric(store, settings["n_particles"], settings["rotation"])


def affordable_count(metric: Metric, seconds: float) -> int:
    """How many rows can be compared all with all in about that time."""
    return int(np.sqrt(2 * seconds * metric.pairs_per_second))


def chunks(store: Store) -> Iterator[np.ndarray]:
    for start in range(0, len(store), _CHUNK):
        yield np.arange(start, min(start + _CHUNK, len(store)))


def kept(store: Store, key: Hashable, compute: Callable[[], T]) -> T:
    """Computed once for the life of the atlas, however many threads ask."""
    return store.cache.setdefault("metric", Cache(np.inf)).get(key, compute)
