"""What `jetlens roc` prints: the library's tables, as text."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from jetlens.cli.app import console
from jetlens.measures.area.blind_spots import blind_spots
from jetlens.measures.area.coverage import area_roc
from jetlens.measures.breadth.by_kind import blind_kinds
from jetlens.measures.combinations.ranking import combinations
from jetlens.measures.efficiencies import efficiency_by_sample
from jetlens.measures.leaderboard import leaderboard, random_score, remarks
from jetlens.measures.resolved import ResolvedView

# column of the leaderboard: (heading, format)
Columns = Mapping[str, tuple[str, str]]

_OVERALL = {
    "auc": ("AUC", ".3f"),
    "area_auc": ("Area AUC", ".3f"),
    "area_auc_half": ("at half size", ".3f"),
    "max_sic": ("Max SIC", ".2f"),
}
_AT_THE_CUT = {
    "threshold": ("Threshold", ".6g"),
    "fpr": ("FPR", ".3g"),
    "tpr": ("TPR", ".3f"),
    "area_fpr": ("Area FPR", ".3f"),
    "area_tpr": ("Area TPR", ".3f"),
}
_BEST_SETS = 3


def print_summary(resolved: ResolvedView) -> None:
    index, board = resolved.index, leaderboard(resolved)
    area = area_roc(index, resolved.listed[0], resolved.measured, resolved.cells)
    console.print(
        f"{index.store.name}: {board.attrs['jets'].removeprefix('all ')} on the map {index.embedding}, in "
        f"{area.grid.describe()}.\nWith more than {area.min_count} jets: "
        f"{area.n_signal_cells:,} signal cells and {area.n_background_cells:,} background cells."
    )
    if "breadth" in board:
        _print_breadths(resolved, board)
    _print_columns("Over all thresholds, with 95% intervals", board, _OVERALL)
    sculpting = {name: (f"JSD {mass}", ".3f") for name, mass in board.attrs["sculpting_in"].items()}
    explained = "; sculpting is the Jensen-Shannon divergence (JSD)" if sculpting else ""
    _print_columns(f"At {board.attrs['working_point']}{explained}", board, _AT_THE_CUT | sculpting)
    reasons = {*board["reason"], *board.get("breadth_reason", ())}
    for remark in remarks(board, resolved):
        console.print(f"A dash has no value. {remark}" if remark in reasons else remark)

    shares = efficiency_by_sample(resolved)
    rows = [[str(name), *map(_number, column)] for name, column in shares.items()]
    _print_table("Efficiency by sample", ["Sample", *shares.index], rows)
    if index.has_signal:
        _print_gaps(resolved)
        if resolved.kinds.reason:
            console.print(f"\nNo breadth is measured. {resolved.kinds.reason}")
        else:
            _print_blind_kinds(resolved)


def print_comparison(table: pd.DataFrame) -> None:
    """`table` is from `Atlas.compare`."""
    first, second = table.attrs["detectors"]
    if table.empty:
        console.print(f"\n{first} and {second} cannot be compared. {table.attrs['reason']}")
        return
    rows = []
    for name, row in table.iterrows():
        difference = _number(row["difference"], error=row["high"] - row["difference"])
        better = row["better"] or "cannot tell"
        rows.append([str(name), _number(row["first"]), _number(row["second"]), difference, better])
    title = f"{first} against {second} on the same jets at {table.attrs['working_point']}, with 95% intervals"
    _print_table(title, ["Measure", first, second, "Difference", "Better"], rows)
    _print_reason(table)


def print_efficiency_against(table: pd.DataFrame) -> None:
    """`table` is from `Atlas.efficiency_against`."""
    rows = []
    for (low, high, jets), of_bin in table.groupby(["from", "to", "jets"]):
        shares = (_number(row.efficiency, error=(row.high - row.low) / 2) for row in of_bin.itertuples())
        rows.append([f"{low:g} to {high:g}", f"{jets:,}", *shares])
    title = f"Efficiency for {table.attrs['jets']}, at {table.attrs['working_point']}, with 95% intervals"
    _print_table(title, [table.attrs["column"], "Jets", *table["detector"].unique()], rows)
    _print_reason(table)


def _number(value: float, form: str = ".3f", error: float = math.nan) -> str:
    if math.isnan(value):
        return "-"
    return format(value, form) + ("" if math.isnan(error) else f" ± {error:{form}}")


def _print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place else "left")
    for row in rows:
        table.add_row(*row)
    console.print(f"\n{title}")
    # Wide enough that no number is ever cut short.
    Console(markup=False, highlight=False, emoji=False, width=100_000).print(table)


def _print_reason(table: pd.DataFrame) -> None:
    if table.attrs["reason"]:
        console.print(table.attrs["reason"])


def _print_columns(title: str, board: pd.DataFrame, columns: Columns) -> None:
    """Some columns of the leaderboard, with a random score in the last row."""

    def cells(row: Mapping[Any, Any]) -> list[str]:
        return [
            _number(row[name], form, row.get(f"{name}_error", math.nan)) if name in row else ""
            for name, (_, form) in columns.items()
        ]

    rows = [[str(name), *cells(row)] for name, row in board.to_dict("index").items()]
    random = cells(random_score(board))
    rows += [["random score", *random]] if any(random) else []
    _print_table(title, ["Detector", *(heading for heading, _ in columns.values())], rows)


def _print_breadths(resolved: ResolvedView, board: pd.DataFrame) -> None:
    kinds, flat = resolved.kinds, resolved.flattening.describe() if resolved.flattening else "flat"
    title = (
        f"Breadth for {board.attrs['signal']}, over {board['kinds'].max()} of {len(kinds.table)} kinds "
        f"({kinds.name if kinds.catalogue else 'not standard'}), with 95% intervals"
    )
    _print_columns(title, board, {"flat_breadth": (f"F{flat[1:]}", ".3f"), "breadth": ("Raw", ".3f")})
    others = [name for name in resolved.groups if name != resolved.group]
    if others:
        console.print(f"For other signal, give --group with one of: {', '.join(others)}.")


def _print_blind_kinds(resolved: ResolvedView) -> None:
    blind = blind_kinds(resolved)
    rows = [
        [
            kind["label"],
            f"{kind['jets']:,}",
            kind["main_sample"],
            kind["detector"],
            _number(kind["efficiency"]),
        ]
        for kind in blind.to_dict("records")
    ]
    if rows:
        at = f", with masses at a pT of {resolved.kinds.pt:g} GeV" if resolved.kinds.pt else ""
        title = f"The kinds that are kept least of {blind.attrs['signal']}{at}"
        _print_table(title, ["Kind", "Jets", "Mostly", "Best", "Efficiency"], rows)
    if len(resolved.listed) > 1:
        best = combinations(resolved, "flat_breadth" if resolved.flattening else "breadth")
        title = f"What is broadest within {best.attrs['working_point']}; sets are measured on other events"
        _print_sets(title, best, {"fpr": "FPR", "breadth": "Breadth"})


def _print_gaps(resolved: ResolvedView) -> None:
    spots = blind_spots(resolved)
    rows = [
        [s.main_sample, f"{s.cells:,}", f"{s.share:.1%}", f"{s.signal_jets:,}", f"{s.x:.3g}", f"{s.y:.3g}"]
        for s in spots.itertuples()
    ]
    if spots.empty:
        console.print(f"\nNo blind spots to list. {spots.attrs['reason']}")
    else:
        missed_by = "no detector" if resolved.detectors == resolved.listed else "no chosen detector"
        title = f"Blind spots, of {spots.attrs['uncovered_cells']:,} signal cells that {missed_by} covers"
        _print_table(title, ["Mostly", "Cells", "Area", "Signal jets", "x", "y"], rows)
    if len(resolved.listed) > 1:
        best = combinations(resolved)
        title = f"What covers most within {best.attrs['working_point']} in all"
        _print_sets(title, best, {"fpr": "FPR", "tpr": "TPR", "area_tpr": "Area TPR"})


def _print_sets(title: str, sets: pd.DataFrame, headings: Mapping[str, str]) -> None:
    rows = []
    for row in sets.head(_BEST_SETS).to_dict("records"):
        figures = (_number(row[name], error=row.get(f"{name}_error", math.nan)) for name in headings)
        rows += [[" or ".join(row["detectors"]), *figures]] if row["within_budget"] else []
    if rows:
        _print_table(title, ["Keep a jet that passes", *headings.values()], rows)
        _print_reason(sets)
