"""How often an injection scan excludes a signal that is there: `python tests/benchmarks/limits.py [TOYS]`.

Each toy is a new sample of 8,000 background events in three Gaussian features, with a Poisson number of
signal events. A small `CWoLa` is trained at the two sizes of a default scan that would lie around the true
one. Only those can put the limit below it. A toy that excludes both counts as a miss, although a scan would
then quote no limit, and so does one that a larger size might have saved.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jetlens as jl
from jetlens.search.limits import exclusion, injection
from jetlens.search.limits.cls import self_consistent
from jetlens.search.settings import Plan

sys.path.insert(0, str(Path(__file__).parents[1]))
from resonances import WINDOW, falling

# A tighter cut is filled by the larger signal, and leaves too little background for a limit.
BACKGROUND, CUT = 8000, 0.03
DETECTOR = jl.detectors.CWoLa(
    recipe="paper", n_folds=3, params={"n_estimators": 10, "max_depth": 3, "alpha": 0, "eta": 0.3}
)


def signal(rng, count):
    """A fifth of it lies in the sidebands."""
    return 1.5 + 0.4 * rng.normal(size=(count, 3)), rng.normal(3.5, 0.155, count)


def toy(true, seed):
    """Whether the true size is excluded, whether a check failed, and the efficiency at the larger size."""
    rng = np.random.default_rng([true, seed])
    X, m = signal(rng, rng.poisson(true))
    seen = (m > 3.1) & (m < 3.9)
    X, m = (
        np.vstack([X[seen], rng.normal(size=(BACKGROUND, 3))]),
        np.append(m[seen], falling(rng, BACKGROUND)),
    )
    pool, pool_m = signal(rng, 2 * true)
    job = injection.Injection(
        pd.DataFrame(X), m, pd.DataFrame(pool), pool_m, WINDOW, Plan(DETECTOR, [CUT], seed=seed)
    )
    sizes = [round(true * 2**power) for power in (-0.25, 0.25)]
    table = exclusion.by_size(
        [exclusion.exclusion(injection.hunt_at(job, (size, 0)), CUT, 1, 0) for size in sizes]
    )
    limit, _ = self_consistent(table.index.to_numpy(), table["observed"].to_numpy())
    missed = (table["observed"] < table.index).all() or (limit or np.inf) < true
    return missed, table["failed"].any(), table["efficiency"].iloc[-1]


def main(toys=100):
    print(f"{'true size':>10} {'toys':>6} {'excluded':>9} {'failed a check':>15} {'efficiency':>11}")
    for true in (60, 200):
        missed, failed, efficiency = np.array([toy(true, seed) for seed in range(toys)]).T
        print(
            f"{true:>10} {toys:>6} {missed.sum():>9.0f} {failed.sum():>15.0f} {np.median(efficiency):>11.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
