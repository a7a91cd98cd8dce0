"""One face for jetlens's own detectors, scikit-learn estimators and functions: higher is more anomalous."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from jetlens.arrays import as_floats, as_scores, returned_in_order
from jetlens.detectors.jet import registry
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.detectors.network.torch_model import is_torch_module
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.observables import LABELS
from jetlens.scoring import estimators
from jetlens.scoring.default_features import default_features
from jetlens.scoring.truncation import read_jets
from jetlens.store.store import Rows, Store

JETS = "jets"


def adapt(
    atlas: Store, detector: Any, features: Sequence[str] | str | None, train: bool = False, seed: int = 0
) -> Adapter:
    """Choose the adapter for whatever the user gave as a detector, and the columns that it will read."""
    if features is not None and not isinstance(features, str):
        features = list(features)  # Such as a DataFrame's columns, which have no truth value.
    if isinstance(detector, str | os.PathLike):
        detector = _named(detector, atlas, features, train, seed)
    if isinstance(detector, type):
        raise JetlensError(f"{detector.__name__} is a class. Give an instance, as in {detector.__name__}().")
    if estimators.holds(detector, JetDetector):
        if features is not None:
            raise JetlensError(f"{type(detector).__name__} chooses its own features. Leave out --features.")
        return OwnDetector(detector, [name for name in LABELS if name in atlas.columns])
    if estimators.is_estimator(detector):
        if train:
            estimators.check_trainable(detector)
        return Estimator(detector, _listed(atlas, features or _estimator_features(atlas, detector, train)))
    if not callable(detector):
        raise JetlensError(
            "A detector is a shipped name, a folder, a Network, a scikit-learn estimator or a function."
        )
    if train:
        raise JetlensError("A function cannot be trained. Leave out train=True, or give an estimator.")
    if isinstance(features, str) and features == JETS:
        return FunctionOfJets(detector, list(atlas.observables))
    coordinates = [column for name in atlas.maps for column in atlas.embeddings[name].columns]
    scores = [f"score_{name}" for name in atlas.detectors]
    return Adapter(detector, _listed(atlas, features or [*atlas.observables, *coordinates, *scores]))


class Adapter:
    """A function of a DataFrame of the jets' features. It is given `piece` jets at a time."""

    piece = 32_768

    def __init__(self, model: Any, features: list[str]):
        self.model, self.features = model, features

    @property
    def supervised(self) -> bool:
        return estimators.is_supervised(self.model)

    @property
    def takes_weights(self) -> bool:
        """Whether `fitted` can be given weights. Otherwise its jets must be drawn according to them."""
        return False

    def origin(self) -> dict[str, Any]:
        return {"origin": f"function {getattr(self.model, '__name__', type(self.model).__name__)}"}

    def inputs(self, atlas: Store, rows: Rows) -> Jets | pd.DataFrame:
        return atlas.to_pandas(self.features, rows)

    def scores(self, inputs: Any) -> np.ndarray:
        """One float for each jet in the order given, with NaN wherever the detector left a gap."""
        # Noted first, as a function may sort its table in place.
        count, name = len(inputs), "the detector's result"
        rows = inputs.index if isinstance(inputs, pd.DataFrame) else count
        scores = as_floats(returned_in_order(self._call(inputs), rows, name), name.capitalize())
        if scores.shape not in ((count,), (count, 1)):
            raise JetlensError(
                f"The detector gave values of shape {scores.shape} for {count:,} jets. "
                "It must give one number for each."
            )
        return scores.reshape(-1)

    def fitted(self, inputs: Any, is_signal: np.ndarray, weights: np.ndarray | None) -> Adapter:
        """A copy with a newly trained model."""
        trained = copy.copy(self)
        trained.model = clone(self.model)
        labels = [is_signal.astype(int)] if self.supervised else []
        trained.model.fit(inputs, *labels, **({} if weights is None else {"sample_weight": weights}))
        return trained

    def _call(self, inputs: Any) -> Any:
        try:
            return self.model(inputs)
        except (TypeError, AttributeError) as error:
            if not is_torch_module(self.model):
                raise
            raise JetlensError(
                "A torch module must be told what its inputs are, as in "
                'jetlens.detectors.Network(module, inputs={"x": ["pt_fraction", "delta_eta", "delta_phi"]}).'
            ) from error


class FunctionOfJets(Adapter):
    def inputs(self, atlas: Store, rows: Rows) -> Jets:
        return read_jets(atlas, rows, self.features)


class OwnDetector(FunctionOfJets):
    """A `JetDetector`, alone or as the last step of a pipeline."""

    piece = 8192  # Some are slow, and progress is reported and kept by the piece.

    def origin(self) -> dict[str, Any]:
        return {"origin": f"jetlens {type(self.model).__name__}"}

    def fitted(self, inputs: Any, is_signal: np.ndarray, weights: np.ndarray | None) -> Adapter:
        return super().fitted(self._with_observables(inputs), is_signal, weights)

    def _call(self, inputs: Any) -> Any:
        return self.model.score_samples(self._with_observables(inputs))

    def _with_observables(self, jets: Jets) -> Jets | JetFeatures:
        """The stored observables come from all constituents, even where a compact atlas keeps only some."""
        # A pipeline's earlier steps may change the jets, which would leave those observables behind.
        usable = isinstance(self.model, JetDetector) and len(self.features) == len(LABELS)
        return JetFeatures(jets, jets.columns) if usable else jets


class Estimator(Adapter):
    """A jet with a feature that the estimator cannot take, such as an undefined tau21, scores NaN."""

    @property
    def takes_weights(self) -> bool:
        # An isolation forest accepts weights, but its random cuts take no notice of them.
        return has_fit_parameter(self.model, "sample_weight") and not isinstance(self.model, IsolationForest)

    def origin(self) -> dict[str, Any]:
        return {"origin": f"estimator {type(self.model).__name__}", "features": self.features}

    def fitted(self, inputs: Any, is_signal: np.ndarray, weights: np.ndarray | None) -> Adapter:
        usable = self._usable(inputs)
        return super().fitted(inputs[usable], is_signal[usable], None if weights is None else weights[usable])

    def _call(self, inputs: Any) -> Any:
        usable = self._usable(inputs)
        scores = np.full(len(inputs), np.nan)
        if usable.any():
            named = _fitted_on(self.model) is not None
            features = inputs[usable] if named else inputs[usable].to_numpy()
            try:
                with warnings.catch_warnings():
                    # LocalOutlierFactor drops the names itself, then misses them.
                    warnings.filterwarnings("ignore", "X does not have valid feature names")
                    found = estimators.anomaly_scores(self.model, features)
            except NotFittedError:
                raise JetlensError("The estimator is not fitted. Fit it first, or pass train=True.") from None
            found = returned_in_order(found, inputs.index[usable], "the estimator's result")
            scores[usable] = as_scores(found, "The estimator's result", int(usable.sum()))
        return scores

    def _usable(self, inputs: pd.DataFrame) -> np.ndarray:
        values = inputs.to_numpy(np.float64)
        takes_nan = get_tags(self.model).input_tags.allow_nan
        return ~(np.isinf(values) if takes_nan else ~np.isfinite(values)).any(axis=1)


def _named(detector: Any, atlas: Store, features: Any, train: bool, seed: int) -> Any:
    if detector not in registry.CLASSES and Path(detector).is_file():
        raise JetlensError(
            f"{detector} is a file, and a detector is a shipped name or a folder. Run an ONNX file with "
            "--onnx or jetlens.detectors.Network. A pickle or TorchScript file is never loaded."
        )
    if not train:
        return registry.load(detector)
    detector = os.fspath(detector)
    if features is not None or not atlas.has_constituents:
        # These two need only columns, so they also serve a table's own observables.
        if detector == "isolation_forest":
            return IsolationForest(random_state=seed)
        if detector == "xgboost":
            from xgboost import XGBClassifier

            return XGBClassifier(random_state=seed)
        raise JetlensError("Only isolation_forest and xgboost train on columns alone. Choose one of them.")
    model = registry.untrained(detector)
    return model.set_params(random_state=seed) if "random_state" in model.get_params() else model


def _fitted_on(model: Any) -> list[str] | None:
    """The names of the columns that it was fitted on, as the outermost layer that knows them has them."""
    known = (each for each in estimators.layers(model) if hasattr(each, "n_features_in_"))
    names = getattr(next(known, model), "feature_names_in_", None)
    return None if names is None else list(names)


def _estimator_features(atlas: Store, model: Any, train: bool) -> list[str]:
    names = None if train else _fitted_on(model)
    if names is not None:
        return names
    if not train and any(hasattr(each, "n_features_in_") for each in estimators.layers(model)):
        raise JetlensError("The estimator was fitted on an array. Name its columns, in order, in features=.")
    return default_features(atlas)


def _listed(atlas: Store, features: Sequence[str] | str) -> list[str]:
    names = [features] if isinstance(features, str) else list(features)
    if not names:
        raise JetlensError(f"{atlas.path} has no observables to score. Name the columns with --features.")
    numeric = [name for name, entry in atlas.manifest.columns.items() if entry.role not in ("text", "label")]
    return [atlas.find(name, numeric, "feature") for name in names]
