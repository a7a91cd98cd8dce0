import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, ks_2samp

from jetlens import BoostedDensity, JetlensError

SMALL = {"n_marginal_trees": 60, "n_copula_trees": 100, "copula_depth": 10, "random_state": 0}


def mixture(n, seed):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, 1)) < 0.6, rng.beta(40, 80, (n, 2)), rng.beta(90, 30, (n, 2)))


@pytest.fixture(scope="module")
def model():
    return BoostedDensity(**SMALL, bounds=[[0, 1], [0, 1]]).fit(mixture(10_000, 0))


def test_the_held_out_likelihood_is_close_to_the_true_one(model):
    x = mixture(20_000, 1)
    true = np.log(0.6 * beta(40, 80).pdf(x).prod(axis=1) + 0.4 * beta(90, 30).pdf(x).prod(axis=1)).mean()
    assert true - 0.05 < model.score(x) < true


def test_the_density_integrates_to_one(model):
    centres = (np.arange(400) + 0.5) / 400
    grid = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    assert np.exp(model.score_samples(grid)).mean() == pytest.approx(1, abs=0.005)
    assert np.exp(model.marginal_score_samples(np.linspace(0, 1, 50_000), 0)).mean() == pytest.approx(
        1, abs=0.002
    )


def test_the_density_is_the_jacobian_of_the_transform(model):
    x, step = mixture(200, 2), 1e-10
    jacobian = np.stack([model.transform(x + step * axis) - model.transform(x) for axis in np.eye(2)], axis=1)
    assert np.median(np.abs(np.log(np.linalg.det(jacobian / step)) - model.score_samples(x))) < 1e-4


def test_the_transform_inverts_and_makes_the_data_uniform(model):
    x = mixture(5000, 3)
    cube = model.transform(x)
    assert np.abs(model.inverse_transform(cube) - x).max() < 1e-11
    assert cube.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.015)
    assert cube.var(axis=0) == pytest.approx([1 / 12, 1 / 12], abs=0.005)


def test_samples_follow_the_data(model):
    drawn, real = model.sample(5000, random_state=0), mixture(5000, 4)
    assert ks_2samp(drawn[:, 0] - drawn[:, 1], real[:, 0] - real[:, 1]).statistic < 0.04
    assert ks_2samp(drawn.sum(axis=1), real.sum(axis=1)).statistic < 0.04


def test_importances_add_up_to_the_training_likelihood(model):
    total = model.marginal_importances_.sum() + model.copula_importances_.sum()
    assert total == pytest.approx(model.score(mixture(10_000, 0)))


def test_a_noise_column_has_marginal_but_no_copula_importance():
    x = np.column_stack([mixture(10_000, 0), np.random.default_rng(5).normal(size=10_000)])
    fitted = BoostedDensity(**SMALL).fit(x)
    assert fitted.marginal_importances_[2] > 0.5
    assert fitted.feature_importances_[2] < 0.1 * fitted.feature_importances_[:2].min()


def test_rescaling_a_column_shifts_the_log_density():
    x, test = mixture(2000, 0), mixture(100, 1)
    plain, scaled = (BoostedDensity(**SMALL).fit(x * [1, s]).score_samples(test * [1, s]) for s in (1, 1024))
    assert scaled == pytest.approx(plain - np.log(1024))


def test_uniform_data_teach_it_nothing():
    train, test = np.random.default_rng(0).random((2, 20_000, 5))
    assert BoostedDensity(**SMALL, bounds=[[0, 1]] * 5).fit(train).score(test) == pytest.approx(0, abs=0.005)


def test_tied_values_are_spread_over_their_gap():
    x = np.random.default_rng(0).choice(3, 20_000, p=[0.2, 0.5, 0.3])
    density = np.exp(BoostedDensity(**SMALL).fit(x).score_samples([0, 1, 2]))
    assert density == pytest.approx([0.2, 0.5, 0.3], abs=0.03)


def test_the_density_is_zero_outside_the_box(model):
    assert model.score_samples([[0.3, 1.5], [-1e300, 0.3]]).tolist() == [-np.inf, -np.inf]
    assert np.isnan(model.transform([[0.3, 1.5]])).all()
    assert model.score_samples(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({}, pd.DataFrame({"a": [1, 2, 3], "b": 7}), "'b' is constant"),
        ({}, [[0, 1], [1, np.nan]], "Feature 1 of X is not finite"),
        ({}, np.empty((0, 2)), "0 rows"),
        ({"bounds": [[0, 1]]}, [[0.5], [1.0]], "not strictly inside"),
        ({"learning_rate": 1}, [[0], [1]], "learning_rate"),
        ({"gamma": -1}, [[0], [1]], "gamma"),
    ],
)
def test_bad_input_is_named(settings, x, message):
    with pytest.raises(JetlensError, match=message):
        BoostedDensity(**settings).fit(x)


def test_a_legacy_random_state_seeds_it():
    X = np.random.default_rng(0).normal(size=(200, 1))
    first, second = (BoostedDensity(random_state=np.random.RandomState(0)).fit(X) for _ in range(2))
    assert first.score(X) == second.score(X)


def test_bootstrapped_trees_learn_the_same_density():
    rng = np.random.default_rng(0)
    X, test = rng.normal(size=(2, 4000, 2)) @ [[1, 0.8], [0, 0.6]]
    plain, resampled = (
        BoostedDensity(n_copula_trees=60, bootstrap=each, random_state=0).fit(X) for each in (False, True)
    )
    test = test[np.isfinite(plain.score_samples(test))]
    exact = -np.log(2 * np.pi * np.e * 0.6)
    assert resampled.score(test) == pytest.approx(exact, abs=0.15)
    assert resampled.inverse_transform(resampled.transform(test)) == pytest.approx(test)
    # Repeated rows look like structure, so the trees grow larger.
    assert len(resampled.copula_.nodes) > len(plain.copula_.nodes)
