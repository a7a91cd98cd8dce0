"""`jetlens distortion`."""

from typing import Annotated

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to


@app.command()
def distortion(
    atlas: AtlasName,
    references: Annotated[
        int, typer.Option(min=2, max=1000, help="Jets that every jet is compared with.")
    ] = 32,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: Annotated[int, typer.Option(min=1)] = 1,
    output: CopyTo = None,
    overwrite: Overwrite = False,
) -> None:
    """Add each jet's distortion on each map, as a column that the dashboard can colour by."""
    with adding_to(atlas, output, overwrite) as opened, progress_bar() as bar:
        task = bar.add_task("Comparing", total=len(opened))
        added = opened.add_distortion(
            references,
            seed=seed,
            threads=threads,
            overwrite=overwrite,
            on_progress=lambda done: bar.advance(task, done),
        )
    for name, values in added.items():
        console.print(
            f"Added {name} to {output or atlas}: mean {values.mean():.1%}, median {values.median():.1%}."
        )
