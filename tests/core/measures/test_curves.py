import brute_force
import numpy as np
import pytest
from synthetic import synthetic_table

import jetlens as jl
from jetlens.index.map_index import map_index
from jetlens.measures.area.coverage import area_roc, coverage
from jetlens.measures.curves import roc
from jetlens.measures.histograms import histogram
from jetlens.measures.precomputation import precompute
from jetlens.measures.rates import rates_at
from jetlens.measures.thresholds import working_point_of
from jetlens.view.selection import Selection
from jetlens.view.settings import Cells, Cut

DETECTORS = ("autoencoder", "mlp", "xgboost")


def test_roc_is_exact_at_its_thresholds(index, table, selection):
    jets = table[brute_force.mask(table, selection) & (table["label"] >= 0)]
    for detector in DETECTORS:
        curve = roc(index, detector, selection)
        exact = jl.roc(jets[f"score_{detector}"], jets["label"], jets["weight"])
        expected = [exact.at(score) for score in curve.thresholds[1:].tolist()]
        np.testing.assert_allclose(np.column_stack([curve.fpr, curve.tpr])[1:], expected, atol=1e-12)
        assert curve.auc == pytest.approx(exact.auc, abs=5e-4)
        assert curve.n_unscored == exact.n_unscored


@pytest.mark.parametrize("kind", ["signal_efficiency", "background_efficiency", "efficiency"])
def test_thresholds_keep_exactly_the_efficiency(plane, table, kind):
    for selection in (Selection(), brute_force.SELECTIONS["brushed scope"]):
        jets = table[brute_force.mask(table, selection.scope)]
        of_class = jets if kind == "efficiency" else jets[jets["label"] == (kind == "signal_efficiency")]
        for detector in DETECTORS:
            for value in np.linspace(0.05, 1, 20).tolist():
                expected = brute_force.cut_at(of_class[f"score_{detector}"], of_class["weight"], value)
                point = working_point_of(plane, detector, Cut(kind, value), selection)
                assert point.threshold == expected[0]
                assert point.tied_share == pytest.approx(expected[1], abs=1e-5)


@pytest.mark.parametrize("cells", [Cells(24), Cells(4, 1), Cells(16, 0)])
def test_working_points_and_coverage(index, table, selection, cells):
    jets = table.assign(cell=brute_force.cells_of(index, table, cells.bins))
    jets = jets[brute_force.mask(table, selection)]
    cuts = Cut("score", 0.7), Cut(), Cut("efficiency", 0.5)
    for detector, cut in zip(DETECTORS, cuts, strict=True):
        point = rates_at(index, detector, cut, selection, cells)
        drawn = coverage(index, detector, cut, selection, cells)
        passing = brute_force.passing(jets[f"score_{detector}"], point.threshold, point.tied_share)
        assert point.passing == np.ceil(passing.sum().round(6))
        assert point.unscored == jets[f"score_{detector}"].isna().sum()
        assert point.efficiency == pytest.approx(brute_force.efficiency(jets, passing))
        rates = [(point.fpr, point.area_fpr, drawn.background), (point.tpr, point.area_tpr, drawn.signal)]
        for label, (rate, area_rate, covered) in enumerate(rates):
            of_class = jets[jets["label"] == label]
            chances = brute_force.chances(of_class["cell"], passing[of_class.index], cells.min_count)
            reachable = brute_force.covered(of_class["cell"], cells.min_count)
            assert rate == pytest.approx(brute_force.efficiency(of_class, passing))
            assert set(drawn.cells[covered]) == set(chances.index[chances >= 0.5])
            expected = chances.sum() / len(reachable) if reachable else np.nan
            assert area_rate == pytest.approx(expected, nan_ok=True)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    table = synthetic_table(150_000, 1, 1)
    return table, brute_force.atlas_of(table, tmp_path_factory.mktemp("large") / "a")


@pytest.mark.parametrize("cells", [Cells(), Cells(8, 1)])
def test_a_large_atlas_gives_the_curve_of_the_public_function(large, cells):
    table, atlas = large
    for name in atlas.maps:
        index = map_index(atlas.store, name)
        curve = area_roc(index, "autoencoder", cells=cells)
        arrays = (atlas.points(name), table["score_autoencoder"], table["is_signal"])
        exact = jl.area_roc(*arrays, **cells.to_dict(), geometry=index.geometry)
        assert curve.grid == exact.grid
        np.testing.assert_array_equal([curve.fpr, curve.tpr], [exact.fpr, exact.tpr])
    selection = Selection(shapes=(brute_force.blob("euclidean", 0, 0, 0.3),))
    inside, index = brute_force.mask(table, selection), map_index(atlas.store, "euclidean")
    curve = area_roc(index, "autoencoder", selection, cells)
    arrays = (atlas.points("euclidean"), table["score_autoencoder"], table["is_signal"])
    exact = jl.area_roc(
        *(array[inside] for array in arrays), **cells.to_dict() | {"extent": curve.grid.extent}
    )
    np.testing.assert_array_equal([curve.fpr, curve.tpr], [exact.fpr, exact.tpr])


def test_an_atlas_without_signal_says_so(tmp_path):
    table = synthetic_table(3000).query("not is_signal")
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    point = rates_at(index, "mlp", Cut("background_efficiency", 0.1), cells=Cells(8))
    assert point.fpr == pytest.approx(0.1, abs=1e-3)
    assert 0 < point.area_fpr < 1
    assert np.isnan([point.tpr, point.area_tpr, point.sic]).all()
    assert point.reason == "There are no signal jets."
    assert "no signal jets" in rates_at(index, "mlp", Cut("signal_efficiency", 0.1)).reason


def test_an_unlabelled_atlas_has_coverage_but_no_curves(tmp_path):
    table = synthetic_table(3000).drop(columns=["sample", "is_signal"])
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    precompute(atlas.store)
    index, cut = map_index(atlas.store), Cut("efficiency", 0.1)
    assert rates_at(index, "mlp", cut).passing == 300
    assert coverage(index, "mlp", cut, cells=Cells(8)).unlabelled.any()
    assert "no jets labelled" in roc(index, "mlp").reason
    assert np.isnan([roc(index, "mlp").auc, area_roc(index, "mlp").baseline.auc]).all()
    assert "no background jets" in histogram(index, "mass", passing=("mlp", Cut())).reason


def test_an_atlas_of_one_jet_with_no_detector_or_no_score(tmp_path):
    bare = brute_force.atlas_of(synthetic_table(1, n_detectors=0), tmp_path / "a")
    precompute(bare.store)
    assert bare.curves().empty
    with pytest.raises(jl.JetlensError, match="no detector 'mlp'"):
        roc(map_index(bare.store), "mlp")
    unscored = brute_force.atlas_of(synthetic_table(50).assign(score_mlp=np.nan), tmp_path / "b")
    point = rates_at(map_index(unscored.store), "mlp")
    assert (point.passing, point.unscored) == (0, 50)
    assert np.isnan(point.tpr)
    assert "must have a score" in point.reason
