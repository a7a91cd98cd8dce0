"""Made-up jets whose flat breadth is known exactly, on which to count how often its intervals hold it.

Each jet has a hidden normal number, which is shifted for signal. Its score rises with that number, in a way
that depends on both masses. A perfect flattening would give the number back, so the true breadth follows from
the shifts alone, although the signal is heavier and less groomed than the background.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtr, ndtri

from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.flat import decorrelate
from jetlens.evaluation.pulls import Labelled, efficiency_interval

EFFICIENCIES = (0.1, 0.01, 0.001)
CONFIDENCES = (0.68, 0.95)
# For each kind, its mass in GeV and how far its hidden number is shifted.
_MASSES = np.tile(np.geomspace(30, 480, 9), 2)
_SHIFTS = np.repeat([0.8, 1.8], 9)
_PARENT, _HEAVIEST_WEIGHT = 8, 40


@dataclass(frozen=True, eq=False)
class MadeUp:
    """One entry for each jet. `masses` has the plain and the groomed mass."""

    kinds: np.ndarray
    signal: np.ndarray
    weights: np.ndarray
    masses: np.ndarray
    scores: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, n_background: int, n_signal: int, weighted: bool) -> Self:
        """A weighted background is drawn from eight times as many jets, the heavy and high-scoring first."""
        n_parent = n_background * (_PARENT if weighted else 1)
        signal = np.arange(n_parent + n_signal) >= n_parent
        kinds = np.arange(len(signal)) % len(_MASSES)
        mass = np.where(
            signal, _MASSES[kinds] * rng.lognormal(0, 0.1, len(signal)), 20 + rng.gamma(1.8, 65, len(signal))
        )
        untouched = rng.random(len(signal)) < np.where(signal, 0.25, 0.03 + 0.3 * expit((mass - 350) / 60))
        ratio = np.where(untouched, 1, rng.beta(0.5 + mass / 200 + signal, 0.7))
        hidden = rng.normal(_SHIFTS[kinds] * signal)

        chance = np.ones(len(signal))
        if weighted:
            guide = 0.8 * hidden + 0.6 * rng.normal(size=len(signal))
            interest = 1 / _HEAVIEST_WEIGHT + 0.022 * np.exp(1.5 * guide) + 0.6 * (mass / 450) ** 4
            chance = np.where(signal, 1, interest.clip(0, 1))
        kept = rng.random(len(signal)) < chance
        masses = np.column_stack([mass, mass * ratio])[kept]
        return cls(kinds[kept], signal[kept], 1 / chance[kept], masses, _scores(hidden[kept], *masses.T))


def _scores(hidden: np.ndarray, mass: np.ndarray, groomed: np.ndarray) -> np.ndarray:
    """Like a classifier's: a trend in each mass, a bump, and a spread and a skew that change with them."""
    bump = np.exp(-0.5 * ((groomed - 85) / 20) ** 2)
    skew = 0.05 + 0.25 * expit((150 - mass) / 50)
    scatter = (0.6 + 0.4 * groomed / mass) * np.expm1(skew * hidden) / skew
    return expit(np.log(mass / 100) + (groomed / mass) ** 4 + bump + scatter - 2)


def true_breadth(efficiency: float) -> float:
    return float(ndtr(_SHIFTS + ndtri(efficiency)).mean())


def coverage(
    rng: np.random.Generator,
    repeats: int,
    n_background: int,
    n_signal: int,
    weighted: bool,
    efficiencies: tuple[float, ...] = EFFICIENCIES,
) -> list[dict[str, float]]:
    """For each efficiency, the flat breadths of many samples against the truth, and how often they cover."""
    found = np.empty((len(efficiencies), repeats, 2))
    for repeat in range(repeats):
        sample = MadeUp.draw(rng, n_background, n_signal, weighted)
        flat = decorrelate(sample.scores, sample.masses, ~sample.signal, sample.weights, random_state=repeat)
        jets = Labelled.read(len(flat), sample.signal, sample.weights, None).made_flat(sample.masses)
        kinds, scores = SignalKinds(sample.kinds, jets), np.asarray(flat)
        curve = kinds.curve(scores)
        for each, efficiency in zip(found, efficiencies, strict=True):
            result = kinds.measure(scores, efficiency, CONFIDENCES[0], curve=curve)[0]
            each[repeat] = result.value, result.error

    rows = []
    for efficiency, each in zip(efficiencies, found, strict=True):
        truth, quoted = true_breadth(efficiency), each[~np.isnan(each[:, 0])]
        row = {"efficiency": efficiency, "truth": truth, "quoted": len(quoted)}
        row |= {
            "mean": quoted[:, 0].mean(),
            "scatter": quoted[:, 0].std(ddof=1),
            "error": quoted[:, 1].mean(),
        }
        for confidence in CONFIDENCES:
            intervals = [efficiency_interval(value, error, n_signal, confidence) for value, error in quoted]
            low, high = np.array(intervals).T
            row[f"covered_{100 * confidence:.0f}"] = np.mean((low <= truth) & (truth <= high))
        rows.append(row)
    return rows
