"""What every per-jet detector offers."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from jetlens import stored_model
from jetlens.detectors.jet.features import JetFeatures
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.jets.container import Jets

__all__ = ["JetDetector", "JetFeatures"]


class JetDetector(BaseEstimator, ABC):
    """A score for each jet, higher for the more anomalous.

    The constructor holds the settings. `fit` sets `arrays_`, which is all that the detector has learned.
    """

    supervised: ClassVar[bool] = False
    min_jets: ClassVar[int] = 2
    arrays_: dict[str, np.ndarray]

    def fit(self, jets: Jets | JetFeatures, is_signal: ArrayLike | None = None) -> Self:
        """A supervised detector learns signal against background. Any other learns the background alone.

        Without `is_signal`, every jet counts as background. Event weights play no part.
        """
        features = _features(jets)
        labels = np.zeros(len(features), bool) if is_signal is None else np.asarray(is_signal)
        if labels.shape != (len(features),) or not np.isin(labels, (0, 1)).all():
            raise JetlensError(f"is_signal must be true or false for each of the {len(features)} jets.")
        labels = labels.astype(bool)
        name = type(self).__name__
        if np.count_nonzero(~labels) < self.min_jets:
            raise JetlensError(
                f"{name} needs {self.min_jets} background jets to train, and has {(~labels).sum()}."
            )
        if self.supervised and not labels.any():
            raise JetlensError(f"{name} is supervised, and there are no signal jets to train it on.")
        if not self.supervised and labels.any():
            features, labels = features[~labels], labels[~labels]
        self.arrays_ = self._learn(features, labels)
        return self

    def score_samples(self, jets: Jets | JetFeatures) -> np.ndarray:
        self._require_fitted()
        features = _features(jets)
        return np.asarray(self._score(features), np.float64) if len(features) else np.empty(0)

    def save(self, folder: str | Path, overwrite: bool = False, **about: Any) -> None:
        """Write a folder that `jetlens.detectors.load` reads. `about` goes on its card."""
        self._require_fitted()
        folder = Path(folder)
        refuse_existing(folder / stored_model.CARD, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        self._write_arrays(folder)
        card = {"detector": type(self).__name__, "settings": self.get_params()}
        stored_model.write_card(folder, "detector", about | card)

    def _write_arrays(self, folder: Path) -> None:
        with replacing(folder / stored_model.WEIGHTS) as temporary:
            temporary.write_bytes(safetensors.numpy.save(self.arrays_))

    def _read_arrays(self, folder: Path) -> None:
        self.arrays_ = safetensors.numpy.load_file(folder / stored_model.WEIGHTS)

    def _require_fitted(self) -> None:
        if not hasattr(self, "arrays_"):
            raise JetlensError(f"This {type(self).__name__} is not trained. Call fit, or load a shipped one.")

    @abstractmethod
    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def _score(self, features: JetFeatures) -> np.ndarray: ...


def _features(jets: Jets | JetFeatures) -> JetFeatures:
    if not isinstance(jets, Jets | JetFeatures):
        raise JetlensError(f"A detector takes Jets, not {type(jets).__name__}. See Jets.from_padded.")
    return JetFeatures(jets) if isinstance(jets, Jets) else jets
