"""Tables in the form that a file holds, for a report and for the dashboard's downloads.

No file of settings goes beside a download, so its rows hold them.
"""

from pathlib import Path

import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index import members
from jetlens.measures.area.blind_spots import blind_spots
from jetlens.measures.area.coverage import area_roc, curve_points
from jetlens.measures.breadth.by_kind import blind_kinds, efficiency_by_kind
from jetlens.measures.breadth.values import breadth_curves
from jetlens.measures.combinations.ranking import combinations
from jetlens.measures.curves import auc
from jetlens.measures.efficiencies import efficiency_by_sample
from jetlens.measures.leaderboard import leaderboard
from jetlens.measures.resolved import ResolvedView
from jetlens.store import exports
from jetlens.view.selection import Selection

FILES = ("leaderboard", "curves", "efficiencies", "blind_spots", "combinations")
FILES_BY_KIND = ("efficiency_by_kind", "blind_kinds", "breadth_curves", "broadest_combinations")
_OF_A_MEMBER = {
    "detectors": "detector",
    "scores": "score",
    "thresholds": "threshold",
    "tied_shares": "tied_share",
}


def file_names(resolved: ResolvedView) -> tuple[str, ...]:
    """The tables that a report of this view has. Those that need labels which it lacks are left out."""
    if resolved.why_no_curves:
        return ("leaderboard", "efficiencies", *["blind_spots"] * resolved.index.has_signal)
    return FILES if resolved.kinds.reason else FILES + FILES_BY_KIND


def file_table(resolved: ResolvedView, name: str) -> pd.DataFrame:
    """One of those, with no index and one value in each cell. Its rows name their kinds and scores."""
    table = _unlabelled(resolved, name)
    if name in ("leaderboard", *FILES_BY_KIND) and not resolved.kinds.reason:
        kinds = resolved.kinds
        table["catalogue"] = kinds.name if kinds.catalogue else f"not standard: {kinds.name}"
        table["group"] = resolved.group
    if name == "leaderboard" and "flat_breadth" in table and resolved.flattening:
        table["flat_breadth_in"] = ", ".join(resolved.flattening.against)
    flattening = resolved.flattening if name == "broadest_combinations" else resolved.index.flattening
    if flattening:
        table["flat_in"] = ", ".join(flattening.against)
    return table


def _unlabelled(resolved: ResolvedView, name: str) -> pd.DataFrame:
    if name == "leaderboard":
        return leaderboard(resolved).reset_index()
    if name == "curves":
        return curve_points(resolved, resolved.selection)
    if name == "efficiencies":
        shares = efficiency_by_sample(resolved)
        rows = [(detector, *entry) for detector, row in shares.iterrows() for entry in row.items()]
        return pd.DataFrame(rows, columns=["detector", "sample", "efficiency"])
    if name == "blind_spots":
        return blind_spots(resolved).reset_index(drop=True)
    if name == "efficiency_by_kind":
        every = {each: efficiency_by_kind(resolved, each) for each in resolved.listed}
        return pd.concat(every, names=["detector"]).reset_index() if every else pd.DataFrame()
    if name == "blind_kinds":
        return blind_kinds(resolved).rename_axis("kind").reset_index()
    if name == "breadth_curves":
        return breadth_curves(resolved)
    maximise = "area" if name == "combinations" else "flat_breadth" if resolved.flattening else "breadth"
    table = combinations(resolved, maximise).rename_axis("combination").reset_index()
    table = table.explode(list(_OF_A_MEMBER)).rename(columns=_OF_A_MEMBER)
    return table.astype({"threshold": float, "tied_share": float})


def leaderboard_download(resolved: ResolvedView) -> pd.DataFrame:
    if not resolved.listed:
        raise JetlensError("The leaderboard is empty. Choose a detector in the sidebar.")
    table = file_table(resolved, "leaderboard")
    working_points = [resolved.describe_cut_of(name) for name in table["detector"]]
    table = table.assign(jets=resolved.describe(resolved.measured), working_point=working_points)
    return _with_settings(table, resolved)


def curves(resolved: ResolvedView) -> pd.DataFrame:
    """The curves of all `jets` and of any selection, each with the `auc` that the screen gives it."""
    need_curves(resolved)
    drawn = {"all": resolved.scope} | (
        {"selection": resolved.selection} if resolved.selection.is_region else {}
    )
    parts = [_curves_of(resolved, jets).assign(jets=name) for name, jets in drawn.items()]
    return _with_settings(pd.concat(parts, ignore_index=True), resolved)


def need_curves(resolved: ResolvedView) -> None:
    reason = resolved.why_no_curves if resolved.detectors else "Choose a detector in the sidebar."
    if reason:
        raise JetlensError(f"There are no curves. {reason}")


def _curves_of(resolved: ResolvedView, jets: Selection) -> pd.DataFrame:
    index = resolved.index
    areas: dict[tuple[str, str], float] = {}
    for name in resolved.detectors:
        by_area = area_roc(index, name, jets, resolved.cells)
        areas |= {(name, "roc"): auc(index, name, jets), (name, "area_roc"): by_area.auc}
        areas["random score", "area_baseline"] = by_area.baseline.auc
    table = curve_points(resolved, jets)
    curve_of_row = zip(table["detector"], table["curve"], strict=True)
    return table.assign(auc=[areas[curve] for curve in curve_of_row], which_jets=resolved.describe(jets))


def _with_settings(table: pd.DataFrame, resolved: ResolvedView) -> pd.DataFrame:
    return table.assign(
        atlas=resolved.store.name,
        embedding=resolved.index.embedding,
        bins=resolved.cells.bins,
        min_count=resolved.cells.min_count,
        cells=resolved.grid.describe(),
        scores=resolved.index.flattening.describe() if resolved.index.flattening else "raw",
    )


def provenance(resolved: ResolvedView) -> dict[str, object]:
    """What a file of the selected jets, or of their curves, records."""
    selection, view = resolved.selection.to_dict(), resolved.view.to_dict()
    return {"jets": resolved.describe(), "selection": selection, "view": view}


def write_selection(resolved: ResolvedView, path: Path) -> None:
    """The selected jets, with any flat scores beside the stored ones."""
    store, rows = resolved.store, members.rows(resolved.index, resolved.selection)
    if not len(rows):
        raise JetlensError("No jets are selected, so the file would be empty.")
    flat = resolved.index.flat_columns(store.columns)
    exports.export(store, path, rows, provenance(resolved), None, overwrite=False, extra=flat)
