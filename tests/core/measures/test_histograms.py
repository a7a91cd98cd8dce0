from dataclasses import replace

import brute_force
import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from synthetic import synthetic_table

from jetlens.index.map_index import map_index
from jetlens.measures.histograms import histogram, rank_observables
from jetlens.view.selection import Brush, Selection
from jetlens.view.settings import Cut


@pytest.mark.parametrize("passing", [None, ("mlp", Cut("score", 0.7))])
def test_histograms_match_numpy(index, table, selection, passing):
    kept = (table["score_mlp"] >= 0.7).to_numpy() if passing else True
    region, scope = (
        brute_force.mask(table, s) & kept for s in (selection, replace(selection, shapes=(), invert=False))
    )
    for column in ("mass", "tau21", "n_constituents", "score_autoencoder"):
        drawn = histogram(index, column, selection, passing)
        edges = drawn.edges
        for binned, jets in ((drawn.region, table[region]), (drawn.rest, table[scope & ~region])):
            values, weight = jets[column].astype(float), jets["weight"]
            inside = values < edges[-1]
            for found, weights in (
                (binned.values, weight),
                (binned.errors**2, weight**2),
                (binned.jets, weight**0),
            ):
                expected = np.histogram(values[inside], edges, weights=weights[inside])[0]
                np.testing.assert_allclose(found, expected, atol=1e-8)
            assert not binned.values[binned.jets == 0].any()
            outside = [values < edges[0], values >= edges[-1], values.isna()]
            expected = [weight[part].sum() for part in outside]
            assert [binned.underflow, binned.overflow, binned.missing] == pytest.approx(expected, abs=1e-8)


def test_samples_with_one_weight_each(tmp_path):
    table = synthetic_table(3000)
    table["weight"] = 0.3 + table["sample"].cat.codes
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    assert not index.weights_vary
    found = histogram(index, "phi").folded().region
    for sums, weights in ((found.values, table["weight"]), (found.errors**2, table["weight"] ** 2)):
        np.testing.assert_allclose(
            sums, np.histogram(table["phi"].clip(-3.1, 3.1), found.edges, weights=weights)[0]
        )


def test_folding_unit_area_and_ratio(plane):
    drawn = histogram(plane, "pt", brute_force.SELECTIONS["lasso"])
    assert drawn.region.overflow != 0
    folded = drawn.folded()
    assert folded.region.values.sum() == pytest.approx(drawn.region.total)
    assert folded.region.unit_area().values @ np.diff(folded.edges) == pytest.approx(1)
    (ratio, error), a, b = folded.ratio(), folded.region, folded.rest
    assert ratio[2] == pytest.approx(a.values[2] / a.total / (b.values[2] / b.total))
    assert error[2] == pytest.approx(
        ratio[2] * np.hypot(a.errors[2] / a.values[2], b.errors[2] / b.values[2])
    )
    assert np.isnan(histogram(plane, "pt").ratio()[0]).all()


@pytest.mark.parametrize(
    "values",
    [[np.nan], [0.0], [7], [0, 1], [1e-30, 2e-30], [1e18, 1e18 + 1e3], [-1e308, 1e308], [0.1, np.inf]],
)
def test_odd_columns_get_sound_bins(tmp_path, values):
    table = synthetic_table(40).assign(odd=np.resize(values, 40))
    drawn = histogram(map_index(brute_force.atlas_of(table, tmp_path / "a").store), "odd")
    assert (np.diff(drawn.edges) > 0).all()
    assert drawn.folded().region.jets.sum() == table["odd"].notna().sum()
    assert bool(drawn.reason) == table["odd"].isna().all()


def test_a_rounded_column_has_no_bin_for_its_highest_value_alone(tmp_path):
    table = synthetic_table(2010).assign(mjj=np.resize(np.arange(3300.0, 3701, 2), 2010))
    drawn = histogram(map_index(brute_force.atlas_of(table, tmp_path / "a").store), "mjj").folded()
    assert (drawn.edges[0], drawn.edges[-1]) == (3300, 3700)
    assert drawn.region.jets.tolist() == [50] * 39 + [60]


def test_ranking_finds_the_observables_that_the_map_shows(tmp_path):
    table = synthetic_table(8000)
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    top, bottom = (
        Selection(brushes=(brush,))
        for brush in (Brush("euclidean_y", 0.05), Brush("euclidean_y", None, -0.05))
    )
    for against, other in ((None, table["euclidean_y"] < 0.05), (bottom, table["euclidean_y"] < -0.05)):
        ranking = rank_observables(index, top, against)
        assert set(ranking.index[:2]) == {"tau21", "tau32"}
        for column, shift in ranking["shift"].items():
            a, b = table[column][table["euclidean_y"] >= 0.05], table[column][other]
            assert shift == pytest.approx(2 * mannwhitneyu(a, b).statistic / len(a) / len(b) - 1, abs=0.01)
    alone = rank_observables(index, Selection())
    assert alone["distance"].isna().all()
    assert alone.attrs["reason"] == "There are no other jets to compare with."
