"""Whether one detector is better than another on the same jets, and how well a ROC curve is known."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from jetlens.arrays import aligned, as_scores
from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.pulls import Labelled, efficiency_interval, standard_errors
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, Roc, roc

# A value, and each jet's pull on it.
Estimate = tuple[float, np.ndarray]

_BAND_POINTS = 40


def compare(
    first: ArrayLike,
    second: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    kinds: ArrayLike | None = None,
    events: Any = None,
    background_efficiency: float = 0.1,
    confidence: float = 0.68,
) -> pd.DataFrame:
    """Is the first detector better than the second? Give their scores for the same jets.

    The rows are `auc`, the `signal_efficiency` and `sic` at the background efficiency, `max_sic` and, if
    `kinds` are given, `breadth`. Each has the `first` and `second` value, their `difference`, its standard
    `error`, its interval from `low` to `high`, and the two-sided `p_value` for no difference.

    Both detectors rise and fall with the same jets, so their difference is often known far better than
    either value. Give `events`, an id for each jet, if an event has several jets.

    >>> table = compare([1, 2, 3, 4], [1, 3, 2, 4], [False, False, True, True])
    >>> table.loc["auc", ["first", "second", "difference", "error"]].tolist()
    [1.0, 0.75, 0.25, 0.25]
    """
    first, second, is_signal, weights, kinds, events = aligned(
        first=first, second=second, is_signal=is_signal, weights=weights, kinds=kinds, events=events
    )
    reach, scores = standard_errors(confidence), as_scores(first, "first")
    both = scores, as_scores(second, "second", len(scores))
    jets = Labelled.read(len(scores), is_signal, weights, events)
    estimates = [_estimates(each, jets, background_efficiency) for each in both]
    if kinds is not None:
        signal_kinds = SignalKinds(kinds, jets)
        for each, found in zip(both, estimates, strict=True):
            result, pulls = signal_kinds.measure(each, background_efficiency, confidence)
            found["breadth"] = result.value, pulls

    rows = {}
    for name, (value, pulls) in estimates[0].items():
        other, other_pulls = estimates[1][name]
        difference, error = value - other, jets.error(pulls - other_pulls)
        # With no spread at all, as when every jet passes both, the sample cannot say how sure it is.
        p_value = 2 * ndtr(-abs(difference) / error) if error > 1e-12 else 1.0 if difference == 0 else np.nan
        low, high = difference - reach * error, difference + reach * error
        rows[name] = value, other, difference, error, low, high, p_value
    columns = ["first", "second", "difference", "error", "low", "high", "p_value"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="measure"), columns)


def roc_band(
    scores: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    events: Any = None,
    fpr: ArrayLike | None = None,
    confidence: float = 0.68,
) -> pd.DataFrame:
    """Points `fpr`, `tpr` of the ROC curve, with the interval of the TPR at each from `low` to `high`.

    Each interval holds for its own point, not for the whole curve at once. It covers the statistics of both
    the signal and the background. The points are those of the tightest cuts that reach `fpr`. By default
    they suit linear and logarithmic axes, and begin where 10 background jets pass.

    >>> band = roc_band(range(100), [False] * 50 + [True] * 50, fpr=[0.2])
    >>> band.round(2).iloc[0].tolist()
    [0.2, 1.0, 0.98, 1.0]
    """
    scores, is_signal, weights, events = aligned(
        scores=scores, is_signal=is_signal, weights=weights, events=events
    )
    values = as_scores(scores)
    jets = Labelled.read(len(values), is_signal, weights, events)
    curve, count = _defined_roc(values, jets), jets.effective_count(jets.shares(jets.signal))
    if fpr is None:
        lowest = np.clip(curve.fpr[(curve.background_jets >= 10).argmax()], 1e-9, 0.1)
        half = _BAND_POINTS // 2
        fpr = np.append(np.geomspace(lowest, 0.1, half), np.linspace(0.1, 1, half))
    cuts = (curve.threshold(background_efficiency=rate) for rate in np.sort(as_scores(fpr, "fpr")))
    rows = []
    for threshold in dict.fromkeys(cuts):
        pulls = jets.mean_pulls(values >= threshold, jets.signal) + jets.curve_pulls(values, curve, threshold)
        reached, value = curve.at(threshold)
        rows.append((reached, value, *efficiency_interval(value, jets.error(pulls), count, confidence)))
    return pd.DataFrame(rows, columns=["fpr", "tpr", "low", "high"])


def _defined_roc(scores: np.ndarray, jets: Labelled) -> Roc:
    curve = roc(scores, jets.signal, jets.weights)
    if curve.reason:
        raise JetlensError(f"{curve.reason} A ROC curve needs both signal and background.")
    return curve


def _estimates(scores: np.ndarray, jets: Labelled, background_efficiency: float) -> dict[str, Estimate]:
    curve = _defined_roc(scores, jets)
    threshold = curve.threshold(background_efficiency=background_efficiency)
    reached, efficiency = curve.at(threshold)
    on_fpr, on_tpr = jets.cut_pulls(scores, curve, background_efficiency)
    pulls = jets.mean_pulls(scores >= threshold, jets.signal) + on_tpr
    root = np.sqrt(reached) if reached > 0 else np.nan
    return {
        "auc": _auc(scores, jets, curve),
        "signal_efficiency": (efficiency, pulls),
        "sic": (efficiency / root, pulls / root - on_fpr * efficiency / (2 * root**3)),
        "max_sic": _max_sic(scores, jets, curve),
    }


def _auc(scores: np.ndarray, jets: Labelled, curve: Roc) -> Estimate:
    """A jet pulls by the share of the other class that it outranks, as in DeLong's test."""
    # NaN sorts last, so jets with no score fall on the step that is added at the curve's end.
    step = np.searchsorted(-curve.thresholds[1:], -scores)
    fpr, tpr = np.append(curve.fpr, 1), np.append(curve.tpr, 1)
    background_above, signal_above = (fpr[step] + fpr[step + 1]) / 2, (tpr[step] + tpr[step + 1]) / 2
    pulls = jets.mean_pulls(signal_above, ~jets.signal) - jets.mean_pulls(background_above, jets.signal)
    return curve.auc, pulls


def _max_sic(scores: np.ndarray, jets: Labelled, curve: Roc) -> Estimate:
    """At a maximum a small move of the threshold changes nothing, so the threshold is held."""
    best = curve.max_sic()
    if not best > 0:
        return best, np.full(len(scores), np.nan)
    point = ((curve.sic == best) & (curve.background_jets >= MIN_BACKGROUND_JETS)).argmax()
    passes = scores >= curve.thresholds[point]
    signal, background = (jets.mean_pulls(passes, among) for among in (jets.signal, ~jets.signal))
    return best, best * (signal / curve.tpr[point] - background / curve.fpr[point] / 2)
