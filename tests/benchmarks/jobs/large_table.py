"""A table of any size that is like a real one: the demo's jets, drawn again and blurred."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

import jetlens as jl
from jetlens.store.columns import to_arrow
from jetlens.store.manifest import new_manifest
from jetlens.store.publishing import drafting
from jetlens.store.writing import finish_atlas

MAPS = ("euclidean", "poincare")
SHIPPED = ("autoencoder", "mlp", "xgboost", "isolation_forest", "rarity", "wide")
_STEP = 250_000


def drawn_table(demo, n, n_detectors, first=0):
    """Uneven weights, two jets to an event, and further detectors that are blends of the shipped ones."""
    rng = np.random.default_rng(first)
    table = demo.iloc[np.sort(rng.integers(len(demo), size=n))].reset_index(drop=True)

    def noise(scale):
        return scale * rng.standard_normal(n, np.float32)

    scores = [ndtri(table[f"score_{name}"].rank() / (n + 1)).to_numpy(np.float32) for name in SHIPPED]
    table = table.drop(columns=[name for name in table if name.startswith("score_")])
    heavier = 1 + noise(0.05)
    for name in table.select_dtypes("floating"):
        table[name] *= heavier if name.endswith("mass") else 1 + noise(0.002 if "poincare" in name else 0.02)
    table[["poincare_x", "poincare_y"]] *= 0.98
    table["weight"], table["event"] = rng.lognormal(0, 0.5, n), (first + np.arange(n)) // 2
    table["jet"] = np.arange(n) % 2
    for at in range(n_detectors):
        own, other = scores[at % len(SHIPPED)], scores[rng.integers(len(SHIPPED))]
        name = SHIPPED[at] if at < len(SHIPPED) else f"blend_{at}"
        table[f"score_{name}"] = own + (at >= len(SHIPPED)) * other + noise(0.4)
    return table


def drawn_atlas(parent, n, n_detectors):
    """The folder of such an atlas, with the standard kinds and both maps. It is made if it is missing."""
    folder = parent.resolve() / f"{n}-jets-{n_detectors}-detectors.atlas"
    if folder.exists():
        return folder
    demo, manifest = jl.Atlas.open("jets"), new_manifest("jets", "", False)
    manifest.kinds = demo.store.manifest.kinds
    for name in MAPS:
        manifest.embeddings[name] = demo.store.manifest.embeddings[name].model_copy(update={"model": None})
    kept = [name for name in demo.columns if not name.startswith(("euclidean16", "distortion", "file"))]
    rows = pd.DataFrame(demo.to_pandas(kept))
    parts = (to_arrow(drawn_table(rows, min(_STEP, n - at), n_detectors, at)) for at in range(0, n, _STEP))
    with drafting(folder, False) as draft:
        finish_atlas(draft.folder, manifest, parts, to_arrow(drawn_table(rows, 2, n_detectors)).schema, {})
        draft.publish()
    return folder
