"""The jets of the map as pixels: the queries count them, and Datashader shades the counts."""

import datashader.transfer_functions as tf
import numpy as np
import xarray as xr

from jetlens import query as q
from jetlens.plot import palette
from jetlens.plot.chart import Image, Mark, Scale
from jetlens.plot.palette import Theme
from jetlens.plot.titles import noun, value_title

# With up to this many pixels filled, each is drawn as a dot of this radius.
DOT_RADII = ((400, 3), (4_000, 2), (70_000, 1))


def shade(
    index: q.MapIndex, viewport: q.Viewport, shown: q.Selection, colour_by: str, theme: Theme
) -> list[Mark]:
    """The jets of `shown` in colour over the rest of its scope in faint grey, and any colour scale."""
    scales = []
    if colour_by == "sample":
        image = _by_sample(index, viewport, shown)
    elif colour_by == "density":
        counts = q.density(index, viewport, shown)
        span = (1, max(int(counts.max()), 2))
        image = _colour(counts, counts > 0, cmap=list(theme.density), how="log", span=span)
        scales = [Scale(theme.density, span, f"{noun(index.store).capitalize()} per pixel", log=True)]
    else:
        column = colour_by.removeprefix("column:")
        _, mean = q.column_mean(index, viewport, column, shown)
        low, high = q.column_range(index, column)
        title = f"{'Unweighted mean' if index.is_weighted else 'Mean'} {value_title(index, column)}"
        scales = [Scale(palette.VALUES, (low, high), title, clipped=True)]
        image = _colour(mean, np.isfinite(mean), cmap=list(palette.VALUES), how="linear", span=(low, high))
    _spread(image)
    if shown.is_region:
        everyone = q.density(index, viewport, shown.scope)
        faint = _colour(everyone, everyone > 0, cmap=theme.muted, how="log", min_alpha=40, alpha=95)
        _spread(faint)
        np.copyto(image, faint, where=image == 0)
    return [Image(image, (viewport.x0, viewport.x1, viewport.y0, viewport.y1)), *scales]


def _by_sample(index: q.MapIndex, viewport: q.Viewport, shown: q.Selection) -> np.ndarray:
    """Each pixel has the mean colour of its jets, and is more opaque the more it holds."""
    colours = palette.of_samples(index.store)
    by_code = [palette.rgb(colours[name]) for name in index.store.samples]
    counts, mixed = q.sample_colours(index, viewport, shown, by_code)
    filled, most = counts > 0, max(int(counts.max()), 2)
    faintest = 150 if most < 200 else 90
    image = _colour(counts, filled, cmap="black", how="log", span=(1, most), min_alpha=faintest)
    image.view(np.uint8).reshape(*image.shape, 4)[filled, :3] = mixed[filled]
    return image


def _colour(values: np.ndarray, filled: np.ndarray, **options: object) -> np.ndarray:
    """Only the filled pixels are shaded, as they are often a small part of the frame."""
    image = np.zeros(values.shape, np.uint32)
    if filled.any():
        row = xr.DataArray(values[filled][None].astype(float), dims=("y", "x"))
        image[filled] = tf.shade(row, **options).data[0]
    return image


def _spread(image: np.ndarray) -> None:
    """Grow pixels into dots where they are few. Datashader's own `spread` takes seconds to compile."""
    filled = np.count_nonzero(image)
    radius = next((radius for most, radius in DOT_RADII if filled <= most), 0)
    padded, (height, width) = np.pad(image, radius), image.shape
    steps = range(-radius, radius + 1)
    offsets = sorted((up * up + right * right, up, right) for up in steps for right in steps)
    for distance, up, right in reversed(offsets):  # the nearest jet's colour goes on top
        if radius and distance <= radius * radius + radius - 1:
            shifted = padded[radius + up :, radius + right :][:height, :width]
            np.copyto(image, shifted, where=shifted != 0)
