"""What the layouts share: their common form, and the steps from arrays to Jets."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.parquet import flat_from_awkward
from jetlens.io.identity import numbers, plain
from jetlens.io.source import Source
from jetlens.io.vocabulary import RESERVED, standard_names
from jetlens.jets.container import Jets

DEFAULT_RADIUS = 0.8
POLAR = ("pt", "eta", "phi", "mass")
CARTESIAN = ("px", "py", "pz", "energy")
_SPELLINGS = {"e": "energy", "m": "mass", "label": "is_signal"}


@dataclass
class Layout:
    """How one open file spells its jets.

    `read(start, stop)` gives the jets of those entries, or the whole events if `radius` is set. `anchor` is
    an array with one item an entry. `cuts`, where entries are not rows, gives (entry, row) at every place
    where the file may be cut, for a number of jets a chunk; `read` then takes rows.
    """

    name: str
    anchor: str
    read: Callable[[int, int], Jets]
    radius: float | None = None
    jets_per_entry: int = 1
    values_per_entry: int = 1
    cuts: Callable[[int], list[tuple[int, int]]] | None = None
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def mapping(source: Source) -> dict[str, str]:
    """The user's column mapping, with its keys in their standard spelling."""
    standard = {}
    for key, name in (source.columns or {}).items():
        folded = _SPELLINGS.get(key.strip().lower(), key.strip().lower())
        standard[folded if folded in POLAR + CARTESIAN + RESERVED else key] = str(name)
    return standard


def column(file: Container, name: str) -> str:
    """The file's name for a mapped column. A bare number indexes the file's main array, or counts columns."""
    if name.lstrip("-").isdigit() and not file.find(name):
        depth = max(map(len, file.shapes.values()), default=0)
        deepest = [stored for stored, shape in file.shapes.items() if len(shape) == depth]
        name = f"{deepest[0]}[{name}]" if depth and len(deepest) == 1 else f"column_{name}"
    return file.require(name)


def per_jet_columns(
    file: Container,
    source: Source,
    anchor: str,
    used: Iterable[str] = (),
    default_extra: Iterable[str] = ("*",),
    depth: int = 0,
) -> dict[str, str]:
    """The per-jet columns to read: their names in jetlens, and in the file. Lists of up to `depth` count."""
    file.refuse_pickled(RESERVED)
    used = set(used)
    fitting = {
        name
        for name, shape in file.shapes.items()
        if len(shape) <= depth and name not in used and file.shares_entries(name, anchor)
    }
    mapped = {
        key: column(file, name) for key, name in mapping(source).items() if key not in POLAR + CARTESIAN
    }
    for key, name in mapped.items():
        if len(file.shape(name)) > depth or not file.shares_entries(name, anchor):
            raise JetlensError(
                f"{name} does not hold one value a jet, so it cannot be {key!r}. Choose another."
            )
    free = fitting - set(mapped.values())
    chosen = standard_names([name for name in file.shapes if name in free], {*mapped, "run", "lumi"}) | mapped

    taken = set(chosen.values())
    for pattern in default_extra if source.extra is None else source.extra:
        matches = [
            name for name in file.shapes if name in fitting and fnmatch.fnmatch(name.lower(), pattern.lower())
        ]
        if not matches and source.extra is not None:
            raise JetlensError(
                f"no per-jet column matches {pattern!r}. Choose from {listing(sorted(fitting))}."
            )
        for name in matches:
            if name not in taken:
                chosen.setdefault(f"input_{name}" if name.lower() in RESERVED else name, name)
    if len(chosen) > limits.EXTRA_COLUMNS:
        raise JetlensError(
            f"it has over {limits.EXTRA_COLUMNS:,} per-jet columns. Name those to keep with --extra."
        )
    return chosen


def frame(
    arrays: Mapping[str, Any], chosen: Mapping[str, str], start: int, jets_per_entry: Any
) -> pd.DataFrame:
    """A row for each jet, from columns with a value for each entry or a list of them, one for each jet.

    `jets_per_entry` is an array of counts. Events without ids are numbered by their entry in the file.
    """
    entry = np.repeat(np.arange(len(jets_per_entry)), jets_per_entry)
    table = {"event": start + entry}
    for key, name in chosen.items():
        values = arrays[name]
        if values.ndim > 1:
            values = ak.fill_none(values, [], axis=0)
            if not np.array_equal(ak.to_numpy(ak.num(values)), jets_per_entry):
                raise JetlensError(
                    f"{name} does not hold one value a jet. Name the columns to keep with --extra."
                )
            table[key] = plain(flat_from_awkward(ak.flatten(values)))
        elif len(values) != len(jets_per_entry):
            raise JetlensError(f"{name} has another length than the particles. Copy or write the file again.")
        else:
            table[key] = plain(np.asarray(values) if isinstance(values, ak.Array) else values)[entry]
    for key in ("event", "jet"):  # ids that are names are kept beside the numbers
        if key in table and pd.api.types.is_string_dtype(table[key].dtype):
            table[f"input_{key}"] = table.pop(key)
    table.setdefault("event", start + entry)
    return pd.DataFrame(table)


def use_label(file: Container, anchor: str, chosen: dict[str, str]) -> list[str]:
    """Let a numeric class label stand in for is_signal, and say so."""
    name = file.find("label", "labels")
    if "is_signal" in chosen or name is None or file.shapes[name] or not file.shares_entries(name, anchor):
        return []
    first = pd.Series(plain(file.glance(name)))
    if not pd.api.types.is_numeric_dtype(first):
        if first.dropna().astype(str).str.lower().isin(["signal", "background"]).all():
            chosen["is_signal"] = name
        return []
    chosen["_label"] = name
    return [f"Without a role, jets with {name} = 0 are background, and those with a greater one signal."]


def labelled(columns: pd.DataFrame) -> pd.DataFrame:
    if "_label" in columns:
        label = numbers(columns.pop("_label"), "label")
        columns["is_signal"] = pd.arrays.BooleanArray(label > 0, ~(label >= 0))
    return columns


def index_within(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of the consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def to_jets(values: Mapping[str, Any], columns: pd.DataFrame) -> Jets:
    """From a (jets, particles) array, jagged or padded, for each coordinate of either system."""
    flat, counts = {}, None
    for key, array in values.items():
        if isinstance(array, np.ndarray):
            flat[key], own_counts = numbers(array, key).ravel(), np.full(len(array), array.shape[1])
        else:
            array = ak.fill_none(ak.from_regular(array), [], axis=0)
            own_counts = ak.to_numpy(ak.num(array))
            # A masked particle is padding, but one that lacks only its direction is not usable.
            filled = ak.fill_none(ak.flatten(array), 0.0 if key in ("pt", "px", "py") else np.nan)
            flat[key] = numbers(ak.to_numpy(filled), key)
        if counts is not None and not np.array_equal(counts, own_counts):
            raise JetlensError(f"the lists of {listing(values)} differ in length. Check the column mapping.")
        counts = own_counts
    assert counts is not None
    _zero_other_padding(flat, counts)
    return flat_to_jets(flat, counts, columns)


def flat_to_jets(flat: Mapping[str, np.ndarray], counts: np.ndarray, columns: pd.DataFrame) -> Jets:
    present = (flat["px"] != 0) | (flat["py"] != 0) if "px" in flat else flat["pt"] != 0
    if not present.all():
        counts = np.diff(np.concatenate([[0], np.cumsum(present)])[np.concatenate([[0], np.cumsum(counts)])])
        flat = {key: values[present] for key, values in flat.items()}
    if "px" in flat:
        energy = flat["energy"] if "energy" in flat else np.zeros_like(flat["px"])
        jets = Jets.from_momenta(
            np.column_stack([flat["px"], flat["py"], flat["pz"], energy]), counts, columns
        )
        if "energy" in flat or "mass" not in flat:
            return jets
        pt = np.hypot(flat["px"], flat["py"])
        polar = [pt, np.arcsinh(flat["pz"] / pt), np.arctan2(flat["py"], flat["px"])]
    else:
        polar = [flat["pt"], flat["eta"], flat["phi"]]
    if "mass" in flat:
        polar.append(np.where(np.isfinite(flat["mass"]), np.maximum(flat["mass"], 0), np.nan))
    elif "energy" in flat:
        polar.append(np.sqrt(np.maximum(flat["energy"] ** 2 - (polar[0] * np.cosh(polar[1])) ** 2, 0)))
    return Jets.from_flat(np.column_stack(polar), counts, columns)


def _zero_other_padding(flat: dict[str, np.ndarray], counts: np.ndarray) -> None:
    """Slots at the end of a jet that are NaN throughout, or the same negative number such as -999."""
    keys = CARTESIAN[:3] if "px" in flat else POLAR[:3]
    a, b, c = (flat[key] for key in keys)
    filler = (np.isnan(a) & np.isnan(b) & np.isnan(c)) | ((a == b) & (a == c) & (a < 0))
    if "px" in flat:  # px = py = pz < 0 is a real direction
        filler &= np.isnan(a) | (flat.get("energy", 0) == a)
    if filler.any() and (counts == counts[0]).all():
        trailing = np.logical_and.accumulate(filler.reshape(len(counts), -1)[:, ::-1], axis=1)[
            :, ::-1
        ].ravel()
        for key in keys:
            flat[key] = np.where(trailing, 0.0, flat[key])
