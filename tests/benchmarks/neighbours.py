"""`atlas.neighbours` against an exhaustive search: recall of the 10 nearest, and speed.

    python tests/benchmarks/neighbours.py [ATLAS] [--queries N]

The exhaustive search is given its clouds in memory, ready aligned, and the same EMD solver.
"""

import argparse
import time

import numpy as np

import jetlens as jl
from jetlens.embedding.emd import emd_to

K = 10


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas", nargs="?", default="jets")
    parser.add_argument("--queries", type=int, default=40)
    options = parser.parse_args()

    atlas = jl.Atlas.open(options.atlas)
    _, indexing = timed(atlas.neighbours, 0)
    clouds = jl.Embedder.load("euclidean").preprocess(atlas.jets())
    recalls, ours, exhaustive = [], [], []
    for row in np.random.default_rng(1).choice(len(atlas), options.queries, replace=False):
        (found, _), seconds = timed(atlas.neighbours, row, K)
        ours.append(seconds)
        distances, seconds = timed(emd_to, clouds[row], clouds)
        exhaustive.append(seconds)
        distances[row] = np.inf
        recalls.append(np.isin(np.argsort(distances)[:K], found).mean())

    error = np.std(recalls) / np.sqrt(len(recalls))
    print(f"{len(atlas):,} jets, {len(recalls)} queries; the first call took {indexing:.1f} s")
    print(f"recall@{K}: {np.mean(recalls):.3f} +- {error:.3f}, worst query {min(recalls):.1f}")
    print(f"per query: {1e3 * np.mean(ours):.1f} ms against {1e3 * np.mean(exhaustive):.0f} ms")
    print(f"{sum(exhaustive) / sum(ours):.0f} times as fast")


if __name__ == "__main__":
    main()
