"""What leaves the page is what was on it."""

import base64
import html
import io
import re

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from brute_force import atlas_of
from synthetic import synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens_dashboard.session.state import Region

pytestmark = pytest.mark.slow

ATLASES = {
    "labelled": lambda folder: atlas_of(synthetic_table(6000, n_detectors=2), folder),
    "unlabelled": lambda folder: atlas_of(
        synthetic_table(3000).drop(columns=["sample", "is_signal"]), folder
    ),
}
REGIONS = [
    Region(name="A", shapes=[q.Shape("euclidean", [(-0.2, -0.1), (0.0, -0.1), (-0.1, 0.1)])]),
    Region(name="B", shapes=[q.Shape("euclidean", [(0.1, 0), (0.3, 0), (0.2, -0.1)])], colour=1),
    Region(name="C", shapes=[q.Shape("poincare", [(0, 0), (0.4, 0), (0.2, 0.3)])], colour=2),
]


@pytest.fixture
def get(tab, tmp_path):
    return lambda name: tab.download(tab.page.locator(f'button[data-value="{name}"]:visible'), tmp_path)


def words(svg):
    """Matplotlib draws letters as shapes, and puts each line of text in a comment before them."""
    return html.unescape(" ".join(re.findall("<!-- (.*?) -->", svg.read_text())))


def pixels(svg):
    """The jets of a map, as RGBA."""
    png = base64.b64decode(re.search(r'base64,\s*([^"]+)"', svg.read_text())[1])
    return np.asarray(PIL.Image.open(io.BytesIO(png)).convert("RGBA"), int)


def test_figures_and_tables_hold_the_regions_the_filters_and_the_numbers(tab, atlases, get):
    atlas, brushes = atlases["labelled"], [q.Brush("mass", 100)]
    tab.open("labelled", panel="export", regions=REGIONS, active=0, brushes=brushes, bins=16)
    tab.type("add", "eta > 0")
    tab.click("Invert")
    jets = atlas.to_pandas().query("eta > 0")
    selected = jets[~atlas.select(REGIONS[0].shapes[0].vertices)[jets.index]].query("mass >= 100")
    described = f"{len(selected):,} jets (A, inverted, mass >= 100, eta > 0)"
    assert pd.read_csv(get("selection.csv"))["row"].tolist() == selected.index.tolist()

    the_map = words(get("map.svg"))
    assert f"Selected: {described}" in the_map
    assert "left out of A B" in the_map and "C was drawn on another map" in the_map
    histograms = words(get("histograms.svg"))
    assert described in histograms and "the rest B C A" in histograms

    figure, points = words(get("roc.svg")), pd.read_csv(get("curves.csv"))
    assert f"{len(jets):,} jets (eta > 0)" in figure
    assert set(points["which_jets"]) == {f"{len(jets):,} jets (eta > 0)", described}
    areas = points.groupby(["jets", "detector", "curve"])["auc"].first()
    for row, which, where in zip(tab.rows("numbers")[2:], ("all", "selection"), ("", " in A"), strict=True):
        curves = [("mlp", "roc"), ("mlp", "area_roc"), ("random score", "area_baseline")]
        for on_screen, (name, curve) in zip((row[4], *row[7:]), curves, strict=True):
            assert f"{name}{where} ({on_screen})" in figure
            assert f"{areas[which, name, curve]:.3f}" == on_screen

    tab.click("Detectors")
    board = pd.read_csv(get("table")).set_index("detector")
    settings = board.loc[
        "mlp", ["jets", "working_point", "atlas", "embedding", "bins", "min_count", "scores"]
    ]
    assert list(settings) == [described, "10% background efficiency", "labelled", "euclidean", 16, 3, "raw"]
    assert f"mlp {board.at['mlp', 'auc']:.3f}" in tab.text("leaderboard")


def test_a_region_from_the_other_map_and_flat_scores_are_exported(tab, atlases, get):
    atlas = atlases["labelled"]
    tab.open("labelled", panel="export", regions=REGIONS[2:], active=0, layers=[], flat=["mass"])
    inside = atlas.select(REGIONS[2].shapes[0].vertices, "poincare")
    image = pixels(get("map.svg"))
    _, columns = np.nonzero((np.ptp(image[..., :3], axis=2) > 60) & (image[..., 3] > 100))
    everywhere, coloured = atlas.points("euclidean"), atlas.points("euclidean")[inside]
    share = np.ptp(columns) / np.ptp(np.nonzero(image[..., 3])[1])
    assert share == pytest.approx(np.ptp(coloured[:, 0]) / np.ptp(everywhere[:, 0]), abs=0.03)

    jets, written = atlas.to_pandas(), pd.read_parquet(get("selection.parquet"))
    flat = jl.decorrelate(
        jets["score_mlp"], jets["mass"], ~jets["is_signal"].astype(bool), events=atlas.events()
    )
    np.testing.assert_allclose(written["flat_score_mlp"], flat[inside])
    np.testing.assert_array_equal(written["score_mlp"], jets["score_mlp"][inside])


def test_a_second_download_comes_too_and_a_thin_maps_colour_bar_has_ticks(tab):
    tab.open("labelled", panel="export", colour_by="density")
    files = {}
    tab.page.on("download", lambda file: files.update({file.suggested_filename: file}))
    # In one task, so that the first file cannot be ready before the second is asked for.
    buttons = tab.block("export").locator('[data-value="selection.csv"], [data-value="map.svg"]')
    buttons.evaluate_all("all => all.forEach(button => button.click())")
    tab.wait(lambda: len(files) == 2)
    assert len(pd.read_csv(files["labelled-selection.csv"].path())) == 6000
    bar = files["labelled-map.svg"].path().read_text().rpartition('id="axes_')[2]
    assert "Jets per pixel" in bar and len(re.findall(r"<!-- [\d.]+ -->", bar)) >= 2


def test_an_unlabelled_atlas_offers_no_empty_file(tab, atlases, get):
    tab.open("unlabelled", panel="export", bins=16)
    assert "curves" not in tab.text("export")
    assert len(pd.read_csv(get("selection.csv"))) == 3000
    tab.click("Detectors")
    board = pd.read_csv(get("table")).set_index("detector")
    assert board.at["mlp", "threshold"] == pytest.approx(
        np.sort(atlases["unlabelled"].column("score_mlp"))[-300]
    )
    assert board["efficiency"].tolist() == pytest.approx([0.1] * 3)
    assert board["reason"].str.contains("no jets labelled").all()
    assert "Passing" in tab.text("leaderboard")
