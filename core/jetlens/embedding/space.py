"""The plane and the disk in torch, and the loss that trains a map (Eq. 2.2 of arXiv:2208.05484).

A network's output is a vector v in EMD units. In the plane it is the point itself. In the disk of
curvature -k^2 it is a step from the centre, x = tanh(k |v| / 2) v / |v|, so that k -> 0 gives the plane.
"""

import math

import torch
from torch import Tensor, nn

from jetlens.embedding.distortion import SAME
from jetlens.embedding.geometry import MAX_HALF_RADIUS, TINY


def to_disk(vectors: Tensor, scale: Tensor | float) -> Tensor:
    length = (vectors.square().sum(dim=-1, keepdim=True) + TINY).sqrt()
    return torch.tanh((scale * length / 2).clamp(max=MAX_HALF_RADIUS)) * vectors / length


def pair_distances(vectors: Tensor, scale: Tensor | float | None = None) -> Tensor:
    """Distances between the n (n - 1) / 2 pairs of (..., n, dim) vectors: in the disk, if given its scale."""
    first, second = torch.triu_indices(vectors.shape[-2], vectors.shape[-2], 1, device=vectors.device)
    points = vectors if scale is None else to_disk(vectors, scale)

    # Along the last axis, index_select has a far quicker gradient than indexing.
    def ends(values: Tensor) -> tuple[Tensor, Tensor]:
        return values.index_select(-1, first), values.index_select(-1, second)

    squared = torch.sub(*ends(points.mT.contiguous())).square().sum(dim=-2) + TINY
    if scale is None:
        return squared.sqrt()
    room = 1 - points.square().sum(dim=-1)
    return 2 * torch.asinh((squared / torch.mul(*ends(room))).sqrt()) / scale


def relative_error(embedded: Tensor, true: Tensor) -> Tensor:
    """mean |d - EMD| / EMD (Eq. 2.2), over the pairs that are not the same cloud twice."""
    distinct = true > SAME
    return ((embedded - true).abs() / true.clamp(min=SAME) * distinct).sum() / distinct.sum().clamp(min=1)


class Curvature(nn.Module):
    """The learned k. Left free it grows until the jets vanish into the rim, so it stays below `cap`."""

    def __init__(self, start: float, cap: float):
        super().__init__()
        self.cap = cap
        share = min(start / cap, 0.999)
        self.logit = nn.Parameter(torch.tensor(math.log(share / (1 - share))))

    def forward(self) -> Tensor:
        return self.cap * torch.sigmoid(self.logit)
