"""The Explore page with no browser."""

import re

import brute_force
import numpy as np
import pandas as pd
import pytest
from sessions import block, blocks, draw, figures, open_session, press, shown
from synthetic import from_table, synthetic_atlas, synthetic_table

from jetlens import queries as q
from jetlens.plot.chart import short
from jetlens.plot.palette import LIGHT, rgb
from jetlens.plot.shading import shade
from jetlens_dashboard import explore
from jetlens_dashboard.session.catalogue import Catalogue
from jetlens_dashboard.session.state import Region

LEFT = [(-0.3, -0.2), (0.05, -0.2), (0.05, 0.2), (-0.3, 0.2)]
TOP = [(-0.3, 0), (0.4, 0), (0.4, 0.3), (-0.3, 0.3)]
MARKUP = "<img src=x onerror=alert(1)>$$x$$"


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("explore") / "a.atlas", 4000)


@pytest.fixture
def session(atlas):
    return open_session(atlas)


def selected(session):
    return int(shown(session, "summary").split()[0].replace(",", ""))


def test_shapes_add_subtract_and_invert(session, atlas):
    left, top = atlas.select(LEFT), atlas.select(TOP)
    draw(session, LEFT)
    press(session, "map-tools", "mode", "add")
    draw(session, TOP)
    assert selected(session) == (left | top).sum()
    press(session, "map-tools", "mode", "subtract")
    draw(session, LEFT)
    assert selected(session) == (top & ~left).sum()
    press(session, "map-tools", "invert", "True")
    draw(session, TOP)
    assert selected(session) == (~top).sum()
    session.update(embedding="poincare")
    assert selected(session) == (~top).sum()
    press(session, "samples", "toggle", "QCD")
    assert selected(session) == (~top & (atlas.column("sample") != "QCD")).sum()


def test_odd_lassos_get_plain_messages(session, atlas):
    bow_tie = [(-0.2, -0.1), (0.2, 0.1), (0.2, -0.1), (-0.2, 0.1)]
    draw(session, bow_tie)
    assert selected(session) == atlas.select(bow_tie).sum() > 0
    for lasso in ([(5, 5), (6, 5), (6, 6)], [(0, 0), (1e-9, 0), (0, 1e-9)]):
        draw(session, lasso)
        assert "0 of 4,000 jets selected Region 1 There are no jets in this" in shown(session, "summary")
    draw(session, [(-1, -1), (-0.19, -1), (-0.19, 1), (-1, 1)])
    assert "no signal" in shown(session, "numbers").lower()
    assert "\N{EN DASH}" in shown(session, "numbers")
    press(session, "samples", "none")
    assert "Every sample is switched off" in shown(session, "summary")


def test_the_working_point_stays_when_it_is_given_another_way(session):
    def shares():
        """The cells of the table, without the thresholds. One jet more or less may pass."""
        return [float(each) for each in re.findall(r"<td>(\d\.\d{3})</td>", block(session, "numbers").markup)]

    before = pytest.approx(shares(), abs=0.02)
    assert len(shares()) == 14
    press(session, "threshold", "kind", "score")
    assert shares() == before
    press(session, "detectors", "map", "mlp")
    assert shares() == before
    press(session, "threshold", "kind", "signal_efficiency")
    press(session, "threshold", "value", "0.5")
    assert shown(session, "numbers").count(" 0.50") == 2
    press(session, "threshold", "value", "half")
    assert session.state.efficiency == 0.5
    assert "give a number from 0 to 1" in shown(session, "toast")


def test_the_working_point_stays_when_the_detector_on_the_map_is_hidden(session):
    press(session, "threshold", "kind", "score")
    before = session.resolved.threshold("mlp")
    press(session, "detectors", "toggle", "autoencoder")
    assert (session.state.detector, session.state.score) == ("mlp", before)


def test_a_score_is_never_applied_to_another_detector(session, atlas):
    press(session, "threshold", "value", "0.05")
    press(session, "threshold", "kind", "score")
    press(session, "detectors", "none")
    press(session, "detectors", "toggle", "mlp")
    background = atlas.column("score_mlp")[atlas.labels == 0]
    assert session.state.threshold_as == "score"
    assert np.mean(background >= session.state.score) == pytest.approx(0.05, abs=0.001)


def test_a_threshold_is_written_with_the_digits_that_cut_there(tmp_path):
    scores = np.repeat(np.float32([0.5, 0.999999, 1]), [80, 10, 10])
    atlas = from_table(table(100, score_s=scores), tmp_path / "a.atlas", {"map": ("a", "b")})
    session = open_session(atlas, efficiency=0.195)
    assert " 0.999999 " in shown(session, "numbers")
    press(session, "threshold", "kind", "score")
    assert 'value="0.999999"' in block(session, "threshold").markup


def test_the_newest_of_many_detectors_is_near_the_top_of_the_list(tmp_path):
    frame = table(50, **{f"score_d{number}": np.arange(50.0) for number in range(20)})
    session = open_session(from_table(frame, tmp_path / "a.atlas", {"map": ("a", "b")}))
    assert re.findall(r"\bd\d+", shown(session, "detectors"))[2] == "d19"


def test_a_refused_region_leaves_the_mode_and_the_other_regions_alone(atlas):
    regions = [Region(name=name, shapes=[q.Shape("euclidean", LEFT)]) for name in "ABCDEF"]
    session = open_session(atlas, regions=regions, active=5)
    press(session, "map-tools", "mode", "new")
    draw(session, TOP)
    draw(session, TOP)
    assert list(session.state.regions) == regions and "Not changed" in shown(session, "toast")


def test_atlases_of_one_name_keep_their_links_in_any_order(tmp_path):
    paths = [str(synthetic_atlas(tmp_path / run / "a.atlas", 20).path) for run in ("old", "new")]
    for catalogue in (Catalogue(paths), Catalogue(paths[::-1])):
        found = {name: str(catalogue[name].atlas.path) for name in catalogue.names}
        assert found == {"a (old/a.atlas)": paths[0], "a (new/a.atlas)": paths[1]}


def test_the_share_that_passes_is_weighted_both_ways(tmp_path):
    frame = table(100, score_s=np.arange(100.0), weight=np.repeat([1.0, 3.0], 50))
    session = open_session(from_table(frame, tmp_path / "a.atlas", {"map": ("a", "b")}), efficiency=0.3)
    press(session, "threshold", "kind", "score")
    assert session.state.score == 80
    press(session, "threshold", "kind", "efficiency")
    assert session.state.efficiency == 0.3


def test_a_lasso_on_the_recentred_disk_picks_the_jets_under_it(session, atlas):
    session.update(embedding="poincare")
    press(session, "map-tools", "recentre")
    draw(session, [(0.5, 0.1)])
    assert session.state.centre == pytest.approx((0.5, 0.1))
    draw(session, [(-0.2, -0.2), (0.2, -0.2), (0.2, 0.2), (-0.2, 0.2)])
    moved = atlas.embeddings["poincare"].geometry.recentre(atlas.points("poincare"), (0.5, 0.1))
    assert selected(session) == (np.abs(moved) < 0.2).all(axis=1).sum() > 100
    assert "recentred on (0.5, 0.1)" in figures(session, "map")[0].xaxis[0].axis_label.text


def test_ranking_table_and_histogram_options(session, atlas):
    draw(session, TOP)
    press(session, "map-tools", "mode", "new")
    draw(session, LEFT)
    for switch in ("log", "ratio", "passing", "unit_area"):
        press(session, "histogram-tools", "switch", switch)
    press(session, "numbers", "rejection", "True")
    assert shown(session, "histogram-key").startswith("Region 2 Region 1 the rest")
    assert "Passing autoencoder at 10%" in shown(session, "histogram-key")

    session.update(panel="differences")
    assert "Shift Mass [GeV]" in shown(session, "differences")
    session.update(panel="table")
    press(session, "pager", "page", 1)
    rows = np.flatnonzero(atlas.select(LEFT))
    assert shown(session, "pager").startswith(f"16 to 30 of {len(rows):,} jets")
    listed = q.page(session.index, session.state.selection, 15, 15).index
    assert set(listed) <= set(rows)
    assert all(f'data-value="{row}"' in block(session, "table").markup for row in listed)


def test_a_stale_view_loses_only_what_the_atlas_lacks(atlas):
    gone, kept = (Region(name=name, shapes=[q.Shape(name, LEFT)]) for name in ("umap", "euclidean"))
    stale = {
        "embedding": "umap",
        "detectors": ["old", "mlp"],
        "colour_by": "column:old",
        "row": 10**9,
        "page": "old",
    }
    session = open_session(atlas, regions=[gone, kept], active=1, brushes=[q.Brush("old", 0, 1)], **stale)
    assert (session.state.region, session.state.detector, session.state.row) == (kept, "mlp", None)
    assert selected(session) == atlas.select(LEFT).sum()


def test_pixels_take_the_colour_of_their_sample_and_fade_outside_a_brush(session):
    view = q.Viewport(-0.4, 0.5, -0.3, 0.3, 900, 600)
    only = q.Selection(samples_off=("QCD", "2p170", "3p170"), brushes=(q.Brush("mass", 320, None),))
    image = shade(session.index, view, only, "sample", LIGHT)[0].values
    pixels = image.view(np.uint8).reshape(600, 900, 4)
    strong, faint = pixels[..., 3] > 100, (pixels[..., 3] > 0) & (pixels[..., 3] <= 100)
    assert np.abs(pixels[strong, :3].astype(int) - rgb(session.display.sample_colours["4p400"])).max() <= 6
    assert np.nonzero(strong)[1].mean() > np.nonzero(faint)[1].mean() + 50


def table(n, **columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), **columns})


UNUSUAL = {
    "six jets and nothing else": (table(6), "6 jets, none selected"),
    "one jet": (table(1, score_s=1.0, flat=np.nan, is_signal=True), "1 jets"),
    "unlabelled": (table(500, score_s=np.arange(500.0)), "500 jets"),
    "many samples": (
        table(900, sample=np.arange(900) % 300, is_signal=np.arange(900) % 300 > 0, score_s=1.0),
        "900 jets",
    ),
    "events": (
        table(400, is_heavier=np.arange(400) % 4 == 0, distortion_map=0.25),
        "100 jets, none selected heavier of each event distortion to the whole atlas 25.0%",
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_atlases(name, tmp_path):
    frame, summary = UNUSUAL[name]
    session = open_session(from_table(frame, tmp_path / "a.atlas", {"map": ("a", "b")}))
    assert shown(session, "summary").startswith(summary)
    draw(session, [(-9, -9), (9, -9), (9, 9)])
    for column in session.display.columns:
        session.update(colour_by=f"column:{column}", threshold_as="score", layers=["cells", "contours"])
    for panel in ("differences", "table", "export"):
        session.update(panel=panel)
    assert shown(session, "toast") == ""


def test_names_full_of_markup_stay_text(tmp_path):
    columns = {
        "sample": [MARKUP, "b"] * 50,
        "is_signal": [True, False] * 50,
        MARKUP: 1.0,
        f"score_{MARKUP}": range(100),
    }
    atlas = from_table(
        table(100, **columns), tmp_path / "a.atlas", {f"m{MARKUP}": ("a", "b")}, description=MARKUP
    )
    session = open_session(atlas, colour_by=f"column:{MARKUP}")
    draw(session, LEFT)
    press(session, "map-tools", "rename", MARKUP)
    for changes in ({"panel": "differences"}, {"panel": "table"}, {"panel": "export"}, {"page": "about"}):
        session.update(**changes)
    assert all(MARKUP in shown(session, label) for label in ("numbers", "table", "about"))
    assert short(MARKUP, 28) in shown(session, "samples")
    assert short(MARKUP) in shown(session, "legend")
    assert not any("<img src=x" in each.markup for each in blocks(session))


def test_a_notebook_gets_the_selection_back(atlas):
    explorer = explore(atlas)
    session = explorer._session
    session.page = explorer._page
    draw(session, LEFT)
    expected = atlas.to_pandas(rows=atlas.select(LEFT))
    pd.testing.assert_frame_equal(explorer.selection, expected)
    pd.testing.assert_frame_equal(explorer.regions["Region 1"], expected)


def test_a_notebook_gets_flat_scores_and_can_reload(tmp_path):
    atlas = synthetic_atlas(tmp_path / "a.atlas", 4000)
    explorer = explore(atlas)
    explorer._session.update(flat=["mass"])
    pd.testing.assert_frame_equal(explorer.selection, atlas.selection(explorer.view))
    assert "flat_score_mlp" in explorer.selection
    atlas.add_scores(np.arange(4000.0), "mine")
    explorer.reload()
    assert "flat_score_mine" in explorer.selection and explorer.view.detector == "mine"


def test_the_switch_flattens_in_both_masses(tmp_path):
    frame = synthetic_table(4000, n_detectors=2)
    frame["softdrop_mass"] = frame["mass"] * np.random.default_rng(0).random(4000)
    session = open_session(brute_force.atlas_of(frame, tmp_path / "a"))
    press(session, "flat", "flat", 1)
    assert session.state.flat == ("mass", "softdrop_mass")
    assert "flat in mass and softdrop_mass" in shown(session, "flat-notice")


def test_a_notebook_goes_on_drawing_after_a_view_fails(session, atlas):
    session.watch(lambda state: 1 / (state.min_count - 1), "min_count")
    with pytest.raises(ZeroDivisionError):
        session.update(min_count=1)
    draw(session, LEFT)
    assert selected(session) == atlas.select(LEFT).sum()
