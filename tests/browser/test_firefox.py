"""Explore's main path in Firefox, which Selenium drives because Playwright needs a Firefox of its own."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from dashboards import CLICK_MS, PAUSE_MS, TO_SCREEN
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait
from servers import PATIENCE_SECONDS
from synthetic import synthetic_atlas

from jetlens.view.view import View

pytestmark = pytest.mark.slow

ATLASES = {"firefox": lambda folder: synthetic_atlas(folder, 5000, weighted=True, constituents=True)}
LEFT = [(-0.2, -0.1), (-0.05, -0.1), (-0.05, 0.08), (-0.2, 0.08)]
RIGHT = [(0.05, -0.1), (0.25, -0.1), (0.25, 0.08), (0.05, 0.08)]

# With no names looked up and no proxy, nothing but an address on this machine can be asked.
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
}
# The page is made of shadow trees, which a selector does not enter.
_FIND = """const search = root => root.querySelector(arguments[0]) ?? [...root.querySelectorAll("*")]
    .reduce((found, each) => found ?? (each.shadowRoot && search(each.shadowRoot)), null)
return search(document)"""
_IS_STILL = """const {jetlensFrame, jetlensBusy} = document.documentElement.dataset
return jetlensFrame > 0 && jetlensBusy === "false" && Bokeh.documents[0].is_idle"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def until(self, holds):
        return WebDriverWait(self.driver, PATIENCE_SECONDS, 0.1).until(lambda _: holds())

    def find(self, selector):
        return self.until(lambda: self.driver.execute_script(_FIND, selector))

    def state(self, holds):
        """Wait until the address holds such a state, and the page has drawn it."""
        self.until(lambda: "view=" in self.driver.current_url and holds(View.open(self.driver.current_url)))
        self.until(lambda: self.driver.execute_script(_IS_STILL))
        return View.open(self.driver.current_url)

    def text(self, label):
        script = "return (arguments[0].shadowRoot ?? arguments[0]).querySelector('div').innerText"
        return " ".join(self.driver.execute_script(script, self.find(f".jl-{label}")).split())

    def press(self, selector):
        ActionChains(self.driver).click_and_hold(self.find(selector)).pause(
            CLICK_MS / 1000
        ).release().perform()

    def type(self, action, text):
        self.press(f'input[data-action="{action}"]')
        self.keys("a", Keys.CONTROL)
        self.keys(text)

    def keys(self, text, *held):
        hand = ActionChains(self.driver)
        for key in held:
            hand.key_down(key)
        hand.send_keys(text)
        for key in held:
            hand.key_up(key)
        hand.perform()

    def pixels(self, points):
        arguments = ["map", 0, np.asarray(points, float).tolist()]
        return np.rint(self.driver.execute_script(f"return ({TO_SCREEN})(arguments[0])", arguments)).tolist()

    def draw(self, points, pause=PAUSE_MS):
        """A lasso through these points of the map, or a tap on one."""
        hand, (first, *others) = ActionChains(self.driver, duration=50), self.pixels(points)
        mouse = hand.w3c_actions.pointer_action
        mouse.move_to_location(*first).pointer_down().pause(pause / 1000)
        for pixel in others:
            mouse.move_to_location(*pixel)
        mouse.pointer_up()
        hand.perform()


@pytest.fixture
def firefox(unavailable, tmp_path, monkeypatch):
    folder = os.environ.get("FIREFOX_DIR")
    search = os.pathsep.join([f"{folder}/bin/FirefoxApp", f"{folder}/bin"]) if folder else None
    program, geckodriver = (shutil.which(name, path=search) for name in ("firefox", "geckodriver"))
    if not (program and geckodriver):
        unavailable(
            "Firefox and geckodriver are not both on the PATH, or in the conda environment FIREFOX_DIR"
        )
    monkeypatch.setenv("SE_OFFLINE", "true")  # Selenium is told where the driver is, and must fetch none
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "*")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    quiet = {"browser.download.alwaysOpenPanel": False}
    for name, value in (OFFLINE | downloads | quiet).items():
        options.set_preference(name, value)
    with (tmp_path / "firefox.log").open("w") as log:
        service = webdriver.FirefoxService(geckodriver, log_output=log)
        with webdriver.Firefox(options, service) as driver:
            driver.set_window_size(1440, 990)
            yield Firefox(driver)


def test_explore_from_a_lasso_to_a_download(firefox, small_server, atlases, tmp_path):
    atlas, log_start = atlases["firefox"], len(small_server.log.read_text())
    firefox.driver.get(f"{small_server.url}?atlas=firefox")
    firefox.state(lambda state: True)
    assert firefox.text("summary").startswith("5,000 jets, none selected")

    firefox.draw(LEFT)
    inside = atlas.select(firefox.state(lambda state: state.region).region.shapes[0].vertices)
    assert (inside != atlas.select(LEFT)).sum() < 0.03 * inside.sum()
    assert firefox.text("summary").startswith(f"{inside.sum():,} of 5,000 jets selected")

    firefox.type("rename", "Light")
    firefox.press('[data-action="mode"][data-value="new"]')
    firefox.find('[data-value="new"][aria-pressed="true"]')
    firefox.draw(RIGHT)
    state = firefox.state(lambda state: len(state.regions) == 2)
    assert [region.name for region in state.regions] == ["Light", "Region 1"]

    firefox.type("value", "5%" + Keys.ENTER)
    firefox.state(lambda state: state.efficiency == 0.05)
    firefox.press("summary")
    firefox.type("bins", "32" + Keys.TAB)
    firefox.state(lambda state: state.bins == 32)
    firefox.keys("5" + Keys.ENTER)
    assert firefox.state(lambda state: state.min_count != 3).min_count == 5

    points = atlas.points("euclidean")
    firefox.draw(points[[lonely := points[:, 0].argmin()]], pause=CLICK_MS)
    assert firefox.state(lambda state: state.row is not None).row == lonely
    firefox.driver.back()
    firefox.state(lambda state: state.row is None)
    firefox.find('[data-value="histograms"][aria-pressed="true"]')

    ActionChains(firefox.driver).scroll_from_origin(
        ScrollOrigin.from_viewport(*map(int, firefox.pixels([(0, 0)])[0])), 0, -120
    ).perform()
    firefox.state(lambda state: state.window)
    firefox.keys("z", Keys.CONTROL)
    state = firefox.state(lambda state: state.window is None)

    firefox.press('[data-value="export"]')
    firefox.press('[data-value="selection.parquet"]')
    file = tmp_path / "firefox-selection.parquet"
    firefox.until(lambda: file.exists() and file.stat().st_size and not list(tmp_path.glob("*.part")))
    rows = np.flatnonzero(atlas.select(state.region.shapes[0].vertices))
    assert pd.read_parquet(file)["row"].tolist() == rows.tolist()

    assert "Traceback" not in small_server.log.read_text()[log_start:]
    logged = (tmp_path / "firefox.log").read_text()
    assert not re.findall(r"(?m)^JavaScript error: (?:blob:)?http.*", logged)
