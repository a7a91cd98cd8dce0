"""Finding, for each jet of an atlas, its row in a user's table."""

import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.identity import ids
from jetlens.io.vocabulary import event_key
from jetlens.scoring.keys import Keys
from jetlens.store.columns import as_text, numbers
from jetlens.store.store import Store


def match(store: Store, table: pd.DataFrame, keys: Keys, per: str | None, allow_missing: bool) -> np.ndarray:
    """Row numbers of `table`, or -1 for a jet that it lacks."""
    if not keys:
        return _by_order(store, len(table), per)
    ours = store.to_pandas([key for key in keys if key != "row"])
    ours = ours.assign(row=np.arange(len(store)))[list(keys)]
    ours = ours.astype({key: np.int64 for key in keys if ours[key].dtype.kind in "iu"})
    ours = ours.assign(**{key: as_text(ours[key]) for key in keys if not is_numeric_dtype(ours[key])})
    theirs = pd.DataFrame({key: _like(table[name], ours[key]) for key, name in keys.items()})
    codes = _group_numbers(pd.concat([ours, theirs], ignore_index=True))
    wanted, offered = codes[: len(ours)], codes[len(ours) :]
    described = ", ".join(keys)
    _refuse_ambiguous(store, wanted, keys, per)

    repeated = pd.Series(offered).duplicated().to_numpy()
    if repeated.any():
        hint = "Add a column `jet` (0 for an event's first jet), or remove" if "jet" not in keys else "Remove"
        raise JetlensError(
            f"{repeated.sum():,} of its {len(table):,} rows are duplicates by {described}, such as "
            f"{_example(theirs, repeated)}. {hint} them."
        )
    place = np.full(codes.max() + 1, -1)
    place[offered] = np.arange(len(offered))
    rows = place[wanted]
    missing, unknown = rows < 0, ~np.isin(offered, wanted)
    if missing.all() or (missing.any() and not allow_missing):
        remedy = "Complete it, or pass --allow-missing to score them NaN"
        if missing.all():
            remedy = "Check the ids, or choose them with --on"
        such = f", such as {_example(theirs, unknown)}" if unknown.any() else ""
        raise JetlensError(
            f"{missing.sum():,} of the atlas's {len(store):,} jets are missing from it, such as "
            f"{_example(ours, missing)}, and {unknown.sum():,} of its {len(table):,} rows match no jet"
            f"{such}. {remedy}."
        )
    if unknown.any():
        message = (
            f"{unknown.sum():,} of {len(table):,} rows match no jet, such as {_example(theirs, unknown)}."
        )
        warnings.warn(message, JetlensWarning, stacklevel=5)
    return rows


def _by_order(store: Store, n_rows: int, per: str | None) -> np.ndarray:
    if per != "event" and n_rows == len(store):
        return np.arange(n_rows)
    events = store.events()
    n_events = events.max() + 1
    if per == "event" and n_rows == n_events:
        return events
    remedy = "Give a row for each, or add columns `event` and `jet` to join on"
    if n_rows == n_events:
        remedy = "If they are per event, pass --per event"
    elif n_left_out := sum(store.manifest.provenance.left_out.values()):
        remedy = f"The build left out {n_left_out:,}, so add columns `event` and `jet` to join on"
    raise JetlensError(
        f"There are {n_rows:,} scores for {len(store):,} jets in {n_events:,} events. {remedy}."
    )


def _refuse_ambiguous(store: Store, wanted: np.ndarray, keys: Keys, per: str | None) -> None:
    """Jets may share a row only if they are of one event."""
    n_distinct = wanted.max() + 1
    if n_distinct == len(store):
        return
    per = per or ("jet" if "jet" in keys else "event")
    if per == "event":
        pairs = pd.DataFrame({"key": wanted, "event": store.events()})
        if _group_numbers(pairs).max() + 1 == n_distinct:
            return
    others = [
        name
        for name in ("sample", *event_key(store.columns), "jet")
        if name in store.columns and name not in keys
    ]
    raise JetlensError(
        f"The atlas's {len(store):,} jets have only {n_distinct:,} distinct values of {', '.join(keys)}, "
        f"which cannot tell its {per}s apart. "
        f"Join on more of: {', '.join([*others, 'row'])}; or pass --on order."
    )


def _like(theirs: pd.Series, ours: pd.Series) -> np.ndarray | pd.Series:
    # Where only some inputs have an id, such as `run`, the atlas and its exports hold NaN for the others.
    if (empty := int(theirs.isna().sum())) and not (ours.hasnans or (ours == "").any()):
        raise JetlensError(
            f"{empty:,} of its {len(theirs):,} rows are missing the id {theirs.name!r}. Fill it in."
        )
    if ours.dtype.kind in "iu":
        return (
            theirs.to_numpy(np.uint64).view(np.int64)
            if theirs.dtype.kind == "u"
            else ids(theirs, str(theirs.name))
        )
    return numbers(theirs).astype(ours.dtype) if ours.dtype.kind == "f" else as_text(theirs)


def _group_numbers(table: pd.DataFrame) -> np.ndarray:
    return table.groupby(list(table.columns), sort=False, dropna=False, observed=True).ngroup().to_numpy()


def _example(table: pd.DataFrame, mask: np.ndarray) -> str:
    row = int(np.argmax(mask))
    return " ".join(f"{name}={str(table[name].iloc[row])[:40]}" for name in table.columns)
