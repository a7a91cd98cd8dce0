"""The columns of a file that hold one value for each jet: which to read, and the table that they make.

A key that starts with an underscore is only for the reader, and is gone from the jets that it returns.
"""

import fnmatch
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.flat import flat
from jetlens.io.identity import (
    find_label,
    from_class_flags,
    from_label,
    numbered,
    plain,
    unused_masks,
    unused_weights,
)
from jetlens.io.layouts.base import CARTESIAN, POLAR, column, index_within, mapping
from jetlens.io.layouts.particles import as_lists
from jetlens.io.source import Source
from jetlens.io.vocabulary import (
    IS_BACKGROUND,
    RESERVED,
    USUAL_NAMES,
    class_flags,
    event_key,
    find_name,
    is_mask,
    is_origin,
    is_truth,
    is_weight,
    is_weight_list,
    standard_names,
)

_STORED_PT = ("jet_pt", "jets.pt", "jet.pt", "jets/pt", "jet/pt", "fjet_pt", "fatjet_pt", "fj_pt", "pt")
_MOST_JETS_PER_EVENT = 100
_FLAG = "_flag_"


def per_jet_columns(
    file: Container,
    source: Source,
    anchor: str,
    used: Iterable[str] = (),
    default_extra: Iterable[str] = ("*",),
    depth: int = 0,
    offered: Collection[str] = (),
) -> dict[str, str]:
    """The per-jet columns to read: their names in jetlens, and in the file. Lists of up to `depth` count.

    Every part of the event key is read, whichever extra columns the user asked for. The user may also ask
    for the `offered` columns, which the layout makes itself.
    """
    file.refuse_unreadable(name for name in file.unreadable if standard_names([name]))
    used = set(used)
    fitting = [
        name
        for name, shape in file.shapes.items()
        if len(shape) <= depth and name not in used and file.shares_entries(name, anchor)
    ]
    mapped = {
        key: column(file, name) for key, name in mapping(source).items() if key not in POLAR + CARTESIAN
    }
    for key, name in mapped.items():
        if len(file.shape(name)) > depth or not file.shares_entries(name, anchor):
            remedy = (
                "For a weight of each particle, map puppi_weight" if key == "weight" else "Choose another"
            )
            raise JetlensError(f"{name} does not hold one value a jet, so it cannot be {key!r}. {remedy}.")
    free = [name for name in fitting if name not in mapped.values()]
    chosen = standard_names(free, mapped) | mapped
    if "weight" not in chosen and (nominal := _first_of_weights(file, anchor)):
        chosen["weight"] = nominal
    chosen |= {name: name for name in free if is_origin(name) and name not in chosen}
    for key, spellings in (("_radius", ["jet_radius"]), ("_valid", ["valid", "is_valid"])):
        if found := find_name([name for name in free if not file.shapes[name]], spellings):
            chosen[key] = found

    # The run and the luminosity block are also kept under the names that the experiment gives them.
    taken = {name for key, name in chosen.items() if key not in ("run", "lumi") or name.lower() == key}
    for pattern in default_extra if source.extra is None else source.extra:
        matches = [name for name in fitting if _fits(name, pattern)]
        if source.extra is not None and not any(_fits(name, pattern) for name in (*matches, *offered)):
            choices = sorted(name for name in (*fitting, *offered) if not name.startswith("_"))
            raise JetlensError(f"no per-jet column matches {pattern!r}. Choose from {listing(choices)}.")
        for name in matches:
            if name not in taken:
                chosen.setdefault(f"input_{name}" if name.lower() in USUAL_NAMES else name, name)
    if len(chosen) > limits.EXTRA_COLUMNS:
        raise JetlensError(
            f"it has over {limits.EXTRA_COLUMNS:,} per-jet columns. Name those to keep with --extra."
        )
    return chosen


def _first_of_weights(file: Container, anchor: str) -> str | None:
    """ATLAS keeps a list of weights for each entry: the nominal one, and then its variations."""
    for name, shape in file.shapes.items():
        is_list = is_weight_list(name) and not _counts_a_list(file, name)
        if is_list and len(shape) <= 1 and file.shares_entries(name, anchor):
            return f"{name}[0]" if shape else name
    return None


def is_extra(name: str, source: Source) -> bool:
    """Whether the user wants a column that a layout would keep unasked."""
    return source.extra is None or any(_fits(name, pattern) for pattern in source.extra)


def _fits(name: str, pattern: str) -> bool:
    return fnmatch.fnmatch(name.lower(), pattern.lower())


def use_label(file: Container, anchor: str, chosen: dict[str, str]) -> list[str]:
    """Let a class label stand in for a missing is_signal, and return a note that says so."""
    if "is_signal" in chosen:
        return []
    scalars = [name for name, shape in file.shapes.items() if not shape and file.shares_entries(name, anchor)]
    name = find_label(scalars, lambda name: pd.Series(plain(file.glance(name))))
    if name is None:
        chosen |= {_FLAG + flag: flag for flag in class_flags(scalars)}
        return []
    if find_name([name], IS_BACKGROUND):
        chosen["_is_background"] = name
        return []
    chosen["_label"] = name
    return [f"Without a role, jets with {name} = 0 are background, and those with a greater one signal."]


def use_stored_pt(file: Container, anchor: str, chosen: dict[str, str]) -> str | None:
    """Read the jet's own pT too, if the file has it under a usual name, and return that name."""
    for name in filter(None, map(file.find, _STORED_PT)):
        if name != anchor and not file.shapes[name] and file.shares_entries(name, anchor):
            chosen["_stored_pt"] = name
            return name
    return None


def unapplied(
    file: Container, source: Source, anchor: str, chosen: Mapping[str, str], used: Iterable[str]
) -> list[str]:
    """Warnings about the arrays, other than the `used` ones, that look like weights or masks."""
    applied = {*used, *(chosen.get(key) for key in (*RESERVED, "_valid"))}
    applied |= {column(file, name) for name in mapping(source).values()}
    applied |= {name.rpartition("[")[0] for name in applied if name}
    rest = [name for name in file.shapes if name not in applied and not name.startswith("input_")]
    rest = [name for name in rest if is_weight(name) or is_mask(name) or "puppi" in name.lower()]
    rest = [name for name in rest if file.shares_entries(name, anchor) and not is_truth(name)]
    rest = [name for name in rest if not _counts_a_list(file, name)]
    per_particle = [name for name in rest if file.shapes[name] == file.shape(anchor)]
    puppi = [
        name for name in per_particle if "puppi" in name.lower() or (file.shapes[name] and is_weight(name))
    ]
    puppi = [name for name in puppi if is_weight(name) or name.lower().endswith(("puppi", "puppiw"))]
    found = unused_masks([name for name in rest if is_mask(name)])
    if "weight" not in mapping(source):
        found += unused_weights([name for name in rest if name not in puppi], chosen.get("weight"))
    if puppi:
        found.append(
            f"{listing(puppi, 6)} is not applied. If the momenta are not yet weighted, pass "
            "--columns puppi_weight=NAME."
        )
    return found


def _counts_a_list(file: Container, name: str) -> bool:
    """Whether this is a branch that ROOT or Delphes adds for the length of a list."""
    return name.endswith("_size") or (name.startswith("n") and bool(file.shapes.get(name[1:])))


def frame(
    arrays: Mapping[str, Any], chosen: Mapping[str, str], start: int, jets_per_entry: Any
) -> pd.DataFrame:
    """A row for each jet, from columns with a value for each entry or a list of them, one for each jet.

    `jets_per_entry` is an array of counts. Events without ids are numbered by their entry in the file.
    """
    entry = np.repeat(np.arange(len(jets_per_entry)), jets_per_entry)
    table = {}
    for key, name in chosen.items():
        values = arrays[name]
        if values.ndim > 1:
            values = as_lists(values)
            if not np.array_equal(ak.to_numpy(ak.num(values)), jets_per_entry):
                raise JetlensError(
                    f"{name} does not hold one value a jet. Name the columns to keep with --extra."
                )
            table[key] = plain(flat(ak.flatten(values)))
        elif len(values) != len(jets_per_entry):
            raise JetlensError(f"{name} has another length than the particles. Copy or write the file again.")
        else:
            table[key] = plain(values)[entry]
    return labelled(numbered(pd.DataFrame(table, pd.RangeIndex(len(entry))), start + entry))


def labelled(columns: pd.DataFrame) -> pd.DataFrame:
    """The table with is_signal in place of the column that `use_label` chose."""
    for key in columns.columns.intersection(["_label", "_is_background"]):
        columns["is_signal"] = from_label(columns.pop(key), key.lstrip("_"))
    if flags := [key for key in columns if key.startswith(_FLAG)]:
        own = columns[flags].set_axis([key.removeprefix(_FLAG) for key in flags], axis=1)
        columns = columns.drop(columns=flags).assign(is_signal=from_class_flags(own))
    return columns


def number_within_events(file: Container, chosen: Mapping[str, str], start: int, stop: int) -> np.ndarray:
    """Number the consecutive jets of each event from 0. An event may have begun in the chunk before."""
    first = max(0, start - _MOST_JETS_PER_EVENT)
    names = [chosen[key] for key in key_columns(chosen) if key != "jet"]
    codes = np.array([pd.factorize(plain(ids))[0] for ids in file.read(names, first, stop).values()])
    begins = np.flatnonzero(np.diff(codes, prepend=-2, append=-2).any(axis=0))
    return np.minimum(index_within(np.diff(begins))[start - first :], _MOST_JETS_PER_EVENT)


def key_columns(chosen: Mapping[str, str]) -> list[str]:
    """Those of the chosen columns that together tell one jet from another: the event key, and `jet`."""
    return [key for key in (*event_key(dict.fromkeys([*chosen, "event"])), "jet") if key in chosen]
