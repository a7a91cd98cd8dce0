"""The look of every figure, set on its own artists: rcParams and pyplot are shared between threads."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import mplhep  # noqa: F401  # registers its fonts
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jetlens.jets.observables import LABELS
from jetlens.query.validation import one_of
from jetlens.store.columns import SCORE_PREFIX

Colours = Mapping[str, str] | None

FORMATS = ("pdf", "svg", "png")
GREY = "#717581"
# The first font comes with mplhep, and the second has the subscripts.
_FONTS = ["TeX Gyre Heros", "DejaVu Sans"]
# Petroff's colour-blind-safe ten, with other hues for its two greys, which are kept for background.
_PALETTE = (
    "#3f90da",
    "#ffa90e",
    "#bd1f01",
    "#12a58b",
    "#832db6",
    "#a96b59",
    "#e76300",
    "#b9ac70",
    "#e377c2",
    "#92dadd",
)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST_NAME = 32


def palette(names: Sequence[str], chosen: Colours) -> dict[str, str]:
    return dict(zip(names, cycle(_PALETTE))) | dict(chosen or {})


def short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def axis_title(column: str) -> str:
    if column.startswith(SCORE_PREFIX):
        return f"{short(column.removeprefix(SCORE_PREFIX))} score"
    return LABELS.get(column, short(column))


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def dress(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Ticks inwards on all four sides, and axis titles at the far ends, as the LHC experiments draw them."""
    axes.minorticks_on()
    axes.tick_params(which="both", direction="in", top=True, right=True, labelsize=11, labelfontfamily=_FONTS)
    axes.tick_params(which="major", length=7)
    axes.tick_params(which="minor", length=3.5)
    axes.set_xlabel(x, loc="right", fontsize=13)
    axes.set_ylabel(y, loc="top", fontsize=13)
    axes.set_title(title, loc="left", fontsize=11)


def log_y(axes: Axes) -> None:
    """With plain tick labels, since matplotlib's own go through its one shared mathtext parser."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(FuncFormatter(_power_of_ten))
    axes.yaxis.set_minor_locator(LogLocator(subs=range(2, 10)))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _power_of_ten(value: float, _: int) -> str:
    return f"{value:g}" if 0.01 <= value <= 1000 else "10" + f"{np.log10(value):.0f}".translate(_SUPERSCRIPTS)


def say(axes: Axes, message: str) -> None:
    axes.text(0.5, 0.5, message, transform=axes.transAxes, ha="center", va="center", color=GREY, wrap=True)


def finished(figure: Figure) -> Figure:
    """Users' names stay text: a pair of dollar signs in one is not mathematics."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=_FONTS)
    return figure


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as the content of a PDF, SVG or PNG file."""
    one_of(file_format, FORMATS, "figure format")
    content = io.BytesIO()
    figure.savefig(content, format=file_format, dpi=200)
    return content.getvalue()
