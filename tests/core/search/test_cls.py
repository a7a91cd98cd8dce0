import numpy as np
import pyhf
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import ndtr, ndtri, xlogy
from scipy.stats import binom, poisson

from jetlens.search.bump import fit_bump
from jetlens.search.limits.cls import model_and_data, self_consistent, upper_limits, workspace

CENTRES = np.arange(16.0)
INSIDE = (CENTRES >= 4) & (CENTRES < 12)
FALLING = np.exp(-CENTRES / 12) / np.exp(-CENTRES / 12).sum()
PEAK = np.exp(-(((CENTRES - 7.5) / 3.2) ** 2) / 2) / 8  # a fifth of it lies in the sidebands


def counting(observed, background, signal, control=1e4, **options):
    """One bin, between two sidebands that each hold `control` times its background."""
    means = np.array([control, 1, control]) * background
    counts, inside = np.array([means[0], observed, means[2]]), np.array([False, True, False])
    return signal * upper_limits(
        workspace(counts, means, signal * inside, np.arange(3), inside, 0, **options)
    )


def exact_limit(observed, background):
    return brentq(
        lambda s: poisson.cdf(observed, background + s) / poisson.cdf(observed, background) - 0.05, 0, 1e4
    )


@pytest.mark.parametrize("observed", [80, 100, 160])
def test_the_limit_on_a_known_background_is_that_of_the_poisson_sums(observed):
    found = counting(observed, 100, signal=20)
    assert found[0] == pytest.approx(exact_limit(observed, 100), rel=0.03)
    quantiles = poisson.ppf(ndtr(np.arange(-2, 3)), 100)
    np.testing.assert_allclose(found[1:], [exact_limit(n, 100) for n in quantiles], rtol=0.07)


def test_the_limit_on_many_events_is_the_gaussian_one_with_every_error_in_quadrature():
    # Poisson's 100, the sidebands' 100, and a further 1%.
    error, pulls = np.sqrt(3) * 100, np.arange(-2, 3)
    found = counting(10_000, 10_000, signal=300, control=0.5, window_error=0.01)
    np.testing.assert_allclose(found[1:], error * (ndtri(1 - 0.05 * ndtr(pulls)) + pulls), rtol=0.02)
    assert found[0] == pytest.approx(1.96 * error, rel=0.02)


@pytest.mark.parametrize("observed", [100, 400])
def test_a_limit_far_above_the_given_signal_is_not_capped(observed):
    assert counting(observed, 100, signal=0.5)[0] == pytest.approx(exact_limit(observed, 100), rel=0.03)


def test_an_uncertain_signal_weakens_the_limit_and_two_simulated_events_set_none():
    assert counting(100, 100, 20, signal_uncertainty=0.3)[0] > 1.08 * exact_limit(100, 100)
    assert np.isinf(counting(100, 100, 20, simulated=np.array([0, 2, 0]))[0])
    assert np.isinf(upper_limits(workspace(100 * FALLING, 100 * FALLING, 0 * PEAK, CENTRES, INSIDE, 1))).all()


def profiled_limit(counts, exposure, signal, degree, link=lambda polynomial: 1 + polynomial):
    """The CLs limit written out with no use of pyhf. With `link=np.exp` the curve is the hunt's own."""
    groups, basis = np.vstack([np.eye(16)[~INSIDE], INSIDE]), np.vander(CENTRES / 7.5 - 1, degree + 1)

    def fit(totals, mu):
        def means(values):
            return np.maximum(groups @ (exposure * link(basis @ values) + mu * signal), 1e-9)

        def deviance(values):
            return 2 * np.sum(means(values) - totals + xlogy(totals, totals / means(values)))

        best = minimize(deviance, np.zeros(degree + 1))
        return best.fun, means(best.x)

    totals = groups @ counts
    (null, asimov), free = (
        fit(totals, 0),
        minimize(lambda mu: fit(totals, mu[0])[0], [0.5], method="Powell", bounds=[(0, 20)]),
    )

    def cls(mu):
        q, q_asimov = fit(totals, mu)[0] - min(null, free.fun), fit(asimov, mu)[0]
        z = np.sqrt(q) if q < q_asimov else (q + q_asimov) / (2 * np.sqrt(q_asimov))
        return ndtr(-z) / ndtr(np.sqrt(q_asimov) - z)

    return brentq(lambda mu: cls(mu) - 0.05, free.x[0] + 0.05, 15, xtol=1e-3)


@pytest.mark.parametrize(
    ("events", "degree"),
    [
        (1500, 1),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [(60, 1), (30_000, 1), (300, 2), (1500, 3)]
        ),
    ],
)
def test_the_limit_with_a_fitted_slope_and_signal_in_the_sidebands_is_the_profiled_one(events, degree):
    counts, signal = np.random.default_rng(0).poisson(events * FALLING), 4 * np.sqrt(events) * PEAK
    background = fit_bump(counts, FALLING, CENTRES, INSIDE, degree).background
    limit = upper_limits(workspace(counts, background, signal, CENTRES, INSIDE, degree))[0]
    assert limit == pytest.approx(profiled_limit(counts, background, signal, degree), rel=0.01)
    assert limit > 0.96 * profiled_limit(counts, background, signal, degree, np.exp)
    if (events, degree) == (1500, 1):
        unleaked = upper_limits(workspace(counts, background, signal * INSIDE, CENTRES, INSIDE, degree))[0]
        assert unleaked < 0.85 * limit


@pytest.mark.slow
@pytest.mark.parametrize("events", [25, 1500])
def test_a_true_signal_is_excluded_in_one_toy_of_twenty(events):
    # Well above the expected limit, where CLs has no slack.
    rng, signal, excluded, toys = np.random.default_rng(1), 12 * np.sqrt(events) * PEAK, 0, 200
    for counts in rng.poisson(events * FALLING + signal, (toys, 16)):
        background = fit_bump(counts, FALLING, CENTRES, INSIDE, 1).background
        model, data = model_and_data(workspace(counts, background, signal, CENTRES, INSIDE, 1))
        excluded += pyhf.infer.hypotest(1.0, data, model) < 0.05
    assert binom.ppf(0.005, toys, 0.05) <= excluded <= binom.ppf(0.995, toys, 0.05)


@pytest.mark.parametrize(
    ("excluded", "limit", "reason"),
    [
        ([1600, 800, 100, 90], 200 * 2**0.5, ""),
        ([np.inf, np.inf, 100, 90], 400, ""),
        ([np.nan, 400, 200, np.nan], 200 * 2**0.5, ""),
        ([200, 100, 800, 400], 400 * 2**0.5, ""),  # the last crossing counts
        ([200, 100, 100, 900], None, "largest size, 800, is not excluded"),
        ([np.inf] * 4, None, "Add larger sizes"),
        ([90, 90, 90, 90], None, "smallest size, 100, is already excluded"),
        ([400, np.nan, 100, 90], None, "checks fail at 200 events"),
        ([np.nan, 100, 100, 90], None, "checks fail at 100 events"),
        ([np.nan] * 4, None, "every size"),
    ],
)
def test_a_limit_is_quoted_only_between_two_sound_sizes_that_bracket_it(excluded, limit, reason):
    found, why = self_consistent(np.array([100, 200, 400, 800]), np.array(excluded))
    assert found == pytest.approx(limit)
    assert reason in why and bool(why) == bool(reason)
