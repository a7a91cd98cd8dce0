"""Parts of a page that stand side by side answer for the same jets, and say which those are."""

import re
import shutil

import numpy as np
import pytest
from brute_force import atlas_of
from synthetic import synthetic_table

import jetlens as jl
from jetlens.view.view import DetectorOptions

pytestmark = pytest.mark.slow

LASSO = [(0.0, -0.02), (0.2, -0.02), (0.2, 0.15), (0.0, 0.15)]


def tagged(folder):
    """The detector `tag` is 1 for 13% of the background and 0 for the rest."""
    table = synthetic_table(12_000)
    limit = table["mass"][~table["is_signal"]].quantile(0.87)
    atlas_of(table.assign(score_tag=1.0 * (table["mass"] > limit)), folder)


def toy_with_a_score(folder):
    shutil.copytree(jl.Atlas.open("toy").path, folder)
    atlas = jl.Atlas.open(folder)
    atlas.add_scores(atlas.points("euclidean")[:, 0], "mine")


ATLASES = {"tagged": tagged, "mine": toy_with_a_score}


def test_a_region_is_compared_with_the_same_jets_and_with_its_own_baseline(tab, atlases):
    atlas = atlases["tagged"]
    tab.open("tagged", detectors=["mlp"], bins=24, sections={"histograms": {"columns": ["eta"]}})
    tab.lasso(LASSO)
    jets, inside = atlas.to_pandas(), atlas.select(tab.state().region.shapes[0].vertices)
    points, signal = atlas.points("euclidean"), jets["is_signal"].to_numpy(bool)
    grid = {"bins": 24, "extent": jl.area_roc(points, jets["score_mlp"], signal, bins=24).grid.extent}
    for row, kept in zip(tab.rows("numbers"), (np.ones_like(inside), inside), strict=True):
        scores = jets["score_mlp"][kept]
        area = jl.area_roc(points[kept], scores, signal[kept], **grid)
        expected = jl.roc(scores, signal[kept]).auc, area.auc, area.baseline.auc
        assert [row[4], *row[7:]] == [f"{each:.3f}" for each in expected]

    tab.lasso([(0.2, 0.1), (1, 0.1), (2, 0.1)], plot="histogram")
    (brush,) = tab.state().brushes
    under = jets["eta"].between(brush.low, brush.high, "left")
    tab.click("Differences")
    ranking = {row[0]: float(row[2]) for row in tab.rows("differences")}
    assert ranking["η"] < 0.15 < 0.5 < max(ranking.values())
    assert f"{(inside & under).sum():,} jets (Region 1, " in tab.text("differences")
    assert f"the rest of {under.sum():,} jets" in tab.text("differences")
    tab.click("Table")
    assert f"of {(inside & under).sum():,} jets (Region 1, " in tab.text("pager")


def test_the_detectors_page_follows_the_pair_and_the_filter(tab, atlases):
    atlas = atlases["tagged"]
    tab.open(
        "tagged",
        page="detectors",
        kinds=["sample"],
        bins=32,
        detectors=["autoencoder", "tag"],
        sections={"detectors": {"first": "autoencoder"}},
        efficiency=0.01,
    )
    tab.type("add", "eta > 0")
    with tab.changing():
        tab.block("pair").locator('[data-action="second"]').select_option("xgboost")
    jets = f"{(atlas.column('eta') > 0).sum():,} jets (eta > 0)"
    for label in (
        "kinds",
        "leaderboard",
        "verdict",
        "combinations",
        "efficiencies",
        "overlap",
        "blind-spots",
    ):
        assert jets in tab.text(label), label
    assert "missed by autoencoder, xgboost" in tab.text("blind-spots")
    assert re.findall(r"(\w+) \(JSD", tab.text("sculpting-key")) == ["autoencoder", "xgboost"]

    headings = [" ".join(each.split()) for each in tab.block("leaderboard").locator("th").all_inner_texts()]
    board = {row[0]: dict(zip(headings, row, strict=True)) for row in tab.rows("leaderboard")}
    for goal in ("Flat breadth", "Raw breadth", "Coverage"):
        if goal != "Flat breadth":
            tab.click(goal, within="combinations")
        name, _, _, merit, _ = next(row for row in tab.rows("combinations") if " or " not in row[0])
        assert merit[:5] == next(cell for title, cell in board[name].items() if title.startswith(goal))[:5]

    promised = tab.rows("blind-spots")[0][-1]
    tab.click("Select 1")
    opened = atlas.selection(tab.state())
    assert f"{opened['is_signal'].sum():,}" == promised
    assert opened["eta"].min() > 0
    assert tab.text("summary").startswith(f"{len(opened):,} of")


def test_tied_jets_pass_in_proportion_and_the_page_says_so(tab, atlases):
    pair = {"detectors": DetectorOptions(first="tag", second="mlp").model_dump()}
    tab.open("tagged", detectors=["mlp", "tag"], detector="tag", kinds=["sample"], bins=16, sections=pair)
    tab.type("value", 0.01)
    assert tab.rows("numbers")[1][3] == "0.010"
    assert re.search(r"tag has many jets tied .* it would keep 13% of the background", tab.text("numbers"))
    tab.click("Detectors")
    for label in ("kinds", "leaderboard", "verdict", "efficiencies", "overlap"):
        assert "1% background efficiency" in tab.text(label), label
    tab.click("Score", within="threshold")
    assert "at tag score ≥ 1, the others at its 13% background efficiency" in tab.text("leaderboard")


def test_a_typed_filter_cuts_the_flat_score_that_is_on_screen(tab, atlases):
    atlas = atlases["tagged"]
    jets = atlas.to_pandas()
    flat = jl.decorrelate(
        jets["score_mlp"], jets["mass"], ~jets["is_signal"].astype(bool), events=atlas.events()
    )
    tab.open("tagged", detectors=["mlp"], flat=["mass"], panel="table")
    tab.type("add", "score_mlp > 0.9")
    assert f"of {(flat > 0.9).sum():,} jets (flat_score_mlp > 0.9)" in tab.text("pager")
    column = tab.block("table").locator("th").all_inner_texts().index("flat_score_mlp")
    assert [row[column] for row in tab.rows("table")] == [f"{each:.4g}" for each in flat[flat > 0.9][:15]]
    tab.click("Raw")
    assert "no longer applies: flat_score_mlp > 0.9" in tab.page.get_by_role("alert").inner_text()
    assert "of all 12,000 jets" in tab.text("pager")


def test_each_distortion_says_what_it_measured_and_an_old_one_never_stands(tab, atlases):
    atlas = atlases["mine"]
    tab.open("mine")
    assert tab.text("key").startswith("mine covers")  # a user's own detector needs no click
    assert tab.block("detectors").locator("button.entry").first.inner_text() == "mine"
    tab.lasso(np.median(atlas.points("euclidean"), axis=0) + 0.05 * np.array([[-1, -1], [1, -1], [0, 1]]))
    inside = atlas.select(tab.state().region.shapes[0].vertices)
    local = atlas.column("distortion_euclidean")[inside].mean()
    assert f"distortion to the whole atlas {local:.1%}" in tab.text("summary")
    tab.click("Embedding")
    assert f"Both of each pair are drawn from {inside.sum():,} jets (Region 1)" in tab.text("distortion")

    with tab.recording("distortion") as shown, tab.changing():
        tab.press(tab.block("samples").locator("button.entry").first)
    assert shown[0].startswith("Solving the exact distances")
    assert f"(Region 1, without {tab.state().hidden_samples[0]})" in tab.text("distortion")
