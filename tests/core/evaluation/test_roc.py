import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from jetlens import JetlensError, roc
from jetlens.evaluation.roc import falling_order


@pytest.fixture
def jets():
    rng = np.random.default_rng(0)
    signal = rng.random(3000) < 0.3
    return (rng.normal(size=3000) + signal).round(2), signal, rng.exponential(size=3000)


def test_agrees_with_sklearn_with_weights_and_ties(jets):
    scores, signal, weights = jets
    curve = roc(scores, signal, weights)
    expected = roc_curve(signal, scores, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose([curve.fpr, curve.tpr, curve.thresholds], expected, atol=1e-12)
    assert curve.auc == pytest.approx(roc_auc_score(signal, scores, sample_weight=weights))


SCORES = st.sampled_from([np.nan, -np.inf, -1.0, 0.0, 0.5, 2.0, np.inf])


@given(st.lists(st.tuples(SCORES, st.booleans(), st.sampled_from([-0.5, 0.0, 1.0, 3.0])), min_size=1))
def test_every_cut_matches_a_direct_sum(rows):
    scores, signal, weights = map(np.array, zip(*rows, strict=True))
    curve = roc(scores, signal, weights)
    assert curve.n_unscored == np.isnan(scores).sum()
    for cut in (-np.inf, -1, 0.2, 0.5, 3, np.inf):
        expected = [
            weights[c & (scores >= cut)].sum() / weights[c].sum() if weights[c].sum() > 0 else np.nan
            for c in (~signal, signal)
        ]
        np.testing.assert_allclose(curve.at(cut), expected)
    assert bool(curve.reason) == np.isnan(curve.auc) == np.isnan(expected).any()


def test_unscored_jets_tie_for_last_place(jets):
    scores, signal, _ = jets
    missing = np.arange(len(scores)) % 7 == 0
    curve = roc(np.where(missing, np.nan, scores), signal)
    assert curve.auc == pytest.approx(roc_auc_score(signal, np.where(missing, -99, scores)))
    assert curve.threshold(signal_efficiency=1) == scores[signal & ~missing].min()


def test_thresholds_are_the_tightest_that_reach_the_efficiency():
    curve = roc(np.arange(20), np.arange(20) >= 10, np.full(20, 0.1))
    assert [curve.threshold(signal_efficiency=e) for e in (0, 0.3, 0.31, 1)] == [np.inf, 17, 16, 10]
    assert roc(np.arange(40), np.arange(40) >= 20).threshold(background_efficiency=0.8) == 4
    assert np.isnan(roc([1, 2], [0, 0]).threshold(signal_efficiency=0.5))


def test_max_sic_ignores_cuts_that_leave_too_little_background(jets):
    scores, signal, _ = jets
    cuts = [cut for cut in np.unique(scores) if (scores[~signal] >= cut).sum() >= 25]
    expected = max((scores[signal] >= cut).mean() / (scores[~signal] >= cut).mean() ** 0.5 for cut in cuts)
    assert roc(scores, signal).max_sic() == pytest.approx(expected)
    assert np.isnan(roc([1, 2], [0, 1]).max_sic())


def test_thinning_keeps_the_ends_and_the_shape(jets):
    curve = roc(jets[0] + jets[2], jets[1])
    fpr, tpr = curve.thinned(100)
    assert len(fpr) <= 100
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(tpr, fpr) == pytest.approx(curve.auc, abs=1e-3)


def test_no_jets_give_a_reason():
    assert "no jets" in roc([], []).reason


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1]),
        ([1, 2], [1, -1]),
        ([1, 2], pd.array([True, None], "boolean")),
        ([1, 2], [1, 0], [1, np.nan]),
        ([1, 2], [1, 0], [1]),
    ],
)
def test_bad_arrays_are_refused(arguments):
    with pytest.raises(JetlensError):
        roc(*arguments)


def test_background_jets_are_counted_by_effective_weight(jets):
    scores, signal, weights = jets
    curve = roc(scores, signal, weights)
    passing = [weights[~signal & (scores >= cut)] for cut in curve.thresholds[30::50]]
    np.testing.assert_allclose(curve.background_jets[30::50], [w.sum() ** 2 / (w @ w) for w in passing], 1e-5)


def test_one_heavy_jet_takes_the_support_from_the_cuts_around_it():
    weights = np.where(np.arange(2000) == 1980, 40, 1)
    curve = roc([*range(2000), 0], [False] * 2000 + [True], [*weights, 1])
    # Beside it, n jets of weight 1 count as (n + 40)² / (n + 1600), which is 10 for n = 90.
    assert curve.tightest_efficiency == pytest.approx(130 / 2039)


def test_no_threshold_is_set_by_a_few_background_jets():
    curve = roc(np.arange(4100), np.arange(4100) >= 4000)
    assert curve.threshold(background_efficiency=0.0025) == 3990
    with pytest.raises(JetlensError, match="Too few background jets"):
        curve.threshold(background_efficiency=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_scores_are_put_in_the_order_that_numpy_finds(dtype):
    rng = np.random.default_rng(0)
    crowded, odd = 1 - 1e-15 * rng.integers(500, size=10_000), [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324]
    scores = rng.permutation(np.concatenate([rng.normal(size=20_000), crowded, -crowded, odd * 5])).astype(
        dtype
    )
    order = falling_order(scores)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(scores)))
    np.testing.assert_array_equal(scores[order], scores[np.argsort(-scores)])
