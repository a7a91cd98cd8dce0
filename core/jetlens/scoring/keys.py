"""Choosing the ids that join a user's table to an atlas, and doubting its order where there are none."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from jetlens.errors import JetlensError
from jetlens.io.containers.parts import has_no_order
from jetlens.io.identity import truth
from jetlens.io.vocabulary import CLASS_NAMES, USUAL_NAMES, event_key, find_name, is_origin
from jetlens.store.columns import IDS, find
from jetlens.store.rows import is_input_index
from jetlens.store.store import Store

ORDER = "order"
Keys = dict[str, str]
"""The table's column, by the atlas's column that it must equal."""

_LOOKS_LIKE_ID = re.compile(
    r"(^|[ _.-])(id|idx|index|entry|evt|ev|no|nr|number)$|event|evt|^jet", re.IGNORECASE
)


def choose_keys(
    store: Store, table: pd.DataFrame, on: str | Sequence[str] | Mapping[str, str] | None
) -> Keys:
    """Without any keys, the order decides."""
    if on is None:
        return _shared_ids(store, table)
    on = [on] if isinstance(on, str) else on
    pairs = dict(on) if isinstance(on, Mapping) else {name: name for name in on}
    if list(pairs) == [ORDER]:
        return {}
    ours, theirs = ["row", *store.columns], list(table.columns)
    return {find(key, ours, "The atlas"): find(name, theirs, "The table") for key, name in pairs.items()}


def refuse_doubtful_parts(store: Store, path: Path | None) -> None:
    """A folder of Parquet files may have two orders, or none. `path` is that of the scores, if any."""
    if path is not None and has_no_order(path):
        raise JetlensError(
            "Its parts have random names, so their order is lost. Save the scores with the columns `event` "
            "and `jet`, or number the parts."
        )
    if store.manifest.provenance.reordered:
        raise JetlensError(
            "The atlas holds its Parquet files in their natural order, with 2 before 10, but pandas and "
            "pyarrow read them in alphabetical order, so scores without ids may land on the wrong jets. Give "
            "the columns `event` and `jet` with them, or pass on='order' (--on order) if they are in the "
            "atlas's order."
        )


def refuse_unknown_ids(store: Store, rest: pd.DataFrame) -> None:
    """Ids that are shuffled, or are the atlas's own after a sort, show that the rows have moved."""
    if not _is_in_order(store, rest.index):
        raise JetlensError(
            "The scores' index is out of order. Pass on='row' if it holds the atlas's row numbers, "
            "or on='order' to take the scores as they come."
        )
    for name in filter(_LOOKS_LIKE_ID.search, rest.columns):
        values = rest[name]
        if values.dtype.kind == "f" and not (values % 1 == 0).all():
            continue
        theirs, ours = pd.Index(values.unique()), pd.Index(pd.unique(store.column("event")))
        if len(theirs) == len(ours) and theirs.isin(ours).all():
            moved = not (theirs == ours).all()
        else:
            moved = len(theirs) > max(2, len(values) // 10) and not values.is_monotonic_increasing
        if moved:
            raise JetlensError(
                f"The column {name!r} looks like an id, and is not in the atlas's order. "
                f"Join on it with --on event={name}, or pass --on order to ignore it."
            )


def refuse_other_labels(store: Store, rest: pd.DataFrame, rows: np.ndarray) -> None:
    """Samples or labels that contradict those of the jets at `rows` show that the files were swapped."""
    for name in rest.columns:
        if find_name([name], USUAL_NAMES["sample"]):
            theirs, ours = pd.Index(store.samples).get_indexer(rest[name].astype(str)), store.sample_codes
        elif find_name([name], (*USUAL_NAMES["is_signal"], *CLASS_NAMES)):
            given, unknown = truth(rest[name])
            if unknown:  # Classes, of which any may be the signal.
                continue
            theirs, ours = given.astype("Int8").to_numpy(np.int8, na_value=-1), store.labels
        else:
            continue
        if wrong := np.count_nonzero((theirs[rows] != ours) & (theirs[rows] >= 0) & (ours >= 0)):
            raise JetlensError(
                f"Taken in order, its column {name!r} contradicts the atlas for {wrong:,} of {len(store):,} "
                "jets. Keep the order of the build's inputs, add `event` and `jet`, or pass --on order."
            )


def refuse_regrouped(store: Store, partitions: pd.DataFrame, rows: np.ndarray) -> None:
    """Partitions sort the rows by their key, so the order holds only if the atlas has it too."""
    for name, values in partitions.items():
        if values.nunique(dropna=False) == 1:
            continue
        own = find_name(store.columns, (f"input_{name}", str(name)))
        if own is not None:
            theirs, ours = pd.factorize(values)[0][rows], pd.factorize(store.column(own))[0]
            if np.array_equal(pd.factorize(theirs)[0], ours):
                continue
        raise JetlensError(
            f"Its rows are grouped by the partition {name!r}, and the atlas's jets are not, so their order "
            "is lost. Save the scores with the columns `event` and `jet`, or pass --on order."
        )


def _is_in_order(store: Store, index: pd.Index) -> bool:
    """Whether an unnamed index shows no sign that its rows have moved."""
    if index.equals(pd.RangeIndex(len(index))) or is_input_index(store.manifest, index):
        return True
    if not is_numeric_dtype(index):
        return False
    if index.is_monotonic_increasing:
        events = pd.Index(pd.unique(store.column("event")))
        are_events = len(events) == index.nunique() and events.isin(index).all()
        return not are_events or events.equals(index.unique())
    # Batches that were put end to end each count from 0.
    return bool(index[0] == 0 and ((np.diff(index) == 1) | (index[1:] == 0)).all())


def _shared_ids(store: Store, table: pd.DataFrame) -> Keys:
    theirs, ours = list(table.columns), ["row", *store.columns]
    spellings: dict[str, tuple[str, ...]] = {
        key: (key, *_mapped_in_build(store, key), *USUAL_NAMES.get(key, ()))
        for key in ("row", "sample", *filter(is_origin, event_key(ours)), *IDS)
    }
    found = {key: name for key, usual in spellings.items() if (name := find_name(theirs, usual))}
    if "row" in found:  # A spreadsheet may have changed sample names, and row numbers make them needless.
        found.pop("sample", None)

    keys: Keys = {}
    for key, name in found.items():
        is_text = key != "sample" and not is_numeric_dtype(table[name])
        # Ids that are text lie beside the numbers, and an atlas may keep an id under its input's name.
        own = [*([f"input_{key}"] if is_text else []), name, key, find_name(ours, spellings[key])]
        if match := next((each for each in own if each in ours), None):
            names_files = is_text and match == "file" and store.column(match).dtype.kind != "O"
            keys |= {} if names_files else {match: name}
    if {"row", "event"} & found.keys():
        return keys
    # Alone, `jet` joins only where it is an id of the whole sample, as in a long-form table without events.
    if found.get("jet") in keys.values() and not store.to_pandas(list(keys)).duplicated().any():
        return keys
    return {}


def _mapped_in_build(store: Store, key: str) -> list[str]:
    """The names that `--columns` gave for this id."""
    mappings = [each.get("columns") for each in store.manifest.provenance.inputs]
    return [str(each[key]) for each in mappings if isinstance(each, dict) and key in each]
