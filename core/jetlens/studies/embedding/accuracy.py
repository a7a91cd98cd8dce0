"""How well the maps keep distances, on classes of jet that they were and were not trained on.

Each error is set beside the least that any map could have (section 4.5 of arXiv:2208.05484).
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.spatial.distance import squareform

from jetlens.atlas import Atlas
from jetlens.embedding.distortion import summarise
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.emd import emd_matrix
from jetlens.embedding.floor import floor
from jetlens.embedding.geometry import Geometry
from jetlens.embedding.profile import profile
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.measures.distances.distortion import class_distances
from jetlens.simulate.processes import EXTRAPOLATION, INTERPOLATION
from jetlens.studies.stored import Result

EMBEDDERS = ("euclidean", "poincare", "euclidean16")
MIN_JETS = 20


def class_sets(atlas: Atlas) -> dict[str, list[str]]:
    """The sets of the paper's Table 2, or all the samples of an atlas that has other classes."""
    if not set(INTERPOLATION) <= set(atlas.samples):
        return {"all": list(atlas.samples)}
    unseen = [name for name in EXTRAPOLATION if name in atlas.samples]
    return {"interpolation": list(INTERPOLATION)} | ({"extrapolation": unseen} if unseen else {})


def draw(atlas: Atlas, samples: Sequence[str], count: int, seed: int) -> Jets:
    """`count` random jets, in equal numbers from each sample as far as it has them."""
    if atlas.store.manifest.kind == "images":
        raise JetlensError(f"{atlas.path} holds images. Measure it with `jetlens study digits`.")
    random, codes = np.random.default_rng(seed), atlas.sample_codes
    shares = map(len, np.array_split(np.arange(count), len(samples)))
    rows = np.concatenate(
        [
            random.permutation(np.flatnonzero(codes == atlas.samples.index(name)))[:share]
            for name, share in zip(samples, shares, strict=True)
        ]
    )
    if len(rows) < MIN_JETS:
        raise JetlensError(f"{atlas.path} gives {len(rows)} jets to compare, and {MIN_JETS} are needed.")
    return atlas.jets(rows, ["sample"])


def run(
    atlas: Atlas, models: Mapping[str, Embedder], jets: int, draws: int, advance: Callable[[], None]
) -> Result:
    sets = {
        name: measure([draw(atlas, samples, jets, seed) for seed in range(draws)], models, advance)
        for name, samples in class_sets(atlas).items()
    }
    classes = class_distances(atlas.store, np.arange(len(atlas)), seconds=3 * (jets / 500) ** 2)
    return {"title": "Simulated jets", "metric": "EMD", "sets": sets, "classes": classes}


def measure(
    draws: Sequence[Jets], models: Mapping[str, Embedder], advance: Callable[[], None] = lambda: None
) -> Result:
    solved: dict[bytes, np.ndarray] = {}

    def placed(jets: Jets, model: Embedder) -> tuple[np.ndarray, np.ndarray]:
        clouds = model.preprocess(jets)
        key = clouds.tobytes()
        if key not in solved:
            solved[key] = emd_matrix(clouds)
        return solved[key], model.embed_clouds(clouds)

    maps = {}
    for name, model in models.items():
        maps[name] = beside_floor([placed(jets, model) for jets in draws], model.geometry)
        advance()
    return {"rows": len(draws[0]), "draws": len(draws), "maps": maps}


def beside_floor(draws: Sequence[tuple[np.ndarray, np.ndarray]], geometry: Geometry) -> Result:
    """The `profile` of all the draws' pairs, each draw being an exact matrix and the points.

    A map also gets its mean "floor", and its error "over_floor", a ratio for each draw.
    """
    true = [squareform(matrix) for matrix, _ in draws]
    embedded = [pair_distances(points, geometry) for _, points in draws]
    found = profile(np.concatenate(embedded), np.concatenate(true))
    if draws[0][1].shape[1] == 2:
        errors = [summarise(*pair)["mean_relative_error"] for pair in zip(embedded, true, strict=True)]
        floors = [floor(matrix, points, geometry) for matrix, points in draws]
        found |= {"floor": float(np.mean(floors)), "over_floor": np.divide(errors, floors).tolist()}
    return found


def pair_distances(points: np.ndarray, geometry: Geometry) -> np.ndarray:
    first, second = np.triu_indices(len(points), 1)
    return geometry.distance(points[first], points[second])
