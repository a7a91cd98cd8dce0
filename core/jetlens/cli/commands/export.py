"""`jetlens export`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app, console
from jetlens.cli.options import AtlasName, Overwrite, listed
from jetlens.cli.slips import existing_file


@app.command()
def export(
    atlas: AtlasName,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .parquet, .csv, .root or .h5 file.")],
    sample: Annotated[list[str] | None, typer.Option(help="Only this sample; repeatable.")] = None,
    where: Annotated[list[str] | None, typer.Option(help="A cut, such as 'mass>100'; repeatable.")] = None,
    polygon: Annotated[
        Path | None,
        typer.Option(
            help="A table of two columns, x and y: only the jets inside these vertices.",
            callback=existing_file,
        ),
    ] = None,
    embedding: Annotated[str | None, typer.Option(help="The polygon's map. Default: the first.")] = None,
    columns: Annotated[list[str] | None, typer.Option(help="Only these columns, beside the ids.")] = None,
    constituents: Annotated[
        bool, typer.Option("--constituents", help="Also write each jet's particles and their fields.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write an atlas's rows, or a selection of them, with their ids and provenance."""
    from jetlens.atlas import Atlas
    from jetlens.view.filters import typed_mask
    from jetlens.view.polygon import read_polygon

    opened = Atlas.open(atlas)
    mask = typed_mask(opened.store, sample or [], where or [])
    selection: dict[str, object] = {"samples": sample or [], "cuts": where or []}
    if polygon is not None:
        vertices, embedding = read_polygon(polygon), embedding or next(iter(opened.maps), "euclidean")
        mask &= opened.select(vertices, embedding)
        selection |= {"embedding": embedding, "polygon": vertices.tolist()}
    opened.export(
        output,
        mask,
        {"selection": selection},
        columns=listed(columns, opened.columns) or None,
        constituents=constituents,
        overwrite=overwrite,
    )
    console.print(f"Wrote {mask.sum():,} of {len(opened):,} jets to {output}.")
