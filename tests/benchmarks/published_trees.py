"""The peer of a hunt: `python tests/benchmarks/published_trees.py VALIDATION QCD SIGNAL...`.

The published recipe is the mean of 50 boosted-tree models on 56 features, each of which stops early on its
own half of the events. It goes through the hunt's removal, folds and fit. That takes so long that it gets one
hunt for each signal, at the strength with which the default hunt of VALIDATION reached 5 sigma.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

import jetlens as jl
from jetlens.detectors.resonant.classifiers import against_sidebands
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.search.events import read_events
from jetlens.search.features import LHCO, MADE, expanded

FEATURES = expanded([*LHCO, *(name for name in MADE if name.startswith("tau")), "tau32", "n_constituents"])
MODELS = 50
# As the defaults of scikit-learn's HistGradientBoostingClassifier. XGBoost trains them sooner.
TREES = {"objective": "binary:logistic", "grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
TREES |= {"eta": 0.1, "lambda": 0, "min_child_weight": 5, "max_bin": 255}


class Published(CrossFitted):
    def __init__(self, signal_region=None, sideband_width=None, n_folds=5, random_state=None):
        self.signal_region, self.sideband_width = signal_region, sideband_width
        self.n_folds, self.random_state = n_folds, random_state

    def fit(self, X, m):
        events = against_sidebands(*self._training_events(X, m), self.signal_region, self.sideband_width)
        bins = xgboost.QuantileDMatrix(events.table[::5], max_bin=TREES["max_bin"])
        table = events.table.astype(np.float32)

        def model(rows, rng):
            own, other = np.array_split(rng.permutation(np.flatnonzero(rows & (events.weights > 0))), 2)
            training = xgboost.QuantileDMatrix(
                table[own],
                events.is_data[own],
                weight=events.weights[own],
                ref=bins,
                max_bin=TREES["max_bin"],
            )
            validation = xgboost.DMatrix(table[other], events.is_data[other], weight=events.weights[other])
            return xgboost.train(
                TREES,
                training,
                200,
                evals=[(validation, "half")],
                early_stopping_rounds=10,
                verbose_eval=False,
            )

        self._fit_folds(
            events.table,
            lambda rows, seed: [model(rows, np.random.default_rng([seed, k])) for k in range(MODELS)],
        )
        return self

    def score_samples(self, X):
        table = self._test_table(X)
        return self._score_folds(
            table,
            lambda models, rows: np.mean([each.inplace_predict(table[rows]) for each in models], axis=0),
        )


def main(folder, qcd, *signals):
    validation, background = jl.Validation.open(folder), read_events(qcd, features=FEATURES).to_pandas()
    region = validation.settings["signal_region"]
    for path in map(Path, signals):
        signal = read_events(path, features=FEATURES).to_pandas().sample(frac=1, random_state=0)
        strength = validation.sigma_min.loc[path.stem, "hunt"]
        signal = signal[signal["mjj"].between(*region).cumsum() <= strength * validation.in_window**0.5]
        found = jl.hunt(pd.concat([background, signal]), region, method=Published(), features=FEATURES)
        value = "refused" if found.is_refused else f"{found.global_significance:.1f} sigma"
        print(
            f"{path.stem:>14}, {len(FEATURES)} features, at S/sqrt(B) = {strength:.2f}: {value}", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
