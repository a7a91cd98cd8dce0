"""Running the trained networks without torch.

torch trains them. To import it takes longer than to build a small atlas, and on layers this narrow its
element-wise steps cost as much as the products.
"""

from collections.abc import Callable, Mapping

import numpy as np

from jetlens.embedding.layers import LINEAR, SILU, Layer, misfit

ANGLE_SCALE = 5.0  # brings a typical distance from the jet axis near 1


class Perceptron:
    """The layers that `networks.perceptron` stored under a name. `last` is the activation after them all."""

    def __init__(self, weights: Mapping[str, np.ndarray], name: str, activation: int, last: int = LINEAR):
        count = sum(key.startswith(f"{name}.") and key.endswith(".bias") for key in weights)
        self.layers = [Layer.stored(weights, f"{name}.{2 * at}") for at in range(max(count, 1))]
        self._activations = [activation] * (count - 1) + [last]

    def __call__(self, rows: np.ndarray, layers: slice = slice(None)) -> np.ndarray:
        for layer, activation in zip(self.layers[layers], self._activations[layers], strict=True):
            rows = layer(rows, activation)
        return rows


def in_batches(network: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, size: int) -> np.ndarray:
    """Small batches keep the activations in the processor's cache."""
    starts = range(0, max(len(inputs), 1), size)
    return np.concatenate([network(inputs[start : start + size].astype(np.float32)) for start in starts])


def pooled(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each row of `weights`, the weighted sum of as many consecutive `rows` as it has entries."""
    return np.einsum("jp,jpu->ju", weights, rows.reshape(*weights.shape, rows.shape[1]))


def deep_set(weights: Mapping[str, np.ndarray], dim: int) -> Callable[[np.ndarray], np.ndarray]:
    """What `networks.DeepSet` computes with these weights."""
    particle, cloud = Perceptron(weights, "particle.0", SILU, SILU), Perceptron(weights, "cloud", SILU)

    def forward(clouds: np.ndarray) -> np.ndarray:
        weight, features = clouds[..., 0].copy(), np.roll(clouds, -1, axis=2)
        features[..., 2] = np.sqrt(features[..., 0] ** 2 + features[..., 1] ** 2)
        size = (weight * features[..., 2]).sum(axis=1, keepdims=True) + 1e-3
        described = particle((features * (2 / size[:, None])).reshape(-1, 3))
        size *= 2 * ANGLE_SCALE
        vectors = cloud(np.hstack([pooled(weight, described), np.log(size) / 2]))
        if not vectors.shape[1:] == np.shape(weights.get("centre", ())) == (dim,):
            raise misfit()
        return size * vectors + weights["centre"]

    return forward
