"""Working out ahead of time what the first look at an atlas would otherwise wait for."""

import numpy as np

from jetlens.query.areas import area_roc, working_point
from jetlens.query.breadth_tables import breadth_columns
from jetlens.query.histograms import histogram
from jetlens.query.index import map_index
from jetlens.query.maps import column_mean, sample_colours
from jetlens.query.resolved import ResolvedView
from jetlens.query.sample_contours import contours
from jetlens.query.selection import EVERYTHING, Selection, Shape
from jetlens.query.settings import Cut, Viewport
from jetlens.store.store import Store

# Past these, the rest is built on first use: it would not all stay in the cache.
_OBSERVABLES, _DETECTORS = 24, 8


def precompute(store: Store) -> None:
    """Index every map with its observables and scores, and compile the kernels."""
    for embedding in reversed(store.maps):
        index = map_index(store, embedding)
        x0, x1, y0, y1 = index.bounds
        lasso = Selection(shapes=(Shape(embedding, ((x0, y0), (x1, y0), (x1, y1))),))
        viewport = Viewport(x0, x1, y0, y1, 8, 8)
        for column in store.observables[:_OBSERVABLES]:
            histogram(index, column, lasso)
        for detector in store.detectors[:_DETECTORS]:
            working_point(index, detector, Cut("efficiency", 0.05), lasso)
            _ = area_roc(index, detector).baseline
        for detector in store.detectors[:1]:
            column_mean(index, viewport, index.score_column(detector))
        sample_colours(index, viewport, EVERYTHING, np.zeros((len(store.samples), 3)))
        contours(index)


def precompute_breadths(resolved: ResolvedView) -> None:
    """Fit the flat scores that a leaderboard needs, if the atlas has kinds."""
    if not resolved.kinds.reason:
        breadth_columns(resolved)
