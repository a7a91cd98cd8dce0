"""The dashboard's speed and memory, through `panel serve` and a real browser.

    python tests/benchmarks/dashboard.py [--short] [--widgets]
    python tests/benchmarks/dashboard.py --folder FOLDER [--sizes 10000 10000000 100000000] [--cold]

The first times the demo and a bare Panel page in turn, and `--short` does so in under three minutes. The
second times atlases of 20 observables and 6 detectors, which are made and indexed in FOLDER, and reused; it
needs Linux. Times run on the browser's clock, from the mouse event until every plot has been painted with
the answer. No lasso or threshold is used twice, and a first paint counts only if the map's canvas shows jets.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from dashboards import Dashboard, chromium
from queries import cap_memory, forget_pages, private_megabytes
from servers import Socket, free_port, running, serve
from synthetic import large_synthetic_atlas

from jetlens import Atlas
from jetlens.measures.precomputation import precompute

# A slow browser would otherwise find its session expired, and be given a second one.
PATIENT = ("--unused-session-lifetime", "120000")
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
# The share of the map's frame that is neither black, grey nor white.
COLOURED = """() => {
  const [{canvas_view, frame: {bbox}}] = Bokeh.index.query(view => view.model.name === "map")
  const {data} = canvas_view.primary.ctx.getImageData(bbox.left, bbox.top, bbox.width, bbox.height)
  let coloured = 0
  for (let at = 0; at < data.length; at += 4) coloured += Math.abs(data[at] - data[at + 2]) > 30
  return (4 * coloured) / data.length
}"""


def random_lasso(rng):
    """Forty vertices around about a fifth of the jets."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radii = rng.uniform(0.07, 0.11) * (1 + 0.2 * np.sin(3 * angles + rng.uniform(0, 6)))
    return rng.uniform([-0.05, -0.03], [0.15, 0.03]) + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def since(tab, event):
    return tab.page.evaluate(f"watch.painted - watch.{event}")


def time_lasso(tab, rng, _):
    # On a slow machine, the bare page would take the start of a lasso for a long press.
    tab.page.evaluate("Bokeh.require('core/ui_gestures').UIGestures.press_threshold = 60000")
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
        tab.page.mouse.click(*on_slider(tab, rng.uniform(0, 0.25) + (0.65 if repeat % 2 else 0.3)))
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


ACTIONS = {"lasso": time_lasso, "threshold": time_threshold, "zoom": time_zoom}


def until_idle(server):
    """Visitors do not come within a second of each other, and a server may use the time between them."""
    process, before = psutil.Process(server.pid), -1.0
    while sum(process.cpu_times()[:2]) > before + 0.02:
        before = sum(process.cpu_times()[:2])
        time.sleep(0.5)


def open_tab(browser, server):
    """A new browser profile, so nothing is cached."""
    tab = Dashboard(browser, server)
    tab.page.add_init_script(STOPWATCH)
    tab.visit(server.url)
    return tab


def first_paint(tab, after=None):
    """In ms, from the request for the page or else from a moment of `time.time()`."""
    assert tab.page.evaluate(COLOURED) > 0.05, "the map has not been drawn"  # 10,000 dots colour 9% of it
    painted, origin = tab.page.evaluate("[watch.painted, performance.timeOrigin]")
    return painted if after is None else origin + painted - 1000 * after


def spread(times):
    return {"median": round(float(np.median(times))), "p95": round(float(np.percentile(times, 95)))}


def bare_page(*arguments):
    port, script = free_port(), Path(__file__).with_name("bare_page.py")
    command = ["panel", "serve", script, "--address", "127.0.0.1", "--port", port, *PATIENT]
    command += ["--args", *arguments]
    return running(command, port, "/bare_page")


def with_widgets(browser, rounds):
    """What Panel's own widgets would add to the first paint, before they had done anything."""
    times = {"bare": [], "widgets": []}
    with bare_page() as bare, bare_page("widgets") as widgets:
        for _ in range(rounds + 1):
            for name, server in (("bare", bare), ("widgets", widgets)):
                tab = open_tab(browser, server)
                times[name].append(first_paint(tab))
                tab.close()
    theirs, ours = (spread(each[1:]) for each in times.values())
    print(f"first paint: {ours} ms; bare page {theirs} ms; ratio {ours['median'] / theirs['median']:.2f}")


def against_the_bare_page(browser, rounds, repeats):
    """Each round starts both servers anew. A first visit, which is not counted, fills the caches."""
    rng, times = np.random.default_rng(0), {"bare": defaultdict(list), "demo": defaultdict(list)}
    with serve() as server:
        open_tab(browser, server).close()
    for _ in range(rounds):
        for name, start in {"bare": bare_page, "demo": partial(serve, options=PATIENT)}.items():
            found, started = times[name], time.time()
            with start() as server:
                tab = open_tab(browser, server)
                found["start"].append(first_paint(tab, started))
                for _ in range(3):
                    until_idle(server)
                    tab.close()
                    tab = open_tab(browser, server)
                    found["first paint"].append(first_paint(tab))
                until_idle(server)
                for action in ACTIONS if name == "demo" else ("lasso",):
                    first, *later = (ACTIONS[action](tab, rng, n) for n in range(repeats // rounds + 1))
                    found[action] += later
                    if action == "lasso":  # it brings the selection's lines to every chart
                        found["first lasso"].append(first)
                tab.close()
    for measure, ours in times["demo"].items():
        ours, theirs = spread(ours), spread(times["bare"][measure] or times["bare"]["lasso"])
        print(f"{measure}: {ours} ms; bare page {theirs} ms; ratio {ours['median'] / theirs['median']:.2f}")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def measure(browser, atlas, repeats, cold):
    rng, result, starts = np.random.default_rng(0), {}, []
    precompute(Atlas.open(atlas).store)
    for is_last in (False, False, False, True):
        if cold and not starts:
            forget_pages(atlas)
        started = time.time()
        with serve(atlas) as server:
            cap_memory(server.pid)
            tab = open_tab(browser, server)
            starts.append(first_paint(tab, started))
            if cold and len(starts) == 1:
                result["cold_ms"] = {name: round(action(tab, rng, 0)) for name, action in ACTIONS.items()}
                result["cold_ms"]["start"] = round(starts[0])
            if is_last:
                result["start_ms"] = spread(starts[1:])
                result |= interact(browser, tab, rng, repeats)
            tab.close()
    return result


def interact(browser, tab, rng, repeats):
    result = {
        f"{name}_ms": spread([act(tab, rng, n) for n in range(repeats)]) for name, act in ACTIONS.items()
    }
    result["drag_lag_ms"] = round(time_drag(tab))
    result["private_mb"] = round(private_megabytes(tab.server.pid))
    tab.click("Whole map")
    other = open_tab(browser, tab.server)
    other.press(other.button("Detectors"))
    other.page.wait_for_timeout(5000)
    times = [time_lasso(tab, rng, n) for n in range(5)]
    if other.page.evaluate("document.documentElement.dataset.jetlensBusy") == "true":
        result["lasso_beside_a_leaderboard_ms"] = spread(times)
    other.close()
    return result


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
            memory.append(round(private_megabytes(server.pid)))
    return memory


def against_size(browser, arguments):
    arguments.folder.mkdir(exist_ok=True)
    atlases, results = {n: large_synthetic_atlas(arguments.folder, n) for n in sorted(arguments.sizes)}, {}
    for n, atlas in atlases.items():
        results[n] = result = measure(browser, atlas, arguments.repeats, arguments.cold)
        least = min(atlases)
        if n > least:
            more = 1e6 * (result["private_mb"] - results[least]["private_mb"])
            result["private_bytes_per_jet"] = round(more / (n - least), 1)
            for name in ("start", *ACTIONS):
                ratio = result[f"{name}_ms"]["median"] / results[least][f"{name}_ms"]["median"]
                result[f"{name}_against_smallest"] = round(ratio, 2)
        print(f"{n:,} jets", json.dumps(result), flush=True)
    return atlases[min(atlases)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 10_000_000])
    parser.add_argument("--cold", action="store_true", help="also start with an empty page cache")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--sessions", type=int, default=0, help="how many to open and close, watching memory")
    parser.add_argument("--short", action="store_true", help="two rounds, and ten of each action")
    parser.add_argument("--widgets", action="store_true", help="time the bare page with Panel's widgets")
    arguments = parser.parse_args()
    if arguments.short:
        arguments.rounds, arguments.repeats = 2, 10
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Panel's modules come compiled, and so should ours
    with chromium() as browser:
        if arguments.widgets:
            with_widgets(browser, arguments.rounds)
            return
        if arguments.folder is None:
            against_the_bare_page(browser, arguments.rounds, arguments.repeats)
            return
        smallest = against_size(browser, arguments)
    if arguments.sessions:
        print(
            f"MB while {arguments.sessions} sessions come and go:",
            measure_churn(smallest, arguments.sessions),
        )


if __name__ == "__main__":
    main()
