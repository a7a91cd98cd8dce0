import awkward as ak
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import jetlens as jl


def sample(rng, n_background=2000, sizes=(400, 100, 30, 10, 5), shifts=(2.5, 0.5, 1.5, 0, 1)):
    """Normal scores, shifted by another amount in each kind, and the breadth that they should have."""
    kinds = np.concatenate([np.zeros(n_background, int), np.repeat(np.arange(len(sizes)), sizes)])
    signal = np.arange(len(kinds)) >= n_background
    scores = rng.normal(np.where(signal, np.array(shifts)[kinds], 0))
    return kinds, scores, signal, ndtr(np.array(shifts) - ndtri(0.9)).mean()


def by_hand(kinds, scores, signal, weights, efficiency=0.1):
    for threshold in np.unique(scores[~signal & ~np.isnan(scores)])[::-1]:
        above, tied = (weights[~signal & each].sum() for each in (scores > threshold, scores == threshold))
        share = (efficiency * weights[~signal].sum() - above) / tied
        if share <= 1:
            break
    passing = (scores > threshold) + min(share, 1) * (scores == threshold)
    groups = [signal & (kinds == kind) for kind in np.unique(kinds[signal])]
    return np.array([np.average(passing[each], weights=weights[each]) for each in groups])


@pytest.mark.parametrize("efficiency", [0.03, 0.1, 0.5, 1])
@pytest.mark.parametrize("digits", [0, 8])
def test_it_is_the_mean_weighted_efficiency_over_kinds(efficiency, digits):
    rng = np.random.default_rng(0)
    kinds, scores, signal, _ = sample(rng)
    scores, weights = scores.round(digits), rng.lognormal(0, 1, len(kinds))
    scores[rng.random(len(scores)) < 0.05] = np.nan
    found = jl.breadth(kinds, scores, signal, weights, efficiency)
    expected = by_hand(kinds, scores, signal, weights, efficiency)
    np.testing.assert_allclose(found.table["efficiency"], expected, atol=1e-12)
    assert found.value == pytest.approx(expected.mean())
    assert found.curve.at(found.working_point) == pytest.approx((found.background_efficiency, found.value))
    assert (found.n_kinds, found.n_unscored) == (5, np.isnan(scores).sum())
    assert found.table["jets"].tolist() == [400, 100, 30, 10, 5]
    assert found.interval[0] <= found.value <= found.interval[1]


def test_a_kinds_cross_section_does_not_matter():
    kinds, scores, signal, _ = sample(np.random.default_rng(1))
    plain, scaled = (
        jl.breadth(kinds, scores, signal, w) for w in (None, np.where(signal, 10.0**-kinds, 1e6))
    )
    assert (scaled.value, *scaled.interval) == pytest.approx((plain.value, *plain.interval))


@pytest.mark.parametrize("constant", [0, np.inf, -np.inf])
def test_a_constant_score_gets_what_a_random_one_does(constant):
    kinds, scores, signal, _ = sample(np.random.default_rng(2))
    found = jl.breadth(kinds, np.full_like(scores, constant), signal, background_efficiency=0.04)
    assert (found.value, found.background_efficiency, found.gain) == pytest.approx((0.04, 0.04, 0.2))
    assert found.n_gaining == 0


def test_the_gain_in_significance_and_the_kinds_that_double_it():
    kinds = [None] * 1000 + ["a"] * 10 + ["b"] * 10 + ["c"] * 10
    scores = [*range(1000), *[999] * 3, *[0] * 7, *[999] * 1, *[0] * 9, *[999] * 8, 0, 0]
    found = jl.breadth(kinds, scores, np.arange(1030) >= 1000, background_efficiency=0.01)
    assert (found.gain, found.n_gaining) == (pytest.approx(4), 2)


@pytest.mark.parametrize("digits", [0, 8])
@pytest.mark.parametrize("spread", [0, 1])
def test_too_tight_a_cut_gives_no_number_and_names_one_that_does(spread, digits):
    rng = np.random.default_rng(7)
    kinds, scores, signal, _ = sample(rng)
    jets = kinds, scores.round(digits), signal, rng.lognormal(0, spread, len(kinds))
    found = jl.breadth(*jets, 0.002)
    assert np.isnan([found.value, found.gain, *found.interval, *found.table["efficiency"]]).all()
    named = float(found.reason.split()[-1].rstrip("%.")) / 100
    assert named == 0.005 if spread == 0 else named > 0.007
    assert jl.breadth(*jets, named).value > 0
    assert "Too few background jets" in jl.breadth(*jets, 0.85 * named).reason


def test_a_small_sample_supports_a_loose_cut():
    kinds, scores, signal, _ = sample(np.random.default_rng(8), 60, (30, 30), (1, 2))
    assert jl.breadth(kinds, scores, signal, background_efficiency=0.3).value > 0.5


def test_kinds_may_be_any_labels_in_any_container():
    kinds, scores, signal, _ = sample(np.random.default_rng(3))
    names = np.array(["e", "d", "c", "b", "a"])[kinds]
    expected = jl.breadth(kinds, scores, signal).value
    for labels in (
        names,
        names.astype("S"),
        pd.Categorical(names, [*"abcdef"]),
        ak.Array(kinds - 1),
        kinds / 2,
    ):
        found = jl.breadth(labels, scores, signal)
        assert (found.value, found.n_kinds) == (pytest.approx(expected), 5)
    table = pd.DataFrame({"kind": names, "score": scores, "signal": signal})
    assert jl.breadth(table["kind"][::-1], table["score"], table["signal"]).value == pytest.approx(expected)
    with pytest.raises(jl.JetlensError, match="index"):
        jl.breadth(table["kind"].set_axis(table.index + 1), table["score"], table["signal"])


def test_signal_with_no_kind_is_left_out_with_a_warning():
    kinds, scores, signal, _ = sample(np.random.default_rng(4))
    with pytest.warns(jl.JetlensWarning, match="5 signal jets have no kind"):
        found = jl.breadth(np.ma.masked_equal(kinds, 4), scores, signal)
    assert found.value == pytest.approx(jl.breadth(kinds[:-5], scores[:-5], signal[:-5]).value)
    with pytest.warns(jl.JetlensWarning):
        assert "has a kind" in jl.breadth([None] * len(kinds), scores, signal).reason


@pytest.mark.parametrize(
    ("signal", "cause"), [([0, 0], "no signal"), ([1, 1], "no background"), ([], "no jets")]
)
def test_an_undefined_breadth_is_nan_with_its_reason(signal, cause):
    found = jl.breadth([7] * len(signal), [0.5] * len(signal), signal)
    assert np.isnan([found.value, *found.interval]).all()
    assert cause in found.reason


def test_negative_weights_subtract_and_cannot_take_a_kind_out_of_range():
    kinds = [0] * 100 + ["ok"] * 3 + ["wild"] * 2 + ["cancels"] * 2
    scores = [*range(100), 99, 99, 0, 99, 0, 99, 0]
    weights = [1] * 100 + [2, -1, 3] + [1, -0.99] + [1, -1]
    found = jl.breadth([str(kind) for kind in kinds], scores, [False] * 100 + [True] * 7, weights)
    assert found.table["efficiency"].dropna().to_dict() == pytest.approx({"ok": 0.25, "wild": 1})
    assert (found.value, found.n_kinds) == (pytest.approx(0.625), 2)
    assert found.curve.at(found.threshold)[1] == pytest.approx(0.625)
    assert 0 <= found.interval[0] < 0.625 < found.interval[1] <= 1


@pytest.mark.parametrize("case", ["plain", "weighted", "little background", "tiny kinds"])
def test_the_interval_covers_68_percent(case):
    rng, covered = np.random.default_rng(5), []
    options = {
        "little background": {"n_background": 200, "sizes": (300,) * 5},
        "tiny kinds": {"sizes": (2, 3, 5) * 10, "shifts": (0.5, 1.5, 2, 1, 0) * 6},
    }.get(case, {})
    for _ in range(300):
        kinds, scores, signal, truth = sample(rng, **options)
        weights = rng.uniform(0.1, 2, len(kinds)) if case == "weighted" else None
        low, high = jl.breadth(kinds, scores, signal, weights).interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) == pytest.approx(0.68, abs=0.08)


def test_copies_of_an_event_add_no_precision():
    kinds, scores, signal, _ = sample(np.random.default_rng(6))
    once, copies = jl.breadth(kinds, scores, signal), [np.tile(each, 4) for each in (kinds, scores, signal)]
    events = np.tile([f"event {i}" for i in range(len(kinds))], 4)
    assert jl.breadth(*copies, events=events).interval == pytest.approx(once.interval)
    assert jl.breadth(*copies).error < 0.6 * once.error


def test_a_perfect_detector_still_has_an_interval():
    found = jl.breadth([0] * 100 + [1, 1, 2, 2], range(104), [False] * 100 + [True] * 4)
    assert found.interval == pytest.approx((0.8, 1), abs=0.01)


@pytest.mark.parametrize(
    "bad", [{"background_efficiency": 10}, {"confidence": 68}, {"events": [1]}, {"weights": [1]}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(jl.JetlensError):
        jl.breadth([0, 0, 1], [1, 2, 3], [0, 0, 1], **bad)
