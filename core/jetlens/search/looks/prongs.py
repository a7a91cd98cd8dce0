"""The shipped prior `prongs`: how much a jet looks like each of several decays, and of what mass.

It is a small network on the features of a hunt. `pretrained/recipes/prongs.py` trains it.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from safetensors.numpy import load_file
from scipy.special import expit

import jetlens_pretrained
from jetlens import stored_model
from jetlens.embedding.inference import SILU, Perceptron, in_batches
from jetlens.search.features import MADE, OBSERVED

FOLDER = jetlens_pretrained.PRIORS / "prongs"
DECAYS = {
    "2p": "two quarks",
    "gluons": "gluons",
    "3p": "three prongs",
    "4p": "four prongs",
    "6p": "six prongs",
    "dark_hadrons": "a dark shower",
}
"""The families of the probes that it knows, and their names in a report."""
WITHOUT_MASS = "dark_hadrons"

# wide has seen every family, so the network does without it, and its own families are all that it knows.
INPUTS = tuple(name for name in (*OBSERVED, *MADE) if "wide" not in name)
LEAST_WIDTH = 0.02

_IS_SIGNED = np.array([name.startswith(("emd_place", "prior_")) for name in INPUTS])
_LEAST_VALUE, _LEAST_MASS = 1e-7, 1.0
_MOST_PULL = 5.0
_AT_ONCE = 1024


class Verdicts(NamedTuple):
    """For each jet: the log odds of each of `DECAYS` against QCD, and its parent's log mass with an error."""

    odds: np.ndarray
    log_mass: np.ndarray
    width: np.ndarray


def verdicts(jets: pd.DataFrame) -> Verdicts:
    """`jets` has the columns `INPUTS`."""
    weights = _weights()
    outputs = in_batches(Perceptron(weights, "network", SILU), standardised(jets, weights), _AT_ONCE)
    blend, offset, width = outputs[:, len(DECAYS) :].T
    plain, groomed = log_masses(jets).T
    log_mass = groomed + expit(blend) * (plain - groomed) + offset
    return Verdicts(outputs[:, : len(DECAYS)], log_mass, LEAST_WIDTH + np.logaddexp(0, width))


def unscaled(jets: pd.DataFrame) -> np.ndarray:
    values = jets[list(INPUTS)].to_numpy(np.float32)
    return np.where(_IS_SIGNED, values, np.log(values.clip(0) + _LEAST_VALUE))


def standardised(jets: pd.DataFrame, scales: Mapping[str, np.ndarray]) -> np.ndarray:
    return ((unscaled(jets) - scales["centre"]) / scales["spread"]).clip(-_MOST_PULL, _MOST_PULL)


def log_masses(jets: pd.DataFrame) -> np.ndarray:
    return np.log(jets[["mass", "softdrop_mass"]].to_numpy(np.float32).clip(_LEAST_MASS))


@cache
def _weights() -> dict[str, np.ndarray]:
    with stored_model.opening(FOLDER, "prior"):
        return load_file(FOLDER / stored_model.WEIGHTS)
