"""A varied suite of signals, which shows whether a classifier is good at one kind of signal only.

Each signal is added to the background of the sample `dijets`, with further features of pure noise. A made-up
signal changes some features of background events. A simulated one comes from Pythia and Delphes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens.detectors.resonant.classifiers import RECIPES, Idealised
from jetlens.evaluation.roc import roc
from jetlens.search.events import read_events
from jetlens.search.features import LHCO
from jetlens.studies import stored
from jetlens.studies.stored import Result

_REAL = len(LHCO)
BACKGROUND = 60_000
_TEST_SIGNAL = 5000

# Given rows of background, returns rows of signal.
Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Signal:
    """`strength` is S / sqrt(B). `held_out` signals were not looked at while the default was designed."""

    description: str
    strength: float
    make: Change
    held_out: bool = False


def _simulated(name: str, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    events = pd.read_parquet(pretrained.SAMPLES / f"{name}.parquet").query("is_signal == 1")
    real = rng.permutation(events[list(LHCO)].to_numpy())[: len(rows)]
    return np.hstack([real, rows[: len(real), _REAL:]])


def _central(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = rng.uniform(0.3, 0.7, (_REAL, len(rows)))
    real = [np.quantile(rows[:, j], levels[j]) for j in range(_REAL)]
    return np.column_stack([*real, rows[:, _REAL:]])


def _moved(count: int, shift: float, scale: float, rows: np.ndarray, _: np.random.Generator) -> np.ndarray:
    rows = rows.copy()
    rows[:, _REAL : _REAL + count] = shift + scale * rows[:, _REAL : _REAL + count]
    return rows


def _lumps(count: int, features: int, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows, lump = rows.copy(), rng.integers(count, size=len(rows))
    for each in range(count):
        at = np.ix_(lump == each, _REAL + rng.choice(16, features, replace=False))
        rows[at] = rng.choice([-1, 1], features) * rng.uniform(1, 2.2, features) + 0.25 * rows[at]
    return rows


def _ridge(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = rows.copy()
    rows[:, _REAL : _REAL + 3] = rng.uniform(0, 2.5, (len(rows), 1)) + 0.2 * rows[:, _REAL : _REAL + 3]
    return rows


SIGNALS = {
    "wprime": Signal("W', simulated", 3, partial(_simulated, "dijets")),
    "weak-wprime": Signal("W', simulated", 1.5, partial(_simulated, "dijets")),
    "three-prong": Signal("Three prongs, simulated", 2, partial(_simulated, "dijets-threeprong")),
    "central": Signal("The central 40% of each real feature", 5, _central),
    "diffuse-8": Signal("8 features shifted by 0.9 sigma", 5, partial(_moved, 8, 0.9, 1)),
    "diffuse-16": Signal("16 features shifted by 0.6 sigma", 10, partial(_moved, 16, 0.6, 1)),
    "wide": Signal("6 features twice as wide", 8, partial(_moved, 6, 0, 2)),
    "lumps-8": Signal("8 lumps, each in 3 features", 6, partial(_lumps, 8, 3)),
    "four-prong": Signal("Four prongs, simulated", 3, partial(_simulated, "dijets-fourprong"), True),
    "dark-shower": Signal("Dark showers, simulated", 5, partial(_simulated, "dijets-darkshower"), True),
    "diffuse-12": Signal(
        "12 features shifted by -0.7 sigma and narrowed", 6, partial(_moved, 12, -0.7, 0.8), True
    ),
    "lumps-20": Signal("20 lumps, each in 4 features", 10, partial(_lumps, 20, 4), True),
    "ridge": Signal("3 features along a line", 4, _ridge, True),
}


class Case(NamedTuple):
    """What a classifier learns from, and other events on which it is tested."""

    data: np.ndarray
    template: np.ndarray
    test: np.ndarray
    is_signal: np.ndarray


def case(signal: Signal, noise: int, seed: int) -> Case:
    events, rng = read_events("dijets"), np.random.default_rng([seed, 4])
    real = rng.permutation(events[events.labels == 0].features.to_numpy())
    rows = np.hstack([real, rng.standard_normal((len(real), noise))]).astype(np.float32)
    count = round(signal.strength * BACKGROUND**0.5)
    data, template, changed, test = np.split(rows, np.cumsum([BACKGROUND, BACKGROUND, count + _TEST_SIGNAL]))
    injected, tested = np.split(signal.make(changed, rng), [count])
    is_signal = np.arange(len(test) + len(tested)) >= len(test)
    return Case(np.vstack([data, injected]), template, np.vstack([test, tested]), is_signal)


def highest_sics(name: str, noise: int, seed: int) -> Result:
    """The highest SIC of the default `Idealised`, and of each of its two kinds of model alone.

    The folds and models are the same in all three, so their differences are those of the mixture.
    """
    data, template, test, is_signal = case(SIGNALS[name], noise, seed)
    model = Idealised(random_state=seed).fit(data, template)
    found = {"mixed": roc(model.score_samples(test), is_signal).max_sic()}
    for place, kind in enumerate(RECIPES["mixed"]):
        scores = np.mean([members[place].score(test) for members in model.models_], axis=0)
        found[kind] = roc(scores, is_signal).max_sic()
    return found | {"screened_share": model.shares_[:, 0].mean()}


def suite(folder: Path, names: list[str], noise: int, seeds: int, advance: Callable[[], Any]) -> Result:
    """For each signal, the results of each seed. Finished fits are kept."""
    rows = []
    for name in names:
        fits = []
        for seed in range(seeds):
            path = folder / "signals" / f"{name}-{noise}-{seed}.json"
            fits.append(stored.once(path, partial(highest_sics, name, noise, seed)))
            advance()
        values = {key: [each[key] for each in fits] for key in fits[0] if key != "format_version"}
        rows.append({"name": name, "held_out": SIGNALS[name].held_out} | values)
    return {"noise": noise, "signals": rows}
