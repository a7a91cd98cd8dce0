"""Driving the dashboard in a real browser."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
from servers import PATIENCE_SECONDS

from jetlens.atlas import Atlas
from jetlens.plot.palette import REGIONS
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.session import query_for
from jetlens_dashboard.session.state import State, initial

# A person holds a click, and pauses while drawing, for long enough that a frame arrives meanwhile.
CLICK_MS, PAUSE_MS = 100, 350


def find_chromium():
    return os.environ.get("JETLENS_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    """The system's Chromium, or else the one that `playwright install` fetched."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
        flags = ["--disable-gpu", "--no-proxy-server", only_loopback]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


_SETTLED = """after => {
  const {jetlensFrame, jetlensBusy} = document.documentElement.dataset
  return Number(jetlensFrame) > after && jetlensBusy === "false"
}"""
_KEEP_SOCKET = """{
  const {send} = WebSocket.prototype
  WebSocket.prototype.send = function (data) {
    if (this.protocol === "bokeh") window.bokehSocket = this
    send.call(this, data)
  }
}"""
# The server takes messages in order, so its reply says that it has had all the earlier ones.
_ROUND_TRIP = """() => new Promise(done => {
  const socket = window.bokehSocket, msgid = `${Math.random()}`
  if (socket?.readyState !== WebSocket.OPEN) return done()
  socket.addEventListener("message", ({data}) => data.includes?.(msgid) && done())
  socket.addEventListener("close", () => done())
  for (const part of [{msgid, msgtype: "SERVER-INFO-REQ"}, {}, {}]) socket.send(JSON.stringify(part))
})"""
# Each block loads its script by itself, and moves its neighbours when it appears.
_RENDERED = """() => [...Bokeh.index.query(view => view.model.class_name === "Html")]
  .every(({model, container}) => !model.data.markup || container?.hasChildNodes())"""
_PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_ADDRESS = """() => {
  const {query} = [...Bokeh.documents[0].all_models].find(model => model.class_name === "Bridge").data
  return location.search === `?${query}` && query
}"""
_RECORD = """element => {
  const texts = [], all = {childList: true, characterData: true, subtree: true}
  new MutationObserver(() => texts.push(element.textContent)).observe(element, all)
  return texts
}"""
_FRAMES = """() => Object.fromEntries([...Bokeh.index.query(view => view.model.type === "Figure")]
  .filter(({el}) => el.offsetHeight)
  .map(({model, frame: {bbox}}) => [model.name, [bbox.width, bbox.height]]))"""
_PARTS = ".bk-Figure, .bk-panel-models-esm-ReactiveESM > div > *"
_OVERLAPS = """all => {
  const boxes = all.map(each => [each.innerText.slice(0, 40) || "a plot", each.getBoundingClientRect()])
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 1
  return boxes.flatMap(([name, a], place) => boxes.slice(0, place)
    .filter(([, b]) => shared(a, b, "left", "right") && shared(a, b, "top", "bottom"))
    .map(([other]) => [name, other]))
}"""
_FIGURE = "([name, place]) => [...Bokeh.index.query(view => view.model.name === name && view.frame)][place]"
_LIMITS = f"""(where) => {{
  const {{x_range, y_range}} = ({_FIGURE})(where).model
  return [x_range.start, x_range.end, y_range.start, y_range.end]
}}"""
_DATA = f"""([name, place, type]) => ({_FIGURE})([name, place]).model.renderers
  .filter(({{glyph, data_source}}) => glyph.type === type && data_source.get_length())
  .map(({{glyph, data_source}}) => {{
    const plain = (item) => typeof item !== "object" ? item
      : item.shape?.length > 1 ? item.reduce((sum, each) => sum + (each || 0), 0) : [...item]
    const columns = data_source.columns().map(name => [name, [...data_source.get(name)].map(plain)])
    return {{colour: glyph.line_color?.value, ...Object.fromEntries(columns)}}
  }})"""
TO_SCREEN = """([name, place, points]) => {
  const view = [...Bokeh.index.query(view => view.model.name === name && view.frame)][place]
  const {left, top} = view.el.getBoundingClientRect(), {x_scale, y_scale} = view.frame
  return points.map(([x, y]) => [left + x_scale.compute(x), top + y_scale.compute(y)])
}"""


class Dashboard:
    """One browser tab. `problems` collects console errors and requests to anywhere but the server."""

    def __init__(self, browser, server, size=(1440, 900), **options):
        self.server, self.problems = server, []
        self._log_start = len(server.log.read_text())
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        self.page.add_init_script(_KEEP_SOCKET)
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.page.on(
            "console", lambda message: message.type == "error" and self.problems.append(message.text)
        )
        self.page.on("pageerror", lambda error: self.problems.append(f"{error}\n{error.stack}"))
        self.page.on("request", self._check_request)

    def _check_request(self, request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.netloc != urlsplit(self.server.url).netloc:
            self.problems.append(f"outside request: {request.url}")

    def close(self):
        self.page.close()
        self.check()

    def check(self):
        """Fail if anything has gone wrong in this tab, or in the server since it was opened."""
        log = self.server.log.read_text()[self._log_start :]
        assert not self.problems, self.problems
        assert "Traceback" not in log, log

    def open(self, atlas, **fields):
        """Open an atlas that is being served, with any fields of the state."""
        query = f"atlas={atlas}"
        if fields:
            source = next((s for s in self.server.sources if Path(s).stem == atlas), atlas)
            query = query_for(initial(AtlasDisplay(Atlas.open(source), atlas)).but(**fields))
        self.visit(f"{self.server.url}?{query}")

    def visit(self, url):
        self.page.goto(url)
        self.settle()

    def go_to(self, state):
        """Show this state as the Forward button would, which is far quicker than loading the page."""
        if state != self.state():
            script = (
                "query => history.pushState(null, '', `?${query}`) ?? dispatchEvent(new Event('popstate'))"
            )
            with self.changing():
                self.page.evaluate(script, query_for(state))
            self.until(lambda now: now == state)

    def field(self, action):
        return self.page.locator(f'input[data-action="{action}"]').first

    @property
    def frame(self):
        return self.page.evaluate("Number(document.documentElement.dataset.jetlensFrame)")

    def settle(self, after=0):
        """Wait for a frame later than `after`, and until no more follow."""
        while True:
            try:
                self.page.wait_for_function(_SETTLED, arg=after)
            except Exception as error:
                marks = self.page.evaluate("JSON.stringify(document.documentElement.dataset)")
                error.add_note(f"{marks} {self.problems}\n{self.server.log.read_text()[-3000:]}")
                raise
            frame = self.frame
            # A notebook's document holds models with no view, and so never reports that it is idle.
            self.page.wait_for_function("window.jupyterapp || Bokeh.documents[0].is_idle")
            self.page.wait_for_function(_RENDERED)
            self.page.evaluate(_PAINTED)
            self.page.evaluate(_ROUND_TRIP)
            self.page.wait_for_timeout(150)
            self.page.evaluate(_ROUND_TRIP)  # a server that is drawing replies only afterwards
            self.page.evaluate(_PAINTED)
            if self.frame == frame:
                return

    @contextmanager
    def changing(self):
        before = self.frame
        yield
        self.settle(before)

    @contextmanager
    def recording(self, label):
        """Gives a list, filled afterwards with each text that a block showed, however briefly."""
        texts, shown = self.block(label).locator("> div").evaluate_handle(_RECORD), []
        yield shown
        shown += texts.json_value()

    def block(self, label):
        return self.page.locator(f".jl-{label}")

    def text(self, label):
        return " ".join(self.block(label).locator("> div").inner_text().split())

    def rows(self, label):
        """The text of each cell in the body of a block's table."""
        lines = self.block(label).locator("tbody tr").all_inner_texts()
        return [[" ".join(cell.split()) for cell in line.split("\t")] for line in lines]

    def frames(self):
        """The width and height inside the axes of each Bokeh plot on show, by name."""
        return self.page.evaluate(_FRAMES)

    def overlaps(self):
        """The pairs of plots and blocks of a page that are drawn over each other."""
        parts = self.page.locator(".bk-Row .bk-Row, .bk-Row .bk-panel-models-layout-Column").locator(_PARTS)
        assert parts.count()
        return parts.evaluate_all(_OVERLAPS)

    def click(self, text, within=None):
        """Press the button with this text, and wait for the page to answer."""
        with self.changing():
            self.press(self.button(text, within))

    def button(self, text, within=None):
        return (self.block(within) if within else self.page).get_by_role("button", name=text, exact=True)

    def press(self, locator):
        """Click anything as a person does, without waiting for an answer."""
        locator.click(delay=CLICK_MS)

    def download(self, locator, folder):
        """Press a button, and return the path of the file that it gives."""
        with self.page.expect_download() as started:
            self.press(locator)
        path = Path(folder, started.value.suggested_filename)
        started.value.save_as(path)
        return path

    def type(self, action, value):
        with self.changing():
            field = self.page.locator(f'input[data-action="{action}"]')
            field.fill(str(value))
            field.press("Enter")

    def on_screen(self, points, plot="map", place=0):
        return self.page.evaluate(TO_SCREEN, [plot, place, np.asarray(points, float).tolist()])

    def limits(self, plot, place=0):
        """A plot's x0, x1, y0 and y1."""
        return self.page.evaluate(_LIMITS, [plot, place])

    def lines(self, plot, place=0):
        """The colour and the (n, 2) points of each line that the browser has in a plot."""
        return [
            (each["colour"], np.array([each["x"], each["y"]]).T) for each in self.data(plot, "Line", place)
        ]

    def data(self, plot, glyph, place=0):
        """The columns that the browser holds for each glyph of one type. An image is given by its sum."""
        return self.page.evaluate(_DATA, [plot, place, glyph])

    def steps(self, colour=REGIONS[0]):
        """The edges and heights of the line of this colour in the first histogram."""
        points = next(points for each, points in self.lines("histogram") if each == colour)
        return np.append(points[::2, 0], points[-1, 0]), points[::2, 1]

    def tool(self, description, plot, place=0):
        """A button in a plot's toolbar, which shows while the mouse is over the plot."""
        figure = self.page.evaluate_handle(f"(where) => ({_FIGURE})(where).el", [plot, place]).as_element()
        figure.hover()
        return figure.wait_for_selector(f'[title^="{description}"]')

    def tooltip(self, x, y, plot, place=0):
        """What a plot says with the mouse at this point."""
        self.page.mouse.move(*self.on_screen([(x, y)], plot, place)[0], steps=3)
        shown = self.page.locator(".bk-Tooltip").locator("visible=true")
        shown.first.wait_for()
        return " ".join(" ".join(shown.locator(".bk-tooltip-content").all_inner_texts()).split())

    def unfold(self):
        """Open the sidebar's rarely used settings."""
        if self.page.locator("details").get_attribute("open") is None:
            self.page.get_by_text("How area is counted").click()

    def hold(self, pixels):
        """Press the mouse, and move it through these pixels without letting go."""
        self.page.mouse.move(*pixels[0])
        self.page.mouse.down()
        for pixel in pixels[1:]:
            self.page.mouse.move(*pixel)

    def draw(self, pixels, pause=PAUSE_MS):
        """Drag through these pixels with a hand that rests after it presses, and again on the way.

        Returns the frame at its release, since others can arrive during a pause.
        """
        self.hold(pixels[:1])
        for leg in (np.linspace(pixels[0], pixels[1], 4)[1:].tolist(), pixels[2:]):
            self.page.wait_for_timeout(pause)
            for pixel in leg:
                self.page.mouse.move(*pixel)
        before = self.frame
        self.page.mouse.up()
        return before

    def lasso(self, points, plot="map", place=0, pause=PAUSE_MS):
        self.settle(self.draw(self.on_screen(points, plot, place), pause))

    def tap(self, x, y, plot="map", place=0):
        with self.changing():
            self.page.mouse.click(*self.on_screen([(x, y)], plot, place)[0], delay=CLICK_MS)

    def state(self):
        """The state, as the address bar holds it."""
        return State.from_link(parse_qs(self.page.wait_for_function(_ADDRESS).json_value())["view"][0])

    def wait(self, holds):
        """Wait until `holds()`, for what the browser does with no frame from the server."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)

    def until(self, holds):
        """Wait for a state of which `holds(state)` is true, where one gesture brings several frames."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        state = self.state()
        while not holds(state):
            assert time.monotonic() < deadline, state
            self.page.wait_for_timeout(50)
            state = self.state()
        self.settle()
        return state
