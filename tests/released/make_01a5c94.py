"""Store what a user of a release might have kept, and what that release read back from it.

Run it with that release installed:

    python tests/released/make_01a5c94.py tests/released/01a5c94
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jetlens as jl
from jetlens import query as queries


def run(*arguments):
    subprocess.run([sys.executable, "-m", "jetlens", *map(str, arguments)], check=True)


Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
demo = jl.Atlas.open("jets")
jets = demo.jets(slice(0, None, len(demo) // 120), ["sample", "is_signal"])[:120]
weights = np.random.default_rng(0).uniform(0.5, 2, 120)
pairs = {"event": 2**55 + np.arange(120) // 2, "jet": np.arange(120) % 2, "is_heavier": np.arange(120) % 2}
jets = jl.Jets(
    jets.particles, jets.offsets, jets.columns.reset_index(drop=True).assign(weight=weights, **pairs)
)
atlas = jl.build(jets, "small.atlas", ["euclidean"], ["mass", "xgboost"], chunk_jets=70)
atlas.add_scores(np.where(np.arange(120) % 40, 1 - atlas.column("tau21"), np.nan), "mine")
atlas.add_embedding("disk", np.tanh(atlas.points("euclidean")) / 2, geometry=jl.Poincare(3.0))
run("train", "small.atlas", "-o", "embedder", "--steps", 20, "--blocks", 4, "--geometry", "poincare")
detector = jl.detectors.XGBoost(n_estimators=5).fit(jets, jets.columns["is_signal"].to_numpy(bool))
detector.save("detector")
run(
    "hunt",
    "dijets",
    "--signal-region",
    3300,
    3700,
    "--method",
    "cwola-paper",
    "--folds",
    2,
    "-o",
    "hunt.json",
)

x, y = np.median(atlas.points("euclidean"), axis=0).round(3).tolist()
view = jl.View.model_validate(
    {
        "atlas": "small",
        "embedding": "euclidean",
        "page": "detectors",
        "hidden_samples": [atlas.samples[-1]],
        "filters": ["is_heavier == 1"],
        "brushes": [{"column": "mass", "low": 20, "high": None}],
        "regions": [
            {
                "name": "right",
                "shapes": [
                    {"embedding": "euclidean", "vertices": [[x, -9], [9, -9], [9, 9], [x, 9]]},
                    {"embedding": "euclidean", "vertices": [[x, y + 0.05], [9, 1], [x, 9]], "subtract": True},
                ],
            }
        ],
        "active": 0,
        "detectors": ["xgboost", "mine"],
        "detector": "mine",
        "efficiency": 0.3,
        "bins": 8,
        "min_count": 1,
        "sections": {"detectors": {"first": "mine", "second": "xgboost", "sort": "auc"}},
    }
)
view.save("view.json")
Path("link.txt").write_text(view.to_link())

index = queries.map_index(atlas, "euclidean")
board = queries.leaderboard(index, dict.fromkeys(view.detectors, view.cut), view.selection, view.cells)
stored = atlas.jets()
answers = {
    "table": json.loads(atlas.to_pandas().to_json(orient="split", double_precision=15)),
    "counts": stored.counts.tolist(),
    "particle_sums": stored.particles.sum(axis=0).tolist(),
    "points": jl.Embedder.load("embedder").embed(stored).tolist(),
    "scores": jl.detectors.load("detector").score_samples(stored).tolist(),
    "selected": np.flatnonzero(queries.mask(index, view.selection)).tolist(),
    "leaderboard": json.loads(pd.DataFrame(board).to_json(orient="index", double_precision=15)),
}
Path("answers.json").write_text(json.dumps(answers))
