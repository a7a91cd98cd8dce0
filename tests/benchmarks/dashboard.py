"""The dashboard's speed and memory, through `panel serve` and a real browser.

    python tests/benchmarks/dashboard.py FOLDER [--sizes 10000 1000000 10000000] [--repeats 20]

Atlases of 20 observables and 6 detectors are made in FOLDER, and reused. Times run on the browser's clock,
from the mouse event until every plot has been painted with the answer. No lasso or threshold is used twice.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from dashboards import Dashboard, Socket, chromium, free_port, running, serve
from synthetic import synthetic_atlas

from jetlens import Atlas

PEER_SIZE = 1_000_000
QUICK_CLEAN_UP = ("--check-unused-sessions", "500", "--unused-session-lifetime", "3000")

STOPWATCH = """
window.watch = {}
for (const type of ["pointerdown", "pointermove", "pointerup", "wheel"])
  addEventListener(type, (event) => (watch[type] = event.timeStamp), true)
const plots = () => [...Bokeh.index.query((view) => view.model.type === "Figure" && view.is_displayed)]
const stop = () => {
  if (plots().some((view) => view._invalidate_all || view._invalidated_painters.size))
    requestAnimationFrame(() => setTimeout(stop))
  else watch.painted = performance.now()
}
new MutationObserver(stop).observe(document, {subtree: true, attributeFilter: ["data-jetlens-frame"]})
"""
PEER_STOPWATCH = """() => {
  const histograms = [...Bokeh.documents[0].all_models].filter((model) => model.glyph?.type === "Quad")
  for (const {data_source} of histograms) data_source.properties.data.change.connect(() => {
    if (++watch.changed >= 4)
      requestAnimationFrame(() => setTimeout(() => (watch.painted = performance.now())))
  })
}"""


def atlas_of(folder, n):
    path = folder / f"n{n}.atlas"
    if not path.exists():
        synthetic_atlas(path, n, n_observables=20, n_detectors=6)
    return path


def random_lasso(rng):
    """Forty vertices around about a fifth of the jets."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radii = rng.uniform(0.07, 0.11) * (1 + 0.2 * np.sin(3 * angles + rng.uniform(0, 6)))
    return rng.uniform([-0.05, -0.03], [0.15, 0.03]) + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def since(tab, event):
    return tab.page.evaluate(f"watch.painted - watch.{event}")


def time_lasso(tab, rng, _):
    tab.hold(tab.on_screen(random_lasso(rng)))
    tab.page.wait_for_timeout(50)
    with tab.changing():
        tab.page.mouse.up()
    return since(tab, "pointerup")


def on_slider(tab, share):
    box = tab.block("threshold").get_by_role("slider").bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def time_threshold(tab, rng, repeat):
    with tab.changing():
        tab.page.mouse.click(*on_slider(tab, rng.uniform(0, 0.25) + (0.3 if repeat % 2 else 0.65)))
    return since(tab, "pointerdown")


def time_zoom(tab, rng, repeat):
    tab.page.mouse.move(*tab.on_screen([rng.uniform(-0.05, 0.05, 2)])[0])
    with tab.changing():
        tab.page.mouse.wheel(0, 120 if repeat % 2 else -120)
    return since(tab, "wheel")


def time_drag(tab):
    """How long the picture runs on after a drag of 100 steps has stopped."""
    with tab.changing():
        tab.hold([on_slider(tab, share) for share in np.linspace(0.2, 0.95, 100)])
    lag = since(tab, "pointermove")
    tab.page.mouse.up()
    return lag


def time_lassos_during_export(tab, exporter, rng):
    """Lassos in one session, while another waits for all its jets as CSV."""
    exporter.click("Export")
    exporter.page.locator('[data-value="selection.csv"]').click()
    preparing, times = exporter.page.get_by_text("Preparing the download"), []
    preparing.wait_for()
    while preparing.count() and len(times) < 5:
        times.append(time_lasso(tab, rng, 0))
    return spread(times)


def open_tab(browser, server):
    """A new browser profile, so nothing is cached."""
    tab = Dashboard(browser, server)
    tab.page.add_init_script(STOPWATCH)
    tab.visit(server.url)
    return tab


def megabytes(server):
    return psutil.Process(server.pid).memory_info().rss / 1e6


def spread(times):
    return {"median": round(float(np.median(times))), "p95": round(float(np.percentile(times, 95)))}


def measure(browser, atlas, repeats):
    rng, started = np.random.default_rng(0), time.perf_counter()
    with serve(atlas) as server:
        result = {"start_s": round(time.perf_counter() - started, 1)}
        tab = open_tab(browser, server)
        paints = [tab.page.evaluate("watch.painted")]
        for name, action in {"lasso": time_lasso, "threshold": time_threshold, "zoom": time_zoom}.items():
            result[f"{name}_ms"] = spread([action(tab, rng, repeat) for repeat in range(repeats)])
        result["drag_lag_ms"] = round(time_drag(tab))
        tab.click("Poincaré disk")
        tab.click("Plane")
        result["memory_mb"] = round(megabytes(server))
        others = []
        for _ in range(min(4, repeats)):
            others.append(open_tab(browser, server))
            paints.append(others[-1].page.evaluate("watch.painted"))
        result["session_mb"] = round((megabytes(server) - result["memory_mb"]) / len(others), 1)
        result["first_paint_ms"] = spread(paints)
        if len(Atlas.open(atlas)) == PEER_SIZE:
            result["lasso_during_export_ms"] = time_lassos_during_export(tab, others[0], rng)
        for each in (tab, *others):
            each.close()
    return result


def measure_peer(browser, atlas, repeats=3):
    rng, port, times = np.random.default_rng(0), free_port(), []
    script = Path(__file__).with_name("link_selections.py")
    command = ["panel", "serve", script, "--address", "127.0.0.1", "--port", port, "--args", atlas]
    with running(command, port, "/link_selections") as server:
        tab = Dashboard(browser, server)
        tab.page.add_init_script(STOPWATCH)
        tab.page.goto(server.url)
        tab.page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
        tab.page.evaluate(PEER_STOPWATCH)
        tab.page.evaluate("Bokeh.require('core/ui_gestures').UIGestures.press_threshold = 60000")
        for _ in range(repeats):
            while psutil.Process(server.pid).cpu_percent(1) > 10:
                pass
            tab.hold(tab.on_screen(random_lasso(rng)))
            tab.page.evaluate("Object.assign(watch, {changed: 0, painted: 0})")
            tab.page.mouse.up()
            tab.page.wait_for_function("watch.painted")
            times.append(since(tab, "pointerup"))
        tab.page.close()
    return spread(times)


async def visit_and_leave(server, rng):
    socket = await Socket.open(server.url)
    await socket.lasso(random_lasso(rng))
    await socket.wait_for("jets selected")
    await socket.close()


def measure_churn(atlas, sessions):
    """The server's memory after each fifth of the sessions has opened and closed."""
    rng, memory = np.random.default_rng(0), []
    with serve(atlas, options=QUICK_CLEAN_UP) as server:
        for _ in range(5):
            for _ in range(sessions // 5):
                asyncio.run(visit_and_leave(server, rng))
            time.sleep(4)
            memory.append(round(megabytes(server)))
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, PEER_SIZE, 10_000_000])
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--sessions", type=int, default=100)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    atlases = {n: atlas_of(arguments.folder.resolve(), n) for n in sorted(arguments.sizes)}
    results = {}
    with chromium() as browser:
        for n, atlas in atlases.items():
            results[n] = result = measure(browser, atlas, arguments.repeats)
            if n > (least := min(atlases)):
                result["bytes_per_jet"] = round(
                    1e6 * (result["memory_mb"] - results[least]["memory_mb"]) / (n - least)
                )
                for action in ("lasso", "threshold", "zoom"):
                    ratio = result[f"{action}_ms"]["median"] / results[least][f"{action}_ms"]["median"]
                    result[f"{action}_against_smallest"] = round(ratio, 2)
            print(f"{n:,} jets", json.dumps(result), flush=True)
        if PEER_SIZE in atlases:
            peer = measure_peer(browser, atlases[PEER_SIZE])
            ratio = peer["median"] / results[PEER_SIZE]["lasso_ms"]["median"]
            print(f"link_selections at {PEER_SIZE:,} jets: {peer} ms, {ratio:.0f} times as long", flush=True)
    if arguments.sessions:
        print(
            f"MB while {arguments.sessions} sessions come and go:",
            measure_churn(atlases[min(atlases)], arguments.sessions),
        )


if __name__ == "__main__":
    main()
