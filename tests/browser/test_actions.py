"""Every click, key and tap does what it was aimed at, at the pace of a person's hand."""

import numpy as np
import pytest
from dashboards import Dashboard
from playwright.sync_api import expect
from synthetic import synthetic_atlas

from jetlens import queries as q
from jetlens.view.view import DifferenceOptions, Region, Window

pytestmark = pytest.mark.slow

ATLASES = {"actions": lambda folder: synthetic_atlas(folder, 3000, n_observables=4)}
LEFT = [(-0.2, -0.1), (-0.05, -0.1), (-0.05, 0.08), (-0.2, 0.08)]
RIGHT = [(0.05, -0.1), (0.25, -0.1), (0.25, 0.08), (0.05, 0.08)]


@pytest.fixture(scope="module")
def loaded(browser, small_server):
    """Loading the page takes longer than any of these tests, so they share one."""
    opened = Dashboard(browser, small_server)
    opened.open("actions")
    opened.first = opened.state()
    yield opened
    opened.close()


@pytest.fixture
def tab(loaded):
    yield loaded
    loaded.check()


def show(tab, **fields):
    tab.go_to(tab.first.but(**fields))


def regions(*names):
    shapes = [q.Shape.drawn("euclidean", np.add(LEFT, (0.1 * place, 0))) for place in range(len(names))]
    return [Region(name=name, shapes=[shapes[place]], colour=place) for place, name in enumerate(names)]


def start_typing(tab, action, text):
    tab.press(tab.field(action))
    tab.page.keyboard.press("Control+a")
    tab.page.keyboard.type(text, delay=20)


def slow_click(tab, button):
    """Hold the button until the answer to the field that it took the focus from has arrived."""
    button.hover()
    with tab.changing():
        tab.page.mouse.down()
    tab.page.mouse.up()


def double_click(tab, button):
    """The answer to the first click arrives before the second, and may put another button under the mouse."""
    button.hover()
    with tab.changing():
        tab.page.mouse.down()
        tab.page.mouse.up()
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)


def test_a_click_that_ends_the_typing_counts_too(tab):
    show(tab, regions=regions("Region 1"), active=0)
    start_typing(tab, "rename", "Light")
    slow_click(tab, tab.button("New region"))
    expect(tab.button("New region")).to_have_attribute("aria-pressed", "true")
    tab.lasso(RIGHT)
    assert [region.name for region in tab.state().regions] == ["Light", "Region 1"]
    assert tab.state().regions[0].shapes == regions("Light")[0].shapes

    start_typing(tab, "rename", "Heavy")
    tab.draw(tab.on_screen(LEFT))
    assert tab.until(lambda state: np.max(state.region.shapes[0].vertices) < 0.1).region.name == "Heavy"

    start_typing(tab, "value", "0.05")
    slow_click(tab, tab.button("Score", "threshold"))
    assert tab.until(lambda state: state.threshold_as == "score").efficiency == 0.05

    # The filter's chip pushes the samples down, in a block other than its own.
    start_typing(tab, "add", "mass > 50")
    slow_click(tab, tab.button("none", "samples"))
    assert len(tab.until(lambda state: len(state.hidden_samples) == 4).filters) == 1
    expect(tab.field("add")).to_have_value("")


def test_a_frame_leaves_the_typing_alone(tab):
    show(tab)
    tab.unfold()
    start_typing(tab, "bins", "32")
    with tab.changing():
        tab.page.keyboard.press("Tab")
    with tab.changing():
        tab.page.keyboard.type("5")
        tab.page.keyboard.press("Enter")
    assert (tab.state().bins, tab.state().min_count) == (32, 5)

    tab.page.keyboard.press("End")
    tab.page.keyboard.type("2")
    tab.page.mouse.move(*tab.on_screen([(0, 0)])[0])
    tab.page.mouse.wheel(0, -120)
    zoomed = tab.until(lambda state: state.window)
    assert tab.field("min_count").input_value() == "52"
    tab.page.keyboard.press("Control+z")
    assert tab.field("min_count").input_value() == "5"
    tab.click("Table")  # the server takes messages in order, so an undo would have come first
    assert tab.state() == zoomed.but(panel="table")


def test_the_threshold_is_shown_and_read_as_people_write_it(tab):
    show(tab, regions=regions("A"), active=0)
    tab.unfold()
    slider = tab.page.get_by_role("slider")
    expect(slider).to_have_attribute("aria-valuetext", "0.1")
    tab.type("value", "2.5 %")
    assert tab.state().efficiency == 0.025
    expect(slider).to_have_attribute("aria-valuetext", "0.025")
    expect(slider).to_have_value("0.6")

    before = tab.state()
    for action, text, advice in (
        ("value", "10", "Background efficiency: give a number from 0 to 1, or a percentage such as 10%."),
        ("min_count", "few", "Minimum count: give a whole number from 0 to 100."),
        ("rename", " ", "Give the region a name of 1 to 40 characters."),
    ):
        shown = tab.field(action).input_value()
        tab.type(action, text)
        expect(tab.page.get_by_role("alert")).to_contain_text(f"Not changed. {advice}")
        expect(tab.field(action)).to_have_value(shown)
    assert tab.state() == before


def test_taps_and_lassos_land_where_they_are_aimed(tab, atlases):
    atlas = atlases["actions"]
    points, mass = atlas.points("euclidean"), atlas.column("mass")
    show(tab, brushes=[q.Brush("mass", 300, None)])
    grey = points[:, 0].argmin()
    assert mass[grey] < 300
    tab.tap(*points[grey].tolist())
    assert tab.state().row == grey

    show(tab, window=Window(x=0, y=0, width=0.2, height=0.1))
    (right, middle), (left, _) = tab.on_screen([(0.1, 0), (-0.1, 0)])
    pixel = 0.2 / (right - left)
    edge = np.flatnonzero((abs(points[:, 0] - 0.1 + 15 * pixel) < 10 * pixel) & (abs(points[:, 1]) < 0.05))
    tab.tap(*points[edge[0]].tolist())
    assert np.hypot(*points[tab.state().row] - points[edge[0]]) < 3 * pixel
    with tab.changing():
        tab.draw(
            [(right - 5, middle), (right - 90, middle), (right - 90, middle + 90), (right - 5, middle + 90)]
        )
    assert np.max(tab.state().region.shapes[0].vertices) == pytest.approx(0.1 - 5 * pixel, abs=2 * pixel)


def test_a_double_click_deletes_one_region_and_a_name_keeps_the_comparison(tab):
    against = {DifferenceOptions.key: {"against": "A"}}
    show(tab, regions=regions("A", "B", "C"), active=0, panel="differences", sections=against)
    tab.type("rename", "Light")
    tab.click("B", "map-tools")
    assert tab.block("differences").locator("select").input_value() == "Light"

    double_click(tab, tab.button("Delete"))
    tab.type("add", "mass > 1")
    tab.type("add", "mass > 2")
    double_click(tab, tab.block("filters").get_by_title("Remove the filter").first)
    tab.click("Table")
    state = tab.state()
    assert ([region.name for region in state.regions], state.region) == (["Light", "C"], None)
    assert [each.text() for each in state.filters] == ["mass > 2"]

    double_click(tab, tab.button("Next"))  # a button that stays counts every click
    expect(tab.block("pager")).to_contain_text("31 to 45")


def test_a_refused_seventh_region_leaves_the_next_lasso_harmless(tab):
    show(tab, regions=regions(*"ABCDEF"), active=0)
    before = tab.state()
    tab.click("New region")
    for _ in range(2):
        tab.lasso(RIGHT)
        expect(tab.page.get_by_role("alert")).to_contain_text("Not changed.")
        assert tab.state() == before
    tab.click("Replace")


def test_a_score_is_not_handed_on_to_the_next_detector_that_is_ticked(tab):
    show(tab, detectors=["autoencoder"], detector="autoencoder", efficiency=0.2)
    tab.click("Score", "threshold")
    score = tab.state().score
    tab.click("autoencoder", "detectors")
    tab.click("mlp", "detectors")
    (row,) = tab.rows("numbers")
    assert tab.state().threshold_as == "score" and tab.state().score != score
    assert row[0] == "mlp" and float(row[3]) == pytest.approx(0.2, abs=0.002)


def test_the_axes_of_a_recentred_disk_say_so(tab):
    titles = """() => {
      const [{model}] = Bokeh.index.query(view => view.model.name === "map" && view.frame)
      return [...model.below, ...model.left].map(({axis_label}) => axis_label.text)
    }"""
    show(tab, embedding="poincare")
    tab.click("Recentre")
    tab.tap(0.3, 0.2)
    where = "recentred on ({:.3g}, {:.3g})".format(*tab.state().centre)
    assert tab.page.evaluate(titles) == [f"poincare {axis}, {where} [disk radius]" for axis in "xy"]
    tab.click("Whole map")
    assert tab.page.evaluate(titles) == [f"poincare {axis} [disk radius]" for axis in "xy"]


def test_a_row_of_the_table_is_brought_into_view(tab, atlases):
    show(tab, panel="table", window=Window(x=1, y=1, width=0.05, height=0.05))
    with tab.changing():
        tab.press(tab.block("table").get_by_title("Find it on the map").first)
    state = tab.state()
    point = atlases["actions"].points("euclidean")[state.row]
    assert (state.window.x, state.window.y, state.window.width) == pytest.approx((*point, 0.05))
    box = tab.page.evaluate(
        """() => [...Bokeh.index.query(view => view.model.name === "map")][0].el.getBoundingClientRect()"""
    )
    ((x, y),) = tab.on_screen([point])
    assert box["left"] < x < box["right"] and box["top"] < y < box["bottom"]


def test_back_and_forward_stay_in_the_app(tab):
    show(tab)
    visited = [tab.state()]
    for step in (lambda: tab.lasso(LEFT), lambda: tab.click("Table"), lambda: tab.click("About")):
        step()
        visited.append(tab.state())

    def move(direction, place):
        with tab.changing():
            tab.page.evaluate(f"history.{direction}()")
        tab.until(lambda state: state == visited[place])
        assert tab.block("pages").locator("[aria-pressed=true]").inner_text().lower() == visited[place].page

    for place in (2, 1, 0):
        move("back", place)
    assert "none selected" in tab.text("summary")
    move("forward", 1)
    tab.page.reload()  # a new session, which knows the earlier entries only by their addresses
    tab.settle()
    move("back", 0)
    assert "none selected" in tab.text("summary")
