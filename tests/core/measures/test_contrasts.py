"""Two samples against each other, checked against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from brute_force import atlas_of
from synthetic import synthetic_table

from jetlens import JetlensError
from jetlens.measures.arguments import resolve_view
from jetlens.measures.excess.contrasts import resolve_contrast
from jetlens.plot.chart import Band, Dots
from jetlens.plot.resonance.columns import column_chart
from jetlens.plot.resonance.excess import excess_kinds_chart, kind_at

LUMP = 0.1, 0.1


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    """Data with a lump on the map, and two simulations whose weights are small, uneven and some negative."""
    rng, n = np.random.default_rng(0), 9000
    table = synthetic_table(n).assign(sample=rng.choice(["top", "data", "QCD"], n))
    is_data, lump = table["sample"] == "data", (table["sample"] == "data") & (rng.random(n) < 0.06)
    for name, centre in zip(("euclidean_x", "euclidean_y"), LUMP, strict=True):
        table[name] = np.where(lump, rng.normal(centre, 0.004, n), rng.normal(0, 0.1, n))
    table["tau21"] = np.where(lump, 0.21, rng.random(n))
    table["is_signal"] = pd.array(np.where(is_data, None, False), "boolean")
    table["weight"] = np.where(is_data, 1, 0.1 * rng.normal(1, 1, n))
    return atlas_of(table.assign(kind=(5 * table.tau21).astype(int)), tmp_path_factory.mktemp("two") / "a")


def sums(table, scale=1):
    data, others = (table.weight[(table["sample"] == "data") == wanted] for wanted in (True, False))
    return data.sum(), np.sqrt(data @ data), scale * others.sum(), scale * np.sqrt(others @ others)


COUNTS = ["observed", "observed_error", "expected", "expected_error"]


@pytest.mark.parametrize("embedding", ["euclidean", "poincare"])
@pytest.mark.parametrize("normalise", [True, False])
def test_a_patch_holds_the_jets_that_its_view_selects(atlas, embedding, normalise):
    whole = sums(atlas.to_pandas().query("pt > 550"))
    patches = atlas.excess(by="patch", normalise=normalise, embedding=embedding, where="pt > 550")
    for _, patch in patches.iterrows():
        expected = sums(atlas.selection(patch["view"]), whole[0] / whole[2] if normalise else 1)
        # In the disk, a region follows the cells' arcs by chords.
        assert patch[COUNTS].tolist() == pytest.approx(expected, 0.02 if embedding == "poincare" else 1e-6)
    assert len(patches)


def test_the_lump_is_found_on_the_map_in_its_kind_and_in_its_column(atlas):
    cells, kinds = atlas.excess(), atlas.excess(by="kind")
    best = cells.loc[cells["global"].idxmax()]
    assert (best.x, best.y) == pytest.approx(LUMP, abs=0.05) and 5 < best["global"] < best["local"]
    assert "Observed: data." in cells.attrs["note"] and "scaled by" in cells.attrs["note"]
    assert kinds.label[kinds["global"].idxmax()] == "kind 1"
    columns = atlas.excess(by="feature")["global"]
    assert columns["tau21"] > 5 and columns.drop(["tau21", "kind"]).max() < 3


def test_two_simulations_of_one_thing_do_not_differ(atlas):
    for by in ("cell", "kind", "feature"):
        assert atlas.excess(by=by, observed="top", expected="qcd")["global"].abs().max() < 2
    view = atlas.excess(by="patch", observed="top", expected="qcd")["view"][0]
    assert set(atlas.selection(view)["sample"]) == {"top", "QCD"}


def test_a_lasso_changes_nothing_and_a_table_is_the_users_own(atlas):
    first = atlas.excess()
    kept, first["observed"] = first.copy(), 0
    assert atlas.excess(polygon=[(0, 0), (1, 0), (0, 1)]).equals(kept)


def test_the_histogram_has_both_samples_weights_and_errors(atlas):
    chart = column_chart(resolve_contrast(atlas.store, None, {"normalise": False}), "tau21")
    band, dots = (next(mark for mark in chart.marks if isinstance(mark, kind)) for kind in (Band, Dots))
    low, high = band.x[20:22]
    observed, _, expected, error = sums(atlas.to_pandas().query(f"{low} <= tau21 < {high}"))
    assert dots.points[10, 1] == observed
    assert (band.low[20], band.high[20]) == pytest.approx((expected - error, expected + error))
    ratio = next(mark for mark in chart.below.marks if isinstance(mark, Dots))
    assert ratio.points[10, 1] == pytest.approx(observed / expected)


def test_a_point_of_the_chart_of_kinds_names_its_kind(atlas):
    resolved = resolve_view(atlas.store)
    tips = excess_kinds_chart(resolved).marks[-1]
    named = [f"kind {kind_at(resolved, x + 0.3, y - 0.3)}" for x, y in tips.points]
    assert named == tips.details["Kind"] and kind_at(resolved, 9, 0) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observed": "dta"}, "no sample 'dta'"),
        ({"observed": "top", "expected": ["top"]}, "both observed and expected"),
        ({"hunt": "mine"}, "holds no hunt"),
        ({"kept": 0.1, "observed": "top"}, "Give one"),
        ({"by": "ring"}, "Choose from: cell"),
        ({"across": 1}, "from 2 to 128"),
        ({"where": "weight < 0"}, "no positive total weight"),
    ],
)
def test_bad_input_is_named(atlas, settings, message):
    with pytest.raises(JetlensError, match=message):
        atlas.excess(**settings)


def two_samples(folder, observed, expected):
    table = synthetic_table(len(observed) + len(expected), n_detectors=1)
    is_observed = np.arange(len(table)) < len(observed)
    table["sample"] = np.where(is_observed, "data", "QCD")
    table["is_signal"] = table["is_signal"].astype("boolean").mask(~is_observed, False).mask(is_observed)
    return atlas_of(table.assign(mass=np.concatenate([observed, expected])), folder)


def test_a_mass_scale_that_no_bin_shows_is_found_by_the_shape(tmp_path):
    first, second = np.random.default_rng(1).gamma(2, 60, (2, 15_000))
    found = two_samples(tmp_path / "a", 1.05 * first, second).excess(by="feature")
    mass = found.iloc[0]
    assert mass.name == "mass" and mass["bin"] < 2.5 and mass["global"] > 4 and found["global"].iloc[1] < 2
    error = np.sqrt((np.var(1.05 * first) + np.var(second)) / 15_000)
    expected = 1.05 * first.mean(), second.mean(), error
    assert tuple(mass[["observed_mean", "expected_mean", "mean_error"]]) == pytest.approx(expected)


def test_empty_bins_and_ratios_beyond_the_axis_are_marked(tmp_path):
    observed = np.concatenate([np.linspace(0, 100, 3000), np.linspace(300, 400, 400)])
    atlas = two_samples(tmp_path / "a", observed, np.linspace(0, 299, 3000))
    chart = column_chart(resolve_contrast(atlas.store, None, {}), "mass")
    flags = {
        mark.marker: mark.points for mark in chart.below.marks if isinstance(mark, Dots) and mark.size > 4
    }
    for marker, span in {"up": (0, 100), "circle": (100, 300), "cross": (300, 400)}.items():
        assert (flags[marker][:, 0].min(), flags[marker][:, 0].max()) == pytest.approx(span, abs=20)
        assert (chart.below.ylim[0] < flags[marker][:, 1]).all()
        assert (flags[marker][:, 1] < chart.below.ylim[1]).all()
    assert all(word in chart.note for word in ("Circles", "Crosses", "Triangles"))
