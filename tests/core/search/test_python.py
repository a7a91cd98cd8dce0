"""`jl.hunt` and its result."""

import json
import pydoc
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from dijet_jets import dijet_atlas, simulated_events
from resonances import dijet_table

import jetlens as jl
from jetlens.atlas.hunting import Hunt, hunt
from jetlens.io.export import export_table
from jetlens.search.features import LHCO

WINDOW = (3300, 3700)
TABLE = dijet_table(5000, 200)


@pytest.fixture(scope="module")
def found():
    return hunt(TABLE, signal_region=WINDOW, folds=2, inject=150, seed=4)


def test_the_scores_follow_the_rows_and_make_the_hunts_own_cuts(found):
    assert found.global_significance > 4 and found.features == LHCO
    assert np.isnan(found.scores).sum() == np.isnan(found.scores[TABLE.is_signal]).sum() == 50
    assert np.nanmedian(found.scores[TABLE.is_signal]) > 0.95
    for cut in found.best_window.cuts:
        passing = TABLE[found.scores > 1 - cut.efficiency]
        assert passing.mjj.between(*WINDOW).sum() == cut.observed


def test_a_colleague_repeats_it_from_the_file_and_the_command_agrees(found, tmp_path, run_cli):
    found.save(tmp_path / "hunt.json")
    opened = Hunt.open(tmp_path / "hunt.json")
    again = hunt(TABLE, **opened.settings)
    assert opened == found == again and found.version == version("jetlens")
    for each in (opened, again):
        np.testing.assert_array_equal(each.scores, found.scores)
    with pytest.raises(jl.JetlensError, match="already exists"):
        found.save(tmp_path / "hunt.json")

    TABLE.to_parquet(tmp_path / "events.parquet")
    options = ["--signal-region", *WINDOW, "--folds", 2, "--inject", 150, "--seed", 4]
    assert run_cli("hunt", tmp_path / "events.parquet", *options, "-o", tmp_path / "cli.json")[0] == 0
    assert Hunt.open(tmp_path / "cli.json").but(inputs=()) == found


def test_the_hash_follows_what_is_searched_and_nothing_else():
    def hashed(table):
        return hunt(table, WINDOW, score="m_light").input_hash

    one_changed = TABLE.assign(m_light=TABLE.m_light.mask(TABLE.index == 7, 0))
    assert hashed(TABLE) == hashed(TABLE.assign(delta_m=0.0).to_dict("series")) != hashed(one_changed)


def test_it_is_drawn_and_saved_as_a_figure(found, tmp_path):
    found.save(tmp_path / "new" / "hunt.pdf")
    assert len(found.plot()) == 3 and (tmp_path / "new" / "hunt.pdf").read_bytes().startswith(b"%PDF")


def test_jets_in_memory_and_in_a_file_are_the_same_events(tmp_path):
    jets, _ = simulated_events(600, 0)
    jets = jets.assign(score_mine=np.random.default_rng(0).random(len(jets)))
    export_table(tmp_path / "jets.parquet", [jets], {})
    ours, theirs = (hunt(each, WINDOW, score="score_mine") for each in (jets, tmp_path / "jets.parquet"))
    assert ours.best_cut.counts == theirs.best_cut.counts and ours.mass == "mjj [GeV]"
    higher = jets.columns.groupby("event").score_mine.max()[ours.ids]
    assert pd.Series(ours.scores).corr(higher.reset_index(drop=True), "spearman") > 0.999


def test_an_open_atlas_gets_the_stored_hunt_and_names_its_events(tmp_path):
    atlas = dijet_atlas(tmp_path / "a.atlas", 2000, 100)
    found = hunt(atlas, WINDOW, score="prongs", store="mine")
    stored = atlas.to_pandas().groupby("event").score_mine.first()[found.ids]
    np.testing.assert_array_equal(stored, found.scores)
    assert atlas.manifest["detectors"]["mine"]["hunt"] == found.to_dict()


def test_columns_that_serve_as_a_map_remain_features(tmp_path):
    table = TABLE[:1500].rename(columns={"m_light": "mass"})
    maps = {"plane": ("mass", "delta_m"), "other": ("tau21_light", "mjj")}
    atlas = jl.build(table, tmp_path / "a.atlas", maps)
    mass = "mjj" if "mjj" in atlas.columns else "other_y"
    found = hunt(atlas, WINDOW, mass=mass, method="cwola-plain", folds=2)
    assert sorted(found.features) == ["mass", "other_x", "plane_y", "tau21_heavy"]


def test_tied_scores_pass_in_proportion_whatever_the_order_of_the_rows():
    table = dijet_table(20_000, 0).sort_values("mjj")
    table["flag"] = 1.0 * (np.random.default_rng(0).random(len(table)) < 0.05)
    found = hunt(table, WINDOW, score="flag", cuts=[0.1, 0.01])
    loose, tight = found.best_window.cuts[1:]
    assert found.global_significance < 2.5 and (sum(loose.counts), sum(tight.counts)) == (2000, 200)
    assert (loose.tied, tight.tied) == pytest.approx((1 - table.flag.sum() / 2000, 1))
    with pytest.raises(jl.JetlensError, match="score is constant"):
        hunt(table.assign(flag=0.0), WINDOW, score="flag")


def test_an_estimator_is_a_method_and_is_recorded():
    found = hunt(TABLE, WINDOW, method=jl.detectors.CWoLa(recipe="plain", n_folds=2), features="m_light")
    assert found.method == "CWoLa" and "'recipe': 'plain'" in found.settings["method"]
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (np.zeros((50, 2)), {}, "Cannot search a ndarray"),
        ([], {}, "list of inputs is empty"),
        (TABLE.drop(columns="mjj"), {}, "no column 'mjj'"),
        (TABLE.set_axis([*"aabc", "mjj", "is_signal", "event"], axis=1), {}, "two columns named 'a'"),
        (TABLE.assign(delta_m=np.nan), {}, "'delta_m' .* not finite"),
        (TABLE, {"method": jl.detectors.Supervised()}, "cannot search a window"),
        (TABLE, {"toys": 1.5}, "number of toys"),
        (TABLE, {"folds": 1}, "number of folds"),
        (TABLE, {"store": "mine"}, "needs an atlas"),
    ],
)
def test_bad_arguments_are_named(events, options, message):
    with pytest.raises(jl.JetlensError, match=message):
        hunt(events, WINDOW, **options)


def test_the_help_of_a_scan_reaches_its_first_sentence_soon():
    assert pydoc.render_doc(jl.injection_scan, renderer=pydoc.plaintext).index("Set 95% CLs") < 900
