"""Removing the features' dependence on the mass, and the checks and toys that guard a hunt."""

import json

import numpy as np
import pandas as pd
import pytest
from resonances import WINDOW, dijet_table, hunt, toy
from scipy.stats import ks_2samp, kstest

from jetlens.detectors import CWoLa
from jetlens.search.dependence import without_dependence
from jetlens.search.hunting import with_toys
from jetlens.search.leftover import leftover
from jetlens.search.looks.look import Data
from jetlens.search.settings import Plan
from jetlens.search.toys import ToyHunts, Toys, toy_p_value
from jetlens.studies.resonant import sample
from jetlens.studies.resonant.dependences import DEPENDENCES

X, M, _ = toy(30_000, 0, relevant=2)
U, INSIDE = (M - 3.5) / 0.4, (WINDOW[0] <= M) & (WINDOW[1] >= M)


def search(table, masses, windows):
    return hunt(table, masses, None, windows, [0.1])


def removed(table, masses=M):
    return without_dependence(table, masses, WINDOW, np.random.default_rng(0))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_feature_that_soars_at_the_end_of_a_sideband_is_mapped_or_refused(seed):
    """A whole bin of the sideband then lies in the feature's far tail."""
    table, masses, _ = toy(2000, 0, seed, relevant=1)
    found = search(table + 1250 * np.maximum(masses[:, None] - 3.86, 0), masses, [WINDOW])
    assert found.best_window.dependence_removed
    assert found.refusals or found.global_significance < 3


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 0.5 * U,
        lambda x: x * (1 + 0.4 * U),
        lambda x: np.abs(x) + 0.3 * U,
        lambda x: x + 0.8 * U**2,
        lambda x: np.exp(x * (1 + 0.3 * U)),
    ],
    ids=["shift", "scale", "edge", "parabola", "shape"],
)
def test_a_feature_is_the_same_at_every_mass_afterwards_and_keeps_its_order(change):
    drifting = change(X[:, 0])
    flat = removed(np.column_stack([drifting, X[:, 1]]))
    low, middle = U < -0.5, np.abs(U) < 0.25
    assert ks_2samp(drifting[low], drifting[middle]).statistic > 0.06
    assert ks_2samp(flat[low, 0], flat[middle, 0]).statistic < 0.035
    near = np.abs(U) < 0.02
    assert pd.Series(flat[near, 0]).corr(pd.Series(drifting[near]), "spearman") > 0.98
    assert np.array_equal(flat[:, 1], X[:, 1])


def test_a_correlation_that_changes_is_steadied():
    table = np.column_stack([X[:, 0], 0.5 * U * X[:, 0] + np.sqrt(1 - 0.25 * U**2) * X[:, 1]])
    before, after = (
        [np.corrcoef(each[side].T)[0, 1] for side in (U < -0.5, U > 0.5)] for each in (table, removed(table))
    )
    assert before[1] - before[0] > 0.7
    assert after[1] == pytest.approx(after[0], abs=0.06)


def test_only_the_sidebands_teach_the_removal():
    table = X.copy()
    table[INSIDE, 0] += 3 * U[INSIDE]
    assert np.array_equal(removed(table), table)


def test_the_test_of_what_is_left_names_a_correlation_and_passes_a_signal():
    rng = np.random.default_rng(0)
    turned = np.column_stack([X[:, 0], X[:, 1] + 0.15 * U * X[:, 0]])
    found = leftover(turned, ["a", "b"], M, rng.random(len(M)), WINDOW, rng)
    assert found.subject == "the correlation of 'a' and 'b'" and found.significance > 5

    table, masses, _ = toy(30_000, 3000, relevant=2)
    ranks = pd.Series(table.sum(axis=1)).rank(ascending=False, pct=True).to_numpy()
    assert leftover(table, ["a", "b"], masses, ranks, WINDOW, rng).significance < 2


def test_a_hunt_is_not_fooled_by_a_shift_and_still_finds_a_signal():
    found = {}
    for count in (0, 250):
        table, masses, _ = toy(20_000, count, relevant=2)
        table += 2 * masses[:, None]
        found[count] = hunt(table, masses, CWoLa(n_folds=3), [WINDOW])
        assert found[count].best_window.dependence_removed == ("0", "1")
    assert found[0].global_significance < 2
    assert found[250].global_significance > 4


@pytest.mark.slow
def test_a_kink_that_moves_through_the_window_is_no_discovery():
    events = DEPENDENCES["edge"].applied(sample.load("dijets").with_signal(0, 0))
    assert hunt(events.features, events.masses, CWoLa(n_folds=3), [WINDOW]).best.significance < 3


def test_a_score_that_prefers_the_middle_is_refused_as_it_is_and_mended_by_default():
    score = (X[:, 0] - 0.6 * U**2)[:, None]
    kept = hunt(score, M, None, [WINDOW], remove_dependence=False)
    assert kept.best_window.cuts[1].counting_significance > 5 and kept.global_significance is None
    assert "Try" in kept.refusals[0]
    assert hunt(score, M, None, [WINDOW]).global_significance < 2


def test_another_peak_in_a_sideband_is_no_excess_in_the_window():
    masses = np.concatenate([M[:-1200], np.random.default_rng(0).normal(3.22, 0.01, 1200)])
    found = hunt(X[:, :1], masses, None, [WINDOW])
    assert found.global_significance < 2 and "a peak near 3.2" in found.best_window.notes[0]


def test_toys_keep_the_spectrum_and_the_drift_but_not_the_signal():
    table, masses, _ = toy(30_000, 400, relevant=2, shift=3)
    table[:, 0] += 2 * (masses - 3.5)
    drawn, drawn_masses = Toys(table, masses, (3.1, 3.9), WINDOW, 3).draw(np.random.default_rng(0))
    assert ks_2samp(drawn_masses, masses).statistic < 0.015
    assert np.polyfit(drawn_masses, drawn[:, 0], 1)[0] == pytest.approx(2, abs=0.2)
    at_peak, drawn_at_peak = (np.abs(each - 3.5) < 0.1 for each in (masses, drawn_masses))
    assert at_peak[table[:, 1] > 2.7].mean() > 0.65
    assert drawn_at_peak[drawn[:, 1] > 2.7].mean() == pytest.approx(drawn_at_peak.mean(), abs=0.05)


def test_toys_never_strengthen_the_fits_own_p_value():
    """A bend that the fit allows for still lifts the data above toys that have none."""
    table, plan = pd.DataFrame(X[:3000, :1]), Plan(cuts=[0.1])
    found = search(table, M[:3000], [WINDOW])
    lifted = found.but(best=found.best.but(significance=50), global_significance=0.0)
    assert with_toys(lifted, Data.of(table, M[:3000]), plan, 4).toy_p_value == 0.5
    assert (
        with_toys(lifted.but(global_significance=5.0), Data.of(table, M[:3000]), plan, 4).toy_p_value == 1 / 5
    )


def test_a_toy_leaves_out_the_windows_that_it_fills_too_thinly():
    masses = -np.log(np.linspace(1, 0, 2000, endpoint=False))
    table = pd.DataFrame(X[:2000, :1])
    toys = ToyHunts.of(table, masses, (0, 5.05), (1.0, 2.0), [(1.0, 2.0), (2.65, 3.45)], Plan())
    assert {len(toys.draw(number)[2]) for number in range(12)} == {1, 2}


@pytest.mark.slow
def test_the_toys_p_values_of_two_hundred_backgrounds_are_uniform():
    pairs = []
    for seed in range(200):
        table, masses, _ = toy(2000, 0, seed, relevant=1)
        table[:, 0] += 3 * masses
        found = search(table, masses, [(3.3, 3.5), (3.5, 3.7)])
        found = with_toys(found, Data.of(pd.DataFrame(table), masses), Plan(cuts=[0.1], seed=seed), 1)
        pairs.append([found.best.significance, *found.toy_best])
    real, made_up = np.transpose(pairs)
    assert kstest([toy_p_value(each, made_up) for each in real], "uniform").statistic < 0.15  # 2% of the time


def test_the_command_writes_null_and_says_why(run_cli, tmp_path):
    table = dijet_table(10_000, 0)
    table.assign(m_light=table.m_light + 0.2 * table.mjj).to_parquet(tmp_path / "shifted.parquet")
    command = [
        "hunt",
        tmp_path / "shifted.parquet",
        "--signal-region",
        3300,
        3700,
        "--folds",
        2,
        "--overwrite",
    ]
    output = tmp_path / "hunt.json"
    assert "removed from m_light." in run_cli(*command, "-o", output)[1]
    assert json.loads(output.read_text())["global_significance"] < 2.5
    status, text, _ = run_cli(*command, "-o", output, "--keep-dependence", "--toys", 1)
    result = json.loads(output.read_text())
    assert (status, result["global_significance"], result["toy_p_value"]) == (0, None, None)
    assert "No significance is given" in text and "Global:" not in text
