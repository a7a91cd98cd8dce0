import json

import numpy as np
import pytest
from resonances import WINDOW, dijet_table, hunt, toy
from scipy.stats import kstest, norm

from jetlens import BoostedDensity, JetlensError, JetlensWarning
from jetlens.detectors import CWoLa, TreeANODE
from jetlens.detectors.resonant.folds import CrossFitted
from jetlens.search.bump import fit_bump
from jetlens.search.events import read_events
from jetlens.search.hunting import scan

BINS = np.arange(16)
INSIDE = (BINS >= 4) & (BINS < 12)


def test_a_flat_fit_gives_li_and_mas_significance():
    counts = np.where(INSIDE, 20, 10)
    on, off = 160, 80
    exact = np.sqrt(2 * (on * np.log(2 * on / (on + off)) + off * np.log(2 * off / (on + off))))
    bump = fit_bump(counts, np.ones(16), BINS, INSIDE, degree=0)
    assert (bump.significance, bump.expected, bump.error) == pytest.approx((exact, 80, 80**0.5), rel=1e-3)
    assert fit_bump(30 - counts, np.ones(16), BINS, INSIDE, degree=0).significance == pytest.approx(
        -exact, rel=1e-3
    )


@pytest.mark.parametrize("size", [3, 20_000])
def test_significances_of_poisson_backgrounds_are_standard_normal(size):
    rng, exposure = np.random.default_rng(0), np.exp(-0.1 * BINS)
    means = size * exposure * np.exp(0.05 * BINS)
    values = [fit_bump(rng.poisson(means), exposure, BINS, INSIDE, 1).significance for _ in range(200)]
    assert kstest(values, "norm").pvalue > 0.01


def test_empty_sidebands_give_a_finite_answer():
    bump = fit_bump(INSIDE * 2, np.ones(16), BINS, INSIDE, 1)
    assert 3 < bump.significance < 6
    assert np.isfinite([bump.expected, bump.error]).all()


def test_a_scan_finds_the_resonance_and_counts_its_tests():
    X, m, _ = toy(20_000, 250, noise=3)
    windows = scan(m, 0.2)
    assert windows == [(3.2, 3.4), (3.3, 3.5), (3.4, 3.6), (3.5, 3.7), (3.6, 3.8)]
    found = hunt(X, m, CWoLa(n_folds=3), windows, [0.1, 0.02])
    search, cut = found.best_window, found.best_cut
    assert (search.window, found.n_tests) == ((3.4, 3.6), 15)
    assert cut.significance > 5 > search.cuts[0].significance
    assert sum(cut.counts) == pytest.approx(cut.efficiency * sum(search.cuts[0].counts), abs=3)
    assert norm.sf(found.global_significance) == pytest.approx(15 * norm.sf(cut.significance), rel=1e-3)


def test_twenty_hunts_without_signal_find_none():
    values = []
    for seed in range(20):
        X, m, _ = toy(4000, 0, seed, relevant=2)
        eager = CWoLa(params={"alpha": 0, "n_estimators": 10}, n_folds=3)
        values.append(hunt(X, np.sort(m), eager, [WINDOW], [0.05], seed=seed).windows[0].cuts[1].significance)
    assert abs(np.mean(values)) < 0.6
    assert 0.4 < np.std(values) < 1.3
    assert max(values) < 3


class MeanDifference(CrossFitted):
    """CWoLa at its plainest: project on the signal region's mean features less the sidebands'."""

    def __init__(self, signal_region=WINDOW, n_folds=2, random_state=None):
        self.signal_region, self.n_folds, self.random_state = signal_region, n_folds, random_state

    def fit(self, X, m):
        X = np.asarray(X)
        inside = (m > self.signal_region[0]) & (m < self.signal_region[1])
        self._fit_folds(X, lambda rows, _: X[rows & inside].mean(axis=0) - X[rows & ~inside].mean(axis=0))
        return self

    def score_samples(self, X):
        X = np.asarray(X)
        return self._score_folds(X, lambda direction, rows: X[rows] @ direction)


def test_a_significance_after_a_cut_is_that_of_the_counts_over_root_two():
    """Folds train on each other, so a fluctuation that two of them share is counted twice."""
    X, m, _ = toy(4000, 300, relevant=2)
    found = hunt(X, m, MeanDifference(), [WINDOW], [0.05], degree=0)
    uncut, cut = found.windows[0].cuts
    # With a constant pass rate, the significance of the counts is Eq. 17 of Li and Ma (1983).
    on, off = cut.observed, sum(cut.counts) - cut.observed
    share = uncut.observed / sum(uncut.counts)
    counted = np.sqrt(
        2 * (on * np.log(on / share / (on + off)) + off * np.log(off / (1 - share) / (on + off)))
    )
    assert counted > 4
    assert cut.significance == pytest.approx(counted / np.sqrt(2), rel=1e-3)
    assert uncut.significance == uncut.counting_significance != 0
    assert norm.sf(found.global_significance) == pytest.approx(
        1 - norm.cdf(max(cut.significance, uncut.significance)) ** 2, rel=1e-3
    )


def test_tree_anode_carves_no_peak_out_of_background():
    X, m, _ = toy(20_000, 0)
    detector = TreeANODE(density=BoostedDensity(n_marginal_trees=30, n_copula_trees=200), n_folds=2)
    assert hunt(X, m, detector, [WINDOW]).best.significance < 3


def test_a_feature_that_follows_the_mass_shows_as_sculpting():
    X, m, _ = toy(10_000, 0)
    X[:, 0] += 5 * m
    found = hunt(X, m, CWoLa(n_folds=2), [WINDOW], [0.1], remove_dependence=False)
    assert found.windows[0].cuts[1].fit_p_value < 0.01
    assert found.global_significance is None
    assert "depends on the mass" in found.refusals[0]


@pytest.mark.parametrize(
    ("seed", "cuts"), [(0, [0.1, 0.01, 0.001]), (8, [0.1, 0.01, 0.001]), (0, [0.2, 0.05])]
)
def test_a_plain_mass_cut_on_the_shipped_background_gives_no_excess(seed, cuts):
    """The share of events with two heavy jets rises with mjj, and then levels off."""
    events = read_events("dijets")
    events = events[events.labels == 0]
    stiff, bent = (
        hunt(events.features[["m_light"]], events.masses, None, [(3300, 3700)], cuts, degree=each, seed=seed)
        for each in (1, 2)
    )
    assert stiff.best.significance > 3
    assert stiff.global_significance is None
    assert "bends with the mass" in stiff.refusals[0]
    assert bent.global_significance < 2


@pytest.mark.parametrize("seed", range(5))
def test_a_broad_peak_well_above_its_background_is_not_put_down_to_a_bend(seed):
    X, m, is_signal = toy(8000, 150, seed, relevant=1, shift=3.0)
    m[is_signal] = np.clip(np.random.default_rng(seed).normal(3.5, 0.155, 150), 3.11, 3.89)
    found = hunt(X, m, None, [WINDOW], [0.02])
    assert found.best.significance > 3
    assert not any("bends" in reason for reason in found.refusals)


@pytest.mark.parametrize("window", [WINDOW, (3.35, 3.65)])
def test_rounded_masses_give_the_significance_of_exact_ones(window):
    X, m, _ = toy(60_000, 0, relevant=1)
    idle = CWoLa(params={"n_estimators": 1}, n_folds=2)
    exact, rounded = (hunt(X, each, idle, [window], []).windows[0].cuts[0] for each in (m, m.round(2)))
    assert rounded.significance == pytest.approx(exact.significance, abs=1)
    assert rounded.fit_p_value > 0.01


def test_events_given_twice_come_with_a_warning():
    X, m, _ = toy(1000, 0, relevant=2)
    with pytest.warns(JetlensWarning, match="1,000 of the 2,000 events repeat"):
        hunt(np.vstack([X, X]), np.tile(m, 2), CWoLa(n_folds=2), [WINDOW])
    hunt(X.round(), m.round(1), CWoLa(n_folds=2), [WINDOW])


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
    assert "for 1 window and 3 tests" in text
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
