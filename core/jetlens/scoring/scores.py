"""Scores computed elsewhere, matched to an atlas's jets by id or by order."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from jetlens.arrays import aligned, as_column
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.identity import file_label
from jetlens.io.tables import read_table
from jetlens.io.vocabulary import is_bookkeeping
from jetlens.scoring.joining import match
from jetlens.scoring.keys import (
    ORDER,
    Keys,
    choose_keys,
    refuse_doubtful_parts,
    refuse_other_labels,
    refuse_regrouped,
    refuse_unknown_ids,
)
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import IDS, LABELS, SCORE_PREFIX, find, numbers
from jetlens.store.rows import warn_if_unshuffled
from jetlens.store.store import Store


def add_scores(
    store: Store,
    scores: Any,
    name: str | None,
    columns: str | Sequence[str] | None,
    on: str | Sequence[str] | Mapping[str, str] | None,
    per: str | None,
    lower_is_anomalous: bool,
    allow_missing: bool,
    tree: str | None,
    overwrite: bool,
) -> tuple[str, ...]:
    values, origin = joined_scores(
        store, scores, name, columns, on, per, lower_is_anomalous, allow_missing, tree
    )
    store_scores(store, values, origin, overwrite)
    return tuple(values)


def joined_scores(
    store: Store,
    scores: Any,
    name: str | None = None,
    columns: str | Sequence[str] | None = None,
    on: str | Sequence[str] | Mapping[str, str] | None = None,
    per: str | None = None,
    lower_is_anomalous: bool = False,
    allow_missing: bool = False,
    tree: str | None = None,
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """A score for each jet by detector name, and where they came from. Nothing is written."""
    if per not in (None, "jet", "event"):
        raise JetlensError(f"Scores are per jet or per event, not per {per!r}.")
    from_file = isinstance(scores, str | os.PathLike)
    given = read_table(scores, tree=tree) if from_file else _as_table(scores)
    partitions = given.attrs.get("partitions", []) if from_file else []
    table = _with_ids_from_index(given, on)
    try:
        keys = choose_keys(store, table, on)
        chosen = _score_columns(table, columns, keys, partitions)
        order_assumed = on is None and not keys
        if order_assumed:
            refuse_doubtful_parts(store, Path(scores).expanduser() if from_file else None)
            refuse_unknown_ids(store, table.drop(columns=chosen))
            for each in scores.values() if isinstance(scores, Mapping) else [scores]:
                warn_if_unshuffled(store.manifest, each, "the scores")
        names = _names(chosen, name, file_label(os.fspath(scores)) if from_file else None)
        rows = match(store, table.reset_index(drop=True), keys, per, allow_missing)
        if order_assumed:
            refuse_other_labels(store, table.drop(columns=chosen), rows)
            refuse_regrouped(store, table.filter(partitions), rows)
        sign = -1 if lower_is_anomalous else 1
        values = {
            names[column]: np.where(rows < 0, np.nan, sign * numbers(table[column])[rows])
            for column in chosen
        }
    except JetlensError as error:
        raise JetlensError(f"{scores}: {error}" if from_file else str(error)) from None
    origin = {
        "origin": f"file {Path(scores).name}" if from_file else "values from Python",
        "joined_on": list(keys) or ORDER,
        "negated": lower_is_anomalous,
    }
    return values, origin


def store_scores(
    store: Store, values: Mapping[str, np.ndarray], origin: dict[str, Any], overwrite: bool
) -> None:
    """Add one score for each jet, by detector name, and say how many are NaN."""
    named = {SCORE_PREFIX + name: scores for name, scores in values.items()}
    check_free(store, named, overwrite)
    for name, scores in values.items():
        if np.isnan(scores).all():
            raise JetlensError(f"Every score of {name!r} is NaN or empty. Check what produced them.")
    add_columns(store, named, overwrite, dict.fromkeys(values, origin))
    for name in values:
        if count := store.manifest.detectors[name].n_nan:
            message = f"{count:,} of {len(store):,} scores of {name!r} are NaN. Those jets pass no cut."
            warnings.warn(message, JetlensWarning, stacklevel=4)


def _as_table(scores: Any) -> pd.DataFrame:
    if isinstance(scores, pd.DataFrame):
        return scores
    if isinstance(scores, pd.Series):
        return scores.to_frame("score" if scores.name is None else scores.name)
    names = scores if isinstance(scores, Mapping) else _field_names(scores)
    given = {str(name): scores[name] for name in names} or {"score": scores}
    values = aligned(**given)
    flat = {name: as_column(each, name) for name, each in zip(given, values, strict=True)}
    if len(set(map(len, flat.values()))) != 1:
        raise JetlensError("The columns of scores must be flat arrays of one length.")
    indexes = [each.index for each in values if isinstance(each, pd.Series | pd.DataFrame)]
    return pd.DataFrame(flat).set_axis(indexes[0]) if indexes else pd.DataFrame(flat)


def _field_names(scores: Any) -> Sequence[str]:
    """The columns of a structured NumPy array, an Awkward record array, or an Arrow or Polars table."""
    found = (getattr(scores, name, None) for name in ("fields", "column_names", "columns"))
    return getattr(getattr(scores, "dtype", None), "names", None) or next(filter(None, found), ())


def _with_ids_from_index(table: pd.DataFrame, on: Any) -> pd.DataFrame:
    table, index = table.rename(columns=str), table.index
    if all(name is not None and name not in table for name in index.names):
        return table.reset_index()
    if on == "row" and "row" not in table:
        return table.reset_index(names="row")
    return table


def _score_columns(
    table: pd.DataFrame, columns: str | Sequence[str] | None, keys: Keys, partitions: Sequence[str]
) -> list[str]:
    available = list(table.columns)
    if columns:
        return [
            find(name, available, "The table")
            for name in ([columns] if isinstance(columns, str) else columns)
        ]
    if marked := [name for name in available if name == "score" or name.startswith(SCORE_PREFIX)]:
        return marked
    others = [name for name in available if name not in (*keys.values(), *LABELS, *IDS, *partitions, "row")]
    others = [name for name in others if not is_bookkeeping(name)] or others
    candidates = [name for name in others if is_numeric_dtype(table[name])] or others
    if len(candidates) != 1:
        raise JetlensError(
            f"Name the column of scores with --column. The table has: {', '.join(available[:40])}."
        )
    return candidates


def _names(chosen: list[str], name: str | None, file_name: str | None) -> dict[str, str]:
    if name is not None:
        if len(chosen) > 1:
            raise JetlensError(f"One name cannot serve {', '.join(chosen[:40])}. Choose one with --column.")
        return {chosen[0]: name.removeprefix(SCORE_PREFIX)}
    names = {}
    for column in chosen:
        anonymous = column == "score" or (len(chosen) == 1 and re.fullmatch(r"column_\d+|arr_0", column))
        if anonymous and file_name is None:
            raise JetlensError("The scores need a name, as in add_scores(values, name='mine').")
        names[column] = (str(file_name) if anonymous else column).removeprefix(SCORE_PREFIX)
    if len(set(names.values())) < len(names):
        raise JetlensError(
            f"Two of {', '.join(chosen[:40])} would get the same name. Choose one with --column."
        )
    return names
