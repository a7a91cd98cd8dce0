"""The columns that every jet that is read has: sample, is_signal, weight, event and jet."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import folded
from jetlens.io.source import Source
from jetlens.jets.observables import LABELS

USUAL_NAMES = {
    "sample": ("sample",),
    "is_signal": ("is_signal", "issignal", "is_signal_new"),
    "weight": ("weight", "weights", "event_weight", "eventweight", "genweight", "mceventweight"),
    "event": ("event", "event_id", "eventid", "event_number", "eventnumber", "event_no", "evt"),
    "jet": ("jet", "jet_id", "jet_index", "jet_idx"),
}
RESERVED = tuple(USUAL_NAMES)
_TRUTH = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "signal", "sig", "s"), True)
_TRUTH |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "background", "bkg", "bg", "b"), False)
_UNLABELLED = ("-1", "-1.0", "", "data", "unlabelled", "unlabeled")


def complete(given: pd.DataFrame, source: Source) -> pd.DataFrame:
    """What the file says of each jet, with the source's settings on top and defaults for the rest.

    `given` has a column `event`. An extra column named like an observable gets the prefix `input_`.
    """
    table = pd.DataFrame(index=given.index)
    default = source.sample or file_label(source.path)
    if source.sample is None and "sample" in given:
        table["sample"] = given["sample"].astype("string").fillna(default).astype(str)
    else:
        table["sample"] = default
    if source.role is None and "is_signal" in given:
        table["is_signal"] = labels(given["is_signal"])
    else:
        label = {"signal": True, "background": False}.get(source.role or "", pd.NA)
        table["is_signal"] = pd.Series(label, index=given.index, dtype="boolean")
    table["weight"] = source.weight * (numbers(given["weight"], "weight") if "weight" in given else 1.0)
    table["event"] = ids(given["event"], "event")
    table["jet"] = ids(given["jet"], "jet") if "jet" in given else np.int64(0)
    extras = given.drop(columns=list(RESERVED), errors="ignore")
    extras = extras.rename(columns=lambda name: f"input_{name}" if name.lower() in LABELS else name)
    scores = {name: conventional(name) for name in extras if is_score(name)}
    extras = extras.rename(columns={old: new for old, new in scores.items() if new not in extras})
    return pd.concat([table, extras], axis=1)


def is_score(name: str) -> bool:
    return folded(name).startswith("score_")


def conventional(name: str) -> str:
    """The spelling under which a column means something to jetlens.

    >>> [conventional(name) for name in ("Is Signal", "SCORE_AE", "pT")]
    ['is_signal', 'score_AE', 'pT']
    """
    if folded(name) in (*RESERVED, "score"):
        return folded(name)
    return "score_" + name.strip()[len("score_") :] if is_score(name) else name


def file_label(path: str) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zst|zstd)$", "", path)).stem


def labels(values: pd.Series) -> Any:
    """True for signal, False for background and NA for unlabelled, from any usual spelling."""
    found, unknown = truth(values)
    if unknown:
        raise JetlensError(
            f"is_signal holds {unknown[0][:40]!r}. Use 1 for signal and 0 for background, or give a role."
        )
    return found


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
    if values.dtype.kind in "iu" and not values.isna().any():
        exact = len(values) == 0 or values.max() < 2**63
    else:
        floats = numbers(values, name)
        digits = 24 if values.dtype == np.float32 else 53
        exact = bool(((np.abs(floats) <= 2**digits) & (floats == np.round(floats))).all())
    if not exact:
        raise JetlensError(
            f"some {name} ids are missing, fractional or rounded. Store them as 64-bit integers."
        )
    return values.to_numpy(np.int64)


def plain(values: Any) -> Any:
    """A column that pandas and Arrow both take: text in place of bytes, and no half floats."""
    if values.dtype.kind == "S" or (
        values.dtype == object and any(isinstance(v, bytes) for v in values[:100])
    ):
        return np.array([v.decode() if isinstance(v, bytes) else v for v in values.tolist()], dtype=object)
    return values.astype(np.float32) if values.dtype == np.float16 else values
