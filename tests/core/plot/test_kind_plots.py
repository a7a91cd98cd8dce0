"""The grid of kinds, the breadth curve and the ROC bands draw the tables' numbers."""

import brute_force
import holoviews as hv
import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic import synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.plot import curves, kinds
from jetlens.plot.chart import Band, Image, Labels
from jetlens.store.additions import add_columns
from jetlens.store.manifest import KindsEntry


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    made = brute_force.atlas_of(synthetic_table(3_000, n_detectors=2), tmp_path_factory.mktemp("kinds") / "a")
    codes = np.random.default_rng(3).geometric(0.08, len(made)).clip(0, 60)
    add_columns(made.store, {"kind": codes}, False, {}, KindsEntry(catalogue="kinds-1"))
    return made


def test_each_cell_shows_its_kind(atlas):
    resolved, table = q.resolve_view(atlas.store), atlas.efficiency_by_kind("mlp")
    chart = kinds.kinds_chart(resolved, "mlp")
    values = next(m.values for m in chart.marks if isinstance(m, Image) and m.scale and m.scale.title)
    assert_allclose(values[::-1], 100 * jl.Kinds.load().grid(table["efficiency"]))
    assert chart.yticks[-1] == "one prong"
    labels = [mark for mark in chart.marks if isinstance(mark, Labels)]
    at = {(row.column, len(chart.yticks) - 1 - row.row): row.Index for row in table.itertuples()}
    texts = {at[tuple(p)]: t for m in labels for p, t in zip(m.points, m.texts, strict=True)}
    assert sorted(texts) == list(table.index)
    for kind, row in table.iterrows():
        assert texts[kind].startswith("(") == row["thin"]
        assert (texts[kind] == "\N{EN DASH}") == (row["jets"] == 0)


@pytest.mark.parametrize("rejection", [False, True])
def test_a_band_holds_its_curve(atlas, rejection):
    view = atlas.view(detectors="mlp").with_section(curves.CurveOptions(rejection=rejection, bands=True))
    band, curve = curves.roc_chart(q.resolve_view(atlas.store, view)).marks[:2]
    assert isinstance(band, Band)
    x, y = curve.points[np.isfinite(curve.points).all(axis=1)].T
    middle = slice(len(band.x) // 4, 3 * len(band.x) // 4)
    on_curve = np.interp(band.x, x, y)
    assert ((band.low <= 1.01 * on_curve) & (0.99 * on_curve <= band.high))[middle].all()


def test_they_draw_in_both_back_ends_and_own_kinds_are_called_so(atlas):
    own = atlas.plot.kinds("mlp", "autoencoder", kinds="mass,tau21", kind_bins=3)
    plots = atlas.plot.kinds(kind=2) + own + atlas.plot.breadth(flat=True) + atlas.plot.kinds(where="pt < 0")
    hv.render(plots, backend="bokeh")
    titles = [" ".join(axes.get_title("left").split()) for axes in atlas.plot.figure(plots).axes]
    assert "not the standard breadth" in titles[1]
    assert "flat in mass" in titles[2]
