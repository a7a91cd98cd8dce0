"""`jetlens limit`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from jetlens.cli import search_options as shared
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import listed, reporting
from jetlens.cli.slips import existing_events
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.atlas.limits import InjectionScan


@app.command()
def limit(
    files: shared.Events,
    signal_region: shared.SignalRegion,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder. The same command resumes the scan in it.")
    ],
    signal: Annotated[
        list[str] | None,
        typer.Option(
            help="Simulated signal; repeatable. Default: the input's events labelled as signal.",
            callback=existing_events,
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(help="Events to inject, such as 200,400,800. Default: S/sqrt(B) from 0.5 to 8."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Hunts at each size. Their median counts.")] = 3,
    cut: Annotated[float, typer.Option(help="Share of the data kept for the limit.")] = 0.01,
    signal_uncertainty: Annotated[float, typer.Option(help="Of the signal's efficiency, such as 0.2.")] = 0.0,
    luminosity: Annotated[float | None, typer.Option(help="In inverse fb, to give cross sections.")] = None,
    acceptance: Annotated[float, typer.Option(help="Share of all signal events that the sample kept.")] = 1.0,
    inject: Annotated[
        int, typer.Option(min=0, help="Leave this many of the events labelled as signal in the data.")
    ] = 0,
    method: Annotated[str, typer.Option(help="One of those of `jetlens hunt`.")] = "cwola",
    mass: shared.Mass = None,
    feature: shared.Features = None,
    sample: Annotated[
        list[str] | None, typer.Option(help="Only this sample of an atlas, data or signal; repeatable.")
    ] = None,
    where: shared.Where = None,
    sideband: shared.Sideband = None,
    peak_width: shared.PeakWidth = None,
    degree: shared.Degree = 1,
    folds: shared.Folds = 5,
    seed: shared.Seed = 0,
    workers: shared.Workers = 1,
    scheduler: shared.Scheduler = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Discard the folder's hunts.")] = False,
) -> None:
    """Scan a signal's size, training again at each, and set 95% CLs upper limits on it."""
    from jetlens.atlas import limits
    from jetlens.search.features import in_words

    for each in listed(size):
        if not each.isdecimal():
            raise JetlensError(f"--size takes whole numbers of events, such as 200,400,800; not {each!r}.")
    with progress_bar() as bar:
        scan = limits.limit(
            files,
            signal_region,
            output,
            signal=signal or None,
            method=method,
            folds=folds,
            mass=mass,
            features=feature,
            samples=sample,
            where=where,
            inject=inject,
            sizes=[int(each) for each in listed(size)] or None,
            repeats=repeats,
            cut=cut,
            signal_uncertainty=signal_uncertainty,
            luminosity=luminosity,
            acceptance=acceptance,
            sideband=sideband,
            peak_width=peak_width,
            degree=degree,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            on_progress=reporting(bar, "Scanning"),
        )
    if scan.events is not None:
        console.print(f"Data: {scan.events:,} events. Features: {in_words(scan.features)}.")
    if scan.copies:
        console.print(f"{scan.copies:,} further events repeat an earlier one, and count only once.")
    if where and luminosity is not None:
        kept = scan.settings["acceptance"] / acceptance
        console.print(f"--where keeps {kept:.1%} of the signal, which the cross sections allow for.")
    _report(scan)
    console.print(f"The results are in {output}.")


def _cell(value: float, style: str = ",.0f") -> str:
    return format(value, style) if math.isfinite(value) else "-"


def _report(scan: InjectionScan) -> None:
    if scan.significance is None:
        console.print(f"No limit. {scan.reasons['observed']}")
        return
    console.print(f"The data alone have a global significance of {scan.significance:.2f} sigma.")
    table = Table("Injected", "Global Z", "Efficiency", "Excluded", "Expected", "Failed", box=None)
    for size, row in scan.table.iterrows():
        cells = _cell(row["significance"], "+.2f"), f"{row['efficiency']:.1%}"
        table.add_row(
            f"{size:,}", *cells, _cell(row["observed"]), _cell(row["expected"]), _cell(row["failed"])
        )
    console.print("", table)
    console.print(
        f"Efficiency: the share of the signal in the window with {100 * scan.cut:g}% of the data kept. "
        "Excluded, Expected: the limits with that row's classifier; a dash where it sets none."
    )
    for failure in scan.failures:
        console.print(failure)
    console.print("\n95% CLs upper limits, in signal events before the cut:")
    for name, value in scan.limits.items():
        title = name.capitalize().replace("_", " ") + " sigma" * ("_" in name)
        if value is None:
            console.print(f"  {title:<18} none. {scan.reasons[name]}")
            continue
        cross_section = f" ({scan.cross_sections[name]:.3g} fb)" if scan.cross_sections else ""
        coarse = ". The next smaller size excludes nothing; sizes between them may lower this."
        console.print(
            f"  {title:<18} {value:,.0f}{cross_section}{coarse if value in scan.table.index else ''}"
        )
    if scan.significance > 3:
        console.print(
            "The data hold an excess. The classifiers have learned from it too, so the expected limits "
            "are not those of background alone."
        )
