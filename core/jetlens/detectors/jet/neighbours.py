"""Detectors that ask how far a jet lies from the nearest background jets."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree
from scipy.special import log_ndtr

from jetlens.detectors.jet.features import shipped_embedder
from jetlens.detectors.jet.flattening import FLAT_IN, fit_flattening, flatten
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.embedding.emd import emd_pairs
from jetlens.embedding.geometry import Euclidean
from jetlens.errors import JetlensError

_RADIATION = ("n_constituents", "pt_dispersion", "tau2", "tau3", "tau4")
_MOST_CALIBRATED = 30_000


class _NearBackground(JetDetector):
    """Keeps background clouds and not their points, so a saved detector outlives a retrained embedder."""

    embedding: str
    n_reference: int
    random_state: int

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        rows = np.random.default_rng(self.random_state).permutation(len(features))[: self.n_reference]
        return {"clouds": features[rows].clouds.astype(np.float16)}

    def _nearest(self, features: JetFeatures, k: int) -> tuple[np.ndarray, np.ndarray]:
        """(n, k) distances in the embedding, and rows of the reference."""
        if shipped_embedder(self.embedding).geometry != Euclidean():
            raise JetlensError(f"{type(self).__name__} needs a flat embedding, such as euclidean.")
        clouds = self.arrays_["clouds"]
        tree = _tree(self.embedding, clouds.astype(np.float32).tobytes(), clouds.shape)
        return tree.query(features.points(self.embedding), np.arange(1, min(k, tree.n) + 1))


@lru_cache(maxsize=4)
def _tree(embedding: str, clouds: bytes, shape: tuple[int, ...]) -> KDTree:
    """Kept, since a build scores one chunk after another against the same background."""
    reference = _normalised(np.frombuffer(clouds, np.float32).reshape(shape))
    return KDTree(shipped_embedder(embedding).embed_clouds(reference))


def _normalised(stored: np.ndarray) -> np.ndarray:
    clouds = stored.astype(np.float64)
    clouds[..., 0] /= clouds[..., 0].sum(axis=1, keepdims=True)
    return clouds


class Rarity(_NearBackground):
    """Finds jets that lie in a part of the map where the background is sparse.

    The score is a jet's mean distance on the map to the nearest background jets, in the units of the EMD.

    k             How many neighbours are averaged.
    embedding     The shipped embedder that makes the map. It must be Euclidean.
    n_reference   How many background jets are kept.
    random_state  The seed that draws them.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> jl.detectors.Rarity(k=3).fit(jets).score_samples(jets[:3]).shape
    (3,)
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

    To save time, only the EMDs to the background jets that seem nearest on a map are solved.

    k             The score is the mean of this many smallest EMDs.
    candidates    How many EMDs are solved for each jet.
    embedding     The shipped embedder that picks those candidates. It must be Euclidean.
    n_reference   How many background jets are kept.
    random_state  The seed that draws them.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> jl.detectors.NeighbourEMD(k=2, candidates=4).fit(jets).score_samples(jets[:3]).shape
    (3,)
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
        return self._mean_emd(features, self._nearest(features, max(self.candidates, self.k))[1])

    def _mean_emd(self, features: JetFeatures, proposed: np.ndarray) -> np.ndarray:
        clouds = np.concatenate([features.clouds, _normalised(self.arrays_["clouds"])])
        exact = emd_pairs(clouds, np.arange(len(features))[:, None], len(features) + proposed)
        return np.sort(exact, axis=1)[:, : self.k].mean(axis=1)


class NeighbourRadiation(NeighbourEMD):
    """Finds jets whose hard structure is rare, or whose radiation is unusual for that structure.

    The first is the score of `NeighbourEMD`. The second is how far the jet's multiplicity, pT dispersion and
    N-subjettiness lie from the mean of its `candidates` at its own pT, by the Mahalanobis distance. Each is
    turned into a p-value among background jets of the same masses and pT. Their product is then made flat in
    those too, and the score is in standard deviations. No signal is used.

    k, candidates, embedding  As for `NeighbourEMD`.
    n_reference               The most background jets that are kept. At least half are left for the p-values.
    random_state              The seed that divides them.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> jl.detectors.NeighbourRadiation(k=2, candidates=4).fit(jets).score_samples(jets[:3]).shape
    (3,)
    """

    min_jets = 20

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        # The p-values come from other jets than the reference, since those would each find themselves.
        rows = np.random.default_rng(self.random_state).permutation(len(features))
        n_reference = min(self.n_reference, len(rows) // 2)
        reference, others = features[rows[:n_reference]], features[rows[n_reference:][:_MOST_CALIBRATED]]
        # A harder jet radiates more. Fitting the mass too keeps its part out of the slope.
        design = np.column_stack([features.logarithms(["pt", "mass"]), np.ones(len(features))])
        self.arrays_ = {
            "clouds": reference.clouds.astype(np.float16),
            "slope": np.linalg.lstsq(design, features.logarithms(_RADIATION))[0][0],
        }
        self.arrays_["radiation"] = self._radiation(reference).astype(np.float16)
        emd, excess = self._compare(others)
        self.arrays_["precision"] = np.linalg.pinv(np.cov(excess.T))
        against = others.logarithms(FLAT_IN)
        self.arrays_ |= fit_flattening(emd, against, "emd")
        self.arrays_ |= fit_flattening(self._length(excess), against, "excess")
        return self.arrays_ | fit_flattening(self._surprise(emd, excess, against), against)

    def _score(self, features: JetFeatures) -> np.ndarray:
        against = features.logarithms(FLAT_IN)
        return flatten(self._surprise(*self._compare(features), against), against, self.arrays_)

    def _compare(self, features: JetFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Each jet's EMD to its neighbours, and the excess of its radiation over theirs."""
        _, proposed = self._nearest(features, max(self.candidates, self.k))
        expected = self.arrays_["radiation"][proposed].mean(axis=1, dtype=np.float64)
        return self._mean_emd(features, proposed), self._radiation(features) - expected

    def _radiation(self, features: JetFeatures) -> np.ndarray:
        """What the jets' radiation would be at a pT of 1 TeV."""
        harder = features.logarithms(["pt"]) - np.log(1000)
        return features.logarithms(_RADIATION) - harder * self.arrays_.get("slope", 0)

    def _length(self, excess: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("ni,ij,nj->n", excess, self.arrays_["precision"], excess).clip(0))

    def _surprise(self, emd: np.ndarray, excess: np.ndarray, against: np.ndarray) -> np.ndarray:
        """Minus the logarithm of the product of the two p-values, as in Fisher's method."""
        hard = flatten(emd, against, self.arrays_, "emd")
        soft = flatten(self._length(excess), against, self.arrays_, "excess")
        return -log_ndtr(-hard) - log_ndtr(-soft)
