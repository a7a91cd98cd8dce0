"""BoostedDensity at Table 2's settings on (m_JJ, four features, 16 of noise), against XGBoost and in rows.

    python tests/benchmarks/density.py [ROWS]

Times are CPU seconds on one thread. Where the shipped sample has too few events, they are drawn from a
density fitted to it.
"""

import sys
import time

import numpy as np
import xgboost

from jetlens import BoostedDensity
from jetlens.detectors import CWoLa
from jetlens.detectors.resonant.boosted import PAPER
from jetlens.search.events import read_events


def seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def main(rows=250_000):
    events = read_events("dijets")
    background = np.column_stack([events.masses, events.features])[events.labels == 0]
    missing = max(rows - len(background), 0)
    background = np.vstack([background, BoostedDensity(random_state=0).fit(background).sample(missing, 1)])
    rng = np.random.default_rng(0)
    table = np.hstack([rng.permutation(background)[:rows], rng.normal(size=(rows, 16))])
    print(f"{missing:,} of the {rows:,} rows are drawn from a fitted density")

    for count in (rows // 4, rows // 2, rows):
        fit, model = seconds(lambda count=count: BoostedDensity(random_state=0).fit(table[:count]))
        print(f"BoostedDensity, {count:,} x 21: {fit:.1f} s, {1e6 * fit / count:.0f} us a row")
    print(f"Scoring them: {seconds(lambda: model.score_samples(table))[0]:.1f} s")

    settings = {name: value for name, value in PAPER.items() if name != "n_estimators"}
    matrix = xgboost.DMatrix(table[:, 1:], np.abs(table[:, 0] - 3500) < 200)
    settings |= {"objective": "binary:logistic", "nthread": 1}
    peer, _ = seconds(lambda: xgboost.train(settings, matrix, PAPER["n_estimators"]))
    print(
        f"XGBoost with Table 1 on the same rows: {peer:.1f} s; the density takes {fit / peer:.1f} times that"
    )

    hunting, some = (
        CWoLa((3300, 3700), recipe="screened", params={"nthread": 1}, random_state=0),
        table[:120_000],
    )
    hunting.fit(some[:2000, 1:], some[:2000, 0])  # compiles
    screened, _ = seconds(lambda: hunting.fit(some[:, 1:], some[:, 0]))
    print(f"CWoLa with screened trees, {len(some):,} x 20: {screened:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
