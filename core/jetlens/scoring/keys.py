"""Choosing the ids that join a user's table to an atlas, and doubting its order where there are none."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from jetlens.errors import JetlensError
from jetlens.io.containers.base import folded
from jetlens.io.identity import truth
from jetlens.io.vocabulary import USUAL_NAMES
from jetlens.store.columns import IDS, find

if TYPE_CHECKING:
    from jetlens.store.store import Store

ORDER = "order"
Keys = dict[str, str]
"""The table's column, by the atlas's column that it must equal."""

_LOOKS_LIKE_ID = re.compile(
    r"(^|[ _.-])(id|idx|index|entry|evt|ev|no|nr|number)$|event|evt|^jet", re.IGNORECASE
)


def choose_keys(
    atlas: Store, table: pd.DataFrame, on: str | Sequence[str] | Mapping[str, str] | None
) -> Keys:
    """Without any keys, the order decides."""
    if on is None:
        return _shared_ids(atlas, table)
    on = [on] if isinstance(on, str) else on
    pairs = dict(on) if isinstance(on, Mapping) else {name: name for name in on}
    if list(pairs) == [ORDER]:
        return {}
    ours, theirs = ["row", *atlas.columns], list(table.columns)
    return {find(key, ours, "The atlas"): find(name, theirs, "The table") for key, name in pairs.items()}


def refuse_unknown_ids(atlas: Store, rest: pd.DataFrame) -> None:
    """Ids that are shuffled, or are the atlas's own after a sort, show that the rows have moved."""
    if not rest.index.is_monotonic_increasing and rest.index.is_unique and is_numeric_dtype(rest.index):
        raise JetlensError(
            "The scores' index is out of order. Pass on='row' if it holds the atlas's row numbers, "
            "or on='order' to take the scores as they come."
        )
    for name in filter(_LOOKS_LIKE_ID.search, rest.columns):
        values = rest[name]
        if values.dtype.kind == "f" and not (values % 1 == 0).all():
            continue
        theirs, ours = pd.Index(values.unique()), pd.Index(pd.unique(atlas.column("event")))
        if len(theirs) == len(ours) and theirs.isin(ours).all():
            moved = not (theirs == ours).all()
        else:
            moved = len(theirs) > max(2, len(values) // 10) and not values.is_monotonic_increasing
        if moved:
            raise JetlensError(
                f"The column {name!r} looks like an id, and is not in the atlas's order. "
                f"Join on it with --on event={name}, or pass --on order to ignore it."
            )


def refuse_other_labels(atlas: Store, rest: pd.DataFrame, rows: np.ndarray) -> None:
    """Samples or labels that contradict those of the jets at `rows` show that the files were swapped."""
    for name in rest.columns:
        if folded(name) == "sample":
            theirs, ours = pd.Index(atlas.samples).get_indexer(rest[name].astype(str)), atlas.sample_codes
        elif folded(name) in (*USUAL_NAMES["is_signal"], "label", "labels"):
            given, unknown = truth(rest[name])
            if unknown:  # Classes, of which any may be the signal.
                continue
            theirs, ours = given.astype("Int8").to_numpy(np.int8, na_value=-1), atlas.labels
        else:
            continue
        if wrong := np.count_nonzero((theirs[rows] != ours) & (theirs[rows] >= 0) & (ours >= 0)):
            raise JetlensError(
                f"Taken in order, its column {name!r} contradicts the atlas for {wrong:,} of {len(atlas):,} "
                "jets. Keep the order of the build's inputs, add `event` and `jet`, or pass --on order."
            )


def _shared_ids(atlas: Store, table: pd.DataFrame) -> Keys:
    theirs = {folded(name): name for name in table.columns}
    named: dict[str, tuple[str, ...]] = {key: (key,) for key in ("row", "sample", *IDS)}
    named |= {key: (key, *_mapped_in_build(atlas, key), *USUAL_NAMES[key]) for key in ("event", "jet")}
    found = {
        key: name
        for key, names in named.items()
        if (name := next(filter(None, map(theirs.get, map(folded, names))), None))
    }
    if "row" in found:  # A spreadsheet may have changed sample names, and row numbers make them needless.
        found.pop("sample", None)
    if "file" in found and not is_numeric_dtype(table[found["file"]]):  # Names, not the inputs' numbers.
        del found["file"]

    keys = {}
    for key, name in found.items():
        # A table's `eventNumber` keeps its name in an atlas, and ids that are text lie beside the numbers.
        text = [] if key == "sample" or is_numeric_dtype(table[name]) else [f"input_{key}"]
        if ours := next((each for each in (*text, name, key) if each in ("row", *atlas.columns)), None):
            keys[ours] = name
    if {"row", "event"} & found.keys():
        return keys
    # Alone, `jet` joins only where it is an id of the whole sample, as in a long-form table without events.
    if found.get("jet") in keys.values() and not atlas.to_pandas(list(keys)).duplicated().any():
        return keys
    return {}


def _mapped_in_build(atlas: Store, key: str) -> list[str]:
    """The names that `--columns` gave for this id."""
    mappings = [each.get("columns") for each in atlas.manifest["provenance"].get("inputs", [])]
    return [str(each[key]) for each in mappings if isinstance(each, dict) and key in each]
