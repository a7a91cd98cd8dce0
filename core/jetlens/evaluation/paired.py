"""Whether one detector is better than another on the same jets, and how well a ROC curve is known."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from jetlens.arrays import aligned, as_scores
from jetlens.compiled import loop
from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.pooling import pooled
from jetlens.evaluation.pulls import Labelled, efficiency_interval, standard_errors
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, Roc, falling_order, roc_of
from jetlens.evaluation.working_point import FEWEST_JETS, WorkingPoint

# A value, and each jet's pull on it.
Estimate = tuple[float, np.ndarray]

_BAND_POINTS = 40
_POOLED_CUTS = 200  # the pools' matrix grows with the square of this
_ROUNDING = 1e-12


def compare(
    first: ArrayLike,
    second: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    kinds: ArrayLike | None = None,
    events: Any = None,
    flat_in: Any = None,
    background_efficiency: float = 0.1,
    confidence: float = 0.68,
) -> pd.DataFrame:
    """Is the first detector better than the second?

    first, second          Their scores for the same jets. Tied jets pass in proportion.
    is_signal              True for a signal jet and False for a background jet.
    weights                One for each jet. Default: all equal.
    kinds                  A label for each signal jet, to compare the breadths too.
    events                 An id for each jet, if an event has several jets.
    flat_in                The variables that both scores were made flat in, as in `breadth`.
    background_efficiency  The share of the background's weight that each cut keeps.
    confidence             How often an interval should hold the true difference.

    Returns a table with the rows `auc`, `signal_efficiency` and `sic` at the background efficiency, `max_sic`
    and, with `kinds`, `breadth`. Each has the `first` and `second` value, their `difference`, its standard
    `error`, its interval from `low` to `high`, and the two-sided `p_value` for no difference. Both detectors
    rise and fall with the same jets, so their difference is often known far better than either value. Where
    too few background jets pass a cut, its values are NaN and `attrs["reason"]` says so. The AUC has no error
    unless there are ten effective events of each class.

    >>> table = compare(range(40), [0, 2] * 10 + [1, 3] * 10, [False] * 20 + [True] * 20)
    >>> table.loc["auc", ["first", "second", "difference", "error"]].round(2).tolist()
    [1.0, 0.75, 0.25, 0.08]
    """
    first, second, is_signal, weights, kinds, events, flat_in = aligned(
        first=first,
        second=second,
        is_signal=is_signal,
        weights=weights,
        kinds=kinds,
        events=events,
        flat_in=flat_in,
    )
    reach, n = standard_errors(confidence), len(as_scores(first, "first"))
    jets = Labelled.read(n, is_signal, weights, events)
    signal_kinds = None if kinds is None else SignalKinds(kinds, jets)
    both, reasons = [], []
    for name, given in (("first", first), ("second", second)):
        scores, scored = as_scores(given, name, n), jets.scored_by(given, flat_in)
        curve = _defined_roc(scores, scored)
        found, reason = _estimates(scores, scored, curve, background_efficiency)
        if signal_kinds:
            result, pulls = signal_kinds.of(scored).measure(scores, background_efficiency, confidence)
            found["breadth"] = result.value, pulls
        both.append(found)
        reasons.append(reason)

    rows = {}
    for name, (value, pulls) in both[0].items():
        other, other_pulls = both[1][name]
        difference = 0.0 if abs(value - other) < _ROUNDING else value - other
        error = jets.error(pulls - other_pulls)
        low, high = difference - reach * error, difference + reach * error
        rows[name] = value, other, difference, error, low, high, _p_value(difference, error)
    columns = ["first", "second", "difference", "error", "low", "high", "p_value"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="measure"), columns)
    table.attrs["reason"] = reasons[0] or reasons[1]
    return table


def _p_value(difference: float, error: float) -> float:
    if error > _ROUNDING:
        return float(2 * ndtr(-abs(difference) / error))
    # With no spread at all, as when every jet passes both, the sample cannot say how sure it is.
    return 1.0 if difference == 0 else np.nan


def roc_band(
    scores: ArrayLike,
    is_signal: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    events: Any = None,
    flat_in: Any = None,
    fpr: ArrayLike | None = None,
    confidence: float = 0.68,
) -> pd.DataFrame:
    """Points of the ROC curve, each with the interval of its signal efficiency.

    scores      One for each jet. Tied jets pass in proportion.
    is_signal   True for a signal jet and False for a background jet.
    weights     One for each jet. Default: all equal.
    events      An id for each jet, if an event has several jets.
    flat_in     The variables that the scores were made flat in, as in `breadth`.
    fpr         The background efficiencies. By default they suit linear and logarithmic axes, and begin at
                the tightest cut that the sample supports.
    confidence  How often an interval should hold the true value.

    Returns a table of `fpr`, `tpr`, `low` and `high`. Each interval holds for its own point, not for the
    whole curve, and covers the statistics of the signal and the background. Where too few background jets
    pass, the values are NaN and `attrs["reason"]` says so.

    >>> band = roc_band(range(100), [False] * 50 + [True] * 50, fpr=[0.2])
    >>> band.round(2).iloc[0].tolist()
    [0.2, 1.0, 0.98, 1.0]
    """
    scores, is_signal, weights, events, flat_in = aligned(
        scores=scores, is_signal=is_signal, weights=weights, events=events, flat_in=flat_in
    )
    values = as_scores(scores)
    jets = Labelled.read(len(values), is_signal, weights, events).scored_by(scores, flat_in)
    curve, count = _defined_roc(values, jets), jets.effective_count(jets.shares(jets.signal))
    rates = _band_rates(curve.tightest_efficiency) if fpr is None else np.sort(as_scores(fpr, "fpr"))
    cuts = dict.fromkeys(curve.working_point(background_efficiency=float(rate)) for rate in rates)
    if len(cuts) <= _POOLED_CUTS:
        jets, values = pooled(jets, values, np.array([cut.threshold for cut in cuts]))
    rows, reasons = [], []
    for cut in cuts:
        reached, value = curve.at(cut)
        reasons.append(curve.why_not_at(reached))
        if reasons[-1]:
            rows.append((reached, np.nan, np.nan, np.nan))
            continue
        error = jets.error(jets.efficiency(values, curve, cut, jets.signal)[1])
        rows.append((reached, value, *efficiency_interval(value, error, count, confidence)))
    table = pd.DataFrame(rows, columns=["fpr", "tpr", "low", "high"])
    table.attrs["reason"] = next(filter(None, reasons), "")
    return table


def _band_rates(tightest: float) -> np.ndarray:
    if np.isnan(tightest):
        return np.ones(1)
    middle, half = max(tightest, 0.1), _BAND_POINTS // 2
    return np.append(np.geomspace(tightest, middle, half), np.linspace(middle, 1, half))


def _defined_roc(scores: np.ndarray, jets: Labelled) -> Roc:
    curve = roc_of(scores, jets.signal, jets.weights)
    if curve.reason:
        raise JetlensError(f"{curve.reason} A ROC curve needs both signal and background.")
    return curve


def _estimates(
    scores: np.ndarray, jets: Labelled, curve: Roc, background_efficiency: float
) -> tuple[dict[str, Estimate], str]:
    """Each measure, and why those at the working point are NaN if they are."""
    cut = curve.working_point(background_efficiency=background_efficiency)
    reached = curve.at(cut)[0]
    reason = curve.why_not_at(reached)
    efficiency, pulls, root = np.nan, np.full(len(scores), np.nan), np.nan
    if not reason:
        efficiency, pulls = jets.efficiency(scores, curve, cut, jets.signal)
        root = np.sqrt(reached)
    found = {
        "auc": auc_estimate(scores, jets, curve),
        "signal_efficiency": (efficiency, pulls),
        "sic": (efficiency / root, pulls / root),
        "max_sic": max_sic_estimate(scores, jets, curve),
    }
    return found, reason


def auc_estimate(scores: np.ndarray, jets: Labelled, curve: Roc, order: np.ndarray | None = None) -> Estimate:
    """A jet pulls by the share of the other class that it outranks, as in DeLong's test.

    A few jets do not show how widely their class spreads, so they give no pulls.
    """
    counts = [jets.effective_count(jets.shares(among)) for among in (jets.signal, ~jets.signal)]
    if not round(min(counts), 6) >= FEWEST_JETS:
        return curve.auc, np.full(len(scores), np.nan)
    order = falling_order(scores) if order is None else order
    other_class_above = np.empty(len(scores))
    _read_off(order, scores[order], jets.signal[order], curve.fpr, curve.tpr, other_class_above)
    pulls = jets.mean_pulls(other_class_above, ~jets.signal) - jets.mean_pulls(other_class_above, jets.signal)
    return curve.auc, pulls


@loop()
def _read_off(
    order: np.ndarray,
    ranked: np.ndarray,
    signal: np.ndarray,
    fpr: np.ndarray,
    tpr: np.ndarray,
    above: np.ndarray,
) -> None:
    """The other class's rate halfway along each jet's step. Jets with no score are on a last one, to 1."""
    step, last = 0, len(fpr) - 1
    for place in range(len(order)):
        step += place > 0 and ranked[place] != ranked[place - 1] and step < last
        background = fpr[step] + (fpr[step + 1] if step < last else 1.0)
        of_signal = tpr[step] + (tpr[step + 1] if step < last else 1.0)
        above[order[place]] = (background if signal[place] else of_signal) / 2


def max_sic_estimate(scores: np.ndarray, jets: Labelled, curve: Roc) -> Estimate:
    """At a maximum a small move of the threshold changes nothing, so the threshold is held."""
    best = curve.max_sic()
    if not best > 0:
        return best, np.full(len(scores), np.nan)
    point = ((curve.sic == best) & (curve.background_jets >= MIN_BACKGROUND_JETS)).argmax()
    cut = WorkingPoint(float(curve.thresholds[point]))
    tied = np.count_nonzero((scores == cut.threshold) & ~jets.signal) > 1
    if curve.background_jets[point] < 2 * MIN_BACKGROUND_JETS and not tied:
        # The limit on the jets stops the SIC here, and no maximum does. So the cut moves to hold the FPR.
        return best, jets.efficiency(scores, curve, cut, jets.signal)[1] / np.sqrt(curve.fpr[point])
    passes = scores >= cut.threshold
    signal, background = (jets.mean_pulls(passes, among) for among in (jets.signal, ~jets.signal))
    return best, best * (signal / curve.tpr[point] - background / curve.fpr[point] / 2)
