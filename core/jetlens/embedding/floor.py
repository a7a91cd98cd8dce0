"""The least distortion that any map of some jets can have, against which a network is judged."""

import numpy as np

from jetlens.embedding.geometry import Geometry, Poincare


def floor(matrix: np.ndarray, points: np.ndarray, geometry: Geometry, steps: int = 300) -> float:
    """The mean relative error left when the jets' own coordinates are optimised freely against `matrix`.

    No network can be expected to beat it on those jets. Adam starts once from `points`, the network's
    answer, and once from classical MDS, and the lower result counts.
    """
    import torch

    from jetlens.embedding.space import pair_distances, relative_error

    scale = geometry.scale if isinstance(geometry, Poincare) else None
    if scale is not None:
        radius = np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        points = 2 * np.arctanh(radius) / scale * points / radius
    true = torch.tensor(matrix[np.triu_indices(len(matrix), 1)], dtype=torch.float32)
    least = np.inf
    for start in (points, classical_mds(matrix, points.shape[1])):
        vectors = torch.tensor(start, dtype=torch.float32, requires_grad=True)
        optimiser = torch.optim.Adam([vectors], lr=0.05 * float(true.mean()))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            loss = relative_error(pair_distances(vectors, scale), true)
            least = min(least, loss.item())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return least


def classical_mds(matrix: np.ndarray, dim: int) -> np.ndarray:
    """The points whose inner products best match those that the distances imply."""
    squared = matrix**2
    inner = -(squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()) / 2
    values, vectors = np.linalg.eigh(inner)
    return vectors[:, ::-1][:, :dim] * np.sqrt(np.maximum(values[::-1][:dim], 0))
