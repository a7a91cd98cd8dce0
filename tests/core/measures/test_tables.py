"""The tables that a notebook asks an atlas for, against pandas and the functions of arrays."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from synthetic import synthetic_table

import jetlens as jl
from jetlens.index.map_index import map_index
from jetlens.index.members import mask
from jetlens.measures import resampling
from jetlens.measures.area.blind_spots import uncovered
from jetlens.measures.area.coverage import area_roc, coverage
from jetlens.measures.arguments import resolve_view, with_region
from jetlens.measures.histograms import histogram
from jetlens.measures.maps.contours import contours
from jetlens.measures.rates import rates_at
from jetlens.measures.score_plane import score_plane
from jetlens.measures.sculpting import sculpting
from jetlens.view.filters import typed_mask
from jetlens.view.selection import Brush, Selection
from jetlens.view.settings import Cut
from jetlens.view.view import DetectorOptions

LASSO = brute_force.LASSO
PLANE = ["euclidean_x", "euclidean_y"]
TABLES = (
    "leaderboard efficiencies sculpting blind_spots combinations curves differences composition selection"
)


@pytest.fixture(scope="module")
def jets():
    table = synthetic_table(20_000, n_detectors=2)
    tenths = np.float32(np.random.default_rng(0).integers(0, 11, len(table)) / 10)
    return table.assign(score_flag=1.0 * (table["eta"] > table["eta"].quantile(0.87)), score_tenths=tenths)


@pytest.fixture(scope="module")
def atlas(jets, tmp_path_factory):
    return brute_force.atlas_of(jets, tmp_path_factory.mktemp("tables") / "a")


@pytest.fixture(scope="module")
def brushed(atlas):
    """A region, a brush and a filter at once."""
    view = atlas.view(polygon=LASSO.vertices, brushes=[Brush("eta", 0.5)], where="tau21 < 0.8", bins=16)
    return view.but(detectors=["tenths"])


def test_the_leaderboard_is_what_the_functions_of_arrays_give(atlas, jets):
    board = atlas.leaderboard(background_efficiency=0.05)
    assert (board.index.name, set(board.index)) == ("detector", set(atlas.detectors))
    assert board["auc"].is_monotonic_decreasing
    assert board.attrs["jets"] == "all 20,000 jets"
    assert board.attrs["working_point"] == "5% background efficiency"
    for name, row in board.iterrows():
        arrays = jets[f"score_{name}"], jets["is_signal"]
        curve, area = jl.roc(*arrays), jl.area_roc(jets[PLANE], *arrays)
        assert [row.auc, row.area_auc] == pytest.approx([curve.auc, area.auc])
        point = curve.working_point(background_efficiency=0.05)
        assert (row.threshold, row.tied_share) == pytest.approx((point.threshold, point.tied_share))
        assert (row.fpr, row.tpr) == pytest.approx(curve.at(point))
        assert (row.area_fpr, row.area_tpr) == pytest.approx(area.at(point))
    assert board["fpr"].tolist() == pytest.approx([0.05] * 4)
    assert list(atlas.leaderboard(detectors="MLP", threshold=0.5)["threshold"].items()) == [("mlp", 0.5)]


@pytest.mark.parametrize("name", TABLES.split())
def test_a_saved_view_gives_the_same_table_and_says_which_jets(atlas, jets, brushed, name, tmp_path):
    brushed.save(tmp_path / "view.json")
    table = getattr(atlas, name)(brushed)
    pd.testing.assert_frame_equal(getattr(atlas, name)(tmp_path / "view.json"), table)
    count = brute_force.mask(jets, brushed.selection).sum()
    assert table.attrs["jets"] == f"{count:,} jets (Polygon, eta >= 0.5, tau21 < 0.8)"
    assert len(table)


def test_a_filter_moves_the_threshold_and_a_region_does_not(atlas, jets, brushed):
    board, background = atlas.leaderboard(brushed), jets.query("tau21 < 0.8 and not is_signal")
    passing = brute_force.passing(jets["score_mlp"], *board.loc["mlp", ["threshold", "tied_share"]])
    assert passing[background.index].mean() == pytest.approx(0.1)
    assert board.at["mlp", "background_efficiency"] == pytest.approx(0.1)
    inside = jets[brute_force.mask(jets, brushed.selection)]
    assert board.at["mlp", "fpr"] == pytest.approx(passing[inside.query("not is_signal").index].mean())
    expected = passing[inside.index].groupby(inside["sample"], observed=True).mean()
    assert atlas.efficiencies(brushed).loc["mlp"].to_dict() == pytest.approx(expected.to_dict())
    grid = resolve_view(atlas.store, brushed).grid
    area = jl.area_roc(inside[PLANE], inside["score_mlp"], inside["is_signal"], bins=16, extent=grid.extent)
    assert board.at["mlp", "area_auc_random"] == pytest.approx(area.baseline.auc)
    whole = atlas.leaderboard(brushed.with_section(DetectorOptions(whole_map=True)))
    assert whole.at["mlp", "fpr"] == board.at["mlp", "background_efficiency"]


def test_a_brush_cuts_the_rest_too(atlas, jets, brushed):
    assert atlas.differences(brushed).at["eta", "distance"] < 0.1
    rest = jets.query("tau21 < 0.8 and eta >= 0.5").drop(atlas.selection(brushed).index)
    found = histogram(map_index(atlas.store), "mass", brushed.selection)
    assert found.rest.total == len(rest)
    # With no region, the rest is what the brush leaves out.
    assert atlas.differences(brushed, region=None).at["eta", "distance"] > 0.95


def test_differences_against_another_region(atlas):
    view = with_region(atlas.view(polygon=LASSO.vertices), [LASSO], "twin")
    table = atlas.differences(view, against="Polygon")
    assert (table["distance"] == 0).all()
    assert atlas.differences(view)["distance"].max() > 0.2


def test_a_blind_spot_holds_the_jets_that_it_lists(atlas, jets):
    view = atlas.view(brushes=[Brush("eta", 0.5)], where="tau21 < 0.8", bins=16, detectors="mlp")
    spot = uncovered(resolve_view(atlas.store, view)).spots[0]
    opened = jets[brute_force.mask(jets, with_region(view, spot.shapes).selection)]
    assert atlas.blind_spots(view).at[1, "signal_jets"] == opened["is_signal"].sum() > 0


@pytest.mark.parametrize("point", [{}, {"signal_efficiency": 0.9}, {"threshold": 0.5, "detector": "mlp"}])
def test_the_leaderboard_and_the_combinations_agree(atlas, jets, brushed, point):
    board, found = atlas.leaderboard(brushed, **point), atlas.combinations(brushed, **point)
    columns = ["fpr", "tpr", "area_tpr", "background_efficiency"]
    inside = jets[brute_force.mask(jets, brushed.selection)]
    for _, row in found.iterrows():
        kept = brute_force.kept_by(inside, row)
        assert [row.fpr, row.tpr] == pytest.approx(kept.groupby(inside["is_signal"]).mean().tolist())
        if len(row.detectors) == 1:
            assert row[columns].tolist() == board.loc[row.detectors[0], columns].tolist()


def test_a_score_holds_the_other_detectors_at_its_efficiency(atlas):
    board = atlas.leaderboard(threshold=0.5, detector="mlp")
    assert board.at["autoencoder", "fpr"] == pytest.approx(board.at["mlp", "fpr"])
    assert board.attrs["working_point"].startswith("mlp score ≥ 0.5, the others at its")


def test_the_overlap_of_two_detectors(atlas, jets):
    signal = jets[jets["is_signal"]]
    first, second = signal["score_flag"] >= 0.5, signal["score_mlp"] >= 0.5
    found = atlas.overlap(detectors=["flag", "mlp"], threshold=0.5)["jets"]
    expected = [~first & ~second, first & ~second, ~first & second, first & second]
    assert list(found.items()) == list(
        zip(["neither", "only flag", "only mlp", "both"], map(sum, expected), strict=True)
    )


@pytest.mark.parametrize("number", [float, np.float64, np.float32])
@pytest.mark.parametrize("value", [0.1, 0.3, 0.7])
def test_a_cut_at_a_stored_float32_value_agrees_with_pandas(atlas, value, number):
    stored = atlas.to_pandas(["score_tenths"])["score_tenths"]
    for comparison in ("<", "<=", ">", ">=", "==", "!="):
        cut = f"score_tenths {comparison} {value}"
        expected = getattr(
            stored, {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}[comparison]
        )(value)
        assert_array_equal(typed_mask(atlas.store, [], [cut]), expected)
        assert_array_equal(atlas.selection(where=cut, columns=[]).index, np.flatnonzero(expected))
    index, passes = map_index(atlas.store), stored >= value
    assert_array_equal(mask(index, Selection(brushes=(Brush(stored.name, number(value)),))), passes)
    assert_array_equal(mask(index, Selection(brushes=(Brush(stored.name, None, number(value)),))), ~passes)
    assert rates_at(index, "tenths", Cut("score", number(value))).passing == passes.sum()
    binned = histogram(index, stored.name).region.folded()
    assert binned.jets[binned.edges[:-1] >= value].sum() == passes.sum()


def test_a_two_jet_event_counts_once_unless_both_jets_are_asked_for(awkward, table):
    heavier = table["is_heavier"] == 1
    assert awkward.selection(columns=[]).attrs["jets"] == "6,000 jets (heavier of each event)"
    for settings, expected in [
        ({}, heavier),
        ({"jet": "lighter"}, ~heavier),
        ({"where": "is_heavier = 0"}, ~heavier),
        ({"jet": "both"}, heavier | ~heavier),
        ({"where": "tau21 != 0.5"}, heavier & table["tau21"].notna()),
    ]:
        assert_array_equal(awkward.selection(columns=[], **settings).index, np.flatnonzero(expected))


def test_a_far_outlier_is_named_and_does_not_stretch_the_grid(jets, tmp_path):
    moved = jets[:3000].copy()
    moved.loc[7, "euclidean_x"] = 1e6
    atlas = brute_force.atlas_of(moved, tmp_path / "a")
    arrays = moved[PLANE], moved["score_tenths"], moved["is_signal"]
    with pytest.warns(jl.JetlensWarning, match="row 7 at"):
        found = atlas.leaderboard(bins=16).at["tenths", "area_auc"]
    with pytest.warns(jl.JetlensWarning):
        assert found == jl.area_roc(*arrays, bins=16).auc < 0.9
    box = (-0.1, 0.2, -0.1, 0.1)
    found = atlas.leaderboard(bins=16, extent=box).at["tenths", "area_auc"]
    assert found == jl.area_roc(*arrays, bins=16, extent=box).auc


def test_the_jets_of_an_event_share_a_fold(jets, tmp_path):
    rows = np.arange(3200)
    atlas = brute_force.atlas_of(jets[:3200].assign(run=rows // 800, event=rows % 400), tmp_path / "a")
    index = map_index(atlas.store)
    folds = resampling.folds_of(index)[np.argsort(index.rows)].reshape(4, 2, 400)
    assert (folds[:, 0] == folds[:, 1]).all()
    assert (folds[0] == folds[1]).mean() < 0.15  # the same number in another run is another event


def test_what_queries_share_cannot_be_changed(atlas, brushed):
    index, jets = map_index(atlas.store), brushed.selection
    shared = [
        *(value for value in vars(index).values() if isinstance(value, np.ndarray)),
        index.scores("mlp"),
        area_roc(index, "mlp", jets).tpr,
        histogram(index, "mass", jets).region.sums,
        histogram(index, "mass", jets).edges,
        coverage(index, "mlp").cells,
        score_plane(index, "mlp", "flag").jets,
        sculpting(index, "mlp", Cut()).passing.sums,
        contours(index)[0].lines[0.5][0],
    ]
    assert not any(array.flags.writeable for array in shared)
    for name in TABLES.split():
        table = getattr(atlas, name)(brushed)
        before = table.copy()
        table.iloc[0] = table.iloc[-1]
        pd.testing.assert_frame_equal(getattr(atlas, name)(brushed), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"background_efficiency": 10}, "efficiency: give a number from 0 to 1"),
        ({"background_efficiency": 0.1, "threshold": 2}, "working point once"),
        ({"background_efficency": 0.1}, "no setting 'background_efficency'"),
        ({"detectors": ["gone"]}, "no detector 'gone'"),
        ({"without": "gone"}, "no sample 'gone'"),
        ({"where": "gone > 1"}, "no column 'gone'"),
        ({"where": "sample > 1"}, "holds text"),
        ({"where": "mass >> 1"}, "no column 'mass >'"),
        ({"where": "1 < mass <"}, "Cannot read the cut"),
        ({"where": pd.Series([True, False])}, "as text"),
        ({"region": "gone"}, "no region 'gone'"),
        ({"jet": "third"}, "Unknown jet"),
        ({"extent": (1, 0, 0, 1)}, "x0 < x1"),
        ({"extent": (0, 1, 0, 1), "embedding": "poincare"}, "take no extent"),
        ({"view": 0.1}, "by name"),
        ({"view": jl.View(hidden_samples=["gone"])}, "no sample 'gone'"),
    ],
)
def test_a_bad_setting_is_refused_by_name(atlas, settings, message):
    with pytest.raises(jl.JetlensError, match=message):
        atlas.leaderboard(**settings)
