"""Breadth on an atlas, against pandas and the functions of arrays."""

from unittest import mock

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import synthetic_table

import jetlens as jl
from jetlens.measures import drawn, leaderboard
from jetlens.measures.arguments import resolve_view
from jetlens.measures.downloads import file_table
from jetlens.store.additions import add_columns
from jetlens.store.manifest import KindsEntry

LASSO = brute_force.LASSO.vertices


@pytest.fixture(scope="module")
def jets():
    """`low` keeps the kinds below 6 and `high` those from 6 to 10. Neither keeps 11, and 12 has two jets."""
    table, rng = synthetic_table(8_000, n_detectors=0, weighted=True), np.random.default_rng(5)
    kind, signal, noise = (
        rng.integers(0, 12, len(table)),
        table["is_signal"],
        rng.normal(size=(3, len(table))),
    )
    kind[np.flatnonzero(signal)[:2]] = 12
    return table.assign(
        kind=kind,
        score_heavy=table["mass"] + noise[0],
        score_high=noise[1] + 4 * (signal & (kind >= 6) & (kind < 11)),
        score_low=noise[2] + 4 * (signal & (kind < 6)),
    )


@pytest.fixture(scope="module")
def bare(jets, tmp_path_factory):
    return brute_force.atlas_of(jets.drop(columns="kind"), tmp_path_factory.mktemp("bare") / "a")


@pytest.fixture(scope="module")
def atlas(bare, jets, tmp_path_factory):
    made = bare.copy(tmp_path_factory.mktemp("kinds") / "a")
    add_columns(made.store, {"kind": jets["kind"].to_numpy()}, False, {}, KindsEntry(catalogue="kinds-1"))
    return made


def flat(jets, name, against=("mass",), fitted=True):
    background = ~jets["is_signal"] & fitted
    return jl.decorrelate(jets[f"score_{name}"], jets[list(against)], background, jets["weight"])


def breadth(jets, scores, kinds=None, **options):
    kinds = jets["kind"] if kinds is None else kinds
    return jl.breadth(kinds, scores, jets["is_signal"], jets["weight"], confidence=0.95, **options)


def test_the_leaderboard_has_both_breadths_and_is_sorted_by_the_flat_one(atlas, jets):
    board = atlas.leaderboard()
    assert list(board.index) == ["low", "high", "heavy"]
    assert (board["kinds"] == 13).all()
    for name, row in board.iterrows():
        raw = breadth(jets, jets[f"score_{name}"])
        assert row["breadth"] == pytest.approx(raw.value)
        assert row["breadth_error"] == pytest.approx(np.ptp(raw.interval) / 2)
        assert row["flat_breadth"] == pytest.approx(breadth(jets, flat(jets, name)).value)
    assert board.loc["heavy", "breadth"] > 0.6 > 0.25 > board.loc["heavy", "flat_breadth"]


def test_a_random_score_covers_the_area_that_the_leaderboard_says(jets, tmp_path):
    rng = np.random.default_rng(11)
    table = jets.filter(regex="^(?!score_|kind)").assign(
        **{f"score_{i}": rng.random(len(jets)) for i in "abcd"}
    )
    board = brute_force.atlas_of(table, tmp_path / "a").leaderboard(bins=24)
    assert board["area_tpr_random"].mean() == pytest.approx(board["area_tpr"].mean(), abs=0.04)


def test_every_query_follows_the_flat_switch_and_the_raw_ones_stay(atlas, jets):
    raw = atlas.leaderboard()
    board = atlas.leaderboard(flat="mass, pt", where="eta > -1")
    kept = jets["eta"] > -1
    scores = flat(jets, "heavy", ("mass", "pt"), kept)[kept]
    assert board.loc["heavy", "auc"] == pytest.approx(
        jl.roc(scores, *jets[kept][["is_signal", "weight"]].T.values).auc
    )
    assert board.loc["heavy", "flat_breadth"] == pytest.approx(breadth(jets[kept], scores).value)
    assert board.loc["heavy", "sculpting"] < 0.1 < raw.loc["heavy", "sculpting"]
    assert board.attrs["working_point"].endswith("flat in mass and pt")
    pd.testing.assert_frame_equal(atlas.leaderboard(), raw)
    view = atlas.view(flat=True, kind=3)
    assert jl.View.from_link(view.to_link()) == view


def test_efficiency_by_kind_is_that_of_the_selected_signal_at_any_threshold(atlas, jets):
    table = atlas.efficiency_by_kind("low", threshold=2.0, detectors=["low"], polygon=LASSO)
    signal = jets[jets["is_signal"] & atlas.select(LASSO)]
    passing = signal["weight"] * (signal["score_low"] >= 2.0)
    expected = passing.groupby(signal["kind"]).sum() / signal.groupby("kind")["weight"].sum()
    assert_allclose(table["efficiency"].dropna(), expected)
    assert len(table) == len(jl.Kinds.load())
    assert table["jets"].sum() == len(signal)
    assert table.attrs["breadth"] == pytest.approx(expected.mean())


def test_a_difference_by_kind_says_who_keeps_what_and_doubts_thin_kinds(atlas):
    table = atlas.efficiency_by_kind("low", minus="high")
    assert (table["low"][:6] > 0.7).all()
    assert (table["high"][6:11] < -0.7).all()
    assert table["low"][11] < 0 < table["high"][11]
    assert table["thin"][12]
    assert table["high"][12] - table["low"][12] > 1


def test_blind_kinds_are_those_that_no_chosen_detector_keeps(atlas):
    blind = atlas.blind_kinds(detectors=["low", "high"])
    assert list(blind.index) == [11]
    assert blind["label"][11].startswith(jl.Kinds.load().table()["shape"][11])
    assert set(atlas.blind_kinds(detectors=["low"], limit=9).index) == set(range(6, 12))


def test_picking_a_kind_selects_its_jets_and_moves_no_threshold(atlas, jets):
    label = atlas.efficiency_by_kind()["label"][7]
    chosen = atlas.selection(kind=label)
    assert_array_equal(chosen.index, np.flatnonzero(jets["kind"] == 7))
    assert label in chosen.attrs["jets"]
    pd.testing.assert_frame_equal(atlas.leaderboard(kind=7), atlas.leaderboard())
    with pytest.raises(jl.JetlensError, match="no kind 900"):
        atlas.view(kind=900)


def test_the_broadest_combination_joins_what_complements_and_is_measured_apart(atlas, jets):
    table = atlas.combinations(maximise="flat_breadth")
    assert set(table["detectors"][0]) >= {"low", "high"}
    best = atlas.combinations(maximise="breadth", detectors=["low", "high"]).iloc[0]
    passes = brute_force.kept_by(jets, best)
    background = ~jets["is_signal"]
    assert np.average(passes[background], weights=jets["weight"][background]) == pytest.approx(0.1, abs=0.015)
    assert best.breadth == pytest.approx(11 / 12, abs=0.09)
    assert best.breadth != best.breadth_chosen_on
    # Half the jets give an interval about √2 as wide as the leaderboard's.
    alone = table[table["detectors"].map(len) == 1]
    whole = atlas.leaderboard()["flat_breadth_error"][alone["detectors"].str[0]].to_numpy()
    assert (alone["breadth_error"] < 2.5 * whole).all()


def test_compare_and_bands_are_those_of_the_functions(atlas, jets):
    table = atlas.compare("low", "heavy")
    labels = jets["is_signal"], jets["weight"]
    expected = jl.compare(
        jets["score_low"], jets["score_heavy"], *labels, kinds=jets["kind"], confidence=0.95
    )
    assert_allclose(table.loc[expected.index, expected.columns], expected)
    assert table["better"][["breadth", "flat_breadth"]].tolist() == ["heavy", "low"]
    band = atlas.roc_bands(detectors="low").drop(columns="detector")
    assert_allclose(band, jl.roc_band(jets["score_low"], *labels, confidence=0.95))
    with pytest.raises(jl.JetlensError, match="two different"):
        atlas.compare("low", "low")


@pytest.mark.parametrize("kinds", ["sample", "mass,tau21"])
def test_kinds_of_ones_own_say_that_they_are_not_standard(bare, jets, kinds, run_cli, tmp_path):
    with pytest.warns(jl.JetlensWarning, match="not the standard"):
        board = bare.leaderboard(kinds=kinds, kind_bins=4)
    own = jets["sample"] if kinds == "sample" else jl.Kinds.binned(jets[["mass", "tau21"]], 4)
    assert board.loc["low", "breadth"] == pytest.approx(breadth(jets, jets["score_low"], own).value)
    label = own[jets["is_signal"]].iloc[0]
    assert_array_equal(
        bare.selection(kinds=kinds, kind_bins=4, kind=label).index, np.flatnonzero(own == label)
    )
    resolved = resolve_view(bare.store, kinds=kinds)
    for name in ("leaderboard", "efficiency_by_kind", "breadth_curves", "broadest_combinations"):
        assert file_table(resolved, name)["catalogue"].str.startswith("not standard").all()
    status, printed, _ = run_cli("roc", bare.path, "--kinds", kinds, "--compare", "low", "high")
    assert status == 0
    assert "not the standard breadth" in printed
    assert "flat_breadth" in printed


def test_what_is_undefined_says_why(atlas, bare):
    assert "breadth" not in bare.leaderboard()
    for wrong, message in (({}, "has no kinds"), ({"kinds": "tau21"}, "To bin observables, name two")):
        with pytest.raises(jl.JetlensError, match=message):
            bare.efficiency_by_kind(**wrong)
    few = atlas.leaderboard(where="event < 120", background_efficiency=0.5)
    assert few["flat_breadth"].isna().all()
    assert few["breadth"].notna().all()
    assert few["breadth_reason"].str.contains("at least 100 background").all()
    with pytest.raises(jl.JetlensError, match="cannot be made flat"):
        atlas.view(flat=True, where="event < 120")
    for settings in ({"where": "is_signal == 0"}, {"without": "QCD"}, {"where": "pt < 0"}):
        view = atlas.view(**settings)
        assert atlas.leaderboard(view)["breadth_reason"].str.len().all()
        for name in ("efficiency_by_kind", "blind_kinds", "breadth_curves", "compare", "roc_bands"):
            assert getattr(atlas, name)(view=view).attrs["reason"]
        assert atlas.efficiency_by_kind("low", "high", view).attrs["reason"]
        assert atlas.combinations(view, maximise="breadth").attrs["reason"]


def test_a_large_atlas_is_sampled_and_says_so(atlas, monkeypatch):
    monkeypatch.setattr(drawn, "MAX_JETS", 2_000)
    board, whole = jl.Atlas.open(atlas.path).leaderboard(detectors="low"), 0.5
    assert "a random" in board.attrs["breadth_note"]
    assert board.loc["low", ["breadth", "flat_breadth"]].tolist() == pytest.approx([whole] * 2, abs=0.07)


def test_a_large_atlas_keeps_its_usual_leaderboard_until_a_score_changes(atlas, jets, monkeypatch, tmp_path):
    monkeypatch.setattr(leaderboard, "_KEPT_JETS", 0)
    copy = atlas.copy(tmp_path / "a")
    copy.add_scores(jets["score_low"].to_numpy(), "mine")
    first = copy.leaderboard(detectors="mine")
    with mock.patch.object(leaderboard, "_row", side_effect=AssertionError("measured again")):
        pd.testing.assert_frame_equal(jl.Atlas.open(copy.path).leaderboard(detectors="mine"), first)
    assert copy.leaderboard(detectors="mine", where="eta > 0").at["mine", "auc"] != first.at["mine", "auc"]
    copy.add_scores(-jets["score_low"].to_numpy(), "mine", overwrite=True)
    turned = jl.Atlas.open(copy.path).leaderboard(detectors="mine")
    assert turned.at["mine", "auc"] == pytest.approx(1 - first.at["mine", "auc"])


def test_decorrelate_stores_the_score_of_the_switch(atlas, jets, run_cli, tmp_path):
    status, printed, _ = run_cli(
        "decorrelate", atlas.path, "heavy", "--against", "mass,pt", "-o", tmp_path / "b"
    )
    assert (status, "flat in mass and pt" in printed) == (0, True)
    assert_allclose(
        jl.Atlas.open(tmp_path / "b").column("score_heavy_flat"), flat(jets, "heavy", ("mass", "pt"))
    )
