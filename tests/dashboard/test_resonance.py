import numpy as np
import pytest
from brute_force import atlas_of
from sessions import open_session, press, shown
from synthetic import synthetic_atlas, synthetic_table

from jetlens import Atlas
from jetlens.measures.arguments import resolve_view
from jetlens.measures.excess import study as results
from jetlens.plot.chart import Dots
from jetlens.plot.resonance.spectrum import spectrum_chart
from jetlens.stored_results import shipped
from jetlens.view.filters import with_jet
from jetlens.view.selection import Shape
from jetlens_dashboard.pages.resonance.study import Options
from jetlens_dashboard.ui.plots import Plot

CURVES = shipped("resonant/curves")["curves"]


@pytest.fixture(scope="module")
def atlas():
    return Atlas.open("dijets")


@pytest.fixture
def lines(monkeypatch):
    """lines(name) gives the heights of the labelled curves that the plot of this name was last given."""
    charts, show = {}, Plot.show

    def record(plot, chart):
        charts[plot.name] = chart
        show(plot, chart)

    monkeypatch.setattr(Plot, "show", record)
    return lambda name: [mark.points[:, 1] for mark in charts[name].key if mark.label != "Random"]


def test_the_noise_control_picks_the_curves_and_the_table_switches_them(atlas, lines):
    session = open_session(atlas, page="resonance")
    for noise in (0, 64):
        session.update(Options, noise=noise)
        (curve,) = results.find(CURVES, method="cwola", noise=noise, variant="plain")
        assert f"CWoLa, screened trees {np.median(curve['sic_at_0.4']):.1f}" in shown(session, "methods")
        assert lines("sic")[0] == pytest.approx(results.band(curve)[1])
    press(session, "methods", "toggle", "cwola")
    assert len(lines("sic")) == 1
    session.update(Options, variant="rotated")
    assert "only with 16 noise features" in shown(session, "methods")


@pytest.mark.parametrize("jet", ["heavier", "lighter"])
def test_the_spectrum_counts_each_passing_event_once(atlas, jet, lines):
    session = open_session(
        atlas, page="resonance", filters=with_jet((), jet), threshold_as="score", score=0.05, detector="cwola"
    )
    session.update(Options, noise=0)
    events = atlas.to_pandas().drop_duplicates("event")
    for name, rows in events.groupby("sample", observed=True):
        assert f"{name} {np.sum(rows.score_cwola >= 0.05):,} of {len(rows):,}" in shown(
            session, "spectrum-key"
        )
    drawn = np.concatenate(lines("spectrum"))[::2]
    assert drawn[drawn > 0.5].sum() == pytest.approx(np.sum(events.score_cwola >= 0.05))
    session.update(detectors=())
    assert "Choose a detector" in shown(session, "spectrum-key")


def test_the_spectrum_follows_the_noise_and_the_lasso(atlas):
    x, y = np.median(atlas.points(atlas.maps[0]), axis=0)
    half = [(x, y - 9), (x + 9, y - 9), (x + 9, y + 9), (x, y + 9)]
    region = {"name": "Right", "shapes": [Shape(atlas.maps[0], half)]}
    session = open_session(atlas, page="resonance", detector="cwola", regions=[region], active=0)
    assert "passes cwola_noise16 " in shown(session, "spectrum-key")
    inside = atlas.to_pandas()[atlas.select(half, atlas.maps[0])].query("is_heavier == 1 and sample == 'QCD'")
    assert f" of {len(inside):,} " in shown(session, "spectrum-key")
    session.update(Options, noise=64)
    assert "no scores with 64 noise features" in shown(session, "spectrum-key")


def test_the_spectrum_of_small_weights_many_samples_and_masses_in_tev(tmp_path):
    table = synthetic_table(800).assign(
        weight=1e-4, sample=[f"s{n % 8}" for n in range(800)], is_signal=False
    )
    atlas = atlas_of(table.assign(mjj=np.linspace(2, 5, 800)), tmp_path / "a")
    chart = spectrum_chart(resolve_view(atlas.store, efficiency=1.0), "mjj")
    assert [mark.label for mark in chart.key] == [f"s{n} 0.01 of 0.01" for n in range(8)]
    assert chart.ylim[0] < 1e-4 < chart.ylim[1] < 1e-2
    assert "GeV" not in chart.x


def test_an_atlas_of_single_jets_still_shows_the_study(tmp_path):
    session = open_session(synthetic_atlas(tmp_path / "jets.atlas", 500), page="resonance")
    assert "no column mjj" in shown(session, "spectrum-key")
    assert "TreeANODE" in shown(session, "methods")


def test_the_spectrum_marks_the_bins_that_a_log_axis_cannot_show(tmp_path):
    masses = np.linspace(3000, 4000, 800)
    weights = np.where(masses > 3900, -2.0, 1.0) * np.random.default_rng(0).lognormal(0, 1, 800)
    table = synthetic_table(800).assign(mjj=masses, weight=weights, sample="QCD", is_signal=False)
    chart = spectrum_chart(
        resolve_view(atlas_of(table, tmp_path / "a").store, detector="mlp", threshold=-99), "mjj"
    )
    marked = np.concatenate([mark.points[:, 0] for mark in chart.marks if isinstance(mark, Dots)])
    assert 3900 < marked.min() < 3925 and marked.max() > 3975
    assert "negative" in chart.note and chart.key[0].label.endswith(f"of {weights.sum():,.0f}")


def test_both_jets_of_an_event_are_not_called_events(atlas):
    titles = [spectrum_chart(resolve_view(atlas.store, jet=jet), "mjj").y for jet in ("lighter", "both")]
    assert titles == ["Weighted events a bin", "Weighted jets a bin"]
