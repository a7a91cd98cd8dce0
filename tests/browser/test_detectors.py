import re

import pandas as pd
import pytest

import jetlens as jl
from jetlens.measures.area.blind_spots import uncovered
from jetlens.measures.arguments import resolve_view

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("embedding", ["euclidean", "poincare"])
def test_the_page_shows_the_librarys_numbers_and_a_blind_spot_becomes_the_selection(
    dashboard, served, embedding
):
    atlas = served["synthetic"]
    dashboard.open("synthetic", page="detectors", embedding=embedding, efficiency=0.02, bins=32)
    view = dashboard.state()

    board = atlas.leaderboard(view)
    for name, row in board.iterrows():
        line = dashboard.block("leaderboard").locator("tr", has_text=name).inner_text()
        for key in ("auc", "area_auc"):
            assert f"{row[key]:.3f}" + f"±{row[f'{key}_error']:.3f}".replace("±0", "±") in line
    for name, row in atlas.efficiencies(view).iterrows():
        assert f"{name} {100 * row['QCD']:.1f} " in dashboard.text("efficiencies")
    both = atlas.overlap(view).loc["both"]
    assert f"Both {both.cells:,.0f}" in dashboard.text("overlap")
    best = atlas.combinations(view).iloc[0]
    expected = f"{' or '.join(best.detectors)} {best.fpr:.3g} {best.tpr:.3f} {best.area_tpr:.3f}"
    assert expected in dashboard.text("combinations")

    spot = uncovered(resolve_view(atlas.store, view)).spots[0]
    assert f"{spot.share:.1%} {spot.signal_jets:,}" in dashboard.text("blind-spots")
    if embedding == "euclidean":
        with dashboard.page.expect_download() as download:
            dashboard.block("leaderboard").get_by_role("button", name="CSV").click()
        assert pd.read_csv(download.value.path())["area_auc"].tolist() == pytest.approx(
            list(board["area_auc"])
        )
        dashboard.block("overlap").scroll_into_view_if_needed()
        with dashboard.changing():
            dashboard.page.mouse.click(*dashboard.on_screen([spot.position], "pair-map")[0])
    else:
        dashboard.click("Select 1")
    state = dashboard.state()
    assert (state.page, state.region.name) == ("explore", "Blind spot 1")
    selected = len(atlas.selection(state, columns=[]))
    assert dashboard.page.get_by_text(f"{selected:,} of {len(atlas):,} jets selected").is_visible()


def test_breadth_leads_the_page_and_a_click_on_a_kind_shows_its_jets(dashboard, served):
    atlas = served["probes"]
    dashboard.open("probes", page="detectors", detectors=["mlp", "wide"], only_chosen=True)
    for label in ("kinds", "blind-kinds", "leaderboard", "verdict", "combinations"):
        box = dashboard.block(label).bounding_box()
        assert box["y"] + box["height"] <= 900, label
    assert dashboard.block("kinds").get_by_role("img").count() == len(jl.Kinds.load().shapes)
    assert "No. wide is ahead in flat breadth" in dashboard.text("verdict")

    assert re.search(r"Signal jets .* Masses are scaled to a pT of 1200 GeV", dashboard.text("blind-kinds"))

    table = atlas.efficiency_by_kind("mlp")
    kind = table["jets"].idxmax()
    cell = dashboard.block("kinds").locator(f'button[data-action="kind"][data-value="{kind}"]')
    assert cell.inner_text() == f"{100 * table['efficiency'][kind]:.0f}"
    with dashboard.changing():
        cell.click()
    state, of_kind = dashboard.state(), atlas.column("kind") == kind
    assert (state.page, state.panel, state.kind) == ("explore", "jet", kind)
    assert of_kind[state.row] and atlas.column("is_signal")[state.row]
    assert f"{of_kind.sum():,} of {len(atlas):,} jets selected" in dashboard.text("summary")
    assert table["label"][kind] in dashboard.text("jet-numbers")
    dashboard.click(f"Kind: {table['label'][kind]} at pT 1200 GeV \N{MULTIPLICATION SIGN}")
    assert "none selected" in dashboard.text("summary")


def test_the_widest_leaderboard_fits_a_small_window(dashboard):
    dashboard.page.set_viewport_size({"width": 1280, "height": 720})
    dashboard.open("probes", page="detectors", detectors=["isolation_forest", "wide"], only_chosen=True)
    board = dashboard.block("leaderboard").locator(".board")
    assert board.evaluate("each => each.scrollWidth <= each.clientWidth")
    assert board.locator("tbody tr").first.bounding_box()["height"] < 28  # on one line
    dashboard.click("Sig. eff.", "threshold")
    assert board.locator("th").count() == 11
    assert board.evaluate("each => each.scrollWidth <= each.clientWidth")
    box = board.bounding_box()
    assert box["x"] + box["width"] <= 1280


def test_the_switch_makes_the_scores_flat_on_every_page_and_says_so(dashboard, served):
    atlas = served["synthetic"]
    raw, flat = (atlas.leaderboard(flat=each).at["mlp", "auc"] for each in (False, True))
    assert abs(raw - flat) > 0.005
    dashboard.open("synthetic")
    dashboard.click("Flat in mass")
    assert "Scores are flat in mass" in dashboard.text("flat-notice")
    assert f"{flat:.3f}" in dashboard.text("numbers")
    dashboard.click("Detectors")
    assert f"mlp {flat:.3f}" in dashboard.text("leaderboard")
    assert "flat in mass" in dashboard.text("leaderboard")
    dashboard.visit(dashboard.page.url)
    assert f"mlp {flat:.3f}" in dashboard.text("leaderboard")
    dashboard.click("Scores are flat in mass \N{MULTIPLICATION SIGN}")
    assert f"mlp {raw:.3f}" in dashboard.text("leaderboard")
    assert dashboard.text("flat-notice") == ""
