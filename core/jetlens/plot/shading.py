"""The jets of the map as pixels: the queries count them, and Datashader shades the counts.

The colours of overlapping samples are chosen here, because Datashader would blend them.
"""

import numpy as np
import PIL.Image

from jetlens import queries as q
from jetlens.compiled import compiled
from jetlens.index import lattice
from jetlens.measures.maps.images import sample_densities, smoothed
from jetlens.plot import palette
from jetlens.plot.chart import Image, Mark, Scale
from jetlens.plot.palette import Theme
from jetlens.plot.titles import noun, value_title

# With up to this many pixels filled, each is drawn as a dot of this radius.
DOT_RADII = ((400, 3), (4_000, 2), (70_000, 1))
_BLOCK = 4  # pixels; the colour of a crowd is chosen on this coarser grid
_SHARPNESS = 10  # the power of its density with which a sample counts in that colour
_QUIET = 0.55  # the opacity of a background beside that of a signal
_CROWD = 0.03, 0.16  # jets per pixel, between which single dots give way to a field


def shade(
    index: q.MapIndex, viewport: q.Viewport, shown: q.Selection, colour_by: str, theme: Theme
) -> list[Mark]:
    """The jets of `shown` in colour over the rest of its scope in faint grey, and any colour scale."""
    viewport, scales = lattice.snapped(index, viewport), []
    if colour_by == "sample":
        image = _by_sample(index, viewport, shown)
    elif colour_by == "density":
        counts = q.density(index, viewport, shown)
        span = (1, max(int(counts.max()), 2))
        image = _spread(_colour(counts, counts > 0, cmap=list(theme.density), how="log", span=span))
        scales = [Scale(theme.density, span, f"{noun(index.store).capitalize()} per pixel", log=True)]
    else:
        column = colour_by.removeprefix("column:")
        _, mean = q.column_mean(index, viewport, column, shown)
        low, high = q.column_range(index, column)
        title = f"{'Unweighted mean' if index.is_weighted else 'Mean'} {value_title(index, column)}"
        scales = [Scale(theme.values, (low, high), title, clipped=True)]
        image = _colour(mean, np.isfinite(mean), cmap=list(theme.values), how="linear", span=(low, high))
        _spread(image)
    if shown.is_region:
        everyone = q.density(index, viewport, shown.scope)
        faint = _colour(everyone, everyone > 0, cmap=theme.muted, how="log", min_alpha=30, alpha=70)
        np.copyto(image, _spread(faint), where=image == 0)
    return [Image(image, (viewport.x0, viewport.x1, viewport.y0, viewport.y1)), *scales]


def one_sample(counts: np.ndarray, colour: str, everyone: np.ndarray, theme: Theme) -> np.ndarray:
    """A small picture of one sample's jets, over all of them in faint grey."""
    image = _colour(everyone, everyone > 0, cmap=theme.muted, how="log", min_alpha=22, alpha=34)
    span = (1, max(int(counts.max()), 2))
    own = _colour(counts, counts > 0, cmap=colour, how="log", span=span, min_alpha=110)
    return np.where(own != 0, own, image)


def _by_sample(index: q.MapIndex, viewport: q.Viewport, shown: q.Selection) -> np.ndarray:
    """Where jets are few, each has its sample's colour. A crowd has that of its commonest sample.

    A mean of many colours would be brown. A grey background counts only where it outnumbers every signal.
    """
    colours, shape = palette.of_samples(index.store), (viewport.height, viewport.width)
    coarse = (-(-shape[0] // _BLOCK), -(-shape[1] // _BLOCK))
    dots, crowd, votes = np.zeros(shape, np.uint32), np.zeros(coarse, np.float32), np.zeros((*coarse, 5))
    for code, counts in sample_densities(index, viewport, shown):
        colour = colours[index.store.samples[code]]
        rgb, is_quiet = palette.rgb(colour), colour in palette.BACKGROUNDS
        opacity, own = _QUIET if is_quiet else 1, np.zeros(coarse, np.float32)
        dot = np.array([*rgb, round(190 * opacity)], np.uint8).view(np.uint32)[0]
        _add_sample(dots, own, counts, dot, is_quiet)
        crowd += own
        _vote(votes, smoothed(own, 2.2), np.array([*rgb, opacity, 1], float))
    crowd = smoothed(crowd, 1.0)
    if crowd.max() <= _CROWD[0]:
        return _spread(dots)
    voted, share = votes[..., :4] / np.maximum(votes[..., 4:], 1e-300), np.interp(crowd, _CROWD, (0, 1))
    # The opacity rises evenly with the rank of the density, which shows relief at every scale.
    levels = np.quantile(crowd[crowd > _CROWD[0]], np.linspace(0, 1, 33))
    alpha = share * voted[..., 3] * np.interp(crowd, levels, np.linspace(105, 250, 33))
    channels = np.dstack([voted[..., :3], alpha]).round().astype(np.uint8)
    # The dots fade as the field takes over.
    single = _spread(dots, least=1).view(np.uint8).reshape(*shape, 4).copy()
    single[..., 3] = single[..., 3] * (1 - _enlarged(share.astype(np.float32), shape))
    below = PIL.Image.fromarray(
        np.dstack([_enlarged(each, shape) for each in (channels[..., :3], channels[..., 3])])
    )
    image = np.array(PIL.Image.alpha_composite(below, PIL.Image.fromarray(single)))
    return np.where(image[..., 3] > 0, image.view(np.uint32)[..., 0], np.uint32(0))


@compiled()
def _add_sample(dots: np.ndarray, means: np.ndarray, counts: np.ndarray, dot: np.uint32, below: bool) -> None:
    """Draw a sample's dots, over the others or `below` them, and find its jets per pixel in each block."""
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            if counts[row, column]:
                means[row // _BLOCK, column // _BLOCK] += counts[row, column] / _BLOCK**2
                dots[row, column] = dots[row, column] if below and dots[row, column] else dot


@compiled()
def _vote(votes: np.ndarray, density: np.ndarray, look: np.ndarray) -> None:
    for row in range(density.shape[0]):
        for column in range(density.shape[1]):
            if density[row, column] > 1e-6:
                strength = np.float64(density[row, column]) ** _SHARPNESS
                for channel, value in enumerate(look):
                    votes[row, column, channel] += strength * value


def _enlarged(coarse: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    box = (0, 0, shape[1] / _BLOCK, shape[0] / _BLOCK)
    return np.asarray(PIL.Image.fromarray(coarse).resize(shape[::-1], PIL.Image.Resampling.BILINEAR, box))


def _colour(values: np.ndarray, filled: np.ndarray, **options: object) -> np.ndarray:
    """Only the filled pixels are shaded, as they are often a small part of the frame."""
    import datashader.transfer_functions as tf  # takes a second, which the first page need not wait for
    import xarray as xr

    image = np.zeros(values.shape, np.uint32)
    if filled.any():
        row = xr.DataArray(values[filled][None].astype(float), dims=("y", "x"))
        image[filled] = tf.shade(row, **options).data[0]
    return image


def _spread(image: np.ndarray, least: int = 0) -> np.ndarray:
    """Grow pixels into dots where they are few. Datashader's own `spread` takes seconds to compile."""
    filled = np.count_nonzero(image)
    radius = next((radius for most, radius in DOT_RADII if filled <= most), least)
    padded, (height, width) = np.pad(image, radius), image.shape
    steps = range(-radius, radius + 1)
    offsets = sorted((up * up + right * right, up, right) for up in steps for right in steps)
    for distance, up, right in reversed(offsets):  # the nearest jet's colour goes on top
        if radius and distance <= radius * radius + radius - 1:
            shifted = padded[radius + up :, radius + right :][:height, :width]
            np.copyto(image, shifted, where=shifted != 0)
    return image
