"""Made-up jets and atlases of any size, with no model and no simulation."""

from itertools import chain

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas
from jetlens.building import table as tables
from jetlens.embedding.geometry import Euclidean, Poincare
from jetlens.jets.container import Jets
from jetlens.store.columns import to_arrow
from jetlens.store.manifest import EmbeddingInfo, new_manifest
from jetlens.store.publishing import drafting
from jetlens.store.writing import finish_atlas

SAMPLES = ("QCD", "2p170", "3p170", "4p400")
SHARES = (0.55, 0.15, 0.15, 0.15)
CENTRES = np.array([[-0.10, -0.02], [0.08, 0.07], [0.10, -0.07], [0.24, 0.0]], np.float32)
OBSERVABLES = ("mass", "tau21", "tau32", "tau43", "pt", "eta", "phi", "n_constituents")
DETECTORS = ("autoencoder", "mlp", "xgboost", "isolation_forest", "rarity", "mass")
DISK = Poincare(15.0)


def from_table(*arguments, **options):
    return Atlas.open(tables.from_table(*arguments, **options))


def synthetic_table(n, n_observables=8, n_detectors=3, seed=0, weighted=False):
    """Four overlapping samples, shuffled. Detector i prefers the direction at i radians on the map."""
    rng = np.random.default_rng(seed)

    def noise(scale=1.0):
        return rng.standard_normal(n, np.float32) * np.float32(scale)

    codes = rng.choice(len(SAMPLES), n, p=SHARES).astype(np.int8)
    codes[: len(SAMPLES)] = np.arange(len(SAMPLES))[:n]
    x, y = CENTRES[codes, 0] + noise(0.06), CENTRES[codes, 1] + noise(0.05)
    squeeze = 4 / (1 + np.sqrt(1 + 16 * (x * x + y * y)))
    table = {
        "sample": pd.Categorical.from_codes(codes, SAMPLES),
        "is_signal": codes > 0,
        "weight": rng.uniform(0.5, 1.5, n) if weighted else np.ones(n),
        "event": np.arange(n),
        "euclidean_x": x,
        "euclidean_y": y,
        "poincare_x": x * squeeze,
        "poincare_y": y * squeeze,
    }
    recipes = {
        "mass": lambda: np.abs(130 + 800 * x + noise(15)),
        "tau21": lambda: 1 / (1 + np.exp(10 * y + noise(0.4))),
        "tau32": lambda: 1 / (1 + np.exp(-10 * y + noise(0.4))),
        "tau43": lambda: 1 / (1 + np.exp(5 * x - 1.5 + noise(0.4))),
        "pt": lambda: 500 + np.abs(noise(120)),
        "eta": noise,
        "phi": lambda: rng.uniform(-np.pi, np.pi, n).astype(np.float32),
        "n_constituents": lambda: rng.integers(20, 90, n, np.int32),
    }
    for index in range(n_observables):
        name = OBSERVABLES[index] if index < len(OBSERVABLES) else f"observable_{index}"
        table[name] = recipes.get(name, noise)()
    for index in range(n_detectors):
        name = DETECTORS[index] if index < len(DETECTORS) else f"detector_{index}"
        along = x * np.float32(np.cos(index)) + y * np.float32(np.sin(index))
        table[f"score_{name}"] = 5 * along + (codes > 0) + noise(0.6)
    return pd.DataFrame(table, copy=False)


def synthetic_jets(n, seed=0, prongs=None, particles=24):
    """Jets of about 500 GeV with a few blobs each, anywhere in phi. `prongs` is a number, or one per jet."""
    rng = np.random.default_rng(seed)
    prongs = rng.integers(1, 5, n) if prongs is None else np.broadcast_to(prongs, n)
    blobs = rng.normal(0, 0.18, (n, 4, 2)) + rng.uniform([-1.5, -np.pi], [1.5, np.pi], (n, 1, 2))
    owner = np.arange(particles) % prongs[:, None]
    angles = blobs[np.arange(n)[:, None], owner] + rng.normal(0, 0.04, (n, particles, 2))
    pt = rng.exponential(1, (n, particles)) * (
        np.arange(particles) < rng.integers(particles // 2, particles + 1, (n, 1))
    )
    pt *= rng.uniform(500, 700, (n, 1)) / pt.sum(axis=1, keepdims=True)
    return Jets.from_padded(np.dstack([pt, angles]))


def synthetic_atlas(
    folder, n, n_observables=8, n_detectors=3, seed=0, *, weighted=False, constituents=False, **options
):
    """An atlas of `synthetic_table` with the maps `euclidean` and `poincare`. Options go to `from_table`."""
    table = synthetic_table(n, n_observables, n_detectors, seed, weighted)
    jets = synthetic_jets(n, seed, table["sample"].cat.codes.to_numpy() + 1) if constituents else None
    embeddings = {name: (f"{name}_x", f"{name}_y") for name in ("euclidean", "poincare")}
    return from_table(table, folder, embeddings, {"poincare": DISK}, jets, **options)


def large_synthetic_atlas(parent, n, weighted=False, step=1_000_000):
    """The folder of an atlas of 20 observables and 6 detectors. It is made, a step at a time, if missing."""
    folder = parent.resolve() / f"{'w' if weighted else 'n'}{n}.atlas"
    if folder.exists():
        return folder
    manifest = new_manifest("jets", "", False)
    for name, geometry in {"euclidean": Euclidean(), "poincare": DISK}.items():
        columns = (f"{name}_x", f"{name}_y")
        manifest.embeddings[name] = EmbeddingInfo(
            geometry=geometry, columns=columns, model=None, distortion=None
        )

    def part(start):
        table = synthetic_table(min(step, n - start), 20, 6, start, weighted)
        return to_arrow(table.assign(event=table["event"] + start))

    first = part(0)
    with drafting(folder, False) as draft:
        finish_atlas(
            draft.folder, manifest, chain([first], map(part, range(step, n, step))), first.schema, {}
        )
        draft.publish()
    return folder
