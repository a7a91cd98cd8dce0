"""Explore's plots are those of `atlas.plot`, however many changes have been written into them."""

import holoviews as hv
import numpy as np
import pytest
from panel.pane import Bokeh
from sessions import draw, figures, open_session, press
from synthetic import synthetic_atlas

from jetlens.plot import elements
from jetlens.plot.chart import Band, Bars, Chart, Curve, Dots, Image, Labels, Outline, Scale
from jetlens.plot.live import LivePlot, Place
from jetlens_dashboard.ui import plots, spares

LEFT = [(-0.3, -0.2), (0.05, -0.2), (0.05, 0.2), (-0.3, 0.2)]
LOOK = ("line_color", "line_width", "line_dash", "line_alpha", "fill_color", "fill_alpha")
TOP = [(-0.3, 0), (0.4, 0), (0.4, 0.3), (-0.3, 0.3)]


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("live") / "a.atlas", 4000, weighted=True)


def drawn(figure):
    """Each glyph's type, look and data, without those that are empty or only fill a legend."""
    found = []
    for renderer in figure.renderers:
        glyph, data = renderer.glyph, dict(renderer.data_source.data)
        is_empty = not any(map(len, data.values()))
        if not is_empty and not (type(glyph).__name__ == "Scatter" and np.isnan(data["x"]).all()):
            columns = {name: np.asarray(values) for name, values in data.items()}
            look = [getattr(glyph, name, None) for name in LOOK]
            look = [repr(each) if hasattr(each, "field") else each for each in look]
            found.append((type(glyph).__name__, look, columns))
    return found


def rendered(chart):
    live = LivePlot(chart, Place("plot"))
    live.take_over(hv.render(live.overlay, backend="bokeh"))
    return live


def test_the_page_holds_what_the_library_returns_and_a_lasso_sends_only_data(atlas):
    session = open_session(atlas)
    assert not session.page.select(Bokeh)
    names = ("ROC", "Area-adjusted ROC", "histogram", "map")
    shown = [figures(session, name)[0] for name in names]
    models = [figure.references() for figure in shown]
    draw(session, LEFT)
    draw(session, TOP)
    press(session, "threshold", "value", "0.2")
    assert [figures(session, name)[0] for name in names] == shown
    assert [figure.references() for figure in shown] == models

    plot, view = atlas.plot, session.state
    expected = [plot.roc(view), plot.area_roc(view), plot.histogram("mass", view)]
    for figure, fresh in zip(shown, map(hv.render, expected), strict=False):
        np.testing.assert_equal(drawn(figure), drawn(fresh))
        assert (figure.y_range.start, figure.y_range.end) == (fresh.y_range.start, fresh.y_range.end)

    x, y = shown[-1].x_range, shown[-1].y_range
    window = {"x": (x.start + x.end) / 2, "y": (y.start + y.end) / 2}
    window |= {"width": x.end - x.start, "height": y.end - y.start}
    session.update(window=window)
    np.testing.assert_equal(drawn(shown[-1]), drawn(hv.render(plot.map(session.state, size=(500, 600)))))


def every_mark(seed, n):
    rng = np.random.default_rng(seed)
    points, x = rng.random((n, 2)), np.repeat(np.arange(n + 1.0), 2)[1:-1]
    colours = [f"#{each:06x}" for each in rng.integers(2**24, size=n)]
    heights, black = np.repeat(rng.random(n), 2), "#000000"
    line = {"width": 1 + seed, "dash": ("solid", "dashed")[seed], "alpha": 1 - seed / 2}
    marks = [
        Image(rng.integers(2**32, size=(n, 3), dtype=np.uint32), (0, n, 0, 2)),
        Image(rng.random((n, 3)), (0, 1, 0, n), Scale((black, "#ffffff"), (0, 1))),
        Band(x, heights / 2, heights, colours[0], alpha=0.2 + seed / 2),
        Bars(x, 0 * x, heights, colours[1], alpha=0.2 + seed / 2),
        Curve(points, colours[2], f"curve {seed}", **line),
        Outline(points, black),
        Dots(points, black, size=rng.random(n), details={"<a>": points[:, 0]}, edges=colours, fills=colours),
        Labels(points, colours, black),
    ]
    return Chart(marks, f"x {seed}", "y", (0, n), (0, 2))


def test_new_data_of_every_mark_is_what_holoviews_would_have_drawn():
    live = rendered(every_mark(0, 4))
    renderers, chart = list(live.figure.renderers), every_mark(1, 6)
    live.show(chart.but(x="x 0"))
    assert list(live.figure.renderers) == renderers
    np.testing.assert_equal(drawn(live.figure), drawn(hv.render(elements.overlay(chart))))
    assert (live.figure.x_range.end, renderers[4].name) == (6, "curve 1")


def test_marks_come_and_go_with_their_tooltips():
    chart = every_mark(0, 4)
    live = rendered(chart.but(marks=[]))
    live.show(chart.but(marks=chart.marks[::-1]))
    live.show(chart)
    np.testing.assert_equal(drawn(live.figure), drawn(hv.render(elements.overlay(chart))))
    live.show(chart.but(marks=chart.marks[4:5]))
    (tool,) = live.figure.hover
    assert [renderer.name for renderer in tool.renderers if renderer.name] == ["curve 0"]
    assert [title for title, _ in tool.tooltips] == ["", "x 0", "y"]


def test_a_zoom_outlasts_new_data():
    live = rendered(every_mark(0, 4))
    live.figure.x_range.end = 1
    live.show(every_mark(1, 4))
    assert live.figure.x_range.end == 1


def test_a_plot_that_was_built_ahead_keeps_nothing_of_the_chart_it_was_built_from():
    theirs, ours = every_mark(0, 4), every_mark(1, 6)
    spares.SPARES.build([(Place("plot"), theirs)])
    plot = plots.Plot("plot")
    plot.show(ours)
    figure = plot.figure
    assert figure is not None and plot.shown.get_root().select_one({"name": "plot"}) is figure
    np.testing.assert_equal(drawn(figure), drawn(hv.render(elements.overlay(ours))))
    sent = repr([model.properties_with_values() for model in figure.references()])
    assert "curve 1" in sent and "curve 0" not in sent and "'x 0'" not in sent
    assert spares.SPARES.take(Place("plot"), ours) is None
