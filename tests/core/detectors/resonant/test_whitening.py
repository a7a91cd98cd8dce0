import numpy as np
import pytest
from resonances import WINDOW, held_out, toy

from jetlens import BoostedDensity, roc
from jetlens.detectors import TreeANODE
from jetlens.detectors.resonant.whitening import Whitening


def test_only_the_linearly_mixed_columns_are_whitened():
    rng = np.random.default_rng(0)
    mixed = rng.normal(size=(20_000, 5)) @ rng.normal(size=(5, 5)) * [1, 10, 1e3, 1e-3, 1] + 7
    alone, scale = rng.exponential(size=(2, 20_000))
    table = np.column_stack([alone, mixed[:, :2], scale, scale * rng.exponential(size=20_000), mixed[:, 2:]])
    moved = Whitening(table).apply(table)
    assert np.corrcoef(table[:, 3], table[:, 4])[0, 1] > 0.5
    assert np.array_equal(moved[:, [0, 3, 4]], table[:, [0, 3, 4]])
    assert np.cov(moved[:, [1, 2, 5, 6, 7]].T) == pytest.approx(np.eye(5), abs=1e-3)


def test_discrete_repeated_and_constant_columns_are_left_alone():
    x, y, z = np.random.default_rng(0).normal(size=(3, 5000))
    table = np.column_stack([x, (x + y).round(), z, 2 * z, np.ones(5000)])
    assert np.array_equal(Whitening(table).apply(table), table)
    assert np.array_equal(Whitening(table[:3]).apply(table), table)


def test_a_correlation_that_the_signal_makes_is_left_alone():
    assert not Whitening(toy(6000, 300)[0]).groups


def test_whitening_rescues_a_signal_among_dependent_noise():
    (X, m, _), (test, masses, is_signal) = toy(6000, 100, noise=8), held_out(noise=8)
    mixing = np.eye(11)
    mixing[3:, 3:] = np.random.default_rng(0).normal(size=(8, 8))
    density, sic = BoostedDensity(n_marginal_trees=40, n_copula_trees=150, grid=32), {}
    for whiten in (False, True):
        model = TreeANODE(WINDOW, whiten=whiten, density=density, n_folds=1, random_state=0)
        scores = model.fit(X @ mixing, m).score_samples(test @ mixing, masses)
        sic[whiten] = roc(scores, is_signal).max_sic()
    assert sic[True] > 1.3 * sic[False]
