import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC, OneClassSVM
from synthetic import synthetic_jets

import jetlens as jl

# Made-up jets need not resemble those that the shipped embedders learned from.
pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

N = 400


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    signal = np.arange(N) >= 320
    values = {name: random.normal(4 * signal, 1) for name in ("a", "b")}
    return pd.DataFrame(values | {"x": 0.0, "y": 0.0, "is_signal": signal, "event": np.arange(N) // 2})


@pytest.fixture
def atlas(table, tmp_path):
    return jl.build(table, tmp_path / "a", {"m": ("x", "y")})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    signal = np.arange(N) >= 320
    jets = synthetic_jets(N, prongs=1 + 2 * signal).assign(is_signal=signal, label=signal)
    return jl.build(jets, tmp_path_factory.mktemp("scoring") / "a", detectors=["autoencoder", "rarity"])


@pytest.mark.parametrize(
    "estimator",
    [
        IsolationForest(n_estimators=20, random_state=0),
        LocalOutlierFactor(novelty=True),
        make_pipeline(StandardScaler(), OneClassSVM()),
        KernelDensity(),
        GaussianMixture(),
        KMeans(2, n_init=1, random_state=0),
        LogisticRegression(),
        LinearSVC(),
        LinearRegression(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_kind_of_estimator_scores_anomalies_higher(atlas, estimator):
    name = atlas.score(estimator, train=True, folds=2)
    assert roc_auc_score(atlas.labels, atlas.column(f"score_{name}")) > 0.98


def test_a_fitted_estimator_gets_its_own_columns_in_its_own_order(atlas, table):
    model = LogisticRegression().fit(table[["b", "a"]], table["b"] > 1)
    atlas.score(model, "mine")
    np.testing.assert_allclose(atlas.column("score_mine"), model.predict_proba(table[["b", "a"]])[:, 1])


def test_features_may_be_a_dataframes_columns(atlas, table):
    atlas.score(lambda given: given.iloc[:, 0], "first", features=table[["b", "a"]].columns)
    assert np.array_equal(atlas.column("score_first"), table["b"])


class Witness(BaseEstimator):
    """Scores each jet by whether it was trained on the jet's event, on signal, and on how many jets."""

    def fit(self, features):
        self.seen_ = features["event"].to_numpy()
        return self

    def decision_function(self, features):
        return (
            1000 * np.isin(features[:, 0], self.seen_) + 10_000 * (self.seen_ >= 160).any() + len(self.seen_)
        )


def test_no_jet_is_scored_by_a_model_that_saw_its_event_or_any_signal(atlas):
    atlas.score(Witness(), features=["event"], train=True, folds=4)
    sizes = atlas.column("score_witness")
    assert sizes.min() > 200 and sizes.max() < 280
    atlas.score(Witness(), "capped", features=["event"], train=True, max_train=50)
    assert set(atlas.column("score_capped")) == {50}


def test_unlabelled_data_is_its_own_background(table, tmp_path, run_cli):
    atlas = jl.build(table[:330].drop(columns="is_signal"), tmp_path / "a", {"m": ("x", "y")})
    assert run_cli("score", atlas.path, "--detector", "isolation_forest", "--train", "--folds", 2)[0] == 0
    scores = jl.Atlas.open(atlas.path).column("score_isolation_forest_trained")
    assert roc_auc_score(table["is_signal"][:330], scores) > 0.98


def test_features_that_an_estimator_cannot_take_score_nan(atlas):
    atlas.add_columns({"ratio": np.where(np.arange(N) < 3, np.nan, 1.0)})
    with pytest.warns(jl.JetlensWarning, match="3 of 400 scores"):
        atlas.score(KernelDensity(), train=True, folds=2)
    assert np.isnan(atlas.column("score_kerneldensity")[:3]).all()


@pytest.mark.parametrize(
    ("detector", "options", "message"),
    [
        (KernelDensity(), {}, "not fitted"),
        (KernelDensity().fit(np.eye(2)), {}, "features="),
        (KernelDensity, {}, "is a class"),
        (LocalOutlierFactor(), {"train": True}, "novelty=True"),
        (KernelDensity(), {"train": True, "folds": 201}, "201 folds of 200 events"),
        (KernelDensity(), {"train": True, "features": ["is_signal"]}, "no feature 'is_signal'"),
        (lambda table: table, {}, "one number for each"),
        (len, {"train": True}, "cannot be trained"),
        ("autoencoder", {}, "no constituents"),
        ("autoencoderr", {}, "autoencoder, "),
    ],
)
def test_detectors_that_cannot_work_are_refused(atlas, detector, options, message):
    with pytest.raises(jl.JetlensError, match=message):
        atlas.score(detector, "mine", **options)


def test_functions_take_columns_or_jets(built, tmp_path):
    atlas = built.copy(tmp_path / "a")
    atlas.score(lambda table: table["tau21"], "prongs", lower_is_anomalous=True)
    atlas.score(lambda jets: jets.counts, "count", features="jets")
    assert np.array_equal(atlas.column("score_prongs"), -atlas.column("tau21"))
    assert np.array_equal(atlas.column("score_count"), atlas.column("n_constituents"))


def test_a_files_extra_columns_are_not_features_unless_named(built, tmp_path):
    atlas = built.copy(tmp_path / "a")
    atlas.score(KernelDensity(), "kde", train=True, folds=2)
    features = atlas.manifest["detectors"]["kde"]["features"]
    assert "tau21" in features and "label" not in features and "label" in atlas.observables


def test_scoring_later_agrees_with_scoring_in_the_build(built, tmp_path, run_cli):
    assert (
        run_cli("score", built.path, "--detector", "autoencoder", "--name", "again", "-o", tmp_path / "a")[0]
        == 0
    )
    again = jl.Atlas.open(tmp_path / "a").column("score_again")
    np.testing.assert_allclose(again, built.column("score_autoencoder"), rtol=1e-3, atol=1e-5)


def test_a_jetlens_detector_trains_on_the_atlas(built, tmp_path, run_cli):
    assert (
        run_cli("score", built.path, "--detector", "rarity", "--train", "--folds", 2, "-o", tmp_path / "a")[0]
        == 0
    )
    atlas = jl.Atlas.open(tmp_path / "a")
    assert roc_auc_score(atlas.labels, atlas.column("score_rarity_trained")) > 0.95
    assert "trained on background in 2 folds" in run_cli("info", atlas.path)[1]
