"""`jetlens info`."""

import json
from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName


@app.command()
def info(
    atlas: AtlasName,
    as_json: Annotated[bool, typer.Option("--json", help="Print the manifest.")] = False,
) -> None:
    """Say what an atlas holds, where it came from, and how well its maps match the EMD."""
    from jetlens.atlas import Atlas
    from jetlens.store.summary import doubts, summary

    opened = Atlas.open(atlas)
    console.print(
        json.dumps(opened.manifest, indent=1)
        if as_json
        else "\n".join([summary(opened.store), *doubts(opened.store)])
    )
