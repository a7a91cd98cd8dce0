"""The atlas of held-out dijet events, with every method's score on both of their jets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas, build
from jetlens.errors import JetlensError
from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.kinematics import kinematics
from jetlens.measures.excess.study import detector_name
from jetlens.store.parquet import rounded
from jetlens.studies.resonant.plan import Setup
from jetlens.studies.resonant.runs import Study
from jetlens.studies.resonant.sample import Split

METHODS = (
    "cwola",
    "tree_anode",
    "cwola_paper",
    "neural_cwola",
    "anode",
    "cathode",
    "idealised",
    "supervised",
)
SETUPS = [Setup(method, noise) for noise in (0, 16) for method in METHODS]
_SIGNAL_SHARE = 0.2
_SCORE_BITS = 9


def build_atlas(
    study: Study,
    shards: str,
    output: Path,
    n_events: int,
    advance: Callable[[], Any] = lambda: None,
    **options: Any,
) -> Atlas:
    """Put up to `n_events` test events of the study's first seed on the map. `options` are those of `build`.

    `shards` holds the jets from which the study's sample was made. Fits that the study has are reused.
    """
    test = study.events[Split.of(study.events, 0).test]
    rng = np.random.default_rng(0)
    signal = rng.permutation(np.flatnonzero(test.labels == 1))[: round(_SIGNAL_SHARE * n_events)]
    background = rng.permutation(np.flatnonzero(test.labels == 0))[: n_events - len(signal)]
    shown = np.concatenate([background, signal])
    jets = _jets_of(test.ids[shown], shards)

    row = shown[pd.Index(test.ids[shown]).get_indexer(jets.columns["event"])]
    heavier = kinematics(jets)["mass"].groupby(row).idxmax()
    columns = {"is_heavier": np.isin(np.arange(len(jets)), heavier), "mjj": 1000 * test.masses[row]}
    for setup in SETUPS:
        scores = rounded(study.scores(setup, 0), _SCORE_BITS)
        columns[f"score_{detector_name(setup.method, setup.noise)}"] = scores[row]
        advance()
    description = (
        "Both jets of simulated dijet events with 3.3 < m_JJ < 3.7 TeV: QCD, and a 3.5 TeV W' that decays to "
        "bosons of 500 and 100 GeV. No method was trained on them. A score belongs to the event, and "
        "_noise16 marks a method that was also given 16 features of pure noise."
    )
    return build(
        jets.assign(**columns), output, detectors=(), kind="events", description=description, **options
    )


def _jets_of(events: np.ndarray, shards: str) -> Jets:
    parts = []
    for jets, _ in map(read_chunk, plan(Source(shards))):
        parts.append(
            jets[jets.columns["event"].isin(events).to_numpy() & (jets.columns["jet"] < 2).to_numpy()]
        )
    found = Jets.concatenate(parts)
    counts = found.columns["event"].value_counts()
    if len(counts) != len(events) or (counts != 2).any():
        raise JetlensError(
            f"{shards} does not hold exactly two jets for each of the sample's event numbers. "
            "Give the jets from which the sample was made."
        )
    return found
