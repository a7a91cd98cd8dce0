"""Opening the page, on an atlas that is large enough for its queries to run on threads."""

import re
from urllib.request import urlopen

import pytest
from dashboards import Dashboard
from playwright.sync_api import expect
from servers import serve
from synthetic import synthetic_atlas

from jetlens_dashboard.session.session import LARGE

pytestmark = pytest.mark.slow

SQUARE = [(-0.1, -0.1), (0.15, -0.1), (0.15, 0.1), (-0.1, 0.1)]


def test_a_large_atlas_shows_its_progress_and_then_answers(browser, tmp_path):
    atlas = synthetic_atlas(tmp_path / "large.atlas", LARGE + 1, n_observables=8, n_detectors=3)
    (allowed := tmp_path / "steps").write_text("3")
    with serve(atlas.path, program=("tests.held_index", allowed)) as server:
        tab = Dashboard(browser, server)
        tab.page.goto(server.url)
        for done, next_stop in ((3, "12"), (12, "99")):
            expect(tab.block("message")).to_contain_text(
                re.compile(f"Indexing the 2,000,001 jets.*Step {done + 1} of 27")
            )
            expect(tab.page.locator("#loading")).to_have_count(0)
            expect(tab.block("message").locator("progress")).to_have_js_property("position", done / 27)
            allowed.write_text(next_stop)
        tab.settle()
        tab.lasso(SQUARE)
        inside = atlas.select(tab.state().region.shapes[0].vertices)
        assert tab.text("summary").startswith(f"{inside.sum():,} of 2,000,001 jets selected")
        tab.lasso([(100, 0.002), (150, 0.002), (200, 0.002)], plot="histogram")
        (brush,), mass = tab.state().brushes, atlas.column("mass")
        inside &= (mass >= brush.low) & (mass < brush.high)
        assert tab.text("summary").startswith(f"{inside.sum():,} of")
        tab.close()


def test_the_html_itself_shows_the_map_and_what_is_loading(server):
    with urlopen(f"{server.url}?atlas=synthetic") as response:
        page = response.read().decode()
    assert re.search(r'<img src="data:image/png;base64,[^"]{5000,}" alt="The map of synthetic">', page)
    assert page.index("Loading the plotting libraries") < page.index("bokeh.min.js")


def test_a_frame_that_comes_before_the_pages_script_runs_is_still_confirmed(dashboard):
    """Panel loads a component's script by itself, and a busy browser may get the first frame sooner."""
    dashboard.page.add_init_script(
        """let real
        Object.defineProperty(window, "importShim", {set: (shim) => (real = shim), get: () => real &&
          Object.assign(async (...address) => {
            const module = await real(...address)
            const render = (id) => void setTimeout(() => module.default.render(id), 3000)
            return module.default?.render ? {default: {render}} : module
          }, real)})"""
    )
    dashboard.open("synthetic")
    dashboard.lasso(SQUARE)
    assert "jets selected" in dashboard.text("summary")


def test_the_ready_views_and_the_hover_card(dashboard, served):
    atlas = served["synthetic"]
    dashboard.open("synthetic")
    dashboard.click("What does autoencoder miss?")
    assert dashboard.block("sample-maps").locator("img").count() == 4
    dashboard.click("What do the places mean?")
    assert set(dashboard.state().layers) == {"images", "guide"}

    row = int(atlas.points("euclidean")[:, 0].argmin())
    x, y = dashboard.on_screen([atlas.points("euclidean")[row]])[0]
    dashboard.page.mouse.move(x, y, steps=3)
    expect(dashboard.block("hover")).to_contain_text(f"row {row:,}")
    assert dashboard.block("hover").locator("img").count() == 1
    dashboard.page.mouse.move(5, 5, steps=3)
    expect(dashboard.block("hover")).to_have_text("")
