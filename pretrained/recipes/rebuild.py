"""Rebuild the shipped jet embedders, detectors and the atlases `jets`, `probes` and `probes-500`.

    python pretrained/recipes/rebuild.py WORK_FOLDER [STAGE...]

The stages are samples, embedders, detectors, broad, atlas, probes and bias, and all run if none is named.
The recipes lie beside this file. The simulated jets stay in WORK_FOLDER, and an interrupted
simulation or training resumes.
"""

import contextlib
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import probe_sets

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.detectors.jet import registry
from jetlens.simulate.acceptance import MatchedJets, Probes
from jetlens.simulate.campaign import simulate
from jetlens.simulate.delphes import Delphes

RECIPES = Path(__file__).resolve().parent
EMBEDDERS = ("euclidean", "poincare", "euclidean16")
DEMO = "Pythia 8 and Delphes jets of 1.0 to 1.45 TeV: QCD, and 2, 3 and 4 prongs of 25 to 400 GeV."
BROAD = ("emd_radiation", "wide")
VARIED_SHARE = 0.2


def recipe(name: str) -> dict[str, Any]:
    return tomllib.loads((RECIPES / f"{name}.toml").read_text(encoding="utf-8"))


def samples() -> None:
    for name, settings in recipe("samples").items():
        detector = Delphes.locate(impact_parameters=False)
        simulate(MatchedJets(), folder=Path(name), delphes=detector, workers=2, **settings)
    plan = recipe("probes")
    for name, entry in (plan["training"] | plan["atlases"] | plan["checks"]).items():
        probe_sample(name, entry, plan["families"])


def probe_sample(name: str, entry: dict[str, Any], families: dict[str, int]) -> None:
    acceptance = Probes(tuple(entry["pt"]), entry["radius"], entry.get("vincia", False))
    sizes = {"QCD": entry["qcd"]} | {each: round(size * entry["signal"]) for each, size in families.items()}
    simulate(
        acceptance,
        {process.name: sizes[process.name] for process in acceptance.processes},
        Path(name),
        seed=entry["seed"],
        delphes=Delphes.locate(),
        multiparton=entry.get("multiparton", False),
        shard_size=4000,
        workers=2,
    )


def embedders() -> None:
    for name in EMBEDDERS:
        options = ["-o", shipped.EMBEDDERS / name, "--recipe", RECIPES / f"{name}.toml", "--overwrite"]
        subprocess.run([sys.executable, "-m", "jetlens", "train", "training", *map(str, options)], check=True)


def detectors() -> None:
    for name, entry in recipe("detectors").items():
        if name not in BROAD:
            detector(name, jl.read([f"training/{sample}-*.parquet" for sample in sorted(entry["samples"])]))


def broad() -> None:
    """Some of the jets are varied, so that these two do not lean on one detector's soft particles."""
    jets = jl.Jets.concatenate([jl.read(folder) for folder in recipe("probes")["training"]])
    random = np.random.default_rng(0)
    amounts = random.random((3, len(jets))) * (random.random(len(jets)) < VARIED_SHARE)
    jets = jl.vary(
        jets, lost_tracks=0.1 * amounts[0], angular_smearing=0.01 * amounts[1], pileup=5 * amounts[2]
    )
    jets = jets[jets.counts > 0]
    detector("emd_radiation", jets[~jets.columns["is_signal"].to_numpy(bool)])
    detector("wide", jets)


def detector(name: str, jets: jl.Jets) -> None:
    entry = recipe("detectors")[name]
    model = registry.untrained(name).set_params(**entry.get("settings", {}))
    model.fit(jets, jets.columns["is_signal"].to_numpy(bool))
    trained_on = jets.columns["sample"].astype(str).value_counts().to_dict()
    model.save(shipped.DETECTORS / name, overwrite=True, description=entry["description"], samples=trained_on)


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


def probes() -> None:
    for name, entry in recipe("probes")["atlases"].items():
        probe_sets.ship(name, entry["pt"], entry["drawn"], entry["seed"])


def bias() -> None:
    for name, entry in recipe("probes")["atlases"].items():
        print(f"{name}: all the QCD / the draws", probe_sets.bias(name, entry["drawn"]).to_string(), sep="\n")


def main(folder: str, *chosen: str) -> None:
    stages = {stage.__name__: stage for stage in (samples, embedders, detectors, broad, atlas, probes, bias)}
    Path(folder).mkdir(parents=True, exist_ok=True)
    # An atlas records its inputs as they were typed, so they are named from inside the folder.
    with contextlib.chdir(folder):
        for name in chosen or stages:
            stages[name]()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
