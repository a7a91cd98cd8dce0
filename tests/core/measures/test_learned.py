"""What did it learn? Detectors whose cut is known, and ones that have learnt nothing."""

import numpy as np
import pytest
from brute_force import atlas_of
from sklearn.metrics import cohen_kappa_score
from synthetic import synthetic_table

from jetlens import JetlensError
from jetlens.evaluation.imitation import Imitator, agreement, best_window
from jetlens.evaluation.pulls import Labelled
from jetlens.measures import learned as measure
from jetlens.measures.arguments import resolve_view

N = 12_000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    table = synthetic_table(N, n_observables=0, n_detectors=0)
    mass, a, b, c, hidden = rng.uniform(0, 400, N), *rng.normal(size=(4, N))
    # Heavy jets weigh far less, and a tenth of all have a negative weight.
    weight = np.exp(-mass / 100) * np.where(rng.random(N) < 0.1, -1, 1)
    return table.assign(mass=mass, a=a, b=b, c=c, truth_hidden=hidden, weight=weight).assign(
        score_window=-abs(mass - 170),
        score_tails=abs(a),
        score_peaks=-np.minimum(abs(mass - 80), abs(mass - 170)),
        score_sum=a + b,
        score_product=a * b * c,
        score_hidden=hidden,
        score_same=1.0,
    )


@pytest.fixture(scope="module")
def atlas(table, tmp_path_factory):
    return atlas_of(table, tmp_path_factory.mktemp("learned") / "a")


def test_a_mass_window_is_all_of_it_and_its_edges_follow_the_weights(atlas, table):
    found = atlas.learned("window")
    best, jets = found.iloc[0], table[~table["is_signal"]]
    assert best.name == "mass" and best["agreement"] > 0.995 and not found["is_sure"][1:].any()
    assert (best["low"] + best["high"]) / 2 == pytest.approx(170, abs=0.5)
    inside = jets["mass"].between(best["low"], best["high"])
    assert np.average(inside, weights=jets["weight"]) == pytest.approx(0.1, abs=0.002)
    (step,) = found.attrs["together"]
    assert step["signal_efficiency"] == pytest.approx(found.attrs["signal_efficiency"], abs=0.003)
    assert "reproduces 100% of what window does" in found.attrs["answer"]


def test_both_tails_and_two_peaks_are_of_one_observable(atlas):
    tails = atlas.learned("tails").iloc[0]
    assert tails["outside"] and (tails["low"], tails["high"]) == pytest.approx((-1.645, 1.645), abs=0.1)
    peaks = atlas.learned("peaks")
    assert peaks["agreement"]["mass"] < 0.75
    (step,) = peaks.attrs["together"]
    assert step["observables"] == ("mass",) and step["agreement"] > 0.95


def test_a_sum_needs_both_of_its_terms_and_no_other(atlas):
    found = atlas.learned("sum", background_efficiency=0.5)
    # Two normal variables of correlation r have the same sign with a probability of 1/2 + arcsin(r) / pi.
    assert found["agreement"][["a", "b"]].tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    last = found.attrs["together"][-1]
    assert set(last["observables"]) == {"a", "b"} and last["agreement"] > 0.88
    assert last["background_efficiency"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("detector", ["hidden", "same"])
def test_a_score_that_no_observable_knows_gives_nothing(atlas, detector):
    found = atlas.learned(detector)
    assert "truth_hidden" not in found.index and not found["is_sure"].any()
    assert found.attrs["together"] == [] and not found.attrs["all"]["is_sure"]
    assert "%" not in found.attrs["answer"]


def test_a_thinned_sample_gives_the_same_answer(atlas, monkeypatch):
    whole = atlas.learned("sum", observables=["a"], background_efficiency=0.3).iloc[0]
    monkeypatch.setattr(measure, "_MOST_JETS", {"passing": 1500, "failing": 1500, "signal": 1500})
    resolved = resolve_view(atlas.store, background_efficiency=0.3)
    part = measure.learned(resolved, "sum", ["a"], together=False).iloc[0]
    assert part["agreement_error"] > whole["agreement_error"]
    assert part["agreement"] == pytest.approx(whole["agreement"], abs=part["agreement_error"])
    assert part["background_efficiency"] == pytest.approx(0.3, abs=0.04)


def test_too_few_jets_and_wrong_names_are_refused(atlas):
    assert "Loosen" in atlas.learned("sum", background_efficiency=0.01).attrs["answer"]
    assert "Tighten" in atlas.learned("sum", background_efficiency=1.0).attrs["answer"]
    with pytest.raises(JetlensError, match="nope"):
        atlas.learned("sum", observables=["nope"])


def test_agreement_is_cohens_kappa_and_its_pulls_are_the_jackknife():
    rng = np.random.default_rng(0)
    first, weights = rng.random(2000) < 0.2, rng.uniform(0.1, 3, 2000)
    second = np.where(rng.random(2000) < 0.5, first, rng.random(2000) < 0.4)
    kappa, pulls = agreement(1.0 * first, 1.0 * second, weights / weights.sum())
    assert kappa == pytest.approx(cohen_kappa_score(first, second, sample_weight=weights))
    for row in range(5):
        others = np.arange(2000) != row
        without = cohen_kappa_score(first[others], second[others], sample_weight=weights[others])
        assert pulls[row] == pytest.approx(kappa - without, rel=0.02)


def test_small_random_samples_are_not_explained():
    rng, values, sure = np.random.default_rng(0), [], 0
    for _ in range(200):
        jets = Labelled(np.zeros(600, bool), rng.lognormal(0, 0.7, 600), np.arange(600))
        imitator = Imitator({"x": rng.normal(size=600)}, 1.0 * (rng.random(600) < 0.15), jets)
        found = imitator.window("x")
        values.append(found.agreement)
        sure += imitator.improves(found)
    assert abs(np.mean(values)) < 0.015 and sure <= 2


def test_a_window_leaves_out_missing_values_and_keeps_ties_together():
    values = np.array([-np.inf, 1, 1, 2, 2, 3, np.inf, np.nan])
    for passing in ([0, 0, 0, 1, 1, 0, 0, 0], [1, 0, 0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1, 1, 0]):
        assert best_window(values, np.array(passing), np.ones(8)).passing(values).tolist() == passing
    assert not best_window(np.full(3, np.nan), np.ones(3), np.ones(3)).passing(values).any()
