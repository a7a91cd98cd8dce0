"""Finding the jets of a selection, and counting them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.embedding.geometry import Poincare
from jetlens.index.flat_scores import flattening_of, is_score
from jetlens.index.kinds import kinds_of
from jetlens.index.map_index import SIGNAL, UNLABELLED, MapIndex, column_cache, map_index, map_points
from jetlens.index.tiles import Places, Subset, tile_totals
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.filters import AnyFilter, Filter, Joined, default_filters
from jetlens.view.polygon import Polygon
from jetlens.view.selection import EVERYTHING, Selection, Shape
from jetlens.view.settings import Centre, from_view, into_disk
from jetlens.view.validation import one_of


def select(store: Store, polygon: ArrayLike, embedding: str = "euclidean") -> np.ndarray:
    """Which rows lie strictly inside (m, 2) vertices, by the even-odd rule."""
    x, y = column_cache(store).get(("points", embedding), lambda: map_points(store, embedding))
    return Polygon(polygon).contains(x, y)


def resolve(index: MapIndex, selection: Selection) -> Subset:
    """The jets of a selection, as whole tiles and single jets of the index."""
    return index.answer(("subset", selection), lambda: _resolve(index, selection))


def _resolve(index: MapIndex, selection: Selection) -> Subset:
    """Each brush starts from the cached result of the steps before it, so dragging one is fast."""
    scores = index.made_flat(
        flattening_of(index.store, selection.flat, selection) if selection.flat else None
    )
    if selection.brushes:
        *earlier, brush = selection.brushes
        before = resolve(index, replace(selection, brushes=tuple(earlier)).with_flat(selection.flat))
        return between(before, scores.values(brush.column), brush.low, brush.high)
    kind = selection.kind
    if kind:
        codes = index.raw.derived(kind.source, lambda: kinds_of(index.store, kind.source).codes[index.rows])
        return between(resolve(index, replace(selection, kind=None)), codes, kind.number, kind.number + 1)
    shapes, invert, samples = selection.shapes, selection.invert, index.store.samples
    if shapes:
        subset = scores.answer(("drawn", shapes, invert), lambda: _drawn(scores, shapes, invert))
    else:
        subset = Subset.of_tiles(index.starts, np.full(len(index.tile_samples), not invert))
    for name in selection.samples_off:
        one_of(name, samples, "sample")
    switched_on = np.array([name not in selection.samples_off for name in samples], bool)
    subset = subset.within(switched_on[index.tile_samples])
    for each in selection.filters:
        subset = _filtered(scores, subset, each)
    return subset


def _filtered(index: MapIndex, subset: Subset, condition: AnyFilter) -> Subset:
    passes, per_tile = _passing(index, condition).values()
    subset = subset.within(per_tile > 0)
    splits_a_tile = ((per_tile > 0) & (per_tile < np.diff(index.starts))).any()
    return subset.where(lambda places: passes[places]) if splits_a_tile else subset


def _passing(index: MapIndex, condition: AnyFilter) -> Arrays:
    """Whether each jet passes, and how many of each tile do."""

    def compared(one: Filter) -> np.ndarray:
        flat = ((rows, one.passes(values)) for rows, values in index.blocks(one.column))
        is_flat = index.flattening and is_score(index.store, one.column)
        return index.arranged(flat if is_flat else one.blocks(index.store))

    def compute() -> Arrays:
        passes = condition.combined(compared) if isinstance(condition, Joined) else compared(condition)
        if condition.signal_only:
            passes[: index.class_starts[SIGNAL]] = passes[index.class_starts[UNLABELLED] :] = True
        return {"passes": passes, "per_tile": tile_totals(index.starts, lambda places: passes[places])}

    is_usual = condition in default_filters(index.store)
    return index.kept(("filter", condition), condition.columns, compute, is_usual)


def between(subset: Subset, values: np.ndarray, low: float | None, high: float | None = None) -> Subset:
    """The jets with `low <= value < high`, compared in the precision of the values, as pandas does."""

    def test(places: Places) -> np.ndarray:
        taken = values[places]
        with np.errstate(over="ignore"):
            above = taken >= (-np.inf if low is None else low)
            return above if high is None else above & (taken < high)

    return subset.where(test)


def _drawn(index: MapIndex, shapes: tuple[Shape, ...], invert: bool) -> Subset:
    """Settle whole tiles first, then test the jets of the tiles that are still undecided."""
    whole = np.full(len(index.tile_boxes), shapes[0].subtract)
    undecided = np.zeros_like(whole)
    tests: list[Callable[..., np.ndarray]] = []
    for shape in shapes:
        if shape.columns:
            undecided[:] = True
            tests.append(partial(_in_plane, Polygon(shape.vertices), *map(index.values, shape.columns)))
            continue
        owner = map_index(index.store, shape.embedding)
        if owner is index.raw:
            polygon = Polygon(shape.vertices)
            inside, crossed = polygon.classify(index.tile_boxes)
            whole[inside & index.tile_placed] = not shape.subtract
            undecided = (undecided & ~(inside & index.tile_placed)) | (crossed & index.tile_placed)
            if len(shapes) == 1:  # the usual lasso, in one pass
                outside, tiles = shape.subtract != invert, np.flatnonzero(undecided)
                places = polygon.places_in(index.x, index.y, index.starts, tiles, outside)
                return Subset(index.starts, (whole ^ invert) & ~undecided, places)
            tests.append(lambda places, p=polygon: p.contains(index.x[places], index.y[places]))
        else:
            bits = _from_other_map(index, owner, shape)
            undecided[:] = True
            tests.append(lambda places, b=bits: _unpack(b, places))

    def test(places: Places) -> np.ndarray:
        chosen: np.ndarray | np.bool = np.bool(shapes[0].subtract)
        for shape, contains in zip(shapes, tests, strict=True):
            chosen = chosen & ~contains(places) if shape.subtract else chosen | contains(places)
        return np.asarray(chosen ^ invert)

    tested = Subset.of_tiles(index.starts, undecided).where(test)
    return Subset(index.starts, np.where(undecided, tested.whole, whole ^ invert), tested.places)


def _in_plane(polygon: Polygon, x: np.ndarray, y: np.ndarray, places: Places) -> np.ndarray:
    precision = np.result_type(x, y)
    return polygon.contains(x[places].astype(precision), y[places].astype(precision))


def _from_other_map(index: MapIndex, owner: MapIndex, shape: Shape) -> np.ndarray:
    """One bit per place in `index`, set for the jets that lie in the shape on its own map."""
    added = Selection(shapes=(replace(shape, subtract=False),))
    return index.answer(("bits", added), lambda: np.packbits(mask(owner, added)[index.rows]))


def _unpack(bits: np.ndarray, places: Places) -> np.ndarray:
    assert isinstance(places, slice), "whole tiles come as slices"
    skipped = places.start % 8
    unpacked = np.unpackbits(bits[places.start // 8 : places.stop // 8 + 1])
    return unpacked[skipped : skipped + places.stop - places.start].view(bool)


def mask(index: MapIndex, selection: Selection) -> np.ndarray:
    """Whether each row of the atlas is selected."""
    chosen = np.zeros(len(index.store), bool)
    for places in resolve(index, selection).chunks():
        chosen[index.rows[places]] = True
    return chosen


def rows(index: MapIndex, selection: Selection) -> np.ndarray:
    """The selected rows of the atlas, in order."""
    return np.flatnonzero(mask(index, selection))


def page(
    index: MapIndex, selection: Selection, start: int = 0, size: int = 25, columns: list[str] | None = None
) -> pd.DataFrame:
    """`size` of the selected jets in the atlas's order, indexed by row."""
    start, stop = max(start, 0), max(start, 0) + max(size, 0)
    first = np.empty(0, np.int32)
    for places in resolve(index, selection).chunks():
        found = index.rows[places]
        if 0 < stop == len(first):
            found = found[found < first[-1]]
        first = np.sort(np.concatenate([first, found]))[:stop]
    return index.to_pandas(columns, first[start:])


@dataclass(frozen=True, eq=False)
class Counts:
    """How many jets are `selected`, of the `total` in the scope.

    `samples` has a row for each sample in the scope: the `jets` selected of its `total`, their `weight`,
    their `share` of all the selected weight, and the weighted `efficiency` of the selection for that sample.
    """

    selected: int
    total: int
    samples: pd.DataFrame


def counts(index: MapIndex, selection: Selection) -> Counts:
    jets, weight = sample_totals(index, resolve(index, selection))
    all_jets, all_weight = sample_totals(index, resolve(index, selection.scope))
    table = pd.DataFrame(
        {
            "jets": jets,
            "total": all_jets,
            "weight": weight,
            "share": fraction(weight, weight.sum()),
            "efficiency": fraction(weight, all_weight),
        },
        index=pd.Index(index.store.samples, name="sample"),
    )
    return Counts(int(jets.sum()), int(all_jets.sum()), table[all_jets > 0])


def mean(index: MapIndex, column: str, selection: Selection = EVERYTHING) -> float:
    """The unweighted mean of a column's finite values; NaN if the selection has none."""
    values, subset = index.values(column), resolve(index, selection)

    def terms(places: Places) -> np.ndarray:
        taken = values[places]
        finite = np.isfinite(taken)
        return np.array([np.where(finite, taken, 0), finite])

    per_tile = index.kept(("mean", column), [column], lambda: {"sums": tile_totals(index.starts, terms)})[
        "sums"
    ]
    singles = terms(subset.places).sum(axis=1, dtype=float)
    return float(fraction(*(per_tile[:, subset.whole].sum(axis=1) + singles)))


def fraction(part: ArrayLike, total: ArrayLike) -> np.ndarray:
    """part / total, and NaN unless the total is above zero."""
    return np.asarray(part) / np.where(np.asarray(total) > 0, total, np.nan)


def tile_weights(index: MapIndex, subset: Subset) -> np.ndarray:
    """The weight that the subset takes from each tile."""
    if not index.weights_vary:
        return subset.sizes * index.shared_weights
    weights = np.where(subset.whole, index.tile_weights, 0)
    firsts = subset.firsts
    in_part = np.diff(firsts) > 0
    weights[in_part] = np.add.reduceat(index.weights.take(subset.places), firsts[:-1][in_part], dtype=float)
    return weights


def sample_totals(index: MapIndex, subset: Subset) -> tuple[np.ndarray, np.ndarray]:
    """The number of jets and their weight, for each sample."""
    jets, weight = (
        np.bincount(index.tile_samples, amounts, len(index.store.samples))
        for amounts in (subset.sizes, tile_weights(index, subset))
    )
    return jets.astype(np.int64), weight


def nearest(
    index: MapIndex, point: ArrayLike, selection: Selection = EVERYTHING, centre: Centre = None
) -> int | None:
    """The row of the selected jet that is nearest to a point by the map's own distance, or None."""
    target, in_disk = np.asarray(point, float), isinstance(index.geometry, Poincare)
    if not np.isfinite(target).all():
        return None
    if in_disk:
        target = from_view(into_disk(target), centre)
    subset = resolve(index, selection)
    gaps = np.maximum(index.tile_boxes[:, 0] - target, target - index.tile_boxes[:, 1]).clip(0)
    at_least = np.hypot(*gaps.T)
    tiles = np.flatnonzero(index.tile_placed & (subset.sizes > 0))
    singles = subset.firsts
    best, best_row = np.inf, None
    for tile in tiles[np.argsort(at_least[tiles])]:
        if at_least[tile] > best:
            break
        places = subset.places[singles[tile] : singles[tile + 1]]
        places = np.arange(*index.starts[tile : tile + 2]) if subset.whole[tile] else places
        x, y = index.x[places].astype(float), index.y[places].astype(float)
        distance = np.hypot(x - target[0], y - target[1])
        if in_disk:  # rises with the hyperbolic distance, and is never below the flat one
            distance /= np.sqrt(np.maximum(1 - x * x - y * y, 1e-30))
        if distance.min() < best:
            best, best_row = distance.min(), int(index.rows[places[distance.argmin()]])
    return best_row
