"""What every method of a signal region promises."""

import numpy as np
import pandas as pd
import pytest
from resonances import WINDOW, held_out, toy
from sklearn.base import clone

from jetlens import BoostedDensity, JetlensError, JetlensWarning, detectors, roc

NETWORK = {
    "epochs": 6,
    "batch_size": 128,
    "best_epochs": 2,
    "validation_fraction": 0.2,
    "learning_rate": 0.01,
}
FLOW = NETWORK | {"blocks": 2, "width": 16, "batch_size": 256}
DENSITY = BoostedDensity(n_marginal_trees=40, n_copula_trees=150)
COMMON = {"signal_region": WINDOW, "n_folds": 2, "random_state": 0}
METHODS = {
    "cwola": detectors.CWoLa(**COMMON),
    "cwola-paper": detectors.CWoLa(recipe="paper", params={"n_estimators": 30, "alpha": 5}, **COMMON),
    "tree-anode": detectors.TreeANODE(density=DENSITY, **COMMON),
    "neural-cwola": detectors.NeuralCWoLa(hidden=(16,), **NETWORK, **COMMON),
    "anode": detectors.ANODE(**FLOW, **COMMON),
    "anode-fine-tuned": detectors.ANODE(**FLOW, fine_tune=0.7, anneal=True, **COMMON),
    "cathode": detectors.CATHODE(
        classifier_hidden=(16,), classifier_epochs=6, oversampling=2, **FLOW, **COMMON
    ),
}
X, M, _ = toy(6000, 600)
NAMES = ["a", "b", "c"]


@pytest.fixture(params=METHODS)
def method(request):
    return clone(METHODS[request.param])


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    return clone(METHODS[request.param]).fit(pd.DataFrame(X, columns=NAMES), M)


def test_the_signal_scores_high(fitted):
    test, masses, is_signal = held_out()
    assert roc(fitted.score_samples(test, masses), is_signal).auc > 0.9


def test_columns_are_matched_by_name_and_rows_by_value(fitted):
    scores = fitted.score_samples(X, M)
    reordered = pd.DataFrame(X.astype(np.float32), columns=NAMES).iloc[::-1, ::-1]
    assert fitted.score_samples(reordered, M[::-1])[::-1] == pytest.approx(scores, abs=1e-3)
    with pytest.raises(JetlensError, match=r"lacks the features \['c'\]"):
        fitted.score_samples(reordered[["a", "b"]], M)
    with pytest.raises(JetlensError, match="has 2 features, but the fit had 3"):
        fitted.score_samples(X[:, :2], M)


def test_points_outside_the_training_range_get_finite_scores(fitted):
    far = np.array([[1e9, 0, 0], [1e300, 0, 0], [-1e9, -1e9, -1e9], [0, 0, 0]])
    scores = fitted.score_samples(far, [3.5, 3.5, 3.3, 9.0])
    assert np.isfinite(scores).all()
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert fitted.score_samples(np.empty((0, 3)), []).shape == (0,)


def test_test_masses_in_other_units_are_refused_or_unused(fitted):
    if isinstance(fitted, detectors.TreeANODE | detectors.ANODE):
        with pytest.raises(JetlensError, match="same units"):
            fitted.score_samples(X[:50], 1000 * M[:50])
    else:
        assert np.array_equal(fitted.score_samples(X[:50], 1000 * M[:50]), fitted.score_samples(X[:50]))


def test_a_training_row_is_scored_by_a_model_that_never_saw_it(method):
    """Moving the masses of one fold changes the other fold's scores, and none of its own."""
    few, masses = X[::4], M[::4].copy()
    before = method.fit(few, masses).score_samples(few)
    own = method.folds_ == 0
    masses[own] = np.random.default_rng(0).permutation(masses[own])
    after = clone(method).fit(few, masses).score_samples(few)
    assert np.array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own])


@pytest.mark.parametrize(
    ("features", "masses", "message"),
    [
        (X[M > 3.3], M[M > 3.3], "lower sideband, below 3.3, is empty"),
        (X[M < 3.7], M[M < 3.7], "upper sideband, above 3.7, is empty"),
        (X, 1000 * M, r"region in TeV and the mass in GeV.*try \(3300, 3700\)"),
        (X, M + 5, "holds 0 events"),
        (X * [1, 0, 1], M, "Feature 1 is constant"),
        (X * [1, 1, np.inf], M, "Feature 2 of X is not finite"),
        (X, np.where(M > 3.8, np.nan, M), "m is not finite"),
        (np.ma.masked_greater(X, 2), M, "Feature 0 of X is not finite"),
        (pd.DataFrame({"a": X[:, 0], "mjj": 1000 * M}), M, "'mjj' is the resonant mass itself"),
        (pd.DataFrame(X, columns=["a", "a", "b"]), M, "two features named 'a'"),
        (X, M[1:], "one mass for each"),
        (pd.DataFrame({"a": X[:, 0], "b": "text"}), M, "'b' of X is not numeric"),
    ],
)
def test_bad_input_is_named(method, features, masses, message):
    with pytest.raises(JetlensError, match=message):
        method.fit(features, masses)


def test_bad_settings_are_named(method):
    with pytest.raises(JetlensError, match="not fitted"):
        method.score_samples(X, M)
    with pytest.raises(JetlensError, match="low < high"):
        method.set_params(signal_region=(3.7, 3.3)).fit(X, M)


def test_a_failed_fit_leaves_it_unfitted(method):
    with pytest.raises(JetlensError):
        method.fit(X, 1000 * M)
    with pytest.raises(JetlensError, match="not fitted"):
        method.score_samples(X, M)


def test_scores_that_are_not_out_of_fold_come_with_a_warning():
    model = detectors.CWoLa(WINDOW, n_folds=1).fit(X, M)
    with pytest.warns(JetlensWarning, match="not out of fold"):
        model.score_samples(X)
