import numpy as np
import pytest
from resonances import WINDOW, falling, held_out, toy
from scipy.optimize import approx_fprime
from scipy.stats import norm

from jetlens import BoostedDensity, roc
from jetlens.detectors import TreeANODE
from jetlens.detectors.resonant.anode import _Ratio
from jetlens.detectors.resonant.decorrelation import Decorrelation, _Distances, distance_correlation


def brute_force(x, y):
    def centred(values):
        distances = np.abs(values[:, None] - values)
        return distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()

    return np.mean(centred(x) * centred(y))


def test_distance_correlation_matches_its_definition_even_with_ties():
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    for a, b in ((x, y), (x, x**2 + y), (x.round(), (x + y).round())):
        exact = np.sqrt(brute_force(a, b) / np.sqrt(brute_force(a, a) * brute_force(b, b)))
        assert distance_correlation(a, b) == pytest.approx(exact)


def test_its_gradients_match_finite_differences():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    assert _Distances(x).covariance_slope(_Distances(y)) == pytest.approx(
        approx_fprime(x, brute_force, 1e-7, y), abs=1e-7
    )
    assert _Distances(x).variance_slope() == pytest.approx(
        approx_fprime(x, lambda v: brute_force(v, v), 1e-7), abs=1e-7
    )


def test_decorrelation_recovers_the_independent_feature_and_leaves_noise_alone():
    rng = np.random.default_rng(0)
    m, (x, noise) = falling(rng, 20_000), rng.exponential(size=(2, 20_000))
    table = np.column_stack([x / (1 + (m - 3.5)) + 30 * np.log(m / 3.5), noise])
    moved = Decorrelation(table, m, WINDOW).apply(table, m)
    inside = np.abs(m - 3.5) < 0.2
    assert distance_correlation(table[inside, 0], m[inside]) > 0.6
    assert np.median(np.abs(moved[inside, 0] - x[inside])) < 0.03
    assert np.array_equal(moved[:, 1], noise)


@pytest.mark.parametrize("side", [1, -1])
def test_a_hard_edge_is_held_still_though_the_shape_beside_it_changes(side):
    rng = np.random.default_rng(0)
    m = rng.uniform(*WINDOW, 10_000)
    gap = rng.weibull(1 + (m - 3.3) / 2)
    table = np.column_stack([side * gap, rng.normal(size=len(m))]) + 30 * np.log(m)[:, None]
    on_edge = np.linspace(*WINDOW, 9)
    edge = np.tile(30 * np.log(on_edge)[:, None], 2)
    pinned, free = (Decorrelation(table, m, WINDOW, pin).apply(edge, on_edge) for pin in (True, False))
    assert np.ptp(pinned[:, 0]) < 0.02 < 0.06 < np.ptp(free[:, 0])
    assert np.array_equal(pinned[:, 1], free[:, 1])


def test_the_score_is_the_papers_ratio_of_conditional_densities():
    class Exact:
        def score_samples(self, joint):
            return norm.logpdf(joint[:, 1], loc=5 * (joint[:, 0] - 3.5)) - 9 * joint[:, 0]

        def marginal_score_samples(self, masses, feature):
            return -9 * masses

    X, m, _ = toy(500, 0, relevant=1)
    ratio = _Ratio(TreeANODE(WINDOW, density=BoostedDensity(n_marginal_trees=0, n_copula_trees=0)), X, m, 0)
    ratio.densities = [Exact()]
    x, m = np.array([0.3, -1.0, 0.5]), np.array([3.4, 3.5, 3.7])
    background = norm.pdf(x, -1) + (norm.pdf(x, 1) - norm.pdf(x, -1)) / 0.4 * (m - 3.3)
    assert np.exp(ratio.score(x[:, None], m, False)) == pytest.approx(norm.pdf(x, 5 * (m - 3.5)) / background)


def test_decorrelation_rescues_features_that_move_with_the_mass():
    (X, m, _), (test, masses, is_signal) = toy(15_000, 600), held_out()
    density, auc = BoostedDensity(n_marginal_trees=40, n_copula_trees=200), {}
    for decorrelate in (False, True):
        model = TreeANODE(WINDOW, decorrelate=decorrelate, density=density, n_folds=1, random_state=0)
        model.fit(X + 60 * np.log(m)[:, None], m)
        auc[decorrelate] = roc(
            model.score_samples(test + 60 * np.log(masses)[:, None], masses), is_signal
        ).auc
    assert auc[True] > 0.85 > 0.7 > auc[False]


def test_a_flag_that_one_fold_never_sees_is_left_out_there():
    X, m, _ = toy(500, 0, relevant=1)
    X = np.column_stack([np.arange(500) == 3, X])
    density = BoostedDensity(n_marginal_trees=3, n_copula_trees=10)
    model = TreeANODE(WINDOW, density=density, n_folds=2, random_state=0).fit(X, m)
    assert model.models_[model.folds_[3]].varying.tolist() == [False, True]
    assert np.isfinite(model.score_samples(X, m)).all()
    assert model.feature_importances_.sum() == pytest.approx(1)
