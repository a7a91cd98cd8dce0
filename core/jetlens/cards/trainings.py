"""Several trainings of one detector as one, with their spread in every interval.

The trainings are scored on the same jets, so the jets' share of the error does not shrink with their number.
The spread's share does, but few trainings measure a spread badly, so it is scaled by Student's t. The two
half-widths add in quadrature, which is Banerjee's interval. It errs on the wide side.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from jetlens.cards.results import Estimate
from jetlens.evaluation.pulls import Labelled, efficiency_interval, standard_errors
from jetlens.view.settings import CONFIDENCE


def spread(values: Sequence[float]) -> float:
    """The standard deviation between trainings, or NaN for one."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def _of_the_mean(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard error and the half-width that the spread along the first axis gives the mean."""
    count = len(values)
    if count == 1:
        return np.zeros(values.shape[1:]), np.zeros(values.shape[1:])
    error = values.std(axis=0, ddof=1) / np.sqrt(count)
    return error, error * stdtrit(count - 1, (1 + CONFIDENCE) / 2)


def widened(values: np.ndarray, low: ArrayLike, high: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The interval of the mean efficiency of some trainings, given the one that the jets alone leave."""
    mean, reach = values.mean(axis=0), _of_the_mean(values)[1]
    return (mean - np.hypot(mean - low, reach)).clip(0, 1), (mean + np.hypot(high - mean, reach)).clip(0, 1)


def mean_efficiency(values: ArrayLike, error: float, interval: tuple[float, float]) -> Estimate:
    """`values` has one efficiency for each training. The error and the interval are those of the jets.

    >>> mean_efficiency([0.2], 0.01, (0.18, 0.22)).error
    0.01
    >>> round(mean_efficiency([0.1, 0.3], 0, (0.2, 0.2)).error, 3)
    0.1
    """
    each = np.asarray(values, float)
    low, high = widened(each, *interval)
    total = np.hypot(error, _of_the_mean(each)[0])
    return Estimate(value=float(each.mean()), error=float(total), interval=[float(low), float(high)])


def efficiency_among(jets: Labelled, passing: np.ndarray, among: np.ndarray) -> Estimate:
    """Of the chosen jets, at fixed cuts. `passing` has a row for each training."""
    chosen = Labelled(jets.signal[among], jets.weights[among], jets.events[among])
    everything, passes = np.ones(len(chosen.signal), bool), passing[:, among]
    shares = chosen.shares(everything)
    values, error = (
        (passes @ shares).clip(0, 1),
        chosen.error(chosen.mean_pulls(passes.mean(axis=0), everything)),
    )
    interval = efficiency_interval(values.mean(), error, chosen.effective_count(shares), CONFIDENCE)
    return mean_efficiency(values, error, interval)


def difference(first: Sequence[float], second: Sequence[float], paired_error: float) -> Estimate:
    """Between the means of two detectors' trainings. `paired_error` is what the jets alone leave."""
    errors, reaches = np.array([_of_the_mean(np.array(each)) for each in (first, second)]).T
    value = float(np.mean(first) - np.mean(second))
    reach = float(np.linalg.norm([standard_errors(CONFIDENCE) * paired_error, *reaches]))
    error = float(np.linalg.norm([paired_error, *errors]))
    return Estimate(value=value, error=error, interval=[value - reach, value + reach])
