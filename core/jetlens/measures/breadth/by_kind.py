"""The signal efficiency in each kind of jet: of one detector, of one less another, and the blind kinds."""

import numpy as np
import pandas as pd

from jetlens.evaluation.pulls import standard_errors
from jetlens.measures.breadth.values import breadth_of, group_members, signal_kinds, with_kinds
from jetlens.measures.drawn import drawn, drawn_scores
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR
from jetlens.view.settings import CONFIDENCE

# The efficiency of a kind with fewer signal jets than this is marked as poorly known.
THIN_JETS = 20


def efficiency_by_kind(resolved: ResolvedView, detector: str | None = None) -> pd.DataFrame:
    """A row for every kind, with the share of its signal that a detector keeps: by default the map's."""
    detector, kinds = detector or resolved.detector, resolved.kinds
    columns = ["label", "row", "column", "jets", "weight", "efficiency", "low", "high", "thin"]
    if kinds.reason or detector is None:
        return with_kinds(resolved, pd.DataFrame(columns=columns), kinds.reason or NO_DETECTOR)
    detector = resolved.spelt(detector)
    found = breadth_of(resolved, detector)
    table = kinds.table.join(found.table).fillna({"jets": 0, "weight": 0}).astype({"jets": int})
    table["thin"] = table["jets"].between(1, THIN_JETS - 1)
    table = with_kinds(resolved, table[columns], found.reason, [detector])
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
    pair = resolved.pair_of(first, second)
    one, other = (efficiency_by_kind(resolved, name) for name in pair)
    table = one.drop(columns=["efficiency", "low", "high"])
    table = table.assign(first=one["efficiency"], second=other["efficiency"])
    table["difference"] = table["first"] - table["second"]
    reason = one.attrs["reason"] or other.attrs["reason"]
    errors = pd.Series(dtype=float) if reason else _difference_errors(resolved, pair)
    reach = standard_errors(CONFIDENCE) * errors.reindex(table.index)
    table["low"], table["high"] = ((table["difference"] + sign * reach).clip(-1, 1) for sign in (-1, 1))
    table = with_kinds(resolved, table, reason, pair)
    table.attrs["detectors"] = pair
    return table


def _difference_errors(resolved: ResolvedView, pair: tuple[str, ...]) -> pd.Series:
    jets = drawn(resolved.index, resolved.measured, resolved.scope)
    kinds = signal_kinds(resolved)
    first, second = (
        breadth_of(resolved, name).working_point.passing(drawn_scores(resolved.index, name, jets))
        for name in pair
    )
    return pd.Series(kinds.errors_by_kind(first - second), kinds.labels.astype(int))


def blind_kinds(resolved: ResolvedView, limit: int = 5) -> pd.DataFrame:
    """The kinds that even the best of the chosen detectors for each keeps least of.

    They are ranked by the top of the interval, so that a kind with two jets is not called a blind spot.
    """
    columns = ["label", "jets", "detector", "efficiency", "low", "high", "main_sample"]
    every = {name: efficiency_by_kind(resolved, name) for name in resolved.detectors}
    reasons = [table.attrs["reason"] for table in every.values()]
    if all(reasons):
        return with_kinds(resolved, pd.DataFrame(columns=columns), next(iter(reasons), NO_DETECTOR))
    rows = pd.concat([table.assign(detector=name) for name, table in every.items()]).dropna()
    best = rows.sort_values("efficiency", ascending=False, kind="stable").groupby(level=0).head(1)
    worst = best[best["high"] < 0.5].sort_values(["high", "efficiency"]).head(limit)

    jets = drawn(resolved.index, resolved.measured, resolved.scope)
    members = group_members(resolved, jets)
    signal, weights = jets.rows[members], jets.jets.weights[members]
    codes, samples = resolved.kinds.codes[signal], resolved.store.sample_codes[signal]
    heaviest = (np.bincount(samples[codes == kind], weights[codes == kind]).argmax() for kind in worst.index)
    table = worst.assign(main_sample=[resolved.store.samples[code] for code in heaviest])[columns]
    none = "There is none: in every kind, a chosen detector may keep half of the signal."
    return with_kinds(resolved, table, "" if len(table) else none, resolved.detectors)
