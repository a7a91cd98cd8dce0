"""Events for a resonance search: a resonant mass and features, from jets or from a table."""

import hashlib
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens.detectors.features import named
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.containers.base import folded, listing
from jetlens.io.containers.opening import blaming, opened
from jetlens.io.containers.parts import parts_of
from jetlens.io.identity import from_class_flags, ids, labels
from jetlens.io.layouts.recognition import CATHODE_SHAPES
from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source
from jetlens.io.tables import read_table
from jetlens.io.vocabulary import (
    IS_BACKGROUND,
    USUAL_NAMES,
    class_flags,
    find_name,
    is_bookkeeping,
    is_label,
    is_variation,
    is_weight,
)
from jetlens.jets.container import Jets
from jetlens.jets.stacking import stack_tables
from jetlens.search import dijets
from jetlens.search.dijets import LHCO_COLUMNS, dijet_features
from jetlens.search.features import LHCO, expanded
from jetlens.view.filters import AnyFilter, Filter

SHIPPED = "dijets"
MASS_NAMES = ("mjj", "m_jj")

_QUANTITY = re.compile(r"\W{0,2}\d[\d.,]*([eE][-+]?\d+)?(\s*[^\W\d][\w/^]*|\s*%)?")
_LEAST_COUNTED = 20
_PEEKED = 1000

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True, eq=False)
class Events:
    """`labels` is 1 for signal, 0 for background and -1 where unknown. `unit` is "" if the file is silent."""

    masses: np.ndarray
    features: pd.DataFrame
    labels: np.ndarray
    ids: np.ndarray
    weights: np.ndarray
    mass_name: str = "mjj"
    unit: str = ""

    def __len__(self) -> int:
        return len(self.masses)

    def __getitem__(self, rows: np.ndarray) -> "Events":
        features = self.features.iloc[rows].reset_index(drop=True)
        arrays: dict[str, Any] = {
            name: getattr(self, name)[rows] for name in ("masses", "labels", "ids", "weights")
        }
        return replace(self, features=features, **arrays)

    def rows_with_signal(self, count: int, seed: int) -> np.ndarray:
        """A mask of all but the events labelled as signal, and `count` of those, drawn at random."""
        signal = np.flatnonzero(self.labels == 1)
        if (self.labels < 0).all():
            raise JetlensError(
                "The events have no truth labels, so there is no signal to inject. Leave out --inject."
            )
        if count > len(signal):
            raise JetlensError(
                f"Cannot inject {count:,} signal events: only {len(signal):,} are labelled as signal."
            )
        keep = self.labels != 1
        keep[np.random.default_rng(seed).choice(signal, count, replace=False)] = True
        return keep

    def with_signal(self, count: int, seed: int) -> "Events":
        return self[self.rows_with_signal(count, seed)]

    @property
    def mass_title(self) -> str:
        return f"{self.mass_name} [{self.unit}]" if self.unit else self.mass_name

    def to_pandas(self) -> pd.DataFrame:
        is_signal = pd.arrays.BooleanArray(self.labels == 1, self.labels < 0)
        masses = pd.DataFrame({self.mass_name: self.masses})
        table = pd.concat([masses, self.features], axis=1).assign(is_signal=is_signal, event=self.ids)
        return table.assign(weight=self.weights) if self.is_weighted else table

    @property
    def is_weighted(self) -> bool:
        """Whether the weights differ. A missing one counts as different."""
        return not (self.weights == self.weights[:1]).all()


def one_column(events: Events, column: str) -> pd.Series:
    """The feature of events that were read with only this `column`, for a cut on whole events."""
    if events.features.shape[1] > 1:
        raise JetlensError(f"Each jet has its own {column}. Cut on {' or '.join(events.features)}.")
    return events.features.iloc[:, 0]


def passing(cut: AnyFilter, values_of: Callable[[str], np.ndarray]) -> np.ndarray:
    """A mask of the events that pass a cut, given each column's values."""
    if cut.signal_only:
        raise JetlensError(f"The cut {cut.describe()!r} depends on the truth, which a search must not know.")
    values = cache(values_of)

    def passes(one: Filter) -> np.ndarray:
        return one.passes(values(one.column))

    return passes(cut) if isinstance(cut, Filter) else cut.combined(passes)


def fingerprint(*columns: Any) -> str:
    """A short hash of some columns of numbers, which changes if any value or the order of the rows does."""
    return hashlib.sha256(np.column_stack(columns).tobytes()).hexdigest()[:16]


def file_names(given: Any) -> list[str]:
    """The paths that `given` names. There are none if it holds the events themselves."""
    names = given if isinstance(given, list | tuple) else [given]
    if not names:
        raise JetlensError("The list of inputs is empty. Give at least one file.")
    return [str(name) for name in names] if all(isinstance(name, str | PathLike) for name in names) else []


def read_events(
    given: Any, mass: str | None = None, features: Sequence[str] | None = None, of_jets: Sequence[str] = LHCO
) -> Events:
    """Events from files, folders or globs, a shipped sample such as "dijets", `Jets` or a table.

    Jets and raw events give `mjj` in GeV and, unless others are named, the features `of_jets`. The LHC
    Olympics feature files give `LHCO` in GeV, and CATHODE arrays the same in TeV. In any other table, `mass`
    names the resonant column (default `mjj`) and the features are the other numeric columns, except truth
    labels, weights and event numbers.
    """
    names = file_names(given)
    if names:
        return _read_files(names, mass, features, of_jets)
    if isinstance(given, Jets):
        features = expanded(features or of_jets)
        table, unit = dijets.from_memory(given, features), "GeV"
    else:
        table, unit = named(given, "the table"), ""
    if not isinstance(table, pd.DataFrame):
        raise JetlensError(
            f"Cannot search a {type(given).__name__}. Give an atlas, Jets, files, or named columns."
        )
    table = table.rename(columns=str).reset_index(drop=True)
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise JetlensError(f"The table has two columns named {name!r}. Rename one.")
    if mass is None:
        mass = next((name for name in table if folded(name) in MASS_NAMES), "mjj")
    try:
        return _from_table(table, mass, features, unit)
    except JetlensError as error:
        raise JetlensError(f"The events: {error}") from None


def files_read(names: Sequence[str]) -> list[Path]:
    """Every file that `read_events` reads for these names."""
    return [file for source in _sources(names) for file in parts_of(Path(source.path))]


def _sources(names: Sequence[str]) -> list[Source]:
    return [source for name in names for source in Source(_resolved(name)).files()]


def _read_files(
    names: list[str], mass: str | None, features: Sequence[str] | None, of_jets: Sequence[str]
) -> Events:
    sources = _sources(names)
    parts = [_read_file(source, mass, features, of_jets) for source in sources]
    first = parts[0]
    for source, part in zip(sources, parts, strict=True):
        if set(part.features) != set(first.features) or part.unit != first.unit:
            raise JetlensError(
                f"{source.path}: its features or units differ from those of {sources[0].path}. "
                "Give files of one kind, or choose common columns with --feature."
            )
    return replace(
        first,
        masses=np.concatenate([part.masses for part in parts]),
        features=pd.concat([part.features for part in parts], ignore_index=True),
        labels=np.concatenate([part.labels for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        ids=stack_tables([pd.DataFrame({"event": part.ids}) for part in parts])["event"].to_numpy(),
    )


def _resolved(name: str | PathLike[str]) -> str:
    shipped = str(name) in pretrained.sample_names() and not Path(name).exists()
    return str(pretrained.SAMPLES / f"{name}.parquet" if shipped else name)


def _read_file(
    source: Source, mass: str | None, features: Sequence[str] | None, of_jets: Sequence[str]
) -> Events:
    with opened(source.path) as file:
        column = file.find(mass) if mass else file.find(*MASS_NAMES)
        is_lhco, is_cathode = bool(file.find("pxj1")), file.shapes in CATHODE_SHAPES
        columns, has_lists = listing(file.shapes), any(file.shapes.values())
    wants_dijets = mass is None or folded(mass) in MASS_NAMES
    if column == "mjj" and has_lists and _holds_jets(source):
        column = None
    if column or not wants_dijets:
        table = read_table(source.path).reset_index(drop=True)
        unit = "GeV" if Path(source.path).parent == pretrained.SAMPLES else ""
    elif is_cathode:
        table, unit = read_table(source.path), "TeV"
        table.columns = ["mjj", *LHCO, "is_signal"][: table.shape[1]]
    elif is_lhco:
        table, unit = _from_lhco_features(source.path), "GeV"
    else:
        features = expanded(features or of_jets)
        table, unit = dijets.from_file(source, columns, features), "GeV"
    with blaming(source.path):
        return _from_table(table, column or ("mjj" if wants_dijets else str(mass)), features, unit)


def _holds_jets(source: Source) -> bool:
    """Whether a file with the events' mass has a row for each jet, with its particles."""
    try:
        first, _ = read_chunk(plan(source, _PEEKED)[0])
    except JetlensError:
        return False
    return "mjj" in first.columns and bool(first.columns.duplicated(["event", "mjj"]).any())


def _from_lhco_features(path: str) -> pd.DataFrame:
    table = read_table(path).reset_index(drop=True)
    with blaming(path):
        jets = [table[[_column(table, f"{name}j{k}") for name in LHCO_COLUMNS]].to_numpy() for k in (1, 2)]
    kept = [name for name in table if is_bookkeeping(name)]
    return pd.concat([dijet_features(*jets), table[kept]], axis=1)


def _from_table(table: pd.DataFrame, mass: str, features: Sequence[str] | None, unit: str) -> Events:
    mass = _column(table, mass)
    truth = sorted(filter(is_label, table), key=lambda name: not find_name([name], USUAL_NAMES["is_signal"]))
    numeric = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
    if features:
        chosen = list(dict.fromkeys(_column(table, name) for name in expanded(features, table)))
        forbidden = [name for name in chosen if name in (mass, *truth, *class_flags(numeric))]
        if forbidden:
            raise JetlensError(
                f"{listing(forbidden)} is the resonant mass or a truth label, so it is no feature."
            )
    else:
        chosen = [name for name in table if name != mass and not is_bookkeeping(name)]
        chosen = [name for name in chosen if not _counts_rows(table[name])]
        # A column of words describes the events. Numbers with a stray word among them are a mistake.
        chosen = [name for name in chosen if name in numeric or _share_of_numbers(table[name]) > 0.5]
    for name in (mass, *chosen):
        if name not in numeric:
            raise JetlensError(
                f"the column {name!r} holds text. Correct it, or choose others with --feature."
            )
    if not chosen:
        raise JetlensError(f"it has no numeric feature besides {mass!r}. Add some.")
    flags = [] if features else [name for name in chosen if set(table[name].unique()[:3]) == {0, 1}]
    if flags:
        message = (
            f"{listing(flags)} holds only 0 and 1. If that is a truth label, leave it out with --feature."
        )
        warnings.warn(message, JetlensWarning, stacklevel=2)
    return Events(
        table[mass].to_numpy(np.float64, na_value=np.nan),
        table[chosen].astype(np.float64),
        _labels(table, truth),
        _event_ids(table),
        _weights(table, [name for name in numeric if name not in (mass, *chosen)]),
        mass,
        unit,
    )


def _weights(table: pd.DataFrame, unused: list[str]) -> np.ndarray:
    """The nominal weights, under one of their usual names, or else the only other weights that vary."""
    nominal = find_name(unused, USUAL_NAMES["weight"])
    others = [
        name for name in unused if is_weight(name) and not is_variation(name) and table[name].nunique() > 1
    ]
    if nominal is None and len(others) > 1:
        raise JetlensError(
            f"{listing(others)} all look like weights. Put their product in a column `weight`."
        )
    name = nominal or next(iter(others), None)
    return np.ones(len(table)) if name is None else table[name].to_numpy(np.float64, na_value=np.nan)


def _event_ids(table: pd.DataFrame) -> np.ndarray:
    """The table's own event numbers, with -1 for a gap, or else the row numbers."""
    name = find_name(table.columns, USUAL_NAMES["event"])
    if name is None or not pd.api.types.is_integer_dtype(table[name]):
        return np.arange(len(table))
    return table[name].to_numpy(np.int64, na_value=-1) if table[name].hasnans else ids(table[name], name)


def _labels(table: pd.DataFrame, truth: list[str]) -> np.ndarray:
    for name in truth:
        try:
            found = labels(table[name])
            is_inverted = find_name([name], IS_BACKGROUND)
            return (~found if is_inverted else found).to_numpy(np.int8, na_value=-1)
        except JetlensError:  # a column such as `class` may name processes, which a search does not need
            if name == "is_signal":
                raise
    if flags := class_flags(table.select_dtypes(["number", "bool"]).columns):
        return from_class_flags(table[flags]).to_numpy(np.int8, na_value=-1)
    return np.full(len(table), -1, np.int8)


def _counts_rows(values: pd.Series) -> bool:
    """A row number gives away the mass in a sorted file, and the label where signal was appended."""
    if not pd.api.types.is_numeric_dtype(values) or len(values) < _LEAST_COUNTED:
        return False
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    return bool((numbers == numbers.round()).all() and np.mean(np.diff(numbers) == 1) > 0.9)


def _share_of_numbers(values: pd.Series) -> float:
    """Numbers with a unit count, or a column of "150 GeV" would be left out in silence."""
    cells = [str(cell).strip() for cell in values.dropna().iloc[:1000]]
    return sum(bool(_QUANTITY.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def _column(table: pd.DataFrame, name: str) -> str:
    for column in (name, *table):
        if column in table and folded(column) == folded(name):
            return column
    raise JetlensError(f"there is no column {name!r}. Choose from {listing(table.columns)}.")
