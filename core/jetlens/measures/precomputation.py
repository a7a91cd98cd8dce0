"""Working out ahead of time what the first look at an atlas would otherwise wait for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from jetlens.index import lattice
from jetlens.index.map_index import MapIndex, map_index
from jetlens.index.members import counts
from jetlens.index.scores import by_code, score_range
from jetlens.measures.area.coverage import area_roc
from jetlens.measures.curves import auc
from jetlens.measures.histograms import column_binning, histogram
from jetlens.measures.rates import rates_at
from jetlens.measures.resolved import ResolvedView
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Progress, Store
from jetlens.view.selection import Shape

# Past these, a column is indexed when it is first used.
_OBSERVABLES, _DETECTORS = 24, 8


def precompute(store: Store, on_progress: Progress | None = None, *, thorough: bool = False) -> None:
    """Build what is missing of the index of every map, with its observables and scores.

    A part that was built before is checked when it is first used or, if `thorough`, now.
    """
    steps = list(_steps(store, thorough))
    for done, step in enumerate(steps):
        if on_progress:
            on_progress(done, len(steps))
        step()
    if on_progress:
        on_progress(len(steps), len(steps))


def _steps(store: Store, thorough: bool) -> Iterator[Callable[[], object]]:
    scores = [SCORE_PREFIX + name for name in store.detectors[:_DETECTORS]]
    for embedding in reversed(store.maps):  # the first is shown first, so it should be the last to be read
        yield partial(map_index, store, embedding)
        for columns in [(), *zip([*store.observables[:_OBSERVABLES], *scores])]:
            yield partial(_index_once, store, embedding, columns, thorough)


def _index_once(store: Store, embedding: str, columns: tuple[str, ...], thorough: bool) -> None:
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

    if thorough:
        compute()
    index.kept(("indexed", columns), columns, compute)


def _index_scores(index: MapIndex, detector: str) -> None:
    by_code(index, detector)
    score_range(index, detector)
    area_roc(index, detector)
    auc(index, detector)


def load_first_answers(resolved: ResolvedView) -> None:
    """Answer a view and one lasso, which opens the parts of the index and the loops that they need."""
    index = resolved.index
    x0, x1, y0, y1 = index.bounds
    lasso = Shape(index.embedding, ((x0, y0), (x1, y0), (x1, y1)))
    for jets in (resolved.scope, replace(resolved.scope, shapes=(lasso,))):
        counts(index, jets)
        for column in resolved.histogram_columns:
            histogram(index, column, jets)
        for detector, cut in resolved.cuts().items():
            rates_at(index, detector, cut, jets)
            auc(index, detector, jets)
