"""`jetlens limit`."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import listed, reporting
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.io.dijets import Events
    from jetlens.studies.resonant.inputs import Input
    from jetlens.studies.resonant.limits import InjectionScan


@app.command()
def limit(
    files: Annotated[list[str], typer.Argument(help="The data, as for `jetlens hunt`.")],
    signal_region: Annotated[
        tuple[float, float],
        typer.Option("--signal-region", "--window", metavar="LOW HIGH", help="In the mass's units."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder. The same command resumes the scan in it.")
    ],
    signal: Annotated[
        list[str] | None,
        typer.Option(help="Simulated signal; repeatable. Default: the input's events labelled as signal."),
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
    method: Annotated[str, typer.Option(help="As for `jetlens hunt`.")] = "cwola",
    mass: Annotated[str | None, typer.Option(help="The resonant column. Default: mjj.")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A column to learn from; repeatable. Default: all but labels and ids."),
    ] = None,
    sample: Annotated[
        list[str] | None, typer.Option(help="Only this sample of an atlas, data or signal; repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="A cut on both jets of an atlas, such as 'pt>500'; repeatable.")
    ] = None,
    sideband: Annotated[float | None, typer.Option(help="Width of each. Default: half the window's.")] = None,
    degree: Annotated[int, typer.Option(help="Of the pass rate's polynomial in the mass.")] = 1,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Each is scored by a model of the others.")] = 5,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    workers: Annotated[int, typer.Option(min=1, help="Local Dask workers.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Discard the folder's hunts.")] = False,
) -> None:
    """Scan a signal's size, training again at each, and set 95% CLs upper limits on it."""
    from jetlens.detectors.resonant.methods import untrained
    from jetlens.studies.resonant.inputs import read_input
    from jetlens.studies.resonant.limits import injection_scan

    if bad := [each for each in listed(size) if not each.isdecimal()]:
        raise JetlensError(f"--size takes whole numbers of events, such as 200,400,800; not {bad[0]!r}.")
    if signal and inject:
        raise JetlensError("With --signal, all of the input is the data. Leave out --inject.")
    detector = untrained(method, n_folds=folds)
    given = read_input(files, mass, feature, samples=sample or [], cuts=where or [])
    data = given.events
    if not sample:
        _refuse_a_mixture(given, with_signal=not signal)

    def signal_events(cuts: list[str]) -> Events:
        names, samples = (signal, []) if signal else (files, sample or [])
        found = read_input(names, mass, list(data.features), samples=samples, cuts=cuts).events
        return _signal_of(found, data) if signal else found[found.labels == 1]

    data, simulated = (data, signal_events(where or [])) if signal else _split(data, inject, seed)
    if where and luminosity is not None:
        kept = len(signal_events(where)) / len(signal_events([]))
        console.print(f"--where keeps {kept:.1%} of the signal, which the cross sections allow for.")
        acceptance *= kept
    labelled = f", {count:,} of them labelled as signal" if (count := (data.labels == 1).sum()) else ""
    console.print(
        f"Data: {len(data):,} events{labelled}. Signal to inject: {len(simulated):,} events. "
        f"Features: {', '.join(data.features)}."
    )
    with progress_bar() as bar:
        scan = injection_scan(
            data.features,
            data.masses,
            simulated.features,
            simulated.masses,
            signal_region,
            output,
            detector=detector,
            sizes=[int(each) for each in listed(size)] or None,
            repeats=repeats,
            cut=cut,
            signal_uncertainty=signal_uncertainty,
            luminosity=luminosity,
            acceptance=acceptance,
            sideband_width=sideband,
            degree=degree,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            on_progress=reporting(bar, "Scanning"),
        )
    _report(scan)
    console.print(f"The results are in {output}.")


def _refuse_a_mixture(given: Input, with_signal: bool) -> None:
    """An atlas may hold data beside simulated background, or several signals, which must not be added up."""
    if given.atlas is None:
        return
    data, background, signals = (
        given.atlas.samples_of(given.events[given.events.labels == label]) for label in (-1, 0, 1)
    )
    if (data and background) or len(signals) > with_signal:
        names = ", ".join(dict.fromkeys(data + background + signals))
        raise JetlensError(
            f"{given.atlas.store.name} holds the samples {names}. "
            "Name those of the data, and the signal if it is among them, each with --sample."
        )


def _signal_of(events: Events, data: Events) -> Events:
    if events.unit and data.unit and events.unit != data.unit:
        raise JetlensError(f"The data are in {data.unit}, and the signal is in {events.unit}. Convert one.")
    if (events.labels == 0).all():
        raise JetlensError("Every event of --signal is labelled as background. Give simulated signal.")
    return events[events.labels != 0]


def _split(events: Events, inject: int, seed: int) -> tuple[Events, Events]:
    """The data of `jetlens hunt --inject`, and the signal events that are not among them."""
    import numpy as np

    from jetlens.studies.resonant.hunts import with_signal

    if not (events.labels == 1).any():
        raise JetlensError("No event is labelled as signal. Give the simulated signal with --signal FILE.")
    rows = np.arange(len(events))
    is_data = np.isin(rows, with_signal(replace(events, ids=rows), inject, seed).ids)
    return events[is_data], events[~is_data]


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
