"""Pictures of the dense tiles, counted in advance, so that a map of many jets is drawn without reading them.

A lattice has square pixels whose size is a power of two, with a corner at the origin. The pixels of any
coarser lattice are whole blocks of these, so adding the pictures up gives exact counts.
"""

import math

import numpy as np

from jetlens.compiled import compiled
from jetlens.index.map_index import MapIndex
from jetlens.store.index_folder import Arrays
from jetlens.view.settings import Viewport

MIN_JETS = 2_000_000  # fewer are quickly counted one by one, in pixels of any size
_LEVELS = 9
_JETS_PER_PIXEL = 2  # a tile with fewer has no picture
_FARTHEST = 2.0**40  # pixels from the origin


def snapped(index: MapIndex, viewport: Viewport) -> Viewport:
    """For a large atlas, the nearest viewport on a lattice that holds all of this one."""
    if len(index.store) < MIN_JETS or viewport.centre is not None:
        return viewport
    wanted = max((viewport.x1 - viewport.x0) / viewport.width, (viewport.y1 - viewport.y0) / viewport.height)
    pixel = 2.0 ** math.ceil(math.log2(wanted) - 0.3)
    x0, y0 = (math.floor(end / pixel) for end in (viewport.x0, viewport.y0))
    x1, y1 = (math.floor(end / pixel) + 1 for end in (viewport.x1, viewport.y1))
    return Viewport(x0 * pixel, x1 * pixel, y0 * pixel, y1 * pixel, x1 - x0, y1 - y0)


def add_pictures(index: MapIndex, viewport: Viewport, tiles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Add the jets of those marked tiles that have a picture to `counts`, and mark the tiles that were."""
    pixel = (viewport.x1 - viewport.x0) / viewport.width
    (mantissa, exponent), corner = math.frexp(pixel), np.array([viewport.x0, viewport.y0]) / pixel
    is_square = (viewport.y1 - viewport.y0) / viewport.height == pixel
    on_a_lattice = mantissa == 0.5 and is_square and not (corner % 1).any() and abs(corner).max() < _FARTHEST
    if len(index.store) >= MIN_JETS and viewport.centre is None and on_a_lattice:
        stored = pictures(index)
        for level, power in enumerate(stored["powers"].tolist()):
            shift = exponent - 1 - power
            if 0 <= shift < 60:
                boxes, offsets = stored["boxes"][level], stored["offsets"][level]
                done = tiles & (boxes[:, 2] > 0)
                frame = (*corner.astype(int).tolist(), viewport.width, viewport.height)
                _add(counts, np.flatnonzero(done), boxes, offsets, stored["counts"], shift, *frame)
                return done
    return np.zeros_like(tiles)


def pictures(index: MapIndex) -> Arrays:
    """For each level, from the coarsest, and each tile: (column, row, width, height), and an offset."""

    def compute() -> Arrays:
        low, high = np.nan_to_num(index.tile_boxes).transpose(1, 0, 2)
        usual = float(np.median((high - low).max(axis=1))) or 1
        powers = math.ceil(math.log2(usual)) - np.arange(_LEVELS)
        first, last = (np.floor(end / 2.0 ** powers[:, None, None]) for end in (low, high))
        sizes = last - first + 1
        dense = index.tile_placed & (_JETS_PER_PIXEL * sizes.prod(axis=2) <= np.diff(index.starts))
        dense &= np.abs(first).max(axis=2) < _FARTHEST
        boxes = np.where(dense[..., None], np.concatenate([first, sizes], axis=2), 0).astype(np.int64)
        areas = boxes[..., 2] * boxes[..., 3]
        offsets = np.cumsum(areas).reshape(areas.shape) - areas
        counts = index.store.index_folder.scratch(int(areas.sum()), np.uint16)
        _draw(counts, index.x, index.y, index.starts, 2.0**-powers, boxes, offsets)
        return {"powers": powers, "boxes": boxes, "offsets": offsets, "counts": counts}

    return index.kept("pictures", (), compute)


@compiled()
def _draw(
    counts: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    scales: np.ndarray,
    boxes: np.ndarray,
    offsets: np.ndarray,
) -> None:
    for tile in range(len(starts) - 1):
        for level, scale in enumerate(scales):
            left, bottom, width, _ = boxes[level, tile]
            for place in range(starts[tile], starts[tile + 1] if width else 0):
                column, row = int(np.floor(x[place] * scale)) - left, int(np.floor(y[place] * scale)) - bottom
                counts[offsets[level, tile] + row * width + column] += 1


@compiled()
def _add(
    image: np.ndarray,
    tiles: np.ndarray,
    boxes: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    shift: int,
    x0: int,
    y0: int,
    image_width: int,
    image_height: int,
) -> None:
    for tile in tiles:
        left, bottom, width, height = boxes[tile]
        for up in range(height):
            row = ((bottom + up) >> shift) - y0
            for right in range(width if 0 <= row < image_height else 0):
                column = ((left + right) >> shift) - x0
                if 0 <= column < image_width:
                    image[row * image_width + column] += counts[offsets[tile] + up * width + right]
