"""`jetlens roc`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, Overwrite, listed
from jetlens.cli.slips import existing_file
from jetlens.errors import JetlensError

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
    signal_where: Annotated[
        Names, typer.Option(help="A cut on the signal alone, such as 'truth_prongs==3'; repeatable.")
    ] = None,
    jet: Annotated[
        str | None,
        typer.Option(help="In an atlas of two-jet events: heavier (default), lighter or both."),
    ] = None,
    polygon: Annotated[
        Path | None,
        typer.Option(help="A table of two columns, x and y: only the jets inside.", callback=existing_file),
    ] = None,
    sculpting: Annotated[
        str | None, typer.Option(help="The column that cuts may sculpt. Default: each mass.")
    ] = None,
    flat: Annotated[
        Names, typer.Option(help="Make every score flat in these columns first, such as mass,softdrop_mass.")
    ] = None,
    kinds: Annotated[
        Names, typer.Option(help="Kinds of your own: a column of labels, or two observables to bin.")
    ] = None,
    kind_bins: Annotated[int | None, typer.Option(help="Bins in each of those two. Default: 8.")] = None,
    group: Annotated[
        Names,
        typer.Option(
            help="The signal whose breadth is measured: hadronic (default), leptonic, dark or all. "
            "Or a group of your own, as NAME=SAMPLE,SAMPLE."
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also print the signal efficiency in bins of this.")
    ] = None,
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
    # The library is imported when the command runs, so that --help is quick.
    from jetlens.atlas import Atlas
    from jetlens.cli import roc_report
    from jetlens.kinds.groups import parse_groups
    from jetlens.measures.arguments import resolve_view
    from jetlens.measures.efficiencies import efficiency_against
    from jetlens.measures.paired import paired_differences
    from jetlens.view.polygon import read_polygon

    opened = Atlas.open(atlas)
    if not opened.detectors:
        raise JetlensError(f"{atlas} has no scores. Add some with `jetlens score` or `jetlens add-scores`.")
    named = [entry for entry in group or [] if "=" not in entry]
    if len(named) > 1:
        raise JetlensError("Breadth is measured for one group at a time. Name only one with --group.")
    resolved = resolve_view(
        opened.store,
        view,
        background_efficiency=background_efficiency,
        signal_efficiency=signal_efficiency,
        efficiency=efficiency,
        threshold=threshold,
        detectors=listed(detector, opened.detectors) or None,
        embedding=embedding,
        bins=bins,
        min_count=min_count,
        extent=extent,
        without=listed(without, opened.samples),
        where=where,
        signal_where=signal_where,
        jet=jet,
        polygon=polygon and read_polygon(polygon),
        sculpting=sculpting,
        flat=listed(flat, opened.columns) or None,
        kinds=listed(kinds, opened.columns) or None,
        kind_bins=kind_bins,
        groups=parse_groups(entry for entry in group or [] if "=" in entry),
        group=next(iter(named), None),
    )
    if not resolved.listed:
        raise JetlensError("This view has no detector chosen. Name one with --detector.")
    # These come first, so that a wrong name is refused before anything is printed.
    in_bins = None if against is None else efficiency_against(resolved, against)
    paired = None if compare is None else paired_differences(resolved, *compare)
    roc_report.print_summary(resolved)
    if in_bins is not None:
        roc_report.print_efficiency_against(in_bins)
    if paired is not None:
        roc_report.print_comparison(paired)
    if output is not None:
        formats = listed(figure_format) or ["pdf"]
        written = opened.report(output, resolved.view, formats=formats, overwrite=overwrite)
        console.print(f"\nWrote to {output}: {', '.join(path.name for path in written)}.")
        if resolved.why_no_curves:
            left_out = "The curves, and the rest that compares signal with background, are left out."
            console.print(f"{left_out} {resolved.why_no_curves}")
