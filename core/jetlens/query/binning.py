"""Fast histograms of any set of jets.

Each jet's bin is stored as one byte, its code, and each tile's histogram is added up in advance. The
histogram of a lasso is then a sum over the tiles inside it, plus the single jets along its edge.
"""

from dataclasses import dataclass

import numpy as np

from jetlens.compiled import compiled
from jetlens.query.index import CLASSES, MapIndex
from jetlens.query.tiles import Subset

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
        shared = index.weights[index.starts[:-1]].astype(float)
        _add_tiles(sums, tiles, index.tile_classes, self.tile_jets, self.tile_weights, shared)
        parts = np.split(subset.places, np.searchsorted(subset.places, index.class_starts[1:-1]))
        for of_class, places in zip(sums, parts, strict=True):
            _add_jets(of_class, self.codes, index.weights, places.view(np.uint32))
        return sums


def bin_codes(index: MapIndex, codes: np.ndarray, edges: np.ndarray) -> Binning:
    """Add up each tile's histogram, from codes that are in tile order."""
    sums = _tile_sums(codes, index.weights, index.starts, len(edges) + 2)
    weights = sums[: len(sums) if index.weights_vary else 0, :, WEIGHT:].copy()
    return Binning(edges, codes, sums[..., JETS].astype(np.uint32), weights)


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
def _tile_sums(codes: np.ndarray, weights: np.ndarray, starts: np.ndarray, n_codes: int) -> np.ndarray:
    sums = np.zeros((len(starts) - 1, n_codes, 3))
    for tile in range(len(sums)):
        of_tile = sums[tile]
        for place in range(starts[tile], starts[tile + 1]):
            _add(of_tile, codes[place], np.float64(weights[place]))
    return sums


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
        label, weight = classes[tile], shared[tile]
        for code in range(jets.shape[1]):
            n = jets[tile, code]
            sums[label, code, JETS] += n
            sums[label, code, WEIGHT] += weights[tile, code, 0] if len(weights) else n * weight
            sums[label, code, SQUARED_WEIGHT] += weights[tile, code, 1] if len(weights) else n * weight**2


@compiled()
def _add_jets(sums: np.ndarray, codes: np.ndarray, weights: np.ndarray, places: np.ndarray) -> None:
    for place in places:
        _add(sums, codes[place], np.float64(weights[place]))
