"""The EMD solver against POT and `wasserstein`, on one thread, on 16-particle jets of the demo atlas.

`wasserstein` needs NumPy 1, so it runs in an environment of its own:

    python -m venv peer && peer/bin/pip install wasserstein==1.1.0 "numpy<2"
    python tests/benchmarks/emd.py --wasserstein peer/bin/python
"""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import ot

import jetlens as jl

PEER = """
import sys, timeit, numpy as np, wasserstein
clouds = list(np.load(sys.argv[1]))
solver = wasserstein.PairwiseEMD(R=1, beta=1, norm=True, num_threads=1, verbose=0)
print(min(timeit.repeat(lambda: solver(clouds), number=1, repeat=3)))
np.save(sys.argv[1], solver.emds())
"""


def best(function):
    return min(timeit.repeat(function, number=1, repeat=3))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--wasserstein", metavar="PYTHON", help="a Python that can import wasserstein")
    peer = parser.parse_args().wasserstein

    atlas = jl.Atlas.open("jets")
    clouds = jl.Embedder.load("euclidean").preprocess(atlas.jets(slice(None, None, len(atlas) // 300)))
    pairs = len(clouds) * (len(clouds) - 1) / 2
    matrix = jl.emd_matrix(clouds)
    ours = best(lambda: jl.emd_matrix(clouds)) / pairs
    print(f"jetlens      {ours * 1e6:6.1f} us a pair")
    print(f"two threads  {ours * pairs / best(lambda: jl.emd_matrix(clouds, threads=2)):6.2f}x one")

    def report(name, seconds, difference):
        print(
            f"{name:12} {seconds * 1e6:6.1f} us a pair, {seconds / ours:.1f}x ours, off by {difference:.0e}"
        )

    def with_pot():
        return [
            [
                ot.emd2(a[:, 0].copy(), b[:, 0].copy(), np.linalg.norm(a[:, None, 1:] - b[:, 1:], axis=2))
                for b in clouds
            ]
            for a in clouds[::30]
        ]

    report("POT", best(with_pot) / matrix[::30].size, np.abs(with_pot() - matrix[::30]).max())
    if peer:
        with tempfile.TemporaryDirectory() as folder:
            np.save(file := Path(folder) / "clouds.npy", clouds)
            seconds = float(subprocess.check_output([peer, "-c", PEER, file]))
            report("wasserstein", seconds / pairs, np.abs(np.load(file) - matrix).max())


if __name__ == "__main__":
    main()
