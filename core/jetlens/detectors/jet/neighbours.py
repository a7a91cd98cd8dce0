"""Detectors that ask how far a jet lies from the nearest background jets."""

import numpy as np
from scipy.spatial import KDTree

from jetlens.detectors.jet.features import shipped_embedder
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.embedding.emd import emd_pairs
from jetlens.embedding.geometry import Euclidean
from jetlens.errors import JetlensError


class _NearBackground(JetDetector):
    """Keeps background clouds and not their points, so a saved detector outlives a retrained embedder."""

    embedding: str
    n_reference: int
    random_state: int

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        rows = np.random.default_rng(self.random_state).permutation(len(features))[: self.n_reference]
        return {"clouds": features[rows].clouds.astype(np.float16)}

    def _reference(self) -> np.ndarray:
        clouds = self.arrays_["clouds"].astype(np.float64)
        clouds[..., 0] /= clouds[..., 0].sum(axis=1, keepdims=True)
        return clouds

    def _nearest(self, features: JetFeatures, k: int) -> tuple[np.ndarray, np.ndarray]:
        """(n, k) distances in the embedding, and rows of the reference."""
        embedder = shipped_embedder(self.embedding)
        if embedder.geometry != Euclidean():
            raise JetlensError(f"{type(self).__name__} needs a flat embedding, such as euclidean.")
        tree = KDTree(embedder.embed_clouds(self._reference()))
        return tree.query(features.points(self.embedding), np.arange(1, min(k, tree.n) + 1))


class Rarity(_NearBackground):
    """Finds jets that lie in a part of the map where the background is sparse.

    It keeps `n_reference` background jets. The score is a jet's mean distance to the `k` nearest of them, on
    the map of the shipped embedder that `embedding` names. It is in the units of the EMD.
    """

    def __init__(
        self, k: int = 10, embedding: str = "euclidean", n_reference: int = 8000, random_state: int = 0
    ):
        self.k = k
        self.embedding = embedding
        self.n_reference = n_reference
        self.random_state = random_state

    def _score(self, features: JetFeatures) -> np.ndarray:
        return self._nearest(features, self.k)[0].mean(axis=1)


class NeighbourEMD(_NearBackground):
    """Finds jets that no background jet resembles, going by the exact Energy Mover's Distance.

    It keeps `n_reference` background jets. To save time, `embedding` picks the `candidates` that seem nearest
    to a jet, and only their EMDs are solved. The score is the mean of the `k` smallest.
    """

    def __init__(
        self,
        k: int = 5,
        candidates: int = 16,
        embedding: str = "euclidean16",
        n_reference: int = 8000,
        random_state: int = 0,
    ):
        self.k = k
        self.candidates = candidates
        self.embedding = embedding
        self.n_reference = n_reference
        self.random_state = random_state

    def _score(self, features: JetFeatures) -> np.ndarray:
        _, proposed = self._nearest(features, max(self.candidates, self.k))
        clouds = np.concatenate([features.clouds, self._reference()])
        exact = emd_pairs(clouds, np.arange(len(features))[:, None], len(features) + proposed)
        return np.sort(exact, axis=1)[:, : self.k].mean(axis=1)
