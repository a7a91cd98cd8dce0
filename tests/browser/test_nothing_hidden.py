"""What a page leaves out, cuts short or cannot define, it says."""

import re

import numpy as np
import pytest
from brute_force import MAPS
from synthetic import DISK, from_table, synthetic_jets, synthetic_table

from jetlens import queries as q
from jetlens.plot import palette
from jetlens_dashboard.session.state import Region

pytestmark = pytest.mark.slow

DETECTORS = [f"autoencoder_with_latent_{n}_trained_on_all_of_run_3" for n in range(18)]
SAMPLES = [f"RSGravitonToWW_kMpl01_M{mass}_TuneCP5_13TeV_pythia8" for mass in range(1000, 3000, 100)]
# The elements that match and reach past the window's right edge, or whose text is cut by their box.
CLIPPED = """all => all.filter(each => each.getBoundingClientRect().right > innerWidth
    || each.scrollWidth > each.clientWidth + 1).map(each => each.textContent)"""


def crowded(folder):
    table = synthetic_table(3000, n_detectors=len(DETECTORS))
    scores = table.filter(like="score_").columns
    table = table.rename(columns={old: f"score_{new}" for old, new in zip(scores, DETECTORS, strict=True)})
    table["sample"] = np.where(table["is_signal"], np.resize(SAMPLES, len(table)), "QCD")
    from_table(table, folder, MAPS, {"poincare": DISK}, synthetic_jets(len(table), particles=8))


ATLASES = {"crowded": crowded}


def clipped(tab, label, selector):
    found = tab.block(label).locator(selector)
    assert found.count()
    return found.evaluate_all(CLIPPED)


def within(tab, label, selector):
    """Whether all of these lie inside their block."""
    outer, boxes = tab.block(label).bounding_box(), tab.block(label).locator(selector).all()
    return all(
        inner[start] + inner[size] <= outer[start] + outer[size] + 1
        for inner in (each.bounding_box() for each in boxes)
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_many_long_names_and_six_regions_fit_the_explore_page(tab):
    shapes = [[q.Shape("euclidean", [(-0.3, -0.3), (0.1 * n, -0.3), (0, 0.3)])] for n in range(6)]
    regions = [Region(name=f"Blind spot {n}", shapes=each, colour=n) for n, each in enumerate(shapes)]
    tab.open("crowded", regions=regions, active=5, brushes=[q.Brush("mass", 20)], row=7, panel="jet")
    assert within(tab, "map-tools", "button") and within(tab, "summary", ".composition > span")
    assert re.search(r"\d+ more \d+%", tab.text("summary"))
    for label, selector, count in (
        ("detectors", "button.entry", 18),
        ("samples", "button.entry", 21),
        ("jet-numbers", "td:first-child", 18),
    ):
        assert len(set(tab.block(label).locator(selector).all_inner_texts())) == count
        assert clipped(tab, label, selector) == []
    assert clipped(tab, "numbers", "td, th") == []

    with tab.changing():
        tab.press(tab.block("jet-neighbours").locator("button").first)
    assert within(tab, "jet-numbers", "th")
    assert sum(" score" in row[0] and len(row) == 3 for row in tab.rows("jet-numbers")) == 18


def test_the_detectors_page_says_whom_it_leaves_out_and_has_room_for_all(tab):
    tab.open("crowded", page="detectors", bins=8, kinds=["mass", "tau21"], kind_bins=3)
    for label in ("leaderboard", "combinations", "efficiencies"):
        assert "Of the 18 detectors, only the 2 chosen are listed." in tab.text(label)
    assert re.search(
        "End bins hold the overflow. A random cut gives a JSD of up to 0", tab.text("sculpting-key")
    )
    tab.click("all", within="detectors")
    for label in ("leaderboard", "efficiencies"):
        assert len({row[0] for row in tab.rows(label)} - {"Random score"}) == 18
        assert clipped(tab, label, "td:first-child, td:first-child button") == []
    assert "only the" not in tab.text("leaderboard")
    assert clipped(tab, "leaderboard", ".board") == clipped(tab, "combinations", "td") == []
    key, below = tab.block("sculpting-key").bounding_box(), tab.block("blind-spots").bounding_box()
    assert key["y"] + key["height"] <= below["y"]
    assert tab.page.evaluate(
        "[...Bokeh.index.query(view => view.model.name === 'sculpting')][0].frame.bbox.height > 200"
    )


def test_with_the_background_off_every_dash_has_its_reason(tab):
    tab.open("crowded", colour_by="column:mass", bins=8)
    assert re.search(r"Mean Mass.* ≤ \d+ ≥ \d+", tab.text("legend"))
    tab.lasso([(0, -0.1), (0.2, -0.1), (0.1, 0.1)])
    tab.click("QCD", within="samples")
    assert "There are no background jets" in tab.text("numbers") and "has no threshold" in tab.text("key")
    assert not re.search(r"\b(0 pass|inf|nan)\b", tab.text("numbers"))
    tab.click("Score", within="threshold")
    assert np.isfinite(tab.state().score)
    assert not re.search(r"\b(0 pass|inf|nan)\b", tab.text("numbers"))

    parts = ("maps", "map-settings", "detectors", "threshold", "cells", "samples")
    for page, hidden in (
        ("Detectors", {"map-settings"}),
        ("Embedding", set(parts[1:-1])),
        ("Explore", set()),
    ):
        tab.click(page)
        assert {label for label in parts if not tab.block(label).is_visible()} == hidden


def luminance(channels):
    """As WCAG defines it, for red, green and blue from 0 to 255."""
    scaled = np.asarray(channels, float) / 255
    return np.where(scaled <= 0.04045, scaled / 12.92, ((scaled + 0.055) / 1.055) ** 2.4) @ (
        0.2126,
        0.7152,
        0.0722,
    )


def test_colours_stand_out_in_the_dark_and_a_region_from_any_ramp(tab):
    region = Region(name="A", shapes=[q.Shape("euclidean", [(0, -0.1), (0.2, -0.1), (0.1, 0.1)])], colour=5)
    tab.open("crowded", dark=True, colour_by="column:tau21", regions=[region], active=0, layers=[])
    swatches = tab.page.locator("button.entry .swatch").evaluate_all(
        "all => all.map(each => getComputedStyle(each).backgroundColor)"
    )
    colours, page = [re.findall(r"\d+", each) for each in swatches], palette.rgb(palette.DARK.surface)
    assert len(colours) == 39
    assert ((luminance(colours) + 0.05) / (luminance(page) + 0.05)).min() >= 3
    lines = tab.page.evaluate(
        """[...Bokeh.index.query(view => view.model.name === "map")][0].model.renderers
        .filter(({glyph, data_source}) => glyph.type === "Line" && data_source.get_length())
        .map(({glyph}) => [glyph.line_color.value, glyph.line_width.value])"""
    )
    (halo, wide), (outline, narrow) = lines
    assert (halo, outline) == (palette.DARK.surface, palette.REGIONS[5]) and wide > narrow + 2
