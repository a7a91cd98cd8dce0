"""Events that are given twice, and events with weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import jetlens as jl
from jetlens.search import wording
from jetlens.search.counting import first_copies, refuse_rows_of_jets, unweighted

WINDOW = (3300, 3700)


def background(n=40_000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"mjj": 2900 + rng.exponential(500, n), "nn": rng.normal(size=n)})


def test_a_few_events_that_are_held_back_confirm_nothing():
    events = background(3000)
    events.loc[events.index[events.mjj.between(3450, 3550)][:60], "nn"] += 5
    found = jl.hunt(events, WINDOW, score="nn", cuts=[0.02], hold_back=0.02)
    assert found.best.efficiency == 0.02 and found.confirmation.significance is None
    assert "too few for a test" in wording.confirmation(found)


def test_a_row_for_each_jet_is_refused_but_rounded_masses_of_two_files_are_not():
    events = background(4000).assign(event=range(4000))
    with pytest.raises(jl.JetlensError, match="4,000 rows have the event number and the mass of another"):
        jl.hunt(pd.concat([events, events.assign(nn=events.nn + 0.1)]), WINDOW, score="nn")
    both = pd.concat([events, background(4000, 1).assign(event=range(4000))])
    refuse_rows_of_jets(both.mjj.round(-3).to_numpy(), both.event.to_numpy())


@pytest.mark.parametrize("score", ["nn", "flag"])
def test_copies_count_once_and_are_reported(score, tmp_path, run_cli):
    events = background().assign(flag=lambda table: (table.nn > 2) + 1.0)[["mjj", score]]
    inside = events[events.mjj.between(3450, 3550)]
    given = pd.concat([events, inside[:900], inside.loc[[inside[score].idxmax()] * 30]])
    once, found = (jl.hunt(each, WINDOW, score=score) for each in (events, given))
    assert (found.copies, found.events) == (930, 40_000) and found.windows == once.windows
    assert np.isnan(found.scores[40_000:]).all()
    given.to_parquet(tmp_path / "events.parquet", index=False)
    text = run_cli("hunt", tmp_path / "events.parquet", "--signal-region", *WINDOW, "--score", score)[1]
    assert "930 further events repeat" in text


def test_coarse_values_that_agree_by_chance_are_no_copies_unless_their_ids_agree_too():
    events = background(5000).round({"mjj": -1, "nn": 0})
    assert first_copies(events[["nn"]], events.mjj.to_numpy()).all()
    twice = pd.concat([events, events[:700]])
    found = first_copies(twice[["nn"]], twice.mjj.to_numpy(), twice.index.to_numpy())
    assert found.tolist() == [True] * 5000 + [False] * 700


def test_copies_that_cannot_be_told_from_chance_are_refused():
    events = background(20_000).round({"mjj": 0, "nn": 1})
    twice = pd.concat([events, events])
    with pytest.raises(jl.JetlensError, match="too coarse to tell which are copies"):
        first_copies(twice[["nn"]], twice.mjj.to_numpy())


def test_unweighted_events_follow_the_weighted_distribution():
    masses = np.random.default_rng(0).random(20_000)
    kept = unweighted(3 * masses, masses, None, 0)
    assert kstest(masses[kept] ** 2, "uniform").pvalue > 0.01 and kept.mean() == pytest.approx(0.5, abs=0.01)


def test_weights_that_undo_a_peak_of_high_scores_leave_no_excess_and_keep_a_signal():
    events, rng = background(110_000), np.random.default_rng(1)
    oversampled = 1 + 2.5 * (events.nn > 2) * np.exp(-0.5 * ((events.mjj - 3500) / 100) ** 2)
    events = events.assign(weight=1 / oversampled)[3.5 * rng.random(len(events)) < oversampled]
    assert jl.hunt(events.drop(columns="weight"), WINDOW, score="nn").best_cut.counting_significance > 5
    found = jl.hunt(events, WINDOW, score="nn")
    assert found.global_significance < 2.5 and found.best_cut.counting_significance < 3.5
    assert found.thinned == pytest.approx((1 - events.weight).sum(), rel=0.2)
    signal = pd.DataFrame({"mjj": rng.normal(3500, 90, 200), "nn": rng.normal(3, 1, 200), "weight": 0.8})
    assert jl.hunt(pd.concat([events, signal]), WINDOW, score="nn").global_significance > 5


def test_equal_weights_and_weights_far_away_change_nothing():
    events = background(10_000)
    plain = jl.hunt(events, WINDOW, score="nn")
    for weights in (-0.02, np.where(events.mjj > 4600, 1000.0, 1.0)):
        assert jl.hunt(events.assign(weight=weights), WINDOW, score="nn").windows == plain.windows


@pytest.mark.parametrize(("odd", "message"), [(-1, "negative"), (np.nan, "missing"), (50, "so uneven")])
def test_weights_that_cannot_be_undone_are_refused(odd, message):
    events = background(5000)
    with pytest.raises(jl.JetlensError, match=message):
        jl.hunt(events.assign(weight=np.where(events.index % 100, 1, odd)), WINDOW, score="nn")


def test_a_limit_refuses_weighted_data_and_counts_copies_once(tmp_path):
    events, rng = background(8000), np.random.default_rng(1)
    signal = pd.DataFrame({"mjj": rng.normal(3500, 60, 400), "nn": rng.normal(3, 1, 400)})
    with pytest.raises(jl.JetlensError, match="uneven weights"):
        jl.limit(events.assign(weight=events.index), WINDOW, tmp_path, signal=signal)
    twice, options = pd.concat([events, events[:2000]]), {"sizes": [20, 200], "repeats": 1, "cut": 0.05}
    scan = jl.injection_scan(
        twice.nn, twice.mjj, signal.nn, signal.mjj, WINDOW, tmp_path, detector=None, **options
    )
    assert (scan.events, scan.copies) == (8000, 2000)
