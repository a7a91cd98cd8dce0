"""`jetlens decorrelate`."""

from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to, listed


@app.command()
def decorrelate(
    atlas: AtlasName,
    detector: Annotated[str, typer.Argument(metavar="DETECTOR", help="One of the atlas's scores.")],
    against: Annotated[
        list[str] | None, typer.Option(help="The columns to be flat in, such as mass,pt. Default: mass.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The new score's name. Default: DETECTOR_flat.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="Fit only background that passes a cut such as 'pt>500'.")
    ] = None,
    jet: Annotated[
        str | None,
        typer.Option(help="In an atlas of two-jet events, fit: heavier (default), lighter or both."),
    ] = None,
    output: CopyTo = None,
    overwrite: Overwrite = False,
) -> None:
    """Add a score on which any cut keeps the same share of the background at every mass."""
    with adding_to(atlas, output, overwrite) as opened:
        columns = listed(against, opened.columns) or True
        added = opened.decorrelate(detector, columns, name, where=where, jet=jet, overwrite=overwrite)
        origin = opened.store.manifest.detectors[added].origin
    console.print(f"Added the score {added} to {output or atlas}: {origin}.")
