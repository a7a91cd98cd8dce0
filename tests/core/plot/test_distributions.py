"""Split histograms, histograms of two columns, the SIC curve and the Lund plane, against brute force."""

import brute_force
import fastjet
import holoviews as hv
import numpy as np
import pytest
import shapely
from sklearn.metrics import roc_curve
from synthetic import synthetic_atlas, synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.measures.lund import ANGLE_EDGES, KT_EDGES
from jetlens.plot import curves, histograms, maps, palette, planes
from jetlens.plot.chart import Curve

LEFT = [(-0.3, -0.2), (0.05, -0.2), (0.05, 0.2), (-0.3, 0.2)]
TRIANGLE = [(40, 0.1), (260, 0.2), (120, 0.9)]
EDGES = np.linspace(40, 240, 11)


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return synthetic_atlas(
        tmp_path_factory.mktemp("spread") / "a.atlas", 3000, weighted=True, constituents=True
    )


def charted(atlas, **options):
    """The histogram of the mass left of the map's middle, with mlp cut at a score of 0.3."""
    view = atlas.view(polygon=LEFT, detector="mlp", threshold=0.3)
    options = q.HistogramOptions(axes={"mass": q.Axis(10, 40, 240)}, ratio=True, **options)
    return histograms.histogram_chart(q.ResolvedView(atlas.store, view.with_section(options)), "mass")


def parts_of(atlas, split):
    jets = atlas.to_pandas().assign(inside=atlas.select(LEFT))
    passes = jets.score_mlp >= np.float32(0.3)
    masks = {
        "region": {"the rest": ~jets.inside, "Polygon": jets.inside},
        "class": {"background": jets["sample"] == "QCD", "signal": jets["sample"] != "QCD"},
        "sample": {name: jets["sample"] == name for name in ("QCD", "2p170", "3p170", "4p400")},
        "cut": {"failing": ~passes, "passing mlp": passes},
    }[split]
    parts = {name: jets[mask & (jets.inside | (split == "region"))] for name, mask in masks.items()}
    return {
        name: [np.histogram(part.mass.clip(40, 239), EDGES, weights=part.weight**n)[0] for n in (1, 2)]
        for name, part in parts.items()
        if len(part)
    }


def heights(chart):
    return [mark.points[::2, 1] for mark in chart.marks if type(mark) is Curve]


@pytest.mark.parametrize("split", ["region", "class", "sample", "cut"])
def test_overlaid_parts_and_their_ratios(atlas, split):
    chart, expected = charted(atlas, split=split, unit_area=False), parts_of(atlas, split)
    assert [mark.label for mark in chart.key] == list(expected)
    first, *others = counts = [weights for weights, _ in expected.values()]
    np.testing.assert_allclose(heights(chart), counts, rtol=1e-6)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [np.where(first > 0, each / each.sum() / (first / first.sum()), np.nan) for each in others]
    np.testing.assert_allclose(heights(chart.below), ratios, rtol=1e-6)
    assert f"over that of {next(iter(expected))}" in chart.note


@pytest.mark.parametrize("split", ["region", "class", "sample", "cut"])
def test_a_stack_has_an_area_of_one_and_the_panel_gives_shares(atlas, split):
    chart = charted(atlas, split=split, stacked=True)
    counts = np.array([weights for weights, _ in parts_of(atlas, split).values()])
    layers = [(band.high - band.low)[::2] for band in chart.key]
    np.testing.assert_allclose(layers, counts / counts.sum() / 20, atol=1e-9)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(heights(chart.below), counts[1:] / counts.sum(axis=0), rtol=1e-6)


def test_a_share_of_unweighted_jets_has_the_binomial_error(tmp_path):
    atlas = brute_force.atlas_of(synthetic_table(2000), tmp_path / "a")
    bars = charted(atlas, split="class", stacked=True).below.marks[1].points[:, 1].reshape(-1, 3)
    (background, _), (signal, _) = parts_of(atlas, "class").values()
    n = np.where(signal + background > 0, signal + background, np.nan)
    np.testing.assert_allclose((bars[:, 1] - bars[:, 0]) / 2, np.sqrt(signal * background / n**3))


def test_samples_past_twelve_are_drawn_together(tmp_path):
    table = synthetic_table(600).assign(sample=[f"s{row % 15}" for row in range(600)], is_signal=False)
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    chart = charted(atlas, split="sample", unit_area=False)
    assert len(chart.key) == 13 and chart.key[-1].label == "the other samples"
    assert np.sum(heights(chart)) == atlas.select(LEFT).sum()


def test_bins_are_typed_or_fitted_and_an_edge_is_where_a_cut_is(atlas, tmp_path):
    def edges(plot):
        return plot.traverse(lambda each: each, [hv.Histogram])[0].edges

    np.testing.assert_array_equal(edges(atlas.plot.histogram("mass", n_bins=10, limits=(40, 240))), EDGES)
    fitted = edges(atlas.plot.histogram("mass", limits="selection", where="100 < mass < 130"))
    assert 99 <= fitted[0] <= 100.5 and 129.5 <= fitted[-1] <= 131
    tenths = brute_force.atlas_of(
        synthetic_table(10).assign(v=np.float32(np.arange(10) / 10)), tmp_path / "a"
    )
    plot = tenths.plot.histogram("v", n_bins=10, limits=(0, 1), unit_area=False)
    assert plot.traverse(lambda each: each, [hv.Histogram])[0].dimension_values(1).tolist() == [1] * 10
    for mistake in ({"limits": (2, 1)}, {"limits": "all"}, {"n_bins": 201}, {"split": "colour"}):
        with pytest.raises(jl.JetlensError):
            atlas.plot.histogram("mass", **mistake)


def test_a_histogram_of_two_columns_is_numpys(atlas):
    options = {"n_bins": (10, 4), "x_limits": (40, 240), "y_limits": (0, 1), "which": "signal"}
    (image,) = atlas.plot.histogram2d("mass", "tau21", **options).traverse(lambda each: each, [hv.Image])
    jets = atlas.to_pandas(rows=atlas.labels == 1)
    expected = np.histogram2d(jets.tau21, jets.mass, (np.linspace(0, 1, 5), EDGES), weights=jets.weight)[0]
    np.testing.assert_allclose(np.nan_to_num(image.data[::-1]), expected, rtol=1e-6)


def test_a_polygon_in_a_plane_selects_with_others_and_is_saved(awkward, table):
    view = awkward.view(polygon=TRIANGLE, plane=("mass", "tau21"), jet="both")
    inside = shapely.contains_xy(shapely.Polygon(TRIANGLE), table.mass, table.tau21)
    assert awkward.selection(view.to_link()).index.tolist() == np.flatnonzero(inside).tolist() != []
    hole = brute_force.blob("euclidean", 0, 0, 0.05, subtract=True)
    view = view.but(regions=[view.region.but(shapes=[*view.region.shapes, hole])])
    left = inside & brute_force.mask(table, q.Selection((hole,)))
    assert awkward.selection(view, embedding="poincare").index.tolist() == np.flatnonzero(left).tolist()
    with pytest.raises(jl.JetlensError, match="no column"):
        awkward.view(polygon=TRIANGLE, plane=("mass", "gone"))


def test_a_polygon_and_a_joined_cut_on_a_flat_score_cut_that_score(atlas):
    jets = atlas.selection(flat="mass", detectors="mlp")
    box = [(0, 0.5), (1000, 0.5), (1000, 99), (0, 99)]
    found = atlas.selection(flat="mass", detectors="mlp", polygon=box, plane="mass,score_mlp")
    assert found.index.tolist() == jets.index[jets.flat_score_mlp > 0.5].tolist()
    found = atlas.selection(flat="mass", detectors="mlp", where="flat_score_mlp > 0.9 or abs(eta) > 2")
    assert found.index.tolist() == jets.index[(jets.flat_score_mlp > 0.9) | (jets.eta.abs() > 2)].tolist()


def test_the_sic_curve_is_scikit_learns_and_ends_with_the_background(atlas):
    view = atlas.view(detectors="mlp").with_section(curves.CurveOptions(sic=True))
    curve, random = curves.roc_chart(q.ResolvedView(atlas.store, view)).key
    jets = atlas.to_pandas()
    fpr, tpr, cuts = roc_curve(
        jets.is_signal.astype(bool), jets.score_mlp, sample_weight=jets.weight, drop_intermediate=False
    )
    background = jets[~jets.is_signal.astype(bool)]
    passing = background.weight.to_numpy() * (background.score_mlp.to_numpy() >= cuts[:, None])
    is_known = passing.sum(axis=1) ** 2 >= 25 * np.maximum((passing**2).sum(axis=1), 1e-9)
    known = np.column_stack([tpr[is_known], tpr[is_known] / np.sqrt(fpr[is_known])])
    drawn = curve.points[np.isfinite(curve.points[:, 1])]
    assert len(drawn) > 100 and np.abs(drawn[:, None] - known).sum(axis=2).min(axis=1).max() < 1e-6
    assert curve.label == f"mlp ({known[:, 1].max():.3f})"
    np.testing.assert_allclose(random.points[:, 1] ** 2, random.points[:, 0])


def fastjet_density(atlas, rows):
    emissions, weights = [], atlas.column("weight")[rows]
    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, 100)
    for weight, jet in zip(weights, atlas.jets(rows).to_padded().tolist(), strict=True):
        particles = [fastjet.PtYPhiM(pt, eta, phi) for pt, eta, phi, *_ in jet if pt > 0]
        clustered = fastjet.ClusterSequence(particles, definition)
        (branch,), first, second = clustered.inclusive_jets(), fastjet.PseudoJet(), fastjet.PseudoJet()
        while branch.has_parents(first, second):
            softer, branch = sorted((first, second), key=lambda each: each.pt())
            angle = branch.delta_R(softer)
            emissions.append((np.log(softer.pt() * angle), -np.log(angle), weight))
            first, second = fastjet.PseudoJet(), fastjet.PseudoJet()
    kt, angles, of_each = np.transpose(emissions)
    return np.histogram2d(kt, angles, (KT_EDGES, ANGLE_EDGES), weights=of_each)[0] / (
        weights.sum() * 0.25 * 0.5
    )


def test_the_lund_planes_are_fastjets(atlas):
    own, rest, ratio = planes.lund_charts(q.resolve_view(atlas.store, polygon=LEFT, where="event < 1000"))
    inside = atlas.select(LEFT)[:1000]
    expected = [fastjet_density(atlas, np.flatnonzero(rows)) for rows in (inside, ~inside)]
    for chart, density in zip((own, rest), expected, strict=True):
        np.testing.assert_allclose(np.nan_to_num(chart.marks[0].values), density, atol=1e-6)
    known = np.isfinite(ratio.marks[0].values)
    assert 5 < known.sum() < (expected[1] > 0).sum()
    np.testing.assert_allclose(
        ratio.marks[0].values[known], expected[0][known] / expected[1][known], rtol=1e-5
    )


def test_a_lund_plane_says_when_it_is_of_a_sample_or_of_nothing(atlas, awkward):
    (chart,) = planes.lund_charts(q.resolve_view(atlas.store), most=50)
    assert "a random 50" in chart.note
    assert planes.lund_charts(q.resolve_view(atlas.store, where="mass < 0"))[0].reason
    with pytest.raises(jl.JetlensError, match="needs the particles"):
        awkward.plot.lund()


@pytest.mark.parametrize("log", [False, True])
def test_a_pixel_has_the_colour_that_the_chosen_scale_gives_its_value(tmp_path, log):
    table = synthetic_table(5).assign(
        euclidean_x=np.arange(5.0), euclidean_y=0.0, mass=[1, 10, 100, 1000, 9999.0]
    )
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    options = q.ColourOptions(of="column:mass", low=10, high=1000, log=log)
    resolved = q.resolve_view(atlas.store, atlas.view(colour_by="column:mass").with_section(options))
    image, scale = maps.jets(resolved, q.Viewport(-0.5, 4.5, -0.5, 0.5, 55, 11), palette.LIGHT)
    assert (scale.span, scale.log, scale.clipped) == ((10, 1000), log, True)
    ramp = np.array([palette.rgb(colour) for colour in scale.colours], float)
    along = np.array([0, 0, 0.5 if log else 90 / 990, 1, 1]) * (len(ramp) - 1)
    expected = np.transpose([np.interp(along, np.arange(len(ramp)), channel) for channel in ramp.T])
    np.testing.assert_allclose(
        image.values[5, 5::11].copy().view(np.uint8).reshape(5, 4)[:, :3], expected, atol=1.5
    )
    assert maps.colour_options(resolved.view.but(colour_by="density")).low is None
    for mistake in ({"limits": (0, 5), "log": True}, {"limits": (5, 1)}):
        with pytest.raises(jl.JetlensError):
            atlas.plot.map(colour_by="mass", **mistake)


@pytest.mark.parametrize("column", ["tau21", "score_mlp", "sample", "event"])
@pytest.mark.parametrize("descending", [False, True])
def test_rows_are_sorted_as_pandas_does(plane, table, column, descending):
    selection = brute_force.SELECTIONS["lasso"]
    jets = table[brute_force.mask(table, selection)].astype({"sample": str})
    expected = jets.sort_values(column, ascending=not descending, kind="stable").index
    for most in (15, len(jets) + 5):
        assert q.sorted_rows(plane, selection, column, descending, most).tolist() == expected[:most].tolist()
