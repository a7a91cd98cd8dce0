"""`jetlens hunt`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.hunt_report import report
from jetlens.cli.options import Overwrite
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing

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
        typer.Option(
            "--signal-region", "--window", metavar="LOW HIGH", help="One window, in the mass's units."
        ),
    ] = None,
    scan: Annotated[float | None, typer.Option(metavar="WIDTH", help="Slide a window of this width.")] = None,
    step: Annotated[
        float | None, typer.Option(help="Between windows of a scan. Default: half the width.")
    ] = None,
    sideband: Annotated[float | None, typer.Option(help="Width of each. Default: half the window's.")] = None,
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
        int,
        typer.Option(
            "--toys", "--trials", min=0, help="Repeat the hunt on this many toys, for a global p-value."
        ),
    ] = 0,
    remove_dependence: Annotated[
        bool,
        typer.Option(
            "--remove-dependence/--keep-dependence",
            help="Take out how the features follow the mass, before training.",
        ),
    ] = True,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every number as JSON.")] = None,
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
    from jetlens.detectors.features import as_table
    from jetlens.detectors.resonant import hunt as hunting
    from jetlens.detectors.resonant.methods import untrained
    from jetlens.detectors.resonant.toys import toy_hunts
    from jetlens.io.containers.opening import blaming
    from jetlens.studies import stored
    from jetlens.studies.resonant import figures, hunts, keeping
    from jetlens.studies.resonant.inputs import read_input

    if (signal_region is None) == (scan is None):
        raise JetlensError("Give either --signal-region LOW HIGH or --scan WIDTH, in the units of the mass.")
    if step is not None and scan is None:
        raise JetlensError("--step belongs to a scan. Give --scan WIDTH, or leave it out.")
    for path in filter(None, (output, plot)):
        _check_writable(path)
        refuse_existing(path, overwrite)
    if plot:
        figures.check_format(plot)
    if score is not None and method is not None:
        raise JetlensError("With --score nothing is trained. Leave out --method, or --score.")
    method = None if score is not None else method or "cwola"
    detector = None if method is None else untrained(method, n_folds=folds)
    given = read_input(files, mass, feature, score=score, jet=jet, samples=sample or [], cuts=where or [])
    if store is not None:
        keeping.check_room(given.atlas, store, overwrite)
    events = given.events
    with blaming(files[0] if len(files) == 1 else "the inputs"):
        as_table(given.searched(events).assign(**{events.mass_name: events.masses}), "the table")
    if inject is not None:
        events = hunts.with_signal(events, inject, seed)
    windows = [signal_region] if signal_region else hunting.scan(events.masses, scan or 0, step, sideband)
    title = f"{events.mass_name} [{events.unit}]" if events.unit else events.mass_name
    labelled = (
        f", {int((events.labels == 1).sum()):,} labelled as signal" if (events.labels >= 0).any() else ""
    )
    searched = given.searched(events)
    used = f"Score: {given.score}" if given.score else f"Features: {', '.join(searched)}"
    console.print(f"{len(events):,} events{labelled}. Mass: {title}. {used}.")
    if given.atlas and store is None:
        console.print("The atlas is only read. To see the hunt in the dashboard, add --store NAME.")

    with progress_bar() as bar:
        task = bar.add_task(f"Hunting with {method or given.score}", total=len(windows) * (1 + toys))

        def search(features: Any, masses: Any, windows: list[hunting.Window]) -> hunting.Hunt:
            settings = cut or hunting.EFFICIENCIES, sideband, degree, seed, lambda: bar.advance(task)
            return hunting.hunt(
                features, masses, detector, windows, *settings, remove_dependence=remove_dependence
            )

        found = search(searched, events.masses, windows)
        repeats = toy_hunts(
            found, searched, events.masses, search, 0 if found.refusals else toys, degree, seed
        )
        result = hunts.as_result(found, list(searched)) | hunts.toy_result(found, repeats)
    settings = {"inputs": files, "method": method, "score": given.score, "mass": title, "events": len(events)}
    settings |= {"seed": seed, "folds": folds, "degree": degree, "injected": inject}
    settings |= {"jet": jet, "samples": sample, "where": where, "remove_dependence": remove_dependence}
    result = settings | keeping.with_features(result, found, events)
    best = next(each for each in result["windows"] if each["window"] == result["best"]["window"])
    report(result, best, title)
    made = {each["efficiency"] for window in result["windows"] for each in window["cuts"]}
    if skipped := ", ".join(f"{100 * each:g}%" for each in sorted({*(cut or hunting.EFFICIENCIES)} - made)):
        console.print(f"No cut was made at {skipped}: it would keep under {hunting.LEAST_PASSING} events.")
    if output:
        stored.write(output, result)
    if plot:
        stored.save_figure(figures.spectra([best], title), plot)
    if store is not None and given.atlas:
        added = keeping.store_hunt(given.atlas, store, events, found, result, overwrite)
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
