"""What every per-jet detector offers."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

import jetlens_pretrained
from jetlens import stored_model
from jetlens.arrays import as_booleans, as_scores, returned_in_order
from jetlens.detectors.jet.features import JetFeatures
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.jets.container import Jets

__all__ = ["JetDetector", "JetFeatures"]


class JetDetector(BaseEstimator, ABC):
    """The base class of the detectors that give each jet a score, higher for the more anomalous.

    To write your own, give a subclass two methods. `_learn(features, is_signal)` returns all that it has
    learned as a dictionary of NumPy arrays, which `fit` keeps as `arrays_`. `_score(features)` returns one
    number for each jet. The constructor only stores the settings, as in scikit-learn. Set `supervised` if
    the detector trains on signal too.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> class Busy(jl.detectors.JetDetector):
    ...     def _learn(self, features, is_signal):
    ...         return {"usual": features.table(["n_constituents"]).mean(axis=0)}
    ...
    ...     def _score(self, features):
    ...         return features.table(["n_constituents"])[:, 0] - self.arrays_["usual"]
    >>> Busy().fit(jets).score_samples(jets[:3]).shape
    (3,)
    """

    supervised: ClassVar[bool] = False
    min_jets: ClassVar[int] = 2
    arrays_: dict[str, np.ndarray]

    def fit(self, jets: Jets | JetFeatures, is_signal: ArrayLike | None = None) -> Self:
        """Train on jets. A supervised detector learns from both classes, and any other from background.

        jets       `Jets` or `JetFeatures`. Each counts once, whereas `Atlas.score(train=True)` follows the
                   atlas's weights.
        is_signal  True or False for each jet. Without it, every jet counts as background.

        Returns the detector itself.

        >>> import jetlens as jl
        >>> jets = jl.Atlas.open("toy").jets(slice(60))
        >>> jl.detectors.IsolationForest(n_estimators=5).fit(jets)
        IsolationForest(n_estimators=5)
        """
        features = as_features(jets)
        labels = np.zeros(len(features), bool) if is_signal is None else as_booleans(is_signal, "is_signal")
        if len(labels) != len(features):
            raise JetlensError(f"is_signal must be true or false for each of the {len(features)} jets.")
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
        """Score jets with a trained detector.

        jets  `Jets` or `JetFeatures`.

        Returns one score for each jet, in their order. A higher score is more anomalous.

        >>> import jetlens as jl
        >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
        >>> jl.detectors.load("isolation_forest").score_samples(jets).shape
        (1,)
        """
        self._require_fitted()
        features = as_features(jets)
        if not len(features):
            return np.empty(0)
        name = f"The result of {type(self).__name__}"
        scores = returned_in_order(self._score(features), len(features), name)
        return as_scores(scores, name, len(features)).astype(np.float64)

    def save(self, folder: str | Path, overwrite: bool = False, **about: Any) -> None:
        """Write a trained detector to a folder that `jetlens.detectors.load` reads.

        folder     Where to write. It is made if need be.
        overwrite  Replace a detector that is already there.
        about      Further entries for the folder's card, such as what it was trained on.

        >>> import jetlens as jl, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jl.detectors.MassCut().save(folder, note="a baseline")
        ...     jl.detectors.load(folder)
        MassCut()
        """
        self._require_fitted()
        folder, name = Path(folder), type(self).__name__
        refuse_existing(folder / stored_model.CARD, overwrite)
        try:
            settings = json.loads(json.dumps(self.get_params(deep=False), default=lambda each: each.tolist()))
        except (AttributeError, TypeError):
            raise JetlensError(
                f"{name} cannot be saved, as its settings are not all numbers, text or lists of those."
            ) from None
        self._write_arrays(folder)
        card = {"detector": name, "settings": settings} | ({"module": self._home()} if self._home() else {})
        stored_model.write_card(folder, "detector", about | card)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a detector of this class.

        folder  The folder that its `save` wrote, or the name of a shipped detector.

        Returns the trained detector.

        >>> import jetlens as jl
        >>> type(jl.detectors.IsolationForest.load("isolation_forest")).__name__
        'IsolationForest'
        """
        folder = stored_model.locate(folder, jetlens_pretrained.DETECTORS)
        with stored_model.opening(folder, "detector") as card:
            if card["detector"] != cls.__name__:
                raise JetlensError(
                    f"{folder} holds a {card['detector']}, not a {cls.__name__}. "
                    "Load it with jetlens.detectors.load."
                )
            detector = cls(**card["settings"])
            detector._read_arrays(folder)
        return detector

    @classmethod
    def _home(cls) -> str | None:
        """The module of a user's own class, which tells it from one of jetlens's that has the same name."""
        return None if cls.__module__.startswith("jetlens.") else cls.__module__

    def _write_arrays(self, folder: Path) -> None:
        arrays = {name: np.asarray(values, order="C") for name, values in self.arrays_.items()}
        lost = [name for name in vars(self) if name.endswith("_") and name != "arrays_"]
        lost += [name for name, values in arrays.items() if values.dtype.kind not in "biuf"]
        if lost:
            raise JetlensError(
                f"{type(self).__name__} cannot be saved, as {lost[0]} would be lost. Return all that it "
                "learns from _learn, as arrays of numbers."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / stored_model.WEIGHTS) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays))

    def _read_arrays(self, folder: Path) -> None:
        self.arrays_ = safetensors.numpy.load_file(folder / stored_model.WEIGHTS)

    def _require_fitted(self) -> None:
        if not hasattr(self, "arrays_"):
            raise JetlensError(f"This {type(self).__name__} is not trained. Call fit, or load a shipped one.")

    @abstractmethod
    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def _score(self, features: JetFeatures) -> np.ndarray: ...


def as_features(jets: Jets | JetFeatures) -> JetFeatures:
    if not isinstance(jets, Jets | JetFeatures):
        raise JetlensError(f"A detector takes Jets, not {type(jets).__name__}. See Jets.from_padded.")
    return JetFeatures(jets) if isinstance(jets, Jets) else jets
