"""A million toy jets from each generator, beside the time to measure their observables.

python tests/benchmarks/toy.py
"""

import time

import jetlens as jl
from jetlens.simulate.toy import GENERATORS, PRONGS, toy_jets

JETS, MEASURED = 1_000_000, 20_000

if __name__ == "__main__":
    jl.observables(toy_jets(10, 1))
    for generator in GENERATORS:
        start = time.perf_counter()
        for prongs in PRONGS:
            jets = toy_jets(JETS // len(PRONGS), prongs, generator)
        made = time.perf_counter()
        jl.observables(jets[:MEASURED])
        ratio = (made - start) / JETS / ((time.perf_counter() - made) / MEASURED)
        print(f"{generator}: {JETS:,} jets in {made - start:.1f} s, {ratio:.2f} of their observables' time")
