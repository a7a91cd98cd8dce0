"""Rebuild the shipped jet embedders, detectors and the atlases `jets` and `probes`.

    python pretrained/recipes/rebuild.py WORK_FOLDER [samples] [embedders] [detectors] [atlas] [probes]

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
import pyarrow as pa
import pyarrow.parquet as pq

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.detectors.jet import registry
from jetlens.simulate.acceptance import MatchedJets, Probes
from jetlens.simulate.campaign import simulate
from jetlens.simulate.delphes import Delphes
from jetlens.store.folder import MAIN_TABLE
from jetlens.store.parquet import FLOAT32_BITS, rounded, write_columns

RECIPES = Path(__file__).resolve().parent
EMBEDDERS = ("euclidean", "poincare", "euclidean16")
DEMO = "Pythia 8 and Delphes jets of 1.0 to 1.45 TeV: QCD, and 2, 3 and 4 prongs of 25 to 400 GeV."
PROBES = (
    "The standard probes, version 1. Pythia 8 and Delphes jets of 1.0 to 1.45 TeV: QCD, 2 to 6 prongs of any "
    "mass, prongs of gluons, heavy flavour, taus, leptons and photons, and dark showers."
)
STEPS = {"d0": 2**-8, "dz": 2**-6, "d0_error": 2**-10, "dz_error": 2**-10}  # in mm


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
    for name, entry in recipe("detectors").items():
        detector(name, **entry)


def detector(name: str, description: str, samples: list[str], folder: str = "training") -> None:
    jets = jl.read([f"{folder}/{sample}-*.parquet" for sample in sorted(samples)])
    trained = registry.untrained(name).fit(jets, jets.columns["is_signal"].to_numpy(bool))
    trained_on = jets.columns["sample"].astype(str).value_counts().to_dict()
    trained.save(shipped.DETECTORS / name, overwrite=True, description=description, samples=trained_on)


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
    jets = jl.read([f"probes/{process.name}-*.parquet" for process in Probes().processes])
    # At a build's own precision, the impact parameters would take half of the atlas.
    coarse = {name: rounded(np.rint(jets.fields[name] / step) * step + 0, 3) for name, step in STEPS.items()}
    built = jl.build(
        jets.with_fields(jets.fields | coarse),
        "probes.atlas",
        embeddings=EMBEDDERS,
        detectors=list(registry.CLASSES),
        rounded=True,
        description=PROBES,
        overwrite=True,
    )
    built.add_kinds(overwrite=True)  # of the rounded constituents, so that anyone can work them out again
    built.copy(shipped.ATLASES / "probes", overwrite=True)
    shrink(shipped.ATLASES / "probes" / MAIN_TABLE)


def shrink(path: Path) -> None:
    """Store the scores as float32 and the truth to three digits. A build keeps both as they are given."""
    table = pq.read_table(path).drop_columns("row")
    floats = [each.name for each in table.schema if pa.types.is_floating(each.type) and each.name != "weight"]
    bits = {name: 10 if name.startswith("truth_") else FLOAT32_BITS for name in floats}
    write_columns(path, [table], table.schema, bits)


def main(folder: str, *chosen: str) -> None:
    stages = {stage.__name__: stage for stage in (samples, embedders, detectors, atlas, probes)}
    Path(folder).mkdir(parents=True, exist_ok=True)
    # An atlas records its inputs as they were typed, so they are named from inside the folder.
    with contextlib.chdir(folder):
        for name in chosen or stages:
            stages[name]()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
