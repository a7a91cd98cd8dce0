"""An atlas's embeddings: keeping their models, judging them on the atlas's own jets, and adding one."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens.arrays import as_floats
from jetlens.embedding.distortion import summarise
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.emd import emd_pairs
from jetlens.embedding.geometry import Euclidean, Geometry
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.jets.container import Jets
from jetlens.jets.preprocess import preprocess
from jetlens.store import columns
from jetlens.store.folder import check_writable, fresh_name
from jetlens.store.manifest import EmbeddingInfo, Manifest, inside
from jetlens.store.store import Store
from jetlens.store.updating import updating
from jetlens.store.writing import store_columns

DISTORTION_JETS = 256
# A few stray jets lie outside any training range, and say nothing about the map as a whole.
OUTSIDE_SHARE = 0.01


class DistortionMeter:
    """Compares maps with the exact EMDs among a few jets, which it solves once for each preprocessing."""

    def __init__(self, jets: Jets):
        self._jets = jets.with_truncation(None)
        self._pairs = np.triu_indices(len(jets), 1)
        self._solved: dict[bytes, np.ndarray] = {}

    def measure(
        self, points: np.ndarray, geometry: Geometry, model: Embedder | None
    ) -> dict[str, float] | None:
        """None where no two jets differ."""
        clouds = model.preprocess(self._jets) if model else preprocess(self._jets)
        first, second = self._pairs
        key = clouds.tobytes()
        if key not in self._solved:
            self._solved[key] = emd_pairs(clouds, first, second)
        figures = summarise(geometry.distance(points[first], points[second]), self._solved[key])
        return figures | {"n_jets": len(clouds)} if np.isfinite(list(figures.values())).all() else None


def distortion_rows(n_jets: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(n_jets, min(n_jets, DISTORTION_JETS), replace=False))


def outside_warnings(outside: Mapping[str, int], n_jets: int) -> list[str]:
    counts = [f"{count:,} in {name}" for name, count in outside.items() if count >= OUTSIDE_SHARE * n_jets]
    if not counts:
        return []
    return [
        f"Of {n_jets:,} jets, some lie far outside what the embedder was trained on: {', '.join(counts)}. "
        "Check the units and the distortion, or fit a map to these jets with `jetlens train`."
    ]


def is_shipped(given: Any) -> bool:
    return isinstance(given, str) and given in pretrained.names(pretrained.EMBEDDERS)


def as_embedder(name: str, given: Any) -> Embedder:
    columns.check_embedding_name(name)
    if not isinstance(given, Embedder | str | os.PathLike):
        raise JetlensError(f"The embedding {name!r} must be a shipped name, a folder or an Embedder.")
    return (
        given
        if isinstance(given, Embedder)
        else Embedder.load(given if isinstance(given, str) else Path(given))
    )


def entry(
    folder: Path, name: str, model: Embedder, distortion: dict[str, float] | None, token: str | None = None
) -> EmbeddingInfo:
    """Copy the model into the atlas, shipped or not, so that the map outlives both folders and releases."""
    relative = fresh_name("models", name, token=token)
    model.save(inside(folder, relative))
    names = columns.coordinate_names(name, model.dim)
    return EmbeddingInfo(geometry=model.geometry, columns=names, model=relative, distortion=distortion)


def add_embedding(
    store: Store,
    name: str,
    given: Any,
    geometry: Geometry | None,
    overwrite: bool,
    on_progress: Callable[[int, int], None],
) -> None:
    check_writable(store.path)
    columns.check_embedding_name(name)
    model = None
    if isinstance(given, Embedder | str | os.PathLike):
        model = as_embedder(name, given)
        check_embedding_free(store.manifest, name, model.dim, overwrite)
        points, geometry = _embed(store, model, on_progress), model.geometry
    else:
        points = as_floats(store.in_row_order(given, "the coordinates"), "The coordinates").astype(np.float64)
        geometry = geometry or Euclidean()
        if points.ndim != 2 or len(points) != len(store) or points.shape[1] < 2:
            raise JetlensError(
                f"Expected coordinates of shape ({len(store)}, 2 or more), got {points.shape}."
            )
        bad = np.count_nonzero(~np.isfinite(points).all(axis=1))
        if bad:
            raise JetlensError(
                f"{bad:,} jets have non-finite coordinates in {name!r}. Every jet needs a place."
            )
        columns.check_inside_disk(name, list(points.T), geometry)
    distortion = None
    if store.has_constituents and store.manifest.kind != "images":
        rows = distortion_rows(len(store))
        distortion = DistortionMeter(store.jets(rows, columns=(), fields=())).measure(
            points[rows], geometry, model
        )

    names = columns.coordinate_names(name, points.shape[1])
    table = columns.to_arrow(pd.DataFrame(points, columns=names, copy=False))
    with updating(store.path, store.manifest.id) as (new, manifest):
        check_embedding_free(manifest, name, len(names), overwrite)
        bare = EmbeddingInfo(geometry=geometry, columns=names, model=None, distortion=distortion)
        enter_embedding(manifest, name, entry(new, name, model, distortion) if model else bare)
        store_columns(new, manifest, fresh_name("columns", name, ".parquet"), [table], table.schema, {})
    store.reload()


def _embed(store: Store, model: Embedder, on_progress: Callable[[int, int], None]) -> np.ndarray:
    points, outside = np.empty((len(store), model.dim)), Counter[str]()
    ranged = [name for name in model.card.get("training_range", {}) if name in store.observables]
    needed = model.card.get("preprocessing", {}).get("n_particles", 0)
    store.warn_if_truncated(f"a map of the {needed} hardest puts them elsewhere than whole jets", needed)
    for rows in store.slices():
        jets = store.jets(rows, ranged, fields=()).with_truncation(None)
        points[rows] = model.embed(jets)
        outside.update(model.outside_training(jets.columns))
        on_progress(rows.stop, len(store))
    for message in outside_warnings(outside, len(store)):
        warnings.warn(message, JetlensWarning, stacklevel=4)
    return points


def enter_embedding(manifest: Manifest, name: str, described: EmbeddingInfo) -> None:
    """List an embedding in the manifest, in place of any that had its name."""
    replaced = manifest.embeddings.get(name)
    if replaced:
        # Its local distortion would pass for that of the new map.
        for column in (*replaced.columns, columns.DISTORTION_PREFIX + name):
            manifest.columns.pop(column, None)
    manifest.embeddings[name] = described


def check_embedding_free(manifest: Manifest, name: str, dim: int, overwrite: bool) -> None:
    if name in manifest.embeddings and not overwrite:
        raise JetlensError(
            f"The atlas already has an embedding {name!r}. Choose another name, or pass --overwrite."
        )
    own = manifest.embeddings[name].columns if name in manifest.embeddings else ()
    for column in columns.coordinate_names(name, dim):
        if column in manifest.columns and column not in own:
            raise JetlensError(f"The atlas already has a column {column!r}. Give the embedding another name.")
