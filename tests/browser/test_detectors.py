import pandas as pd
import pytest

from jetlens import query as q


@pytest.mark.parametrize("embedding", ["euclidean", "poincare"])
def test_the_page_shows_the_librarys_numbers_and_a_blind_spot_becomes_the_selection(
    dashboard, served, embedding
):
    atlas, cut, cells = served["synthetic"], q.Cut("background_efficiency", 0.02), q.Cells(32)
    index, every = q.map_index(atlas, embedding), dict.fromkeys(atlas.detectors, cut)
    chosen = dict.fromkeys(("autoencoder", "mlp"), cut)
    dashboard.open("synthetic", page="detectors", embedding=embedding, efficiency=cut.value, bins=cells.bins)

    board = q.leaderboard(index, every, cells=cells)
    for name, row in board.iterrows():
        figures = [
            f"{row[key]:.3f}" + f"±{row[f'{key}_error']:.3f}".replace("±0", "±")
            for key in ("auc", "area_auc")
        ]
        assert " ".join([name, *figures]) in dashboard.text("leaderboard")
    for name, row in q.sample_efficiencies(index, every).iterrows():
        assert f"{name} {100 * row['QCD']:.1f} " in dashboard.text("efficiencies")
    both = q.compare(index, chosen, cells=cells).overlap.loc["both"]
    assert f"Both {both.cells:,.0f}" in dashboard.text("overlap")
    best = q.combinations(index, every, cut.value, cells=cells).iloc[0]
    expected = f"{' or '.join(best.detectors)} {best.fpr:.3f} {best.tpr:.3f} {best.area_tpr:.3f}"
    assert expected in dashboard.text("combinations")

    spot = q.blind_spots(index, chosen, cells=cells).spots[0]
    assert f"{spot.share:.1%} {spot.signal_jets:,}" in dashboard.text("blind-spots")
    if embedding == "euclidean":
        with dashboard.page.expect_download() as download:
            dashboard.block("leaderboard").get_by_role("button", name="CSV").click()
        assert pd.read_csv(download.value.path())["area_auc"].tolist() == pytest.approx(
            list(board["area_auc"])
        )
        with dashboard.changing():
            dashboard.page.mouse.click(*dashboard.on_screen([spot.position], "pair-map")[0])
    else:
        dashboard.click("Select 1")
    state = dashboard.state()
    assert (state.page, state.region.name) == ("explore", "Blind spot 1")
    selected = q.counts(index, q.Selection(spot.shapes)).selected
    assert dashboard.page.get_by_text(f"{selected:,} of {len(atlas):,} jets selected").is_visible()
