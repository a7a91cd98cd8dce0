"""`jetlens combine`."""

from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to, listed


@app.command()
def combine(
    atlas: AtlasName,
    detectors: Annotated[list[str], typer.Argument(metavar="DETECTOR...", help="Two or more of its scores.")],
    name: Annotated[str | None, typer.Option(help="The new score's name. Default: A_or_B.")] = None,
    flat: Annotated[
        list[str] | None,
        typer.Option(help="Make each score flat in these columns first, such as mass,softdrop_mass."),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="Rank by the background that passes a cut such as 'pt>500'.")
    ] = None,
    jet: Annotated[
        str | None,
        typer.Option(help="In an atlas of two-jet events, rank by: heavier (default), lighter or both."),
    ] = None,
    view: Annotated[
        str | None, typer.Option(help="Take the samples and filters of a saved view: a file or a link.")
    ] = None,
    output: CopyTo = None,
    overwrite: Overwrite = False,
) -> None:
    """Add a score that keeps a jet when any of several detectors does."""
    with adding_to(atlas, output, overwrite) as opened:
        names, columns = listed(detectors, opened.detectors), listed(flat, opened.columns) or None
        added = opened.combine(
            names, name, view=view, flat=columns, where=where, jet=jet, overwrite=overwrite
        )
        origin = opened.store.manifest.detectors[added].origin
    console.print(f"Added the score {added} to {output or atlas}: {origin}.")
