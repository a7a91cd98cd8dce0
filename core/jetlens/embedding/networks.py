"""The networks that map a cloud or an image to a point."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from jetlens.embedding.inference import ANGLE_SCALE
from jetlens.errors import JetlensError


def perceptron(widths: Sequence[int], activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Linear layers with an activation between each two."""
    layers = [layer for size in pairwise(widths) for layer in (nn.Linear(*size), activation())]
    return nn.Sequential(*layers[:-1])


def _normalised_head(widths: Sequence[int], dim: int, dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.LeakyReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], dim))


class DeepSet(nn.Module):
    """s F(sum_i w_i Phi(x_i / s), ln s) + c, where s = sum_i w_i |x_i| is the cloud's size.

    Like the EMD, it is blind to particle order, padding and collinear splits. The EMD also scales with
    the clouds, so taking the size out lets what is learned on wide jets serve for narrow ones.
    """

    def __init__(self, dim: int, n_particles: int, width: int = 64, head: Sequence[int] = (128, 128, 128)):
        super().__init__()
        self.particle = nn.Sequential(perceptron([3, width, width]), nn.SiLU())
        self.cloud = perceptron([width + 1, *head, dim])
        self.centre = nn.Parameter(torch.zeros(dim))

    def forward(self, clouds: Tensor) -> Tensor:
        weight, position = clouds[..., :1], clouds[..., 1:]
        features = torch.cat([position, position.norm(dim=-1, keepdim=True)], dim=-1)
        size = (weight * features[..., 2:]).sum(dim=1) + 1e-3
        pooled = (weight * self.particle(features * (2 / size[:, None]))).sum(dim=1)
        size = size * 2 * ANGLE_SCALE
        return size * self.cloud(torch.cat([pooled, size.log() / 2], dim=-1)) + self.centre


class Transformer(nn.Module):
    """The network of appendix C.2 of arXiv:2208.05484. `head` and `dropout` are as in its Table 3."""

    positions: Tensor

    def __init__(
        self, dim: int = 2, n_particles: int = 16, head: Sequence[int] = (1000, 400, 20), dropout: float = 0.2
    ):
        super().__init__()
        width = 32
        self.lift = nn.Linear(3, width)
        phase = torch.arange(n_particles)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([phase.sin(), phase.cos()], dim=-1).flatten(1))
        layer = nn.TransformerEncoderLayer(width, 4, dim_feedforward=2048, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=3)
        self.head = _normalised_head([n_particles * width, *head], dim, dropout)

    def forward(self, clouds: Tensor) -> Tensor:
        return self.head(self.encoder(self.lift(clouds * ANGLE_SCALE) + self.positions).flatten(1))


class CNN(nn.Module):
    """The network of appendix C.1, for (n, 28, 28) images with values from 0 to 1."""

    def __init__(
        self,
        dim: int,
        n_particles: int,
        channels: Sequence[int] = (16, 32, 64),
        head: Sequence[int] = (1000, 400, 200),
        dropout: float = 0.1,
    ):
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([1, *channels]):
            layers += [nn.Conv2d(inputs, outputs, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers, nn.Flatten())
        self.head = _normalised_head([channels[-1] * (28 >> len(channels)) ** 2, *head], dim, dropout)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.convolutions(images[:, None]))


NETWORKS: dict[str, type[nn.Module]] = {"deepset": DeepSet, "transformer": Transformer, "cnn": CNN}


def make_network(name: str, dim: int, n_particles: int, options: Mapping[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise JetlensError(f"Unknown network {name!r}. Choose from {', '.join(NETWORKS)}.")
    try:
        return NETWORKS[name](dim, n_particles, **options)
    except TypeError as error:
        raise JetlensError(f"The network {name} cannot take the options {dict(options)}: {error}") from None
