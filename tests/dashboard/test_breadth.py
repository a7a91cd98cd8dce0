"""Kinds, breadth and flat scores on the pages."""

import runpy

import numpy as np
import pytest
from brute_force import SELECTIONS, atlas_of
from panel.pane import Bokeh
from sessions import block, blocks, open_session, press, shown
from synthetic import synthetic_atlas, synthetic_table

import jetlens as jl
from jetlens.index.members import rows
from jetlens.measures.arguments import with_region
from jetlens.measures.resolved import ResolvedView
from jetlens.view.selection import Brush
from jetlens.view.settings import Cut
from jetlens.view.view import DetectorOptions, HistogramOptions
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.snippet import python_for_view
from jetlens_dashboard.session.state import initial, own_detectors
from jetlens_dashboard.ui import plots

pytestmark = pytest.mark.filterwarnings("ignore:The kinds are .* not the standard breadth")

MARKUP = "<img src=x>"
BLOCKS = ("kinds", "blind-kinds", "leaderboard", "verdict", "combinations")


@pytest.fixture(autouse=True)
def without_holoviews(monkeypatch):
    """Rendering the charts takes most of a page's time, and other tests look at them."""
    monkeypatch.setattr(plots.Plot, "show", lambda self, chart: self.key.show(plots.key(chart)))


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(4000, weighted=True)
    table["topology"] = np.array([MARKUP, "b", "c"])[np.digitize(table["tau21"], [0.3, 0.6])]
    return atlas_of(table, tmp_path_factory.mktemp("breadth") / "a.atlas")


def test_an_atlas_without_kinds_offers_its_own_and_says_they_are_not_standard(atlas):
    session = open_session(atlas, page="detectors", bins=16)
    assert "has no kinds" in shown(session, "kinds")
    assert "add-kinds" not in shown(session, "kinds")
    for source, kinds in (("bins", ("mass", "tau21")), ("column:topology", ("topology",))):
        press(session, "kind-source", "source", source)
        board = atlas.leaderboard(kinds=kinds, bins=16)
        assert sorted(atlas.detectors, key=shown(session, "leaderboard").index) == list(board.index)
        assert f"mlp {board.at['mlp', 'flat_breadth']:.3f}" in shown(session, "leaderboard")
        assert f"Breadth {board.at['autoencoder', 'breadth']:.3f}" in shown(session, "kinds")
        random = board["area_auc_random"].iloc[0], board["area_tpr_random"].median()
        assert "{:.3f} ±.000 {:.3f}".format(*random) in shown(session, "leaderboard").split("Random")[1]
        assert all("not the standard breadth" in shown(session, each) for each in ("kinds", "leaderboard"))
    assert MARKUP in shown(session, "kinds")
    assert not any(MARKUP in block(session, label).markup for label in BLOCKS)
    best = atlas.combinations(session.state, maximise="flat_breadth").iloc[0]
    assert f"{best.tpr:.3f} {best.breadth:.3f}" in shown(session, "combinations")
    press(session, "kinds", "grid", "difference")
    assert "autoencoder minus mlp" in shown(session, "kinds")
    assert f"{atlas.compare(view=session.state).at['auc', 'difference']:+.3f}" in shown(session, "verdict")
    downloads = {}
    session.bridge.download = downloads.__setitem__
    press(session, "kinds", "download")
    assert downloads["kinds.pdf"].startswith(b"%PDF")
    press(session, "kind-source", "source", "column:mass")
    assert "does not hold kinds" in shown(session, "kinds")


def test_a_score_that_ties_and_keeps_everything_is_not_called_broader(tmp_path):
    atlas = atlas_of(synthetic_table(1500).assign(score_constant=1.0), tmp_path / "a.atlas")
    session = open_session(atlas, page="detectors", kinds=("sample",), bins=8)
    assert "Breadth 0.100" in shown(session, "kinds")
    assert "No. autoencoder is ahead in flat breadth, raw breadth" in shown(session, "verdict")
    assert "constant has many jets tied" in shown(session, "leaderboard")
    assert sorted(atlas.detectors, key=shown(session, "leaderboard").index)[0] != "constant"


def test_the_page_is_of_one_group_of_signal_and_shows_both_masses(tmp_path):
    table = synthetic_table(3000, n_detectors=2).eval("softdrop_mass = mass * tau21").assign(kind=0)
    table["sample"] = table["sample"].cat.rename_categories({"4p400": "photons"})
    atlas = atlas_of(table, tmp_path / "a.atlas")
    session = open_session(atlas, page="detectors", bins=8)
    assert "Sculpts mass Sculpts groomed" in shown(session, "leaderboard")
    assert "flat in mass and softdrop_mass" in shown(session, "combinations")
    assert "flat_score_mlp ≥ 0." in block(session, "combinations").markup
    assert "JSD" in shown(session, "second-sculpting-key")
    for action, value, settings in (
        ("group", "hadronic", {}),
        ("group", "leptonic", {"group": "leptonic"}),
        ("groups", "two=2p*; rest=3p170,photons", {"groups": {"two": "2p170"}}),
    ):
        press(session, "signal-group", action, value)
        board = atlas.leaderboard(**settings)
        assert f"mlp {board.at['mlp', 'flat_breadth']:.3f}" in shown(session, "leaderboard")
        for label in (*BLOCKS[:1], *BLOCKS[2:], "efficiency-against-key"):
            assert board.attrs["signal"] in shown(session, label), label
    press(session, "signal-group", "groups", "mine=gone")
    assert "no signal sample" in shown(session, "toast")
    assert list(session.state.groups) == ["two", "rest"]


def test_an_old_atlas_with_constituents_is_told_how_to_gain_kinds(tmp_path):
    old = synthetic_atlas(tmp_path / "a", 600, constituents=True)
    assert "jetlens add-kinds" in shown(open_session(old, page="detectors"), "kinds")


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_samples": ("QCD",)},
        {"filters": ["mass > 1e9"], "flat": ("mass",)},
        {"brushes": (Brush("mass", 1e9),)},
        {"efficiency": 0.0},
        {"detectors": ()},
    ],
)
def test_what_is_undefined_is_never_a_nan(atlas, change):
    session = open_session(atlas, page="detectors", kinds=("topology",), bins=8, **change)
    for grid in ("first", "difference"):
        session.update(DetectorOptions, grid=grid)
        for label in BLOCKS:
            assert "nan" not in block(session, label).markup
            assert "Measuring" not in shown(session, label)


def test_a_kind_is_explored_among_the_jets_that_were_measured(atlas, tmp_path):
    session = open_session(atlas, page="detectors", kinds=("topology",), bins=8)
    session.replace(with_region(session.state, SELECTIONS["lasso"].shapes))
    promised = atlas.efficiency_by_kind("mlp", view=session.state)["jets"][1]
    press(session, "kinds", "kind", 1)
    jets = atlas.selection(session.state)
    assert set(jets["topology"]) == {"b"}
    assert jets["is_signal"].sum() == promised
    assert jets["is_signal"][session.state.row]
    assert shown(session, "jet-numbers").startswith("Kind: b ")
    (tmp_path / "again.py").write_text(python_for_view(atlas, session.resolved))
    assert runpy.run_path(tmp_path / "again.py")["selection"].index.equals(jets.index)


def on_screen(session):
    figures = [pane.object for pane in session.page.select(Bokeh)]
    data = [each.data_source.data for figure in figures for each in figure.renderers]
    return [each.markup for each in blocks(session) if each.css_classes != ["jl-history"]], data


@pytest.mark.parametrize("panel", ["histograms", "differences", "table", "jet", "export"])
def test_switching_to_flat_scores_leaves_no_view_stale(atlas, panel):
    view = with_region(atlas.view(), SELECTIONS["lasso"].shapes)
    view = view.with_section(HistogramOptions(columns=["score_mlp"]))
    fields = {"panel": panel, "row": 5, "colour_by": "column:score_mlp", "active": 0}
    fields |= {"regions": view.regions, "sections": view.sections}
    switched, fresh = open_session(atlas, **fields), open_session(atlas, flat=("mass", "pt"), **fields)
    press(switched, "flat", "flat", 2)
    np.testing.assert_equal(on_screen(switched), on_screen(fresh))
    flat = fresh.index.read("score_mlp")
    if panel == "jet":
        assert f"mlp {flat[5]:.3g} " in shown(switched, "jet-numbers")
    if panel == "table":
        assert f" {flat[rows(fresh.index, view.selection)[0]]:.4g} " in shown(switched, "table")


def test_a_threshold_given_as_a_score_keeps_its_efficiency(atlas):
    session = open_session(atlas, threshold_as="score", score=1.0, brushes=[Brush("score_mlp", 2)])
    kept = session.resolved.efficiency("background_efficiency")
    press(session, "flat", "flat", 1)
    assert session.state.cut == Cut("background_efficiency", float(f"{kept:.3g}"))
    assert session.state.brushes == ()


def test_a_users_own_detector_is_shown_first_beside_the_reference(tmp_path):
    table = synthetic_table(500).assign(score_wide=1.0, score_mine=2.0)
    atlas = atlas_of(table, tmp_path / "a.atlas")
    for name in atlas.detectors[:-1]:
        atlas.store.manifest.detectors[name].origin = f"shipped detector {name}"
    first = ResolvedView(atlas.store, initial(AtlasDisplay(atlas, "a")))
    assert (first.detector, first.pair) == ("mine", ("mine", "wide"))


def test_a_published_detector_is_not_taken_for_the_users_own():
    probes = jl.Atlas.open("probes")
    assert "particlenet" in probes.detectors
    assert own_detectors(probes) == []


def test_the_pair_and_the_chosen_detectors_follow_each_other(atlas):
    session = open_session(atlas, page="detectors", kinds=("topology",), bins=16, efficiency=0.01)
    press(session, "pair", "second", "xgboost")
    assert "missed by autoencoder, xgboost" in shown(session, "blind-spots")
    assert "xgboost (JSD" in shown(session, "sculpting-key")
    for name in ("mlp", "autoencoder"):
        press(session, "detectors", "toggle", name)
    assert set(session.resolved.pair) == {"mlp", "xgboost"}


def test_a_filter_that_leaves_no_jet_says_so(atlas):
    assert "No jets pass the filters" in shown(open_session(atlas, filters=["mass > 1e9"]), "summary")
