"""The look of a figure on paper, after mplhep's styles for the LHC experiments.

It is set on each figure's own artists, because Matplotlib's rcParams are shared by every thread of a server.
"""

import io

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullFormatter, NullLocator

from jetlens.view.validation import one_of

FORMATS = ("pdf", "svg", "png")
_HEP = mplhep.style.CMS
# The first font comes with mplhep, and the second has the subscripts.
_FONTS = ["TeX Gyre Heros", "DejaVu Sans"]
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def dress(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Ticks inwards on all four sides, and axis titles at the far ends, as the LHC experiments draw them."""
    axes.minorticks_on()
    axes.spines[:].set_visible(True)
    axes.tick_params(which="both", direction=_HEP["xtick.direction"], top=True, right=True)
    axes.tick_params(which="major", length=7, labelsize=11, labelfontfamily=_FONTS)
    axes.tick_params(which="minor", length=3.5)
    axes.set_xlabel(x, loc=_HEP["xaxis.labellocation"], fontsize=13)
    axes.set_ylabel(y, loc=_HEP["yaxis.labellocation"], fontsize=13)
    axes.set_title(title, loc="left", fontsize=10)


def restyle(axes: Axes) -> None:
    """Dress axes that HoloViews has drawn on, keeping their titles."""
    title = axes.get_title() or axes.get_title("left")
    axes.set_title("")
    dress(axes, axes.get_xlabel(), axes.get_ylabel(), title)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator):  # names, with nothing between them
            axis.set_minor_locator(NullLocator())
            axis.set_tick_params(length=0)
    for name in axes.get_xticklabels():
        if name.get_rotation():
            name.set(ha="right", rotation_mode="anchor")
    if axes.get_yscale() == "log":
        # Matplotlib's own labels go through its one mathtext parser, which threads cannot share.
        axes.yaxis.set_major_formatter(FuncFormatter(_power_of_ten))
        axes.yaxis.set_minor_locator(LogLocator(subs=range(2, 10)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    finished(axes.figure)  # type: ignore[arg-type]


def colour_bar(axes: Axes, coloured: ScalarMappable, title: str, place: int = 0) -> None:
    """A colour bar that stays beside its axes. `place` counts those that are there already."""
    bar = axes.figure.colorbar(coloured, cax=axes.inset_axes((1.04 + 0.25 * place, 0, 0.045, 1)))
    bar.set_label(title, fontsize=11)
    if bar.ax.get_yscale() == "log":
        low, high = bar.ax.get_ylim()
        bar.ax.yaxis.set(major_formatter=FuncFormatter(_power_of_ten), minor_formatter=NullFormatter())
        if high < 100 * low:  # there may be only one power of ten
            plain = FuncFormatter(lambda value, _: f"{value:g}")
            bar.ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=plain)


def _power_of_ten(value: float, _: int) -> str:
    return f"{value:g}" if 0.01 <= value <= 1000 else "10" + f"{np.log10(value):.0f}".translate(_SUPERSCRIPTS)


def finished(figure: Figure) -> Figure:
    """Set the fonts. Users' names stay text: a pair of dollar signs in one is not mathematics."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=_FONTS)
    return figure


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as the content of a PDF, SVG or PNG file."""
    one_of(file_format, FORMATS, "figure format")
    content = io.BytesIO()
    figure.savefig(content, format=file_format, dpi=200, bbox_inches="tight")
    return content.getvalue()
