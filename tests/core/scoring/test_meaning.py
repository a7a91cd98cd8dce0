"""A score keeps its sign, its gaps and its jet, and training follows the events and their weights."""

import warnings

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from synthetic import synthetic_jets

import jetlens as jl

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

N = 400
SIGNAL = np.arange(N) >= 320


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    values = {name: random.normal(3 * SIGNAL, 1) for name in ("a", "b")}
    return pd.DataFrame(values | {"u": 0.0, "v": 0.0, "is_signal": SIGNAL, "event": np.arange(N)})


@pytest.fixture
def build(tmp_path):
    return lambda table: jl.build(table, tmp_path / "a", {"m": ("u", "v")})


class Subclassed(jl.detectors.Supervised):
    pass


class Wrapper(BaseEstimator):
    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y=None):
        self.inner.fit(X, y)
        self.fitted_ = True
        return self

    def score_samples(self, X):
        return self.inner.score_samples(X)


def search(model):
    return GridSearchCV(model, {}, scoring=lambda *_: 0, cv=2)


WRAPPINGS = {
    "bare": lambda model: model,
    "pipeline": lambda model: make_pipeline(StandardScaler(), model),
    "passthrough": lambda model: Pipeline([("skip", "passthrough"), ("model", model)]),
    "search": search,
    "nested": lambda model: make_pipeline(StandardScaler(), search(make_pipeline(Wrapper(model)))),
    "chosen": lambda model: search(Pipeline([("m", KMeans())])).set_params(param_grid={"m": [model]}),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("ours", [True, False])
def test_the_sign_survives_any_wrapper(wrapping, ours, table, build):
    training = table.sample(frac=1, random_state=0) if ours else table[~SIGNAL]
    core = Subclassed(params={"n_estimators": 5}, n_folds=2, random_state=0) if ours else KernelDensity()
    model = WRAPPINGS[wrapping](core).fit(training[["b", "a"]], training["is_signal"] if ours else None)
    atlas = build(table)
    for name, given in (("plain", model), ("frozen", FrozenEstimator(model))):
        atlas.score(given, name)
        assert roc_auc_score(SIGNAL, atlas.column(f"score_{name}")) > 0.9


class OnlyDecides(OutlierMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def decision_function(self, X):
        return -np.abs(X).sum(axis=1)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), jl.detectors.Supervised(params={"n_estimators": 5}, n_folds=2)),
        make_pipeline(StandardScaler(), OnlyDecides()),
        make_pipeline(StandardScaler(), jl.BoostedDensity(random_state=0)),
    ],
)
def test_wrapped_estimators_train_out_of_fold(model, table, build):
    atlas = build(table)
    atlas.score(model, "mine", train=True, folds=2)
    assert roc_auc_score(SIGNAL, np.minimum(atlas.column("score_mine"), 1e9)) > 0.85


def test_a_detector_that_needs_the_mass_says_so(table, build):
    with pytest.raises(jl.JetlensError, match="CWoLa learns from a resonant mass"):
        build(table).score(make_pipeline(jl.detectors.CWoLa()), train=True)


@pytest.mark.parametrize("classifier", [LogisticRegression, LinearSVC])
def test_class_names_choose_the_signal_and_not_the_alphabet(classifier, table, build):
    atlas = build(table)
    atlas.score(classifier().fit(table[["a"]], np.where(SIGNAL, "Signal", "background")), "mine")
    assert roc_auc_score(SIGNAL, atlas.column("score_mine")) > 0.9
    with pytest.raises(jl.JetlensError, match="either could be the signal"):
        atlas.score(classifier().fit(table[["a"]], np.where(SIGNAL, "higgs", "qcd")), "other")


def sorts_in_place(table):
    with warnings.catch_warnings(action="ignore"):
        table.sort_values("a", inplace=True)
    return table["a"]


@pytest.mark.parametrize(
    "function",
    [
        lambda table: table["a"].sort_values(),
        lambda table: table.sample(frac=1, random_state=0)[["a"]],
        lambda table: pd.Series(table["a"].to_numpy()),
        sorts_in_place,
    ],
)
def test_a_result_follows_its_index_in_every_piece(function, table, build, monkeypatch):
    atlas = build(table)
    monkeypatch.setattr(atlas, "slices", lambda: [slice(0, 150), slice(150, N)])
    atlas.score(function, "mine")
    assert_array_equal(atlas.column("score_mine"), table["a"])


def test_a_result_with_another_index_is_refused(table, build):
    with pytest.raises(jl.JetlensError, match="pandas index"):
        build(table).score(lambda given: given.set_index("b")["a"], "mine")


@pytest.mark.parametrize(
    "hide",
    [
        lambda values: np.ma.masked_greater(values.to_numpy(), 3),
        lambda values: ak.mask(values.to_numpy(), values.to_numpy() <= 3),
        lambda values: values.astype("Float64").mask(values > 3),
        lambda values: [None if each > 3 else each for each in values],
    ],
)
def test_a_gap_in_a_result_is_nan(hide, table, build):
    atlas = build(table)
    with pytest.warns(jl.JetlensWarning, match="are NaN"):
        atlas.score(lambda given: hide(given["a"]), "mine")
    assert_allclose(atlas.column("score_mine"), table["a"].where(table["a"] <= 3))


def test_truth_is_no_default_feature_whatever_it_is_called(table, build):
    extras = {"label": SIGNAL * 1, "genjet_pt": table["a"], "proc": 7 * SIGNAL + np.arange(N) % 3}
    atlas = build(table.assign(**extras, k=table["a"].round(), nr=np.arange(N)))
    with pytest.warns(jl.JetlensWarning, match="Left out .*: proc, nr"):
        atlas.score("xgboost", "mine", train=True, folds=2)
    assert atlas.manifest["detectors"]["mine"]["features"] == ["a", "b", "k"]


class Witness(BaseEstimator):
    """Scores 1 for a jet whose value it has been trained on."""

    def fit(self, features):
        self.seen_ = features.to_numpy()
        return self

    def decision_function(self, features):
        return np.isin(features[:, 0], self.seen_)


@pytest.mark.parametrize("key", ["run", "text"])
def test_folds_go_by_the_whole_event_key(key, table, build):
    pair = np.random.default_rng(0).permutation(N) // 2
    ids = {"run": pair // 2, "event": pair % 2} if key == "run" else {"event": [f"e{each}" for each in pair]}
    atlas = build(table.assign(**ids, a=pair))
    atlas.score(Witness(), features=["a"], train=True)
    assert not atlas.column("score_witness").any()


@pytest.mark.parametrize(
    "model",
    [KernelDensity(), IsolationForest(n_estimators=20, random_state=0), make_pipeline(KernelDensity())],
)
def test_jets_of_little_weight_are_rare_to_a_trained_detector(model, table, build):
    light = np.arange(N) % 3 > 0
    atlas = build(table.assign(a=table["b"] + 9 * light, is_signal=False, weight=np.where(light, 1e-3, 5.0)))
    aucs = []
    for weighted in (True, False):
        atlas.score(model, "mine", features=["a"], train=True, folds=2, weighted=weighted, overwrite=True)
        aucs.append(roc_auc_score(light, atlas.column("score_mine")))
    assert aucs[0] > 0.9 and aucs[1] < 0.5


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_classifier_learns_the_weighted_likelihood_ratio(wrap, build):
    # Both classes are N(0, 1), and the weights turn the signal into N(1, 1), so the log odds are a - 1/2.
    a, signal = np.random.default_rng(0).normal(size=8000), np.arange(8000) % 2 == 1
    weight = np.where(signal, 1e-6 * np.exp(a), 40.0)
    atlas = build(pd.DataFrame({"a": a, "u": 0.0, "v": 0.0, "is_signal": signal, "weight": weight}))
    atlas.score(wrap(LogisticRegression()), "mine", train=True, folds=2)
    odds = atlas.column("score_mine") / (1 - atlas.column("score_mine"))
    assert_allclose(np.polyfit(a, np.log(odds), 1), [1, -0.5], atol=0.1)


def test_negative_weights_are_named(table, build):
    atlas = build(table.assign(weight=np.where(np.arange(N) < 20, -1.0, 1.0)))
    with pytest.warns(jl.JetlensWarning, match="20 of 320 training jets have a negative weight"):
        atlas.score(Witness(), features=["a"], train=True)


@pytest.fixture(scope="module")
def compact(tmp_path_factory):
    jets = synthetic_jets(N, prongs=1 + 2 * SIGNAL).assign(weight=np.where(SIGNAL, 1e-4, 1))
    return jl.build(jets, tmp_path_factory.mktemp("compact") / "a", ["euclidean"], ["xgboost"], compact=16)


def test_jetlens_own_detectors_follow_the_weights(compact):
    compact.score(jl.detectors.Rarity(), "weighted", train=True, folds=2)
    compact.score(jl.detectors.Rarity(), "unweighted", train=True, folds=2, weighted=False)
    weighted, unweighted = (compact.column(f"score_{name}")[SIGNAL] for name in ("weighted", "unweighted"))
    assert weighted.mean() > 2 * unweighted.mean()


class Multiplicity(jl.detectors.MassCut):
    def _score(self, features):
        return features.jets.counts


def test_truncation_warns_only_where_it_changes_the_answer(compact):
    compact.score("xgboost", "again")
    # The build scored whole jets. Only where rounding crosses a tree's cut may a score differ.
    assert np.isclose(compact.column("score_again"), compact.column("score_xgboost"), atol=1e-4).mean() > 0.9
    compact.score("autoencoder")
    compact.score(lambda jets: jets.to_padded(16)[..., 0].sum(axis=1), "leading", features="jets")
    shipped = jl.detectors.load("xgboost")
    for detector, features in (
        (Multiplicity(), None),
        (make_pipeline(shipped), None),
        (shipped.score_samples, "jets"),
    ):
        with pytest.warns(jl.JetlensWarning, match="only the 16 hardest constituents"):
            compact.score(detector, "changed", features=features, overwrite=True)
