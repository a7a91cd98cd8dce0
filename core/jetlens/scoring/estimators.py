"""What a scikit-learn estimator's numbers mean, however it is wrapped.

jetlens's detectors give anomalies the higher score, and scikit-learn's outlier detectors and densities the
lower one. Both call it `score_samples`, so the sign has to come from the estimator at the core.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin, is_classifier, is_clusterer, is_regressor
from sklearn.pipeline import Pipeline

from jetlens.detectors.jet.interface import JetDetector
from jetlens.detectors.resonant.classifiers import Supervised
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.errors import JetlensError
from jetlens.io.identity import truth


def is_estimator(model: Any) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params") and not isinstance(model, type)


def layers(model: Any) -> Iterator[Any]:
    """The estimator, then the one that answers for it, and so on inwards.

    That is a pipeline's last step, a search's winner, or else whichever estimator a wrapper was given.
    """
    yield model
    if isinstance(model, JetDetector | CrossFitted):
        return
    if isinstance(model, Pipeline):
        inner = [model.steps[-1][1]]
    elif "best_estimator_" in vars(model):
        inner = [model.best_estimator_]
    else:
        settings = model.get_params(deep=False).values()
        inner = [
            each for value in settings for each in (value if isinstance(value, list | tuple) else [value])
        ]
        inner = [each[-1] if isinstance(each, tuple) and each else each for each in inner]  # (name, model)
    inner = list(filter(is_estimator, inner))
    # A wrapper may hold a scaler beside its detector.
    detectors = [each for each in inner if hasattr(each, "score_samples")]
    for each in (detectors or inner)[:1]:
        yield from layers(each)


def holds(model: Any, kind: Any) -> bool:
    """Whether the estimator is of this class, or wraps one that is."""
    return is_estimator(model) and any(isinstance(each, kind) for each in layers(model))


def is_supervised(model: Any) -> bool:
    """Whether training it takes the truth labels."""
    own = any(isinstance(each, JetDetector) and each.supervised for each in layers(model))
    return own or is_classifier(model) or is_regressor(model) or holds(model, Supervised)


def check_trainable(model: Any) -> None:
    *_, core = layers(model)
    if isinstance(core, CrossFitted) and not isinstance(core, Supervised):
        raise JetlensError(
            f"{type(core).__name__} learns from a resonant mass or a template, which train=True cannot give "
            "it. Fit it first, or run `jetlens hunt`."
        )


def anomaly_scores(model: Any, features: Any) -> np.ndarray:
    """The fitted estimator's answer, turned so that the more anomalous jet has the higher score."""
    if is_classifier(model):
        signal = _signal_class(getattr(model, "classes_", (0, 1)))
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(features))[:, signal]
        return model.decision_function(features) * (1 if signal else -1)
    if hasattr(model, "score_samples"):
        return model.score_samples(features) * (1 if holds(model, CrossFitted | JetDetector) else -1)
    if hasattr(model, "transform") and any(map(is_clusterer, layers(model))):
        return model.transform(features).min(axis=1)
    if hasattr(model, "decision_function"):
        return model.decision_function(features) * (-1 if holds(model, OutlierMixin) else 1)
    if is_regressor(model):
        return model.predict(features)
    raise JetlensError(
        f"{type(model).__name__} cannot score new jets. Set novelty=True if it has that, or give a function."
    )


def _signal_class(classes: Any) -> int:
    """Of two numbers the higher is the signal. Names are sorted by the alphabet, which says nothing."""
    if len(classes) != 2:
        raise JetlensError("The classifier has more than two classes. Give a function that picks the score.")
    if not isinstance(classes[0], str):
        return 1
    said = truth(pd.Series(classes))[0].astype("Int8").to_numpy(float, na_value=0.5)
    if said[0] == said[1]:
        raise JetlensError(
            f"The classifier's classes are '{classes[0]}' and '{classes[1]}', and either could be the "
            "signal. Fit it on is_signal, or give a function that picks the score."
        )
    return int(said.argmax())
