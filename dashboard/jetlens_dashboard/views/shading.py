"""The map as pixels: the queries' aggregates, shaded by Datashader."""

from dataclasses import dataclass

import colorcet
import datashader.transfer_functions as tf
import numpy as np
import xarray as xr

from jetlens import query as q
from jetlens_dashboard import palette
from jetlens_dashboard.catalogue import AtlasDisplay

# Cut short at the end that would vanish into the page.
DENSITY = {False: colorcet.b_linear_bmy_10_95_c71[225::-5], True: colorcet.b_linear_bmy_10_95_c71[45::5]}
VALUES = colorcet.b_linear_bgy_10_95_c74[30:245:5]
# With up to this many pixels filled, each is drawn as a dot of this radius.
DOT_RADII = ((400, 3), (4_000, 2), (70_000, 1))


@dataclass(frozen=True)
class Shaded:
    """RGBA pixels, and the colour bar that explains them unless they are coloured by sample."""

    image: np.ndarray
    title: str = ""
    colours: tuple[str, ...] = ()
    span: tuple[float, float] = (0, 0)


def shade(
    display: AtlasDisplay,
    index: q.MapIndex,
    viewport: q.Viewport,
    shown: q.Selection,
    colour_by: str,
    dark: bool,
) -> Shaded:
    """The jets of `shown` in colour, over the rest of its scope in faint grey."""
    if colour_by == "sample":
        shaded = _by_sample(display, index, viewport, shown)
    elif colour_by == "density":
        counts = q.density(index, viewport, shown)
        span = (1, max(int(counts.max()), 2))
        image = _colour(counts, counts > 0, cmap=DENSITY[dark], how="log", span=span)
        shaded = Shaded(image, f"{display.noun.capitalize()} per pixel (log)", tuple(DENSITY[dark]), span)
    else:
        shaded = _by_column(display, index, viewport, shown, colour_by.removeprefix("column:"))
    _spread(shaded.image)
    if shown.is_region:
        everyone = q.density(index, viewport, shown.scope)
        faint = _colour(
            everyone, everyone > 0, cmap=palette.theme(dark).muted, how="log", min_alpha=40, alpha=95
        )
        _spread(faint)
        np.copyto(shaded.image, faint, where=shaded.image == 0)
    return shaded


def _by_sample(display: AtlasDisplay, index: q.MapIndex, viewport: q.Viewport, shown: q.Selection) -> Shaded:
    colours = np.array(
        [list(bytes.fromhex(display.sample_colours[name][1:])) for name in display.atlas.samples]
    )
    counts, mixed = q.sample_colours(index, viewport, shown, colours)
    filled = counts > 0
    span = (1, max(int(counts.max()), 2))
    image = _colour(
        counts, filled, cmap="black", how="log", span=span, min_alpha=150 if span[1] < 200 else 90
    )
    image.view(np.uint8).reshape(*image.shape, 4)[filled, :3] = mixed[filled]
    return Shaded(image)


def _by_column(
    display: AtlasDisplay, index: q.MapIndex, viewport: q.Viewport, shown: q.Selection, column: str
) -> Shaded:
    _, mean = q.column_mean(index, viewport, column, shown)
    low, high = q.column_range(index, column)
    span = (low, high if high > low else low + 1)
    image = _colour(mean, np.isfinite(mean), cmap=VALUES, how="linear", span=span)
    return Shaded(image, f"Mean {display.title(column)}", tuple(VALUES), span)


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
