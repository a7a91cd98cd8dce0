import awkward as ak
import numpy as np
import pandas as pd
import pytest
from resonances import WINDOW, held_out, toy

from jetlens import JetlensError, JetlensWarning, roc
from jetlens.detectors import CWoLa, Idealised, Supervised
from jetlens.detectors.resonant.boosted import Labelled, pass_rate, shares
from jetlens.detectors.resonant.regions import find_regions
from jetlens.detectors.resonant.screen import screen
from jetlens.studies.resonant import sample
from jetlens.studies.resonant.runs import significance_improvement


def screened(data, template):
    table = np.vstack([data, template])
    return screen(*Labelled.balanced(table, np.arange(len(table)) < len(data))).tolist()


def test_the_screen_keeps_the_relevant_features_only():
    data, template = toy(20_000, 400, 1, noise=30, shift=1.0)[0], toy(20_000, 0, 2, noise=30)[0]
    assert screened(data, template) == [0, 1, 2]


def test_the_screen_follows_a_signal_spread_over_six_features():
    options = {"relevant": 6, "noise": 16, "shift": 0.7, "width": 0.55}
    assert screened(toy(30_000, 1100, 1, **options)[0], toy(30_000, 0, 2, **options)[0]) == [0, 1, 2, 3, 4, 5]


def test_the_screen_finds_two_signals_in_different_features():
    first, second = (toy(10_000, 250, seed, relevant=2, noise=10)[0] for seed in (1, 2))
    template = toy(20_000, 0, 3, relevant=2, noise=10)[0]
    assert screened(np.vstack([first, second[:, ::-1]]), template) == [0, 1, 10, 11]


def test_the_screen_is_not_drawn_to_a_slightly_wrong_template():
    data, template = toy(60_000, 250, 1, noise=5, shift=1.2)[0], toy(60_000, 0, 2, noise=5)[0]
    template[:, 5] += 0.05
    assert screened(data, template) == [0, 1, 2]


def test_each_sideband_weighs_half_the_signal_region():
    regions = find_regions(toy(5000, 0)[1], WINDOW, 0.1)
    weights = regions.weights()
    assert [weights[side].sum() for side in regions[1:]] == pytest.approx([regions.inside.sum() / 2] * 2)
    assert not weights[~np.any(regions, axis=0)].any()


def test_importance_points_at_the_relevant_features():
    X, m, _ = toy(10_000, 900, noise=5)
    for recipe in ("screened", "paper"):
        model = CWoLa(
            WINDOW, recipe=recipe, params={"n_estimators": 20}, n_members=2, n_folds=2, random_state=0
        )
        assert model.fit(X, m).feature_importances_[:3].sum() > 0.8
        assert model.member_importances_.shape == (4, 8)


def test_a_model_of_pure_noise_gets_no_share():
    rng = np.random.default_rng(0)
    is_data = np.arange(40_000) % 2 == 0
    # For unit Gaussians that lie d apart, the log odds rise by d for each unit.
    scores = rng.normal(size=(40_000, 3)) + np.outer(is_data, [0.2, 0, 0.3])
    assert shares(scores, Labelled.balanced(scores, is_data)) == pytest.approx([0.5, 0, 0.5], abs=0.03)
    assert shares(-np.outer(is_data, [1.0, 2.0]), Labelled.balanced(scores, is_data)).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("count", "signal", "better", "worse"),
    [
        (200, {"relevant": 3, "noise": 13, "shift": 0.8, "width": 0.15}, "screened", "plain"),
        (1200, {"relevant": 16, "shift": 0.6, "width": 1.0}, "plain", "screened"),
    ],
    ids=["compact", "diffuse"],
)
def test_the_default_follows_whichever_recipe_suits_the_signal(count, signal, better, worse):
    data, template = toy(10_000, count, 1, **signal)[0], toy(10_000, 0, 2, **signal)[0]
    test, _, is_signal = toy(30_000, 3000, 3, **signal)
    sic = {
        name: roc(
            model.set_params(random_state=0).fit(data, template).score_samples(test), is_signal
        ).max_sic()
        for name, model in {
            "default": Idealised(),
            **{r: Idealised(recipe=r) for r in (better, worse)},
        }.items()
    }
    assert sic["default"] > 0.9 * sic[better] > 1.15 * sic[worse]


def test_with_one_fold_the_shares_still_come_from_unseen_events():
    X, m, _ = toy(6000, 200, noise=8, shift=0.8, width=0.15)
    model = CWoLa(WINDOW, n_folds=1, random_state=0).fit(X, m)
    assert model.shares_.shape == (1, 2) and model.shares_[0, 0] > 0.6


def test_the_paper_recipe_is_table_1():
    model = CWoLa(WINDOW, recipe="paper", n_folds=1).fit(*toy(300, 0)[:2])
    table_1 = {
        "n_estimators": 292,
        "max_depth": 9,
        "eta": 0.0062,
        "alpha": 50,
        "lambda": 74,
        "subsample": 0.75,
    }
    assert model.params_ == [table_1]
    assert model.models_[0][0].booster.num_boosted_rounds() == 292


def test_tuning_beats_settings_that_cannot_learn_and_keeps_those_given():
    X, m, _ = toy(1500, 70)
    test, _, is_signal = held_out()
    settings = {"recipe": "paper", "params": {"n_estimators": 10}, "n_folds": 1, "random_state": 0}
    plain, tuned = (CWoLa(WINDOW, **settings, tuning_trials=n, tuning_folds=2).fit(X, m) for n in (0, 8))
    assert roc(plain.score_samples(test), is_signal).auc == 0.5
    assert roc(tuned.score_samples(test), is_signal).auc > 0.9
    assert tuned.params_[0]["n_estimators"] == 10


@pytest.mark.parametrize("method", ["exact", "approx", "hist"])
def test_every_way_of_splitting_that_xgboost_has_can_be_chosen(method):
    X, m, _ = toy(1500, 70)
    test, _, is_signal = held_out()
    params = {"tree_method": method, "n_estimators": 10, "min_child_weight": 5}
    model = CWoLa(WINDOW, recipe="plain", params=params, n_folds=1, random_state=0).fit(X, m)
    assert f'"tree_method":"{method}"' in model.models_[0][0].booster.save_config()
    assert roc(model.score_samples(test), is_signal).auc > 0.9


def test_the_tuning_score_is_the_pass_rate_at_one_in_a_thousand():
    scores = np.concatenate([np.arange(10_000), np.arange(900), np.full(100, 20_000)])
    assert pass_rate(
        scores, Labelled.balanced(scores[:, None], np.arange(11_000) >= 10_000)
    ) == pytest.approx(0.1)


def test_copies_of_an_event_share_a_fold_but_discrete_values_are_learnt():
    X, m, _ = toy(500, 0)
    folds = CWoLa(WINDOW).fit(np.vstack([X, X]), np.tile(m, 2)).folds_
    assert np.array_equal(folds[:500], folds[500:])
    template = np.random.default_rng(0).integers(5, size=(4000, 1))
    model = Idealised(random_state=0).fit(np.vstack([template, np.full((800, 1), 2)]), template)
    assert model.score_samples(np.arange(5)).argmax() == 2


def test_each_event_with_discrete_features_is_scored_by_its_own_folds_model():
    X, m = np.random.default_rng(0).integers(8, size=(2000, 2)), np.sort(toy(2000, 0)[1])
    model = CWoLa(WINDOW, params={"alpha": 0, "n_estimators": 5}, n_folds=3, random_state=0).fit(X, m)
    by_fold = np.array(
        [
            np.column_stack([each.score(X) for each in members]) @ shares
            for members, shares in zip(model.models_, model.shares_, strict=True)
        ]
    )
    assert model.score_samples(X) == pytest.approx(by_fold[model.folds_, np.arange(2000)], abs=1e-12)
    # The file is sorted by mass, and the folds must not be.
    assert [m[model.folds_ == fold].mean() for fold in range(3)] == pytest.approx([m.mean()] * 3, abs=0.03)


def test_records_and_dictionaries_are_tables_with_names():
    X, m, _ = toy(1000, 200, relevant=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = CWoLa(WINDOW, params={"alpha": 0, "n_estimators": 3}, n_folds=2, random_state=0)
    scores, swapped = model.fit(frame, m).score_samples(frame), {"b": X[:, 1], "a": X[:, 0]}
    for table in (swapped, ak.zip(swapped), pd.DataFrame(swapped).to_records(index=False)):
        assert np.array_equal(model.score_samples(table), scores)
    assert model.fit(ak.zip(swapped), m).feature_names_in_.tolist() == ["b", "a"]
    with pytest.raises(JetlensError, match="one number for each event"):
        model.fit(ak.Array({"a": [[1.0], [2.0, 3.0]]}), m[:2])


def test_a_template_in_other_units_comes_with_a_warning():
    X = toy(100, 0, relevant=2)[0]
    with pytest.warns(JetlensWarning, match="Feature 1 .* units the same"):
        Idealised(n_folds=1).fit(X, X * [1, 1000])


def test_the_supervised_bound_nears_the_likelihood_ratio():
    X, _, labels = toy(4000, 4000, relevant=2, shift=1.0, width=1.0)
    scores = (
        Supervised(params={"n_estimators": 20, "max_depth": 3}, random_state=0)
        .fit(X, labels)
        .score_samples(X)
    )
    assert roc(scores, labels).auc == pytest.approx(roc(X.sum(axis=1), labels).auc, abs=0.01)


def test_bad_templates_labels_and_recipes_are_named():
    X, _, labels = toy(100, 10)
    for fit, message in [
        (lambda: Idealised().fit(X, X[:, :2]), "template has 2 features"),
        (lambda: Idealised().fit(X, X[:0]), "template has 0 rows"),
        (lambda: Idealised(recipe="best").fit(X, X), "Unknown recipe 'best'"),
        (lambda: Idealised(n_folds=2.0).fit(X, X), "n_folds must be an integer, not 2.0"),
        (lambda: Supervised().fit(X, 0 * labels), "one class only"),
        (lambda: Supervised().fit(X, 2 * labels), "a 0 or a 1"),
    ]:
        with pytest.raises(JetlensError, match=message):
            fit()


@pytest.mark.slow
def test_noise_hardly_harms_the_default_on_real_events(public_data):
    real = sample.load(public_data / "lhco" / "innerdata_*.npy")
    split, sic = sample.Split.of(real, 0), {}
    for noise in (0, 16):
        events = sample.with_noise(real, noise, 0)
        data, test = events[split.data(events, split.background[::2])], events[split.test]
        model = Idealised(random_state=0).fit(data.features, events[split.background[1::2]].features)
        sic[noise] = significance_improvement(model.score_samples(test.features), test.labels == 1)[
            "sic_at_0.4"
        ]
    assert sic[0] > 7
    assert sic[16] > 0.8 * sic[0]
