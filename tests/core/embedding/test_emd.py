import awkward as ak
import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jetlens as jl
from jetlens.embedding.emd import emd_pairs, emd_to, transport_plan
from jetlens.embedding.simplex import MAX_PARTICLES


def pot_emd(a, b):
    """Partial transport of the lighter total, which needs no dummy particle of ours."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    moved, gap = min(a[:, 0].sum(), b[:, 0].sum()), abs(a[:, 0].sum() - b[:, 0].sum())
    if moved == 0:
        return gap
    cost = np.linalg.norm(a[:, None, 1:] - b[None, :, 1:], axis=2)
    if gap < 1e-13 * moved:
        return ot.emd2(a[:, 0] / moved, b[:, 0] / moved, cost) * moved
    return ot.partial.partial_wasserstein2(a[:, 0].copy(), b[:, 0].copy(), cost, m=moved * (1 - 1e-14)) + gap


def random_clouds(n, k, seed=0):
    rng = np.random.default_rng(seed)
    return np.dstack([rng.dirichlet(np.full(k, 0.5), n), rng.normal(0, 0.3, (n, k, 2))])


@pytest.mark.parametrize("k", [1, 2, 16, 50, MAX_PARTICLES, MAX_PARTICLES + 1])
def test_equals_pot(k):
    clouds = random_clouds(12, k)
    expected = [[pot_emd(a, b) for b in clouds] for a in clouds]
    np.testing.assert_allclose(jl.emd_matrix(clouds), expected, rtol=0, atol=1e-12)


on_a_lattice = st.lists(
    st.tuples(st.integers(0, 3), st.integers(-1, 1), st.integers(-1, 1)), min_size=1, max_size=16
)


@given(on_a_lattice, on_a_lattice)
def test_degenerate_integer_clouds_of_unequal_totals(a, b):
    assert jl.emd(a, b) == pytest.approx(pot_emd(a, b), abs=1e-9)


def test_equal_weights_on_coincident_points_are_an_assignment():
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(1)
    clouds = np.dstack([np.full((400, 16), 1 / 16), rng.integers(0, 3, (400, 16, 2)) / 10])
    for a, b, found in zip(
        clouds, clouds[::-1], emd_pairs(clouds, range(400), range(399, -1, -1)), strict=True
    ):
        cost = np.linalg.norm(a[:, None, 1:] - b[None, :, 1:], axis=2)
        assert found == pytest.approx(cost[linear_sum_assignment(cost)].mean(), abs=1e-12)


def test_awkward_inputs():
    a, b = random_clouds(2, 16)
    assert jl.emd(a, a) == pytest.approx(0, abs=1e-14)
    assert jl.emd(a, a + np.array([0, 0.3, 0.4])) == pytest.approx(0.5, abs=1e-12)
    assert jl.emd(a * [0, 1, 1], b) == pytest.approx(1)
    assert jl.emd(np.empty((0, 3)), np.zeros((2, 3))) == 0
    assert jl.emd(a.astype(np.float32), b) == pytest.approx(pot_emd(a.astype(np.float32), b), abs=1e-9)
    assert jl.emd(a * [1e3, 1, 1], b * [1e3, 1, 1]) == pytest.approx(1e3 * pot_emd(a, b), abs=1e-9)
    many, two = random_clouds(1, 400)[0], random_clouds(1, 2)[0]
    assert jl.emd(many, two) == pytest.approx(pot_emd(many, two), abs=1e-9)
    a[:8, 0] *= 1e-30
    assert jl.emd(a, b) == pytest.approx(pot_emd(a, b), abs=1e-9)


def test_threads_give_the_same_and_change_nothing():
    clouds = random_clouds(140, 16)
    before = clouds.copy()
    matrix = jl.emd_matrix(clouds, threads=3)
    np.testing.assert_array_equal(matrix, jl.emd_matrix(clouds))
    np.testing.assert_allclose(emd_to(clouds[5], clouds), matrix[5], atol=1e-13)
    np.testing.assert_array_equal(clouds, before)
    assert jl.emd_matrix(clouds[:0]).shape == (0, 0)


def test_the_plan_moves_the_lighter_cloud_at_the_cost_of_the_emd():
    a, b = random_clouds(2, 9)
    b[:, 0] *= 2
    plan = transport_plan(a, b)
    np.testing.assert_allclose(plan.sum(axis=1), a[:, 0])
    work = (plan * np.linalg.norm(a[:, None, 1:] - b[None, :, 1:], axis=2)).sum()
    assert work + 1 == pytest.approx(jl.emd(a, b))


@pytest.mark.parametrize(
    ("cloud", "cause"), [([[1, np.nan, 0]], "not finite"), ([[-1, 0, 0]], "negative"), ([[1, 0]], "shape")]
)
def test_bad_clouds_are_refused(cloud, cause):
    with pytest.raises(jl.JetlensError, match=cause):
        jl.emd(cloud, [[1, 0, 0]])


def test_a_gap_pads_only_where_it_is_the_weight():
    point = [[1, 0.3, 0.4]]
    for padded in (
        ak.Array([[1, 0, 0], None]),
        [[1, 0, 0], [None] * 3],
        np.ma.masked_equal([[1, 0, 0], [9, 9, 9]], 9),
    ):
        assert jl.emd(padded, point) == pytest.approx(0.5)
    for broken in (np.ma.masked_equal([[1, 9, 0]], 9), [[1, 0, 0], [np.nan, 0, 0]], [[1.0, None, 0]]):
        with pytest.raises(jl.JetlensError, match="missing"):
            jl.emd(broken, point)
