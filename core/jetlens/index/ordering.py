"""Sorting an atlas's jets into tiles (see `tiles.py`), a block at a time so that its size does not matter.

Each group of jets is cut into strips by x, and each strip into tiles by y. Only one strip is ever sorted.
"""

from collections.abc import Callable, Iterator

import numpy as np

from jetlens.compiled import compiled
from jetlens.index import tiles
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.filters import default_filters

_SAMPLED_JETS = 500_000  # that choose where the strips are cut

Blocks = Iterator[tuple[slice, np.ndarray]]


def order_columns(store: Store, embedding: str) -> list[str]:
    """The columns that `tile_order` reads."""
    usual = [each.column for each in default_filters(store)]
    return ["sample", "is_signal", "weight", *usual, *store.embeddings[embedding].columns]


def float_type(store: Store, column: str) -> type:
    """Single precision, if that loses nothing of a column."""
    for _, values in store.blocks(column):
        if values.dtype == np.float32:
            break
        with np.errstate(over="ignore"):
            if not np.array_equal(values.astype(np.float32), values, equal_nan=True):
                return np.float64
    return np.float32


def arranged(store: Store, places: np.ndarray, blocks: Blocks) -> np.ndarray:
    """Values that come in the atlas's order, in tile order."""
    found = np.empty(0)
    for rows, values in blocks:
        if not len(found):
            found = store.index_folder.scratch(len(places), values.dtype)
        found[places[rows]] = values
    return found


def tile_order(store: Store, embedding: str) -> Arrays:
    """The row at each place and the place of each row, the jets' x, y and weight, and what each tile is."""
    scratch, n = store.index_folder.scratch, len(store)
    axes = {column: float_type(store, column) for column in store.embeddings[embedding].columns}
    x, y = (scratch(n, dtype) for dtype in axes.values())
    groups = scratch(n, np.int32)
    for (rows, xs), (_, ys) in zip(*map(store.blocks, axes), strict=True):
        placed = np.isfinite(xs) & np.isfinite(ys)
        x[rows], y[rows], groups[rows] = np.where(placed, xs, np.nan), np.where(placed, ys, np.nan), ~placed
    # The class counts most, then the sample. A usual filter then takes or leaves whole tiles, which is fast.
    per_sample = 2
    for usual in default_filters(store):
        for rows, values in store.blocks(usual.column):
            groups[rows] += per_sample * usual.passes(values)
        per_sample *= 2
    for (rows, labels), (_, samples) in zip(store.blocks("is_signal"), store.blocks("sample"), strict=True):
        groups[rows] += per_sample * ((labels % 3).astype(np.int32) * len(store.samples) + samples)

    strip_groups = _into_strips(groups, x, 3 * len(store.samples) * per_sample)
    order, ends = counting_sort(groups, len(strip_groups), scratch)
    starts, tile_groups = [0], []
    for group, start, stop in zip(strip_groups, ends[:-1], ends[1:], strict=True):
        for size in _into_tiles(order[start:stop], y):
            starts.append(starts[-1] + size)
            tile_groups.append(group // per_sample)

    places = groups  # its room is free now
    for part in tiles.slices(n):
        places[order[part]] = np.arange(part.start, part.stop, dtype=np.int32)
    x, y = (arranged(store, places, ((part, axis[part]) for part in tiles.slices(n))) for axis in (x, y))
    dtype = float_type(store, "weight")
    weights = arranged(store, places, ((rows, each.astype(dtype)) for rows, each in store.blocks("weight")))
    bounds, first = np.array(starts, np.int32), starts[:-1]
    classes, samples = np.divmod(tile_groups, len(store.samples))
    corners = [[end.reduceat(axis, first) for axis in (x, y)] for end in (np.minimum, np.maximum)]
    return {
        "rows": order,
        "places": places,
        "x": x,
        "y": y,
        "weights": weights,
        "starts": bounds,
        "classes": classes.astype(np.int8),
        "samples": samples.astype(np.int16),
        "boxes": np.array(corners, float).transpose(2, 0, 1),
        "tile_weights": tiles.tile_totals(bounds, lambda part: weights[part]),
        "lightest": np.minimum.reduceat(weights, first),
        "heaviest": np.maximum.reduceat(weights, first),
    }


def _into_strips(groups: np.ndarray, x: np.ndarray, n_groups: int) -> np.ndarray:
    """Replace each jet's group by its strip, and return the group of each strip."""
    sizes = sum(np.bincount(groups[part], minlength=n_groups) for part in tiles.slices(len(x)))
    picked = np.random.default_rng(0).integers(len(x), size=min(len(x), _SAMPLED_JETS))
    sampled_groups, sampled_x = groups[picked], x[picked].astype(float)
    edges = []
    for group, size in enumerate(np.asarray(sizes).tolist()):
        side = round((size / tiles.TILE_JETS) ** 0.5)
        ranked = np.sort(sampled_x[(sampled_groups == group) & ~np.isnan(sampled_x)] if side > 1 else [])
        cuts = ranked[np.arange(1, side) * len(ranked) // side] if len(ranked) else ranked
        edges.append(np.append(cuts, np.inf))
    counts = list(map(len, edges))
    _find_strips(groups, x, np.concatenate(edges), np.cumsum([0, *counts]))
    return np.repeat(np.arange(n_groups), counts)


@compiled()
def _find_strips(groups: np.ndarray, x: np.ndarray, edges: np.ndarray, first_strips: np.ndarray) -> None:
    for row in range(len(x)):
        low, high = first_strips[groups[row]], first_strips[groups[row] + 1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if edges[middle] <= x[row] else (low, middle)
        groups[row] = low


def _into_tiles(strip: np.ndarray, y: np.ndarray) -> Iterator[int]:
    """Reorder a strip's rows in place, and yield the sizes of its tiles. Ties in x can make a strip huge."""
    longest = 512 * tiles.TILE_JETS
    for start in range(0, len(strip), longest):
        rows = strip[start : start + longest]
        rows[:] = rows[np.argsort(y[rows])]
        for tile in np.array_split(rows, max(1, round(len(rows) / tiles.TILE_JETS))):
            tile.sort()  # reading a column into this order then runs forwards through memory
            yield len(tile)


def counting_sort(
    keys: np.ndarray, n_keys: int, scratch: Callable[..., np.ndarray]
) -> tuple[np.ndarray, ...]:
    """The keys' positions in a stable order, and where each key starts among them, with the end last."""
    sizes = sum(np.bincount(keys[part], minlength=n_keys) for part in tiles.slices(len(keys)))
    starts, order = np.append(0, np.cumsum(sizes)), scratch(len(keys), np.int32)
    _deal(keys, starts.copy(), order)
    return order, starts


@compiled()
def _deal(keys: np.ndarray, next_free: np.ndarray, order: np.ndarray) -> None:
    for position, key in enumerate(keys):
        order[next_free[key]] = position
        next_free[key] += 1
