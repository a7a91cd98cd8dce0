import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score, roc_curve

import jetlens as jl


def two_detectors(rng, n=3000):
    """They share most of their noise, and shift the signal by 1.2 and by 1."""
    signal, shared = np.arange(n) % 3 == 0, rng.normal(size=n)
    return [0.95 * shared + 0.0975**0.5 * rng.normal(size=n) + shift * signal for shift in (1.2, 1)], signal


def test_the_values_are_those_of_the_other_functions():
    rng = np.random.default_rng(0)
    (first, second), signal = two_detectors(rng)
    weights, kinds = rng.uniform(0, 2, len(signal)), rng.integers(5, size=len(signal))
    table = jl.compare(first, second, signal, weights, kinds=kinds, background_efficiency=0.2)
    for name, scores in (("first", first), ("second", second)):
        curve = jl.roc(scores, signal, weights)
        fpr, tpr = curve.at(curve.working_point(background_efficiency=0.2))
        wide = jl.breadth(kinds, scores, signal, weights, 0.2).value
        auc = roc_auc_score(signal, scores, sample_weight=weights)
        assert table[name].tolist() == pytest.approx([auc, tpr, tpr / fpr**0.5, curve.max_sic(), wide])
    assert table.loc["auc", "p_value"] < 1e-4


def test_the_error_of_the_auc_is_delongs_with_ties_and_gaps():
    rng = np.random.default_rng(1)
    both, signal = two_detectors(rng, 600)
    both = [np.where(rng.random(600) < 0.1, np.nan, scores.round()) for scores in both]
    filled = [np.nan_to_num(scores, nan=-99) for scores in both]
    first, second = (np.sign(scores[signal, None] - scores[~signal]) / 2 for scores in filled)
    gap = first - second
    error = np.sqrt(gap.mean(axis=1).var() / signal.sum() + gap.mean(axis=0).var() / (~signal).sum())
    assert jl.compare(*both, signal).loc["auc", ["difference", "error"]].tolist() == pytest.approx(
        [gap.mean(), error]
    )


def test_the_errors_match_the_scatter_of_repeated_experiments():
    rng, tables = np.random.default_rng(2), []
    for _ in range(150):
        both, signal = two_detectors(rng)
        tables.append(jl.compare(*both, signal, rng.uniform(0.2, 2, 3000), kinds=np.arange(3000) % 7))
    scatter = np.std([table["difference"] for table in tables], axis=0)
    ratios = sum(table["error"] for table in tables) / len(tables) / scatter
    np.testing.assert_allclose(ratios.drop("max_sic"), 1, atol=0.15)
    assert 1 <= ratios["max_sic"] < 1.4  # picking a maximum steadies it, so its error is on the safe side


def test_a_detector_does_not_differ_from_a_rescaled_copy():
    (scores, _), signal = two_detectors(np.random.default_rng(3))
    table = jl.compare(scores, np.exp(scores), signal, kinds=np.arange(3000) % 2)
    assert (table[["difference", "error"]] == 0).all(axis=None)
    assert (table["p_value"] == 1).all()


def test_copies_of_an_event_add_no_precision():
    both, signal = two_detectors(np.random.default_rng(4))
    copied = jl.compare(*np.tile(both, 2), np.tile(signal, 2), events=np.tile(np.arange(3000), 2))
    np.testing.assert_allclose(copied["error"][:3], jl.compare(*both, signal)["error"][:3])


def test_the_band_holds_the_true_curve_68_percent_of_the_time():
    rng, covered = np.random.default_rng(5), []
    for _ in range(200):
        (_, scores), signal = two_detectors(rng)
        band = jl.roc_band(scores, signal, fpr=[0.01, 0.1, 0.5])
        truth = ndtr(1 + ndtri(band["fpr"]))
        covered.append((band["low"] <= truth) & (truth <= band["high"]))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.68, atol=0.09)


def tied_scores(rng, levels, n=3000):
    """Scores that are whole numbers from 0 to `levels` - 1."""
    (scores, other), signal = two_detectors(rng, n)
    return [np.digitize(each, np.linspace(0.5, 2, levels - 1)) for each in (scores, other)], signal


@pytest.mark.parametrize("levels", [2, 5, 1000])
def test_the_band_of_tied_scores_is_as_wide_as_a_bootstrap(levels):
    rng = np.random.default_rng(7)
    (scores, _), signal = tied_scores(rng, levels)
    band = jl.roc_band(scores, signal).query("0.05 < fpr < 0.35")
    heights = []
    for rows in rng.integers(len(scores), size=(400, len(scores))):
        heights.append(np.interp(band["fpr"], *roc_curve(signal[rows], scores[rows])[:2]))
    assert len(band)
    np.testing.assert_allclose((band["high"] - band["low"]) / 2, np.std(heights, axis=0), rtol=0.2)


def test_the_errors_at_a_cut_among_ties_are_those_of_a_bootstrap():
    rng = np.random.default_rng(8)
    (scores, _), signal = tied_scores(rng, 2)
    table = jl.compare(scores, np.ones(len(scores)), signal)
    rows = rng.integers(len(scores), size=(1000, len(scores)))
    tpr, fpr = (np.average(scores[rows], axis=1, weights=among[rows]) for among in (signal, ~signal))
    error = (tpr * 0.1 / fpr).std()
    np.testing.assert_allclose(
        table.loc[["signal_efficiency", "sic"], "error"], [error, error / 0.1**0.5], 0.1
    )


def test_a_constant_score_wins_nothing():
    (scores, _), signal = two_detectors(np.random.default_rng(9))
    table = jl.compare(np.zeros(3000), scores, signal, kinds=np.arange(3000) % 2)
    assert table["first"].tolist() == pytest.approx([0.5, 0.1, 0.1**0.5, 1, 0.1])
    assert (table["high"] < 0).all()


def test_nothing_is_quoted_where_too_few_jets_pass():
    both, signal = two_detectors(np.random.default_rng(9))
    table = jl.compare(*both, signal, kinds=np.arange(3000) % 2, background_efficiency=0.001)
    band = jl.roc_band(both[0], signal, fpr=[0.001, 0.1])
    assert table.dropna(how="all").index.tolist() == ["auc", "max_sic"]
    assert band["tpr"].isna().tolist() == [True, False]
    assert all(each.attrs["reason"].endswith("keeps 0.5%.") for each in (table, band))


@pytest.mark.parametrize(("n_background", "heavy"), [(2, 1), (9, 1), (200, 1000), (10, 1)])
def test_an_auc_from_under_ten_effective_jets_has_no_interval(n_background, heavy):
    rng, signal = np.random.default_rng(0), np.arange(100 + n_background) >= n_background
    weights = np.where(np.arange(len(signal)) < 2, heavy, 1)
    auc = jl.compare(*rng.normal(size=(2, len(signal))), signal, weights).loc["auc"]
    assert np.isfinite(auc["difference"])
    assert auc[["error", "low", "high", "p_value"]].isna().tolist() == [n_background != 10] * 4


def test_the_default_band_lies_along_the_curve():
    (scores, _), signal = two_detectors(np.random.default_rng(6))
    band, curve = jl.roc_band(scores, signal), jl.roc(scores, signal)
    np.testing.assert_allclose(band["tpr"], np.interp(band["fpr"] - 1e-12, curve.fpr, curve.tpr), atol=1e-6)
    assert band["fpr"].iloc[[0, -1]].tolist() == pytest.approx([10 / 2000, 1])
    assert ((band["low"] <= band["tpr"]) & (band["tpr"] <= band["high"])).all()


def test_one_class_alone_is_refused():
    with pytest.raises(jl.JetlensError, match="no signal"):
        jl.compare([1, 2], [2, 1], [0, 0])
    with pytest.raises(jl.JetlensError, match="no background"):
        jl.roc_band([1, 2], [1, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_band_from_pooled_jets_is_that_from_single_ones(monkeypatch, dtype):
    rng = np.random.default_rng(0)
    signal, events = rng.random(5000) < 0.4, rng.integers(2000, size=5000)
    scores = (rng.normal(size=5000) + signal).round(1).astype(dtype)
    scores[:300] = rng.choice([np.nan, np.inf, -np.inf], 300)
    weights = rng.choice([-1, 0, 1, 2, 3.5], 5000)
    band = jl.roc_band(scores, signal, weights, events=events)
    monkeypatch.setattr("jetlens.evaluation.paired._POOLED_CUTS", 0)
    np.testing.assert_allclose(band, jl.roc_band(scores, signal, weights, events=events), rtol=1e-9)
    assert (band["high"] - band["low"]).median() > 0.01
