"""Both masses, groups of signal samples, cuts on the signal alone, and the efficiency against a column."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from synthetic import synthetic_table

import jetlens as jl

pytestmark = pytest.mark.filterwarnings("ignore:The kinds are")

MASSES = ["mass", "softdrop_mass"]


@pytest.fixture(scope="module")
def jets():
    """`easy` finds photons alone, `quarks` finds quarks, and `groomed` is a cut on the groomed mass."""
    table, rng = synthetic_table(12_000, n_detectors=0), np.random.default_rng(7)
    names = table["sample"].cat.rename_categories({"4p400": "photons"})
    signal, noise = table["is_signal"], rng.normal(size=(2, len(table)))
    mass = rng.uniform(100, 300, len(table))
    groomed = mass * rng.beta(2 + 3 * signal, 2)
    return table.assign(
        sample=names,
        mass=mass,
        softdrop_mass=groomed,
        kind=rng.integers(0, 5, len(table)),
        truth_prongs=names.map({"QCD": 0, "2p170": 2, "3p170": 3, "photons": 4}).astype(int),
        score_easy=noise[0] + 5 * (names == "photons"),
        score_quarks=noise[1] + 0.7 * (signal & (names != "photons")),
        score_groomed=groomed,
    )


@pytest.fixture(scope="module")
def atlas(jets, tmp_path_factory):
    return brute_force.atlas_of(jets, tmp_path_factory.mktemp("groups") / "a")


def passing(jets, name):
    scores, background = jets[f"score_{name}"], ~jets["is_signal"]
    return brute_force.passing(
        scores, *brute_force.cut_at(scores[background], jets["weight"][background], 0.1)
    )


def test_flat_means_both_masses_and_sculpting_is_shown_in_both(atlas):
    board = atlas.leaderboard()
    assert list(board.attrs["flat_in"]) == MASSES == list(atlas.view(flat=True).flat)
    assert board.at["groomed", "flat_breadth"] == pytest.approx(0.1, abs=0.03)
    plain = atlas.leaderboard(flat="mass").loc["groomed"]
    assert plain["flat_breadth"] > 0.2
    assert plain["sculpting"] < 0.03 < 0.1 < plain["sculpting_softdrop_mass"]
    alone = atlas.sculpting(sculpting="softdrop_mass")["sculpting"]
    assert_array_equal(atlas.sculpting()["sculpting_softdrop_mass"], alone)


def test_a_flat_breadth_has_the_interval_that_includes_its_fit(atlas, jets):
    flat = atlas.selection(flat=True)["flat_score_quarks"].to_numpy()
    expected = jl.breadth(jets["kind"], flat, jets["is_signal"], flat_in=jets[MASSES], confidence=0.95)
    row = atlas.leaderboard(group="all").loc["quarks"]
    assert row["flat_breadth"] == pytest.approx(expected.value)
    assert row["flat_breadth_error"] == pytest.approx(np.ptp(expected.interval) / 2, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "samples", "best"),
    [
        ({}, ["2p170", "3p170"], "quarks"),
        ({"group": "leptonic"}, ["photons"], "easy"),
        ({"without": ["2p170", "3p170"]}, ["photons"], "easy"),
        ({"group": "all"}, ["2p170", "3p170", "photons"], "easy"),
        ({"groups": {"odd": ["3p*", "photons"], "even": "2p170"}}, ["3p170", "photons"], "easy"),
        ({"groups": {"odd": ["3p*", "photons"], "even": "2p170"}, "group": "even"}, ["2p170"], "quarks"),
    ],
)
def test_everything_by_kind_is_of_one_group(atlas, jets, settings, samples, best):
    signal = jets[jets["sample"].isin(samples)]
    expected = passing(jets, "easy")[signal.index].groupby(signal["kind"]).mean()
    view = atlas.view(detectors=["easy", "quarks"], **settings)
    board, by_kind = atlas.leaderboard(view), atlas.efficiency_by_kind("easy", view=view)
    assert board.index[0] == best
    assert board.at["easy", "breadth"] == pytest.approx(expected.mean())
    assert_allclose(by_kind["efficiency"], expected)
    assert by_kind["jets"].sum() == len(signal) == atlas.efficiency_against("pt", view)["jets"].sum() / 2
    assert set(atlas.blind_kinds(view, detectors="quarks")["main_sample"]) <= set(samples)
    paired = atlas.compare("easy", "quarks", view)
    for name in ("breadth", "flat_breadth"):
        assert paired.loc[name, ["first", "second"]].tolist() == pytest.approx(list(board[name].sort_index()))
    assert best in atlas.combinations(view, maximise="breadth")["detectors"][0]


def test_a_group_that_is_not_there_is_refused_or_explained(atlas):
    for settings, message in (
        ({"group": "dark"}, "no group 'dark'.*hadronic, leptonic, all"),
        ({"groups": {"mine": "gone"}}, "'gone', which is no signal sample"),
        ({"groups": ["2p170"]}, "dictionary"),
    ):
        with pytest.raises(jl.JetlensError, match=message):
            atlas.leaderboard(**settings)
    table = atlas.efficiency_by_kind(group="leptonic", without="photons")
    assert table.attrs["reason"] == "None of the leptonic signal is selected."


def test_a_cut_on_the_signal_alone_keeps_the_background_and_its_threshold(atlas, jets):
    view = atlas.view(signal_where="truth_prongs == 3")
    assert view == atlas.view(where="signal: truth_prongs==3")
    assert_array_equal(atlas.selection(view).index, np.flatnonzero(jets["sample"].isin(["QCD", "3p170"])))
    board = atlas.leaderboard(view)
    assert "signal: truth_prongs == 3" in board.attrs["jets"]
    assert board.at["quarks", "tpr"] == pytest.approx(
        passing(jets, "quarks")[jets["truth_prongs"] == 3].mean()
    )
    assert "write 'signal: truth_prongs == 3'" in atlas.leaderboard(where="truth_prongs == 3").attrs["reason"]
    chosen = atlas.selection(flat=True, signal_where="score_easy > 0.5")
    assert (~chosen["is_signal"]).sum() == (~jets["is_signal"]).sum()
    assert chosen.loc[chosen["is_signal"], "flat_score_easy"].min() > 0.5


def test_unlabelled_jets_pass_a_cut_on_the_signal(awkward, table):
    expected = (table["label"] != 1) | (table["tau21"] < 0.5)
    found = awkward.selection(jet="both", signal_where="tau21 < 0.5", columns=[])
    assert_array_equal(found.index, np.flatnonzero(expected))


def test_efficiency_against_a_count_and_against_given_edges(atlas, jets):
    table = atlas.efficiency_against("truth_prongs", detectors="quarks", group="all")
    kept = passing(jets, "quarks")[jets["is_signal"]].groupby(jets["truth_prongs"])
    assert table["mean"].tolist() == [2, 3, 4]
    assert_allclose(table["efficiency"], kept.mean())
    wilson = binomtest(round(kept.sum()[2]), kept.size()[2]).proportion_ci(0.95, "wilson")
    assert table.loc[0, ["low", "high"]].tolist() == pytest.approx(list(wilson))

    edges = [0, 100.1, 200, np.inf]
    table = atlas.efficiency_against("mass", edges=edges, which="background", detectors="groomed")
    background = jets[~jets["is_signal"]]
    bins = pd.cut(background["mass"], edges, right=False)
    expected = passing(jets, "groomed")[background.index].groupby(bins, observed=False).mean()
    assert table["jets"][0] < 10
    assert_allclose(table["efficiency"], [np.nan, *expected[1:]])
    assert np.ptp(atlas.efficiency_against("mass", edges=7)["jets"]) <= 2


@pytest.mark.parametrize("edges", [0, -3, 10**12, 2.5, "many", [1], [2, 1], [0, np.nan], range(10**4)])
def test_absurd_bins_are_refused(atlas, edges):
    with pytest.raises(jl.JetlensError, match="number of bins"):
        atlas.efficiency_against("mass", edges=edges)


def test_a_sets_thresholds_name_the_flat_scores_that_they_are_on(atlas, tmp_path):
    table, jets = atlas.combinations(maximise="flat_breadth"), atlas.selection(flat=True)
    for _, row in table.iterrows():
        assert brute_force.kept_by(jets, row)[~jets["is_signal"]].mean() == pytest.approx(0.1, abs=0.01)
    atlas.report(tmp_path, formats=[], group="leptonic")
    written = pd.read_csv(tmp_path / "broadest_combinations.csv")
    assert written["score"].str.startswith("flat_score_").all()
    assert written[["flat_in", "group"]].drop_duplicates().values.tolist() == [
        ["mass, softdrop_mass", "leptonic"]
    ]


def test_a_comparison_agrees_with_the_leaderboard_and_says_where_it_cuts(atlas):
    view = atlas.view(polygon=brute_force.LASSO.vertices, signal_efficiency=0.5)
    board, paired = atlas.leaderboard(view), atlas.compare("easy", "quarks", view)
    for name in ("auc", "max_sic"):
        expected = board.loc[["easy", "quarks"], name].tolist()
        assert paired.loc[name, ["first", "second"]].tolist() == pytest.approx(expected)
    kept = 100 * board.at["easy", "background_efficiency"]
    assert paired.attrs["working_point"] == (
        f"{kept:.3g}% background efficiency, which is that of easy at 50% signal efficiency"
    )


def test_the_command_takes_groups_and_cuts_on_the_signal(atlas, run_cli):
    options = ("--group", "few=2p170,3p170", "--signal-where", "truth_prongs<3", "--against", "truth_prongs")
    status, printed, _ = run_cli("roc", atlas.path, *options, "--detector", "quarks")
    row = atlas.leaderboard(without=["3p170", "photons"]).loc["quarks"]
    assert status == 0
    assert "the signal of the group few" in printed
    assert f"{row['flat_breadth']:.3f} ± {row['flat_breadth_error']:.3f}" in printed
    assert "JSD softdrop_mass" in printed
    assert f"{row['tpr']:.3f} ±" in printed.split("1.5 to 2.5")[1]
