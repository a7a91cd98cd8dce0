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
    atlases = list(filter(_names_an_atlas, inputs))
    if atlases and len(inputs) > 1:
        raise JetlensError(f"{atlases[0]} is an atlas. Train on one atlas, or on jet files.")
    return Store.open(atlases[0]) if atlases else None


def _names_an_atlas(given: str | Path) -> bool:
    found = find_atlas(given)
    # A file or folder of jets may be named like a shipped atlas.
    return found is not None and (found == Path(given).resolve() or not Path(given).exists())


def training_jets(
    inputs: Sequence[str | Path], samples: Sequence[str] = (), max_per_sample: int = 50_000, seed: int = 0
) -> Jets:
    """At most `max_per_sample` random jets of each sample, or of each of those named."""
    random = np.random.default_rng(seed)
    atlas = as_atlas(inputs)
    if atlas is not None:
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


def chosen_from(jets: Jets, samples: Sequence[str], max_per_sample: int, seed: int) -> Jets:
    """The same choice among jets in memory. Without a column `sample` they are one sample."""
    names = jets.columns["sample"] if "sample" in jets.columns else pd.Series("jets", range(len(jets)))
    wanted = [find(name, list(names.unique()), "the input", "sample") for name in samples]
    chosen = _lowest(np.random.default_rng(seed).random(len(jets)), names.to_numpy(), max_per_sample)
    return jets[chosen & names.isin(wanted).to_numpy() if wanted else chosen]


def _lowest(keys: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return (pd.Series(keys).groupby(groups).rank(method="first") <= count).to_numpy()
