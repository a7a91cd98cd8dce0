from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from brute_force import SELECTIONS, atlas_of
from matplotlib import pyplot
from matplotlib.text import Text
from synthetic import synthetic_table

from jetlens import JetlensError
from jetlens import plot as figures
from jetlens import query as q

NAME = r"_$\broken{$"
LASSO = SELECTIONS["lasso"]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    table = synthetic_table(5000, n_detectors=2).rename(columns={"score_mlp": f"score_{NAME}", "pt": NAME})
    table["sample"] = table["sample"].cat.rename_categories({"2p170": NAME})
    return q.map_index(atlas_of(table, tmp_path_factory.mktemp("figures") / "a"))


def test_figures_draw_on_threads_with_names_as_text_and_no_global_state(index):
    mpl.get_backend()  # matplotlib picks it on first use, which would count as a change
    settings = dict(mpl.rcParams.copy())
    jobs = {
        "png": lambda: figures.map_figure(index, LASSO, NAME),
        "pdf": lambda: figures.curves_figure(index, index.store.detectors),
        "svg": lambda: figures.histograms_figure(index, [NAME], LASSO, (NAME, q.Cut()), log=True),
    }

    def draw(file_format):
        figure = jobs[file_format]()
        assert any(text.get_text().startswith(NAME) for text in figure.findobj(Text))
        return figures.render(figure, file_format)[:4]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(draw, jobs)) == [b"\x89PNG", b"%PDF", b"<?xm"]
    assert dict(mpl.rcParams.copy()) == settings
    assert not pyplot.get_fignums()


def test_the_curves_are_the_queries(index):
    ordinary, _, adjusted = figures.curves_figure(index, [NAME], colours={NAME: "#123456"}).axes
    curve, point = q.roc(index, NAME), q.working_point(index, NAME)
    np.testing.assert_array_equal(ordinary.lines[0].get_data(), (curve.fpr, curve.tpr))
    assert adjusted.lines[1].get_xydata().tolist() == [[point.area_fpr, point.area_tpr]]
    assert ordinary.lines[0].get_color() == "#123456"


def test_an_empty_selection_is_explained_in_the_figure(index):
    nothing, cuts = q.Selection(invert=True), {NAME: q.Cut()}
    for figure in (
        figures.curves_figure(index, [NAME], selection=nothing),
        figures.histograms_figure(index, ["mass"], nothing, log=True),
        figures.coverage_figure(index, cuts, nothing),
        figures.efficiencies_figure(index, cuts, nothing),
    ):
        assert "No jets are selected." in [text.get_text() for text in figure.findobj(Text)]
        figure.draw_without_rendering()
    with pytest.raises(JetlensError, match="pdf, svg, png"):
        figures.render(figure, "gif")
