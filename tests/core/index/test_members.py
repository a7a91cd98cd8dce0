import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import brute_force
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from jetlens import JetlensError
from jetlens.index.cache import Cache
from jetlens.index.map_index import map_index
from jetlens.index.members import counts, mask, mean, nearest, page, rows
from jetlens.measures.area.coverage import area_roc
from jetlens.measures.curves import roc
from jetlens.measures.histograms import histogram
from jetlens.view.polygon import Polygon
from jetlens.view.selection import MAX_BRUSHES, Brush, Selection, Shape

LATTICE = [axis.ravel() for axis in np.meshgrid(np.arange(-12, 13) / 8, np.arange(-12, 13) / 8)]


@given(st.lists(st.tuples(st.integers(-10, 10), st.integers(-10, 10)), min_size=3, max_size=12))
def test_polygons_agree_with_shapely_on_edges_and_when_they_cross_themselves(corners):
    vertices = np.array(corners) / 8
    expected = shapely.contains_xy(shapely.Polygon([*vertices, vertices[0]]), *LATTICE)
    np.testing.assert_array_equal(Polygon(vertices).contains(*LATTICE), expected)


def test_points_a_rounding_error_from_an_edge_fall_on_the_right_side():
    corners = [(0.0, 0.0), (0.1, 0.9), (-0.7, -0.7)]
    x, y = np.arange(-70, 11) / 100, np.arange(-70, 91, 2) / 100
    exact = [tuple(map(Fraction, corner)) for corner in corners]
    sides = list(zip(exact, exact[1:] + exact[:1], strict=True))
    expected = [
        all((ax - px) * (by - py) > (ay - py) * (bx - px) for (ax, ay), (bx, by) in sides)
        for px, py in zip(map(Fraction, x), map(Fraction, y), strict=True)
    ]
    assert Polygon(corners).contains(x, y).tolist() == expected
    assert 10 < sum(expected) < 70


def test_atlas_select_is_shapelys_mask(awkward, table):
    vertices = np.random.default_rng(0).normal(0, 0.2, (60, 2))
    for name, columns in brute_force.MAPS.items():
        expected = shapely.contains_xy(shapely.Polygon(vertices), *table[list(columns)].to_numpy().T)
        np.testing.assert_array_equal(awkward.select(vertices, name), expected)


def test_mask_counts_and_composition(index, table, selection):
    expected, scope = brute_force.mask(table, selection), brute_force.mask(table, selection.scope)
    np.testing.assert_array_equal(mask(index, selection), expected)
    found = counts(index, selection)
    assert (found.selected, found.total) == (expected.sum(), scope.sum())
    assert set(found.samples.index) == set(table["sample"][scope])
    for name, row in found.samples.iterrows():
        of_sample = table[scope & (table["sample"] == name)]
        assert row.jets == expected[of_sample.index].sum()
        assert row.efficiency == pytest.approx(brute_force.efficiency(of_sample, expected[of_sample.index]))
    assert found.samples["share"].sum() == pytest.approx(1)
    assert mean(index, "tau21", selection) == pytest.approx(table["tau21"][expected].astype(float).mean())


def test_a_selection_survives_json(selection):
    stored = json.loads(json.dumps(selection.to_dict()))
    assert Selection.from_dict(stored) == selection


@pytest.mark.parametrize(
    "vertices",
    [
        [],
        [(0, 0)],
        [(0, 0), (1, 1)],
        [(0, 0)] * 3,
        [(0, 0), (1e-200, 0), (0, 1e-200)],
        [(5, 5), (6, 5), (6, 6)],
    ],
)
def test_tiny_and_off_map_shapes_select_nothing(index, vertices):
    selection = Selection(shapes=(Shape(index.embedding, vertices),))
    found = counts(index, selection)
    assert found.selected == 0
    assert found.samples["share"].isna().all()
    assert nearest(index, (0, 0), selection) is None
    assert page(index, selection).empty
    for result in (roc(index, "mlp", selection), area_roc(index, "mlp", selection)):
        assert result.reason == "No jets are selected."
        assert np.isnan(result.auc)


def test_a_huge_shape_selects_every_jet_on_the_map(plane, table):
    shape = Shape("euclidean", [(-1e30, -1e30), (1e30, -1e30), (0, 1e30)])
    assert plane.n_unplaced == table["euclidean_y"].isna().sum() > 0
    assert counts(plane, Selection(shapes=(shape,))).selected == len(table) - plane.n_unplaced


@pytest.mark.parametrize(
    "stored",
    [
        None,
        [1],
        {"lasso": []},
        {"shapes": "abc"},
        {"shapes": [3]},
        {"shapes": [{"embedding": "euclidean", "vertices": [[0, 0], [1]]}]},
        {"shapes": [{"embedding": "euclidean", "vertices": [[0, None]] * 3}]},
        {"shapes": [{"embedding": "umap", "vertices": [[0, 0]] * 3}]},
        {"brushes": [{"column": "mass", "low": float("nan")}]},
        {"brushes": [{"column": "mass", "low": 10**400}]},
        {"brushes": [{"column": "sample", "low": 1}]},
        {"brushes": [{"column": "gone", "low": 1}]},
        {"brushes": [{"column": "mass"}] * 1000},
        {"samples_off": "QCD"},
        {"samples_off": ["gone"]},
        {"invert": "no"},
        {"filters": [{"column": "mass", "comparison": "=>", "value": 1}]},
        {"filters": [{"column": "sample", "comparison": ">", "value": 1}]},
        {"filters": [{"column": "gone", "comparison": ">", "value": 1}]},
    ],
)
def test_a_broken_or_stale_selection_is_refused(awkward, stored):
    with pytest.raises(JetlensError):
        mask(map_index(awkward.store), Selection.from_dict(stored))


def test_the_longest_selection_resolves(plane, table):
    brushes = tuple(Brush("mass", low) for low in range(MAX_BRUSHES))
    assert counts(plane, Selection(brushes=brushes)).selected == (table["mass"] >= brushes[-1].low).sum()


@pytest.mark.parametrize("reach", [0.4, 30])
def test_a_box_on_the_recentred_disk_selects_what_it_surrounds(awkward, table, reach):
    index, centre = map_index(awkward.store, "poincare"), (0.4, -0.2)
    box = [(-0.3, -0.3), (reach, -0.3), (reach, reach), (-0.3, reach)]
    shown = index.geometry.recentre(table[["poincare_x", "poincare_y"]], centre)
    expected = ((shown > -0.3) & (shown < reach)).all(axis=1)
    found = mask(index, Selection(shapes=(Shape.drawn("poincare", box, centre=centre),)))
    assert (found != expected).sum() <= 3 < 1000 < expected.sum()


def test_pages_follow_the_atlas_order(plane, table, selection):
    chosen = np.flatnonzero(brute_force.mask(table, selection))
    np.testing.assert_array_equal(rows(plane, selection), chosen)
    for start in (0, 50, len(chosen) - 3):
        shown = page(plane, selection, start, 10, ["mass"])
        assert shown["mass"].to_dict() == table["mass"][chosen[start : start + 10]].to_dict()


def test_nearest_is_nearest_by_the_maps_distance(index, table, selection):
    points = table[list(brute_force.MAPS[index.embedding])][brute_force.mask(table, selection)].dropna()
    for tap in np.random.default_rng(0).uniform(-0.6, 0.6, (5, 2)):
        assert nearest(index, tap, selection) == points.index[index.geometry.distance(points, tap).argmin()]


def test_threads_get_their_own_answers(plane, table):
    selections = [Selection(shapes=(brute_force.blob("euclidean", i % 5 / 30, 0, 0.1),)) for i in range(20)]
    with ThreadPoolExecutor(10) as pool:
        found = list(pool.map(lambda s: histogram(plane, "pt", s).region.total, selections))
    assert found == pytest.approx([table["weight"][brute_force.mask(table, s)].sum() for s in selections])


def test_the_cache_drops_what_was_used_longest_ago():
    cache, made = Cache(2.5e6), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key) or np.zeros(1_000_000, np.uint8))
    assert made == list("abcb")
    assert cache.nbytes <= cache.budget
