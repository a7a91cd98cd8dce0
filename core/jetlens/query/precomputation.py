"""Working out ahead of time what the first look at an atlas would otherwise wait for."""

from collections.abc import Callable, Iterator
from functools import partial

from jetlens.query import lattice
from jetlens.query.areas import area_roc, working_point
from jetlens.query.breadth_tables import breadth_columns
from jetlens.query.curves import by_code, score_range
from jetlens.query.histograms import column_binning, histogram
from jetlens.query.index import MapIndex, map_index
from jetlens.query.leaderboards import auc
from jetlens.query.resolved import ResolvedView
from jetlens.query.select import counts
from jetlens.query.selection import Selection, Shape
from jetlens.query.settings import Cut
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Progress, Store

# Past these, a column is indexed when it is first used.
_OBSERVABLES, _DETECTORS = 24, 8


def precompute(store: Store, on_progress: Progress | None = None) -> None:
    """Build what is missing of the index of every map, with its observables and scores."""
    steps = list(_steps(store))
    for done, step in enumerate(steps):
        if on_progress:
            on_progress(done, len(steps))
        step()
    if on_progress:
        on_progress(len(steps), len(steps))


def _steps(store: Store) -> Iterator[Callable[[], object]]:
    scores = [SCORE_PREFIX + name for name in store.detectors[:_DETECTORS]]
    for embedding in reversed(store.maps):  # the first is shown first, so it should be the last to be read
        yield partial(map_index, store, embedding)
        for columns in [(), *zip([*store.observables[:_OBSERVABLES], *scores])]:
            yield partial(_index_once, store, embedding, columns)


def _index_once(store: Store, embedding: str, columns: tuple[str, ...]) -> None:
    """An empty entry notes that the work is done, so that the next start need not open what it made."""
    index = map_index(store, embedding)

    def compute() -> Arrays:
        if not columns and len(store) >= lattice.MIN_JETS:
            lattice.pictures(index)
        for column in columns:
            if column in store.observables:
                column_binning(index, column)
            else:
                _index_scores(index, column.removeprefix(SCORE_PREFIX))
        return {}

    index.kept(("done", columns), columns, compute)


def _index_scores(index: MapIndex, detector: str) -> None:
    by_code(index, detector)
    score_range(index, detector)
    area_roc(index, detector)
    auc(index, detector)


def load_kernels(resolved: ResolvedView) -> None:
    """Answer one lasso, since the first would wait for its loops to be loaded or compiled."""
    index = resolved.index
    x0, x1, y0, y1 = index.bounds
    lasso = Selection(shapes=(Shape(index.embedding, ((x0, y0), (x1, y0), (x1, y1))),))
    counts(index, lasso)
    for column in resolved.histogram_columns:
        histogram(index, column, lasso)
    for detector in resolved.detectors:
        working_point(index, detector, Cut("efficiency", 0.05), lasso)
        auc(index, detector, lasso)


def precompute_breadths(resolved: ResolvedView) -> None:
    """Fit the flat scores that a leaderboard needs, if the atlas has kinds."""
    if not resolved.kinds.reason:
        breadth_columns(resolved)
