import numpy as np
import pytest
from scipy.spatial.distance import pdist

from jetlens.embedding import images
from jetlens.embedding.profile import best_scale, between_classes, density, profile


def test_no_other_scale_is_better():
    embedded, true = np.random.default_rng(0).lognormal(size=(2, 200))
    errors = [
        np.abs(s * embedded / true - 1).mean() for s in (best_scale(embedded, true), *np.arange(0, 3, 0.001))
    ]
    assert errors[0] <= min(errors) + 1e-12


def test_a_map_that_halves_distances():
    true = np.append(np.linspace(0.01, 1, 1000), 0)
    found = profile(true * 0.5, true)
    assert found["mean_ratio"] == found["mean_relative_error"] == 0.5
    assert found["ratio_counts"][12] == sum(found["ratio_counts"]) == 1000
    assert set(found["by_distance"]["mean"]) == {0.5}
    embedded_bin, true_bin = np.nonzero(found["plane_counts"])
    assert (embedded_bin == true_bin // 2).mean() > 0.95
    assert density(found["ratio_counts"], 2).sum() * 2 / 50 == pytest.approx(1)


def test_distances_between_classes():
    counts = between_classes(pdist([[0], [10], [0.1], [0.2], [5.1]]), ["a", "b", "a", "a", "c"])["counts"]
    assert (counts["a"]["a"][0], counts["a"]["b"][-1], sum(counts["c"]["a"])) == (3, 3, 3)
    assert counts["b"]["a"] == counts["a"]["b"]
    assert "b" not in counts["b"]


def test_moving_an_image_costs_the_length_of_the_move():
    blot = np.zeros((28, 28), np.float32)
    blot[4:10, 5:9] = np.random.default_rng(0).random((6, 4))
    pair = np.array([blot, 0.5 * np.roll(blot, (5, 12), (0, 1))])
    assert images.wasserstein_pairs(pair, [0, 0], [1, 0], threads=2) == pytest.approx([13, 0], abs=1e-6)
    np.testing.assert_array_equal(images.from_jets(images.to_jets(pair)), pair)
