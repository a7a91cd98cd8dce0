"""Training XGBoost to tell the data from a template of their background, and tuning its settings."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from jetlens.evaluation.folds import deal_folds

Params = dict[str, Any]

# Table 1 of arXiv:2310.13057.
PAPER: Params = {
    "n_estimators": 292,
    "max_depth": 9,
    "eta": 6.2e-3,
    "alpha": 50,
    "lambda": 74,
    "subsample": 0.75,
}
SCREENED: Params = {
    "n_estimators": 40,
    "max_depth": 6,
    "eta": 0.1,
    "alpha": 20,
    "lambda": 50,
    "subsample": 0.6,
    "max_bin": 64,
}
PLAIN: Params = {"n_estimators": 100, "max_depth": 3, "eta": 0.1, "min_child_weight": 20, "max_bin": 32}
# Each round averages four trees, each of which sees 70% of the events and 40% of the features.
ENSEMBLE: Params = {
    "n_estimators": 10,
    "num_parallel_tree": 4,
    "max_depth": 6,
    "eta": 0.2,
    "alpha": 10,
    "lambda": 20,
    "subsample": 0.7,
    "colsample_bytree": 0.4,
    "min_child_weight": 5,
    "max_bin": 32,
    "binning_rows": 5000,
}
SUPERVISED: Params = {"n_estimators": 100, "max_depth": 6, "eta": 0.15, "lambda": 10, "subsample": 0.75}

_TUNING_FPR = 1e-3
_HEAD_START = 0.1


class Labelled(NamedTuple):
    """Events to tell apart. Each class has the same total weight."""

    table: np.ndarray
    is_data: np.ndarray
    weights: np.ndarray

    def where(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.table[rows], self.is_data[rows], self.weights[rows])

    @classmethod
    def balanced(cls, table: np.ndarray, is_data: np.ndarray) -> "Labelled":
        return cls(table, is_data, np.where(is_data, 1.0, is_data.sum() / (~is_data).sum()))


class BoostedClassifier:
    """Trees on some of the features. Its score is the log odds of data against template."""

    def __init__(self, events: Labelled, features: np.ndarray, params: Params, seed: int):
        import xgboost

        self.features = features
        settings = {"objective": "binary:logistic", "base_score": 0.5, "max_bin": 256, "seed": seed, **params}
        rounds, sampled = settings.pop("n_estimators"), settings.pop("binning_rows", None)
        inputs = self._inputs(events.table)
        # Only the histogram method can train on values that are already binned.
        binned = settings.get("tree_method", "hist") == "hist"
        kind: Any = (
            partial(xgboost.QuantileDMatrix, max_bin=settings["max_bin"]) if binned else xgboost.DMatrix
        )
        if binned and sampled:  # With many features, placing the bins takes longer than the training.
            kind = partial(kind, ref=kind(inputs[:: len(inputs) // sampled + 1]))
        matrix = kind(inputs, events.is_data, weight=events.weights)
        self.booster = xgboost.train(settings, matrix, rounds)
        gains: dict[str, Any] = self.booster.get_score(importance_type="total_gain")
        self.importances = np.zeros(events.table.shape[1])
        self.importances[features] = [gains.get(f"f{j}", 0.0) for j in range(len(features))]
        self.importances /= self.importances.sum() or 1.0

    def score(self, table: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(self._inputs(table), predict_type="margin")

    def _inputs(self, table: np.ndarray) -> np.ndarray:
        largest = np.finfo(np.float32).max
        return np.clip(table[:, self.features], -largest, largest).astype(np.float32, order="C")


def validated_shares(events: Labelled, models: list[tuple[np.ndarray, Params]], seed: int) -> np.ndarray:
    """The `shares` of some models, given as features and settings, on a third of the events held out."""
    if len(models) == 1:
        return np.ones(1)
    held = deal_folds(len(events.table), 3, seed) == 0
    training, validation = events.where(~held), events.where(held)
    # With the whole weight, the trees still see an excess that only just passes their regularisation.
    training = training._replace(weights=1.5 * training.weights)
    scores = [BoostedClassifier(training, *each, seed).score(validation.table) for each in models]
    return shares(np.column_stack(scores), validation)


def shares(scores: np.ndarray, events: Labelled) -> np.ndarray:
    """The mixture of some models' log odds, one in each column, that best tells data from template.

    The models must not have been trained on these events. Each slope is lowered by its standard error, so
    that chance earns little, and the first model has a head start. It gets all if no model beats chance.
    """
    # Near even odds, the mean of 4 * is_data rises by 1 for each unit of the true log odds.
    columns = np.column_stack([scores, 4.0 * events.is_data])
    columns = (columns - np.average(columns, axis=0, weights=events.weights)) * np.sqrt(events.weights)[
        :, None
    ]
    errors = 2 / np.maximum(np.linalg.norm(columns[:, :-1], axis=0), 1e-9)
    slopes = np.maximum(nnls(columns[:, :-1], columns[:, -1])[0] - errors, 0)
    slopes[0] += _HEAD_START
    return slopes / slopes.sum()


def pass_rate(scores: np.ndarray, events: Labelled, fpr: float = _TUNING_FPR) -> float:
    """The share of the data above the threshold that `fpr` of the template passes."""
    from sklearn.metrics import roc_curve

    false, true, _ = roc_curve(events.is_data, scores, sample_weight=events.weights)
    return float(np.interp(fpr, false, true))


def tune(events: Labelled, start: Params, fixed: Params, n_trials: int, n_folds: int, seed: int) -> Params:
    """Appendix A of the paper: Bayesian optimisation of the cross-validated `pass_rate`. No truth is used.

    The first trial is `start`. Settings in `fixed` are not searched.
    """
    import optuna
    from optuna.distributions import FloatDistribution, IntDistribution

    space = {
        "n_estimators": IntDistribution(20, 400, log=True),
        "max_depth": IntDistribution(3, 12),
        "eta": FloatDistribution(2e-3, 0.3, log=True),
        "alpha": FloatDistribution(1, 100, log=True),
        "lambda": FloatDistribution(1, 100, log=True),
    }
    space = {name: distribution for name, distribution in space.items() if name not in fixed}
    folds = deal_folds(len(events.table), n_folds, seed)
    everything = np.arange(events.table.shape[1])
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, n_trials // 2))
        search = optuna.create_study(direction="maximize", sampler=sampler)
        search.enqueue_trial({name: start[name] for name in space if name in start})
        for _ in range(n_trials):
            trial = search.ask(space)
            rates = []
            for fold in range(n_folds):
                model = BoostedClassifier(events.where(folds != fold), everything, start | trial.params, seed)
                held_out = events.where(folds == fold)
                rates.append(pass_rate(model.score(held_out.table), held_out))
            search.tell(trial, float(np.mean(rates)))
    finally:
        optuna.logging.set_verbosity(verbosity)
    return start | search.best_params
