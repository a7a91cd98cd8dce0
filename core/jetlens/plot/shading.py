"""The jets of the map as pixels: the index counts them, and Datashader shades the counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image
from scipy.ndimage import maximum_filter

from jetlens.index import lattice
from jetlens.index.map_index import MapIndex
from jetlens.measures.histograms import column_range
from jetlens.measures.maps.images import column_mean, density, sample_layers, smoothed
from jetlens.plot import palette
from jetlens.plot.chart import Image, Mark, Scale, Span
from jetlens.plot.palette import Theme
from jetlens.plot.titles import noun, value_title
from jetlens.view.selection import Selection
from jetlens.view.settings import Viewport
from jetlens.view.view import ColourOptions

# With up to this many pixels filled, each is drawn as a dot of this radius.
DOT_RADII = ((400, 3), (4_000, 2), (70_000, 1))
_LOG_DECADES = 3  # of a log scale whose values reach down to 0
_BLOCK = 4  # pixels; a crowd is shaded on this coarser grid
_SHARPNESS = 10  # the power of its density with which a sample counts in a crowd's colour
_QUIET = 0.55  # the opacity of a background beside that of a signal
_CROWD = 0.03, 0.16  # jets per pixel, between which single dots give way to a field


def shade(
    index: MapIndex,
    viewport: Viewport,
    shown: Selection,
    colour_by: str,
    theme: Theme,
    options: ColourOptions | None = None,
) -> list[Mark]:
    """The jets of `shown` in colour over the rest of its scope in faint grey, and any colour scale."""
    viewport, scales = lattice.snapped(index, viewport), []
    if colour_by == "sample":
        image = _by_sample(index, viewport, shown, theme)
    else:
        if colour_by == "density":
            values = density(index, viewport, shown)
            title, filled = f"{noun(index.store).capitalize()} per pixel", values > 0
            usual = Scale(theme.density, (1, max(int(values.max()), 2)), title, log=True)
        else:
            column = colour_by.removeprefix("column:")
            _, values = column_mean(index, viewport, column, shown)
            title = f"{'Unweighted mean' if index.is_weighted else 'Mean'} {value_title(index, column)}"
            usual, filled = (
                Scale(theme.values, column_range(index, column), title, clipped=True),
                np.isfinite(values),
            )
        scales = [_adjusted(usual, options or ColourOptions())]
        image = _spread(_on_scale(values, filled, scales[0]))
    if shown.is_region:
        everyone = density(index, viewport, shown.scope)
        faint = _shaded(everyone, everyone > 0, cmap=theme.muted, how="log", min_alpha=30, alpha=70)
        image = np.where(image != 0, image, _spread(faint))
    return [Image(image, (viewport.x0, viewport.x1, viewport.y0, viewport.y1)), *scales]


def _adjusted(usual: Scale, options: ColourOptions) -> Scale:
    """An end that is not given stays as usual, unless that is past the other or off a log scale."""
    log = usual.log if options.log is None else options.log
    low = usual.span[0] if options.low is None else options.low
    high = usual.span[1] if options.high is None else options.high
    if options.high is None and high <= max(low, 0 if log else low):
        high = low + abs(low) or 1
    if options.low is None and low >= high:
        low = high - (abs(high) or 1)
    if log and low <= 0:
        low = high / 10**_LOG_DECADES
    is_narrowed = low > usual.span[0] or high < usual.span[1]
    return replace(usual, span=(low, high), log=log, clipped=usual.clipped or is_narrowed)


def _on_scale(values: np.ndarray, filled: np.ndarray, scale: Scale) -> np.ndarray:
    """Datashader's own "log" is that of the excess over the lowest value, which no colour bar shows."""
    low, high = scale.span
    if scale.log:
        logs = np.zeros(values.shape)
        logs[filled] = np.log(values[filled].astype(float).clip(low))
        values, low, high = logs, np.log(low), np.log(high)
    return _shaded(values, filled, (low, high), cmap=list(scale.colours), how="linear")


def one_sample(counts: np.ndarray, colour: str, everyone: np.ndarray, theme: Theme) -> np.ndarray:
    """A small picture of one sample's jets, over all of them in faint grey."""
    image = _shaded(everyone, everyone > 0, cmap=theme.muted, how="log", min_alpha=22, alpha=34)
    own = _shaded(counts, counts > 0, (1, max(int(counts.max()), 2)), cmap=colour, how="log", min_alpha=110)
    return np.where(own != 0, own, image)


def _by_sample(index: MapIndex, viewport: Viewport, shown: Selection, theme: Theme) -> np.ndarray:
    """Where jets are few, each is a dot in its sample's colour. Where they crowd, they are a smooth field."""
    own = palette.of_samples(index.store)
    colours = [own[name] for name in index.store.samples]
    is_quiet = np.isin(colours, palette.BACKGROUNDS)
    on_top, codes, blocks = sample_layers(index, viewport, shown, _BLOCK, below=is_quiet)
    key = {code: colours[code] for code in codes}
    dots = _shaded(on_top, on_top >= 0, color_key=key, alpha=190)
    dots = _faded(dots, np.where(is_quiet, _QUIET, 1)[on_top])
    crowd = smoothed(blocks.sum(axis=2), 1.0)
    if crowd.max() <= _CROWD[0]:
        return _spread(dots)
    paler = [palette.blend(theme.surface, colours[code], 101)[round(100 * _QUIET)] for code in codes]
    field = _field(blocks, crowd, np.where(is_quiet[codes], paler, list(key.values())).tolist())
    share = np.interp(crowd, _CROWD, (0, 1)).astype(np.float32)
    below = _enlarged(_picture(_faded(field, share)), dots.shape)
    above = _faded(_spread(dots, least=1), 1 - np.asarray(_enlarged(PIL.Image.fromarray(share), dots.shape)))
    image = np.array(PIL.Image.alpha_composite(below, _picture(above)))
    return np.where(image[..., 3] > 0, image.view(np.uint32)[..., 0], np.uint32(0))


def _field(blocks: np.ndarray, crowd: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """Datashader blends colours by count, which makes a mixed crowd brown.

    So the commonest sample is given nearly all of a crowd's count. The opacity rises with the rank of that
    count, which shows relief at every scale.
    """
    import datashader.transfer_functions as tf
    import xarray as xr

    crowded = crowd > _CROWD[0]
    nearby = smoothed(blocks, (2.2, 2.2, 0))[crowded]
    votes = (nearby / nearby.max(axis=1, keepdims=True)) ** _SHARPNESS
    counts = crowd[crowded, None] * votes / votes.sum(axis=1, keepdims=True)
    places = {"y": [0], "x": np.arange(len(counts)), "sample": np.arange(len(colours))}
    row = xr.DataArray(counts[None], places, dims=list(places))
    image = np.zeros(crowd.shape, np.uint32)
    look = {"how": "eq_hist", "min_alpha": 105, "alpha": 250, "color_baseline": 0}
    image[crowded] = tf.shade(row, color_key=list(colours), **look).data[0]
    return image


def _shaded(values: np.ndarray, filled: np.ndarray, span: Span | None = None, **options: Any) -> np.ndarray:
    """Only the filled pixels go to Datashader, as they are often a small part of the frame."""
    import datashader.transfer_functions as tf
    import xarray as xr

    image = np.zeros(values.shape, np.uint32)
    if filled.any():
        row = values[filled] if "color_key" in options else values[filled].astype(float)
        # Datashader's own `span` compiles a kernel in each process. Shading the two ends too does the same.
        ends = row if span is None else np.append(row.clip(*span), span)
        image[filled] = tf.shade(xr.DataArray(ends[None], dims=("y", "x")), **options).data[0, : len(row)]
    return image


def _spread(image: np.ndarray, least: int = 0) -> np.ndarray:
    """Grow pixels into dots where they are few. Datashader's `spread` takes nine seconds to compile."""
    filled = np.flatnonzero(image)
    radius = next((radius for most, radius in DOT_RADII if len(filled) <= most), least)
    if not radius:
        return image
    offsets = np.arange(-radius, radius + 1) ** 2
    disc = offsets[:, None] + offsets < radius * (radius + 1)
    numbers = np.zeros(image.shape, np.int32)
    numbers.flat[filled] = np.arange(1, len(filled) + 1)
    nearby = np.append(np.uint32(0), image.flat[filled])[maximum_filter(numbers, footprint=disc)]
    return np.where(image != 0, image, nearby)


def _faded(image: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    channels = image.view(np.uint8).reshape(*image.shape, 4).copy()
    channels[..., 3] = channels[..., 3] * opacity
    return channels.view(np.uint32)[..., 0]


def _picture(image: np.ndarray) -> PIL.Image.Image:
    return PIL.Image.fromarray(image.view(np.uint8).reshape(*image.shape, 4))


def _enlarged(coarse: PIL.Image.Image, shape: tuple[int, ...]) -> PIL.Image.Image:
    height, width = shape
    return coarse.resize(
        (width, height), PIL.Image.Resampling.BILINEAR, (0, 0, width / _BLOCK, height / _BLOCK)
    )
