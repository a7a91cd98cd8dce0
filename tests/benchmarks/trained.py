"""Trained hunts in background alone, whose features follow the mass: `python tests/benchmarks/trained.py`.

Each dependence is given to another 20,000 background events of the sample `dijets`. They are searched with
three folds, in a window whose fit reaches well beyond its sidebands.
"""

import numpy as np

import jetlens as jl
from jetlens.studies.resonant.dependences import DEPENDENCES
from jetlens.studies.resonant.sample import load

EVENTS, WINDOW = 20_000, (3.4, 3.6)

events = load("dijets").with_signal(0, 0)
for seed, (name, dependence) in enumerate(DEPENDENCES.items()):
    rows = np.random.default_rng(seed).permutation(len(events))[:EVENTS]
    found = jl.hunt(dependence.applied(events[rows]).to_pandas(), WINDOW, folds=3, seed=seed)
    value = "refused" if found.is_refused else f"{found.global_significance:.1f}"
    low, *_, high = found.best_window.edges
    print(
        f"{name:>12} {value:>8}, local {found.best.significance:.1f}, fitted from {low:.2f} to {high:.2f}",
        flush=True,
    )
