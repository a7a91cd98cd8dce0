"""Why a page writes data into its plots: the server's time for that, against a HoloViews `DynamicMap`.

    python tests/benchmarks/plots.py [--atlas jets] [--lassos 10]

Each lasso changes the map, both ROC charts and four histograms. The charts are made beforehand, so only the
drawing is timed.
"""

import argparse
import statistics
import time

import holoviews as hv
import numpy as np

import jetlens as jl
from jetlens.measures.arguments import resolve_view
from jetlens.plot import curves, elements, histograms, maps
from jetlens.plot.live import LivePlot, Place


def charts_of(atlas, radius):
    middle = np.median(atlas.points(atlas.maps[0]), axis=0)
    square = middle + radius * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    resolved = resolve_view(atlas.store, polygon=square, detectors=atlas.detectors[:2])
    binned = [histograms.histogram_chart(resolved, column) for column in resolved.histogram_columns]
    return [maps.map_chart(resolved), curves.roc_chart(resolved), curves.area_roc_chart(resolved), *binned]


def data_only(first):
    live = LivePlot(first, Place("plot"))
    live.take_over(hv.render(live.overlay, backend="bokeh"))
    return live.show


def dynamic_map(first):
    pipe = hv.streams.Pipe(data=first)
    live = hv.DynamicMap(lambda data: elements.overlay(data, bare=True), streams=[pipe])
    plot = hv.renderer("bokeh").get_plot(live)
    return lambda chart: (plot, pipe.send(chart))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlas", default="jets")
    parser.add_argument("--lassos", type=int, default=10)
    arguments = parser.parse_args()
    atlas = jl.Atlas.open(arguments.atlas)
    first, *lassos = (charts_of(atlas, radius) for radius in np.linspace(0.05, 0.15, arguments.lassos + 1))
    medians = {}
    for route in (data_only, dynamic_map):
        drawers, seconds = [route(chart) for chart in first], []
        for charts in lassos:
            start = time.process_time()
            for draw, chart in zip(drawers, charts, strict=True):
                draw(chart)
            seconds.append(time.process_time() - start)
        medians[route] = statistics.median(seconds)
        print(f"{route.__name__}: {1000 * medians[route]:.1f} ms of CPU time a lasso")
    print(f"A DynamicMap takes {medians[dynamic_map] / medians[data_only]:.0f} times as long.")


if __name__ == "__main__":
    main()
