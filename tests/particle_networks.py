"""Small networks, and made-up jets with particle fields for them to read."""

import warnings

import numpy as np
import torch
from synthetic import synthetic_jets
from torch import nn

from jetlens.jets.container import Jets


def jets_with_fields(n, seed=0, **options):
    jets, rng = synthetic_jets(n, seed, **options), np.random.default_rng(seed)
    types = rng.choice([211, 130, 22, 11, 13], len(jets.particles))
    charge = np.where(np.isin(types, (130, 22)), 0, rng.choice([-1, 1], len(types)))
    fields = {"charge": charge, "type": types}
    for name in ("d0", "dz"):
        fields[name] = charge * rng.normal(0, 0.5, len(types))
        fields[f"{name}_error"] = np.abs(charge) * rng.uniform(0.01, 0.1, len(types))
    particles = jets.particles + np.outer(types == 211, [0, 0, 0, 0.14])
    return Jets(particles, jets.offsets, fields=fields)


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments, **named):
        return self.function(*arguments, **named)


class Tagger(nn.Module):
    """Three logits and a latent vector. It answers differently in training mode, and counts its calls."""

    def __init__(self, width=5):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.particle, self.head = nn.Linear(2, width), nn.Linear(width, 3)
        self.norm, self.dropout = nn.BatchNorm1d(width), nn.Dropout(0.5)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, mask):
        self.calls += 1
        latent = self.norm((self.particle(x).tanh() * mask[..., None]).sum(1) / 10)
        return self.head(self.dropout(latent)), latent


def tagger_inputs(jets, particles=24):
    """pt_fraction and charge, and the mask, made without the code under test."""
    pt, charge = jets.to_padded()[..., 0], jets.pad(jets.fields["charge"])
    x = np.stack([pt / pt.sum(axis=1, keepdims=True), charge], axis=2)[:, :particles]
    return torch.tensor(x, dtype=torch.float32), torch.tensor(pt[:, :particles] > 0)


def export_onnx(tagger, path, dynamic=True):
    names = {"input_names": ["x", "mask"], "output_names": ["logits", "latent"]}
    axes = {name: {0: "jets"} for each in names.values() for name in each} if dynamic else None
    example = torch.ones(3, 24, 2), torch.ones(3, 24, dtype=torch.bool)
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(tagger.eval(), example, path, dynamic_axes=axes, dynamo=False, **names)
    return path
