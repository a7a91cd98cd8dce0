import html
import re
import runpy
import shlex

import pytest
from brute_force import SELECTIONS, atlas_of
from sessions import block, open_session, press, shown
from synthetic import synthetic_table

from jetlens import Atlas
from jetlens.measures.area.coverage import coverage
from jetlens.measures.arguments import with_region
from jetlens.view.selection import Brush
from jetlens.view.view import DetectorOptions as Options

MARKUP = "<img src=x>"
BLOCKS = ("pair", "overlap", "leaderboard", "efficiencies", "combinations", "blind-spots", "sculpting-key")
BLOCKS += ("signal-group", "efficiency-against-key")


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(6000).rename(columns={"score_xgboost": f"score_{MARKUP}"})
    table["sample"] = table["sample"].cat.rename_categories({"2p170": MARKUP})
    return atlas_of(table, tmp_path_factory.mktemp("page") / "a.atlas")


def test_the_leaderboard_sorts_both_ways_and_follows_the_region(atlas):
    session = open_session(atlas, page="detectors", bins=24)
    best_first = list(atlas.leaderboard()["max_sic"].sort_values(ascending=False).index)
    for expected in (best_first, best_first[::-1]):
        press(session, "leaderboard", "sort", "max_sic")
        assert sorted(atlas.detectors, key=shown(session, "leaderboard").index) == expected

    session.replace(with_region(session.state, SELECTIONS["lasso"].shapes))
    within, whole = (
        atlas.leaderboard(session.state, region=name)["auc"]["mlp"] for name in ("Region 1", None)
    )
    assert f"mlp {within:.3f}" in shown(session, "leaderboard")
    press(session, "leaderboard", "within", "map")
    assert f"mlp {whole:.3f}" in shown(session, "leaderboard")


def test_names_stay_text_and_a_stale_pair_is_harmless(atlas):
    session = open_session(atlas, page="detectors", detectors=atlas.detectors, bins=24, embedding="poincare")
    session.update(Options, first="gone", second=MARKUP, which="unlabelled", show="difference")
    assert f"Only {MARKUP}" in shown(session, "overlap")
    assert not any(MARKUP in block(session, label).markup for label in BLOCKS)
    press(session, "pair", "second", MARKUP)
    assert shown(session, "overlap").index("Only autoencoder") < shown(session, "overlap").index(
        f"Only {MARKUP}"
    )


@pytest.mark.parametrize(
    ("change", "label", "message"),
    [
        ({"detectors": ()}, "blind-spots", "No detector is chosen."),
        ({"hidden_samples": ("QCD",)}, "leaderboard", "no background jets"),
        ({"brushes": (Brush("mass", 1e9),)}, "overlap", "No jets are selected."),
        ({"efficiency": 1.0}, "blind-spots", "Every signal cell is covered."),
        ({"efficiency": 1.0}, "sculpting-key", "must both pass and fail"),
        ({"efficiency": 0.001}, "overlap", "The tightest cut that this sample supports keeps 0.3"),
        ({"min_count": 100}, "leaderboard", "No cell holds more than 100"),
    ],
)
def test_what_is_undefined_gets_a_plain_message(atlas, change, label, message):
    session = open_session(atlas, page="detectors", **change)
    assert message in shown(session, label)
    assert not any("nan" in block(session, each).markup for each in BLOCKS)


def test_atlases_without_labels_mass_or_scores(tmp_path):
    table = synthetic_table(2000, n_observables=0, n_detectors=1).drop(columns=["sample", "is_signal"])
    session = open_session(atlas_of(table, tmp_path / "a"), page="detectors", bins=8)
    covered = coverage(session.index, "autoencoder", session.state.cut, cells=session.state.cells)
    assert f"autoencoder covers {covered.unlabelled.sum()} of" in shown(session, "overlap")
    assert "no jets labelled" in shown(session, "leaderboard")
    bare = open_session(atlas_of(table.drop(columns="score_autoencoder"), tmp_path / "b"), page="detectors")
    assert "no scores yet" in shown(bare, "no-detectors")


def test_the_page_shows_the_tables_that_its_link_gives_a_notebook(atlas):
    session = open_session(atlas, page="detectors", bins=16, brushes=[Brush("eta", 0)])
    press(session, "filters", "add", "Tau21 < 0.8")
    link = "http://localhost/?" + session.bridge.query
    board = atlas.leaderboard(link)
    assert board.attrs["jets"].endswith("jets (eta >= 0, tau21 < 0.8)")
    for label in ("leaderboard", "efficiencies", "combinations"):
        assert board.attrs["jets"] in shown(session, label)
    assert f"mlp {board.at['mlp', 'auc']:.3f}" in shown(session, "leaderboard")
    assert f"{atlas.combinations(link).at[0, 'area_tpr']:.3f}" in shown(session, "combinations")
    promised = atlas.blind_spots(link).at[1, "signal_jets"]
    assert f"% {promised:,} " in shown(session, "blind-spots") + " "
    press(session, "blind-spots", "select", 0)
    assert atlas.selection(session.state)["is_signal"].sum() == promised


def test_a_filter_that_cannot_be_applied_changes_nothing(atlas):
    session = open_session(atlas, page="about", filters=["mass > 50"])
    for text, message in (("sample > 1", "holds text"), ("gone > 1", "no column"), ("mass", "Cannot read")):
        press(session, "filters", "add", text)
        assert message in shown(session, "toast")
    assert shown(session, "filters") == "Filter mass > 50 \N{MULTIPLICATION SIGN}"
    press(session, "filters", "remove", "mass > 50")
    assert session.state.filters == ()


def test_the_call_that_stores_a_combination_runs_and_the_page_writes_nothing(tmp_path, run_cli):
    atlas = atlas_of(synthetic_table(2000, n_detectors=2), tmp_path / "it's mine")
    session = open_session(atlas, page="detectors", filters=["pt > 550"], bins=8)
    place = re.search(r'data-action="store" data-value="(\d+)"', block(session, "combinations").markup)[1]
    press(session, "combinations", "store", place)
    assert not atlas.has_changed
    command, call = map(
        html.unescape, re.findall('class="call">(.*?)<', block(session, "combinations").markup)
    )
    assert run_cli(*shlex.split(command)[1:], "--name", "typed")[0] == 0
    (tmp_path / "store.py").write_text(f"import jetlens as jl\n{call}")
    runpy.run_path(tmp_path / "store.py")
    stored = Atlas.open(atlas.path)
    assert (stored.column("score_typed") == stored.column("score_autoencoder_or_mlp")).all()
    assert "pt > 550" in stored.store.manifest.detectors["typed"].origin
