"""Choosing the jets to train on, from an atlas or from files of any size."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.read import no_jets, plan, read_chunk
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.store.columns import find
from jetlens.store.store import Store, find_atlas


def as_atlas(inputs: Sequence[str | Path]) -> Store | None:
    """The atlas that the inputs name, or None if they are jet files."""
    # A file or folder of jets may be named like a shipped atlas.
    atlases = [
        each
        for each in inputs
        if (found := find_atlas(each)) and (found == Path(each).resolve() or not Path(each).exists())
    ]
    if atlases and len(inputs) > 1:
        raise JetlensError(f"{atlases[0]} is an atlas. Train on one atlas, or on jet files.")
    return Store.open(atlases[0]) if atlases else None


def training_jets(
    inputs: Sequence[str | Path], samples: Sequence[str] = (), max_per_sample: int = 50_000, seed: int = 0
) -> Jets:
    """At most `max_per_sample` random jets of each sample, or of each of those named."""
    random = np.random.default_rng(seed)
    if (atlas := as_atlas(inputs)) is not None:
        if atlas.manifest.kind == "images":
            raise JetlensError(f"{atlas.path} holds images. Train on an atlas of jets.")
        codes = atlas.sample_codes
        wanted = [
            atlas.samples.index(find(name, atlas.samples, str(atlas.path), "sample")) for name in samples
        ]
        chosen = _lowest(random.random(len(codes)), codes, max_per_sample)
        return atlas.jets(chosen & np.isin(codes, wanted) if wanted else chosen, ["sample"], fields=())

    kept: list[Jets] = []
    report = ReadReport()
    for chunk in (chunk for each in inputs for chunk in plan(Source(str(each)))):
        jets, latest = read_chunk(chunk)
        report += latest
        if len(jets):
            keys = jets.columns[["sample"]].assign(key=random.random(len(jets)))
            pool = Jets.concatenate([*kept, Jets(jets.particles, jets.offsets, keys)])
            kept = [pool[_lowest(pool.columns["key"], pool.columns["sample"], max_per_sample)]]
    if not kept:
        raise JetlensError(f"{inputs[0]}: {no_jets(report)}")
    if report.warnings:  # Files take no options here, so a map would be trained in the wrong units.
        raise JetlensError(f"{report.warnings[0]} `jetlens build` takes the options: train on its atlas.")
    if report.left_out:
        warnings.warn(report.summary(), JetlensWarning, stacklevel=2)
    names = kept[0].columns["sample"]
    wanted_names = [find(name, list(names.unique()), str(inputs[0]), "sample") for name in samples]
    return kept[0][names.isin(wanted_names).to_numpy()] if samples else kept[0]


def _lowest(keys: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return (pd.Series(keys).groupby(groups).rank(method="first") <= count).to_numpy()
