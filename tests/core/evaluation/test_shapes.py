"""The test of two samples' whole shape: it sees what many bins share, and nothing in equal samples."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from jetlens.evaluation.shapes import TwoSamples


def p_value(first, second, weights=None, events=None, normalised=True):
    n = len(first) + len(second)
    weights, events = np.ones(n) if weights is None else weights, np.arange(n) if events is None else events
    samples = TwoSamples(np.arange(n) < len(first), weights, events, normalised)
    return np.exp(samples.compare(np.concatenate([first, second])).log_p)


def uneven(rng):
    return p_value(rng.gamma(2, size=300), rng.gamma(2, size=1500), rng.lognormal(0, 1.2, 1800))


def negative(rng):
    return p_value(
        rng.gamma(2, size=600), rng.gamma(2, size=1200), rng.choice([-1.0, 1.0], 1800, p=[0.2, 0.8])
    )


def reweighted(rng):
    """A simulation that is made flat, and weighted down to the data's falling spectrum."""
    flat = rng.uniform(0, 8, 1000)
    data = -np.log1p(rng.random(1000) * np.expm1(-8))
    weights = np.append(np.ones(1000), 8 * np.exp(-flat) / -np.expm1(-8))
    return p_value(data, flat, weights, normalised=False)


def twice(rng):
    """Both jets of an event have its value."""
    return p_value(*np.repeat(rng.normal(size=(2, 300)), 2, axis=1), events=np.arange(1200) // 2)


def rare(rng):
    return p_value(1.0 * (rng.random(100) < 0.003), 1.0 * (rng.random(3000) < 0.003))


@pytest.mark.parametrize("trial", [uneven, negative, reweighted, twice, rare])
def test_equal_samples_differ_no_more_often_than_chance(trial):
    rng = np.random.default_rng(0)
    found = np.array([trial(rng) for _ in range(200)])
    assert np.mean(found < 0.05) <= 0.07 and found.min() > 5e-5  # of 1,000 trials in all


def test_a_shift_is_seen_about_as_well_as_by_a_rank_test():
    first, second = np.random.default_rng(0).gamma(2, 60, (2, 10_000))
    by_ranks = mannwhitneyu(1.05 * first, second).pvalue
    assert by_ranks < 1e-4 and p_value(1.05 * first, second) < 5 * by_ranks


def test_a_width_with_the_same_mean_is_seen_and_a_rate_only_if_asked_for():
    first, second = np.random.default_rng(0).normal(size=(2, 5000))
    assert p_value(1.15 * first, second) < 1e-9
    assert p_value(first[:4300], second) > 0.01 and p_value(first[:4300], second, normalised=False) < 1e-9


def test_odd_columns_give_a_number_or_none():
    values = np.random.default_rng(0).normal(size=2000)
    assert p_value(np.ones(100), np.ones(100)) == 1
    assert p_value(np.zeros(2000), np.ones(2000)) < 1e-300
    assert p_value(np.append(values, np.inf), np.append(values, [-np.inf, np.nan])) > 0.5
    assert np.isnan(p_value(values[:5], values)) and np.isnan(p_value(np.full(50, np.nan), values))
