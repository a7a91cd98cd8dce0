"""The layers that say what the map's places mean: mean jet images, and lines of equal mass over pT."""

from dataclasses import replace

import numpy as np
import PIL.Image

from jetlens.measures.maps import landmarks
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import palette
from jetlens.plot.chart import Image, Mark, Outline, strokes
from jetlens.plot.labels import Name
from jetlens.plot.palette import Theme
from jetlens.plot.titles import axis_title
from jetlens.view.settings import Viewport

CELL, SIDE = 68, 46  # pixels between the images, and across one


def mean_jets(resolved: ResolvedView, frame: Viewport, theme: Theme) -> list[Mark]:
    """The mean of the jets around each image. All images have one scale in angle, and each its own in pT."""
    if "images" not in resolved.view.layers or not resolved.store.has_constituents:
        return []
    grid = replace(frame, width=max(frame.width // CELL, 1), height=max(frame.height // CELL, 1))
    found = landmarks.mean_jets(resolved.index, grid, resolved.view.selection_of(None))
    canvas = PIL.Image.new("RGBA", (frame.width, frame.height))
    ramp = np.array([[*palette.rgb(shade), 240] for shade in palette.blend(theme.surface, theme.text, 256)])
    for cell, image in zip(found.cells.tolist(), found.images, strict=True):
        ink = PIL.Image.fromarray((255 * np.sqrt(image / (image.max() or 1))).astype(np.uint8))
        pixels = ramp.astype(np.uint8)[np.asarray(ink.resize((SIDE, SIDE), PIL.Image.Resampling.BICUBIC))]
        pixels[[0, -1]] = pixels[:, [0, -1]] = [*palette.rgb(theme.muted), 160]
        row, column = divmod(cell, grid.width)
        middle = (column + 0.5) * frame.width / grid.width, (row + 0.5) * frame.height / grid.height
        canvas.paste(PIL.Image.fromarray(pixels), (round(middle[0] - SIDE / 2), round(middle[1] - SIDE / 2)))
    return [Image(np.array(canvas).view(np.uint32)[..., 0], (frame.x0, frame.x1, frame.y0, frame.y1))]


def guide(resolved: ResolvedView, theme: Theme) -> tuple[list[Mark], list[Name]]:
    """The lines, and the names that belong to them and to the places with the clearest prongs."""
    if "guide" not in resolved.view.layers:
        return [], []
    found = landmarks.guide(resolved.index, resolved.scope, resolved.view.centre)
    names = []
    for level, paths in found.lines.items():
        path = max(paths, key=len)
        names.append(Name(tuple(path[path[:, 1].argmax()]), f"m/pT {level:.3g}"))
    for column, point in found.lowest.items():
        names.append(Name(point, f"{landmarks.PRONGS[column]}: lowest {axis_title(resolved.store, column)}"))
    lines = strokes(path for paths in found.lines.values() for path in paths)
    line = Outline(lines, theme.text, "equal mean mass over pT", 1, "dashed", 0.55)
    return [line] if found.lines else [], names
