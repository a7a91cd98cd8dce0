import json

import numpy as np
import pytest
from resonances import WINDOW, dijet_table, hunt, toy
from scipy.stats import norm

from jetlens import BoostedDensity, JetlensError
from jetlens.detectors import CWoLa, TreeANODE
from jetlens.search.events import read_events
from jetlens.search.hunting import scan


def test_a_scan_finds_the_resonance_and_counts_its_tests():
    X, m, _ = toy(20_000, 250, noise=3)
    windows = scan(m, 0.2)
    assert windows == [(3.2, 3.4), (3.3, 3.5), (3.4, 3.6), (3.5, 3.7), (3.6, 3.8)]
    found = hunt(X, m, CWoLa(n_folds=3), windows, [0.1, 0.02])
    search, cut = found.best_window, found.best_cut
    assert (search.window, found.n_tests) == ((3.4, 3.6), 5 * 3 * 3)
    assert cut.significance > 5 > search.cuts[0].significance
    assert sum(cut.counts) == pytest.approx(cut.efficiency * sum(search.cuts[0].counts), abs=3)
    assert norm.sf(found.global_significance) == pytest.approx(45 * norm.sf(cut.significance), rel=1e-3)


def test_twenty_hunts_without_signal_find_none():
    values = []
    for seed in range(20):
        X, m, _ = toy(4000, 0, seed, relevant=2)
        eager = CWoLa(params={"alpha": 0, "n_estimators": 10}, n_folds=3)
        values.append(hunt(X, np.sort(m), eager, [WINDOW], [0.05], seed=seed).windows[0].cuts[1].significance)
    # Each is the best of three places of the peak, for which a normal significance has a mean of about 0.8.
    assert 0 < np.mean(values) < 1.2
    assert max(values) < 3


def test_tree_anode_carves_no_peak_out_of_background():
    X, m, _ = toy(20_000, 0)
    detector = TreeANODE(density=BoostedDensity(n_marginal_trees=30, n_copula_trees=200), n_folds=2)
    assert hunt(X, m, detector, [WINDOW]).best.significance < 3


def test_a_feature_that_follows_the_mass_shows_as_sculpting():
    X, m, _ = toy(10_000, 0)
    X[:, 0] += 5 * m
    found = hunt(X, m, CWoLa(n_folds=2), [WINDOW], [0.1], remove_dependence=False)
    assert found.global_significance is None
    assert "depends on the mass" in found.refusals[0]


@pytest.mark.parametrize(("seed", "cuts"), [(0, [0.1, 0.01, 0.001]), (8, [0.2, 0.05])])
def test_a_plain_mass_cut_on_the_shipped_background_gives_no_excess(seed, cuts):
    """The share of events with two heavy jets rises with mjj, and then levels off."""
    events = read_events("dijets")
    events = events[events.labels == 0]
    found = hunt(events.features[["m_light"]], events.masses, None, [(3300, 3700)], cuts, seed=seed)
    assert found.global_significance < 2


def test_a_broad_peak_well_above_its_background_is_usually_found():
    values = []
    for seed in range(5):
        X, m, is_signal = toy(8000, 150, seed, relevant=1, shift=3.0)
        m[is_signal] = np.clip(np.random.default_rng(seed).normal(3.5, 0.155, 150), 3.11, 3.89)
        values.append(hunt(X, m, None, [WINDOW], [0.02]).global_significance)
    assert np.median(values) > 3


@pytest.mark.parametrize("count", [200, 500, 1000])
def test_a_signal_that_fills_every_cut_is_not_taken_for_a_bend(count):
    X, m, _ = toy(4000, count, relevant=1, shift=3.0)
    assert hunt(X, m, None, [WINDOW], remove_dependence=False).global_significance > 6


def falling_events(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n), 2500 + rng.exponential(600, n)


def test_a_wider_range_pins_the_background_better_unless_the_user_narrows_it():
    score, masses = falling_events(100_000)
    wide, narrow = (
        hunt(score, masses, None, [(3300, 3700)], sideband=each).best_window for each in (None, 200)
    )
    assert wide.edges[0] == pytest.approx(2500, abs=1) and wide.edges[-1] == 4500
    assert (narrow.edges[0], narrow.edges[-1]) == wide.sidebands == (3100, 3900)
    assert wide.cut(0.001).expected_error < 0.8 * narrow.cut(0.001).expected_error


@pytest.mark.parametrize("count", [0, 120])
def test_a_scan_across_a_skims_step_finds_a_signal_and_nothing_else(count):
    (score, masses), rng = falling_events(60_000, 1), np.random.default_rng(2)
    kept = ((masses > 3030) | (rng.random(len(masses)) < 0.1)) & (masses < 4200)
    score, masses = (
        np.append(score[kept], rng.normal(3, 1, count)),
        np.append(masses[kept], rng.normal(3500, 50, count)),
    )
    found = hunt(score, masses, None, scan(masses, 200))
    assert (
        found.global_significance > 5 and found.best_cut.peak == 3500
        if count
        else found.global_significance < 2
    )
    near, across = (next(each for each in found.windows if each.window[0] == low) for low in (3200, 2900))
    assert 3030 < near.edges[0] < 3100 and "clear of a step near 30" in near.notes[0]
    assert across.cuts[0].significance is None and "only cuts are tested" in across.notes[0]


def test_features_that_follow_the_mass_only_far_away_cost_the_far_range():
    score, masses = falling_events(60_000)
    found = hunt(score + (masses < 2800), masses, None, [(3300, 3700)], remove_dependence=False)
    assert found.global_significance < 2 and found.best_window.edges[0] == pytest.approx(3100, abs=1)
    assert "only the sidebands" in found.best_window.notes[0]


def test_a_window_in_which_nothing_can_be_tested_is_refused():
    score, masses = falling_events(40_000)
    kept = (masses > 3450) | (np.arange(len(masses)) % 3 == 0)
    found = hunt(score[kept], masses[kept], None, [(3300, 3700)], [1])
    assert found.global_significance is None and "no test can be made" in found.refusals[0]


@pytest.mark.parametrize("window", [WINDOW, (3.35, 3.65)])
def test_rounded_masses_give_the_significance_of_exact_ones(window):
    X, m, _ = toy(60_000, 0, relevant=1)
    idle = CWoLa(params={"n_estimators": 1}, n_folds=2)
    exact, rounded = (hunt(X, each, idle, [window], []).windows[0].cuts[0] for each in (m, m.round(2)))
    assert rounded.significance == pytest.approx(exact.significance, abs=1)
    assert rounded.fit_p_value > 0.01


def test_a_hunt_refuses_scores_that_are_not_out_of_fold():
    with pytest.raises(JetlensError, match="at least 2 folds"):
        hunt(*toy(1000, 0)[:2], CWoLa(n_folds=1), [WINDOW])


@pytest.fixture
def events(tmp_path):
    dijet_table(8000, 400).to_csv(tmp_path / "events.csv", index=False)
    return tmp_path / "events.csv"


def test_the_command_reports_writes_and_draws(run_cli, events, tmp_path):
    output, plot = tmp_path / "hunt.json", tmp_path / "hunt.svg"
    arguments = ["hunt", events, "--signal-region", 3300, 3700, "--folds", 2, "-o", output]
    status, text, _ = run_cli(*arguments, "--plot", plot, "--toys", 2)
    result = json.loads(output.read_text())
    assert status == 0
    assert result["features"] == ["m_light", "delta_m", "tau21_light", "tau21_heavy"]
    assert result["best"]["significance"] > 5
    assert f"{result['best']['significance']:.2f} sigma, in 3300-3700" in text
    assert f"for 1 window and {result['n_tests']} tests" in text
    assert "No cut was made at 0.1%" in text
    assert "fake a discovery" in " ".join(text.split())
    assert "0 of 2 hunts did as well" in text
    assert "<svg" in plot.read_text()
    assert "already exists" in run_cli(*arguments)[2]
    assert run_cli(*arguments, "--overwrite", "--inject", 0)[0] == 0
    assert max(cut["significance"] for cut in json.loads(output.read_text())["windows"][0]["cuts"][1:]) < 2


def test_truth_labels_do_not_change_a_hunt(run_cli, tmp_path):
    table, reports = dijet_table(3000, 200), []
    for name, each in (
        ("with", table.rename(columns={"is_signal": "Label"})),
        ("without", table.drop(columns="is_signal")),
    ):
        each.to_parquet(tmp_path / name)
        reports.append(
            run_cli("hunt", tmp_path / name, "--signal-region", 3300, 3700, "--folds", 2)[1].splitlines()[1:]
        )
    assert reports[0] == reports[1] != []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --signal-region"),
        (["--signal-region", 3.3, 3.7], "region in TeV and the mass in GeV"),
        (["--signal-region", 3000, 3500], "lower sideband"),
        (["--scan", 0.2], "over the limit of 200"),
        (["--scan", 200, "--step", 1e-320], "over the limit of 200"),
        (["--scan", 200, "--step", "nan"], "step of a scan must be positive"),
        (["--scan", 200, "--toys", 10**18], "number of toys"),
        (["--scan", 200, "--peak-width", 0.05], "width from 12.5 to 100"),
        (["--scan", 5000], "No window of width 5000"),
        (["--scan", 200, "--cut", 10], "share of events kept"),
        (["--scan", 200, "--method", "magic"], "Unknown method 'magic'"),
        (["--scan", 200, "--feature", "is_signal"], "truth label"),
        (["--scan", 200, "--inject", 401], "only 400 are labelled"),
        (["--scan", 200, "-o", ".", "--overwrite"], "is a folder"),
        (["--scan", 200, "-o", f"{__file__}/hunt.json"], "not a writable folder"),
        (["--scan", 200, "--plot", "x.doc"], "must end in"),
    ],
)
def test_the_command_names_bad_input(run_cli, events, options, message):
    status, _, error = run_cli("hunt", events, *options)
    assert (status, error.count("\n")) == (1, 1)
    assert message in error


@pytest.mark.parametrize("where", [["--scan", 200], ["--signal-region", 3300, 3700]])
def test_injecting_nothing_into_pure_signal_leaves_nothing_to_search(run_cli, tmp_path, where):
    dijet_table(0, 50).to_csv(tmp_path / "signal.csv", index=False)
    assert "no events to search" in run_cli("hunt", tmp_path / "signal.csv", *where, "--inject", 0)[2]
