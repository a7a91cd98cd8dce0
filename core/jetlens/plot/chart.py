"""What a plot shows, as plain data: marks on a pair of axes.

A chart can be made on any thread and needs no plotting library. Sizes are in screen pixels.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from jetlens.plot.palette import GREY, LIGHT, Theme

Span = tuple[float, float]
Extent = tuple[float, float, float, float]  # x0, x1, y0, y1
Dash = Literal["solid", "dashed", "dotted"]
Marker = Literal["circle", "square", "up", "down", "cross"]
Details = Mapping[str, Sequence[object] | np.ndarray]

LONGEST_NAME = 32


@dataclass(frozen=True, eq=False)
class Curve:
    """A line through (n, 2) points, with a gap at each NaN. A mark with a label is in the legend.

    `details` are columns to show, in place of x and y, for the point that is above or below the mouse.
    """

    points: np.ndarray
    colour: str
    label: str = ""
    width: float = 1.8
    dash: Dash = "solid"
    alpha: float = 1
    details: Details = field(default_factory=dict)


class Outline(Curve):
    """A line that is a shape and not a function of x, such as a region's edge or a set of error bars."""


@dataclass(frozen=True, eq=False)
class Band:
    """The area between `low` and `high` along `x`."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    colour: str
    label: str = ""
    alpha: float = 0.2


class Bars(Band):
    """A filled histogram. Its band runs along `steps` and stands on zero."""


@dataclass(frozen=True, eq=False)
class Dots:
    """Markers of diameter `size` at (n, 2) points. `details` are columns to show for the dot pointed at."""

    points: np.ndarray
    colour: str
    label: str = ""
    size: float | np.ndarray = 9
    fill: str | None = None  # if not `colour`
    marker: Marker = "circle"
    alpha: float = 1
    details: Details = field(default_factory=dict)
    edges: Sequence[str] = ()  # a colour for each dot, if they differ
    fills: Sequence[str] = ()


@dataclass(frozen=True)
class Scale:
    """Colours for the values in `span`. With a title it is shown as a colour bar.

    It is `clipped` if there are values beyond the span, which then have the colours of its ends.
    """

    colours: Sequence[str]
    span: Span
    title: str = ""
    log: bool = False
    clipped: bool = False


@dataclass(frozen=True, eq=False)
class Image:
    """Values coloured by `scale` and clear where NaN, or with no scale uint32 RGBA. Row 0 is at y0."""

    values: np.ndarray
    extent: Extent
    scale: Scale | None = None

    def without_bar(self) -> "Image":
        return replace(self, scale=self.scale and replace(self.scale, title=""))


@dataclass(frozen=True, eq=False)
class Labels:
    points: np.ndarray
    texts: Sequence[str]
    colour: str
    background: str | None = None


Mark = Curve | Band | Dots | Image | Labels | Scale


@dataclass(frozen=True, eq=False)
class Chart:
    """Marks, drawn in order, on axes titled `x` and `y`.

    `note` says which jets and settings the chart is of, and `reason` why it is empty, if it is. `size` is
    that of the frame, `equal` gives both axes one scale, and `below` is a panel to go under this one.
    """

    marks: Sequence[Mark]
    x: str
    y: str
    xlim: Span
    ylim: Span
    title: str = ""
    note: str = ""
    reason: str = ""
    log_y: bool = False
    equal: bool = False
    size: tuple[int, int] = (420, 340)
    legend: Literal["top_right", "bottom_right", "right"] | None = "top_right"
    xticks: Sequence[str] = ()  # names for 0, 1, 2, ...
    yticks: Sequence[str] = ()
    below: "Chart | None" = None
    theme: Theme = LIGHT

    def but(self, **changes: Any) -> "Chart":
        return replace(self, **changes)

    @property
    def key(self) -> list[Curve | Band | Dots]:
        return [mark for mark in self.marks if isinstance(mark, Curve | Band | Dots) and mark.label]


def colour_bar(marks: Iterable[Mark]) -> Scale | None:
    scales = (mark.scale if isinstance(mark, Image) else mark for mark in marks)
    return next((scale for scale in scales if isinstance(scale, Scale) and scale.title), None)


def swatch(colour: str, label: str, marker: Marker = "square") -> Dots:
    """An entry for the legend that draws nothing in the frame."""
    return Dots(np.full((1, 2), np.nan), colour, label, marker=marker)


def guide(start: Span, end: Span, colour: str = GREY) -> Outline:
    """A thin dashed line to compare with."""
    return Outline(np.array([start, end], float), colour, width=1, dash="dashed")


def strokes(lines: Iterable[np.ndarray]) -> np.ndarray:
    """Several (n, 2) lines as one with gaps between them, which is far cheaper to send and to draw."""
    gap = np.full((1, 2), np.nan)
    return np.concatenate([gap, *(part for line in lines for part in (line, gap))])


def steps(edges: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The top of a histogram, as a line."""
    return np.column_stack([np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)])


def short(name: str, longest: int = LONGEST_NAME) -> str:
    """A name that fits a legend. The middle goes, because long names tend to differ at their ends.

    >>> short("autoencoder_trained_on_the_whole_of_run_3_v2")
    'autoencoder_trai…ole_of_run_3_v2'
    """
    half = longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}"


@lru_cache(maxsize=64)
def short_names(names: tuple[str, ...], longest: int = LONGEST_NAME) -> Mapping[str, str]:
    """Each name made `short`, and no two alike. Those that would be keep the part in which they differ.

    >>> names = "autoencoder_with_lr1_on_run_3_data", "autoencoder_with_lr5_on_run_3_data"
    >>> list(short_names(names, 20).values())
    ['auto…lr1…data', 'auto…lr5…data']
    """
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(short(name, longest), []).append(name)
    labels = {name: label for label, group in alike.items() for name in group}
    end = longest // 5
    room = longest - 2 * end - 2
    for group in alike.values():
        if len(group) > 1 and room > 3:
            middles = _differing(group, room)
            fitted = short_names(middles, room)
            for name, middle in zip(group, middles, strict=True):
                labels[name] = f"{name[:end]}…{fitted[middle]}…{name[-end:]}"
    counts = Counter(labels.values())
    return {
        name: label if counts[label] == 1 else f"{place}: {label}"
        for place, (name, label) in enumerate(labels.items(), 1)
    }


def _differing(names: Sequence[str], room: int) -> tuple[str, ...]:
    """The names without the start and the end that they share, but with whole words if those fit."""
    head = _shared_start(names)
    tail = _shared_start([name[len(head) :][::-1] for name in names])[::-1]
    middles = [name[len(head) : len(name) - len(tail)] for name in names]
    before, after = re.split(r"[\W_]", head)[-1], re.split(r"[\W_]", tail)[0]
    fits = len(before + max(middles, key=len) + after) <= room
    return tuple(before + middle + after if fits else middle for middle in middles)


def _shared_start(names: Sequence[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in alike)
