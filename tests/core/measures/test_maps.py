import brute_force
import numpy as np
import pandas as pd
import pytest
import shapely

from jetlens import queries as q
from jetlens.measures.maps.contours import contours as contours_of
from jetlens.measures.maps.images import column_mean, density, sample_densities, sample_layers

VIEWS = [
    ("euclidean", q.Viewport(-0.5, 0.5, -0.4, 0.4, 50, 40)),
    ("euclidean", q.Viewport(0.0, 0.07, -0.05, 0.01, 7, 9)),
    ("poincare", q.Viewport(-1, 1, -1, 1, 30, 30, centre=(0.3, -0.4))),
    ("poincare", q.Viewport(-0.5, -0.2, 0.1, 0.4, 30, 30, centre=(0.3, -0.4))),
]


@pytest.mark.parametrize(("embedding", "view"), VIEWS)
def test_images_match_numpy(awkward, table, selection, embedding, view):
    index, columns = q.map_index(awkward.store, embedding), list(brute_force.MAPS[embedding])
    jets = table[brute_force.mask(table, selection)].dropna(subset=columns)
    points = jets[columns].to_numpy(float)
    x, y = (index.geometry.recentre(points, view.centre) if view.centre else points).T

    def image(weights=None):
        window = [(view.y0, view.y1), (view.x0, view.x1)]
        return np.histogram2d(y, x, (view.height, view.width), window, weights=weights)[0]

    np.testing.assert_array_equal(density(index, view, selection), image())
    stack = np.array([image(1.0 * (jets["sample"] == name)) for name in awkward.samples])
    found = dict(sample_densities(index, view, selection))
    np.testing.assert_array_equal([found.get(code, 0 * stack[0]) for code in range(len(stack))], stack)

    counts, mean = column_mean(index, view, "tau21", selection)
    with np.errstate(invalid="ignore"):
        expected = image(jets["tau21"].fillna(0).astype(float)) / image(1.0 * jets["tau21"].notna())
    np.testing.assert_allclose(mean, expected, rtol=1e-5, atol=1e-9)
    np.testing.assert_array_equal(counts, image())


@pytest.mark.parametrize(("embedding", "centre"), [("euclidean", None), ("poincare", (0.2, 0.1))])
def test_contours_enclose_their_share_of_each_sample(awkward, table, embedding, centre):
    index = q.map_index(awkward.store, embedding)
    found = contours_of(index, q.Selection(samples_off=("data",)), centre)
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
    coverage = q.coverage(q.map_index(awkward.store, embedding), "autoencoder", cells=q.Cells(20))
    area = shapely.union_all(shapely.polygons(coverage.polygons("signal")))
    expected = shapely.contains_xy(area, *view.pixel_centres().T)
    assert (coverage.image("signal", view).ravel() != expected).sum() <= 1 < 20 < expected.sum()


@pytest.mark.slow  # Datashader compiles each reduction
def test_the_counts_are_those_of_datashaders_own_aggregation(awkward, table):
    import datashader as ds

    index, view = q.map_index(awkward.store, "euclidean"), q.Viewport(-0.3, 0.4, -0.25, 0.2, 120, 80)
    x, y = brute_force.MAPS["euclidean"]
    jets = table[[x, y, "tau21"]].astype(float)
    jets["sample"] = pd.Categorical(table["sample"], awkward.samples)
    canvas = ds.Canvas(view.width, view.height, (view.x0, view.x1), (view.y0, view.y1))
    by_sample = canvas.points(jets, x, y, ds.by("sample")).data
    assert by_sample.sum() > 1000

    np.testing.assert_array_equal(density(index, view), by_sample.sum(axis=2))
    on_top, codes, blocks = sample_layers(index, view, q.Selection(), 4, np.zeros(len(awkward.samples), bool))
    np.testing.assert_array_equal(
        16 * blocks, by_sample.reshape(20, 4, 30, 4, -1).sum(axis=(1, 3))[..., codes]
    )
    np.testing.assert_array_equal(on_top >= 0, by_sample.any(axis=2))
    assert np.take_along_axis(by_sample, on_top[..., None], 2)[on_top >= 0].all()
    mean = canvas.points(jets, x, y, ds.mean("tau21")).data
    np.testing.assert_allclose(column_mean(index, view, "tau21")[1], mean, rtol=1e-5)
