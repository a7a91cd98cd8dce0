"""`jetlens add-scores`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, CopyTo, Lower, Overwrite, adding_to, listed
from jetlens.cli.slips import existing_file


@app.command()
def add_scores(
    atlas: AtlasName,
    file: Annotated[
        Path, typer.Argument(help="CSV, Parquet, NumPy, HDF5 or a flat ROOT tree.", callback=existing_file)
    ],
    name: Annotated[str | None, typer.Option(help="Default: the column's name, or the file's.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="The columns of scores. Default: score and score_*, or the only one."),
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(
            help="Ids to join on, as event,jet or event=COLUMN; or order. Default: the ids both have."
        ),
    ] = None,
    per: Annotated[str | None, typer.Option(help="jet, or event to give an event's jets one score.")] = None,
    lower_is_anomalous: Lower = False,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Jets that the file lacks get NaN, which passes no cut.")
    ] = False,
    tree: Annotated[str | None, typer.Option(help="ROOT tree or HDF5 group.")] = None,
    output: CopyTo = None,
    overwrite: Overwrite = False,
) -> None:
    """Add your own detector's scores to an atlas."""
    keys = {ours: theirs or ours for ours, _, theirs in (entry.partition("=") for entry in listed(on))}
    with adding_to(atlas, output, overwrite) as opened:
        names = opened.add_scores(
            file,
            name,
            columns=listed(column) or None,
            on=keys or None,
            per=per,
            lower_is_anomalous=lower_is_anomalous,
            allow_missing=allow_missing,
            tree=tree,
            overwrite=overwrite,
        )
    joined = opened.store.manifest.detectors[names[0]].joined_on
    how = "in order" if isinstance(joined, str) else f"on {', '.join(joined)}"
    added = ", ".join(f"score_{each}" for each in names)
    console.print(f"Added {added} for {len(opened):,} jets to {output or atlas}, joined {how}.")
