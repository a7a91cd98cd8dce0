"""What leaves the dashboard: files, figures and the Python that selects again."""

import io
import runpy

import numpy as np
import pandas as pd
import pytest
from sessions import open_session, press, shown
from synthetic import from_table, synthetic_atlas

from jetlens import Atlas
from jetlens import queries as q
from jetlens.plot.chart import Image
from jetlens_dashboard.pages.explore.panels import export
from jetlens_dashboard.session.snippet import python_for
from jetlens_dashboard.session.state import Region, Window

PLANE = q.Shape("euclidean", [(-0.2, -0.1), (0.3, -0.1), (0.1, 0.2)])
HOLE = q.Shape("poincare", [(0, 0), (0.3, 0), (0.1, 0.3)], subtract=True)


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("export") / "it's.atlas", 2000)


@pytest.fixture(scope="module")
def session(atlas):
    session = open_session(atlas, panel="export", regions=[Region(name="A", shapes=[PLANE])], active=0)
    session.files = {}
    session.bridge.download = session.files.__setitem__
    return session


@pytest.mark.parametrize(
    "selection",
    [
        q.Selection(),
        q.Selection(filters=(q.Filter.parse("signal: 90 < mass < 200 or abs(eta) > 1 and tau21 != 0.5"),)),
        q.Selection((PLANE, HOLE), samples_off=("QCD",)),
        q.Selection(filters=tuple(map(q.Filter.parse, ("mass>90", "n_constituents!=30", "is_signal=1")))),
        q.Selection(filters=tuple(map(q.Filter.parse, ("signal: mass>200", "signal: n_constituents!=30")))),
        q.Selection(
            (HOLE, PLANE), invert=True, brushes=(q.Brush("mass", 90.1, None), q.Brush("tau21", None, 0.45))
        ),
    ],
)
def test_the_python_makes_the_same_selection(atlas, selection, tmp_path):
    (tmp_path / "again.py").write_text(python_for(atlas, selection))
    rows = runpy.run_path(tmp_path / "again.py")["selection"].index
    assert rows.tolist() == q.rows(q.map_index(atlas.store), selection).tolist() != []


def test_the_python_keeps_the_jets_on_the_edge_of_a_brush(tmp_path):
    table = pd.DataFrame({"a": [0, 1, 2], "b": [0, 1, 2], "v": np.float32([0.7, 0.8, 0.9])})
    atlas = from_table(table, tmp_path / "a.atlas", {"map": ("a", "b")})
    selection = q.Selection(brushes=(q.Brush("v", 0.7, 0.9),))
    (tmp_path / "again.py").write_text(python_for(atlas, selection))
    rows = runpy.run_path(tmp_path / "again.py")["selection"].index
    assert rows.tolist() == q.rows(q.map_index(atlas.store), selection).tolist() == [0, 1]


def test_tables(session, atlas):
    press(session, "export", "file", "selection.csv")
    jets = pd.read_csv(io.BytesIO(session.files["it_s-selection.csv"]))
    assert jets["row"].tolist() == np.flatnonzero(atlas.select(PLANE.vertices)).tolist()
    press(session, "export", "file", "curves.parquet")
    curves = pd.read_parquet(io.BytesIO(session.files["it_s-curves.parquet"]))
    assert set(curves["jets"]) == {"all", "selection"}
    assert set(curves["detector"]) >= {"autoencoder", "mlp"}


@pytest.mark.parametrize(
    ("name", "start"), [("map.png", b"\x89PNG"), ("roc.pdf", b"%PDF"), ("histograms.svg", b"<?xml")]
)
def test_figures(session, name, start):
    press(session, "export", "file", name)
    assert session.files[f"it_s-{name}"].startswith(start)


def test_a_second_download_is_not_dropped(atlas):
    session, files, jobs = open_session(atlas, panel="export"), {}, []
    session.bridge.download, session._in_background = files.__setitem__, jobs.append
    for name in ("selection.csv", "curves.csv", "curves.csv"):
        press(session, "export", "file", name)
    assert "Preparing" in shown(session, "export")
    for job in jobs:
        job()
    assert (len(jobs), sorted(files)) == (2, ["it_s-curves.csv", "it_s-selection.csv"])


def test_the_colour_bar_of_a_thin_map_can_be_read(atlas):
    (bar,) = atlas.plot.figure(atlas.plot.map(colour_by="density", size=(200, 200))).axes[0].child_axes
    low, high = bar.get_ylim()
    assert high < 10 and sum(low <= tick <= high for tick in bar.get_yticks()) >= 2


def chart(session, what):
    return export.charts(session.resolved, what)[0]


def test_the_figure_of_the_map_shows_what_is_in_view(atlas):
    session = open_session(atlas, window=Window(x=0.1, y=0, width=0.2, height=0.1))
    assert (*chart(session, "map").xlim, *chart(session, "map").ylim) == pytest.approx(
        (0, 0.2, -0.05, 0.05), abs=1e-3
    )
    middles = []
    for centre in ((0.3, 0), None):
        session.update(embedding="poincare", window=None, centre=centre)
        pixels = next(mark for mark in chart(session, "map").marks if isinstance(mark, Image))
        middles.append(np.nonzero(pixels.values)[1].mean())
    assert middles[0] < middles[1] - 20


def test_figures_hold_every_region_the_filters_and_the_screens_numbers(atlas):
    other = Region(name="B", shapes=[q.Shape("euclidean", [(0, 0), (0.3, 0), (0, -0.3)])], colour=1)
    regions = [Region(name="A", shapes=[PLANE], inverted=True), other]
    session = open_session(atlas, regions=regions, active=0, brushes=[q.Brush("mass", 100, None)], bins=16)
    the_map = chart(session, "map")
    assert {(mark.label, mark.dash) for mark in the_map.key[-2:]} == {
        ("left out of A", "dashed"),
        ("B", "solid"),
    }
    assert f"{((atlas.column('mass') >= 100) & ~atlas.select(PLANE.vertices)).sum():,} jets" in the_map.note
    assert [mark.label for mark in chart(session, "histograms").key] == ["the rest", "B", "A"]
    curves = [mark.label for mark in chart(session, "roc").key if mark.label.startswith("mlp")]
    assert [label[:-8] for label in curves] == ["mlp", "mlp in A"]
    assert all(label[-6:-1] in shown(session, "numbers") for label in curves)


def test_a_selection_past_the_limit_is_refused(session, monkeypatch):
    monkeypatch.setattr(export, "MAX_VALUES", 1000)
    press(session, "export", "file", "selection.root")
    assert "Copy the Python instead" in shown(session, "toast")
    assert "it_s-selection.root" not in session.files


def test_a_file_that_is_no_view_changes_nothing(session):
    before = session.state
    press(session, "export", "load", "sample,mass\n")
    assert session.state == before
    assert "not a jetlens view" in shown(session, "toast")


def test_an_overwritten_score_is_reported_without_the_servers_path(tmp_path):
    atlas = synthetic_atlas(tmp_path / "a.atlas", 300)
    atlas.add_scores(np.arange(300.0), "mine")
    session = open_session(Atlas.open(atlas.path), panel="export")
    atlas.add_scores(-np.arange(300.0), "mine", overwrite=True)
    press(session, "export", "file", "selection.csv")
    assert "The atlas has changed on disk." in shown(session, "toast")
    assert tmp_path.name not in shown(session, "toast") and session.is_outdated
