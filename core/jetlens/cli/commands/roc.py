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
    import pandas as pd

    from jetlens.queries import ResolvedView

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
    flat: Annotated[
        Names, typer.Option(help="Make every score flat in these columns first, such as mass or mass,pt.")
    ] = None,
    kinds: Annotated[
        Names, typer.Option(help="Kinds of your own: a column of labels, or two observables to bin.")
    ] = None,
    kind_bins: Annotated[int | None, typer.Option(help="Bins in each of those two. Default: 8.")] = None,
    compare: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Say whether detector A is better than B.")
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
    """Compare detectors: breadth, ROC and area-adjusted ROC, blind spots and the best combination."""
    from jetlens.atlas import Atlas
    from jetlens.queries import View, resolve_view
    from jetlens.view.polygon import read_polygon

    opened = Atlas.open(atlas)
    if not opened.detectors:
        raise JetlensError(f"{atlas} has no scores. Add some with `jetlens score` or `jetlens add-scores`.")
    resolved = resolve_view(
        opened.store,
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
        flat=listed(flat, opened.columns) or None,
        kinds=listed(kinds, opened.columns) or None,
        kind_bins=kind_bins,
    )
    if not resolved.listed:
        raise JetlensError("This view has no detector chosen. Name one with --detector.")
    pair = compare and [resolved.spelt(name) for name in compare]
    _print(resolved)
    if pair:
        _print_comparison(resolved, *pair)
    if output is not None:
        formats = [name.lower() for name in listed(figure_format)] or ["pdf"]
        written = _write(resolved, output, formats, overwrite)
        console.print(f"\nWrote to {output}: {', '.join(path.name for path in written)}.")
        if reason := resolved.why_no_curves:
            console.print(
                f"The curves, and the rest that compares signal with background, are left out. {reason}"
            )


def _write(resolved: ResolvedView, folder: Path, formats: list[str], overwrite: bool) -> list[Path]:
    """Write every table as CSV and every figure in each format. Nothing is written if a name is taken."""
    from jetlens.io.export import export_table
    from jetlens.measures import tables
    from jetlens.plot import export, style
    from jetlens.plot.methods import comparison_figures
    from jetlens.view.validation import one_of

    for file_format in formats:
        one_of(file_format, style.FORMATS, "figure format")
    figures, files = (
        comparison_figures(resolved),
        {name: folder / f"{name}.csv" for name in tables.files(resolved)},
    )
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
    from jetlens.measures import tables
    from jetlens.queries import area_roc

    index, board = resolved.index, tables.leaderboard(resolved)
    area = area_roc(index, resolved.listed[0], resolved.measured, resolved.cells)
    console.print(
        f"{index.store.name}: {board.attrs['jets'].removeprefix('all ')} on the map {index.embedding}, in "
        f"{area.grid.describe()}.\nWith more than {area.min_count} jets: "
        f"{area.n_signal_cells:,} signal cells and {area.n_background_cells:,} background cells."
    )
    if "breadth" in board:
        _print_breadths(resolved, board)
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
    if resolved.view.threshold_as == "background_efficiency":
        rate, nearest = (
            resolved.view.efficiency,
            (board["background_efficiency"] - resolved.view.efficiency).abs(),
        )
        if nearest.min() <= 0.05 * rate:
            random = _number(board["area_tpr_random"][nearest.idxmin()])
            at_cut.append(["random score", "", _number(rate), _number(rate), "", random])
    sculpted = (
        f"; sculpting is the Jensen-Shannon divergence in {resolved.sculpted}" if resolved.sculpted else ""
    )
    _table(f"At {board.attrs['working_point']}{sculpted}", header, at_cut)
    reasons = {*board["reason"], *board.get("breadth_reason", ())}
    for remark in tables.remarks(board, resolved):
        console.print(f"A dash has no value. {remark}" if remark in reasons else remark)

    rows = [[str(name), *map(_number, column)] for name, column in tables.efficiencies(resolved).items()]
    _table("Efficiency by sample", ["Sample", *resolved.listed], rows)
    if index.has_signal:
        _print_gaps(resolved)
        if resolved.kinds.reason:
            console.print(f"\nNo breadth is measured. {resolved.kinds.reason}")
        else:
            _print_blind_kinds(resolved)


def _print_breadths(resolved: ResolvedView, board: pd.DataFrame) -> None:
    rows = [
        [name, _number(r.flat_breadth, error=r.flat_breadth_error), _number(r.breadth, error=r.breadth_error)]
        for name, r in board.iterrows()
    ]
    if resolved.view.threshold_as == "background_efficiency":
        rows.append(["random score", *[_number(resolved.view.efficiency)] * 2])
    kinds, flat = resolved.kinds, resolved.flattening.describe() if resolved.flattening else "flat"
    name = kinds.name if kinds.catalogue else "not standard"
    title = f"Breadth over {board['kinds'].max()} of {len(kinds.table)} kinds ({name}), with 95% intervals"
    _table(title, ["Detector", flat[0].upper() + flat[1:], "Raw"], rows)


def _print_blind_kinds(resolved: ResolvedView) -> None:
    from jetlens.measures import tables
    from jetlens.measures.breadth import tables as breadth_tables

    blind = breadth_tables.blind_kinds(resolved)
    rows = [
        [r.label, f"{r.jets:,}", r.main_sample, r.detector, _number(r.efficiency)] for r in blind.itertuples()
    ]
    if rows:
        at = f", with masses at a pT of {resolved.kinds.pt:g} GeV" if resolved.kinds.pt else ""
        _table(f"The kinds that are kept least{at}", ["Kind", "Jets", "Mostly", "Best", "Efficiency"], rows)
    if len(resolved.listed) > 1:
        best = tables.combinations(resolved, "flat_breadth" if resolved.flattening else "breadth")
        rows = [
            [" or ".join(r.detectors), _number(r.fpr), _number(r.breadth, error=r.breadth_error)]
            for r in best.head(3).itertuples()
            if r.within_budget
        ]
        if rows:
            title = (
                f"What is broadest within {best.attrs['working_point']}; sets are measured on other events"
            )
            _table(title, ["Keep a jet that passes", "FPR", "Breadth"], rows)


def _print_comparison(resolved: ResolvedView, first: str, second: str) -> None:
    from jetlens.measures.breadth import tables as breadth_tables

    table = breadth_tables.paired_differences(resolved, first, second)
    if table.empty:
        console.print(f"\n{first} and {second} cannot be compared. {table.attrs['reason']}")
        return
    rows = [
        [str(name), _number(r["first"]), _number(r["second"]),
         _number(r["difference"], error=r["high"] - r["difference"]), r["better"] or "cannot tell"]
        for name, r in table.iterrows()
    ]  # fmt: skip
    title = f"{first} against {second} on the same jets, with 95% intervals"
    _table(title, ["Measure", first, second, "Difference", "Better"], rows)


def _print_gaps(resolved: ResolvedView) -> None:
    from jetlens.measures import tables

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
