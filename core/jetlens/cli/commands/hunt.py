"""`jetlens hunt`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.hunt_report import report
from jetlens.cli.options import Overwrite, reporting
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, refuse_own_input

_METHODS = (
    "cwola, cwola-screened, cwola-plain, cwola-paper, tree-anode, tree-anode-decorrelated, neural-cwola, "
    "anode or cathode."
)


@app.command()
def hunt(
    files: Annotated[
        list[str],
        typer.Argument(help="An atlas, tables of events, LHCO files, jets, or the sample `dijets`."),
    ],
    signal_region: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="One window, in the mass's units."),
    ] = None,
    scan: Annotated[float | None, typer.Option(metavar="WIDTH", help="Slide a window of this width.")] = None,
    step: Annotated[
        float | None, typer.Option(help="Between windows of a scan. Default: half the width.")
    ] = None,
    sideband: Annotated[
        float | None, typer.Option(help="Width of each. Default: as wide as the fit can describe.")
    ] = None,
    peak_width: Annotated[
        float | None, typer.Option(help="The signal's standard deviation. Default: a quarter of the window.")
    ] = None,
    method: Annotated[str | None, typer.Option(help=f"{_METHODS} Default: cwola.")] = None,
    mass: Annotated[str | None, typer.Option(help="The resonant column. Default: mjj.")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A column to learn from; repeatable. Default: all but labels and ids."),
    ] = None,
    score: Annotated[
        str | None, typer.Option(help="Cut on this column or detector of your own, and train nothing.")
    ] = None,
    jet: Annotated[
        str | None, typer.Option(help="Whose --score counts: either (the default), both, heavier or lighter.")
    ] = None,
    sample: Annotated[
        list[str] | None, typer.Option(help="Only this sample of an atlas; repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="A cut on both jets of an atlas, such as 'pt>500'; repeatable.")
    ] = None,
    cut: Annotated[
        list[float] | None, typer.Option(help="Share of events kept; repeatable. Default: 0.1, 0.01, 0.001.")
    ] = None,
    degree: Annotated[int, typer.Option(help="Of the pass rate's polynomial in the mass.")] = 1,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Each is scored by a model of the others.")] = 5,
    inject: Annotated[
        int | None, typer.Option(min=0, help="Keep only this many of the events labelled as signal.")
    ] = None,
    toys: Annotated[
        int, typer.Option(min=0, help="Repeat the hunt on this many toys, for a global p-value.")
    ] = 0,
    remove_dependence: Annotated[
        bool,
        typer.Option(
            "--remove-dependence/--keep-dependence",
            help="Take out how the features follow the mass, before training.",
        ),
    ] = True,
    seed: Annotated[int, typer.Option(min=0)] = 0,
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
    from jetlens.search import hunting
    from jetlens.search.events import files_read
    from jetlens.search.result import write_result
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
        remove_dependence=remove_dependence,
        seed=seed,
    )
    targets = [path for path in (output, plot) if path]
    for path in targets:
        _check_writable(path)
        refuse_existing(path, overwrite)
    if plot and plot.suffix.lower() not in FIGURES:
        raise JetlensError(f"{plot}: a figure's name must end in one of {', '.join(FIGURES)}.")
    job = hunting.prepare(files, settings, store, overwrite)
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
        found = hunting.run(job, reporting(bar, f"Hunting with {settings.method_name or job.given.score}"))
    report(found, job.plan.cuts)
    if output:
        write_result(found, output)
    if plot:
        Hunt(**dict(found)).save(plot, overwrite=overwrite)
    if added:
        console.print(f"Stored the hunt in {files[0]}, with the new columns {', '.join(added)}.")
        if "is_heavier" in added:
            console.print("From now on, its tables and plots start with the heavier jet of each event.")
        console.print(f"Next: jetlens serve {files[0]}")


def _check_writable(path: Path) -> None:
    """Fail now, and not after hours of training."""
    if path.is_dir():
        raise JetlensError(f"{path} is a folder. Name a file in it.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise JetlensError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")
