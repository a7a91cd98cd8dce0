"""Fast histograms of any set of jets.

Each jet's bin is stored as one byte, its code, and each tile's histogram is added up in advance. The
histogram of a lasso is then a sum over the tiles inside it, plus the single jets along its edge.
"""

from dataclasses import dataclass

import numpy as np

from jetlens.compiled import compiled
from jetlens.index.map_index import CLASSES, MapIndex
from jetlens.index.tiles import Subset
from jetlens.store.index_folder import Arrays

MAX_EDGES = 254
_BLOCK = 1024
JETS, WEIGHT, SQUARED_WEIGHT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Binning:
    """One column, binned. A jet's code is the number of edges at or below its value.

    A jet with no value gets the code after the last. `tile_jets` counts the jets of each tile (rows) with
    each code (columns). `tile_weights` holds their weight and squared weight too, unless the jets of each
    tile share one weight, and then it is empty.
    """

    edges: np.ndarray
    codes: np.ndarray
    tile_jets: np.ndarray
    tile_weights: np.ndarray

    @property
    def n_codes(self) -> int:
        return len(self.edges) + 2

    def sums(self, index: MapIndex, subset: Subset) -> np.ndarray:
        """For each class and code: the number of the subset's jets, their weight and their squared weight."""
        sums = np.zeros((len(CLASSES), self.n_codes, 3))
        tiles = np.flatnonzero(subset.whole)
        _add_tiles(sums, tiles, index.tile_classes, self.tile_jets, self.tile_weights, index.shared_weights)
        firsts, places = subset.firsts, subset.places.view(np.uint32)
        _add_jets(sums, self.codes, index.weights, index.shared_weights, index.tile_classes, places, firsts)
        return sums


def bin_codes(index: MapIndex, codes: np.ndarray, edges: np.ndarray) -> Arrays:
    """The fields of a `Binning`, from codes that are in tile order."""
    scratch, (n_tiles, n_codes) = index.store.index_folder.scratch, (len(index.tile_classes), len(edges) + 2)
    jets = scratch((n_tiles, n_codes), np.uint16)
    weights = scratch((n_tiles if index.weights_vary else 0, n_codes, 2), float)
    _sum_tiles(jets, weights, codes, index.weights, index.starts)
    return {"edges": edges, "codes": codes, "tile_jets": jets, "tile_weights": weights}


def codes_of(values: np.ndarray, edges: np.ndarray, missing: int | None = None) -> np.ndarray:
    """The number of edges at or below each value. The edges rise, and there are at most MAX_EDGES."""
    padded = np.full(2 ** len(edges).bit_length(), np.nan)
    padded[: len(edges)] = edges
    return _codes(values, padded, len(edges) + 1 if missing is None else missing)


@compiled()
def _codes(values: np.ndarray, padded_edges: np.ndarray, missing: int) -> np.ndarray:
    """A binary search with no branches, a block of values at a time so that the look-ups overlap."""
    codes, found = np.empty(len(values), np.uint8), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(values), _BLOCK):
        block, out, step = (
            values[start : start + _BLOCK],
            codes[start : start + _BLOCK],
            len(padded_edges) // 2,
        )
        found[:] = 0
        while step:
            ahead = padded_edges[step - 1 :]
            for i in range(len(block)):
                found[i] += step * (ahead[found[i]] <= block[i])
            step //= 2
        for i in range(len(block)):
            out[i] = missing if np.isnan(block[i]) else found[i]
    return codes


@compiled(inline="always")
def _add(sums: np.ndarray, code: np.uint8, weight: float) -> None:
    sums[code, JETS] += 1
    sums[code, WEIGHT] += weight
    sums[code, SQUARED_WEIGHT] += weight * weight


@compiled()
def _sum_tiles(
    jets: np.ndarray, sums: np.ndarray, codes: np.ndarray, weights: np.ndarray, starts: np.ndarray
) -> None:
    for tile in range(len(jets)):
        for place in range(starts[tile], starts[tile + 1]):
            jets[tile, codes[place]] += 1
            if len(sums):
                sums[tile, codes[place], 0] += np.float64(weights[place])
                sums[tile, codes[place], 1] += np.float64(weights[place]) ** 2


@compiled(inline="always")
def _add_alike(sums: np.ndarray, jets: np.ndarray, weight: float) -> None:
    for code, n in enumerate(jets):
        sums[code, JETS] += n
        sums[code, WEIGHT] += n * weight
        sums[code, SQUARED_WEIGHT] += n * weight**2


@compiled()
def _add_tiles(
    sums: np.ndarray,
    tiles: np.ndarray,
    classes: np.ndarray,
    jets: np.ndarray,
    weights: np.ndarray,
    shared: np.ndarray,
) -> None:
    for tile in tiles:
        of_class = sums[classes[tile]]
        if len(shared):
            _add_alike(of_class, jets[tile], shared[tile])
            continue
        for code in range(jets.shape[1]):
            of_class[code, JETS] += jets[tile, code]
            of_class[code, WEIGHT] += weights[tile, code, 0]
            of_class[code, SQUARED_WEIGHT] += weights[tile, code, 1]


@compiled()
def _add_jets(
    sums: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    shared: np.ndarray,
    classes: np.ndarray,
    places: np.ndarray,
    firsts: np.ndarray,
) -> None:
    """`firsts` says where each tile's places begin. Jets that share a weight need only be counted."""
    jets = np.zeros(sums.shape[1], np.uint32)
    for tile in range(len(classes)):
        singles, of_class = places[firsts[tile] : firsts[tile + 1]], sums[classes[tile]]
        if len(shared) and len(singles):
            jets[:] = 0
            for place in singles:
                jets[codes[place]] += 1
            _add_alike(of_class, jets, shared[tile])
        else:
            for place in singles:
                _add(of_class, codes[place], np.float64(weights[place]))
