"""Who each jet is: its sample, label and weight, and the event that it belongs to."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.arrays import as_floats, id_codes
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.containers import parts
from jetlens.io.containers.base import listing
from jetlens.io.source import Source
from jetlens.io.vocabulary import (
    CLASS_NAMES,
    IS_BACKGROUND,
    POSSIBLE_CLASS_NAMES,
    USUAL_NAMES,
    class_flags,
    conventional,
    event_key,
    find_name,
    is_background_class,
    is_label,
    is_mask,
    is_score,
    is_variation,
    is_weight,
    standard_names,
)
from jetlens.jets.observables import LABELS

IDS = ("run", "lumi", "event", "jet")
_TRUTH = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "signal", "sig", "s"), True)
_TRUTH |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "background", "bkg", "bg", "b"), False)
_UNLABELLED = ("-1", "-1.0", "", "data", "unlabelled", "unlabeled")


def standardise(
    table: pd.DataFrame, mapping: Mapping[str, str] | None = None, keys: Collection[str] = tuple(USUAL_NAMES)
) -> pd.DataFrame:
    """A flat table with sample, is_signal, weight, event, jet, run and lumi under those standard names.

    Each is added only if the table has it, under any usual name or under the one that `mapping` gives for it.
    The table's own columns and index stay. Ids become exact integers unless they are text. `keys` limits
    the work to some of the standard columns, such as `IDS` for a join.

    >>> table = pd.DataFrame({"eventNumber": [7.0], "genWeight": [-2], "label": [0]})
    >>> standardise(table).iloc[0, 3:].to_dict()
    {'weight': -2.0, 'event': 7, 'is_signal': False}
    """
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()]
        raise JetlensError(f"several columns are named {listing(twice)}. Rename all but one.")
    mapped = {key: name for key, name in (mapping or {}).items() if key in USUAL_NAMES}
    if absent := [name for name in mapped.values() if name not in table]:
        raise JetlensError(f"there is no column {listing(absent)}. Choose from {listing(table.columns)}.")
    free = [name for name in table.columns if name not in mapped.values()]
    found = {key: name for key, name in (standard_names(free, mapped) | mapped).items() if key in keys}
    standard = {key: _standard(table[name], key) for key, name in found.items()}
    if "is_signal" in keys and "is_signal" not in found and (name := find_label(free, table.__getitem__)):
        standard["is_signal"] = from_label(table[name], name)
    elif "is_signal" in keys and "is_signal" not in found and (flags := class_flags(free)):
        standard["is_signal"] = from_class_flags(table[flags])
    if "weight" in keys:
        used = table[found["weight"]] if "weight" in found else None
        others = [name for name in free if name not in found.values() and "weight" not in mapped]
        doubts = unused_weights(
            [name for name in others if is_weight(name) and not table[name].equals(used)], found.get("weight")
        )
        doubts += unused_masks([name for name in free if is_mask(name) and table[name].nunique() == 2])
        for message in doubts:
            warnings.warn(message, JetlensWarning, stacklevel=2)
    displaced = {key: f"input_{key}" for key, name in found.items() if key != name and key in table}
    return table.rename(columns=displaced).assign(**standard)


def _standard(values: pd.Series, key: str) -> Any:
    if key in IDS:
        return _key_part(values, key)
    if key == "is_signal":
        return labels(values)
    return as_floats(values, str(values.name)).astype(np.float64) if key == "weight" else values


def unused_weights(names: Iterable[str], used: str | None) -> list[str]:
    """A warning about the columns that look like weights. Variations of a weight in use need none."""
    unused = [name for name in names if is_weight(name) and not is_score(name)]
    unused = [name for name in unused if not (used and is_variation(name))]
    if not unused:
        return []
    taken = f"The weight is {used} alone" if used else "Every jet has the weight 1"
    return [
        f"{taken}, and {listing(unused, 6)} is not applied. To choose the weight, pass --columns weight=NAME."
    ]


def unused_masks(names: Sequence[str]) -> list[str]:
    """A warning about these columns, which look as if they marked some jets as not valid."""
    if not names:
        return []
    return [f"{listing(names, 6)} looks like a mask, but is not applied. Remove any jets that are not valid."]


def event_codes(table: pd.DataFrame) -> np.ndarray:
    """Each row's event as a number from 0, in order of appearance, going by the whole event key.

    The key is whichever of file, run, luminosity block and event number the table has. A row without an
    event id is an event of its own. If the table has `sample`, and its samples reuse one another's ids,
    the sample is part of the key too. Leave that column out for folds, where merging is the safe mistake.

    >>> event_codes(pd.DataFrame({"run": [1, 1, 2], "event": [7, 7, 7]})).tolist()
    [0, 0, 1]
    """
    names = event_key(map(str, table.columns))
    if not names:
        return np.arange(len(table))
    key = table[names].reset_index(drop=True)
    if "input_event" in key:
        # A file of jets keeps ids that are text beside an `event` that only numbers its entries.
        text = key.pop("input_event")
        if not pd.api.types.is_numeric_dtype(text):
            key[key.columns[-1]] = text.astype(object).where(_given(text), key.iloc[:, -1].astype(object))
    key["_alone"] = np.where(_given(key.iloc[:, -1]), -1, np.arange(len(key)))
    codes = _group_numbers(key)
    if "sample" in table:
        jets = pd.DataFrame({"event": codes, "jet": table["jet"].to_numpy() if "jet" in table else 0})
        if jets.duplicated().any():
            return _group_numbers(pd.DataFrame({"event": codes, "sample": pd.factorize(table["sample"])[0]}))
    return codes


def _given(values: pd.Series) -> pd.Series:
    return values.notna() if pd.api.types.is_numeric_dtype(values) else values.notna() & (values != "")


def _group_numbers(table: pd.DataFrame) -> np.ndarray:
    codes = np.zeros(len(table), np.int64)
    for _, values in table.items():
        own = id_codes(values, gaps_count=True)
        codes = id_codes(codes * (own.max(initial=0) + 1) + own)
    return codes


def complete(given: pd.DataFrame, source: Source) -> pd.DataFrame:
    """What the file says of each jet, with the source's settings on top and defaults for the rest.

    `given` uses the standard names, and has a column `event`. Ids that are text are kept as `input_event`
    and `input_jet`. An extra column that is named like an observable gets the prefix `input_` too.
    """
    table = pd.DataFrame(index=given.index)
    default = source.sample or file_label(source.path)
    if source.sample is None and "sample" in given:
        table["sample"] = given["sample"].astype("string").replace("", pd.NA).fillna(default).astype(str)
    else:
        table["sample"] = default
    if source.role is None and "is_signal" in given:
        table["is_signal"] = labels(given["is_signal"])
    else:
        label = {"signal": True, "background": False}.get(source.role or "", pd.NA)
        table["is_signal"] = pd.Series(label, index=given.index, dtype="boolean")
    table["weight"] = source.weight * (numbers(given["weight"], "weight") if "weight" in given else 1.0)
    given = numbered(given)
    table["event"] = ids(given["event"], "event")
    table["jet"] = ids(given["jet"], "jet") if "jet" in given else np.int64(0)
    for key in ("run", "lumi"):
        if key in given:
            table[key] = _key_part(given[key], key)
    extras = given.drop(columns=list(USUAL_NAMES), errors="ignore")
    extras = extras.rename(columns=lambda name: f"input_{name}" if name.lower() in LABELS else name)
    scores = {name: conventional(name) for name in extras if is_score(name)}
    extras = extras.rename(columns={old: new for old, new in scores.items() if new not in extras})
    return pd.concat([table, extras], axis=1)


def numbered(table: pd.DataFrame, entries: np.ndarray | None = None) -> pd.DataFrame:
    """Move ids that are text to `input_event` and `input_jet`, and let `entries` stand in for the event."""
    text = [key for key in ("event", "jet") if key in table and table[key].dtype.kind == "O"]
    table = table.rename(columns={key: f"input_{key}" for key in text})
    if "event" in table:
        return table
    return table.assign(event=np.arange(len(table)) if entries is None else entries)


def file_label(path: str) -> str:
    """A file's name without its suffix. The parts of a Parquet data set go by their folder's."""
    given = Path(path)
    if parts.is_nameless(given):
        return _without_suffix(parts.root(given))
    if not given.is_file() and (found := parts.parts_of(given)):
        return _without_suffix(given.absolute() if given.is_dir() else parts.root(found[0]))
    return Path(re.sub(r"\.(gz|bz2|xz|zst|zstd)$", "", path)).stem


def _without_suffix(folder: Path) -> str:
    return folder.stem if parts.is_parquet(folder) else folder.resolve().name or "data"


def labels(values: pd.Series) -> Any:
    """True for signal, False for background and NA for unlabelled, from any usual spelling."""
    found, unknown = truth(values)
    if unknown:
        raise JetlensError(
            f"is_signal holds {unknown[0][:40]!r}. Use 1 for signal and 0 for background, or give a role."
        )
    return found


def find_label(names: Sequence[str], peek: Callable[[str], pd.Series]) -> str | None:
    """The column that can stand in for a missing is_signal. `peek` gives some or all values of a column."""
    if name := find_name(names, IS_BACKGROUND):
        return None if truth(peek(name))[1] else name
    names = list(filter(is_label, names))
    for spelling in (*CLASS_NAMES, *POSSIBLE_CLASS_NAMES):
        if (name := find_name(names, [spelling])) is None:
            continue
        values = peek(name)
        if not pd.api.types.is_numeric_dtype(values):
            if values.dropna().astype(str).str.lower().isin(["signal", "background"]).all():
                return name
        elif spelling in CLASS_NAMES or not truth(values)[1]:
            return name
    return None


def from_label(values: pd.Series, name: str) -> Any:
    """is_signal from the column that `find_label` chose. Class 0 is background, and one below 0 unknown."""
    if find_name([name], IS_BACKGROUND):
        return ~labels(values)
    if not pd.api.types.is_numeric_dtype(values):
        return labels(values)
    label = numbers(values, name)
    return pd.arrays.BooleanArray(label > 0, ~(label >= 0))


def from_class_flags(flags: pd.DataFrame) -> Any:
    """is_signal from a column for each class. A jet of no class is unlabelled."""
    is_set = np.column_stack([numbers(values, str(name)) > 0 for name, values in flags.items()])
    is_background = is_set[:, [is_background_class(name) for name in flags]].any(axis=1)
    return pd.arrays.BooleanArray(~is_background, ~is_set.any(axis=1))


def truth(values: pd.Series) -> tuple[Any, list[str]]:
    """The labels, with NA for spellings that are unknown, and those spellings."""
    codes, found = pd.factorize(values)
    spelt = [str(value).strip().lower() for value in found]
    unknown = [value for value in spelt if value not in _TRUTH and value not in _UNLABELLED]
    return pd.array([*(_TRUTH.get(value) for value in spelt), None], dtype="boolean")[codes], unknown


def numbers(values: Any, name: str) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(values.dtype) or values.dtype.kind == "c":
        example = f", such as {str(np.asarray(values).flat[0])[:40]!r}" if values.size else ""
        raise JetlensError(f"{name} holds values that are not real numbers{example}. Choose another column.")
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    return values.to_numpy(np.float64, na_value=np.nan)


def ids(values: pd.Series, name: str) -> np.ndarray:
    """Ids as exact integers: int64, or uint64 where they are too large for that."""
    if (exact := _exact(values, name)) is None:
        raise JetlensError(
            f"some {name} ids are missing, fractional or rounded. Store them as 64-bit integers."
        )
    return exact


def _exact(values: pd.Series, name: str) -> np.ndarray | None:
    if values.dtype.kind in "iu" and not values.hasnans:
        return values.to_numpy(np.uint64 if len(values) and values.max() >= 2**63 else np.int64)
    floats = numbers(values, name)
    digits = 24 if values.dtype == np.float32 else 53
    whole = ((np.abs(floats) <= 2**digits) & (floats == np.round(floats))).all()
    return floats.astype(np.int64) if whole else None


def _key_part(values: pd.Series, key: str) -> Any:
    """An id of a table, which may be text. A run or lumi may also have gaps, as in merged tables."""
    values = values.astype(object) if values.dtype == "category" else values
    values = pd.Series(plain(values.infer_objects().values), values.index)
    if not pd.api.types.is_numeric_dtype(values):
        return values
    if key in ("event", "jet"):
        return ids(values, key)
    return values if (exact := _exact(values, key)) is None else exact


def plain(values: Any) -> Any:
    """A column that pandas and Arrow both take: text in place of bytes, and no half floats."""
    if values.dtype.kind == "S" or (
        values.dtype == object and any(isinstance(v, bytes) for v in values[:100])
    ):
        return np.array([v.decode() if isinstance(v, bytes) else v for v in values.tolist()], dtype=object)
    return values.astype(np.float32) if values.dtype == np.float16 else values
