"""Hunts in features that follow the mass: `python tests/benchmarks/trained.py [EVENTS] [HUNTS]`.

Each dependence is given to so many background events of the sample `dijets`, drawn anew for each hunt. The
hunts take turns between the window 3.3 to 3.7 TeV and a narrow one, whose fit reaches beyond its sidebands.
"""

import sys

import numpy as np

import jetlens as jl
from jetlens.studies.resonant.dependences import DEPENDENCES
from jetlens.studies.resonant.sample import load

WINDOWS = ((3.3, 3.7), (3.4, 3.6))


def main(size=20_000, hunts=4):
    events = load("dijets").with_signal(0, 0)
    print(f"{'':>12} {'refused':>8} {'left out':>9} {'over 2':>7} {'over 3':>7} {'highest':>8}   of {hunts}")
    for number, (name, dependence) in enumerate(DEPENDENCES.items()):
        found = []
        for seed in range(hunts):
            rows = np.random.default_rng([number, seed]).permutation(len(events))[:size]
            found.append(jl.hunt(dependence.applied(events[rows]).to_pandas(), WINDOWS[seed % 2], seed=seed))
        values = np.array([each.global_significance for each in found if not each.is_refused])
        counts = hunts - len(values), sum(bool(each.best_window.left_out) for each in found)
        over = np.sum(values > 2), np.sum(values > 3), values.max(initial=-np.inf)
        print("{:>12} {:>8} {:>9} {:>7} {:>7} {:>8.1f}".format(name, *counts, *over), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
