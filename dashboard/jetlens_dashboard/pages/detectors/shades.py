"""Images with a few colours, sent as one byte a pixel."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import ColumnDataSource, LinearColorMapper
from bokeh.plotting import figure

_CLEAR = "#00000000"


def blend(start: str, end: str, steps: int) -> list[str]:
    """
    >>> blend("#000000", "#ff0040", 3)
    ['#000000', '#800020', '#ff0040']
    """
    first, last = (list(bytes.fromhex(colour[1:])) for colour in (start, end))
    return ["#" + bytes(shade).hex() for shade in np.linspace(first, last, steps).round().astype(np.uint8)]


class Raster:
    def __init__(self, plot: figure) -> None:
        self._source = ColumnDataSource(
            {name: [] for name in ("image", "x", "y", "dw", "dh")}, syncable=False
        )
        self._mapper = LinearColorMapper(palette=[_CLEAR], low=-0.5, high=0.5)
        plot.image("image", "x", "y", "dw", "dh", source=self._source, color_mapper=self._mapper)

    def show(self, codes: np.ndarray, colours: Sequence[str], extent: Sequence[float]) -> None:
        """`codes` are positions in `colours`, or NaN for no colour."""
        x0, x1, y0, y1 = extent
        self._mapper.update(palette=[_CLEAR, *colours], high=len(colours) + 0.5)
        image = np.nan_to_num(codes + 1).astype(np.uint8)
        self._source.data = {"image": [image], "x": [x0], "y": [y0], "dw": [x1 - x0], "dh": [y1 - y0]}
