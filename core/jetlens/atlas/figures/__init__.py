"""Publication figures. They touch no global state, so a server may draw them on any thread."""

from jetlens.atlas.figures.curves import curves_figure, efficiencies_figure
from jetlens.atlas.figures.histograms import histograms_figure, sculpting_figure
from jetlens.atlas.figures.maps import coverage_figure, map_figure
from jetlens.atlas.figures.style import FORMATS, render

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
