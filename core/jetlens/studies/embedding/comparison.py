"""Compares the networks' maps with t-SNE, UMAP and MDS on the same jets (arXiv:2208.05484, section 4.6)."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from jetlens.atlas import Atlas
from jetlens.embedding.distortion import summarise
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.emd import emd_matrix
from jetlens.embedding.floor import classical_mds
from jetlens.embedding.geometry import Euclidean
from jetlens.embedding.profile import best_scale
from jetlens.errors import JetlensError
from jetlens.studies.embedding.accuracy import class_sets, draw, pair_distances
from jetlens.studies.stored import Result

NEIGHBOURS = 10


def _tsne(matrix: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(matrix) - 1) / 3)
    return TSNE(metric="precomputed", init="random", perplexity=perplexity, random_state=seed).fit_transform(
        matrix
    )


def _umap(matrix: np.ndarray, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        # It warns of what a precomputed metric, a seed and a missing TensorFlow rule out; none is used.
        warnings.simplefilter("ignore")
        from umap import UMAP

        return UMAP(metric="precomputed", random_state=seed).fit_transform(matrix)


def _mds(matrix: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import smacof

    return smacof(matrix, init=classical_mds(matrix, 2), n_init=1, eps=1e-6, random_state=seed)[0]


METHODS = {"t-SNE": _tsne, "UMAP": _umap, "MDS": _mds}


def choose_methods(names: Sequence[str]) -> list[str]:
    """Those named, in any case, or else all that are installed."""
    known = {name.lower().replace("-", ""): name for name in METHODS}
    usable = [name for name in METHODS if name != "UMAP" or find_spec("umap")]
    chosen = [known.get(name.lower().replace("-", ""), name) for name in names]
    for name in chosen:
        if name not in METHODS:
            raise JetlensError(f"Unknown method {name!r}. Choose from {', '.join(known)}.")
        if name not in usable:
            raise JetlensError("UMAP is not installed. Run: pip install umap-learn")
    return list(dict.fromkeys(chosen)) or usable


def neighbour_recall(embedded: np.ndarray, true: np.ndarray, k: int = NEIGHBOURS) -> float:
    """The share of each row's `k` nearest by the true matrix that are among its `k` nearest by the other."""
    itself = np.diag(np.full(len(true), np.inf))
    found, wanted = (np.argsort(matrix + itself, axis=1)[:, :k] for matrix in (embedded, true))
    return float((found[:, :, None] == wanted[:, None, :]).sum() / wanted.size)


def run(
    atlas: Atlas,
    models: Mapping[str, Embedder],
    methods: Sequence[str],
    jets: int,
    draws: int,
    advance: Callable[[], None],
) -> Result:
    """Means over the draws, but for the CPU seconds of the fastest, which leaves compilation out.

    A method that needs the matrix is charged for it, and is given its best overall scale. A network is not.
    """
    if len({tuple(model.card["preprocessing"].items()) for model in models.values()}) > 1:
        raise JetlensError(
            "The embedders align jets differently, so they stand for different EMDs. Use others."
        )
    set_name, samples = next(iter(class_sets(atlas).items()))
    measured, layouts = [], {}
    for seed in reversed(range(draws)):
        chosen = draw(atlas, samples, jets, seed)
        clouds = next(iter(models.values())).preprocess(chosen)
        start = time.process_time()
        matrix = emd_matrix(clouds)
        matrix_seconds, true = time.process_time() - start, squareform(matrix)
        for name in (*models, *methods):
            model, start = models.get(name), time.process_time()
            points = model.embed_clouds(clouds) if model else METHODS[name](matrix, seed).astype(float)
            seconds = time.process_time() - start + (0 if model else matrix_seconds)
            embedded = pair_distances(points, model.geometry if model else Euclidean())
            scale = 1.0 if model else best_scale(embedded, true)
            recall = neighbour_recall(squareform(embedded), matrix)
            measured.append(
                {"name": name, **summarise(scale * embedded, true), "recall": recall, "seconds": seconds}
            )
            if points.shape[1] == 2:
                layouts[name] = (scale * points).T.round(4).tolist()
            advance()
    by_method = pd.DataFrame(measured).groupby("name", sort=False)
    table = by_method.mean().assign(seconds=by_method["seconds"].min())
    table["places_new_jets"] = table.index.isin(list(models))
    return {
        "set": set_name,
        "rows": len(chosen),
        "draws": draws,
        "methods": table.to_dict("index"),
        "samples": chosen.columns["sample"].tolist(),
        "layouts": layouts,
    }
