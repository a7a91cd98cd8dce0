"""Where each sample lies: the smallest areas that hold given shares of its jets, and a place for its name."""

from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator

from jetlens.embedding.geometry import Poincare
from jetlens.index import lattice
from jetlens.index.map_index import MapIndex
from jetlens.measures.maps.images import sample_densities, smoothed, whole_map
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Centre, Viewport, checked_centre, into_disk

_FEWEST_JETS = 20  # below this, a contour would only draw the smoothing kernel


@dataclass(frozen=True, eq=False)
class SampleContours:
    """Where one sample lies. `label` is the peak of its density, where its name is written.

    `lines[share]` holds the closed paths, each of (m, 2) points, that enclose that share of its jets.
    """

    sample: str
    label: tuple[float, float]
    lines: dict[float, list[np.ndarray]]


def contours(
    index: MapIndex,
    selection: Selection = EVERYTHING,
    centre: Centre = None,
    levels: tuple[float, ...] = (0.5, 0.8),
) -> list[SampleContours]:
    """Contours of each sample's unweighted density on screen, smoothed by Scott's rule."""
    centre, in_disk = checked_centre(centre), isinstance(index.geometry, Poincare)

    def compute() -> list[SampleContours]:
        viewport = lattice.snapped(index, whole_map(index, centre))
        return [
            _of_sample(index.store.samples[code], counts, viewport, levels, in_disk)
            for code, counts in sample_densities(index, viewport, selection)
            if counts.any()
        ]

    return index.answer(("contours", selection, centre, tuple(levels)), compute)


def _of_sample(
    name: str, counts: np.ndarray, viewport: Viewport, levels: tuple[float, ...], in_disk: bool
) -> SampleContours:
    n, spreads = int(counts.sum()), []
    for profile in (counts.sum(axis=1), counts.sum(axis=0)):
        steps = np.arange(len(profile))
        mean = np.average(steps, weights=profile)
        spreads.append(np.average((steps - mean) ** 2, weights=profile) ** 0.5)
    widths = np.maximum(1, np.array(spreads) * n ** (-1 / 6))
    smooth, (x, y) = np.pad(smoothed(counts, widths), 1), viewport.axes(1)  # the border closes every line
    heights, jets = smooth[1:-1, 1:-1][counts > 0], counts[counts > 0]
    order = np.argsort(heights)[::-1]
    enclosed, tracer = np.cumsum(jets[order]) / n, contour_generator(x, y, smooth, line_type="Separate")
    lines: dict[float, list[np.ndarray]] = {level: [] for level in levels}
    for level in levels if n >= _FEWEST_JETS else ():
        paths = tracer.lines(float(heights[order[np.searchsorted(enclosed, level)]]) * (1 - 1e-6))
        lines[level] = [into_disk(np.asarray(path)) if in_disk else np.asarray(path) for path in paths]
    row, column = np.unravel_index(smooth.argmax(), smooth.shape)
    return SampleContours(name, (float(x[column]), float(y[row])), lines)
