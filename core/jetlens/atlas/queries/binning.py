"""A column as one byte per jet, with its sums per tile, from which any subset's histogram follows."""

from dataclasses import dataclass

import numba
import numpy as np

from jetlens.atlas.queries.index import CLASSES, MapIndex
from jetlens.atlas.queries.tiles import Subset

MAX_EDGES = 254
JETS, WEIGHT, SQUARED_WEIGHT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Binning:
    """A jet's code is the number of edges at or below its value; NaN gets the code after the last."""

    edges: np.ndarray
    codes: np.ndarray
    tile_sums: np.ndarray

    def sums(self, index: MapIndex, subset: Subset) -> np.ndarray:
        """(class, code, 3): the jets, their weight and their squared weight."""
        sums = np.zeros((len(CLASSES), *self.tile_sums.shape[1:]))
        flat = self.tile_sums.reshape(len(subset.whole), -1)
        _add_tiles(sums.reshape(len(CLASSES), -1), flat, subset.whole, index.tile_classes)
        parts = np.split(subset.places, np.searchsorted(subset.places, index.class_starts[1:-1]))
        for of_class, places in zip(sums, parts, strict=True):
            _add_jets(of_class, self.codes, index.weights, places.view(np.uint32))
        return sums


def bin_values(index: MapIndex, values: np.ndarray, edges: np.ndarray) -> Binning:
    """`values` are in tile order, and the edges rise."""
    codes = codes_of(values, edges, missing=len(edges) + 1)
    return Binning(edges, codes, _tile_sums(codes, index.weights, index.starts, len(edges) + 2))


def codes_of(values: np.ndarray, edges: np.ndarray, missing: int) -> np.ndarray:
    padded = np.full(256, np.nan)
    padded[: len(edges)] = edges
    return _codes(values, padded, missing)


@numba.njit(nogil=True, cache=True)
def _codes(values: np.ndarray, padded_edges: np.ndarray, missing: int) -> np.ndarray:
    codes = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        value, code = values[i], np.uint64(0)
        for bit in range(7, -1, -1):  # a binary search with no branch to mispredict
            step = np.uint64(1 << bit)
            code += step * np.uint64(padded_edges[code + step - np.uint64(1)] <= value)
        codes[i] = missing if np.isnan(value) else np.int64(code)
    return codes


@numba.njit(nogil=True, cache=True, inline="always")
def _add(sums: np.ndarray, code: np.uint8, weight: float) -> None:
    sums[code, JETS] += 1
    sums[code, WEIGHT] += weight
    sums[code, SQUARED_WEIGHT] += weight * weight


@numba.njit(nogil=True, cache=True)
def _tile_sums(codes: np.ndarray, weights: np.ndarray, starts: np.ndarray, n_codes: int) -> np.ndarray:
    sums = np.zeros((len(starts) - 1, n_codes, 3))
    for tile in range(len(sums)):
        of_tile = sums[tile]
        for place in range(starts[tile], starts[tile + 1]):
            _add(of_tile, codes[place], np.float64(weights[place]))
    return sums


@numba.njit(nogil=True, cache=True)
def _add_tiles(sums: np.ndarray, tile_sums: np.ndarray, whole: np.ndarray, classes: np.ndarray) -> None:
    for tile in range(len(whole)):
        if whole[tile]:
            target, source = sums[classes[tile]], tile_sums[tile]
            for i in range(len(source)):
                target[i] += source[i]


@numba.njit(nogil=True, cache=True)
def _add_jets(sums: np.ndarray, codes: np.ndarray, weights: np.ndarray, places: np.ndarray) -> None:
    for place in places:
        _add(sums, codes[place], np.float64(weights[place]))
