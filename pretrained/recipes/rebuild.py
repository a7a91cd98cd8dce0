"""Rebuild the shipped jet embedders, detectors and demo atlas from the recipes beside this file.

    python pretrained/recipes/rebuild.py WORK_FOLDER [samples] [embedders] [detectors] [atlas]

The simulated jets stay in WORK_FOLDER, and an interrupted simulation or training resumes.
"""

import contextlib
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.detectors.jet import registry
from jetlens.simulate.acceptance import MatchedJets, Probes
from jetlens.simulate.campaign import simulate
from jetlens.simulate.delphes import Delphes

RECIPES = Path(__file__).resolve().parent
EMBEDDERS = ("euclidean", "poincare", "euclidean16")
DEMO = "Pythia 8 and Delphes jets of 1.0 to 1.45 TeV: QCD, and 2, 3 and 4 prongs of 25 to 400 GeV."


def recipe(name: str) -> dict[str, Any]:
    return tomllib.loads((RECIPES / f"{name}.toml").read_text(encoding="utf-8"))


def samples() -> None:
    for name, settings in recipe("samples").items():
        detector = Delphes.locate(impact_parameters=False)
        simulate(MatchedJets(), folder=Path(name), delphes=detector, workers=2, **settings)
    for name, settings in recipe("probes").items():
        simulate(Probes(), folder=Path(name), delphes=Delphes.locate(), workers=2, **settings)


def embedders() -> None:
    for name in EMBEDDERS:
        options = ["-o", shipped.EMBEDDERS / name, "--recipe", RECIPES / f"{name}.toml", "--overwrite"]
        subprocess.run([sys.executable, "-m", "jetlens", "train", "training", *map(str, options)], check=True)


def detectors() -> None:
    jets = jl.read("training")
    features = jl.detectors.JetFeatures(jets, jl.observables(jets))
    for name, entry in recipe("detectors").items():
        rows = jets.columns["sample"].isin(entry["samples"]).to_numpy()
        detector = registry.untrained(name).fit(
            features[rows], jets.columns["is_signal"][rows].to_numpy(bool)
        )
        trained_on = jets.columns["sample"][rows].astype(str).value_counts().to_dict()
        detector.save(
            shipped.DETECTORS / name, overwrite=True, description=entry["description"], samples=trained_on
        )


def atlas() -> None:
    built = jl.build(
        [f"demo/{sample}-*.parquet" for sample in recipe("samples")["demo"]["sizes"]],
        "jets.atlas",
        embeddings=EMBEDDERS,
        detectors=list(registry.CLASSES),
        compact=32,
        description=DEMO,
        overwrite=True,
    )
    built.add_distortion()
    # The shipped kinds are those of the constituents that are stored, so anyone can assign them again.
    built.add_kinds(overwrite=True)
    built.copy(shipped.ATLASES / "jets", overwrite=True)


def main(folder: str, *chosen: str) -> None:
    stages = {stage.__name__: stage for stage in (samples, embedders, detectors, atlas)}
    Path(folder).mkdir(parents=True, exist_ok=True)
    # An atlas records its inputs as they were typed, so they are named from inside the folder.
    with contextlib.chdir(folder):
        for name in chosen or stages:
            stages[name]()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
