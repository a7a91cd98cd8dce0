"""`jetlens hunt`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing

_METHODS = "cwola, cwola-paper, tree-anode, tree-anode-decorrelated, neural-cwola, anode or cathode."


@app.command()
def hunt(
    files: Annotated[
        list[str], typer.Argument(help="A table of events, LHCO files, jets, or the sample `dijets`.")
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
    method: Annotated[str, typer.Option(help=_METHODS)] = "cwola",
    mass: Annotated[str | None, typer.Option(help="The resonant column. Default: mjj.")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A column to learn from; repeatable. Default: all but labels and ids."),
    ] = None,
    cut: Annotated[
        list[float] | None, typer.Option(help="Share of events kept; repeatable. Default: 0.1, 0.01, 0.001.")
    ] = None,
    degree: Annotated[int, typer.Option(help="Of the pass rate's polynomial in the mass.")] = 1,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Each is scored by a model of the others.")] = 5,
    inject: Annotated[
        int | None, typer.Option(min=0, help="Keep only this many of the events labelled as signal.")
    ] = None,
    trials: Annotated[int, typer.Option(min=0, help="Also hunt this often with the masses shuffled.")] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every number as JSON.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the best window's spectra: .png, .pdf or .svg.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Search events for a resonance, without truth labels."""
    from jetlens.detectors.features import as_table
    from jetlens.detectors.resonant import hunt as hunting
    from jetlens.detectors.resonant.methods import untrained
    from jetlens.io.containers.opening import blaming
    from jetlens.io.dijets import Events, read_events
    from jetlens.studies import stored
    from jetlens.studies.resonant import figures, hunts

    if (signal_region is None) == (scan is None):
        raise JetlensError("Give either --signal-region LOW HIGH or --scan WIDTH, in the units of the mass.")
    if step is not None and scan is None:
        raise JetlensError("--step belongs to a scan. Give --scan WIDTH, or leave it out.")
    for path in filter(None, (output, plot)):
        _check_writable(path)
        refuse_existing(path, overwrite)
    if plot:
        figures.check_format(plot)
    detector = untrained(method, n_folds=folds)
    events = read_events(files, mass, feature)
    with blaming(files[0] if len(files) == 1 else "the inputs"):
        as_table(events.features.assign(**{events.mass_name: events.masses}), "the table")
    if inject is not None:
        events = hunts.with_signal(events, inject, seed)
    windows = [signal_region] if signal_region else hunting.scan(events.masses, scan or 0, step, sideband)
    title = f"{events.mass_name} [{events.unit}]" if events.unit else events.mass_name
    labelled = (
        f", {int((events.labels == 1).sum()):,} labelled as signal" if (events.labels >= 0).any() else ""
    )
    console.print(f"{len(events):,} events{labelled}. Mass: {title}. Features: {', '.join(events.features)}.")

    with progress_bar() as bar:
        task = bar.add_task(f"Hunting with {method}", total=len(windows) * (1 + trials))

        def search(among: Events) -> hunting.Hunt:
            settings = cut or hunting.EFFICIENCIES, sideband, degree, seed
            return hunting.hunt(
                among.features, among.masses, detector, windows, *settings, lambda: bar.advance(task)
            )

        result = hunts.as_result(search(events), list(events.features))
        # Shuffling leaves the uncut spectrum as it is, so only the cuts are compared.
        nulls = [hunts.as_result(search(hunts.shuffled(events, seed + k)), []) for k in range(trials)]
    result["shuffled_best"] = [_best_after_cuts(each) for each in nulls]
    best = next(each for each in result["windows"] if each["window"] == result["best"]["window"])
    _report(result, best, title)
    made = {each["efficiency"] for window in result["windows"] for each in window["cuts"]}
    if skipped := ", ".join(f"{100 * each:g}%" for each in sorted({*(cut or hunting.EFFICIENCIES)} - made)):
        console.print(f"No cut was made at {skipped}: it would keep under {hunting.LEAST_PASSING} events.")
    if output:
        settings = {"inputs": files, "method": method, "mass": title, "events": len(events), "seed": seed}
        stored.write(output, settings | {"folds": folds, "degree": degree, "injected": inject} | result)
    if plot:
        stored.save_figure(figures.spectra([best], title), plot)


def _check_writable(path: Path) -> None:
    """Fail now, and not after hours of training."""
    if path.is_dir():
        raise JetlensError(f"{path} is a folder. Name a file in it.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise JetlensError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")


def _best_after_cuts(result: dict[str, Any]) -> float:
    cuts = [cut for window in result["windows"] for cut in window["cuts"][1:]]
    return max((cut["significance"] for cut in cuts), default=float("nan"))


def _number(value: float, style: str) -> str:
    return format(value, style) if value == value else "-"


def _report(result: dict[str, Any], best: dict[str, Any], title: str) -> None:
    tests = Table("Window", "Kept", "Observed", "Background", "Local Z", "Fit p", "Tilt", box=None)
    for window in result["windows"]:
        for cut in window["cuts"]:
            tests.add_row(
                "{:g}-{:g}".format(*window["window"]),
                f"{100 * cut['efficiency']:g}%",
                f"{cut['observed']:,}",
                f"{cut['expected']:,.1f} +- {cut['expected_error']:,.1f}",
                f"{cut['significance']:+.2f}",
                _number(cut["fit_p_value"], ".3f"),
                _number(cut["tilt"], ".2f"),
            )
    console.print("", tests, "Tilt: the pass rate of the upper sideband over the lower's. A flat cut has 1.")

    low, high = best["window"]
    console.print(f"\nEvents (fitted background) in bins of {title}; * is the window:")
    spectrum = Table("From", *(f"{100 * cut['efficiency']:g}% kept" for cut in best["cuts"]), box=None)
    for at, edge in enumerate(best["edges"][:-1]):
        cells = (f"{cut['counts'][at]:,} ({cut['background'][at]:,.1f})" for cut in best["cuts"])
        spectrum.add_row(f"{edge:.5g}{' *' if low <= edge < high else ''}", *cells)
    console.print(spectrum, "")

    if best["importances"] is not None:
        ranked = sorted(zip(best["importances"], result["features"], strict=True), reverse=True)[:6]
        console.print(
            "Importance:", ", ".join(f"{name} {share:.0%}" for share, name in ranked if share) or "none"
        )
    windows = f"{result['n_windows']} window{'s' * (result['n_windows'] > 1)}"
    console.print(
        f"Largest local significance: {result['best']['significance']:.2f} sigma, in {low:g}-{high:g} with "
        f"{100 * result['best']['efficiency']:g}% kept. Global: {result['global_significance']:.2f} sigma, "
        f"for {windows} and {result['n_tests']} test{'s' * (result['n_tests'] > 1)} in all."
    )
    console.print(
        "These hold only if the background's features do not depend on the mass. A slight dependence can "
        "fake a discovery, so run the same hunt on simulated background."
    )
    if any(cut["fit_p_value"] < 0.01 for cut in best["cuts"]):
        console.print(
            "A fit describes its sidebands badly (p < 0.01). Either signal spills into them, or the spectrum "
            "is sculpted and the significance is not to be trusted."
        )
    if (nulls := result["shuffled_best"]) and result["n_tests"] > result["n_windows"]:
        reached = sum(value >= _best_after_cuts(result) for value in nulls)
        console.print(
            f"With the masses shuffled, {reached} of {len(nulls)} hunts did as well after a cut; "
            f"the best reached {_number(max(nulls), '.2f')} sigma."
        )
