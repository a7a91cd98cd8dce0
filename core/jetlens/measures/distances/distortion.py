"""How far a map can be trusted: how well its distances match the exact EMD, for one jet or for a set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from jetlens.embedding.distortion import SAME
from jetlens.embedding.profile import best_scale, between_classes, profile
from jetlens.errors import JetlensError
from jetlens.index import members
from jetlens.measures.distances.metric import (
    Metric,
    affordable_count,
    chunks,
    kept,
    metric_of,
    warn_if_truncated,
)
from jetlens.measures.resolved import ResolvedView
from jetlens.store.columns import DISTORTION_PREFIX
from jetlens.store.store import Store

REFERENCES = 32
MAX_CLASSES = 12


def local_distortion(
    store: Store,
    references: int = REFERENCES,
    seed: int = 0,
    threads: int = 1,
    on_progress: Callable[[int], None] = lambda done: None,
) -> pd.DataFrame:
    """For each map, `distortion_<map>`: every jet's mean |d - EMD| / EMD to the same few reference jets.

    Every jet is as likely as any other to be a reference, so the mean of a column estimates the map's
    mean relative error.
    """
    if not store.maps:
        raise JetlensError(f"{store.path} has no two-dimensional map whose distortion could be measured.")
    if references < 2:
        raise JetlensError(f"Local distortion needs at least 2 reference jets, not {references}.")
    points = {name: store.points(name) for name in store.maps}
    chosen = _spread_over(points[store.maps[0]], references, seed)
    metrics = {name: metric_of(store, name) for name in store.maps}
    anchors = {metric: metric.inputs(chosen) for metric in metrics.values()}
    for metric in anchors:
        warn_if_truncated(metric, "the exact distances, and the distortion, are not those of whole jets")
    columns = {name: np.empty(len(store), np.float32) for name in store.maps}
    for rows in chunks(store):
        first, second = np.arange(len(rows))[:, None] + len(chosen), np.arange(len(chosen))
        exact = {
            metric: metric.pairs(np.concatenate([inputs, metric.inputs(rows)]), first, second, threads)
            for metric, inputs in anchors.items()
        }
        for name, column in columns.items():
            true = exact[metrics[name]]
            embedded = map_distances(store, name, points[name][rows, None], points[name][chosen])
            error = np.abs(embedded - true) / np.maximum(true, SAME)
            column[rows] = np.ma.masked_array(error, true <= SAME).mean(axis=1).filled(np.nan)
        on_progress(len(rows))
    return pd.DataFrame({DISTORTION_PREFIX + name: column for name, column in columns.items()})


def map_distances(store: Store, embedding: str, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The distances between points of a map, in the units of the EMD.

    Coordinates that came without a model have no unit, so they get the one scale that fits best.
    """
    info = store.embeddings[embedding]

    def fitted_scale() -> float:
        metric = metric_of(store)
        pairs = all_pairs(metric, np.arange(len(store)), affordable_count(metric, 0.3))
        return best_scale(info.geometry.distance(*pairs.points(embedding)), pairs.true)

    scale = 1.0 if info.model else kept(store, ("scale", embedding), fitted_scale)
    return scale * info.geometry.distance(p, q)


@dataclass(frozen=True)
class Pairs:
    """Some rows of an atlas, and the exact distance of every two, in the order of `np.triu_indices`."""

    store: Store
    rows: np.ndarray
    true: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        return squareform(self.true)

    def points(self, embedding: str) -> tuple[np.ndarray, np.ndarray]:
        points = self.store.to_pandas(self.store.embeddings[embedding].columns, self.rows).to_numpy()
        first, second = np.triu_indices(len(points), 1)
        return points[first], points[second]

    def distortion(self, embedding: str) -> dict[str, Any]:
        return profile(map_distances(self.store, embedding, *self.points(embedding)), self.true)


def all_pairs(metric: Metric, rows: np.ndarray, count: int) -> Pairs:
    """The exact distance between every two of at most `count` of these rows, drawn at random."""
    rows = drawn(rows, count)
    first, second = np.triu_indices(len(rows), 1)
    true = metric.pairs(metric.inputs(rows), first, second) if len(first) else np.empty(0)
    return Pairs(metric.store, rows, true)


def survey(store: Store, rows: np.ndarray, seconds: float = 1.0) -> dict[str, Any]:
    """The distortion of each embedding, among as many of these rows as can be compared in that time.

    The result is {"rows": how many, "maps": {name: its `profile`}}.
    """
    metrics = {name: metric_of(store, name) for name in store.embeddings}
    solved = {
        metric: all_pairs(metric, rows, affordable_count(metric, seconds)) for metric in {*metrics.values()}
    }
    maps = {name: solved[metric].distortion(name) for name, metric in metrics.items()}
    return {"rows": len(next(iter(solved.values())).rows), "maps": maps}


def distortion_table(resolved: ResolvedView) -> pd.DataFrame:
    """How well each embedding keeps the exact distances between the selected jets."""
    rows = members.rows(resolved.index, resolved.selection)
    found: dict[str, Any] = survey(resolved.store, rows) if len(rows) > 1 else {"rows": 0, "maps": {}}
    columns = ["mean_relative_error", "mean_ratio", "sigma_distortion"]
    figures = [[each[name] for name in columns] for each in found["maps"].values()]
    table = pd.DataFrame(figures, pd.Index(list(found["maps"]), name="embedding"), columns)
    reason = "" if figures else "Distortion needs a selection of two jets or more."
    return resolved.described(table.assign(compared=found["rows"]), resolved.selection, reason)


def class_distances(store: Store, rows: np.ndarray, seconds: float = 1.0) -> dict[str, Any]:
    """The exact distances within and between the largest samples among these rows, with as many of each."""
    metric, codes = metric_of(store), store.sample_codes
    present, sizes = np.unique(codes[rows], return_counts=True)
    largest = present[np.argsort(-sizes, kind="stable")[:MAX_CLASSES]]
    each = affordable_count(metric, seconds) // max(len(largest), 1)
    chosen = [drawn(rows[codes[rows] == code], each) for code in largest]
    pairs = all_pairs(metric, np.concatenate([rows[:0], *chosen]), len(rows))
    return between_classes(pairs.true, [store.samples[code] for code in codes[pairs.rows]])


def drawn(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of `rows`, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))


def _spread_over(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """One random row from each of `count` equal slices of the map, which is steadier than a plain draw."""
    order = np.argsort(points[:, points.std(axis=0).argmax()], kind="stable")
    random = np.random.default_rng(seed)
    return np.array([random.choice(part) for part in np.array_split(order, min(count, len(order)))])
