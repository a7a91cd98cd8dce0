"""What the places of a map mean: the mean jet in each part of it, and how mass and prongs run across it.

Both come from a random sample of the jets, without their weights. They are guides, and not measurements.
"""

from dataclasses import dataclass, replace

import numpy as np
from contourpy import contour_generator

from jetlens.index.map_index import MapIndex
from jetlens.index.members import resolve
from jetlens.index.tiles import Subset
from jetlens.measures.distances.jet_images import reach_of
from jetlens.measures.distances.metric import ImageMetric, metric_of
from jetlens.measures.maps.images import in_view, pixels_of, smoothed, whole_map
from jetlens.view.selection import Selection
from jetlens.view.settings import Centre, Viewport

IMAGE_BINS = 25
FEWEST_JETS = 8
AVERAGED, AVERAGED_FROM_DISK = 300, 20
PRONGS = {"tau21": "two prongs", "tau32": "three prongs", "tau43": "four prongs"}
_SAMPLED = 200_000
_GUIDE_PIXELS, _GUIDE_SMOOTHING = 96, 2.0
_GUIDE_JETS = 40  # within reach of the smoothing, for a mean to be shown


@dataclass(frozen=True, eq=False)
class MeanJets:
    """`images[i]` is the mean of `counts[i]` jets in pixel `cells[i]` of a viewport. Row 0 is the lowest."""

    cells: np.ndarray
    images: np.ndarray
    counts: np.ndarray


def mean_jets(index: MapIndex, grid: Viewport, selection: Selection) -> MeanJets:
    """The mean image of the selected jets in each pixel of a coarse viewport, aligned as for the EMD."""
    metric, places = metric_of(index.store, index.embedding), _sample(in_view(index, grid, selection))
    cells = pixels_of(index, grid, places)
    found, sizes = np.unique(cells[cells < grid.width * grid.height], return_counts=True)
    found, most = found[sizes >= FEWEST_JETS], AVERAGED if metric.held else AVERAGED_FROM_DISK
    members = [index.rows[places[cells == cell][:most]] for cell in found]
    counts = np.array(list(map(len, members)), int)
    if not members:
        return MeanJets(found, np.empty((0, IMAGE_BINS, IMAGE_BINS)), counts)
    inputs = metric.inputs(np.concatenate(members))
    parts = np.split(inputs, np.cumsum(counts)[:-1])
    if isinstance(metric, ImageMetric):
        return MeanJets(found, np.array([part.mean(axis=0)[::-1] for part in parts]), counts)
    reach = reach_of(inputs.reshape(-1, 3), 0.95)

    def image(clouds: np.ndarray) -> np.ndarray:
        weight, x, y = clouds.reshape(-1, 3).T
        return np.histogram2d(y, x, IMAGE_BINS, [(-reach, reach)] * 2, weights=weight)[0] / len(clouds)

    return MeanJets(found, np.array(list(map(image, parts))), counts)


@dataclass(frozen=True, eq=False)
class Guide:
    """`lines[value]` are the paths along which the mean mass over pT has that value.

    `lowest[column]` is the point where the mean of that N-subjettiness ratio is lowest.
    """

    lines: dict[float, list[np.ndarray]]
    lowest: dict[str, tuple[float, float]]


def has_guide(index: MapIndex) -> bool:
    observables = set(index.store.observables)
    return {"mass", "pt"} <= observables or bool(observables & PRONGS.keys())


def guide(index: MapIndex, selection: Selection, centre: Centre = None) -> Guide:
    return index.answer(("guide", selection, centre), lambda: _guide(index, selection, centre))


def _guide(index: MapIndex, selection: Selection, centre: Centre) -> Guide:
    frame = replace(whole_map(index, centre), width=_GUIDE_PIXELS, height=_GUIDE_PIXELS)
    places, observables = _sample(resolve(index, selection)), index.store.observables
    pixels, (x, y) = pixels_of(index, frame, places), frame.axes()

    def local_mean(values: np.ndarray) -> np.ma.MaskedArray:
        known = np.isfinite(values)
        sums = (np.bincount(pixels[known], each, x.size * y.size + 1)[:-1] for each in (None, values[known]))
        jets, total = (smoothed(each.reshape(y.size, x.size), _GUIDE_SMOOTHING) for each in sums)
        few = jets * 4 * np.pi * _GUIDE_SMOOTHING**2 < _GUIDE_JETS
        return np.ma.masked_array(total / np.where(few, 1, jets), few)

    lines, lowest = {}, {}
    if {"mass", "pt"} <= set(observables):
        with np.errstate(all="ignore"):
            mean = local_mean(index.values("mass")[places] / index.values("pt")[places])
        if mean.count() and np.ptp(mean) > 0.01 * abs(mean.max()):
            least = float(np.ptp(mean)) / 6
            decade = 10 ** np.floor(np.log10(least))
            step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
            tracer = contour_generator(x, y, mean, line_type="Separate")
            levels = step * np.arange(np.ceil(mean.min() / step), mean.max() / step)
            lines = {level: list(map(np.asarray, tracer.lines(level))) for level in levels.tolist()}
    for column in filter(observables.__contains__, PRONGS):
        mean = local_mean(index.values(column)[places])
        if mean.count():
            row, across = np.unravel_index(mean.argmin(), mean.shape)
            lowest[column] = (float(x[across]), float(y[row]))
    return Guide({level: paths for level, paths in lines.items() if paths}, lowest)


def _sample(subset: Subset) -> np.ndarray:
    """The places of at most _SAMPLED of these jets, in a random order that is the same every time."""
    return np.random.default_rng(0).permutation(subset.all_places(-(-len(subset) // _SAMPLED) or 1))
