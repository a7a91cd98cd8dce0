"""The peer of dashboard.py: a bare Panel page with one image, six small plots, and a lasso that redraws them.

It reads no data and works nothing out, so its times are what Panel, Bokeh and the browser cost.
"""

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
pn.Row(image, pn.GridBox(*plots, ncols=2)).servable()
