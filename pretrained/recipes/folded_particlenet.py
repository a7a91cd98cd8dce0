"""weaver's ParticleNet, rearranged to give the same probabilities in a fraction of the time on a CPU.

Each batch norm is folded into the layer before it. The first layer of a block is linear in a particle and in
its neighbour, so it is applied to each particle once and not to each edge. Nothing is computed for padding.
"""

from typing import Any

import numpy as np
import torch
from weaver.nn.model.ParticleNet import knn

Layer = tuple[np.ndarray, np.ndarray]


def _affine(norm: Any) -> Layer:
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale.detach().numpy(), (norm.bias - scale * norm.running_mean).detach().numpy()


def _folded(convolution: Any, norm: Any) -> Layer:
    scale, shift = _affine(norm)
    return np.ascontiguousarray(convolution.weight.detach().flatten(1).numpy().T * scale), shift


class _Block:
    def __init__(self, block: Any):
        (weights, self.shift), *self.layers = map(_folded, block.convs, block.bns)
        of_particle, self.of_neighbour = np.split(weights, 2)
        self.of_particle = of_particle - self.of_neighbour  # An edge holds a particle and a difference.
        self.shortcut = _folded(block.sc, block.sc_bn)

    def __call__(self, features: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """`features` is (particles, channels). A neighbour beyond them is padding, whose features are 0."""
        count = len(features)
        of_neighbours = np.pad(features @ self.of_neighbour, [(0, 1), (0, 0)])
        edges = of_neighbours[np.minimum(neighbours.T, count)]
        edges += features @ self.of_particle + self.shift
        edges = edges.reshape(neighbours.size, -1)
        for weights, shift in self.layers:
            edges = _relu(edges) @ weights
            edges += shift
        pooled = _relu(edges).reshape(-1, count, edges.shape[1]).mean(axis=0)
        return _relu(pooled + features @ self.shortcut[0] + self.shortcut[1])


def _relu(values: np.ndarray) -> np.ndarray:
    torch.from_numpy(values).relu_()  # several times as fast as NumPy's maximum
    return values


class FoldedParticleNet:
    """A function of the NumPy arrays that `module` takes as tensors. The padding must come last."""

    def __init__(self, module: Any):
        self.module = module
        self.scale, self.shift = _affine(module.bn_fts)
        self.blocks = [_Block(block) for block in module.edge_convs]

    def __call__(self, points: np.ndarray, features: np.ndarray, mask: np.ndarray) -> np.ndarray:
        far, k = np.float32(self.module.coord_shift), self.module.edge_convs[0].k
        # Rounded angles tie, and which of two neighbours torch then takes depends on all the slots.
        first = knn(torch.from_numpy(np.where(mask, points, far)), k).numpy()
        pooled = []
        for jet, count in enumerate(np.count_nonzero(mask[:, 0], axis=1)):
            values = self.blocks[0](features[jet, :, :count].T * self.scale + self.shift, first[jet, :count])
            for block in self.blocks[1:]:
                places = np.full((1, values.shape[1], max(count, k + 1)), far)
                places[0, :, :count] = values.T
                values = block(values, knn(torch.from_numpy(places), k).numpy()[0, :count])
            pooled.append(values.mean(axis=0))
        with torch.no_grad():
            return self.module.fc(torch.from_numpy(np.stack(pooled))).softmax(dim=1).numpy()
