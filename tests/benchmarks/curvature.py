"""How often a hunt refuses a bent background, and a true peak: `python tests/benchmarks/curvature.py [TOYS]`.

Each toy has the masses of the shipped background, and a score that keeps a tenth of it. Either that share
follows a parabola in the mass, or W' events that all pass are added. The score is cut as it is.
"""

import sys

import numpy as np

from jetlens.detectors.resonant.hunt import hunt
from jetlens.io.dijets import read_events

WINDOW, BACKGROUND, CUT = (3300, 3700), 25_000, 0.1


def toy(background, signal, bend, injected, seed):
    """The local significance, whether a check fails, and whether one besides that of the curvature does."""
    rng = np.random.default_rng(seed)
    masses = rng.choice(background, BACKGROUND, replace=False)
    passes = rng.random(BACKGROUND) < CUT * np.exp(-bend * (((masses - 3500) / 400) ** 2 - 1 / 3))
    scores = np.append(passes, np.ones(injected)) + rng.random(BACKGROUND + injected)
    masses = np.append(masses, rng.choice(signal, injected, replace=False))
    found = hunt(scores[:, None], masses, None, [WINDOW], [np.mean(scores >= 1)], remove_dependence=False)
    others = [reason for reason in found.refusals if "bends" not in reason]
    return found.best[1].significance, bool(found.refusals), bool(others)


def main(toys=500):
    events = read_events("dijets")
    masses = [events.masses[events.labels == label] for label in (0, 1)]
    print(f"{'cause':>12} {'median Z':>9} {'over 3':>7} {'refused':>8} {'by the other checks':>20}")
    for bend, injected in [(0.25, 0), (0.4, 0), (0.6, 0), (0, 300), (0, 450), (0, 700)]:
        results = np.array([toy(*masses, bend, injected, seed) for seed in range(toys)])
        over = results[results[:, 0] > 3]
        cause = f"bend {bend}" if bend else f"{injected} events"
        print(
            f"{cause:>12} {np.median(results[:, 0]):>9.1f} {len(over):>7} "
            f"{over[:, 1].mean():>8.0%} {over[:, 2].mean():>20.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
