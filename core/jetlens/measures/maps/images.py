"""Images of the map, counted from every selected jet. Each is (height, width), with row 0 at the lowest y."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from jetlens.compiled import compiled
from jetlens.embedding.geometry import Poincare
from jetlens.index import lattice
from jetlens.index.map_index import MapIndex
from jetlens.index.members import resolve
from jetlens.index.tiles import Places, Subset
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Centre, Viewport


def in_view(index: MapIndex, viewport: Viewport, selection: Selection) -> Subset:
    """The selection, less the tiles that cannot reach the viewport."""
    low, high = index.tile_boxes[:, 0], index.tile_boxes[:, 1]
    if viewport.centre is not None:
        # The isometry takes a tile's circumscribed circle to a circle, unless that holds its pole.
        a = complex(*viewport.centre)
        middle, radius = (low + high) @ [0.5, 0.5j], np.hypot(*(high - low).T) / 2
        room = np.abs(1 - a.conjugate() * middle) ** 2 - (abs(a) * radius) ** 2
        bounded = room > 1e-6
        room = np.where(bounded, room, 1)
        middle = ((middle - a) * (1 - a * middle.conj()) + a * radius**2) / room
        radius = np.where(bounded, radius * (1 - abs(a) ** 2) / room + 1e-9, np.inf)[:, None]
        middle = np.column_stack([middle.real, middle.imag])
        low, high = middle - radius, middle + radius
    overlaps = (high >= [viewport.x0, viewport.y0]) & (low <= [viewport.x1, viewport.y1])
    return resolve(index, selection).within(overlaps[:, 0] & overlaps[:, 1])


def _pixels(index: MapIndex, viewport: Viewport, subset: Subset) -> Iterator[tuple[Places, np.ndarray]]:
    """Chunk by chunk, each jet's pixel. One more pixel, the last, takes the jets out of view."""
    return ((places, pixels_of(index, viewport, places)) for places in subset.chunks())


def pixels_of(index: MapIndex, viewport: Viewport, places: Places) -> np.ndarray:
    window = (viewport.x0, viewport.x1, viewport.y0, viewport.y1, viewport.width, viewport.height)
    centre = (viewport.centre is not None, *(viewport.centre or (0.0, 0.0)))
    x, y = index.x[places], index.y[places]
    x.flags.writeable = y.flags.writeable = False  # so that Numba compiles for one type of array only
    return _locate(x, y, *window, *centre)


def whole_map(index: MapIndex, centre: Centre = None, pixels: int = 256) -> Viewport:
    """A viewport around every jet, with some room to spare."""
    x0, x1, y0, y1 = (-1, 1, -1, 1) if isinstance(index.geometry, Poincare) else index.bounds
    dx, dy = 0.05 * (x1 - x0), 0.05 * (y1 - y0)
    return Viewport(x0 - dx, x1 + dx, y0 - dy, y1 + dy, pixels, pixels, centre)


def smoothed(image: np.ndarray, width: ArrayLike) -> np.ndarray:
    """An image under a Gaussian blur of this many pixels. Nothing lies beyond its edges."""
    return gaussian_filter(image.astype(np.float32), width, mode="constant")


@compiled(error_model="numpy")
def _locate(
    x: np.ndarray,
    y: np.ndarray,
    x0: float,
    x1: float,
    y0: float,
    y1: float,
    width: int,
    height: int,
    recentred: bool,
    a: float,
    b: float,
) -> np.ndarray:
    pixels = np.empty(len(x), np.uint32)
    x_scale, y_scale = width / (x1 - x0), height / (y1 - y0)
    for i in range(len(x)):
        u, v = np.float64(x[i]), np.float64(y[i])
        if recentred:  # z -> (z - c) / (1 - conj(c) z), with c = a + ib
            real, imaginary = 1 - a * u - b * v, b * u - a * v
            inverse = 1 / (real * real + imaginary * imaginary)
            u, v = (
                ((u - a) * real + (v - b) * imaginary) * inverse,
                ((v - b) * real - (u - a) * imaginary) * inverse,
            )
        column = min(np.floor((u - x0) * x_scale), width - 1.0)
        row = min(np.floor((v - y0) * y_scale), height - 1.0)
        visible = (u >= x0) & (u <= x1) & (v >= y0) & (v <= y1) & (column >= 0) & (row >= 0)
        pixels[i] = np.int32(row * width + column if visible else 1.0 * width * height)
    return pixels


@compiled()
def _count(counts: np.ndarray, pixels: np.ndarray) -> None:
    for pixel in pixels:
        counts[pixel] += 1


@compiled()
def _add_values(sums: np.ndarray, pixels: np.ndarray, values: np.ndarray) -> None:
    for i, pixel in enumerate(pixels):
        finite = np.isfinite(values[i])
        sums[pixel, 0] += 1
        sums[pixel, 1] += finite
        sums[pixel, 2] += values[i] if finite else 0


def _image(flat: np.ndarray, viewport: Viewport) -> np.ndarray:
    return flat[:-1].reshape(viewport.height, viewport.width, *flat.shape[1:])


def _blank(viewport: Viewport, *depth: int, dtype: type = np.uint32) -> np.ndarray:
    return np.zeros((viewport.height * viewport.width + 1, *depth), dtype)


def _counted(index: MapIndex, viewport: Viewport, subset: Subset, counts: np.ndarray) -> np.ndarray:
    done = lattice.add_pictures(index, viewport, subset.whole, counts)
    for _, pixels in _pixels(index, viewport, subset.within(~done)):
        _count(counts, pixels)
    return counts


def density(index: MapIndex, viewport: Viewport, selection: Selection = EVERYTHING) -> np.ndarray:
    """The number of jets in each pixel."""
    return _image(_counted(index, viewport, in_view(index, viewport, selection), _blank(viewport)), viewport)


def by_sample(index: MapIndex, subset: Subset) -> Iterator[tuple[int, Subset]]:
    """The code of each sample that has jets in the subset, and those jets."""
    for code in np.unique(index.tile_samples[subset.sizes > 0]).tolist():
        yield code, subset.within(index.tile_samples == code)


def sample_densities(
    index: MapIndex, viewport: Viewport, selection: Selection
) -> Iterator[tuple[int, np.ndarray]]:
    for code, subset in by_sample(index, in_view(index, viewport, selection)):
        yield code, _image(_counted(index, viewport, subset, _blank(viewport)), viewport)


def sample_layers(
    index: MapIndex, viewport: Viewport, selection: Selection, block: int, below: np.ndarray
) -> tuple[np.ndarray, list[int], np.ndarray]:
    """What a map by sample is shaded from, in far less memory than an image of each sample.

    Returns the code of a sample in each pixel, or -1; the codes of the samples in view; and for each of
    those, along the last axis, its jets per pixel in squares of `block` pixels. A sample that is marked in
    `below` has a pixel only if no other has it.
    """
    on_top = np.full((viewport.height, viewport.width), -1, np.int32)
    coarse = (-(-viewport.height // block), -(-viewport.width // block))
    codes, layers = [], []
    for code, counts in sample_densities(index, viewport, selection):
        codes.append(code)
        layers.append(np.zeros(coarse, np.float32))
        _add_sample(on_top, layers[-1], counts, code, bool(below[code]), block)
    return on_top, codes, np.dstack(layers) if layers else np.zeros((*coarse, 0), np.float32)


@compiled()
def _add_sample(
    on_top: np.ndarray, means: np.ndarray, counts: np.ndarray, code: int, is_below: bool, block: int
) -> None:
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            if counts[row, column]:
                means[row // block, column // block] += counts[row, column] / block**2
                if not is_below or on_top[row, column] < 0:
                    on_top[row, column] = code


def column_mean(
    index: MapIndex, viewport: Viewport, column: str, selection: Selection = EVERYTHING
) -> tuple[np.ndarray, np.ndarray]:
    """The number of jets in each pixel, and the unweighted mean of their finite values, or NaN if none."""
    sums, values = _blank(viewport, 3, dtype=float), index.values(column)
    for places, pixels in _pixels(index, viewport, in_view(index, viewport, selection)):
        _add_values(sums, pixels, values[places])
    image = _image(sums, viewport)
    with np.errstate(invalid="ignore", over="ignore"):
        return image[..., 0].astype(np.uint32), (image[..., 2] / image[..., 1]).astype(np.float32)
