"""`jetlens hunt`, and `jetlens add-features` which prepares an atlas for it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli import search_options as shared
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.hunt_report import report
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to, reporting
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, refuse_own_input


@app.command()
def hunt(
    files: shared.Events,
    signal_region: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="One window, in the mass's units."),
    ] = None,
    scan: Annotated[float | None, typer.Option(metavar="WIDTH", help="Slide a window of this width.")] = None,
    step: Annotated[
        float | None, typer.Option(help="Between windows of a scan. Default: half the width.")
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
    inject: Annotated[
        int | None, typer.Option(min=0, help="Keep only this many of the events labelled as signal.")
    ] = None,
    toys: Annotated[
        int, typer.Option(min=0, help="Repeat the hunt on this many toys, for a global p-value.")
    ] = 0,
    hold_back: Annotated[
        float, typer.Option(help="Share of the events that is left out, and then tests the best cut.")
    ] = 0.0,
    remove_dependence: shared.RemoveDependence = True,
    seed: shared.Seed = 0,
    validation: Annotated[
        Path | None, typer.Option(help="The folder of `jetlens validate`, which the result then keeps.")
    ] = None,
    workers: shared.Workers = 1,
    scheduler: shared.Scheduler = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the result as JSON.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the best window's spectra: .png, .pdf or .svg.")
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep the hunt and its scores in the atlas, to explore."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Search events for a resonance, without truth labels."""
    from jetlens.atlas.hunting import FIGURES, Hunt
    from jetlens.scoring.cluster import Cluster
    from jetlens.search import hunting
    from jetlens.search.events import files_read
    from jetlens.search.result import DECADES, write_result
    from jetlens.search.settings import Settings
    from jetlens.store.manifest import FILE_NAME

    settings = Settings(
        signal_region=signal_region,
        scan=scan,
        step=step,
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
        inject=inject,
        toys=toys,
        hold_back=hold_back,
        remove_dependence=remove_dependence,
        seed=seed,
    )
    targets = [path for path in (output, plot) if path]
    for path in targets:
        _check_writable(path)
        refuse_existing(path, overwrite)
    if plot and plot.suffix.lower() not in FIGURES:
        raise JetlensError(f"{plot}: a figure's name must end in one of {', '.join(FIGURES)}.")
    cluster = Cluster(workers, scheduler)
    job = hunting.prepare(files, settings, store, overwrite, validation)
    atlas = job.given.atlas
    if atlas:
        own = (FILE_NAME, *atlas.store.manifest.own_files)
        refuse_own_input(targets, [atlas.store.path / name for name in own])
    else:
        refuse_own_input(targets, files_read(files))
    console.print(job.describe())
    if atlas and store is None:
        console.print("The atlas is only read. To see the hunt in the dashboard, add --store NAME.")
    added = [f"score_{store}", *atlas.missing_columns()] if atlas and store is not None else []
    with progress_bar() as bar:
        found = hunting.run(job, reporting(bar, "Hunting"), cluster)
    report(found, settings.cuts or DECADES)
    if output:
        write_result(found, output)
    if plot:
        Hunt(**dict(found)).save(plot, overwrite=overwrite)
    if added:
        console.print(f"Stored the hunt in {files[0]}, with the new columns {', '.join(added)}.")
        if "is_heavier" in added:
            console.print("From now on, its tables and plots start with the heavier jet of each event.")
        console.print(f"Next: jetlens serve {files[0]}")


@app.command()
def add_features(atlas: AtlasName, output: CopyTo = None, overwrite: Overwrite = False) -> None:
    """Store the features that a hunt makes of each jet, for later hunts and the dashboard."""
    with adding_to(atlas, output, overwrite) as opened, progress_bar() as bar:
        opened.add_features(overwrite=overwrite, on_progress=reporting(bar, "Making features"))
    console.print(f"Added the features of {len(opened):,} jets to {output or atlas}.")


def _check_writable(path: Path) -> None:
    """Fail now, and not after hours of training."""
    if path.is_dir():
        raise JetlensError(f"{path} is a folder. Name a file in it.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise JetlensError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")
