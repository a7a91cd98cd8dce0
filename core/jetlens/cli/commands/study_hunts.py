"""The `jetlens study` commands that try to fool a hunt and its classifier."""

from collections.abc import Collection
from statistics import NormalDist, median
from typing import Annotated

import typer
from rich.table import Table

from jetlens.cli.app import console, progress_bar, study
from jetlens.cli.commands.study_resonant import Folder, Sample
from jetlens.errors import JetlensError

Only = Annotated[list[str] | None, typer.Option(help="Only the one of this name; repeatable.")]


def _chosen(only: list[str] | None, known: Collection[str]) -> list[str]:
    names = [name.lower() for name in only or known]
    unknown = [name for name in names if name not in known]
    if unknown:
        raise JetlensError(f"Unknown name {unknown[0]!r}. Choose from {', '.join(known)}.")
    return names


@study.command("resonant-trials")
def trials(
    output: Folder,
    sample: Sample = None,
    method: Annotated[str, typer.Option(help="A method of `jetlens hunt`.")] = "cwola",
    trials: Annotated[
        int, typer.Option(min=0, help="Of each kind. With 0, only the whole sample is hunted.")
    ] = 20,
) -> None:
    """Hunt in background alone, to check the significances and to show any sculpting."""
    from jetlens.atlas.hunting import Hunt
    from jetlens.search.methods import untrained
    from jetlens.studies import stored
    from jetlens.studies.resonant import figures
    from jetlens.studies.resonant.sample import load
    from jetlens.studies.resonant.trials import background_trials

    untrained(method)
    with progress_bar() as bar:
        task = bar.add_task("Hunting", total=1 + 2 * trials)
        found = background_trials(
            load(sample or ["dijets"]), output, method, trials, lambda: bar.advance(task)
        )
    stored.write(output / f"trials-{method}.json", found)
    stored.save_figure(figures.trials(found), output / f"trials-{method}.png")
    whole = Hunt.model_validate(found["whole"])
    whole.save(output / f"spectra-{method}.png", overwrite=True)
    for cut in found["whole"]["windows"][0]["cuts"]:
        tilt = "-" if cut["tilt"] is None else f"{cut['tilt']:.2f}"
        console.print(
            f"Whole sample, {100 * cut['efficiency']:g}% kept: Z = {cut['significance']:+.2f}, tilt {tilt}"
        )
    table = Table("Trials", "Kept", "Mean Z", "Spread", "Uncorrected", "Largest", "p(normal)", box=None)
    for kind in ("disjoint", "shuffled"):
        for cut in found[kind]:
            cells = (
                f"{cut[key]:.2f}"
                for key in ("mean", "spread", "counting_spread", "largest", "normal_p_value")
            )
            table.add_row(f"{len(cut['significances'])} {kind}", f"{100 * cut['efficiency']:g}%", *cells)
    console.print(table)


@study.command("resonant-dependences")
def dependences(
    output: Folder,
    sample: Sample = None,
    only: Only = None,
    signal: Annotated[int, typer.Option(min=1, help="Events to inject.")] = 900,
) -> None:
    """Make the features follow the mass in many ways, and hunt with and without a signal."""
    from jetlens.studies import stored
    from jetlens.studies.resonant.dependences import DEPENDENCES
    from jetlens.studies.resonant.sample import load
    from jetlens.studies.resonant.trials import dependence_trials

    names = _chosen(only, DEPENDENCES)
    with progress_bar() as bar:
        task = bar.add_task("Hunting", total=3 * len(names))
        found = dependence_trials(
            load(sample or ["dijets"]), output, names, signal, lambda: bar.advance(task)
        )
    stored.write(output / "dependences.json", found)
    table = Table("Dependence", "Held out", "Background", f"{signal:,} signal", "Kept, local", box=None)
    for row in found["dependences"]:
        cells = (row[kind]["global"] for kind in ("background", "signal"))
        shown = ("refused" if value is None else f"{value:.1f}" for value in cells)
        table.add_row(row["name"], "yes" * row["held_out"], *shown, f"{row['kept']['local']:.1f}")
    console.print(
        table,
        "Global significances. The last column is the local one with the dependence kept and the checks "
        "ignored: in background alone, but for `none` with the signal.",
    )


@study.command("resonant-toys")
def toys(
    output: Folder,
    sample: Sample = None,
    hunts: Annotated[int, typer.Option(min=1)] = 200,
    events: Annotated[int, typer.Option(min=1000, help="In each hunt.")] = 3000,
    toys: Annotated[int, typer.Option(min=1, help="For each hunt.")] = 4,
) -> None:
    """Check that the global p-values of hunts in background alone are uniform or conservative."""
    from jetlens.studies import stored
    from jetlens.studies.resonant.sample import load
    from jetlens.studies.resonant.trials import toy_trials

    with progress_bar() as bar:
        task = bar.add_task("Hunting", total=hunts)
        found = toy_trials(load(sample or ["dijets"]), output, hunts, events, toys, lambda: bar.advance(task))
    stored.write(output / "toys.json", found)
    given = [NormalDist().cdf(-value) for value in found["global_significances"] if value is not None]
    table = Table("p at most", "Expected", "Own toys", "All toys", "Formula", box=None)
    for level in (0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8):
        kinds = found["p_values"], found["pooled_p_values"], given
        counts = (str(sum(value <= level + 1e-9 for value in values)) for values in kinds)
        table.add_row(f"{level:g}", f"{level * hunts:g}", *counts)
    console.print(table, f"Numbers of hunts, of {hunts}. {hunts - len(given)} failed a check.")


@study.command("resonant-signals")
def signals(
    output: Folder,
    only: Only = None,
    noise: Annotated[int, typer.Option(min=16, help="Features of pure noise.")] = 16,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    """Compare the default classifier with its screened and its plain trees, on a suite of varied signals."""
    from jetlens.studies import stored
    from jetlens.studies.resonant.signals import SIGNALS, suite

    names = _chosen(only, SIGNALS)
    with progress_bar() as bar:
        task = bar.add_task("Fitting", total=seeds * len(names))
        found = suite(output, names, noise, seeds, lambda: bar.advance(task))
    stored.write(output / f"signals-{noise}.json", found)
    table = Table("Signal", "Held out", "Default", "Screened", "Plain", "Screened share", box=None)
    for row in found["signals"]:
        cells = (f"{median(row[key]):.2f}" for key in ("mixed", "screened", "plain", "screened_share"))
        table.add_row(row["name"], "yes" * row["held_out"], *cells)
    console.print(table, f"The highest SIC among {noise} noise features, as the median of {seeds} seeds.")
