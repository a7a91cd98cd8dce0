"""Store the formats that this release added, and what it read back from them.

Run it with that release installed:

    python tests/released/make_95d89b5.py tests/released/95d89b5
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jetlens as jl


def run(*arguments):
    subprocess.run([sys.executable, "-m", "jetlens", *map(str, arguments)], check=True)


def plain(table):
    return json.loads(table.to_json(orient="split", double_precision=15))


Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
random = np.random.default_rng(0)

# An atlas with particle fields and kinds, and a view of it.
probes = jl.Atlas.open("probes")
atlas = jl.build(probes.jets(slice(0, None, 500)), "fields.atlas", ["euclidean"], ["mass", "xgboost"])
x = float(np.median(atlas.column("euclidean_x")).round(3))
polygon = [[x, -9], [9, -9], [9, 9], [x, 9]]
view = atlas.view(
    polygon=polygon, where="pt > 1050", detectors=["xgboost"], background_efficiency=0.3, bins=8
)
view.save("view.json")
Path("link.txt").write_text(view.to_link())
jl.detectors.load("wide").save("wide")
jl.detectors.load("emd_radiation").set_params(n_reference=20).fit(atlas.jets()).save("emd_radiation")

# A card, of which the JSON is what users keep.
jl.card("xgboost").save("card.pdf")
Path("card.pdf").unlink()

# An atlas with a stored hunt, the hunt's own JSON, and a limit scan.
background = pd.DataFrame({"mjj": 3000 + random.exponential(700, 4000), "a": random.normal(size=4000)})
signal = pd.DataFrame({"mjj": random.normal(3500, 60, 600), "a": random.normal(3, 0.5, 600)})
events = pd.concat([background, signal[:120]], ignore_index=True)
events = events.assign(**{name: random.random(len(events)) for name in "buv"}).astype(np.float32)
hunted = jl.build(events, "hunted.atlas", {"plane": ("u", "v")})
options = [
    "--signal-region",
    3300,
    3700,
    "--method",
    "cwola-plain",
    "--folds",
    2,
    "--cut",
    0.1,
    "--cut",
    0.05,
]
run("hunt", "hunted.atlas", *options, "--store", "bump", "-o", "hunt.json")
hunted.reload()
settings = {"detector": None, "sizes": [10, 60, 300], "repeats": 1, "cut": 0.1}
scan = jl.injection_scan(
    background[["a"]], background["mjj"], signal[["a"]], signal["mjj"], (3300, 3700), "scan", **settings
)
Path("scan/limits.pdf").unlink()

jets = atlas.jets()
answers = {
    "table": plain(atlas.to_pandas()),
    "counts": jets.counts.tolist(),
    "field_sums": {name: float(np.abs(values).sum(dtype=float)) for name, values in jets.fields.items()},
    "selected": atlas.selection(view).index.tolist(),
    "scores": {
        name: jl.detectors.load(Path(name)).score_samples(jets).tolist() for name in ("wide", "emd_radiation")
    },
    "excess": plain(hunted.excess(hunt="bump", across=4)),
    "limits": scan.limits,
}
Path("results.json").write_text(json.dumps(answers))
for index in list(Path().glob("*/.jetlens-index")):
    shutil.rmtree(index)
