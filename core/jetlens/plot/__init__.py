"""Publication figures. They touch no global state, so a server may draw them on any thread."""

from jetlens.plot.curves import curves_figure, efficiencies_figure
from jetlens.plot.histograms import histograms_figure, sculpting_figure
from jetlens.plot.maps import coverage_figure, map_figure
from jetlens.plot.style import FORMATS, render

__all__ = [
    "FORMATS",
    "coverage_figure",
    "curves_figure",
    "efficiencies_figure",
    "histograms_figure",
    "map_figure",
    "render",
    "sculpting_figure",
]
