import numpy as np
import pytest
import shapely
from scipy.stats import binom

from jetlens import JetlensError, Poincare, area_roc
from jetlens.evaluation.area import random_coverage
from jetlens.evaluation.grids import BoxGrid, DiskGrid
from jetlens.evaluation.working_point import WorkingPoint


def jets(n, dim, seed=0):
    """Points that often lie on an edge, and scores that tie."""
    rng = np.random.default_rng(seed)
    signal = rng.random(n) < 0.4
    points = (rng.normal(0, 0.4, (n, dim)) + 0.3 * signal[:, None]).round(2)
    scores = (points[:, 0] + rng.normal(0, 0.3, n)).round(1)
    scores[::17], points[::29] = np.nan, np.nan
    return points, scores, signal


@pytest.mark.parametrize(("dim", "bins", "min_count"), [(2, 10, 3), (2, 20, 0), (2, 1, 50), (3, 5, 2)])
def test_matches_histograms_at_every_threshold(dim, bins, min_count):
    points, scores, signal = jets(2000, dim)
    curve = area_roc(points, scores, signal, bins, (-1, 1) * dim, min_count)

    def area(chosen):
        return (np.histogramdd(points[chosen], bins, [(-1, 1)] * dim)[0] > min_count).sum()

    for cut in [-np.inf, *np.arange(-20, 25) / 10, 0.05]:
        assert curve.at(cut) == tuple(area(c & (scores >= cut)) / area(c) for c in (~signal, signal))
    assert (curve.n_background_cells, curve.n_signal_cells) == (area(~signal), area(signal))


def test_in_the_disk_it_matches_counting_in_the_drawn_cells():
    rng = np.random.default_rng(0)
    points, signal, scores = rng.uniform(-0.65, 0.65, (1500, 2)), rng.random(1500) < 0.5, rng.random(1500)
    curve = area_roc(points, scores, signal, bins=7, geometry=Poincare(15))
    grid, radius, turns = curve.grid, np.hypot(*points.T), np.arctan2(*points.T[::-1]) / (2 * np.pi) + 0.5
    members = np.array(
        [
            (inner <= radius) & (radius < outer) & (sector <= turns * n) & (turns * n < sector + 1)
            for inner, outer, n in zip(grid.radii, grid.radii[1:], np.diff(grid.first_cells), strict=False)
            for sector in range(n)
        ]
    )
    assert (members.sum(axis=0) == 1).all()
    for cut in np.linspace(0, 1, 11):
        covered = [
            [(members[:, c & (scores >= t)].sum(axis=1) > 3).sum() for c in (~signal, signal)]
            for t in (cut, 0)
        ]
        assert curve.at(cut) == tuple(np.divide(*covered))


def test_cells_of_the_disk_have_equal_hyperbolic_area():
    grid = DiskGrid(0.9, 8, scale=15)
    axis = np.linspace(-1, 1, 1200)
    points = np.column_stack([values.ravel() for values in np.meshgrid(axis, axis)])
    cells = grid.locate(points)
    element = (2 * (axis[1] - axis[0]) / 15 / (1 - (points[cells >= 0] ** 2).sum(axis=1))) ** 2
    np.testing.assert_allclose(np.bincount(cells[cells >= 0], element), grid.cell_size**2, rtol=0.01)


@pytest.mark.parametrize("grid", [BoxGrid((0, 1, -1, 2), 9), DiskGrid(0.9, 8)])
def test_polygons_hold_their_cells_and_the_outline_is_their_boundary(grid):
    cells = np.flatnonzero(np.random.default_rng(0).random(81) < 0.6)
    polygons = shapely.polygons(grid.polygons(cells))
    np.testing.assert_array_equal(grid.locate(shapely.get_coordinates(shapely.centroid(polygons))), cells)
    merged = shapely.union_all(shapely.buffer(polygons, 2e-3, join_style="mitre"))
    outline = shapely.multilinestrings(grid.outline(cells))
    assert shapely.hausdorff_distance(outline, merged.boundary) < 0.01


def test_the_baseline_is_what_random_scores_give_on_average():
    points, _, signal = jets(6000, 2)
    rng = np.random.default_rng(1)
    curves = [area_roc(points, rng.random(6000), signal, bins=24) for _ in range(30)]
    baseline = curves[0].baseline
    fpr, tpr = np.mean([curve.at(0.8) for curve in curves], axis=0)
    assert np.interp(fpr, baseline.fpr, baseline.tpr) == pytest.approx(tpr, abs=0.015)
    assert baseline.auc == pytest.approx(np.mean([curve.auc for curve in curves]), abs=0.01)
    assert abs(baseline.auc - 0.5) > 0.03


@pytest.mark.parametrize("min_count", [0, 3, 1000])
def test_random_coverage_is_the_binomial_tail(min_count):
    counts, passing = min_count + np.array([1, 1, 5, 300, 10**6]), np.array([0, 1e-6, 1e-3, 0.3, 0.999, 1])
    expected = binom.sf(min_count, counts, passing[:, None]).mean(axis=1)
    np.testing.assert_allclose(random_coverage(counts, min_count, passing), expected, atol=1e-9)


@pytest.mark.parametrize("geometry", [None, Poincare()])
def test_the_default_grid_holds_every_point(geometry):
    for points in (np.random.default_rng(0).uniform(-0.7, 0.2, (50, 2)), np.zeros((50, 2))):
        curve = area_roc(points, np.ones(50), np.ones(50), min_count=0, geometry=geometry)
        assert curve.signal_counts.sum() == 50
        assert curve.reason == "There are no background jets on the map."
    assert np.isnan(area_roc(np.empty((0, 2)), [], [], geometry=geometry).auc)


def test_too_few_jets_give_a_reason_and_no_number():
    curve = area_roc(*jets(40, 2))
    assert np.isnan([curve.auc, *curve.at(0)]).all()
    assert "No cell holds more than 3" in curve.reason


@pytest.mark.parametrize(
    "options",
    [{"bins": 0}, {"bins": 2.5}, {"min_count": -1}, {"extent": (1, 0, 0, 1)}, {"extent": (0, 1)},
     {"extent": (0, 1, 0, 1), "geometry": Poincare()}],
)  # fmt: skip
def test_bad_settings_are_refused(options):
    with pytest.raises(JetlensError):
        area_roc(*jets(40, 2), **options)


def test_a_constant_score_gives_the_baseline():
    rng = np.random.default_rng(0)
    signal = np.arange(4000) < 1000
    curve = area_roc(
        rng.normal(size=(4000, 2)) * np.where(signal, 0.3, 1)[:, None], np.ones(4000), signal, 16
    )
    assert curve.auc == pytest.approx(curve.baseline.auc)
    assert abs(curve.auc - 0.5) > 0.03


def test_tied_jets_cover_what_breaking_the_ties_at_random_does_on_average():
    rng = np.random.default_rng(1)
    points, signal = rng.normal(size=(3000, 2)), np.arange(3000) < 1000
    scores = rng.normal(signal * points[:, 0]).round()
    broken = [area_roc(points, scores + rng.random(3000), signal, 12) for _ in range(150)]
    curve = area_roc(points, scores, signal, 12)
    expected = np.mean([each.at(1.7) for each in broken], axis=0)
    np.testing.assert_allclose(curve.at(WorkingPoint(1, 0.3)), expected, atol=0.01)
    assert curve.auc == pytest.approx(np.mean([each.auc for each in broken]), abs=0.01)
