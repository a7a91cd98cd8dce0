"""What the map's colours, names, mean jets and guide say must be true of the jets."""

from itertools import combinations

import brute_force
import datashader.transfer_functions as tf
import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from synthetic import from_table, synthetic_jets, synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.measures.maps import landmarks
from jetlens.measures.maps.images import density
from jetlens.plot import labels, maps, palette
from jetlens.plot.chart import Labels
from jetlens.plot.shading import shade

FRAME = q.Viewport(-0.4, 0.5, -0.3, 0.3, 450, 300)


def pixel(image, x, y):
    return image.view(np.uint8).reshape(300, 450, 4)[round((y + 0.3) * 500), round((x + 0.4) * 500)]


def test_a_crowd_has_one_samples_colour_and_a_lone_jet_stays_visible(tmp_path):
    table = synthetic_table(60_000)
    table.loc[2, ["euclidean_x", "euclidean_y"]] = np.float32([-0.361, 0.281])
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    image, colours = (
        shade(q.map_index(atlas.store), FRAME, q.Selection(), "sample", palette.LIGHT)[0].values,
        {},
    )
    for name, point in {"QCD": (-0.1, -0.02), "2p170": (0.1, 0.07), "3p170": (0.12, -0.08)}.items():
        colours[name] = pixel(image, *point)
    for name in ("2p170", "3p170"):
        assert colours[name][:3] == pytest.approx(palette.rgb(palette.of_samples(atlas.store)[name]), abs=3)
    qcd, grey = colours["QCD"][:3], palette.rgb(palette.GREY)
    assert qcd == pytest.approx(255 - 0.55 * (255 - grey), abs=3)  # a background is quiet
    assert pixel(image, -0.361, 0.281).tolist() == [
        *palette.rgb(palette.of_samples(atlas.store)["3p170"]),
        190,
    ]


def test_names_cover_neither_one_another_nor_a_dot():
    points = np.random.default_rng(0).normal(0, 0.02, (12, 2))
    names = [labels.Name(tuple(point), f"sample {n}", "#123456") for n, point in enumerate(points)]
    outside = labels.Name((0.7, 0), "out of view", "#123456")
    (written,) = (
        mark for mark in labels.placed([*names, outside], FRAME, palette.LIGHT) if type(mark) is Labels
    )
    assert written.texts == [name.text for name in names]
    halves = [np.array([3.4 * len(text), 8]) for text in written.texts]
    boxes = list(zip(500 * written.points, halves, strict=True))
    assert all((abs(a - b) >= reach + other).any() for (a, reach), (b, other) in combinations(boxes, 2))
    assert all((abs(at - dot) >= reach).any() for at, reach in boxes for dot in 500 * points)


def test_the_guide_follows_the_columns(tmp_path):
    table = synthetic_table(40_000)
    table["euclidean_x"], table["euclidean_y"] = np.random.default_rng(0).random((2, 40_000))
    table["mass"] = table["pt"] * table["euclidean_x"] / 2
    table["tau21"] = np.hypot(table["euclidean_x"] - 0.3, table["euclidean_y"] - 0.7)
    found = landmarks.guide(q.map_index(brute_force.atlas_of(table, tmp_path / "a").store), q.Selection())
    assert list(found.lines) == pytest.approx([0.1, 0.2, 0.3, 0.4])
    for level, (path,) in found.lines.items():
        assert path[:, 0] == pytest.approx(2 * level, abs=0.012)
    assert found.lowest["tau21"] == pytest.approx((0.3, 0.7), abs=0.015)


def test_each_mean_jet_is_of_the_jets_under_it(tmp_path):
    table = synthetic_table(400)
    table["euclidean_x"], table["euclidean_y"] = np.repeat([0.5, 2.5], 200), np.tile([0.5, 1.5], 200)
    jets = synthetic_jets(400, prongs=np.repeat([1, 2], 200))
    atlas = from_table(table, tmp_path / "a", {"map": ("euclidean_x", "euclidean_y")}, jets=jets)
    found = landmarks.mean_jets(q.map_index(atlas.store), q.Viewport(0, 3, 0, 1, 3, 1), q.Selection())
    assert (found.cells.tolist(), found.counts.tolist()) == ([0, 2], [100, 100])
    clouds = jl.Embedder.load("euclidean").preprocess(atlas.jets())[::2]
    reach = landmarks.reach_of(clouds.reshape(-1, 3), 0.95)
    for image, own in zip(found.images, np.split(clouds, 2), strict=True):
        weight, x, y = own.reshape(-1, 3).T
        expected = np.histogram2d(y, x, 25, [(-reach, reach)] * 2, weights=weight / 100)[0]
        np.testing.assert_allclose(image, expected, atol=1e-6)
    chart = maps.map_chart(q.resolve_view(atlas.store, layers=["images", "guide"]))
    assert np.count_nonzero(chart.marks[5].values) == 4 * 46**2


def test_each_small_map_shows_its_own_sample(tmp_path):
    atlas = brute_force.atlas_of(table := synthetic_table(4000), tmp_path / "a")
    charts = maps.sample_charts(q.resolve_view(atlas.store, without="3p170"), side=50)
    assert list(charts) == ["QCD", "2p170", "4p400"]
    image, jets = charts["4p400"].marks[0], table[table["sample"] == "4p400"]
    expected = np.histogram2d(
        jets["euclidean_y"], jets["euclidean_x"], 50, [image.extent[2:], image.extent[:2]]
    )
    np.testing.assert_array_equal(image.values >> 24 > 100, expected[0] > 0)
    assert len(atlas.plot.samples()) == 4


@pytest.mark.parametrize("colour_by", ["sample", "density", "mass"])
def test_datashader_shades_every_colouring(tmp_path, monkeypatch, colour_by):
    """With a Datashader that paints everything red, no other colour is left on the map."""
    atlas, real = brute_force.atlas_of(synthetic_table(20_000), tmp_path / "a"), tf.shade

    def red(*arguments, **options):
        image = real(*arguments, **options)
        image.data = image.data & np.uint32(0xFF000000) | np.uint32(0xFF)
        return image

    monkeypatch.setattr(tf, "shade", red)
    (pixels,) = atlas.plot.map(colour_by=colour_by)[()].traverse(lambda each: each, [hv.RGB])
    seen = pixels.data[pixels.data[..., 3] > 0]
    assert len(seen) > 10_000 and seen[:, 0].min() > 200 and not seen[:, 1:3].any()


def test_the_colour_bar_is_true_of_the_pixels(tmp_path):
    index = q.map_index(brute_force.atlas_of(synthetic_table(20_000), tmp_path / "a").store)
    image, _ = shade(index, FRAME, q.Selection(), "density", palette.LIGHT)
    counts = density(index, FRAME)
    options = {"cmap": list(palette.LIGHT.density), "how": "log", "span": (1, int(counts.max()))}
    expected = tf.shade(xr.DataArray(counts.astype(float), dims=("y", "x")), **options).data
    np.testing.assert_array_equal(image.values[counts > 0], expected[counts > 0])
