import brute_force
import numpy as np
import pytest
import shapely

from jetlens import queries as q
from jetlens.measures.maps.images import sample_densities

VIEWS = [
    ("euclidean", q.Viewport(-0.5, 0.5, -0.4, 0.4, 50, 40)),
    ("euclidean", q.Viewport(0.0, 0.07, -0.05, 0.01, 7, 9)),
    ("poincare", q.Viewport(-1, 1, -1, 1, 30, 30, centre=(0.3, -0.4))),
    ("poincare", q.Viewport(-0.5, -0.2, 0.1, 0.4, 30, 30, centre=(0.3, -0.4))),
]


@pytest.mark.parametrize(("embedding", "view"), VIEWS)
def test_images_match_numpy(awkward, table, selection, embedding, view):
    index, columns = q.map_index(awkward, embedding), list(brute_force.MAPS[embedding])
    jets = table[brute_force.mask(table, selection)].dropna(subset=columns)
    points = jets[columns].to_numpy(float)
    x, y = (index.geometry.recentre(points, view.centre) if view.centre else points).T

    def image(weights=None):
        window = [(view.y0, view.y1), (view.x0, view.x1)]
        return np.histogram2d(y, x, (view.height, view.width), window, weights=weights)[0]

    np.testing.assert_array_equal(q.density(index, view, selection), image())
    stack = np.array([image(1.0 * (jets["sample"] == name)) for name in awkward.samples])
    found = dict(sample_densities(index, view, selection))
    np.testing.assert_array_equal([found.get(code, 0 * stack[0]) for code in range(len(stack))], stack)

    counts, mean = q.column_mean(index, view, "tau21", selection)
    with np.errstate(invalid="ignore"):
        expected = image(jets["tau21"].fillna(0).astype(float)) / image(1.0 * jets["tau21"].notna())
    np.testing.assert_allclose(mean, expected, rtol=1e-5, atol=1e-9)
    np.testing.assert_array_equal(counts, image())


@pytest.mark.parametrize(("embedding", "centre"), [("euclidean", None), ("poincare", (0.2, 0.1))])
def test_contours_enclose_their_share_of_each_sample(awkward, table, embedding, centre):
    index = q.map_index(awkward, embedding)
    found = q.contours(index, q.Selection(samples_off=("data",)), centre)
    assert {contours.sample for contours in found} == set(awkward.samples) - {"data"}
    for contours in found:
        points = table[table["sample"] == contours.sample][list(brute_force.MAPS[embedding])].dropna()
        points = index.geometry.recentre(points, centre) if centre else points.to_numpy()
        for level, lines in contours.lines.items():
            inside = sum(shapely.contains_xy(shapely.Polygon(line), *points.T) for line in lines) % 2
            assert inside.mean() == pytest.approx(level, abs=0.02)
        assert any(
            shapely.contains_xy(shapely.Polygon(line), *contours.label) for line in contours.lines[0.5]
        )


@pytest.mark.parametrize(("embedding", "view"), VIEWS[::2])
def test_the_image_of_the_coverage_agrees_with_its_polygons(awkward, embedding, view):
    coverage = q.coverage(q.map_index(awkward, embedding), "autoencoder", cells=q.Cells(20))
    area = shapely.union_all(shapely.polygons(coverage.polygons("signal")))
    expected = shapely.contains_xy(area, *view.pixel_centres().T)
    assert (coverage.image("signal", view).ravel() != expected).sum() <= 1 < 20 < expected.sum()
