"""The simplest detector, a cut on the jet's mass, which any other should beat."""

import numpy as np

from jetlens.detectors.jet.interface import JetDetector, JetFeatures


class MassCut(JetDetector):
    """A baseline whose score is the jet's mass in GeV. It needs no training, and sculpts the mass fully.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> jl.detectors.MassCut().score_samples(jets).round().tolist()
    [70.0]
    """

    min_jets = 0

    def _require_fitted(self) -> None:
        self.arrays_ = {}

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def _score(self, features: JetFeatures) -> np.ndarray:
        return features.table(["mass"])[:, 0]
