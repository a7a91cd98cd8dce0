"""Scoring probe jets with the published ParticleNet, against the bare network on tensors that are ready.

    python tests/benchmarks/network.py WEIGHTS [JETS] [onnx]

WEIGHTS is ParticleNet_kin.pt or ParticleNet_kinpid.pt. The jets are spread evenly over the probes. The bare
loop only calls the network, on 128 particles in batches of 64. Scoring also reads the jets from disk,
computes their features, hashes the weights, proves that the padding can be cut and writes the scores. With
`onnx`, both run the network's ONNX export. The times are CPU times.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import jetlens as jl

sys.path.insert(0, str(Path(__file__).parents[2] / "pretrained" / "recipes"))
from published_networks import particlenet

BATCH = 64


def seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def exported(network, example, path):
    """The network as an ONNX file, and a function that calls it bare."""
    names = list(network.inputs)
    axes = {name: {0: "jets", 2: "particles"} for name in names}
    torch.onnx.export(network.model.module, example, path, input_names=names, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)

    def call(*batch):
        return session.run(None, {name: each.numpy() for name, each in zip(names, batch, strict=True)})[0]

    return jl.detectors.Network(path, network.inputs, 128, score=network.scores, channels_first=True), call


def main(weights, count="400", kind="torch"):
    network, probes = particlenet(weights), jl.Atlas.open("probes")
    jets = probes.jets(np.linspace(0, len(probes) - 1, int(count)).astype(int), [])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"), torch.no_grad():
        atlas = jl.build(jets, Path(folder) / "a", ["euclidean"], [])
        arrays = network.arrays(atlas.jets(None, atlas.observables)).values()
        batches = list(zip(*(torch.tensor(each).float().split(BATCH) for each in arrays), strict=True))
        call = network.model.module
        if kind == "onnx":
            network, call = exported(network, tuple(each[:2] for each in batches[0]), Path(folder) / "a.onnx")
        call(*(each[:2] for each in batches[0]))
        alone, bare = seconds(lambda: np.concatenate([np.asarray(call(*batch)) for batch in batches]))
        scoring, _ = seconds(lambda: atlas.score(network, "net"))
        difference = np.abs(atlas.column("score_net") - (1 - bare[:, 0])).max()

    filled = np.minimum(jets.counts, 128).mean()
    print(f"ParticleNet in {kind}, {len(jets):,} jets of {filled:.0f} particles on average")
    print(f"The bare network: {alone:.2f} s. Scoring: {scoring:.2f} s. Ratio: {scoring / alone:.2f}.")
    print(f"The largest difference between their scores is {difference:.1e}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
