"""How well a build tells pileup from a jet's own radiation, and how much pileup changes the kinds."""

import argparse
from pathlib import Path

import numpy as np

import jetlens as jl
from jetlens.scoring.suitability import tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public test files.")
    data = parser.parse_args().data
    kinds = jl.Kinds.load()
    samples = {
        "LHC Olympics": jl.read(data / "lhco" / "events_anomalydetection_tiny.h5"),
        "QCD in CMS's dijet layout": jl.read(data / "case" / "test_input_QCD.h5"),
        "JetClass II": jl.read(data / "jetclass" / "JetClassII_example.parquet"),
    }
    print("| Jets | Median pT, GeV | Particles added | Have pileup | Change kind |\n|---|---|---|---|---|")
    for name, jets in samples.items():
        pt, before = np.median(jl.observables(jets)["pt"]), kinds.assign(jets)
        for added in (0, 10, 20, 60):
            busy = jl.vary(jets, pileup=added)
            found, changed = tally(busy)["pileup"] / len(jets), np.mean(kinds.assign(busy) != before)
            print(f"| {name} | {pt:,.0f} | {added} | {found:.0%} | {changed:.0%} |")


if __name__ == "__main__":
    main()
