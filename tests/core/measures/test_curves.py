import brute_force
import numpy as np
import pytest
from synthetic import synthetic_table

import jetlens as jl
from jetlens import queries as q

DETECTORS = ("autoencoder", "mlp", "xgboost")


def test_roc_is_exact_at_its_thresholds(index, table, selection):
    jets = table[brute_force.mask(table, selection) & (table["label"] >= 0)]
    for detector in DETECTORS:
        curve = q.roc(index, detector, selection)
        exact = jl.roc(jets[f"score_{detector}"], jets["label"], jets["weight"])
        expected = [exact.at(threshold) for threshold in curve.thresholds[1:].tolist()]
        np.testing.assert_allclose(np.column_stack([curve.fpr, curve.tpr])[1:], expected, atol=1e-12)
        assert curve.auc == pytest.approx(exact.auc, abs=5e-4)
        assert curve.n_unscored == exact.n_unscored


@pytest.mark.parametrize("kind", ["signal_efficiency", "background_efficiency", "efficiency"])
def test_thresholds_are_those_of_the_exact_curve(plane, table, kind):
    for selection in (q.Selection(), brute_force.SELECTIONS["brushed scope"]):
        jets = table[brute_force.mask(table, selection.scope)]
        jets = jets.assign(label=0) if kind == "efficiency" else jets[jets["label"] >= 0]
        for detector in DETECTORS:
            exact = jl.roc(jets[f"score_{detector}"], jets["label"], jets["weight"])
            for value in [0, 1e-4, 0.01, *np.linspace(0.05, 1, 20).tolist()]:
                expected = exact.threshold(
                    **{"background_efficiency" if kind == "efficiency" else kind: value}
                )
                assert q.threshold(plane, detector, q.Cut(kind, value), selection) == expected


@pytest.mark.parametrize("cells", [q.Cells(), q.Cells(4, 1), q.Cells(16, 0)])
def test_working_points_and_coverage(index, table, selection, cells):
    jets = table.assign(cell=brute_force.cells_of(index, table, cells.bins))[
        brute_force.mask(table, selection)
    ]
    for detector, cut in zip(
        DETECTORS, (q.Cut(), q.Cut("score", 0.7), q.Cut("efficiency", 0.5)), strict=True
    ):
        point = q.working_point(index, detector, cut, selection, cells)
        coverage = q.coverage(index, detector, cut, selection, cells)
        passing = jets[f"score_{detector}"] >= point.threshold
        assert (point.passing, point.unscored) == (passing.sum(), jets[f"score_{detector}"].isna().sum())
        assert point.efficiency == pytest.approx(brute_force.efficiency(jets, passing))
        rates = [
            (point.fpr, point.area_fpr, coverage.background),
            (point.tpr, point.area_tpr, coverage.signal),
        ]
        for label, (rate, area_rate, covered) in enumerate(rates):
            of_class = jets[jets["label"] == label]
            expected = brute_force.covered(of_class["cell"][passing], cells.min_count)
            reachable = brute_force.covered(of_class["cell"], cells.min_count)
            assert rate == pytest.approx(brute_force.efficiency(of_class, passing))
            assert set(coverage.cells[covered]) == expected
            assert area_rate == pytest.approx(
                len(expected) / len(reachable) if reachable else np.nan, nan_ok=True
            )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    table = synthetic_table(150_000, 1, 1)
    return table, brute_force.atlas_of(table, tmp_path_factory.mktemp("large") / "a")


@pytest.mark.parametrize("cells", [q.Cells(), q.Cells(8, 1)])
def test_a_large_atlas_gives_the_curve_of_the_public_function(large, cells):
    table, atlas = large
    for name in atlas.maps:
        index = q.map_index(atlas, name)
        curve = q.area_roc(index, "autoencoder", cells=cells)
        arrays = (atlas.points(name), table["score_autoencoder"], table["is_signal"])
        exact = jl.area_roc(*arrays, **cells.to_dict(), geometry=index.geometry)
        assert curve.grid == exact.grid
        np.testing.assert_array_equal([curve.fpr, curve.tpr], [exact.fpr, exact.tpr])
    selection = q.Selection(shapes=(brute_force.blob("euclidean", 0, 0, 0.3),))
    inside, index = brute_force.mask(table, selection), q.map_index(atlas, "euclidean")
    curve = q.area_roc(index, "autoencoder", selection, cells)
    arrays = (atlas.points("euclidean"), table["score_autoencoder"], table["is_signal"])
    exact = jl.area_roc(
        *(array[inside] for array in arrays), **cells.to_dict() | {"extent": curve.grid.extent}
    )
    np.testing.assert_array_equal([curve.fpr, curve.tpr], [exact.fpr, exact.tpr])


def test_an_atlas_without_signal_says_so(tmp_path):
    table = synthetic_table(3000).query("not is_signal")
    index = q.map_index(brute_force.atlas_of(table, tmp_path / "a"))
    point = q.working_point(index, "mlp", q.Cut("background_efficiency", 0.1), cells=q.Cells(8))
    assert point.fpr == pytest.approx(0.1, abs=1e-3)
    assert 0 < point.area_fpr < 1
    assert np.isnan([point.tpr, point.area_tpr, point.sic]).all()
    assert point.reason == "There are no signal jets."
    assert "no signal jets" in q.working_point(index, "mlp", q.Cut("signal_efficiency", 0.1)).reason


def test_an_unlabelled_atlas_has_coverage_but_no_curves(tmp_path):
    table = synthetic_table(3000).drop(columns=["sample", "is_signal"])
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    q.precompute(atlas)
    index, cut = q.map_index(atlas), q.Cut("efficiency", 0.1)
    assert q.working_point(index, "mlp", cut).passing == 300
    assert q.coverage(index, "mlp", cut, cells=q.Cells(8)).unlabelled.any()
    assert "no jets labelled" in q.roc(index, "mlp").reason
    assert np.isnan([q.roc(index, "mlp").auc, q.area_roc(index, "mlp").baseline.auc]).all()
    assert "no background jets" in q.histogram(index, "mass", passing=("mlp", q.Cut())).reason


def test_an_atlas_of_one_jet_with_no_detector_or_no_score(tmp_path):
    bare = brute_force.atlas_of(synthetic_table(1, n_detectors=0), tmp_path / "a")
    q.precompute(bare)
    assert q.curves_table(q.map_index(bare), []).empty
    with pytest.raises(jl.JetlensError, match="no detector 'mlp'"):
        q.roc(q.map_index(bare), "mlp")
    unscored = brute_force.atlas_of(synthetic_table(50).assign(score_mlp=np.nan), tmp_path / "b")
    point = q.working_point(q.map_index(unscored), "mlp")
    assert (point.passing, point.unscored, point.tpr) == (0, 50, 0)
