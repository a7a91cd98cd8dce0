import ast
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from synthetic import synthetic_jets

import jetlens as jl
import jetlens_pretrained
from jetlens.detectors import jet
from jetlens.detectors.jet import registry
from jetlens.detectors.jet.trees import SUBSTRUCTURE

IS_SIGNAL = np.arange(500) % 2 == 1
TRAIN, TEST = (synthetic_jets(500, seed, prongs=np.where(IS_SIGNAL, 3, 1)) for seed in (0, 1))


@pytest.mark.parametrize("name", registry.CLASSES)
def test_contract(name, tmp_path):
    detector = registry.untrained(name)
    assert detector.fit(TRAIN, IS_SIGNAL) is detector
    scores = detector.score_samples(TEST)
    assert roc_auc_score(IS_SIGNAL, scores) > 0.9
    np.testing.assert_array_equal(detector.score_samples(TEST[10:13]), scores[10:13])
    assert detector.score_samples(TEST[:0]).shape == (0,)
    assert np.isfinite(detector.score_samples(jl.Jets.from_padded([[[500, 0, 0]]]))).all()

    detector.save(tmp_path)
    np.testing.assert_array_equal(jl.detectors.load(tmp_path).score_samples(TEST), scores)

    if detector.supervised:
        with pytest.raises(jl.JetlensError, match="no signal"):
            clone(detector).fit(TRAIN)
    else:  # the signal has left no trace
        np.testing.assert_array_equal(clone(detector).fit(TRAIN[~IS_SIGNAL]).score_samples(TEST), scores)


def test_the_isolation_forest_equals_scikit_learns():
    train, test = (np.nan_to_num(jl.observables(j)[list(SUBSTRUCTURE)].to_numpy("f4")) for j in (TRAIN, TEST))
    expected = -ensemble.IsolationForest(n_estimators=150, random_state=0).fit(train).score_samples(test)
    np.testing.assert_allclose(jl.detectors.IsolationForest().fit(TRAIN).score_samples(TEST), expected, 1e-12)


def test_neighbour_detectors_equal_brute_force():
    model = jl.Embedder.load("euclidean")
    on_map = model.geometry.distance(model.embed(TEST[:30])[:, None], model.embed(TRAIN[:40]))
    exact = jl.emd_matrix(model.preprocess(jl.Jets.concatenate([TEST[:30], TRAIN[:40]])))[:30, 30:]
    for detector, distances in (
        (jl.detectors.Rarity(k=4), on_map),
        (jl.detectors.NeighbourEMD(k=4, candidates=40), exact),
    ):
        expected = np.sort(distances, axis=1)[:, :4].mean(axis=1)
        np.testing.assert_allclose(detector.fit(TRAIN[:40]).score_samples(TEST[:30]), expected, atol=5e-4)


def test_misuse_names_its_cause():
    with pytest.raises(jl.JetlensError, match="not trained"):
        jl.detectors.Autoencoder().score_samples(TEST)
    with pytest.raises(jl.JetlensError, match="each of the 500"):
        jl.detectors.MLP().fit(TRAIN, [True])
    with pytest.raises(jl.JetlensError, match="kind embedder"):
        jl.detectors.load(jetlens_pretrained.EMBEDDERS / "euclidean")
    forest = jl.detectors.IsolationForest(n_estimators=2).fit(TRAIN)
    forest.arrays_["children"][0, 0] = 10**6
    with pytest.raises(jl.JetlensError, match="damaged"):
        forest.score_samples(TEST)


class MassOffset(jl.detectors.JetDetector):
    def __init__(self, power=1):
        self.power = power

    def _learn(self, features, is_signal):
        return {"mean": features.table(["mass"]).mean(), "mixing": np.array([[1.0, 0], [2, 0]]).T}

    def _score(self, features):
        mass = features.observables["mass"].sort_values()
        return (mass - self.arrays_["mean"]).abs() ** self.power * self.arrays_["mixing"][0, 1]


class Autoencoder(MassOffset):
    """A user's class may have the name of a shipped one."""


@pytest.mark.parametrize("own", [MassOffset, Autoencoder])
def test_a_users_detector_loads_as_its_own_class(own, tmp_path):
    own(np.int64(2)).fit(TRAIN).save(tmp_path)
    expected = 2 * (jl.observables(TEST)["mass"] - jl.observables(TRAIN)["mass"].mean()) ** 2
    for loaded in (own.load(tmp_path), jl.detectors.load(tmp_path)):
        assert type(loaded) is own
        np.testing.assert_allclose(loaded.score_samples(TEST), expected, atol=0.01)
    card = tmp_path / "model.json"
    card.write_text(card.read_text().replace(f'"{own.__name__}"', '"Elsewhere"'))
    with pytest.raises(jl.JetlensError, match=r"Import that class in Python, and call Elsewhere\.load"):
        jl.detectors.load(tmp_path)


def test_what_saving_would_lose_is_refused(tmp_path):
    with pytest.raises(jl.JetlensError, match="MassOffset cannot be saved, as its settings"):
        MassOffset(np.log).fit(TRAIN).save(tmp_path / "saved")
    detector = MassOffset().fit(TRAIN)
    detector.scaler_ = object()
    with pytest.raises(jl.JetlensError, match="scaler_ would be lost"):
        detector.save(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def test_the_documented_file_and_line_add_a_detector(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "development.md").read_text(encoding="utf-8")
    code, line = re.findall(r"```\w+\n(.*?)```", page.split("## Adding a per-jet detector")[1], re.DOTALL)[:2]
    (tmp_path / "width.py").write_text(code)
    monkeypatch.setattr(jet, "__path__", [*jet.__path__, str(tmp_path)])
    monkeypatch.setattr(registry, "CLASSES", registry.CLASSES | ast.literal_eval(f"{{{line}}}"))
    test_contract("width", tmp_path / "saved")
    with pytest.raises(jl.JetlensError, match="Pass --train"):
        jl.detectors.load("width")
