import numpy as np
import pytest
from scipy.special import betaln

from jetlens.detectors.density import trees
from jetlens.detectors.density.boosting import Growth, boost
from jetlens.detectors.density.cuts import draw_cut, evidence_table, log_bayes_factors, shrinkage

GROWTH = Growth(max_depth=10, learning_rate=0.1, gamma=0.3, grid=20, min_samples=10, split_prior=0.9)


def bayes_factors(counts):
    out = np.empty(len(counts) - 1)
    log_bayes_factors(np.array(counts, np.int32), sum(counts), evidence_table(len(counts)), out)
    return out


def forest(*nodes):
    return trees.Forest.of([np.array([(*node, 0.0) for node in nodes], trees.NODE)])


def test_bayes_factors_have_their_known_values():
    assert bayes_factors([8, 2]) == pytest.approx([0.5162794744], abs=1e-9)
    assert bayes_factors([8, 0, 0, 2])[0] == pytest.approx(4.5784045712, abs=1e-9)
    assert bayes_factors([5, 5]) == pytest.approx([-1.4020427181], abs=1e-9)


@pytest.mark.parametrize("mean", [3, 120, 50_000])
def test_bayes_factors_follow_the_beta_function_at_any_count(mean):
    counts = np.random.default_rng(0).poisson(mean, 10)
    fraction, left = np.arange(1, 10) / 10, np.cumsum(counts)[:-1]
    right = counts.sum() - left
    exact = betaln(fraction + left, 1 - fraction + right) - betaln(fraction, 1 - fraction)
    exact -= left * np.log(fraction) + right * np.log(1 - fraction)
    assert bayes_factors(counts.tolist()) == pytest.approx(exact, abs=1e-7)


def test_shrinkage_has_its_known_values():
    rates = [shrinkage(log2_volume, 0.1, 0.3) for log2_volume in (0.0, -2.0, -10.0)]
    assert rates == pytest.approx([0.1, 0.0719223093, 0.0487059697], abs=1e-10)


def test_cuts_are_drawn_from_their_posterior():
    counts = np.array([[6, 2, 1, 1], [2, 3, 3, 2]], np.int32)
    odds = np.exp([bayes_factors(each.tolist()) for each in counts])
    rng, box, table = np.random.default_rng(0), np.array([[0.0, 1.0]] * 2), evidence_table(4)
    draws = [draw_cut(counts, 10, box, table, 0.5, rng, np.empty((2, 3))) for _ in range(4000)]
    split = odds.mean() / (odds.mean() + 1)
    for (dim, step), share in np.ndenumerate(split * odds / odds.sum()):
        assert draws.count((dim, (step + 1) / 4)) / 4000 == pytest.approx(share, abs=0.025)


def test_a_tree_in_two_dimensions_has_its_known_values():
    tree = forest((0, 1, -1, 0, 1, 0.5, 0.6), (1, -1, -1, 0, 1, 0.25, 0.5))
    start = np.array([[0.25, 0.25, 0.75], [0.125, 0.625, 0.3]])
    points = start.copy()
    assert np.exp(trees.forward(points, *tree)) == pytest.approx([2.4, 0.8, 0.8])
    assert pytest.approx(np.array([[0.3, 0.25], [0.3, 0.75], [0.8, 0.3]])) == points.T
    trees.backward(points, *tree)
    assert points == pytest.approx(start)


def test_a_child_moves_a_point_before_its_parent():
    tree = forest((0, 1, -1, 0, 1, 0.5, 0.6), (0, -1, -1, 0, 0.5, 0.5, 0.8))
    for forward, points in (
        (trees.forward, np.array([[0.125, 0.375]])),
        (trees.forward_sorted, np.array([0.125, 0.375])),
    ):
        assert np.exp(forward(points, *tree)) == pytest.approx([1.92, 0.48])
        assert points.ravel() == pytest.approx([0.24, 0.54])


@pytest.mark.parametrize("dimensions", [1, 3])
def test_training_leaves_the_residuals_that_the_forest_gives(dimensions):
    rng = np.random.default_rng(0)
    start = np.sort(rng.beta(2, 5, (dimensions, 6000)), axis=1 if dimensions == 1 else 0)
    residuals, points = start.copy(), start.copy()
    fitted = boost(residuals, 15, GROWTH, rng)
    log_density = trees.forward(points, *fitted)
    assert points == pytest.approx(residuals, abs=1e-12)
    assert fitted.nodes["gain"].sum() == pytest.approx(log_density.sum())
    assert fitted.nodes["gain"].min() >= -1e-9


def test_the_cuts_are_those_of_a_plain_recursion_that_counts_every_node_afresh():
    points = np.sort(np.random.default_rng(0).beta(2, 5, (3, 3000)), axis=0)
    table, rng, expected, masses = evidence_table(20), np.random.default_rng(1), [], []

    def grow(held, box, depth):
        if held.shape[1] < 10 or depth > 10:
            return
        counts = np.array(
            [np.histogram(x, 20, limits)[0] for x, limits in zip(held, box, strict=True)], np.int32
        )
        dim, fraction = draw_cut(counts, held.shape[1], box, table, 0.9, rng, np.empty((3, 19)))
        if dim < 0:
            return
        cut = box[dim, 0] + fraction * np.ptp(box[dim])
        left, boxes = held[dim] <= cut, [box.copy(), box.copy()]
        boxes[0][dim, 1] = boxes[1][dim, 0] = cut
        rate = 0.1 * (1 - np.log2(np.ptp(box, axis=1).prod())) ** -0.3
        expected.append(dim), masses.append((1 - rate) * fraction + rate * left.mean())
        for side in (1, 0) if left.mean() > 0.5 else (0, 1):
            grow(held[:, left != side], boxes[side], depth + 1)

    grow(points, np.array([[0.0, 1.0]] * 3), 0)
    nodes = boost(points.copy(), 1, GROWTH, np.random.default_rng(1)).nodes
    assert len(expected) > 30
    assert nodes["dim"].tolist() == expected
    assert nodes["mass"] == pytest.approx(masses)
