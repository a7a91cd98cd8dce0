"""`jetlens validate`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli import search_options as shared
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.hunt_report import report_validation
from jetlens.cli.options import reporting
from jetlens.cli.slips import existing_events


@app.command()
def validate(
    files: shared.Events,
    signal_region: shared.SignalRegion,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the report. The same command resumes in it.")
    ],
    signal: Annotated[
        list[str] | None,
        typer.Option(
            help="One simulated signal; repeatable. Default: the input's events labelled as signal.",
            callback=existing_events,
        ),
    ] = None,
    control: Annotated[
        str | None, typer.Option(help="A control region: other events, or a cut such as 'delta_eta>1.3'.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="The events are no data, so they may be searched themselves.")
    ] = False,
    toys: Annotated[int, typer.Option(min=0, help="Made-up backgrounds for each search.")] = 20,
    search: Annotated[
        list[str] | None,
        typer.Option(help="hunt, inclusive, two-prong, three-prong or supervised; repeatable. Default: all."),
    ] = None,
    sideband: shared.Sideband = None,
    peak_width: shared.PeakWidth = None,
    method: shared.Method = None,
    mass: shared.Mass = None,
    feature: shared.Features = None,
    score: shared.Score = None,
    jet: shared.Jet = None,
    sample: shared.Samples = None,
    where: shared.Where = None,
    cut: shared.Cuts = None,
    degree: shared.Degree = 1,
    folds: shared.Folds = 5,
    remove_dependence: shared.RemoveDependence = True,
    seed: shared.Seed = 0,
    workers: shared.Workers = 1,
    scheduler: shared.Scheduler = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Discard what the folder holds.")] = False,
) -> None:
    """Test a hunt with no signal and with injected ones, before it looks at the data."""
    from jetlens.atlas import validation

    with progress_bar() as bar:
        found = validation.validate(
            files,
            signal_region,
            output,
            signals=signal or None,
            control=control,
            simulated=simulated,
            toys=toys,
            searches=search,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            on_progress=reporting(bar, "Validating"),
            sideband=sideband,
            peak_width=peak_width,
            method=method,
            mass=mass,
            features=feature,
            score=score,
            jet=jet,
            samples=sample,
            where=where,
            cuts=cut,
            degree=degree,
            folds=folds,
            remove_dependence=remove_dependence,
            seed=seed,
        )
    report_validation(found)
    console.print(f"The report is {output / validation.REPORT}.")
