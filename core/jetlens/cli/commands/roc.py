"""`jetlens roc`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, Overwrite, listed
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing

if TYPE_CHECKING:  # the library is imported when a command runs, so that --help is quick
    from jetlens.query import ResolvedView

Names = list[str] | None


@app.command()
def roc(
    atlas: AtlasName,
    detector: Annotated[Names, typer.Option(help="Only this detector; repeatable.")] = None,
    embedding: Annotated[str | None, typer.Option(help="The map to measure on. Default: the first.")] = None,
    background_efficiency: Annotated[
        float | None, typer.Option(help="The working point, from 0 to 1. Default: 0.1.")
    ] = None,
    signal_efficiency: Annotated[float | None, typer.Option(help="Or as a signal efficiency.")] = None,
    efficiency: Annotated[float | None, typer.Option(help="Or as the share of all jets kept.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Or as a score.")] = None,
    bins: Annotated[int | None, typer.Option(help="Cells across the map. Default: 64.")] = None,
    min_count: Annotated[
        int | None, typer.Option(help="A cell is covered when more jets than this pass. Default: 3.")
    ] = None,
    extent: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X0 X1 Y0 Y1", help="What the cells span. Default: all jets but far outliers."),
    ] = None,
    without: Annotated[Names, typer.Option(help="Leave this sample out; repeatable.")] = None,
    where: Annotated[Names, typer.Option(help="A cut on the jets, such as 'pt>500'; repeatable.")] = None,
    jet: Annotated[
        str | None,
        typer.Option(help="In an atlas of two-jet events: heavier (default), lighter or both."),
    ] = None,
    polygon: Annotated[
        Path | None, typer.Option(help="A table of two columns, x and y: only the jets inside.")
    ] = None,
    sculpting: Annotated[
        str | None, typer.Option(help="The column that cuts may sculpt. Default: mjj, or else a jet mass.")
    ] = None,
    view: Annotated[
        str | None, typer.Option(help="Start from a view that the dashboard saved: a file or a link.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the tables as CSV, and the figures.")
    ] = None,
    figure_format: Annotated[
        Names, typer.Option("--format", help="pdf, svg or png; repeatable. Default: pdf.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare detectors: ROC and area-adjusted ROC, efficiencies, blind spots and the best combination."""
    from jetlens.atlas import Atlas
    from jetlens.query import View, resolve_view
    from jetlens.query.polygon import read_polygon

    opened = Atlas.open(atlas)
    if not opened.detectors:
        raise JetlensError(f"{atlas} has no scores. Add some with `jetlens score` or `jetlens add-scores`.")
    resolved = resolve_view(
        opened,
        view and View.open(view),
        background_efficiency=background_efficiency,
        signal_efficiency=signal_efficiency,
        efficiency=efficiency,
        threshold=threshold,
        detectors=_named(detector, opened.detectors, atlas, "detector") or None,
        embedding=embedding,
        bins=bins,
        min_count=min_count,
        extent=extent,
        without=_named(without, opened.samples, atlas, "sample"),
        where=where,
        jet=jet,
        polygon=polygon and read_polygon(polygon),
        sculpting=sculpting,
    )
    if not resolved.listed:
        raise JetlensError("This view has no detector chosen. Name one with --detector.")
    _print(resolved)
    if output is not None:
        formats = [name.lower() for name in listed(figure_format)] or ["pdf"]
        written = _write(resolved, output, formats, overwrite)
        console.print(f"\nWrote to {output}: {', '.join(path.name for path in written)}.")


def _write(resolved: ResolvedView, folder: Path, formats: list[str], overwrite: bool) -> list[Path]:
    """Write every table as CSV and every figure in each format. Nothing is written if a name is taken."""
    from jetlens.io.export import export_table
    from jetlens.plot import export, style
    from jetlens.plot.methods import comparison_figures
    from jetlens.query import tables
    from jetlens.query.validation import one_of

    for file_format in formats:
        one_of(file_format, style.FORMATS, "figure format")
    figures, files = comparison_figures(resolved), {name: folder / f"{name}.csv" for name in tables.FILES}
    images = [folder / f"{name}.{file_format}" for name in figures for file_format in formats]
    for path in (*files.values(), *(folder / f"{name}.csv.json" for name in files), *images):
        refuse_existing(path, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        export_table(path, [tables.for_files(resolved, name)], resolved.provenance, overwrite)
    for path in images:
        with replacing(path) as temporary:
            temporary.write_bytes(export.content(figures[path.stem], path.suffix[1:]))
    return [*files.values(), *images]


def _named(entries: Names, known: tuple[str, ...], atlas: str, what: str) -> tuple[str, ...]:
    """An entry lists several names, unless it is itself a name with a comma in it."""
    from jetlens.store.columns import find

    names = (name for entry in entries or [] for name in ([entry] if entry in known else listed([entry])))
    return tuple(find(name, known, atlas, what) for name in names)


def _number(value: float, form: str = ".3f", error: float = math.nan) -> str:
    if math.isnan(value):
        return "-"
    return format(value, form) + ("" if math.isnan(error) else f" ± {error:{form}}")


def _table(title: str, header: list[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place else "left")
    for row in rows:
        table.add_row(*row)
    console.print(f"\n{title}")
    # Wide enough that no number is ever cut short.
    Console(markup=False, highlight=False, emoji=False, width=100_000).print(table)


def _print(resolved: ResolvedView) -> None:
    from jetlens.query import area_roc, tables

    index, board = resolved.index, tables.leaderboard(resolved)
    area = area_roc(index, resolved.listed[0], resolved.measured, resolved.cells)
    console.print(
        f"{index.store.name}: {board.attrs['jets'].removeprefix('all ')} on the map {index.embedding}, in "
        f"{area.grid.describe()}.\nWith more than {area.min_count} jets: "
        f"{area.n_signal_cells:,} signal cells and {area.n_background_cells:,} background cells."
    )
    overall = [
        [name, _number(r.auc, error=r.auc_error), _number(r.area_auc, error=r.area_auc_error),
         _number(r.area_auc_half), _number(r.max_sic, ".2f", r.max_sic_error)]
        for name, r in board.iterrows()
    ]  # fmt: skip
    overall.append(
        ["random score", "-" if board["auc"].isna().all() else "0.500", _number(area.baseline.auc)]
    )
    header = ["Detector", "AUC", "Area AUC", "at half size", "Max SIC"]
    _table("Over all thresholds, with 95% intervals", header, overall)
    header = ["Detector", "Threshold", "FPR", "TPR", "Area FPR", "Area TPR", "Sculpting"]
    at_cut = [
        [name, _number(r.threshold, ".4g"), *map(_number, (r.fpr, r.tpr, r.area_fpr)),
         _number(r.area_tpr, error=r.area_tpr_error), _number(r.get("sculpting", math.nan))]
        for name, r in board.iterrows()
    ]  # fmt: skip
    sculpted = (
        f"; sculpting is the Jensen-Shannon divergence in {resolved.sculpted}" if resolved.sculpted else ""
    )
    _table(f"At {board.attrs['working_point']}{sculpted}", header, at_cut)
    for remark in tables.remarks(board, resolved):
        console.print(f"A dash has no value. {remark}" if remark in set(board["reason"]) else remark)

    rows = [[str(name), *map(_number, column)] for name, column in tables.efficiencies(resolved).items()]
    _table("Efficiency by sample", ["Sample", *resolved.listed], rows)
    if index.has_signal:
        _print_gaps(resolved)


def _print_gaps(resolved: ResolvedView) -> None:
    from jetlens.query import tables

    spots = tables.blind_spots(resolved)
    rows = [
        [s.main_sample, f"{s.cells:,}", f"{s.share:.1%}", f"{s.signal_jets:,}", f"{s.x:.3g}", f"{s.y:.3g}"]
        for s in spots.itertuples()
    ]
    if spots.empty:
        console.print(f"\nNo blind spots to list. {spots.attrs['reason']}")
    else:
        missed_by = "no detector" if resolved.detectors == resolved.listed else "no chosen detector"
        title = f"Blind spots, of {spots.attrs['uncovered_cells']:,} signal cells that {missed_by} covers"
        _table(title, ["Mostly", "Cells", "Area", "Signal jets", "x", "y"], rows)
    if len(resolved.listed) > 1 and not (best := tables.combinations(resolved)).empty:
        rows = [
            [" or ".join(row.detectors), *map(_number, (row.fpr, row.tpr, row.area_tpr))]
            for row in best[best["within_budget"]].head(3).itertuples()
        ]
        title = f"What covers most within {100 * resolved.budget:.3g}% background efficiency in all"
        _table(title, ["Keep a jet that passes", "FPR", "TPR", "Area TPR"], rows)
