import numpy as np
import pytest
import torch

import jetlens as jl
from jetlens.embedding.geometry import geometry_from_dict
from jetlens.embedding.space import pair_distances, to_disk

P, Q, R = np.random.default_rng(0).uniform(-0.7, 0.7, (3, 200, 2))


@pytest.mark.parametrize("geometry", [jl.Euclidean(), jl.Poincare(), jl.Poincare(12.0)])
def test_contract(geometry):
    distance = geometry.distance
    assert (distance(P, P) == 0).all()
    np.testing.assert_array_equal(distance(P, Q), distance(Q, P))
    assert (distance(P, R) <= distance(P, Q) + distance(Q, R)).all()
    np.testing.assert_array_equal(distance(P[:, None], Q).diagonal(), distance(P, Q))
    assert geometry_from_dict(geometry.to_dict()) == geometry

    scale = getattr(geometry, "scale", None)
    vectors = torch.tensor(P[:20] / 5)
    points = (vectors if scale is None else to_disk(vectors, scale)).numpy()
    first, second = np.triu_indices(20, 1)
    np.testing.assert_allclose(pair_distances(vectors, scale), distance(points[first], points[second]), 1e-6)
    np.testing.assert_allclose(distance(points, [0, 0]), vectors.norm(dim=1), 1e-6)


def test_the_disk_follows_equation_4_4():
    ratio = ((P - Q) ** 2).sum(1) / ((1 - (P**2).sum(1)) * (1 - (Q**2).sum(1)))
    np.testing.assert_allclose(jl.Poincare(3).distance(P, Q), np.arccosh(1 + 2 * ratio) / 3)


def test_recentring_is_an_isometry():
    disk, centre = jl.Poincare(), R[0]
    np.testing.assert_allclose(disk.recentre(centre, centre), 0, atol=1e-15)
    np.testing.assert_allclose(
        disk.distance(disk.recentre(P, centre), disk.recentre(Q, centre)), disk.distance(P, Q)
    )
    np.testing.assert_allclose(disk.recentre(disk.recentre(P, centre), -centre), P)
    np.testing.assert_allclose(disk.centroid(disk.recentre(np.vstack([P, -P]), -centre)), centre)
