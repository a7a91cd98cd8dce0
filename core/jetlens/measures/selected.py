"""The selected jets themselves: their rows, their samples, and a typical one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jetlens.index.map_index import MapIndex, map_points
from jetlens.index.members import counts, resolve, rows
from jetlens.measures.curves import NO_JETS
from jetlens.measures.resolved import ResolvedView
from jetlens.view.selection import Selection


def composition(resolved: ResolvedView) -> pd.DataFrame:
    """How many of the selected jets each sample gives."""
    table = counts(resolved.index, resolved.selection).samples
    return resolved.described(table, resolved.selection, NO_JETS if table.empty else "")


def selected_jets(resolved: ResolvedView, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The selected jets, indexed by their rows in the atlas, with any flat scores beside the raw ones."""
    chosen = rows(resolved.index, resolved.selection)
    table = resolved.store.to_pandas(columns, chosen)
    table = table.assign(**{name: flat[chosen] for name, flat in resolved.index.flat_columns(table).items()})
    return resolved.described(table, resolved.selection, "" if len(table) else NO_JETS)


def sorted_rows(
    index: MapIndex, selection: Selection, column: str, descending: bool, most: int
) -> np.ndarray:
    """The first rows of a selection in the order of a column. Ties go by row, and no value comes last."""
    keys, found = np.empty(0), np.empty(0, np.int32)
    alphabetical = np.argsort(np.argsort(index.store.samples))
    for places in resolve(index, selection).chunks():
        if column == "sample":
            tiles = np.searchsorted(index.starts, index.places[index.rows[places]], side="right") - 1
            values = alphabetical[index.tile_samples[tiles]].astype(float)
        else:
            values = index.values(column)[places]
        keys = np.concatenate([keys, -values if descending else values])
        found = np.concatenate([found, index.rows[places]])
        if len(keys) > most:
            wanted = ~(keys > np.partition(keys, most)[most])
            keys, found = keys[wanted], found[wanted]
        first = np.lexsort((found, keys))[:most]
        keys, found = keys[first], found[first]
    return found


def typical_row(resolved: ResolvedView) -> int | None:
    """The selected jet that lies nearest to the middle of the others on the map. Signal comes first."""
    found = rows(resolved.index, resolved.selection)
    if not len(found):
        return None
    is_signal = resolved.store.labels[found] == 1
    found = found[is_signal] if is_signal.any() else found
    points = np.column_stack([axis[found] for axis in map_points(resolved.store, resolved.index.embedding)])
    offsets = points - pd.DataFrame(points).median().to_numpy()
    return int(found[np.nan_to_num(np.hypot(*offsets.T), nan=np.inf).argmin()])
