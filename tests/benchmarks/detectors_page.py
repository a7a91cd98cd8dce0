"""When each part of the Detectors page shows its numbers on the demo, in first paints of the Explore page.

    python tests/benchmarks/detectors_page.py [--rounds 3]

Each round opens Explore and then the Detectors page, both in a new browser profile, from the request for the
page. The working point is a new one each time, so no answer is cached. Only the first round fits flat scores.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from dashboard import PATIENT, first_paint, open_tab, until_idle
from dashboards import Dashboard, chromium
from servers import serve

PARTS = ("kinds", "blind-kinds", "efficiencies", "verdict", "leaderboard", "combinations", "blind-spots")
_SHOWN = """parts => {
  window.shown = {}
  const look = () => {
    for (const view of window.Bokeh?.index?.query(view => view.model.class_name === "Html") ?? []) {
      const part = parts.find(part => view.model.css_classes.includes(`jl-${part}`))
      if (part && view.container?.querySelector("table")) shown[part] ??= performance.now()
    }
  }
  setInterval(look, 100)
}"""


def one_round(browser, server, efficiency):
    until_idle(server)
    tab = open_tab(browser, server)
    paint = first_paint(tab)
    tab.close()
    until_idle(server)
    tab = Dashboard(browser, server)
    tab.page.add_init_script(f"({_SHOWN})({list(PARTS)})")
    tab.open("jets", page="detectors", efficiency=efficiency)
    shown = tab.page.evaluate("shown")
    tab.close()
    ratios = ", ".join(
        f"{part} {at / paint:.2f}" for part, at in sorted(shown.items(), key=lambda each: each[1])
    )
    print(f"first paint {paint:.0f} ms; {ratios}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with chromium() as browser, serve("jets", options=PATIENT) as server:
        open_tab(browser, server).close()  # the first visit also waits for the server to start
        for number in range(rounds):
            one_round(browser, server, 0.1 - number / 1000)


if __name__ == "__main__":
    main()
