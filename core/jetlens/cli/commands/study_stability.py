"""`jetlens study stability`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from jetlens.cli.app import console, study
from jetlens.cli.options import AtlasName, Overwrite
from jetlens.files import refuse_existing, replacing


@study.command()
def stability(
    atlas: AtlasName = "jets",
    embedding: Annotated[str | None, typer.Option(help="The map to measure on. Default: the first.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the ensembles and the subsamples.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for stability.json and stability.pdf.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Figs. 25 and 32 of arXiv:2208.05484: the area-adjusted ROC under other signals, grids and sizes."""
    from jetlens.atlas import Atlas
    from jetlens.studies import stability, stored

    for name in ("stability.json", "stability.pdf") if output else ():
        refuse_existing(Path(output or "", name), overwrite)
    results = stability.measure(Atlas.open(atlas), embedding, seed)
    header = ("Settings", "AUC range", "Area AUC range", "Random range", "Order kept", "Gap reversed")
    table = Table(Column("What changes", no_wrap=True), *header, box=None, pad_edge=False)
    for kind, row in stability.summary(results).iterrows():
        cells = (
            format(value, form) for value, form in zip(row, (".0f", *[".3f"] * 3, ".0%", ".3f"), strict=True)
        )
        table.add_row(str(kind), *("-" if cell.startswith("nan") else cell for cell in cells))
    console.print(table)
    console.print("A range is the highest less the lowest, averaged over detectors. Order is by area AUC.")
    if output:
        from jetlens.plot.style import render

        stored.write(output / "stability.json", results)
        with replacing(output / "stability.pdf") as temporary:
            temporary.write_bytes(render(stability.figure(results), "pdf"))
        console.print(f"Wrote stability.json and stability.pdf to {output}.")
