"""How often a hunt refuses a bent background, and a true peak: `python tests/benchmarks/curvature.py [TOYS]`.

Each toy has 100,000 masses of the shipped background, and a random score that is cut as it is. Either the
share of high scores follows a parabola in the mass, or a signal is added. A sharp signal grows purer as the
cut tightens. A blunt one is spread evenly over the top tenth, so only the loosest cut shows it.
"""

import sys

import numpy as np

from jetlens.atlas.hunting import hunt
from jetlens.search.events import read_events

WINDOW, BACKGROUND, TOP = (3300, 3700), 100_000, 0.1
BROAD = 155  # GeV, which puts a fifth of the signal in the sidebands


def bent(rng, masses, bend, growth):
    """With a `growth` of 1, the bend is twice as strong after the 1% cut as after the 10% cut."""
    ranks = rng.random(len(masses))
    bend = bend * (1 + growth * np.log10(TOP / np.minimum(ranks, TOP)))
    ranks *= np.exp(bend * (((masses - 3500) / 400) ** 2 - 1 / 3))
    return np.where(ranks < TOP, ranks, rng.uniform(TOP, 1, len(masses))), masses


def with_signal(rng, masses, signal, count, sharpness):
    ranks = np.append(rng.random(len(masses)), TOP * rng.random(count) ** sharpness)
    return ranks, np.append(masses, rng.choice(signal, count, replace=False))


def toy(background, change, options, seed):
    """The local significance, whether a check fails, and whether one besides that for a bend does."""
    rng = np.random.default_rng(seed)
    ranks, masses = change(rng, rng.choice(background, BACKGROUND, replace=False), *options)
    found = hunt({"mjj": masses, "score": -ranks}, WINDOW, score="score", remove_dependence=False)
    others = [reason for reason in found.refusals if "bends" not in reason]
    return found.best.significance, bool(found.refusals), bool(others)


def main(toys=200):
    events = read_events("dijets")
    background, peak = (events.masses[events.labels == label] for label in (0, 1))
    broad = np.random.default_rng(0).normal(3500, BROAD, 30_000)
    broad = broad[abs(broad - 3500) < 400]
    causes = {
        "slight bend": (bent, [0.15, 0]),
        "bend": (bent, [0.22, 0]),
        "strong bend": (bent, [0.3, 0]),
        "growing bend": (bent, [0.22, 1]),
        "W', sharp": (with_signal, [peak, 700, 2]),
        "W', blunt": (with_signal, [peak, 900, 1]),
        "broad, sharp": (with_signal, [broad, 800, 2]),
        "broad, blunt": (with_signal, [broad, 1000, 1]),
    }
    print(f"{'cause':>13} {'median Z':>9} {'over 3':>7} {'refused':>8} {'by the other checks':>20}")
    for name, cause in causes.items():
        results = np.array([toy(background, *cause, seed) for seed in range(toys)])
        over = results[results[:, 0] > 3]
        print(
            f"{name:>13} {np.median(results[:, 0]):>9.1f} {len(over):>7} "
            f"{over[:, 1].mean():>8.0%} {over[:, 2].mean():>20.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
