"""One detector's score against another's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jetlens.index.binning import codes_of
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.members import resolve
from jetlens.measures.histograms import column_range
from jetlens.view.selection import EVERYTHING, Selection

SCORE_BINS = 64


@dataclass(frozen=True, eq=False)
class ScorePlane:
    """A two-dimensional histogram of one detector's score against another's.

    `jets` has the axes (class, the second's bin, the first's bin). The end bins hold the overflow, and a jet
    that lacks either score is left out.
    """

    edges: tuple[np.ndarray, np.ndarray]
    jets: np.ndarray

    def position(self, axis: int, score: float) -> float:
        """Where a score lies along an axis, from 0 to 1. With ranked bins that is its quantile."""
        edges = self.edges[axis]
        return float(np.interp(score, edges, np.linspace(0, 1, len(edges))))


def score_plane(
    index: MapIndex, first: str, second: str, selection: Selection = EVERYTHING, ranked: bool = False
) -> ScorePlane:
    """Score against score, in bins of equal width or, if `ranked`, with equal shares of the atlas's jets."""

    def edges_of(detector: str) -> np.ndarray:
        scores = index.scores(detector)
        finite = np.sort(scores[np.isfinite(scores)]) if ranked else scores[:0]
        if len(finite):
            return finite[np.linspace(0, len(finite) - 1, SCORE_BINS + 1).astype(int)].astype(float)
        return np.linspace(*column_range(index, index.score_column(detector)), SCORE_BINS + 1)

    def compute() -> ScorePlane:
        x, y = (index.derived(("plane", name, ranked), partial(edges_of, name)) for name in (first, second))
        side = SCORE_BINS + 1
        jets = np.zeros((len(CLASSES), side * side), np.int64)
        for label, of_class in enumerate(jets):
            for places in resolve(index, selection).within(index.tile_classes == label).chunks():
                column = codes_of(index.scores(first)[places], x[1:-1], missing=SCORE_BINS)
                row = codes_of(index.scores(second)[places], y[1:-1], missing=SCORE_BINS)
                of_class += np.bincount(row.astype(np.intp) * side + column, minlength=side * side)
        return ScorePlane((x, y), jets.reshape(-1, side, side)[:, :-1, :-1])

    return index.answer(("plane", first, second, selection, ranked), compute)
