import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from scipy.stats import spearmanr

import jetlens as jl

N = 40_000
EVERY = np.ones(N, bool)


@pytest.fixture(scope="module")
def jets():
    rng = np.random.default_rng(0)
    table = {
        "mass": rng.lognormal(4.5, 0.6, N),
        "pt": 500 + rng.exponential(200, N),
        "noise": rng.normal(size=N),
    }
    return pd.DataFrame({**table, "coin": rng.random(N)})


def worst_pull(flat, bins, efficiency, weights=1.0):
    """How many standard errors the least flat bin lies from the efficiency."""
    weights = np.broadcast_to(weights, len(flat))
    totals = np.bincount(bins, weights)
    kept = np.bincount(bins, weights * (flat >= 1 - efficiency)) / totals
    # The arcsine keeps the pulls normal in a bin where hardly a jet is expected to pass.
    gap = 2 * (np.arcsin(np.sqrt(kept.clip(0, 1))) - np.arcsin(np.sqrt(efficiency)))
    return np.abs(gap * totals / np.sqrt(np.bincount(bins, weights**2))).max()


def mass_bins(jets):
    """With bins of their own for the lightest and heaviest 1% and 5%."""
    return np.digitize(jets["mass"].rank(pct=True), [0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99])


SCORES = {
    "trend": lambda j: j.mass + 20 * j.noise,
    "mass itself": lambda j: j.mass,
    "mass window": lambda j: -(j.mass - 120).abs(),
    "growing spread": lambda j: j.noise * j.mass,
    "changing skew": lambda j: np.where(j.coin < expit((j.mass - 100) / 20), 1, -1) * np.exp(j.noise),
    "saturated peak": lambda j: expit(30 * np.exp(-(((j.mass - 80) / 15) ** 2)) + 5 * j.noise).astype("f4"),
    "yes or no": lambda j: (j.mass + 30 * j.noise > 150).astype(float),
    "constant": lambda j: 0 * j.mass,
    "infinite": lambda j: np.where(j.noise > 1, np.inf, j.mass * j.noise),
}


@pytest.mark.parametrize("name", SCORES)
def test_every_cut_is_flat_in_the_tails_too(jets, name):
    flat = jl.decorrelate(SCORES[name](jets), jets["mass"], EVERY)
    for efficiency in (0.9, 0.5, 0.1, 0.01, 0.001):
        assert np.mean(flat >= 1 - efficiency) == pytest.approx(efficiency, rel=0.1)
        assert worst_pull(flat, mass_bins(jets), efficiency) < 4
    assert worst_pull(flat, pd.qcut(jets["mass"], 200, labels=False), 0.1) < 4.5


def test_it_finds_the_true_quantile_with_no_steps(jets):
    mass = np.append(jets["mass"], np.linspace(40, 250, 2000))
    scores = np.append(jets["mass"] * (1 + 0.2 * jets["noise"]), mass[N:] * 1.2)
    events = np.append(np.arange(N), np.full(2000, N))
    flat = jl.decorrelate(scores, mass, np.arange(len(mass)) < N, events=events)
    assert np.abs(flat[:N] - ndtr(jets["noise"])).mean() < 0.01
    assert np.abs(flat[N:] - ndtr(1)).max() < 0.04
    assert np.abs(np.diff(flat[N:])).max() < 0.01


def test_the_order_at_one_mass_is_kept_far_beyond_the_background(jets):
    rising = np.sinh(np.linspace(-12, 12, 300))
    scores, mass = np.append(SCORES["trend"](jets), 100 + rising), np.append(jets["mass"], [100] * 300)
    events = np.append(np.arange(N), np.full(300, N))
    flat = jl.decorrelate(scores, mass, np.arange(N + 300) < N, events=events)[N:]
    assert (np.diff(flat) > 0).all()
    assert 0 < flat[0] < 1e-4 < 1 - 1e-4 < flat[-1] < 1


def test_it_is_flat_in_two_variables_at_once(jets):
    scores = jets["mass"] / jets["pt"] * np.exp(0.3 * jets["noise"] * jets["pt"] / 700)
    flat = jl.decorrelate(scores, jets[["mass", "pt"]], EVERY)
    cells = pd.qcut(jets["mass"], 6, labels=False) * 6 + pd.qcut(jets["pt"], 6, labels=False)
    assert max(worst_pull(flat, cells, efficiency) for efficiency in (0.5, 0.1, 0.01)) < 4
    assert spearmanr(flat, jets["noise"])[0] > 0.99


@pytest.mark.parametrize("negative", [0, 0.15])
def test_it_is_the_weighted_efficiency_that_is_flat(jets, negative):
    weights = np.exp(0.7 * jets["noise"] * np.tanh(np.log(jets["mass"] / 90))) * np.sign(
        jets["coin"] - negative
    )
    weighted, plain = (jl.decorrelate(SCORES["trend"](jets), jets["mass"], EVERY, w) for w in (weights, None))
    assert max(worst_pull(weighted, mass_bins(jets), cut, weights) for cut in (0.5, 0.1, 0.01)) < 4
    assert worst_pull(plain, mass_bins(jets), 0.1, weights) > 8


def test_a_jet_is_not_in_its_own_fit(jets):
    """In its own fit, an event with many copies would be measured mostly against itself."""
    scores, mass = np.append(jets["noise"][:4000], [2] * 400), np.append(jets["mass"][:4000], [90] * 400)
    events = np.append(np.arange(4000), [4000] * 400)
    together = jl.decorrelate(scores, mass, np.ones(4400, bool), events=events)
    apart = jl.decorrelate(scores, mass, np.ones(4400, bool))
    assert together[4000:].mean() > 0.9 > 0.8 > apart[4000:].mean()


def test_the_signal_has_no_part_in_the_fit(jets):
    background = jets["coin"] < 0.2
    first, second = (
        jl.decorrelate(jets["noise"].where(background, other), jets["mass"], background) for other in (0, 9)
    )
    np.testing.assert_array_equal(first[background], second[background])


def test_gaps_stay_gaps_and_count_as_failing(jets):
    unscored = jets["coin"] < 0.5 * expit((jets["mass"] - 100) / 30)
    mass = jets["mass"].mask(jets.index < 5)
    flat = jl.decorrelate(np.ma.array(jets["noise"], mask=unscored), mass.to_numpy(), EVERY)
    np.testing.assert_array_equal(np.isnan(flat), unscored | mass.isna())
    assert worst_pull(flat, mass_bins(jets), 0.1) < 4


def test_a_variable_with_few_values_or_one(jets):
    prongs = np.digitize(jets["mass"], [50, 100, 200])
    assert worst_pull(jl.decorrelate(prongs + jets["noise"], prongs, EVERY), prongs, 0.1) < 4
    assert spearmanr(jl.decorrelate(jets["noise"], np.ones(N), EVERY), jets["noise"])[0] > 0.999


def test_a_pandas_index_is_followed(jets):
    few = jets[:500].assign(background=True)
    expected = jl.decorrelate(few["noise"], few["mass"], few["background"])
    np.testing.assert_array_equal(
        jl.decorrelate(few["noise"], few[["mass"]][::-1], few["background"]), expected
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"against": np.ones((2, 500))}, "column_stack"),
        ({"against": np.ones((500, 5))}, "at most 4"),
        ({"is_background": np.arange(500) < 50}, "there are 50"),
        ({"events": np.zeros(500)}, "there are 1"),
        ({"weights": -np.ones(500)}, "more than zero"),
        ({"folds": 1}, "at least 2"),
    ],
)
def test_bad_input_is_refused(changes, message):
    arguments = {"scores": np.arange(500), "against": np.arange(500), "is_background": np.ones(500, bool)}
    with pytest.raises(jl.JetlensError, match=message):
        jl.decorrelate(**arguments | changes)
