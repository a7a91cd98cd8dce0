import numpy as np
import pytest
from dashboards import open_session, press, shown
from panel.pane import Bokeh
from synthetic import synthetic_atlas

from jetlens import Atlas
from jetlens.query.filters import with_jet
from jetlens.studies import stored
from jetlens.studies.resonant import results
from jetlens_dashboard.pages.resonance.study import Options

CURVES = stored.shipped("resonant/curves")["curves"]


@pytest.fixture(scope="module")
def atlas():
    return Atlas.open("dijets")


def lines(session, title):
    plot = next(pane.object for pane in session.page.select(Bokeh) if title in pane.object.title.text.text)
    return plot.renderers[-1].data_source.data


def test_the_noise_control_picks_the_curves_and_the_table_switches_them(atlas):
    session = open_session(atlas, page="resonance")
    for noise in (0, 64):
        session.update(Options, noise=noise)
        (curve,) = results.find(CURVES, method="cwola", noise=noise, variant="plain")
        assert f"CWoLa, screened trees {np.median(curve['sic_at_0.4']):.1f}" in shown(session, "methods")
        assert lines(session, "Significance")["y"][0] == pytest.approx(results.band(curve)[1])
    press(session, "methods", "toggle", "cwola")
    assert len(lines(session, "Significance")["y"]) == 1
    session.update(Options, variant="rotated")
    assert "only with 16 noise features" in shown(session, "methods")


@pytest.mark.parametrize("jet", ["heavier", "lighter"])
def test_the_spectrum_counts_each_passing_event_once(atlas, jet):
    session = open_session(
        atlas, page="resonance", filters=with_jet((), jet), threshold_as="score", score=0.05, detector="cwola"
    )
    events = atlas.to_pandas().drop_duplicates("event")
    for name, rows in events.groupby("sample", observed=True):
        assert f"{name} {np.sum(rows.score_cwola >= 0.05):,} of {len(rows):,}" in shown(session, "spectrum")
    drawn = 10 ** np.concatenate(lines(session, "Mass spectrum")["y"])[::2]
    assert drawn[drawn > 0.5].sum() == pytest.approx(np.sum(events.score_cwola >= 0.05))
    session.update(detectors=())
    assert "Choose a detector" in shown(session, "spectrum")


def test_an_atlas_of_single_jets_still_shows_the_study(tmp_path):
    session = open_session(synthetic_atlas(tmp_path / "jets.atlas", 500), page="resonance")
    assert "no column mjj" in shown(session, "spectrum")
    assert "TreeANODE" in shown(session, "methods")
