"""The Explore page through the real `panel serve dashboard`, with its numbers checked against the library."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from dashboards import Dashboard

import jetlens as jl
from jetlens.plot.palette import GREY

pytestmark = pytest.mark.slow


THUMB = 16  # pixels
LASSOS = {
    "euclidean": [(-0.12, -0.05), (0.15, -0.1), (0.2, 0.1), (0.03, 0.03), (-0.05, 0.13)],
    "poincare": [(-0.3, -0.2), (0.35, -0.3), (0.4, 0.25), (-0.1, 0.3)],
}


def numbers_on_screen(dashboard):
    """A list for each row of the table under the curves: efficiencies, AUC, and the same by area."""
    rows = dashboard.block("numbers").locator("tbody tr").all_inner_texts()
    return [[float(cell) for cell in row.split("\t")[2:]] for row in rows]


def numbers_from_library(atlas, embedding, detector, background_efficiency, inside=None):
    table = atlas.to_pandas()
    scores, weights = table[f"score_{detector}"].to_numpy(), table["weight"].to_numpy()
    signal = table["is_signal"].to_numpy(bool)
    falling = np.sort(scores[~signal])[::-1]
    passed = np.cumsum(weights[~signal][np.argsort(-scores[~signal])]) / weights[~signal].sum()
    threshold = falling[np.searchsorted(passed, background_efficiency)]
    kept = np.ones(len(atlas), bool) if inside is None else inside
    shares = [np.average(scores[kept & c] >= threshold, weights=weights[kept & c]) for c in (signal, ~signal)]
    numbers = [*shares, jl.roc(scores[kept], signal[kept], weights[kept]).auc]
    if inside is None:
        area = jl.area_roc(
            atlas.points(embedding), scores, signal, geometry=atlas.embeddings[embedding].geometry
        )
        numbers += [*area.at(threshold)[::-1], area.auc, area.baseline.auc]
    return numbers


def drag_slider(dashboard, start, stop, steps):
    box = dashboard.page.get_by_role("slider").bounding_box()
    left, length = box["x"] + THUMB / 2, box["width"] - THUMB
    path = [
        (left + share * length, box["y"] + box["height"] / 2) for share in np.linspace(start, stop, steps)
    ]
    with dashboard.changing():
        dashboard.hold(path)
    # On a busy machine the page can fall still between two steps, so wait for the last one's value.
    field = dashboard.page.locator('input[data-action="value"]')
    for _ in range(100):
        if abs(np.log10(float(field.input_value())) - 4 * (stop - 1)) < 0.03:
            break
        dashboard.page.wait_for_timeout(100)
    dashboard.settle()


def test_lasso_and_threshold_in_each_geometry(dashboard, served):
    atlas = served["synthetic"]
    dashboard.open("synthetic")
    assert dashboard.text("summary").startswith("20,000 jets, none selected")

    for embedding, title, slide_to in (("euclidean", None, 0.6), ("poincare", "Poincaré disk", 0.85)):
        if title:
            dashboard.click(title)
        dashboard.lasso(LASSOS[embedding])
        (shape,) = dashboard.state().region.shapes
        inside = atlas.select(shape.vertices, embedding)
        assert (inside != atlas.select(LASSOS[embedding], embedding)).sum() < 0.03 * inside.sum()
        assert dashboard.text("summary").startswith(f"{inside.sum():,} of 20,000 jets selected")
        assert f"QCD {np.mean(atlas.column('sample')[inside] == 'QCD'):.0%}" in dashboard.text("summary")

        outlines = str(dashboard.data("map", "Line"))
        drag_slider(dashboard, 0.75, slide_to, steps=12)  # the button is still down
        efficiency = dashboard.state().efficiency
        assert np.log10(efficiency) == pytest.approx(4 * (slide_to - 1), abs=0.03)
        assert str(dashboard.data("map", "Line")) != outlines
        on_screen = iter(numbers_on_screen(dashboard))
        for detector in ("autoencoder", "mlp"):
            overall = numbers_from_library(atlas, embedding, detector, efficiency)
            assert next(on_screen) == pytest.approx(overall, abs=0.004)
            assert next(on_screen)[:3] == pytest.approx(
                numbers_from_library(atlas, embedding, detector, efficiency, inside), abs=0.002
            )
        dashboard.page.mouse.up()

    edges, heights = dashboard.steps()
    mass = atlas.column("mass")[inside].astype(float)
    expected, _ = np.histogram(
        mass.clip(edges[0], edges[-1]), edges, weights=atlas.column("weight")[inside], density=True
    )
    np.testing.assert_allclose(heights, expected, rtol=1e-5, atol=1e-9)


def test_the_first_screen_fits_and_explains_itself(dashboard, served):
    dashboard.page.set_viewport_size({"width": 1280, "height": 720})
    dashboard.open("jets" if "jets" in served else "synthetic")
    plots = dashboard.page.locator(".bk-Figure")
    boxes = plots.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert len(boxes) == 7
    assert all(box["right"] <= 1280 and box["bottom"] <= 720 and box["height"] >= 120 for box in boxes)
    unexplained = dashboard.page.locator(":is(button, input, select)[data-action]:not([title])")
    assert unexplained.count() == 0


def test_zoom_brush_undo_link_and_downloads(dashboard, served, tmp_path):
    atlas = served["synthetic"]
    dashboard.open("synthetic")
    (before,) = dashboard.data("map", "ImageRGBA")
    dashboard.page.mouse.move(*dashboard.on_screen([(0.05, 0)])[0])
    with dashboard.changing():
        dashboard.page.mouse.wheel(0, -120)
    (after,) = dashboard.data("map", "ImageRGBA")
    assert after["dw"][0] < 0.9 * before["dw"][0]
    (x0, y0), (x1, y1) = dashboard.on_screen([(0, 0), (0.1, 0.1)])
    assert x1 - x0 == pytest.approx(y0 - y1, rel=0.01)

    dashboard.lasso(LASSOS["euclidean"])
    lassoed = dashboard.text("summary")
    dashboard.lasso([(100, 0.002), (150, 0.002), (200, 0.002)], plot="histogram")
    state = dashboard.state()
    (brush,), mass = state.brushes, atlas.column("mass")
    assert (brush.low, brush.high) == pytest.approx((100, 200), abs=5)
    inside = atlas.select(state.region.shapes[0].vertices) & (mass >= brush.low) & (mass < brush.high)
    brushed = dashboard.text("summary")
    assert brushed.startswith(f"{inside.sum():,} of")
    for keys, expected in (("Control+z", lassoed), ("Control+Shift+z", brushed)):
        with dashboard.changing():
            dashboard.page.keyboard.press(keys)
        assert dashboard.text("summary") == expected

    dashboard.click("Export")
    for selector, name in (
        ('[data-value="selection.parquet"]', "jets.parquet"),
        ('[data-action="save"]', "view.json"),
    ):
        with dashboard.page.expect_download() as download:
            dashboard.page.locator(selector).click()
        download.value.save_as(tmp_path / name)
    assert pd.read_parquet(tmp_path / "jets.parquet")["row"].tolist() == np.flatnonzero(inside).tolist()
    assert json.loads((tmp_path / "view.json").read_text())["version"] == 3
    dashboard.click("Delete")
    with dashboard.changing():
        dashboard.page.locator("input[type=file]").set_input_files(tmp_path / "view.json")
    assert dashboard.text("summary") == brushed

    with dashboard.changing():
        dashboard.page.get_by_title("Switch to the dark theme").click()
    state = dashboard.state()
    other = Dashboard(dashboard.page.context.browser, dashboard.server)
    other.visit(dashboard.page.url)
    assert state.dark
    assert (other.state(), other.text("summary")) == (state, brushed)
    other.click("Delete")
    assert dashboard.text("summary") == brushed != other.text("summary")
    other.close()


def test_markup_in_a_link_stays_text(dashboard):
    attack = "<img src=x onerror=alert(1)>"
    dashboard.visit(f"{dashboard.server.url}?atlas={attack}")
    assert f"no atlas called {attack}" in dashboard.text("message")

    dashboard.visit(f"{dashboard.server.url}?atlas=synthetic&view=broken")
    assert "damaged" in dashboard.page.get_by_role("alert").inner_text()
    dashboard.lasso(LASSOS["euclidean"])
    dashboard.type("rename", attack)
    assert f"in {attack}" in dashboard.text("numbers")
    _, points = dashboard.lines("ROC")[-1]
    x, y = points[np.abs(points[:, 0] - 0.25).argmin()]
    assert f"mlp in {attack}" in dashboard.tooltip(x, y, "ROC")
    assert f"{attack}: " in dashboard.tooltip(155, 0.001, "histogram")
    assert dashboard.page.locator("img").count() == 0


def test_every_chart_has_hover_values_and_zoom_and_can_be_enlarged(dashboard, served):
    atlas = served["synthetic"]
    dashboard.open("synthetic")
    edges, _ = dashboard.steps(GREY)
    mass, weights = atlas.column("mass").astype(float), atlas.column("weight")
    density, _ = np.histogram(mass.clip(edges[0], edges[-1]), edges, weights=weights, density=True)
    said = dashboard.tooltip(edges[10:12].mean(), density.max() / 2, "histogram")
    assert said.startswith(f"Mass [GeV]: {edges[10]:g} to {edges[11]:g} all jets: {density[10]:.4g} ±")
    tpr, fpr, *_ = numbers_from_library(atlas, "euclidean", "mlp", 0.1)
    said = dashboard.tooltip(fpr, tpr, "ROC").partition("Detector: mlp")[2]
    assert float(re.search(r"Signal efficiency: (\S+)", said)[1]) == pytest.approx(tpr, abs=0.002)

    for name in ("ROC", "Area-adjusted ROC", "histogram"):
        whole = dashboard.limits(name)
        dashboard.page.mouse.move(*dashboard.on_screen([(np.mean(whole[:2]), np.mean(whole[2:]))], name)[0])
        dashboard.page.mouse.wheel(0, -120)
        dashboard.wait(lambda name=name, whole=whole: dashboard.limits(name)[0] > whole[0])
        dashboard.tool("Undo the zoom", name).click()
        dashboard.wait(lambda name=name, whole=whole: dashboard.limits(name) == whole)
    for name in ("Area-adjusted ROC", "map"):
        dashboard.tool("Enlarge", name).click()
        dashboard.wait(lambda name=name: dashboard.frames()[name][0] > 1200)
        dashboard.page.keyboard.press("Escape")
        dashboard.wait(lambda name=name: dashboard.frames()[name][0] < 600)
    assert not dashboard.state().brushes
