import numpy as np
import pytest

import jetlens as jl
from jetlens.evaluation.outliers import far_outliers


@pytest.mark.parametrize(
    "far",
    [
        [[1e6, 1e6]],
        [[0.5, -3]],
        [[-999, -999], [40, 0], [1e30, 0]],
        np.full((80, 2), 9.0),
        np.full((250, 2), -999.0),
        np.column_stack([100 * 2.0 ** np.arange(20), np.zeros(20)]),
    ],
)
def test_far_jets_are_named_and_change_nothing(far):
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.random((1000, 2)), far])
    scores, signal = rng.normal(size=len(points)), rng.random(len(points)) < 0.5
    with pytest.warns(jl.JetlensWarning, match=f"leave out {len(far)} of .* row 1000 at"):
        curve = jl.area_roc(points, scores, signal, bins=6)
    clean = jl.area_roc(points[:1000], scores[:1000], signal[:1000], bins=6)
    assert (curve.grid, curve.auc) == (clean.grid, clean.auc)
    assert jl.area_roc(points, scores, signal, bins=6, extent=clean.grid.extent).auc == clean.auc


def test_a_jet_at_the_rim_does_not_stretch_the_disk():
    points = np.append(np.random.default_rng(0).uniform(-0.5, 0.5, (500, 2)), [[1 - 1e-8, 0]], axis=0)
    with pytest.warns(jl.JetlensWarning, match="row 500"):
        grid = jl.area_roc(points, points[:, 0], points[:, 1] > 0, geometry=jl.Poincare()).grid
    assert grid.radius == np.hypot(*points[:500].T).max()


def test_long_tails_islands_and_gaps_are_no_outliers():
    rng = np.random.default_rng(0)
    islands = rng.normal(size=(2000, 2)) + 30 * (rng.random((2000, 1)) < 0.3)
    placeholder = np.append(np.zeros((950, 2)), rng.normal(size=(50, 2)), axis=0)
    for points in (rng.exponential(size=(5000, 2)), islands, placeholder, np.full((30, 2), np.nan)):
        assert not far_outliers(points, jl.Euclidean()).any()


@pytest.mark.parametrize("name", ["jets", "dijets", "toy"])
def test_the_shipped_maps_have_none(name):
    atlas = jl.Atlas.open(name)
    for each in atlas.maps:
        assert not far_outliers(atlas.points(each), atlas.embeddings[each].geometry).any()
