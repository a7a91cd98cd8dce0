"""A detector's breadth over one group of the selected signal, at its working point and at every other."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from jetlens.evaluation.breadth import Breadth, SignalKinds
from jetlens.evaluation.roc import Roc
from jetlens.index.map_index import MapIndex
from jetlens.measures.drawn import Drawn, drawn, drawn_scores
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import (
    NO_DETECTOR,
    reached,
    why_no_threshold,
    why_not_flat,
    working_point_of,
)
from jetlens.view.settings import CONFIDENCE, Cut

NO_MASS = "The atlas has no jet mass to make the scores flat in."


def breadth_of(resolved: ResolvedView, detector: str, flat: bool | None = None) -> Breadth:
    """One detector's breadth: raw, flat, or by default as the view has its scores. The atlas must have kinds.

    Raw and flat scores are not on one scale, so the other of the two cuts at the same background efficiency.
    The curve is thinned for drawing. Do not change the table, which is shared.
    """
    index, cut = resolved.index, resolved.cut(detector)
    rate, reason = background_rate(resolved, detector)
    if flat is not None and flat != bool(resolved.view.flat):
        index, cut = scored(resolved, flat), Cut(value=rate)

    def compute() -> Breadth:
        jets = drawn(index, resolved.measured, resolved.scope)
        kinds = signal_kinds(resolved).of(jets.jets)
        is_given = cut.kind != "background_efficiency"
        point = working_point_of(index, detector, cut, resolved.scope) if is_given else None
        found = kinds.measure(drawn_scores(index, detector, jets), rate, CONFIDENCE, point)[0]
        table = found.table.set_axis(found.table.index.astype(int))
        why = reason or why_not_flat(index, detector) or why_no_signal(resolved, jets) or found.reason
        if why:
            table = table.assign(efficiency=np.nan, low=np.nan, high=np.nan)
            found = replace(found, value=np.nan, error=np.nan, interval=(np.nan, np.nan))
        return replace(found, table=table, curve=_thinned(found.curve), reason=why)

    return index.answer(
        ("breadth", detector, cut, reason, resolved.measured, _kinds_and_group(resolved)), compute
    )


def signal_kinds(resolved: ResolvedView) -> SignalKinds:
    """The view's signal sorted into its kinds, once for all detectors."""

    def compute() -> SignalKinds:
        jets = drawn(resolved.index.raw, resolved.measured, resolved.scope)
        return SignalKinds(kind_numbers(resolved, jets), jets.jets, group_members(resolved, jets))

    key = ("signal kinds", resolved.measured, resolved.scope, _kinds_and_group(resolved))
    return resolved.index.raw.derived(key, compute)


def _kinds_and_group(resolved: ResolvedView) -> Hashable:
    return resolved.view.kind_source, resolved.describe_signal(), resolved.groups[resolved.group]


def scored(resolved: ResolvedView, flat: bool) -> MapIndex:
    """The view's index with flat scores or with raw ones, whichever way its own switch stands."""
    return resolved.index.made_flat(resolved.flattening if flat else None)


def background_rate(resolved: ResolvedView, detector: str) -> tuple[float, str]:
    """The share of the background that a detector's cut asks for or keeps, and why it has none if so."""
    index, cut = resolved.index, resolved.cut(detector)
    if cut.kind == "background_efficiency":
        return cut.value, ""
    kept = reached(index, detector, cut, resolved.scope, "background_efficiency")
    return float(np.nan_to_num(kept).clip(0, 1)), why_no_threshold(index, detector, cut, resolved.scope)


def kind_numbers(resolved: ResolvedView, jets: Drawn) -> np.ndarray:
    """As floats, with NaN for a jet that has no kind."""
    codes = resolved.kinds.codes[jets.rows]
    return np.where(codes < 0, np.nan, codes)


def group_members(resolved: ResolvedView, jets: Drawn) -> np.ndarray:
    """Which of these jets are signal of the view's group."""
    return jets.jets.signal & resolved.in_group[resolved.store.sample_codes[jets.rows]]


def why_no_signal(resolved: ResolvedView, jets: Drawn) -> str:
    """A reason if other signal is selected, but none of the view's group."""
    if group_members(resolved, jets).any() or not jets.jets.signal.any():
        return ""
    return f"None of {resolved.describe_signal()} is selected."


def _thinned(curve: Roc) -> Roc:
    """From the tightest cut that the background supports, with the start of the step in which that lies."""
    supported = curve.fpr >= curve.tightest_efficiency
    first = max(int(supported.argmax()) - 1, 0) if supported.any() else len(supported) - 1
    keep = np.union1d(curve.thinning(), [first, min(first + 1, len(supported) - 1)])
    keep = keep[keep >= first]
    return replace(
        curve,
        fpr=curve.fpr[keep],
        tpr=curve.tpr[keep],
        thresholds=curve.thresholds[keep],
        background_jets=curve.background_jets[keep],
    )


def breadth_curves(resolved: ResolvedView) -> pd.DataFrame:
    """Each chosen detector's breadth against the background efficiency, from the tightest supported cut."""
    columns, reasons, parts = ["detector", "threshold", "fpr", "breadth"], [resolved.kinds.reason], []
    for name in () if resolved.kinds.reason else resolved.detectors:
        found = breadth_of(resolved, name)
        curve = found.curve
        if curve.reason or np.isnan(found.tightest_efficiency):
            reasons.append(found.reason)
            continue
        points = pd.DataFrame(np.column_stack([curve.thresholds, curve.fpr, curve.tpr]), columns=columns[1:])
        if curve.fpr[0] < found.tightest_efficiency:
            start = np.interp(found.tightest_efficiency, curve.fpr[:2], curve.tpr[:2])
            points.loc[0] = np.array([curve.thresholds[1], found.tightest_efficiency, start], float)
        parts.append(points.assign(detector=name)[columns])
    if not parts:
        return with_kinds(resolved, pd.DataFrame(columns=columns), next(filter(None, reasons), NO_DETECTOR))
    return with_kinds(resolved, pd.concat(parts, ignore_index=True), "", resolved.detectors)


def with_kinds(
    resolved: ResolvedView, table: pd.DataFrame, reason: str, cutting: Iterable[str] = ()
) -> pd.DataFrame:
    """Give a table that goes by kind its usual `attrs`, and those of `kind_labels`."""
    table = resolved.described(table, resolved.measured, reason, cutting)
    table.attrs |= kind_labels(resolved)
    return table


def kind_labels(resolved: ResolvedView) -> dict[str, str]:
    """The names of the `kinds` and of the `group`, its `signal` in words, and what a reader must be told."""
    kinds = resolved.kinds
    note = kinds.reason or f"{kinds.note} {drawn(resolved.index.raw, resolved.measured, resolved.scope).note}"
    signal = resolved.describe_signal()
    return {"kinds": kinds.name, "group": resolved.group, "signal": signal, "breadth_note": note.strip()}
