"""An atlas as the queries hold it: sorted into the tiles of one of its maps (see `tiles.py`), on disk."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index.cache import Cache, read_only
from jetlens.index.flat_scores import Flattening, flat_name, flat_scores, is_score
from jetlens.index.ordering import Blocks, arranged, float_type, order_columns, tile_order
from jetlens.store.columns import SCORE_PREFIX, find
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store

T = TypeVar("T")

BACKGROUND, SIGNAL, UNLABELLED = 0, 1, 2
CLASSES = ("background", "signal", "unlabelled")

# These bound what queries keep at hand. Most of the columns are mapped files, and take no private memory.
COLUMN_BYTES_PER_JET, COLUMN_BYTES = 200, 32e6
ANSWER_BYTES_PER_JET, ANSWER_BYTES = 8, 16e6


def column_cache(store: Store) -> Cache:
    """The cache for what comes from whole columns. That is slow to make, and every session needs it."""
    return store.cache.setdefault("columns", Cache(max(COLUMN_BYTES, COLUMN_BYTES_PER_JET * len(store))))


def answer_cache(store: Store) -> Cache:
    """The cache for what comes from one selection. It is kept apart so that lassos never push columns out."""
    return store.cache.setdefault("answers", Cache(max(ANSWER_BYTES, ANSWER_BYTES_PER_JET * len(store))))


def map_points(store: Store, embedding: str) -> tuple[np.ndarray, np.ndarray]:
    """The jets' x and y on a map, in the atlas's order. If either is not finite, both are NaN."""
    x, y = (compact(store.column(name)) for name in store.embeddings[map_name(store, embedding)].columns)
    unplaced = ~(np.isfinite(x) & np.isfinite(y))
    x[unplaced] = y[unplaced] = np.nan
    return x, y


def map_name(store: Store, embedding: str) -> str:
    return find(embedding, store.maps, store.name, "map")


def compact(values: np.ndarray) -> np.ndarray:
    """The values as floats, in single precision if that loses nothing."""
    if values.dtype == np.float32:
        return values
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values.astype(float, copy=False)


class MapIndex:
    """The jets of an atlas in tile order for one map, with what is known of each tile.

    `rows` gives each jet's row in the atlas, `places` is the reverse, and `starts` says where each tile
    begins. An index is read-only and safe to share between threads. Get one from `map_index`. If it has a
    `flattening`, every score read through it is flat, and `raw` is the index with the scores as stored.
    """

    def __init__(self, store: Store, embedding: str) -> None:
        self.store, self.embedding, self.raw = store, embedding, self
        self.flattening: Flattening | None = None
        self.geometry = store.embeddings[embedding].geometry
        source = (store.stamp(order_columns(store, embedding)), store.samples)
        order, checksum = store.index_folder.kept(embedding, source, lambda: tile_order(store, embedding))
        self._stamp = (checksum, self.geometry.to_dict())
        self.rows, self.places, self.starts = order["rows"], order["places"], order["starts"]
        self.x, self.y, self.weights = order["x"], order["y"], order["weights"]
        self.tile_classes, self.tile_samples = order["classes"], order["samples"]
        self.tile_weights, self.tile_boxes = order["tile_weights"], order["boxes"]

        lightest, heaviest = order["lightest"], order["heaviest"]
        self.has_negative_weights = bool(lightest.min() < 0)
        self.weights_vary = bool((lightest != heaviest).any())  # within a tile
        self.is_weighted = bool(lightest.min() != heaviest.max())
        self.shared_weights = np.empty(0) if self.weights_vary else lightest.astype(float)
        self.tile_placed = ~np.isnan(self.tile_boxes[:, 0, 0])
        self.class_starts = self.starts[np.searchsorted(self.tile_classes, np.arange(len(CLASSES) + 1))]

        self.has_background, self.has_signal, self.has_unlabelled = (np.diff(self.class_starts) > 0).tolist()
        self.n_unplaced = int(np.diff(self.starts)[~self.tile_placed].sum())
        signal = np.unique(self.tile_samples[self.tile_classes == SIGNAL])
        self.signal_samples = tuple(store.samples[code] for code in signal)
        read_only(vars(self))

    def made_flat(self, flattening: Flattening | None) -> "MapIndex":
        """The same jets with flat scores, or with raw ones for None. The arrays are shared."""
        if flattening is None:
            return self.raw
        flat = copy.copy(self.raw)
        flat.flattening = flattening
        return flat

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """(x0, x1, y0, y1) around every jet on the map, never of zero width or height."""
        boxes = self.tile_boxes[self.tile_placed] if self.tile_placed.any() else np.zeros((1, 2, 2))
        low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
        room = np.where(high > low, 0, np.maximum(0.5, 1e-6 * np.abs(high)))
        (x0, y0), (x1, y1) = (low - room).tolist(), (high + room).tolist()
        return x0, x1, y0, y1

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from whole columns, or take it from the cache."""
        return column_cache(self.store).get((self.embedding, self.flattening, key), compute)

    def kept(
        self, key: Hashable, columns: Sequence[str], compute: Callable[[], Arrays], lasting: bool = True
    ) -> Arrays:
        """Arrays that come from the map and these columns. They are kept on disk, too, if `lasting`."""
        if self.flattening and any(map(self._is_score, columns)):
            return self.derived(key, compute)

        def from_disk() -> Arrays:
            stamp = (self._stamp, self.store.stamp(columns or ["sample"]))
            return self.store.index_folder.kept((self.embedding, key), stamp, compute)[0]

        return self.raw.derived(key, from_disk if lasting else compute)

    def answer(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about one selection, or take it from the cache."""
        return answer_cache(self.store).get((self.embedding, self.flattening, key), compute)

    def read(self, column: str) -> np.ndarray:
        """A column of numbers, in the atlas's order. Floats keep their precision, as cuts need."""
        if self.flattening and self._is_score(column):
            return flat_scores(self.store, column.removeprefix(SCORE_PREFIX), self.flattening)[0]
        return np.concatenate([values for _, values in self.blocks(column)])

    def blocks(self, column: str) -> Blocks:
        """The same as `read`, a piece at a time."""
        if self.flattening and self._is_score(column):
            yield slice(0, len(self.store)), self.read(column)
            return
        dtype = None
        for rows, values in self.store.blocks(column):
            if values.dtype.kind not in "fiub" or column == "sample":
                raise JetlensError(f"The column {column!r} does not hold numbers. Choose an observable.")
            dtype = dtype or (np.float64 if values.dtype == np.float64 else float_type(self.store, column))
            yield rows, (values == 1 if column == "is_signal" else values).astype(dtype, copy=False)

    def arranged(self, blocks: Blocks) -> np.ndarray:
        """Put the pieces of a column into tile order."""
        return arranged(self.store, self.places, blocks)

    def values(self, column: str) -> np.ndarray:
        """A column of numbers in tile order."""
        return self.kept(
            ("values", column), [column], lambda: {"values": self.arranged(self.blocks(column))}
        )["values"]

    def to_pandas(self, columns: Sequence[str] | None, rows: Sequence[int] | np.ndarray) -> pd.DataFrame:
        """Some rows of the atlas, with their scores as this index has them."""
        table = self.store.to_pandas(columns, rows)
        flat = filter(self._is_score, table) if self.flattening else ()
        return table.assign(**{column: self.read(column)[rows] for column in flat})

    def flat_columns(self, columns: Iterable[str]) -> dict[str, np.ndarray]:
        """For the scores among these columns, the flat ones under their own names, in the atlas's order."""
        scores = filter(self._is_score, columns) if self.flattening else ()
        return {self.name_of(column): self.read(column) for column in scores}

    def name_of(self, column: str) -> str:
        """What a column that is read through this index is called."""
        return flat_name(self.store, column) if self.flattening and self._is_score(column) else column

    def _is_score(self, column: str) -> bool:
        return is_score(self.store, column)

    def scores(self, detector: str) -> np.ndarray:
        return self.values(self.score_column(detector))

    def score_column(self, detector: str) -> str:
        return f"score_{find(detector, self.store.detectors, self.store.name, 'detector')}"


def map_index(store: Store, embedding: str | None = None) -> MapIndex:
    """The index of one map, by default the first. It is built once and kept with the atlas."""
    if not store.maps:
        raise JetlensError(f"{store.name} has no embedding in two dimensions. Add one to get a map.")
    name = map_name(store, embedding or store.maps[0])
    store.index_folder.check_whole()
    indexes = store.cache.setdefault("indexes", Cache(np.inf))
    return indexes.get(name, lambda: MapIndex(store, name))
