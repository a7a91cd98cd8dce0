"""The tables of a view that go by kind of jet, and those that say whether one detector beats another.

Their `attrs` are those of the other tables, with `kinds` for the name of the kinds and `breadth_note` for
what a reader must be told about them. Intervals hold 95%.
"""

import os
from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import Breadth
from jetlens.evaluation.pulls import standard_errors
from jetlens.index import members as select
from jetlens.index.map_index import MapIndex, map_points
from jetlens.measures.breadth import values as breadths
from jetlens.measures.combinations import by_breadth as broadest_combinations
from jetlens.measures.curves import roc
from jetlens.measures.resampling import CONFIDENCE
from jetlens.measures.resolved import NO_DETECTOR, ResolvedView
from jetlens.view.settings import Cut

# The efficiency of a kind with fewer signal jets than this is marked as poorly known.
THIN_JETS = 20
COLUMNS = ["flat_breadth", "flat_breadth_error", "breadth", "breadth_error", "kinds"]
_THREADS = 4
NO_MASS = "The atlas has no jet mass to make the scores flat in."


def breadth_of(resolved: ResolvedView, detector: str, flat: bool | None = None) -> Breadth:
    """One detector's breadth: raw, flat, or by default as the view has its scores.

    Raw and flat scores are not on one scale, so the other of the two cuts at the same background efficiency.
    """
    index, cut = resolved.index, resolved.cut(detector)
    if flat is not None and flat != bool(resolved.view.flat):
        rate = breadths.background_efficiency(index, detector, cut, resolved.scope)
        index, cut = index.made_flat(resolved.flattening if flat else None), Cut(value=rate)
    return breadths.breadth(index, detector, cut, resolved.measured, resolved.view.kind_source)


def breadth_columns(resolved: ResolvedView) -> pd.DataFrame:
    """The leaderboard's COLUMNS, and `breadth_reason`. The atlas must have kinds."""
    # Making a score flat is the slow part, and NumPy lets threads share it.
    with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as threads:
        rows = list(threads.map(partial(_breadth_row, resolved), resolved.listed))
    return pd.DataFrame(rows, pd.Index(resolved.listed, name="detector"), [*COLUMNS, "breadth_reason"])


def _breadth_row(resolved: ResolvedView, detector: str) -> tuple[float, float, float, float, int, str]:
    raw = breadth_of(resolved, detector, flat=False)
    figures = raw.value, np.ptp(raw.interval) / 2, raw.n_kinds
    if not resolved.flattening:
        return np.nan, np.nan, *figures, raw.reason or NO_MASS
    flat = breadth_of(resolved, detector, flat=True)
    return flat.value, np.ptp(flat.interval) / 2, *figures, raw.reason or flat.reason


def efficiency_by_kind(resolved: ResolvedView, detector: str | None = None) -> pd.DataFrame:
    """A row for every kind, with the share of its signal that a detector keeps: by default the map's."""
    detector, kinds = detector or resolved.detector, resolved.kinds
    columns = ["label", "row", "column", "jets", "weight", "efficiency", "low", "high", "thin"]
    if kinds.reason or detector is None:
        return described(pd.DataFrame(columns=columns), resolved, kinds.reason or NO_DETECTOR)
    detector = resolved.spelt(detector)
    found = breadth_of(resolved, detector)
    table = kinds.table.join(found.table).fillna({"jets": 0, "weight": 0}).astype({"jets": int})
    table["thin"] = table["jets"].between(1, THIN_JETS - 1)
    table = described(table[columns], resolved, found.reason, [detector])
    table.attrs |= {
        "detector": detector,
        "breadth": found.value,
        "interval": found.interval,
        "filled": found.n_kinds,
        "background_efficiency": found.background_efficiency,
    }
    return table


def difference_by_kind(
    resolved: ResolvedView, first: str | None = None, second: str | None = None
) -> pd.DataFrame:
    """A row for every kind, with how much more of its signal the first detector keeps than the second."""
    pair = _pair(resolved, first, second)
    one, other = (efficiency_by_kind(resolved, name) for name in pair)
    table = one.drop(columns=["efficiency", "low", "high"])
    table = table.assign(first=one["efficiency"], second=other["efficiency"])
    table["difference"] = table["first"] - table["second"]
    reason, error = one.attrs["reason"] or other.attrs["reason"], pd.Series(np.nan, table.index)
    if not reason:
        cuts, source = resolved.cuts(pair), resolved.view.kind_source
        error = breadths.difference_errors(resolved.index, cuts, resolved.measured, source)
    reach = standard_errors(CONFIDENCE) * error.reindex(table.index)
    table["low"], table["high"] = ((table["difference"] + sign * reach).clip(-1, 1) for sign in (-1, 1))
    table = described(table, resolved, reason, pair)
    table.attrs["detectors"] = pair
    return table


def blind_kinds(resolved: ResolvedView, limit: int = 5) -> pd.DataFrame:
    """The kinds that even the best of the chosen detectors for each keeps least of.

    They are ranked by the top of the interval, so that a kind with two jets is not called a blind spot.
    """
    columns = ["label", "jets", "detector", "efficiency", "low", "high", "main_sample"]
    every = {name: efficiency_by_kind(resolved, name) for name in resolved.detectors}
    reasons = [table.attrs["reason"] for table in every.values()]
    if all(reasons):
        return described(pd.DataFrame(columns=columns), resolved, next(iter(reasons), NO_DETECTOR))
    rows = pd.concat([table.assign(detector=name) for name, table in every.items()]).dropna()
    best = rows.sort_values("efficiency", ascending=False, kind="stable").groupby(level=0).head(1)
    worst = best[best["high"] < 0.5].sort_values(["high", "efficiency"]).head(limit)
    jets = breadths.drawn(resolved.index, resolved.measured, resolved.scope)
    signal = jets.rows[jets.jets.signal]
    codes, samples = resolved.kinds.codes[signal], resolved.store.sample_codes[signal]
    weights = jets.jets.weights[jets.jets.signal]
    heaviest = (np.bincount(samples[codes == kind], weights[codes == kind]).argmax() for kind in worst.index)
    main = [resolved.store.samples[code] for code in heaviest]
    reason = (
        "" if len(worst) else "There is none: in every kind, a chosen detector may keep half of the signal."
    )
    return described(worst.assign(main_sample=main)[columns], resolved, reason, resolved.detectors)


def typical_row(resolved: ResolvedView) -> int | None:
    """The selected jet that lies nearest to the middle of the others on the map. Signal comes first."""
    found = select.rows(resolved.index, resolved.selection)
    signal = found[resolved.store.labels[found] == 1]
    if not len(found := signal if len(signal) else found):
        return None
    points = np.column_stack([axis[found] for axis in map_points(resolved.store, resolved.index.embedding)])
    offsets = points - pd.DataFrame(points).median().to_numpy()
    return int(found[np.nan_to_num(np.hypot(*offsets.T), nan=np.inf).argmin()])


def breadth_curves(resolved: ResolvedView) -> pd.DataFrame:
    """Each chosen detector's breadth against the background efficiency."""
    columns, reasons, parts = ["detector", "threshold", "fpr", "breadth"], [resolved.kinds.reason], []
    for name in () if resolved.kinds.reason else resolved.detectors:
        found = breadth_of(resolved, name)
        reasons.append(found.reason)
        if not found.reason:
            values = (name, found.curve.thresholds, found.curve.fpr, found.curve.tpr)
            parts.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
    if not parts:
        return described(pd.DataFrame(columns=columns), resolved, next(filter(None, reasons), NO_DETECTOR))
    return described(pd.concat(parts, ignore_index=True), resolved, "", resolved.detectors)


def broadest(resolved: ResolvedView, flat: bool) -> pd.DataFrame:
    """Sets of detectors, ranked by their breadth within one share of the background.

    A single detector has its numbers from the leaderboard. If it keeps more than that share, it comes last.
    """
    flat, columns = flat or bool(resolved.view.flat), [*broadest_combinations.COLUMNS, "within_budget"]
    reason = resolved.kinds.reason or ("" if resolved.listed else NO_DETECTOR)
    if reason := reason or (NO_MASS if flat and not resolved.flattening else ""):
        return described(pd.DataFrame(columns=columns), resolved, reason)
    index = resolved.index.made_flat(resolved.flattening if flat else None)
    table = broadest_combinations.combinations(
        index, resolved.listed, resolved.budget, resolved.measured, resolved.view.kind_source
    )
    reason = table.attrs["reason"]
    rows = table.assign(within_budget=True).to_dict("records")
    for row in rows:
        if len(row["detectors"]) == 1:
            row.update(_alone(resolved, index, *row["detectors"]))
    table = pd.DataFrame(rows, columns=columns)
    table = table.sort_values("within_budget", ascending=False, kind="stable", ignore_index=True)
    table = described(table, resolved, reason)
    scores = f", {index.flattening.describe()}" if index.flattening else ""
    table.attrs["working_point"] = Cut(value=resolved.budget).describe() + scores
    return table


def _alone(resolved: ResolvedView, index: MapIndex, detector: str) -> dict[Hashable, Any]:
    found = breadth_of(resolved, detector, flat=bool(index.flattening))
    kept, budget = found.background_efficiency, Cut(value=resolved.budget)
    drawn = breadths.drawn(index, resolved.measured, resolved.scope)
    passes = breadths.drawn_scores(index, detector, drawn)[0] >= found.threshold
    return {
        "thresholds": (found.threshold,),
        "fpr": kept,
        "tpr": drawn.jets.shares(drawn.jets.signal) @ passes,
        "breadth": found.value,
        "breadth_error": np.ptp(found.interval) / 2,
        "kinds": found.n_kinds,
        "within_budget": kept <= budget.value or not budget.is_missed_by(kept),
    }


def paired_differences(
    resolved: ResolvedView, first: str | None = None, second: str | None = None
) -> pd.DataFrame:
    """Two detectors' AUC, SIC and breadth on the same jets, with the interval of each difference.

    Both cut at the background efficiency of the first. `better` names one if the interval excludes zero.
    Tied scores can make one keep more background than the other. The rows that this makes unfair then name
    neither, and are listed in `attrs["unfair"]`.
    """
    pair, index, jets = _pair(resolved, first, second), resolved.index, resolved.measured
    columns = ["first", "second", "difference", "error", "low", "high", "p_value", "better"]
    if reason := roc(index, pair[0], resolved.scope).reason or _why_no_signal(resolved):
        table = described(pd.DataFrame(columns=columns), resolved, reason)
    else:
        rate = breadths.background_efficiency(index, pair[0], resolved.cut(pair[0]), resolved.scope)
        source = None if resolved.kinds.reason else resolved.view.kind_source
        table = breadths.compare(index, pair, rate, jets, source)
        unfair = ["signal_efficiency", "breadth"] if _is_uneven(table) else []
        if source and resolved.flattening:
            for name, flattening in (("breadth", None), ("flat_breadth", resolved.flattening)):
                other = breadths.compare(index.made_flat(flattening), pair, rate, jets, source)
                table.loc[name] = other.loc["breadth"]
                unfair = [row for row in unfair if row != name] + [name] * _is_uneven(other)
            if any(breadth_of(resolved, name, flat=True).reason for name in pair):
                table.loc["flat_breadth"] = np.nan
        table["better"] = np.select([table["low"] > 0, table["high"] < 0], pair, "")
        table.loc[table.index.isin(unfair), "better"] = ""
        table = described(table, resolved, "", pair)
        table.attrs["unfair"] = tuple(row for row in unfair if row in table.index)
        if jets.is_region:
            table.attrs["jets"] = f"the signal among {table.attrs['jets']}, against all the background"
    table.attrs["detectors"] = pair
    return table


def roc_bands(resolved: ResolvedView) -> pd.DataFrame:
    """Points of each chosen detector's ROC curve for the selected jets, each with its interval."""
    index, jets = resolved.index, resolved.selection
    reason = roc(index, resolved.detectors[0], jets).reason if resolved.detectors else NO_DETECTOR
    table = pd.DataFrame(columns=["detector", "fpr", "tpr", "low", "high"])
    if not reason:
        bands = [breadths.roc_band(index, name, jets).assign(detector=name) for name in resolved.detectors]
        table = pd.concat(bands, ignore_index=True)[table.columns]
    table.attrs = {"jets": resolved.describe(jets), "working_point": "", "reason": reason, "note": ""}
    return table


def breadth_note(resolved: ResolvedView) -> str:
    """What a reader of any breadth of this view must be told."""
    jets = breadths.drawn(resolved.index, resolved.measured, resolved.scope)
    return f"{resolved.kinds.note} {jets.note}".strip()


def described(
    table: pd.DataFrame, resolved: ResolvedView, reason: str, cutting: Iterable[str] = ()
) -> pd.DataFrame:
    table.attrs = {
        "jets": resolved.describe(resolved.measured),
        "working_point": resolved.describe_cut(cutting),
        "reason": reason,
        "note": "",
        "kinds": resolved.kinds.name,
        "breadth_note": breadth_note(resolved),
    }
    return table


def _is_uneven(compared: pd.DataFrame) -> bool:
    """Whether two detectors' cuts keep different shares of the background, which follow from their SIC."""
    sides = ["first", "second"]
    kept = (compared.loc["signal_efficiency", sides] / compared.loc["sic", sides]) ** 2
    return bool(kept.max() > 1.1 * kept.min())


def _why_no_signal(resolved: ResolvedView) -> str:
    jets = breadths.drawn(resolved.index, resolved.measured, resolved.scope).jets
    return "" if jets.weights[jets.signal].sum() > 0 else "No signal with weight is selected."


def _pair(resolved: ResolvedView, first: str | None, second: str | None) -> tuple[str, ...]:
    named = [resolved.spelt(name) for name in (first, second) if name is not None]
    pair = tuple(dict.fromkeys([*named, *resolved.pair]))[:2]
    if len(pair) < 2 or len(set(named)) < len(named):
        raise JetlensError("A comparison needs two different detectors.")
    return pair
