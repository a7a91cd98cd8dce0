"""`jetlens study` for resonant anomaly detection (arXiv:2310.13057)."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from jetlens.cli.app import console, progress_bar, study
from jetlens.cli.options import Overwrite
from jetlens.cli.slips import existing_file, existing_jets
from jetlens.files import refuse_existing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Sample = Annotated[
    list[str] | None,
    typer.Option(
        "--sample",
        help="Labelled dijet events, in any format of `hunt`; repeatable. Default: dijets.",
        callback=existing_jets,
    ),
]
Folder = Annotated[
    Path, typer.Option("--output", "-o", help="Folder of fits and results. Run again to resume.")
]
Effort = Annotated[
    str, typer.Option(help="quick (a test), reduced, standard (as shipped) or paper (days of CPU).")
]


@study.command("resonant")
def resonant(
    output: Folder,
    sample: Sample = None,
    test: Annotated[
        list[str] | None,
        typer.Option(
            help="Other labelled events to test on, so that the whole sample is trained on; repeatable. "
            "Default: hold out a quarter of the sample."
        ),
    ] = None,
    part: Annotated[
        list[str] | None,
        typer.Option(
            help="fig1 to fig7, noise, references or idealised; repeatable. Default: all but idealised."
        ),
    ] = None,
    effort: Effort = "reduced",
    quick: Annotated[bool, typer.Option("--quick", help="The same as --effort quick.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="For every method. Default: the effort's.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Start no fit after this much CPU time.")
    ] = None,
) -> None:
    """Figs. 1 to 7 of arXiv:2310.13057: CWoLa and ANODE, with trees and networks, among noise features."""
    from jetlens.measures.excess import study as results
    from jetlens.studies import stored
    from jetlens.studies.resonant import figures
    from jetlens.studies.resonant.plan import PARTS
    from jetlens.studies.resonant.runs import Study
    from jetlens.studies.resonant.sample import load

    parts = [name.lower() for name in part] if part else [name for name in PARTS if name != "idealised"]
    work = Study(
        load(sample or ["dijets"]), output, "quick" if quick else effort, load(test) if test else None
    )
    with progress_bar() as bar:
        task = bar.add_task("Fitting", total=len(work.runs(parts, seeds)))
        left = work.run(parts, seeds, minutes, lambda: bar.advance(task))
    summary = work.summary(seeds)
    stored.write(output / "curves.json", summary)
    for name in parts:
        figure: Figure | None
        if name == "fig5":
            decorrelation = work.decorrelation()
            stored.write(output / "decorrelation.json", decorrelation)
            figure = figures.decorrelation(decorrelation)
        else:
            figure = figures.part(name, summary)
        if figure:
            stored.save_figure(figure, output / f"{name}.png")

    table = Table(
        "Method", "Set", "Noise", "Seeds", "SIC at 0.4", "Background left", "Max SIC", "CPU s", box=None
    )
    for curve in sorted(summary["curves"], key=lambda each: (each["variant"], each["method"], each["noise"])):
        values = [
            results.median(curve, key)
            for key in ("sic_at_0.4", "background_at_0.4", "max_sic", "cpu_seconds")
        ]
        cells = (f"{value:.1f}" if value == value else "-" for value in values)
        table.add_row(curve["method"], curve["variant"], str(curve["noise"]), str(len(curve["seed"])), *cells)
    console.print(
        table, f"Medians over seeds, at effort {work.effort_name}. Results and figures are in {output}."
    )
    if left:
        console.print(f"{left} fits are still to do. Run the command again to go on.")


@study.command("dijet-agreement")
def agreement(
    reference: Annotated[
        list[str],
        typer.Argument(
            help="LHC Olympics events with labels, such as CATHODE's arrays.", callback=existing_jets
        ),
    ],
    sample: Sample = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the table as JSON.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """The KS distance of each feature between a simulated sample and the LHC Olympics' signal region."""
    from jetlens.search.features import LHCO
    from jetlens.studies import stored
    from jetlens.studies.resonant import sample as samples

    if output:
        refuse_existing(output, overwrite)
    found = samples.agreement(samples.load(sample or ["dijets"]), samples.load(reference))
    table = Table("", "Events", *LHCO, "mjj", box=None)
    for name, entry in found["classes"].items():
        table.add_row(name, f"{entry['events']:,}", *(f"{value:.3f}" for value in entry["ks"].values()))
    worst = max(entry["ks"][name] for entry in found["classes"].values() for name in LHCO)
    verdict = "within" if worst <= samples.KS_LIMIT else "over"
    console.print(
        table, f"The features' largest distance is {worst:.3f}, {verdict} the limit of {samples.KS_LIMIT}."
    )
    if output:
        stored.write(output, found)


@study.command("dijet-table")
def table(
    inputs: Annotated[
        list[str],
        typer.Argument(help="Simulated shards, or raw LHC Olympics events.", callback=existing_file),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A Parquet file.")],
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A feature, or the set lhco or particles; repeatable. Default: lhco."),
    ] = None,
    bits: Annotated[int, typer.Option(min=4, max=23, help="The binary digits that each feature keeps.")] = 15,
    overwrite: Overwrite = False,
) -> None:
    """Reduce jets to one small row per event, which `hunt` and the studies read far faster."""
    from jetlens.search.events import read_events
    from jetlens.studies.resonant.sample import write_table

    refuse_existing(output, overwrite)
    events = read_events(inputs, features=feature)
    write_table(events, output, bits)
    console.print(f"Wrote {len(events):,} events to {output}.")


@study.command("dijet-atlas")
def atlas(
    shards: Annotated[
        str, typer.Argument(help="The jets from which the sample was made.", callback=existing_file)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The atlas to make.")],
    fits: Annotated[
        Path, typer.Option(help="The folder of `jetlens study resonant`, whose fits are reused.")
    ],
    sample: Sample = None,
    effort: Effort = "reduced",
    events: Annotated[int, typer.Option(min=10, help="At most this many; a fifth of them signal.")] = 20_000,
    compact: Annotated[
        int | None, typer.Option(min=1, help="Keep this many constituents of each jet.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Put held-out signal-region events on the map, with every resonant method's score."""
    from jetlens.studies.resonant.atlas import SETUPS, build_atlas
    from jetlens.studies.resonant.runs import Study
    from jetlens.studies.resonant.sample import load

    refuse_existing(output, overwrite)
    work = Study(load(sample or ["dijets"]), fits, effort)
    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=len(SETUPS))
        options = {"compact": compact, "overwrite": overwrite}
        made = build_atlas(work, shards, output, events, lambda: bar.advance(task), **options)
    console.print(f"{len(made) // 2:,} events are in {output}. Next: jetlens serve {output}")
