"""The peer of dashboard.py: the same map and histograms, linked by HoloViews' own `link_selections`."""

import sys

import holoviews as hv
import panel as pn
from holoviews.operation.datashader import datashade

from jetlens.atlas import Atlas

hv.extension("bokeh")
columns = ["mass", "tau21", "tau32", "tau43"]
table = Atlas.open(sys.argv[1]).to_pandas(["euclidean_x", "euclidean_y", *columns])
points = hv.Points(table, ["euclidean_x", "euclidean_y"], columns)
link = hv.link_selections.instance()
options = {"width": 560, "height": 640, "active_tools": ["lasso_select"]}
the_map = link(datashade(points).opts(**options, backend_opts={"plot.name": "map"}))
histograms = [link(hv.operation.histogram(points, dimension=column, num_bins=50)) for column in columns]
pn.Row(the_map, hv.Layout(histograms).cols(2)).servable()
