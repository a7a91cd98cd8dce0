"""A score with no information gets what a random one does, and a cut that too few jets set gets no number."""

import re

import brute_force
import numpy as np
import pytest
from synthetic import synthetic_table

from jetlens.measures.arguments import resolve_view
from jetlens.measures.histograms import histogram
from jetlens.measures.leaderboard import leaderboard, random_score, remarks

pytestmark = pytest.mark.filterwarnings("ignore:The kinds are")


@pytest.fixture(scope="module")
def jets():
    table, rng = synthetic_table(12_000, n_detectors=0, weighted=True), np.random.default_rng(3)
    good = rng.normal(table["is_signal"], 1)
    return table.assign(
        kind=rng.integers(0, 6, len(table)), score_broken=0.0, score_flag=1.0 * (good > 0.3), score_good=good
    )


@pytest.fixture(scope="module")
def atlas(jets, tmp_path_factory):
    return brute_force.atlas_of(jets, tmp_path_factory.mktemp("ties") / "a")


@pytest.mark.parametrize("point", ["background_efficiency", "signal_efficiency", "efficiency"])
def test_a_constant_score_has_the_random_scores_row_and_comes_last(atlas, point):
    view = atlas.view(bins=16, **{point: 0.07})
    board = atlas.leaderboard(view)
    row = board.loc["broken"]
    assert board.index[-1] == "broken"
    assert row[["fpr", "tpr", "breadth", "efficiency", "tied_share"]].tolist() == pytest.approx([0.07] * 5)
    assert row[["auc", "max_sic"]].tolist() == pytest.approx([0.5, 1])
    for name in ("area_auc", "area_tpr"):
        assert row[name] == pytest.approx(row[f"{name}_random"], abs=1e-4)
        assert 0 < row[f"{name}_half"] < 1
    assert row["sculpting"] == pytest.approx(row["sculpting_noise"], rel=1e-3)
    assert atlas.efficiencies(view).loc["broken"].tolist() == pytest.approx([0.07] * 4)
    for table in (atlas.efficiency_by_kind("broken", view=view), atlas.efficiency_against("mass", view)[:10]):
        assert table["efficiency"].to_numpy() == pytest.approx(0.07)
    assert "broken" not in set(atlas.compare("broken", "good", view)["better"])
    assert "broken" not in set(atlas.compare("flag", "broken", view)["better"])


def test_a_constant_score_does_not_lead_by_passing_everything(atlas):
    board = atlas.leaderboard(threshold=0, bins=16)
    assert board.at["broken", "breadth"] == pytest.approx(1)
    assert (board.attrs["ranked_by"], board.index[-1]) == ("auc", "broken")


def test_without_kinds_a_constant_score_does_not_lead_either(jets, tmp_path):
    board = brute_force.atlas_of(jets[:2000].drop(columns="kind"), tmp_path / "a").leaderboard()
    assert list(board.index) == ["good", "flag", "broken"]


def test_a_flag_is_cut_as_if_its_ties_were_broken_at_random(atlas, jets, tmp_path):
    rng = np.random.default_rng(11)
    tossed = {f"score_{i}": jets["score_flag"] + rng.random(len(jets)) / 2 for i in range(8)}
    other = brute_force.atlas_of(jets.filter(regex="^(?!score_)").assign(**tossed), tmp_path / "a")
    columns = ["tpr", "breadth", "area_tpr", "area_fpr", "area_auc", "area_tpr_half", "area_auc_half"]
    expected = other.leaderboard(bins=24)[columns].mean()
    assert atlas.leaderboard(bins=24).loc["flag", columns].tolist() == pytest.approx(list(expected), abs=0.02)


def test_a_constant_score_is_independent_of_the_other_in_an_overlap(atlas):
    tpr = atlas.leaderboard(detectors="good").at["good", "tpr"]
    shares = atlas.overlap(detectors=["good", "broken"])["share"]
    assert shares.tolist() == pytest.approx([0.9 * (1 - tpr), 0.9 * tpr, 0.1 * (1 - tpr), 0.1 * tpr])


@pytest.mark.parametrize("maximise", ["area", "breadth"])
def test_a_set_shares_its_budget_with_a_constant_score_and_gains_nothing(atlas, jets, maximise):
    table = atlas.combinations(maximise=maximise, detectors=["broken", "good"], bins=24)
    assert table["detectors"].tolist() == [("good",), ("broken", "good"), ("broken",)]
    assert table["within_budget"].all()
    # Two independent cuts that each keep e together keep 1 - (1 - e)².
    assert table["tied_shares"][1][0] == pytest.approx(1 - np.sqrt(0.9), abs=1e-3)
    kept = brute_force.kept_by(jets, table.iloc[1])
    assert brute_force.efficiency(jets[~jets["is_signal"]], kept) == pytest.approx(0.1, abs=0.005)


def test_ties_are_named_and_hold_in_histograms(atlas, jets):
    resolved = resolve_view(atlas.store, background_efficiency=0.01)
    board, background = leaderboard(resolved), jets[~jets["is_signal"]]
    flagged = brute_force.efficiency(background, background["score_flag"])
    said = [each for each in remarks(board, resolved) if "tied" in each]
    assert sorted(each.split()[0] for each in said) == ["broken", "flag"]
    assert any(f"would keep {100 * flagged:.3g}% of the background" in each for each in said)
    assert random_score(board)["breadth"] == pytest.approx(0.01)
    only = resolved.view.but(hidden_samples=["QCD"]).scope
    kept = histogram(resolved.index, "mass", only, ("flag", resolved.fixed_cut("flag"))).region.total
    assert kept == pytest.approx(0.01 / flagged * jets.eval("weight * score_flag * is_signal").sum())


def tightest_named(text):
    return float(re.search(r"tightest cut that this sample supports keeps ([\d.]+)%", text)[1]) / 100


def test_no_table_quotes_a_cut_that_a_few_jets_set(atlas):
    view = atlas.view(background_efficiency=3e-4, bins=16)
    board = atlas.leaderboard(view)
    at_the_cut = [
        "threshold",
        "fpr",
        "tpr",
        "area_tpr",
        "area_tpr_half",
        "sculpting",
        "breadth",
        "flat_breadth",
    ]
    assert board[at_the_cut].isna().all(axis=None)
    assert board["auc"].notna().all()
    assert "tpr" not in random_score(board)
    tables = {
        "efficiencies": (atlas.efficiencies(view), "QCD"),
        "overlap": (atlas.overlap(view), "jets"),
        "blind_spots": (atlas.blind_spots(view), "cells"),
        "blind_kinds": (atlas.blind_kinds(view), "efficiency"),
        "by area": (atlas.combinations(view), "tpr"),
        "by breadth": (atlas.combinations(view, maximise="breadth"), "tpr"),
        "by kind": (atlas.efficiency_by_kind("good", view=view), "efficiency"),
        "against": (atlas.efficiency_against("mass", view), "efficiency"),
        "compare": (atlas.compare("good", "flag", view).drop(["auc", "max_sic"]), "difference"),
    }
    for name, (table, column) in tables.items():
        assert table[column].isna().all(), name
        assert 1e-3 < tightest_named(table.attrs["reason"]) < 2e-3, name
    assert atlas.breadth_curves(view)["fpr"].min() > 1e-3
    named = tightest_named(board.at["good", "reason"])
    assert atlas.leaderboard(view, background_efficiency=named).loc["good", ["tpr", "breadth"]].notna().all()


def test_one_heavy_jet_counts_as_one(jets, tmp_path):
    """Over a hundred jets pass, but the highest outweighs them all."""
    table = jets.drop(columns=["score_broken", "score_flag"]).assign(weight=1.0)
    table.loc[table.query("not is_signal")["score_good"].idxmax(), "weight"] = 200
    atlas, total = brute_force.atlas_of(table, tmp_path / "a"), table.query("not is_signal")["weight"].sum()
    row = atlas.leaderboard(background_efficiency=0.05).loc["good"]
    assert row[["tpr", "breadth"]].isna().all()
    needed = next(n for n in range(1000) if (200 + n) ** 2 >= 10 * (200**2 + n))
    assert tightest_named(row["reason"]) == pytest.approx((200 + needed) / total, rel=0.02)
    assert row["breadth_reason"] == row["reason"]


def test_a_rejection_needs_background_that_passes(atlas):
    row = atlas.leaderboard(signal_efficiency=0.004).loc["good"]
    assert row["tpr"] == pytest.approx(0.004)
    assert row[["fpr", "background_efficiency", "breadth", "sculpting"]].isna().all()
    assert "Too few background jets" in row["reason"]
    assert atlas.efficiencies(signal_efficiency=0.004).loc["good"].isna().tolist() == [True] + [False] * 3
    assert "Too few signal jets" in atlas.leaderboard(signal_efficiency=1e-4).attrs["reason"]


def test_the_command_gives_dashes_and_the_tightest_cut(atlas, run_cli):
    options = ("--background-efficiency", 1e-4, "--compare", "good", "flag", "--against", "mass")
    status, printed, _ = run_cli("roc", atlas.path, *options)
    assert status == 0
    assert "nan" not in printed
    assert 1e-3 < tightest_named(" ".join(printed.split())) < 2e-3
