import pandas as pd
import pytest
from sessions import block, figures, open_session, press, shown
from synthetic import from_table, synthetic_atlas, synthetic_jets, synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.studies.embedding import digits
from jetlens_dashboard.pages.explore.panels import jet

HOSTILE = "<img src=x onerror=alert(1)>"
NOTHING = (q.Brush("mass", -2, -1),)


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(80)
    table["sample"] = table["sample"].cat.rename_categories({"QCD": HOSTILE})
    table[HOSTILE] = 1.0
    table.loc[1, "score_mlp"] = float("nan")
    maps = {HOSTILE: ("euclidean_x", "euclidean_y")}
    return from_table(table, tmp_path_factory.mktemp("inspected") / "a", maps, jets=synthetic_jets(80))


def test_a_jet_its_scores_and_its_neighbours(atlas):
    session = open_session(atlas, panel="jet")
    assert "Tap the map" in shown(session, "jet-title")
    session.update(row=0)
    (picture,) = figures(session, "jet-picture")
    assert len(picture.renderers[0].data_source.data["x"]) == atlas.jets(0).counts[0]
    scores = atlas.column("score_mlp")
    above = (scores[atlas.labels == 0] >= scores[0]).mean()
    assert f"mlp {scores[0]:.3g} {above:.2%}" in shown(session, "jet-numbers")

    rows, distances = atlas.neighbours(0)
    assert shown(session, "jet-neighbours").endswith(" ".join(f"{each:.3g}" for each in distances))
    press(session, "jet-neighbours", "compare", rows[2])
    assert f"EMD {distances[2]:.3g}" in shown(session, "jet-picture-key")
    for label in ("jet-title", "jet-numbers", "jet-neighbours"):
        assert "<img src=x" not in block(session, label).markup

    session.update(row=1)
    assert "Transport" not in shown(session, "jet-picture-key")
    assert "mlp \N{EN DASH}" in shown(session, "jet-numbers")
    session.update(jet.Options, pair=(1, 10**6))
    assert "Transport" not in shown(session, "jet-picture-key")


def test_a_large_atlas_is_indexed_only_when_asked(atlas, monkeypatch):
    monkeypatch.setattr("jetlens.queries.MAX_HELD", 10)
    session = open_session(atlas, panel="jet", row=0)
    assert "Find neighbours" in shown(session, "jet-neighbours")
    press(session, "jet-neighbours", "search")
    assert "exact EMD" in shown(session, "jet-neighbours")


def test_selections_of_many_one_and_none(atlas):
    mass = float(atlas.column("mass").max())
    session = open_session(atlas, panel="region")
    assert "Average of 80 jets" in shown(session, "average")
    assert "<img src=x" not in block(session, "typical").markup
    session.update(brushes=(q.Brush("mass", mass, None),))
    assert "off by \N{EN DASH}" in shown(session, "within")
    session.update(brushes=NOTHING)
    assert shown(session, "within") == "No jets are selected."

    session.update(page="embedding")
    assert "two or more" in shown(session, "distortion")
    session.update(brushes=())
    assert "All pairs of 80" in shown(session, "distortion")
    for label in ("distortion", "plane", "between", "between-key"):
        assert HOSTILE in shown(session, label)
        assert "<img src=x" not in block(session, label).markup


def test_an_atlas_without_constituents(tmp_path):
    session = open_session(synthetic_atlas(tmp_path / "a", 50), panel="jet", row=3)
    assert "Mass [GeV]" in shown(session, "jet-numbers")
    assert "no constituents" in shown(session, "jet-neighbours")
    assert "Average" not in shown(session, "panels")
    session.update(page="embedding")
    assert "3 draws" in shown(session, "distortion")


def test_digits_open_with_their_image(tmp_path):
    images, table = digits.load(["sklearn"])
    atlas = digits.make_atlas(
        images[:12], pd.DataFrame(table[:12]), jl.Embedder.load("digits"), tmp_path / "a"
    )
    session = open_session(atlas, panel="jet", row=0)
    (plot,), (picture,) = figures(session, "map"), figures(session, "jet-picture")
    assert plot.xaxis[0].axis_label.text == "euclidean x [pixels]"
    assert picture.renderers[0].data_source.data["image"][0].any()
    press(session, "jet-neighbours", "compare", 10)
    assert "Transport plan: W₂" in shown(session, "jet-picture-key")
    session.update(panel="region")
    assert "Average of 12 images" in shown(session, "average")
    session.update(page="embedding")
    assert "All pairs of 12" in shown(session, "distortion")
