"""The order in which the queries hold jets, and sets of jets in that order.

Jets are ordered by group (their label and sample), and each group is cut into tiles:
boxes on the map with a few thousand jets each. Sums are kept per tile, so a lasso adds up the tiles
inside it and looks at single jets only in the tiles that its edge crosses. A *place* is a position
in this order, and a *row* is a position in the atlas.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from jetlens.compiled import compiled

TILE_JETS = 4096
CHUNK_JETS = 1 << 17

Places = slice | np.ndarray


def tile_order(groups: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row at each place, and the place where each tile starts, with the end last.

    Within a group, the jets that are not on the map get a tile of their own.
    """
    keys = 2 * groups + np.isnan(x)
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable").astype(np.int32)
    ends = np.cumsum(np.bincount(keys))
    starts = [0]
    for key, stop in enumerate(ends):
        group = order[starts[-1] : stop]
        if len(group) == 0:
            continue
        side = 1 if key % 2 else max(1, round((len(group) / TILE_JETS) ** 0.5))
        for strip in _split_by(x, group, side):
            for tile in _split_by(y, strip, side):
                tile.sort()  # reading a column into this order then runs forwards through memory
                starts.append(starts[-1] + len(tile))
    return order, np.array(starts, np.int32)


def _split_by(values: np.ndarray, rows: np.ndarray, parts: int) -> list[np.ndarray]:
    """Sort `rows` in place by their values, and return views of equal parts of them."""
    if parts > 1:
        rows[:] = rows[np.argsort(values[rows])]
    return [part for part in np.array_split(rows, parts) if len(part)]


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

    @property
    def sizes(self) -> np.ndarray:
        """The number of jets taken from each tile."""
        return np.where(self.whole, np.diff(self.starts), np.diff(np.searchsorted(self.places, self.starts)))

    def __len__(self) -> int:
        return int(np.diff(self.starts)[self.whole].sum()) + len(self.places)

    def within(self, tiles: np.ndarray) -> "Subset":
        """The part that lies in the tiles marked true."""
        singles = np.diff(np.searchsorted(self.places, self.starts))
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

    def among(self, places: np.ndarray) -> np.ndarray:
        """Those of some rising places that are in this subset."""
        in_whole = np.repeat(self.whole, np.diff(np.searchsorted(places, self.starts)))
        return places[_or_listed(in_whole, places, self.places)]


@compiled()
def _or_listed(found: np.ndarray, places: np.ndarray, listed: np.ndarray) -> np.ndarray:
    j = 0
    for i in range(len(places)):
        while j < len(listed) and listed[j] < places[i]:
            j += 1
        found[i] |= j < len(listed) and listed[j] == places[i]
    return found
