"""Scoring an atlas with ParticleNet, against the bare network on tensors that are ready.

    python tests/benchmarks/network.py [JETS] [REPEATS]

The network is weaver's ParticleNet at its published size, with 17 features of 128 particles. The bare loop
only calls it, in the same batches. Scoring also reads the jets from disk, computes their features, hashes the
weights and writes the scores. The two take turns, and each is credited with its fastest run.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from weaver.nn.model.ParticleNet import ParticleNet

import jetlens as jl

sys.path.insert(0, str(Path(__file__).parents[1]))
from particle_networks import jets_with_fields

PARTICLES, BATCH = 128, 64
FEATURES = """log_pt log_energy log_pt_rel log_energy_fraction delta_r charge is_charged_hadron
    is_neutral_hadron is_photon is_electron is_muon tanh_d0 d0_error tanh_dz dz_error delta_eta delta_phi"""
INPUTS = {"points": ["delta_eta", "delta_phi"], "features": FEATURES.split(), "mask": ["mask"]}


def seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main(count=128, repeats=3):
    torch.manual_seed(0)
    blocks = [(16, (width,) * 3) for width in (64, 128, 256)]
    module = ParticleNet(
        17, 10, blocks, [(256, 0.1)], use_fusion=False, trim=False, for_inference=True
    ).eval()
    score = jl.detectors.Classes(against=0)
    network = jl.detectors.Network(
        module, INPUTS, PARTICLES, score=score, channels_first=True, batch_size=BATCH
    )

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        atlas = jl.build(jets_with_fields(count, particles=100), Path(folder) / "a", ["euclidean"], [])
        arrays = network.arrays(atlas.jets(None, atlas.observables)).values()
        batches = list(zip(*(torch.tensor(each).float().split(BATCH) for each in arrays), strict=True))

        @torch.no_grad()
        def bare():
            return torch.cat([module(*batch) for batch in batches]).numpy()

        def through_jetlens():
            atlas.score(network, "net", overwrite=True, on_progress=lambda done, total: None)

        runs = [(seconds(bare), seconds(through_jetlens)) for _ in range(repeats)]
        np.testing.assert_allclose(atlas.column("score_net"), 1 - runs[0][0][1][:, 0], atol=1e-5)

    alone, scoring = (min(run[side][0] for run in runs) for side in (0, 1))
    weights = sum(each.numel() for each in module.parameters())
    print(f"ParticleNet of {weights:,} weights, {count:,} jets, {torch.get_num_threads()} threads")
    print(f"The bare network: {alone:.2f} s. Scoring the atlas: {scoring:.2f} s.")
    print(f"Scoring takes {scoring / alone:.2f} times as long. The target is at most 1.2.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
