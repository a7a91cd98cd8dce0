"""The order in which the queries hold jets, and sets of jets in that order.

Jets are ordered by group (their label and sample), and each group is cut into tiles:
boxes on the map with a few thousand jets each. Sums are kept per tile, so a lasso adds up the tiles
inside it and looks at single jets only in the tiles that its edge crosses. A *place* is a position
in this order, and a *row* is a position in the atlas.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

TILE_JETS = 4096
CHUNK_JETS = 1 << 17

Places = slice | np.ndarray


def slices(n: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK_JETS, n)) for start in range(0, n, CHUNK_JETS))


def tile_totals(starts: np.ndarray, terms: Callable[[slice], np.ndarray]) -> np.ndarray:
    """Each tile's sum of `terms(places)`, along their last axis."""
    runs = (starts[first : first + 65] for first in range(0, len(starts) - 1, 64))
    sums = [np.add.reduceat(terms(slice(*run[[0, -1]])), run[:-1] - run[0], -1, float) for run in runs]
    return np.concatenate(sums, axis=-1)


@dataclass(frozen=True, eq=False)
class Subset:
    """A set of jets: some `whole` tiles, and the `places` of single jets in other tiles, in rising order."""

    starts: np.ndarray
    whole: np.ndarray
    places: np.ndarray

    def __post_init__(self) -> None:
        # Cached or not, so that Numba compiles each loop over places for one type of array only.
        self.places.flags.writeable = False

    @classmethod
    def of_tiles(cls, starts: np.ndarray, whole: np.ndarray) -> "Subset":
        return cls(starts, whole, np.empty(0, np.int32))

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each tile's single jets begin among `places`, with the end last."""
        return np.searchsorted(self.places, self.starts)

    @property
    def sizes(self) -> np.ndarray:
        """The number of jets taken from each tile."""
        return np.where(self.whole, np.diff(self.starts), np.diff(self.firsts))

    def __len__(self) -> int:
        return int(np.diff(self.starts)[self.whole].sum()) + len(self.places)

    def within(self, tiles: np.ndarray) -> "Subset":
        """The part that lies in the tiles marked true."""
        if tiles.all():
            return self
        singles = np.diff(self.firsts)
        places = self.places[np.repeat(tiles, singles)] if singles[~tiles].any() else self.places
        return Subset(self.starts, self.whole & tiles, places)

    def chunks(self) -> Iterator[Places]:
        """Indexes that together take every jet once: slices where they can be, and none very long."""
        changes = np.flatnonzero(np.diff(self.whole, prepend=False, append=False))
        for start, stop in self.starts[changes].reshape(-1, 2).tolist():
            for begin in range(start, stop, CHUNK_JETS):
                yield slice(begin, min(begin + CHUNK_JETS, stop))
        for begin in range(0, len(self.places), CHUNK_JETS):
            yield self.places[begin : begin + CHUNK_JETS].astype(np.intp)

    def all_places(self, step: int = 1) -> np.ndarray:
        """The place of every jet, or of about one in `step`, in the order of `chunks`."""
        parts = (
            np.arange(part.start, part.stop, step) if isinstance(part, slice) else part[::step]
            for part in self.chunks()
        )
        return np.concatenate([np.empty(0, np.intp), *parts])

    def take(self, values: np.ndarray) -> np.ndarray:
        """These jets' entries of an array in tile order, in the order of `chunks`."""
        return np.concatenate([values[:0], *(values[places] for places in self.chunks())])

    def where(self, test: Callable[[Places], np.ndarray]) -> "Subset":
        """The jets for which `test`, given some places, is true."""
        kept = [np.empty(0, np.int32)]
        for places in self.chunks():
            found = np.flatnonzero(test(places))
            kept.append(
                (found + places.start if isinstance(places, slice) else places[found]).astype(np.int32)
            )
        rising = np.concatenate(kept)
        if self.whole.any() and len(self.places):
            rising.sort(kind="stable")  # merges two sorted runs
        whole = np.diff(np.searchsorted(rising, self.starts)) == np.diff(self.starts)
        return Subset(self.starts, whole, Subset(self.starts, whole, rising).within(~whole).places)
