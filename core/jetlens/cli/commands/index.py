"""`jetlens index`."""

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import AtlasName, reporting


@app.command()
def index(atlas: AtlasName) -> None:
    """Build or mend the query index now, so that the first look at a large atlas does not wait for it."""
    from jetlens.atlas import Atlas
    from jetlens.measures.precomputation import precompute

    opened = Atlas.open(atlas)
    with progress_bar() as bar:
        precompute(opened.store, reporting(bar, "Indexing"), thorough=True)
    files = opened.store.index_folder.files()
    if not files:
        console.print(
            f"No index of {opened.name} was kept. It needs a map, and a folder that can be written."
        )
        return
    size, places = sum(file.stat().st_size for file in files), dict.fromkeys(file.parent for file in files)
    console.print(f"The index takes {size / 1e6:,.1f} MB in {' and '.join(map(str, places))}.")
