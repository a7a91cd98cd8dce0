"""`jetlens add-kinds`."""

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to, reporting


@app.command()
def add_kinds(atlas: AtlasName, output: CopyTo = None, overwrite: Overwrite = False) -> None:
    """Sort the jets of an atlas into the standard kinds, if its build did not."""
    with adding_to(atlas, output, overwrite) as opened, progress_bar() as bar:
        opened.add_kinds(overwrite=overwrite, on_progress=reporting(bar, "Sorting jets into kinds"))
    console.print(f"Added the kinds of {len(opened):,} jets to {output or atlas}.")
