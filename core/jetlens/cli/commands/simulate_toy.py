"""`jetlens simulate toy`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import console, progress_bar
from jetlens.cli.commands.simulate import Seed, simulate
from jetlens.cli.options import Overwrite
from jetlens.files import refuse_existing


@simulate.command()
def toy(
    output: Annotated[Path, typer.Option("--output", "-o", help="A Parquet file.")],
    generator: Annotated[str, typer.Option(help="simple or realistic.")] = "realistic",
    prongs: Annotated[
        list[int] | None, typer.Option(min=1, max=4, help="Repeatable. Default: 1, 2, 3 and 4.")
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, help="Jets for each number of prongs.")
    ] = 10_000,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Toy jets of 1 to 4 prongs, with their splitting angles and momentum fractions. Needs no Pythia."""
    from jetlens.simulate.toy import PRONGS, write_toy_jets

    refuse_existing(output, overwrite)
    chosen = sorted(set(prongs or PRONGS))
    with progress_bar() as bar:
        task = bar.add_task("Showering", total=count * len(chosen))
        write_toy_jets(output, count, chosen, generator.lower(), seed, lambda done: bar.advance(task, done))
    console.print(f"Wrote {count * len(chosen):,} jets to {output}. Next: jetlens train {output} -o my-model")
