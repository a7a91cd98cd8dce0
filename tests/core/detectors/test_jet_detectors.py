import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from synthetic import synthetic_jets

import jetlens as jl
import jetlens_pretrained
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
