import numpy as np
import pyhf
import pytest
from resonances import in_pyhf
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import binom, norm, poisson

from jetlens.search import shapes
from jetlens.search.likelihood import Model, fit
from jetlens.search.limits.cls import self_consistent, upper_limits
from jetlens.search.limits.workspace import workspace
from jetlens.search.peak import Spectrum

EDGES = np.linspace(-1, 1, 17)
FALLING = np.diff(-np.exp(-0.6 * EDGES)) / (2 * np.sinh(0.6))
PEAK = np.diff(norm.cdf(EDGES, 0, 0.3))


def counting(observed, background, signal, control=1e4, error=0.0, own_error=0.0):
    """One bin, beside a sideband that holds `control` times its background."""
    model = Model(np.array([control, 1.0]), np.array([[0.0], [own_error]]))
    return signal * upper_limits(
        model, np.array([control * background, observed]), np.array([0, signal]), error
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
    found = counting(10_000, 10_000, signal=300, control=1, own_error=0.01)
    np.testing.assert_allclose(found[1:], error * (ndtri(1 - 0.05 * ndtr(pulls)) + pulls), rtol=0.02)
    assert found[0] == pytest.approx(1.96 * error, rel=0.02)


@pytest.mark.parametrize("observed", [100, 400])
def test_a_limit_far_above_the_given_signal_is_not_capped(observed):
    assert counting(observed, 100, signal=0.5)[0] == pytest.approx(exact_limit(observed, 100), rel=0.03)


def test_an_uncertain_signal_weakens_the_limit():
    assert counting(100, 100, 20, error=0.26)[0] > 1.08 * exact_limit(100, 100)


@pytest.mark.parametrize(
    ("events", "degree", "excess"),
    [(1500, 1, 0), *(pytest.param(*each, marks=pytest.mark.slow) for each in [(60, 1, 3), (30_000, 2, -1)])],
)
def test_pyhf_reproduces_the_limits_from_the_workspace(events, degree, excess):
    signal = 4 * np.sqrt(events) * PEAK
    counts = np.random.default_rng(0).poisson(events * FALLING + excess * signal / 4)
    model = Spectrum.cut(EDGES, counts, 1e6 * FALLING, 0.17, degree).model
    limits = upper_limits(model, counts, signal, 0.15)
    theirs, data = in_pyhf(workspace(fit(model, counts, signal), counts, signal, 0.15, limits.max()))
    for curve in (0, 3, 5):
        observed, expected = pyhf.infer.hypotest(limits[curve], data, theirs, return_expected_set=True)
        assert [observed, *expected][curve] == pytest.approx(0.05, abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("events", [25, 1500])
def test_a_true_signal_on_a_bent_background_is_excluded_in_one_toy_of_twenty(events):
    # Well above the expected limit, where CLs has no slack.
    rng, signal, excluded, toys = np.random.default_rng(1), 15 * np.sqrt(events) * PEAK, 0, 150
    modes = 0.17 * shapes.bends(EDGES)
    for _ in range(toys):
        counts = rng.poisson(events * FALLING * np.exp(modes @ rng.normal(size=modes.shape[1])) + signal)
        model = Spectrum.cut(EDGES, counts, 1e6 * FALLING, 0.17, 1).model
        excluded += upper_limits(model, counts, signal)[0] < 1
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
