"""Train the prior `prongs` of a hunt.

    python pretrained/recipes/prongs.py WORK_FOLDER DIJET_FOLDER

DIJET_FOLDER has QCD from 2.8 to 5 TeV, as `dijets.sh` simulates it. Only its events outside 3.1 to 3.9 TeV
are used, so that the search can be measured on the others. The signal jets stay in WORK_FOLDER.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import save_file
from torch.nn import functional

import jetlens as jl
from jetlens import stored_model
from jetlens.embedding.networks import perceptron
from jetlens.jets.kinematics import kinematics
from jetlens.search.events import read_events
from jetlens.search.features import jet_features
from jetlens.search.looks import prongs
from jetlens.simulate.acceptance import Dijets, Probes
from jetlens.simulate.campaign import simulate
from jetlens.simulate.delphes import Delphes
from jetlens.simulate.processes import DIJET_RANGE, LONG_LIVED_STAY

PT_RANGE = (1050.0, 1850.0)
SIZES = {"2p": 10_000, "3p": 8000, "4p": 8000, "6p": 6000, "gluons": 6000, "dark_hadrons": 4000}
QCD_SHARDS = 60
WIDTH, EPOCHS, BATCH = 128, 30, 512
OFF_PEAK = 0.05 / 4  # the density in the logarithm of the mass of jets that have lost or gained a prong


def measured(jets: jl.Jets, kept: Path) -> pd.DataFrame:
    if not kept.exists():
        table = jet_features(jets).assign(pt=kinematics(jets)["pt"])
        table.join(jets.columns.filter(["sample", "truth_mass"]).reset_index(drop=True)).to_parquet(kept)
    return pd.read_parquet(kept)


def signal_jets(work: Path) -> pd.DataFrame:
    acceptance = Probes(PT_RANGE, Dijets.radius)
    # As in the dijets, or the network would learn how kaons decay.
    acceptance.processes = tuple(
        replace(each, settings=(*each.settings, LONG_LIVED_STAY)) for each in acceptance.processes
    )
    shards = simulate(
        acceptance, SIZES, work / "families", seed=11, delphes=Delphes.locate(), shard_size=2000
    )
    return pd.concat(measured(jl.read(each), work / each.name) for each in shards)


def qcd_jets(work: Path, dijets: Path) -> pd.DataFrame:
    parts = []
    for shard in sorted(dijets.glob("QCD-*.parquet"))[:QCD_SHARDS]:
        events, jets = read_events(shard), jl.read(shard)
        outside = events.ids[(events.masses < DIJET_RANGE[0]) | (events.masses > DIJET_RANGE[1])]
        parts.append(measured(jets[np.isin(jets.columns["event"], outside)], work / shard.name))
    table = pd.concat(parts)
    return table[table["pt"].between(*PT_RANGE)]


def train(signal: pd.DataFrame, qcd: pd.DataFrame) -> dict[str, np.ndarray]:
    table = pd.concat([qcd, signal], ignore_index=True)
    labels = table["sample"].astype(str).map({name: at for at, name in enumerate(["QCD", *prongs.DECAYS])})
    # The QCD gets the signal's pT spectrum, so that the network does not learn the dijet mass.
    cells = np.digitize(table["pt"], np.linspace(*PT_RANGE, 10)[1:-1])
    ratio = np.bincount(cells[len(qcd) :]) / len(signal) / (np.bincount(cells[: len(qcd)]) / len(qcd))
    values = prongs.unscaled(table)
    scales = {
        "centre": np.median(values, axis=0),
        "spread": np.ptp(np.quantile(values, [0.1, 0.9], 0), 0) / 2.5,
    }
    scales = {name: each.astype(np.float32) for name, each in scales.items()}
    has_mass = ~table["sample"].isin(["QCD", prongs.WITHOUT_MASS])
    columns = (
        prongs.standardised(table, scales),
        prongs.log_masses(table),
        np.log(table["truth_mass"].where(has_mass, 1)),
        has_mass,
        np.where(labels == 0, ratio[cells], 1),
    )
    inputs, masses, truth, has_mass, weights = (
        torch.tensor(np.asarray(each, np.float32)) for each in columns
    )
    classes, count = torch.tensor(labels.to_numpy()), len(prongs.DECAYS)
    # With these added to them, the outputs are the logarithms of likelihood ratios.
    shares = torch.bincount(classes).float().log()

    torch.manual_seed(0)
    network = perceptron([inputs.shape[1], WIDTH, WIDTH, WIDTH, count + 3])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, EPOCHS * -(-len(table) // BATCH))
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(table)).split(BATCH):
            outputs = network(inputs[rows])
            logits = functional.pad(outputs[:, :count], (1, 0)) + shares
            blend, offset, width = outputs[:, count:].T
            mass = torch.lerp(masses[rows, 1], masses[rows, 0], blend.sigmoid()) + offset
            peak = torch.distributions.Normal(mass, prongs.LEAST_WIDTH + functional.softplus(width))
            misses = -torch.log(peak.log_prob(truth[rows]).exp() + OFF_PEAK) * has_mass[rows]
            confusions = functional.cross_entropy(logits, classes[rows], reduction="none") * weights[rows]
            optimiser.zero_grad()
            (confusions + misses / 2).mean().backward()
            optimiser.step()
            schedule.step()
    return scales | {f"network.{name}": value.numpy() for name, value in network.state_dict().items()}


def main(work: Path, dijets: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    signal, qcd = signal_jets(work), qcd_jets(work, dijets)
    prongs.FOLDER.mkdir(parents=True, exist_ok=True)
    save_file(train(signal, qcd), prongs.FOLDER / stored_model.WEIGHTS)
    about = "A jet's odds of being each of six decays against QCD, and its parent's mass. R = 1.0, Delphes."
    card = {"description": about, "pt": PT_RANGE, "samples": {"QCD": len(qcd)} | SIZES}
    stored_model.write_card(prongs.FOLDER, "prior", card)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
