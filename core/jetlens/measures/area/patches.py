"""Patches: cells of a grid that are connected by their sides, and the shapes that select their jets."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jetlens.evaluation.grids import Grid
from jetlens.view.selection import Shape

_MOST_HOLES = 200


def patch_numbers(grid: Grid, cells: np.ndarray) -> np.ndarray:
    """For each of some rising cells, the number of its patch."""
    pairs = grid.neighbours(cells)
    graph = coo_array((np.ones(len(pairs[0])), pairs), shape=(len(cells), len(cells)))
    return connected_components(graph, directed=False)[1]


def patch_shapes(embedding: str, strokes: np.ndarray) -> tuple[Shape, ...]:
    """A patch, given by the strokes of its outline, as its outer edge less its holes."""
    outer, *holes = sorted(_loops(strokes), key=lambda loop: loop[:, 0].min())
    if len(holes) > _MOST_HOLES:
        # By the even-odd rule, loops joined by paths that are walked there and back are one polygon.
        joined = [np.vstack([hole, hole[:1], holes[-1][:1]]) for hole in holes[_MOST_HOLES:]]
        holes = [*holes[:_MOST_HOLES], np.vstack(joined)]
    return Shape.drawn(embedding, outer), *(Shape.drawn(embedding, hole, subtract=True) for hole in holes)


def _loops(strokes: np.ndarray) -> list[np.ndarray]:
    """Join strokes end to end into closed paths, none of which visits a point twice."""
    links: dict[tuple[float, ...], list[tuple[float, ...]]] = {}
    for start, end in strokes.tolist():
        links.setdefault(tuple(start), []).append(tuple(end))
        links.setdefault(tuple(end), []).append(tuple(start))
    loops = []
    for here in links:
        path = {here: 0}
        while links[here]:
            here, previous = links[here].pop(), here
            links[here].remove(previous)
            if here in path:
                loop = [path.popitem()[0] for _ in range(len(path) - path[here] - 1)]
                loops.append(_corners(np.array([here, *loop])))
            else:
                path[here] = len(path)
    return loops


def _corners(loop: np.ndarray) -> np.ndarray:
    arriving, leaving = loop - np.roll(loop, 1, axis=0), np.roll(loop, -1, axis=0) - loop
    return loop[arriving[:, 0] * leaving[:, 1] != arriving[:, 1] * leaving[:, 0]]
