"""Handwritten digits, embedded by their 2-Wasserstein distances (section 4.1 of arXiv:2208.05484)."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas
from jetlens.building.table import from_table
from jetlens.embedding import images as pixels
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.profile import between_classes
from jetlens.embedding.settings import TrainingSettings
from jetlens.embedding.training import Progress, fit
from jetlens.errors import JetlensError
from jetlens.io.digits import UNLABELLED, read_digits
from jetlens.measures.distances.distortion import all_pairs
from jetlens.measures.distances.metric import ImageMetric
from jetlens.scoring import embeddings
from jetlens.store.updating import updating
from jetlens.studies.embedding.accuracy import beside_floor
from jetlens.studies.stored import Result

MAP = "euclidean"
HELD_OUT_EVERY = 5
_SUMMARY = ("mean_relative_error", "mean_ratio", "sigma_distortion")


def load(sources: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Images, and for each its `sample`, its `set`, its place there as `event`, and if it is `held_out`."""
    sets = [each for source in dict.fromkeys(sources) for each in read_digits(source)]
    labels = np.concatenate([each.labels for each in sets])
    place = np.concatenate([np.arange(len(each.labels)) for each in sets])
    sample = np.where(labels == UNLABELLED, "unlabelled", labels.astype(str))
    number, held_out = np.cumsum(place == 0) - 1, place % HELD_OUT_EVERY == 0
    table = pd.DataFrame({"sample": sample, "set": number, "event": place, "held_out": held_out})
    return np.concatenate([each.images for each in sets]), table


def train(
    images: np.ndarray,
    sets: np.ndarray,
    settings: TrainingSettings,
    checkpoints: Path | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Embedder:
    """The weights are kept in half precision, which halves their size and moves no point visibly."""
    if settings.network != "cnn":
        raise JetlensError(f'The network {settings.network} takes jets. For digits set network = "cnn".')
    metric = partial(pixels.wasserstein_pairs, images)
    model = fit(images, metric, settings, groups=sets, checkpoints=checkpoints, progress=progress)
    halved = {name: w.astype(np.float16) if w.ndim > 1 else w for name, w in model.weights.items()}
    return Embedder(model.card, halved)


def make_atlas(
    images: np.ndarray, table: pd.DataFrame, model: Embedder, output: Path, overwrite: bool = False
) -> Atlas:
    if model.card["network"]["name"] != "cnn" or model.dim != 2:
        raise JetlensError("Digits need an embedder of images into two dimensions, such as digits.")
    x, y = model.embed_clouds(images).T
    folder = from_table(
        pd.concat([_shapes(images), table], axis=1).assign(x=x, y=y),
        output,
        {MAP: ("x", "y")},
        {MAP: model.geometry},
        pixels.to_jets(images),
        kind="images",
        description="Handwritten digits. Distances stand for the 2-Wasserstein distance, in pixels.",
        overwrite=overwrite,
    )
    atlas = Atlas.open(folder)
    with updating(atlas.path, atlas.store.manifest.id) as (new, manifest):
        manifest.embeddings[MAP] = embeddings.entry(new, MAP, model, None)
    return Atlas.open(output)


def measure(atlas: Atlas, count: int) -> Result:
    """Distortion and distances between digits, among held-out images. The atlas records the distortion."""
    pairs = all_pairs(ImageMetric(atlas.store), np.flatnonzero(atlas.column("held_out")), count)
    if len(pairs.rows) < 3:
        raise JetlensError(f"One image in {HELD_OUT_EVERY} is held out, and 3 are needed. Give more images.")
    found = beside_floor([(pairs.matrix, atlas.points(MAP)[pairs.rows])], atlas.embeddings[MAP].geometry)
    with updating(atlas.path, atlas.store.manifest.id) as (_, manifest):
        summary = {key: found[key] for key in _SUMMARY}
        manifest.embeddings[MAP].distortion = summary | {"n_jets": len(pairs.rows)}
    atlas.reload()
    return {
        "title": "Digits",
        "metric": ImageMetric.name,
        "sets": {"held out": {"rows": len(pairs.rows), "draws": 1, "maps": {MAP: found}}},
        "classes": between_classes(pairs.true, atlas.column("sample")[pairs.rows]),
    }


def _shapes(images: np.ndarray) -> pd.DataFrame:
    """The amount of ink, its spread across and up in pixels, and the correlation of the two."""
    ink = images.reshape(len(images), -1)
    share = ink / ink.sum(axis=1, keepdims=True)
    x, y = pixels.POSITIONS.T

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return share @ (a * b) - (share @ a) * (share @ b)

    across, up = (np.sqrt(np.maximum(covariance(axis, axis), 1e-12)) for axis in (x, y))
    slant = covariance(x, y) / (across * up)
    return pd.DataFrame({"ink": ink.sum(axis=1), "breadth": across, "height": up, "slant": slant})
