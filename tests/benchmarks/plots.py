"""Why Explore draws its small charts as SVG: the server's time to redraw them, against HoloViews'.

    python tests/benchmarks/plots.py [--atlas jets] [--lassos 20]

Each lasso changes both ROC charts and four histograms. The charts are made beforehand, so only drawing is
timed. HoloViews gets its fastest route, a DynamicMap that updates a lasting figure.
"""

import argparse
import statistics
import time

import holoviews as hv
import numpy as np

import jetlens as jl
from jetlens import queries as q
from jetlens.plot import curves, elements, histograms
from jetlens_dashboard.ui import graphs


def charts_of(atlas, radius):
    middle = np.median(atlas.points(atlas.maps[0]), axis=0)
    square = middle + radius * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    resolved = q.resolve_view(atlas, polygon=square, detectors=atlas.detectors[:2])
    binned = [histograms.histogram_chart(resolved, column) for column in resolved.histogram_columns]
    return [curves.roc_chart(resolved), curves.area_roc_chart(resolved), *binned]


def direct(_):
    return lambda chart: graphs.graph(chart, "plot")


def through_holoviews(first):
    elements.load("bokeh")
    pipe = hv.streams.Pipe(data=first)
    live = hv.DynamicMap(lambda data: elements.overlay(data, bare=True), streams=[pipe])
    plot = hv.renderer("bokeh").get_plot(live)
    return lambda chart: (plot, pipe.send(chart))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlas", default="jets")
    parser.add_argument("--lassos", type=int, default=20)
    arguments = parser.parse_args()
    atlas = jl.Atlas.open(arguments.atlas)
    first, *lassos = (charts_of(atlas, radius) for radius in np.linspace(0.05, 0.15, arguments.lassos + 1))
    medians = {}
    for route in (direct, through_holoviews):
        drawers, seconds = [route(chart) for chart in first], []
        for charts in lassos:
            start = time.process_time()
            for draw, chart in zip(drawers, charts, strict=True):
                draw(chart)
            seconds.append(time.process_time() - start)
        medians[route] = statistics.median(seconds)
        print(f"{route.__name__}: {1000 * medians[route]:.1f} ms of CPU time a lasso")
    print(f"HoloViews takes {medians[through_holoviews] / medians[direct]:.0f} times as long.")


if __name__ == "__main__":
    main()
