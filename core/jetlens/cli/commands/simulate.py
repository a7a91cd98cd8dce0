"""`jetlens simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.errors import JetlensError

simulate = typer.Typer(help="Simulate jets or dijet events into Parquet files.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")

Output = Annotated[Path, typer.Option("--output", "-o", help="Folder of shards. Run again to resume.")]
Samples = Annotated[
    list[str] | None, typer.Option("--sample", help="NAME or NAME=COUNT; repeatable. Default: every class.")
]
Count = Annotated[int, typer.Option("--count", "-n", min=1, help="Size of each sample that names none.")]
Seed = Annotated[int, typer.Option(min=0)]
UseDelphes = Annotated[bool, typer.Option("--delphes", help="Pass the events through Delphes' CMS card.")]
Multiparton = Annotated[
    bool, typer.Option("--mpi", help="Multiparton interactions, at a third of the speed.")
]
ShardSize = Annotated[int, typer.Option(min=1, max=100_000, help="Jets or events per file.")]
Workers = Annotated[int, typer.Option(min=1, help="Processes to run side by side.")]


@simulate.command(
    "jets", help="QCD and ten classes of 2-, 3- and 4-prong jets, with Pythia 8. Counts are jets."
)
@simulate.command(
    "dijets", help="QCD and W' events like the LHC Olympics', with Pythia 8. Counts are events."
)
def with_pythia(
    context: typer.Context,
    output: Output,
    sample: Samples = None,
    count: Count = 1000,
    seed: Seed = 0,
    delphes: UseDelphes = False,
    mpi: Multiparton = False,
    shard_size: ShardSize = 5000,
    workers: Workers = 1,
) -> None:
    from jetlens.simulate import campaign
    from jetlens.simulate.selection import SELECTIONS

    kind = str(context.info_name)
    sizes = {}
    for entry in sample or [process.name for process in SELECTIONS[kind].processes]:
        name, _, size = entry.partition("=")
        if size and not (size.isdecimal() and int(size) > 0):
            raise JetlensError(f"--sample {entry}: the count must be a positive whole number.")
        sizes[name] = int(size or count)
    with progress_bar() as bar:
        task = bar.add_task(f"Simulating {kind}", total=sum(sizes.values()))
        files = campaign.simulate(
            kind,
            sizes,
            output,
            seed=seed,
            delphes=delphes,
            multiparton=mpi,
            shard_size=shard_size,
            workers=workers,
            on_progress=lambda done: bar.advance(task, done),
        )
    console.print(f"{len(files)} shards are in {output}. Next: jetlens build {output} -o my.atlas")
