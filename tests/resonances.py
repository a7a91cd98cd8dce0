"""Toy events with a known resonance, for the tests of the resonant methods."""

import warnings

import numpy as np
import pandas as pd

from jetlens.search.features import LHCO
from jetlens.search.hunting import search
from jetlens.search.looks.look import Data
from jetlens.search.settings import EFFICIENCIES, Plan

WINDOW = (3.3, 3.7)


def falling(rng, n):
    return 3.1 - np.log(1 - rng.random(n) * (1 - np.exp(-1.5 * 0.8))) / 1.5


def toy(n_background, n_signal, seed=0, relevant=3, noise=0, shift=2.0, width=0.3):
    """(X, m, is_signal): unit Gaussians, and a signal that is a narrow one in the first `relevant`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_background + n_signal, relevant + noise))
    X[n_background:, :relevant] = shift + width * X[n_background:, :relevant]
    m = np.concatenate([falling(rng, n_background), np.clip(rng.normal(3.5, 0.07, n_signal), 3.11, 3.89)])
    return X, m, np.arange(len(X)) >= n_background


def held_out(seed=99, **options):
    """Test events inside the signal region."""
    X, m, is_signal = toy(16_000, 1000, seed, **options)
    inside = (m > WINDOW[0]) & (m < WINDOW[1])
    return X[inside], m[inside], is_signal[inside]


def dijet_table(n_background, n_signal, seed=0):
    """A labelled table with the columns of the shipped sample, in GeV."""
    X, m, is_signal = toy(n_background, n_signal, seed, relevant=4, shift=1.5)
    features = pd.DataFrame(X * [30, 40, 0.1, 0.1] + [150, 200, 0.5, 0.5], columns=LHCO)
    return features.assign(mjj=1000 * m, is_signal=is_signal, event=np.arange(len(m)))


def hunt(X, m, detector, windows, cuts=EFFICIENCIES, **plan):
    """A search of plain arrays. With no detector, the one column of X is the score."""
    return search(Data.of(pd.DataFrame(X), np.asarray(m)), windows, Plan(detector, cuts, **plan))


def in_pyhf(specification):
    """The model and the data of a workspace."""
    import pyhf

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jsonschema.RefResolver", DeprecationWarning)  # pyhf's own use
        whole = pyhf.Workspace(specification)
        model = whole.model(validate=False)
    return model, whole.data(model)
