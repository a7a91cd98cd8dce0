"""Asking the next question on Explore: splits, bins, the 2D and Lund tabs, filters, sorting and scales."""

import numpy as np
import pytest
import shapely
from dashboards import Dashboard
from playwright.sync_api import expect
from synthetic import synthetic_atlas

from jetlens import queries as q
from jetlens.plot.palette import GREY, SIGNAL

pytestmark = pytest.mark.slow

ATLASES = {"next": lambda folder: synthetic_atlas(folder, 3000, weighted=True, constituents=True)}
TRIANGLE = [(40, 0.1), (260, 0.2), (120, 0.9)]


@pytest.fixture(scope="module")
def loaded(browser, small_server):
    opened = Dashboard(browser, small_server, size=(1280, 720))
    opened.open("next")
    opened.first = opened.state()
    yield opened
    opened.close()


@pytest.fixture
def tab(loaded):
    loaded.go_to(loaded.first)
    yield loaded
    loaded.check()


@pytest.fixture(scope="module")
def jets(atlases):
    return atlases["next"].to_pandas().astype({"is_signal": bool})


def choose(tab, action, value):
    with tab.changing():
        tab.page.locator(f'select[data-action="{action}"]').locator("visible=true").select_option(value)


def selected(tab):
    return int(tab.text("summary").split()[0].replace(",", ""))


def test_signal_against_background_in_typed_bins_under_a_typed_brush(tab, jets):
    choose(tab, "split", "class")
    tab.click("Bins", "histogram-tools")
    for action, value in (("axis_bins", 8), ("axis_high", 200), ("keep_low", "50.125")):
        tab.type(action, value)
    kept = jets[jets.mass >= 50.125]
    assert selected(tab) == len(kept) and "50.125" in tab.text("map-tools")
    for colour, part in ((GREY, kept[~kept.is_signal]), (SIGNAL, kept[kept.is_signal])):
        edges, heights = tab.steps(colour)
        assert edges.tolist() == list(range(0, 201, 25))
        expected, _ = np.histogram(part.mass.clip(0, 199), edges, weights=part.weight, density=True)
        np.testing.assert_allclose(heights, expected, rtol=1e-5)

    tab.type("axis_low", 300)
    expect(tab.page.get_by_role("alert")).to_contain_text("upper limit must lie above")
    tab.click("Fit")
    assert 40 <= tab.limits("histogram")[0] <= 50.125
    tab.click("Bins", "histogram-tools")
    tab.click("Stack")
    tab.click("Ratio")
    edges, _ = tab.steps(GREY)
    signal, both = (
        np.histogram(kept.mass.clip(*edges[[0, -1]]), edges, weights=each)[0]
        for each in (kept.weight * kept.is_signal, kept.weight)
    )
    ((_, shares), _) = tab.lines("ratio")
    np.testing.assert_allclose(shares[::2, 1][both > 0], signal[both > 0] / both[both > 0], atol=1e-6)
    said = tab.tooltip(edges[5:7].mean(), tab.limits("histogram")[3] / 2, "histogram")
    assert all(name in said for name in ("together", "signal", "background"))


def test_a_click_that_slips_is_no_brush(tab):
    x, y = tab.on_screen([(150, 0.002)], "histogram")[0]
    with tab.changing():
        tab.hold([(x, y), (x + 1, y), (x + 2, y)])
        tab.page.mouse.up()
    assert not tab.state().brushes
    assert min(height for _, height in tab.frames().values()) >= 80


def test_a_transport_plan_has_room_in_a_low_window(tab):
    tab.go_to(tab.first.but(panel="jet", row=0, sections={"jet": {"pair": [0, 1]}}))
    assert "Transport plan" in tab.text("jet-picture-key") and min(tab.frames()["jet-picture"]) >= 170
    tab.click("Histograms")
    assert tab.frames()["ROC"][1] >= 100


def test_the_histograms_fit_a_low_window_and_take_the_room_of_hidden_curves(tab):
    tab.lasso([(-0.1, -0.1), (0.1, -0.1), (0, 0.1)])
    last = tab.block("histograms").locator(".bk-Figure").last.bounding_box()
    assert last["y"] + last["height"] <= 720
    tab.click("Hide")
    assert "ROC" not in tab.frames() and tab.frames()["histogram"][1] >= 140
    tab.click("Show curves")
    assert tab.frames()["ROC"][1] >= 100


def test_a_lasso_on_two_columns_selects_as_the_maps_does(tab, jets, atlases):
    tab.click("2D")
    tab.lasso(TRIANGLE, "plane")
    (shape,) = tab.state().region.shapes
    inside = shapely.contains_xy(shapely.Polygon(shape.vertices), jets.mass, jets.tau21)
    aimed = shapely.contains_xy(shapely.Polygon(TRIANGLE), jets.mass, jets.tau21)
    assert selected(tab) == inside.sum() and (inside != aimed).sum() < 0.05 * aimed.sum()
    assert "drawn on a histogram" in tab.text("key") and len(tab.lines("plane")) == 2

    tab.click("Subtract")
    tab.lasso([(-0.2, -0.1), (0, -0.1), (0, 0.1), (-0.2, 0.1)])
    hole = atlases["next"].select(tab.state().region.shapes[1].vertices)
    assert selected(tab) == (inside & ~hole).sum() < inside.sum()
    tab.click("Replace")
    choose(tab, "y", "score_mlp")
    assert not tab.lines("plane") and "Grey bins" in tab.text("plane-key")

    tab.click("Lund")
    assert tab.text("lund").startswith(f"Of {selected(tab):,} jets")
    assert tab.data("lund", "Image")[0]["image"][0] > 0 and tab.data("lund-ratio", "Image")[0]["image"][0] > 0


def test_a_refused_filter_stays_to_be_corrected_and_the_table_sorts(tab, jets):
    tab.type("add", "100 < mass < 200 or abs(eta) >")
    expect(tab.page.get_by_role("alert")).to_contain_text("Cannot read the cut")
    expect(tab.field("add")).to_have_value("100 < mass < 200 or abs(eta) >")
    with tab.changing():
        for key in ("End", "2", "Enter"):
            tab.field("add").press(key)
    expect(tab.field("add")).to_have_value("")
    kept = jets[((jets.mass > 100) & (jets.mass < 200)) | (jets.eta.abs() > 2)]
    assert selected(tab) == len(kept)

    tab.click("Table")
    for heading, rows in (
        ("mass", kept.nsmallest(15, "mass")),
        ("mass \N{UPWARDS ARROW}", kept.nlargest(15, "mass")),
    ):
        tab.click(heading, "table")
        assert [int(row[0]) for row in tab.rows("table")] == rows.index.tolist()


def test_the_colour_scale_the_sic_curve_and_the_slider_of_scores(tab, jets):
    choose(tab, "colour_by", "column:mass")
    before = tab.data("map", "ImageRGBA")
    tab.type("colour_low", 20)
    tab.type("colour_high", 300)
    tab.click("Log", "map-settings")
    assert tab.text("legend").endswith("(log) \N{LESS-THAN OR EQUAL TO} 20 \N{GREATER-THAN OR EQUAL TO} 300")
    assert tab.data("map", "ImageRGBA") != before

    tab.click("SIC")
    tpr, sic = tab.lines("ROC")[0][1].T.astype(float)
    assert (tpr[-1], sic[-1]) == pytest.approx((1, 1)) and 1 < np.nanmax(sic) < tab.limits("ROC")[3]

    tab.click("Score", "threshold")
    with tab.changing():
        tab.page.get_by_role("slider").fill("0.8")
    passing = np.average(jets.score_autoencoder >= tab.state().score, weights=jets.weight)
    assert passing == pytest.approx(0.2, abs=0.001)
    assert float(tab.page.get_by_role("slider").input_value()) == pytest.approx(0.8, abs=0.003)
    assert tab.field("value").input_value() == q.exact(tab.state().score)


def test_the_hover_card_names_the_grey_jet_that_a_tap_opens(tab, jets):
    tab.go_to(tab.first.but(brushes=[q.Brush("mass", 300, None)]))
    row = int((jets.euclidean_x.abs() + jets.euclidean_y.abs()).argmin())
    point = jets.loc[row, ["euclidean_x", "euclidean_y"]].tolist()
    tab.page.mouse.move(*np.round(tab.on_screen([point])[0]), steps=3)
    card = tab.block("hover").locator(".card")
    card.wait_for()
    said = card.inner_text()
    with tab.changing():
        tab.page.mouse.down()
        tab.page.mouse.up()
    assert f"row {tab.state().row:,}\n" in said and jets.mass[tab.state().row] < 300
