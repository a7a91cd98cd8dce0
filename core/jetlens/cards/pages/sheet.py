"""One A4 page that is filled from the top. Positions are in inches from its top left corner."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from jetlens.plot import style
from jetlens.plot.palette import GREY, LIGHT

WIDTH, HEIGHT = 8.27, 11.69
LEFT, RIGHT, TOP, BOTTOM = 0.55, 7.72, 0.42, 11.08
ACROSS = RIGHT - LEFT
TINY, SMALL, TEXT = 6.2, 7.0, 8.0
WARNING, PALE = "#b3261e", "#f1f3f7"
_COLOURS: dict[str | int, str] = {
    0: LIGHT.accent,
    1: "#c2378a",
    2: "#a88400",
    3: "#6a5fe0",
    "reference": "#008c66",
    "best_unsupervised": "#a96b59",
    "best_cut": "#e76300",
    "mass_cut": "#e76300",
}
_LETTER = 0.0065  # the inches that an average letter takes for each point of its size
_LEADING = 1.25
_REACH = 0.06  # how near to a point the pointer must come


def colour_of(key: str | int) -> str:
    """Of a detector by its place on the card, or of a reference by its key."""
    return _COLOURS.get(key, GREY)


def letters(width: float, size: float) -> int:
    return max(int(width / (_LETTER * size)), 6)


@dataclass(frozen=True)
class Hover:
    """A rectangle of the page, and what the HTML shows when the pointer rests on it."""

    left: float
    top: float
    width: float
    height: float
    text: str


class Sheet:
    """`y` is where the next thing goes."""

    def __init__(self) -> None:
        self.figure = Figure(figsize=(WIDTH, HEIGHT))
        self.hovers: list[Hover] = []
        self.y = TOP

    def write(self, left: float, top: float, text: str, size: float = TEXT, **look: Any) -> None:
        look.setdefault("color", LIGHT.text)
        # From the baseline, so that words with and without tall letters stand in one line.
        for number, line in enumerate(text.split("\n")):
            baseline = top + (0.8 + _LEADING * number) * size / 72
            self.figure.text(left / WIDTH, 1 - baseline / HEIGHT, line, size=size, **look)

    def note(self, left: float, top: float, text: str, size: float = SMALL, **look: Any) -> None:
        self.write(left, top, text, size, color=LIGHT.muted, **look)

    def heading(self, text: str, remark: str = "") -> None:
        self.write(LEFT, self.y, text, 10, weight="bold")
        self.note(RIGHT, self.y + 0.035, remark, ha="right")
        self.y += 0.23

    def paragraph(
        self, left: float, top: float, width: float, text: str, size: float, lines: int, **look: Any
    ) -> float:
        """Returns its height. What does not fit in `lines` is cut off, and shows on hover."""
        kept_together = text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")
        wrapped = textwrap.wrap(kept_together, letters(width, size), max_lines=lines, placeholder=" …")
        self.write(left, top, "\n".join(wrapped), size, **look)
        height = len(wrapped) * _LEADING * size / 72
        if wrapped and wrapped[-1].endswith("…"):
            self.hover(left, top, width, height, text)
        return height

    def say(self, text: str, size: float = TEXT, lines: int = 4, **look: Any) -> None:
        """A paragraph across the page."""
        if text:
            self.y += self.paragraph(LEFT, self.y, ACROSS, text, size, lines, **look) + 0.05

    def box(self, left: float, top: float, width: float, height: float, colour: str) -> None:
        corner = (left / WIDTH, 1 - (top + height) / HEIGHT)
        self.figure.add_artist(
            Rectangle(corner, width / WIDTH, height / HEIGHT, color=colour, lw=0, zorder=-1)
        )

    def rule(self, left: float, top: float, width: float) -> None:
        ends, height = [left / WIDTH, (left + width) / WIDTH], 1 - top / HEIGHT
        self.figure.add_artist(Line2D(ends, [height, height], color="#cfd4dc", lw=0.5))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        return self.figure.add_axes(
            (left / WIDTH, 1 - (top + height) / HEIGHT, width / WIDTH, height / HEIGHT)
        )

    def hover(self, left: float, top: float, width: float, height: float, text: str) -> None:
        self.hovers.append(Hover(left, top, width, height, text))

    def hover_at(self, axes: Axes, x: float, y: float, text: str) -> None:
        """Around a point of some axes, whose scales and limits must be set already."""
        if np.isfinite([x, y]).all():
            share = np.clip((axes.transData - axes.transAxes).transform((x, y)), 0, 1)
            across, up = (axes.transAxes - self.figure.transFigure).transform(share)
            self.hover(across * WIDTH - _REACH, (1 - up) * HEIGHT - _REACH, 2 * _REACH, 2 * _REACH, text)

    def finish(self, footer: list[str], number: str) -> None:
        text = "  ·  ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in footer)
        self.paragraph(LEFT, BOTTOM + 0.1, ACROSS - 0.7, text, TINY, 3, color=LIGHT.muted)
        self.note(RIGHT, BOTTOM + 0.1, number, TINY, ha="right")
        style.finished(self.figure)
