"""Placing names on the map so that none covers another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jetlens.plot.chart import Dots, Labels, Mark, Outline, strokes
from jetlens.plot.palette import Theme
from jetlens.view.settings import Viewport

LETTER, HEIGHT = 6.8, 17  # pixels
_TURNS = np.radians([0, 180, 45, 315, 135, 225, 90, 270, 22, 338, 158, 202])
_AWAY = (4, 14, 26, 40, 56, 76)


class Name(NamedTuple):
    """A text for a point. With a colour it stands beside a dot of that colour, and otherwise on the point."""

    point: tuple[float, float]
    text: str
    colour: str | None = None


def placed(names: Sequence[Name], frame: Viewport, theme: Theme) -> list[Mark]:
    """Each name as near to its point as it can be. One that finds no room, or is out of view, is left out."""
    origin, pixel = np.array([frame.x0, frame.y0]), (frame.x1 - frame.x0) / frame.width
    size = np.array([frame.width, frame.height])
    names = [name for name in names if (np.abs((name.point - origin) / pixel - size / 2) < size / 2).all()]
    # The middle and the half-size of what must stay clear, starting with the dots.
    taken = [(*(name.point - origin) / pixel, 4, 4) for name in names if name.colour]
    leaders, dotted = [], []
    texts: dict[tuple[float, ...], str] = {}
    for point, text, colour in names:
        at, half = (point - origin) / pixel, np.array([LETTER * len(text) + 8, HEIGHT]) / 2
        way = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
        tries = np.concatenate([at + way * (half + away) for away in _AWAY])
        tries = tries if colour else np.vstack([at, tries[: len(way)]])
        boxes = np.reshape(taken, (-1, 4))
        clash = (np.abs(tries[:, None] - boxes[:, :2]) < half + boxes[:, 2:] - 1e-6).all(axis=2).any(axis=1)
        free = tries[~clash & (np.abs(tries - size / 2) < size / 2 - half).all(axis=1)]
        if not len(free):
            continue
        taken.append((*free[0], *half))
        texts[tuple(origin + pixel * free[0])] = text
        if colour:
            leaders.append(origin + pixel * np.array([at, np.clip(at, free[0] - half, free[0] + half)]))
            dotted.append(colour)
    marks: list[Mark] = []
    if leaders:
        marks.append(Outline(strokes(leaders), theme.text, width=1, alpha=0.7))
        marks.append(Dots(np.array(leaders)[:, 0], theme.surface, size=8, fills=dotted))
    written = Labels(np.array(list(texts)), list(texts.values()), theme.text, theme.surface)
    return [*marks, written] if texts else []
