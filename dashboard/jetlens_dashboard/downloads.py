"""The files that a view can be taken away as. These are slow, so call them off the event loop."""

import tempfile
from pathlib import Path

from jetlens.atlas import queries as q
from jetlens.errors import JetlensError
from jetlens_dashboard.catalogue import Exhibit
from jetlens_dashboard.state import State

# A download is held in the memory of both the server and the browser.
MAX_VALUES = 50_000_000


def selection_file(exhibit: Exhibit, state: State, suffix: str) -> bytes:
    index = q.map_index(exhibit.atlas, state.embedding)
    most = MAX_VALUES // len(exhibit.atlas.columns)
    if (selected := q.counts(index, state.selection).selected) > most:
        raise JetlensError(
            f"{selected:,} rows are too many to download; the limit is {most:,}. Copy the Python instead."
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"selection.{suffix}")
        exhibit.atlas.export(path, q.rows(index, state.selection), {"selection": state.selection.to_dict()})
        return path.read_bytes()
