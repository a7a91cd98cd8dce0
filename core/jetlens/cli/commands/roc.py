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

if TYPE_CHECKING:
    from jetlens.plot.report import Report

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
    bins: Annotated[int, typer.Option(help="Cells across the map.")] = 64,
    min_count: Annotated[int, typer.Option(help="A cell is covered when more jets than this pass.")] = 3,
    without: Annotated[Names, typer.Option(help="Leave this sample out; repeatable.")] = None,
    jet: Annotated[
        str, typer.Option(help="In an atlas of two-jet events: heavier, lighter or both.")
    ] = "heavier",
    polygon: Annotated[
        Path | None, typer.Option(help="A table of two columns, x and y: only the jets inside.")
    ] = None,
    sculpting: Annotated[
        str | None, typer.Option(help="The column that cuts may sculpt. Default: mjj, or else a jet mass.")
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
    from jetlens import query as q
    from jetlens.atlas import Atlas
    from jetlens.plot.report import Report
    from jetlens.query.typed_cuts import read_polygon
    from jetlens.query.validation import one_of

    kinds = ("background_efficiency", "signal_efficiency", "efficiency", "score")
    values = (background_efficiency, signal_efficiency, efficiency, threshold)
    given = [q.Cut(kind, value) for kind, value in zip(kinds, values, strict=True) if value is not None]
    if len(given) > 1:
        raise JetlensError("Give the working point once: as one of the efficiencies, or as a threshold.")
    one_of(jet, ("heavier", "lighter", "both"), "jet")
    cells, opened = q.Cells(bins, min_count), Atlas.open(atlas)
    if not opened.detectors:
        raise JetlensError(f"{atlas} has no scores. Add some with `jetlens score` or `jetlens add-scores`.")
    index = q.map_index(opened, embedding)
    cut = given[0] if given else q.Cut("background_efficiency" if index.has_background else "efficiency", 0.1)
    selection = q.Selection(
        shapes=(q.Shape.drawn(index.embedding, read_polygon(polygon)),) if polygon else (),
        samples_off=_named(without, opened.samples, atlas, "sample"),
        jet=jet if index.has_jet_pairs and jet != "both" else None,
    )
    cuts = dict.fromkeys(_named(detector, opened.detectors, atlas, "detector") or opened.detectors, cut)
    report = Report(index, cuts, selection, cells, sculpting or q.sculpted_column(opened))
    _print(report, cut.describe())
    if output is not None:
        formats = [name.lower() for name in listed(figure_format)] or ["pdf"]
        written = report.write(output, formats, overwrite)
        console.print(f"\nWrote to {output}: {', '.join(path.name for path in written)}.")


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


def _print(report: Report, working_point: str) -> None:
    from jetlens import query as q

    index, board = report.index, report.leaderboard
    area = q.area_roc(index, next(iter(report.cuts)), report.selection, report.cells)
    which = f" ({report.selection.jet} of each event)" if report.selection.jet else ""
    console.print(
        f"{index.store.name}: {q.counts(index, report.selection).selected:,} jets{which} on the map "
        f"{index.embedding}, in {area.grid.describe()}.\nWith more than {area.min_count} jets: "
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
    sculpted = f"; sculpting is the Jensen-Shannon divergence in {report.sculpted}" if report.sculpted else ""
    _table(f"At {working_point}{sculpted}", header, at_cut)
    for reason in dict.fromkeys(filter(None, board["reason"])):
        console.print(f"A dash has no value. {reason}")
    for name, count in board["unscored"][board["unscored"] > 0].items():
        console.print(f"{name} has no score for {count:,} jets, which never pass.")

    efficiencies = q.sample_efficiencies(index, report.cuts, report.selection)
    rows = [[str(name), *map(_number, column)] for name, column in efficiencies.items()]
    _table("Efficiency by sample", ["Sample", *report.cuts], rows)
    if index.has_signal:
        _print_gaps(report)


def _print_gaps(report: Report) -> None:
    blind = report.blind_spots
    rows = [
        [s.main_sample, f"{s.cells:,}", f"{s.share:.1%}", f"{s.signal_jets:,}", f"{s.x:.3g}", f"{s.y:.3g}"]
        for s in report.table("blind_spots").itertuples()
    ]
    if blind.reason:
        console.print(f"\nNo blind spots to list. {blind.reason}")
    else:
        title = f"Blind spots, of {blind.uncovered_cells:,} signal cells that no detector covers"
        _table(title, ["Mostly", "Cells", "Area", "Signal jets", "x", "y"], rows)
    if len(report.cuts) > 1 and not report.combinations.empty:
        rows = [
            [
                " or ".join(row.detectors),
                *map(_number, (row.fpr, row.tpr, row.area_tpr)),
            ]
            for row in report.combinations.head(3).itertuples()
        ]
        title = f"What covers most within {100 * report.budget:.3g}% background efficiency in all"
        _table(title, ["Keep a jet that passes", "FPR", "TPR", "Area TPR"], rows)
