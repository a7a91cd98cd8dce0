"""The tables that the dashboard hands out. No file goes beside a download, so its rows hold its settings."""

from pathlib import Path

import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index import members as select
from jetlens.measures import tables
from jetlens.measures.area.coverage import area_roc, curves_table
from jetlens.measures.leaderboard import auc
from jetlens.measures.resolved import ResolvedView
from jetlens.store import exports
from jetlens.view.selection import Selection


def leaderboard(resolved: ResolvedView) -> pd.DataFrame:
    if not resolved.listed:
        raise JetlensError("The leaderboard is empty. Choose a detector in the sidebar.")
    table = tables.for_files(resolved, "leaderboard")
    jets, working_points = (
        resolved.describe(resolved.measured),
        map(resolved.describe_cut_of, table["detector"]),
    )
    return _with_settings(table.assign(jets=jets, working_point=list(working_points)), resolved)


def curves(resolved: ResolvedView) -> pd.DataFrame:
    """The curves of all `jets` and of any selection, each with the `auc` that the screen gives it."""
    need_curves(resolved)
    drawn = {"all": resolved.scope} | (
        {"selection": resolved.selection} if resolved.selection.is_region else {}
    )
    parts = [_curves_of(resolved, jets).assign(jets=name) for name, jets in drawn.items()]
    return _with_settings(pd.concat(parts, ignore_index=True), resolved)


def need_curves(resolved: ResolvedView) -> None:
    if reason := resolved.why_no_curves if resolved.detectors else "Choose a detector in the sidebar.":
        raise JetlensError(f"There are no curves. {reason}")


def _curves_of(resolved: ResolvedView, jets: Selection) -> pd.DataFrame:
    index = resolved.index
    areas: dict[tuple[str, str], float] = {}
    for name in resolved.detectors:
        by_area = area_roc(index, name, jets, resolved.cells)
        areas |= {(name, "roc"): auc(index, name, jets), (name, "area_roc"): by_area.auc}
        areas["random score", "area_baseline"] = by_area.baseline.auc
    table = curves_table(index, resolved.detectors, jets, resolved.cells)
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
    store, rows = resolved.store, select.rows(resolved.index, resolved.selection)
    if not len(rows):
        raise JetlensError("No jets are selected, so the file would be empty.")
    flat = resolved.index.flat_columns(store.columns)
    exports.export(store, path, rows, provenance(resolved), None, overwrite=False, extra=flat)
