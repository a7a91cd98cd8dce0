"""The peer of dashboard.py: a bare Panel page with one image, six small plots, and a lasso that redraws them.

It reads no data and works nothing out, so its times are what Panel, Bokeh and the browser cost. With
`--args widgets` it also has Explore's controls as Panel's own widgets, which do nothing.
"""

import sys

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry
from bokeh.models import ColumnDataSource, CustomJS, LassoSelectTool
from bokeh.plotting import figure

pn.extension()
rng = np.random.default_rng(0)


def two_lines():
    return {"x": np.linspace(0, 1, 100), "a": rng.random(100), "b": rng.random(100)}


def redraw(event):
    if event.final:
        with pn.io.unlocked():
            for source in sources:
                source.data = two_lines()


def widgets():
    """A group of buttons for each of Explore's, and its lists, fields, slider and blocks of text."""

    def names(count):
        return [f"name {number}" for number in range(count)]

    return [
        *(pn.widgets.RadioButtonGroup(options=names(count)) for count in (5, 2, 3, 3, 2, 4, 4, 7)),
        *(pn.widgets.CheckButtonGroup(options=names(count)) for count in (9, 6, 11, 2, 4, 5)),
        *(pn.widgets.Select(options=names(count)) for count in (4, 30, 25)),
        *(pn.widgets.Button(label=name) for name in names(9)),
        *(pn.widgets.TextInput() for _ in range(4)),
        pn.widgets.FloatSlider(),
        *(pn.pane.HTML(name) for name in names(10)),
    ]


lasso = LassoSelectTool(renderers=[], continuous=False)
limits = {"x_range": (-0.4, 0.4), "y_range": (-0.4, 0.4)}
image = figure(width=600, height=600, tools=[lasso], active_drag=lasso, name="map", **limits)
image.image_rgba([rng.integers(2**32, size=(600, 600), dtype=np.uint32)], -0.4, -0.4, 0.8, 0.8)
image.on_event(SelectionGeometry, redraw)
sources = [ColumnDataSource(two_lines()) for _ in range(6)]
plots = [figure(width=300, height=200, tools="", toolbar_location=None) for _ in sources]
for plot, source in zip(plots, sources, strict=True):
    plot.line("x", "a", source=source)
    plot.line("x", "b", source=source)
# The dashboard's page marks each frame in the same way, so one stopwatch times both.
MARK = """() => requestAnimationFrame(() => setTimeout(() => {
  const {dataset} = document.documentElement
  Object.assign(dataset, {jetlensFrame: Number(dataset.jetlensFrame ?? 0) + 1, jetlensBusy: false})
}))"""
sources[-1].js_on_change("data", CustomJS(code=f"export default {MARK}"))
pn.state.curdoc.js_on_event("document_ready", CustomJS(code=f"export default {MARK}"))
page = pn.Row(image, pn.GridBox(*plots, ncols=2))
if "widgets" in sys.argv:
    page.append(pn.Column(*widgets()))
page.servable()
