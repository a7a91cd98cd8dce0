"""Reading the same jets from an RNTuple of one cluster, and from a TTree with baskets of 10,000 jets.

    python tests/benchmarks/rntuple.py [--jets N]

The file is read a chunk at a time, as a build reads it. The times are CPU seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source


def random_jets(n):
    random = np.random.default_rng(0)
    counts = random.integers(10, 70, n)
    values = {"pt": random.exponential(15, counts.sum()) + 0.1}
    values |= {name: random.normal(0, 0.2, counts.sum()) for name in ("eta", "phi")}
    lists = {f"part_{name}": ak.unflatten(each.astype(np.float32), counts) for name, each in values.items()}
    return lists | {"event": ak.Array(np.arange(n))}


def read_all(path):
    start = time.process_time()
    particles = sum(len(read_chunk(chunk)[0].particles) for chunk in plan(Source(path)))
    return time.process_time() - start, particles


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jets", type=int, default=500_000)
    n = parser.parse_args().jets
    branches = random_jets(n)
    with tempfile.TemporaryDirectory() as folder:
        tree, ntuple = Path(folder, "tree.root"), Path(folder, "ntuple.root")
        with uproot.recreate(tree) as file:
            written = file.mktree("jets", {name: each.type.content for name, each in branches.items()})
            for at in range(0, n, 10_000):
                written.extend({name: each[at : at + 10_000] for name, each in branches.items()})
        with uproot.recreate(ntuple) as file:
            file.mkrntuple("jets", ak.Array(branches))
        read_chunk(plan(Source(tree))[0])  # compiles the kernels
        (tree_seconds, expected), (ntuple_seconds, found) = read_all(tree), read_all(ntuple)
    assert found == expected
    print(f"{n:,} jets, {found:,} particles: TTree {tree_seconds:.1f} s, RNTuple {ntuple_seconds:.1f} s")
    print(f"The RNTuple takes {ntuple_seconds / tree_seconds:.2f} times as long.")


if __name__ == "__main__":
    main()
