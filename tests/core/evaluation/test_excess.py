"""Attempts to make the comparison of cells find what is not there."""

import numpy as np
import pytest
from resonances import WINDOW, falling
from scipy.stats import binom, binomtest, norm

from jetlens import JetlensError
from jetlens.evaluation.excess import against_sample, against_sidebands

CELLS, TOYS = 40, 300


def cell_of(x):
    return np.clip((x + 4) * CELLS / 8, 0, CELLS - 1).astype(int)


def assert_calibrated(toy, toys=TOYS):
    """No more toys reach each global p-value than a uniform distribution would allow."""
    best = np.array(
        [np.nanmax(np.abs(toy(np.random.default_rng(seed)).global_significance())) for seed in range(toys)]
    )
    for level in (0.2, 0.05, 0.01):
        assert np.sum(best > norm.isf(level)) <= binom.isf(0.005, toys, level), level
    return best


WEIGHTS = {
    "equal": lambda rng, n: np.ones(n),
    "tiny": lambda rng, n: np.full(n, 1e-4),
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "rarely heavy": lambda rng, n: np.where(rng.random(n) < 0.01, 100.0, 1.0),
    "a third negative": lambda rng, n: np.where(rng.random(n) < 1 / 3, -1.0, 1.0),
    "uneven and negative": lambda rng, n: rng.normal(1, 1.5, n),
}


@pytest.mark.parametrize("sizes", [(3000, 3000), (150, 3000), (3000, 150)])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_two_samples_of_one_distribution_do_not_differ(weights, sizes):
    def toy(rng):
        given = np.append(np.ones(sizes[0]), WEIGHTS[weights](rng, sizes[1]))
        is_observed = np.arange(sum(sizes)) < sizes[0]
        return against_sample(cell_of(rng.normal(size=sum(sizes))), CELLS, is_observed, given)

    assert_calibrated(toy)


def test_with_many_jets_the_global_significance_is_not_needlessly_cautious():
    def toy(rng):
        return against_sample(rng.integers(10, size=20_000), 10, np.arange(20_000) < 10_000, np.ones(20_000))

    assert np.mean(assert_calibrated(toy) > norm.isf(0.2)) > 0.1


def test_the_two_jets_of_an_event_count_as_one():
    def toy(rng, known=True):
        cells, events = np.repeat(cell_of(rng.normal(size=4000)), 2), np.repeat(np.arange(4000), 2)
        return against_sample(cells, CELLS, events < 2000, np.ones(8000), events if known else None)

    assert_calibrated(toy)
    with pytest.raises(AssertionError):
        assert_calibrated(lambda rng: toy(rng, known=False))


def test_sums_errors_and_the_local_p_value_are_the_textbook_ones():
    counts, weights = [30, 4, 0, 50, 70, 0], [1, 1, 1, 0.2, 0.2, 0.2]
    cells, weights = np.repeat([0, 1, 2] * 2, counts), np.repeat(weights, counts)
    found = against_sample(cells, 3, weights == 1, weights, normalise=False)
    assert found.observed.tolist() == [30, 4, 0]
    assert found.expected == pytest.approx([10, 14, 0])
    assert found.expected_error == pytest.approx(0.2 * np.sqrt([50, 70, 0]))
    p = binomtest(30, 80, 1 / 6, "greater").pvalue, binomtest(4, 74, 1 / 6, "less").pvalue
    assert found.significance == pytest.approx([norm.isf(p[0]), -norm.isf(p[1]), np.nan], nan_ok=True)
    assert found.global_significance(3)[:2] == pytest.approx([norm.isf(12 * p[0]), -norm.isf(12 * p[1])])
    assert against_sample(cells, 3, weights == 1, weights).expected.sum() == pytest.approx(34)


def test_a_huge_excess_has_a_finite_significance_that_keeps_rising():
    def significance(n):
        weights = np.repeat([1, 0.1], [n, 1000])
        return against_sample(np.zeros(n + 1000, int), 1, weights == 1, weights, normalise=False).significance

    found = np.concatenate([significance(n) for n in range(500, 1500, 20)])
    assert found[0] < 30 < 45 < found[-1] < np.inf
    assert (np.diff(found) > 0.3).all() and (np.diff(found) < 1.2).all()


DRIFTS = {
    "none": lambda rng, m: rng.normal(size=len(m)),
    "a shift": lambda rng, m: rng.normal(size=len(m)) + 0.5 * m,
    "a shift of two widths": lambda rng, m: rng.normal(size=len(m)) + 2.5 * m,
    "a scale": lambda rng, m: rng.normal(size=len(m)) * np.exp(0.8 * m),
    "a moving edge": lambda rng, m: rng.exponential(size=len(m)) + m,
    "a growing second peak": lambda rng, m: rng.normal(size=len(m)) / 2 + 2 * (rng.random(len(m)) < 0.4 + m),
}


def sideband_toy(rng, drift, n, signal=0):
    masses = falling(rng, n)
    x = np.append(DRIFTS[drift](rng, masses - 3.5), rng.normal(2.1, 0.05, signal))
    masses = np.append(masses, rng.normal(3.5, 0.1, signal))
    passed = np.append(rng.random(n) < 0.5 + 0.3 * (masses[:n] - 3.5), np.ones(signal, bool))
    return against_sidebands(cell_of(x), CELLS, masses, WINDOW, passed)


@pytest.mark.parametrize(
    ("n", "toys"), [(60, 200), (3000, 200), pytest.param(100_000, 100, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("drift", DRIFTS)
def test_cells_that_drift_with_the_mass_are_no_excess(drift, n, toys):
    assert_calibrated(lambda rng: sideband_toy(rng, drift, n), toys)


@pytest.mark.parametrize("drift", ["none", "a shift"])
def test_a_signal_is_found_in_its_cell_at_its_size(drift):
    found = sideband_toy(np.random.default_rng(0), drift, 20_000, signal=200)
    best = np.nanargmax(found.global_significance())
    assert best == cell_of(np.array(2.1)) and found.global_significance()[best] > 5
    assert found.observed[best] - found.expected[best] == pytest.approx(175, abs=40)


def test_nothing_to_compare_with_is_refused():
    cells = np.zeros(4, int)
    with pytest.raises(JetlensError, match="expected jets have no positive"):
        against_sample(cells, 1, np.arange(4) < 2, np.array([1, 1, 1, -2]))
    with pytest.raises(JetlensError, match="sidebands holds none"):
        against_sidebands(cells, 1, np.array([3.2, 3.4, 3.5, 3.6]), WINDOW, cells == 0)


BENDS = {
    "a parabola": lambda rng, m: rng.normal(size=len(m)) + 2 * m**2,
    "a width that dips": lambda rng, m: rng.normal(size=len(m)) * (1 + 1.5 * m**2),
    "an edge that turns back": lambda rng, m: rng.exponential(size=len(m)) + np.abs(m),
}


@pytest.mark.parametrize("bend", BENDS)
def test_cells_that_bend_with_the_mass_would_fake_an_excess_and_are_doubted(bend):
    rng = np.random.default_rng(0)
    masses = falling(rng, 60_000)
    found = against_sidebands(cell_of(BENDS[bend](rng, masses - 3.5)), CELLS, masses, WINDOW, masses > 0)
    assert np.nanmax(found.global_significance()) > 4
    assert "cannot predict" in found.doubt


@pytest.mark.parametrize("drift", ["none", "a shift"])
def test_a_signal_or_a_steady_drift_is_seldom_doubted(drift):
    toys = [sideband_toy(np.random.default_rng(seed), drift, 5000, signal=150) for seed in range(40)]
    assert sum(bool(each.doubt) for each in toys) <= 3
