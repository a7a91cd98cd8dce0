import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from scipy.stats import spearmanr

import jetlens as jl
from jetlens.evaluation.flat import FlatFit
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.knots import influence
from jetlens.studies.breadth import Sample
from jetlens.studies.known_truth import MadeUp, coverage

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


@pytest.fixture(scope="module")
def groomed():
    """The groomed mass is at most the plain one, and often equal to it. The signal is the more so."""
    return MadeUp.draw(np.random.default_rng(0), 20_000, 9000, weighted=False)


def test_a_hard_edge_is_mended(groomed):
    mass, softdrop = groomed.masses[~groomed.signal].T
    flat = jl.decorrelate(softdrop, mass, np.ones(len(mass), bool))
    assert max(worst_pull(flat, pd.qcut(mass, 40, labels=False), cut) for cut in (0.5, 0.1, 0.01)) < 4
    assert spearmanr(flat, softdrop / mass)[0] > 0.7


def test_a_jump_is_mended_where_it_is_and_nowhere_else(jets):
    inside = jets["mass"].between(80, 100).to_numpy()
    fit = FlatFit(2.0 * inside + jets["noise"], jets["mass"], EVERY)
    assert max(worst_pull(fit.scores, pd.qcut(jets["mass"], 200, labels=False), e) for e in (0.5, 0.1)) < 4.5
    far = ~jets["mass"].between(65, 125).to_numpy()
    assert 0 < fit.blurred < 0.2
    assert spearmanr(fit.scores[far], jets["noise"][far])[0] > 0.97


def test_a_score_that_cannot_be_made_flat_is_refused(jets):
    stripes = np.floor(jets["mass"].rank(pct=True) * 70) % 2
    with pytest.raises(jl.JetlensError, match="too sharply to be made flat"):
        jl.decorrelate(1.5 * stripes + jets["noise"], jets["mass"], EVERY)


@pytest.mark.parametrize(
    "cut",
    [lambda m, g: g, lambda m, g: g / m, lambda m, g: m - g, lambda m, g: -np.abs(g - 170)],
    ids=["groomed mass", "ratio", "difference", "window"],
)
def test_a_cut_on_the_masses_is_as_narrow_as_a_random_score(groomed, cut):
    flat = jl.decorrelate(cut(*groomed.masses.T), groomed.masses, ~groomed.signal)
    for efficiency in (0.1, 0.01):
        found = jl.breadth(groomed.kinds, flat, groomed.signal, background_efficiency=efficiency)
        assert found.value == pytest.approx(efficiency, abs=3 * found.error)


def test_a_weighted_background_is_flat_in_the_far_tail():
    rng = np.random.default_rng(1)
    drawn, fresh = MadeUp.draw(rng, 25_000, 0, weighted=True), MadeUp.draw(rng, 200_000, 0, weighted=False)
    flat = FlatFit(drawn.scores, drawn.masses, ~drawn.signal, drawn.weights).apply(fresh.scores, fresh.masses)
    for variable in fresh.masses.T:
        quarters = pd.qcut(variable, 4, labels=False)
        for efficiency, tolerance in ((0.1, 0.15), (0.01, 0.25), (0.001, 0.6)):
            kept = np.bincount(quarters, flat >= 1 - efficiency) / np.bincount(quarters)
            np.testing.assert_allclose(kept, efficiency, rtol=tolerance)


@pytest.mark.parametrize("heavy", [400, 700, 3000])
def test_signal_gains_nothing_by_being_heavier_than_the_background(heavy):
    rng, kept = np.random.default_rng(2), []
    signal = np.arange(5000) >= 3000
    for _ in range(4):
        mass = np.where(signal, heavy * rng.lognormal(0, 0.1, 5000), rng.lognormal(4.5, 0.55, 5000))
        flat = jl.decorrelate(mass + 40 * rng.normal(size=5000), mass, ~signal)[signal]
        kept.append([np.mean(flat >= 0.9), np.mean(flat >= 0.99)])
    assert (np.mean(kept, axis=0) < [0.16, 0.025]).all()


def test_copies_of_jets_are_not_taken_for_unevenness(jets):
    copied = pd.concat([jets[:3000]] * 6)
    fit = FlatFit(copied["noise"].to_numpy(), copied["mass"].to_numpy(), np.ones(18_000, bool))
    assert fit.blurred == 0
    assert spearmanr(fit.scores, copied["noise"])[0] > 0.97


def test_a_fit_can_be_applied_to_other_jets(jets):
    scores, mass = jets["noise"][:3000].round(1), jets["mass"][:3000]
    fit, rows = FlatFit(scores, mass, jets["coin"][:3000] < 0.7), np.arange(0, 3000, 7)
    np.testing.assert_array_equal(fit.apply(scores[rows], mass[rows], rows), fit.scores[rows])
    others = fit.apply(jets["noise"][3000:].round(1), jets["mass"][3000:])
    assert np.mean(others >= 0.9) == pytest.approx(0.1, abs=0.02)


def test_the_error_of_a_flat_breadth_includes_the_fit_unasked(groomed):
    flat, rows = (
        jl.decorrelate(groomed.scores, groomed.masses, ~groomed.signal),
        np.arange(1, len(groomed.kinds)),
    )
    labels, plain = (groomed.kinds[rows], groomed.signal[rows]), np.array(flat)[rows]
    unasked, bare = (jl.breadth(labels[0], scores, labels[1]) for scores in (flat[rows], plain))
    asked = jl.breadth(labels[0], plain, labels[1], flat_in=groomed.masses[rows])
    assert unasked.error == asked.error > 1.1 * bare.error
    assert type(flat >= 0.9) is np.ndarray
    assert isinstance(flat.mean(), float)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_the_intervals_of_flat_breadths_hold_a_known_truth(weighted):
    rows = coverage(np.random.default_rng(3), 60, 20_000, 12_000, weighted)
    assert np.mean([row["covered_68"] for row in rows]) == pytest.approx(0.68, abs=0.12)
    assert min(row["covered_95"] for row in rows) > 0.8


def test_a_stake_falls_on_the_jets_at_its_place_but_never_on_one_alone():
    jets, stakes = np.full((1, 1, 20), 1e6), np.random.default_rng(0).random((1, 1, 20))
    np.testing.assert_allclose(influence(stakes, jets, jets, jets, 2.0), stakes / jets, rtol=1e-3)
    jets[..., 0] = 0.001  # how many are due there
    found = influence(stakes, jets, jets, jets, 2.0)
    assert found[0, 0, 0] < stakes[0, 0, 0] / 2
    assert (found * jets).sum() == pytest.approx(stakes.sum())


@pytest.mark.slow
def test_a_few_jets_in_an_empty_corner_of_the_masses_do_not_inflate_the_error():
    """High tau2 keeps signal of 10 GeV that grooming leaves whole, and hardly any QCD is like that."""
    _, jets = Sample.of(jl.Atlas.open("probes-500").store).first_group()
    rng, values = np.random.default_rng(1), []

    def measured(sample):
        return sample.breadth(sample.flat(sample.observables["tau2"].to_numpy()), 0.01)

    for _ in range(20):
        values.append(measured(jets[rng.integers(len(jets.signal), size=len(jets.signal))]).value)
    assert 0.6 < measured(jets).error / np.std(values, ddof=1) < 2


def test_folds_keep_events_together_and_are_even():
    events = np.random.default_rng(0).integers(1000, size=5000)
    fold = pd.Series(deal_folds(events, 4, 0)).groupby(events)
    assert (fold.nunique() == 1).all()
    assert np.ptp(np.bincount(fold.first())) <= 1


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
        ({"folds": 10**9}, "at most"),
    ],
)
def test_bad_input_is_refused(changes, message):
    arguments = {"scores": np.arange(500), "against": np.arange(500), "is_background": np.ones(500, bool)}
    with pytest.raises(jl.JetlensError, match=message):
        jl.decorrelate(**arguments | changes)


def test_a_table_that_is_sorted_by_its_score_keeps_the_score(jets):
    """Many jets share the groomed mass 0, and their order must not pass for a lack of scatter."""
    table = jets.assign(groomed=jets["mass"] * (2 * jets["coin"] - 1).clip(0))[:10_000].sort_values("noise")
    flat = jl.decorrelate(table["noise"], table[["mass", "groomed"]], EVERY[:10_000])
    assert spearmanr(flat, table["noise"])[0] > 0.97


def test_a_function_of_the_variables_is_reported_as_noise(jets):
    assert FlatFit(np.sqrt(jets["mass"]), jets["mass"], EVERY).blurred > 0.95
