import numpy as np
import pytest

from jetlens.stored_results import shipped

pytestmark = pytest.mark.slow

# A dashed line is a guide to compare with, and no measurement.
PLOTTED = """name => [...Bokeh.index.query(view => view.model.name === name)][0].model.renderers
    .filter(({glyph, data_source}) => ["Line", "Image"].includes(glyph.type) && data_source.get_length())
    .filter(({glyph}) => !glyph.line_dash?.value.length || glyph.line_dash.value === "solid").length"""


def choose(dashboard, label, value):
    with dashboard.changing():
        dashboard.block(label).locator("select").select_option(value)


def test_a_tap_opens_a_jet_and_the_way_to_its_neighbour(dashboard, served):
    atlas = served["toy"]
    dashboard.open("toy")
    dashboard.tap(*atlas.points("euclidean")[-1])
    row = dashboard.state().row
    assert f"row {row:,}" in dashboard.text("jet-title")
    assert [len(dots["x"]) for dots in dashboard.data("jet-picture", "Scatter")][:2] == [16, 2]
    dashboard.click("3", within="jet-title")
    assert len(dashboard.data("jet-picture", "Scatter")[1]["x"]) == 3

    rows, distances = atlas.neighbours(row)
    thumbnails = dashboard.block("jet-neighbours").locator("button")
    assert thumbnails.all_inner_texts() == [f"{each:.3g}" for each in distances]
    assert thumbnails.last.bounding_box()["y"] < 900 - 40
    with dashboard.changing():
        thumbnails.nth(4).click()
    assert f"EMD {distances[4]:.3g}" in dashboard.text("jet-picture-key")
    lines = [each["x"] for each in dashboard.data("jet-picture", "Line")]
    assert np.isfinite(np.concatenate(lines)).sum() >= 2 * 16
    dashboard.click("Open it")
    assert dashboard.state().row == rows[4]


def test_a_lasso_shows_its_average_and_typical_jets(dashboard, served):
    atlas = served["toy"]
    square = np.median(atlas.points("euclidean"), axis=0) + 0.1 * np.array(
        [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    )
    dashboard.open("toy", panel="region")
    whole = dashboard.data("average", "Image")
    dashboard.lasso(square)
    assert dashboard.data("average", "Image") != whole
    assert "map distances are off by" in dashboard.text("within")
    with dashboard.changing():
        dashboard.block("typical").locator("button").first.click()
    state = dashboard.state()
    assert state.panel == "jet"
    assert atlas.select(square)[state.row]


def test_the_embedding_page(dashboard):
    dashboard.open("toy", page="embedding")
    assert "All pairs of 447" in dashboard.text("distortion")
    assert [dashboard.page.evaluate(PLOTTED, name) for name in ("ratios", "plane", "between")] == [1, 1, 4]

    choose(dashboard, "embedding-source", "distortion: extrapolation")
    plane = shipped("embedding/distortion")["sets"]["extrapolation"]["maps"]["euclidean"]
    assert f"euclidean {plane['mean_relative_error']:.1%} {plane['floor']:.1%}" in dashboard.text(
        "distortion"
    )
    assert [dashboard.page.evaluate(PLOTTED, name) for name in ("ratios", "trend", "between")] == [3, 3, 11]
    choose(dashboard, "between", "2p25")
    assert dashboard.state().sections["embedding"]["sample"] == "2p25"
    assert all(name in dashboard.text("comparison") for name in ("t-SNE", "UMAP", "MDS", "transformer"))

    dashboard.click("Colour the map by local distortion")
    state = dashboard.state()
    assert (state.page, state.colour_by) == ("explore", "column:distortion_euclidean")
