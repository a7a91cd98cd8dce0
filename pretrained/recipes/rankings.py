"""Rank the shipped detectors on two other simulations, and see what the probes' cuts keep of other QCD.

    python pretrained/recipes/rankings.py WORK_FOLDER CASE_FOLDER

WORK_FOLDER holds the sample `vincia` of `rebuild.py WORK_FOLDER samples`, or that is left out. CASE_FOLDER
holds dijet files in CMS's layout, with QCD in the name of the background's. Their stored scores are those of
CMS's autoencoder. `published.py` ranks the detectors on the probes.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import jetlens as jl
from jetlens.detectors.jet import registry

DETECTORS = list(registry.CLASSES)


def case_jets(folder: Path) -> jl.Jets:
    """One jet of each event had to weigh as much as a Higgs boson, so only the other is a fair sample."""
    parts = []
    for path in sorted(folder.glob("*.h5")):
        role = "background" if "QCD" in path.name else "signal"
        jets = jl.read(path, sample=path.stem, role=role)
        parts.append(jets[(jets.columns["jet"] != jets.columns["H_jet_idx"]).to_numpy()])
    jets = jl.Jets.concatenate(parts)
    return jets.with_columns(jets.columns.rename(columns={"score_ae_loss": "score_cms_autoencoder"}))


def breadths(atlas: jl.Atlas, efficiency: float) -> pd.Series:
    board = atlas.leaderboard(background_efficiency=efficiency)
    return board.apply(lambda row: f"{row['flat_breadth']:.3f} ± {row['flat_breadth_error']:.3f}", axis=1)


def kept(atlas: jl.Atlas, probes: jl.Atlas) -> pd.Series:
    """The share of the atlas's QCD that passes each raw cut which keeps 10% of the probes' QCD."""
    cuts, qcd = probes.leaderboard(background_efficiency=0.1)["threshold"], atlas.labels == 0
    names = [name for name in atlas.detectors if name in probes.detectors]
    return pd.Series({name: np.mean(atlas.column(f"score_{name}")[qcd] >= cuts[name]) for name in names})


def main(work: str, case: str) -> None:
    # The detectors that know only jets above 1 TeV are measured below it on purpose.
    warnings.simplefilter("ignore", jl.JetlensWarning)
    samples, atlases = {"case": case_jets(Path(case))}, {}
    if Path(work, "vincia").is_dir():
        samples["vincia"] = jl.read(Path(work, "vincia"))
    for name, jets in samples.items():
        atlases[name] = jl.build(jets, Path(work, f"{name}.atlas"), detectors=DETECTORS, overwrite=True)
    for efficiency in (0.1, 0.01):
        table = pd.DataFrame({name: breadths(atlas, efficiency) for name, atlas in atlases.items()})
        print(f"Flat breadth at {efficiency:.0%}", table.to_string(), sep="\n")
    shares: dict[str, pd.Series] = {}
    for cut in ("probes", "probes-500"):
        shares |= {f"{name}, cut of {cut}": kept(each, jl.Atlas.open(cut)) for name, each in atlases.items()}
    table = pd.DataFrame(shares)
    print("QCD that passes a raw cut at 10%", table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
