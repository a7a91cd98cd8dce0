"""One face for jetlens's own detectors, scikit-learn estimators and functions: higher is more anomalous."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from jetlens.detectors.jet import registry
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.errors import JetlensError
from jetlens.jets.observables import LABELS
from jetlens.store.columns import find

if TYPE_CHECKING:
    from jetlens.store.store import Rows, Store

JETS = "jets"


def adapt(
    atlas: Store, detector: Any, features: Sequence[str] | str | None, train: bool, seed: int
) -> Adapter:
    if features is not None and not isinstance(features, str):
        features = list(features)  # Such as a DataFrame's columns, which have no truth value.
    if isinstance(detector, str | os.PathLike):
        detector = _named(os.fspath(detector) if train else detector, atlas, features, train, seed)
    if isinstance(detector, type):
        raise JetlensError(f"{detector.__name__} is a class. Give an instance, as in {detector.__name__}().")
    if isinstance(detector, JetDetector):
        if features is not None:
            raise JetlensError(f"{type(detector).__name__} chooses its own features. Leave out --features.")
        return OwnDetector(atlas, detector, [name for name in LABELS if name in atlas.columns])
    if hasattr(detector, "fit") and hasattr(detector, "get_params"):
        fitted_on = getattr(detector, "feature_names_in_", None)
        if features is None and not train and fitted_on is None and hasattr(detector, "n_features_in_"):
            raise JetlensError(
                "The estimator was fitted on an array. Name its columns, in order, in features=."
            )
        default = _default_features(atlas) if train or fitted_on is None else list(fitted_on)
        return Estimator(atlas, detector, _listed(atlas, features or default))
    if not callable(detector):
        raise JetlensError("A detector is a shipped name, a folder, a scikit-learn estimator or a function.")
    if train:
        raise JetlensError("A function cannot be trained. Leave out train=True, or give an estimator.")
    if isinstance(features, str) and features == JETS:
        return FunctionOfJets(atlas, detector, list(atlas.observables))
    coordinates = [column for name in atlas.maps for column in atlas.embeddings[name].columns]
    scores = [f"score_{name}" for name in atlas.detectors]
    return Adapter(atlas, detector, _listed(atlas, features or [*atlas.observables, *coordinates, *scores]))


class Adapter:
    """A function of a DataFrame of the jets' features."""

    def __init__(self, atlas: Store, model: Any, features: list[str]):
        self.atlas, self.model, self.features = atlas, model, features

    @property
    def supervised(self) -> bool:
        return False

    def origin(self) -> dict[str, Any]:
        return {"origin": f"function {getattr(self.model, '__name__', type(self.model).__name__)}"}

    def inputs(self, rows: Rows) -> Any:
        return self.atlas.to_pandas(self.features, rows)

    def take(self, inputs: Any, rows: np.ndarray) -> Any:
        return inputs.iloc[rows] if isinstance(inputs, pd.DataFrame) else inputs[rows]

    def scores(self, inputs: Any) -> Any:
        return self.model(inputs)

    def fitted(self, inputs: Any, is_signal: np.ndarray) -> Adapter:
        """A copy with a newly trained model."""
        trained = copy.copy(self)
        trained.model = clone(self.model)
        trained.model.fit(inputs, *([is_signal.astype(int)] if self.supervised else []))
        return trained


class FunctionOfJets(Adapter):
    def inputs(self, rows: Rows) -> Any:
        return self.atlas.jets(rows, self.features)


class OwnDetector(Adapter):
    @property
    def supervised(self) -> bool:
        return self.model.supervised

    def origin(self) -> dict[str, Any]:
        return {"origin": f"jetlens {type(self.model).__name__}"}

    def inputs(self, rows: Rows) -> Any:
        # The stored observables come from all constituents, even where a compact atlas keeps only some.
        stored = self.atlas.to_pandas(self.features, rows).reset_index(drop=True)
        return JetFeatures(self.atlas.jets(rows, ()), stored if len(self.features) == len(LABELS) else None)

    def scores(self, inputs: Any) -> Any:
        return self.model.score_samples(inputs)


class Estimator(Adapter):
    """A jet with a feature that the estimator cannot take, such as an undefined tau21, scores NaN."""

    @property
    def supervised(self) -> bool:
        return is_classifier(self.model) or is_regressor(self.model)

    def origin(self) -> dict[str, Any]:
        return {"origin": f"estimator {type(self.model).__name__}", "features": self.features}

    def fitted(self, inputs: Any, is_signal: np.ndarray) -> Adapter:
        usable = self._usable(inputs)
        return super().fitted(inputs[usable], is_signal[usable])

    def scores(self, inputs: Any) -> Any:
        usable = self._usable(inputs)
        scores = np.full(len(inputs), np.nan)
        if usable.any():
            named = hasattr(self.model, "feature_names_in_")
            features = inputs[usable] if named else inputs[usable].to_numpy()
            try:
                with warnings.catch_warnings():
                    # LocalOutlierFactor drops the names itself, then misses them.
                    warnings.filterwarnings("ignore", "X does not have valid feature names")
                    scores[usable] = _anomaly(self.model, features)
            except NotFittedError:
                raise JetlensError("The estimator is not fitted. Fit it first, or pass train=True.") from None
        return scores

    def _usable(self, inputs: pd.DataFrame) -> np.ndarray:
        values = inputs.to_numpy(np.float64)
        takes_nan = get_tags(self.model).input_tags.allow_nan
        return ~(np.isinf(values) if takes_nan else ~np.isfinite(values)).any(axis=1)


def _anomaly(model: Any, features: Any) -> np.ndarray:
    """scikit-learn's outlier detectors and densities give anomalies the lower `score_samples`."""
    if is_classifier(model):
        if len(getattr(model, "classes_", (0, 1))) != 2:
            raise JetlensError(
                "The classifier has more than two classes. Give a function that picks the score."
            )
        if hasattr(model, "predict_proba"):
            return model.predict_proba(features)[:, 1]
        return model.decision_function(features)
    if hasattr(model, "score_samples"):
        already_higher = type(model).__module__.startswith("jetlens.detectors.resonant")
        return model.score_samples(features) * (1 if already_higher else -1)
    if is_clusterer(model) and hasattr(model, "transform"):
        return model.transform(features).min(axis=1)
    if hasattr(model, "decision_function"):
        return model.decision_function(features)
    if is_regressor(model):
        return model.predict(features)
    raise JetlensError(
        f"{type(model).__name__} cannot score new jets. Set novelty=True if it has that, or give a function."
    )


def _named(detector: Any, atlas: Store, features: Any, train: bool, seed: int) -> Any:
    if not train:
        return registry.load(detector)
    if features is not None or not atlas.has_constituents:
        # These two need only columns, so they also serve a table's own observables.
        if detector == "isolation_forest":
            from sklearn.ensemble import IsolationForest

            return IsolationForest(random_state=seed)
        if detector == "xgboost":
            from xgboost import XGBClassifier

            return XGBClassifier(random_state=seed)
        raise JetlensError("Only isolation_forest and xgboost train on columns alone. Choose one of them.")
    model = registry.untrained(detector)
    return model.set_params(random_state=seed) if "random_state" in model.get_params() else model


def _default_features(atlas: Store) -> list[str]:
    """A file's extra columns often hold the truth, so they are features only when named."""
    if not atlas.has_constituents:
        return list(atlas.observables)
    return [name for name in atlas.observables if name in LABELS and name not in ("eta", "phi")]


def _listed(atlas: Store, features: Sequence[str] | str) -> list[str]:
    names = [features] if isinstance(features, str) else list(features)
    if not names:
        raise JetlensError(f"{atlas.path} has no observables to score. Name the columns with --features.")
    numeric = [
        name for name, entry in atlas.manifest["columns"].items() if entry["role"] not in ("text", "label")
    ]
    return [find(name, numeric, str(atlas.path), "feature") for name in names]
