"""N-subjettiness against FastJet's `njettiness`, on one thread and the same jets.

    python tests/benchmarks/subjettiness.py [FILE] [--jets 2000]

Without a file, it draws jets of one to four prongs and about 75 particles.
"""

import argparse
import time

import fastjet
import numpy as np

from jetlens.io.read import read
from jetlens.jets.clustering import momenta
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.jets.subjettiness import subjettiness

FASTJET_AXES = {
    "one_pass_kt": "OnePass_KT_Axes",
    "one_pass_wta_kt": "OnePass_WTA_KT_Axes",
    "kt": "KT_Axes",
    "wta_kt": "WTA_KT_Axes",
}


def pronged_jets(n):
    random = np.random.default_rng(0)
    counts, rows = random.poisson(75, n), []
    for count in counts:
        prongs = random.normal(0, 0.15, (random.integers(1, 5), 2))
        places = random.choice(prongs, count) + random.laplace(0, 0.06, (count, 2))
        rows.append(np.column_stack([600 * random.dirichlet(np.full(count, 0.5)) + 0.1, places]))
    return Jets.from_flat(np.concatenate(rows), counts)


def fastest(function, *arguments, **options):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times), np.asarray(result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--jets", type=int, default=2000)
    options = parser.parse_args()
    jets = read(options.file)[: options.jets] if options.file else pronged_jets(options.jets)
    print(f"{len(jets):,} jets of {jets.counts.mean():.0f} particles on average; tau1..tau4, beta = 1")

    fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)
    # FastJet's time leaves out this clustering, which it needs before njettiness can be called.
    sequence = fastjet.ClusterSequence(momenta(jets), fastjet.JetDefinition(fastjet.antikt_algorithm, 1.0))
    print(
        f"{'axes':<16} {'jetlens jets/s':>15} {'FastJet jets/s':>15} {'ratio':>6} {'largest difference':>19}"
    )
    for axes, their_name in FASTJET_AXES.items():
        ours, found = fastest(subjettiness, jets, axes=axes)
        theirs, expected = fastest(sequence.njettiness, axes_definition=their_name)
        rates = f"{len(jets) / ours:>15,.0f} {len(jets) / theirs:>15,.0f}"
        print(f"{axes:<16} {rates} {theirs / ours:>6.1f} {abs(found - expected).max():>19.1e}")
    print(f"All observables: {len(jets) / fastest(observables, jets)[0]:,.0f} jets/s")


if __name__ == "__main__":
    main()
