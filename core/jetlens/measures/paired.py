"""Is this detector better than that one? Their differences on the same jets, and the answer in words."""

import numpy as np
import pandas as pd

from jetlens.evaluation.paired import compare
from jetlens.index.map_index import MapIndex
from jetlens.measures.breadth.values import (
    background_rate,
    breadth_of,
    group_members,
    kind_numbers,
    scored,
    with_kinds,
)
from jetlens.measures.curves import roc
from jetlens.measures.drawn import drawn, drawn_scores
from jetlens.measures.resolved import ResolvedView
from jetlens.view.selection import Selection
from jetlens.view.settings import CONFIDENCE, Cut

COLUMNS = ["first", "second", "difference", "error", "low", "high", "p_value"]
# The rows that the answer goes by, with the one to rank by first.
MEASURES = {"flat_breadth": "flat breadth", "breadth": "raw breadth", "auc": "AUC", "sic": "SIC"}
_OF_ALL_CUTS = ["auc", "max_sic"]


def paired_differences(
    resolved: ResolvedView, first: str | None = None, second: str | None = None
) -> pd.DataFrame:
    """Two detectors' AUC, SIC and breadth on the same jets, with the interval of each difference.

    Both cut at the background efficiency of the first. `better` names one if the interval excludes zero.
    """
    pair, index, jets = resolved.pair_of(first, second), resolved.index, resolved.measured
    rate, unset = background_rate(resolved, pair[0])
    signal = drawn(index.raw, jets, resolved.scope).jets
    reason = resolved.why_not_flat(pair) or roc(index, pair[0], resolved.scope).reason
    if not (reason or signal.weights[signal.signal].sum() > 0):
        reason = "No signal with weight is selected."
    if reason:
        table = with_kinds(resolved, pd.DataFrame(columns=[*COLUMNS, "better"]), reason)
        table.attrs["detectors"] = pair
        return table

    table = _compared(resolved, index, pair, rate, resolved.scope)
    reasons = [unset, table.attrs["reason"]]
    if jets.is_region:
        # As on the leaderboard, these are of the region's own background.
        undefined = roc(index, pair[0], jets).reason
        within = np.nan if undefined else _compared(resolved, index, pair, rate, jets).loc[_OF_ALL_CUTS]
        table.loc[_OF_ALL_CUTS] = within
        reasons.append(undefined)
    versions = {"breadth": False, "flat_breadth": True} if resolved.flattening else {"breadth": False}
    for row, flat in () if resolved.kinds.reason else versions.items():
        whys = [breadth_of(resolved, name, flat).reason for name in pair]
        reasons += whys
        table.loc[row] = np.nan
        if not any(whys):
            broad = _compared(resolved, scored(resolved, flat), pair, rate, resolved.scope, by_kind=True)
            table.loc[row] = broad.loc["breadth"]
    table["better"] = np.select([table["low"] > 0, table["high"] < 0], pair, "")
    table = with_kinds(resolved, table, next(filter(None, reasons), ""), pair)
    table.attrs["detectors"] = pair
    if resolved.view.threshold_as != "background_efficiency" and not unset:
        own = resolved.describe_cut_of(pair[0])
        table.attrs["working_point"] = f"{Cut(value=rate).describe()}, which is that of {pair[0]} at {own}"
    return table


def _compared(
    resolved: ResolvedView,
    index: MapIndex,
    pair: tuple[str, ...],
    rate: float,
    background: Selection,
    by_kind: bool = False,
) -> pd.DataFrame:
    """`jetlens.compare` for the measured signal against this background. By kind it is for one group."""

    def compute() -> pd.DataFrame:
        found = drawn(index, resolved.measured, background)
        jets = found.jets
        kept = ~jets.signal | group_members(resolved, found) if by_kind else slice(None)
        first, second = (drawn_scores(index, name, found)[kept] for name in pair)
        return compare(
            first,
            second,
            jets.signal[kept],
            jets.weights[kept],
            kinds=kind_numbers(resolved, found)[kept] if by_kind else None,
            events=jets.events[kept],
            flat_in=None if jets.flat_in is None else jets.flat_in[kept],
            background_efficiency=rate,
            confidence=CONFIDENCE,
        )

    kinds = by_kind and (resolved.view.kind_source, resolved.groups[resolved.group])
    return index.answer(("paired", pair, rate, resolved.measured, background, kinds), compute).copy()


def verdict(differences: pd.DataFrame) -> str:
    """Say which of two detectors is ahead in each measure, given `paired_differences` for them.

    >>> table = pd.DataFrame({"difference": [0.2, -0.1, 0.01], "better": ["a", "b", ""]})
    >>> table.index, table.attrs = ["flat_breadth", "auc", "sic"], {"detectors": ("a", "b"), "reason": ""}
    >>> verdict(table)
    'It depends. a is ahead in flat breadth. b is ahead in AUC. These jets cannot tell them apart in SIC.'
    """
    first, second = differences.attrs["detectors"]
    better = differences.reindex(list(MEASURES)).dropna(subset="difference")["better"]
    won, lost, level = (_listed(better.index[better == name]) for name in (first, second, ""))
    sentences = [
        "It depends." if won and lost else "Yes." if won else "No." if lost else "",
        won and f"{first} is ahead in {won}.",
        lost and f"{second} is ahead in {lost}.",
        level and f"These jets cannot tell them apart in {level}.",
        differences.attrs["reason"],
    ]
    return " ".join(filter(None, sentences))


def _listed(measures: pd.Index) -> str:
    names = [MEASURES[name] for name in measures]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
